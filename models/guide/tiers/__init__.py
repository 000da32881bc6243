"""The best model and machine that each budget buys. docs/tiers.md gives the method."""

from dataclasses import fields

from tokcast.models.answer import Caveat
from tokcast.models.guide import quality
from tokcast.models.guide.cost.wording import no_prices_reason, price_credits, price_notes
from tokcast.models.guide.options import option
from tokcast.models.guide.price_text import in_own_currency
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.quality import USABLE_TPS, Candidate
from tokcast.models.guide.quality.choice import WANTED_CONTEXT
from tokcast.models.guide.quality.lineage import lineage_of
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import (
    USUAL_BUDGETS,
    BudgetTier,
    Option,
    RecommendRequest,
    Tiers,
    TiersRequest,
)
from tokcast.models.guide.terms import warnings_among
from tokcast.models.guide.tiers import wording
from tokcast.models.guide.tiers.budgets import named_currency, read_budgets
from tokcast.models.guide.tiers.ladder import Climb, Ladder, Rung
from tokcast.models.predictor import Predictor

_REFERENCE_MODEL = "llama-3.1-8b"  # resolves whatever in a request does not depend on the model
_FROM_OPTION = {each.name for each in fields(Option)} & {each.name for each in fields(BudgetTier)}


def _terms(predictor: Predictor, ask: TiersRequest, notes: list[str]) -> RecommendRequest:
    given = {name: value for name, value in ask if name in RecommendRequest.model_fields}
    terms = RecommendRequest.model_construct(**given)
    if ask.use == "vision" and ask.vision is None:
        terms = terms.replace(vision=True)
    if ask.min_decode_tps is None:
        terms = terms.replace(min_decode_tps=USABLE_TPS[ask.use])
    if ask.context is None and (ask.batch or 1) <= 1:
        plain = terms.request(model=_REFERENCE_MODEL, device="rtx-4090", backend=None, os=None)
        work = predictor.resolver.resolve(plain).work
        if work.context < WANTED_CONTEXT[ask.use]:
            terms = terms.replace(context=WANTED_CONTEXT[ask.use], depth=ask.depth or 0)
    return terms


def _models(predictor: Predictor, ask: TiersRequest, context: int) -> list[Candidate]:
    matching = predictor.names.search_models(ask.q) if ask.q else predictor.catalogue.models.values()
    shapes = [shape for shape in matching if (shape.max_context or context) >= context]
    scored = [one for one in quality.candidates(shapes, ask.use) if one.score is not None]
    return [one for one in scored if one.is_current] or [
        one for one in scored if lineage_of(one.shape).is_assistant
    ]


def _tier(budget: float, rung: Rung, why: str) -> BudgetTier:
    shown = vars(option(rung.item, rung.entry.ask))
    shared = {name: shown[name] for name in _FROM_OPTION}
    return BudgetTier(budget, quality=rung.entry.quality, model_name=rung.entry.model.name, why=why, **shared)


def tiers(predictor: Predictor, prices: PriceBook, ask: TiersRequest) -> Tiers:
    """Raises `InputError`."""
    notes = list[str]()
    if ask.budgets and "currency" not in ask.model_fields_set and (named := named_currency(ask.budgets)):
        ask = ask.replace(currency=named)
    book, ask = in_own_currency(prices, ask, predictor.names, notes)
    budgets = (
        read_budgets(ask.budgets, ask.currency, notes) if ask.budgets else list(map(float, USUAL_BUDGETS))
    )
    terms = _terms(predictor, ask, notes)
    climb = Climb(predictor, book, terms, ask.use, ask.min_decode_tps is None)
    search = climb.search(model=_REFERENCE_MODEL)
    offers = [offer for each in search.ladders if each.tier == "street" for offer in each.offers]
    least = min(map(search.screen.least_amount, offers), default=float("inf"))
    ladder = climb.ladder(_models(predictor, ask, search.setup.work.context), least)
    rows: list[BudgetTier] = []
    below = None
    for budget in budgets:
        rung = ladder.at(budget)
        if not rung:
            rows.append(
                BudgetTier(budget, why=wording.why_nothing(ladder, budget) if ladder.rungs else "Nothing")
            )
        elif below and below[1] is rung:
            rows.append(_tier(budget, rung, wording.why_same(rung, ladder, budget, below[0])))
            rows[-1].same_as = below[0]
        else:
            rows.append(_tier(budget, rung, wording.why(rung, ladder, budget, below, ask.use)))
            below = budget, rung
    summary = (
        wording.summary([(b, ladder.at(b)) for b in budgets], ladder, ask.use) if ladder.rungs else "Nothing"
    )
    costs = [row.price for row in rows]
    notes += [*search.notes, *price_notes(book, ask, costs), quality.scale_note(ask.use)]
    credits = quality.credits() + price_credits(costs)
    return Tiers(
        rows,
        summary,
        ask.use,
        ask.currency,
        ask.whole_system,
        list(map(str, notes)),
        warnings_among(notes),
        credits,
    )
