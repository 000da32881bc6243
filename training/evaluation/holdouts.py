"""Ways to split measurements so that a score is of something the fit has not seen.

Every split holds out whole contributors. The others hold out devices, model shapes or dates as well.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit

from tokcast.training.data.dataset import Row
from tokcast.training.fit.calibrate import fold_of_each

FOLDS = 5
SEEDS = (1, 2, 3)
_NEWEST_SHARE = 0.1

SCHEMES = {
    "contributors": "New contributors",
    "devices": "New contributors and devices",
    "models": "New contributors and model shapes",
    "newest": "New contributors, newest rows",
}


class Fold(NamedTuple):
    scheme: str
    seed: int
    train: list[int]  # indexes of rows
    test: list[int]


def _fold(scheme: str, seed: int, train: "np.typing.ArrayLike", test: "np.typing.ArrayLike") -> Fold:
    return Fold(scheme, seed, np.flatnonzero(train).tolist(), np.flatnonzero(test).tolist())


def by_contributor(rows: Sequence[Row], seed: int) -> list[Fold]:
    folds = fold_of_each([row.contributor for row in rows], FOLDS, seed)
    splits = PredefinedSplit(folds).split()
    return [Fold("contributors", seed, train.tolist(), test.tolist()) for train, test in splits]


def _crossed(rows: Sequence[Row], scheme: str, label: Callable[[Row], str]) -> list[Fold]:
    """Deal the labels into folds, and send each contributor to the fold that has most of their rows.

    A fold tests the rows whose label and contributor it holds, and trains on those where it holds neither.
    """
    label_folds = fold_of_each([label(row) for row in rows], FOLDS, SEEDS[0])
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for row, fold in zip(rows, label_folds.tolist(), strict=True):
        counts[row.contributor][fold] += 1
    owner_folds = np.array([counts[row.contributor].most_common(1)[0][0] for row in rows])
    held = [(label_folds == fold, owner_folds == fold) for fold in range(FOLDS)]
    return [_fold(scheme, SEEDS[0], ~labels & ~owners, labels & owners) for labels, owners in held]


def by_device(rows: Sequence[Row]) -> list[Fold]:
    return _crossed(rows, "devices", lambda row: row.case.setup.rig.lead.id if row.case else "")


def by_model(rows: Sequence[Row]) -> list[Fold]:
    return _crossed(rows, "models", lambda row: row.case.traits.model if row.case else "")


def by_date(rows: Sequence[Row]) -> list[Fold]:
    """Test the newest dated software. Train on older and undated rows from everyone else."""
    dates = [row.case.setup.software_date if row.case else None for row in rows]
    days = np.array([date.toordinal() if date else 0 for date in dates])
    newest = days >= np.quantile(days[days > 0], 1 - _NEWEST_SHARE)
    tested = {row.contributor for row, new in zip(rows, newest, strict=True) if new}
    return [_fold("newest", SEEDS[0], [row.contributor not in tested for row in rows], newest)]
