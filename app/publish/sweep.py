"""A sweep: a curve, or quants or devices side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tokcast.app.cli.output import duration
from tokcast.app.naming import model_and_quant, model_name, shared_shape
from tokcast.app.publish import cells, costs, words
from tokcast.app.publish.charts import Axis, Bars, Chart, Estimate, Kind, Line, Mark, Plot, Rule
from tokcast.app.publish.report import Cell, Report, Row, Table
from tokcast.models.answer import Prediction
from tokcast.models.guide.cost.wording import price_credits
from tokcast.models.guide.shapes import Point, Sweep, SweepRequest

Measure = Callable[[Prediction], Estimate | None]

# Each field's heading, CSV header, axis title, and how a sentence names a value.
_OVER = {
    "depth": ("Depth", "depth_tokens", "Tokens already in the context", "at a depth of {}"),
    "context": ("Context", "context_tokens", "Tokens in the context", "with a context of {}"),
    "prompt_tokens": ("Prompt", "prompt_tokens", "Tokens in the prompt", "with a prompt of {}"),
    "batch": ("Batch", "batch", "Sequences at once", "with a batch of {}"),
    "cpu_moe_layers": (
        "--n-cpu-moe",
        "cpu_moe_layers",
        "Layers whose experts are in host RAM",
        "with {} layers' experts in RAM",
    ),
    "quant": ("Quant", "quant", "", "at {}"),
    "device": ("Device", "device", "", "on {}"),
}
_NAMED = ("device", "quant")
_LEAST_IN_THOUSANDS = 8192
_MISFITS = {
    "overflow": "It overflows at {}: those are its figures if it fitted.",
    "no": "It does not fit at {}.",
}
_TURNS = {"offload": "Partly in host RAM", "overflow": "Overflows"}
_PRICE_KEY: list[tuple[Kind, str]] = [
    ("plain", "Fastest at its price or less"),
    ("muted", "Something cheaper is as fast"),
    ("hollow", "Launch price: today's may be far higher"),
]
_BAR_KEY: list[tuple[Kind, str]] = [("hollow", "Overflows: its speed if it fitted")]


def value_of(point: Point) -> str:
    return point.name or (point.value if isinstance(point.value, str) else f"{point.value:,}")


def _title(answer: Sweep, ask: SweepRequest, predictions: Sequence[Prediction]) -> str:
    if not predictions:
        return ask.model or "The model"
    resolved, over = predictions[0].resolved, answer.over
    is_one_quant = len({each.resolved.quant for each in predictions}) == 1
    title = model_and_quant(resolved) if is_one_quant else model_name(resolved)
    title += f" on {cells.machine(resolved)}" * (over != "device")
    return title + f", context {resolved.context:,}" * bool(ask.context and over != "context")


def _row(answer: Sweep, point: Point, currency: str, is_batched: bool) -> Row:
    heading, header, _, _ = _OVER[answer.over]
    prediction, name, is_named = point.prediction, value_of(point), answer.over in _NAMED
    first = Cell(heading, name, {header: point.name or point.value}, is_figure=not is_named)
    priced = [costs.price_cell(point.price, currency), costs.terms_cell(point.price)]
    if point.error:
        cautions = [point.error.detail.removeprefix(f"{answer.over}: ")]
    else:
        cautions = cells.warnings_of(prediction, point.host_ram_gb) if prediction else []
    return Row(
        name,
        [
            first,
            *priced * (answer.over == "device"),
            *cells.decode_cells(prediction),
            cells.total_cell(prediction, is_batched),
            cells.prefill_cell(prediction),
            cells.cold_start_cell(prediction, is_batched),
            *cells.memory_cells(prediction, point.host_ram_gb),
            cells.setup_cell(prediction, without=header),
        ],
        cautions,
        prediction=prediction,
    )


def _measured(points: Sequence[Point], measure: Measure) -> list[tuple[Point, Estimate]]:
    return [(point, found) for point in points if point.prediction and (found := measure(point.prediction))]


def _decode(prediction: Prediction) -> Estimate | None:
    return prediction.decode_tps


def _running(answer: Sweep, measure: Measure) -> list[tuple[Point, Estimate]]:
    fitting = [p for p in answer.points if p.prediction and p.prediction.fit.verdict != "overflow"]
    return _measured(fitting, measure)


def _extremes(answer: Sweep, subject: str, measure: Measure, say: Callable[[Estimate], str]) -> str:
    """At a curve's two ends, or else the least and the most."""
    is_named = answer.over in _NAMED
    running = sorted(_running(answer, measure), key=lambda p: p[1].value if is_named else float(p[0].value))
    ends = [
        f"{say(each)} {_OVER[answer.over][3].format(value_of(p))}" for p, each in running[:1] + running[-1:]
    ]
    return f"{subject} is {', and '.join(dict.fromkeys(ends))}." * bool(ends)


def _headline(answer: Sweep, is_batched: bool) -> str:
    running, each = _running(answer, _decode), " for each sequence" * is_batched
    if not running:
        return "It runs at none of these." if any(p.prediction for p in answer.points) else "No value worked."
    if answer.over not in _NAMED:
        return _extremes(answer, f"Decode{each}", _decode, words.about)
    (best, speed), *others = sorted(running, key=lambda pair: -pair[1].value)
    verb = "is the fastest, at" if others else "decodes at"
    close = [
        value_of(point) for point, other in others if other.high > speed.value and answer.over == "device"
    ]
    rival = f" {words.joined(close)} {'are' if len(close) > 1 else 'is'} too close to rule out." * bool(close)
    return f"{value_of(best)} {verb} {words.about(speed)}{each}.{rival}"


def _across(over: str, places: Sequence[float]) -> Axis:
    title = _OVER[over][2]
    say = words.plain if over in ("batch", "cpu_moe_layers") else words.tokens
    if places and places[0] > 0 and over != "cpu_moe_layers":
        return Axis(f"{title}, on a log scale", say, say, True, places)
    if over != "depth" or not places or places[-1] < _LEAST_IN_THOUSANDS:
        return Axis(title, say, say)
    step = 2 ** int(places[-1]).bit_length() // 8
    return Axis(title, say, say, ticks=range(0, int(places[-1]) + 1, step))


def _curve(answer: Sweep, up: Axis, measure: Measure) -> Plot:
    found = sorted(_measured(answer.points, measure), key=lambda pair: float(pair[0].value))
    places = [float(point.value) for point, _ in found]
    verdicts = [point.prediction.fit.verdict for point, _ in found if point.prediction]
    rules = [
        Rule(places[verdicts.index(verdict)], label)
        for verdict, label in _TURNS.items()
        if verdict in verdicts[1:] and verdicts[0] != verdict and answer.over != "cpu_moe_layers"
    ]
    notes = []
    for verdict, told in _MISFITS.items():
        names = [value_of(p) for p in answer.points if p.prediction and p.prediction.fit.verdict == verdict]
        notes += [told.format(words.joined(names))] * bool(names)
    line = Line(cells.BAND, [(float(point.value), each) for point, each in found])
    return Plot("points", _across(answer.over, places), up, [line], x_rules=rules, note=" ".join(notes))


def _bars(table: str, points: Sequence[Point], axis: Axis, measure: Measure) -> Bars:
    marks = []
    for point in points:
        prediction, price = point.prediction, point.price
        estimate, fit = (
            measure(prediction) if prediction else None,
            cells.fit_words(prediction, point.host_ram_gb),
        )
        told = [f"{costs.whole(price.amount, price.currency)}, {costs.priced_as(price)}"] if price else []
        told += [f"{prediction.fit.required_gib:,.1f} GiB"] if prediction and not point.name else []
        told += [fit] * (fit not in ("fits", "no"))
        absent = (
            "does not fit" if fit == "no" else "no prompt" if prediction and prediction.decode_tps else fit
        )
        kind: Kind = "hollow" if fit == "overflow" else "plain"
        marks.append(Mark(value_of(point), estimate, kind=kind, note="; ".join(told) if estimate else absent))
    return Bars(table, axis, marks, key=_BAR_KEY)


def _by_price(points: Sequence[Point], currency: str) -> Plot:
    running = _measured(points, _decode)
    priced = [(point, point.price, speed) for point, speed in running if point.price]
    marks = []
    for point, price, speed in priced:
        is_beaten = any(
            p.on_sale and p.amount < price.amount and s.value >= speed.value for _, p, s in priced
        )
        kind: Kind = "hollow" if not price.on_sale else "muted" if is_beaten else "plain"
        marks.append(Mark(value_of(point), speed, price.amount, kind))
    drawn = {mark.name for mark in marks}
    left = [name for point in points if (name := value_of(point)) not in drawn]
    note = "A card's price leaves out the PC." * any(price.what == "card" for _, price, _ in priced)
    note += f" Not drawn, for want of a price or a speed: {words.joined(left)}." * bool(left)
    marks.sort(key=lambda mark: mark.kind == "muted")
    return costs.price_chart("devices", marks, currency, None, _PRICE_KEY, note=note)


def _charts(answer: Sweep, table: str, currency: str, is_batched: bool) -> dict[str, Chart]:
    def draw(axis: Axis, measure: Measure) -> Chart:
        return (
            _bars(table, answer.points, axis, measure)
            if answer.over in _NAMED
            else _curve(answer, axis, measure)
        )

    def other(subject: str, measure: Measure, is_wait: bool = False) -> Chart:
        if is_wait:
            axis = Axis(subject + ", without queueing" * is_batched, duration, words.round_wait)
            told = _extremes(answer, subject, measure, lambda wait: f"about {duration(wait.value)}")
            told += f" {cells.NO_QUEUEING}" * bool(is_batched and told)
        else:
            axis = Axis(f"{subject}, tok/s", words.tps, words.plain)
            told = _extremes(answer, subject, measure, words.about)
        return replace(draw(axis, measure), headline=told)

    each = "Decode for each sequence, tok/s" if is_batched else cells.DECODE.title
    charts = {
        "speed": draw(replace(cells.DECODE, title=each), _decode),
        "prefill": other("Prefill", lambda p: p.prefill_tps),
        "wait": other("The wait for a first token from an empty cache", lambda p: p.cold_ttft_ms, True),
    }
    if is_batched:
        charts["total"] = other("Decode of the whole batch", lambda p: p.decode_total_tps)
    if answer.over != "device":
        return charts
    by_price = _by_price(answer.points, currency)
    return ({"price": by_price} | charts) if len(by_price.marks) > 1 else (charts | {"price": by_price})


def describe_sweep(answer: Sweep, ask: SweepRequest) -> Report:
    predictions = [point.prediction for point in answer.points if point.prediction]
    prices = [point.price for point in answer.points if point.price]
    currency, is_batched = prices[0].currency if prices else ask.currency, cells.is_batched(predictions)
    name = "devices" if answer.over == "device" else "points"
    warnings = [*answer.warnings, *cells.shared_warnings(predictions)]
    # Along a curve each point's own notes repeat its row; between devices they say how a name was read.
    own = [
        f"{value_of(point)}: {note}"
        for point in answer.points
        if point.prediction and answer.over == "device"
        for note in point.prediction.assumptions
        if note not in (*answer.assumptions, *warnings, *cells.warnings_of(point.prediction))
    ]
    return Report(
        title=_title(answer, ask, predictions),
        taken=[shared_shape(each.resolved) for each in predictions[:1]],
        headline=_headline(answer, is_batched),
        tables={name: Table("", [_row(answer, point, currency, is_batched) for point in answer.points])},
        charts=_charts(answer, name, currency, is_batched),
        warnings=warnings,
        assumptions=[*answer.assumptions, *own],
        credits=price_credits(prices, running=False),
    )
