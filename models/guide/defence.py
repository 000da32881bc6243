"""A recommendation in sentences: its headline, and why each pick is one."""

from collections.abc import Sequence

from tokcast.models.engines.support import BACKEND_NAMES
from tokcast.models.guide.judgement import (
    DOUBTFUL_PRICE,
    HARD_TO_BUILD,
    NOT_MEASURED,
    OUT_OF_STOCK,
    USABLE_TPS,
)
from tokcast.models.guide.picks import pace, steps
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Reason, RecommendRequest
from tokcast.models.guide.terms import floors, has_long_prompt
from tokcast.models.guide.tried import Tried
from tokcast.models.names.text import worded
from tokcast.models.resolve.setup import Setup
from tokcast.models.tune.wording import times

_NOTABLE_GAIN = 1.1
_TITLES: dict[Reason, str] = {
    "best": "the one to buy",
    "cheapest": "cheapest",
    "cheapest_system": "cheapest as a whole system",
    "safe": "cheapest with speed to spare",
    "value": "most speed for the money",
    "fastest": "fastest",
}
_FAULTS = {
    OUT_OF_STOCK.tag: "out of stock",
    NOT_MEASURED.tag: "unlike anything that has been measured",
    DOUBTFUL_PRICE: "doubtfully priced",
    HARD_TO_BUILD: "hard to build",
}


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _figure(number: float) -> str:
    return f"{number:,.{0 if number >= 9.95 else 1 if number >= 0.95 else 2}f}"


def _price(item: Tried, ask: RecommendRequest) -> str:
    return (
        f"about {money(round(item.amount), ask.currency)}"
        if item.is_estimate
        else money(item.amount, ask.currency)
    )


def _the(item: Tried) -> str:
    """`the RTX 3090`, `2x RTX 3090`, or `the Mac mini (M5 Pro 16-core 48 GB)`."""
    price = item.offer.price
    if item.offer.units > 1:
        return item.name
    is_product = (
        price
        and price.what == "machine"
        and price.origin == "shipped"
        and item.offer.device.kind == "unified"
    )
    product = price.product.partition(" (")[0] if price and is_product else ""
    return (
        f"the {product} ({item.name})"
        if product and product != item.offer.device.name
        else f"the {item.name}"
    )


def _speed(item: Tried, with_range: bool = False) -> str:
    """By the measure that it is judged by."""
    is_long = has_long_prompt(item.forecast)
    figures = item.turn_s if is_long else item.decode
    ends = f" ({_figure(figures.low)} to {_figure(figures.high)})" * with_range
    each = " for each user" * (item.forecast.resolved.batch > 1 and with_range)
    return (
        f"a reply in {_figure(figures.value)} s{ends}"
        if is_long
        else f"{_figure(figures.value)} tok/s{ends}{each}"
    )


def backend_title(backend: str) -> str:
    return BACKEND_NAMES.get(backend, "CPU")


def described(item: Tried, ask: RecommendRequest) -> str:
    """`109 tok/s (72 to 137) with llama.cpp on CUDA`, and the settings that this needs."""
    setup, speed = item.forecast.case.setup, _speed(item, True)
    if has_long_prompt(item.forecast):
        speed += f" to a prompt of {setup.work.prompt_tokens:,} tokens, at {_figure(item.decode_tps)} tok/s,"
    title, changes = setup.engine.title, list(item.tuned)
    if changes and changes[0].startswith(title):
        changes[0] = f"{setup.weights.quant.name} weights"
    using = f", using {worded(changes, 'and')}" if changes else ""
    return f"{speed} with {title} on {backend_title(setup.backend)}{using}"


def _cost(item: Tried, ask: RecommendRequest) -> str:
    price, system = item.offer.price, item.system
    if not (price and system):
        return "has no price"
    ram = f"{item.host_ram_gb} GB of RAM" if item.host_ram_gb else ""
    counted = [*["the PC"] * bool(item.pc_amount), *[ram] * bool(ram and item.ram_amount)]
    if counted:
        used = f", with the {'card' if item.offer.units == 1 else 'cards'} bought used" * (
            price.condition == "used"
        )
        text = f"costs {_price(item, ask)} including {worded(counted, 'and')}{used}"
    else:
        text = f"costs {_price(item, ask)}{' used' * (price.condition == 'used')}"
    rest = [
        *["a PC"] * (price.what == "card" and item.pc_amount is None),
        *[ram] * bool(ram and not item.ram_amount),
    ]
    if rest and system.missing:
        return f"{text} without {worded(rest)}"
    return (
        f"{text} (about {money(round(system.amount, -1), ask.currency)} with {worded(rest, 'and')})"
        if rest
        else text
    )


def stated(item: Tried, ask: RecommendRequest) -> str:
    return _sentence(f"{_the(item)} {_cost(item, ask)}, and gives {described(item, ask)}")


def floor_doubts(item: Tried, ask: RecommendRequest) -> list[str]:
    return [
        f"It meets {floor:,.6g} tok/s of {name.split('_')[1]} only at the middle of its interval: "
        f"the low end is {speed.low:,.{0 if floor - speed.low > 1 else 1}f}."
        for name, floor, speed in floors(ask, item.forecast)
        if speed and speed.low < floor <= speed.value
    ]


def catch(item: Tried, ask: RecommendRequest) -> str | None:
    """The gravest thing against it."""
    texts = [each.text for each in item.reservations] + floor_doubts(item, ask)
    return next(iter(texts + [drawback.text for drawback in item.drawbacks]), None)


def _gain(item: Tried, other: Tried) -> float:
    return pace(item)[1] / pace(other)[1]


def _rival(item: Tried, ask: RecommendRequest) -> str:
    return f"{_the(item)} at {_price(item, ask)}"


def _over_cheaper(item: Tried, ladder: Sequence[Tried], ask: RecommendRequest) -> str:
    below = ladder[: ladder.index(item)] if item in ladder else []
    if not below:
        return "Nothing sound that runs it costs less."
    cheaper = below[-1]
    rival = _rival(cheaper, ask)
    if floor_doubts(cheaper, ask) and not floor_doubts(item, ask):
        return _sentence(f"{rival} costs less, but may well miss the speed that you asked for")
    if (gain := _gain(item, cheaper)) >= _NOTABLE_GAIN:
        return f"It is {times(gain)} {'as' if gain >= 1.95 else 'than'} {rival}."
    if (gain := pace(item)[0] / pace(cheaper)[0]) >= _NOTABLE_GAIN:
        return _sentence(f"{rival} may be as fast, but its range goes {1 - 1 / gain:.0%} lower")
    if item.system_amount < cheaper.system_amount:
        return _sentence(f"{rival} is no faster, and costs more as a whole system")
    if item.turn_s.high * _NOTABLE_GAIN <= cheaper.turn_s.high:
        return _sentence(f"{rival} decodes about as fast, but reads a prompt more slowly")
    return _sentence(f"{rival} is about as fast, but more trouble to set up and keep")


def _over_dearer(
    item: Tried, items: Sequence[Tried], ladder: Sequence[Tried], ask: RecommendRequest
) -> str | None:
    """The fastest that the budget reaches, or else the next step of the ladder."""
    budget = ask.budget
    dearer = [
        each for each in items if each.amount > item.amount and (budget is None or each.amount <= budget)
    ]
    faster = [each for each in dearer if _gain(each, item) >= _NOTABLE_GAIN and each.is_sound]
    step = next((each for each in ladder if each.amount > item.amount), None)
    if step and (budget is None or not faster):
        over = ", over the budget," * (budget is not None)
        return f"The next step up{over} is {_rival(step, ask)}, for {_speed(step)}."
    if faster:
        fastest = max(faster, key=pace)
        reason = "too little for the money"
        if pace(fastest)[0] < _NOTABLE_GAIN * pace(item)[0]:
            reason = "but is hardly faster at the low end of its range"
        elif fastest.offer.units > item.offer.units:
            reason = f"too little for the money and the trouble of {fastest.offer.units} cards"
        elif pace(fastest)[0] > 1.5 * pace(item)[0]:
            reason = "a gain that few would feel at this speed"
        return _sentence(f"{_rival(fastest, ask)} gives {_speed(fastest)}, {reason}")
    return "Spending more buys little speed." if any(each.is_sound for each in dearer) else None


def _faults(items: Sequence[Tried], joiner: str) -> str:
    return worded(
        list(dict.fromkeys(_FAULTS[each.tag] for item in items for each in item.reservations)), joiner
    )


def _over_unsound(item: Tried, items: Sequence[Tried], ask: RecommendRequest) -> str | None:
    """What a reader of the table would ask about."""
    tempting = [each for each in items if each.amount <= item.amount and _gain(each, item) >= _NOTABLE_GAIN]
    if other := max((each for each in tempting if not each.is_sound), key=pace, default=None):
        return _sentence(f"{_rival(other, ask)} looks faster, but is {_faults([other], 'and')}")
    return None


def why(item: Tried, items: Sequence[Tried], ask: RecommendRequest) -> str:
    """The defence of a lead pick. `items` may go beyond the budget, to name the next step up."""
    sentences: list[str | None] = [stated(item, ask)]
    if item.is_sound:
        ladder = steps(items, ask)
        sentences += [_over_cheaper(item, ladder, ask), _over_dearer(item, items, ladder, ask)]
        sentences.append(_over_unsound(item, items, ask))
    if text := catch(item, ask):
        sentences.append(f"The catch: {text[0].lower()}{text[1:]}")
    return " ".join(filter(None, sentences))


def title(reasons: Sequence[Reason], item: Tried) -> str:
    return (
        "; ".join(_TITLES[reason] for reason in reasons).capitalize() if item.is_sound else "The best guess"
    )


def caveat(setup: Setup, ask: RecommendRequest) -> str | None:
    """What no purchase would mend."""
    asked, trained = ask.context or setup.work.context, setup.trained_context
    if not trained or asked <= trained:
        return None
    name = setup.checkpoint.name or setup.shape.id
    return (
        f"{name} was trained for a context of {trained:,} tokens, so on any hardware its answers may fall "
        f"apart at {asked:,}."
    )


def headline(best: Tried | None, items: Sequence[Tried], ask: RecommendRequest) -> str:
    """For an answer with options. `items` goes beyond the budget where the lead is slow or unsound."""
    budget, ladder = ask.budget, steps(items, ask)
    within = "" if budget is None else f" within {money(budget, ask.currency)}"
    if best and best.is_sound:
        price, resolved = best.offer.price, best.forecast.resolved
        used = f"{', ' if best.pc_amount else ' '}used" * bool(
            price and price.condition == "used" and not best.pc_amount
        )
        paid = f"{_price(best, ask)}{used}{' with a PC' * bool(best.pc_amount)}"
        ram = f" plus {best.host_ram_gb} GB of RAM" * bool(best.host_ram_gb and not best.ram_amount)
        text = f"For {resolved.model_name}{within}, buy {_the(best)}: {paid}{ram}, for {_speed(best, True)}."
        if best.decode_tps >= (ask.min_decode_tps or USABLE_TPS):
            return text
        usable = next((step for step in ladder if step.decode_tps >= USABLE_TPS), None)
        remedy = f"a usable speed starts with {_rival(usable, ask)}" if usable else "consider a smaller model"
        return f"{text} That decodes more slowly than most people read: {remedy}."
    listed = [item for item in items if budget is None or item.amount <= budget]
    subject = (
        f"{_the(listed[0])} runs it, but is" if len(listed) == 1 else f"each of the options that run it is"
    )
    text = (
        f"Nothing{within} is a sound buy: {subject} {_faults(listed, 'and' if len(listed) == 1 else 'or')}."
    )
    if best:
        text += f" The best guess is {_rival(best, ask)}, for {_speed(best, True)}."
    if ladder:
        text += f" The cheapest sound one is {_rival(ladder[0], ask)}, for {_speed(ladder[0], True)}."
    return text
