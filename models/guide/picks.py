"""The one to buy, and the other awards. Nothing here reads the request's budget.

The lead comes from a ladder. Sound options are walked by cost, and one replaces the last step only if it is
no slower and is worth its money. A budget takes the highest step that it reaches, so more never buys worse.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from tokcast.models.guide.cost.parts import DESKTOP
from tokcast.models.guide.judgement import NOT_MEASURED, OUT_OF_STOCK, USABLE_TPS, discounted
from tokcast.models.guide.shapes import Floors, Reason
from tokcast.models.guide.terms import marginal_floors
from tokcast.models.guide.tried import Tried

# Merit has to grow as this power of the whole system's cost. Both are judgements: with a budget, twice the
# money must buy 27% more, and with none, 62% more.
_WITH_BUDGET, _WITHOUT_BUDGET = 0.35, 0.7
_PATIENCE_WITHOUT_BUDGET = 3  # so that about 50 tok/s is plenty
NOTABLE_GAIN = 1.1
_NOTABLY_EASIER = 1.05  # more than being new is worth
_NOTABLY_SOONER = 1.25  # a whole reply, where only the prompt is read faster


def _is_no_slower(item: Tried, other: Tried) -> bool:
    (low, median), (other_low, other_median) = item.pace, other.pace
    return low >= other_low and median >= other_median


def worth(item: Tried) -> float:
    """What a ladder's steps rise in."""
    return float(item.merit / (item.system_amount or 1) ** _WITH_BUDGET)


def ease(item: Tried) -> float:
    """What its drawbacks leave of its worth."""
    return math.prod(drawback.share for drawback in item.drawbacks)


def _thrift(item: Tried) -> float:
    merit = discounted(item.forecast, item.turn_s, item.drawbacks, _PATIENCE_WITHOUT_BUDGET)
    return float(merit / (item.system_amount or 1) ** _WITHOUT_BUDGET)


def hides_a_workstation(item: Tried) -> bool:
    """Its amount leaves out the host, and an ordinary PC will not take so many cards."""
    return (
        item.offer.units > DESKTOP.cards
        and item.pc_amount is None
        and item.offer.device.segment != "datacenter"
    )


def _is_felt(item: Tried, step: Tried) -> bool:
    """Beside a PC and its RAM, twice the card's price is a small share, but it still has to buy something."""
    return (
        item.amount < NOTABLE_GAIN * step.amount
        or item.system_amount <= step.system_amount
        or any(new >= NOTABLE_GAIN * old for new, old in zip(item.pace, step.pace, strict=True))
        or _NOTABLY_SOONER * item.turn_s.high <= step.turn_s.high
        or ease(item) >= _NOTABLY_EASIER * ease(step)
    )


def _replaces(item: Tried, step: Tried, ask: Floors) -> bool:
    """Being sure of the buyer's floors comes before the money, and so does a usable speed."""
    is_firm, was_firm = (not marginal_floors(ask, each.forecast) for each in (item, step))
    if was_firm and not is_firm:
        return False
    if is_firm and not was_firm:
        return True
    becomes_usable = step.decode_tps < (ask.min_decode_tps or USABLE_TPS) <= item.decode_tps
    is_better = becomes_usable or (worth(item) > worth(step) and _is_felt(item, step))
    return is_better and not hides_a_workstation(item)


def _ladder(items: Iterable[Tried], ask: Floors, may_lead: Callable[[Tried], bool]) -> list[Tried]:
    found: list[Tried] = []
    for item in sorted(items, key=lambda item: (item.amount, -item.pace[0])):
        rises = not found or (_is_no_slower(item, found[-1]) and _replaces(item, found[-1], ask))
        if rises and may_lead(item):
            found.append(item)
    return found


def steps(items: Iterable[Tried], ask: Floors) -> list[Tried]:
    """Each is the one to buy from its own `amount` up to the next one's."""
    return _ladder(items, ask, lambda item: item.is_sound)


def next_step(item: Tried, ladder: Sequence[Tried]) -> Tried | None:
    """The first dearer step that is clearly faster."""
    least = NOTABLE_GAIN * item.pace[1]
    return next((step for step in ladder if step.amount > item.amount and step.pace[1] >= least), None)


def _on(ladder: Sequence[Tried], ask: Floors, budget: float | None) -> Tried | None:
    if budget is not None:
        return next((item for item in reversed(ladder) if item.amount <= budget), None)

    def sense(item: Tried) -> tuple[bool, float, float]:
        is_firm = not marginal_floors(ask, item.forecast)
        return is_firm, min(item.decode.low, ask.min_decode_tps or USABLE_TPS), _thrift(item)

    return max(ladder, key=sense, default=None)


def lead(items: Iterable[Tried], ask: Floors, budget: float | None) -> Tried | None:
    """The sound option to buy within a budget. With none, it is the step that gives most for its money."""
    return _on(steps(items, ask), ask, budget)


def best_guess(items: Sequence[Tried], ask: Floors, budget: float | None) -> Tried | None:
    """For a budget that reaches nothing sound. `items` has to include what lies beyond the budget.

    A larger budget must get no slower a pick, and no pick that is unmeasured while a measured option is
    within reach. So a guess must not claim to outrun what follows it. While anything is sound at a higher
    price, a guess may lack only a measurement.
    """
    on_sale = [item for item in items if OUT_OF_STOCK not in item.reservations]
    measured = [item for item in on_sale if NOT_MEASURED not in item.reservations]
    has_sound = any(item.is_sound for item in measured)
    known = _ladder(measured, ask, lambda _: True)
    if known and has_sound and not known[0].is_sound:
        return None
    if known and (budget is None or known[0].amount <= budget):
        return _on(known, ask, budget)

    def is_fair(item: Tried) -> bool:
        is_modest = not known or _is_no_slower(known[0], item)
        return is_modest and (not has_sound or item.reservations == [NOT_MEASURED])

    return _on(_ladder(on_sale, ask, is_fair), ask, budget)


def _first_sound(items: Iterable[Tried], key: Callable[[Tried], float]) -> Tried | None:
    return next((item for item in sorted(items, key=key) if item.is_sound), None)


def awards(by_price: Sequence[Tried], best: Tried, ask: Floors) -> dict[Tried, list[Reason]]:
    """`best` first, and then what else is the cheapest, the best value or the fastest that is sound."""
    sound = [best] * best.is_sound
    cheapest = _first_sound(by_price, lambda item: item.amount)
    as_system = _first_sound(by_price, lambda item: item.system_amount)
    is_apart = (
        as_system and as_system is not cheapest and as_system.decode_tps >= min(USABLE_TPS, best.decode_tps)
    )
    has_floors = ask.min_decode_tps or ask.min_prefill_tps
    firm = [item for item in by_price if has_floors and not marginal_floors(ask, item.forecast)]
    chosen: dict[Reason, Tried | None] = {
        "best": best,
        "cheapest": cheapest,
        "cheapest_system": as_system if is_apart else None,
        "safe": _first_sound(firm, lambda item: item.amount),
        "value": _first_sound(by_price, lambda item: -item.pace[0] / (item.system_amount or 1)),
        "fastest": _first_sound([*sound, *by_price], lambda item: -item.pace[0]),
    }
    found: dict[Tried, list[Reason]] = {}
    for reason, item in chosen.items():
        if item:
            found.setdefault(item, []).append(reason)
    return found
