"""Models the size of held-out errors: the fit's variances rescaled, slopes for kinds of set-up, and trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from tokcast.models.speed.correction import REGIMES
from tokcast.training.data.dataset import Array

# Prior precisions, in machines. A source's variance stays within about a factor of two of the fit's.
_OF_SLOPES, _OF_REGIMES, _OF_SOURCES = 20.0, 2.0, 2.0


class SpreadModel(NamedTuple):
    slopes: Array  # of the log spread, in each kind
    variances: Array  # regimes by sources

    def spreads(self, kinds: Array, exposures: Array, regimes: NDArray[np.intp]) -> Array:
        found: Array = np.exp(kinds @ self.slopes) * np.sqrt(
            (exposures * self.variances[regimes]).sum(axis=1)
        )
        return found


def size_loss(sizes: Array, spreads: Array) -> Array:
    """The negative log likelihood of each error's size, if errors are Laplace with that mean size."""
    loss: Array = np.log(spreads) + sizes / spreads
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
        pull = weights * (1 - sizes / spreads)
        gradient = np.concatenate([pull @ table, pull / total @ scaled / 2]) + precisions * values
        return float(weights @ size_loss(sizes, spreads) + precisions @ values**2 / 2), gradient

    found = minimize(loss, np.zeros(len(precisions)), jac=True, method="L-BFGS-B").x
    slopes, by_regime, overall, by_source = np.split(found, np.cumsum(counts)[:-1])
    rescaled = variances * np.exp(2 * (by_regime[:, None] + overall) + by_source)
    return SpreadModel(slopes.round(4), rescaled.round(6))
