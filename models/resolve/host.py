"""The host: from a request's CPU and RAM fields, and from what its device's name says of them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import UNNAMED, DeviceMatch, Ram, Unit
from tokcast.models.names.ram import parse_ram, ram_text
from tokcast.models.request import Request
from tokcast.models.resolve.hardware import Host, build_host, server_channels, usual_generation
from tokcast.models.resolve.system import usual_os

if TYPE_CHECKING:
    from tokcast.models.resolve.setup import Setup

_NO_RAM = Ram()


def resolve_host(
    request: Request,
    names: Names,
    units: tuple[Unit, ...],
    backend: str,
    notes: list[str],
    named: DeviceMatch = UNNAMED,
) -> Host:
    """A field overrides what the device's name says of the same thing."""
    lead = units[0].device
    if lead.kind == "discrete":
        cpus = _host_cpus(request, names, named, notes)
        cpu, sockets = cpus[0] if cpus else None, len(cpus) or 1
    else:
        cpu, sockets = lead, len(units) if lead.kind == "cpu" else 1
        if request.cpu and request.device and request.cpu != request.device:
            notes.append(f'The {lead.name} is its own host, so CPU "{request.cpu}" is ignored.')

    ram = _host_ram(request, named, notes)
    ram_gb = request.ram_gb or ram.size_gb
    if ram_gb and not request.ram_bandwidth_gbs and (channels := server_channels(ram, ram_gb)):
        if cpu is None:
            ram = replace(ram, channels=channels, generation=ram.generation or usual_generation(ram))
            notes.append(
                f"No desktop holds {ram_gb:,g} GB like that, so a server with {channels} memory channels is "
                "assumed. Give `cpu`, or the channels in `ram`, if it has another number."
            )
        elif cpu.kind == "cpu" and cpu.segment in ("consumer", "laptop"):
            notes.append(
                Caveat(f"The {cpu.name} cannot hold {ram_gb:,g} GB of RAM like that. It is used anyway.")
            )
    if cpu and cpu.kind == "cpu" and ram.generation and _never_takes(cpu, ram.generation):
        notes.append(Caveat(f"The {cpu.name} does not take {ram.generation}. That RAM is used anyway."))
    host = build_host(
        cpu, sockets, ram, request.ram_gb, request.ram_bandwidth_gbs, request.threads, lead.release_year
    )
    if request.bandwidth_gbs and backend == "cpu" and lead.kind != "discrete":
        return replace(host, bandwidth_gbs=request.bandwidth_gbs * sockets)
    return host


def _never_takes(cpu: Device, generation: str) -> bool:
    """Many of Intel's take two generations, where the catalogue lists one."""
    is_listed = cpu.vendor == "AMD" and cpu.segment != "laptop" and "DDR" in cpu.memory_type
    return is_listed and generation.removeprefix("LP") not in cpu.memory_type


def _host_cpus(request: Request, names: Names, named: DeviceMatch, notes: list[str]) -> tuple[Device, ...]:
    if not request.cpu:
        return named.cpus
    try:
        match = names.cpu(request.cpu)
    except UnknownNameError:
        instead = f"the {named.cpus[0].name} is used" if named.cpus else "a typical desktop is assumed"
        notes.append(f'Host CPU "{request.cpu}" is not in the catalogue: {instead}.')
        return named.cpus
    notes += match.assumptions
    cpus = tuple([unit.device for unit in match.units])
    if named.cpus and named.cpus != cpus:
        notes.append(Caveat(f'`cpu` is used, and the processor in "{request.device}" is ignored.'))
    if cpus[0].vendor == "Apple":
        notes.append(
            Caveat(f"No Mac with the {cpus[0].name} takes a graphics card. It is used as the host anyway.")
        )
    elif cpus[0].segment == "laptop" and len(named.units) == 1:
        notes += _laptop_doubt(names, f"{request.device}, {request.cpu}", named.units[0].device)
    return cpus


def _laptop_doubt(names: Names, whole_machine: str, card: Device) -> list[Caveat]:
    """A mini PC with an external card has a laptop's processor too, so the card stays as it was named."""
    try:
        mobile = names.devices(whole_machine).units[0].device
    except InputError:
        return []
    if mobile.segment != "laptop" or card.segment == "laptop":
        return []
    return [
        Caveat(
            f"The processor is a laptop's, but this is for a desktop card. Did you mean the {mobile.name}?"
        )
    ]


def _host_ram(request: Request, named: DeviceMatch, notes: list[str]) -> Ram:
    ram = parse_ram(request.ram) if request.ram else _NO_RAM
    if request.ram and ram == _NO_RAM:
        note = f'RAM "{request.ram}" was not understood and is ignored. Write it as "64GB DDR5-6000 2ch".'
        notes.append(Caveat(note))
    if request.ram_gb and ram.size_gb and request.ram_gb != ram.size_gb:
        notes.append(f'`ram_gb` is used, and the size in "{request.ram}" is ignored.')
    if named.ram is None:
        return ram
    stated_gb, in_name = request.ram_gb or ram.size_gb, named.ram
    if stated_gb and in_name.size_gb and stated_gb != in_name.size_gb:
        note = (
            f"The RAM is taken to be {stated_gb:,g} GB, though the device's name says {in_name.size_gb:,g}."
        )
        notes.append(Caveat(note))
        in_name = replace(in_name, modules=None)
    if ram.generation or ram.speed_mts:
        in_name = replace(in_name, generation=None, speed_mts=None)
    return replace(in_name, **{name: value for name, value in vars(ram).items() if value})


def host_fields(setup: "Setup") -> dict[str, Any]:
    """The fields that keep what the device's name said of its host, for a request about another device."""
    request, host, lead = setup.request, setup.host, setup.rig.lead
    fields: dict[str, Any] = {"os": setup.os if setup.os != usual_os(lead) else None}
    if lead.kind == "discrete":
        fields["cpu"] = host.cpu and (f"{host.sockets}x {host.cpu.id}" if host.sockets > 1 else host.cpu.id)
        fields["ram"] = ram_text(host.ram)
        fields["ram_gb"] = host.ram_gb if request.ram and not parse_ram(request.ram).size_gb else None
    return {name: value for name, value in fields.items() if value and getattr(request, name) is None}
