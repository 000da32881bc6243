"""An option in words, for a sentence: its name, its price and its speed."""

from collections.abc import Iterable

from tokcast.models.engines.support import BACKEND_NAMES
from tokcast.models.guide import judgement
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.guide.terms import floors, has_long_prompt
from tokcast.models.guide.tried import Tried
from tokcast.models.names.text import worded

_FAULTS = {
    judgement.OUT_OF_STOCK.tag: "is out of stock",
    judgement.NOT_MEASURED.tag: "rests on no close measurement",
    judgement.DOUBTFUL_PRICE: "has a doubtful price",
    judgement.HARD_TO_BUILD: "draws more than a socket gives",
    judgement.IMMATURE: "needs immature software to join its cards",
}


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _figure(number: float) -> str:
    return f"{number:,.{0 if number >= 9.95 else 1 if number >= 0.95 else 2}f}"


def backend_title(backend: str) -> str:
    return BACKEND_NAMES.get(backend, "CPU")


def named(item: Tried) -> str:
    """`the RTX 3090`, `2x RTX 3090`, or `the Mac mini (M6 12-core 16 GB)`."""
    device, _, count, price, _ = item.offer
    if count > 1:
        return item.name
    if price and price.origin == "shipped" and device.kind == "unified" and price.product != device.name:
        return f"the {price.product.partition(' (')[0]} ({item.name})"
    return f"the {item.name}"


def amount(item: Tried, ask: RecommendRequest) -> str:
    """To the unit of the currency: the tables have the cents."""
    rounded = money(round(item.amount, -1 if item.is_estimate else 0), ask.currency)
    return f"about {rounded}" if item.is_estimate else rounded


def priced(item: Tried, ask: RecommendRequest) -> str:
    return f"{named(item)} at {amount(item, ask)}"


def _extras(item: Tried) -> tuple[list[str], list[str]]:
    """What else the buyer needs: the things that the amount includes, and those that it leaves out."""
    price, inside, outside = item.offer.price, list[str](), list[str]()
    if price and price.what == "card" and item.pc_amount != 0:
        host = "a server" if item.offer.device.segment == "datacenter" else "a PC"
        (inside if item.pc_amount else outside).append(host)
    if item.host_ram_gb:
        (outside if item.ram_amount is None else inside).append(f"{item.host_ram_gb} GB of RAM")
    return inside, outside


def cost(item: Tried, ask: RecommendRequest) -> str:
    """`$2,030 used (about $2,740 with a PC)`."""
    (inside, outside), price, system = _extras(item), item.offer.price, item.system
    text, is_used = amount(item, ask), bool(price and price.condition == "used")
    if inside:
        cards = "card" if item.offer.units == 1 else "cards"
        text += f" including {worded(inside, 'and')}" + f", with the {cards} bought used" * is_used
    elif is_used:
        text += " used"
    if not (outside and system):
        return text
    if system.missing:
        return f"{text} (without {worded(outside)})"
    return f"{text} (about {money(round(system.amount, -1), ask.currency)} with {worded(outside, 'and')})"


def speed(item: Tried, with_range: bool = False) -> str:
    """By the measure that it is judged by."""
    is_long = has_long_prompt(item.forecast)
    figures = item.turn_s if is_long else item.decode
    ends = f" ({_figure(figures.low)} to {_figure(figures.high)})" * with_range
    batch = item.forecast.resolved.batch
    each = f" for each of {batch:g} users" * (with_range and batch > 1)
    if is_long:
        return (
            f"a whole reply in {_figure(figures.value)} s{ends}{each}{', before any queueing' * bool(each)}"
        )
    return f"{_figure(figures.value)} tok/s{ends}{each}"


def described(item: Tried) -> str:
    """`109 tok/s (72 to 137) with llama.cpp on CUDA`, and the settings that this needs."""
    setup, text = item.forecast.case.setup, speed(item, True)
    if has_long_prompt(item.forecast):
        reads = f"reading {setup.work.prompt_tokens:,} tokens at {_figure(item.prefill_tps)} tok/s"
        text += f", {reads} and writing at {_figure(item.decode_tps)},"
    title = setup.engine.title
    changes = [change.removeprefix(f"{title} with ") for change in item.tuned]
    using = f", using {worded(changes, 'and')}" if changes else ""
    if item.untuned_tps and item.untuned_tps < 0.9 * item.decode_tps:
        using += f" ({_figure(item.untuned_tps)} tok/s without)"
    return f"{text} with {title} on {backend_title(setup.backend)}{using}"


def faults(items: Iterable[Tried], joiner: str) -> str:
    """Their reservations, as predicates. Of those that hold together, two are enough."""
    tags = dict.fromkeys(each.tag for item in items for each in item.reservations)
    return worded([_FAULTS[tag] for tag in tags][: 2 if joiner == "and" else None], joiner)


def floor_doubts(item: Tried, ask: RecommendRequest) -> list[str]:
    return [
        f"It meets {floor:,.6g} tok/s of {name.split('_')[1]} only at the middle of its interval: "
        f"the low end is {rate.low:,.{0 if floor - rate.low > 1 else 1}f}."
        for name, floor, rate in floors(ask, item.forecast)
        if rate and rate.low < floor <= rate.value
    ]
