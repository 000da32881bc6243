"""The answer to a request rate: one machine and its other sizes, or several machines, ranked by cost."""

import math
from itertools import chain
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import CapacityRequest, Load, LoadPoint
from tokcast.models.guide.terms import holds_whole
from tokcast.models.guide.traffic import machines, notes, wording
from tokcast.models.guide.traffic.plans import Demand, Plan, deployment, grown, plans_for
from tokcast.models.guide.traffic.replica import Replica, tabulate
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed
from tokcast.models.request import Request
from tokcast.models.speed.bounds import five_digits

_CURVE = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)  # of saturation
_NEAREST_MISSES = 5
_LEAST_USUAL_SHARE = 0.1  # of saturation; a floor that nobody asked for is dropped if it allows less


class _Found(NamedTuple):
    subject: Plan  # the machine as given, or the winner of a comparison
    options: list[Plan]
    demand: Demand  # as it was planned for
    notes: list[str]


def _with_sizes(predictor: Predictor, crowd: Crowd, demand: Demand, price: float | None) -> _Found:
    if price is not None:
        demand = demand._replace(device_price=price / crowd.alone.resolved.device_count)
    replica = Replica(crowd, demand.max_sequences, demand.shared_tokens)
    tabulate([replica])
    floor_tps = demand.min_decode_tps
    if replica.max_rate and not demand.floor_is_stated:
        is_out_of_reach = replica.safe_rate(None, floor_tps) < _LEAST_USUAL_SHARE * replica.max_rate.low
        demand = demand._replace(min_decode_tps=None if is_out_of_reach else floor_tps)
    (own,) = plans_for([replica], demand)
    sizes = machines.other_sizes(
        predictor, crowd, own.replicas * replica.devices if own.replicas else math.inf
    )
    return _Found(own, sorted([own, *grown([sizes], demand)[0]], key=lambda plan: plan.rank), demand, [])


def _one_machine(predictor: Predictor, request: Request, demand: Demand, price: float | None) -> _Found:
    """Where the engine is open and vLLM has no room, the usual local one serves if one replica will do."""
    served = machines.on_serving_engine(predictor, request)
    found = _with_sizes(predictor, Crowd(predictor, served or request), demand, price)
    if not served or found.subject.replica.runs:
        return found
    local = _with_sizes(predictor, Crowd(predictor, request), demand, price)
    replica, count = local.subject.replica, local.subject.replicas
    if count == 1 or (holds_whole(replica.alone) and not found.options[0].replicas):
        return local._replace(notes=[Caveat(notes.too_large_to_serve(replica.setup))])
    return found


def _crowd_of(predictor: Predictor, request: Request, text: str, is_named: bool) -> Crowd | InputError:
    """A rentable device that vLLM cannot use is not given another engine, which would mean another quant."""
    asked = request.replace(device=text)
    try:
        served = machines.on_serving_engine(predictor, asked, even_if_refused=not is_named)
        return Crowd(predictor, served or asked)
    except InputError as error:
        if not is_named:
            return error
        fault = error.problems[0]
        if fault.field != "device":
            raise
        raise InputError("devices", fault.message, fault.suggestions) from None


def _best_sizes(predictor: Predictor, crowds: list[Crowd], demand: Demand) -> list[Plan]:
    """A stated count is kept, and a bare device is tried at each size."""
    ladders = [
        iter([crowd])
        if crowd.request.device_count or crowd.alone.resolved.device_count > 1
        else chain([crowd], machines.other_sizes(predictor, crowd))
        for crowd in crowds
    ]
    return [min(plans, key=lambda plan: plan.rank) for plans in grown(ladders, demand, ["slow"])]


def _comparison(
    predictor: Predictor, request: Request, demand: Demand, named: list[str], rentable: list[str]
) -> _Found:
    tried = [_crowd_of(predictor, request, text, text in named) for text in dict.fromkeys(named + rentable)]
    crowds = [each for each in tried if isinstance(each, Crowd)]
    if not crowds:
        raise next(each for each in tried if isinstance(each, InputError))
    best = _best_sizes(predictor, crowds, demand)
    running = [plan.replica for plan in best if plan.replica.runs]
    if running and not (
        demand.floor_is_stated or any(r.safe_rate(None, demand.min_decode_tps) for r in running)
    ):
        demand = demand._replace(min_decode_tps=None)
        best = _best_sizes(predictor, crowds, demand)

    kept, added = best[: len(named)], sorted(best[len(named) :], key=lambda plan: plan.rank)
    names = {plan.replica.name for plan in kept}
    added = [plan for plan in added if plan.replica.name not in names]
    meeting = [plan for plan in added if plan.replicas]
    options = sorted(kept + (meeting or added[:_NEAREST_MISSES]), key=lambda plan: plan.rank)
    said = [notes.rentable(len(rentable), len(added) - len(meeting))] if rentable else []
    return _Found(options[0], options, demand, said)


def _load(found: _Found, request: Request, compares: bool) -> Load:
    demand = found.demand
    tabulate(plan.replica for plan in found.options)
    repeated = repeats_allowed(request, len(found.options))
    options = [deployment(plan, demand, index < repeated) for index, plan in enumerate(found.options)]
    replica, own = found.subject.replica, options[found.options.index(found.subject)]
    whole, curve = LoadPoint(demand.rate, None, True, True, None, None, None, None, None), list[LoadPoint]()
    if own.max_request_rate:
        rates = {five_digits(share * own.max_request_rate.value) for share in _CURVE}
        rates |= {own.each.request_rate} if own.each else set()
        whole, *curve = replica.points([demand.rate, *sorted(rates)])
    server_class = [o for o, plan in zip(options, found.options, strict=True) if plan.replica.is_server_class]
    load = Load(
        **vars(whole),
        summary="",
        max_request_rate=own.max_request_rate,
        max_ttft_ms=demand.max_ttft_ms,
        min_decode_tps=demand.min_decode_tps,
        replicas=own.replicas,
        cost_per_million_tokens=own.cost_per_million_tokens,
        deployment=own,
        options=options,
        compared="devices" if compares else "sizes",
        curve=curve,
        credits=[notes.RENTALS_CREDIT] if any(each.price and each.price.provider for each in options) else [],
    )
    load.summary = wording.summary(load, next(iter(server_class), None))
    return load


def under_load(predictor: Predictor, ask: CapacityRequest, rate: float) -> tuple[Load, Crowd, list[str]]:
    """Also the machine that the rest of the reply is about, and the assumptions. Raises `InputError`."""
    said: list[str] = []
    named, rentable = machines.compared_devices(ask, predictor.names, said)
    compares = bool(rentable) or len(named) > 1
    request = machines.workload(ask, compares, said)
    shared_tokens, is_stated = machines.shared_prefix(ask), "min_decode_tps" in ask.model_fields_set
    # A reply of one token has no decode.
    floor_tps = None if ask.output_tokens in (0, 1) else ask.min_decode_tps
    demand = Demand(rate, ask.max_ttft_ms, floor_tps, is_stated, ask.max_sequences, shared_tokens)
    if compares:
        found = _comparison(predictor, request, demand, named, rentable)
    else:
        request = request.replace(device=named[0]) if named else request
        found = _one_machine(predictor, request, demand, ask.price_per_hour)
    load, replica = _load(found, request, compares), found.subject.replica
    return load, replica.crowd, [*said, *found.notes, *notes.assumptions(ask, load, replica, shared_tokens)]
