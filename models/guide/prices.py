"""Dated prices of cards and machines, and the choice of the one that counts."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Literal, cast

from tokcast._released import serve_old_names
from tokcast.models.catalogue import DATA_DIR, Device, shipped_catalogue
from tokcast.models.guide.price_ages import LAUNCH_HOLDS_MONTHS, STALE_MONTHS, month_of
from tokcast.models.guide.price_doubts import doubts
from tokcast.models.work import checkpoint

PriceKind = Literal["street", "launch"]
Condition = Literal["new", "used"]
What = Literal["card", "machine"]
Origin = Literal["shipped", "operator", "page"]

MAX_LINK_CHARS = 2000
_LINK = re.compile(r"https?://[^\s/?#\\<>\"]+(?:[/?#][^\s\\<>\"]*)?", re.IGNORECASE | re.ASCII)
_ORIGINS = ("shipped", "operator", "page")  # a later one overrides an earlier one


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

    @property
    def on_sale(self) -> bool:
        """Whether it is ranked as today's price. Only a `PriceBook` can say so of a launch price."""
        return self.kind == "street"

    @property
    def doubt(self) -> str | None:
        """Why it should win nothing, as a sentence. Only a `PriceBook` doubts, and only shipped prices."""
        return None


@dataclass(frozen=True)
class _StillListed(Price):
    @property
    def on_sale(self) -> bool:
        return True


@dataclass(frozen=True)
class _Doubted(Price):
    reason: str = ""

    @property
    def doubt(self) -> str:
        return self.reason


@lru_cache(maxsize=4)
def _doubted(shipped: tuple[Price, ...]) -> dict[Price, Price]:
    found = doubts(shipped, shipped_catalogue().devices)
    return {price: _Doubted(**vars(price), reason=reason) for price, reason in found.items()}


def _still_listed(prices: Sequence[Price]) -> dict[Price, Price]:
    """Machines whose launch price stands: it is recent, with no successor and no rise in its line since."""

    def line(price: Price) -> tuple[str, str]:
        return price.product.partition(" (")[0] or price.device, price.currency

    dated = [price for price in prices if price.date]
    newest = dict.fromkeys(_ORIGINS, 0)  # a caller's dates take no shipped machine off sale
    for price in dated:
        for origin in _ORIGINS[_ORIGINS.index(price.origin) :]:
            newest[origin] = max(newest[origin], _month(price))
    lines: dict[tuple[str, str], list[Price]] = defaultdict(list)
    for price in dated:
        if price.what == "machine":
            lines[line(price)].append(price)

    def stands(price: Price) -> bool:
        checkpoint()
        if not price.verified or newest[price.origin] - _month(price) > LAUNCH_HOLDS_MONTHS:
            return False
        kin = [other for other in lines[line(price)] if other.origin == price.origin]
        launches = [other for other in kin if other.kind == "launch"]
        if any(_month(other) - _month(price) > STALE_MONTHS for other in launches):
            return False
        listed = {(p.device, p.memory_gb, p.product): p.amount for p in launches if p.date == price.date}
        since = (other for other in kin if other.kind == "street" and _month(other) >= _month(price))
        return all(p.amount <= listed.get((p.device, p.memory_gb, p.product), p.amount) for p in since)

    launched = (price for price in dated if price.what == "machine" and price.kind == "launch")
    return {price: _StillListed(**vars(price)) for price in launched if stands(price)}


class PriceBook:
    """Every known price. Currencies stand side by side and are never converted."""

    def __init__(self, prices: Iterable[Price] = (), given: Iterable[Price] = ()) -> None:
        self.prices = tuple(prices)
        self.given = tuple(given)  # those of `prices` that came with the question

    def extended(self, prices: Iterable[Price]) -> "PriceBook":
        return PriceBook([*self.prices, *prices], self.given)

    def with_given(self, prices: Sequence[Price]) -> "PriceBook":
        """Prices for one question, which is asked in their currency unless it names another."""
        return PriceBook([*self.prices, *prices], [*self.given, *prices])

    @cached_property
    def _quotes(self) -> dict[tuple[str, str], dict[float, list[Price]]]:
        shipped = tuple(p for p in self.prices if p.origin == "shipped" and p.kind == "street")
        judged = _doubted(shipped) | _still_listed(self.prices)
        quotes: dict[tuple[str, str], dict[float, list[Price]]] = defaultdict(dict)
        for price in self.prices:
            sizes = quotes[price.device, price.currency]
            sizes.setdefault(price.memory_gb, []).append(judged.get(price, price))
        return quotes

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
    last_seen: dict[tuple[str | None, str, str], Price] = {}  # of each product
    for price in sorted(quotes, key=_recency):
        if _standing(price) == standing:
            last_seen[price.condition, price.what, price.product] = price
    latest = {(p.condition, p.what, p.in_stock): p for p in sorted(last_seen.values(), key=_recency)}
    newest = max(map(_month, latest.values()))
    fresh = [price for price in latest.values() if not price.date or newest - _month(price) <= STALE_MONTHS]
    return min(fresh, key=lambda price: (not price.in_stock, price.doubt is not None, price.amount))


def _recency(price: Price) -> tuple[str, bool, float]:
    return price.date or "", price.in_stock, -price.amount


def _standing(price: Price) -> tuple[bool, int, bool]:
    return price.on_sale, _ORIGINS.index(price.origin), price.kind == "street"


def _month(price: Price) -> int:
    return month_of(price.date) if price.date else 0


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
