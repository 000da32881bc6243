"""A predicted memory budget as the fraction that a serving engine's flag takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokcast.models.answer import Fit
from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.units import GIB

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

# vLLM does not start unless its share is free, and the system uses a DGX Spark's memory too.
_SHARED_UTILIZATION = 0.85  # vllm-project/recipes#632
_SLACK = 1.02
_MOST_OF_FREE = 0.99  # a stated limit can be more than the driver leaves


def least_visible_bytes(rig: Rig) -> float:
    return min(map(visible_bytes, rig.devices, rig.memory_gb))


def _within_range(fraction: float, most: float = 1.0) -> float:
    return min(max(fraction, 0.01), most)


def static_fraction(setup: Setup, fit: Fit) -> float:
    """SGLang's `--mem-fraction-static`: the weights and the cache pool, of what is free when it starts."""
    pool_bytes = (fit.available_gib - fit.compute_gib - fit.overhead_gib) * GIB / setup.rig.count
    return _within_range(pool_bytes / setup.engine.rules.free_at_start_bytes(setup), _MOST_OF_FREE)


def cache_fraction(setup: Setup, fit: Fit) -> float:
    """TensorRT-LLM's `free_gpu_memory_fraction`: the cache pool, of what is free once all else has loaded."""
    loaded_gib = fit.required_gib - fit.kv_cache_gib
    free_gib = max(least_visible_bytes(setup.rig) * setup.rig.count / GIB - loaded_gib, 0.01)
    return _within_range((fit.available_gib - loaded_gib) / free_gib, _MOST_OF_FREE)


def utilization(setup: Setup, fit: Fit) -> float | None:
    """vLLM's `--gpu-memory-utilization`, or None where its default takes what was predicted."""
    rig = setup.rig
    is_default = (
        rig.lead.kind == "discrete" and setup.os != "windows" and not setup.overrides.usable_memory_gb
    )
    if is_default or setup.backend == "cpu":
        return None
    totals_bytes = list(map(visible_bytes, rig.devices, rig.memory_gb))
    total_bytes = sum(totals_bytes) if setup.has_uneven_stages else min(totals_bytes) * rig.count
    share = fit.available_gib * GIB / total_bytes
    if rig.lead.kind == "unified" and rig.lead.vendor == "NVIDIA" and not setup.overrides.usable_memory_gb:
        needed_share = _SLACK * fit.required_gib * GIB / total_bytes
        share = min(share, max(_SHARED_UTILIZATION, needed_share))
    return _within_range(share)
