"""Device names: counts, mixed rigs, and the choice of which kind of name each part is."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property

from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import device_aliases as aliases
from tokcast.models.names.apple import AppleNames, chip_in
from tokcast.models.names.cpus import CpuNames, names_a_processor
from tokcast.models.names.device_words import size_sold, sold_with, split_size, without_noise
from tokcast.models.names.gpus import GpuNames
from tokcast.models.names.matches import Candidates, DeviceMatch, Unit
from tokcast.models.names.text import fold, quoted, taken_as
from tokcast.models.request import MAX_DEVICES

# Not the plus of Max+395, Nitro+ RX, 395+ 128GB, 8480+ CPU or 4P+4E+8GPU.
_JOIN = re.compile(
    r"\s(?:\+|&|and)\s|(?<!max)(?<!max )(?<!395)(?<!\d[pe])(?:\+(?! )|(?<![a-z])\+)(?=\s?\w)(?! cpu)|;", re.I
)
_COUNT_WORDS = {"one": 1, "single": 1, "two": 2, "dual": 2, "three": 3, "triple": 3, "four": 4, "quad": 4}
_COUNT_WORDS |= {"pair of": 2, "five": 5, "six": 6, "seven": 7, "eight": 8}
_COUNT_FIRST = re.compile(
    r"(?:(\d{1,3}|\d+(?= ?x \D))(?: ?[x*] ?|-?x-)(?!\d\b|3d)|([1-9]) (?!x|gb|core)"
    rf"|({'|'.join(_COUNT_WORDS)})[ -](?!core))(?=\w)"
)
_COUNT_LAST = re.compile(
    r"(?:[ (]+[x*] ?|(?<=\d\d)x(?=[2-9]\b)|\*|(?<=\d\d):)(\d{1,3})\)?$|[ (]+(\d{1,2})x\)?$"
)
_HOST_MEMORY = re.compile(r"\b(?:ram|ddr\d)\b")
_ALSO_A_GPU = re.compile(r"radeon|geforce|[rg]tx|\b(?:rx|arc|iris)\b")
_HAS_MODEL_NUMBER = re.compile(r"\b(?:rx|rtx|gtx|pro|ryzen \d|ultra \d) [a-z]?\d{3}")
_LAST_NUMBER = re.compile(r" (\d{1,3})$")
_SLICE = re.compile(r"-(\d{1,2})[qcb]\b|\bmig \dg\.(\d{1,2})gb")  # a vGPU profile or a MIG instance
_HOW_TO_DESCRIBE = {
    "device": "To describe a device that it lacks, give `bandwidth_gbs` and `device_memory_gb`.",
    "cpu": "Leave `cpu` out, and describe the host with `ram` or `ram_bandwidth_gbs`.",
}


class DeviceNames:
    def __init__(self, devices: Mapping[str, Device], suggest: Callable[[str, str], list[str]]) -> None:
        self._devices = devices
        self._suggest = suggest
        self._exact = {name.lower(): device for name, device in devices.items()}

    @cached_property
    def _by_full_name(self) -> dict[str, Device]:
        return {fold(device.name): device for device in self._devices.values()}

    @cached_property
    def _gpus(self) -> GpuNames:
        return GpuNames(d for d in self._devices.values() if d.kind != "cpu" and d.vendor != "Apple")

    @cached_property
    def _apple(self) -> AppleNames:
        return AppleNames(device for device in self._devices.values() if device.vendor == "Apple")

    @cached_property
    def _cpus(self) -> CpuNames:
        return CpuNames(self._devices)

    def match(self, text: str, memory_gb: float | None, field: str) -> DeviceMatch:
        units: list[Unit] = []
        assumptions: list[str] = []
        for part in self._parts(text, field):
            # A catalogue name may end like a count, as in Acme X1.
            whole = fold(part)
            count, name = (1, whole) if whole in self._by_full_name else _split_count(whole)
            if not 1 <= count <= MAX_DEVICES - len(units):
                raise InputError(field, f"{quoted(text)} must name from 1 to {MAX_DEVICES} devices.")
            found = self._unit(part, name, memory_gb, field)
            if not found and count > 1 and name.endswith("s"):  # two 3090s
                found = self._unit(part, name[:-1], memory_gb, field)
            if not found and part != text and _HOST_MEMORY.search(name):
                raise InputError(field, f"{quoted(part)} is the host's memory: give it as `ram`.")
            if not found:
                kind = "processor" if field == "cpu" else "device"
                message = f"{quoted(part)} is not a {kind} in the catalogue. {_HOW_TO_DESCRIBE[field]}"
                raise UnknownNameError(field, message, self._suggest(name, field))
            units += [found[0]] * count
            assumptions += found[1]
        if len({unit.device.kind == "cpu" for unit in units}) > 1:
            message = f"{quoted(text)} mixes GPUs and a processor. Give the processor as `cpu`."
            raise InputError(field, message)
        return DeviceMatch(tuple(units), tuple(dict.fromkeys(assumptions)))

    def name_in(self, text: str) -> str:
        return text

    def renamed(self, text: str, device: Device) -> str:
        return device.name

    def _parts(self, text: str, field: str) -> list[str]:
        if fold(text) in self._by_full_name:
            return [text]
        parts = [part for part in _JOIN.split(text) if part.strip()] or [text]
        # llama-bench joins a rig's cards with commas, but a comma also comes before a size or a remark.
        listed = re.split(r",| / ", text) if len(parts) == 1 else []
        names = (_split_count(fold(part))[1] for part in listed)
        is_list = len(listed) > 1 and all(self._unit("", name, None, field) for name in names)
        return listed if is_list else parts

    def _unit(
        self, text: str, name: str, memory_gb: float | None, field: str
    ) -> tuple[Unit, list[str]] | None:
        if (device := self._exact.get(name)) and (field == "device" or device.kind != "discrete"):
            return Unit(device), []
        share = _SLICE.search(name)
        size_gb, rest = split_size(without_noise(_SLICE.sub(" ", name) if share else name))
        rest = " ".join(rest.split())
        found = self._candidates(rest, size_gb or memory_gb, size_gb is not None, field)
        is_unsure = found is None or found.is_guess
        if is_unsure and field == "device" and (device := self._by_full_name.get(name)):
            found = Candidates([device])
        if found is None:
            return None
        if not size_gb and (number := _LAST_NUMBER.search(rest)):  # M4 Max 128, A100 80
            sized = [device for device in found.devices if int(number[1]) in device.memory_gb]
            if sized and number[1] not in sized[0].id.split("-"):
                size_gb, found = float(number[1]), Candidates(sized, True, f"with {number[1]} GB")
        device, *others = found.devices
        notes = []
        if others or found.is_guess:
            label = f"{device.name} ({device.id})"
            notes.append(taken_as(text, label, (other.id for other in others), found.why))
        if share:
            size_gb = float(share[1] or share[2]) or None
            notes.append(f"{quoted(text)} is a share of a card, and was given the whole card's speed.")
        elif size_gb and (sold := size_sold(device, size_gb)):
            size_gb = sold
        elif size_gb and _is_host_memory(size_gb, device, rest):
            notes.append(f"The {size_gb:g} GB in {quoted(text)} was not taken as the card's own memory.")
            size_gb = None
        elif size_gb and device.memory_gb:
            notes.append(f"{quoted(text)} was given {size_gb:g} GB, a size that {device.id} is not sold in.")
        return Unit(device, size_gb), notes

    def _candidates(
        self, name: str, memory_gb: float | None, is_sized: bool, field: str
    ) -> Candidates | None:
        if found := self._aliased(aliases.PLATFORMS, name, memory_gb):
            return found
        if chip := chip_in(name):
            return self._apple.candidates(chip, name, memory_gb)
        if found := self._aliased(aliases.PROCESSORS, name, None):
            return found
        if field == "cpu" or names_a_processor(name):
            found = self._cpus.candidates(name)
        else:
            found = self._gpus.candidates(name, memory_gb, is_sized) or self._cpus.candidates(name)
        if found and field == "device" and found.devices[0].kind == "cpu" and _ALSO_A_GPU.search(name):
            why = "running on its cores and not on the GPU that is also named"
            return Candidates(found.devices, True, why)
        if found and name.isdigit() and (processors := self._cpus.by_number(name)):
            return Candidates(found.devices + processors.devices)
        found = found or self._cpus.by_number(name)
        if found is None and field == "device" and not _HAS_MODEL_NUMBER.search(name):
            found = self._aliased(aliases.FAMILIES, name, memory_gb)
            return found and Candidates(found.devices, True)
        return found

    def _aliased(self, table: aliases.Aliases, name: str, memory_gb: float | None) -> Candidates | None:
        devices = [self._devices[key] for key in table.find(name) if key in self._devices]
        return Candidates(sold_with(devices, memory_gb) or devices) if devices else None


def _is_host_memory(size_gb: float, device: Device, name: str) -> bool:
    """As in `RTX 4090, 64GB RAM` and `GH200 480GB`. Modified cards at most double their memory."""
    is_beyond_any_card = size_gb > 2 * max(device.memory_gb, default=size_gb)
    return device.kind == "discrete" and (is_beyond_any_card or bool(_HOST_MEMORY.search(name)))


def _split_count(name: str) -> tuple[int, str]:
    if found := _COUNT_FIRST.match(name):
        return _COUNT_WORDS.get(found[3]) or int(found[1] or found[2]), name[found.end() :]
    if found := _COUNT_LAST.search(name):
        return int(found[1] or found[2]), name[: found.start()]
    return 1, name
