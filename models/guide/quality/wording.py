"""Why each model stands where it does, the answer in a sentence or two, and what it took for granted."""

from collections.abc import Iterator
from itertools import islice

from tokcast.models.answer import Caveat
from tokcast.models.guide import terms
from tokcast.models.guide.quality import scale_note
from tokcast.models.guide.quality.choice import COMMON_RAM_GB, Wants, crowds_ram
from tokcast.models.guide.quality.ranking import DOUBT_POINTS, Entry, Ranking
from tokcast.models.guide.shapes.common import ASSUMED_RAM_GB
from tokcast.models.guide.shapes.runnable import Quality, RunnableRequest, Use
from tokcast.models.names.text import quoted

_SCORES = {
    "independent": "it scores {} on independent benchmarks",
    "vendor": "it scores {} on its vendor's own figures",
    "estimate": "it scores an estimated {}",
}
_CLEAR_POINTS = 2  # a smaller gain or loss is not worth a sentence
_MUCH_QUICKER, _NOT_MUCH_WORSE_POINTS = 2, 10


def why(entry: Entry, ranking: Ranking, wants: Wants, use: Use) -> str:
    choice, model = entry.choice, entry.model
    if ranking.is_lead(entry):
        return " ".join(_lead_sentences(entry, ranking, wants, use))
    said = [f"{model.drawback}."] if model.drawback else []
    if entry.is_newcomer:
        said.append("It is new, and has no public score yet.")
    if choice.is_slow:
        said.append(f"At {_speed(entry)} it is under the {wants.usable_tps:g} tok/s that counts as usable.")
    if choice.unstated_ram_gb:
        said.append(f"It needs {choice.unstated_ram_gb} GB of RAM, which this machine is not known to have.")
    if said or not entry.quality:
        return " ".join(said) or "It has no public score."
    kin = next((lead for lead in ranking.leads if lead.model.family == model.family), None)
    if kin is None:
        return "The leads score higher here."
    quicker = ", but this one is much quicker" if choice.tps >= _MUCH_QUICKER * kin.choice.tps else ""
    return f"{kin.model.name} is the better {model.family} model here{quicker}."


def _lead_sentences(entry: Entry, ranking: Ranking, wants: Wants, use: Use) -> list[str]:
    choice, quality, family = entry.choice, entry.quality, entry.model.family
    fit, resolved = choice.forecast.fit, choice.forecast.resolved
    if quality:
        which = f"current model for {use}" if entry is ranking.leads[0] else f"{family} model"
        said = [f"The best {which} at a usable speed here: {_scores(quality, use)}, at {_speed(entry)}."]
    else:
        said = [f"A current {family} model that runs at {_speed(entry)}. It has no public score yet."]
    if choice.loss >= _CLEAR_POINTS:
        said.append(f"{resolved.quant} costs it an estimated {choice.loss:.1f} points.")
    if ram_gb := terms.host_ram_gb(choice.forecast):
        said.append(f"Part of it is kept in host RAM, so the machine needs {ram_gb} GB.")
    elif crowds_ram(choice.forecast):
        said.append("It leaves little RAM for anything else.")
    elif 0 < fit.max_context < min(wants.context, choice.shape.max_context or wants.context):
        said.append(f"It leaves room for a context of only {fit.max_context:,} tokens.")
    if quick := quicker_kin(entry, ranking, wants):
        said.append(f"For speed, {_scored(quick)} runs at {_speed(quick)}.")
    return said


def quicker_kin(lead: Entry, ranking: Ranking, wants: Wants) -> Entry | None:
    """One of each family would otherwise hide the mixture of experts behind its slow dense sibling."""
    if lead.choice.tps >= wants.ample_tps:
        return None
    for entry in ranking.rest:
        is_kin = entry.model.family == lead.model.family and entry.model.is_current
        is_close = entry.quality and entry.points >= lead.points - _NOT_MUCH_WORSE_POINTS
        if (
            is_kin
            and is_close
            and entry.choice.may_lead
            and entry.choice.tps >= _MUCH_QUICKER * lead.choice.tps
        ):
            return entry
    return None


def summary(ranking: Ranking, wants: Wants, use: Use, machine: str) -> str:
    floor = f" at {wants.usable_tps:g} tok/s or more" if wants.usable_tps else ""
    where = f"On {machine}" if machine[0].isdigit() else f"On the {machine}"
    if not ranking.leads:
        first = next((entry for entry in ranking.entries if entry.choice.may_lead), ranking.entries[0])
        nearest = f"The nearest is {_setup(first)}. {why(first, ranking, wants, use)}"
        return f"{where}, none of these is a current model for {use} that is known to run{floor}. {nearest}"
    first = ranking.leads[0]
    runs = f"runs at {_speed(first)}"
    if ram_gb := terms.host_ram_gb(first.choice.forecast):
        runs += f" with {ram_gb} GB of host RAM"
    if first.quality:
        score = _scores(first.quality, use, " of 100")
        said = f"{where}, the best model for {use}{floor} is {_setup(first)}: {score}, and {runs}."
    else:
        said = f"{where}, try {_setup(first)} for {use}: it has no public score yet, and {runs}."
    return " ".join([said, *islice(_alternatives(ranking, wants), 1)])


def _alternatives(ranking: Ranking, wants: Wants) -> Iterator[str]:
    """What an owner might run in place of the first lead, the weightiest first."""
    first = ranking.leads[0]
    scored = [entry for entry in ranking.entries if entry.quality and entry.model.is_current]
    scored.sort(key=lambda entry: -entry.points)
    for entry in scored:
        choice = entry.choice
        if choice.unstated_ram_gb and not choice.is_slow and entry.points >= first.points + _CLEAR_POINTS:
            yield f"With {choice.unstated_ram_gb} GB of RAM, {_scored(entry)} would be better."
    if terms.host_ram_gb(first.choice.forecast):
        for entry in scored:
            if entry.choice.may_lead and terms.holds_whole(entry.choice.forecast):
                yield f"The best that needs no host RAM is {_scored(entry)}."
    for entry in ranking.newcomers:
        if entry.points + DOUBT_POINTS >= first.points:
            yield f"{entry.model.name} also runs: it is new, and has no public score yet."
    if quick := quicker_kin(first, ranking, wants):
        yield f"For speed, {_scored(quick)} runs at {_speed(quick)}."
    for entry in scored:
        choice = entry.choice
        if choice.is_slow and not choice.unstated_ram_gb and entry.points >= first.points + _CLEAR_POINTS:
            yield f"{_scored(entry)} is better, but runs at only {_speed(entry)}."


def _scores(quality: Quality, use: Use, out_of: str = "") -> str:
    basis = "estimate" if quality.quant_loss >= _CLEAR_POINTS else quality.basis
    said = _SCORES[basis].format(f"{quality.score:.0f}{out_of}")
    return f"{said} from benchmarks of text" if use == "vision" else said


def _setup(entry: Entry) -> str:
    return f"{entry.model.name} in {entry.choice.forecast.resolved.quant}"


def _scored(entry: Entry) -> str:
    return f"{entry.model.name} (scoring {entry.quality.score:.0f})" if entry.quality else entry.model.name


def _speed(entry: Entry) -> str:
    tps = entry.choice.tps
    return f"about {tps:,.0f} tok/s" if tps >= 20 else f"about {tps:.2g} tok/s"


def defaults(ask: RunnableRequest, wants: Wants, ranking: Ranking) -> list[str]:
    """What the ranking took for granted."""
    notes: list[str] = []
    choices = [entry.choice for entry in ranking.entries]
    leads = f"The leads need no more than {COMMON_RAM_GB} GB of RAM"
    if not wants.ram_is_stated and any(terms.host_ram_gb(choice.forecast) for choice in choices):
        others = f"other offloads may use up to {ASSUMED_RAM_GB} GB of host RAM"
        notes.append(Caveat(f"{leads}, and {others}: describe yours with `ram`."))
    elif any(choice.unstated_ram_gb for choice in choices):
        notes.append(Caveat(f"{leads}: describe yours with `ram`."))
    if ask.min_decode_tps is None:
        usable = f"A usable speed for {ask.use} is taken to be {wants.usable_tps:g} tok/s"
        notes.append(f"{usable}, and no slower model leads. `min_decode_tps` sets it.")
    if wants.context and not ask.quant:
        room = f"room for a context of {wants.context:,} tokens"
        notes.append(f"Each quant is chosen with an eye to {room}. `context` sets it.")
    return [*notes, scale_note(ask.use)]


def why_none(ask: RunnableRequest, name: str, context: int, matching: int, suited: int, tried: int) -> str:
    models = f"model that matches {quoted(ask.q)}" if ask.q else "model"
    if not matching:
        return f"The catalogue has no {models}."
    if not suited:
        return f"No {models} is known to take images."
    models = f"vision {models}" if ask.use == "vision" else models
    if not tried:
        return f"No {models} was trained for a context of {context:,} tokens."
    floors = [
        f"{phase} at {floor:,g} tok/s"
        for phase, floor in (("decodes", ask.min_decode_tps), ("reads a prompt", ask.min_prefill_tps))
        if floor
    ]
    fits = f"fits the {name}" + (f" in {ask.quant}" if ask.quant else "")
    fits += f" with a context of {context:,} tokens" if ask.context or ask.prompt_tokens else ""
    fits += f" for {ask.batch:g} sequences" if ask.batch and ask.batch > 1 else ""
    return f"No {models} {' and '.join([fits, *floors])}."
