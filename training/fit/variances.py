"""What the fit's prior widths say of an error's variance, by its source."""

import numpy as np

from tokcast.models.speed.correction import REGIMES
from tokcast.models.speed.doubts import SOURCES
from tokcast.models.speed.traits import SCALE_NAMES
from tokcast.training.data.dataset import Array, Observations
from tokcast.training.fit.design import Design
from tokcast.training.fit.effects import RIG_GROUPS, Group
from tokcast.training.fit.fit_roofline import NOISE

# The trait that makes a group's effect unknown when nobody has measured its value, from the narrowest.
_UNSEEN = {
    "device": "device",
    "model": "model",
    "model_family": "family",
    "quant": "quant",
    "architecture": "architecture",
    "quant_kind": "quant",
    "engine": "engine",
}
_LEAST_VARIANCE = 1e-4  # what nobody has measured is always less certain


def _source(group: Group) -> str:
    if group in RIG_GROUPS:
        return "" if group.by == ("caveat",) else "noise" if "model" in group.by else "rig"
    if group.per == "age_years":
        return "drift"
    return next((source for trait, source in _UNSEEN.items() if trait in group.by), "")


def variances_by_source(
    observations: Observations, design: Design, effects: Array, slopes: Array, weights: Array
) -> Array:
    """Regimes by `SOURCES`: the mean variance in log time of unknown effects. Drift is a year's."""
    squares, table = design.matrix.power(2), np.full((len(REGIMES), len(SOURCES)), _LEAST_VARIANCE)
    ages = observations.table.scales[:, SCALE_NAMES.index("age_years")]
    sources = np.array([_source(group) for group, _ in design.levels])
    for column, source in enumerate(SOURCES):
        levels, counted = (sources == source)[:, None], weights
        each = (squares @ (design.deviations * levels) ** 2 * slopes**2).sum(axis=1)
        if source == "noise":
            each += NOISE**2
        if source == "drift":  # the fitted trend is not extrapolated, so all of it is error
            each += (design.matrix @ (effects * levels) * slopes).sum(axis=1) ** 2
            counted = weights * ages**2
        if counted.any():
            table[:, column] += weights @ each / counted.sum()
        for regime in range(len(REGIMES)):
            if counted[chosen := observations.table.regimes == regime].any():
                table[regime, column] = (
                    _LEAST_VARIANCE + weights[chosen] @ each[chosen] / counted[chosen].sum()
                )
    return table
