"""The measured runs nearest to a request."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tokcast.models.answer import Evidence, EvidenceLevel, Run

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


def run_key(
    labels: tuple[str, str, str, str, str, int, bool],
    active_bytes: float,
    gbs: float,
    depth: float,
    batch: float,
) -> RunKey:
    """Sizes are rounded, so that requests that are alike share a cached answer."""
    sizes = (active_bytes / 1e9, gbs, 1 + depth / 2048, batch)
    return RunKey(*labels, *[round(math.log(size) * 4) / 4 for size in sizes])


def _distance(a: RunKey, b: RunKey) -> float:
    return (
        1.5 * (a.device != b.device)
        + 1.0 * (a.shape != b.shape)
        + 0.3 * (a.quant != b.quant)
        + 1.0 * (a.engine != b.engine)
        + (4.0 if "cpu" in (a.backend, b.backend) else 0.4) * (a.backend != b.backend)
        + 0.8 * (a.device_count != b.device_count)
        + 3.0 * (a.offloaded != b.offloaded)
        + abs(a.log_active_gb - b.log_active_gb)
        + abs(a.log_bandwidth_gbs - b.log_bandwidth_gbs)
        + 0.3 * abs(a.log_depth - b.log_depth)
        + 0.6 * abs(a.log_batch - b.log_batch)
    )


class RunIndex:
    """The stored form has `credits` (name and URL) and `runs`: a `RunKey`'s fields, then the model id, depth,
    batch, decode and prefill speeds, date, and the index of the credit."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.stored = stored
        size = len(RunKey._fields)
        self._keys = [RunKey(*row[:size]) for row in stored["runs"]]
        self._same: dict[tuple[object, ...], list[int]] = defaultdict(list)
        self._by_device: dict[tuple[object, ...], list[tuple[float, int]]] = defaultdict(list)
        self._by_shape: dict[tuple[object, ...], list[tuple[float, int]]] = defaultdict(list)
        for index, key in enumerate(self._keys):
            self._same[key.device, key.shape].append(index)
            self._by_device[key.device, key.engine].append((key.log_active_gb, index))
            self._by_shape[key.shape, key.engine, key.offloaded, key.backend == "cpu"].append(
                (key.log_bandwidth_gbs, index)
            )
        for runs in (*self._by_device.values(), *self._by_shape.values()):
            runs.sort()
        self.nearest = lru_cache(maxsize=8192)(self._nearest)
        self._run = lru_cache(maxsize=8192)(self._build_run)

    def _nearest(self, key: RunKey) -> Evidence:
        candidates = set(self._same.get((key.device, key.shape), ()))
        for runs, position in (
            (self._by_device.get((key.device, key.engine), []), key.log_active_gb),
            (
                self._by_shape.get((key.shape, key.engine, key.offloaded, key.backend == "cpu"), []),
                key.log_bandwidth_gbs,
            ),
        ):
            start = max(bisect(runs, (position, 0)) - _CANDIDATES // 2, 0)
            candidates.update([index for _, index in runs[start : start + _CANDIDATES]])
        keys = self._keys
        ranked = sorted([(_distance(key, keys[index]), index) for index in candidates])[:_SHOWN]

        level: EvidenceLevel = "extrapolated"
        if ranked:
            distance, best = ranked[0][0], keys[ranked[0][1]]
            same = best[:2] == key[:2] and best.engine == key.engine and best.device_count == key.device_count
            level = "measured" if same and distance < 1.5 else "similar" if distance < 2.5 else level
        return Evidence(level, tuple([self._run(index) for _, index in ranked]))

    def _build_run(self, index: int) -> Run:
        key = self._keys[index]
        model, depth, batch, decode_tps, prefill_tps, date, credit = self.stored["runs"][index][len(key) :]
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
        )
