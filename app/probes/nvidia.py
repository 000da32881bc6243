"""NVIDIA's GPUs, from its management library or else from nvidia-smi."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokcast.app.probes.running import Probe, Tools
from tokcast.models.answer import Caveat
from tokcast.models.detect.facts import Gpu, Rank, Report
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import bus_in

_QUERY = "index,name,memory.total,memory.used,power.limit,power.default_limit,pci.bus_id,uuid"


def _gpu(nvml: Any, index: int) -> Gpu:
    handle = nvml.nvmlDeviceGetHandleByIndex(index)

    def ask(query: Callable[..., Any], *arguments: object, of: object = handle) -> Any:
        """Laptops, virtual GPUs and old drivers each lack some of these."""
        try:
            return query(of, *arguments)
        except nvml.NVMLError:
            return None

    # A program can use one MIG instance, and CUDA gives it the first.
    share = ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, 0)
    memory = ask(nvml.nvmlDeviceGetMemoryInfo, of=share or handle)
    limit_mw = ask(nvml.nvmlDeviceGetEnforcedPowerLimit)
    default_mw = ask(nvml.nvmlDeviceGetPowerManagementDefaultLimit)
    bits = ask(nvml.nvmlDeviceGetMemoryBusWidth)
    clock_mhz = ask(nvml.nvmlDeviceGetMaxClockInfo, nvml.NVML_CLOCK_MEM)
    pci = ask(nvml.nvmlDeviceGetPciInfo)
    return Gpu(
        nvml.nvmlDeviceGetName(handle),
        "NVIDIA",
        memory.total / 2**20 if memory else None,
        used_mib=memory.used / 2**20 if memory else None,
        is_share=share is not None,
        power_limit_w=round(limit_mw / 1000) if limit_mw else None,
        default_power_w=round(default_mw / 1000) if default_mw else None,
        bandwidth_gbs=bits / 8 * clock_mhz * 2 / 1000 if bits and clock_mhz else None,
        bus=bus_in(pci.busId) if pci else "",
        uuid=ask(nvml.nvmlDeviceGetUUID) or "",
    )


def _from_library() -> list[Report]:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    gpus, notes = [], []
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                gpus.append((index, _gpu(pynvml, index)))
            except pynvml.NVMLError as error:  # it has fallen off the bus, or is not this user's
                notes.append(
                    Caveat(f"NVIDIA's driver cannot reach GPU {index} ({error}), so it is left out.")
                )
    finally:
        pynvml.nvmlShutdown()
    return [replace(report, notes=tuple(notes)) for report in listings(Report("NVML", Rank.DRIVER), gpus)]


def _nvidia(tools: Tools) -> list[Report] | None:
    return _from_library() or tools.read("nvidia-smi", f"--query-gpu={_QUERY}", "--format=csv")


PROBES: dict[str, Probe] = {"NVIDIA's driver": _nvidia}
