"""Dated prices of cards and machines, and the choice of the one that counts."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, cast

from tokcast._released import serve_old_names
from tokcast.models.catalogue import DATA_DIR, Device

PriceKind = Literal["street", "launch"]
Condition = Literal["new", "used"]
What = Literal["card", "machine"]
Origin = Literal["shipped", "operator", "page"]

MAX_LINK_CHARS = 2000
_LINK = re.compile(r"https?://[^\s/?#\\<>\"]+(?:[/?#][^\s\\<>\"]*)?", re.IGNORECASE | re.ASCII)
_ORIGINS = ("shipped", "operator", "page")  # a later one overrides an earlier one
_STALE_MONTHS = 3


def is_shop_link(text: str) -> bool:
    return len(text) <= MAX_LINK_CHARS and text.isprintable() and bool(_LINK.fullmatch(text))


def sold_as(device: Device) -> What:
    return "card" if device.kind == "discrete" else "machine"


@dataclass(frozen=True)
class Price:
    """What one card, or one machine with `memory_gb`, costs. Every field is a plain JSON value."""

    device: str  # catalogue id
    memory_gb: float
    amount: float
    currency: str = "USD"
    kind: PriceKind = "street"
    date: str | None = None  # 2026, 2026-11 or 2026-11-20
    condition: Condition | None = None
    what: What = "card"
    product: str = ""
    url: str | None = None  # a shop, over http or https
    source: str = ""
    in_stock: bool = True
    verified: bool = True
    origin: Origin = "operator"

    def __post_init__(self) -> None:
        if self.url is not None and not is_shop_link(self.url):
            raise ValueError("A shop link must be an http or https address.")


class PriceBook:
    """Every known price. Currencies stand side by side and are never converted."""

    def __init__(self, prices: Iterable[Price] = ()) -> None:
        self.prices = tuple(prices)
        self._quotes: dict[tuple[str, str], dict[float, list[Price]]] = defaultdict(dict)
        for price in self.prices:
            self._quotes[price.device, price.currency].setdefault(price.memory_gb, []).append(price)

    def extended(self, prices: Iterable[Price]) -> "PriceBook":
        return PriceBook([*self.prices, *prices])

    @cached_property
    def version(self) -> str:
        """Changes whenever any price does."""
        return hashlib.sha256(repr(self.prices).encode()).hexdigest()[:12]

    @cached_property
    def currencies(self) -> list[str]:
        return sorted({price.currency for price in self.prices})

    def sizes_gb(self, device: Device, currency: str) -> list[float]:
        """The sizes that the catalogue lists, and any other that has a price."""
        return sorted({*device.memory_gb, *self._quotes.get((device.id, currency), ())})

    def quotes(self, device: Device, memory_gb: float, currency: str) -> list[Price]:
        """Every price of this size. Where there is none, the catalogue's launch price."""
        if found := self._quotes.get((device.id, currency), {}).get(memory_gb):
            return found
        if currency != "USD" or not device.launch_price_usd or device.memory_gb != (memory_gb,):
            return []
        launch = Price(
            device.id,
            memory_gb,
            device.launch_price_usd,
            kind="launch",
            date=str(device.release_year) if device.release_year else None,
            condition="new",
            what=sold_as(device),
            product=device.name,
            verified=False,
            origin="shipped",
        )
        return [launch]


def best_price(quotes: Sequence[Price], condition: Condition | None = None) -> Price | None:
    """Street before launch, own before shipped, and then the cheaper of the latest new and used prices."""
    quotes = [price for price in quotes if condition in (None, price.condition)]
    if len(quotes) < 2:
        return quotes[0] if quotes else None
    standing = max(map(_standing, quotes))
    latest: dict[tuple[str | None, str], Price] = {}
    for price in sorted(quotes, key=lambda price: (price.date or "", price.in_stock, -price.amount)):
        if _standing(price) == standing:
            latest[price.condition, price.what] = price
    newest = max(map(_month, latest.values()))
    fresh = [price for price in latest.values() if not price.date or newest - _month(price) <= _STALE_MONTHS]
    return min(fresh, key=lambda price: (not price.in_stock, price.amount))


def _standing(price: Price) -> tuple[bool, int]:
    return price.kind == "street", _ORIGINS.index(price.origin)


def _month(price: Price) -> int:
    return int(price.date[:4]) * 12 + int(price.date[5:7] or 1) if price.date else 0


def money(amount: float, currency: str) -> str:
    """`$1,455`, `$459.99` or `1,200 EUR`."""
    figure = f"{amount:,.2f}".removesuffix(".00")
    return f"${figure}" if currency == "USD" else f"{figure} {currency}"


@cache
def shipped_prices() -> PriceBook:
    """Their sources are credits and not shops, so shipped prices have no link."""
    with (DATA_DIR / "prices.csv").open(encoding="utf-8", newline="") as file:
        return PriceBook(
            Price(
                row["device_id"],
                float(row["memory_gb"]),
                float(row["price_usd"]),
                kind=cast(PriceKind, row["kind"]),
                date=row["date"],
                condition=cast(Condition, row["condition"]),
                what=cast(What, row["what"]),
                product=row["product"],
                source=row["source"],
                in_stock=row["in_stock"] != "no",
                verified=row["basis"] != "unverified",
                origin="shipped",
            )
            for row in csv.DictReader(file)
        )


serve_old_names(__name__)
