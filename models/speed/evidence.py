"""The measured runs nearest to a request."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from tokcast.models.answer import Evidence, EvidenceLevel, Run
from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.engines import ENGINES

SUBMISSION_CREDIT = "A submission to this service"
_SHOWN = 3
_CANDIDATES = 6


class RunKey(NamedTuple):
    """What nearness is judged by."""

    device: str
    shape: str
    quant: str
    engine: str
    backend: str
    device_count: int
    offloaded: bool
    log_active_gb: float
    log_bandwidth_gbs: float
    log_depth: float
    log_batch: float
    drafter: str = ""  # the method of speculation

    @property
    def kind(self) -> tuple[str, bool, bool, bool]:
        return self.engine, self.offloaded, self.backend == "cpu", bool(self.drafter)


STORED_KEY_FIELDS = RunKey._fields.index("drafter")  # a stored run begins with these, and ends with that
_DRAFTER = STORED_KEY_FIELDS + 7
_Labels = tuple[str, str, str, str, str, int, bool]  # the first fields of `RunKey`


def run_key(labels: _Labels, active_bytes: float, gbs: float, depth: float, batch: float) -> RunKey:
    """Sizes are rounded, so that requests that are alike share a cached answer."""
    sizes = (active_bytes / 1e9, gbs, 1 + depth / 2048, batch)
    return RunKey._make([*labels, *[round(math.log(size) * 4) / 4 for size in sizes], ""])


_identity = attrgetter("device", "shape", "engine", "device_count", "drafter")


def _distance(a: RunKey, b: RunKey) -> float:
    return (
        1.5 * (a.device != b.device)
        + 1.0 * (a.shape != b.shape)
        + 0.3 * (a.quant != b.quant)
        + 1.0 * (a.engine != b.engine)
        + (4.0 if "cpu" in (a.backend, b.backend) else 0.4) * (a.backend != b.backend)
        + 0.8 * (a.device_count != b.device_count)
        + 3.0 * (a.offloaded != b.offloaded)
        + (0.8 if a.drafter and b.drafter else 2.5) * (a.drafter != b.drafter)
        + abs(a.log_active_gb - b.log_active_gb)
        + abs(a.log_bandwidth_gbs - b.log_bandwidth_gbs)
        + 0.3 * abs(a.log_depth - b.log_depth)
        + 0.6 * abs(a.log_batch - b.log_batch)
    )


def _has_catalogue_names(row: Sequence[Any]) -> bool:
    catalogue = shipped_catalogue()
    return (
        row[STORED_KEY_FIELDS] in catalogue.models
        and row[2] in catalogue.quants
        and row[3] in ENGINES
        and (row[0] in catalogue.devices or set(row[0].split(" + ")) <= catalogue.devices.keys())
    )


class RunIndex:
    """The stored form has `credits` (name and URL) and `runs`: a `RunKey`'s fields, then the model id, depth,
    batch, decode and prefill speeds, date, the index of the credit and, for a speculative run, its method.

    `vetted` says that the submitted runs were checked to be stock ones, under catalogue names. Without it,
    none is shown, since a stored run does not say what was overridden.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.stored = stored
        self._by_device: dict[str, set[int]] = defaultdict(set)
        self._by_shape: dict[str, set[int]] = defaultdict(set)
        self.is_vetted = bool(stored.get("vetted"))
        is_submitted = [name == SUBMISSION_CREDIT for name, _ in stored["credits"]]
        for index, row in enumerate(stored["runs"]):
            if self.is_vetted if is_submitted[row[_DRAFTER - 1]] else _has_catalogue_names(row):
                self._by_device[row[0]].add(index)
                self._by_shape[row[1]].add(index)
        self._has_drafts = any(len(row) > _DRAFTER for row in stored["runs"])
        # The rest is worked out when a request first needs it.
        self.nearest = lru_cache(maxsize=8192)(self._nearest)
        self._key, self._run = cache(self._build_key), cache(self._build_run)
        self._on_device = lru_cache(maxsize=2048)(self._list_on_device)
        self._of_shape = lru_cache(maxsize=2048)(self._list_of_shape)

    def _list_on_device(self, device: str, engine: str) -> list[tuple[float, int]]:
        keys = {index: self._key(index) for index in self._by_device.get(device, ())}
        return sorted((key.log_active_gb, index) for index, key in keys.items() if key.engine == engine)

    def _list_of_shape(self, shape: str, *kind: object) -> list[tuple[float, int]]:
        keys = {index: self._key(index) for index in self._by_shape.get(shape, ())}
        return sorted((key.log_bandwidth_gbs, index) for index, key in keys.items() if key.kind == kind)

    def _nearest(self, key: RunKey) -> Evidence:
        key = key if self._has_drafts else key._replace(drafter="")
        candidates = self._by_device.get(key.device, set()) & self._by_shape.get(key.shape, set())
        for runs, position in (
            (self._on_device(key.device, key.engine), key.log_active_gb),
            (self._of_shape(key.shape, *key.kind), key.log_bandwidth_gbs),
        ):
            start = max(bisect(runs, (position, 0)) - _CANDIDATES // 2, 0)
            candidates.update([index for _, index in runs[start : start + _CANDIDATES]])
        ranked = sorted([(_distance(key, self._key(index)), index) for index in candidates])[:_SHOWN]

        level: EvidenceLevel = "extrapolated"
        if ranked:
            distance, best = ranked[0][0], self._key(ranked[0][1])
            same = _identity(best) == _identity(key)
            level = "measured" if same and distance < 1.5 else "similar" if distance < 2.5 else level
        return Evidence(level, tuple([self._run(index) for _, index in ranked]))

    def _build_key(self, index: int) -> RunKey:
        row = self.stored["runs"][index]
        return RunKey(*row[:STORED_KEY_FIELDS], *row[_DRAFTER:])

    def _build_run(self, index: int) -> Run:
        key = self._key(index)
        model, depth, batch, decode_tps, prefill_tps, date, credit = self.stored["runs"][index][
            STORED_KEY_FIELDS:_DRAFTER
        ]
        name, url = self.stored["credits"][credit]
        return Run(
            model=model,
            quant=key.quant,
            device=key.device,
            device_count=key.device_count,
            engine=key.engine,
            backend=key.backend,
            depth=depth,
            batch=batch,
            offloaded=key.offloaded,
            decode_tps=decode_tps,
            prefill_tps=prefill_tps,
            date=date,
            credit=name,
            url=url,
            speculative_method=key.drafter or None,
        )
