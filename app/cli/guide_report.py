"""What a machine runs, a sweep and a server's capacity, laid out for a person at a terminal."""

from rich.console import Console

from tokcast.app.cli.guide_text import (
    as_flags,
    floor_words,
    heading,
    page,
    paragraph,
    print_assumptions,
    print_command,
    print_rows,
    span,
    speed,
)
from tokcast.app.cli.output import duration
from tokcast.models.answer import Prediction
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Capacity, Point, Runnable, RunnableRequest, Sweep

_ROWS_UNLESS_ASKED = 30
_LEGEND = "Speeds are in tok/s, and 80% of runs fall in the range."
_HEADERS = {"cpu_moe_layers": "--n-cpu-moe", "prompt_tokens": "Prompt"}


def _speeds(prediction: Prediction) -> dict[str, str]:
    total = speed(prediction.decode_total_tps) if prediction.resolved.batch > 1 else ""
    return {
        "Decode": speed(prediction.decode_tps),
        "Range": span(prediction.decode_tps),
        "In all": total,
        "Prefill": speed(prediction.prefill_tps),
    }


def _memory(prediction: Prediction, host_ram_gb: int | None) -> dict[str, str]:
    fit = prediction.fit
    return {
        "GiB": f"{fit.required_gib:,.1f}",
        "Fit": f"{host_ram_gb} GB RAM" if host_ram_gb else fit.verdict,
    }


def _device(prediction: Prediction) -> str:
    resolved = prediction.resolved
    several = resolved.device_count > 1 and " + " not in resolved.device
    return f"{resolved.device_count}x " * several + resolved.device_name


def print_runnable(answer: Runnable, ask: RunnableRequest) -> None:
    options = answer.options[: ask.limit or _ROWS_UNLESS_ASKED]
    with page() as out:
        wants = [f"a context of {ask.context:,}"] if ask.context else []
        wants += floor_words(ask)
        title = f"{answer.device_name} runs {answer.total} of {answer.considered} models"
        paragraph(out, f"{title} with {' and '.join(wants)}" if wants else title, style="bold")
        rows = []
        for option in options:
            resolved, speeds = option.prediction.resolved, _speeds(option.prediction)
            speeds["Decode"] += "?" * ("min_decode_tps" in option.marginal)
            speeds["Prefill"] += "?" * ("min_prefill_tps" in option.marginal)
            memory = _memory(option.prediction, option.host_ram_gb)
            rows.append({"Model": resolved.model, "Quant": resolved.quant, **speeds, **memory})
        if rows:
            out.print()
            print_rows(out, rows, text=("Model", "Quant", "Fit"))
            out.print()
            legend = [_LEGEND]
            if any(option.marginal for option in options):
                legend.append("?: the low end of the range misses your floor.")
            if any(option.host_ram_gb for option in options):
                legend.append("RAM: some experts stay in that much host RAM.")
            if more := answer.total - len(options):
                legend.append(f"{more} more: see them with --limit, or search with --q.")
            paragraph(out, " ".join(legend))
        print_assumptions(out, answer.assumptions)


def _value(point: Point) -> str:
    return point.name or (point.value if isinstance(point.value, str) else f"{point.value:,}")


def _print_points(out: Console, first: str, points: list[Point]) -> None:
    rows = []
    for point in points:
        if prediction := point.prediction:
            wait = duration(prediction.cold_ttft_ms.value if prediction.cold_ttft_ms else None)
            memory = _memory(prediction, point.host_ram_gb)
            rows.append({first: _value(point), **_speeds(prediction), "Cold start": wait, **memory})
    if rows:
        out.print()
        print_rows(out, rows, text=("Device", "Quant", "Fit"))
        out.print()
        offloads = any(point.host_ram_gb for point in points)
        paragraph(
            out,
            f"{_LEGEND} Cold start is the wait for the first token from an empty cache."
            + " RAM: part of the model stays in that much host RAM." * offloads,
        )


def _sweep_title(answer: Sweep, prediction: Prediction) -> str:
    resolved, over = prediction.resolved, answer.over
    quants = {point.prediction.resolved.quant for point in answer.points if point.prediction}
    title = resolved.model + f" {resolved.quant}" * (len(quants) == 1)
    title += f" on {_device(prediction)}" * (over != "device")
    if answer.points[0].request and "context" in answer.points[0].request and over != "context":
        title += f", context {resolved.context:,}"
    return title


def print_sweep(answer: Sweep) -> None:
    answered = [(point, point.prediction) for point in answer.points if point.prediction]
    with page() as out:
        paragraph(out, _sweep_title(answer, answered[0][1]) if answered else "No value worked.", style="bold")
        _print_points(out, _HEADERS.get(answer.over, answer.over.capitalize()), answer.points)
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
                paragraph(
                    out, f"{_value(point)}: {as_flags(error.detail.removeprefix(f'{answer.over}: '))}", "- "
                )
        # Along a curve each point's own notes repeat its row; between devices they say how a name was read.
        own = [
            f"{_value(point)}: {note}"
            for point, prediction in answered
            for note in prediction.assumptions
            if answer.over == "device" and note not in answer.assumptions
        ]
        print_assumptions(out, [*answer.assumptions, *own])


def _users(count: int) -> str:
    return f"{count:,} user{'s' * (count != 1)}"


def _limit(answer: Capacity) -> str:
    each = speed(answer.prediction.decode_tps)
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
        paragraph(out, f"{resolved.model} {resolved.quant} on {_device(prediction)} with {resolved.engine}")
        heading(out, f"{_users(answer.users)} at {answer.min_decode_tps:,g} tok/s each or more")
        paragraph(out, _limit(answer))
        if answer.users_low != answer.users_high:
            paragraph(
                out,
                f"At the low end of the range it is {answer.users_low:,}, and at the high end "
                f"{answer.users_high:,}.",
            )
        if answer.memory_users:
            rows = [
                {"Users": _value(point), **_speeds(point.prediction), "Prefill": ""}
                | {"In all": speed(point.prediction.decode_total_tps)}
                | _memory(point.prediction, point.host_ram_gb)
                for point in answer.points
                if point.prediction
            ]
            out.print()
            print_rows(out, rows, text=("Fit",))
            out.print()
            paragraph(out, _LEGEND)
        print_assumptions(out, answer.assumptions)
        if answer.users and prediction.command:
            heading(out, "Run it with")
            print_command(out, prediction.command)
