"""One chip's name: which kind of name it is, and the catalogue entries that it could mean."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.names import device_aliases as aliases
from tokcast.models.names.apple import AppleNames, chip_in
from tokcast.models.names.cpus import CpuNames, names_a_processor
from tokcast.models.names.device_words import sold_with
from tokcast.models.names.gpus import GpuNames
from tokcast.models.names.matches import Candidates
from tokcast.models.names.text import fold

_HAS_MODEL_NUMBER = re.compile(r"\b(?:rx|rtx|gtx|pro|ryzen \d|ultra \d) [a-z]?\d{3}")
_IRREGULAR_ENDINGS = ("9600d", "hx-210")


def _is_irregular(name: str, device: Device) -> bool:
    """Whether the rules for typed names might miss this id or full name."""
    if name == device.id:
        return (device.kind != "discrete" and name.count("-") > 1) or "modified" in device.name
    is_other_maker = device.kind == "cpu" and device.vendor not in ("AMD", "Intel")
    return "(" in name or is_other_maker or name.endswith(_IRREGULAR_ENDINGS)


class ChipNames:
    def __init__(self, devices: Mapping[str, Device]) -> None:
        self.devices = devices

    @cached_property
    def by_name(self) -> dict[str, Device]:
        """By id and by full name, in lower case."""
        named = {fold(device.name): device for device in self.devices.values()}
        return named | {key.lower(): device for key, device in self.devices.items()}

    @cached_property
    def gpus(self) -> GpuNames:
        return GpuNames(d for d in self.devices.values() if d.kind != "cpu" and d.vendor != "Apple")

    @cached_property
    def _apple(self) -> AppleNames:
        return AppleNames(device for device in self.devices.values() if device.vendor == "Apple")

    @cached_property
    def _cpus(self) -> CpuNames:
        return CpuNames(self.devices)

    @cached_property
    def _irregular(self) -> list[str]:
        shipped = shipped_catalogue().devices
        names = (
            name for name, each in self.by_name.items() if each.id not in shipped or _is_irregular(name, each)
        )
        return sorted(names, key=len, reverse=True)

    def entries_in(self, text: str) -> Iterable[str]:
        """The names in a text that must be taken whole, longest first: odd ones, and users' own."""
        return [name for name in self._irregular if name in text]

    def candidates(self, kind: str, name: str, memory_gb: float | None, is_sized: bool) -> Candidates | None:
        """`memory_gb` picks among variants. It may change the form only if it `is_sized` in the name."""
        if kind == "entry":
            return Candidates([self.by_name[name]])
        if kind == "chip":
            return self._aliased(aliases.PLATFORMS, name, memory_gb) or self._plural(name, memory_gb)
        if kind == "apple":
            return self._apple.candidates(chip_in(name) or "", name, memory_gb)
        if kind == "cpu" or names_a_processor(name):
            found = self._aliased(aliases.PROCESSORS, name, None) or self._cpus.candidates(name)
        elif (found := self.gpus.candidates(name, memory_gb, is_sized)) and name.isdigit():
            processors = self._cpus.by_number(name)
            return Candidates(found.devices + processors.devices) if processors else found
        found = found or self._cpus.by_number(name)
        if found is None and not _HAS_MODEL_NUMBER.search(name):
            found = self._aliased(aliases.FAMILIES, name, memory_gb)
            return found and Candidates(found.devices, True)
        return found

    def _plural(self, name: str, memory_gb: float | None) -> Candidates | None:
        return self._aliased(aliases.PLATFORMS, name.removesuffix("s"), memory_gb)

    def _aliased(self, table: aliases.Aliases, name: str, memory_gb: float | None) -> Candidates | None:
        devices = [self.devices[key] for key in table.find(name) if key in self.devices]
        return Candidates(sold_with(devices, memory_gb) or devices) if devices else None
