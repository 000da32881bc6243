"""Breaks a device's name into words, leaving out what drivers and shops add to it."""

import re
from collections.abc import Iterable

from tokcast._released import serve_old_names
from tokcast.models.catalogue import Device
from tokcast.models.names.text import worded

_SIZE = re.compile(
    r"(?:(?<![a-z\d.])|(?<=\dti)|(?<=\dxt))(?!\d{4}g\b)"  # a Ryzen 5600G has no 5,600 GB
    r"(\d{1,6}(?:\.\d{1,4})?)[ -]?(gi?b|g|gigs?|mi?b|tb)(?![a-z\d/]|\.\d)"
)
GB_PER_UNIT = {"m": 1 / 1024, "g": 1.0, "t": 1024.0}
# Drivers report less than is sold (ECC and firmware take up to a tenth), and decimal GB read 7% more.
_REPORTED_SHARE = (0.88, 1.08)
DEVICE_INDEX = r"\b(?:gpu|device|vulkan|cuda|rocm) ?\d ?[:=]"
DRIVER_NOISE = (
    r"\((?:r|tm|rev \w+|uuid[^)]*|0x\w+)\)"
    r"|\bcuda:\d|\[\w{4}:\w{4}\]"
    r"|^[\da-f:.]{7,12} [\w ]+ controller(?: \[\w+\])?:|advanced micro devices|compute capability [\d.]+"
    r"|\b(?:ad|ga|tu|gp|gm|gk|gb)[12]\d\d[a-z]{0,3}(?= [\[\0])|\[amd/ati\]|\bnavi ?\d\d(?= [\[\0])"
)
# lspci, and tools that copy it, list every product that is built on a chip.
_RX = r"\d{3,4}[msx]?(?: (?:xtx|xt|gre|oem))?\b"
LSPCI_LIST = rf"\[[^][/\d]*\d[^][/]*/[^][\d]*\d[^][]*\]|radeon rx {_RX}/{_RX}(?: ?/ ?{_RX})*"
SHARE = (
    r"-(\d{1,2})[qb]\b|(?<=\d\d)-(\d{1,2})c\b|\b(?:mig )?\dg\.(\d{1,2})gb"  # a vGPU profile or a MIG instance
)
_RESPELLINGS = (
    (re.compile(r"\bmax[ -]?q\b"), "maxq"),
    (re.compile(r"\b(?:mobile|notebook)\b"), "laptop"),
    (re.compile(r"\btis\b"), "ti super"),
    (re.compile(r"\bpci-e\b"), "pcie"),
    (re.compile(r"\b(geforce|rtx|gtx|gt|rx|radeon|arc|vega|uhd|gaudi|cmp|pro|wx|bc)(?=[a-z]?\d)"), r"\1 "),
    (re.compile(r"\b(mi|mx|[abhlpv])[ -](?=\d{2,4}[a-z]?\b)"), r"\1"),
    (re.compile(r"(?<=\d{3})(ti|super|xtx|xt|gre|ada)|(?<=ti)(super)"), r" \1\2"),
    (re.compile(r"\b([2-5]0[6-8]0|16[56]0)( ti)? ?s\b"), r"\1\2 super"),
    (re.compile(r"\b([45]090|6000)d\b"), r"\1 d"),
    (re.compile(r"\b([1-4]0[5-9]0|50[5-9]0|16[56]0)( ti)? ?m\b"), r"\1\2 laptop"),
    (re.compile(r"\b(l40|v100) s\b"), r"\1s"),
    (re.compile(r"\bquadro (?=(?:rtx )?a\d)"), ""),
    (re.compile(r"\bk40[mc]\b"), "k40"),
    (re.compile(r"\bsxm[245]\b"), "sxm"),
    (re.compile(r"\ba(\d{3,4}) ada\b"), r"\1 ada"),
)
_WORD = re.compile(r"[a-z0-9]+")


def split_size(name: str) -> tuple[float | None, str]:
    """The memory size in a folded name, and the name without it."""
    if not (found := _SIZE.search(name)):
        return None, name
    size_gb = float(found[1]) * GB_PER_UNIT[found[2][0]]
    return (size_gb, _SIZE.sub(" ", name)) if 0.25 <= size_gb <= 32_768 else (None, name)


def gpu_words(name: str) -> list[str]:
    for pattern, replacement in _RESPELLINGS:
        name = pattern.sub(replacement, name)
    return plain_words(name)


def plain_words(name: str) -> list[str]:
    return _WORD.findall(name)


def is_reported_as(sold_gb: float, size_gb: float) -> bool:
    low, high = _REPORTED_SHARE
    return low <= size_gb / sold_gb <= high


def size_sold(device: Device, size_gb: float) -> float | None:
    """The size that the device is sold in, which a driver would report as `size_gb`."""
    near = [sold for sold in device.memory_gb if is_reported_as(sold, size_gb)]
    return min(near, key=lambda sold: abs(sold - size_gb), default=None)


def has_fixed_memory(device: Device) -> bool:
    """Whether it shares memory that is soldered on, in the sizes listed. An integrated GPU takes any RAM."""
    is_whole_system = device.id.startswith(("ryzen-ai-max", "steam-deck", "ryzen-z1"))
    return device.kind == "unified" and (device.vendor in ("Apple", "NVIDIA") or is_whole_system)


def is_integrated(device: Device) -> bool:
    return device.kind == "unified" and not has_fixed_memory(device)


def not_sold_so(name: str, sold_gb: Iterable[float], size_gb: float) -> str:
    sold = f"The {name} is sold with {worded(sold_gb)} GB"
    return f"{sold}, not {size_gb:g}. This answer is for one that has {size_gb:g} GB anyway."


def sold_with(devices: Iterable[Device], size_gb: float | None) -> list[Device]:
    return [device for device in devices if size_gb and size_sold(device, size_gb)]


serve_old_names(__name__)
