"""An offer as a reader sees it: its price in words, what that leaves out, and what to beware of."""

from collections.abc import Sequence

from tokcast.models.guide.cost.running import running_cost
from tokcast.models.guide.cost.wording import cost as cost
from tokcast.models.guide.phrases import backend_title, floor_doubts
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import Option, RecommendRequest
from tokcast.models.guide.terms import marginal_floors
from tokcast.models.guide.tried import Tried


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


def setting_notes(search: Search, options: Sequence[Option]) -> list[str]:
    """What an answer that shows these options assumed of their settings and their RAM."""
    notes, host = [], search.setup.host
    if any(each.tuned for each in options):
        notes.append("Settings that you left open are tuned for each option, without speculative decoding.")
    offloads = [each for each in options if each.host_ram_gb]
    if any(each.price and each.price.ram_amount is None for each in offloads):
        notes.append("An offload's host RAM is not in its price. `ram_price_per_gb` counts that too.")
    offloads_gbs = [each.prediction.resolved.ram_bandwidth_gbs for each in offloads]
    if host.bandwidth_basis == "typical" and round(host.bandwidth_gbs, 1) in offloads_gbs:
        notes.append(f"Offloads assume RAM of {host.bandwidth_gbs:g} GB/s: describe yours with `ram`.")
    return notes


def option(item: Tried, ask: RecommendRequest) -> Option:
    device, _, count, price, _ = item.offer
    setup = item.forecast.case.setup
    return Option(
        name=item.name,
        request=item.request.stated(),
        price=cost(price, count, item.pc_amount, item.ram_amount, item.is_estimate) if price else None,
        prediction=item.prediction,
        vendor=device.vendor,
        segment=device.segment,
        power_w=item.power_w,
        host_ram_gb=item.host_ram_gb,
        tps_per_1000=round(1000 * item.decode_tps / item.amount, 4) if price else None,
        marginal=marginal_floors(ask, item.forecast),
        not_included=_not_included(item),
        notes=floor_doubts(item, ask) + [drawback.text for drawback in item.drawbacks if drawback.is_caution],
        turn_s=item.turn_s,
        engine=setup.engine.title,
        backend=backend_title(setup.backend),
        tuned=list(item.tuned),
        reservations=[each.text for each in item.reservations],
        tags=[each.tag for each in item.reservations],
        system=item.system,
        running=running_cost(ask, device, item.forecast, item.amount if price else None),
    )
