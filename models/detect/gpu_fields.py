"""The request fields for the GPUs that run the model."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.detect.cards import Card, devices_named, has_rated_power, product_name
from tokcast.models.detect.choice import label
from tokcast.models.detect.ram import exact_gb
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.device_words import SHARE, size_sold
from tokcast.models.names.text import quoted, worded
from tokcast.models.request import MAX_NAME_CHARS

Fields = dict[str, Any]

_MOST_COMPLETIONS = 4  # of a cut name, for one of them to be a fair guess
_USUAL_CARD_GB = 8
_LIKE_CARDS = 5
_CAPPED_SHARE = 0.9  # of the catalogue's rating, which board makers vary a little
_BUSY_SHARE = 0.2


def _say_which(card: Card, notes: list[str]) -> None:
    gpu, (lead, *others) = card.gpu, card.devices
    rest = worded(f"the {device.name}" for device in others[:_MOST_COMPLETIONS]) if others else ""
    if gpu.is_name_cut:
        cut = f"nvidia-smi cuts the name short, at {quoted(gpu.name)}."
        if others:
            guess = f"It is taken to be the {lead.name}, but could be {rest}."
            notes.append(Caveat(f"{cut} {guess} `nvidia-smi -L` prints it whole."))
        else:
            notes.append(f"{cut} Only the {lead.name} fits that, with its memory and power.")
    elif others:
        missing = "the GPU's cores" if lead.vendor == "Apple" else "the card's memory size"
        if lead.vendor != "Apple" and len({re.sub(r" \d+GB", "", each.name) for each in card.devices}) > 1:
            missing = "which product the GPU is"
        notes.append(
            Caveat(f"Nothing shows {missing}. It is taken to be the {lead.name}, but could be {rest}.")
        )
    elif card.is_by_chip:
        note = f"The GPU is known by its chip, {gpu.target or gpu.name}, and is taken to be the {lead.name}."
        notes.append(Caveat(note) if re.search(r"\b(?:RX|PRO) ", gpu.name) else note)


def spelling(card: Card, names: Names, notes: list[str]) -> str:
    """A name that leaves the variant open stays so, and then an answer warns if the variant matters."""
    _say_which(card, notes)
    name = product_name(card.gpu)
    if len(card.devices) > 1 and not card.gpu.is_name_cut and devices_named(names, name) == card.devices:
        is_plain = len(names.devices(name).assumptions) == 1 and not re.search(r"[][/]", name)
        return name if is_plain else card.devices[0].name
    return card.devices[0].name


def _memory_gb(card: Card, notes: list[str]) -> float | None:
    """Only where the entry's name does not settle it."""
    gpu, device = card.gpu, card.devices[0]
    share = re.search(SHARE, gpu.name.lower())
    if gpu.is_share or share:
        notes.append(Caveat(f"This is a share of the {device.name}, and is given the whole card's speed."))
    if gpu.memory_kind == "capped":
        size = worded(sorted({size for each in card.devices for size in each.memory_gb}))
        notes.append(
            f"Windows counts a card's memory only up to 4 GB. The {label(card)} is sold with {size} GB."
        )
    if not gpu.memory_mib:
        return float(next(filter(None, share.groups()))) or None if share else None
    if sold_gb := size_sold(device, gpu.memory_mib / 1024):
        return sold_gb if len(device.memory_gb) > 1 else None
    if gpu.memory_kind == "doubtful" and gpu.memory_mib / 1024 < min(device.memory_gb, default=0):
        listed = f"{gpu.memory_mib / 1024:.3g} GiB"
        notes.append(f"The reported {listed} is less than any {device.name} has, and is not used.")
        return None
    return min(exact_gb(gpu.memory_mib / 1024), 32_768)


def _power_limit_w(cards: Sequence[Card], notes: list[str]) -> float | None:
    """A laptop moves its cap from moment to moment, and one field cannot hold unlike cards' caps."""
    capped = {
        (device.name, cap_w, card.gpu.default_power_w or device.tdp_w)
        for card in cards
        if (device := card.devices[0]).segment != "laptop" and (cap_w := card.gpu.power_limit_w)
        if device.tdp_w
        and cap_w < _CAPPED_SHARE * min(device.tdp_w, card.gpu.default_power_w or device.tdp_w)
    }
    if not capped:
        return None
    name, cap_w, rated_w = min(capped, key=lambda each: each[1])
    is_one_kind = len({card.devices[0] for card in cards}) == 1
    unused = "" if is_one_kind else " That is left out, since the cards differ."
    notes.append(f"The {name} is capped at {cap_w:g} W of its {rated_w:g}.{unused}")
    return cap_w if is_one_kind else None


def _counted(names: Sequence[str]) -> str:
    return " + ".join(f"{count}x {name}" if count > 1 else name for name, count in Counter(names).items())


def _means(text: str, devices: Sequence[Device], names: Names) -> bool:
    with suppress(InputError):
        units = names.devices(text).units if len(text) <= MAX_NAME_CHARS else ()
        return Counter(unit.device for unit in units) == Counter(devices)
    return False


def _listed_cards(cards: Sequence[Card], names: Names, notes: list[str]) -> Fields:
    devices, sizes_gb = [card.devices[0] for card in cards], [_memory_gb(card, notes) for card in cards]
    is_uniform = len(set(sizes_gb)) == 1
    sizes = [f" {size_gb:g}GB VRAM" if size_gb and not is_uniform else "" for size_gb in sizes_gb]
    spellings = ([spelling(card, names, notes) for card in cards], [device.id for device in devices])
    texts = (_counted([name + size for name, size in zip(each, sizes, strict=True)]) for each in spellings)
    if not (text := next((text for text in texts if _means(text, devices, names)), None)):
        notes.append(Caveat("These cards cannot be written as one `device`. Name those that run the model."))
        return {}
    return {
        "device": text,
        "device_memory_gb": sizes_gb[0] if is_uniform else None,
        "power_limit_w": _power_limit_w(cards, notes),
    }


def _like_bandwidth_gbs(card: Card, memory_gb: float, names: Names) -> float:
    """That of the maker's newest cards with about as much memory."""
    is_laptop = bool(re.search("laptop|mobile|max-q", card.gpu.name, re.IGNORECASE))
    listed = [d for d in names.catalogue.devices.values() if d.kind == "discrete" and d.memory_gb]

    def distance(device: Device) -> tuple[bool, bool, float, int]:
        gap = max(device.memory_gb[0] / memory_gb, memory_gb / device.memory_gb[0])
        is_other_form = (device.segment == "laptop") != is_laptop
        return device.vendor != card.gpu.vendor, is_other_form, max(gap, 1.35), -(device.release_year or 0)

    return statistics.median(d.bandwidth_gbs or 1 for d in sorted(listed, key=distance)[:_LIKE_CARDS])


def _unlisted_cards(cards: Sequence[Card], names: Names, notes: list[str]) -> Fields:
    card, gpu = cards[0], cards[0].gpu
    memory_gb = min(exact_gb(gpu.memory_mib / 1024), 32_768) if gpu.memory_mib else _USUAL_CARD_GB
    bandwidth_gbs = round(gpu.bandwidth_gbs or _like_bandwidth_gbs(card, memory_gb, names))
    basis = "from its driver's bus width and clock" if gpu.bandwidth_gbs else "a guess from cards of its size"
    lack = "The catalogue lacks" if gpu.name else "Nothing names"
    unknown = f"{lack} the {label(card)}."
    if re.search(r"\bDevice [\da-f]{4}$", gpu.name):
        unknown = f"The {label(card)} is newer than this system's list of names, which update-pciids renews."
    note = f"{unknown} Its {bandwidth_gbs:,} GB/s is {basis}"
    if gpu.memory_mib:
        notes.append(Caveat(f"{note}: give `bandwidth_gbs` if you know better."))
    else:
        advice = "Give `bandwidth_gbs` and `device_memory_gb`."
        notes.append(Caveat(f"{note}, and its {memory_gb:g} GB of memory is a guess too. {advice}"))
    return {
        "device": unlisted_name(label(card), "unlisted card", names),
        "device_count": len(cards) if len(cards) > 1 else None,
        "device_memory_gb": memory_gb,
        "bandwidth_gbs": bandwidth_gbs,
    }


def unlisted_name(name: str, otherwise: str, names: Names) -> str:
    """A name that a request will take as described by its other fields, and as nothing else."""
    try:
        names.devices(name)
    except UnknownNameError:
        return name
    except InputError:
        pass
    return otherwise


def _is_too_short(card: Card) -> bool:
    likely = [device for device in card.devices if has_rated_power(card.gpu, device)] or card.devices
    return card.gpu.is_name_cut and not 1 <= len(likely) <= _MOST_COMPLETIONS


def card_fields(cards: Sequence[Card], names: Names, notes: list[str]) -> Fields:
    if cut := next(filter(_is_too_short, cards), None):
        why = f"nvidia-smi cuts the name short, at {quoted(cut.gpu.name)}, which does not tell the card."
        notes.append(Caveat(f"{why} `nvidia-smi -L` prints it whole."))
        return {}
    used_mib, total_mib = (
        sum(getattr(c.gpu, size) or 0 for c in cards) for size in ("used_mib", "memory_mib")
    )
    if total_mib and used_mib > _BUSY_SHARE * total_mib:
        notes.append(f"{used_mib / 1024:,.1f} GiB of GPU memory is in use now, and is counted as free.")
    return (_listed_cards if cards[0].devices else _unlisted_cards)(cards, names, notes)
