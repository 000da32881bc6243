"""The answer to a request rate: one machine and its other sizes, or several machines, ranked by cost."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import CapacityRequest, Load, LoadPoint
from tokcast.models.guide.traffic import machines, notes, wording
from tokcast.models.guide.traffic.plans import Demand, Plan, deployment, grown, plans_for
from tokcast.models.guide.traffic.replica import Replica, tabulate
from tokcast.models.names.text import quoted
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed
from tokcast.models.request import Request
from tokcast.models.speed.bounds import five_digits

_CURVE = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)  # of saturation
_NEAREST_MISSES = 5


class _Found(NamedTuple):
    subject: Plan  # the machine as given, or the winner of a comparison
    options: list[Plan]
    notes: list[str]


def _one_machine(predictor: Predictor, request: Request, price: float | None) -> Callable[[Demand], _Found]:
    served, said = machines.on_serving_engine(predictor, request), list[str]()
    crowd = Crowd(predictor, served or request)
    if served and not crowd.alone.case.runs:
        local = Crowd(predictor, request)
        if local.alone.fit.verdict in ("fits", "tight"):
            crowd = local
            said.append(Caveat(notes.too_large_to_serve(local.alone.case.setup)))

    def answer(demand: Demand) -> _Found:
        demand = demand._replace(
            device_price=None if price is None else price / crowd.alone.resolved.device_count
        )
        (own,) = plans_for([Replica(crowd, demand.max_sequences, demand.shared_tokens)], demand)
        most_devices = own.replicas * own.replica.devices if own.replicas else float("inf")
        sizes = machines.other_sizes(predictor, crowd, most_devices)
        return _Found(own, sorted([own, *grown([sizes], demand)[0]], key=lambda plan: plan.rank), said)

    return answer


def _crowd_of(predictor: Predictor, request: Request, text: str, is_named: bool) -> Crowd | InputError:
    """A rentable device that vLLM cannot use is not given another engine, which would mean another quant."""
    asked = request.replace(device=text)
    try:
        served = machines.on_serving_engine(predictor, asked, even_if_refused=not is_named)
        return Crowd(predictor, served or asked)
    except InputError as error:
        if not is_named:
            return error
        if error.field == "device":
            raise InputError("devices", error.message, error.suggestions) from None
        raise InputError(error.field, f"With {quoted(text)}: {error.message}", error.suggestions) from None


def _comparison(
    predictor: Predictor, request: Request, named: list[str], rentable: list[str]
) -> Callable[[Demand], _Found]:
    tried = [_crowd_of(predictor, request, text, text in named) for text in dict.fromkeys(named + rentable)]
    crowds = [each for each in tried if isinstance(each, Crowd)]
    if not crowds:
        raise next(each for each in tried if isinstance(each, InputError))

    def answer(demand: Demand) -> _Found:
        # A stated count is kept, and a bare device is tried at each size.
        ladders = [
            iter([crowd])
            if request.device_count or crowd.alone.resolved.device_count > 1
            else chain([crowd], machines.other_sizes(predictor, crowd))
            for crowd in crowds
        ]
        best = [min(plans, key=lambda plan: plan.rank) for plans in grown(ladders, demand)]
        kept, added = best[: len(named)], sorted(best[len(named) :], key=lambda plan: plan.rank)
        names = {plan.replica.name for plan in kept}
        added = [plan for plan in added if plan.replica.name not in names]
        meeting = [plan for plan in added if plan.replicas]
        options = sorted(kept + (meeting or added[:_NEAREST_MISSES]), key=lambda plan: plan.rank)
        said = [notes.rentable(len(rentable), len(added) - len(meeting))] if rentable else []
        return _Found(options[0], options, said)

    return answer


def _load(found: _Found, demand: Demand, request: Request, compares: bool) -> Load:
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
    if compares:
        answer = _comparison(predictor, request, named, rentable)
    else:
        request = request.replace(device=named[0]) if named else request
        answer = _one_machine(predictor, request, ask.price_per_hour)

    shared_tokens = machines.shared_prefix(ask)
    demand = Demand(rate, ask.max_ttft_ms, ask.min_decode_tps, ask.max_sequences, shared_tokens, None)
    found = answer(demand)
    # A speed that nobody asked for should not cost the answer.
    subject = found.subject
    is_unasked = (
        "min_decode_tps" not in ask.model_fields_set and subject.replica.runs and not subject.replicas
    )
    if is_unasked and not subject.replica.safe_rate(None, ask.min_decode_tps):
        demand = demand._replace(min_decode_tps=None)
        found = answer(demand)
    load = _load(found, demand, request, compares)
    replica = found.subject.replica
    return load, replica.crowd, [*said, *found.notes, *notes.assumptions(ask, load, replica, shared_tokens)]
