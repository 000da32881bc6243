"""The sizes in a machine's description, each with the word that says what it is of."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tokcast.models.names.device_words import split_size
from tokcast.models.names.machine.description import Description, Part
from tokcast.models.names.ram import parse_ram

Sold = Literal["stock", "modified", "other", ""]  # other: only in another form, such as a laptop's

_LABELS = {"storage": "storage", "ram": "ram", "ddr": "ram", "vram": "vram", "memory": "memory"}
LEAST_STORAGE_GB = 120
_DRIVE_GB = (250, 256, 500, 512)
LEAST_DRIVE_GB = _DRIVE_GB[0]
TERABYTE_GB = 960  # the least that is sold as one


@dataclass(eq=False)
class Size:
    at: int  # its piece
    each_gb: float
    times: int = 1  # 2x32GB
    label: str = ""
    is_reported: bool = False  # by a driver, which gives MiB or a fraction
    is_bare: bool = False  # it has no unit
    is_kit: bool = False  # 2x32GB is how RAM is sold, where 32GB x2 often counts cards

    @property
    def gb(self) -> float:
        return self.each_gb * self.times


def _size(at: int, text: str) -> Size | None:
    if "+" in text:  # kits of unlike modules
        ram = parse_ram(text)
        modules = ram.modules or 1
        return Size(at, ram.size_gb / modules, modules, "ram", is_kit=True) if ram.size_gb else None
    times = re.search(r"^(\d+) ?[x*]|[x*] ?(\d+)$", text)
    amount = text.replace(times[0], "", 1) if times else text
    amount = re.sub(r"(?:gigabytes?|go)$", "gb", re.sub(r"t(?:ib)?$", "tb", amount.strip()))
    size_gb = split_size(f"{amount}gb" if amount.isdigit() else amount)[0]
    count = int(times[1] or times[2]) if times else 1
    is_reported = "m" in amount or ("." in amount and "t" not in amount)
    is_kit = bool(times and times[1])
    return Size(at, size_gb, count, is_reported=is_reported, is_kit=is_kit) if size_gb and count else None


def read_sizes(found: Description, owner: Callable[[Size], Part | None]) -> list[Size]:
    """The sizes, each with the label that stands next to it. `owner` gives the card sold in a size."""
    sizes = {at: _size(at, piece.text) for at, piece in enumerate(found.pieces) if piece.kind == "size"}
    found.unread += [at for at, size in sizes.items() if size is None]
    for at in list(found.unread):  # M4 Max 128, 64 RAM
        text = found.pieces[at].text
        is_labelled = any(piece.kind in _LABELS for piece in found.pieces[max(at - 1, 0) : at + 2])
        if text.isdigit() and 4 <= int(text) <= 2048:
            size = Size(at, float(text), is_bare=True)
            if owner(size) or (is_labelled and int(text) % 4 == 0):
                sizes[at] = size
                found.unread.remove(at)

    def beside(at: int, step: int) -> Size | None:
        label = _LABELS[found.pieces[at].kind]
        while 0 <= (at := at + step) < len(found.pieces):
            if size := sizes.get(at):
                return size if label != "storage" or size.gb >= LEAST_STORAGE_GB else None
            kind = found.pieces[at].kind
            is_alike = kind == "ram_detail" or _LABELS.get(kind) in (label, "memory")
            if not (is_alike or found.is_filler(at)):
                break
        return None

    def options(at: int) -> list[Size]:
        piece = found.pieces[at]
        label = _LABELS[piece.kind]
        is_heading = found.text[piece.end :].lstrip().startswith((":", "="))
        near = [size for size in (None if is_heading else beside(at, -1), beside(at, 1)) if size]
        if any(size.label == label for size in near):
            return []
        return [size for size in near if size.label in ("", "memory")]

    # A label with one size beside it goes first, which settles its neighbours: 1TB RAM 512GB SSD.
    labels = [at for at, piece in enumerate(found.pieces) if piece.kind in _LABELS]
    while labels:
        at = min(labels, key=lambda at: (len(options(at)) != 1, found.pieces[at].kind == "memory"))
        labels.remove(at)
        label = _LABELS[found.pieces[at].kind]
        if choices := options(at):
            sign = -1 if label == "storage" else 1
            best = min(choices, key=lambda size: (bool(owner(size)) != (label == "vram"), sign * size.gb))
            best.label = best.label if label == "memory" and best.label else label
    return [size for size in sizes.values() if size]


def card_beside(found: Description, size: Size, step: int, apart: bool = False) -> Part | None:
    across = ("count", "count_after", "vram", "memory", "total", "size", "laptop", *(("comma",) * apart))
    return found.part_beside(size.at, step, across)


def is_storage(size: Size, others: list[Size]) -> bool:
    """Without a label, a drive's size is storage where something smaller is left to be the memory."""
    if size.label:
        return size.label == "storage"
    has_smaller = any(other.gb < size.gb and other.label != "storage" for other in others)
    return size.times == 1 and (size.gb in _DRIVE_GB or size.gb >= TERABYTE_GB) and has_smaller
