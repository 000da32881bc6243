"""A recommendation in sentences: its headline, and why each pick is one."""

from collections.abc import Sequence

from tokcast.models.guide import phrases, quality
from tokcast.models.guide.judgement import USABLE_TPS
from tokcast.models.guide.phrases import priced, sentence, speed
from tokcast.models.guide.picks import NOTABLE_GAIN, ease, hides_a_workstation, next_step, steps, worth
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Reason, RecommendRequest
from tokcast.models.guide.terms import marginal_floors
from tokcast.models.guide.tried import Tried
from tokcast.models.resolve.setup import Setup
from tokcast.models.tune.wording import times

_TEMPTING_GAIN = 1.25
_HALF_BITS = 16
_GRAVE = 0.95  # a lesser drawback, such as being used, may tip a choice but does not explain it
_TITLES: dict[Reason, str] = {
    "best": "the one to buy",
    "cheapest": "cheapest",
    "cheapest_system": "cheapest as a whole system",
    "safe": "cheapest with speed to spare",
    "value": "most speed for the money",
    "fastest": "fastest",
}


def stated(item: Tried, ask: RecommendRequest) -> str:
    costs, gives = ("cost", "give") if item.offer.units > 1 else ("costs", "gives")
    return sentence(
        f"{phrases.named(item)} {costs} {phrases.cost(item, ask)}, and {gives} {phrases.described(item)}"
    )


def _lowered(text: str) -> str:
    return text[0].lower() + text[1:]


def catch(item: Tried, ask: RecommendRequest) -> str | None:
    """The gravest thing against it."""
    texts = [each.text for each in item.reservations] + phrases.floor_doubts(item, ask)
    return next(iter(texts + [drawback.text for drawback in item.drawbacks]), None)


def _gain(item: Tried, other: Tried) -> float:
    return item.pace[1] / other.pace[1]


def _over_cheaper(item: Tried, ladder: Sequence[Tried], ask: RecommendRequest) -> str:
    """Against the step below it."""
    if not (below := [step for step in ladder if step.amount < item.amount]):
        return "It is the cheapest sound option."
    cheaper = below[-1]
    rival = priced(cheaper, ask)
    if marginal_floors(ask, cheaper.forecast) and not marginal_floors(ask, item.forecast):
        return sentence(f"unlike {rival}, it meets your floor even at the low end of its range")
    if (gain := _gain(item, cheaper)) >= NOTABLE_GAIN:
        return f"It is {times(gain)} {'as' if gain >= 1.95 else 'than'} {rival}."
    if (gain := item.pace[0] / cheaper.pace[0]) >= NOTABLE_GAIN:
        return f"At the slow end of its range it is {times(gain)} {'as' if gain >= 1.95 else 'than'} {rival}."
    if item.system_amount < cheaper.system_amount:
        return f"As a whole system it costs less than {rival}, which is no faster."
    if item.turn_s.high * NOTABLE_GAIN <= cheaper.turn_s.high:
        return f"It decodes about as fast as {rival}, and reads a prompt faster."
    return f"It is about as fast as {rival}, and less trouble."


def _why_not(dearer: Tried, item: Tried) -> str:
    if dearer.pace[0] < NOTABLE_GAIN * item.pace[0]:
        return "but is hardly faster at the slow end of its range"
    if hides_a_workstation(dearer):
        return f"but {dearer.offer.units} cards also need a workstation, which is not in that price"
    if dearer.offer.units > item.offer.units:
        return f"too small a gain for the money and the trouble of {dearer.offer.units} cards"
    its_own = (each.text for each in dearer.drawbacks if each.share < _GRAVE and each not in item.drawbacks)
    if worth(dearer) / ease(dearer) > worth(item) / ease(item) and (fault := next(its_own, None)):
        return f"but {_lowered(fault).removesuffix('.')}"
    if dearer.turn_s.high * NOTABLE_GAIN > item.turn_s.high:
        return "but reads a prompt more slowly"
    more = dearer.system_amount / item.system_amount
    outlay = f"{more:.2g} times the whole cost" if more >= 1.95 else f"{more - 1:.0%} more in all"
    return f"a gain that is not worth {outlay if more >= NOTABLE_GAIN else 'the money'}"


def _passed_over(rival: Tried, item: Tried, ask: RecommendRequest) -> str:
    return f"{priced(rival, ask)} would give {speed(rival)}, {_why_not(rival, item)}"


def over_dearer(item: Tried, items: Sequence[Tried], ladder: Sequence[Tried], ask: RecommendRequest) -> str:
    """Against the fastest that the budget reaches, or else the next step up."""
    budget = ask.budget
    dearer = [each for each in items if each.amount > item.amount and _gain(each, item) >= NOTABLE_GAIN]
    faster = [each for each in dearer if each.is_sound]
    within = [each for each in faster if budget is not None and each.amount <= budget]
    step = next_step(item, ladder)
    if step and not within:
        over = ", over the budget," * (budget is not None)
        said = f"The next worthwhile step up{over} is {priced(step, ask)}, for {speed(step)}."
        passed = (
            each for each in faster if each.amount < step.amount and _gain(each, item) >= _TEMPTING_GAIN
        )
        if budget is None and (rival := next(passed, None)):
            return f"{sentence(_passed_over(rival, item, ask))} {said}"
        return said
    if not faster:
        doubts = f"Whatever costs more and seems faster {phrases.faults(dearer, 'or')}." if dearer else None
        return doubts or "Nothing dearer is clearly faster."
    rival = max(within, key=lambda each: each.pace) if within else faster[0]
    over = "over the budget, " * (budget is not None and not within)
    return sentence(over + _passed_over(rival, item, ask))


def _close_second(item: Tried, items: Sequence[Tried], ask: RecommendRequest) -> str | None:
    """One that would lead but for a lower median, which a larger budget is promised never to get."""
    for each in items:
        is_surer = each.pace[0] > item.pace[0] and each.pace[1] < item.pace[1]
        is_within = item.amount < each.amount <= (ask.budget or 0) and not hides_a_workstation(each)
        if is_surer and is_within and worth(each) > worth(item) and each.is_sound:
            return sentence(f"{priced(each, ask)} is as good a buy, with a surer speed: {speed(each, True)}")
    return None


def _on_paper(item: Tried, items: Sequence[Tried], ask: RecommendRequest) -> str | None:
    """What a reader of the table would ask about: one that seems much faster, or much cheaper."""
    cheaper = [each for each in items if each.amount <= item.amount and _gain(each, item) >= 1]
    tempting = (e for e in cheaper if _gain(e, item) >= _TEMPTING_GAIN or 2 * e.amount <= item.amount)
    doubted = (each for each in tempting if hides_a_workstation(each) or not each.is_sound)
    if not (other := max(doubted, key=lambda each: each.pace, default=None)):
        return None
    fault = "needs a workstation too" if other.is_sound else phrases.faults([other], "and")
    claim = "faster" if _gain(other, item) >= NOTABLE_GAIN else "as fast"
    return f"On paper {priced(other, ask)} would be {claim}, but that {fault}."


def defended(item: Tried, items: Sequence[Tried], ask: RecommendRequest) -> str:
    """Why a lead beats the others. `items` goes beyond the budget, to name the next step up."""
    sentences: list[str | None] = []
    if item.is_sound:
        ladder = steps(items, ask)
        sentences += [
            _over_cheaper(item, ladder, ask),
            _close_second(item, items, ask) or _on_paper(item, items, ask),
        ]
        sentences.append(over_dearer(item, items, ladder, ask))
    return " ".join(filter(None, [*sentences, catch_sentence(item, ask)]))


def catch_sentence(item: Tried, ask: RecommendRequest) -> str:
    return f"The catch: {_lowered(text)}" if (text := catch(item, ask)) else ""


def title(reasons: Sequence[Reason], item: Tried, others: Sequence[Tried] = ()) -> str:
    """A table shows the medians of `others`, and a title must not seem to contradict them."""
    if not item.is_sound:
        return "The best guess"
    titles = dict(_TITLES)
    if item.decode_tps < USABLE_TPS:
        titles["best"] = "the best on offer"
    if any(other.pace[1] > item.pace[1] and other.is_sound for other in others):
        titles["fastest"] = "fastest at the slow end of its range"
    said = [reason for reason in reasons if reason != "safe" or "cheapest" not in reasons]
    return "; ".join(titles[reason] for reason in said).capitalize()


def model_name(setup: Setup) -> str:
    """As people write it, unless the question was about another checkpoint of that shape."""
    asked = setup.checkpoint.name
    return quality.candidate(setup.shape).name if setup.shape.id.startswith(asked) else asked


def caveat(setup: Setup, ask: RecommendRequest) -> str | None:
    """What no purchase would mend."""
    asked, trained = ask.context or setup.work.context, setup.trained_context
    if not trained or asked <= trained:
        return None
    trained_for = f"{model_name(setup)} was trained for a context of {trained:,} tokens, not {asked:,}"
    engine = setup.engine
    effect = f": {engine.title} {engine.rules.past_training}" if engine.known else ""
    return f"{trained_for}, and no hardware changes that{effect}."


def _unquantized(best: Tried, ask: RecommendRequest) -> str:
    """A serving engine's default weights cost several times what most buyers would run."""
    weights = best.forecast.case.setup.weights
    is_stated = ask.quant or ask.bpw or ask.model_bytes or ask.gguf_metadata
    if is_stated or (weights.quant.nominal_bits or 0) < _HALF_BITS:
        return ""
    return f" That is for {weights.quant.name} weights: a 4-bit quant needs about a third of their memory."


def _to_buy(best: Tried, ladder: Sequence[Tried], asked: str, ask: RecommendRequest) -> str:
    deal = f"{phrases.named(best)}: {phrases.cost(best, ask)}, for {speed(best, True)}"
    if best.decode_tps >= (ask.min_decode_tps or USABLE_TPS):
        return f"For {asked}, buy {deal}.{_unquantized(best, ask)}"
    usable = next((step for step in ladder if step.decode_tps >= USABLE_TPS), None)
    remedy = f"for more, buy {priced(usable, ask)}" if usable else "consider a smaller model"
    slow = f"It writes at under {USABLE_TPS:g} tok/s, about the pace of reading: {remedy}."
    return f"For {asked}, the best is {deal}. {slow}{_unquantized(best, ask)}"


def headline(best: Tried | None, items: Sequence[Tried], ask: RecommendRequest) -> str:
    """For an answer with options. `items` goes beyond the budget."""
    budget, ladder = ask.budget, steps(items, ask)
    asked = model_name(items[0].forecast.case.setup)
    asked += "" if budget is None else f" within {money(budget, ask.currency)}"
    if best and best.is_sound:
        return _to_buy(best, ladder, asked, ask)
    only, *others = listed = [item for item in items if budget is None or item.amount <= budget]
    subject = f"each of the {len(listed)} options" if others else f"the one option, {phrases.named(only)},"
    text = (
        f"For {asked}, nothing is a sound buy: {subject} {phrases.faults(listed, 'or' if others else 'and')}."
    )
    if best and others:
        text += f" The best guess is {priced(best, ask)}, for {speed(best, True)}."
    elif best:
        text += f" At {phrases.amount(best, ask)}, it may give {speed(best, True)}."
    if ladder:
        text += f" The cheapest sound one is {priced(ladder[0], ask)}, for {speed(ladder[0], True)}."
    return text
