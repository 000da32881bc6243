"""Which quant of a model to run on a machine: its loss, weighed against speed and room for context.

The weights are judgements, in points of quality.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tokcast.models.catalogue import ModelShape
from tokcast.models.explain import Forecast
from tokcast.models.guide import terms
from tokcast.models.guide.quality import USABLE_TPS, quant_loss
from tokcast.models.guide.shapes.runnable import Use
from tokcast.models.request import Request

COMMON_RAM_GB = 16  # what a PC can be taken to have when its owner has not said
WANTED_CONTEXT: dict[Use, int] = {"chat": 16_384, "code": 32_768, "reasoning": 32_768, "vision": 16_384}
_AMPLE_OVER_USABLE = 4  # beyond this multiple of the usable speed, more speed buys nothing
_POINTS_A_HALVED_CONTEXT = 0.5
_OFFLOAD_POINTS = 1.0  # prompts are read more slowly, and the RAM is no longer free
_CROWDING_POINTS = 2.0  # the machine will swap as soon as it does anything else


class Choice(NamedTuple):
    shape: ModelShape
    request: Request
    forecast: Forecast
    is_slow: bool
    unstated_ram_gb: int  # the host RAM that it needs, where that is more than the machine is known to have
    loss: float  # the quant's, in points
    penalty: float  # that, and what it lacks in speed and room

    @property
    def may_lead(self) -> bool:
        return not (self.is_slow or self.unstated_ram_gb)

    @property
    def tps(self) -> float:
        return self.forecast.decode_tps.value if self.forecast.decode_tps else 0.0

    def beats(self, other: "Choice | None") -> bool:
        return other is None or self._order() < other._order()

    def _order(self) -> tuple[bool, bool, float]:
        return self.is_slow, bool(self.unstated_ram_gb), self.penalty


class _Asked(Protocol):
    @property
    def use(self) -> Use: ...
    @property
    def context(self) -> int | None: ...
    @property
    def min_decode_tps(self) -> float | None: ...


@dataclass(frozen=True)
class Wants:
    """A stated floor or context says what is enough, so nothing is given up for more of it."""

    usable_tps: float
    ample_tps: float
    context: int
    ram_is_stated: bool

    @classmethod
    def of(cls, ask: _Asked, ram_is_stated: bool) -> "Wants":
        context = 0 if ask.context else WANTED_CONTEXT[ask.use]
        if ask.min_decode_tps is not None:
            return cls(ask.min_decode_tps, 0, context, ram_is_stated)
        return cls(USABLE_TPS[ask.use], _AMPLE_OVER_USABLE * USABLE_TPS[ask.use], context, ram_is_stated)

    def judge(self, shape: ModelShape, request: Request, forecast: Forecast) -> Choice:
        fit, tps = forecast.fit, forecast.decode_tps.value if forecast.decode_tps else 0.0
        loss = quant_loss(shape, forecast.resolved.quant)
        wanted = min(self.context, shape.max_context or self.context)
        penalty = loss + _OFFLOAD_POINTS * (fit.verdict == "offload")
        penalty += _halvings(self.ample_tps, tps) ** 2  # each halving hurts more than the last
        penalty += _POINTS_A_HALVED_CONTEXT * _halvings(
            wanted, max(fit.max_context, forecast.resolved.context)
        )
        ram_gb = terms.host_ram_gb(forecast) or 0
        if forecast.resolved.backend == "cpu":
            ram_gb = COMMON_RAM_GB * math.ceil((fit.required_gib + terms.SYSTEM_GB) / COMMON_RAM_GB)
            penalty += _CROWDING_POINTS * crowds_ram(forecast)
        unstated_gb = ram_gb if ram_gb > COMMON_RAM_GB and not self.ram_is_stated else 0
        return Choice(shape, request, forecast, tps < self.usable_tps, unstated_gb, loss, penalty)


def cannot_beat(best: Choice | None, quant: str, offloads: bool) -> bool:
    """Whether another quant of the same model can be passed over without a prediction."""
    if best is None or not best.may_lead:
        return False
    return quant_loss(best.shape, quant) + _OFFLOAD_POINTS * offloads >= best.penalty


def crowds_ram(forecast: Forecast) -> bool:
    """Whether a model on the CPU leaves the system less than it needs: `SYSTEM_GB`, or a quarter of less."""
    ram_gb = forecast.resolved.device_memory_gb
    if forecast.resolved.backend != "cpu" or not ram_gb:
        return False
    return forecast.fit.required_gib > ram_gb - min(terms.SYSTEM_GB, ram_gb / 4)


def _halvings(wanted: float, got: float) -> float:
    return math.log2(wanted / got) if 0 < got < wanted else 0.0
