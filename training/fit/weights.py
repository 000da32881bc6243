"""How much each observation counts, in the fit and in calibration."""

from collections.abc import Sequence

import numpy as np

from tokcast.training.data.dataset import PREFILL, Array, Observations
from tokcast.training.data.folds import machine_of
from tokcast.training.data.submitted import within_senders_shares

# Past these, a machine's runs and a contributor's weight count for less and less.
_FULL_WEIGHT_RUNS, _FULL_CONTRIBUTOR_WEIGHT = 5, 20


def _tempered(observations: Observations, weights: Array, labels: Sequence[str], most: float) -> Array:
    groups = 2 * np.unique(labels, return_inverse=True)[1] + (observations.kinds == PREFILL)
    tempered: Array = weights * np.minimum(1.0, np.sqrt(most / np.bincount(groups, weights)[groups]))
    return tempered


def fit_weights(observations: Observations) -> Array:
    rows = observations.rows
    weights = _tempered(observations, np.ones(len(rows)), [row.machine for row in rows], _FULL_WEIGHT_RUNS)
    weights = _tempered(observations, weights, [row.contributor for row in rows], _FULL_CONTRIBUTOR_WEIGHT)
    return within_senders_shares(rows, weights)


def machine_weights(observations: Observations, classes: Sequence[object]) -> Array:
    """A machine counts once in each class and phase, as it does in the scores."""
    labels = list(zip(map(machine_of, observations.rows), classes, strict=True))
    return 1 / observations.group_sizes(labels)
