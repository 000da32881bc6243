"""The GPUs that programs see: vulkaninfo, and the lists and logs of llama.cpp and Ollama."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from tokcast.models.detect.facts import Gpu, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, size_mib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import PCI_VENDORS, target_in

Row = tuple[Hashable, Gpu]

_LISTED = r"\b(CUDA|ROCm|Vulkan|SYCL|MTL|Metal|MUSA)(\d{0,3}): (.{2,100}?) \((\d{1,7}) MiB, \d+ MiB free\)"
_INITIALISED = r"\bDevice (\d{1,3}): ([^,]{2,100}), (compute capability|gfx)(.*)"
_IN_USE = r"using device (CUDA|ROCm|Vulkan|SYCL)(\d{1,3}) \((.{2,100}?)\)(?: \([^()]*\))? - \d+ MiB free"
_VULKAN_LOG = r"(?:ggml_vulkan: |\bVulkan)(\d{1,3})(?: =|:) (.{2,100}?)(?: \([^()|]*\))? \| uma: (\d)"
_METAL_NAME = r"ggml_metal_\w++: GPU name: ++(?:MTL\d \()?([^()]{2,60})"
_METAL_LIMIT = r"recommendedMaxWorkingSetSize *+= *+(\d{1,7})\.\d\d (MB|MiB)"
_OLLAMA_LOG = r'msg="inference compute".*?\bid=(\S+).*?(?:description|name)="([^"]+)".*?total="([^"]+)"'
_WRAPPED = re.compile(r"Microsoft Direct3D12 \((.*)\)")
_VULKAN_KEYS = ("vendorid", "devicetype", "devicename", "drivername", "driverid")


def _vulkan_devices(paste: Paste) -> list[tuple[str | None, Record]]:
    """The full report gives each heap's size, and then its flags."""
    devices: list[tuple[str | None, Record]] = []
    heap = ""
    for key, value, line in paste.fields:
        if not value and re.fullmatch(r"gpu\d{1,3}", key):
            devices.append((key, {}))
        elif key in _VULKAN_KEYS and "=" in paste.lines[line]:
            if not devices or (key in devices[-1][1] and not key.startswith("driver")):
                devices.append((None, {}))
            devices[-1][1].setdefault(key, value)
        elif key == "size":
            heap = value
        elif key == "flags" and devices and "HEAP_DEVICE_LOCAL" in "".join(paste.lines[line : line + 2]):
            devices[-1][1].setdefault("heap", heap)
    return [(index, device) for index, device in devices if "devicename" in device]


def _vulkaninfo(paste: Paste) -> Iterator[Report]:
    """A card is listed once for each of its drivers."""
    by_driver: dict[str, list[Row]] = defaultdict(list)
    for index, device in _vulkan_devices(paste):
        kind, name = device.get("devicetype", ""), _WRAPPED.sub(r"\1", device["devicename"])
        if "_CPU" in kind:
            continue
        vendor = PCI_VENDORS.get(device.get("vendorid", "").lower().removeprefix("0x"), "")
        is_integrated = "INTEGRATED" in kind if kind else None
        memory_mib = None if is_integrated else bytes_mib(device.get("heap"))
        driver = device.get("driverid") or device.get("drivername") or str("RADV" in name)
        by_driver[driver].append(
            (index, Gpu(name, vendor, memory_mib, "doubtful", is_integrated=is_integrated))
        )
    for rows in by_driver.values():
        yield from listings(Report("vulkaninfo"), rows)


def _llama_cpp(paste: Paste) -> Iterator[Report]:
    """A card is listed once for each backend."""
    by_backend: dict[str, list[Row]] = defaultdict(list)
    for found in paste.matches(_LISTED):
        by_backend[found[1]].append((found[2], Gpu(found[3], "", whole(found[4]), "usable")))
    for found in paste.matches(_INITIALISED):
        is_amd, memory_mib = found[3] == "gfx", size_mib(found[4].partition("VRAM:")[2])
        gpu = Gpu(found[2], "AMD" if is_amd else "", memory_mib, "usable", target=target_in(found[0]))
        by_backend[found[3]].append((found[1], gpu))
    for found in paste.matches(_IN_USE):  # with only what is free, which does not tell the card's size
        by_backend[f"{found[1]} in use"].append((found[2], Gpu(found[3])))
    for found in paste.matches(_VULKAN_LOG):
        by_backend["uma"].append((found[1], Gpu(found[2], is_integrated=found[3] == "1")))
    report = Report("llama.cpp")
    for backend, rows in by_backend.items():
        yield from listings(replace(report, os="macos" if backend in ("MTL", "Metal") else ""), rows)


def _metal(paste: Paste) -> Iterator[Report]:
    if name := next(paste.matches(_METAL_NAME), None):
        limit = next(paste.matches(_METAL_LIMIT), None)
        limit_mib = int(limit[1]) * (1e6 / 2**20 if limit[2] == "MB" else 1) if limit else None
        yield from listings(Report("llama.cpp", os="macos"), [(0, Gpu(name[1], "", limit_mib, "usable"))])


def read(paste: Paste) -> Iterator[Report]:
    yield from _vulkaninfo(paste)
    yield from _llama_cpp(paste)
    yield from _metal(paste)
    logged = ((each[1], Gpu(each[2], "", size_mib(each[3]), "usable")) for each in paste.matches(_OLLAMA_LOG))
    yield from listings(Report("Ollama"), (row for row in logged if row[0] != "cpu"))
