"""The request fields for a processor and its RAM: as a card's host, with its own GPU, or alone."""

import re
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.detect.cards import Card
from tokcast.models.detect.gpu_fields import Fields, spelling, unlisted_name
from tokcast.models.detect.merge import Machine
from tokcast.models.detect.processor import Processor
from tokcast.models.detect.ram import FoundRam, exact_gb, fitted_gb
from tokcast.models.names import Names, parse_ram
from tokcast.models.names.device_words import has_fixed_memory, sold_with
from tokcast.models.names.text import quoted
from tokcast.models.resolve.hardware import build_host

_MOST_SET_ASIDE = 0.75  # of the RAM, for an integrated GPU
_USUAL_RAM_GB = 16
_MODEST_RAM_GBS = 51.2  # two channels of DDR4-3200
_MOST_THREADS = 4096


def set_aside_gib(card: Card) -> float:
    """What an AMD chip's firmware gives its GPU, and hides from the system."""
    is_set_aside = card.is_integrated and card.gpu.vendor == "AMD" and card.gpu.memory_kind == "own"
    return (card.gpu.memory_mib or 0) / 1024 if is_set_aside else 0.0


def _ram_gb(machine: Machine, ram: FoundRam, notes: list[str]) -> float:
    if machine.ram_limit_gib and machine.ram_limit_gib < min(machine.ram_gib or ram.size_gb, ram.size_gb):
        limit_gb = exact_gb(machine.ram_limit_gib)
        notes.append(f"This container may use {limit_gb:g} GB of the machine's {ram.size_gb:g} GB of RAM.")
        return limit_gb
    if machine.is_wsl:
        notes.append(f"WSL has {ram.size_gb:g} GB of the PC's RAM. `memory` in .wslconfig gives it more.")
    return ram.size_gb


def _threads(machine: Machine, processor: Processor | None, notes: list[str]) -> int | None:
    """Only where the catalogue's count of cores would be wrong."""
    cpu, device = machine.cpu, processor.device if processor else None
    cores = cpu.cores if cpu else None
    if machine.cpu_limit and machine.cpu_limit < (cores or _MOST_THREADS):
        of = f" of the processor's {cores} cores" if cores else " cores"
        notes.append(f"This process may use {machine.cpu_limit}{of}.")
        return machine.cpu_limit
    listed = device.compute_units if device and device.kind == "cpu" else None
    is_listed = processor and listed and listed * processor.sockets <= (cores or 0)
    return min(cores, _MOST_THREADS) if cores and not is_listed else None


def host_fields(
    machine: Machine, processor: Processor | None, ram: FoundRam | None, notes: list[str]
) -> Fields:
    if processor:
        notes += processor.notes
    return {
        "cpu": processor.text if processor and processor.device else None,
        "threads": _threads(machine, processor, notes),
        "ram": ram.text(_ram_gb(machine, ram, notes)) if ram else None,
    }


def processor_fields(
    machine: Machine, processor: Processor, ram: FoundRam | None, names: Names, notes: list[str]
) -> Fields:
    """With no GPU. `cpu` stays, so that naming a card as `device` asks about that card in this machine."""
    fields = host_fields(machine, processor, ram, notes)
    if machine.is_virtual and not machine.is_wsl:
        shares = "Its share of the memory's bandwidth is a guess, which an own run corrects."
        notes.append(Caveat(f"This is a virtual machine. {shares}"))
    if (device := processor.device) and device.kind == "cpu":
        return {"device": processor.text} | fields
    if device:  # its GPU is out of reach
        cores = names.catalogue.devices.get(f"cpu-{device.id}")
        text = cores.id if cores else device.name
        return {"device": text} | fields | ({"cpu": text} if cores else {"cpu": None, "backend": "cpu"})
    described = parse_ram(fields["ram"] or "")
    host = build_host(None, 1, described, None, None, None)
    is_known = host.bandwidth_basis == "described"
    bandwidth_gbs, memory_gb = round(host.bandwidth_gbs if is_known else _MODEST_RAM_GBS), described.size_gb
    basis = "from its RAM's speed" if is_known else "a guess: give `bandwidth_gbs` if you know better"
    notes.append(
        Caveat(f"The catalogue lacks {quoted(processor.text)}. Its {bandwidth_gbs} GB/s is {basis}.")
    )
    if not memory_gb:
        notes.append(
            Caveat(f"Its {_USUAL_RAM_GB} GB of RAM is a guess too: give `ram` and `device_memory_gb`.")
        )
    name = unlisted_name(processor.text, "unlisted processor", names)
    return (
        {"device": name}
        | fields
        | {
            "backend": "cpu",
            "device_memory_gb": min(memory_gb or _USUAL_RAM_GB, 32_768),
            "bandwidth_gbs": bandwidth_gbs,
        }
    )


def _newest_of_tier(card: Card, names: Names, notes: list[str]) -> Card:
    """For an Apple chip that the catalogue lacks."""

    def tier(name: str) -> str:
        return found[0] if (found := re.search("Pro|Max|Ultra", name)) else ""

    def distance(device: Device) -> tuple[bool, int, int]:
        cores = device.compute_units or 0
        is_other = not device.name.startswith(f"{card.gpu.name} (")
        return is_other, -(device.release_year or 0), abs(cores - (card.gpu.cores or 1000))

    chips = (d for d in names.catalogue.devices.values() if d.name.startswith("Apple M") and d.kind != "cpu")
    nearest = min((device for device in chips if tier(device.name) == tier(card.gpu.name)), key=distance)
    cores = f" with {card.gpu.cores} GPU cores" if card.gpu.cores else ""
    notes.append(
        Caveat(f"The catalogue lacks the {card.gpu.name}{cores}. The {nearest.name} stands in for it.")
    )
    return replace(card, devices=(nearest,))


def _usable_gb(card: Card, total_gb: float, notes: list[str]) -> float | None:
    """What the GPU may take of the RAM, where a tool shows it."""
    gpu, own_gib = card.gpu, set_aside_gib(card)
    if gpu.memory_kind == "usable" and gpu.memory_mib and gpu.vendor != "NVIDIA":
        usable_gib, basis = gpu.memory_mib / 1024, "its limit"
    elif gpu.shared_mib and gpu.shared_mib / 1024 > own_gib:
        usable_gib, basis = gpu.shared_mib / 1024, "what it may borrow (GTT)"
    elif own_gib and (gpu.shared_mib or own_gib >= total_gb / 2):
        usable_gib, basis = own_gib, "what the firmware sets aside for it"
    else:
        return None
    usable_gb = min(exact_gb(usable_gib), total_gb)
    notes.append(f"The GPU may take {usable_gb:g} GB of the RAM, which is {basis}.")
    return usable_gb


def _ram_from_gpu(card: Card, ram: FoundRam | None, notes: list[str]) -> FoundRam | None:
    """A chip's whole memory, where the system's own figure is missing or lacks the GPU's part."""
    gpu, sizes_gb, own_gib = card.gpu, card.devices[0].memory_gb, set_aside_gib(card)
    usable_gib = (gpu.memory_mib or 0) / 1024 if gpu.memory_kind == "usable" else 0
    if ram is None:
        roomy = [size for size in sizes_gb if own_gib <= _MOST_SET_ASIDE * size]
        if own_gib and len(roomy) == 1:
            notes.append(f"Only the model with {roomy[0]:g} GB can set aside {own_gib:.3g} GiB for its GPU.")
            return FoundRam(roomy[0])
    elif gpu.vendor == "AMD" and not ram.modules and usable_gib > (seen_gib := ram.seen_gib or ram.size_gb):
        # A driver's limit may count RAM that the GPU borrows too, so the sum is the most there can be.
        size_gb = max((size for size in sizes_gb if size <= fitted_gb(seen_gib + usable_gib)), default=0)
        if size_gb > ram.size_gb:
            more = f"The GPU may take more than the {seen_gib:.3g} GiB that the system sees"
            notes.append(Caveat(f"{more}, so the machine is taken to have {size_gb:g} GB."))
            return replace(ram, size_gb=size_gb)
    return None


def chip_fields(card: Card, machine: Machine, ram: FoundRam | None, names: Names, notes: list[str]) -> Fields:
    """For a GPU that shares the RAM."""
    card = card if card.devices else _newest_of_tier(card, names, notes)
    if ram:
        card = replace(card, devices=tuple(sold_with(card.devices, ram.size_gb)) or card.devices)
    device = card.devices[0]
    is_fixed, text = has_fixed_memory(device), spelling(card, names, notes)
    if is_fixed and (whole_ram := _ram_from_gpu(card, ram, notes)):
        ram = whole_ram
    elif ram and is_fixed and device.vendor == "AMD" and not (set_aside_gib(card) or ram.modules):
        notes.append(Caveat("RAM that the firmware sets aside for the GPU is not shown, and is not counted."))
    if ram is None:
        return {
            "device": text,
            "usable_memory_gb": _usable_gb(card, max(device.memory_gb), notes) if is_fixed else None,
        }
    size_gb = ram.size_gb if is_fixed else _ram_gb(machine, ram, notes)
    return {"device": text, "ram": ram.text(size_gb), "usable_memory_gb": _usable_gb(card, size_gb, notes)}
