"""The best model and machine at every price. Nothing here reads a budget, so more never buys worse.

Each model and quant has /recommend's own ladder of machines. Their steps are walked by price, and one becomes
a rung if it scores no lower than the rung below, and gives up little speed for a slight gain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.guide import picks
from tokcast.models.guide.cost.system import outlay
from tokcast.models.guide.market import Offer
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.quality import Candidate
from tokcast.models.guide.quality.choice import COMMON_RAM_GB, Wants
from tokcast.models.guide.search import Memo, Search
from tokcast.models.guide.shapes import Quality, RecommendRequest, TiersRequest
from tokcast.models.guide.tiers.terms import Variant, chooses_ram, on_cheap_ram, outclasses, variants
from tokcast.models.guide.tried import Tried
from tokcast.models.predictor import Predictor
from tokcast.models.units import GIB
from tokcast.models.work import checkpoint

CLEAR_POINTS = 3  # a gap in quality that means something, and so is worth any usable speed
_CENT = 0.01


@dataclass(frozen=True, eq=False)
class Entry:
    """One model at one quant, and the machines that run it. `ask` would give them from /recommend."""

    model: Candidate
    quality: Quality
    ask: RecommendRequest
    items: Sequence[Tried]


class Rung(NamedTuple):
    entry: Entry
    item: Tried

    @property
    def score(self) -> float:
        return self.entry.quality.score

    @property
    def quant(self) -> str:
        return self.item.forecast.resolved.quant

    @property
    def value(self) -> float:
        """A judgement, for gaps that are not clear: one just short of that is worth half the speed."""
        return float(self.item.merit * 2 ** (self.score / CLEAR_POINTS))

    def has_model_of(self, other: "Rung") -> bool:
        return self.entry.model is other.entry.model


class Ladder(NamedTuple):
    rungs: list[Rung]  # the cheapest first
    steps: list[Rung]  # all that were weighed, in the same order
    entries: list[Entry]

    def at(self, budget: float) -> Rung | None:
        return next((rung for rung in reversed(self.rungs) if rung.item.amount <= budget), None)


def _order(step: Rung) -> tuple[float, float, float]:
    """At one price the best model comes last, and so has the last word, as it has in /runnable."""
    return step.item.amount, step.entry.quality.full_score, -step.value


class Climb:
    """`terms` are those of `ask`, as /recommend takes them."""

    def __init__(
        self, predictor: Predictor, book: PriceBook, ask: TiersRequest, terms: RecommendRequest
    ) -> None:
        self.predictor, self.book, self.ask, self.terms = predictor, book, ask, terms
        by_default = Wants.of(ask.replace(min_decode_tps=None), ram_is_stated=False)
        self._ample_tps = max(by_default.ample_tps, ask.min_decode_tps or 0)
        self._memo: Memo = {}
        self._least_amounts: dict[Offer, float] = {}
        self._steps: list[Rung] = []
        self._entries: list[Entry] = []

    def ladder(self, models: Sequence[Candidate], least_amount: float) -> Ladder:
        """`models` are scored, and the best is first. No machine costs less than `least_amount`."""
        tried: list[Candidate] = []
        for model in models:
            if self._ceiling(model.score or 0) <= least_amount:
                break
            is_outclassed = any(outclasses(better.shape, model.shape) for better in tried)
            if not is_outclassed and self._try_model(model, least_amount):
                tried.append(model)
        steps = sorted(self._steps or self._guesses(), key=_order)
        rungs: list[Rung] = []
        for step in steps:
            if not rungs or self._replaces(step, rungs[-1]):
                rungs = [rung for rung in rungs if rung.item.amount < step.item.amount] + [step]
        return Ladder(rungs, steps, self._entries)

    def _ceiling(self, score: float) -> float:
        """From this price up, something clearly better rules such a score out."""
        beating = (step.item.amount for step in self._steps if step.score >= score + CLEAR_POINTS)
        return min(beating, default=math.inf)

    def _try_model(self, model: Candidate, least_amount: float) -> bool:
        """False where the request does not suit the model at all."""
        by_engine = variants(self.predictor, self.terms, model, self.ask.use)
        for quants in by_engine:
            steps = self._try_in_turn(quants, least_amount, math.inf)
            if any(step.item.host_ram_gb for step in steps) and chooses_ram(self.terms):
                cheapest = min(step.item.amount for step in steps)
                self._try_in_turn(list(map(on_cheap_ram, quants)), least_amount, cheapest)
        return bool(by_engine)

    def _try_in_turn(self, ways: Sequence[Variant], least_amount: float, entry_amount: float) -> list[Rung]:
        """Each way is more of a compromise, and takes part only if it brings the model within less money."""
        found: list[Rung] = []
        for variant in ways:
            ceiling = self._ceiling(variant.quality.score)
            if (below := min(ceiling, entry_amount)) <= least_amount:
                break
            entry, steps = self._try(variant, below)
            if steps and below < ceiling:
                entry, steps = self._try(variant, ceiling)
            self._entries.append(entry)
            self._steps += steps
            found += steps
            entry_amount = steps[0].item.amount if steps else entry_amount
        return found

    def _try(self, variant: Variant, below: float) -> tuple[Entry, list[Rung]]:
        checkpoint()
        ask = self.terms.replace(**variant.fields)
        bounded = ask.replace(budget=None if below == math.inf else below - _CENT / 2)
        try:
            search = Search(self.predictor, self.book, bounded, self._memo)
            search.ladders = [
                each
                for each in search.ladders
                if each.tier == "street"
                and any(self._may_afford(search, offer, below) for offer in each.offers)
            ]
            items = search.find()["street"]
        except InputError:  # such as heads that do not divide among the devices
            items = []
        entry = Entry(variant.model, variant.quality, ask, items)
        return entry, [Rung(entry, item) for item in picks.steps(items, ask) if self._may_be_a_tier(item)]

    def _may_afford(self, search: Search, offer: Offer, below: float) -> bool:
        """By the weights alone, with what the devices cannot hold in the cheapest RAM."""
        if offer not in self._least_amounts:
            self._least_amounts[offer] = search.screen.least_amount(offer)
        if self._least_amounts[offer] >= below or not offer.price:
            return False
        weights = search.setup.weights
        weights_gib = (weights.head_bytes + weights.layer_bytes + weights.expert_bytes) / GIB
        if (spilled_gb := math.floor(weights_gib - offer.memory_gb * offer.units)) <= 0:
            return True
        if not search.setup.shape.experts or spilled_gb > search.screen.ram_allowed_gb(offer):
            return False
        return outlay(self.terms, offer.device, offer.units, offer.price, spilled_gb, 1).amount < below

    def _guesses(self) -> Iterator[Rung]:
        """For terms that leave nothing sound at any price."""
        for entry in self._entries:
            checkpoint()
            items = [item for item in entry.items if self._may_be_a_tier(item)]
            while guess := picks.best_guess(items, entry.ask, math.inf):
                yield Rung(entry, guess)
                items = [item for item in items if item.amount < guess.amount]

    def _may_be_a_tier(self, item: Tried) -> bool:
        """No purchase rests on a speed that may prove unusable, or on RAM that nobody has or pays for."""
        ask = self.ask
        has_ram = item.ram_amount is not None or item.forecast.resolved.ram_gb is not None
        if (item.host_ram_gb or 0) > COMMON_RAM_GB and not has_ram:
            return False
        return ask.min_decode_tps is not None or item.decode.low >= (self.terms.min_decode_tps or 0)

    def _replaces(self, step: Rung, rung: Rung) -> bool:
        gain, new, old = step.score - rung.score, step.item, rung.item
        if gain < 0 or step.entry is rung.entry:
            return gain >= 0
        if gain == 0:
            return picks.lead([old, new], rung.entry.ask, math.inf) is new
        if gain >= CLEAR_POINTS:
            return True
        if step.has_model_of(rung):
            return new.pace[0] >= old.pace[0] and new.pace[1] >= old.pace[1]
        is_ample = new.decode.low >= self._ample_tps and new.merit >= old.merit / 2
        return is_ample or new.amount == old.amount or step.value >= rung.value
