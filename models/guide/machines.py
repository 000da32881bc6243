"""Whole machines in the guide's lists, where a comma can stand between machines or between one's parts."""

import re
from typing import Literal

from tokcast.models.errors import InputError
from tokcast.models.guide.shapes import MAX_LISTED, listed
from tokcast.models.names import Names
from tokcast.models.names.matches import DeviceMatch
from tokcast.models.request import MAX_NAME_CHARS
from tokcast.models.work import checkpoint

_Role = Literal["gpu", "cpu", "detail", "unknown"]

_ANY_CARD = "RTX 4090"
_DETAIL = re.compile(
    r"\d ?[GT]i?B|DDR|RAM|SSD|NVMe|HDD|win|linux|ubuntu|debian|fedora|mac ?os", re.IGNORECASE
)
_STORAGE = re.compile(r"\d ?TB\b|\b(SSD|NVMe|HDD)\b", re.IGNORECASE)


def match_of(names: Names, text: str) -> DeviceMatch | None:
    checkpoint()
    if len(text) > MAX_NAME_CHARS:
        return None
    try:
        return names.devices(text)
    except InputError:
        return None


def names_host(match: DeviceMatch) -> bool:
    """Whether a text names the computer around its cards."""
    return match.units[0].device.kind == "discrete" and bool(match.cpus or match.ram)


def _role(part: str, names: Names) -> _Role:
    """A detail is RAM, storage or a system: no machine alone, but understood beside a card."""
    if match := match_of(names, part):
        return "cpu" if match.units[0].device.kind == "cpu" else "gpu"
    beside = _DETAIL.search(part) and match_of(names, f"{_ANY_CARD}, {part}")
    is_detail = beside and len(beside.units) == 1 and (beside.ram or beside.os or _STORAGE.search(part))
    return "detail" if is_detail else "unknown"


def _machines(parts: list[str], names: Names) -> list[str]:
    """A run of parts with a detail, at most one GPU and at most one CPU is one machine."""
    if not any(map(_DETAIL.search, parts)):
        return parts
    runs: list[list[tuple[str, _Role]]] = []
    for part in parts:
        role = _role(part, names)
        seen = {earlier for _, earlier in runs[-1]} if runs else set()
        if not runs or "unknown" in {role, *seen} or (role != "detail" and role in seen):
            runs.append([])
        runs[-1].append((part, role))
    machines: list[str] = []
    for run in runs:
        texts, roles = zip(*run, strict=True)
        machines += [", ".join(texts)] if "detail" in roles else texts
    return machines


def listed_machines(items: list[str] | None, names: Names) -> list[str]:
    """A semicolon or a new line always parts machines. A list far past the limit is only split."""
    lines = [listed([line]) for item in items or () for line in re.split("[;\n]", item)]
    if sum(map(len, lines)) > 2 * MAX_LISTED:
        return [part for parts in lines for part in parts]
    return [machine for parts in lines for machine in _machines(parts, names)]
