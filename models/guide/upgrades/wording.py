"""An upgrade in words: its name, what it buys, what it gains, and the verdict on all of them."""

from collections.abc import Sequence

from tokcast.models.guide import defence, phrases
from tokcast.models.guide.cost.wording import cost
from tokcast.models.guide.judgement import USABLE_TPS
from tokcast.models.guide.phrases import sentence, speed
from tokcast.models.guide.picks import NOTABLE_GAIN
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.guide.terms import holds_whole, meets_floors, rig_name
from tokcast.models.guide.upgrades.changes import Change
from tokcast.models.guide.upgrades.machine import Machine
from tokcast.models.names.matches import Unit
from tokcast.models.names.text import worded
from tokcast.models.tune.wording import times

_ORDINALS = {2: "second", 3: "third", 4: "fourth"}


def gain(change: Change, now: Change) -> float:
    """By the measure that both are judged by, and rounded as the reply's `gain` is."""
    return round(change.pace[1] / now.pace[1], 2)


def action(change: Change, machine: Machine) -> str:
    """`add a second RTX 3090`, or `go to 96 GB of RAM`."""
    ram = f"go to {change.ram_gb:g} GB of RAM" if change.ram_gb else ""
    if not (bought := change.bought):
        return ram
    name = rig_name(*bought[:3])
    thing = name if bought.units > 1 else f"the {name}"
    if change.kind == "machine":
        text = f"buy {phrases.named(change)}" + " in a new PC" * bool(change.extras or change.unpriced)
    elif change.kind == "second_card":
        is_same = set(machine.cards) == {Unit(bought.device, bought.memory_gb)}
        text = (
            f"add a {_ORDINALS[len(machine.cards) + 1]} {name}"
            if is_same
            else f"add {thing} to what you have"
        )
    else:
        text = f"change to {thing}" if machine.cards else f"add {thing}"
    return f"{text} and {ram}" if ram else text


def buys(change: Change, ask: RecommendRequest) -> list[str]:
    found = []
    if bought := change.bought:
        name = rig_name(*bought[:3])
        paid = cost(bought.price, bought.units) if bought.price else None
        found.append(f"{name}, {money(round(paid.amount), ask.currency)}: {paid.label}" if paid else name)
    for part in change.extras:
        found.append(f"{part.name}, {'about ' * part.estimate}{money(part.amount, ask.currency)}")
    return found + [f"{name}, not priced" for name in change.unpriced]


def _price(change: Change, ask: RecommendRequest) -> str:
    """With what the amount includes or lacks that the action does not name."""
    price, asides = change.offer.price, []
    if price and price.condition == "used":
        asides.append(
            "used"
            if not change.extras
            else "a used card"
            if change.bought and change.bought.units == 1
            else "used cards"
        )
    if change.kind != "machine" and change.pc_amount:
        asides.append("with a larger power supply")
    if change.unpriced:
        asides.append(f"without {worded(change.unpriced, 'and')}")
    text = phrases.amount(change, ask)
    return f"{text} used" if asides == ["used"] else f"{text} ({', '.join(asides)})" if asides else text


def _against(change: Change, now: Change) -> str:
    return f"{speed(change, True)}, against {speed(now).removeprefix('a whole reply in ')} now"


def _why_no_gain(change: Change, now: Change) -> str:
    if change.kind == "ram":
        is_on_cards = holds_whole(now.forecast) and now.offer.device.kind == "discrete"
        cause = "the whole model is in video memory already" if is_on_cards else "you already have enough"
        return f"More RAM is no faster, because {cause}."
    before, after = (each.forecast.fit.max_context for each in (now, change))
    room = f" It makes room for a context of {after:,} tokens, up from {before:,}."
    is_roomier = holds_whole(now.forecast) and holds_whole(change.forecast) and after >= 1.25 * before
    verdict = "slower" if gain(change, now) * NOTABLE_GAIN < 1 else "about as fast"
    return f"It is {verdict}: {_against(change, now)}.{room * is_roomier}"


def effect(change: Change, now: Change | None) -> str:
    """What it gains, and why."""
    if now is None:
        return f"It makes the model run, and gives {speed(change, True)}."
    if gain(change, now) < NOTABLE_GAIN:
        return _why_no_gain(change, now)
    fits_now = holds_whole(change.forecast) and not holds_whole(now.forecast)
    because = ", because none of the model is left in the PC's RAM" * fits_now
    return f"It is {times(gain(change, now))}{because}: {_against(change, now)}."


def stated(best: Change, now: Change | None, machine: Machine, ask: RecommendRequest) -> str:
    text = sentence(f"for {_price(best, ask)}, {action(best, machine)}")
    over = f" That is {times(gain(best, now))}." if now else ""
    return f"{text} It gives {phrases.described(best)}.{over}"


def _for_less(best: Change, felt: Sequence[Change], machine: Machine, ask: RecommendRequest) -> str:
    """The least that would be felt, if it costs under half as much."""
    cheap = next((each for each in felt if 2 * each.amount <= best.amount), None)
    return f" For less, {action(cheap, machine)}: {_price(cheap, ask)}, for {speed(cheap)}." if cheap else ""


def _why_not_run(machine: Machine, model: str, is_refused: bool) -> str:
    if is_refused:
        return f"Your {machine.name} does not run {model} as asked."
    ask, uses_ram = machine.asked, machine.cards and machine.setup.engine.rules.offloads
    ram = f", with {machine.ram_gb:g} GB of RAM," if uses_ram else ""
    as_asked = " as asked" * bool(ask.context or ask.batch or ask.quant or ask.engine)
    return f"Your {machine.name}{ram} has too little memory for {model}{as_asked}."


def headline(
    best: Change | None,
    nearest: Sequence[Change],
    now: Change | None,
    machine: Machine,
    ask: RecommendRequest,
    is_refused: bool,
) -> str:
    """`nearest` holds the sound changes that would be felt, at any price, cheapest first.

    `is_refused` says that the engine rules the machine out, whatever its memory.
    """
    model = defence.model_name(machine.setup)
    if now is None:
        text = _why_not_run(machine, model, is_refused)
    else:
        floor = "" if meets_floors(ask, now.forecast) else ", which is under your floor"
        using = f" using {worded(now.tuned, 'and')}" if now.tuned else ""
        text = f"For {model}, your {machine.name} gives {speed(now, True)}{using}{floor}."
    if best:
        over = f", {times(gain(best, now))}" if now else ""
        deal = f"{action(best, machine)}: {_price(best, ask)}, for {speed(best, True)}{over}"
        return f"{text} {sentence(deal)}{_for_less(best, nearest, machine, ask)}"
    budget = ask.budget
    within = "" if budget is None else f" within {money(budget, ask.currency)}"
    is_good = now and now.suffices(ask)
    enough = (
        "meets your floor" if ask.min_decode_tps or ask.min_prefill_tps else f"gives {USABLE_TPS:g} tok/s"
    )
    if not nearest:
        if is_good:
            return f"{text} Keep it: no sound upgrade is clearly faster."
        return f"{text} At any price, no sound upgrade {enough}."
    step = nearest[0]
    deal = f"{action(step, machine)}, at {_price(step, ask)}, for {speed(step)}"
    if is_good:
        is_over = budget is not None and step.amount > budget
        lack = "is clearly faster" if is_over else "gains enough for its price"
        text += f" Keep it: no sound upgrade{within} {lack}."
        return f"{text} The cheapest that you would notice is to {deal}."
    return f"{text} No sound upgrade{within} {enough}. The cheapest that does is to {deal}."
