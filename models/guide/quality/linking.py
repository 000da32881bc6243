"""Benchmarks onto one scale, by the models that they share.

Each scale gets a straight line, so that its models have the mean and spread that the other benchmarks give
those same models. That is linear equating: a regression would pull the best and the worst towards the middle.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.guide.quality.scores import Scale, Score, Subject

VENDORS_WEIGHT = 0.25  # of an independent score's: a vendor chooses its settings, and what to report
_LEAST_SHARED = 5  # models, to draw a line through
_ROUNDS = 30
_USUAL_ERROR = 3.0  # points; a scale's own scatter is drawn towards it as if by this many more models:
_USUAL_ERROR_MODELS = 10

Array = NDArray[np.float64]


class Line(NamedTuple):
    offset: float
    slope: float
    variance: float  # of a linked score about what the other benchmarks say
    shared: int  # models

    def points(self, score: Score) -> float:
        return self.offset + self.slope * score.value


@dataclass(frozen=True)
class Link:
    lines: dict[Scale, Line]  # a scale that shares too few models has none
    levels: dict[Subject, float]  # over every benchmark


def link(scores: Iterable[Score], anchor: Scale) -> Link:
    """A point is a point of `anchor`, which keeps its scores as they are."""
    cells: dict[tuple[Subject, Scale], list[float]] = defaultdict(list)
    for score in scores:
        if score.scale.release != "unstated":  # such scores may be of any release
            cells[score.subject, score.scale].append(score.value)
    subjects = {subject: at for at, subject in enumerate(dict.fromkeys(subject for subject, _ in cells))}
    scales = {scale: at for at, scale in enumerate(dict.fromkeys(scale for _, scale in cells))}
    values, seen = np.zeros((2, len(subjects), len(scales)))
    for (subject, scale), repeats in cells.items():
        values[subjects[subject], scales[scale]] = sum(repeats) / len(repeats)
        seen[subjects[subject], scales[scale]] = 1
    akin = np.array([[a.benchmark == b.benchmark for b in scales] for a in scales], dtype=float)
    trust = np.array([VENDORS_WEIGHT if scale.is_vendors else 1 for scale in scales])

    fixed = scales[anchor]
    offsets, slopes = np.zeros(len(scales)), np.ones(len(scales))
    variances, shared = np.full(len(scales), _USUAL_ERROR**2), np.zeros(len(scales))
    is_linked = np.arange(len(scales)) == fixed
    for _ in range(_ROUNDS):
        points, weights = offsets + slopes * values, _weights(seen * is_linked, trust / variances, akin)
        support = weights @ (1 - akin)
        others = (weights * points) @ (1 - akin) / np.maximum(support, 1e-12)
        both = seen * (support > 0)
        shared = both.sum(axis=0)
        (mean, spread), (their_mean, their_spread) = _moments(values, both), _moments(others, both)
        can_link = (shared >= _LEAST_SHARED) & (spread > 0)
        step = (
            np.where(is_linked, 0.5, 1) * can_link
        )  # whole steps would have two scales swap places for ever
        slope = their_spread / np.maximum(spread, 1e-12)
        slopes += step * (slope - slopes)
        offsets += step * (their_mean - slope * mean - offsets)
        is_linked |= can_link
        squares = (both * (offsets + slopes * values - others) ** 2).sum(axis=0)
        variances = (squares + _USUAL_ERROR_MODELS * _USUAL_ERROR**2) / (shared + _USUAL_ERROR_MODELS)
        offsets, slopes = (offsets - offsets[fixed]) / slopes[fixed], slopes / slopes[fixed]

    weights = _weights(seen * is_linked, trust / variances, akin)
    totals, sums = weights.sum(axis=1), (weights * (offsets + slopes * values)).sum(axis=1)
    return Link(
        {
            scale: Line(float(offsets[at]), float(slopes[at]), float(variances[at]), int(shared[at]))
            for scale, at in scales.items()
            if is_linked[at]
        },
        {subject: float(sums[at] / totals[at]) for subject, at in subjects.items() if totals[at]},
    )


def _weights(seen: Array, precisions: Array, akin: Array) -> Array:
    """A benchmark's releases share one vote, since they test much the same thing."""
    return seen * precisions / np.maximum(seen @ akin, 1)


def _moments(values: Array, mask: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, over the masked rows."""
    count = np.maximum(mask.sum(axis=0), 1)
    mean = (values * mask).sum(axis=0) / count
    return mean, np.sqrt((mask * (values - mean) ** 2).sum(axis=0) / count)
