"""The best model and machine at every price. Nothing here reads a budget, so more never buys worse.

Each model and quant has /recommend's own ladder of machines. Their steps are walked by price, and one becomes
a rung if it scores no lower than the rung below, and does not give up much speed for a slight gain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.errors import InputError
from tokcast.models.guide import picks, quality
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.quality import Candidate
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import Quality, RecommendRequest, Use
from tokcast.models.guide.tried import Tried
from tokcast.models.guide.tuning import other_engine
from tokcast.models.predictor import Predictor
from tokcast.models.resolve.setup import Setup
from tokcast.models.work import checkpoint

CLEAR_POINTS = 3  # a gap in quality that means something, and so is worth any usable speed
_A_CARD, _A_MAC = "rtx-4090", "m4-max-40c"  # to learn which engines such machines would get


@dataclass(frozen=True, eq=False)
class Entry:
    """One model at one quant, and every machine that runs it. `ask` would give them from /recommend."""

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


class Ladder(NamedTuple):
    rungs: list[Rung]  # the cheapest first
    steps: list[Rung]  # all that were weighed, in the same order
    entries: list[Entry]

    def at(self, budget: float) -> Rung | None:
        return next((rung for rung in reversed(self.rungs) if rung.item.amount <= budget), None)

    def above(self, budget: float) -> list[Rung]:
        return [rung for rung in self.rungs if rung.item.amount > budget]


def _replaces(step: Rung, rung: Rung) -> bool:
    gain = step.score - rung.score
    if step.entry is rung.entry or gain >= CLEAR_POINTS:
        return True
    if gain <= 0:
        return gain == 0 and picks.lead([rung.item, step.item], rung.entry.ask, math.inf) is step.item
    # A judgement: a gain just short of clear is worth half the speed.
    return bool(step.item.merit >= rung.item.merit * 2 ** (-gain / CLEAR_POINTS))


def _ladder(steps: list[Rung], entries: list[Entry]) -> Ladder:
    steps = sorted(steps, key=lambda step: (step.item.amount, -step.score, -step.item.merit))
    rungs: list[Rung] = []
    for step in steps:
        if not rungs or _replaces(step, rungs[-1]):
            rungs.append(step)
    return Ladder(rungs, steps, entries)


class Climb:
    """`ask` has the workload and the buyer's terms, but no model. Raises `InputError`.

    With `is_strict`, the floor on decode speed holds at the low end of the interval too.
    """

    def __init__(
        self, predictor: Predictor, book: PriceBook, ask: RecommendRequest, use: Use, is_strict: bool
    ) -> None:
        self.predictor, self.book, self.ask, self.use, self.is_strict = predictor, book, ask, use, is_strict

    def search(self, **changes: Any) -> Search:
        return Search(self.predictor, self.book, self.ask.replace(**changes))

    def ladder(self, models: Sequence[Candidate], least_amount: float) -> Ladder:
        """`models` are scored, and the best is first. No machine costs less than `least_amount`."""
        steps: list[Rung] = []
        entries: list[Entry] = []

        def ceiling(score: float) -> float:
            """From this price up, something clearly better rules such a score out."""
            beating = (step.item.amount for step in steps if step.score >= score + CLEAR_POINTS)
            return min(beating, default=math.inf)

        for model in models:
            if ceiling(model.score or 0) <= least_amount:
                break
            for fields, scored in self._variants(model.shape):
                checkpoint()
                if (below := ceiling(scored.score)) > least_amount:
                    entries.append(entry := self._entry(model, scored, fields, below))
                    found = picks.steps(entry.items, entry.ask)
                    steps += [Rung(entry, item) for item in found if self._is_usable(item)]
        return _ladder(steps or list(self._guesses(entries)), entries)

    def _guesses(self, entries: Sequence[Entry]) -> Iterator[Rung]:
        """For terms that leave nothing sound at any price."""
        for entry in entries:
            checkpoint()
            found = {picks.best_guess(entry.items, entry.ask, item.amount): None for item in entry.items}
            yield from (Rung(entry, item) for item in found if item and self._is_usable(item))

    def _is_usable(self, item: Tried) -> bool:
        return not self.is_strict or item.decode.low >= (self.ask.min_decode_tps or 0)

    def _entry(self, model: Candidate, scored: Quality, fields: dict[str, Any], below: float) -> Entry:
        ask = self.ask.replace(**fields)
        try:
            items = self.search(**fields, budget=None if below == math.inf else below).find()["street"]
        except InputError:  # such as speculation by a method that this model lacks
            items = []
        return Entry(model, scored, ask, items)

    def _variants(self, shape: ModelShape) -> list[tuple[dict[str, Any], Quality]]:
        """The usual quant of each engine that /recommend may choose, and the smaller ones. The best is first."""
        request, resolve = (
            self.ask.request(model=shape.id, device_count=None),
            self.predictor.resolver.resolve,
        )
        found: dict[tuple[str | None, str], Quality | None] = {}
        for device in (_A_CARD, _A_MAC):
            try:
                setups = [resolve(on_device := request.replace(device=device))]
                if fields := other_engine(setups[0]):
                    setups.append(resolve(on_device.replace(**fields)))
            except InputError:  # such as a system that the device does not run
                continue
            for engine, setup in zip((self.ask.engine, fields.get("engine")), setups, strict=False):
                found |= {(engine, q): quality.quality_of(shape, q, self.use) for q in self._quants(setup)}
        variants = [
            ({"model": shape.id, "engine": engine, "quant": quant}, scored)
            for (engine, quant), scored in found.items()
            if scored
        ]
        return sorted(variants, key=lambda variant: -variant[1].score)

    def _quants(self, setup: Setup) -> list[str]:
        """More bits than four gain under a point, so no money is spent on them."""
        usual, quants = setup.weights.quant.name, self.predictor.catalogue.quants
        if self.ask.quant or setup.shape.native_quant == "MXFP4":
            return ["MXFP4" if not self.ask.quant else usual]
        names = setup.engine.rules.usual_quants
        return [name for name in names if (quants[name].nominal_bits or 16) <= 4] or [usual]
