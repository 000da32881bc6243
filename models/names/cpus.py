"""Processor names, as lscpu prints them. An unlisted part maps to a sibling with the same memory system."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.names.matches import Candidates
from tokcast.models.names.text import any_of

_NOISE = re.compile(r"\b(?:cpu|processor|pro|embedded|gold|silver|platinum|bronze|\d+th gen)\b|[-_]")
_LOOSE_SUFFIX = re.compile(r"(?<=\d{3}) (?=(?:x3d|kf?|hx|hs|wx|x)\b)")
_SKU = r"(?P<number>\d{%s})(?P<suffix>[a-z][a-z\d]{0,3})?\b(?! series)"
_LINES = {
    "threadripper": r"\b(?:threadripper|tr) ?" + _SKU % "4",
    "epyc": r"\bepyc ?(?P<number>\d[\da-z]\d\d)(?P<suffix>[a-z]{0,2})\b",
    "ryzen ai": r"\b(?:ryzen ai (?:[3579] )?(?:hx? ?)?|hx ?(?=3))" + _SKU % "3",
    "ryzen": r"\b(?:ryzen ?(?:r?[3579] )?|r[3579] )" + _SKU % "4",
    "fx": r"\bfx ?" + _SKU % "4",
    "xeon e": r"\b(?P<tier>e[357]) ?(?P<number>\d{4})(?P<suffix>[a-uw-z]?) ?(?P<version>v\d)?\b",
    "xeon": r"\bxeon (?P<tier>w[3579] |[wex] ?)?" + _SKU % "4",
    "ultra": r"\bultra ?(?:[3579] )?" + _SKU % "3",
    "core": r"\bi[3579] ?" + _SKU % "4,5",
}
_BARE_SKU = re.compile(r"(?:(?:amd|intel|core) )*(\d{3,5}[a-z][a-z\d]{0,3}|1\d{4})(?: .*)?|(\d{4})")
_SERVER_FAMILIES = {
    **{"epyc 71": "epyc-naples", "epyc 72": "epyc-rome", "epyc 73": "epyc-milan"},
    **{"epyc 94": "epyc-genoa", "epyc 95": "epyc-turin"},
    **{"xeon e e5 v3": "xeon-haswell", "xeon e e7 v3": "xeon-haswell"},
    **{"xeon e e5 v4": "xeon-broadwell", "xeon e e7 v4": "xeon-broadwell"},
    **{"xeon 1": "xeon-skylake", "xeon 2": "xeon-cascade-lake", "xeon 3": "xeon-ice-lake"},
    **{"xeon 3h": "xeon-cooper-lake", "xeon 4": "xeon-sapphire-rapids", "xeon 5": "xeon-emerald-rapids"},
    "xeon 9": "xeon-granite-rapids-ap",
    # Entry-level server parts are desktop chips under another name.
    **{"xeon e e3 v3": "core-i7-4770", "xeon e e3 v5": "core-i7-6700k", "xeon e e3 v6": "core-i7-7700k"},
    "epyc 44": "ryzen-7-7700",
}
_CODE_NAMES = (
    r"naples|rome|milan|genoa|turin|haswell|broadwell|skylake|(?:cascade|cooper|ice) ?lake"
    r"|(?:sapphire|emerald|granite) ?rapids"
)
_PROCESSOR_OR_GPU = re.compile(
    r"\b(?:(ryzen|epyc|xeon|threadripper|core ultra|i[3579][ -]?\d{4}|pentium|celeron|athlon|opteron|fx-"
    r"|risc)|radeon|geforce|rtx|gtx|arc\b|iris|uhd)"
)
_MAKER = r"(?:(?:amd|intel)[ -])?(?:core[ -](?=ultra|i[3579]|[3579]\b))?"
_LINE = any_of(
    "ryzen|epyc|xeon|threadripper|pentium|celeron|athlon|opteron|phenom|snapdragon|i[3579]",
    r"(?<=core.)(?:ultra|[3579])|ultra(?= ?[3579] | \d{3}[a-z])|hx(?= ?3\d\d)",
    r"(?:r[3579]|e[357]|fx|tr(?: pro)?)(?=[ -]?\d{4}(?<!r9700))",
)
_TIER = any_of(
    r"threadripper|ai|max\+?|pro|hx?|cpu|processor|embedded|gold|silver|platinum|bronze",
    r"[rwe][3579](?!\d{3}\b)|[wexrg](?=-?\d{4})|[3579](?![\dx*]| ?gb)",
)
# After a line's name alone, these are a card's number, a size or a count: `i7 4090`.
_OTHER_NUMBER = r"[1-5]0[5-9]0(?:ti|s)?\b|\d+ ?[gt]b|(?:[67]\d[05]|90[67])0 ?xt|\d{1,3}g\b|\dx"
_NUMBER = (
    rf"(?!{_OTHER_NUMBER})\d[\da-z]\d{{1,5}}(?:[a-z][a-z\d]{{0,3}})?"
    r"(?: (?:x3d|kf?|hx|hs|wx|series|0|x(?! ?\d))\b)?(?: ?v\d)?"
)
# A processor's name within a longer text, listed or not.
PHRASE = any_of(
    rf"{_MAKER}{_LINE}(?:[ -]?{_TIER})*(?:[ -]?{_NUMBER}|[ (-]+(?:{_CODE_NAMES}))?",
    r"spacemit(?: [akx]\d{1,3})?",  # its A100 is a RISC-V core
)
_SUFFIXES = {
    "ryzen": r"|x[t]?|x3d2?|g[et]?|h[sx]?|hx3d|af|[fuzce]",
    "core": r"|k[fs]?|te?|h[kxq]?|m[qx]?|qm|g[1-7]|xe?|[fupysebcr]",
}
_SIBLING = "the closest listed processor of its generation"


class _Sku(NamedTuple):
    line: str
    tier: str
    number: str
    suffix: str
    version: str

    @property
    def generation(self) -> str:
        """Parts that share this have the same cores and memory controller, or nearly."""
        line, tier, number, suffix, version = self
        if line == "epyc":
            return f"epyc {number[0]}{number[3]}"
        if line == "xeon e":
            return f"xeon e {tier} {version}"
        if line == "xeon":
            if tier:
                return f"xeon {tier[0]} {number[0] if tier == 'w' else number[:2]}"
            return f"xeon {number[1]}{'h' if number[1] == '3' and suffix.startswith('h') else ''}"
        if line == "threadripper":
            return f"{line} {number[0]} {suffix == 'wx'}"
        series = number[:2] if line == "core" and number[0] == "1" else number[0]
        is_mobile = suffix.startswith(tuple("uhz" if line == "ryzen" else "uhpgmyq"))
        # Mobile Ryzen 7000 and 8000 numbers give the architecture in their third digit.
        architecture = number[2] if line == "ryzen" and is_mobile and series in "78" else ""
        is_workstation = line == "core" and suffix.startswith("x")
        return f"{line} {series}{architecture} {is_mobile} {suffix == 'v'} {is_workstation}"


def _sku(name: str) -> _Sku | None:
    name = " ".join(_NOISE.sub(" ", _LOOSE_SUFFIX.sub("", name)).split())
    for line, pattern in _LINES.items():
        if found := re.search(pattern, name):
            parts = found.groupdict("")
            tier, version = parts.get("tier", "").strip(), parts.get("version", "")
            return _Sku(line, tier, parts["number"], parts["suffix"], version)
    return None


class CpuNames:
    def __init__(self, devices: Mapping[str, Device]) -> None:
        self._devices = devices
        self._by_sku: dict[_Sku, Device] = {}
        self._by_number: dict[str, list[Device]] = defaultdict(list)
        self._by_generation: dict[str, list[_Sku]] = defaultdict(list)
        for device in devices.values():
            if device.kind == "cpu" and (sku := _sku(device.id)):
                self._by_sku[sku] = device
                self._by_number[sku.number + sku.suffix].append(device)
                self._by_generation[sku.generation].append(sku)

    def candidates(self, name: str) -> Candidates | None:
        if not (sku := _sku(name)):
            return self._by_code_name(name)
        if device := self._by_sku.get(sku):
            return Candidates([device])
        if not re.fullmatch(_SUFFIXES.get(sku.line, ".*"), sku.suffix):
            return None
        siblings = self._by_generation.get(sku.generation, [])
        family = self._devices.get(f"cpu-{_SERVER_FAMILIES.get(sku.generation)}")
        if family and not any(other.number == sku.number and sku.suffix in "p" for other in siblings):
            return Candidates([family], True, "since that part is not listed")
        if not siblings:
            return None
        nearest = min(siblings, key=lambda other: _distance(sku, other))
        return Candidates([self._by_sku[nearest]], True, _SIBLING)

    def by_number(self, name: str) -> Candidates | None:
        """A part number alone, such as 7950X or Intel 13900K."""
        if not (found := _BARE_SKU.fullmatch(name)):
            return None
        typed = found[1] or found[2]
        for number in (typed, typed.rstrip("fs")):
            if devices := self._by_number.get(number):
                return Candidates(devices, number != typed, _SIBLING if number != typed else "")
        return None

    def _by_code_name(self, name: str) -> Candidates | None:
        if ("xeon" in name or "epyc" in name) and (
            found := re.search(rf"\b({_CODE_NAMES})\b", name.replace("-", " "))
        ):
            for family in _SERVER_FAMILIES.values():
                is_named = found[1].replace(" ", "") in family.replace("-", "")
                if is_named and (device := self._devices.get(f"cpu-{family}")):
                    return Candidates([device])
        return None


def _distance(sku: _Sku, other: _Sku) -> tuple[bool, bool, int, bool]:
    gap = abs(int(sku.number, 36) - int(other.number, 36))  # cloud parts have letters, as in 7B13
    is_other_class = sku.suffix[:1] != other.suffix[:1]
    is_either_mobile = bool({sku.suffix[:1], other.suffix[:1]} & set("uhg"))
    return gap > 0, is_other_class and is_either_mobile, gap, is_other_class


def names_a_processor(name: str) -> bool:
    """Whether a CPU comes first in the name. lscpu appends the integrated GPU to it."""
    found = _PROCESSOR_OR_GPU.search(name)
    return bool(found and found[1])
