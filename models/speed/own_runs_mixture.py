"""Heavy tails for a Gaussian process over one machine's runs, as a mixture of a few Gaussian hypotheses.

Most machines are close to their prediction and a few are far from it. Apart from that, most are consistent
from model to model and a few are not. And any one run may have gone wrong.
"""

from typing import NamedTuple

import numpy as np

from tokcast.models.units import Array

# Multiples of the widths, with their prior probabilities.
_MACHINE_SCALES = {0.7: 0.45, 1.6: 0.4, 4.5: 0.15}
_MODEL_SCALES = {0.5: 0.5, 1.2: 0.38, 3.2: 0.12}
_STRAY_ODDS, _STRAY_WIDTH = 0.02, 0.5
_LEAST_OF_NARROWING = 0.3  # the power of the narrowing that runs which agree always give

SQUARED_SCALES = np.array([(a, b, 1.0) for a in _MACHINE_SCALES for b in _MODEL_SCALES]) ** 2
SCALE_PRIORS = np.outer([*_MACHINE_SCALES.values()], [*_MODEL_SCALES.values()]).ravel()


class Mixture(NamedTuple):
    """Each array has any leading axes of the runs, and then an axis for the hypotheses."""

    weights: Array
    squared_scales: Array  # of the three parts of the prior
    precisions: Array  # inverse covariances of the runs
    pulls: Array  # precisions times residuals


def weigh(parts: Array, residuals: Array, strays: bool = True) -> Mixture:
    """The hypotheses' posterior, given the runs' covariance, with the prior's parts on its last axis."""
    count = residuals.shape[-1]
    suspects = np.eye(count + 1, count, -1)[: count + 1 if strays else 1]  # no run, and then each one
    scales = np.repeat(SQUARED_SCALES, len(suspects), axis=0)
    priors = np.outer(SCALE_PRIORS, _STRAY_ODDS ** suspects.sum(axis=1)).ravel()
    stray = np.tile(suspects, (len(SCALE_PRIORS), 1))[:, None, :] * np.eye(count) * _STRAY_WIDTH**2
    covariances = np.moveaxis(parts @ scales.T, -1, -3) + stray
    precisions = np.linalg.inv(covariances)
    pulls = np.einsum("...hij,...j->...hi", precisions, residuals)
    misfit = np.einsum("...hi,...i->...h", pulls, residuals) + np.linalg.slogdet(covariances)[1]
    weights = priors * np.exp((misfit.min(axis=-1, keepdims=True) - misfit) / 2)
    return Mixture(weights / weights.sum(axis=-1, keepdims=True), scales, precisions, pulls)


class Predictive(NamedTuple):
    """Of each question's log time. A width is a geometric mean over the hypotheses, to ignore far tails."""

    means: Array
    widths: Array
    ratios: Array  # of those to the widths before the runs


def predictive(mixture: Mixture, variances: Array, covariances: Array) -> Predictive:
    """`variances` is questions by parts, and `covariances` is questions by runs by parts."""
    weights, scales, precisions, pulls = mixture
    with_runs = np.einsum("qip,hp->hqi", covariances, scales)
    means = np.einsum("hqi,hi->hq", with_runs, pulls)
    whole = scales @ variances.T
    left = whole - ((with_runs @ precisions) * with_runs).sum(axis=-1)
    mean = weights @ means
    widths = np.exp(weights @ np.log(left + (means - mean) ** 2) / 2)
    ratios = widths / np.exp(SCALE_PRIORS @ np.log(SQUARED_SCALES @ variances.T) / 2)
    # An odd machine may be odd in anything, but only runs that disagree are allowed to widen an interval.
    unexplained = np.exp(weights @ np.log(left / whole) / 2)
    return Predictive(mean, widths, np.minimum(ratios, unexplained**_LEAST_OF_NARROWING * _discord(mixture)))


def _discord(mixture: Mixture) -> float:
    """How many times less alike this machine's runs are than those of most, and at least 1."""
    if mixture.pulls.shape[-1] == 1:
        return 1.0
    excess = mixture.weights @ np.log(mixture.squared_scales[:, 1]) - SCALE_PRIORS @ np.log(
        SQUARED_SCALES[:, 1]
    )
    return max(float(np.exp(excess / 2)), 1.0)
