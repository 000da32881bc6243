"""Which shipped street prices are too far from their neighbours, or from the rest in time, to trust."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tokcast.models.catalogue import Device
from tokcast.models.guide.price_ages import STALE_MONTHS, month_of

if TYPE_CHECKING:
    from tokcast.models.guide.prices import Price

_ROUGH_HOLDS_MONTHS = 1


def is_rough(price: "Price") -> bool:
    """By its source's own account."""
    return not price.verified or "approximate" in price.source


def doubts(prices: Sequence["Price"], devices: Mapping[str, Device]) -> dict["Price", str]:
    """A sentence for each doubtful price. Prices are judged by each other, and never by today's date."""
    newest = max((month_of(price.date) for price in prices if price.date), default=0)
    found = {}
    for price in prices:
        behind = newest - month_of(price.date) if price.date else 0
        if behind > (_ROUGH_HOLDS_MONTHS if is_rough(price) else STALE_MONTHS):
            found[price] = f"Its price is doubtful: it is {behind} months older than the others."
    return found
