"""Deals out the sizes of a machine with graphics cards: which are the cards' own, and which is the RAM."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tokcast.models.names.machine.description import SEPARATORS, Description, Part
from tokcast.models.names.machine.sizes import (
    LEAST_DRIVE_GB,
    TERABYTE_GB,
    Size,
    Sold,
    card_beside,
    is_storage,
)

_USUAL_RAM_GB = (8, 16, 32, 64, 128)
_ANY_RAM_GB = (*_USUAL_RAM_GB, 48, 96, 192, 256)
_LEAST_BEYOND_CARDS_GB = 500  # more than any card has
# A size that a card is not sold in may still be meant as its own, from half of a real size to three times it.
_NEAR_SHARES = [sixteenths / 16 for sixteenths in range(8, 49)]


@dataclass
class Dealt:
    of_card: dict[Part, Size] = field(default_factory=dict)  # the size of each one
    ram: Size | None = None
    guessed: list[Size] = field(default_factory=list)  # taken as RAM or storage without saying so itself
    doubted: list[Size] = field(default_factory=list)  # taken as RAM, though written as a card's
    unread: list[Size] = field(default_factory=list)


def share_out(
    found: Description, sizes: list[Size], cards: list[Part], sold: Callable[[Part, float], Sold]
) -> Dealt:
    dealer = _Dealer(found, sizes, cards, sold)
    # A size most often follows its card's name directly, and least often after a comma.
    for step, apart in ((-1, False), (1, False), (-1, True)):
        for size in list(dealer.left):
            dealer.offer_as_sold(size, card_beside(found, size, step, apart))
    for size in list(dealer.left):
        dealer.offer_as_unsold(size)
    dealer.give_the_rest_to_the_host()
    return dealer.dealt


def _could_be_ram(size: Size) -> bool:
    return bool(size.label) or size.is_reported or size.gb % 8 == 0 or size.gb in (4, 6, 12)


def says_modified(found: Description) -> bool:
    return any(piece.text in ("mod", "modded", "modified") for piece in found.pieces)


class _Dealer:
    def __init__(
        self, found: Description, sizes: list[Size], cards: list[Part], sold: Callable[[Part, float], Sold]
    ) -> None:
        self._found, self._sizes, self._cards, self._sold = found, sizes, cards, sold
        self.left = [size for size in sizes if size.label != "storage"]
        self.dealt = Dealt()
        self._says_modified = says_modified(found)
        has_a_drive = any(size.gb >= _LEAST_BEYOND_CARDS_GB for size in sizes)
        self._is_whole_machine = found.describes_a_host or has_a_drive or len(cards) < len(found.parts)

    def offer_as_sold(self, size: Size, card: Part | None) -> None:
        """A size that the card beside it is sold in is that card's, and so is the sum for several."""
        if card not in self._cards or self.dealt.of_card.get(card, size).each_gb != size.each_gb:
            return
        how, count, is_apart = self._sold(card, size.each_gb), card.count or 1, self._is_apart(size, card)
        says_total, is_ram = bool(self._found.of_kind("total")), size.label == "ram"
        is_sum = count > 1 and size.times == 1 and self._sold(card, size.gb / count) == "stock"
        may_be_ram = self._may_be_the_ram(size)
        is_hosts = is_ram or (may_be_ram and (is_apart or size.is_kit))
        if how == "stock" and not (is_sum and says_total):
            # In `RTX 5090, 32GB RAM` it is only the RAM. In `RTX 3060 12GB RAM` it is the card's.
            is_ram_too = is_hosts and size.each_gb in _USUAL_RAM_GB and (is_ram or self._is_whole_machine)
            if not (is_ram and is_apart):
                self._give(size, card, size.each_gb, is_ram_too)
        elif is_sum and not is_ram and (says_total or size.label == "vram" or not (how or may_be_ram)):
            self._give(size, card, size.gb / count)
        elif how == "modified" and may_be_ram and not self._says_modified:
            return  # far more people have an RTX 4080 with 32 GB of RAM than a modified one
        elif how and not (is_hosts or (self._is_whole_machine and may_be_ram)):
            self._give(size, card, size.each_gb)

    def offer_as_unsold(self, size: Size) -> None:
        """Any other size is a card's if it says so, or if it follows the name and cannot be the RAM."""
        found, cards = self._found, self._cards
        card = card_beside(found, size, -1, apart=True) or card_beside(found, size, 1)
        if card not in cards and len(cards) == 1 and size.label == "vram":
            card = cards[0]
        is_free = card in cards and card not in self.dealt.of_card
        is_sum_of_all = size.label == "vram" and len(cards) > 1 and card is cards[-1]
        if card and is_free and not is_sum_of_all and self._reads_as_the_cards(size, card):
            if not self._may_be_the_ram(size, _ANY_RAM_GB):
                self._give(size, card, size.each_gb)
            elif not self._is_whole_machine:
                self.dealt.doubted.append(size)
        elif size.label == "vram":
            self.left.remove(size)  # a sum, or a repeat

    def give_the_rest_to_the_host(self) -> None:
        dealt = self.dealt
        least_drive_gb = LEAST_DRIVE_GB if self._found.of_kind("laptop", "screen") else TERABYTE_GB
        for size in sorted(self.left, key=lambda size: (size.label == "", size.gb)):
            is_drive = is_storage(size, self.left) or (not size.label and size.gb >= least_drive_gb)
            if dealt.ram and size.gb == dealt.ram.gb:  # 64GB (2x32GB)
                dealt.ram = max(dealt.ram, size, key=lambda each: each.times)
            elif not is_drive and (dealt.ram or not _could_be_ram(size)):
                dealt.unread.append(size)
            else:
                dealt.ram = dealt.ram if is_drive else size
                if not size.label and size not in dealt.doubted:
                    dealt.guessed.append(size)

    def _reads_as_the_cards(self, size: Size, card: Part) -> bool:
        if size.label == "vram" or (size.is_reported and not size.label):
            return True
        if size.label or size.times > 1 or self._is_apart(size, card):
            return False
        return any(self._sold(card, size.gb * share) for share in _NEAR_SHARES)

    def _is_apart(self, size: Size, card: Part) -> bool:
        return self._found.has_between(min(size.at, card.last), max(size.at, card.first), *SEPARATORS)

    def _may_be_the_ram(self, size: Size, usual_gb: tuple[int, ...] = _USUAL_RAM_GB) -> bool:
        """It is a usual size of RAM, and no other size has a better claim."""
        if size.each_gb not in usual_gb or size.is_reported or size.label == "vram":
            return False
        rivals = (other for other in self.left if other is not size and other.label != "vram")
        return not any(other.gb >= size.gb and not is_storage(other, self._sizes) for other in rivals)

    def _give(self, size: Size, card: Part, each_gb: float, is_ram_too: bool = False) -> None:
        self.dealt.of_card.setdefault(card, Size(size.at, each_gb, is_reported=size.is_reported))
        if not is_ram_too:
            card.count = card.count or (size.times if size.times > 1 else None)
            self.left.remove(size)
