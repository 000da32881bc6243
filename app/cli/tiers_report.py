"""What each budget buys, at a terminal: the table and each row's catch, or on request each row in full."""

from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import heading, page, paragraph
from tokcast.app.cli.offer_text import labelled, print_offer, software
from tokcast.app.publish.scores import basis, score
from tokcast.app.publish.tiers import describe_tiers
from tokcast.app.publish.words import sentences
from tokcast.models.guide import quality
from tokcast.models.guide.shapes import BudgetTier, Quality, Tiers, TiersRequest

_LATER = "--all adds the reason for each tier, its parts, running cost and command, and the other credits."


def _scored(found: Quality | None) -> str:
    if not found:
        return "Unscored."
    return f"{score(found.score)} ({basis(found)}), from {found.source}, {found.date}. {found.note or ''}"


def _briefly(tier: BudgetTier) -> str:
    """What the table has no room for."""
    if not tier.price:
        return tier.why
    label = tier.price.label
    catches = [each for each in sentences(tier.why) if each.startswith("The catch")]
    return " ".join([f"{label[:1].upper()}{label[1:]}.", software(tier), *catches, tier.price.url or ""])


def _print_in_full(out: Console, tier: BudgetTier, budget: str, said: list[str]) -> None:
    bought = tier.prediction if tier.same_as is None else None
    heading(out, f"{budget}: {tier.model_name} on {tier.name}" if bought else budget)
    paragraph(out, with_flags(tier.why, TiersRequest), "  ")
    if bought:
        labelled(out, "Score", _scored(tier.quality), TiersRequest)
        print_offer(out, tier, TiersRequest, [*said, tier.why], is_whole=True)
        guide_text.print_command(out, bought.command, "  ")


def print_tiers(answer: Tiers, ask: TiersRequest, is_whole: bool = False) -> None:
    report = describe_tiers(answer, ask)
    table, said = report.tables["tiers"], [report.headline, *report.warnings]
    tiers = [(row.name, tier) for row, tier in zip(table.rows, answer.tiers, strict=True)]
    buys_any = any(tier.prediction for tier in answer.tiers)
    with page() as out:
        guide_text.print_opening(out, report, TiersRequest)
        if buys_any:
            out.print()
            guide_text.print_table(out, table)
        if is_whole:
            for budget, tier in tiers:
                _print_in_full(out, tier, budget, said)
        elif buys_any:
            out.print()
            for budget, tier in tiers:
                if tier.same_as is None:
                    paragraph(out, f"{budget}: {with_flags(_briefly(tier), TiersRequest)}", "- ")
            said += guide_text.print_cautions(out, table, TiersRequest, said)
            guide_text.print_legend(out, [_LATER])
        guide_text.print_assumptions(out, report.assumptions, TiersRequest, said)
        if buys_any:
            guide_text.print_credits(out, report.credits if is_whole else quality.credits())
