"""A recommendation at a terminal: the one to buy, a short table, and the rest on request."""

from dataclasses import replace

from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.guide_text import as_flags, heading, page, paragraph, print_command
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
    if pick.defence:
        paragraph(out, as_flags(pick.defence), "  ")
    print_offer(out, pick.option, _SCHEMA, [*said, pick.defence], answer.measure == "turn", is_whole)
    print_command(out, pick.option.prediction.command, "  ")


def _print_picks(out: Console, answer: Recommendation, said: list[str], is_whole: bool) -> None:
    first = len(answer.picks) if is_whole else 1
    for pick in answer.picks[:first]:
        _print_pick(out, pick, answer, said, is_whole)
    if answer.picks[first:]:
        heading(out, "Also worth a look")
    for pick in answer.picks[first:]:
        option, price = pick.option, pick.option.price
        cost = f" for {whole(price.amount, price.currency, price.estimated)}" if price else ""
        paragraph(
            out, f"{pick.title}: {option.name}, {speed(option.prediction.decode_tps)} tok/s{cost}.", "- "
        )


def _settings(tuned: list[str]) -> str:
    return f"Use {joined(tuned, len(tuned))}." * bool(tuned)


def _print_upgrade(out: Console, upgrade: Upgrade, said: list[str]) -> None:
    heading(out, upgrade.name)
    if not any(upgrade.why in text for text in said):
        paragraph(out, as_flags(upgrade.why), "  ")
    labelled(out, "Buy", f"{'; '.join(upgrade.buys)}." * bool(upgrade.buys), _SCHEMA)
    labelled(out, "Settings", _settings(upgrade.tuned), _SCHEMA)
    labelled(out, "Caution", " ".join(upgrade.reservations), _SCHEMA)
    labelled(out, "Note", " ".join(upgrade.notes), _SCHEMA)
    print_command(out, upgrade.prediction.command, "  ")


def _print_upgrades(out: Console, answer: Recommendation, said: list[str], is_whole: bool) -> None:
    told = sorted((each for each in answer.upgrades if each.best or is_whole), key=lambda each: not each.best)
    for upgrade in told:
        _print_upgrade(out, upgrade, said)
    own = answer.own
    if own and own.runs and own.prediction.command and (is_whole or not told):
        heading(out, "On your machine as it is")
        labelled(out, "Settings", _settings(own.tuned), _SCHEMA)
        print_command(out, own.prediction.command, "  ")


def _shown_tables(answer: Recommendation, report: Report, is_whole: bool) -> dict[str, Table]:
    """The misses are told one by one, since each needs its own change."""
    filled = {name: table for name, table in report.tables.items() if table.rows and name != "misses"}
    if not answer.upgrades:
        filled.pop("upgrades", None)
    if is_whole:
        return {name: table for name, table in filled.items() if name != "steps"}
    has_main = answer.upgrades if answer.own else not answer.misses
    return dict(list(filled.items())[: bool(has_main)])


def _to_spell_out(shown: dict[str, Table], is_whole: bool) -> Table:
    """An option's catch stands for its reservations, and a pick's cautions are told with it."""
    rows = []
    for name, table in shown.items():
        for row in (row for row in table.rows if not row.is_pick or name == "upgrades"):
            warnings = row.prediction.warnings if row.prediction else []
            is_told = is_whole or (name == "upgrades" and not row.is_pick)
            rows.append(replace(row, cautions=[line for line in row.cautions if is_told or line in warnings]))
    return Table("", rows)


def _left_for_later(answer: Recommendation, report: Report, shown: dict[str, Table]) -> str:
    left = []
    more = len(answer.options) - sum(len(shown[name].rows) for name in ("steps", "options") if name in shown)
    if more > 0:
        left.append(f"{counted(more, 'option')} in its place" if answer.own else counted(more, "more option"))
    for name, words in _FOLDED.items():
        if name not in shown and (rows := report.tables[name].rows):
            left.append(f"{len(rows)} {words}")
    return f"--all adds {joined([*left, 'every caution', 'the credits'], 5)}."


def print_recommendation(answer: Recommendation, ask: RecommendRequest, is_whole: bool = False) -> None:
    report = describe_recommendation(answer, ask)
    said, shown, legend = [report.headline, *report.warnings], _shown_tables(answer, report, is_whole), []
    with page() as out:
        guide_text.print_opening(out, report, _SCHEMA)
        _print_upgrades(out, answer, said, is_whole)
        if is_whole or not answer.own:
            _print_picks(out, answer, said, is_whole)
            for miss in answer.misses:
                heading(out, as_flags(" ".join(relax.message for relax in miss.relax)))
                print_offer(out, miss.option, _SCHEMA, said, answer.measure == "turn", is_whole, not is_whole)
                print_command(out, miss.option.prediction.command if is_whole else None, "  ")
        for table in shown.values():
            heading(out, table.title)
            legend += guide_text.print_table(out, table, has_legend=False)
            for row in table.rows:
                for link in filter(None, (cell.link for cell in row.cells)):
                    print_command(out, f"{row.name}: {link}", "  ")
        guide_text.print_legend(out, legend)
        guide_text.print_legend(out, [] if is_whole else [_left_for_later(answer, report, shown)])
        said += guide_text.print_cautions(out, _to_spell_out(shown, is_whole), _SCHEMA, said)
        guide_text.print_assumptions(out, report.assumptions, _SCHEMA, said)
        guide_text.print_credits(out, report.credits if is_whole else ())
