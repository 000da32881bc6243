"""Prices in words: a price's label, what an answer should say of its prices, and their credits."""

from collections.abc import Iterable

from tokcast.models.answer import Caveat
from tokcast.models.guide.cost.parts import PARTS_DATE
from tokcast.models.guide.cost.rentals import rentals
from tokcast.models.guide.price_ages import LAUNCH_HOLDS_MONTHS, STALE_MONTHS, age_in_words, age_months
from tokcast.models.guide.prices import Price, PriceBook, money
from tokcast.models.guide.shapes.cost import USD_PER_KWH, Cost, Costed, Priced
from tokcast.models.names.text import worded

_DOLLAR_SIZED, _MOST_PER_KWH = ("USD", "EUR", "GBP", "CHF", "CAD", "AUD"), 3


def cost(
    price: Price,
    count: int,
    pc_amount: float | None = None,
    ram_amount: float | None = None,
    estimated: bool = False,
) -> Cost:
    months = age_months(price.date)
    thing = "whole machine" if price.what == "machine" else "card" if count == 1 else "cards"
    words = [f"{price.condition or ''} {thing}".strip(), f"{price.kind} price"]
    words += ["still on sale"] * (price.on_sale and price.kind == "launch")
    words += ["undated" if months is None else f"{price.date} ({age_in_words(months)})"]
    words += ["out of stock"] * (not price.in_stock) + ["unverified"] * (not price.verified)
    words += ["doubtful"] * bool(price.doubt)
    return Cost(
        amount=round(price.amount * count + (pc_amount or 0) + (ram_amount or 0), 2),
        currency=price.currency,
        kind=price.kind,
        date=price.date,
        condition=price.condition,
        what=price.what,
        count=count,
        unit_amount=price.amount,
        pc_amount=pc_amount,
        ram_amount=ram_amount,
        product=price.product,
        url=price.url,
        source=price.source,
        origin=price.origin,
        in_stock=price.in_stock,
        verified=price.verified,
        label=", ".join(words),
        age_months=months,
        stale=(months or 0) > (STALE_MONTHS if price.kind == "street" else LAUNCH_HOLDS_MONTHS),
        doubt=price.doubt,
        on_sale=price.on_sale,
        estimated=estimated,
    )


def _shipped_date(book: PriceBook) -> str | None:
    return max(
        (price.date for price in book.prices if price.origin == "shipped" and price.date), default=None
    )


def no_prices_reason(book: PriceBook, ask: Priced) -> str | None:
    """One sentence, where the currency is why nothing has a price."""
    if ask.currency in book.currencies:
        return None
    others = f"ask in {worded(book.currencies)}, or " if book.currencies else ""
    return f"No price is in {ask.currency}, and none is converted: {others}give your own with `prices`."


def price_notes(book: PriceBook, ask: Priced, shown: Iterable[Cost | None]) -> list[str]:
    """What an answer that shows these prices should say of them. Warnings are of the type `Caveat`."""
    costs = [each for each in shown if each]
    notes: list[str] = []
    date = _shipped_date(book)
    if (months := age_months(date) or 0) > STALE_MONTHS and any(each.origin == "shipped" for each in costs):
        age = f"the newest are from {date}, and so {age_in_words(months)}"
        notes.append(
            Caveat(f"The shipped prices are stale: {age}. Check them, or give your own with `prices`.")
        )
    if any(each.on_sale and each.kind == "launch" for each in costs):
        notes.append("A recent machine with no successor is taken to be on sale still at its launch price.")
    if isinstance(ask, Costed) and costs:
        notes += _system_notes(ask, costs)
    return notes


def _system_notes(ask: Costed, costs: list[Cost]) -> list[str]:
    notes: list[str] = []
    cards = [each for each in costs if each.what == "card"]
    is_usd = ask.currency == "USD"
    if cards and ask.pc_price is None and not ask.whole_system:
        how = "`whole_system` or `pc_price`" if is_usd else "`pc_price`"
        notes.append(f"A card's price leaves out the PC around it. {how} counts that against the budget.")
    if cards and is_usd and (ask.pc_price is None or any(each.estimated for each in cards)):
        notes.append(
            f"The PC and the RAM around a card are estimates, from a few US prices of about {PARTS_DATE}. "
            "`pc_price` and `ram_price_per_gb` replace them."
        )
    if ask.whole_system and any(each.pc_amount is None and each.on_sale for each in cards):
        why = "There is no estimate for a laptop or for a server that takes modules"
        if not is_usd:
            why = f"There is no estimate for a PC or its RAM in {ask.currency}"
        notes.append(Caveat(f"{why}, so the price leaves that out. Give `pc_price` to count it."))
    if ask.electricity_price is None:
        assumed = (
            f"is taken to cost {money(USD_PER_KWH, 'USD')} a kWh"
            if is_usd
            else f"has no price in {ask.currency}"
        )
        notes.append(f"Electricity {assumed}: give yours with `electricity_price`.")
    elif ask.currency in _DOLLAR_SIZED and ask.electricity_price > _MOST_PER_KWH:
        given = money(ask.electricity_price, ask.currency)
        notes.append(
            Caveat(f"Electricity at {given} a kWh is used as given. If that is cents, divide by 100.")
        )
    return notes


def price_credits(shown: Iterable[Cost | None], running: bool = True) -> list[str]:
    """Whose figures these are. `running` is for an answer that shows running costs."""
    costs = [each for each in shown if each]
    credits = []
    if dates := sorted({c.date[:7] for c in costs if c.origin == "shipped" and c.date and c.on_sale}):
        span = dates[0] if len(dates) == 1 else f"{dates[0]} to {dates[-1]}"
        credits.append(f"Prices: US shops and price trackers, {span}.")
    if running and costs:
        newest = max(offer.date for offers in rentals().values() for offer in offers)
        credits.append(
            "Power: geerlingguy/ai-benchmarks (MIT), 2025-12, the ML.ENERGY leaderboard, 2026-02, and others."
        )
        if any(each.currency == "USD" for each in costs):
            credits.append(f"Rentals: toolshedlabs-hash/gpu-price-feed (MIT), {newest[:7]}.")
    return credits
