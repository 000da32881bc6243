"""Ways to split measurements so that a score is of something the fit has not seen.

Every split holds out whole contributors. The others hold out devices, models, families or dates as well.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tokcast.training.data.dataset import Row
from tokcast.training.data.folds import balanced_folds, deal, machine_of
from tokcast.training.evaluation.slices import slices_of

FOLDS = 5
SEEDS = (1, 2, 3)
_NEWEST_SHARE = 0.1

SCHEMES = {
    "contributors": "New contributors",
    "devices": "New contributors and devices",
    "models": "New contributors and model shapes",
    "families": "New contributors and model families",
    "newest": "New contributors on the newest software",
}

# Families whose lineage is not the one that their name begins with.
_LINEAGES = {
    "llama": ("mistral", "deci", "nemotron-nas", "yi", "solar", "bielik", "aquila", "smollm", "danube"),
    "qwen hybrid": ("qwen3-next", "qwen3.5", "qwen4-exp"),
    "deepseek": ("kimi", "glm"),
    "nemotron": ("granite-h",),
}
_LINEAGE_OF = {family: name for name, families in _LINEAGES.items() for family in families}


class Fold(NamedTuple):
    scheme: str
    seed: int
    train: list[int]  # indexes of rows
    test: list[int]


def lineage(family: str) -> str:
    """A family with its other generations and the families built like it: gemma2 and gemma3n are gemma."""
    return _LINEAGE_OF.get(family) or re.sub(r"[^a-z].*", "", family)


def _fold(scheme: str, seed: int, train: ArrayLike, test: ArrayLike) -> Fold:
    return Fold(scheme, seed, np.flatnonzero(train).tolist(), np.flatnonzero(test).tolist())


def by_contributor(rows: Sequence[Row], seed: int) -> list[Fold]:
    folds = balanced_folds(rows, FOLDS, seed)
    return [_fold("contributors", seed, folds != fold, folds == fold) for fold in range(FOLDS)]


def _owner_folds(rows: Sequence[Row], label_folds: Sequence[int]) -> dict[str, int]:
    """Hold each contributor out once, in the emptiest fold whose labels they ran.

    A fold stops at its share of the machines, or one much-measured label would be the whole figure.
    """
    machines: dict[str, dict[int, set[tuple[str, str]]]] = defaultdict(lambda: defaultdict(set))
    for row, fold in zip(rows, label_folds, strict=True):
        if fold >= 0 and slices_of(row):
            machines[row.contributor][fold].add(machine_of(row))
    most = len({each for ran in machines.values() for found in ran.values() for each in found}) / FOLDS
    tested: Counter[int] = Counter()
    owners = {}
    for name in sorted(machines, key=lambda name: random.Random(name).random()):
        fold = min(sorted(machines[name]), key=tested.__getitem__)
        if tested[fold] < most:
            owners[name] = fold
            tested[fold] += len(machines[name][fold])
    return owners


def _crossed(rows: Sequence[Row], scheme: str, label: Callable[[Row], str]) -> list[Fold]:
    """A fold tests the rows whose label and contributor it holds, and trains on those where it holds neither.

    A row without a label might be of any, so it is in neither part.
    """
    labels = [label(row) for row in rows]
    known = np.array(labels) != ""
    label_folds = np.where(known, deal(rows, labels, FOLDS, SEEDS[0]), -1)
    owners = _owner_folds(rows, label_folds.tolist())
    owner_folds = np.array([owners.get(row.contributor, -1) for row in rows])
    held = [(label_folds == fold, owner_folds == fold) for fold in range(FOLDS)]
    return [_fold(scheme, SEEDS[0], known & ~label & ~owner, label & owner) for label, owner in held]


def by_device(rows: Sequence[Row]) -> list[Fold]:
    return _crossed(rows, "devices", lambda row: row.case.setup.rig.lead.id if row.case else "")


def by_model(rows: Sequence[Row]) -> list[Fold]:
    return _crossed(rows, "models", lambda row: row.case.traits.model if row.case else "")


def by_family(rows: Sequence[Row]) -> list[Fold]:
    return _crossed(rows, "families", lambda row: lineage(row.case.setup.shape.family) if row.case else "")


def by_date(rows: Sequence[Row]) -> list[Fold]:
    """Test the newest software. Train on everyone else's rows that are known to be older."""
    dates = [row.case.setup.software_date if row.case else None for row in rows]
    days = np.array([date.toordinal() if date else 0 for date in dates])
    if not days.any():
        return []
    newest = days >= np.quantile(days[days > 0], 1 - _NEWEST_SHARE)
    tested = {row.contributor for row, new in zip(rows, newest, strict=True) if new}
    others = np.array([row.contributor not in tested for row in rows])
    return [_fold("newest", SEEDS[0], others & (days > 0), newest)]
