"""A server under a request rate, laid out for a person at a terminal."""

from rich.console import Console

from tokcast.app.cli.guide_text import (
    heading,
    page,
    paragraph,
    print_assumptions,
    print_rows,
    print_warnings,
    tps,
)
from tokcast.app.cli.output import duration
from tokcast.app.cli.report import print_command
from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.models.guide.shapes import Capacity, CapacityRequest, Deployment, Load, LoadPoint
from tokcast.models.guide.traffic.wording import money, per_second, rounded, wait

_MOST_OPTIONS = 12
_LIMITS = {
    "cache": "its cache, which holds {sequences} requests",
    "max_sequences": "its cap of {sequences} requests at once",
    "prefill": "reading prompts",
    "compute": "the work of its requests, so a larger batch would add little",
}


def _targets(load: Load) -> str:
    targets = [per_second(load.request_rate)]
    if load.max_ttft_ms:
        targets.append(f"99% of first tokens within {wait(load.max_ttft_ms)}")
    if load.min_decode_tps:
        targets.append(f"{load.min_decode_tps:,g} tok/s for each user")
    return "; ".join(targets)


def _option_row(option: Deployment, names_setup: bool) -> dict[str, str]:
    each, currency = option.each, option.price.currency if option.price else None
    resolved = option.prediction.resolved
    hourly, per_million = option.cost_per_hour, option.cost_per_million_tokens
    return {
        "Replica": option.name + f" ({resolved.engine}, {resolved.quant})" * names_setup,
        "Needed": f"{option.replicas:,}",
        "Req/s each": rounded(option.safe_request_rate or 0, 2),
        "p99": duration(each.ttft_p99_ms.high) if each and each.ttft_p99_ms else "",
        "Decode": tps(each.decode_tps.low) if each and each.decode_tps else "",
        "An hour": "" if hourly is None else money(hourly, currency),
        "A million": "" if per_million is None else money(per_million, currency),
    }


def _print_options(out: Console, load: Load) -> None:
    meeting = [option for option in load.options if option.replicas]
    if len(load.options) == 1:
        return
    heading(out, "Devices, each at its best size" if load.compared == "devices" else "Parallel sizes")
    if shown := meeting[:_MOST_OPTIONS]:
        setups = {(option.prediction.resolved.engine, option.prediction.resolved.quant) for option in shown}
        print_rows(out, [_option_row(option, len(setups) > 1) for option in shown], ["Replica"])
        legend = "At the cautious end: the most that each takes, then the first token and tok/s at its share."
        legend += " A million is of output tokens." * any(option.cost_per_million_tokens for option in shown)
        more = len(meeting) - len(shown)
        paragraph(out, legend + f" --json lists {more} more." * bool(more))
    for option in load.options:
        if option.reason:
            paragraph(out, f"{option.name}: {option.reason}", "- ")


def _point_row(point: LoadPoint, load: Load) -> dict[str, str]:
    assert point.ttft_p50_ms and point.ttft_p99_ms and point.decode_tps
    own = load.deployment
    is_safe = point.request_rate <= (own.safe_request_rate or 0) * 1.0001
    is_share = own.each and point.request_rate == own.each.request_rate
    return {
        "Req/s": rounded(point.request_rate),
        "In flight": rounded(point.requests_in_flight or 0, 2),
        "Median": duration(point.ttft_p50_ms.value),
        "p99": duration(point.ttft_p99_ms.value),
        "Cautious": "no bound" if point.may_saturate else duration(point.ttft_p99_ms.high),
        "Decode": tps(point.decode_tps.value),
        "Range": f"{tps(point.decode_tps.low)}-{tps(point.decode_tps.high)}",
        "Targets": "met, as planned" if is_share else "met" if is_safe else "",
    }


def _print_curve(out: Console, load: Load) -> None:
    own, most = load.deployment, load.max_request_rate
    if not (most and own.limited_by):
        return
    heading(out, f"One replica of {own.name} under load")
    limit = _LIMITS[own.limited_by].format(sequences=f"{own.max_sequences:,}")
    span = f"{rounded(most.low, 2)} to {rounded(most.high, 2)}"
    paragraph(out, f"It saturates at {per_second(most.value, 2)} ({span}), limited by {limit}.")
    print_rows(out, [_point_row(point, load) for point in load.curve], ["Targets"])
    paragraph(
        out,
        "Times are to the first token, queueing included. Cautious is the p99 at the slow end of the range, "
        "where the targets are judged. Decode is in tok/s for each user.",
    )


def print_load(answer: Capacity) -> None:
    load = answer.load
    assert load
    chosen = load.options[0] if load.options[0].replicas and not load.replicas else load.deployment
    resolved = chosen.prediction.resolved
    with page() as out:
        paragraph(out, f"{model_and_quant(resolved)}: {_targets(load)}")
        if shape := shared_shape(resolved):
            paragraph(out, shape)
        heading(out, load.summary)
        warned = [line for line in answer.warnings if line != answer.prediction.fit.reason]
        print_warnings(out, warned, CapacityRequest)
        _print_options(out, load)
        _print_curve(out, load)
        print_assumptions(out, [*answer.assumptions, *load.credits], CapacityRequest, answer.warnings)
        if chosen.replicas and chosen.command:
            heading(out, f"Run each replica of {chosen.name} with")
            print_command(out, chosen.command)
