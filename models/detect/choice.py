"""Which of a machine's GPUs run a model."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.detect.cards import Card, devices_named, product_name
from tokcast.models.detect.facts import Gpu
from tokcast.models.detect.merge import Machine
from tokcast.models.detect.processor import Processor
from tokcast.models.names import Names
from tokcast.models.names.device_words import is_integrated
from tokcast.models.names.text import worded
from tokcast.models.resolve.system import boots

_TOO_OLD = re.compile(
    r"GeForce (?:GT[SX]? ?)?(?:[1-8]\d0|\d\d5|[6-9]\d00 ?G)|Radeon (?:HD|R[57] |X\d)|\bNVS\b"
    r"|Quadro (?:FX|K?\d00\b)|FirePro|FireGL|\b(?:Caicos|Cedar|Oland|Turks|RV\d{3})\b",
    re.IGNORECASE,
)
_DISPLAY_CARD_GB = 4  # such a card, beside one with three times as much, only drives a screen
_HAS_OWN_GPU = re.compile("Radeon|Ryzen AI", re.IGNORECASE)
_MOST_SET_ASIDE_GB = 2  # for an integrated GPU, unless its owner has changed that
_LEAST_INTEGRATED_TFLOPS = 1.5  # about what a desktop processor's cores reach
_LAST_UNMARKED_YEAR = 2020  # since then a laptop's GPU has Laptop in its driver's name


def label(card: Card) -> str:
    is_named = card.gpu.name and not (card.devices and (card.is_by_chip or len(card.devices) == 1))
    name = product_name(card.gpu) if is_named else ""
    return name or (card.devices[0].name if card.devices else f"{card.gpu.vendor} GPU".strip())


def _listed(cards: Sequence[Card]) -> str:
    return worded(dict.fromkeys(f"the {label(card)}" for card in cards), "and")


def size_gb(card: Card) -> float:
    """Enough to compare cards by."""
    listed_gb = card.devices[0].memory_gb[:1] if card.devices else ()
    return (card.gpu.memory_mib or 0) / 1024 or max(listed_gb, default=0)


def _is_a_card(card: Card, machine: Machine) -> bool:
    """A GPU that could be of either kind is a card if it has much memory, and is not the processor's own."""
    if card.is_integrated is not None:
        return not card.is_integrated
    gpu, cpu = card.gpu, machine.cpu.name if machine.cpu else ""
    may_be_own = _HAS_OWN_GPU.search(cpu) and not any(each.is_integrated for each in machine.cards)
    return bool(gpu.vendor and (gpu.name or cpu)) and size_gb(card) > _MOST_SET_ASIDE_GB and not may_be_own


def _in_laptop(card: Card, names: Names, notes: list[str]) -> Card:
    """Older drivers give a laptop's GPU the desktop card's name."""
    lead = card.devices[0] if card.devices else None
    if not lead or lead.segment == "laptop" or (lead.release_year or 0) > _LAST_UNMARKED_YEAR:
        return card
    mobile = devices_named(names, f"{product_name(card.gpu)} laptop", size_gb(card) or None)
    if not mobile or mobile[0].segment != "laptop" or lead.architecture == "Ampere":
        return card
    notes.append(f"The machine is a laptop, so its {label(card)} is taken to be the {mobile[0].name}.")
    return replace(card, devices=mobile[:1])


def _discrete(machine: Machine, processor: Processor | None, names: Names, notes: list[str]) -> list[Card]:
    cards = [card for card in machine.cards if _is_a_card(card, machine)]

    def leave_out(unused: list[Card], why: str) -> None:
        if unused:
            notes.append(Caveat(f"This leaves out {_listed(unused)}, {why}."))
            cards[:] = [card for card in cards if card not in unused]

    old = [card for card in cards if not card.devices and _TOO_OLD.search(card.gpu.name)]
    leave_out(old, "which today's engines do not support")
    if machine.os:
        unusable = [card for card in cards if card.devices and not boots(machine.os, card.devices[0])]
        leave_out(unusable, "which this operating system cannot use")
    most_gb = max(map(size_gb, cards), default=0)
    small = [card for card in cards if 0 < size_gb(card) <= min(_DISPLAY_CARD_GB, most_gb / 3)]
    leave_out(small, "whose memory would add little")
    groups: dict[tuple[str, str], list[Card]] = defaultdict(list)
    for card in cards:  # a request can describe only one kind of unlisted card
        groups[card.gpu.vendor, "" if card.devices else card.gpu.name].append(card)
    best = max(groups.values(), key=lambda group: sum(map(size_gb, group)), default=[])
    vendor = best[0].gpu.vendor if best else ""
    others = [card for card in cards if card.gpu.vendor != vendor]
    leave_out(others, "since only Vulkan runs cards of two makers together")
    leave_out([card for card in cards if card not in best], "since the catalogue lacks one of the cards")
    if vendor == "NVIDIA":  # CUDA numbers the fastest first, and nvidia-smi goes by the slots
        cards.sort(key=lambda card: -(card.devices[0].fp32_tflops or 0) if card.devices else 0)
    host = processor.device if processor else None
    is_laptop = machine.is_laptop or (host is not None and host.segment == "laptop")
    return [_in_laptop(cards[0], names, notes)] if is_laptop and len(cards) == 1 else cards


def _named_by_processor(card: Card, machine: Machine, names: Names) -> Card:
    """Drivers call many integrated GPUs only `Graphics`, and the processor's name may say which it has."""
    cpu, text = machine.cpu.name if machine.cpu else "", ""
    if card.gpu.vendor == "AMD":
        text = found[0] if (found := re.search(r"Radeon \w+(?: \d+)?", cpu)) else cpu
    elif card.gpu.vendor == "Intel" and (found := re.search(r"Ultra (\d) 1\d\dH", cpu)):
        text = "arc-mtl-7xe" if found[1] == "5" else "arc-mtl-8xe"
    elif card.gpu.vendor == "Intel" and (found := re.search(r"Ultra (\d) 2\d\dV", cpu)):
        text = "Arc 130V" if found[1] == "5" else "Arc 140V"
    elif card.gpu.vendor == "NVIDIA":
        text = machine.board
    devices = tuple(device for device in devices_named(names, text) if device.kind == "unified")
    return Card(card.gpu, devices) if devices else card


def _own_gpu(machine: Machine, processor: Processor | None, names: Names) -> Card | None:
    """A chip that is sold for its GPU has one, whether or not a tool lists it."""
    cpu = machine.cpu
    if cpu and cpu.name.startswith("Apple") and not any(card.gpu.name for card in machine.cards):
        gpu = next((card.gpu for card in machine.cards if card.gpu.vendor == "Apple"), Gpu(vendor="Apple"))
        cores = cpu.cores or cpu.threads
        devices = devices_named(names, f"{cpu.name} {cores}-core CPU" if cores else cpu.name)
        return Card(replace(gpu, name=cpu.name), devices)
    cards = [card for card in machine.cards if not _is_a_card(card, machine)]
    chip = processor.device if processor else None
    is_ruled_out = machine.has_every_gpu and not machine.board  # a Jetson's is on no bus
    if chip and chip.kind == "unified" and not cards and not is_ruled_out:
        cards = [Card(Gpu(chip.name, chip.vendor), (chip,))]
    named = (_named_by_processor(card, machine, names) for card in cards)
    return min(named, key=lambda card: card.doubt, default=None)


def choose(machine: Machine, processor: Processor | None, names: Names, notes: list[str]) -> list[Card]:
    """Cards, or else one integrated GPU, or else none."""
    cards, own = _discrete(machine, processor, names, notes), _own_gpu(machine, processor, names)
    if own is None:
        return cards
    if not (own.devices or own.gpu.name or own.is_integrated):
        sizes = [(own.gpu.memory_mib, "of its own"), (own.gpu.shared_mib, "that it may borrow (GTT)")]
        memory = " and ".join(f"{mib / 1024:.3g} GiB {whose}" for mib, whose in sizes if mib)
        has = f", only that it has {memory}" if memory else ""
        notes.append(Caveat(f"Nothing says which {label(own)} this is{has}. lspci names it."))
    elif cards and own.is_integrated:
        is_large = own.devices and not is_integrated(own.devices[0])
        unused = f"The integrated {label(own)} is taken to be unused."
        notes.append(Caveat(f"{unused} Name it as `device` for larger models.") if is_large else unused)
    elif own.devices or own.gpu.vendor == "Apple":
        is_weak = own.devices and is_integrated(own.devices[0])
        if not (processor and is_weak and (own.devices[0].fp32_tflops or 0) < _LEAST_INTEGRATED_TFLOPS):
            return [own]
        notes.append(f"The integrated {label(own)} is a small one, and is left out.")
    else:
        notes.append(Caveat(f"The {label(own)} is not a GPU that the catalogue can tell, and is left out."))
    return cards
