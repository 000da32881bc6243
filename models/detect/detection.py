"""From what tools report to the fields of a request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tokcast.models.answer import Caveat
from tokcast.models.detect.cards import Card
from tokcast.models.detect.choice import choose
from tokcast.models.detect.facts import Report
from tokcast.models.detect.gpu_fields import Fields, card_fields
from tokcast.models.detect.host_fields import chip_fields, host_fields, processor_fields, set_aside_gib
from tokcast.models.detect.merge import Machine, merge
from tokcast.models.detect.processor import Processor, identify_processor
from tokcast.models.detect.ram import FoundRam, read_ram
from tokcast.models.engines.support import OS_NAMES
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.device_words import is_integrated
from tokcast.models.names.text import quoted
from tokcast.models.request import Request
from tokcast.models.resolve.computers import Computer


@dataclass
class FoundGpu:
    """`name` and `memory_mib` are as the tool gave them. `device` is the likeliest catalogue id."""

    name: str | None
    memory_mib: int | None
    device: str | None
    integrated: bool | None
    used: bool


@dataclass
class FoundCpu:
    name: str | None
    sockets: int | None
    cores: int | None
    threads: int | None


@dataclass
class Found:
    """What the tools said, before anything was chosen or assumed."""

    gpus: list[FoundGpu]
    cpu: FoundCpu | None
    ram: FoundRam | None


@dataclass
class Detection:
    """`request` has the hardware fields for any other route. It lacks `device` where nothing names one."""

    request: dict[str, Any]
    assumptions: list[str]
    machine: str  # the request in words
    found: Found
    warnings: list[str] = field(default_factory=list)  # the assumptions that may change the answers


def _fields(
    machine: Machine,
    cards: Sequence[Card],
    processor: Processor | None,
    ram: FoundRam | None,
    names: Names,
    notes: list[str],
) -> Fields:
    if cards and cards[0].is_integrated:
        return chip_fields(cards[0], machine, ram, names, notes)
    if cards or not processor:
        if processor and not processor.device:
            notes.append(f"The catalogue lacks {quoted(processor.text)}, so the host is taken to be typical.")
        gpus = card_fields(cards, names, notes) if cards else {}
        return gpus | host_fields(machine, processor, ram, notes)
    if machine.has_every_gpu or machine.cards:
        notes.append("No usable GPU was found, so this is for the processor alone.")
    else:
        notes.append(Caveat("No GPU is listed, so this is for the processor alone."))
    return processor_fields(machine, processor, ram, names, notes)


def _with_system(request: Fields, os: str, names: Names, notes: list[str]) -> Fields:
    """A PC that runs macOS, for one, is not a machine that a request can name."""
    if "device" not in request:
        return request | {"os": os}
    try:
        Computer(Request.parse(request | {"os": os}), names)
    except InputError as error:
        notes.append(f"{error.problems[0].message} So `os` is left open.")
        return request
    return request | {"os": os}


def _gaps(request: Fields, ram: FoundRam | None, chip: Card | None) -> list[str]:
    """`chip` is the GPU in use, if it shares the RAM."""
    if "device" not in request:
        return [Caveat("Nothing names the GPU or processor that runs the model, so give `device` too.")]
    if ram is None:
        note = "Nothing shows the size of the RAM: give it as `ram`."
        return [Caveat(note) if chip else note]
    is_soldered = chip and not (chip.devices and is_integrated(chip.devices[0]))
    if ram.speed_mts or is_soldered:
        return []
    return ["Nothing shows the RAM's speed. If you know it, give `ram`, as in `64GB DDR5-6000 2ch`."]


def _in_words(request: Fields) -> str:
    device, cpu, count = request.get("device"), request.get("cpu"), request.get("device_count")
    memory_gb = request.get("device_memory_gb") if request.get("backend") != "cpu" else None
    size, _, kind = request.get("ram", "").partition(" ")
    parts = (
        device and f"{f'{count}x ' if count else ''}{device}{f' with {memory_gb:g} GB' if memory_gb else ''}",
        cpu if cpu != device else None,
        "threads" in request and f"{request['threads']} core{'s' * (request['threads'] > 1)}",
        size and f"{size} of RAM{kind and f' ({kind})'}",
        "os" in request and OS_NAMES[request["os"]],
    )
    return ", ".join(part for part in parts if part)


def _found_gpus(machine: Machine, used: Sequence[Card]) -> list[FoundGpu]:
    """A chosen card may have been identified further, from the processor."""
    found = []
    for listed in machine.cards:
        chosen = next((card for card in used if card.gpu is listed.gpu or card.gpu.vendor == "Apple"), None)
        card, gpu = chosen or listed, listed.gpu
        memory_mib = round(gpu.memory_mib) if gpu.memory_mib else None
        device = card.devices[0].id if card.devices else None
        found.append(FoundGpu(gpu.name or None, memory_mib, device, card.is_integrated, chosen is not None))
    return found


def describe(reports: Sequence[Report], names: Names) -> Detection:
    machine = merge(reports, names)
    notes = list(machine.notes)
    processor = identify_processor(machine, names)
    cards = choose(machine, processor, names, notes)
    ram = read_ram(machine, sum(map(set_aside_gib, cards)), notes)
    fields = _fields(machine, cards, processor, ram, names, notes)
    request = {name: value for name, value in fields.items() if value is not None}
    if machine.os:
        request = _with_system(request, machine.os, names, notes)
    notes += _gaps(request, ram, cards[0] if cards and cards[0].is_integrated else None)
    cpu = machine.cpu
    found_cpu = FoundCpu(cpu.name or None, cpu.sockets, cpu.cores, cpu.threads) if cpu else None
    found = Found(_found_gpus(machine, cards), found_cpu, ram)
    assumptions = list(dict.fromkeys(notes))
    warnings: list[str] = [note for note in assumptions if isinstance(note, Caveat)]
    return Detection(request, assumptions, _in_words(request), found, warnings)
