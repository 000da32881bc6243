"""How much of a device's memory an engine may take. docs/memory.md has the sources."""

import datetime
from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.engines import Engine
from tokcast.models.resolve.hardware import Rig
from tokcast.models.units import GIB, MIB

_DRIVER_BYTES = {"cuda": 457 * MIB, "rocm": 457 * MIB, "metal": 0, "cpu": 0}  # Ollama's reserve for a GPU
_OTHER_DRIVER_BYTES = 256 * MIB
_GRAPH_BYTES = 512 * MIB  # a serving engine's CUDA graphs and allocations outside torch
_UTILIZATION, _OLD_VLLM_UTILIZATION = 0.92, 0.90
_OLD_VLLM_UNTIL = datetime.date(2026, 1, 1)  # logs of 0.12 still show 0.90
_VLLM_EXTENSIBLE_SINCE = datetime.date(2026, 12, 1)  # first seen in 0.35


class Budget(NamedTuple):
    """What one copy of the model may use. Under data parallelism that is one device."""

    card_bytes: tuple[float, ...]
    overhead_bytes: float  # on each card
    least_reserve_bytes: float  # vLLM's extensible cache leaves this free on each card, or more


def os_reserve_gb(ram_gb: float) -> float:
    """What the operating system keeps of a machine's RAM."""
    return min(max(1.0, ram_gb / 8), 3.0, ram_gb / 2)


def visible_bytes(device: Device, memory_gb: float) -> float:
    """The total that the driver reports, which is what vLLM's utilization is a fraction of."""
    if device.kind == "unified" and device.vendor == "NVIDIA":
        return memory_gb * 0.945 * GIB
    return usable_bytes(device, memory_gb)


def usable_bytes(device: Device, memory_gb: float) -> float:
    """What the platform lets an engine take by default."""
    if device.kind == "cpu":
        return (memory_gb - os_reserve_gb(memory_gb)) * GIB
    if device.kind == "discrete":
        if device.segment == "datacenter" and device.memory_type.startswith("GDDR"):
            return memory_gb * 15 / 16 * GIB  # error correction takes its bits from the same chips
        return memory_gb * (0.995 if device.vendor == "AMD" else 0.99 if memory_gb >= 40 else 0.98) * GIB
    if device.vendor == "Apple":
        share = 0.84 if memory_gb >= 128 else 0.75 if memory_gb > 32 else 0.74 if memory_gb > 8 else 2 / 3
        return memory_gb * share * GIB
    if device.vendor == "NVIDIA" or device.segment == "datacenter":
        return max(memory_gb * 0.9 - 0.5, memory_gb / 2) * GIB
    if memory_gb >= 64 and device.id.startswith("ryzen-ai-max"):
        return (memory_gb - 8) * GIB
    return memory_gb * 0.75 * GIB


@lru_cache(maxsize=4096)
def budget(
    rig: Rig, engine: Engine, backend: str, split: str, stated_gb: float | None, date: datetime.date | None
) -> Budget:
    """`stated_gb` is the caller's figure for each device, which replaces every default."""
    if backend == "cpu":
        ram_gb = rig.memory_gb[0]
        return Budget(((stated_gb or ram_gb - os_reserve_gb(ram_gb)) * GIB,), 0.0, 0.0)

    serving, vllm = engine.family == "serving", engine.kernels == "vllm"
    sizes, reserve_bytes = list(map(usable_bytes, rig.devices, rig.memory_gb)), 0.0
    extensible = vllm and (date is None or date >= _VLLM_EXTENSIBLE_SINCE) and backend in ("cuda", "rocm")
    if stated_gb:
        sizes = [min(stated_gb, size_gb) * GIB for size_gb in rig.memory_gb]
    elif extensible and rig.lead.kind == "discrete":
        sizes = [max(size - _DRIVER_BYTES[backend], size / 2) for size in sizes]
        reserve_bytes = (3 if backend == "rocm" else 1) * GIB
    elif serving:
        share = _OLD_VLLM_UTILIZATION if vllm and date and date < _OLD_VLLM_UNTIL else _UTILIZATION
        totals = map(visible_bytes, rig.devices, rig.memory_gb)
        sizes = [min(size, share * total) for size, total in zip(sizes, totals, strict=True)]

    if split == "data":
        sizes = [min(sizes)]
    elif serving:  # every rank gets an equal part, so the smallest card sets the size
        sizes = [min(sizes)] * rig.count
    overhead_bytes = _GRAPH_BYTES if serving else _DRIVER_BYTES.get(backend, _OTHER_DRIVER_BYTES)
    return Budget(tuple(sizes), overhead_bytes, reserve_bytes)
