"""How many replicas of a machine meet the rate and the targets, and what they cost."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokcast.models.guide.cost.rentals import RentalOffer, rentals
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import Deployment, HourlyPrice
from tokcast.models.guide.traffic import wording
from tokcast.models.guide.traffic.replica import Replica, tabulate
from tokcast.models.speed.bounds import five_digits

_LEAST_UTILIZATION = 1e-3  # a target that holds only on a server idler than this is out of reach


class Demand(NamedTuple):
    rate: float
    max_ttft_ms: float | None
    min_decode_tps: float | None
    floor_is_stated: bool
    max_sequences: int | None
    shared_tokens: int
    device_price: float | None = None  # the caller's, for one device and one hour


class Plan(NamedTuple):
    replica: Replica
    safe_rate: float
    replicas: int | None
    price: HourlyPrice | None
    cost_per_hour: float | None

    @property
    def devices(self) -> float:
        """In all its replicas. There is no end to them if no number meets the targets."""
        return self.replicas * self.replica.devices if self.replicas else math.inf

    @property
    def rank(self) -> tuple[float, ...]:
        """The cheapest first, then those without a price by their devices, then the nearest misses."""
        replica = self.replica
        if self.replicas is None:
            return (2, replica.at_share(0).ttft_ms) if replica.runs else (3, -replica.alone.fit.available_gib)
        cost = self.cost_per_hour
        return cost is None, cost or 0, self.devices, -self.safe_rate * self.replicas


def _rented(offer: RentalOffer, devices: int) -> int:
    return math.ceil(devices / offer.least_count) * offer.least_count


def _priced(replica: Replica, replicas: int, device_price: float | None) -> tuple[HourlyPrice, float] | None:
    """One replica's price, and the cost of all. A spot instance can be taken away, so it is never used."""
    rig, devices = replica.setup.rig, replicas * replica.devices
    if device_price is not None:
        amount = round(device_price * replica.devices, 9)
        return HourlyPrice(amount, None, None, "stated", None, "your price"), amount * replicas
    is_as_sold = (
        not rig.mixed and replica.setup.backend != "cpu" and rig.memory_gb[0] == rig.lead.memory_gb[0]
    )
    offers = [offer for offer in rentals().get(rig.lead.id, ()) if offer.kind != "spot" and is_as_sold]
    if not offers:
        return None
    offer = min(offers, key=lambda o: (o.kind != "on-demand", o.usd_per_gpu_hour * _rented(o, devices)))
    label, rented = f"{offer.provider}, {offer.kind}, {offer.date}", _rented(offer, devices)
    label += f", rented {offer.least_count} at a time" * (rented > devices)
    amount = round(offer.usd_per_gpu_hour * replica.devices, 4)
    price = HourlyPrice(amount, "USD", offer.provider, offer.kind, offer.date, label)
    return price, offer.usd_per_gpu_hour * rented


def plans_for(replicas: Sequence[Replica], demand: Demand) -> list[Plan]:
    tabulate(replicas, ["slow"])  # the other ends are needed only for those that are shown
    plans = []
    for replica in replicas:
        safe_rate = replica.safe_rate(demand.max_ttft_ms, demand.min_decode_tps)
        is_met = replica.runs and safe_rate >= min(_LEAST_UTILIZATION * replica.cautious_rate, demand.rate)
        count = math.ceil(demand.rate / safe_rate) if is_met else None
        price, cost = _priced(replica, count or 1, demand.device_price) or (None, None)
        plans.append(Plan(replica, safe_rate, count, price, cost if count else None))
    return plans


def may_gain(plans: Sequence[Plan]) -> bool:
    """Once a doubling has cost each device throughput, the link between them only costs more."""
    each_rates = [plan.safe_rate / plan.replica.devices for plan in plans[-2:] if plan.replicas]
    return all(plan.replicas != 1 for plan in plans) and each_rates == sorted(each_rates)


def grown(ladders: Sequence[Iterator[Crowd]], demand: Demand) -> list[list[Plan]]:
    """Plans for each ladder's sizes, smallest first, while a larger one could need fewer devices."""
    found: list[list[Plan]] = [[] for _ in ladders]
    growing = dict(enumerate(ladders))
    while growing:
        crowds = {index: crowd for index, ladder in growing.items() if (crowd := next(ladder, None))}
        replicas = [Replica(crowd, demand.max_sequences, demand.shared_tokens) for crowd in crowds.values()]
        for index, plan in zip(crowds, plans_for(replicas, demand), strict=True):
            found[index].append(plan)
        growing = {index: growing[index] for index in crowds if may_gain(found[index])}
    return found


def _per_million(cost_per_hour: float | None, tokens_per_s: float) -> float | None:
    if cost_per_hour is None or not tokens_per_s:
        return None
    return five_digits(cost_per_hour / (3600 * tokens_per_s) * 1e6)


def deployment(plan: Plan, demand: Demand, repeats_request: bool = True) -> Deployment:
    """It needs `tabulate` of the plan's replica."""
    replica, count, cost = plan.replica, plan.replicas, plan.cost_per_hour
    work, prediction = replica.setup.work, replica.full.explain()
    expected_rate = replica.safe_rate(demand.max_ttft_ms, demand.min_decode_tps, "expected")
    is_same = replica.slots * replica.copies == prediction.resolved.batch
    request = replica.crowd.request.replace(batch=float(prediction.resolved.batch))
    return Deployment(
        name=replica.name,
        parallel_size=replica.devices,
        replicas=count,
        expected_replicas=math.ceil(demand.rate / max(expected_rate, plan.safe_rate)) if count else None,
        reason=None if count else wording.why_not(replica, demand.max_ttft_ms, demand.min_decode_tps),
        max_request_rate=replica.max_rate,
        safe_request_rate=five_digits(plan.safe_rate) if count else None,
        limited_by=replica.limited_by,
        max_sequences=replica.slots,
        each=replica.points([demand.rate / count])[0] if count else None,
        price=plan.price,
        cost_per_hour=None if cost is None else round(cost, 9),
        cost_per_million_tokens=_per_million(cost, demand.rate * work.output_tokens),
        cost_per_million_total_tokens=_per_million(
            cost, demand.rate * (work.prompt_tokens + work.output_tokens)
        ),
        command=prediction.command if is_same else replica.command(),
        request=request.stated() if repeats_request else None,
        prediction=prediction,
    )
