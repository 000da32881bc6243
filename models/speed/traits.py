"""The labels and numbers that fitted effects depend on. They describe the set-up and never the workload."""

import datetime
import math
from functools import lru_cache
from typing import NamedTuple

from tokcast._released import takes_released_fields
from tokcast.models.catalogue import Device, ModelShape, shipped_catalogue
from tokcast.models.catalogue.model_releases import released_after, year_before
from tokcast.models.memory.placement import Placement
from tokcast.models.resolve.setup import Setup

_UNKNOWN_CPU = Device("", "", kind="cpu")
_OLDEST_YEARS = 3.5
_DECODE_POWER_SHARE = 0.6  # caps above this share of rated power cost only clock speed
# Launch costs differ with the operating system and drivers that usually come with the host.
_HOST_CLASSES = {"datacenter": "server", "workstation": "server"}


class Traits(NamedTuple):
    """Labels that effects are keyed by."""

    every: str  # the same for all
    platform: str  # cpu, or the engine's family on a GPU
    kernels: str
    engine: str
    backend: str
    quant_kind: str
    quant: str
    flash: str
    kv_kind: str
    split: str
    sharding: str  # the split, where devices share each layer
    link: str
    host_basis: str
    host_architecture: str
    host_class: str
    offload: str
    vendor: str
    architecture: str
    device: str
    segment: str
    memory_type: str
    memory_class: str
    matrix_units: str
    model_family: str
    model: str
    attention: str
    sparsity: str
    drafter: str = ""  # the method of speculation
    system: str = ""  # the operating system, where it is not the usual one


@takes_released_fields
class Scales(NamedTuple):
    """Numbers that effects may be proportional to. They come from the catalogue, not from overrides."""

    one: float
    age_years: float
    power_deficit: float  # how far a power cap is below what decode draws
    log_shards: float
    log_threads: float
    log_host_bandwidth: float
    log_bandwidth: float
    log_compute: float
    log_balance: float  # vector rate over bandwidth
    device_years: float
    log_tflops_per_watt: float
    log_hidden: float
    log_group: float  # query heads for each KV head
    recent_model: float = 0.0  # 1 if it is of the year before the newest software, or later


# As stored predictors spell them.
SCALE_NAMES = tuple("starvation" if name == "power_deficit" else name for name in Scales._fields)


@lru_cache(maxsize=4096)
def _device_traits(device: Device, on_cpu: bool) -> tuple[tuple[str, ...], tuple[float, ...]]:
    memory_type = device.memory_type.split("-")[0].split(" ")[0]
    labels = (
        device.vendor,
        device.architecture,
        device.id if device.architecture or device.source else "",  # one that a request describes has neither
        f"{device.kind} {device.segment}",
        memory_type,
        "stacked" if memory_type.startswith("HBM") else "board",
        str(device.has_matrix_units),
    )
    usual_gbs, usual_tflops = (80, 1) if on_cpu else (600, 80)
    if on_cpu and device.kind != "cpu":
        return labels, (0.0,) * 5
    gbs, tflops = device.bandwidth_gbs or usual_gbs, device.fp16_tflops or usual_tflops
    balance = device.fp32_tflops / gbs * (80 if on_cpu else 30) if device.fp32_tflops else 1
    # A part with little power for its units cannot hold its rated clock.
    rated = device.kind == "discrete" and device.tdp_w and device.fp32_tflops
    usual_per_watt = 0.1 * 1.3 ** min((device.release_year or 2021) - 2021, 2)
    per_watt = (device.fp32_tflops or 1) / (device.tdp_w or 1) / usual_per_watt if rated else 1
    years = (2023 - (device.release_year or 2023)) / 4
    rates = (math.log(gbs / usual_gbs), math.log(tflops / usual_tflops), math.log(balance))
    return labels, (*rates, years, math.log(per_watt))


@lru_cache(maxsize=1024)
def _model_traits(shape: ModelShape) -> tuple[tuple[str, ...], tuple[float, ...]]:
    attention = "latent" if shape.mla_kv_rank else f"{shape.head_dim}"
    labels = (shape.family, shape.same_shape_as or shape.id, attention, "moe" if shape.experts else "dense")
    group = max(shape.heads, 1) / max(shape.kv_heads, 1)
    return labels, (math.log(shape.hidden / 4096), math.log(group / 4))


@lru_cache(maxsize=1024)
def _is_recent(shape: ModelShape, newest: datetime.date) -> float:
    """A model that the catalogue lacks is usually a new one."""
    return float(
        shape.id in released_after(year_before(newest)) or shape.id not in shipped_catalogue().models
    )


def describe(setup: Setup, placement: Placement, newest: datetime.date) -> tuple[Traits, Scales]:
    """`newest` is the date of the newest software in the fit, which stands for current software."""
    rig, host, engine, on_cpu = setup.rig, setup.host, setup.engine, setup.backend == "cpu"
    device = (host.cpu or _UNKNOWN_CPU) if on_cpu else rig.lead
    device_labels, device_scales = _device_traits(device, on_cpu)
    model_labels, model_scales = _model_traits(setup.shape)
    offload = "layers" if placement.layer_share < 1 else "experts" if placement.expert_share < 1 else ""
    sharded = setup.sharded
    uses_host = on_cpu or offload
    labels = (
        "set-up",
        "cpu" if on_cpu else engine.family,
        engine.kernels,
        engine.name,
        setup.backend,
        setup.weights.kind,
        setup.weights.quant.name,
        "flash" if setup.flash_attention else "plain",
        "half" if setup.kv_bytes >= 2 else "quantised",
        setup.split,
        setup.split if sharded else "",
        "" if rig.count == 1 else "nvlink" if rig.nvlink else "pcie",
        host.bandwidth_basis if uses_host else "",
        host.cpu.architecture if host.cpu and (uses_host or engine.kernels == "llamafile") else "",
        "" if on_cpu or not host.cpu else _HOST_CLASSES.get(host.cpu.segment, "personal"),
        offload,
        *device_labels,
        *model_labels,
        setup.draft.method if setup.draft else "",
        "windows" if setup.os == "windows" else "",
    )
    date, cap_w = setup.software_date, setup.overrides.power_limit_w
    age_years = (newest - date).days / 365 if date and engine.rules.improves_with_time else 0.0
    power_share = cap_w / device.tdp_w if cap_w and device.tdp_w else 1.0
    scales = (
        1.0,
        min(max(age_years, 0.0), _OLDEST_YEARS),
        max(_DECODE_POWER_SHARE - power_share, 0.0) * 10,
        math.log(setup.shards / 2) if sharded else 0.0,
        math.log(host.threads / 8) if uses_host else 0.0,
        math.log((host.cpu.bandwidth_gbs or 80) / 80) if uses_host and host.cpu else 0.0,
        *device_scales,
        *model_scales,
        _is_recent(setup.shape, newest),
    )
    return Traits._make(labels), Scales._make(scales)
