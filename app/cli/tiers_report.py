"""What each budget buys, at a terminal: the table, its reasons, and each machine in full on request."""

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import heading, page, paragraph
from tokcast.app.cli.offer_text import labelled, print_offer
from tokcast.app.publish.scores import basis, score
from tokcast.app.publish.tiers import describe_tiers
from tokcast.models.guide.shapes import Quality, Tiers, TiersRequest

_LATER = "--all adds each machine's parts, running cost and command."


def _scored(quality: Quality | None) -> str:
    if not quality:
        return "Unscored."
    told = f"{score(quality.score)} ({basis(quality)}), from {quality.source}, {quality.date}."
    return f"{told} {quality.note or ''}".strip()


def print_tiers(answer: Tiers, ask: TiersRequest, is_whole: bool = False) -> None:
    report = describe_tiers(answer, ask)
    table, said = report.tables["tiers"], [report.headline, *report.warnings]
    buys_any = any(tier.prediction for tier in answer.tiers)
    with page() as out:
        guide_text.print_opening(out, report, TiersRequest)
        if buys_any:
            out.print()
            legend = guide_text.print_table(out, table, has_legend=False)
            guide_text.print_legend(out, [*legend, _LATER * (not is_whole)])
        told = [
            pair for pair in zip(answer.tiers, table.rows, strict=True) if pair[0].why not in report.headline
        ]
        if told and not is_whole:
            out.print()
        for tier, row in told:
            why = with_flags(tier.why, TiersRequest)
            if not is_whole:
                paragraph(out, f"{row.name}: {why}", "- ")
                continue
            is_new = tier.prediction and tier.same_as is None
            heading(out, f"{row.name}: {tier.model_name} on {tier.name}" if is_new else row.name)
            paragraph(out, why, "  ")
            if tier.prediction and is_new:
                labelled(out, "Score", _scored(tier.quality), TiersRequest)
                print_offer(out, tier, TiersRequest, [*said, tier.why], is_whole=True)
                guide_text.print_command(out, tier.prediction.command, "  ")
        if not is_whole:
            said += guide_text.print_cautions(out, table, TiersRequest, said)
        guide_text.print_assumptions(out, report.assumptions, TiersRequest, said)
        guide_text.print_credits(out, report.credits if buys_any else ())
