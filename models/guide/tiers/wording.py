"""A table of tiers in sentences: why each budget buys what it does, and the whole in a few."""

from collections.abc import Sequence
from itertools import groupby

from tokcast.models.guide import defence, phrases, picks
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Use
from tokcast.models.guide.tiers.ladder import CLEAR_POINTS, Ladder, Rung
from tokcast.models.names.text import worded
from tokcast.models.tune.wording import times

_PURPOSES: dict[Use, str] = {"chat": "chat", "code": "code", "reasoning": "reasoning", "vision": "images"}
_BASES = {"independent": "", "vendor": " on its vendor's figures", "estimate": " as an estimate"}
_NOTABLE_GAIN = 1.1


def _quant(rung: Rung) -> str:
    return rung.item.forecast.resolved.quant


def _scored(rung: Rung) -> str:
    return f"{rung.entry.model.name}, which scores {rung.score:.0f}{_BASES[rung.entry.quality.basis]}"


def _is_same_model(rung: Rung, other: Rung) -> bool:
    return rung.entry.model is other.entry.model


def _machine(rung: Rung) -> str:
    return phrases.priced(rung.item, rung.entry.ask)


def _gain(rung: Rung, below: Rung, below_budget: str) -> str:
    """What the same model gains over the tier below."""
    ratio = picks.pace(rung.item)[1] / picks.pace(below.item)[1]
    gains = [f"runs it {times(ratio)}"] * (ratio >= _NOTABLE_GAIN)
    if rung.score > below.score:
        gains.append(f"has room for {_quant(rung)}, which loses less than {_quant(below)}")
    gained = worded(gains, "and") if gains else "has a better machine for it"
    return f"buys no better model than {below_budget} does, but {gained}"


def _next_step(rung: Rung, ladder: Ladder, budget: float) -> str | None:
    if not (above := ladder.above(budget)):
        return None
    step = above[0]
    buys = "" if _is_same_model(step, rung) else f" of {_scored(step)}"
    if _is_same_model(step, rung) and step.score > rung.score:
        buys = f" in {_quant(step)}"
    return f"The next step up is {_machine(step)}, for {phrases.speed(step.item)}{buys}."


def why(rung: Rung, ladder: Ladder, budget: float, below: tuple[float, Rung] | None, use: Use) -> str:
    """`below` is the nearest smaller budget that buys something else, and what it buys."""
    ask = rung.entry.ask
    spent = money(budget, ask.currency)
    if below and _is_same_model(rung, below[1]):
        said = [f"{spent} {_gain(rung, below[1], money(below[0], ask.currency))}."]
    else:
        said = [
            f"The best model for {_PURPOSES[use]} that {spent} runs well is {_scored(rung)} in {_quant(rung)}."
        ]
    said.append(defence.stated(rung.item, ask))
    if text := defence.catch(rung.item, ask):
        said.append(f"The catch: {text[0].lower()}{text[1:]}")
    return " ".join(filter(None, [*said, _next_step(rung, ladder, budget)]))


def why_same(rung: Rung, ladder: Ladder, budget: float, same_as: float) -> str:
    """For a budget that buys the same as a smaller one, with what the rest of the money would have got."""
    ask = rung.entry.ask
    said = [
        f"{money(budget, ask.currency)} buys nothing that is worth more than the {money(same_as, ask.currency)} tier."
    ]
    said += filter(None, [rival(rung, ladder, budget)])
    items = [item for item in rung.entry.items if item.amount <= budget]
    if len(said) == 1 and (dearer := defence._over_dearer(rung.item, items, [], ask.replace(budget=budget))):
        said.append(dearer)
    return " ".join(filter(None, [*said, _next_step(rung, ladder, budget)]))


def rival(rung: Rung, ladder: Ladder, budget: float) -> str | None:
    """Another model within the budget that scores a little higher, and was passed over as too slow."""
    rivals = [
        step
        for step in ladder.steps
        if step.item.amount <= budget and step.score > rung.score and not _is_same_model(step, rung)
    ]
    if not (best := max(rivals, key=lambda step: step.item.merit, default=None)):
        return None
    machine, speed = _machine(best), phrases.speed(best.item)
    return (
        f"{machine[0].upper()}{machine[1:]} runs {best.entry.model.name} at {speed}, but its lead of under "
        f"{CLEAR_POINTS} points means little."
    )


def why_nothing(ladder: Ladder, budget: float) -> str:
    """For a budget under the first rung."""
    first = ladder.rungs[0]
    ask = first.entry.ask
    spent = money(budget, ask.currency)
    within = [item for entry in ladder.entries for item in entry.items if item.amount <= budget]
    if unsound := [item for item in within if not item.is_sound]:
        said = f"Nothing within {spent} is a sound buy: what runs a model is {phrases.faults(unsound, 'or')}."
    else:
        floors = ask.min_decode_tps, ask.min_prefill_tps
        said = f"{spent} buys no {'whole system' if ask.whole_system else 'hardware'} that is fast enough."
    least = (
        f"The least is {_machine(first)}, which runs {first.entry.model.name} at {phrases.speed(first.item)}."
    )
    return f"{said} {least}"


def summary(bought: Sequence[tuple[float, Rung | None]], ladder: Ladder, use: Use) -> str:
    """Which model each span of budgets gets, and how far more money would go."""
    currency = ladder.rungs[0].entry.ask.currency
    rows = [(budget, rung) for budget, rung in bought if rung]
    if not rows:
        return why_nothing(ladder, bought[-1][0])
    spans = [list(span) for _, span in groupby(rows, key=lambda row: row[1].entry.model.shape)]
    clauses = [
        f"{span[0][1].entry.model.name} {'at' if len(span) == 1 else 'from'} {money(span[0][0], currency)}"
        for span in spans
    ]
    said = f"For {_PURPOSES[use]}, the best model is {worded(clauses, 'and')}."
    (_, first), (_, last) = spans[-1][0], spans[-1][-1]
    if picks.pace(last.item)[1] >= _NOTABLE_GAIN * picks.pace(first.item)[1]:
        speeds = f"from {phrases.speed(first.item)} to {phrases.speed(last.item)}"
        said += f" Beyond that, the money buys speed: {speeds}."
    return said
