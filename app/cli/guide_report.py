"""What a machine runs, a sweep and a server's users, laid out for a person at a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import heading, page, paragraph, print_assumptions, print_table
from tokcast.app.publish import capacity
from tokcast.app.publish.runnable import describe_runnable, models_table, name_of
from tokcast.app.publish.sweep import describe_sweep, value_of
from tokcast.models.answer import Prediction
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import (
    Capacity,
    CapacityRequest,
    Runnable,
    RunnableRequest,
    Sweep,
    SweepRequest,
)

_ROWS_UNLESS_ASKED = 10


def _own_runs_line(predictions: Sequence[Prediction]) -> str:
    """Each row's own sentence is not printed, so this stands for them."""
    moved = [each.own_runs for each in predictions if each.own_runs]
    if not moved:
        return ""
    words = f"Own runs: {moved[0].used} of {len(moved[0].runs)} used"
    if moved[0].used and (ratios := [own.decode_ratio for own in moved if own.decode_ratio]):
        ends = dict.fromkeys(f"{ratio - 1:+.0%}" for ratio in (min(ratios), max(ratios)))
        words += f", with decode {' to '.join(ends)} against a typical machine"
    return f"{words}."


def print_runnable(answer: Runnable, ask: RunnableRequest, is_whole: bool = False) -> None:
    options = answer.options if is_whole or ask.limit else answer.options[:_ROWS_UNLESS_ASKED]
    report = describe_runnable(answer, ask)
    table = models_table(options, answer, ask)
    # Under another sort the leads may lie anywhere, and the table is what was asked for.
    told = [option for option in options if option.lead or option.new] if ask.sort == "quality" else []
    with page() as out:
        own_runs = _own_runs_line([option.prediction for option in options])
        guide_text.print_opening(out, report, RunnableRequest, own_runs)
        if told:
            out.print()
        for option in told:
            quant = option.prediction.resolved.quant
            paragraph(out, f"{name_of(option)} {quant}: {with_flags(option.why, RunnableRequest)}", "- ")
        if told and told[0].lead and told[0].prediction.command:
            heading(out, f"Run {name_of(told[0])} with")
            guide_text.print_command(out, told[0].prediction.command, "  ")
        if answer.considered:
            heading(out, table.title)
        legend = guide_text.print_table(out, table, has_legend=False)
        if more := answer.total - len(options):
            legend.append(f"{more:,} more: see them with --limit or --all, or search with --q.")
        guide_text.print_legend(out, legend)
        said = [*report.warnings, *guide_text.print_cautions(out, table, RunnableRequest, report.warnings)]
        guide_text.print_assumptions(out, report.assumptions, RunnableRequest, said)
        guide_text.print_credits(out, report.credits if options else ())


def print_sweep(answer: Sweep, ask: SweepRequest | None = None) -> None:
    report = describe_sweep(answer, ask or SweepRequest())
    (table,) = report.tables.values()
    # Prices have a list of their own, where there is room for their terms and links.
    rows = [
        replace(row, cells=[cell for cell in row.cells if cell.heading not in ("Price", "Priced")])
        for row in table.rows
        if row.prediction
    ]
    table, predictions = replace(table, rows=rows), [row.prediction for row in rows if row.prediction]
    with page() as out:
        guide_text.print_opening(out, report, SweepRequest, _own_runs_line(predictions))
        if rows:
            out.print()
            print_table(out, table)
        said = [*report.warnings, *guide_text.print_cautions(out, table, SweepRequest, report.warnings)]
        if any(point.price for point in answer.points):
            heading(out, "Prices")
            for point in (point for point in answer.points if point.prediction):
                price, words = point.price, "no known price"
                if price:
                    words = f"{money(price.amount, price.currency)}: {price.label} {price.url or ''}"
                paragraph(out, f"{value_of(point)}, {words}", "- ")
        if failed := [(point, point.error) for point in answer.points if point.error]:
            heading(out, "Not answered")
            for point, error in failed:
                reason = with_flags(error.detail.removeprefix(f"{answer.over}: "), SweepRequest)
                paragraph(out, f"{value_of(point)}: {reason}", "- ")
        print_assumptions(out, report.assumptions, SweepRequest, said)


def print_capacity(answer: Capacity) -> None:
    report = capacity.describe_capacity(answer)
    with page() as out:
        for line in filter(None, (report.title, *report.taken)):
            paragraph(out, line)
        heading(out, capacity.verdict(answer))
        for line in filter(None, (capacity.limit(answer), capacity.spread(answer))):
            paragraph(out, with_flags(line, CapacityRequest))
        guide_text.print_warnings(out, report.warnings, CapacityRequest)
        if report.tables["users"].rows:
            out.print()
            print_table(out, report.tables["users"])
        print_assumptions(out, report.assumptions, CapacityRequest, report.warnings)
        if answer.users and answer.prediction.command:
            heading(out, "Run it with")
            guide_text.print_command(out, answer.prediction.command)
