"""The LightGBM correction on top of the fitted roofline, and the features that it sees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter, eq

from tokcast.models.engines.family import FAMILIES
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.traits import SCALE_NAMES, Scales, Traits
from tokcast.models.speed.trees import Forest
from tokcast.models.units import Array

REGIMES = ("local", "serving", "cpu", "offload", "other")
# Local runs on the last year's software, and on an engine that stands still, each have a skew of their own.
GROUPS = (*REGIMES, "current", "frozen")
PHASES = ("decode", "prefill")

_FLAGS = (
    *(("platform", label) for label in ("cpu", "ggml", "mlx", "serving")),
    *(("backend", label) for label in ("cuda", "rocm", "vulkan", "metal", "sycl")),
    *(("quant_kind", label) for label in ("k", "legacy", "iq_low", "iq4")),
    *(("vendor", label) for label in ("NVIDIA", "AMD", "Intel")),
    ("kernels", "llamafile"),
    ("flash", "flash"),
    ("kv_kind", "quantised"),
    ("matrix_units", "True"),
)
_flagged_traits, _FLAG_LABELS = attrgetter(*(trait for trait, _ in _FLAGS)), [label for _, label in _FLAGS]
_MODEL_FEATURES: tuple[str, ...] = ("params_b", "active_params_b", "layers", "vocab", "experts")
_MODEL_FEATURES += ("recurrent_layers", "swa_layers")
WORK_FEATURES = ("shards", "stages", "expert_share", "batch", "decode_depth", "depth", "prompt_tokens")
_model_features, _work_features = attrgetter(*_MODEL_FEATURES), attrgetter(*WORK_FEATURES)
_FLAG_FEATURES = [f"{trait}_{label}" for trait, label in _FLAGS]
FEATURES = (*_FLAG_FEATURES, *_MODEL_FEATURES, "nominal_bits", *SCALE_NAMES, *WORK_FEATURES)


def regime(traits: Traits) -> str:
    """Set-ups whose errors are alike."""
    if traits.offload:
        return "offload"
    return "cpu" if traits.platform == "cpu" else FAMILIES[traits.platform].regime


def setup_features(setup: Setup, traits: Traits) -> list[float]:
    flags = map(eq, _flagged_traits(traits), _FLAG_LABELS)
    return [*flags, *_model_features(setup.shape), setup.weights.quant.nominal_bits or 4]


def feature_row(setup: Setup, traits: Traits, scales: Scales, quantities: Quantities) -> list[float]:
    """In the order of `FEATURES`."""
    return [*setup_features(setup, traits), *scales, *_work_features(quantities)]


class Correction:
    """Multiplies a phase's time by `exp(trust * trees)`. Held-out contributors set each regime's trust."""

    def __init__(self, texts: Mapping[str, str], trust: Mapping[str, Mapping[str, float]]) -> None:
        self.texts, self.trust = texts, trust
        used = [phase for phase in PHASES if max(trust[phase][name] for name in REGIMES)]
        self._forests = {phase: Forest(texts[phase], FEATURES) for phase in used}

    def corrects(self, regime: str) -> bool:
        return any(self.trust[phase][regime] for phase in self._forests)

    def multiplier(self, phase: str, features: Sequence[float], regime: str) -> float:
        trust = self.trust[phase][regime]
        return math.exp(trust * self._forests[phase].predict_one(features)) if trust else 1.0

    def multipliers(self, phase: str, features: Array, regimes: Iterable[int]) -> Array:
        import numpy as np

        rows = zip(features.tolist(), regimes, strict=True)
        return np.array([self.multiplier(phase, row, REGIMES[index]) for row, index in rows])
