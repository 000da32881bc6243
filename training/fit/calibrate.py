"""Calibrates intervals, and trust in the trees, on contributors that a fit did not see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import GammaRegressor

from tokcast.models.speed import intervals
from tokcast.models.speed.correction import REGIMES
from tokcast.models.speed.intervals import LEVELS, NOVELTIES, SPREAD_FEATURES, novelty, spread_features
from tokcast.training.data.dataset import Array, Observations

_LEAST_NOVELTY_SLOPE = 0.1  # what nobody has measured is always less certain
_FEWEST_TO_CALIBRATE = 40
# With fewer contributors than this, a regime's skew and any gain from the trees are mostly one rig's.
_FEW_CONTRIBUTORS = 50
_MIRRORED_SHARE = 0.4
_TRUSTS = (0.0, 0.5, 1.0)
_LEAST_GAIN = 0.01  # the trees are used only where they cut the held-out error by this share


@dataclass
class HeldOut:
    """One phase's observations, each predicted by a fit without its contributor."""

    log_excess: Array  # measured over roofline time
    trees: Array
    spread_features: Array
    regimes: NDArray[np.intp]
    weights: Array
    contributors: NDArray[np.str_]

    def is_thin(self, regime: int) -> bool:
        return len(set(self.contributors[self.regimes == regime])) < _FEW_CONTRIBUTORS


def count_support(observations: Observations) -> dict[str, int]:
    contributors = defaultdict(set)
    for contributor, traits in {(row.contributor, row.case.traits) for row in observations.rows if row.case}:
        for key in intervals.support_keys(traits):
            contributors[key].add(contributor)
    # Keys that end in an empty label are devices and models described by hand, which are always new.
    return {key: len(names) for key, names in sorted(contributors.items()) if not key.endswith(" ")}


def spread_table(observations: Observations, support: dict[str, int]) -> Array:
    rows = [
        (*novelty(support, c.traits), *spread_features(c.setup, c.traits, c.quantities))
        for c in observations.cases
    ]
    return np.array(rows, dtype=np.float64)


def choose_trust(held: HeldOut) -> dict[str, float]:
    trust = {}
    for index, name in enumerate(REGIMES):
        chosen = held.regimes == index
        errors = [
            held.weights[chosen] @ np.minimum(np.abs(held.log_excess - share * held.trees)[chosen], 0.5)
            for share in _TRUSTS
        ]
        best = int(np.argmin(errors))
        gains = errors[best] < (1 - _LEAST_GAIN) * errors[0] and not held.is_thin(index)
        trust[name] = _TRUSTS[best] if gains else 0.0
    return trust


def _quantiles(values: Array, weights: Array, mirrored_share: float = 0.0) -> list[float]:
    found = np.quantile(values, LEVELS, weights=weights, method="inverted_cdf")
    found = (1 - mirrored_share) * found - mirrored_share * found[::-1]
    # The interval always has the prediction inside it.
    return [
        round(min(q, -0.01) if level < 0.5 else max(q, 0.01), 4)
        for level, q in zip(LEVELS, found.tolist(), strict=True)
    ]


def calibrate_phase(held: HeldOut, trust: dict[str, float]) -> dict[str, Any]:
    """Model the size of the error, then take quantiles of the error over that size."""
    if len(held.log_excess) < _FEWEST_TO_CALIBRATE:
        unsure = [float(np.log(level / (1 - level)) / 2) for level in LEVELS]
        return {"slopes": {}, "quantiles": dict.fromkeys(REGIMES, unsure)}
    log_ratios = np.array([trust[name] for name in REGIMES])[held.regimes] * held.trees - held.log_excess
    table = np.column_stack([held.spread_features, 3 * np.eye(len(REGIMES))[held.regimes]])
    sizes = np.clip(np.abs(log_ratios), 0.02, 0.8)
    regression = GammaRegressor(alpha=0.02, max_iter=300).fit(table, sizes, held.weights)
    slopes = regression.coef_[: len(SPREAD_FEATURES)]
    slopes[: len(NOVELTIES)] = np.maximum(slopes[: len(NOVELTIES)], _LEAST_NOVELTY_SLOPE)
    slopes = slopes.round(4)
    scaled = log_ratios / np.exp(held.spread_features @ slopes)

    quantiles = {}
    for index, name in enumerate(REGIMES):
        chosen = held.regimes == index
        if chosen.sum() >= _FEWEST_TO_CALIBRATE:
            mirrored_share = _MIRRORED_SHARE if held.is_thin(index) else 0.0
            quantiles[name] = _quantiles(scaled[chosen], held.weights[chosen], mirrored_share)
        else:
            quantiles[name] = _quantiles(1.5 * scaled, held.weights)
    return {"slopes": dict(zip(SPREAD_FEATURES, slopes.tolist(), strict=True)), "quantiles": quantiles}


def calibrate_speculation(log_speedups: Array, weights: Array) -> dict[str, float]:
    """The median gain of speculative runs over the plain prediction, and half their 80% range."""
    if len(log_speedups) < _FEWEST_TO_CALIBRATE:
        return {"speedup": 1.0, "log_width": 1.0}
    found = np.quantile(log_speedups, (0.1, 0.5, 0.9), weights=weights, method="inverted_cdf")
    low, middle, high = found.tolist()
    return {"speedup": round(max(float(np.exp(middle)), 1.0), 3), "log_width": round((high - low) / 2, 3)}


def fold_of_each(labels: Sequence[str], folds: int, seed: int) -> NDArray[np.intp]:
    """Deal whole groups into folds at random."""
    names, codes = np.unique(labels, return_inverse=True)
    dealt: NDArray[np.intp] = np.random.default_rng(seed).permutation(len(names)) % folds
    return dealt[codes]
