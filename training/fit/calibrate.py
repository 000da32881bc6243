"""Conformalizes intervals, and sets the trust in the trees, on contributors that a fit did not see."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed import doubts
from tokcast.models.speed.correction import GROUPS, REGIMES
from tokcast.models.speed.doubts import KINDS, NOVELTIES, SOURCES, TREE_FEATURES
from tokcast.models.speed.intervals import KNOWLEDGE, LEVELS, exposures, levelled
from tokcast.models.speed.trees import Forest
from tokcast.training.data.dataset import SUBMITTED, Array, Observations
from tokcast.training.fit.fit_spread import COVERAGE, fit_spread, size_loss
from tokcast.training.fit.fit_trees import fit_spread_trees

_FEWEST_TO_CALIBRATE = 40
# With fewer contributors than this, a regime's skew and any gain from the trees are mostly one rig's.
_FEW_CONTRIBUTORS = 50
_MIRRORED_SHARE = 0.4
_UNMEASURED_WIDENING = 1.5  # for a regime with next to no runs
_TRUSTS = (0.0, 0.5, 1.0)
_LEAST_GAIN = 0.01  # trees are used only where they cut the held-out loss by this share
_TREE_FOLDS = 3
_SMALLEST_SIZE, _LARGEST_SIZE = 0.02, 1.0  # so that no exact hit or wild run decides the spread
_LEAST_DRAFT_LOG_WIDTH = 0.1  # the text always matters
_POOLED_MACHINES = 20  # a small group leans on all the others as on this many machines of its own


@dataclass
class HeldOut:
    """One phase's observations, each predicted by a fit without its contributor."""

    log_excess: Array  # measured over roofline time
    trees: Array
    spread_features: Array
    regimes: NDArray[np.intp]
    weights: Array  # a machine's add up to 1
    contributors: NDArray[np.str_]
    drift_years: Array | None = None
    tree_features: Array | None = None
    groups: NDArray[np.str_] | None = None  # of `GROUPS`; without them, the regimes

    def is_few(self, chosen: NDArray[np.bool_]) -> bool:
        return len(set(self.contributors[chosen])) < _FEW_CONTRIBUTORS

    def is_thin(self, regime: int) -> bool:
        return self.is_few(self.regimes == regime)


def count_support(observations: Observations) -> dict[str, int]:
    contributors = defaultdict(set)
    pairs = zip(observations.rows, observations.cases, strict=True)
    for contributor, traits in {(row.contributor, case.traits) for row, case in pairs}:
        for key in doubts.support_keys(traits):
            contributors[key].add(contributor)
    # Keys that end in an empty label are devices and models described by hand, which are always new.
    return {key: len(names) for key, names in sorted(contributors.items()) if not key.endswith(" ")}


def latest_software(observations: Observations) -> dict[str, int]:
    """By `software_keys`, the ordinal of the newest measured build. A submission could claim any date."""
    latest: dict[str, int] = defaultdict(int)
    for row, case in zip(observations.rows, observations.cases, strict=True):
        if (date := case.setup.software_date) and row.measurement.source != SUBMITTED:
            for key in doubts.software_keys(case.traits):
                latest[key] = max(latest[key], date.toordinal())
    return dict(sorted(latest.items()))


def spread_table(observations: Observations, support: dict[str, int]) -> Array:
    rows = [
        (
            *doubts.novelty(support, c.traits),
            *doubts.spread_features(c.setup, c.traits, c.quantities, c.scales),
        )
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


def _quantiles(values: Array, weights: Array) -> Array:
    # The next machine may fall outside all of these, so each tail gives up half a machine.
    levels = np.array(LEVELS)
    outward = (levels + np.sign(levels - 0.5) * 0.5 / (weights.sum() + 1)).clip(levels / 2, (1 + levels) / 2)
    found: Array = np.quantile(values, outward, weights=weights, method="inverted_cdf")
    return found


def _quantiles_by_group(held: HeldOut, scaled: Array) -> dict[str, list[float]]:
    """A group of local runs stands alone if it has contributors enough, and else has the regime's."""
    regimes, pooled, quantiles = np.array(REGIMES)[held.regimes], _quantiles(scaled, held.weights), {}
    for name in GROUPS:
        chosen = (regimes if held.groups is None else held.groups) == name
        if held.is_few(chosen):
            chosen = regimes == (name if name in REGIMES else "local")
        if chosen.sum() < _FEWEST_TO_CALIBRATE:
            found = _UNMEASURED_WIDENING * pooled
        else:
            found = _quantiles(scaled[chosen], held.weights[chosen])
            if held.is_few(chosen):
                found = np.average(
                    [found, pooled], axis=0, weights=[held.weights[chosen].sum(), _POOLED_MACHINES]
                )
                found = (1 - _MIRRORED_SHARE) * found - _MIRRORED_SHARE * found[::-1]
        # The interval always has the prediction inside it.
        inside = np.where(np.array(LEVELS) < 0.5, found.clip(max=-0.01), found.clip(min=0.01))
        quantiles[name] = inside.round(4).tolist()
    return quantiles


def _spread_trees(held: HeldOut, sizes: Array, spreads: Array) -> tuple[dict[str, Any], Array]:
    """Trees for the regimes in which they help, and the spreads that they give contributors new to them."""
    features, ratios = held.tree_features, sizes / spreads
    if features is None or all(map(held.is_thin, range(len(REGIMES)))):
        return {}, spreads
    folds, crossed = np.unique(held.contributors, return_inverse=True)[1] % _TREE_FOLDS, spreads.copy()
    for fold in range(_TREE_FOLDS):
        seen = folds != fold
        forest = Forest(fit_spread_trees(features[seen], ratios[seen], held.weights[seen]), TREE_FEATURES)
        crossed[~seen] *= np.exp(forest.predict(features[~seen]))
    gains = held.weights * ((1 - _LEAST_GAIN) * size_loss(sizes, spreads) - size_loss(sizes, crossed))
    helped = [i for i in range(len(REGIMES)) if not held.is_thin(i) and gains[held.regimes == i].sum() > 0]
    if not helped:
        return {}, spreads
    stored = {
        "trees_in": [REGIMES[i] for i in helped],
        "trees": fit_spread_trees(features, ratios, held.weights),
    }
    return stored, np.where(np.isin(held.regimes, helped), crossed, spreads)


def calibrate_phase(held: HeldOut, trust: dict[str, float], variances: Array | None = None) -> dict[str, Any]:
    """Model the size of the error, then take quantiles of the error over that size.

    `variances` are the fit's, as regimes by `SOURCES`. Without them, each source starts the same.
    """
    if len(held.log_excess) < _FEWEST_TO_CALIBRATE:
        unsure = [float(np.log(level / (1 - level)) / 2) for level in LEVELS]
        return {"slopes": {}, "quantiles": dict.fromkeys(REGIMES, unsure)}
    log_ratios = np.array([trust[name] for name in REGIMES])[held.regimes] * held.trees - held.log_excess
    sizes = np.clip(np.abs(log_ratios), _SMALLEST_SIZE, _LARGEST_SIZE)
    novelties, kinds = np.hsplit(held.spread_features, [len(NOVELTIES)])
    years = np.zeros(len(sizes)) if held.drift_years is None else held.drift_years
    exposed = np.array(list(map(exposures, novelties.tolist(), years.tolist())))
    start = np.full((len(REGIMES), len(SOURCES)), 0.01) if variances is None else variances
    model = fit_spread(sizes, held.weights, kinds, exposed, held.regimes, start)
    trees, spreads = _spread_trees(held, sizes, model.spreads(kinds, exposed, held.regimes))

    by_regime = zip(REGIMES, model.variances.tolist(), strict=True)
    return {
        "variances": {name: dict(zip(SOURCES, row, strict=True)) for name, row in by_regime},
        "slopes": dict(zip(KINDS, model.slopes.tolist(), strict=True)),
        "quantiles": _quantiles_by_group(held, log_ratios / levelled(spreads, _LARGEST_SIZE)),
        "limit": _LARGEST_SIZE,
        **trees,
    }


def calibrate_drafts(
    log_ratios: Array, plain_bounds: Array, known: NDArray[np.str_], weights: Array
) -> dict[str, Any]:
    """What must be added to plain decode's interval for it to cover speculative runs, by `KNOWLEDGE`.

    `plain_bounds` has the logarithm of the plain interval's end on each run's side.
    """
    if len(log_ratios) < _FEWEST_TO_CALIBRATE:
        return {"log_width": 1.0}
    needed = np.sqrt(np.maximum(log_ratios**2 - plain_bounds**2, 0))

    def covering(chosen: NDArray[np.bool_]) -> float:
        return float(np.quantile(needed[chosen], COVERAGE, weights=weights[chosen], method="inverted_cdf"))

    pooled, width, widths = covering(weights > 0), _LEAST_DRAFT_LOG_WIDTH, {}
    for name in KNOWLEDGE:
        machines = float(weights[known == name].sum())
        own = machines and machines * covering(known == name)
        # To say less never makes an answer surer.
        width = widths[name] = round(
            max(width, (own + _POOLED_MACHINES * pooled) / (machines + _POOLED_MACHINES)), 3
        )
    return {"log_width": width, "log_widths": widths}
