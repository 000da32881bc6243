"""The machines to buy for each model and quant, from as few of /recommend's searches as will do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.guide import picks
from tokcast.models.guide.cost.system import outlay
from tokcast.models.guide.market import Offer
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.quality import Candidate
from tokcast.models.guide.quality.choice import COMMON_RAM_GB
from tokcast.models.guide.search import Memo, Search
from tokcast.models.guide.shapes import Quality, RecommendRequest, TiersRequest
from tokcast.models.guide.tiers.terms import Variant, chooses_ram, on_cheap_ram, outclasses, variants
from tokcast.models.guide.tried import Tried
from tokcast.models.predictor import Predictor
from tokcast.models.units import GIB
from tokcast.models.work import checkpoint

CLEAR_POINTS = 3  # a gap in quality that means something, and so is worth any usable speed
_HALF_A_CENT = 0.005
# Where little qualifies, little is pruned. Past this many hopeful offers, a model gets only its usual
# quants, except on machines within this multiple of the cheapest, which are few.
_MOST_OFFERS, _CHEAP_MULTIPLE = 600, 2
# Under a rare load, nearly every speed is extrapolated. Past this many offers, such machines are put off.
_MOST_UNSIFTED = 250


@dataclass(frozen=True, eq=False)
class Entry:
    """One model at one quant, and the machines that run it. `ask` would give them from /recommend."""

    model: Candidate
    quality: Quality
    ask: RecommendRequest
    items: Sequence[Tried]


class Step(NamedTuple):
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

    def has_model_of(self, other: "Step") -> bool:
        return self.entry.model is other.entry.model


def _put_off_unmeasured(search: Search) -> int:
    """Drops the devices that could be only a guess, and says how many offers that spares."""
    screen, kept, spared = search.screen, [], 0
    for ladder in search.ladders:
        offers = [offer for offer in ladder.offers if screen.is_hopeful(offer, search.ask.budget)]
        if any(map(screen.may_be_measured, offers)):
            kept.append(ladder)
        else:
            spared += len(offers)
    search.ladders = kept
    return spared


class Survey:
    """`terms` are those of `ask`, as /recommend takes them. `offers` has the least that each can cost."""

    def __init__(
        self,
        predictor: Predictor,
        book: PriceBook,
        ask: TiersRequest,
        terms: RecommendRequest,
        offers: dict[Offer, float],
    ) -> None:
        self.predictor, self.book, self.ask, self.terms = predictor, book, ask, terms
        self.entries: list[Entry] = []
        self.was_cut_short = False
        # An offer with a price that can win nothing is not worth a prediction, unless there is no other.
        firm = {o: least for o, least in offers.items() if o.price and o.price.in_stock and not o.price.doubt}
        self._offers = firm or offers
        self.least_amount = min(self._offers.values(), default=math.inf)
        self._steps: list[Step] = []
        self._memo: Memo = {}  # of the variant in hand, which may be searched twice
        self._offers_seen = 0
        self._put_off: dict[Entry, int] = {}  # counts of offers, which only `_guess` goes back to
        self._lightest: Candidate | None = None

    def steps(self, models: Sequence[Candidate]) -> list[Step]:
        """`models` are scored, and the best is first."""
        tried: list[Candidate] = []
        self._lightest = min(models, key=lambda model: model.shape.params_b, default=None)
        for model in models:
            if self._ceiling(model.score or 0) <= self.least_amount:
                break
            if not any(outclasses(better.shape, model.shape) for better in tried):
                by_engine = variants(self.predictor, self.terms, model, self.ask.use)
                for quants in filter(None, by_engine):
                    self._try_engine(*quants)
                tried += [model] * bool(by_engine)
        if not self._steps:
            self._guess()
        return self._steps

    def _ceiling(self, score: float) -> float:
        """From this price up, something clearly better rules such a score out."""
        beating = (step.item.amount for step in self._steps if step.score >= score + CLEAR_POINTS)
        return min(beating, default=math.inf)

    def _try_engine(self, usual: Variant, *smaller: Variant) -> None:
        """A smaller quant or slower RAM takes part only if it brings the model within less money."""
        entry, steps = self._try(usual, self._ceiling(usual.quality.score))
        self._keep(entry, steps)
        least = steps[0].item.amount if steps else math.inf
        compromises = list(smaller)
        cheapest_offload = next((item for item in entry.items if item.host_ram_gb), None)
        offloads = any(step.item.host_ram_gb for step in steps)
        if cheapest_offload and not (offloads or self._is_fast_enough(cheapest_offload)):
            # Host RAM sets that speed, so a smaller quant is worth trying only on the devices alone.
            compromises = [each._replace(fields=each.fields | {"offload": False}) for each in smaller]
        elif usual.model.shape.experts and not usual.fields["engine"] and chooses_ram(self.terms):
            compromises += map(on_cheap_ram, (usual, *smaller))
        for variant in compromises:
            below = min(least, ceiling := self._ceiling(variant.quality.score))
            is_dear = below > _CHEAP_MULTIPLE * self.least_amount
            if is_dear and "ram_bandwidth_gbs" in variant.fields and not offloads:
                continue
            if is_dear and self._offers_seen > _MOST_OFFERS:
                self.was_cut_short = True
                continue
            entry, steps = self._try(variant, below)
            if steps and below < ceiling:
                entry, steps = self._try(variant, ceiling)
            self._keep(entry, steps)
            least = steps[0].item.amount if steps else least

    def _keep(self, entry: Entry, steps: list[Step]) -> None:
        self.entries.append(entry)
        self._steps += steps
        self._offers_seen += sum(map(len, self._memo.values())) + self._put_off.get(entry, 0)
        self._memo.clear()

    def _try(self, variant: Variant, below: float) -> tuple[Entry, list[Step]]:
        checkpoint()
        ask = self.terms.replace(**variant.fields)
        search = self._search(ask, below)
        # The lightest model runs on most machines, and so shows why the cheap ones are no tier.
        sifts = self._offers_seen > _MOST_UNSIFTED and variant.model is not self._lightest
        put_off = _put_off_unmeasured(search) if search and sifts else 0
        items = search.find()["street"] if search else []
        entry = Entry(variant.model, variant.quality, ask, items)
        self._put_off[entry] = put_off
        return entry, [Step(entry, item) for item in picks.steps(items, ask) if self._may_be_a_tier(item)]

    def _search(self, ask: RecommendRequest, below: float) -> Search | None:
        if below <= self.least_amount:
            return None
        bounded = ask.replace(budget=None if below == math.inf else below - _HALF_A_CENT)
        try:
            search = Search(self.predictor, self.book, bounded, self._memo)
        except InputError:  # such as speculation by a method that this model lacks
            return None
        on_sale = (each for each in search.ladders if each.tier == "street")
        search.ladders = [
            each for each in on_sale if any(self._may_do(search, o, below) for o in each.offers)
        ]
        return search

    def _may_do(self, search: Search, offer: Offer, below: float) -> bool:
        """By the weights alone, with what the devices cannot hold in the cheapest RAM."""
        if self._offers.get(offer, math.inf) >= below or not offer.price:
            return False
        weights = search.setup.weights
        weights_gib = (weights.head_bytes + weights.layer_bytes + weights.expert_bytes) / GIB
        if (spilled_gb := math.floor(weights_gib - offer.memory_gb * offer.units)) <= 0:
            return True
        if not search.setup.shape.experts or spilled_gb > search.screen.ram_allowed_gb(offer):
            return False
        return outlay(self.terms, offer.device, offer.units, offer.price, spilled_gb, 1).amount < below

    def _guess(self) -> None:
        """For terms that leave nothing sound at any price."""
        for index, entry in enumerate(self.entries):
            checkpoint()
            ceiling = self._ceiling(entry.quality.score)
            if self._put_off[entry] and (search := self._search(entry.ask, ceiling)):
                entry = self.entries[index] = replace(entry, items=search.find()["street"])
                self._memo.clear()
            items = [item for item in entry.items if self._may_be_a_tier(item)]
            while guess := picks.best_guess(items, entry.ask, math.inf):
                self._steps.append(Step(entry, guess))
                items = [item for item in items if item.amount < guess.amount]

    def _is_fast_enough(self, item: Tried) -> bool:
        """A stated floor holds at the median, as everywhere. The usable speed must hold at the low end."""
        return self.ask.min_decode_tps is not None or item.decode.low >= (self.terms.min_decode_tps or 0)

    def _may_be_a_tier(self, item: Tried) -> bool:
        """No purchase rests on RAM that nobody has or pays for."""
        has_ram = item.ram_amount is not None or item.forecast.resolved.ram_gb is not None
        return self._is_fast_enough(item) and (has_ram or (item.host_ram_gb or 0) <= COMMON_RAM_GB)
