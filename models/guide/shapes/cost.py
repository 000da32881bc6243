"""The fields that price a machine, and what it costs."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field

from tokcast.models.guide.prices import Condition, Origin, PriceKind, What
from tokcast.models.guide.shapes.common import MAX_PRICES_CHARS, Currency, Question
from tokcast.models.request import lowered


class Priced(Question):
    currency: Currency = Field("USD", description="Only prices in this currency count: none is converted.")
    condition: Annotated[Condition | None, BeforeValidator(lowered)] = Field(
        None, description="Only new, or only used prices. Default: the cheaper."
    )
    prices: str | None = Field(
        None,
        max_length=MAX_PRICES_CHARS,
        description="Your own prices: `RTX 3090=750 used 2026-12 https://shop.example/a; M4 Max 64GB=2699`.",
    )


@dataclass
class Cost:
    """`amount` is `count` times `unit_amount`, plus the PC and the RAM where the request prices them."""

    amount: float
    currency: str
    kind: PriceKind
    date: str | None
    condition: Condition | None
    what: What
    count: int
    unit_amount: float
    pc_amount: float | None
    ram_amount: float | None
    product: str
    url: str | None
    source: str
    origin: Origin
    in_stock: bool
    verified: bool
    label: str  # "used card, street price, 2026-11"
