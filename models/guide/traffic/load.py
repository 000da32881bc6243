"""The answer to a request rate: what was asked, the plans that meet it, and one replica's latency."""

from tokcast.models.errors import InputError
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import CapacityRequest, Load, LoadPoint
from tokcast.models.guide.traffic import machines, notes, wording
from tokcast.models.guide.traffic.choices import Choices, comparison, one_machine
from tokcast.models.guide.traffic.plans import Demand, deployment
from tokcast.models.guide.traffic.replica import tabulate
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed
from tokcast.models.request import Request
from tokcast.models.speed.bounds import five_digits

_CURVE = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)  # of saturation


def _load(found: Choices, request: Request, compares: bool) -> Load:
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
    try:
        if compares:
            found = comparison(predictor, request, demand, named, rentable)
        else:
            request = request.replace(device=named[0]) if named else request
            found = one_machine(predictor, request, demand, ask.price_per_hour)
    except InputError as error:
        fault = error.problems[0]
        if fault.field == "device" and ask.devices:
            raise InputError("devices", fault.message, fault.suggestions) from None
        raise
    load = _load(found, request, compares)
    said += [*found.notes, *notes.assumptions(ask, load, found.advised, shared_tokens)]
    return load, found.subject.replica.crowd, said
