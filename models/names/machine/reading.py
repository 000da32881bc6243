"""From a described machine to catalogue entries: what runs the model, with how much memory, in which host."""

import re

from tokcast.models import systems
from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.names.device_words import SHARE, is_integrated, not_sold_so, size_sold
from tokcast.models.names.machine.counts import is_count
from tokcast.models.names.machine.description import Description, Part
from tokcast.models.names.machine.lookup import Lookup, chip_name
from tokcast.models.names.machine.memory import read_memory
from tokcast.models.names.machine.pieces import FOREIGN
from tokcast.models.names.machine.roles import assign_roles
from tokcast.models.names.machine.sizes import Size
from tokcast.models.names.machine.vram import says_modified
from tokcast.models.names.matches import DeviceMatch, Unit
from tokcast.models.names.text import quoted, taken_as, word_set, worded
from tokcast.models.request import MAX_DEVICES

_SIZES_IN_GB = word_set("32 48 64 96 128 192")  # that are rarely anything else
_MOST_SOCKETS = 8
_CAPPED_SHARE = 0.9  # of a card's rated power


def read_machine(lookup: Lookup, memory_gb: float | None) -> DeviceMatch:
    """`memory_gb` picks among variants where the text gives no size."""
    found = lookup.found
    roles = assign_roles(lookup)
    memory = read_memory(lookup, roles)
    units: list[Unit] = []
    variants: tuple[Device, ...] = ()
    for part in roles.running:
        count, size = 1 if part.count is None else part.count, memory.of_part.get(part)
        if not 1 <= count <= MAX_DEVICES - len(units):
            raise InputError(lookup.field, f"{quoted(found.text)} must name from 1 to {MAX_DEVICES} devices.")
        device, *others = _devices(lookup, part, size, memory_gb)
        variants = variants if units else tuple(others)
        units += [Unit(device, _memory_gb(lookup, device, size))] * count
    lead, host = units[0].device, roles.host
    cpus = (_devices(lookup, host, None, None)[0],) * min(host.count or 1, _MOST_SOCKETS) if host else ()
    if lookup.field == "device":
        lookup.notes += [*_unread_notes(lookup, lead), *_setting_notes(lookup, units)]
    build = lookup.build(lead)
    return DeviceMatch(
        units=tuple(units),
        assumptions=tuple(dict.fromkeys(lookup.notes)),
        cpus=cpus,
        ram=memory.ram,
        os=systems.system_in(" ".join(piece.text for piece in found.of_kind(*systems.PATTERNS))),
        variants=variants,
        sizes_gb=build.memory_gb if build else (),
        product=lookup.product.name if lookup.product and build else "",
    )


def _devices(lookup: Lookup, part: Part, size: Size | None, memory_gb: float | None) -> list[Device]:
    """What a chip's name is taken to be, and then what else it could be."""
    found = lookup.found
    candidates = lookup.candidates(part, size.gb if size else memory_gb, size is not None)
    assert candidates
    device, *others = candidates.devices
    if lookup.product and lookup.product.is_apple and not lookup.build(device):
        _question_the_chip(lookup, part, device)
    how = lookup.how_sold(part, size.gb) if size and part.kind != "entry" else "stock"
    if size and how == "modified" and not says_modified(found):
        note = f"The card is sold with less memory, so this is for one that was modified to {size.gb:g} GB."
        hint = ' If that is the sum for all the cards, add "total".' if (part.count or 1) > 1 else ""
        lookup.notes.append(Caveat(note + hint))
    elif others or candidates.is_guess or (size and size.is_bare):
        typed = found.typed(part.first, part.last) if len(found.parts) > 1 else found.text
        note = taken_as(typed, f"{device.name} ({device.id})", (each.id for each in others), candidates.why)
        lookup.notes.append(Caveat(note) if how == "other" else note)
    return [device, *others]


def _question_the_chip(lookup: Lookup, part: Part, device: Device) -> None:
    """A Mac that is not listed with this chip is refused, unless the chip is newer than the list."""
    assert lookup.product
    product, chip = lookup.product, chip_name(device)
    if device.vendor != "Apple":  # Intel Macs had Radeons
        if device.vendor == "NVIDIA" and not lookup.found.of_kind("desktop", "apple"):
            lookup.notes.append(Caveat(f"No {product.name} has the {chip}, so this is for that GPU in a PC."))
        return
    built = [lookup.devices[build.device] for build in product.builds]
    if chip in map(chip_name, built):  # only its core count is wrong
        chip = device.name.removeprefix("Apple ")
    if device.id[:2] <= max(each.id[:2] for each in built):
        raise lookup.which_chip(f"No {product.name} is sold with the {chip}.", part)
    lookup.notes.append(Caveat(f"No {product.name} is known to be sold with the {chip}."))


def _memory_gb(lookup: Lookup, device: Device, size: Size | None) -> float | None:
    shares = [re.fullmatch(SHARE, piece.text) for piece in lookup.found.of_kind("share")]
    if device.kind == "discrete" and shares and shares[0]:
        text = quoted(lookup.found.text)
        lookup.notes.append(Caveat(f"{text} is a share of a card, and was given the whole card's speed."))
        return float(next(filter(None, shares[0].groups()))) or None
    if size is None:
        return lookup.sizes_gb(device)[0] if lookup.is_base_model and device.vendor == "Apple" else None
    if device.kind == "cpu" or is_integrated(device) or size.gb in lookup.sizes_gb(device):
        return size.gb
    sold_gb = size_sold(device, size.gb)
    if device.memory_gb and not sold_gb:
        lookup.notes.append(Caveat(not_sold_so(device.name, device.memory_gb, size.gb)))
    return sold_gb or size.gb


def _unread_notes(lookup: Lookup, lead: Device) -> list[str]:
    found = lookup.found
    unread = sorted(set(found.unread))
    if not unread:
        return []
    words = worded((quoted(found.typed(at, at)) for at in unread), "and")
    ignored = (
        "was not understood, and is ignored" if len(unread) == 1 else "were not understood, and are ignored"
    )
    note = f"In the device's name, {words} {ignored}."
    if lead.kind == "cpu":
        return [Caveat(f"{note} No GPU was recognised, so this is for the processor alone.")]
    return [Caveat(note) if any(_may_matter(found, at) for at in unread) else note]


def _may_matter(found: Description, at: int) -> bool:
    """Whether an unread piece could be a device, or a chip's count, size or maker."""
    piece, clause = found.pieces[at], found.clause(at)
    is_added = bool({at - 1, at + 1} & set(found.places_of("join")))
    leads_a_number = any(part.first == part.last == at + 1 and part.kind == "card" for part in found.parts)
    is_by_a_chip = any(part.first in clause for part in found.parts)
    is_an_amount = piece.kind == "size" or (is_by_a_chip and is_count(found, at))
    return is_added or leads_a_number or is_an_amount or FOREIGN in piece.text or piece.text in _SIZES_IN_GB


def _setting_notes(lookup: Lookup, units: list[Unit]) -> list[str]:
    """For what the text suggests, and the answer does not follow."""
    found, lead, notes = lookup.found, units[0].device, list[str]()
    if len(units) == 1 and lead.kind == "discrete" and (places := found.places_of("several")):
        several = quoted(found.typed(places[0], places[0]))
        notes.append(
            Caveat(f"{several} suggests several GPUs, but this is for one. Add their count, as in 2x.")
        )
    if lead.kind == "cpu" and found.of_kind("own_gpu"):
        notes.append(Caveat(f"This is for the cores of the {lead.name}. Name its GPU alone to run on that."))
    if lead.kind != "cpu" and found.of_kind("cpu_only"):
        notes.append(
            Caveat(f"This is for the GPU of the {lead.name}. For the CPU alone, give `gpu_layers=0`.")
        )
    watts = min((int(re.split(r"\D", piece.text)[0]) for piece in found.of_kind("watts")), default=None)
    if watts and lead.tdp_w and lead.kind == "discrete" and watts < _CAPPED_SHARE * lead.tdp_w:
        notes.append(f"If {watts} W is the card's power cap, give it as `power_limit_w`.")
    return notes
