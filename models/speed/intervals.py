"""How far measurements fall from a prediction: a spread for the set-up, times calibrated quantiles."""

import math
from collections.abc import Mapping, Sequence
from operator import mul
from typing import Any

from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.correction import PHASES, REGIMES
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.traits import Traits

LEVELS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)
NOVELTIES = ("device", "architecture", "model", "engine", "quant")
SPREAD_FEATURES = (
    *(f"new_{name}" for name in NOVELTIES),
    "llamafile",
    "not_cuda_or_metal",
    "metal",
    "laptop",
    "experts",
    "small_model",
    "several_devices",
    "depth",
    "batch",
    "short_prompt",
)
# A stated allowance, not a calibrated one: the corpus has too few runs known only by size or bandwidth.
_DESCRIBED_WIDENING = 1.35


def support_keys(traits: Traits) -> tuple[str, ...]:
    """What each of `NOVELTIES` counts contributors by."""
    side = "cpu" if traits.platform == "cpu" else traits.backend
    return (
        f"device {side} {traits.device}",
        f"architecture {traits.kernels} {side} {traits.architecture}",
        f"model {traits.model}",
        f"engine {traits.engine} {side}",
        f"quant {traits.kernels} {side} {traits.quant_kind}",
    )


def spread_features(setup: Setup, traits: Traits, q: Quantities) -> tuple[float, ...]:
    """`SPREAD_FEATURES` after the novelties."""
    return (
        traits.kernels == "llamafile",
        traits.backend in ("rocm", "vulkan", "sycl"),
        traits.backend == "metal",
        traits.segment.endswith("laptop"),
        setup.shape.experts > 0,
        min(max(math.log(6 / setup.shape.active_params_b), 0), 3) / 2,
        setup.rig.count > 1,
        math.log1p(setup.work.decode_depth / 4096) / 2,
        math.log(q.batch) / 4,
        0 < setup.work.prompt_tokens < 128,
    )


def novelty(support: Mapping[str, int], traits: Traits) -> list[float]:
    """1 for what no contributor has measured, falling toward 0."""
    return [1 / (1 + support.get(key, 0)) for key in support_keys(traits)]


def widening(setup: Setup) -> float:
    described = (setup.shape.basis == "estimated") + (not setup.rig.lead.vendor) + (not setup.engine.known)
    return float(_DESCRIBED_WIDENING**described)


class Intervals:
    """The stored form has `support` (contributors by key), `speculation`, and for each phase the `slopes` of
    the log spread and, by regime, `quantiles` of log(measured / predicted) over the spread."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.stored = stored
        self.support: Mapping[str, int] = stored["support"]
        self.speculative_speedup: float = stored["speculation"]["speedup"]
        self.speculative_log_width: float = stored["speculation"]["log_width"]
        self._slopes = [[stored[p]["slopes"].get(name, 0.0) for name in SPREAD_FEATURES] for p in PHASES]
        self.quantiles: dict[str, dict[str, dict[float, float]]] = {
            phase: {
                name: dict(zip(LEVELS, stored[phase]["quantiles"][name], strict=True)) for name in REGIMES
            }
            for phase in PHASES
        }

    def spreads(self, setup: Setup, traits: Traits, q: Quantities) -> list[float]:
        """One for each of `PHASES`."""
        features = (*novelty(self.support, traits), *spread_features(setup, traits, q))
        return [math.exp(sum(map(mul, features, slopes))) for slopes in self._slopes]

    def predict_interval(
        self,
        phase: str,
        regime: str,
        spread: float,
        levels: Sequence[float] = (0.1, 0.9),
        log_width: float = 0.0,
    ) -> list[float]:
        """Measured over predicted speed at some of `LEVELS`. `log_width` adds an independent uncertainty,
        given as half the logarithm of its 80% range."""
        quantiles, ratios = self.quantiles[phase][regime], []
        for level in levels:
            log_ratio = quantiles[level] * spread
            if log_width:
                added = log_width * quantiles[level] / quantiles[0.9 if level > 0.5 else 0.1]
                log_ratio = math.copysign(math.hypot(log_ratio, added), quantiles[level])
            ratios.append(math.exp(log_ratio))
        return ratios
