"""Which catalogue entry a GPU is, from as much of its name as a tool gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tokcast.models.catalogue import Device
from tokcast.models.detect.facts import Gpu
from tokcast.models.detect.paste import key_of
from tokcast.models.detect.words import CPU_NAME
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.device_words import SHARE, size_sold
from tokcast.models.work import checkpoint

_DRIVER_WORDS = re.compile(r" \((?:RADV|LLVM|DRM|NVK|nvgpu)[^)]*\)|:\w+[+-]| 480GB", re.I)
_EITHER_FORM = re.compile(r"Max-Q / Mobile|Mobile / Max-Q", re.IGNORECASE)
_INTEL_CARD = re.compile(
    r"\b[AB]\d{2,3}M?\b|DG\d|BMG|Battlemage|Flex|Max \d|Ponte|Gaudi|Device", re.IGNORECASE
)
_AMD_INTEGRATED = re.compile(r"(?:Radeon|Vega \d+|R\d) Graphics|\b\d{3}M\b|Vega (?:Mobile|Series)", re.I)
_VEGA_APU = re.compile(r"Vega \d\d? Graphics")  # not the chip Vega 10, which is on cards
_MOST_ALTERNATIVES = 4
_SAME_POWER = 0.03
_CAP_SHARES = (0.25, 1.6)  # of a card's rated power


@dataclass(frozen=True)
class Card:
    gpu: Gpu
    devices: tuple[Device, ...] = ()  # what it could be, likeliest first
    is_by_chip: bool = False  # only its chip is known, and its own name is not

    @property
    def is_integrated(self) -> bool | None:
        gpu = self.gpu
        if self.devices:
            return self.devices[0].kind != "discrete"
        if gpu.is_integrated is not None:
            return gpu.is_integrated
        if gpu.vendor == "Apple" or (gpu.vendor == "Intel" and gpu.name):
            return gpu.vendor == "Apple" or not _INTEL_CARD.search(gpu.name)
        if gpu.vendor == "AMD":
            if CPU_NAME.match(gpu.name) or _AMD_INTEGRATED.search(gpu.name):
                return True
            return False if re.search(r"RX|PRO|Instinct", gpu.name, re.IGNORECASE) else None
        return False if gpu.vendor == "NVIDIA" else None

    @property
    def doubt(self) -> tuple[bool, bool, bool, int]:
        """Least for the name that says most."""
        return not self.devices, self.is_by_chip or not self.gpu.name, self.gpu.is_name_cut, len(self.devices)


def product_name(gpu: Gpu) -> str:
    """lspci writes the chip, and then its products in brackets."""
    name = _EITHER_FORM.sub("Laptop", _DRIVER_WORDS.sub("", gpu.name))
    found = re.search(r"\[([^][/]+)\]$", name)
    return found[1] if found else name


def devices_named(names: Names, text: str, memory_gb: float | None = None) -> tuple[Device, ...]:
    """The GPUs that one name could mean."""
    checkpoint()
    try:
        match = names.devices(text, memory_gb) if text else None
    except InputError:
        match = None
    if match is None:
        return ()
    lead = match.units[0].device
    return (lead, *match.variants) if len(match.units) == 1 and lead.kind != "cpu" else ()


def _spellings(gpu: Gpu) -> Iterator[str]:
    name = product_name(gpu)
    yield f"{name} {gpu.cores}-core GPU" if gpu.cores else name
    yield re.sub(SHARE, "", _DRIVER_WORDS.sub("", gpu.name).lower())


def _alternatives(gpu: Gpu) -> list[str]:
    """Products that share a PCI id share a name, as in `Radeon RX 7700 XT / 7800 XT`."""
    first, *others = (part.strip() for part in gpu.name.rpartition("[")[2].rstrip("]").split("/"))
    series = re.split(r"\S*\d", first)[0]
    rest = [f"{series}{name}" if name[:1].isdigit() else name for name in others[:_MOST_ALTERNATIVES]]
    return [first, *rest] if rest else []


def has_rated_power(gpu: Gpu, device: Device) -> bool:
    return bool(
        gpu.power_limit_w and device.tdp_w and abs(device.tdp_w / gpu.power_limit_w - 1) < _SAME_POWER
    )


def _goes_on_from(cut_name: str, device: Device) -> bool:
    """A GeForce's name is known to the letter, so one that would have fitted in the column is ruled out."""
    name = device.name.replace("Laptop", "Laptop GPU")
    if "GeForce" in name:
        name = re.sub(r"( \d+GB| GDDR6X?)?( \(modified\))?$", "", name)
        if len(name.removeprefix("NVIDIA ")) <= len(cut_name.removeprefix("NVIDIA ")):
            return False
    return key_of(name).removeprefix("nvidia").startswith(key_of(cut_name).removeprefix("nvidia"))


def _completions(gpu: Gpu, names: Names) -> tuple[Device, ...]:
    """The entries that fit a cut name and its memory. A card may be capped far below its rating."""
    listed = (d for d in names.catalogue.devices.values() if d.vendor == "NVIDIA" and d.kind == "discrete")
    found = [device for device in listed if _goes_on_from(gpu.name, device)]
    if gpu.memory_mib:
        found = [device for device in found if size_sold(device, gpu.memory_mib / 1024)]
    found = [device for device in found if "modified" not in device.name] or found
    if cap_w := gpu.power_limit_w:
        low, high = _CAP_SHARES
        found = [device for device in found if low <= cap_w / (device.tdp_w or cap_w) <= high] or found
    return tuple(sorted(found, key=lambda each: (not has_rated_power(gpu, each), each.bandwidth_gbs or 0)))


def identify(gpu: Gpu, names: Names) -> Card:
    memory_gb = gpu.memory_mib / 1024 if gpu.memory_mib and not gpu.is_share else None

    def fitting(text: str) -> tuple[Device, ...]:
        """The memory of an integrated GPU does not say which it is."""
        devices = devices_named(names, text)
        if memory_gb and devices and devices[0].kind == "discrete":
            devices = devices_named(names, text, memory_gb) or devices
            devices = tuple(device for device in devices if size_sold(device, memory_gb)) or devices
        if gpu.is_integrated or _VEGA_APU.search(gpu.name):
            devices = tuple(device for device in devices if device.kind != "discrete")
        return tuple(device for device in devices if gpu.vendor in ("", device.vendor) or not device.vendor)

    if gpu.is_name_cut:
        begun = gpu.name.removesuffix("...")
        return Card(gpu, _completions(gpu, names) or fitting(begun) or fitting(begun.rpartition(" ")[0]))
    devices = next(filter(None, map(fitting, _spellings(gpu))), ())
    if not devices:
        devices = tuple(dict.fromkeys(device for name in _alternatives(gpu) for device in fitting(name)))
        devices = tuple(each for each in devices if memory_gb and size_sold(each, memory_gb)) or devices
    by_chip = fitting(gpu.target)
    if devices:
        return Card(gpu, tuple(device for device in devices if device in by_chip) or devices, _is_chip(gpu))
    return Card(gpu, by_chip, True) if by_chip else Card(gpu)


def _is_chip(gpu: Gpu) -> bool:
    return gpu.name.lower().removeprefix("amd ").startswith("gfx")
