"""What each upgrade gains over the reader's machine, which is the first row."""

from tokcast.app.cli.output import figure
from tokcast.app.publish import cells, costs
from tokcast.app.publish.charts import Bars, Kind, Mark, Span
from tokcast.app.publish.report import Cell, Datum, Row, Table
from tokcast.models.guide.shapes import Recommendation
from tokcast.models.guide.shapes.upgrades import Own, Upgrade

_KEY: list[tuple[Kind, str]] = [
    ("muted", "As it is"),
    ("pick", "The pick"),
    ("hollow", "Listed, with a catch"),
]


def _cost(upgrade: Upgrade, currency: str) -> str:
    return "no price" if upgrade.amount is None else costs.whole(upgrade.amount, currency, upgrade.estimated)


def _gain_cell(upgrade: Upgrade | None, by_turn: bool) -> Cell:
    gain = upgrade.gain if upgrade else None
    data = {
        f"{name}_gain_times": cells.rounded(getattr(gain, name)) if gain else None
        for name in ("decode", "prefill", "turn")
    }
    text = f"{figure(gain.turn if by_turn else gain.decode, 2)}x" if gain else ""
    what = "sooner a whole reply ends" if by_turn else "faster it decodes"
    return Cell("Gain", text, data, legend=f"Gain: how many times {what}.")


def _row(subject: Own | Upgrade, answer: Recommendation) -> Row:
    upgrade, prediction = subject if isinstance(subject, Upgrade) else None, subject.prediction
    runs, currency = isinstance(subject, Upgrade) or subject.runs, answer.currency
    name = subject.name if upgrade else f"As it is: {subject.name}" + ", which does not run it" * (not runs)
    running, settings = prediction if runs else None, "; ".join(subject.tuned)
    by_turn, is_batched = answer.measure == "turn", cells.is_batched([prediction])
    turn = cells.turn_cell(Span.exactly(subject.turn_s) if subject.turn_s else None, by_turn, is_batched)
    cost: dict[str, Datum] = {
        f"cost_{currency.lower()}": upgrade.amount if upgrade else 0,
        "cost_estimated": upgrade.estimated if upgrade else None,
    }
    about: dict[str, Datum] = {
        "kind": upgrade.kind if upgrade else "own",
        "pick": bool(upgrade and upgrade.best),
        "why": upgrade.why if upgrade else None,
        "notes": " ".join(upgrade.notes) if upgrade else None,
        "command": prediction.command,
    }
    buys = "; ".join(upgrade.buys) if upgrade else ""
    row = [
        cells.named("Upgrade", name, "name"),
        Cell(
            "Cost",
            _cost(upgrade, currency) if upgrade else "",
            cost,
            legend=costs.ESTIMATE * bool(upgrade and upgrade.estimated),
        ),
        *cells.decode_cells(running),
        cells.prefill_cell(running),
        Cell(turn.heading, turn.text, dict(list(turn.data.items())[:1]), legend=turn.legend),
        _gain_cell(upgrade, by_turn),
        Cell("What to buy", buys, {"buys": buys}, is_figure=False, brief=""),
        Cell("Settings", settings, {"tuned": settings}, is_figure=False, brief=""),
        cells.setup_cell(prediction),
        Cell(data=about),
    ]
    cautions = [*(upgrade.reservations if upgrade else ()), *cells.warnings_of(prediction)]
    is_pick = bool(upgrade and upgrade.best)
    why = upgrade.why if upgrade and is_pick and upgrade.why not in answer.headline else ""
    return Row(name, row, cautions, is_pick, why, prediction)


def upgrades_table(answer: Recommendation, own: Own) -> Table:
    return Table(
        "Upgrades, cheapest first" if answer.upgrades else "No upgrade is listed",
        [_row(own, answer), *(_row(each, answer) for each in answer.upgrades)],
    )


def upgrades_chart(answer: Recommendation, own: Own, floor_tps: float | None) -> Bars:
    speed = own.prediction.decode_tps if own.runs else None
    marks = [Mark(own.name, speed, 0, "muted", "as it is" if speed else "does not run it")]
    for upgrade in answer.upgrades:
        kind: Kind = "pick" if upgrade.best else "hollow" if upgrade.reservations else "plain"
        marks.append(
            Mark(upgrade.name, upgrade.prediction.decode_tps, 0, kind, _cost(upgrade, answer.currency))
        )
    note = costs.ESTIMATE * any(upgrade.estimated for upgrade in answer.upgrades)
    return Bars("upgrades", cells.DECODE, marks, cells.floor_rule(floor_tps), _KEY, note)
