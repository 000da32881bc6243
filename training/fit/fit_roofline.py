"""Fits the roofline's effects: Gauss-Newton on log seconds, with a heavy-tailed loss and shrinkage priors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from tokcast.models.errors import InputError
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.terms import PRIORS
from tokcast.models.speed.traits import SCALE_NAMES, Traits
from tokcast.training.data.dataset import DECODE, PREFILL, WHOLE_RUN, Array, Observations, Row, log_seconds
from tokcast.training.fit.effects import RIG_GROUPS, SERVING_TIGHTNESS, SETUP_GROUPS, SKEWS, Group

_LOG_PRIORS = np.log(np.array(Factors()))
_NOISE = 0.07  # of one observation's log, once its rig's effects are known
_NOISE_DEGREES = 3  # Student's t, so that a misread row pulls little
_RIG_DEGREES = 2  # and so that a throttled rig is absorbed by its own effect
STEPS = 12
_MOST_STEPS = 40
# A fit has converged when a further step would move the mean observation's log time by under half the noise,
# and that step was solved to this relative residual.
_CONVERGED_MOVE, _CONVERGED_RESIDUAL = _NOISE / 2, 0.2
_LONGEST_STEP = 1.0
_SMALLEST_STORED_EFFECT = 5e-4


def _labels(row: Row, traits: Traits) -> dict[str, str]:
    measurement, machine = row.measurement, row.machine
    caveats = [*({"vm_slice"} & set(measurement.flags)), str(measurement.details.get("traffic", ""))]
    local = traits.platform not in ("serving", "cpu")
    return {
        **traits._asdict(),
        "contributor": row.contributor,
        "machine": machine,
        "local_contributor": row.contributor if local else "",
        "local_machine": machine if local else "",
        "cpu_machine": machine if traits.platform == "cpu" else "",
        "host_machine": machine if traits.offload else "",
        # Serving engines have many more settings than a row records.
        "deployment": machine if traits.platform == "serving" else "",
        "caveat": " ".join(caveats).strip(),
    }


@dataclass
class Design:
    """The linear map from effects to log factors. A level is a row of effects, with a column per factor."""

    levels: list[tuple[Group, str]]
    matrix: Any  # sparse: observations by levels
    deviations: Array  # levels by factors; 0 where there is no effect
    is_rig: NDArray[np.bool_]

    @classmethod
    def of(cls, observations: Observations) -> "Design":
        distinct: dict[object, int] = {}
        labels: list[dict[str, str]] = []
        owners = []
        for row, case in zip(observations.rows, observations.cases, strict=True):
            run = row.measurement
            key = (row.machine, run.flags, str(run.details.get("traffic")), case.traits)
            if key not in distinct:
                distinct[key] = len(labels)
                labels.append(_labels(row, case.traits))
            owners.append(distinct[key])

        groups = (*SETUP_GROUPS, *RIG_GROUPS)
        levels: list[tuple[Group, str]] = []
        columns, values, deviations = [], [], []
        for group in groups:
            keys = [[each[trait] for trait in group.by] for each in labels]
            names, codes = np.unique(["|".join(key) for key in keys], return_inverse=True)
            known = np.array([all(key) for key in keys])  # an empty label has no effect of its own
            columns.append(len(levels) + codes[owners])
            values.append(observations.table.scales[:, SCALE_NAMES.index(group.per)] * known[owners])
            levels += [(group, str(name)) for name in names]
            deviations += [[group.deviations.get(factor, 0.0) for factor in Factors._fields]] * len(names)
        starts = np.arange(len(owners) + 1) * len(groups)
        cells = (np.column_stack(values).ravel(), np.column_stack(columns).ravel(), starts)
        matrix = sparse.csr_array(cells, shape=(len(owners), len(levels)))
        matrix.eliminate_zeros()
        is_rig = np.array([group in RIG_GROUPS for group, _ in levels])
        local = np.array([case.traits.platform != "serving" for case in observations.cases])
        narrow = np.array([group.per == "one" and group.by != ("platform",) for group, _ in levels]) & ~is_rig
        tightness = np.where(narrow & (abs(matrix).T @ local == 0), SERVING_TIGHTNESS, 1.0)
        return cls(levels, matrix, np.array(deviations) * tightness[:, None], is_rig)

    def where(self, keep: NDArray[np.bool_]) -> "Design":
        return Design(self.levels, self.matrix[np.flatnonzero(keep)], self.deviations, self.is_rig)

    def factors(self, effects: Array) -> Array:
        result: Array = np.exp(_LOG_PRIORS + self.matrix @ effects)
        return result

    def without_rigs(self, effects: Array) -> Array:
        return effects * ~self.is_rig[:, None]

    def with_owners(self, effects: Array) -> Array:
        """Keeps what a rig does to every model, and drops what it does to one."""
        kept = np.array([not (group in RIG_GROUPS and "model" in group.by) for group, _ in self.levels])
        return np.where(kept[:, None], effects, 0.0)

    def efficiencies(self, effects: Array) -> Efficiencies:
        stored: dict[int, dict[str, Any]] = {}
        for (group, level), row in zip(self.levels, effects.tolist(), strict=True):
            named = zip(Factors._fields, row, strict=True)
            kept = {name: round(effect, 4) for name, effect in named if abs(effect) > _SMALLEST_STORED_EFFECT}
            if kept and group not in RIG_GROUPS:
                entry = stored.setdefault(id(group), {"by": group.by, "per": group.per, "levels": {}})
                entry["levels"][level] = kept
        return Efficiencies(list(stored.values()))


def _linearise(observations: Observations, factors: Array) -> tuple[Array, Array]:
    """Log seconds, and their slopes in each log factor by finite differences."""
    predicted, slopes = np.empty(len(factors)), np.zeros(factors.shape)
    nudge = 1e-4
    interleaves = observations.table.quantities[:, Quantities._fields.index("interleaves")] > 0
    for kind, chosen, names in (
        (DECODE, interleaves, Factors._fields),
        (DECODE, ~interleaves, PRIORS["decode"]),  # these time no prompt, so prefill's factors are not theirs
        (PREFILL, True, Factors._fields),
        (WHOLE_RUN, True, Factors._fields),
    ):
        rows = np.flatnonzero((observations.kinds == kind) & chosen)
        q, f = Quantities(*observations.table.quantities[rows].T.copy()), Factors(*factors[rows].T.copy())
        base = predicted[rows] = log_seconds(kind, q, f)
        for name in names:
            column = Factors._fields.index(name)
            nudged = f._replace(**{name: f[column] * np.exp(nudge)})
            slopes[rows, column] = (log_seconds(kind, q, nudged) - base) / nudge
    return predicted, slopes


def _jacobian(design: Design, slopes: Array, free: list[NDArray[np.intp]]) -> Any:
    """Observations by free effects, each effect in units of its prior deviation."""
    by_level = design.matrix.tocsc()
    blocks = []
    for column, levels in enumerate(free):
        block = by_level[:, levels]
        deviations = np.repeat(design.deviations[levels, column], np.diff(block.indptr))
        block.data = block.data * slopes[block.indices, column] * deviations
        block.data[np.abs(block.data) < 5e-4] = 0
        block.eliminate_zeros()
        blocks.append(block)
    return sparse.hstack(blocks, format="csc")


def _t_loss(z: Array, degrees: float) -> Array:
    loss: Array = (degrees + 1) * np.log1p(z**2 / degrees)
    return loss


def fit_effects(
    observations: Observations,
    design: Design,
    weights: Array,
    start: Array | None = None,
    steps: int = STEPS,
    on_step: Callable[[], None] = lambda: None,
) -> Array:
    """The most probable effects, as levels by factors. It takes `steps`, and more until it has converged."""
    seen = np.asarray(abs(design.matrix).sum(axis=0)) > 0
    free = [np.flatnonzero((deviations > 0) & seen) for deviations in design.deviations.T]
    cells = (np.concatenate(free), np.repeat(np.arange(len(free)), [len(levels) for levels in free]))
    deviations, is_rig = design.deviations[cells], design.is_rig[cells[0]]

    skew = np.array([SKEWS.get(group.by, 1.0) for group, _ in design.levels])[cells[0]]

    def rig_scale(z: Array) -> Array:
        return np.where(z > 0, skew, 1 / skew)

    def effects_of(z: Array) -> Array:
        effects = np.zeros(design.deviations.shape)
        effects[cells] = z * deviations
        return effects

    def objective(z: Array, predicted: Array, noise: float) -> float:
        misfit = weights @ _t_loss((observations.log_seconds - predicted) / noise, _NOISE_DEGREES)
        return float(misfit + np.where(is_rig, _t_loss(z / rig_scale(z), _RIG_DEGREES), z**2).sum())

    z = np.zeros(len(deviations)) if start is None else start[cells] / deviations
    for step in range(max(steps, _MOST_STEPS)):
        # From a cold start the loss begins broad, so that far-off groups are not taken for outliers.
        noise = _NOISE if start is not None else max(_NOISE, 0.6 * 0.6**step)
        predicted, slopes = _linearise(observations, design.factors(effects_of(z)))
        residuals = observations.log_seconds - predicted
        precision = weights * (_NOISE_DEGREES + 1) / (_NOISE_DEGREES * noise**2 + residuals**2)
        prior = np.where(is_rig, (_RIG_DEGREES + 1) / (_RIG_DEGREES * rig_scale(z) ** 2 + z**2), 1.0)
        jacobian = _jacobian(design, slopes, free)
        move, unsolved = _solve(jacobian, precision, prior, residuals, z)
        mean_move = np.average(np.abs(jacobian @ move), weights=weights)

        before = objective(z, predicted, noise)
        move = np.clip(move, -_LONGEST_STEP / deviations, _LONGEST_STEP / deviations)
        for share in (1, 0.5, 0.25, 0.1):
            trial = z + share * move
            factors = design.factors(effects_of(trial))
            if objective(trial, observations.predicted_log_seconds(factors), noise) < before:
                z = trial
                break
        on_step()
        if step + 1 >= steps and mean_move < _CONVERGED_MOVE and unsolved < _CONVERGED_RESIDUAL:
            return effects_of(z)
    message = f"The fit did not converge: after {step + 1} steps its times still move by {mean_move:.0%}."
    raise InputError("measurements", message)


def _solve(jacobian: Any, precision: Array, prior: Array, residuals: Array, z: Array) -> tuple[Array, float]:
    """The Gauss-Newton step by preconditioned conjugate gradients, and its relative residual."""
    # The products are bound by memory, so narrow types nearly halve their time.
    indices = (jacobian.indices.astype(np.int32), jacobian.indptr.astype(np.int32))
    columns = sparse.csc_array((jacobian.data.astype(np.float32), *indices), shape=jacobian.shape)
    transposed, weights = columns.T, precision.astype(np.float32)
    shape = (len(z), len(z))
    diagonal = transposed.power(2) @ precision + prior
    normal = LinearOperator(
        shape,
        lambda v: transposed @ (weights * (columns @ v.astype(np.float32))) + prior * v,
        dtype=np.float64,
    )
    scaling = LinearOperator(shape, lambda v: v / diagonal, dtype=np.float64)
    gradient = transposed @ (precision * residuals) - prior * z
    move = cg(normal, gradient, rtol=3e-3, maxiter=80, M=scaling)[0]
    return move, float(np.linalg.norm(normal @ move - gradient) / (np.linalg.norm(gradient) + 1e-12))
