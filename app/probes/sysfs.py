"""The GPUs on Linux's PCI bus, with what their drivers say of them."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tokcast.app.probes import files
from tokcast.models.detect.facts import Gpu
from tokcast.models.detect.words import INTEL_OWN_BUS, PCI_VENDORS, bus_in, plain

_DISPLAY, _ACCELERATOR = "0x03", "0x12"
_PCI_IDS = ("/usr/share/hwdata/pci.ids", "/usr/share/misc/pci.ids", "/usr/share/pci.ids")
_AMD_IDS = ("/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids")


class Slot(NamedTuple):
    gpu: Gpu
    driver: str
    has_node: bool  # in /dev/dri, which a container has only if it was given the GPU


def _amd_name(device: str, revision: str) -> str:
    """libdrm's list tells apart the products that share a chip."""
    row = re.compile(rf"^{re.escape(device)},\s*{re.escape(revision)},\s*(.+)", re.IGNORECASE | re.MULTILINE)
    return next((found[1] for name in _AMD_IDS if (found := row.search(files.text(name)))), "")


@cache
def _products(pci_ids: Path, vendor_id: str) -> dict[str, str]:
    block = re.search(rf"^{vendor_id}  .*\n((?:[\t#].*\n?)*)", files.text(pci_ids), re.MULTILINE)
    return dict(re.findall(r"^\t(\w{4})  (.+)", block[1], re.MULTILINE)) if block else {}


def _pci_name(vendor_id: str, device: str) -> str:
    names = (_products(files.path(name), vendor_id).get(device) for name in _PCI_IDS)
    return next(filter(None, names), "")


def _amd_targets() -> dict[str, str]:
    """By render node. The kernel writes gfx90a as 90010."""
    targets = {}
    for node in files.path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties"):
        figures = dict(re.findall(r"^(\w+) (\d+)$", files.text(node), re.MULTILINE))
        if version := int(figures.get("gfx_target_version", 0)):
            name = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            targets[f"renderD{figures.get('drm_render_minor')}"] = name
    return targets


def _slot(folder: Path, vendor_id: str, targets: dict[str, str]) -> Slot:
    def mib(name: str) -> float | None:
        return size / 2**20 if (size := files.number(folder / f"mem_info_{name}")) else None

    vendor = PCI_VENDORS[vendor_id]
    device, revision = (files.text(folder / name).removeprefix("0x") for name in ("device", "revision"))
    name = (_amd_name(device, revision) if vendor == "AMD" else "") or _pci_name(vendor_id, device)
    node = next((each.name for each in folder.glob("drm/renderD*")), "")
    bus = bus_in(folder.name)
    gpu = Gpu(
        name and plain(name if name.startswith(vendor) else f"{vendor} {name}"),
        vendor,
        mib("vram_total"),
        shared_mib=mib("gtt_total"),
        used_mib=mib("vram_used"),
        is_integrated=bus == INTEL_OWN_BUS if vendor == "Intel" else None,
        target=targets.get(node, ""),
        bus=bus,
    )
    driver = (folder / "driver").resolve().name if (folder / "driver").is_symlink() else ""
    has_node = bool(node) and os.path.exists(files.path(f"/dev/dri/{node}"))  # noqa: PTH110
    return Slot(gpu, driver, has_node)


def slots() -> list[Slot]:
    """Other makers' display chips belong to a server's management board or to a hypervisor."""
    found, targets = [], _amd_targets()
    for folder in sorted(files.path("/sys/bus/pci/devices").glob("*")):
        kind, vendor_id = files.text(folder / "class")[:4], files.text(folder / "vendor").removeprefix("0x")
        if vendor_id in PCI_VENDORS and (kind == _DISPLAY or (kind, vendor_id) == (_ACCELERATOR, "1002")):
            found.append(_slot(folder, vendor_id, targets))
    return found
