"""The cells about money, and the chart of price against speed."""

from collections.abc import Sequence

from tokcast.app.publish.cells import DECODE, floor_rule, rounded
from tokcast.app.publish.charts import Axis, Kind, Mark, Plot
from tokcast.app.publish.report import Cell, Datum
from tokcast.app.publish.words import counted
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Cost, RunningCost, SystemCost

ESTIMATE = "~: includes an estimate."

_LEAST_LOG_RATIO, _LEAST_STEEP_RATIO = 1.5, 6  # of prices and of speeds, for a log scale


def whole(amount: float, currency: str, is_estimate: bool = False) -> str:
    """An estimate is to the nearest ten, as the guide's sentences give it."""
    return "~" * is_estimate + money(round(amount, -1 if is_estimate and amount >= 100 else 0), currency)


def price_cell(price: Cost | None, currency: str, absent: str = "") -> Cell:
    return Cell(
        "Price",
        whole(price.amount, currency, price.estimated) if price else absent,
        {f"price_{currency.lower()}": round(price.amount, 2) if price else None},
        legend=ESTIMATE if price and price.estimated else "",
        link=price.url if price else None,
    )


def _terms(price: Cost) -> tuple[str, str]:
    """In an article, which is read later, and at a terminal."""
    kind = price.condition or "" if price.kind == "street" else "list" if price.on_sale else "launch"
    months = price.age_months
    if months is None:
        dated = age = price.date or "undated"
    else:
        age = f"{months} mo" if months < 24 else f"{months // 12} yr"
        dated = f"{price.date} ({counted(months, 'month')} old)" if price.stale else f"{price.date}"
    return ", ".join(filter(None, [kind, dated])), ", ".join(filter(None, [kind, age]))


def priced_as(price: Cost) -> str:
    return _terms(price)[0]


def terms_cell(price: Cost | None, spare: int = 0) -> Cell:
    names = ("kind", "condition", "date", "age_months", "in_stock", "estimated", "source", "url")
    data: dict[str, Datum] = {f"price_{name}": getattr(price, name) if price else None for name in names}
    text, brief = _terms(price) if price else ("", "")
    return Cell("Priced", text, data, is_figure=False, spare=spare, brief=brief)


def system_cell(system: SystemCost | None, price: Cost | None, currency: str, is_shown: bool) -> Cell:
    known = system if system and price and not system.missing else None
    data: dict[str, Datum] = {
        f"whole_system_{currency.lower()}": round(known.amount, 2) if known else None,
        "whole_system_estimated": known.estimated if known else None,
    }
    text = whole(known.amount, currency, known.estimated) if known and is_shown else ""
    legend = "System adds the PC and the RAM around a card."
    return Cell("System", text, data, legend=f"{legend}\n{ESTIMATE}" if "~" in text else legend * bool(text))


def adds_to_price(system: SystemCost | None, price: Cost | None) -> bool:
    return bool(system and price and not system.missing and round(system.amount) != round(price.amount))


def running_cell(running: RunningCost | None, currency: str, is_shown: bool = True) -> Cell:
    unit, rental = currency.lower(), running.rental if running else None
    data: dict[str, Datum] = {
        "load_w": rounded(running.load_w) if running else None,
        "idle_w": rounded(running.idle_w) if running else None,
        "power_basis": running.basis if running else None,
        "energy_kwh_per_million_tokens": rounded(running.kwh_per_million_tokens) if running else None,
        f"electricity_{unit}_per_million_tokens": rounded(running.cost_per_million_tokens)
        if running
        else None,
        f"electricity_{unit}_per_month": rounded(running.cost_per_month) if running else None,
        "hours_per_day": running.hours_per_day if running else None,
        "rental": f"{rental.name}, {rental.provider}, {rental.date}" if rental else None,
        "rental_usd_per_hour": rental.price_per_hour if rental else None,
        "break_even_hours": rounded(rental.break_even_hours) if rental else None,
    }
    text = f"{round(running.load_w, -1):,.0f}" if running and is_shown else ""
    return Cell("Watts", text, data, spare=4, legend="Watts: the whole machine under load, roughly.")


def price_chart(
    table: str,
    marks: Sequence[Mark],
    currency: str,
    floor_tps: float | None,
    key: Sequence[tuple[Kind, str]],
    title: str = "Price",
    note: str = "",
) -> Plot:
    prices = [mark.x for mark in marks]
    is_log = bool(prices) and min(prices) > 0 and max(prices) / min(prices) > _LEAST_LOG_RATIO

    def say(amount: float) -> str:
        return whole(amount, currency)

    across = Axis(title + ", on a log scale" * is_log, say, say, is_log)
    speeds = [mark.estimate.value for mark in marks if mark.estimate]
    is_steep = bool(speeds) and max(speeds) > _LEAST_STEEP_RATIO * min(speeds)
    up = Axis("Decode, on a log scale, tok/s", DECODE.say, DECODE.tick, True) if is_steep else DECODE
    return Plot(table, across, up, marks=marks, y_rule=floor_rule(floor_tps), key=key, note=note)
