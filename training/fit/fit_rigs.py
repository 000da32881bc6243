"""Estimates how machines differ from their predictions, for conditioning on a user's own runs.

The widths of `own_runs_prior.py` maximise the likelihood of each machine's held-out errors, so they include
what a fit gets wrong about a device that it has not seen.
"""

import random
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tokcast.models.speed.correction import PHASES
from tokcast.models.speed.own_runs_mixture import weigh
from tokcast.models.speed.own_runs_prior import Prior, prior_of, side_codes
from tokcast.models.speed.timed import PREFILL
from tokcast.training.data.dataset import Array, Observations

_MOST_RUNS = 9  # of one machine, so that none outweighs the others
_LARGEST_RESIDUAL = 1.4  # an own run further off is set aside
_DECLARED_WEIGHT = 4.0  # a declared width counts like this many machines that show it plainly
_STEPS = 15


class _Machines(NamedTuple):
    """Those with the same number of runs."""

    kernels: Array  # machines by runs by runs by components, for widths of 1
    residuals: Array


def _machines(
    observations: Observations, residuals: Array, slopes: Array, phase: str, prior: Prior
) -> list[_Machines]:
    usable = (np.abs(residuals) < _LARGEST_RESIDUAL) & (
        (observations.kinds == PREFILL) == (phase == "prefill")
    )
    found: dict[str, dict[object, int]] = defaultdict(dict)
    for index in np.flatnonzero(usable).tolist():
        row, case = observations.rows[index], observations.cases[index]
        if "vm_slice" not in row.measurement.flags:
            found[row.machine].setdefault((case.traits, case.quantities), index)
    by_count = defaultdict(list)
    for machine, runs in found.items():
        count = min(len(runs), _MOST_RUNS)
        by_count[count] += random.Random(machine).sample(list(runs.values()), count)

    groups = []
    for count, indexes in sorted(by_count.items()):
        cases = [observations.cases[index] for index in indexes]
        cases = [case.prefill_case for case in cases] if phase == "prefill" else cases
        in_effects = np.einsum("nf,nef->ne", slopes[indexes], prior.directions[side_codes(cases)])
        shape = (-1, count, len(prior.components))
        loadings = prior.loadings(cases, observations.kinds[indexes].tolist(), in_effects).reshape(shape)
        shared = prior.sharing(prior.keys(cases, {}).reshape(shape))
        kernels = shared * loadings[:, :, None] * loadings[:, None]
        groups.append(_Machines(kernels, residuals[indexes].reshape(-1, count)))
    return groups


def _variances(groups: list[_Machines], prior: Prior) -> Array:
    """MacKay's fixed point: what each component was used for, over how often the runs determine it."""
    variances = declared = prior.variances({})
    parts = np.column_stack([prior.of_machine, ~prior.of_machine])
    for _ in range(_STEPS):
        used, determined = np.zeros((2, len(declared)))
        for kernels, residuals in groups:
            covariances = kernels @ (variances[:, None] * parts)
            weights, scales, precisions, pulls = weigh(
                covariances[..., 0], covariances[..., 1], residuals, False
            )
            flat = kernels.reshape(-1, len(declared))
            for total, matrices in ((used, pulls[..., None] * pulls[..., None, :]), (determined, precisions)):
                by_part = np.einsum("mhp,mhij->pmij", weights[..., None] * scales, matrices, optimize=True)
                total += variances * (by_part.reshape(2, -1) @ flat * parts.T).sum(axis=0)
        variances = (variances * used + _DECLARED_WEIGHT * declared) / (determined + _DECLARED_WEIGHT)
    return variances


def fit_rigs(observations: Observations, residuals: Array, slopes: Array) -> dict[str, Any]:
    """`Artifact.rigs`. `residuals` are measured less held-out log seconds, or NaN, and `slopes` are those of
    each log time in each log factor."""
    widths = {}
    for phase in PHASES:
        prior = prior_of(phase)
        variances = _variances(_machines(observations, residuals, slopes, phase, prior), prior)
        found = zip(prior.components, variances.tolist(), strict=True)
        widths |= {component.name: round(variance**0.5, 4) for component, variance in found}
    return {"widths": widths}
