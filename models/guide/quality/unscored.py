"""Where to list a model that has no score: by what is usual for its size, age and family. Never shown."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from tokcast.models.catalogue import ModelShape, shipped_catalogue
from tokcast.models.guide.quality.lineage import CURRENT_MONTHS, lineage_of
from tokcast.models.guide.quality.ratings import ratings
from tokcast.models.guide.shapes.runnable import Use

_UNDATED_AGE_MONTHS = 27  # the entries with no date are mostly of 2024


def usual_points(shape: ModelShape, use: Use) -> float:
    plane, by_family = _fit(use)
    return float(np.dot(plane, _size_and_age(shape))) + by_family.get(lineage_of(shape).family, 0.0)


def _size_and_age(shape: ModelShape) -> tuple[float, float, float]:
    lineage = lineage_of(shape)
    age = _UNDATED_AGE_MONTHS if lineage.age_months is None else lineage.age_months
    return 1, math.log(max(shape.params_b * shape.active_params_b, 1e-6)), 0 if lineage.is_added else age


@cache
def _fit(use: Use) -> tuple[tuple[float, ...], dict[str, float]]:
    """The least-squares plane of points, and how far each family's recent models lie above it."""
    rated, models = ratings(use), shipped_catalogue().models
    shapes = [
        shape for shape in models.values() if shape.id in rated and lineage_of(shape).age_months is not None
    ]
    features = np.array([_size_and_age(shape) for shape in shapes])
    points = np.array([rated[shape.id].points for shape in shapes])
    plane = np.linalg.lstsq(features, points, rcond=None)[0]
    gaps: dict[str, list[float]] = defaultdict(lambda: [0.0])  # the zero draws a thin record to the plane
    for shape, age, gap in zip(shapes, features[:, 2], points - features @ plane, strict=True):
        if age <= CURRENT_MONTHS:
            gaps[lineage_of(shape).family].append(float(gap))
    return tuple(plane), {family: sum(values) / len(values) for family, values in gaps.items()}
