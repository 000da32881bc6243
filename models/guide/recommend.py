"""What to buy for a model: options ranked, the best of them picked, and doubtful prices kept apart."""

from collections import Counter
from collections.abc import Callable

from tokcast.models.answer import Caveat
from tokcast.models.guide.bounds import Needs
from tokcast.models.guide.market import Offer, Tier
from tokcast.models.guide.misses import nearest_misses
from tokcast.models.guide.options import option
from tokcast.models.guide.price_text import with_page_prices
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.search import Order, Search, Tried
from tokcast.models.guide.shapes import Option, Pick, Reason, Recommendation, RecommendRequest, Sort
from tokcast.models.guide.terms import fewer_listed, marginal_floors, rig_name, warnings_among
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable, repeats_allowed
from tokcast.models.units import GIB

_TWIN_PREFILL_GAIN = 1.25  # a dearer card with more than this is a different buy

_RANKS: dict[Sort, Callable[[Tried], tuple[float, ...]]] = {
    "price": lambda item: (item.amount, -item.decode_tps),
    "speed": lambda item: (-item.decode_tps, item.amount),
    "value": lambda item: (-item.decode_tps / item.amount if item.amount else 0, item.amount),
}


def _shortlist_order(sort: Sort) -> Order:
    """For the lists apart, bandwidth stands in for speed. With no price, the newest and smallest lead."""

    def order(offer: Offer) -> tuple[float, ...]:
        device, memory_gb, count, price, _ = offer
        gbs, amount = device.bandwidth_gbs or 1, price.amount * count if price else 0
        first = amount if sort == "price" else -gbs if sort == "speed" else amount / gbs
        return first, amount, count, -(device.release_year or 0), memory_gb, -gbs

    return order


def _is_twin(item: Tried, cheaper: Tried, ask: RecommendRequest) -> bool:
    """The same kind of purchase, for more money and no more speed."""
    a, b = item.offer, cheaper.offer
    alike = a.memory_gb == b.memory_gb and a.units == b.units and a.device.vendor == b.device.vendor
    if not (alike or a.device is b.device) or item.host_ram_gb != cheaper.host_ram_gb:
        return False
    if item.decode_tps > cheaper.decode_tps or item.prefill_tps > _TWIN_PREFILL_GAIN * cheaper.prefill_tps:
        return False
    if not (a.price and b.price and b.price.in_stock) or a.price.origin != "shipped":
        return False
    safer = set(marginal_floors(ask, cheaper.forecast)) - set(marginal_floors(ask, item.forecast))
    return a.price.condition == b.price.condition and not safer


def _fold_twins(by_price: list[Tried], search: Search) -> dict[Tried, list[str]]:
    kept: dict[Tried, list[str]] = {}
    folds = not (search.ask.twins or search.named)
    for item in by_price:
        if folds and (twin := next((other for other in kept if _is_twin(item, other, search.ask)), None)):
            kept[twin].append(rig_name(*item.offer[:3]))
        else:
            kept[item] = []
    return kept


def _unbeaten(by_price: list[Tried]) -> set[Tried]:
    unbeaten, best_tps = set(), 0.0
    for item in by_price:
        if item.decode_tps > best_tps:
            unbeaten.add(item)
            best_tps = item.decode_tps
    return unbeaten


def _picks(by_price: list[Tried], ask: RecommendRequest) -> dict[Tried, list[Reason]]:
    if not by_price:
        return {}
    firm = (item for item in by_price if not marginal_floors(ask, item.forecast))
    chosen: dict[Reason, Tried | None] = {
        "cheapest": by_price[0],
        "safe": next(firm, None) if ask.min_decode_tps or ask.min_prefill_tps else None,
        "value": min(by_price, key=_RANKS["value"]),
        "fastest": min(by_price, key=_RANKS["speed"]),
    }
    picks: dict[Tried, list[Reason]] = {}
    for reason, item in chosen.items():
        if item:
            picks.setdefault(item, []).append(reason)
    return picks


def _makers_without_power(search: Search) -> list[str]:
    return sorted({ladder.device.vendor for ladder in search.ladders if not ladder.device.tdp_w})


def _refusals(search: Search) -> list[str]:
    """A buyer who named a device hears why it is missing."""
    reasons = [search.refusal(ladder.offers[0]) for ladder in search.ladders if search.named]
    return [Caveat(reason) for reason in reasons if reason]


def _reason(search: Search) -> str | None:
    """The commonest refusal, if every device that was considered meets one."""
    reasons: Counter[str] = Counter()
    for ladder in [each for each in search.ladders if search.suits_system(each.device)] or search.ladders:
        if (reason := search.refusal(ladder.offers[0])) is None:
            return None
        reasons[reason] += 1
    return max(reasons, key=reasons.__getitem__, default=None)


def _remarks(search: Search, answer: Recommendation) -> list[str]:
    ask, notes = search.ask, []
    priced = answer.options + [pick.option for pick in answer.picks] + [miss.option for miss in answer.misses]
    if ask.currency not in search.book.currencies:
        notes.append(
            f"No price is in {ask.currency}, and none is converted. There are prices in "
            f"{', '.join(search.book.currencies) or 'no currency'}; give your own with `prices`."
        )
    if ask.pc_price is None and any(item.price and item.price.what == "card" for item in priced):
        notes.append("A card's price leaves out the PC around it. `pc_price` counts that against the budget.")
    if any(item.host_ram_gb for item in priced):
        host = search.setup.host
        if ask.ram_price_per_gb is None:
            notes.append("An offload's host RAM is not in its price. `ram_price_per_gb` counts that too.")
        offloads_gbs = [item.prediction.resolved.ram_bandwidth_gbs for item in priced if item.host_ram_gb]
        if host.bandwidth_basis == "typical" and round(host.bandwidth_gbs, 1) in offloads_gbs:
            notes.append(f"Offloads assume RAM of {host.bandwidth_gbs:g} GB/s: describe yours with `ram`.")
    if answer.picks and all(pick.option.marginal for pick in answer.picks):
        notes.append("No option meets the floors at the low end of its interval.")
    if answer.launch_priced:
        notes.append("A launch price can be far below today's, so such options are not ranked with the rest.")
    if ask.max_power_w and not ask.power_limit_w and (vendors := _makers_without_power(search)):
        notes.append(f"The power limit leaves out {' and '.join(vendors)} parts with no known rating.")
    if answer.reason:
        notes.append(Caveat(answer.reason))
    elif search.ladders and not (priced or answer.launch_priced or answer.unpriced):
        needed_gib = Needs.of(search.setup).whole_bytes / GIB
        notes.append(f"Nothing considered runs this as asked. It needs over {needed_gib:,.0f} GiB of memory.")
    return notes


def recommend(predictor: Predictor, prices: PriceBook, ask: RecommendRequest) -> Recommendation:
    """Raises `InputError`."""
    ask, guesses = repeatable(ask), list[str]()
    search = Search(predictor, with_page_prices(prices, ask, predictor.names, guesses), ask)
    found = search.find(_shortlist_order(ask.sort), ask.other_limit)
    twins = _fold_twins(found["street"], search)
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

    def shown(item: Tried) -> Option:
        made = option(item, ask)
        made.unbeaten, made.twins = item in unbeaten, twins[item]
        return made

    def apart(tier: Tier) -> list[Option]:
        ranked = tier == "launch" or ask.sort == "speed"
        items = sorted(found[tier], key=_RANKS[ask.sort]) if ranked else found[tier]
        return [option(item, ask) for item in items[:other_limit]]

    answer = Recommendation(
        options=[shown(item) for item in sorted(by_price, key=_RANKS[ask.sort])[:limit]],
        total=len(by_price),
        picks=[Pick(reasons, shown(item)) for item, reasons in _picks(by_price, ask).items()],
        launch_priced=apart("launch"),
        unpriced=apart("unpriced"),
        misses=[] if by_price else nearest_misses(search),
        currency=ask.currency,
        assumptions=[],
        reason=None if any(found.values()) else _reason(search),
    )
    notes = [*search.notes, *guesses, *_refusals(search), *_remarks(search, answer)]
    answer.assumptions, answer.warnings = list(dict.fromkeys(map(str, notes))), warnings_among(notes)
    return answer
