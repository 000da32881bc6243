"""What a machine costs in electricity, and after how many hours it beats renting."""

import math

from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.explain import Predicted
from tokcast.models.guide.cost.power import Draw, draw, group_of
from tokcast.models.guide.cost.rentals import like_rental
from tokcast.models.guide.price_ages import age_months
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes.cost import HOURS_PER_DAY, USD_PER_KWH, Costed, Rental, RunningCost
from tokcast.models.guide.terms import rig_name

_DAYS_IN_MONTH = 365.25 / 12
_LIFE_YEARS = 10  # past this, a break-even is no promise
_RESTS_ON = {
    "card": "This device's draw is estimated from its rating and other cards' peaks at the wall",
    "datacenter": "This device's draw is estimated from its rating and two datacenter GPUs' means",
    "mac": "This Mac's draw is estimated from its GPU cores and two other Macs' peaks at the wall",
    "chip": "This machine's draw is estimated from its chip's rating and other machines' peaks at the wall",
}


def _figures(value: float, digits: int = 2) -> float:
    """Rounded to as many significant figures as it deserves."""
    return float(round(value, digits - 1 - math.floor(math.log10(value)))) if value > 0 else 0.0


def _roughness(device: Device, drawn: Draw, waits: bool) -> str:
    rests = (
        "This device's draw was measured on other models" if drawn.measured else _RESTS_ON[group_of(device)]
    )
    judged = ", and what a waiting card draws is a judgement" if waits else ""
    return f"{rests}{judged}: expect {_figures(drawn.low_w):,.0f} to {_figures(drawn.high_w):,.0f} W."


def _verdict(amount: float, hours: float | None, months: float | None, hours_per_day: float) -> str:
    if hours is None:
        return "which is no more than this machine's electricity, so buying never pays for itself"
    pays = f"so {money(round(amount), 'USD')} pays for itself after about {_figures(hours):,.0f} hours"
    if months is None:
        return pays
    if months > 12 * _LIFE_YEARS:
        return (
            f"{pays}: at {hours_per_day:g} h a day that is over {_LIFE_YEARS} years, and renting is cheaper"
        )
    in_months = f"{max(months, 1):.0f} month{'s' * (months >= 1.5)}"
    span = f"{months / 12:.0f} years" if months >= 24 else in_months
    return f"{pays}, or {span} at {hours_per_day:g} h a day"


def _rental(
    device: Device, predicted: Predicted, amount: float, own_usd_per_hour: float, hours_per_day: float
) -> Rental | None:
    fit = predicted.fit
    offloads = fit.verdict == "offload"
    needed_gib = fit.required_gib + fit.host_gib * offloads
    if not (rented := like_rental(device, predicted.resolved.device_count, needed_gib)):
        return None
    offer, saved = rented.offer, rented.usd_per_hour - own_usd_per_hour
    hours = amount / saved if saved > 0 else None
    months = _figures(hours / hours_per_day / _DAYS_IN_MONTH) if hours and hours_per_day else None
    hours = None if hours is None else _figures(hours, 3)
    name = rig_name(shipped_catalogue().devices[offer.device], None, rented.count)
    is_same = offer.device == device.id
    cheapest = "card that holds" if rented.count == 1 else f"{rented.count} cards that hold"
    what = (
        f"{'the ' * (rented.count == 1)}{name}" if is_same else f"the cheapest {cheapest} the model, {name},"
    )
    rate = f"{money(round(rented.usd_per_hour, 2), 'USD')} an hour ({offer.provider}, {offer.date[:7]})"
    summary = f"Renting {what} costs {rate}, {_verdict(amount, hours, months, hours_per_day)}."
    if offloads and is_same:
        summary += " That assumes a rental with the RAM for the offload."
    elif offloads:
        summary += " That rental needs no offload, so it would be faster."
    return Rental(
        name=name,
        device=offer.device,
        count=rented.count,
        same_device=is_same,
        provider=offer.provider,
        kind=offer.kind,
        price_per_hour=rented.usd_per_hour,
        date=offer.date,
        age_months=age_months(offer.date) or 0,
        break_even_hours=hours,
        break_even_months=months,
        summary=summary,
    )


def running_cost(
    ask: Costed, device: Device, predicted: Predicted, amount: float | None
) -> RunningCost | None:
    """`amount` is what the purchase costs. None where the device has neither readings nor a rating."""
    resolved, speed = predicted.resolved, predicted.decode_total_tps
    in_turn = resolved.device_count > 1 and resolved.split in ("layer", "pipeline", "rpc")
    offloads = predicted.fit.verdict == "offload" and device.kind == "discrete"
    if not (drawn := draw(device, resolved.device_count, in_turn, offloads, ask.power_limit_w)):
        return None
    per_kwh = ask.electricity_price
    if per_kwh is None and ask.currency == "USD":
        per_kwh = USD_PER_KWH
    hours = HOURS_PER_DAY if ask.hours_per_day is None else ask.hours_per_day
    load_w, idle_w = round(drawn.load_w), round(drawn.idle_w)
    month_kwh = load_w / 1000 * hours * _DAYS_IN_MONTH
    million_kwh = load_w / speed.value / 3.6 if speed else None  # a kWh is 3.6 MJ

    def priced(kwh: float | None) -> float | None:
        return None if kwh is None or per_kwh is None else _figures(kwh * per_kwh, 3)

    month = priced(month_kwh)
    monthly = f"{month_kwh:,.0f} kWh"
    if month is not None:
        monthly = money(_figures(month) if month < 1 else round(month), ask.currency)
    rental = None
    if amount is not None and per_kwh is not None and ask.currency == "USD":
        rental = _rental(device, predicted, amount, load_w / 1000 * per_kwh, hours)
    return RunningCost(
        load_w=load_w,
        load_low_w=round(drawn.low_w),
        load_high_w=round(drawn.high_w),
        idle_w=idle_w,
        basis="measured" if drawn.measured else "estimated",
        roughness=_roughness(device, drawn, in_turn or offloads),
        kwh_per_million_tokens=million_kwh and _figures(million_kwh, 3),
        cost_per_million_tokens=priced(million_kwh),
        hours_per_day=hours,
        kwh_per_month=_figures(month_kwh, 3),
        cost_per_month=month,
        idle_cost_per_month=priced(idle_w / 1000 * (24 - hours) * _DAYS_IN_MONTH),
        electricity_price=per_kwh,
        currency=ask.currency,
        rental=rental,
        summary=f"It draws about {_figures(load_w):,.0f} W in use: {monthly} a month at {hours:g} h a day.",
    )
