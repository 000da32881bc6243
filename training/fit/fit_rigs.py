"""Estimates how machines differ from their predictions, for conditioning on a user's own runs.

The widths of `own_runs_prior.py` maximise the likelihood of each machine's held-out errors, so they include
what a fit gets wrong about a device that it has not seen.
"""

import random
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tokcast.models.speed.cases import Case
from tokcast.models.speed.correction import PHASES
from tokcast.models.speed.own_runs_mixture import predictive, weigh
from tokcast.models.speed.own_runs_prior import USUAL_REACH, Prior, prior_of, reach_name, side_codes, side_of
from tokcast.models.speed.timed import PREFILL
from tokcast.training.data.dataset import Array, Observations
from tokcast.training.data.folds import machine_of

_MOST_RUNS = 9  # of one machine, so that none outweighs the others
_LARGEST_RESIDUAL = 1.4  # an own run further off is set aside
_DECLARED_WEIGHT = 12.0  # a declared width counts like this many machines that show it plainly
_MOST_CHANGE = 2.0  # of a width; a few odd machines would make a minor term's wide enough to explain any run
_STEPS = 12
_CALIBRATION_RUNS = 3
_COVERAGE = 0.82  # for 80%: the interval keeps the typical one's skew, which these errors lack

_Errors = dict[tuple[str, str], list[float]]


class _Machines(NamedTuple):
    """Those with the same number of runs."""

    kernels: Array  # machines by runs by runs by components, for widths of 1
    residuals: Array
    cases: list[Case]  # machine by machine
    owners: list[tuple[str, str]]  # a contributor and a device, as scores count machines


def _machines(
    observations: Observations, residuals: Array, slopes: Array, phase: str, prior: Prior
) -> list[_Machines]:
    usable = (np.abs(residuals) < _LARGEST_RESIDUAL) & (
        (observations.kinds == PREFILL) == (phase == "prefill")
    )
    found: dict[str, dict[object, int]] = defaultdict(dict)
    for index in np.flatnonzero(usable).tolist():
        row, case = observations.rows[index], observations.cases[index]
        found[row.machine].setdefault((case.traits, case.quantities), index)
    by_count: dict[int, list[int]] = defaultdict(list)
    for machine, runs in found.items():
        # A speculative run comes twice, with and without its acceptance. Either stands for it.
        shuffled = random.Random(machine).sample(list(runs.values()), len(runs))
        once = {(observations.cases[i].traits, observations.log_seconds[i]): i for i in shuffled}
        chosen = list(once.values())[:_MOST_RUNS]
        by_count[len(chosen)] += chosen

    groups = []
    for count, indexes in sorted(by_count.items()):
        cases = [observations.cases[index] for index in indexes]
        cases = [case.prefill_case for case in cases] if phase == "prefill" else cases
        in_effects = np.einsum("nf,nef->ne", slopes[indexes], prior.directions[side_codes(cases)])
        shape = (-1, count, len(prior.components))
        loadings = prior.loadings(cases, observations.kinds[indexes].tolist(), in_effects).reshape(shape)
        shared = prior.sharing(prior.keys(cases, {}).reshape(shape))
        kernels = shared * loadings[:, :, None] * loadings[:, None]
        owners = [machine_of(observations.rows[index]) for index in indexes[::count]]
        groups.append(_Machines(kernels, residuals[indexes].reshape(-1, count), cases, owners))
    return groups


def _variances(groups: list[_Machines], prior: Prior) -> Array:
    """MacKay's fixed point: what each component was used for, over how often the runs determine it."""
    variances = declared = prior.variances({})
    parts = prior.parts
    for _ in range(_STEPS):
        used, determined = np.zeros((2, len(declared)))
        for kernels, residuals, *_ in groups:
            covariances = kernels @ (variances[:, None] * parts)
            weights, scales, precisions, pulls = weigh(covariances, residuals, strays=False)
            flat = kernels.reshape(-1, len(declared))
            for total, matrices in ((used, pulls[..., None] * pulls[..., None, :]), (determined, precisions)):
                by_part = np.einsum("mhp,mhij->pmij", weights[..., None] * scales, matrices, optimize=True)
                total += variances * (by_part.reshape(len(by_part), -1) @ flat * parts.T).sum(axis=0)
        variances = (variances * used + _DECLARED_WEIGHT * declared) / (determined + _DECLARED_WEIGHT)
        variances = variances.clip(declared / _MOST_CHANGE**2, declared * _MOST_CHANGE**2)
    return variances


def _kind(case: Case) -> tuple[str, bool]:
    return side_of(case), case.setup.speculative


def _scaled_errors(phase: str, groups: list[_Machines], prior: Prior, variances: Array) -> dict[str, _Errors]:
    """By `reach_name` and machine: the errors on one model given runs on others, in posterior widths."""
    errors: dict[str, _Errors] = defaultdict(lambda: defaultdict(list))
    for kernels, residuals, cases, owners in groups:
        covariances, count = kernels @ (variances[:, None] * prior.parts), residuals.shape[1]
        for machine, (parts, excess) in enumerate(zip(covariances, residuals, strict=True)):
            own = cases[machine * count : (machine + 1) * count]
            name = reach_name(phase, own[0])
            alike = [index for index, case in enumerate(own) if _kind(case) == _kind(own[0])]
            asked = [index for index in alike if own[index].traits.model == own[0].traits.model]
            if given := [index for index in alike if index not in asked][:_CALIBRATION_RUNS]:
                mixture = weigh(parts[np.ix_(given, given)], excess[given])
                found = predictive(mixture, parts[asked, asked], parts[np.ix_(asked, given)])
                scaled = np.abs(excess[asked] - found.means) / found.widths
                errors[name][owners[machine]] += scaled.tolist()
    return errors


def _reach(by_owner: _Errors) -> float:
    """Their conformal quantile with one weight a machine, shrunk where machines are few."""
    errors = list(by_owner.values())
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in errors])
    level = min(_COVERAGE * (len(errors) + 1) / len(errors), 0.9)
    found = np.quantile(np.concatenate(errors), level, weights=weights, method="inverted_cdf")
    return round(float(np.average([found, USUAL_REACH], weights=[len(errors), _DECLARED_WEIGHT])), 3)


def fit_rigs(observations: Observations, residuals: Array, slopes: Array) -> dict[str, Any]:
    """`Artifact.rigs`. `residuals` are measured less held-out log seconds, or NaN, and `slopes` are those of
    each log time in each log factor."""
    widths: dict[str, float] = {}
    reaches: dict[str, float] = {}
    for phase in PHASES:
        prior = prior_of(phase)
        groups = _machines(observations, residuals, slopes, phase, prior)
        variances = _variances(groups, prior)
        found = zip(prior.components, variances.tolist(), strict=True)
        widths |= {component.name: round(variance**0.5, 4) for component, variance in found}
        errors = _scaled_errors(phase, groups, prior, variances)
        reaches |= {name: _reach(errors[name]) for name in sorted(errors)}
    return {"widths": widths, "reaches": reaches}
