"""From a request's device fields to the hardware that runs it."""

import math
from dataclasses import replace
from functools import lru_cache

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names, parse_ram
from tokcast.models.names.device_words import has_fixed_memory, is_reported_as, not_sold_so
from tokcast.models.names.matches import UNNAMED, DeviceMatch, Unit
from tokcast.models.names.products import usual_gb
from tokcast.models.request import MAX_DEVICES, Request
from tokcast.models.resolve.hardware import Host, Rig, build_rig, with_memory


@lru_cache(maxsize=256)
def _described_device(name: str, memory_gb: float, on_cpu: bool) -> Device:
    """Its bandwidth and rates stay in the request, so fitted effects cannot depend on them."""
    kind = "cpu" if on_cpu else "discrete"
    return Device(name, name, kind=kind, memory_gb=(memory_gb,), has_matrix_units=not on_cpu)


def asks_for_cpu(request: Request) -> bool:
    return request.backend == "cpu" or request.gpu_layers == 0


def resolve_machine(request: Request, names: Names, notes: list[str]) -> DeviceMatch:
    """The devices, with as much of their host as their name describes."""
    name, memory_gb = request.device, request.device_memory_gb
    on_cpu = asks_for_cpu(request)
    try:
        if name is not None:
            match = _named_machine(request, names, name)
        elif request.cpu is not None and on_cpu:
            match = names.cpu(request.cpu)
        else:
            message = "Required: name a device, or give `bandwidth_gbs` and `device_memory_gb`."
            raise UnknownNameError("device", message)
        notes += match.assumptions
    except UnknownNameError:
        if request.bandwidth_gbs is None or memory_gb is None:
            raise
        match = DeviceMatch((Unit(_described_device(name or "described device", memory_gb, on_cpu)),))
        rate = "" if request.fp16_tflops else " Its compute rate is a guess: give `fp16_tflops` for prefill."
        label = f'"{name}" is not in the catalogue, and' if name else "The device"
        notes.append(f"{label} is predicted from its bandwidth and memory alone.{rate}")

    units, count = match.units, request.device_count
    if count is not None and count != len(units):
        if len(units) > 1 and count > 1:
            raise InputError("device_count", f'"{name}" names {len(units)} devices, but this says {count}.')
        if len(units) > 1:
            notes.append(f'"{name}" names {len(units)} devices, so device_count=1 was taken as one such set.')
        match = replace(match, units=units * count)
    if len(match.units) > MAX_DEVICES:
        raise InputError("device", f"At most {MAX_DEVICES} devices can be predicted, not {len(match.units)}.")
    if request.os and match.os not in (None, request.os):
        notes.append(f'`os` is used, and the system in "{name}" is ignored.')
    return match


def _named_machine(request: Request, names: Names, name: str) -> DeviceMatch:
    """A chip that shares the RAM may come in one variant only with that much of it."""
    match = names.devices(name, request.device_memory_gb)
    if match.variants and match.units[0].device.kind == "unified" and not request.device_memory_gb:
        ram_gb = request.ram_gb or (parse_ram(request.ram).size_gb if request.ram else None)
        return names.devices(name, ram_gb) if ram_gb else match
    return match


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
    named: DeviceMatch = UNNAMED,
) -> tuple[Rig, tuple[float, ...]]:
    """The rig at its smallest possible memory size, and the larger sizes that it might have instead."""
    lead, stated_gb, usable_gb = units[0].device, request.device_memory_gb, request.usable_memory_gb
    if lead.kind != "discrete":
        stated_gb = stated_gb or units[0].memory_gb or host.ram_gb
        if host.ram_gb and stated_gb and not 0.9 < host.ram_gb / stated_gb < 1.1:
            note = f"The memory of the {lead.name} is the RAM: {stated_gb:g} GB is used, not {host.ram_gb:g}."
            notes.append(Caveat(note))

    sold_gb = named.sizes_gb or lead.memory_gb
    if stated_gb and stated_gb != units[0].memory_gb and not _is_sold(stated_gb, sold_gb, lead):
        name = named.product if named.sizes_gb or len(lead.memory_gb) == 1 else ""
        notes.append(Caveat(not_sold_so(name or lead.name, sold_gb, stated_gb)))

    larger: tuple[float, ...] = ()
    if backend == "cpu":
        rig = _cpu_rig(request, lead, host, stated_gb, sold_gb, notes)
    else:
        is_open = not (stated_gb or any(unit.memory_gb or unit.device is not lead for unit in units))
        if is_open and named.product and (stated_gb := usual_gb(named.product)):
            notes.append(f"The {named.product} is taken to have {stated_gb:g} GB, as nearly all do.")
        elif is_open and sold_gb:
            stated_gb, larger = sold_gb[0], sold_gb[1:]
        unsized_gb = {lead: stated_gb}
        stated = [request.device_memory_gb or unit.memory_gb or unsized_gb.get(unit.device) for unit in units]
        sizes = tuple([_sold_size(size_gb, unit.device) for size_gb, unit in zip(stated, units, strict=True)])
        devices = tuple([unit.device for unit in units])
        rig = build_rig(devices, sizes, _bandwidth_gbs(request, lead, host, notes), request.fp16_tflops)
        if usable_gb and larger:  # the limit is stated, so only the size that allows it is open
            size_gb = next((size for size in sold_gb if size >= usable_gb), larger[-1])
            rig, larger = with_memory(rig, size_gb, request.fp16_tflops), ()
            notes.append(f"The {lead.name} is taken to have {size_gb:g} GB, enough for `usable_memory_gb`.")
    if usable_gb and usable_gb > max(rig.memory_gb):
        message = f"This is for each device, and cannot exceed the {max(rig.memory_gb):g} GB installed."
        raise InputError("usable_memory_gb", message)
    return rig, larger


def _is_sold(size_gb: float, sold_gb: tuple[float, ...], device: Device) -> bool:
    """A CPU and an integrated GPU take any RAM. Drivers and systems report up to an eighth less."""
    if not sold_gb or not (device.kind == "discrete" or has_fixed_memory(device)):
        return True
    is_reported = size_gb % 8 != 0 or device.kind == "discrete" or size_gb > 64
    return size_gb in sold_gb or (is_reported and any(is_reported_as(sold, size_gb) for sold in sold_gb))


def _cpu_rig(
    request: Request,
    lead: Device,
    host: Host,
    stated_gb: float | None,
    sold_gb: tuple[float, ...],
    notes: list[str],
) -> Rig:
    """The host is the device. Its memory is infinite where unstated, until placement picks a size."""
    ram_gb = host.ram_gb if lead.kind == "discrete" else stated_gb
    if lead.kind == "discrete" and (request.bandwidth_gbs or request.fp16_tflops):
        notes.append("The GPU is not used, so its `bandwidth_gbs` and `fp16_tflops` are ignored.")
    if ram_gb is None and lead.kind == "unified" and sold_gb:
        ram_gb = sold_gb[-1]
        note = f"The memory of the {lead.name} is unstated: {ram_gb:g} GB, the most sold, is assumed."
        notes.append(Caveat(note) if len(sold_gb) > 1 else note)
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
