"""A server under a request rate: latency against load, and the machines that could carry it."""

import math

from tokcast.app.cli.output import duration, figure
from tokcast.app.publish import cells, words
from tokcast.app.publish.charts import Axis, Bars, Chart, Estimate, Kind, Line, Mark, Plot, Rule, Span
from tokcast.app.publish.report import Cell, Datum, Row, Table
from tokcast.models.guide.shapes import Deployment, Load, LoadPoint, Range

_WAITS = "Median and p99 are waits for the first token, queueing included."
_CAUTIOUS = "Cautious is the p99 at the slow end of the range, where the targets are judged."
_KEY: list[tuple[Kind, str]] = [("pick", "The cheapest")]
_MOST_BARS = 15
_ROUNDING = 1.0001  # the curve has a point at the safe rate itself


def _rate(per_s: float) -> str:
    return figure(per_s, 3 if per_s >= 9.95 else 2)


def _wait_cell(heading: str, name: str, wait: Range | None, is_unbounded: bool, spare: int = 0) -> Cell:
    data = cells.estimate_data(f"ttft_{name}", "ms", wait)
    if is_unbounded:
        data[f"ttft_{name}_high_ms"] = None
    return Cell(heading, duration(wait.value) if wait else "-", data, legend=_WAITS, spare=spare)


def _point_cells(point: LoadPoint | None) -> list[Cell]:
    p50, p99, decode = (point.ttft_p50_ms, point.ttft_p99_ms, point.decode_tps) if point else (None,) * 3
    is_unbounded = bool(point and point.may_saturate)
    cautious = "-" if not p99 else "no bound" if is_unbounded else duration(p99.high)
    return [
        _wait_cell("Median", "p50", p50, is_unbounded, spare=2),
        _wait_cell("p99", "p99", p99, is_unbounded),
        Cell("Cautious", cautious, {"may_saturate": is_unbounded if point else None}, legend=_CAUTIOUS),
        Cell("Decode", words.speed(decode), cells.estimate_data("decode", "tps", decode), "tok/s"),
        Cell("Range", words.span(decode), legend=cells.LEGEND, spare=1),
    ]


def _curve_row(point: LoadPoint, load: Load) -> Row:
    own, name, in_flight = load.deployment, _rate(point.request_rate), point.requests_in_flight
    is_planned = bool(own.each and own.each.request_rate == point.request_rate)
    is_met = is_planned or point.request_rate <= (own.safe_request_rate or 0) * _ROUNDING
    row = [
        Cell("Requests/s", name, {"requests_per_s": cells.rounded(point.request_rate)}),
        Cell(data={"utilization_fraction": cells.rounded(point.utilization)}),
        Cell(
            "In flight", figure(in_flight or 0, 2), {"requests_in_flight": cells.rounded(in_flight)}, spare=2
        ),
        *_point_cells(point),
        Cell(
            "Targets",
            "met, as planned" if is_planned else "met" * is_met,
            {"meets_targets": is_met},
            is_figure=False,
        ),
        cells.setup_cell(own.prediction, "batch"),
    ]
    return Row(name, row, is_pick=is_planned, prediction=own.prediction)


def _amount(amount: float | None, currency: str | None) -> str:
    """A caller's own price has no currency."""
    if amount is None:
        return "-"
    number = f"{amount:,.2f}" if amount >= 0.1 else figure(amount, 2)
    return f"${number}" if currency == "USD" else f"{number} {currency or ''}".rstrip()


def _currency(load: Load) -> str | None:
    return next((option.price.currency for option in load.options if option.price), None)


def _is_pick(option: Deployment, load: Load) -> bool:
    return option is load.options[0] and option.replicas is not None


def advised(load: Load) -> Deployment:
    """The machine that was asked about, unless only another meets the targets."""
    return load.options[0] if load.options[0].replicas and not load.replicas else load.deployment


def _names(load: Load) -> list[str]:
    """Each option's, with its quant or its engine where those differ among them."""
    setups = [option.prediction.resolved for option in load.options]
    columns = [[each.quant for each in setups], [words.engine_title(each.engine) for each in setups]]
    varied = [column for column in columns if len(set(column)) > 1]
    return [", ".join(parts) for parts in zip((each.name for each in load.options), *varied, strict=True)]


def _priced(option: Deployment) -> str:
    if not (price := option.price):
        return ""
    return f"{price.provider}, {price.date[:7]}" if price.provider and price.date else price.label


def _option_row(option: Deployment, name: str, load: Load) -> Row:
    price = option.price
    currency = price.currency if price else None
    most, hourly, per_million = option.max_request_rate, option.cost_per_hour, option.cost_per_million_tokens
    terms: dict[str, Datum] = {
        "currency": currency,
        "price_per_replica_hour": price.amount if price else None,
        **{f"price_{name}": getattr(price, name) if price else None for name in ("provider", "kind", "date")},
    }
    costs: dict[str, Datum] = {
        "cost_per_million_output_tokens": cells.rounded(per_million),
        "cost_per_million_total_tokens": cells.rounded(option.cost_per_million_total_tokens),
    }
    row = [
        Cell("Machine", name, {"name": option.name}, is_figure=False),
        Cell("Replicas", f"{option.replicas:,}" if option.replicas else "-", {"replicas": option.replicas}),
        Cell(
            "Saturates",
            _rate(most.value) if most else "-",
            cells.estimate_data("max_requests", "per_s", most),
            "requests/s",
            legend="Saturates: the requests a second that one replica cannot keep up with.",
            spare=2,
        ),
        *_point_cells(option.each),
        Cell("Hourly", _amount(hourly, currency), {"cost_per_hour": cells.rounded(hourly, 6)}),
        Cell(
            "Per 1M",
            _amount(per_million, currency),
            costs,
            legend="Per 1M: the cost of a million output tokens.",
        ),
        Cell("Priced", _priced(option), terms, is_figure=False, spare=3),
        cells.setup_cell(option.prediction, "batch"),
        Cell(
            data={
                "safe_requests_per_s": cells.rounded(option.safe_request_rate),
                "max_sequences": option.max_sequences,
                "command": option.command,
            }
        ),
    ]
    cautions = [*filter(None, [option.reason]), *cells.warnings_of(option.prediction)]
    return Row(name, row, cautions, _is_pick(option, load), prediction=option.prediction)


def load_tables(load: Load) -> dict[str, Table]:
    options = [_option_row(each, name, load) for each, name in zip(load.options, _names(load), strict=True)]
    tables = {
        "devices": Table("Cheapest first, with each replica at its share of the rate", options),
        "load": Table(
            f"One replica of {load.deployment.name} under load",
            [_curve_row(point, load) for point in load.curve],
        ),
    }
    return tables if load.compared == "devices" else dict(reversed(tables.items()))


def _against_load(load: Load, up: Axis, names: dict[str, str], rule: Rule | None, marked: str) -> Plot:
    lines = []
    for field, name in names.items():
        points: list[tuple[float, Estimate]] = []
        for point in load.curve:
            if each := getattr(point, field):
                is_unbounded = point.may_saturate and field != "decode_tps"
                points.append(
                    (point.request_rate, Span(each.value, each.low, math.inf) if is_unbounded else each)
                )
        lines.append(Line(name, points))
    share, most, replicas = load.deployment.each, load.max_request_rate, load.deployment.replicas
    marks = []
    if share and replicas and (found := getattr(share, marked)):
        who = f"Each of {replicas:,} replicas" if replicas > 1 else "This load"
        marks.append(
            Mark(
                f"{who}: {up.say(found.value)}{' tok/s' * (marked == 'decode_tps')}",
                Span.exactly(found.value),
                share.request_rate,
                "pick",
            )
        )
    across = Axis(f"Requests a second, on one replica of {load.deployment.name}", _rate, words.plain)
    limits = [Rule(most.value, f"Saturates at {_rate(most.value)}")] if most else []
    note = "The bands hold 80% of runs."
    if most and any(point.may_saturate for point in load.curve):
        note += (
            f" At their slow end it saturates at {_rate(most.low)} a second, and the wait then has no bound."
        )
    return Plot("load", across, up, lines, marks, rule, limits, note=note)


def _cost_chart(load: Load) -> Bars:
    currency, marks = _currency(load), []
    has_costs = any(option.cost_per_million_tokens is not None for option in load.options)
    for option, name in zip(load.options[:_MOST_BARS], _names(load), strict=False):
        amount = option.cost_per_million_tokens if has_costs else option.replicas
        if amount is None:
            marks.append(Mark(name, None, note="no price" if option.replicas else "misses the targets"))
            continue
        told = [words.counted(option.replicas or 0, "replica")] * has_costs
        told += [option.price.provider] if option.price and option.price.provider else []
        kind: Kind = "pick" if _is_pick(option, load) else "plain"
        marks.append(Mark(name, Span.exactly(amount), 0, kind, ", ".join(told)))

    def say(amount: float) -> str:
        return _amount(amount, currency) if amount else "0"

    cost = Axis("Cost of a million output tokens", say, say)
    axis = cost if has_costs else Axis("Replicas", words.plain, words.plain)
    note = f"The first {len(marks)} of {len(load.options)} are drawn." * (len(marks) < len(load.options))
    return Bars("devices", axis, marks, key=_KEY if has_costs else (), note=note)


def load_credits(load: Load) -> list[str]:
    dates = sorted({each.price.date for each in load.options if each.price and each.price.date})
    dated = f"The offers are of {' to '.join(dict.fromkeys([dates[0], dates[-1]]))}." if dates else ""
    return [*load.credits, *filter(None, [dated])]


def load_charts(load: Load) -> dict[str, Chart]:
    target = load.max_ttft_ms
    wait = Axis("Wait for the first token, on a log scale", duration, words.round_wait, is_log=True)
    rule = Rule(target, f"Target for p99: {words.round_wait(target)}") if target else None
    percentiles = {"ttft_p50_ms": "Median", "ttft_p99_ms": "99th percentile"}
    decode = Axis("Decode for each user, tok/s", words.tps, words.plain)
    floor = cells.floor_rule(load.min_decode_tps)
    charts: dict[str, Chart] = {
        "load": _against_load(load, wait, percentiles, rule, "ttft_p99_ms"),
        "decode": _against_load(load, decode, {"decode_tps": "Predicted"}, floor, "decode_tps"),
    }
    costs: dict[str, Chart] = {"devices": _cost_chart(load)}
    return costs | charts if load.compared == "devices" else charts | costs
