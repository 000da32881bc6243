"""A table of tiers in sentences: why each budget buys what it does, and the whole in a few."""

import math
from collections.abc import Sequence
from itertools import groupby

from tokcast.models.guide import defence, phrases
from tokcast.models.guide.picks import NOTABLE_GAIN
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import RecommendRequest, Use
from tokcast.models.guide.tiers.ladder import Ladder
from tokcast.models.guide.tiers.steps import CLEAR_POINTS, Step, Survey
from tokcast.models.names.text import worded
from tokcast.models.tune.wording import times

Bought = tuple[float, Step]  # a budget, and what it buys

_PURPOSES: dict[Use, str] = {"chat": "chat", "code": "code", "reasoning": "reasoning", "vision": "images"}
_BASES = {"independent": "", "vendor": " on its vendor's own figures", "estimate": " as an estimate"}
_STRETCH = 1.3  # of a budget: a reader might find that much more for a better model
_MUCH_LEFT = 0.75  # a tier that spends under this share of its budget says why
_MOST_NAMED = 3  # budgets in one clause
_QUICKER, _MUCH_QUICKER = 1.15, 2


def _scored(rung: Step) -> str:
    return f"{rung.entry.model.name} ({rung.score:.0f})"


def _priced(rung: Step) -> str:
    return phrases.priced(rung.item, rung.entry.ask)


def _ratio(rung: Step, other: Step) -> float:
    return rung.item.pace[1] / other.item.pace[1]


def _over_other_model(rung: Step, below: Bought) -> str:
    """A reader should hear when the better model is hardly better, or much slower."""
    budget, before = below
    tier = f"the {money(budget, rung.entry.ask.currency)} tier's {_scored(before)}"
    is_slight, ratio = rung.score - before.score < CLEAR_POINTS, _ratio(before, rung)
    if is_slight:
        return f", which is only slightly above {tier}"
    return f", though {tier} is {times(ratio)}" if ratio >= _MUCH_QUICKER else ""


def _opening(rung: Step, budget: float, below: Bought | None) -> str:
    currency = rung.entry.ask.currency
    spent = money(budget, currency)
    if not (below and rung.has_model_of(below[1])):
        score = f"it scores {rung.score:.0f} of 100{_BASES[rung.entry.quality.basis]}"
        score += _over_other_model(rung, below) if below else ""
        return f"The best model within {spent} is {rung.entry.model.name} in {rung.quant}: {score}."
    ratio, before = _ratio(rung, below[1]), below[1]
    gains = [times(ratio)] * (ratio >= NOTABLE_GAIN)
    gains += [f"in {rung.quant}, which loses less than {before.quant}"] * (rung.score > before.score)
    gained = f"runs it {worded(gains, 'and')}" if gains else "gets a better machine for it"
    return f"{spent} buys the same model as {money(below[0], currency)}, but {gained}."


def _unspent(rung: Step, ladder: Ladder, budget: float) -> str | None:
    """What the rest of the money would have got, and why that was passed over."""
    item = rung.item
    if item.amount >= _MUCH_LEFT * budget:
        return None
    rivals = [
        step
        for step in ladder.steps
        if step.item.amount <= budget and step.score > rung.score and not step.has_model_of(rung)
    ]
    if rival := max(rivals, key=lambda step: step.value, default=None):
        runs = f"would run {_scored(rival)}, for {phrases.speed(rival.item)}"
        return phrases.sentence(f"{_priced(rival)} {runs}: too much slower for so slight a gain")
    within = [each for each in rung.entry.items if item.amount < each.amount <= budget and each.is_sound]
    if any(each.pace[1] >= NOTABLE_GAIN * item.pace[1] for each in within):
        return defence.over_dearer(item, within, [], rung.entry.ask.replace(budget=budget))
    roomier = [s for s in ladder.steps if item.amount < s.item.amount <= budget and s.score > rung.score]
    if rival := max(roomier, key=lambda step: step.value, default=None):
        runs = f"would have room for {rival.quant}, but give only {phrases.speed(rival.item)}"
        return phrases.sentence(f"{_priced(rival)} {runs}")
    return "Nothing sound that costs more within the budget is clearly faster."


def _next_step(rung: Step, ladder: Ladder, budget: float) -> str | None:
    """A clearly better model if it is nearly within reach, and else the first gain that would be felt."""
    above = [each for each in ladder.rungs if each.item.amount > budget]
    near = [each for each in above if each.item.amount <= _STRETCH * budget]
    better = max(near, key=lambda each: round(each.score / CLEAR_POINTS), default=None)
    felt = (each for each in above if not each.has_model_of(rung) or _ratio(each, rung) >= NOTABLE_GAIN)
    step = better if better and better.score >= rung.score + CLEAR_POINTS else next(felt, None)
    if step is None:
        return None
    buys = "for" if step.has_model_of(rung) else f"which runs {_scored(step)}, for"
    return f"The next step up is {_priced(step)}, {buys} {phrases.speed(step.item)}."


def why(rung: Step, ladder: Ladder, budget: float, below: Bought | None) -> str:
    """`below` is the nearest smaller budget that buys something else."""
    said = [_opening(rung, budget, below), defence.stated(rung.item, rung.entry.ask)]
    said.append(defence.catch_sentence(rung.item, rung.entry.ask))
    return " ".join(filter(None, [*said, _unspent(rung, ladder, budget), _next_step(rung, ladder, budget)]))


def why_same(rung: Step, ladder: Ladder, budget: float, same_as: float) -> str:
    spent, before = (money(amount, rung.entry.ask.currency) for amount in (budget, same_as))
    said = f"{spent} buys the same as {before}: nothing dearer within it gains enough."
    return " ".join(filter(None, [said, _unspent(rung, ladder, budget), _next_step(rung, ladder, budget)]))


def quicker_rival(rung: Step, ladder: Ladder) -> str | None:
    """A tier keeps to the higher score, so what costs no more and is much quicker deserves a word."""
    close = [
        step
        for step in ladder.steps
        if step.item.amount <= rung.item.amount and step.score > rung.score - CLEAR_POINTS
        if _ratio(step, rung) >= _QUICKER
    ]
    if not (rival := max(close, key=lambda step: step.value, default=None)):
        return None
    item, model = rival.item, "it" if rival.has_model_of(rung) else _scored(rival)
    machine = "the same machine" if item.offer == rung.item.offer else _priced(rival)
    setup, fit = item.forecast.case.setup, item.forecast.fit
    engine = f" with {setup.engine.title}" * (setup.engine is not rung.item.forecast.case.setup.engine)
    room = f", but with room for only {fit.max_context:,} tokens" * (
        2 * fit.max_context < min(rung.item.forecast.fit.max_context, setup.trained_context or 0)
    )
    runs = f"can run {model} in {rival.quant}{engine}"
    return f"For more speed at nearly the same score, {machine} {runs}, for {phrases.speed(item)}{room}."


def wanted(terms: RecommendRequest) -> str:
    """The floors and the workload, as the end of a sentence about running a model."""
    speeds = [f"{terms.min_decode_tps:,.10g} tok/s"] if terms.min_decode_tps else []
    speeds += [f"{terms.min_prefill_tps:,.10g} tok/s of prefill"] if terms.min_prefill_tps else []
    text = f" at {worded(speeds, 'and')}" if speeds else ""
    text += f" for each of {terms.batch:g} users" if terms.batch and terms.batch > 1 else ""
    return text + (f" with a context of {terms.context:,} tokens" if terms.context else "")


def why_nothing(ladder: Ladder, survey: Survey, budget: float) -> str:
    """For a budget under the first rung."""
    terms = survey.terms
    first, spent = ladder.rungs[0], money(budget, terms.currency)
    within = [item for entry in survey.entries for item in entry.items if item.amount <= budget]
    unsound = [item for item in within if not item.is_sound]
    if budget < survey.least_amount:
        thing = "whole system" if terms.whole_system else "hardware"
        said = f"No {thing} that was considered has a reliable price of {spent} or less."
    elif unsound:
        faults = phrases.faults(unsound, "or")
        said = f"Nothing within {spent} is a sound buy: whatever would run a model {faults}."
    else:
        said = f"Nothing within {spent} is sure to run a scored model{wanted(terms)}."
    runs = f"which runs {_scored(first)}, for {phrases.speed(first.item)}"
    least = f"{money(math.ceil(first.item.amount), terms.currency)}: {phrases.named(first.item)}"
    said += f" The least that buys a tier is {least}, {runs}."
    cards = [step.item.offer for step in ladder.steps if step.item.pc_amount and terms.pc_price is None]
    if any(offer.price and offer.price.amount * offer.units <= budget for offer in cards):
        said += " If you have a PC already, a card alone is within this budget."
    return said


def _spans(bought: Sequence[Bought], use: Use) -> str:
    """Which model each span of budgets gets, and what more money does within the longest span."""
    currency = bought[0][1].entry.ask.currency
    if len({rung.item for _, rung in bought}) == 1:
        budget, rung = bought[0]
        more = " The larger budgets buy nothing that is worth its price." * (len(bought) > 1)
        runs = f"{rung.entry.model.name} on {_priced(rung)}, for {phrases.speed(rung.item)}"
        return f"For {_PURPOSES[use]}, the best that {money(budget, currency)} buys is {runs}.{more}"
    spans = [list(span) for _, span in groupby(bought, key=lambda row: row[1].entry.model.shape)]
    clauses = []
    for span in spans:
        least, most = (money(budget, currency) for budget, _ in (span[0], span[-1]))
        budgets = f"from {least} to {most}" if len(span) > 1 else f"at {least}"
        clauses.append(f"{span[0][1].entry.model.name} {budgets}")
    said = f"For {_PURPOSES[use]}, the best model is {worded(clauses, 'and')}."
    longest = max(reversed(spans), key=len)
    first, last = longest[0][1], longest[-1][1]
    if _ratio(last, first) >= NOTABLE_GAIN:
        ends = [f"{phrases.speed(rung.item)} on {phrases.named(rung.item)}" for rung in (first, last)]
        said += f" With {first.entry.model.name}, more money buys speed: {ends[0]}, and {ends[1]}."
    return said


def summary(bought: Sequence[Bought], budgets: Sequence[float], use: Use) -> str:
    """`bought` has the budgets that buy something, which are the largest. It is not empty."""
    said, currency = _spans(bought, use), bought[0][1].entry.ask.currency
    is_one_buy = len({rung.item for _, rung in bought}) == 1
    spare = [budget for budget, rung in bought if rung.item.amount < _MUCH_LEFT * budget]
    if spare and not is_one_buy:
        named = worded([money(budget, currency) for budget in spare], "and")
        leave = "tiers leave" if len(spare) > 1 else "tier leaves"
        subject = f"The {named}" if len(spare) <= _MOST_NAMED else f"{len(spare)} of the"
        said += f" {subject} {leave} money unspent, because more would gain too little."
    if too_little := budgets[: -len(bought)]:
        said += f" Nothing qualifies within {money(too_little[-1], currency)}."
    return said
