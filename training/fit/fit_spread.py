"""Models the size that 80% of held-out errors stay under: the fit's variances rescaled, and slopes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from tokcast.models.speed.correction import REGIMES
from tokcast.training.data.dataset import Array

COVERAGE = 0.8
_SMOOTHING = 0.15  # of the pinball loss's corner, in log size
# Prior precisions. A machine's loss has a curvature of about a third.
_OF_SLOPES, _OF_REGIMES, _OF_SOURCES = 10.0, 0.5, 2.0


class SpreadModel(NamedTuple):
    slopes: Array  # of the log spread, in each kind
    variances: Array  # regimes by sources

    def spreads(self, kinds: Array, exposures: Array, regimes: NDArray[np.intp]) -> Array:
        variances = (exposures * self.variances[regimes]).sum(axis=1)
        found: Array = np.exp(kinds @ self.slopes) * np.sqrt(variances)
        return found


def size_loss(sizes: Array, spreads: Array) -> Array:
    """A smooth pinball loss on log size. It is least where the spread covers `COVERAGE` of each kind."""
    excess = np.log(sizes / spreads)
    loss: Array = _SMOOTHING * np.logaddexp(0, excess / _SMOOTHING) - (1 - COVERAGE) * excess
    return loss


def fit_spread(
    sizes: Array, weights: Array, kinds: Array, exposures: Array, regimes: NDArray[np.intp], variances: Array
) -> SpreadModel:
    """Starts from `variances`, and gives each source and each regime a multiplier."""
    table = np.column_stack([kinds, np.eye(len(REGIMES))[regimes], np.ones(len(sizes))])
    counts = (kinds.shape[1], len(REGIMES), 1, exposures.shape[1])
    precisions = np.repeat([_OF_SLOPES, _OF_REGIMES, 0.0, _OF_SOURCES], counts)
    parts, linear = exposures * variances[regimes], table.shape[1]

    def loss(values: Array) -> tuple[float, Array]:
        scaled = parts * np.exp(values[linear:])
        total = scaled.sum(axis=1)
        spreads = np.exp(table @ values[:linear]) * np.sqrt(total)
        pull = weights * (1 - COVERAGE - expit(np.log(sizes / spreads) / _SMOOTHING))
        gradient = np.concatenate([pull @ table, pull / total @ scaled / 2]) + precisions * values
        return float(weights @ size_loss(sizes, spreads) + precisions @ values**2 / 2), gradient

    found = minimize(loss, np.zeros(len(precisions)), jac=True, method="L-BFGS-B").x
    slopes, by_regime, overall, by_source = np.split(found, np.cumsum(counts)[:-1])
    rescaled = variances * np.exp(2 * (by_regime[:, None] + overall) + by_source)
    return SpreadModel(slopes.round(4), rescaled.round(6))
