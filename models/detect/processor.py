"""A machine's processor, as the catalogue knows it."""

import re
from contextlib import suppress
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.detect.facts import Cpu
from tokcast.models.detect.merge import Machine
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.text import quoted

# A hypervisor may hide the part's number, but not its CPUID family and model. From memory, and not verified.
_EPYC_MODELS = {
    **{(23, 1): "Naples", (23, 49): "Rome", (25, 1): "Milan"},
    **{(25, 17): "Genoa", (25, 160): "Genoa", (26, 2): "Turin", (26, 17): "Turin"},
}
_XEON_MODELS = {
    **{(6, 63): "Haswell", (6, 79): "Broadwell", (6, 85): "Skylake", (6, 106): "Ice Lake"},
    **{(6, 143): "Sapphire Rapids", (6, 207): "Emerald Rapids", (6, 173): "Granite Rapids"},
}
_MOST_SOCKETS = 8
_LEAST_SOCKET_CORES = 8  # a hypervisor may call each core a socket


class Processor(NamedTuple):
    text: str  # for the field `cpu`
    device: Device | None
    sockets: int = 1
    notes: tuple[str, ...] = ()


def _sockets(cpu: Cpu, is_virtual: bool) -> int:
    sockets = cpu.sockets or 1
    is_invented = is_virtual and (cpu.cores or 0) < sockets * _LEAST_SOCKET_CORES
    return 1 if is_invented or sockets > _MOST_SOCKETS else sockets


def _generation(cpu: Cpu) -> str | None:
    if cpu.cpuid in _EPYC_MODELS and "intel" not in cpu.name.lower():
        return f"AMD EPYC {_EPYC_MODELS[cpu.cpuid]}"
    return f"Intel Xeon {_XEON_MODELS[cpu.cpuid]}" if cpu.cpuid in _XEON_MODELS else None


def identify_processor(machine: Machine, names: Names) -> Processor | None:
    cpu = machine.cpu or Cpu()
    name = re.sub(r" (?:w/|with) Radeon.*", "", cpu.name)
    sockets, generation = _sockets(cpu, machine.is_virtual), _generation(cpu)
    for spelling in filter(None, (machine.board, name, generation)):
        text = f"{sockets}x {spelling}" if sockets > 1 else spelling
        with suppress(InputError):
            match = names.cpu(text)
            notes = match.assumptions
            if spelling == generation:
                called = f"calls itself {quoted(name)}" if name else "is not named"
                notes = (f"The processor {called}. Its CPUID is that of an {generation}, which is used.",)
            if len(match.units) == sockets:
                return Processor(text, match.units[0].device, sockets, notes)
    return Processor(name or "unnamed processor", None, sockets) if machine.cpu else None
