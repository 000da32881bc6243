"""The LightGBM correction on top of the fitted roofline, and the features that it sees."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from tokcast.models.catalogue import ModelShape
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.efficiency import Scales, Traits
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.trees import Forest

REGIMES = ("local", "serving", "cpu", "offload", "other")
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
_FLAG_INDEXES = [(Traits._fields.index(trait), label) for trait, label in _FLAGS]
_MODEL_FEATURES = (
    "params_b",
    "active_params_b",
    "layers",
    "vocab",
    "experts",
    "recurrent_layers",
    "swa_layers",
)
_WORK_FEATURES = ("shards", "stages", "expert_share", "batch", "decode_depth", "depth", "prompt_tokens")
_WORK_COLUMNS = np.array([Quantities._fields.index(name) for name in _WORK_FEATURES])
_work_features = attrgetter(*_WORK_FEATURES)
FEATURES = (
    *(f"{trait}_{label}" for trait, label in _FLAGS),
    *_MODEL_FEATURES,
    "nominal_bits",
    *Scales._fields,
    *_WORK_FEATURES,
)


def regime(traits: Traits) -> str:
    """Set-ups whose errors are alike."""
    if traits.offload:
        return "offload"
    return {"ggml": "local", "mlx": "local", "eager": "other"}.get(traits.platform, traits.platform)


@lru_cache(maxsize=1024)
def _model_features(shape: ModelShape) -> list[float]:
    return [getattr(shape, name) for name in _MODEL_FEATURES]


def setup_features(setup: Setup, traits: Traits) -> list[float]:
    flags: list[float] = [traits[index] == label for index, label in _FLAG_INDEXES]
    return [*flags, *_model_features(setup.shape), setup.weights.quant.nominal_bits or 4]


def feature_row(setup: Setup, traits: Traits, scales: Scales, quantities: Quantities) -> list[float]:
    return [*setup_features(setup, traits), *scales, *_work_features(quantities)]


def feature_table(
    setups: Sequence[Sequence[float]], scales: NDArray[np.float64], quantities: NDArray[np.float64]
) -> NDArray[np.float64]:
    """One row of `FEATURES` a set-up."""
    return np.concatenate(
        [np.array(setups, dtype=np.float64), scales, quantities.take(_WORK_COLUMNS, 1)], axis=1
    )


class Correction:
    """Multiplies a phase's time by `exp(trust * trees)`. Held-out contributors set each regime's trust."""

    def __init__(self, texts: Mapping[str, str], trust: Mapping[str, Mapping[str, float]]) -> None:
        self.texts, self.trust = texts, trust
        self._forests = {phase: Forest(texts[phase], FEATURES) for phase in PHASES}
        self._trust = {phase: np.array([trust[phase][name] for name in REGIMES]) for phase in PHASES}

    def multiplier(self, phase: str, features: Sequence[float], regime: str) -> float:
        trust = self.trust[phase][regime]
        return math.exp(trust * self._forests[phase].predict_one(features)) if trust else 1.0

    def multipliers(
        self, phase: str, features: NDArray[np.float64], regimes: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        trust = self._trust[phase].take(regimes)
        if not trust.any():
            return np.ones(len(trust))
        logs = self._forests[phase].predict(features)
        result: NDArray[np.float64] = np.exp(trust * logs)
        return result
