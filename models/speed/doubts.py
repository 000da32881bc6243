"""What makes one prediction less sure than another: what nobody has measured, and the kind of set-up."""

import datetime
import math
from collections.abc import Mapping

from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.traits import Scales, Traits

NOVELTIES = ("device", "architecture", "model", "engine", "quant", "family")
# The parts of an error's variance. Those of `NOVELTIES` fade as contributors measure the thing in question.
SOURCES = ("noise", "rig", *NOVELTIES, "drift")
KINDS = (
    *("llamafile", "not_cuda_or_metal", "metal", "laptop", "experts", "small_model", "several_devices"),
    *("depth", "batch", "short_prompt", "recurrent", "vulkan", "mlx", "wrapper", "guessed_ram"),
    *("plain_quant", "recent_software", "recent_model", "served_on_several"),
)
SPREAD_FEATURES = (*(f"new_{name}" for name in NOVELTIES), *KINDS)
TREE_FEATURES = (
    *KINDS,
    *("cpu", "serving", "params_b", "active_params_b", "nominal_bits", "stages", "expert_share"),
    *("prompt_tokens", "age_years", "log_bandwidth", "log_compute", "log_balance", "device_years"),
)
_RECENT_YEARS = 0.75
_MOST_DRIFT_YEARS = 4.0
# A stated allowance, not a calibrated one: the corpus has too few runs in eager mode, or known only by size
# or bandwidth.
_DESCRIBED_WIDENING = 1.35


def _side(traits: Traits) -> str:
    return "cpu" if traits.platform == "cpu" else traits.backend


def support_keys(traits: Traits) -> tuple[str, ...]:
    """What each of `NOVELTIES` counts contributors by."""
    side = _side(traits)
    return (
        f"device {side} {traits.device}",
        f"architecture {traits.kernels} {side} {traits.architecture}",
        f"model {traits.model}",
        f"engine {traits.engine} {side}",
        f"quant {traits.kernels} {side} {traits.quant_kind}",
        f"family {traits.kernels} {side} {traits.model_family}",
    )


def novelty(support: Mapping[str, int], traits: Traits) -> list[float]:
    """1 for what no contributor has measured, falling toward 0."""
    return [1 / (1 + support.get(key, 0)) for key in support_keys(traits)]


def software_keys(traits: Traits) -> tuple[str, ...]:
    """What the date of the newest measured build is kept by, from the narrowest."""
    kernels = f"{traits.kernels} {_side(traits)}"
    return f"{kernels} {traits.architecture}", kernels


def drift_years(latest: Mapping[str, int], newest: datetime.date, setup: Setup, traits: Traits) -> float:
    """How much later this software is than any that was measured on such a device. `latest` has ordinals."""
    if not setup.engine.rules.improves_with_time:
        return 0.0
    narrow, broad = software_keys(traits)
    measured = latest.get(narrow) or latest.get(broad) or newest.toordinal()
    return min(max((setup.software_date or newest).toordinal() - measured, 0) / 365, _MOST_DRIFT_YEARS)


def spread_features(
    setup: Setup, traits: Traits, q: Quantities, scales: Scales | None = None
) -> tuple[float, ...]:
    """In the order of `KINDS`. Without `scales`, the software is current and the model is not recent."""
    age_years, recent_model = (scales.age_years, scales.recent_model) if scales else (0.0, 0.0)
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
        setup.shape.recurrent_layers > 0,
        traits.backend == "vulkan",
        traits.platform == "mlx",
        traits.engine in ("ollama", "lmstudio"),
        traits.host_basis == "typical",
        traits.quant_kind in ("legacy", "q8", "f16"),
        setup.engine.rules.improves_with_time * math.exp(-age_years / _RECENT_YEARS),
        recent_model,
        traits.platform == "serving" and setup.rig.count > 1,
    )


def tree_features(setup: Setup, traits: Traits, q: Quantities, scales: Scales) -> tuple[float, ...]:
    """`TREE_FEATURES` after the kinds."""
    shape, platform, bits = setup.shape, traits.platform, setup.weights.quant.nominal_bits or 4
    return (
        *(platform == "cpu", platform == "serving", shape.params_b, shape.active_params_b, bits),
        *(setup.stages, float(q.expert_share), setup.work.prompt_tokens, scales.age_years),
        *(scales.log_bandwidth, scales.log_compute, scales.log_balance, scales.device_years),
    )


def widening(setup: Setup) -> float:
    described = (setup.shape.basis == "estimated") + (not setup.rig.lead.vendor) + (not setup.engine.known)
    return float(_DESCRIBED_WIDENING ** (described + setup.eager))
