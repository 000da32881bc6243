"""A recommendation: its options, the upgrades over the reader's machine, and the nearest misses."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tokcast.app.naming import model_and_quant, model_name, shared_shape
from tokcast.app.publish import cells, costs, question, words
from tokcast.app.publish.charts import Bars, Chart, Kind, Mark, Plot
from tokcast.app.publish.report import Cell, Report, Row, Table
from tokcast.app.publish.steps import LEAST_STEPS, steps
from tokcast.app.publish.upgrades import upgrades_chart, upgrades_table
from tokcast.models.answer import Prediction
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Option, Recommendation, RecommendRequest

_ORDERS = {
    "price": "cheapest first",
    "speed": "fastest first",
    "value": "most speed for the money first",
    "turn": "shortest wait first",
    "prefill": "fastest prefill first",
}
_PRICE_KEY: list[tuple[Kind, str]] = [
    ("pick", "The pick"),
    ("plain", "Fastest at its price or less"),
    ("muted", "Something cheaper is as fast"),
    ("hollow", "Listed, with a catch"),
]
_BAR_KEY: list[tuple[Kind, str]] = [_PRICE_KEY[0], _PRICE_KEY[-1]]


def is_lead(option: Option, answer: Recommendation) -> bool:
    return bool(answer.picks) and option.request == answer.picks[0].option.request


def _tags(answer: Recommendation) -> list[str]:
    """Those of the whole answer, so that its tables number them alike."""
    options = (
        *answer.options,
        *(miss.option for miss in answer.misses),
        *answer.launch_priced,
        *answer.unpriced,
    )
    picked = (pick.option for pick in answer.picks)
    return list(dict.fromkeys(tag for option in (*options, *picked) for tag in option.tags))


def _catch_cell(option: Option, tags: Sequence[str]) -> Cell:
    text, numbers = ", ".join(option.tags), sorted({tags.index(tag) + 1 for tag in option.tags})
    return Cell(
        "Catch",
        text,
        {"catch": text},
        is_figure=False,
        legend="An option with a catch is listed, and wins nothing." * bool(text),
        brief=",".join(map(str, numbers)),
        brief_legend="\n".join(f"{number}: {tags[number - 1]}." for number in numbers),
    )


def option_rows(options: Sequence[Option], answer: Recommendation) -> list[Row]:
    currency, is_batched = answer.currency, cells.is_batched([option.prediction for option in options])
    has_system = any(costs.adds_to_price(option.system, option.price) for option in options)
    has_quants = len({option.prediction.resolved.quant for option in options}) > 1
    rows, tags = [], _tags(answer)
    for option in options:
        prediction, price, ram_gb = option.prediction, option.price, option.host_ram_gb
        picked = next((pick for pick in answer.picks if pick.option.request == option.request), None)
        quant = prediction.resolved.quant * has_quants
        about = {"pick": picked.title if picked else "", "notes": " ".join(option.notes)}
        row = [
            cells.named("Set-up", option.name, "name"),
            costs.price_cell(price, currency),
            costs.system_cell(option.system, price, currency, has_system),
            costs.terms_cell(price),
            *cells.decode_cells(prediction, option.marginal),
            cells.total_cell(prediction, is_batched),
            cells.prefill_cell(prediction, option.marginal),
            cells.turn_cell(option.turn_s, answer.measure == "turn", is_batched),
            cells.ram_cell(ram_gb),
            cells.engine_cell(option.engine, option.backend, option.tuned, quant),
            costs.running_cell(option.running, currency),
            _catch_cell(option, tags),
            cells.setup_cell(prediction),
            Cell(data=about | {"rated_w": option.power_w, "command": prediction.command}),
        ]
        cautions = [*option.reservations, *cells.warnings_of(prediction, ram_gb)]
        rows.append(Row(option.name, row, cautions, is_lead(option, answer), prediction=prediction))
    return rows


def _ranked(options: list[Option], answer: Recommendation) -> list[Option]:
    """The pick is made from all options, so it may lie past `limit`. With `own` it is among the upgrades."""
    if answer.own or not answer.picks or any(is_lead(option, answer) for option in options):
        return options
    return [*options, answer.picks[0].option]


def _defended_rows(options: Sequence[Option], answer: Recommendation) -> list[Row]:
    rows = option_rows(options, answer)
    if not answer.picks:
        return rows
    why, running = answer.picks[0].defence, answer.picks[0].option.running
    told = [why, running.summary if running else None]
    told.append(running.rental.summary if running and running.rental else None)
    return [replace(row, why=" ".join(filter(None, told))) if row.is_pick else row for row in rows]


def _options_table(answer: Recommendation, ask: RecommendRequest) -> Table:
    listed = answer.options[: ask.limit]
    options = _ranked(listed, answer)
    count = f"{len(listed):,}" + f" of {answer.total:,}" * (answer.total > len(listed))
    count += ", and the pick" * (len(options) > len(listed))
    subject = "In its place, at" if answer.own else "At"
    return Table(f"{subject} today's prices, {_ORDERS[ask.sort]} ({count})", _defended_rows(options, answer))


def _steps_table(answer: Recommendation) -> Table:
    options = steps(answer)
    title = (
        f"What more money buys, at today's prices ({len(options)} of {words.counted(answer.total, 'option')})"
    )
    return Table(title, _defended_rows(options, answer))


def _misses_table(answer: Recommendation) -> Table:
    rows = option_rows([miss.option for miss in answer.misses], answer)
    changed = []
    for row, miss in zip(rows, answer.misses, strict=True):
        change = " ".join(relax.message for relax in miss.relax)
        changed.append(replace(row, cells=[*row.cells, Cell(data={"change": change})], why=change))
    return Table("The nearest options", changed)


def _kind(option: Option, answer: Recommendation, otherwise: Kind) -> Kind:
    return "pick" if is_lead(option, answer) else "hollow" if option.reservations else otherwise


def _price_chart(table: str, options: Sequence[Option], answer: Recommendation, floor: float | None) -> Plot:
    """A card and a whole machine compare fairly only with the PC counted."""
    priced = [(option, option.price) for option in options if option.price]
    systems = [option.system for option, _ in priced if option.system and not option.system.missing]
    is_whole = len(systems) == len(priced) and len({price.what for _, price in priced}) > 1
    amounts = [each.amount for each in (systems if is_whole else [price for _, price in priced])]
    speeds = [option.prediction.decode_tps for option, _ in priced]
    order, ranked, fastest = [kind for kind, _ in _PRICE_KEY], [], 0.0
    for index in sorted(range(len(priced)), key=amounts.__getitem__):
        option, speed = priced[index][0], speeds[index]
        gain = (speed.value / fastest if fastest else math.inf) if speed else 0
        if speed and not option.reservations:
            fastest = max(fastest, speed.value)
        kind = _kind(option, answer, "plain" if gain > 1 else "muted")
        # The largest steps up get the first choice of room for their names.
        ranked.append(((order.index(kind), -gain), Mark(option.name, speed, amounts[index], kind)))
    marks = [mark for _, mark in sorted(ranked, key=lambda pair: pair[0])]
    if is_whole:
        note = "A card's price includes an estimate for the PC." * any(each.estimated for each in systems)
    else:
        note = "A card's price leaves out the PC." * any(
            p.what == "card" and not p.pc_amount for _, p in priced
        )
    title = "Price of the whole system" if is_whole else "Price"
    return costs.price_chart(table, marks, answer.currency, floor, _PRICE_KEY, title, note)


def _speed_chart(table: str, options: Sequence[Option], answer: Recommendation, floor: float | None) -> Bars:
    marks = []
    for option in options:
        price = option.price
        told = [costs.price_cell(price, answer.currency).text, costs.terms_cell(price).text, *option.tags]
        kind = _kind(option, answer, "plain")
        marks.append(Mark(option.name, option.prediction.decode_tps, 0, kind, ", ".join(filter(None, told))))
    return Bars(table, cells.DECODE, marks, cells.floor_rule(floor), _BAR_KEY)


def _title(predictions: Sequence[Prediction], answer: Recommendation, ask: RecommendRequest) -> str:
    what = ask.model or "The model"
    if predictions:
        resolved = predictions[0].resolved
        is_one_quant = len({each.resolved.quant for each in predictions}) == 1 and not answer.misses
        what = model_and_quant(resolved) if is_one_quant else model_name(resolved)
    what += f" with {words.engine_title(ask.engine)}" if ask.engine else ""
    wants = ([f"upgrading from {answer.own.name}"] if answer.own else []) + question.workload(ask)
    if ask.budget is not None:
        wants.append(f"up to {money(ask.budget, answer.currency)}" + " in all" * ask.whole_system)
    wants += question.floor_words(ask) + (
        [f"at most {words.plain(ask.max_power_w)} W"] if ask.max_power_w else []
    )
    return question.titled(what, wants)


def describe_recommendation(answer: Recommendation, ask: RecommendRequest) -> Report:
    """`answer` may hold options past `ask.limit`, for the steps and the chart of prices."""
    groups = {
        "options": _ranked(answer.options, answer),
        "misses": [miss.option for miss in answer.misses],
        "launch": answer.launch_priced,
        "unpriced": answer.unpriced,
    }
    made = {
        "options": _options_table(answer, ask),
        "misses": _misses_table(answer),
        "launch": Table(
            "With only a launch price, which is not today's", option_rows(groups["launch"], answer)
        ),
        "unpriced": Table(
            f"With no known price in {answer.currency}", option_rows(groups["unpriced"], answer)
        ),
    }
    tables = dict(sorted(made.items(), key=lambda pair: not pair[1].rows))
    main, floor = next(iter(tables)), ask.min_decode_tps
    by_price = _price_chart(main, groups[main], answer, floor)
    charts: dict[str, Chart] = {"price": by_price} if len(by_price.marks) > 1 else {}
    charts |= {"speed": _speed_chart(main, groups[main], answer, floor), "price": by_price}
    rising = {"steps": _steps_table(answer)}
    # The cheapest few are seldom the ones to weigh against the pick.
    is_better = len(answer.options) > ask.limit and len(rising["steps"].rows) >= LEAST_STEPS
    tables = rising | tables if is_better else tables | rising
    predictions = [option.prediction for options in groups.values() for option in options]
    if answer.own:
        tables = {"upgrades": upgrades_table(answer, answer.own)} | tables
        charts = {"upgrades": upgrades_chart(answer, answer.own, floor)} | charts
        predictions.insert(0, answer.own.prediction)
    return Report(
        title=_title(predictions, answer, ask),
        taken=[shared_shape(each.resolved) for each in predictions[:1]],
        headline=answer.headline,
        tables=tables,
        charts=charts,
        warnings=[*answer.warnings, *cells.shared_warnings(predictions)],
        assumptions=answer.assumptions,
        credits=answer.credits,
    )
