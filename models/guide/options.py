"""An offer as a reader sees it: its price in words, what that leaves out, and what to beware of."""

from tokcast.models.guide.prices import Price
from tokcast.models.guide.search import Tried
from tokcast.models.guide.shapes import Cost, Option, RecommendRequest
from tokcast.models.guide.terms import floors, marginal_floors, rig_name


def cost(price: Price, count: int, pc_amount: float | None = None, ram_amount: float | None = None) -> Cost:
    thing = "whole machine" if price.what == "machine" else "card" if count == 1 else "cards"
    words = [f"{price.condition or ''} {thing}".strip(), f"{price.kind} price", price.date or "undated"]
    words += ["out of stock"] * (not price.in_stock) + ["unverified"] * (not price.verified)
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
    )


def _not_included(item: Tried) -> list[str]:
    offer, missing = item.offer, []
    is_card = offer.price.what == "card" if offer.price else offer.device.kind == "discrete"
    if is_card and item.pc_amount is None:
        if offer.device.segment == "laptop":
            missing.append("the laptop around it")
        else:
            host = "a server" if offer.device.segment == "datacenter" else "a PC"
            missing.append(f"{host} with {offer.units} free slots" if offer.units > 1 else host)
    if item.host_ram_gb and item.ram_amount is None:
        missing.append(f"{item.host_ram_gb} GB of host RAM")
    return missing


def _cautions(item: Tried, ask: RecommendRequest) -> list[str]:
    device, forecast, notes = item.offer.device, item.forecast, []
    for name, floor, speed in floors(ask, forecast):
        if speed and speed.low < floor <= speed.value:
            notes.append(
                f"It meets {floor:,.6g} tok/s of {name.split('_')[1]} only at the middle of its interval: "
                f"the low end is {speed.low:,.{0 if floor - speed.low > 1 else 1}f}."
            )
    if forecast.fit.verdict == "tight":
        notes.append("It fits with under 5% of memory to spare, so a display on the same device may not.")
    if device.segment == "datacenter" and device.kind == "discrete":
        notes.append("A datacenter part needs a server's airflow, and a module needs a server's board.")
    if item.offer.units > 2 and device.segment != "datacenter":
        notes.append(
            f"{item.offer.units} cards need a workstation board or risers, and a large power supply."
        )
    if device.release_year and device.release_year < 2020:
        notes.append(f"It dates from {device.release_year}: check that current drivers still support it.")
    if item.offer.price and not item.offer.price.in_stock:
        notes.append("It was out of stock at this price.")
    return notes


def option(item: Tried, ask: RecommendRequest) -> Option:
    device, memory_gb, count, price, _ = item.offer
    return Option(
        name=rig_name(device, memory_gb, count),
        request=item.request.stated(),
        price=cost(price, count, item.pc_amount, item.ram_amount) if price else None,
        prediction=item.prediction,
        vendor=device.vendor,
        segment=device.segment,
        power_w=item.power_w,
        host_ram_gb=item.host_ram_gb,
        tps_per_1000=round(1000 * item.decode_tps / item.amount, 4) if price else None,
        marginal=marginal_floors(ask, item.forecast),
        not_included=_not_included(item),
        notes=_cautions(item, ask),
    )
