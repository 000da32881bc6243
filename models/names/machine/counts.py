"""Gives each count to its chip. Fans, ports, slots and product names have numbers too."""

import re

from tokcast.models.names.machine.description import SEPARATORS, Description, Part
from tokcast.models.names.machine.words import CARD_MAKERS, COUNT_WORDS, PROSE

_SHARES_A_BOARD = re.compile("epyc|xeon|opteron|e[57]|cpu-")
_WITHIN_A_NAME = ("size", "vram", "memory", "product", "ddr", "laptop", "desktop", "screen")
_COOLER = re.compile(r"dual|twin|triple|[23]x")


def is_count(found: Description, at: int) -> bool:
    piece = found.pieces[at]
    return piece.kind in ("count", "count_after") or bool(
        piece.kind == "word" and re.fullmatch("[1-9]", piece.text)
    )


def give_count(found: Description, at: int) -> bool:
    """`2x` and `dual` look ahead for their chip first, and `x2` looks back. False if it has none."""
    piece = found.pieces[at]
    digits = re.search(r"\d+", piece.text)
    count = int(digits[0]) if digits else COUNT_WORDS[re.split(r"[ -]", piece.text)[0]]
    ahead, behind = _chip_ahead(found, at), _chip_behind(found, at)
    if behind and not ahead and _names_a_cooler(found, at):
        return True
    if piece.kind == "word":  # a bare digit after a chip is as likely its size or its version
        near = [] if found.part_beside(at, -1) else [ahead]
    else:
        near = [behind, ahead] if piece.kind == "count_after" else [ahead, behind]
    chips = [part for part in near if part and part.count in (None, count)]
    chips.sort(key=lambda part: part.kind == "cpu" and not _SHARES_A_BOARD.search(part.name))
    if chips:
        chips[0].count = count
    return bool(chips)


def _chip_ahead(found: Description, at: int) -> Part | None:
    """Not for the end of a product's name, as in `Player Two RTX 4070` or `Erazer X40 RTX 4090`."""
    piece, typed = found.pieces[at], found.typed(at, at)
    before = found.pieces[at - 1] if at else None
    is_loose_word = before and before.kind == "word" and before.text not in PROSE and found.is_filler(at - 1)
    follows_a_name = is_loose_word or (before and before.kind in ("laptop", "desktop"))
    is_a_number = piece.kind != "count" or (typed.istitle() and piece.text in ("two", "three", "four"))
    if follows_a_name and is_a_number:
        return None
    return found.part_beside(at, 1, _WITHIN_A_NAME)


def _chip_behind(found: Description, at: int) -> Part | None:
    """Not where the count leads an unknown word, as in `2x HDMI`."""
    if at + 1 in found.unread and found.pieces[at].kind == "count":
        return None
    ends_its_clause = at + 1 == len(found.pieces) or found.pieces[at + 1].kind in SEPARATORS
    says_cards = any(found.pieces[each].text in ("gpu", "gpus", "cards") for each in found.clause(at))
    return found.part_beside(
        at, -1, (*_WITHIN_A_NAME, "comma") if ends_its_clause or says_cards else _WITHIN_A_NAME
    )


def _names_a_cooler(found: Description, at: int) -> bool:
    """`Palit RTX 4070 Dual` and `Inno3D RTX 5080 X3` are one card each."""
    text, makers = found.pieces[at].text, {found.pieces[each].text for each in found.clause(at)} & CARD_MAKERS
    return bool(makers and _COOLER.fullmatch(text)) or ("inno3d" in makers and text in ("x2", "x3", "x4"))
