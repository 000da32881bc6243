"""How each device's predictions differ between two predictors."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.observed import observed
from tokcast.training.data.dataset import Row
from tokcast.training.data.submitted import sender_of

MOST_MOVE_UNNAMED = 0.03  # of a device that no key named, by all keys' runs together
_NOTICEABLE_MOVE = 0.01
_MODELS = ("llama-3.1-8b", "llama-3.2-1b")  # a device is timed on the first that it holds


@dataclass
class DeviceChange:
    """One set-up's speeds under each predictor. `runs` and `senders` are of the submissions on the device."""

    device: str
    model: str
    quant: str
    engine: str
    backend: str
    decode_before_tps: float
    decode_after_tps: float
    prefill_before_tps: float
    prefill_after_tps: float
    runs: int = 0
    senders: list[str] = field(default_factory=list)

    @property
    def move(self) -> float:
        """The larger phase's, as a share of the slower speed."""
        decode = self.decode_after_tps / self.decode_before_tps
        prefill = self.prefill_after_tps / self.prefill_before_tps
        return math.expm1(max(abs(math.log(decode)), abs(math.log(prefill))))


class Probe(NamedTuple):
    """What a device is timed with. Without an engine and a backend, it has its usual ones."""

    device: str
    engine: str | None = None
    backend: str | None = None

    def request(self, model: str) -> Request:
        return observed(Request().replace(model=model, **self._asdict()))


def probe_of(row: Row) -> Probe | None:
    """None for a run on no device of the catalogue. An unknown engine's name is its sender's text."""
    if row.case is None or not row.case.traits.device:
        return None
    engine, traits = row.case.setup.engine, row.case.traits
    return Probe(traits.device, engine.name if engine.known else None, traits.backend)


def _change(device: str, before: object, after: object) -> DeviceChange | None:
    if not (isinstance(before, Forecast) and isinstance(after, Forecast)):
        return None
    speeds = [before.decode_tps, after.decode_tps, before.prefill_tps, after.prefill_tps]
    values = [speed.value for speed in speeds if speed]
    if len(values) < len(speeds):
        return None
    used = after.resolved
    setup = (device, used.model, used.quant, used.engine, used.backend)
    return DeviceChange(*setup, values[0], values[1], values[2], values[3])


def _changes(before: Predictor, after: Predictor, probes: Iterable[Probe]) -> list[DeviceChange]:
    """For each device its probe that moved most, and the largest moves first."""
    found: dict[Probe, DeviceChange] = {}
    waiting = list(dict.fromkeys(probes))
    for model in _MODELS:
        requests = [probe.request(model) for probe in waiting]
        pairs = zip(waiting, before.forecast_many(requests), after.forecast_many(requests), strict=True)
        waiting = []
        for probe, old, new in pairs:
            if change := _change(probe.device, old, new):
                found[probe] = change
            if not (change and isinstance(new, Forecast) and not new.case.traits.offload):
                waiting.append(probe)
    largest: dict[str, DeviceChange] = {}
    for change in sorted(found.values(), key=lambda each: -each.move):
        largest.setdefault(change.device, change)
    return list(largest.values())


def touched_devices(
    before: Predictor, after: Predictor, submitted: Sequence[Row], new: Sequence[Row]
) -> list[DeviceChange]:
    """Those that the `new` ones of the `submitted` runs were on, and then any other that moved noticeably."""
    probes = [(probe, row) for row in submitted if (probe := probe_of(row))]
    senders = defaultdict(list)
    for probe, row in probes:
        senders[probe.device].append(sender_of(row.measurement))
    named = {probe.device for probe in map(probe_of, new) if probe}
    every = [*(probe for probe, _ in probes), *map(Probe, after.catalogue.devices)]
    touched = [c for c in _changes(before, after, every) if c.device in named or c.move >= _NOTICEABLE_MOVE]
    for change in touched:
        change.runs, change.senders = len(senders[change.device]), sorted(set(senders[change.device]))
    return sorted(touched, key=lambda change: change.device not in named)


def strays(
    shared: Predictor, taught: Predictor, rows: Sequence[Row], among: Collection[str] = ()
) -> list[DeviceChange]:
    """The devices that keys' `rows` moved past the limit without naming them. `among` narrows the search."""
    named = {probe.device for probe in map(probe_of, rows) if probe}
    probes = [Probe(device) for device in among or taught.catalogue.devices if device not in named]
    return [change for change in _changes(shared, taught, probes) if change.move > MOST_MOVE_UNNAMED]
