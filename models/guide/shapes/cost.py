"""The fields that price a machine, and what it costs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from tokcast.models.errors import InputError
from tokcast.models.guide.amounts import read_money, read_rate
from tokcast.models.guide.prices import Condition, Origin, PriceKind, What
from tokcast.models.guide.shapes.common import MAX_PRICES_CHARS, Currency, Question
from tokcast.models.request import bounded, lowered

USD_PER_KWH = 0.18  # an assumption, near what a home in the US pays
HOURS_PER_DAY = 4  # an assumption

_READERS = {
    "budget": read_money,
    "pc_price": read_money,
    "ram_price_per_gb": read_rate,
    "electricity_price": read_rate,
}
_NUMBER = re.compile(r"[-+]?[\d_]*+\.?\d*+(e[-+]?\d+)?|\D*", re.IGNORECASE)  # or none: validation says so
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def _written(name: str, text: str, currency: str | None) -> tuple[float | str, str | None]:
    is_number = _NUMBER.fullmatch(text)
    if is_number and not _THOUSANDS.fullmatch(text):
        return text, None
    try:
        return _READERS[name](text, currency)
    except InputError as error:
        if is_number:  # such as 333.333 dollars
            return text, None
        raise InputError(name, error.problems[0].message) from None


class Priced(Question):
    currency: Currency = Field(
        "USD",
        description="Only prices in this currency count: none is converted. "
        "Default: that of your own prices, else USD.",
    )
    condition: Annotated[Condition | None, BeforeValidator(lowered)] = Field(
        None, description="Only new, or only used prices. Default: the cheaper."
    )
    prices: str | None = Field(
        None,
        max_length=MAX_PRICES_CHARS,
        description="Your own prices: `RTX 3090=750 used 2026-12 https://shop.example/a; M4 Max 64GB=2699`.",
    )


class Costed(Priced):
    """What the rest of the machine costs, and what running it does."""

    whole_system: bool = Field(
        False, description="Count the PC and the RAM around a card against the budget, at estimated prices."
    )
    pc_price: float | None = bounded(
        0, 1e12, "The cost of the PC around a card, to count against the budget in place of the estimate."
    )
    ram_price_per_gb: float | None = bounded(
        0, 1e9, "The cost of host RAM, to count what an offload needs in place of the estimate."
    )
    electricity_price: float | None = bounded(
        0, 1e9, f"The price of a kWh, in `currency`. Default: {USD_PER_KWH} in USD, and none in others."
    )
    hours_per_day: float | None = bounded(
        0, 24, f"Hours under load each day, for the running cost. Default {HOURS_PER_DAY}."
    )

    @model_validator(mode="before")
    @classmethod
    def _amounts_as_written(cls, given: Any) -> Any:
        """`1.500` and `1 500 €` are 1,500, and a sign stands in for `currency`."""
        if not isinstance(given, Mapping):
            return given
        fields = dict(given)
        for name in _READERS:
            text, stated = fields.get(name), fields.get("currency")
            if name in cls.model_fields and isinstance(text, str):
                currency = stated.strip().upper() if isinstance(stated, str) else None
                fields[name], named = _written(name, text.strip(), currency)
                if named and not stated:
                    fields["currency"] = named
        return fields


@dataclass
class Cost:
    """`amount` is `count` times `unit_amount`, plus the PC and the RAM where the request counts them."""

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
    label: str  # "used card, street price, 2026-11 (1 month old)"
    age_months: int | None = None  # calendar months; null where it has no date
    stale: bool = False  # old enough to have moved
    doubt: str | None = None  # why it wins nothing, as a sentence
    on_sale: bool = True  # false for a launch price that no longer stands
    estimated: bool = False  # `pc_amount` or `ram_amount` is an estimate


@dataclass
class Part:
    name: str  # "PC with a 650 W power supply"
    amount: float
    estimate: bool


@dataclass
class SystemCost:
    """All that a buyer who has nothing must buy. `amount` is the sum of `parts`, and leaves out `missing`."""

    amount: float
    currency: str
    parts: list[Part]
    estimated: bool
    missing: list[str] = field(default_factory=list)  # "a PC": what has no price in this currency


@dataclass
class Rental:
    """Renting the same cards, or else the cheapest that hold the model."""

    name: str  # "2x RTX 3090"
    device: str
    count: int
    same_device: bool
    provider: str
    kind: str  # on-demand or marketplace
    price_per_hour: float  # for all of them, in US dollars
    date: str
    age_months: int
    break_even_hours: float | None  # of use, net of electricity; null where buying never pays
    break_even_months: float | None  # at `hours_per_day`
    summary: str


@dataclass
class RunningCost:
    """The whole machine's draw at the wall. Money is null where electricity has no price."""

    load_w: float
    load_low_w: float
    load_high_w: float
    idle_w: float
    basis: Literal["measured", "estimated"]  # whether this device's own draw was measured
    roughness: str  # a sentence on what the figures rest on
    kwh_per_million_tokens: float | None  # generated, over the whole batch, without prompts
    cost_per_million_tokens: float | None
    hours_per_day: float
    kwh_per_month: float  # under load for those hours, and off for the rest
    cost_per_month: float | None
    idle_cost_per_month: float | None  # what leaving it on for the rest adds
    electricity_price: float | None
    currency: str
    rental: Rental | None  # null with no price, no like rental, or a currency other than USD
    summary: str
