"""The best model and machine at every price. Nothing here reads a budget, so more never buys worse.

Each model and quant has /recommend's own ladder of machines. Their steps are walked by price, and one becomes
a rung if it scores no lower than the rung below, and gives up little speed for a slight gain.
"""

import math
from collections.abc import Iterable

from tokcast.models.guide import picks
from tokcast.models.guide.quality.choice import Wants
from tokcast.models.guide.shapes import TiersRequest
from tokcast.models.guide.tiers.steps import CLEAR_POINTS, Step

_FELT_POINTS = 1  # a quant that gains less is worth no speed at all


def _order(step: Step) -> tuple[float, float, float]:
    """At one price the best model comes last, and so has the last word, as it has in /runnable."""
    return step.item.amount, step.entry.quality.full_score, -step.value


def _replaces(step: Step, rung: Step, ample_tps: float) -> bool:
    gain, new, old = step.score - rung.score, step.item, rung.item
    if gain < 0 or step.entry is rung.entry:
        return gain >= 0
    if gain == 0:
        return picks.lead([old, new], rung.entry.ask, math.inf) is new
    is_slight = step.has_model_of(rung) and gain < _FELT_POINTS
    if gain >= CLEAR_POINTS or (step.value >= rung.value and not is_slight):
        return True
    if step.has_model_of(rung):
        return new.pace[0] >= old.pace[0] and new.pace[1] >= old.pace[1]
    return new.amount == old.amount or (new.decode.low >= ample_tps and new.merit >= old.merit / 2)


class Ladder:
    def __init__(self, steps: Iterable[Step], ask: TiersRequest) -> None:
        by_default = Wants.of(ask.replace(min_decode_tps=None), ram_is_stated=False)
        ample_tps = max(by_default.ample_tps, ask.min_decode_tps or 0)
        self.steps = sorted(steps, key=_order)
        self.rungs: list[Step] = []  # the cheapest first
        for step in self.steps:
            if not self.rungs or _replaces(step, self.rungs[-1], ample_tps):
                self.rungs = [rung for rung in self.rungs if rung.item.amount < step.item.amount] + [step]

    def at(self, budget: float) -> Step | None:
        return next((rung for rung in reversed(self.rungs) if rung.item.amount <= budget), None)
