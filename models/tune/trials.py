"""A set-up with some settings changed, and the figures that trials are compared by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tokcast.models.explain import Forecast
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.request import Request
from tokcast.models.resolve.setup import Setup
from tokcast.models.tune.shapes import Measure
from tokcast.models.units import GIB

# Half of what llama.cpp's --fit leaves free on a card. A desktop's display can take that much.
_LEAST_SPARE_GIB, _LEAST_SPARE_SHARE = 0.5, 0.03
_FIELD_ORDER = list(Request.model_fields)

Axis = Literal[
    "quant", "cache", "flash", "ubatch", "split", "backend", "draft", "eager", "limit", "placement"
]
Purpose = Literal["", "run", "hold"]  # some options serve only to make a model run, or to hold all of it


@dataclass(frozen=True, eq=False)
class Option:
    """One value of one setting. A trial has at most one option on each axis."""

    axis: Axis
    fields: Mapping[str, Any]
    only_to: Purpose = ""
    boldness: int = 0  # among values that are about as fast, the one nearest the default wins
    objection: str = ""  # why it is never advised
    is_offer: bool = False  # it is the owner's to choose, so it is offered and not applied
    lowers_quality: bool = False


Options = frozenset[Option]


def fields_of(options: Options) -> dict[str, Any]:
    """In the order of a request's own fields."""
    given = {name: value for option in options for name, value in option.fields.items()}
    return {name: given[name] for name in sorted(given, key=_FIELD_ORDER.index)}


def swapped(options: Options, *new: Option) -> Options:
    """With these in place of those on their axes. A forced placement suits only what it was found for."""
    axes = {"placement", *(option.axis for option in new)}
    return frozenset([*(option for option in options if option.axis not in axes), *new])


@dataclass(eq=False)
class Trial:
    options: Options
    request: Request
    forecast: Forecast
    slopes: dict[str, Any] = field(default_factory=dict)  # by phase, kept for `doubt.py`

    @property
    def setup(self) -> Setup:
        return self.forecast.case.setup

    @property
    def runs(self) -> bool:
        return self.forecast.fit.verdict not in ("no", "overflow")

    @property
    def is_whole(self) -> bool:
        return self.forecast.fit.verdict in ("fits", "tight")

    @property
    def sequences(self) -> float:
        """Those that run at once. The rest queue."""
        return self.forecast.case.placement.batch if self.runs else 0

    @cached_property
    def spare_gib(self) -> float:
        """On each device, with what the engine itself leaves free."""
        fit, withheld_gib = self.forecast.fit, MemoryModel(self.setup).withheld_bytes / GIB
        return (fit.available_gib + withheld_gib - fit.required_gib) / self.setup.rig.count

    @property
    def is_cramped(self) -> bool:
        """Only a card's memory ends where it is said to, and a paged cache takes whatever is left of it."""
        setup = self.setup
        if setup.engine.rules.paged or setup.backend == "cpu" or setup.rig.lead.kind != "discrete":
            return False
        return self.spare_gib < min(_LEAST_SPARE_GIB, _LEAST_SPARE_SHARE * min(setup.rig.memory_gb))

    @property
    def needs_new_build(self) -> bool:
        """b9222 of llama.cpp refuses a tensor split with a quantised cache, and later runs have both."""
        setup, axes = self.setup, {option.axis for option in self.options}
        has_both = setup.split == "tensor" and setup.kv_bytes < 2 and setup.engine.rules.offloads
        return has_both and not axes.isdisjoint(("split", "cache"))

    @cached_property
    def phases_s(self) -> dict[str, float]:
        """The two parts of a turn."""
        speeds, work = self.forecast.speeds, self.setup.work
        decode_s = max(work.output_tokens, 1) / speeds.decode_tps.value if speeds.decode_tps else 0.0
        return {"prefill": speeds.ttft_ms.value / 1e3 if speeds.ttft_ms else 0.0, "decode": decode_s}

    def speed(self, measure: Measure) -> float:
        """Tokens a second, or turns a second. Zero where there is none."""
        if not self.runs:
            return 0.0
        if measure == "turn":
            return 1 / sum(self.phases_s.values())
        speeds = self.forecast.speeds
        rates = {"decode": speeds.decode_tps, "prefill": speeds.prefill_tps}
        rate = rates.get(measure, speeds.decode_total_tps)
        return rate.value if rate else 0.0

    def gain(self, before: "Trial", measure: Measure) -> float:
        """For two that both run. A phase that the workload lacks gains nothing."""
        earlier = before.speed(measure)
        return self.speed(measure) / earlier if earlier else 1.0

    def makes_fit(self, before: "Trial") -> bool:
        return (self.runs and not before.runs) or (self.is_whole and not before.is_whole)
