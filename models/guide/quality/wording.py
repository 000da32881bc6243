"""Why each model stands where it does, the answer in a sentence or two, and what it took for granted."""

import math
from collections.abc import Iterator
from itertools import islice

from tokcast.models.answer import Caveat
from tokcast.models.guide import terms
from tokcast.models.guide.quality import scale_note
from tokcast.models.guide.quality.choice import COMMON_RAM_GB, Wants, crowds_ram
from tokcast.models.guide.quality.lineage import lineage_of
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
_BEARABLE_TPS = 1  # nobody waits for less
_MUCH_QUICKER, _NOT_MUCH_WORSE_POINTS = 2, 10


def why(entry: Entry, ranking: Ranking, wants: Wants, ask: RunnableRequest) -> str:
    choice, model = entry.choice, entry.model
    if ranking.is_lead(entry):
        return " ".join(_lead_sentences(entry, ranking, wants, ask))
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


def _lead_sentences(entry: Entry, ranking: Ranking, wants: Wants, ask: RunnableRequest) -> list[str]:
    choice, quality, family = entry.choice, entry.quality, entry.model.family
    fit, resolved = choice.forecast.fit, choice.forecast.resolved
    if quality:
        which = f"current model for {ask.use}" if entry is ranking.leads[0] else f"{family} model"
        which += " among these" * bool(ask.q)
        said = [f"The best {which} at a usable speed here: {_scores(quality, ask.use)}, at {_speed(entry)}."]
    else:
        said = [f"A current {family} model that runs at {_speed(entry)}. It has no public score yet."]
    if choice.loss >= _CLEAR_POINTS:
        said.append(f"{resolved.quant} costs it an estimated {choice.loss:.1f} points.")
    if ram_gb := terms.host_ram_gb(choice.forecast):
        said.append(f"Part of it is kept in the PC's RAM, which has to be {ram_gb} GB or more.")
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


def summary(ranking: Ranking, wants: Wants, ask: RunnableRequest, machine: str) -> str:
    use, floor = ask.use, f" at {wants.usable_tps:g} tok/s or more" if wants.usable_tps else ""
    where = f"On {machine}" if machine[0].isdigit() else f"On the {machine}"
    first = next((entry for entry in ranking.entries if entry.choice.may_lead), None)
    if first is None:
        nearest = ranking.entries[0]
        said = f"{where}, {'none of these' if ask.q else 'no model'} is known to run{floor}."
        return f"{said} The nearest is {_setup(nearest)}. {why(nearest, ranking, wants, ask)}"
    is_outscored = _older_and_better(ranking) is not None
    best = "the best of these" if ask.q and not is_outscored else f"the best {'current ' * is_outscored}model"
    runs = f"runs at {_speed(first)}"
    if ram_gb := terms.host_ram_gb(first.choice.forecast):
        runs += f" with {ram_gb} GB of host RAM"
    if first.quality:
        score = _scores(first.quality, use, " of 100")
        said = f"{where}, {best} for {use}{floor} is {_setup(first)}: {score}, and {runs}."
    else:
        advice = f"try {_setup(first)} for {use}" if ranking.leads else f"the likeliest is {_setup(first)}"
        said = f"{where}, {advice}: it has no public score{' yet' * first.model.is_new}, and {runs}."
    if not ranking.leads:
        return f"{said} {first.model.drawback}."
    return " ".join([said, *islice(_alternatives(ranking, wants), 1)])


def _older_and_better(ranking: Ranking) -> Entry | None:
    """On a small machine, the model that supersedes one may be too slow to take its place."""
    lead = next(iter(ranking.leads), None)
    least = lead.points + _CLEAR_POINTS if lead and lead.quality else math.inf
    usable = (entry for entry in ranking.rest if entry.quality and entry.choice.may_lead)
    general = (entry for entry in usable if lineage_of(entry.model.shape).kind in ("chat", "reasoning"))
    return next((entry for entry in general if entry.points >= least and not entry.model.is_current), None)


def _alternatives(ranking: Ranking, wants: Wants) -> Iterator[str]:
    """What an owner might run in place of the first lead, the weightiest first."""
    first = ranking.leads[0]
    scored = [entry for entry in ranking.entries if entry.quality and entry.model.is_current]
    scored.sort(key=lambda entry: -entry.points)
    if older := _older_and_better(ranking):
        yield f"The older {_scored(older)} is better, at {_speed(older)}."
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
        is_bearable = choice.is_slow and choice.tps >= _BEARABLE_TPS and not choice.unstated_ram_gb
        if is_bearable and entry.points >= first.points + _CLEAR_POINTS:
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


def assumed_ram(ranking: Ranking, cpu_ram_gb: float | None) -> list[str]:
    """For a machine whose RAM is unstated. It is a warning where the RAM bears on the first choices."""
    in_ram = [entry for entry in ranking.entries if terms.host_ram_gb(entry.choice.forecast)]
    if not (cpu_ram_gb or in_ram):
        return []
    most_gb = cpu_ram_gb or ASSUMED_RAM_GB
    taken = f"{most_gb:g} GB is assumed"
    if most_gb > COMMON_RAM_GB:
        taken = f"the first choices need at most {COMMON_RAM_GB} GB, and the others up to {most_gb:g} GB"
    note = f"The RAM's size is unstated, so {taken}. Give yours with `ram`."
    bar = ranking.leads[0].points if ranking.leads else math.inf
    matters = any(ranking.is_lead(entry) or (entry.quality and entry.points > bar) for entry in in_ram)
    return [Caveat(note) if cpu_ram_gb or matters else note]


def defaults(ask: RunnableRequest, wants: Wants) -> list[str]:
    """What the ranking took for granted."""
    notes: list[str] = []
    if ask.min_decode_tps is None:
        usable = f"A usable speed for {ask.use} is taken to be {wants.usable_tps:g} tok/s"
        notes.append(f"{usable}, and slower models come last. `min_decode_tps` sets it.")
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
