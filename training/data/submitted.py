"""Accepted submissions as the fit takes them, bounded so that no one sender decides a prediction.

A key can invent any number of contributors and machines, so the fit believes none of those names: all of a
key's runs are one contributor's. Runs that the operator imported count by their own contributors.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np

from tokcast.models.catalogue import Catalogue
from tokcast.models.speed.cases import Case
from tokcast.training.data.dataset import SUBMITTED, Array, Row, resolve_rows, trainable
from tokcast.training.data.record import Measurement

Item = TypeVar("Item")
_KEY_PREFIX = f"{SUBMITTED}/key "

# The one bound on a sender's influence: all of its observations weigh no more than this many.
_MOST_WEIGHT_PER_SENDER = 60.0
# These choose which runs share that weight, so that it is spread widely and the fit stays quick.
MOST_RUNS_PER_SENDER = 400
MOST_RUNS_PER_NEW_DEVICE = 30  # of one sender, on a device that the corpus lacks
MOST_RUNS_PER_KNOWN_DEVICE = 12
MOST_RUNS_PER_SETUP = 3  # of one sender


class Accepted(NamedTuple):
    """`key` is the id of the key that sent it, or None where the operator imported it.

    `select` sets `known_device` to the device's id, if the corpus has runs on it.
    """

    id: str
    key: str | None
    measurement: Measurement
    received: datetime.date
    known_device: str | None = None

    @property
    def contributor(self) -> str:
        """Who it says measured it, under a prefix that no corpus contributor has."""
        sender = f"key {self.key}" if self.key else "import"
        return f"{SUBMITTED}/{sender}/{self.measurement.contributor or ''}"

    @property
    def origin(self) -> str:
        """Whose runs are bounded together."""
        return f"{_KEY_PREFIX}{self.key}" if self.key else self.contributor

    def for_fit(self) -> Measurement:
        run = self.measurement
        # The fit gives each way of measuring an offset that it does not predict with. Where others have
        # measured the device, that offset takes up most of a key's disagreement with them.
        own_way = {"traffic": f"{self.origin} {self.known_device}"} if self.key and self.known_device else {}
        return Measurement(
            setup=run.setup.replace(as_of=run.setup.as_of or run.date or self.received),
            measured=run.measured,
            source=SUBMITTED,
            contributor=self.origin,
            machine=None if self.key else run.machine,
            date=run.date,
            origin=self.origin,
            flags=run.flags,
            details=own_way,
        )


class Selection(NamedTuple):
    runs: list[Accepted]
    left_out: dict[str, int]  # by reason


def _in_turn(groups: Iterable[Sequence[Item]]) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]


def _figures(row: Row, case: Case) -> tuple[object, ...]:
    """Tells a run that is read again from its original file, whatever was rounded or renamed since."""
    seconds = [(kind, f"{value:.4g}") for kind, value in row.seconds.items()]
    return case.setup.rig.id, case.setup.shape.id, case.setup.weights.quant.name, *seconds


def _bounded(runs: Sequence[tuple[Accepted, Case]]) -> list[Accepted]:
    """One sender's newest runs, spread over its devices and over each one's contributors."""
    by_device: dict[str, dict[str, list[tuple[Accepted, Case]]]] = defaultdict(lambda: defaultdict(list))
    for run, case in reversed(runs):
        by_device[case.traits.device][run.contributor].append((run, case))
    each_device = []
    for contributors in by_device.values():
        repeats: Counter[object] = Counter()
        kept = []
        for run, case in _in_turn(contributors.values()):
            key = case.run_key()
            setup = (key.shape, key.quant, key.engine, round(key.log_depth), round(key.log_batch))
            repeats[setup] += 1
            if repeats[setup] <= MOST_RUNS_PER_SETUP:
                kept.append(run)
        each_device.append(
            kept[: MOST_RUNS_PER_KNOWN_DEVICE if kept[0].known_device else MOST_RUNS_PER_NEW_DEVICE]
        )
    return _in_turn(each_device)[:MOST_RUNS_PER_SENDER]


def select(accepted: Sequence[Accepted], corpus: Sequence[Measurement], catalogue: Catalogue) -> Selection:
    """The runs to fit, in the order given, which is oldest first. No rule looks at a prediction."""
    if not accepted:
        return Selection([], {})
    measured = [(row, row.case) for row in resolve_rows(corpus, catalogue)[0] if row.case]
    in_corpus = {_figures(row, case) for row, case in measured}
    known_devices = {case.traits.device for row, case in measured if trainable(row)}
    rows, _ = resolve_rows([run.for_fit() for run in accepted], catalogue)
    left_out: Counter[str] = Counter()
    by_origin = defaultdict(list)
    for run, row in zip(accepted, rows, strict=True):
        if row.case is None or not trainable(row):
            left_out[row.excluded or "placement not stated, or does not fit"] += 1
        elif _figures(row, row.case) in in_corpus:
            left_out["already in the corpus"] += 1
        else:
            # A run that describes its own device has nothing new of the catalogue's to teach.
            device = row.case.traits.device or "described"
            known = device if device in known_devices or device == "described" else None
            by_origin[run.origin].append((run._replace(known_device=known), row.case))
    kept = {run.id: run for runs in by_origin.values() for run in _bounded(runs)}
    left_out["past one sender's share"] = sum(map(len, by_origin.values())) - len(kept)
    return Selection([kept[run.id] for run in accepted if run.id in kept], dict(+left_out))


def is_from_key(row: Row) -> bool:
    return row.measurement.source == SUBMITTED and (row.measurement.origin or "").startswith(_KEY_PREFIX)


def within_senders_shares(rows: Sequence[Row], weights: Array) -> Array:
    """The weights of these rows in a fit, with each sender's scaled down to its share."""
    senders = np.array(
        [r.measurement.origin or "?" if r.measurement.source == SUBMITTED else "" for r in rows]
    )
    bounded = weights.copy()
    for sender in set(senders.tolist()) - {""}:
        bounded[senders == sender] *= min(1.0, _MOST_WEIGHT_PER_SENDER / weights[senders == sender].sum())
    return bounded
