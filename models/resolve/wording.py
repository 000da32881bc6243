"""A machine in words, so that its owner can see at a glance what the request was taken to mean."""

from collections import Counter
from functools import lru_cache

from tokcast.models.catalogue import Device
from tokcast.models.resolve.hardware import Host, Rig


@lru_cache(maxsize=4096)
def machine_text(rig: Rig, host: Host, on_cpu: bool) -> str:
    """`2x NVIDIA GeForce RTX 3090 with 24 GB each, AMD Ryzen 9 7950X, 64 GB of RAM`."""
    cpu = _counted(host.cpu.name, host.sockets) if host.cpu else ""
    if on_cpu:
        cores = cpu.removesuffix(" (CPU only)") or "A typical processor"
        return f"{cores}, CPU only, {rig.memory_gb[0]:,g} GB of RAM"
    groups = Counter(zip(rig.devices, rig.memory_gb, strict=True))
    parts = [" + ".join(_devices(device, size_gb, count) for (device, size_gb), count in groups.items())]
    if rig.lead.kind == "discrete":
        parts += [cpu, f"{host.ram_gb:,g} GB of RAM" if host.ram_gb else ""]
    return ", ".join(filter(None, parts))


def _counted(name: str, count: int) -> str:
    return f"{count}x {name}" if count > 1 else name


def _devices(device: Device, size_gb: float, count: int) -> str:
    name = _counted(device.name, count)
    if f" {size_gb:g}GB" in device.name:
        return name
    memory = f"{size_gb:,g} GB" if device.kind == "discrete" else f"{size_gb:,g} GB of shared memory"
    return f"{name} with {memory} each" if count > 1 else f"{name} with {memory}"
