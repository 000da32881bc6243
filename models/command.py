"""The command that starts a placed set-up."""

import datetime
import math

from tokcast.models.answer import Fit
from tokcast.models.catalogue.usable_memory import usable_bytes
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.shell import POSIX, POWERSHELL, WSL
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.memory.stages import stage_layers
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB, MIB

_CURRENT_FLAGS_SINCE = datetime.date(2026, 5, 1)  # about the oldest builds that the flags are checked against
_POWER_TOOLS = {"NVIDIA": "nvidia-smi -pl", "AMD": "rocm-smi --setpoweroverdrive"}


def command(setup: Setup, fit: Fit) -> tuple[str | None, list[str]]:
    """A command line, and its assumptions. None where it would not start, or the engine has no command."""
    engine = setup.engine
    fails_to_load = fit.verdict == "overflow" and setup.os != "windows"  # whose driver lends shared memory
    if engine.program.command is None or fit.verdict == "no" or fails_to_load:
        return None, []
    most = fit.max_batch if engine.rules.paged else engine.most_sequences * setup.replicas
    slots = max(math.ceil(min(setup.work.batch, most) / setup.replicas), 1)
    notes: list[str] = []
    shell = WSL if setup.in_wsl else POWERSHELL if setup.os == "windows" else POSIX
    launch = Launch(setup, fit, slots, _card_layers(setup, fit, slots), notes, shell)
    line = shell.pasted(" ".join(engine.program.command(launch)))
    if setup.software_date and setup.software_date < _CURRENT_FLAGS_SINCE:
        notes.append(f"The command's flags were not checked against so old a build of {engine.title}.")
    # Not `&&`: PowerShell 5.1 lacks it, and it would send sudo to the background with Ollama's server.
    return "; ".join([*_wired_limit(setup, notes), *_power_limit(setup, notes), line]), notes


def _wired_limit(setup: Setup, notes: list[str]) -> list[str]:
    stated_gb, rig = setup.overrides.usable_memory_gb, setup.rig
    if not stated_gb or setup.backend == "cpu" or rig.lead.kind != "unified":
        return []
    if stated_gb * GIB <= usable_bytes(rig.lead, rig.memory_gb[0]):
        return []
    if setup.os != "macos":
        if rig.lead.vendor != "NVIDIA":  # whose GPU can take any free memory
            notes.append(f"The command does not raise the GPU's share of the memory to {stated_gb:g} GiB.")
        return []
    where = " Run that part on every machine." if rig.count > 1 else ""
    notes.append(f"The command raises the GPU's memory limit until the Mac restarts.{where}")
    return [f"sudo sysctl iogpu.wired_limit_mb={math.ceil(stated_gb * GIB / MIB)}"]


def _power_limit(setup: Setup, notes: list[str]) -> list[str]:
    cap_w, devices = setup.overrides.power_limit_w, setup.rig.devices
    if not cap_w:
        return []
    vendor, windows = devices[0].vendor, setup.os == "windows"
    cards = all(d.kind == "discrete" and d.segment != "laptop" and d.vendor == vendor for d in devices)
    has_tool = vendor in _POWER_TOOLS and (vendor == "NVIDIA" or not windows) and setup.os != "macos"
    # A card refuses a limit far from its rating, and the engine would then not start.
    in_range = all(d.tdp_w and 0.25 * d.tdp_w <= cap_w <= d.tdp_w for d in devices)
    if not (cards and has_tool and in_range):
        notes.append(f"The command does not set the power limit of {cap_w:g} W.")
        return []
    rights = ", which needs an administrator's PowerShell" if windows else ""
    notes.append(f"The command limits every {vendor} card to {cap_w:.0f} W until the next restart{rights}.")
    return [f"{'' if windows else 'sudo '}{_POWER_TOOLS[vendor]} {cap_w:.0f}"]


def _card_layers(setup: Setup, fit: Fit, slots: int) -> list[int] | None:
    if setup.rig.count == 1:
        return None
    if not setup.engine.rules.offloads:
        return stage_layers(setup, fit)
    layout = Layout(setup, MemoryModel(setup), fit.gpu_layers, fit.cpu_moe_layers)
    cells = layout.memory.cells(setup.work.context)
    if not layout.whole_layers or layout.default_split_fits(cells, slots):
        return None
    return layout.card_layers(cells, slots)
