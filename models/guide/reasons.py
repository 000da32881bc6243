"""Why nothing qualifies, in one sentence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tokcast.models.guide import defence, phrases
from tokcast.models.guide.bounds import Needs
from tokcast.models.guide.cost.wording import no_prices_reason
from tokcast.models.guide.misses import Near
from tokcast.models.guide.prices import money
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import RecommendRequest, listed
from tokcast.models.names.text import worded
from tokcast.models.units import GIB

_SOFTWARE = frozenset(("engine", "quant", "context"))


def refusal(search: Search) -> str | None:
    """The commonest one, if every device that was considered meets one."""
    reasons: Counter[str] = Counter()
    for ladder in [each for each in search.ladders if search.suits_system(each.device)] or search.ladders:
        if (reason := search.refusal(ladder.offers[0])) is None:
            return None
        reasons[reason] += 1
    return max(reasons, key=reasons.__getitem__, default=None)


def _subject(search: Search, nearest: Sequence[Near]) -> str:
    """Only what was searched, and has a price, is spoken for."""
    ask = search.ask
    if search.named:
        return "Nothing that you named"
    vendors = sorted({ladder.device.vendor for ladder in search.ladders}) if listed(ask.vendor) else []
    words = ["Nothing", ask.condition, f"from {worded(vendors)}" if vendors else None]
    if any(near.fields == {"segment"} for near in nearest):
        kinds = listed(ask.segment)
        words[:2] = ["No", ask.condition, f"{worded(kinds) if kinds else 'mainstream'} hardware"]
    return " ".join([*filter(None, words), "with a current price"])


def _limits(search: Search, nearest: Sequence[Near]) -> Iterator[str]:
    ask = search.ask
    rates = [f"{ask.min_decode_tps:,.6g} tok/s"] if ask.min_decode_tps else []
    rates += [f"{ask.min_prefill_tps:,.6g} tok/s of prefill"] if ask.min_prefill_tps else []
    if ask.quant:
        yield f"in {ask.quant}"
    if rates:
        yield f"at {' and '.join(rates)}"
    if ask.device_count:
        yield f"on {ask.device_count} device{'s' * (ask.device_count > 1)}"
    if ask.max_power_w:
        yield f"within {ask.max_power_w:,.0f} W"
    if any(near.fields == {"ram_gb"} for near in nearest):
        yield f"with up to {search.most_ram_gb:g} GB of host RAM"
    if ask.budget is not None:
        yield f"for {money(ask.budget, ask.currency)} or less"


def _way(near: Near, ask: RecommendRequest) -> str:
    """The set-up, with whatever of the request it changes besides the money and the speed."""
    item, setup, values = near.item, near.item.forecast.case.setup, {r.field: r.value for r in near.relax}
    text = phrases.priced(item, ask)
    text += f" and {item.power_w:,.0f} W" if "max_power_w" in values and item.power_w else ""
    text += f" with {item.host_ram_gb:,} GB of RAM" if values.keys() & {"ram_gb", "offload"} else ""
    text += f", for {phrases.speed(item)}"
    if "engine" in values or setup.engine.name != (ask.engine or "llama.cpp"):
        text += f" with {setup.engine.title}"
    elif "quant" in values:
        text += f" in {values['quant']}"
    text += f" with a context of {setup.work.context:,}" * ("context" in values)
    return text if item.is_sound else f"{text}, though that {phrases.faults([item], 'and')}"


def why_none(search: Search, nearest: Sequence[Near], has_old_prices: bool) -> str:
    """`has_old_prices` says that something qualifies with only a launch price, or with none."""
    ask = search.ask
    if reason := refusal(search) or no_prices_reason(search.book, ask):
        return reason
    if not search.ladders:
        filters = [
            f"`{name}`" for name in ("devices", "vendor", "segment", "device_count") if getattr(ask, name)
        ]
        return f"No card or machine that can be bought matches your {worded(filters, 'and')}."
    model = defence.model_name(search.setup)
    lack = " ".join([_subject(search, nearest), "runs", model, *_limits(search, nearest)])
    if has_old_prices and not any(ladder.tier == "street" for ladder in search.ladders):
        return f"What qualifies has no current price in {ask.currency}: give your own with `prices`."
    if not nearest:
        if has_old_prices:
            return f"{lack}, though some hardware with no current price would."
        needed_gib = Needs.of(search.setup).whole_bytes / GIB
        return f"{lack}: it needs over {needed_gib:,.0f} GiB of memory."
    near, lead = nearest[0], "the nearest"
    lack += " as asked" * any(each.fields <= _SOFTWARE for each in nearest)
    if near.fields == {"budget"}:
        lead = "the cheapest sound choice" if near.item.is_sound else "the cheapest that does"
    elif (obstacles := near.fields - _SOFTWARE) and obstacles <= {"min_decode_tps", "min_prefill_tps"}:
        lead = "the fastest"
    return f"{lack}: {lead} is {_way(near, ask)}."
