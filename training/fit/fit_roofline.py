"""Fits the roofline's effects: Gauss-Newton on log seconds, with a heavy-tailed loss and shrinkage priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from tokcast.models.errors import InputError
from tokcast.models.speed.roofline import Factors
from tokcast.training.data.dataset import Array, Observations
from tokcast.training.fit.design import Design as Design
from tokcast.training.fit.effects import SKEWS
from tokcast.training.fit.slopes import linearise

NOISE = 0.07  # of one observation's log, once its rig's effects are known
_NOISE_DEGREES = 2  # Student's t, so that a misread row pulls little
_RIG_DEGREES = 1  # and so that a throttled rig is absorbed by its own effect
STEPS = 12
_MOST_STEPS = 40
# A fit has converged when a further step would move the mean observation's log time by under half the noise,
# and that step was solved to this relative residual.
_CONVERGED_MOVE, _CONVERGED_RESIDUAL = NOISE / 2, 0.2
_LONGEST_STEP = 1.0
_PROBES = 3
_DECLARED_LEVELS = 6  # a declared width counts as much as this many well-measured levels
_MOST_RESCALING = 4.0


def _t_loss(z: Array, degrees: float) -> Array:
    loss: Array = (degrees + 1) * np.log1p(z**2 / degrees)
    return loss


class _Curvature:
    """The Gauss-Newton Hessian at one point, which conjugate gradients solve against."""

    def __init__(self, jacobian: Any, precision: Array, prior: Array) -> None:
        self.jacobian, self.precision, self.prior = jacobian, precision, prior
        transposed, weights = jacobian.T, precision.astype(np.float32)
        shape, diagonal = (len(prior), len(prior)), transposed.power(2) @ weights + prior
        self._normal = LinearOperator(
            shape,
            lambda v: transposed @ (weights * (jacobian @ v.astype(np.float32))) + prior * v,
            dtype=np.float64,
        )
        self._scaling = LinearOperator(shape, lambda v: v / diagonal, dtype=np.float64)

    def solve(self, target: Array) -> tuple[Array, float]:
        """The solution, and its relative residual."""
        found = cg(self._normal, target, rtol=3e-3, maxiter=80, M=self._scaling)[0]
        return found, float(np.linalg.norm(self._normal @ found - target) / (np.linalg.norm(target) + 1e-12))


class _Problem:
    """The free effects as one vector `z`, each in units of its prior deviation."""

    def __init__(self, observations: Observations, design: Design, weights: Array, start: Array) -> None:
        self.observations, self.design, self.weights, self.start = observations, design, weights, start
        columns, levels = np.nonzero((design.deviations > 0).T & design.seen())
        self.cells = (levels, columns)
        self.deviations, self._is_rig = design.deviations[self.cells], design.is_rig[levels]
        self._skews = np.array([SKEWS.get(group.by, 1.0) for group, _ in design.levels])[levels]
        self._names: Sequence[str] = [Factors._fields[column] for column in np.unique(columns)]
        # The Jacobian keeps these cells. Its products are bound by memory, so narrow types halve their time.
        self._pattern = design.matrix.astype(np.float32).tocsc()[:, levels]
        counts = np.diff(self._pattern.indptr)
        self._pattern.data *= np.repeat(self.deviations.astype(np.float32), counts)
        self._slope_of_cell = self._pattern.indices + np.repeat(columns * len(weights), counts)

    def effects(self, z: Array) -> Array:
        effects = self.start.copy()
        effects[self.cells] = z * self.deviations
        return effects

    def _rig_scales(self, z: Array) -> Array:
        return np.where(z > 0, self._skews, 1 / self._skews)

    def objective(self, z: Array, residuals: Array, noise: float) -> float:
        priors = np.where(self._is_rig, _t_loss(z / self._rig_scales(z), _RIG_DEGREES), z**2)
        return float(self.weights @ _t_loss(residuals / noise, _NOISE_DEGREES) + priors.sum())

    def residuals(self, z: Array) -> Array:
        factors = self.design.factors(self.effects(z))
        return self.observations.log_seconds - self.observations.predicted_log_seconds(factors)

    def linearised(self, z: Array, noise: float) -> tuple[Array, _Curvature]:
        """The residuals and the curvature, with the heavy tails as weights."""
        predicted, slopes = linearise(self.observations, self.design.factors(self.effects(z)), self._names)
        residuals, pattern = self.observations.log_seconds - predicted, self._pattern
        values = pattern.data * slopes.T.astype(np.float32, order="C").ravel()[self._slope_of_cell]
        values[np.abs(values) < 5e-4] = 0
        cells = (values, pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32))
        jacobian = sparse.csc_array(cells, shape=pattern.shape)
        jacobian.eliminate_zeros()
        precision = self.weights * (_NOISE_DEGREES + 1) / (_NOISE_DEGREES * noise**2 + residuals**2)
        rig_prior = (_RIG_DEGREES + 1) / (_RIG_DEGREES * self._rig_scales(z) ** 2 + z**2)
        return residuals, _Curvature(jacobian, precision, np.where(self._is_rig, rig_prior, 1.0))


def fit_effects(
    observations: Observations,
    design: Design,
    weights: Array,
    start: Array | None = None,
    steps: int = STEPS,
    on_step: Callable[[], None] = lambda: None,
) -> Array:
    """The most probable effects, as levels by factors. It takes `steps`, and more until it has converged.

    An effect that the design gives no deviation, or no observation, stays as it is in `start`.
    """
    problem = _Problem(observations, design, weights, 0 * design.deviations if start is None else start)
    deviations = problem.deviations
    z = problem.start[problem.cells] / deviations
    is_cold = not z.any()
    for step in range(max(steps, _MOST_STEPS)):
        # From a cold start the loss begins broad, so that far-off groups are not taken for outliers.
        noise = max(NOISE, is_cold * 0.6 * 0.6**step)
        residuals, at = problem.linearised(z, noise)
        move, unsolved = at.solve(at.jacobian.T @ (at.precision * residuals) - at.prior * z)
        mean_move = np.average(np.abs(at.jacobian @ move), weights=weights)

        before = problem.objective(z, residuals, noise)
        move = np.clip(move, -_LONGEST_STEP / deviations, _LONGEST_STEP / deviations)
        for share in (1, 0.5, 0.25, 0.1):
            trial = z + share * move
            if problem.objective(trial, problem.residuals(trial), noise) < before:
                z = trial
                break
        on_step()
        if step + 1 >= steps and mean_move < _CONVERGED_MOVE and unsolved < _CONVERGED_RESIDUAL:
            return problem.effects(z)
    message = f"The fit did not converge: after {step + 1} steps its times still move by {mean_move:.0%}."
    raise InputError("measurements", message)


def estimate_widths(
    observations: Observations, design: Design, weights: Array, effects: Array, declared: Array
) -> Design:
    """One step of empirical Bayes (MacKay, 1992): the design, with the prior widths that `effects` suggest.

    A pool's variance is its effects' sum of squares over the number of them that the data determine.
    """
    assert design.pools is not None
    problem = _Problem(observations, design, weights, effects)
    _, at = problem.linearised(effects[problem.cells] / problem.deviations, NOISE)
    # That number is a trace, which random signs estimate (Hutchinson, 1989).
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(at.prior))) * np.sqrt(at.prior)
    determined = 1 - np.mean([probe * at.solve(probe)[0] for probe in probes], axis=0)

    squares, counts = np.zeros((2, design.pools.max() + 1, len(Factors._fields)))
    pooled = (design.pools[problem.cells[0]], problem.cells[1])
    np.add.at(squares, pooled, at.prior * (effects[problem.cells] / declared[problem.cells]) ** 2)
    np.add.at(counts, pooled, determined)
    ratios = np.sqrt((squares + _DECLARED_LEVELS) / (counts.clip(min=0) + _DECLARED_LEVELS))
    ratios = ratios.clip(1 / _MOST_RESCALING, _MOST_RESCALING)
    return replace(design, deviations=declared * ratios[design.pools])
