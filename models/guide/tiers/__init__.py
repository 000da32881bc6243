"""The best model and machine that each budget buys. docs/tiers.md gives the method."""

from collections.abc import Sequence
from dataclasses import fields, replace

from tokcast.models.answer import Caveat
from tokcast.models.guide import defence, phrases, quality
from tokcast.models.guide.cost.wording import no_prices_reason, price_credits, price_notes
from tokcast.models.guide.options import option, setting_notes
from tokcast.models.guide.price_text import in_own_currency
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.quality.choice import COMMON_RAM_GB
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import USUAL_BUDGETS, BudgetTier, Option, Tiers, TiersRequest
from tokcast.models.guide.terms import REFERENCE_MODEL, holds_for_any_model, warnings_among
from tokcast.models.guide.tiers import wording
from tokcast.models.guide.tiers.budgets import named_currency, read_budgets
from tokcast.models.guide.tiers.headroom import headroom
from tokcast.models.guide.tiers.ladder import Ladder
from tokcast.models.guide.tiers.steps import Step, Survey
from tokcast.models.guide.tiers.terms import buyer_terms, ranked_models
from tokcast.models.names.text import worded
from tokcast.models.predictor import Predictor

_FROM_OPTION = {each.name for each in fields(Option)} & {each.name for each in fields(BudgetTier)}


class _Table:
    """Raises `InputError`."""

    def __init__(self, predictor: Predictor, book: PriceBook, ask: TiersRequest, notes: list[str]) -> None:
        self.predictor, self.ask = predictor, ask
        self.terms = terms = buyer_terms(predictor, ask, notes)
        self.market = market = Search(predictor, book, terms.replace(model=REFERENCE_MODEL))
        notes += filter(holds_for_any_model, market.notes)
        offers = (offer for each in market.ladders if each.tier == "street" for offer in each.offers)
        self.on_sale = {offer: market.screen.least_amount(offer) for offer in offers}
        self.models, self.why_no_model = ranked_models(predictor, ask, market.setup.work.context)
        self.survey = Survey(predictor, book, ask, terms, self.on_sale)
        self.ladder = Ladder(self.survey.steps(self.models), ask)
        self.shown: list[Option] = []

    def rows(self, budgets: Sequence[float]) -> list[BudgetTier]:
        ladder, rows = self.ladder, list[BudgetTier]()
        if not ladder.rungs:
            reason = self._why_none()
            return [BudgetTier(budget, why=reason) for budget in budgets]
        below: wording.Bought | None = None
        for budget in budgets:
            if (rung := ladder.at(budget)) is None:
                why = wording.why_nothing(ladder, self.survey, budget)
                rows.append(BudgetTier(budget, why=why, next_amount=ladder.rungs[0].item.amount))
            elif below and below[1] is rung:
                why = wording.why_same(rung, ladder, budget, below[0])
                rows.append(replace(rows[-1], budget=budget, why=why, same_as=below[0]))
            else:
                rows.append(self._row(budget, rung, wording.why(rung, ladder, budget, below)))
                below = budget, rung
        return rows

    def _row(self, budget: float, rung: Step, why: str) -> BudgetTier:
        entry, item = rung
        self.shown.append(shown := option(item, entry.ask))
        row = BudgetTier(budget, **{name: getattr(shown, name) for name in _FROM_OPTION})
        row.quality, row.model_name, row.why = entry.quality, entry.model.name, why
        row.notes = [note for note in shown.notes if note != defence.catch(item, entry.ask)]
        row.notes += headroom(self.predictor, self.ask, rung, self.models)
        row.notes += filter(None, [wording.quicker_rival(rung, self.ladder)])
        return row

    def _why_none(self) -> str:
        """Why no amount of money would buy a tier."""
        market, terms = self.market, self.terms
        if reason := no_prices_reason(market.book, terms) or (None if self.models else self.why_no_model):
            return reason
        if not self.on_sale:
            price = f"a {terms.condition or 'current'} price in {terms.currency}"
            return f"Nothing that was considered has {price}: give your own with `prices`."
        suited = [offer for offer in self.on_sale if market.suits_system(offer.device)] or [*self.on_sale]
        if not any(map(market.screen.within_power, suited)):
            return f"Nothing that was considered is known to be rated at {terms.max_power_w:,g} W or less."
        if all(refusals := [market.refusal(offer) for offer in suited]):
            return str(refusals[0])
        reason = (
            f"At any price, nothing that was considered is sure to run a scored model{wording.wanted(terms)}."
        )
        return " ".join(filter(None, [reason, self._nearest()]))

    def _nearest(self) -> str | None:
        """The fastest of the lightest model, where it is the floors that rule everything out."""
        lightest = min(self.models, key=lambda model: model.shape.active_params_b)
        ask = self.terms.replace(model=lightest.shape.id, min_decode_tps=None, min_prefill_tps=None)
        items = Search(self.predictor, self.market.book, ask).find()["street"]
        by_prefill = bool(self.terms.min_prefill_tps)
        fastest = max(
            items, key=lambda item: item.prefill_tps if by_prefill else item.decode_tps, default=None
        )
        if fastest is None:
            return None
        prefill = f" and {fastest.prefill_tps:,.0f} tok/s of prefill" * by_prefill
        speeds = f"{fastest.decode_tps:,.0f} tok/s{prefill}"
        return f"{lightest.name}, the lightest, gives at most {speeds}, on {phrases.priced(fastest, ask)}."

    def remarks(self) -> list[str]:
        notes = setting_notes(self.market, self.shown)
        notes += price_notes(self.market.book, self.terms, [each.price for each in self.shown])
        priced = {offer.device for offer in self.on_sale}
        if self.market.named and priced:
            unpriced = [each.device.name for each in self.market.ladders if each.device not in priced]
            if names := list(dict.fromkeys(unpriced)):
                notes.append(Caveat(f"Left out, for want of a current price: {worded(names, 'and')}."))
        if any(each.reservations for each in self.shown):
            notes.append(Caveat("Nothing sound qualifies at any price, so each tier is a best guess."))
        pays_for_ram = self.terms.whole_system and self.terms.currency == "USD"
        has_ram = self.terms.ram_price_per_gb is not None or self.market.setup.host.ram_gb
        if self.shown and not (pays_for_ram or has_ram or self.terms.offload is False):
            notes.append(f"Your PC is taken to have {COMMON_RAM_GB} GB of RAM: describe it with `ram`.")
        if self.shown and self.survey.was_cut_short:
            notes.append("So little qualifies that the lesser models were tried only at their usual quants.")
        if self.shown and not self.models[0].is_current:
            notes.append(Caveat("No current model qualifies, so older ones are ranked."))
        return [*notes, quality.scale_note(self.ask.use)] if self.shown else notes


def tiers(predictor: Predictor, prices: PriceBook, ask: TiersRequest) -> Tiers:
    """Raises `InputError`."""
    notes = list[str]()
    if ask.budgets and "currency" not in ask.model_fields_set and (named := named_currency(ask.budgets)):
        ask = ask.replace(currency=named)
    book, ask = in_own_currency(prices, ask, predictor.names, notes)
    budgets = (
        read_budgets(ask.budgets, ask.currency, notes) if ask.budgets else list(map(float, USUAL_BUDGETS))
    )
    table = _Table(predictor, book, ask, notes)
    rows = table.rows(budgets)
    bought = [(budget, rung) for budget in budgets if (rung := table.ladder.at(budget))]
    notes += table.remarks()
    return Tiers(
        tiers=rows,
        summary=wording.summary(bought, budgets, ask.use) if bought else rows[-1].why,
        use=ask.use,
        currency=ask.currency,
        whole_system=ask.whole_system,
        assumptions=list(dict.fromkeys(map(str, notes))),
        warnings=warnings_among(notes),
        credits=[*quality.credits(), *price_credits(row.price for row in rows)] if table.ladder.rungs else [],
    )
