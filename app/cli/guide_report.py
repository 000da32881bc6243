"""What a machine runs, a sweep and a server's capacity, laid out for a person at a terminal."""

from collections.abc import Collection

from pydantic import BaseModel
from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import LEGEND, MARGINAL, heading, page, paragraph, print_assumptions, speed
from tokcast.app.cli.output import duration
from tokcast.app.naming import model_and_quant, model_name, shared_shape
from tokcast.models.answer import Prediction
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import (
    Capacity,
    CapacityRequest,
    Point,
    Runnable,
    RunnableRequest,
    Sweep,
    SweepRequest,
)

_ROWS_UNLESS_ASKED = 30
_HEADERS = {"cpu_moe_layers": "--n-cpu-moe", "prompt_tokens": "Prompt"}


def _speeds(prediction: Prediction, marginal: Collection[str] = ()) -> dict[str, str]:
    return guide_text.speeds(prediction, marginal, total=prediction.resolved.batch > 1)


def _print_table(out: Console, rows: list[dict[str, str]], legend: list[str]) -> None:
    if rows:
        out.print()
        guide_text.print_rows(out, rows, text=("Model", "Device", "Quant", "Fit"))
        out.print()
        if any(row["Fit"] == "overflow" for row in rows):
            legend = [
                *legend,
                "overflow: it is placed past the memory. Its speeds are what it would reach if it fitted.",
            ]
        paragraph(out, " ".join([LEGEND, *legend]))


def _memory(prediction: Prediction, host_ram_gb: int | None) -> dict[str, str]:
    fit = prediction.fit
    if fit.reason:
        return {"GiB": "-", "Fit": "cannot run"}
    verdict = f"{host_ram_gb} GB RAM" if host_ram_gb and fit.verdict != "overflow" else fit.verdict
    return {"GiB": f"{fit.required_gib:,.1f}", "Fit": verdict}


def _device(prediction: Prediction) -> str:
    return prediction.resolved.machine or prediction.resolved.device_name


def _print_own_runs(out: Console, predictions: list[Prediction]) -> None:
    """Each row's own sentence is not printed, so this stands for them."""
    moved = [each.own_runs for each in predictions if each.own_runs]
    if not moved:
        return
    words = f"Own runs: {moved[0].used} of {len(moved[0].runs)} used"
    if moved[0].used and (ratios := [own.decode_ratio for own in moved if own.decode_ratio]):
        ends = dict.fromkeys(f"{ratio - 1:+.0%}" for ratio in (min(ratios), max(ratios)))
        words += f", with decode {' to '.join(ends)} against a typical machine"
    paragraph(out, f"{words}.")


def _print_own_warnings(
    out: Console, rows: list[tuple[str, Prediction]], schema: type[BaseModel], said: Collection[str | None]
) -> list[str]:
    """Under a table, each with the rows that it is about. Returns them."""
    about: dict[str, list[str]] = {}
    for name, prediction in rows:
        for line in dict.fromkeys([prediction.fit.reason, *prediction.warnings]):
            if line and line not in said:
                about.setdefault(line, []).append(name)
    if about:
        out.print()
    guide_text.print_warnings(out, (f"{', '.join(names)}: {line}" for line, names in about.items()), schema)
    return list(about)


def print_runnable(answer: Runnable, ask: RunnableRequest) -> None:
    options = answer.options[: ask.limit or _ROWS_UNLESS_ASKED]
    with page() as out:
        wants = [f"a context of {ask.context:,}"] if ask.context else []
        wants += guide_text.floor_words(ask)
        title = f"{answer.device_name} runs {answer.total} of {answer.considered} models"
        paragraph(out, f"{title} with {' and '.join(wants)}" if wants else title, style="bold")
        predictions = [option.prediction for option in options]
        if predictions:
            paragraph(out, f"Taken as {_device(predictions[0])}.")
        _print_own_runs(out, predictions)
        warned = [*filter(None, [answer.reason]), *answer.warnings, *guide_text.shared_warnings(predictions)]
        guide_text.print_warnings(out, warned, RunnableRequest)
        rows = []
        for option in options:
            resolved, speeds = option.prediction.resolved, _speeds(option.prediction, option.marginal)
            memory = _memory(option.prediction, option.host_ram_gb)
            rows.append({"Model": model_name(resolved), "Quant": resolved.quant, **speeds, **memory})
        legend = [MARGINAL] if any(option.marginal for option in options) else []
        if any(option.host_ram_gb for option in options):
            legend.append("RAM: some experts stay in that much host RAM.")
        if more := answer.total - len(options):
            legend.append(f"{more} more: see them with --limit, or search with --q.")
        _print_table(out, rows, legend)
        _print_own_warnings(
            out, [(model_name(each.resolved), each) for each in predictions], RunnableRequest, warned
        )
        print_assumptions(out, answer.assumptions, RunnableRequest, warned)


def _value(point: Point) -> str:
    return point.name or (point.value if isinstance(point.value, str) else f"{point.value:,}")


def _print_points(out: Console, first: str, points: list[Point]) -> None:
    rows = []
    for point in points:
        if prediction := point.prediction:
            wait = duration(prediction.cold_ttft_ms.value if prediction.cold_ttft_ms else None)
            memory = _memory(prediction, point.host_ram_gb)
            rows.append({first: _value(point), **_speeds(prediction), "Cold start": wait, **memory})
    legend = ["Cold start is the wait for the first token from an empty cache."]
    if any(point.host_ram_gb for point in points):
        legend.append("RAM: part of the model stays in that much host RAM.")
    _print_table(out, rows, legend)


def _sweep_title(answer: Sweep, prediction: Prediction) -> str:
    resolved, over = prediction.resolved, answer.over
    quants = {point.prediction.resolved.quant for point in answer.points if point.prediction}
    title = model_and_quant(resolved) if len(quants) == 1 else model_name(resolved)
    title += f" on {_device(prediction)}" * (over != "device")
    if answer.points[0].request and "context" in answer.points[0].request and over != "context":
        title += f", context {resolved.context:,}"
    return title


def print_sweep(answer: Sweep) -> None:
    answered = [(point, point.prediction) for point in answer.points if point.prediction]
    with page() as out:
        paragraph(out, _sweep_title(answer, answered[0][1]) if answered else "No value worked.", style="bold")
        if answered and (shape := shared_shape(answered[0][1].resolved)):
            paragraph(out, shape)
        _print_own_runs(out, [each for _, each in answered])
        warned = [*answer.warnings, *guide_text.shared_warnings([each for _, each in answered])]
        guide_text.print_warnings(out, warned, SweepRequest)
        _print_points(out, _HEADERS.get(answer.over, answer.over.capitalize()), answer.points)
        warned += _print_own_warnings(out, [(_value(p), each) for p, each in answered], SweepRequest, warned)
        if any(point.price for point in answer.points):
            heading(out, "Prices")
            for point, _ in answered:
                price, words = point.price, "no known price"
                if price:
                    words = f"{money(price.amount, price.currency)} ({price.label}) {price.url or ''}"
                paragraph(out, f"{_value(point)}: {words}", "- ")
        if failed := [(point, point.error) for point in answer.points if point.error]:
            heading(out, "Not answered")
            for point, error in failed:
                reason = with_flags(error.detail.removeprefix(f"{answer.over}: "), SweepRequest)
                paragraph(out, f"{_value(point)}: {reason}", "- ")
        # Along a curve each point's own notes repeat its row; between devices they say how a name was read.
        own = [
            f"{_value(point)}: {note}"
            for point, prediction in answered
            for note in prediction.assumptions
            if answer.over == "device" and note not in (*answer.assumptions, *warned)
        ]
        print_assumptions(out, [*answer.assumptions, *own], SweepRequest, warned)


def _users(count: int) -> str:
    return f"{count:,} user{'s' * (count != 1)}"


def _limit(answer: Capacity) -> str:
    each = speed(answer.prediction.decode_tps)
    if reason := answer.prediction.fit.reason:
        return with_flags(reason, CapacityRequest)
    if not answer.memory_users:
        return "Memory sets the limit: the model and one user's context do not fit."
    if answer.limited_by == "memory":
        return f"Memory sets the limit: it holds no more, and each user still gets {each} tok/s."
    if not answer.users:
        return f"Speed sets the limit: one user alone gets {each} tok/s."
    return f"Speed sets the limit: memory would hold {_users(answer.memory_users)}."


def print_capacity(answer: Capacity) -> None:
    prediction, resolved = answer.prediction, answer.prediction.resolved
    with page() as out:
        paragraph(out, f"{model_and_quant(resolved)} with {resolved.engine} on {_device(prediction)}")
        if shape := shared_shape(resolved):
            paragraph(out, shape)
        heading(out, f"{_users(answer.users)} at {answer.min_decode_tps:,g} tok/s each or more")
        paragraph(out, _limit(answer))
        if answer.users_low != answer.users_high:
            low, high = answer.users_low, answer.users_high
            paragraph(out, f"At the low end of the range it is {low:,}, and at the high end {high:,}.")
        warned = [line for line in (*answer.warnings, *prediction.warnings) if line != prediction.fit.reason]
        guide_text.print_warnings(out, warned, CapacityRequest)
        if answer.memory_users:
            rows = [
                {"Users": _value(point), **guide_text.speeds(point.prediction, total=True), "Prefill": ""}
                | _memory(point.prediction, point.host_ram_gb)
                for point in answer.points
                if point.prediction
            ]
            _print_table(out, rows, [])
        print_assumptions(out, answer.assumptions, CapacityRequest, [*warned, prediction.fit.reason])
        if answer.users and prediction.command:
            heading(out, "Run it with")
            guide_text.print_command(out, prediction.command)
