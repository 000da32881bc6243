"""A Linux machine, container or virtual machine."""

import os
from dataclasses import replace

import psutil

from tokcast.app.probes import cgroups, files, sysfs
from tokcast.app.probes.running import Probe, Tools
from tokcast.models.answer import Caveat
from tokcast.models.detect.facts import Cpu, Gpu, Rank, Report
from tokcast.models.detect.readers import read_reports
from tokcast.models.detect.words import board_in

_LAPTOP_CHASSIS = (8, 9, 10, 14, 30, 31, 32)  # SMBIOS: portable to detachable
_ROCM_QUERY = ("--showproductname", "--showbus", "--showmeminfo", "vram", "gtt", "--json")


def _system(_: Tools) -> list[Report]:
    threads = psutil.cpu_count()
    allowed = len(psutil.Process().cpu_affinity()) if hasattr(psutil.Process, "cpu_affinity") else threads
    limits = (cgroups.cpu_limit(), allowed if allowed != threads else None)
    is_wsl = "microsoft" in files.text("/proc/sys/kernel/osrelease").lower()
    counted = Report(
        "psutil",
        Rank.SYSTEM,
        cpu=Cpu("", None, psutil.cpu_count(logical=False), threads),
        ram_gib=psutil.virtual_memory().total / 2**30,
        board=board_in(files.text("/proc/device-tree/model")),
        os="linux",
        is_laptop=files.number("/sys/class/dmi/id/chassis_type") in _LAPTOP_CHASSIS,
        is_wsl=is_wsl,
        lists_every_gpu=True,
        ram_limit_gib=cgroups.ram_limit_gib(),
        cpu_limit=min(filter(None, limits), default=None),
    )
    return [counted]


def _processor(tools: Tools) -> list[Report] | None:
    """On Arm only lscpu names the cores."""
    return tools.read("lscpu")


def _cpuinfo(_: Tools) -> list[Report]:
    """It repeats most lines for every thread."""
    text = "\n".join(dict.fromkeys(files.text("/proc/cpuinfo").splitlines()))
    return [replace(report, rank=Rank.SYSTEM) for report in read_reports(text)]


def _modules(tools: Tools) -> list[Report] | None:
    """udev keeps a copy of the firmware's list where anyone may read it."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    reports = read_reports(files.text("/run/udev/data/+dmi:id"))
    if is_root and not any(report.modules for report in reports):
        reports = tools.read("dmidecode", "-t", "17") or []
    return [report for report in reports if report.modules]


def _bus(_: Tools) -> list[Report]:
    return [Report("sysfs", Rank.SUMMARY, tuple(slot.gpu for slot in sysfs.slots()))]


def _rocm(tools: Tools) -> list[Report] | None:
    return tools.read("rocm-smi", *_ROCM_QUERY)


def _vulkan(tools: Tools) -> list[Report] | None:
    """It takes a second, so it is asked only for what the kernel does not name or size, or cannot see."""
    gpus = [slot.gpu for slot in sysfs.slots()]
    open_ones = (gpu for gpu in gpus if gpu.vendor != "NVIDIA" and not gpu.is_integrated)
    is_wanted = not gpus or any(not (gpu.name and gpu.memory_mib) for gpu in open_ones)
    return [report for report in tools.read("vulkaninfo") or [] if report.gpus] if is_wanted else None


def _why_out_of_reach(slot: sysfs.Slot, has_nvidia_driver: bool) -> str:
    if slot.driver in ("vfio-pci", "pci-stub"):
        return "is kept for a virtual machine"
    is_reached = has_nvidia_driver if slot.gpu.vendor == "NVIDIA" else slot.has_node
    return "was not given to this container" if not is_reached and files.in_container() else ""


def within_reach(reports: list[Report]) -> list[Report]:
    """The bus has the host's cards, whichever of them this process may use."""
    driven = [
        gpu for each in reports if each.rank == Rank.DRIVER for gpu in each.gpus if gpu.vendor == "NVIDIA"
    ]
    slots = sysfs.slots() if any(report.tool == "sysfs" for report in reports) else []
    reasons = {slot.gpu.bus: (slot.gpu, _why_out_of_reach(slot, bool(driven))) for slot in slots}
    notes: list[str] = [Caveat(f"A GPU of {gpu.vendor}'s {why}.") for gpu, why in reasons.values() if why]

    def is_kept(gpu: Gpu, report: Report) -> bool:
        is_superseded = bool(driven) and gpu.vendor == "NVIDIA" and report.rank != Rank.DRIVER
        return not is_superseded and not (gpu.bus in reasons and reasons[gpu.bus][1])

    kept = [replace(each, gpus=tuple(gpu for gpu in each.gpus if is_kept(gpu, each))) for each in reports]
    vendors = {gpu.vendor for report in kept for gpu in report.gpus}
    if "NVIDIA" in vendors and not driven:
        notes.append(
            Caveat("NVIDIA's driver does not list its card. This is for the card once the driver works.")
        )
    if not vendors and any(report.is_wsl for report in reports):
        notes.append(Caveat("WSL shows only NVIDIA's GPUs. If the PC has another, name it as `device`."))
    return [*kept, Report("sysfs", notes=tuple(notes))]


PROBES: dict[str, Probe] = {
    "lscpu": _processor,
    "/proc/cpuinfo": _cpuinfo,
    "psutil": _system,
    "The list of memory modules": _modules,
    "The PCI bus": _bus,
    "lspci": lambda tools: tools.read("lspci", "-D"),
    "rocm-smi": _rocm,
    "vulkaninfo": _vulkan,
}
