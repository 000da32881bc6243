"""A sweep and a server's users, laid out for a person at a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import heading, page, paragraph, print_assumptions, print_table
from tokcast.app.publish import capacity
from tokcast.app.publish.sweep import describe_sweep, value_of
from tokcast.models.answer import Prediction
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Capacity, CapacityRequest, Sweep, SweepRequest


def own_runs_line(predictions: Sequence[Prediction]) -> str:
    """Each row's own sentence is not printed, so this stands for them."""
    moved = [each.own_runs for each in predictions if each.own_runs]
    if not moved:
        return ""
    words = f"Own runs: {moved[0].used} of {len(moved[0].runs)} used"
    if moved[0].used and (ratios := [own.decode_ratio for own in moved if own.decode_ratio]):
        ends = dict.fromkeys(f"{ratio - 1:+.0%}" for ratio in (min(ratios), max(ratios)))
        words += f", with decode {' to '.join(ends)} against a typical machine"
    return f"{words}."


def print_sweep(answer: Sweep, ask: SweepRequest) -> None:
    report = describe_sweep(answer, ask)
    (table,) = report.tables.values()
    # Prices have a list of their own, where there is room for their terms and links.
    rows = [
        replace(row, cells=[cell for cell in row.cells if cell.heading not in ("Price", "Priced")])
        for row in table.rows
        if row.prediction
    ]
    table, predictions = replace(table, rows=rows), [row.prediction for row in rows if row.prediction]
    with page() as out:
        guide_text.print_opening(out, report, SweepRequest, own_runs_line(predictions))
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


def print_capacity(answer: Capacity, ask: CapacityRequest) -> None:
    report = capacity.describe_capacity(answer, ask)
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
