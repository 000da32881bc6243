"""From a request's device, CPU and RAM fields to the hardware that runs it."""

import math
from dataclasses import replace
from functools import lru_cache

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names, parse_ram
from tokcast.models.names.matches import DeviceMatch, Ram, Unit
from tokcast.models.request import MAX_DEVICES, Request
from tokcast.models.resolve.hardware import Host, Rig, build_host, build_rig, with_memory

_NO_RAM = Ram()


@lru_cache(maxsize=256)
def _described_device(name: str, memory_gb: float, on_cpu: bool) -> Device:
    """Its bandwidth and rates stay in the request, so fitted effects cannot depend on them."""
    kind = "cpu" if on_cpu else "discrete"
    return Device(name, name, kind=kind, memory_gb=(memory_gb,), has_matrix_units=not on_cpu)


def resolve_units(request: Request, names: Names, notes: list[str]) -> tuple[Unit, ...]:
    name, memory_gb = request.device, request.device_memory_gb
    on_cpu = request.backend == "cpu" or request.gpu_layers == 0
    try:
        if name is not None:
            match = names.devices(name, memory_gb)
        elif request.cpu is not None and on_cpu:
            match = names.cpu(request.cpu)
        else:
            message = "Required: name a device, or give `bandwidth_gbs` and `device_memory_gb`."
            raise UnknownNameError("device", message)
        units = match.units
        notes += match.assumptions
    except UnknownNameError:
        if request.bandwidth_gbs is None or memory_gb is None:
            raise
        units = (Unit(_described_device(name or "described device", memory_gb, on_cpu)),)
        rate = "" if request.fp16_tflops else " Its compute rate is a guess: give `fp16_tflops` for prefill."
        label = f'"{name}" is not in the catalogue, and' if name else "The device"
        notes.append(f"{label} is predicted from its bandwidth and memory alone.{rate}")

    count = request.device_count
    if count is not None and count != len(units):
        if len(units) > 1 and count > 1:
            raise InputError("device_count", f'"{name}" names {len(units)} devices, but this says {count}.')
        if len(units) > 1:
            notes.append(f'"{name}" names {len(units)} devices, so device_count=1 was taken as one such set.')
        units *= count
    if len(units) > MAX_DEVICES:
        raise InputError("device", f"At most {MAX_DEVICES} devices can be predicted, not {len(units)}.")
    if len(units) > 1 and len({unit.device.kind == "cpu" for unit in units}) > 1:
        raise InputError("device", "A CPU cannot be one of several devices: name it in `cpu`.")
    return units


def resolve_machine(request: Request, names: Names, notes: list[str]) -> DeviceMatch:
    return DeviceMatch(resolve_units(request, names, notes))


def resolve_host(
    request: Request,
    names: Names,
    units: tuple[Unit, ...],
    backend: str,
    notes: list[str],
    named: DeviceMatch | None = None,
) -> Host:
    lead, cpu, sockets = units[0].device, None, 1
    if lead.kind != "discrete":
        cpu, sockets = lead, len(units) if lead.kind == "cpu" else 1
        if request.cpu and request.device and request.cpu != request.device:
            notes.append(f'The {lead.name} is its own host, so CPU "{request.cpu}" is ignored.')
    elif request.cpu:
        try:
            match = names.cpu(request.cpu)
            cpu, sockets = match.units[0].device, len(match.units)
            notes += match.assumptions
        except UnknownNameError:
            notes.append(f'Host CPU "{request.cpu}" is not in the catalogue: a typical desktop is assumed.')

    ram = parse_ram(request.ram) if request.ram else _NO_RAM
    if request.ram and ram == _NO_RAM:
        notes.append(
            f'RAM "{request.ram}" was not understood and is ignored. Write it as "64GB DDR5-6000 2ch".'
        )
    if request.ram_gb and ram.size_gb and request.ram_gb != ram.size_gb:
        notes.append(f'`ram_gb` is used, and the size in "{request.ram}" is ignored.')
    host = build_host(
        cpu, sockets, ram, request.ram_gb, request.ram_bandwidth_gbs, request.threads, lead.release_year
    )
    if request.bandwidth_gbs and backend == "cpu" and lead.kind != "discrete":
        return replace(host, bandwidth_gbs=request.bandwidth_gbs * sockets)
    return host


def resolve_split(request: Request, shape: ModelShape, engine: Engine, count: int, notes: list[str]) -> str:
    if count == 1:
        if request.split not in (None, "none"):
            notes.append(f"One device runs the model, so split={request.split} is ignored.")
        return "none"
    return engine.rules.split(engine, request.split, shape, count, notes)


def resolve_rig(
    request: Request,
    units: tuple[Unit, ...],
    host: Host,
    backend: str,
    notes: list[str],
    named: DeviceMatch | None = None,
) -> tuple[Rig, tuple[float, ...]]:
    """The rig at its smallest possible memory size, and the larger sizes that it might have instead."""
    lead, stated_gb, usable_gb = units[0].device, request.device_memory_gb, request.usable_memory_gb
    if lead.kind != "discrete":
        stated_gb = stated_gb or units[0].memory_gb or host.ram_gb
        if host.ram_gb and stated_gb and not 0.9 < host.ram_gb / stated_gb < 1.1:
            notes.append(
                f"The {lead.name}'s memory is the RAM: {stated_gb:g} GB is used, not {host.ram_gb:g}."
            )

    larger: tuple[float, ...] = ()
    if backend == "cpu":
        rig = _cpu_rig(request, lead, host, stated_gb, notes)
    else:
        sizes = tuple([_sold_size(stated_gb or unit.memory_gb, unit.device) for unit in units])
        devices = tuple([unit.device for unit in units])
        rig = build_rig(devices, sizes, _bandwidth_gbs(request, lead, host, notes), request.fp16_tflops)
        if len(lead.memory_gb) > 1 and not (stated_gb or rig.mixed or any(unit.memory_gb for unit in units)):
            larger = lead.memory_gb[1:]
        if usable_gb and larger:  # the limit is stated, so only the size that allows it is open
            size_gb = next((size for size in lead.memory_gb if size >= usable_gb), larger[-1])
            rig, larger = with_memory(rig, size_gb, request.fp16_tflops), ()
            notes.append(f"The {lead.name} is taken to have {size_gb:g} GB, enough for `usable_memory_gb`.")
    if usable_gb and usable_gb > max(rig.memory_gb):
        message = f"This is for each device, and cannot exceed the {max(rig.memory_gb):g} GB installed."
        raise InputError("usable_memory_gb", message)
    return rig, larger


def _cpu_rig(request: Request, lead: Device, host: Host, stated_gb: float | None, notes: list[str]) -> Rig:
    """The host is the device. Its memory is infinite where unstated, until placement picks a size."""
    ram_gb = host.ram_gb if lead.kind == "discrete" else stated_gb
    if lead.kind == "discrete" and (request.bandwidth_gbs or request.fp16_tflops):
        notes.append("The GPU is not used, so its `bandwidth_gbs` and `fp16_tflops` are ignored.")
    if ram_gb is None and lead.kind == "unified" and lead.memory_gb:
        ram_gb = lead.memory_gb[-1]
        notes.append(f"The {lead.name}'s memory is unstated: {ram_gb:g} GB, the most sold, is assumed.")
    tflops = request.fp16_tflops if lead.kind == "cpu" else None
    return build_rig((lead,), (ram_gb or math.inf,), host.bandwidth_gbs, tflops)


def _bandwidth_gbs(request: Request, lead: Device, host: Host, notes: list[str]) -> float | None:
    """What replaces the catalogue's figure, if anything does."""
    if request.bandwidth_gbs:
        return request.bandwidth_gbs
    is_integrated = lead.kind == "unified" and lead.segment == "laptop"
    if is_integrated and host.bandwidth_basis in ("stated", "described"):
        return host.bandwidth_gbs  # an integrated GPU runs on whatever RAM is fitted
    if lead.bandwidth_basis == "unverified":
        notes.append(f"The catalogue's bandwidth for the {lead.name} is not verified.")
    return None


def _sold_size(stated_gb: float | None, device: Device) -> float:
    if stated_gb is None:
        if not device.memory_gb:
            message = f"The memory of the {device.name} is not known: please give it."
            raise InputError("device_memory_gb", message)
        return device.memory_gb[0]
    # Drivers report a few percent less than the size sold.
    return next((size for size in device.memory_gb if 0.92 * size <= stated_gb <= size), stated_gb)
