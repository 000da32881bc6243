"""What a machine runs, at a terminal: the best few with their reasons, then a short table."""

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_report import own_runs_line
from tokcast.app.cli.guide_text import heading, page, paragraph
from tokcast.app.publish.runnable import describe_runnable, models_table, name_of
from tokcast.models.guide.shapes import Runnable, RunnableRequest

_ROWS_UNLESS_ASKED = 10


def print_runnable(answer: Runnable, ask: RunnableRequest, is_whole: bool = False) -> None:
    options = answer.options if is_whole or ask.limit else answer.options[:_ROWS_UNLESS_ASKED]
    report = describe_runnable(answer, ask)
    table = models_table(options, answer, ask)
    # Under another sort the leads may lie anywhere, and the table is what was asked for.
    told = [option for option in options if option.lead or option.new] if ask.sort == "quality" else []
    with page() as out:
        own_runs = own_runs_line([option.prediction for option in options])
        guide_text.print_opening(out, report, RunnableRequest, own_runs)
        if told:
            out.print()
        for option in told:
            quant = option.prediction.resolved.quant
            paragraph(out, f"{name_of(option)} {quant}: {with_flags(option.why, RunnableRequest)}", "- ")
        if told and told[0].lead and told[0].prediction.command:
            heading(out, f"Run {name_of(told[0])} with")
            guide_text.print_command(out, told[0].prediction.command, "  ")
        heading(out, table.title)
        legend = guide_text.print_table(out, table, has_legend=False)
        if more := answer.total - len(options):
            legend.append(f"{more:,} more: see them with --limit or --all, or search with --q.")
        guide_text.print_legend(out, legend)
        said = [*report.warnings, *guide_text.print_cautions(out, table, RunnableRequest, report.warnings)]
        guide_text.print_assumptions(out, report.assumptions, RunnableRequest, said)
        guide_text.print_credits(out, report.credits if options else ())
