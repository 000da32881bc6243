"""Figures with their sampling error. Contributors are resampled whole, since their runs share their errors.

A figure here is an array: its value on the real sample, and then on each resample.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tokcast.training.data.dataset import Array
from tokcast.training.evaluation.slices import equal_weights

_RESAMPLES = 600
_FEWEST_CONTRIBUTORS = 5  # resampling fewer gives a range that is far too narrow


class Resamples:
    """How many times each resample draws each contributor. Figures that share these are paired."""

    def __init__(self, contributors: Iterable[str]) -> None:
        self._columns = {name: column for column, name in enumerate(sorted(set(contributors)))}
        count = len(self._columns)
        draws = _RESAMPLES if count >= _FEWEST_CONTRIBUTORS else 0
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), draws)
        self._counts = np.vstack([np.ones(count), drawn])

    def by_row(self, machines: Sequence[tuple[str, str]]) -> Array:
        """Weights, resamples by rows, from each row's contributor and device."""
        return self._counts[:, [self._columns[contributor] for contributor, _ in machines]]

    def by_machine(self, machines: Sequence[tuple[str, str]]) -> Array:
        return self.by_row(machines) * equal_weights(machines)


def quantile(values: Array, weights: Array, level: float = 0.5) -> Array:
    """The weighted quantile under each row of weights. NaN values are left out."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.full(len(weights), np.nan)
    sums = weights[:, order].cumsum(axis=1)
    totals = sums[:, -1:]
    # Machines' weights are whole numbers, so the level often falls on a sum but for rounding.
    found = values[order][(sums >= level * totals - 1e-9).argmax(axis=1)]
    return np.where(totals[:, 0] > 0, found, np.nan)


def mean(values: ArrayLike, weights: Array) -> Array:
    """The weighted mean under each row of weights. NaN values are left out."""
    numbers = np.asarray(values, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        found: Array = weights @ np.nan_to_num(numbers) / (weights @ ~np.isnan(numbers))
    return found


def ci95(figure: Array) -> list[float] | None:
    drawn = figure[1:][~np.isnan(figure[1:])]
    return np.quantile(drawn, (0.025, 0.975)).round(4).tolist() if len(drawn) else None


def published(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean over runs of nested figures and counts, with confidence intervals under `ci95`."""
    found: dict[str, Any] = {}
    intervals = {}
    for key, first in runs[0].items():
        each = [run[key] for run in runs if key in run]
        if isinstance(first, Mapping):
            found[key] = published(each)
        elif isinstance(first, int):
            found[key] = round(sum(each) / len(each))
        else:
            figure = np.mean(each, axis=0)
            found[key] = None if np.isnan(figure[0]) else round(float(figure[0]), 4)
            if interval := ci95(figure):
                intervals[key] = interval
    return found | ({"ci95": intervals} if intervals else {})
