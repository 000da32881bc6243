"""The memory of a described machine: that of each chip which runs the model, and the host's RAM."""

from dataclasses import replace
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.names.device_words import has_fixed_memory, size_sold, split_size
from tokcast.models.names.machine.description import Description, Part
from tokcast.models.names.machine.lookup import Lookup, chip_name
from tokcast.models.names.machine.roles import Roles
from tokcast.models.names.machine.sizes import (
    LEAST_DRIVE_GB,
    LEAST_STORAGE_GB,
    TERABYTE_GB,
    Size,
    card_beside,
    is_storage,
    read_sizes,
)
from tokcast.models.names.machine.vram import share_out
from tokcast.models.names.matches import Ram
from tokcast.models.names.ram import parse_ram
from tokcast.models.names.text import worded

_MOST_GDDR5_GB = 12


class Memory(NamedTuple):
    of_part: dict[Part, Size]  # of each one, where the text gives it
    ram: Ram | None


def read_memory(lookup: Lookup, roles: Roles) -> Memory:
    found, parts = lookup.found, roles.running
    cards = [part for part in parts if roles.usual[part].kind == "discrete"]

    def owner(size: Size) -> Part | None:
        near = (card_beside(found, size, step) for step in (-1, 1))
        owners = parts if size.is_bare else cards
        return next((part for part in near if part in owners and lookup.how_sold(part, size.each_gb)), None)

    def belongs_to(chip: Part, size: Size) -> bool:
        near = card_beside(found, size, -1, apart=True) or card_beside(found, size, 1)
        is_no_cards = bool(cards) and near not in cards and owner(size) is None
        return len(parts) == 1 or near is chip or is_no_cards or size.label == "ram"

    for card in cards:
        _drop_card_memory_type(found, card, roles.usual[card])
    sizes = read_sizes(found, owner)
    of_part: dict[Part, Size] = {}
    for chip in (part for part in parts if part not in cards):
        own = [size for size in sizes if belongs_to(chip, size)]
        sizes = [size for size in sizes if size not in own]
        if memory := _shared_memory(lookup, chip, roles.usual[chip], own):
            of_part[chip] = memory
        _report_the_others(lookup, memory, own)
    ram_size = next(iter(of_part.values()), None)
    if cards:
        dealt = share_out(found, sizes, cards, lookup.how_sold)
        of_part |= dealt.of_card
        ram_size = ram_size or dealt.ram
        found.unread += [size.at for size in dealt.unread]
        for size in dealt.guessed:
            _report(lookup, size, "the RAM" if size is dealt.ram else "storage")
        lookup.notes += [_not_the_cards(lookup, size) for size in dealt.doubted]
    return Memory(of_part, _ram(lookup, roles, ram_size))


def _drop_card_memory_type(found: Description, card: Part, device: Device) -> None:
    """Shops write a card's GDDR5 as DDR5, as in `GTX 1070 8GB DDR5`."""
    at = card.last + 2
    if [piece.kind for piece in found.pieces[at - 1 : at + 1]] == ["size", "ddr"]:
        size_gb, piece = split_size(found.pieces[at - 1].text)[0], found.pieces[at]
        if piece.text in device.memory_type.lower() and size_gb and size_gb <= _MOST_GDDR5_GB:
            found.pieces[at] = piece._replace(kind="noise")


def _ram(lookup: Lookup, roles: Roles, size: Size | None) -> Ram | None:
    ram = parse_ram(" ".join(piece.text for piece in lookup.found.of_kind("ddr", "ram_detail")))
    if size and size.times > 1:
        ram = replace(ram, modules=size.times)
    if roles.usual[roles.running[0]].kind != "unified":  # whose unit has the size
        ram = replace(ram, size_gb=size.gb if size else roles.instance and roles.instance.ram_gb)
    return None if ram == Ram() else ram


def _shared_memory(lookup: Lookup, part: Part, usual: Device, sizes: list[Size]) -> Size | None:
    """The memory of a chip that has no other. A size that it is not sold with is storage, or an error."""
    labelled = [size for size in sizes if size.label in ("ram", "memory")]
    open_sizes = labelled or [size for size in sizes if not is_storage(size, sizes)]
    memory = min(open_sizes, key=lambda size: (size.label == "vram", size.gb, -size.times), default=None)
    if memory is None:
        return None
    if not has_fixed_memory(usual):
        least_drive_gb = {"consumer": TERABYTE_GB, "laptop": LEAST_DRIVE_GB, "embedded": LEAST_DRIVE_GB}
        is_drive = not memory.label and memory.gb >= least_drive_gb.get(usual.segment, memory.gb + 1)
        return None if is_drive else memory

    if memory.times > 1 and not part.count and not memory.label:  # Mac Studio 2x 512GB
        part.count, memory.times = memory.times, 1
    candidates, count = lookup.candidates(part), part.count or 1
    assert candidates
    sold_gb = sorted({size for device in candidates.devices for size in lookup.sizes_gb(device)})
    if memory.gb not in sold_gb and memory.gb / count in sold_gb:
        memory.each_gb /= count
    if not memory.label and memory.gb >= LEAST_DRIVE_GB and memory.gb > max(sold_gb):
        return None
    # A system reports a little less than is sold, as the Spark's 119 or 122 GB.
    is_reported = memory.is_reported or memory.gb % 2 or (memory.gb % 8 and size_sold(usual, memory.gb))
    if memory.gb not in sold_gb and not is_reported and memory.label != "vram":
        raise _not_sold(lookup, part, candidates.devices, memory, sold_gb)
    return memory


def _not_sold(
    lookup: Lookup, part: Part, devices: list[Device], size: Size, sold_gb: list[float]
) -> InputError:
    found, product, lead = lookup.found, lookup.product, devices[0]
    what = lead.name if len(devices) == 1 else chip_name(lead)
    if product and lookup.build(lead):
        what = product.name if len(product.builds) == 1 else f"{product.name} with the {what}"
    message = f"The {what} is sold with {worded(sold_gb)} GB, not {size.gb:g}."
    message += " To ask about such a machine anyway, give the size as `device_memory_gb`."
    nearest = sorted(sold_gb, key=lambda each: abs(each - size.gb))
    suggestions = [found.replaced(size.at, size.at, f"{each:g}GB") for each in nearest]
    if part.kind == "apple":
        generation = f"{lead.id.partition('-')[0]}-"
        kin = (device for device in lookup.devices.values() if device.id.startswith(generation))
        sized = (
            each for each in kin if size.gb in lookup.sizes_gb(each) and (lookup.build(each) or not product)
        )
        suggestions += [found.replaced(part.first, part.last, chip_name(device)) for device in sized]
    return InputError(lookup.field, message, dict.fromkeys(suggestions))


def _report_the_others(lookup: Lookup, memory: Size | None, sizes: list[Size]) -> None:
    for size in sizes:
        if size is memory or size.label == "storage":
            continue
        if size.label == "vram":
            lookup.notes.append(
                f"The {size.gb:g} GB of VRAM is part of the machine's memory. "
                "If the engine may take only that much, give it as `usable_memory_gb`."
            )
        elif memory and size.gb == memory.gb:
            continue
        elif size.gb >= LEAST_STORAGE_GB:
            _report(lookup, size, "storage")
        else:
            lookup.found.unread.append(size.at)


def _not_the_cards(lookup: Lookup, size: Size) -> Caveat:
    typed = lookup.found.typed(size.at, size.at)
    return Caveat(
        f"The card is not sold with {typed}, so that was taken to be the RAM. "
        f'If it is a modified card, write "{typed} VRAM".'
    )


def _report(lookup: Lookup, size: Size, meaning: str) -> None:
    if meaning != "storage" or size.gb < TERABYTE_GB:  # nobody doubts that of terabytes
        lookup.notes.append(f"The {lookup.found.typed(size.at, size.at)} was taken to be {meaning}.")
