"""Which upgrades to show and which one to buy, written into a recommendation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.guide import defence, judgement, picks
from tokcast.models.guide.cost.parts import PARTS_DATE
from tokcast.models.guide.cost.wording import cost, price_notes
from tokcast.models.guide.options import option, setting_notes
from tokcast.models.guide.prices import Price
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import Gain, Option, Own, Pick, Recommendation, RecommendRequest, Upgrade
from tokcast.models.guide.terms import has_long_prompt, holds_batch, meets_floors
from tokcast.models.guide.tried import Tried
from tokcast.models.guide.upgrades import wording
from tokcast.models.guide.upgrades.changes import Change, Planner
from tokcast.models.guide.upgrades.machine import Machine
from tokcast.models.names.matches import Unit

_FELT_GAIN = 1.25  # a judgement: nobody is told to spend money for less
_FAR_DEARER, _RETURNS = 1.5, 0.25  # four times the money has to buy 41% more speed
_COMFORTABLE_TPS = 20  # with no budget, the least that gives this is the advice
_MOST_ROWS = 7
_REACH = 3  # with no budget, times the whole cost of the advice: nobody weighs more against it


def _is_felt(change: Change, now: Change | None, ask: RecommendRequest) -> bool:
    if not change.suffices(ask):
        return False
    if now is None or not meets_floors(ask, now.forecast):
        return True
    return wording.gain(change, now) >= _FELT_GAIN and change.pace[0] >= picks.NOTABLE_GAIN * now.pace[0]


def _best(felt: Sequence[Change], now: Change | None, ask: RecommendRequest) -> Change | None:
    """Keeping the machine is the ladder's first step. A far dearer step has to be felt over the last."""
    kept = [now] if now and now.suffices(ask) else []
    ladder: list[Tried] = []
    for step in picks.steps([*kept, *felt], ask):
        dearer = step.amount / ladder[-1].amount if ladder and ladder[-1].amount else 1
        if dearer <= _FAR_DEARER or step.pace[1] >= max(_FELT_GAIN, dearer**_RETURNS) * ladder[-1].pace[1]:
            ladder.append(step)
    lead = picks.lead(ladder, ask, ask.budget)
    if lead and ask.budget is None and not has_long_prompt(lead.forecast):
        comfortable_tps = ask.min_decode_tps or _COMFORTABLE_TPS
        lead = next((step for step in ladder if step is lead or step.decode_tps >= comfortable_tps), lead)
    return next((each for each in felt if each is lead), None)


def _frontier(by_price: Sequence[Change]) -> list[Change]:
    """Those that are notably faster, at the cautious end, than everything cheaper."""
    found: list[Change] = []
    for change in by_price:
        if not found or change.pace[0] >= picks.NOTABLE_GAIN * found[-1].pace[0]:
            found.append(change)
    return found


def _rows(
    affordable: Sequence[Change], felt: Sequence[Change], best: Change | None, machine: Machine, named: bool
) -> list[Change]:
    """What every owner asks about, even where it gains nothing, and then the best for each sum."""

    def is_obvious(change: Change) -> bool:
        return not change.bought or (Unit(*change.bought[:2]) in machine.cards and change.kind != "machine")

    wanted = [best, *filter(is_obvious, affordable)]
    wanted += [each for each in affordable if named and each.kind != "second_card"]
    steps = _frontier([each for each in felt if each in affordable])
    if machine.asked.budget is not None:
        wanted += [*steps[-1:], *steps]
    else:
        wanted += [each for each in steps if not best or each.system_amount <= _REACH * best.system_amount]
    rows = [each for each in dict.fromkeys(wanted) if each][:_MOST_ROWS]
    return sorted(rows, key=lambda each: (not each.amount, each.amount))


def _gain(change: Change, now: Change) -> Gain:
    prefill = round(change.prefill_tps / now.prefill_tps, 2) if now.prefill_tps else None
    turn = round(now.turn_s.value / change.turn_s.value, 2)
    return Gain(round(change.decode_tps / now.decode_tps, 2), prefill, turn)


def _name(change: Change, machine: Machine) -> str:
    action = wording.action(change, machine)
    return action[0].upper() + action[1:]


def _as_option(change: Change, machine: Machine, ask: RecommendRequest) -> Option:
    """Priced as what has to be bought, and not as the machine that results."""
    made = option(change, ask)
    if not change.bought and judgement.evidence_level(change.forecast) == "extrapolated":
        made.notes.append(judgement.NOT_MEASURED.text)
    if change.ram_gb:
        made.notes.append(
            "The price is for modules added to free slots. Four modules often run slower than two."
        )
    if change.kind == "machine":
        return made
    device, memory_gb, _, price, _ = change.offer
    price = price or Price(device.id, memory_gb, 0, ask.currency, date=PARTS_DATE, product="RAM")
    count = change.bought.units if change.bought else 0
    paid = cost(price, count, change.pc_amount, change.ram_amount, change.is_estimate)
    return replace(
        made,
        name=_name(change, machine),
        price=paid if count else replace(paid, label=f"RAM alone, {PARTS_DATE}"),
        not_included=change.unpriced,
    )


def advise(answer: Recommendation, machine: Machine, search: Search) -> list[str]:
    """Puts the upgrades in `answer`, with its headline and pick. Returns what was assumed."""
    ask, planner = search.ask, Planner(machine, search)
    stands = planner.as_it_is()
    now = planner.change(stands) if holds_batch(stands.forecast) else None
    changes = [*(planner.in_the_pc(stands) if machine.takes_ram else ()), *planner.elsewhere()]
    changes = [each for each in changes if (each.power_w or 0) <= (ask.max_power_w or float("inf"))]
    changes.sort(key=lambda each: (each.amount, -each.pace[0]))
    felt = [each for each in changes if each.is_sound and _is_felt(each, now, ask)]
    best = _best(felt, now, ask)

    affordable = [each for each in changes if ask.budget is None or each.amount <= ask.budget]
    rows = _rows(affordable, felt, best, machine, search.named)
    shown = {each: _as_option(each, machine, ask) for each in rows}
    turn_s = now.turn_s.value if now else None
    prediction = stands.forecast.explain()
    answer.own = Own(
        machine.name, stands.request.stated(), prediction, bool(now), turn_s, list(stands.changes)
    )
    answer.upgrades = [
        Upgrade(
            kind=each.kind,
            name=_name(each, machine),
            amount=each.amount if (each.offer.price if each.bought else each.extras) else None,
            estimated=each.is_estimate,
            buys=wording.buys(each, ask),
            request=each.request.stated(),
            prediction=each.prediction,
            turn_s=each.turn_s.value,
            gain=_gain(each, now) if now else None,
            why=wording.effect(each, now),
            best=each is best,
            tuned=list(each.tuned),
            reservations=[reservation.text for reservation in each.reservations],
            notes=list(shown[each].notes),
        )
        for each in rows
        if each.kind
    ]
    answer.picks, answer.misses = [], []
    if best:
        catch = defence.catch_sentence(best, ask)
        why = f"{wording.stated(best, now, machine, ask)} {catch}".strip()
        answer.picks.append(Pick(["best"], shown[best], "The upgrade to buy", why, catch))
        answer.reason = None
    verdict = wording.headline(best, felt, now, machine, ask, bool(stands.forecast.fit.reason))
    answer.headline = " ".join(filter(None, (answer.caveat, verdict)))
    notes = list(machine.notes)
    if reason := stands.forecast.fit.reason:
        notes.append(Caveat(reason))
    return notes + _assumed(shown, now, machine, search)


def _assumed(
    rows: Mapping[Change, Option], now: Change | None, machine: Machine, search: Search
) -> list[str]:
    """Of the upgrades that are shown, whose amounts include any RAM that they need."""
    prices = [made.price for each, made in rows.items() if each.offer.price]
    notes = price_notes(search.book, search.ask, prices)
    if any(each.is_estimate for each in rows) and not any(price and price.estimated for price in prices):
        notes.append(f"The price of added RAM is an estimate, from a few US prices of about {PARTS_DATE}.")
    notes += setting_notes(search, [replace(each, price=None) for each in rows.values()])
    if machine.ram_is_assumed:
        note = f"Your machine is taken to have {machine.ram_gb:g} GB of RAM. Add what it has to `own`."
        uses_ram = not (now and machine.cards) or any(each and each.host_ram_gb for each in (now, *rows))
        notes.append(Caveat(note) if uses_ram else note)
    if rows:
        notes.append("An upgrade's price takes nothing off for selling what it replaces.")
    if machine.takes_cards and any(each.bought and each.kind != "machine" for each in rows):
        notes.append("Cards go in your PC, whose power supply is taken to suit the cards that it has now.")
    return notes
