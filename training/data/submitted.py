"""Accepted submissions as the fit takes them, bounded so that no one sender decides a prediction.

A key can invent any number of contributors and machines, so the fit believes none of those names: all of a
key's runs are one contributor's. Runs that the operator imported, or that a trusted site's key sent, count by
their own contributors. Only imported runs join the fit of what devices share.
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
from tokcast.training.data.record import CheckDetails, Measurement
from tokcast.training.data.senders import LOCAL, sender_name

Item = TypeVar("Item")
_KEY_PREFIX = f"{SUBMITTED}/key "

# All of an imported contributor's observations weigh no more than this many.
_MOST_WEIGHT_PER_SENDER = 60.0
# These choose which runs share a sender's weight, so that it is spread widely and the fit stays quick.
MOST_RUNS_PER_SITE = 20_000  # each of its contributors is a sender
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
    from_site: bool = False  # its key is trusted to tell contributors apart

    @property
    def sender(self) -> str:
        return sender_name(self.key)

    @property
    def contributor(self) -> str:
        """Who it says measured it, under a prefix that no corpus contributor has."""
        name = self.measurement.contributor or ""
        if self.key and self.from_site:
            return f"{SUBMITTED}/site {self.key}/{' '.join(name.casefold().split())}"
        return f"{_KEY_PREFIX}{self.key}/{name}" if self.key else f"{SUBMITTED}/import/{name}"

    @property
    def origin(self) -> str:
        """Whose runs are bounded together."""
        return f"{_KEY_PREFIX}{self.key}" if self.key and not self.from_site else self.contributor

    def for_fit(self) -> Measurement:
        """Nothing in it is dated after it arrived."""
        run = self.measurement
        return Measurement(
            setup=run.setup.replace(as_of=min(run.setup.as_of or run.date or self.received, self.received)),
            measured=run.measured,
            source=SUBMITTED,
            contributor=self.origin,
            machine=None if self.key else run.machine,
            date=run.date if run.date and run.date <= self.received else None,
            origin=f"{_KEY_PREFIX}{self.key}" if self.key else self.origin,
            flags=run.flags,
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


def _why_unused(run: Accepted, row: Row) -> str | None:
    """A key's run can only teach about a device, so all else in it must be as the catalogue has it."""
    if row.case is None or not trainable(row):
        return row.excluded or "placement not stated, or does not fit"
    setup = row.case.setup
    if setup.on_cards and CheckDetails.of(run.measurement.details).kv_offload is False:
        return "the cache was in host RAM"
    rates_are_stated = setup.overrides.bandwidth_gbs or setup.overrides.fp16_tflops
    rules = {
        "the device is not in the catalogue": not row.case.traits.device,
        "the device's rates are overridden, or its power is capped far down": (
            rates_are_stated or row.case.scales.power_deficit
        ),
        "the model is known only by its size": setup.shape.basis == "estimated",
        "the engine is unknown": not setup.engine.known,
    }
    return next((rule for rule, applies in rules.items() if applies and run.key), None)


def _within_totals(senders: Iterable[Sequence[Accepted]]) -> list[Accepted]:
    """Each sender's runs, with a site's total spread over its contributors, the latest to join first."""
    kept: list[Accepted] = []
    sites = defaultdict(list)
    for runs in senders:
        if runs[0].from_site:
            sites[runs[0].key].append(runs)
        else:
            kept += runs
    return kept + [run for site in sites.values() for run in _in_turn(site[::-1])[:MOST_RUNS_PER_SITE]]


def select(accepted: Sequence[Accepted], corpus: Sequence[Measurement], catalogue: Catalogue) -> Selection:
    """The runs to fit, in the order given, which is oldest first. No rule looks at a prediction."""
    if not accepted:
        return Selection([], {})
    corpus_rows, newest = resolve_rows(corpus, catalogue)
    measured = [(row, row.case) for row in corpus_rows if row.case]
    in_corpus = {_figures(row, case) for row, case in measured}
    known_devices = {case.traits.device for row, case in measured if trainable(row)}
    rows, _ = resolve_rows([run.for_fit() for run in accepted], catalogue, newest)
    left_out: Counter[str] = Counter()
    by_origin = defaultdict(list)
    for run, row in zip(accepted, rows, strict=True):
        if (reason := _why_unused(run, row)) or row.case is None:
            left_out[reason or "unresolved"] += 1
        elif _figures(row, row.case) in in_corpus:
            left_out["already in the corpus"] += 1
        else:
            # A run that describes its own device has nothing new of the catalogue's to teach.
            device = row.case.traits.device or "described"
            known = device if device in known_devices or device == "described" else None
            by_origin[run.origin].append((run._replace(known_device=known), row.case))
    kept = {run.id: run for run in _within_totals(map(_bounded, by_origin.values()))}
    left_out["past one sender's share"] = sum(map(len, by_origin.values())) - len(kept)
    return Selection([kept[run.id] for run in accepted if run.id in kept], dict(+left_out))


def is_from_key(run: Measurement) -> bool:
    return run.source == SUBMITTED and (run.origin or "").startswith(_KEY_PREFIX)


def sender_of(run: Measurement) -> str:
    """`Accepted.sender`, of what `for_fit` made."""
    return sender_name((run.origin or "").removeprefix(_KEY_PREFIX)) if is_from_key(run) else LOCAL


def within_senders_shares(rows: Sequence[Row], weights: Array) -> Array:
    """The weights of these rows in a fit, with each sender's scaled down to its share."""
    senders = np.array(
        [r.measurement.origin or "?" if r.measurement.source == SUBMITTED else "" for r in rows]
    )
    bounded = weights.copy()
    for sender in set(senders.tolist()) - {""}:
        bounded[senders == sender] *= min(1.0, _MOST_WEIGHT_PER_SENDER / weights[senders == sender].sum())
    return bounded
