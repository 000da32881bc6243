"""Which shipped street prices are too far from their neighbours', or too far behind the rest, to trust.

Prices are judged by each other and never by today's date, so a ranking does not change as they all age.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.guide.price_ages import STALE_MONTHS, month_of
from tokcast.models.names.text import worded

if TYPE_CHECKING:
    from tokcast.models.guide.prices import Price

# All of these are judgements. docs/prices.md lists what they flag.
_NEIGHBOURS, _LEAST_NEIGHBOURS = 5, 3
_MODERN_YEAR = 2020  # older cards sell as surplus, at prices that do not follow their specifications
_NEW_PREMIUM = 1.1
_MARGIN, _ROUGH_MARGIN = 1.5, 1.25  # times cheaper than every neighbour
_DEAR_MARGIN = 2  # wider, since workstation cards and old stock do sell dear
_ROUGH_HOLDS_MONTHS = 1


class _Card(NamedTuple):
    price: "Price"
    has_cuda: bool  # which sells at a premium
    logs: tuple[float, ...]  # of bandwidth, memory and arithmetic rate

    @property
    def worth(self) -> float:
        """Over the shipped cards, price grows about as the square root of the three's product."""
        return math.exp(sum(self.logs) / 2) * (_NEW_PREMIUM if self.price.condition == "new" else 1)


def _is_rough(price: "Price") -> bool:
    """By its source's own account."""
    return not price.verified or "approximate" in price.source


def _card(price: "Price", device: Device | None) -> _Card | None:
    if not (price.what == "card" and device and device.bandwidth_gbs and device.fp16_tflops):
        return None
    if (device.release_year or _MODERN_YEAR) < _MODERN_YEAR:
        return None
    logs = tuple(map(math.log, (device.bandwidth_gbs, price.memory_gb, device.fp16_tflops)))
    return _Card(price, device.vendor == "NVIDIA", logs)


def _off_neighbours(card: _Card, firm: Sequence[_Card]) -> str | None:
    price = card.price
    others = [c for c in firm if c.has_cuda == card.has_cuda and c.price.currency == price.currency]
    others = [c for c in others if c.price.device != price.device]
    nearest = sorted(others, key=lambda other: math.dist(other.logs, card.logs))[:_NEIGHBOURS]
    ratios = [price.amount / card.worth / (other.price.amount / other.worth) for other in nearest]
    margin = _ROUGH_MARGIN if _is_rough(price) else _MARGIN
    if len(ratios) < _LEAST_NEIGHBOURS or (max(ratios) * margin > 1 and min(ratios) < _DEAR_MARGIN):
        return None
    ratio = median(ratios)
    gap = f"{round(abs(1 - ratio) * 10) * 10}% {'below' if ratio < 1 else 'above'}"
    return f"about {gap} what similar cards' prices suggest"


def doubts(prices: Sequence["Price"], devices: Mapping[str, Device]) -> dict["Price", str]:
    """A sentence for each doubtful price."""
    newest = max((month_of(price.date) for price in prices if price.date), default=0)
    behind = {price: newest - month_of(price.date) if price.date else 0 for price in prices}
    cards = {price: card for price in prices if (card := _card(price, devices.get(price.device)))}
    firm = [card for price, card in cards.items() if not _is_rough(price) and behind[price] <= STALE_MONTHS]
    found = {}
    for price in prices:
        faults = [_off_neighbours(cards[price], firm)] if price in cards else []
        if behind[price] > (_ROUGH_HOLDS_MONTHS if _is_rough(price) else STALE_MONTHS):
            faults.append(f"{behind[price]} months older than the newest prices")
        if any(faults):
            mark = ["approximate" if price.verified else "unconfirmed"] * _is_rough(price)
            found[price] = f"Its price is doubtful: it is {worded([*mark, *filter(None, faults)], 'and')}."
    return found
