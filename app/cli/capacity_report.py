"""A server under a request rate, laid out for a person at a terminal."""

from dataclasses import replace

from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.guide_text import heading, page, paragraph, print_table
from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.app.publish.load import advised, load_tables
from tokcast.app.publish.report import Table
from tokcast.models.guide.shapes import Capacity, CapacityRequest, Load
from tokcast.models.guide.traffic.wording import per_second, rounded, wait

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


def _print_options(out: Console, load: Load, table: Table) -> list[str]:
    """Returns the legend."""
    if len(load.options) == 1:
        return []
    heading(out, "Devices, each at its best size" if load.compared == "devices" else "Parallel sizes")
    pairs = list(zip(load.options, table.rows, strict=True))
    meeting = [row for option, row in pairs if option.replicas]
    legend = print_table(out, replace(table, rows=meeting[:_MOST_OPTIONS]), has_legend=False)
    if len(meeting) > _MOST_OPTIONS:
        paragraph(out, f"--format csv lists {len(meeting) - _MOST_OPTIONS} more.")
    for option, row in pairs:
        if option.reason:
            paragraph(out, f"{row.name}: {option.reason}", "- ")
    return legend


def _print_curve(out: Console, load: Load, table: Table) -> list[str]:
    """Returns the legend."""
    own, most = load.deployment, load.max_request_rate
    if not (most and own.limited_by):
        return []
    heading(out, table.title)
    limit = _LIMITS[own.limited_by].format(sequences=f"{own.max_sequences:,}")
    span = f"{rounded(most.low, 2)} to {rounded(most.high, 2)}"
    paragraph(out, f"It saturates at {per_second(most.value, 2)} ({span}), limited by {limit}.")
    return print_table(out, table, has_legend=False)


def print_load(answer: Capacity) -> None:
    load = answer.load
    assert load
    chosen, tables = advised(load), load_tables(load)
    resolved = chosen.prediction.resolved
    with page() as out:
        paragraph(out, f"{model_and_quant(resolved)}: {_targets(load)}")
        if shape := shared_shape(resolved):
            paragraph(out, shape)
        heading(out, load.summary)
        warned = [line for line in answer.warnings if line != answer.prediction.fit.reason]
        guide_text.print_warnings(out, warned, CapacityRequest)
        legend = _print_options(out, load, tables["devices"]) + _print_curve(out, load, tables["load"])
        guide_text.print_legend(out, legend)
        lines = [*answer.assumptions, *load.credits]
        guide_text.print_assumptions(out, lines, CapacityRequest, answer.warnings)
        if chosen.replicas and chosen.command:
            heading(out, f"Run each replica of {chosen.name} with")
            guide_text.print_command(out, chosen.command)
