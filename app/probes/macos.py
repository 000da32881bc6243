"""A Mac. sysctl alone names the chip and its memory, and system_profiler adds the GPU's cores."""

import psutil

from tokcast.app.probes.running import Probe, Tools
from tokcast.models.detect.facts import Report

_NAMES = ("machdep.cpu.brand_string", "hw.memsize", "hw.physicalcpu", "hw.ncpu", "iogpu.wired_limit_mb")


def _either(tools: Tools, program: str, *arguments: str) -> list[Report] | None:
    """cron and some shells leave /usr/sbin off the path."""
    return tools.read(program, *arguments) or tools.read(f"/usr/sbin/{program}", *arguments)


PROBES: dict[str, Probe] = {
    "system_profiler": lambda tools: _either(
        tools, "system_profiler", "-json", "SPHardwareDataType", "SPDisplaysDataType"
    ),
    "sysctl": lambda tools: _either(tools, "sysctl", *_NAMES),
    "psutil": lambda _: [Report("psutil", ram_gib=psutil.virtual_memory().total / 2**30, os="macos")],
}
