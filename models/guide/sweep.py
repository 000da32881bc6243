"""One request with one field varied: curves and comparisons."""

import re
from collections.abc import Sequence
from typing import Any

from tokcast.models.answer import Caveat, Prediction
from tokcast.models.errors import InputError
from tokcast.models.field_values import shared_fields
from tokcast.models.guide import shapes
from tokcast.models.guide.cost.wording import no_prices_reason, price_notes
from tokcast.models.guide.machines import listed_machines, match_of, names_host
from tokcast.models.guide.options import cost
from tokcast.models.guide.price_text import in_own_currency
from tokcast.models.guide.prices import PriceBook, best_price
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import Point, PointError, RecommendRequest, Sweep, SweepRequest, listed
from tokcast.models.guide.terms import host_ram_gb, on_one_host, rig_name, usual_quants, warnings_among
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import bulkiest, repeatable, repeats_allowed
from tokcast.models.request import Request
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.setup import Setup

Value = int | float | str

_TOKEN_COUNTS = ("depth", "context", "prompt_tokens")
_LONGEST_USUAL_CONTEXT = 262_144
_OFFLOAD_STEPS = 8
_USUAL_DEVICES = 8
# What describes one value of the swept field, and would be wrong for the others.
_TIED_TO = {
    "quant": ("bpw", "model_bytes"),
    "device": ("bandwidth_gbs", "fp16_tflops"),
    "depth": ("decode_depth",),
}


def _doubling(first: int, last: int) -> list[int]:
    return [first * 2**step for step in range(40) if first * 2**step <= last]


def _token_counts(over: str, request: Request, setup: Setup) -> list[int]:
    work = setup.work
    longest = min(setup.trained_context or _LONGEST_USUAL_CONTEXT, _LONGEST_USUAL_CONTEXT)
    if over == "context":
        least = 1 if request.depth is None and request.prompt_tokens is None else work.used_tokens
        return [size for size in _doubling(2048, longest) if size >= least] or [work.context]
    room = (request.context or longest) - work.output_tokens
    if over == "prompt_tokens":
        return _doubling(128, min(room - (request.depth or 0), 32_768)) or [work.prompt_tokens]
    deepest = max(room - work.prompt_tokens, 0)
    return sorted({0, *_doubling(1024, int(deepest * 0.9)), deepest})


def _usual_devices(predictor: Predictor, book: PriceBook, ask: SweepRequest, request: Request) -> list[str]:
    """The request's own device, and those that nothing cheaper beats."""
    shared = {name: v for name, v in shared_fields(request).items() if name in RecommendRequest.model_fields}
    shared |= _own_host(predictor, request)
    shared |= {"currency": ask.currency, "condition": ask.condition, "other_limit": _USUAL_DEVICES}
    found = recommend(predictor, book, RecommendRequest.parse(shared | {"limit": 1000}))
    options = [option for option in found.options if option.unbeaten] or found.launch_priced or found.unpriced
    step = max((len(options) - 1) / (_USUAL_DEVICES - 1), 1)
    names = [request.device] if request.device else []
    for index in range(min(len(options), _USUAL_DEVICES)):
        stated = options[round(index * step)].request
        count = f"{stated['device_count']}x " if "device_count" in stated else ""
        size = f" {stated['device_memory_gb']:g}GB" if "device_memory_gb" in stated else ""
        names.append(f"{count}{stated['device']}{size}")
    return list(dict.fromkeys(names))


def _usual_values(predictor: Predictor, over: str, request: Request) -> Sequence[Value]:
    setup = predictor.resolver.resolve(request)
    if over in _TOKEN_COUNTS:
        return _token_counts(over, request, setup)
    if over == "batch":
        return _doubling(1, 256 if setup.engine.rules.interleaves else 32)
    if over == "quant":
        return list(dict.fromkeys([*usual_quants(setup.engine), setup.weights.quant.name]))
    if not setup.shape.experts:
        raise InputError("over", f"{setup.shape.id} has no experts to keep in host memory.")
    layers, chosen = setup.shape.layers, predictor.predict(request).fit.cpu_moe_layers
    steps = (chosen + (layers - chosen) * step / _OFFLOAD_STEPS for step in range(_OFFLOAD_STEPS + 1))
    return sorted({0, max(chosen - 2, 0), *map(round, steps)})


def _value(over: str, text: str) -> Value:
    """`32k` is 32,768 tokens. What is not a number stays text, and fails as its own point."""
    found = re.fullmatch(r"(\d{1,12})(\.\d{1,12})?(k?)", text.lower(), re.ASCII)
    if not found or over in ("quant", "device") or (found[3] and over not in _TOKEN_COUNTS):
        return text
    number = float(found[1] + (found[2] or "")) * (1024 if found[3] else 1)
    return int(number) if number.is_integer() else number


def points_at(predictor: Predictor, request: Request, over: str, values: Sequence[Value]) -> list[Point]:
    """A value that cannot be answered gets its error in its place."""
    stated = shared_fields(request)
    return _points(predictor, [(value, stated | {over: value}) for value in values])


def _points(predictor: Predictor, questions: Sequence[tuple[Value, dict[str, Any]]]) -> list[Point]:
    points, requests = [], {}
    for index, (value, fields) in enumerate(questions):
        points.append(Point(value, None, None))
        try:
            requests[index] = Request.parse(fields)
        except InputError as error:
            points[index].error = PointError(list(error.problems), str(error))
    answers = predictor.predict_many(list(requests.values()))
    for (index, asked), answer in zip(requests.items(), answers, strict=True):
        point = points[index]
        point.request = asked.stated()
        if isinstance(answer, InputError):
            point.error = PointError(list(answer.problems), str(answer))
        else:
            point.prediction, point.host_ram_gb = answer, host_ram_gb(answer)
    return points


def _own_host(predictor: Predictor, request: Request) -> dict[str, Any]:
    """The host that the request's own device text names, which the cards that replace its cards go into."""
    try:
        return host_fields(predictor.resolver.resolve(request)) if request.device else {}
    except InputError:
        return {}


def _device_points(predictor: Predictor, request: Request, values: Sequence[Value]) -> list[Point]:
    """Cards that offload are predicted again, on a host of the same speed."""
    host, names = _own_host(predictor, request), predictor.names

    def in_host(value: Value) -> Request:
        match = match_of(names, str(value)) if host else None
        is_card = match and match.units[0].device.kind == "discrete"
        is_bare = match and not (names_host(match) or match.os)
        return request.replace(device=value, **(host if is_card and is_bare else {}))

    def at_usual_speed(value: Value) -> Request:
        return on_one_host(in_host(value), match_of(names, str(value)))

    points = _points(predictor, [(value, shared_fields(in_host(value))) for value in values])
    offloaded = {index: point.value for index, point in enumerate(points) if point.host_ram_gb}
    again = _points(
        predictor, [(value, shared_fields(at_usual_speed(value))) for value in offloaded.values()]
    )
    for index, point in zip(offloaded, again, strict=True):
        points[index] = point
    return points


def _label(
    point: Point, prediction: Prediction, predictor: Predictor, book: PriceBook, ask: SweepRequest
) -> None:
    resolved = prediction.resolved
    device, memory_gb = predictor.catalogue.devices.get(resolved.device), resolved.device_memory_gb
    point.name = rig_name(device, memory_gb, resolved.device_count) if device else resolved.device_name
    quotes = book.quotes(device, memory_gb, ask.currency) if device and memory_gb else []
    if price := best_price(quotes, ask.condition):
        point.price = cost(price, resolved.device_count)


def sweep(predictor: Predictor, prices: PriceBook, ask: SweepRequest) -> Sweep:
    """Raises `InputError` where the fault is in the request and not in a value."""
    over, notes = ask.over, list[str]()
    if over == "device" and ask.own_runs:
        raise InputError(
            "own_runs", "Own runs describe one machine, so they cannot go with a sweep over devices."
        )
    book, ask = in_own_currency(prices, ask, predictor.names, notes)
    dropped = [name for name in _TIED_TO.get(over, ()) if getattr(ask, name) is not None]
    notes += [f"`{name}` is ignored, because it holds for only one {over}." for name in dropped]
    request = repeatable(ask.request(**dict.fromkeys(dropped)))

    is_devices = over == "device"
    texts = listed_machines(ask.values, predictor.names, notes) if is_devices else listed(ask.values)
    values: Sequence[Value] = [_value(over, text) for text in texts]
    if len(values) > shapes.MAX_LISTED:
        raise InputError("values", f"A sweep takes at most {shapes.MAX_LISTED} values.")
    if not values and is_devices:
        values = _usual_devices(predictor, book, ask, request)
        notes.append("No `values` were given: these are devices that nothing cheaper beats.")
    elif not values:
        values = _usual_values(predictor, over, request)

    if is_devices:
        points = _device_points(predictor, request, values)
    else:
        points = points_at(predictor, request, over, values)
    faults = {p.error.errors[0] for p in points if p.error and p.error.errors[0].field != over}
    if len(faults) == 1 and not any(point.prediction for point in points):
        (fault,) = faults
        raise InputError(fault.field, fault.message, fault.suggestions)
    for point in points:
        if is_devices and point.prediction:
            _label(point, point.prediction, predictor, book, ask)
    if is_devices:
        notes += price_notes(book, ask, [point.price for point in points])
        notes += filter(None, [no_prices_reason(book, ask)])
    if (most := repeats_allowed(request, len(points))) < len(points):
        why = f"because each repeats `{bulkiest(request)}`"
        notes.append(Caveat(f"Only the first {most} points have a `request`, {why}."))
        for point in points[most:]:
            point.request = None
    answers = [point.prediction for point in points if point.prediction]
    warnings = warnings_among(notes) + _shared([answer.warnings for answer in answers])
    notes += _shared([answer.assumptions for answer in answers])
    return Sweep(over, points, list(map(str, notes)), warnings)


def _shared(told: list[list[str]]) -> list[str]:
    return [note for first in told[:1] for note in first if all(note in other for other in told)]
