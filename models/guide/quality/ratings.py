"""Each scored model's points for a use, at the precision that it was released in."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache

from tokcast.models.guide.quality.linking import VENDORS_WEIGHT, Link, link
from tokcast.models.guide.quality.scores import Scale, Score, Subject, benchmarks, published_scores
from tokcast.models.guide.shapes.runnable import Basis, Use

ANCHOR = Scale("epoch_eci", "2026-11", False)  # the widest independent scale that has the newest models
BEST_POINTS = 100
_STAND_IN_BEARING = 0.05  # of a benchmark that is not about the use: it decides only where nothing else does


@dataclass(frozen=True)
class Rating:
    points: float
    basis: Basis
    sources: tuple[str, ...]  # the benchmarks, weightiest first
    month: str
    thinks: bool  # the scores are with thinking on, and are known to differ with it off
    sibling: str  # the checkpoint that was scored in this one's place


@cache
def shipped_link() -> Link:
    return link(published_scores(), ANCHOR)


@cache
def _by_model() -> dict[str, dict[Subject, list[Score]]]:
    found: dict[str, dict[Subject, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in published_scores():
        if score.scale in shipped_link().lines:
            found[score.subject.model][score.subject].append(score)
    return dict(found)


@cache
def ratings(use: Use) -> dict[str, Rating]:
    """By catalogue id. The best model has `BEST_POINTS`, and the weakest may be below zero."""
    raw = {model: _rate(subjects, use) for model, subjects in _by_model().items()}
    shift = BEST_POINTS - max(rating.points for rating in raw.values())
    return {model: replace(rating, points=rating.points + shift) for model, rating in raw.items()}


def _rate(subjects: dict[Subject, list[Score]], use: Use) -> Rating:
    levels = shipped_link().levels
    # The model itself as it runs by default; failing that, its weakest sibling.
    subject = min(subjects, key=lambda one: (bool(one.sibling), one.thinking_off, levels[one]))
    scores = _preferring_independent(subjects[subject])
    repeats = Counter(score.scale.benchmark for score in scores)
    total = points = 0.0
    weights: dict[str, float] = defaultdict(float)
    for score in scores:
        line, scale = shipped_link().lines[score.scale], score.scale
        weight = (_bearing(score, use) or _STAND_IN_BEARING) / line.variance / repeats[scale.benchmark]
        weight *= VENDORS_WEIGHT if scale.is_vendors else 1
        total, points = total + weight, points + weight * line.points(score)
        weights[scale.benchmark] += weight

    bearing = [score for score in scores if _bearing(score, use)]
    basis: Basis = "vendor" if all(score.scale.is_vendors for score in bearing) else "independent"
    if subject.sibling or use == "vision" or not bearing:
        basis = "estimate"
    named = sorted(bearing or scores, key=lambda score: -weights[score.scale.benchmark])
    return Rating(
        points / total,
        basis,
        tuple(dict.fromkeys(_source(score) for score in named)),
        max(score.month for score in named),
        not subject.thinking_off and subject._replace(thinking_off=True) in subjects,
        subject.sibling,
    )


def _preferring_independent(scores: list[Score]) -> list[Score]:
    """A vendor's figure gives way to an independent run of the same benchmark."""
    rerun = {score.scale.benchmark for score in scores if not score.scale.is_vendors}
    return [score for score in scores if not (score.scale.is_vendors and score.scale.benchmark in rerun)]


def _bearing(score: Score, use: Use) -> float:
    # No shipped benchmark shows a model an image, so those for chat stand in for vision.
    return benchmarks()[score.scale.benchmark].bearing["chat" if use == "vision" else use]


def _source(score: Score) -> str:
    return benchmarks()[score.scale.benchmark].name + (" (vendor's)" if score.scale.is_vendors else "")
