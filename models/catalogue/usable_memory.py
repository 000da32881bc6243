"""How much of a device's memory its platform lets an engine take. docs/memory.md has the sources."""

from tokcast.models.catalogue import Device
from tokcast.models.units import GIB


def os_reserve_gb(ram_gb: float, os: str = "linux") -> float:
    """What the operating system keeps of a machine's RAM."""
    if os == "windows":
        return min(max(2.0, ram_gb / 4), 5.0, ram_gb / 2)
    return min(max(1.0, ram_gb / 8), 3.0, ram_gb / 2)


def visible_bytes(device: Device, memory_gb: float) -> float:
    """The total that the driver reports, which is what vLLM's utilization is a fraction of."""
    if device.kind == "unified" and device.vendor == "NVIDIA":
        return memory_gb * 0.945 * GIB
    return usable_bytes(device, memory_gb)


def _windows_bytes(device: Device, memory_gb: float) -> float:
    if device.kind == "discrete":
        # A datacenter card draws no desktop.
        kept_gib = 0.0 if device.segment == "datacenter" else min(0.25 + 0.02 * memory_gb, 1.0, memory_gb / 4)
        return usable_bytes(device, memory_gb) - kept_gib * GIB
    # AMD's Variable Graphics Memory sets aside up to three quarters. Otherwise Windows shares half.
    sets_aside = device.vendor == "NVIDIA" or device.architecture == "RDNA 3.5"
    return min(memory_gb * (0.75 if sets_aside else 0.5) * GIB, usable_bytes(device, memory_gb))


def usable_bytes(device: Device, memory_gb: float, os: str = "linux") -> float:
    """What the platform lets an engine take by default."""
    if device.kind == "cpu":
        return (memory_gb - os_reserve_gb(memory_gb, os)) * GIB
    if os == "windows":
        return _windows_bytes(device, memory_gb)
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
