"""A machine's RAM: how much is fitted, and how fast and how wide it runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tokcast.models.detect.facts import Module
from tokcast.models.detect.merge import Machine

_FITTED_GB = (
    *(1, 2, 3, 4, 6, 8, 12, 16, 18, 20, 24, 32, 36, 40, 48, 64, 72, 80, 96, 128, 160, 192, 256, 320, 384),
    *(512, 576, 768, 1024, 1152, 1536, 2048, 2304, 3072, 4096, 6144),
)
_LEAST_SEEN_SHARE = 0.9  # firmware and the kernel keep the rest
_MOST_GB = 65_536
_CHANNEL_BITS = 64
_MOST_CHANNELS = 48
_MOST_SOLDERED_BITS = 256
_SPEEDS_MTS = (400, 20_000)
_OWNER = re.compile(r"(?:\bp|cpu|proc|node|socket|controller)[ _-]?(\d)")
_CHANNEL = re.compile(r"chan(?:nel)?[ _-]?([a-z](?![a-z])|\d{1,2})|(?:dimm|ddr\d)[ _-]?([a-p])[ _]?[0-2]\b")


@dataclass
class FoundRam:
    """`channels` is as the board counts them, and `bus_bits` is their width together."""

    size_gb: float
    generation: str | None = None
    speed_mts: float | None = None
    modules: int | None = None
    channels: int | None = None
    bus_bits: int | None = None
    seen_gib: float | None = None  # by the operating system

    def text(self, size_gb: float | None = None) -> str:
        """For the field `ram`, whose channels are of 64 bits."""
        speed = f"{self.speed_mts:g}" if self.speed_mts else ""
        kind = f"{self.generation}-{speed}".strip("-") if self.generation else speed and f"{speed} MT/s"
        width = f"{self.modules} module{'s' * (self.modules > 1)}" if self.modules else ""
        if self.bus_bits:
            is_plain = self.bus_bits == (self.channels or 0) * _CHANNEL_BITS
            width = f"{self.channels}ch" if is_plain else f"{self.bus_bits}-bit"
        elif (self.generation or "").startswith("LP"):  # soldered chips, whose number says nothing
            width = ""
        return " ".join(filter(None, (f"{size_gb or self.size_gb:g}GB", kind, width)))


def fitted_gb(seen_gib: float) -> float:
    """The size that was bought, where the system sees a little less than a usual one."""
    usual = (size for size in _FITTED_GB if _LEAST_SEEN_SHARE * size <= seen_gib <= 1.005 * size)
    return next(usual, None) or exact_gb(seen_gib)


def exact_gb(gib: float) -> float:
    return min(max(round(gib, 1 if gib < 16 else None), 0.25), _MOST_GB)


def _channel(slot: str) -> tuple[object, ...] | None:
    slot = slot.lower().replace("_", " ")
    found = _CHANNEL.search(slot)
    return (*_OWNER.findall(slot), found[1] or found[2]) if found else None


def _width(modules: Sequence[Module], generation: str) -> tuple[int | None, int | None]:
    """The channels that hold a module, and their bits."""
    widths = {_channel(module.slot): module.width_bits for module in modules}
    channels = None if None in widths or len(widths) > _MOST_CHANNELS else len(widths)
    if not generation.startswith("LP"):
        channels = 1 if len(modules) == 1 else channels
        return channels, channels and channels * _CHANNEL_BITS
    # Each soldered chip has lines of its own. Some firmware gives each the whole bus's width.
    bits = sum(module.width_bits or 0 for module in modules)
    is_sound = all(module.width_bits for module in modules) and bits <= _MOST_SOLDERED_BITS
    is_sound &= not bits % _CHANNEL_BITS and (len(modules) <= 2 or bits < len(modules) * _CHANNEL_BITS)
    return channels, bits if is_sound else None


def _speed_mts(modules: Sequence[Module], notes: list[str]) -> float | None:
    low, high = _SPEEDS_MTS
    running, rated = (
        min((speed for speed in speeds if speed and low <= speed <= high), default=None)
        for speeds in ([each.speed_mts for each in modules], [each.rated_mts for each in modules])
    )
    if running and rated and abs(2 * running - rated) <= 2:  # some firmware gives the clock
        return rated
    if running and rated and running < 0.95 * rated:
        notes.append(f"The RAM runs at {running:g} MT/s, though it is rated for {rated:g}.")
    elif rated and not running:
        notes.append(f"The RAM is rated for {rated:g} MT/s. Nothing shows whether it runs slower.")
    return running or rated


def read_ram(machine: Machine, set_aside_gib: float, notes: list[str]) -> FoundRam | None:
    """`set_aside_gib` is what the firmware gives an integrated GPU, which the system does not see."""
    modules, seen_gib = machine.modules, machine.ram_gib
    seen = seen_gib and round(seen_gib, 2)
    size_gib = sum(module.size_gib for module in modules)
    is_invented = machine.is_virtual and not any(module.generation for module in modules)  # by a hypervisor
    if not modules or is_invented or (seen_gib or 0) > 1.02 * size_gib:  # or the list is cut short
        size_gb = fitted_gb(seen_gib + set_aside_gib) if seen_gib else exact_gb(size_gib) if modules else None
        return FoundRam(size_gb, seen_gib=seen) if size_gb else None
    generation = modules[0].generation
    channels, bits = _width(modules, generation)
    if channels is None and bits is None:
        notes.append("Nothing shows which channels the memory modules are on.")
    speed_mts = _speed_mts(modules, notes)
    return FoundRam(exact_gb(size_gib), generation or None, speed_mts, len(modules), channels, bits, seen)
