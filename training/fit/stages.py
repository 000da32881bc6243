"""One fit of the predictor's times: the roofline's effects, their prior widths, speculation and the trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed.correction import PHASES
from tokcast.training.data.dataset import DECODE, PREFILL, SUBMITTED, Array, Observations
from tokcast.training.fit.design import Design
from tokcast.training.fit.fit_roofline import estimate_widths, fit_effects
from tokcast.training.fit.fit_speculation import IS_DRAFT_FACTOR, fit_speculation, is_drafted
from tokcast.training.fit.fit_trees import fit_trees
from tokcast.training.fit.weights import fit_weights

_COLD_STEPS, _STEPS_AFTER_WIDTHS = 8, 2
_WIDTH_ROUNDS = 2


class Fitted(NamedTuple):
    effects: Array  # levels by factors
    trees: dict[str, str]  # by phase
    deviations: Array  # the prior widths that the effects were fitted under


def in_phase(observations: Observations, phase: str) -> NDArray[np.bool_]:
    chosen: NDArray[np.bool_] = observations.kinds == (DECODE if phase == "decode" else PREFILL)
    return chosen


def log_excess(observations: Observations, design: Design, effects: Array) -> Array:
    return observations.log_seconds - observations.predicted_log_seconds(design.factors(effects))


def _trees(observations: Observations, design: Design, effects: Array) -> dict[str, str]:
    # Decode differences between rigs are mostly quirks, so its trees see only what varies within a rig.
    # Prefill differences are often a driver's or a build's, which others share.
    known = {"decode": design.with_owners(effects), "prefill": design.without_rigs(effects)}
    sizes = observations.group_sizes([row.contributor for row in observations.rows])
    weights = fit_weights(observations) / sizes**0.25
    # The trees have no effect for each sender, so they would relearn what the roofline set aside for one.
    curated = np.array([row.measurement.source != SUBMITTED for row in observations.rows])
    texts = {}
    for phase in PHASES:
        chosen = curated & in_phase(observations, phase)
        excess = log_excess(observations, design, known[phase])
        texts[phase] = fit_trees(phase, observations.table.features[chosen], excess[chosen], weights[chosen])
    return texts


def fit(observations: Observations, design: Design, width_rounds: int = _WIDTH_ROUNDS) -> Fitted:
    """With no `width_rounds`, the design's prior widths are used as they are."""
    drafted = is_drafted(observations)
    plain, own = observations.where(~drafted), design.where(~drafted).freeing(~IS_DRAFT_FACTOR)
    weights, declared = fit_weights(plain), own.deviations
    effects = fit_effects(plain, own, weights, steps=_COLD_STEPS)
    for _ in range(width_rounds):
        own = estimate_widths(plain, own, weights, effects, declared)
        effects = fit_effects(plain, own, weights, start=effects, steps=_STEPS_AFTER_WIDTHS)
    trees = _trees(plain, own, effects)
    effects = fit_speculation(observations.where(drafted), design.where(drafted), effects)
    return Fitted(effects, trees, np.where(IS_DRAFT_FACTOR, design.deviations, own.deviations))
