"""Reads this machine, without root. Only the command line does so, and never the server."""

import sys

from tokcast.app.probes import linux, macos, nvidia, windows
from tokcast.app.probes.running import Probe, gather
from tokcast.app.probes.visible import visible_only
from tokcast.models.detect import Detection
from tokcast.models.detect.detection import describe
from tokcast.models.detect.facts import Report
from tokcast.models.names import Names


def _probes(platform: str) -> dict[str, Probe]:
    if platform == "darwin":
        return macos.PROBES
    return nvidia.PROBES | (windows.PROBES if platform == "win32" else linux.PROBES)


def probe(platform: str = sys.platform) -> list[Report]:
    reports = gather(_probes(platform))
    return visible_only(reports if platform in ("darwin", "win32") else linux.within_reach(reports))


def detect_this_machine(names: Names) -> Detection:
    return describe(probe(), names)
