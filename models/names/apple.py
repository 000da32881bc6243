"""Apple chips, whose variants differ in GPU cores."""

import re
from collections import defaultdict
from collections.abc import Iterable

from tokcast.models.catalogue import Device
from tokcast.models.names.device_words import sold_with
from tokcast.models.names.matches import Candidates
from tokcast.models.names.text import any_of

CHIP = r"(?<![a-z\d])(m[1-9]|a1[89])(?:[ -]?(pro|max|ultra)s?(?![a-z]|\d(?!\d*gb))|(?![a-z\d]|\.\d))"
TIERS = ("pro", "max", "ultra")
# Of any processor: 14-core CPU, GPU: 40 cores, 10P+4E+40GPU, 16C/40G, 16c/32t, eight-core.
CORE_COUNTS = any_of(
    r"\d\d?p\+\d\d?e(?:\+\d\d?gpu)?|\d\d?c/\d{1,3}[gt]",
    r"(?:8|1[02-8]|2[048]|32)/(?:[78]|1[0469]|[2-468]0|3[028])(?! ?g)",
    r"(?:\d{1,3}|dual|quad|six|hexa|eight|octa)[ -]?(?:c|cores?|threads?)(?:[ -][cg]pu(?!:))?",
    r"\d\d[ -]?[cg]pu(?:[ -]cores?)?|[78][ -][cg]pu[ -]cores?|[cg]pu:? \d{1,3}[ -]?(?:c|cores?)",
)
_OTHER_MAKER = re.compile(r"nvidia|tesla|quadro|intel|amd|radeon|geforce|rtx|ryzen|extreme")
_GPU_CORES = re.compile(
    r"(\d{1,3})[ -]?(?:c|cores?)?[ -]?gpu|(?<![a-z] )gpu:? (\d{1,3})[ -]?c|\dc?/(\d\d?)g?\b"
)
_CPU_CORES = re.compile(r"(\d{1,3})[ -]?(?:c|cores?)?[ -]?cpu|cpu:? (\d\d?)[ -]?c|(\d\d?)p\+(\d\d?)e")
_CORES = re.compile(r"(\d{1,3})[ -]?(?:c|cores?)\b")
# The CPU core counts that come with only one GPU.
_GPU_BY_CPU_CORES = {
    "m1 pro": {8: 14},
    "m2 pro": {10: 16, 12: 19},
    "m3 pro": {11: 14, 12: 18},
    "m3 max": {14: 30, 16: 40},
    "m3 ultra": {28: 60, 32: 80},
    "m4": {8: 8},
    "m4 pro": {12: 16, 14: 20},
    "m4 max": {14: 32, 16: 40},
    "m5 pro": {15: 16, 18: 20},
}


def chip_in(name: str) -> str | None:
    found = re.search(CHIP, name)
    return " ".join(filter(None, found.groups())) if found and not _OTHER_MAKER.search(name) else None


class AppleNames:
    def __init__(self, devices: Iterable[Device]) -> None:
        self._by_chip: dict[str | None, list[Device]] = defaultdict(list)
        for device in sorted(devices, key=lambda device: -(device.compute_units or 0)):
            self._by_chip[chip_in(device.id)].append(device)

    def candidates(self, chip: str, name: str, memory_gb: float | None) -> Candidates | None:
        devices = self._by_chip.get(chip, [])
        by_cpu = _GPU_BY_CPU_CORES.get(chip, {})
        gpu_cores = None
        if found := _GPU_CORES.search(name):
            gpu_cores = int(found[1] or found[2] or found[3])
        elif found := _CPU_CORES.search(name):
            gpu_cores = by_cpu.get(sum(int(count) for count in found.groups() if count))
        elif counts := [int(count) for count in _CORES.findall(name)]:
            sold = [count for count in counts if any(device.compute_units == count for device in devices)]
            gpu_cores = sold[-1] if sold else by_cpu.get(counts[0], counts[0] if counts[0] > 24 else None)
        if gpu_cores is not None:
            devices = [device for device in devices if device.compute_units == gpu_cores]
        return Candidates(sold_with(devices, memory_gb) or devices) if devices else None
