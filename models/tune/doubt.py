"""How sure a gain is on one machine.

Two predictions for one machine share most of their error, so their own intervals say little of their ratio.
The model behind own runs says which errors two set-ups share, and how large the others are.
"""

import math
from collections.abc import Sequence

import numpy as np

from tokcast.models.speed.cases import Case
from tokcast.models.speed.own_runs import linearise
from tokcast.models.speed.own_runs_prior import Prior, prior_of, side_of
from tokcast.models.speed.timed import DECODE, PREFILL
from tokcast.models.speed.timing import factors_of
from tokcast.models.tune.shapes import Measure
from tokcast.models.tune.trials import Trial
from tokcast.models.units import Array

_REACH = 1.2816  # half of a normal 80% interval, in standard deviations
_KINDS = {"decode": DECODE, "prefill": PREFILL}


def _case(trial: Trial, phase: str) -> Case:
    return trial.forecast.case.prefill_case if phase == "prefill" else trial.forecast.case


def _loadings(trials: Sequence[Trial], phase: str) -> Array:
    if new := [trial for trial in trials if phase not in trial.slopes]:
        cases = [_case(trial, phase) for trial in new]
        factors = np.array([factors_of(new[0].forecast.artifact, case, False) for case in cases])
        _, loadings = linearise(prior_of(phase), cases, [_KINDS[phase]] * len(new), factors)
        for trial, row in zip(new, loadings, strict=True):
            trial.slopes[phase] = row
    return np.array([trial.slopes[phase] for trial in trials])


def _kernel_variance(prior: Prior, variances: Array, cases: Sequence[Case], loadings: Array) -> float:
    """Flash attention and a quantised cache have kernels of their own. Only local GPUs have a width for
    that, which the other sides borrow."""
    side, attention = side_of(cases[0]), [c for c in prior.components if c.effect == "attention"]
    of_kernels = next(component for component in attention if "kv_kind" in component.by)
    if len({(case.traits.flash, case.traits.kv_kind) for case in cases}) == 1 or side in of_kernels.sides:
        return 0.0
    own = prior.components.index(next(component for component in attention if side in component.sides))
    return float(variances[prior.components.index(of_kernels)] * (loadings[:, own] ** 2).sum())


def _variance(pair: Sequence[Trial], shares: Sequence[float], own: Sequence[Trial], phase: str) -> float:
    """Of one phase's part in the log gain, given what the machine's own runs have shown."""
    prior, trials = prior_of(phase), [*pair, *own]
    variances = prior.variances(pair[0].forecast.artifact.rigs.get("widths", {}))
    cases = [_case(trial, phase) for trial in trials]
    loadings = _loadings(trials, phase) * np.array([*shares, *[1.0] * len(own)])[:, None]
    shared = prior.sharing(prior.keys(cases, {}))
    covariance = (shared * loadings[:, None] * loadings) @ variances
    variance = covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]
    if own:
        with_runs = covariance[0, 2:] - covariance[1, 2:]
        variance -= with_runs @ np.linalg.solve(covariance[2:, 2:], with_runs)
    return float(variance) + _kernel_variance(prior, variances, cases[:2], loadings[:2])


def _share(trial: Trial, phase: str, measure: Measure) -> float:
    if measure == "turn":
        return trial.phases_s[phase] / sum(trial.phases_s.values())
    return float((phase == "prefill") == (measure == "prefill"))


def reach(before: Trial, after: Trial, measure: Measure, own: dict[str, list[Trial]]) -> float:
    """The factor from a gain to either end of its 80% interval. `own` has the runs that timed each phase."""
    variance = 0.0
    for phase in _KINDS:
        shares = [_share(trial, phase, measure) for trial in (before, after)]
        if any(shares):
            variance += _variance((before, after), shares, own[phase], phase)
    return math.exp(_REACH * math.sqrt(variance))
