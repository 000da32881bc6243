"""A recommendation at a terminal: the one to buy, a short table, and the rest on request."""

from dataclasses import replace

from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import heading, page, paragraph, print_command
from tokcast.app.cli.offer_text import labelled, print_offer
from tokcast.app.publish.costs import whole
from tokcast.app.publish.recommend import describe_recommendation
from tokcast.app.publish.report import Report, Table
from tokcast.app.publish.words import counted, joined, speed
from tokcast.models.guide.shapes import Pick, Recommendation, RecommendRequest, Upgrade

_SCHEMA = RecommendRequest
_FOLDED = {"launch": "with only a launch price", "unpriced": "with no known price"}


def _print_pick(out: Console, pick: Pick, answer: Recommendation, said: list[str], is_whole: bool) -> None:
    heading(out, f"{pick.title}: {pick.option.name}")
    if pick.why not in answer.headline:
        paragraph(out, with_flags(pick.why, _SCHEMA), "  ")
    print_offer(out, pick.option, _SCHEMA, [*said, pick.why], answer.measure == "turn", is_whole=is_whole)
    print_command(out, pick.option.prediction.command, "  ")


def _print_picks(out: Console, answer: Recommendation, said: list[str], is_whole: bool) -> None:
    first = len(answer.picks) if is_whole else 1
    for pick in answer.picks[:first]:
        _print_pick(out, pick, answer, said, is_whole)
    if answer.picks[first:]:
        heading(out, "Also worth a look")
    for pick in answer.picks[first:]:
        option, price = pick.option, pick.option.price
        cost = f" for {whole(price.amount, price.currency)}" if price else ""
        paragraph(
            out, f"{pick.title}: {option.name}, {speed(option.prediction.decode_tps)} tok/s{cost}.", "- "
        )


def _print_upgrade(out: Console, upgrade: Upgrade, said: list[str]) -> None:
    heading(out, upgrade.name)
    if not any(upgrade.why in text for text in said):
        paragraph(out, with_flags(upgrade.why, _SCHEMA), "  ")
    labelled(out, "Buy", f"{'; '.join(upgrade.buys)}." * bool(upgrade.buys), _SCHEMA)
    labelled(
        out, "Settings", f"With {joined(upgrade.tuned, len(upgrade.tuned))}." * bool(upgrade.tuned), _SCHEMA
    )
    labelled(out, "Caution", " ".join(upgrade.reservations), _SCHEMA)
    labelled(out, "Note", " ".join(upgrade.notes), _SCHEMA)
    print_command(out, upgrade.prediction.command, "  ")


def _print_upgrades(out: Console, answer: Recommendation, said: list[str], is_whole: bool) -> None:
    told = sorted((each for each in answer.upgrades if each.best or is_whole), key=lambda each: not each.best)
    for upgrade in told:
        _print_upgrade(out, upgrade, said)
    own = answer.own
    if own and own.runs and own.prediction.command and (is_whole or not told):
        tuned = f", with {joined(own.tuned, len(own.tuned))}" * bool(own.tuned)
        heading(out, f"On your machine as it is{tuned}")
        print_command(out, own.prediction.command, "  ")


def _shown_tables(report: Report, is_whole: bool) -> dict[str, Table]:
    """The misses are told one by one, since each needs its own change."""
    filled = {name: table for name, table in report.tables.items() if table.rows and name != "misses"}
    if is_whole:
        return filled
    return dict(list(filled.items())[: not report.tables["misses"].rows or "upgrades" in filled])


def _left_for_later(answer: Recommendation, report: Report, shown: dict[str, Table]) -> str:
    left = [f"{counted(answer.total, 'option')} for a buyer with no machine"] * bool(
        answer.own and answer.total
    )
    left += [
        f"{len(rows)} {words}"
        for name, words in _FOLDED.items()
        if name not in shown and (rows := report.tables[name].rows)
    ]
    return f"--all adds {joined([*left, 'each caution in full', 'the credits'], 5)}."


def print_recommendation(answer: Recommendation, ask: RecommendRequest, is_whole: bool = False) -> None:
    report = describe_recommendation(answer, ask)
    said, shown, legend = [report.headline, *report.warnings], _shown_tables(report, is_whole), []
    with page() as out:
        guide_text.print_opening(out, report, _SCHEMA)
        _print_upgrades(out, answer, said, is_whole)
        if is_whole or not answer.own:
            _print_picks(out, answer, said, is_whole)
            for miss in answer.misses:
                heading(out, with_flags(" ".join(relax.message for relax in miss.relax), _SCHEMA))
                print_offer(out, miss.option, _SCHEMA, said, answer.measure == "turn", is_whole, is_whole)
                print_command(out, miss.option.prediction.command if is_whole else None, "  ")
        for name, table in shown.items():
            heading(out, table.title)
            legend += guide_text.print_table(out, table, has_legend=False)
            for option in answer.options if name == "options" else ():
                if option.price and option.price.url:
                    print_command(out, f"{option.name}: {option.price.url}", "  ")
        guide_text.print_legend(
            out, legend if is_whole else [*legend, _left_for_later(answer, report, shown)]
        )
        # A row's tags stand for its reservations, but nothing stands for its warnings.
        rows = [
            row if is_whole or not row.prediction else replace(row, cautions=row.prediction.warnings)
            for table in shown.values()
            for row in table.rows
            if not row.is_pick
        ]
        said += guide_text.print_cautions(out, Table("", rows), _SCHEMA, said)
        guide_text.print_assumptions(out, report.assumptions, _SCHEMA, said)
        guide_text.print_credits(out, report.credits if is_whole else ())
