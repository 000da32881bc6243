"""The order of what a machine runs: a few leads, then new models with no score, then the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tokcast.models.guide.quality import Candidate, candidate, quality_of, standing
from tokcast.models.guide.quality.choice import Choice
from tokcast.models.guide.quality.lineage import lineage_of
from tokcast.models.guide.shapes.runnable import Quality, Use

_LEAST_LEADS, _MOST_LEADS = 3, 5
_LEAD_GAP_POINTS = 10  # a fourth or fifth lead is no further behind the first, with speed and room counted
_MOST_NEWCOMERS, _MOST_ADDED = 2, 10  # shipped entries and an operator's, straight after the leads
DOUBT_POINTS = 5  # a new model with no score may well be this much better than `standing` says
_SPECIALIST_POINTS = 5  # and a model made for code, this much better at code


class Entry(NamedTuple):
    choice: Choice
    model: Candidate
    quality: Quality | None
    points: float  # to order by; for an unscored model this is a guess, and is never shown

    @property
    def is_newcomer(self) -> bool:
        lineage = lineage_of(self.model.shape)
        is_wanted = self.model.is_current or (lineage.is_added and lineage.is_assistant)
        return self.quality is None and self.model.is_new and is_wanted


@dataclass(frozen=True)
class Ranking:
    leads: list[Entry]
    newcomers: list[Entry]
    rest: list[Entry]

    @property
    def entries(self) -> list[Entry]:
        return [*self.leads, *self.newcomers, *self.rest]

    def is_lead(self, entry: Entry) -> bool:
        return any(entry is lead for lead in self.leads)


def rank(choices: Iterable[Choice], use: Use) -> Ranking:
    entries = sorted((_entry(choice, use) for choice in choices), key=_order)
    usable = [entry for entry in entries if entry.choice.may_lead]
    current = [entry for entry in usable if entry.model.is_current]
    # An unscored model leads only where the scored families run out.
    best = _one_a_family(sorted(current, key=lambda entry: entry.quality is None))
    leads = best[:_LEAST_LEADS] + [
        entry
        for entry in best[_LEAST_LEADS:_MOST_LEADS]
        if entry.quality and _merit(entry) >= _merit(best[0]) - _LEAD_GAP_POINTS
    ]
    placed = {entry.model.shape for entry in leads}

    waiting = [entry for entry in usable if entry.is_newcomer and entry.model.shape not in placed]
    added = [entry for entry in waiting if lineage_of(entry.model.shape).is_added]
    shipped = _one_a_family(entry for entry in waiting if not lineage_of(entry.model.shape).is_added)
    bar = min((entry.points for entry in leads), default=0)
    rivals = [entry for entry in shipped[1:_MOST_NEWCOMERS] if entry.points + DOUBT_POINTS >= bar]
    newcomers = added[:_MOST_ADDED] + shipped[:1] + rivals
    placed |= {entry.model.shape for entry in newcomers}
    return Ranking(leads, newcomers, [entry for entry in entries if entry.model.shape not in placed])


def _entry(choice: Choice, use: Use) -> Entry:
    shape = choice.shape
    quality = quality_of(shape, choice.forecast.resolved.quant, use)
    entry = Entry(choice, candidate(shape, use), quality, standing(shape, use) - choice.loss)
    if entry.is_newcomer and use == "code" and lineage_of(shape).kind == "code":
        return entry._replace(points=entry.points + _SPECIALIST_POINTS)
    return entry


def _merit(entry: Entry) -> float:
    return entry.points + entry.choice.loss - entry.choice.penalty


def _order(entry: Entry) -> tuple[bool, bool, float, str]:
    shape = entry.model.shape
    return not lineage_of(shape).is_assistant, entry.choice.is_slow, -entry.points, shape.id


def _one_a_family(entries: Iterable[Entry]) -> list[Entry]:
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(entry.model.family, entry)
    return list(first.values())
