"""What to buy for a model: one pick and its defence, the options ranked, and old prices kept apart."""

from collections.abc import Callable, Collection
from functools import cache

from tokcast.models.answer import Caveat
from tokcast.models.guide import defence
from tokcast.models.guide.cost.power import rated_power_w
from tokcast.models.guide.cost.wording import price_credits, price_notes
from tokcast.models.guide.judgement import USABLE_TPS
from tokcast.models.guide.market import Offer, Tier
from tokcast.models.guide.misses import nearest
from tokcast.models.guide.options import option, setting_notes
from tokcast.models.guide.picks import awards, best_guess, lead, next_step, steps
from tokcast.models.guide.price_text import in_own_currency
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.reasons import why_none
from tokcast.models.guide.search import Order, Search, Tried
from tokcast.models.guide.shapes import Option, Pick, Recommendation, RecommendRequest, Sort
from tokcast.models.guide.terms import fewer_listed, has_long_prompt, marginal_floors, warnings_among
from tokcast.models.guide.upgrades.advice import advise
from tokcast.models.guide.upgrades.machine import own_machine
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable, repeats_allowed

_TWIN_PREFILL_GAIN = 1.25  # a dearer card with more than this is a different buy
_NEXT_STEP_REACH = 2  # times the budget: where the next step up usually lies

_RANKS: dict[Sort, Callable[[Tried], tuple[float, ...]]] = {
    "price": lambda item: (item.amount, -item.decode_tps),
    "speed": lambda item: (-item.decode.low, item.amount),
    "value": lambda item: (-item.decode.low / item.system_amount if item.amount else 0, item.amount),
    "turn": lambda item: (item.turn_s.high, item.amount),
    "prefill": lambda item: (-speed.low if (speed := item.forecast.prefill_tps) else 0, item.amount),
}


@cache
def _shortlist_order(sort: Sort) -> Order:
    """For the lists apart, ratings stand in for speed. With no price, new and small cards lead."""

    def order(offer: Offer) -> tuple[float, ...]:
        device, memory_gb, count, price, _ = offer
        gbs, amount = device.bandwidth_gbs or 1, price.amount * count if price else 0
        first = {"price": amount, "value": amount / gbs, "prefill": -(device.fp16_tflops or 0)}.get(
            sort, -gbs
        )
        return first, amount, count, device.kind != "discrete", -(device.release_year or 0), memory_gb, -gbs

    return order


def _is_twin(item: Tried, cheaper: Tried, ask: RecommendRequest) -> bool:
    """The same kind of purchase, for more money and no more speed. The two share a vendor and host RAM."""
    a, b = item.offer, cheaper.offer
    alike = a.memory_gb == b.memory_gb and a.units == b.units
    if not (alike or a.device is b.device) or cheaper.is_squeezed > item.is_squeezed:
        return False
    if item.decode_tps > cheaper.decode_tps or item.prefill_tps > _TWIN_PREFILL_GAIN * cheaper.prefill_tps:
        return False
    if not (a.price and b.price) or a.price.origin != "shipped" or a.price.condition != b.price.condition:
        return False
    safer = set(marginal_floors(ask, cheaper.forecast)) - set(marginal_floors(ask, item.forecast))
    return not safer and set(cheaper.reservations) <= set(item.reservations)


def _fold_twins(by_price: list[Tried], picked: Collection[Tried], search: Search) -> dict[Tried, list[str]]:
    kept: dict[Tried, list[str]] = {}
    by_vendor: dict[tuple[str, int | None], list[Tried]] = {}
    folds = not (search.ask.twins or search.named)
    for item in by_price:
        kin = by_vendor.setdefault((item.offer.device.vendor, item.host_ram_gb), [])
        twins = (other for other in kin if _is_twin(item, other, search.ask))
        if folds and item not in picked and (twin := next(twins, None)):
            kept[twin].append(item.name)
        else:
            kept[item] = []
            kin.append(item)
    return kept


def _unbeaten(by_price: list[Tried]) -> set[Tried]:
    unbeaten, best_tps = set(), 0.0
    for item in by_price:
        if item.decode_tps > best_tps:
            unbeaten.add(item)
            best_tps = item.decode_tps
    return unbeaten


def _choose(search: Search, affordable: list[Tried]) -> tuple[Tried | None, list[Tried]]:
    """The lead, and all that it was weighed against, which goes past the budget."""
    ask = search.ask
    best = lead(affordable, ask, ask.budget)
    if not affordable or ask.budget is None:
        return best or best_guess(affordable, ask, None), affordable
    items = affordable + search.beyond(_NEXT_STEP_REACH * ask.budget)
    if not (best and best.decode_tps >= USABLE_TPS and next_step(best, steps(items, ask))):
        items = affordable + search.beyond()
    return best or best_guess(items, ask, ask.budget), items


def _makers_without_power(search: Search) -> list[str]:
    return sorted({ladder.device.vendor for ladder in search.ladders if not rated_power_w(ladder.device)})


def _refusals(search: Search) -> list[str]:
    """A buyer who named a device hears why it is missing."""
    reasons = [search.refusal(ladder.offers[0]) for ladder in search.ladders if search.named]
    return [Caveat(reason) for reason in reasons if reason]


def _priced(answer: Recommendation) -> list[Option]:
    return answer.options + [pick.option for pick in answer.picks] + [miss.option for miss in answer.misses]


def _remarks(search: Search, answer: Recommendation) -> list[str]:
    ask, notes = search.ask, list[str]()
    priced = _priced(answer)
    notes += price_notes(search.book, ask, [item.price for item in priced + answer.launch_priced])
    notes += setting_notes(search, priced)
    if answer.picks and all(pick.option.marginal for pick in answer.picks):
        notes.append("No pick meets the floors at the low end of its interval.")
    if answer.launch_priced:
        notes.append("An old launch price can be far below today's, so such options are listed apart.")
    if ask.max_power_w and not ask.power_limit_w and (vendors := _makers_without_power(search)):
        notes.append(f"The power limit leaves out {' and '.join(vendors)} parts with no known rating.")
    # With `own`, the upgrades are the answer, and `advise` says what they assumed.
    return [note for note in notes if isinstance(note, Caveat)] if answer.own else notes


def recommend(predictor: Predictor, prices: PriceBook, ask: RecommendRequest) -> Recommendation:
    """Raises `InputError`."""
    ask, guesses = repeatable(ask), list[str]()
    book, ask = in_own_currency(prices, ask, predictor.names, guesses)
    machine = own_machine(predictor, ask)
    ask = machine.question() if machine else ask
    search = Search(predictor, book, ask)
    found = search.find(_shortlist_order(ask.sort), ask.other_limit)
    best, weighed = _choose(search, found["street"])
    won = awards(found["street"], best, ask) if best else {}
    twins = _fold_twins(found["street"], won, search)
    by_price = list(twins)
    unbeaten = _unbeaten(by_price)

    # Options come first, and the two other lists share what is left.
    wanted = min(ask.limit, len(by_price))
    others = len(found["launch"]) + len(found["unpriced"])
    most = repeats_allowed(ask, wanted + others)
    limit = min(wanted, most)
    other_limit = ask.other_limit if most == wanted + others else (most - limit) // 2
    if most < wanted + others:
        guesses.append(fewer_listed(ask, "options"))

    @cache
    def shown(item: Tried) -> Option:
        made = option(item, ask)
        made.unbeaten, made.twins = item in unbeaten, twins[item]
        return made

    def apart(tier: Tier) -> list[Option]:
        ranked = tier == "launch" or ask.sort not in ("price", "value")
        items = sorted(found[tier], key=_RANKS[ask.sort]) if ranked else found[tier]
        return [option(item, ask) for item in items[:other_limit]]

    def pick(item: Tried) -> Pick:
        said = defence.defended(item, weighed, ask) if item is best else defence.catch_sentence(item, ask)
        why = f"{defence.stated(item, ask)} {said}".strip()
        return Pick(won[item], shown(item), defence.title(won[item], item, found["street"]), why, said)

    near = [] if by_price else nearest(search)
    answer = Recommendation(
        options=[shown(item) for item in sorted(by_price, key=_RANKS[ask.sort])[:limit]],
        total=len(by_price),
        picks=list(map(pick, won)),
        launch_priced=apart("launch"),
        unpriced=apart("unpriced"),
        misses=[each.shown(ask) for each in near],
        currency=ask.currency,
        assumptions=[],
        reason=None if by_price else why_none(search, near, any(found.values())),
        caveat=defence.caveat(search.setup, ask),
        measure="turn" if has_long_prompt(search.setup.work) else "decode",
    )
    verdict = defence.headline(best, weighed, ask) if by_price else answer.reason
    answer.headline = " ".join(filter(None, (answer.caveat, verdict)))
    if machine:
        guesses += advise(answer, machine, search)
    answer.credits = price_credits(each.price for each in _priced(answer) + answer.launch_priced)
    notes = [*search.notes, *guesses, *_refusals(search), *_remarks(search, answer)]
    answer.assumptions, answer.warnings = list(dict.fromkeys(map(str, notes))), warnings_among(notes)
    return answer
