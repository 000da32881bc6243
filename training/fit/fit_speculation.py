"""Fits what speculation costs and gains, once plain decode is fitted and held still.

A machine that also ran without speculation has its own effects by then, so the pair shows the gain alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed.roofline import Factors
from tokcast.training.data.dataset import PREFILL, Array, Observations, Row, trainable
from tokcast.training.fit.design import Design
from tokcast.training.fit.effects import DRAFT_FACTORS
from tokcast.training.fit.fit_roofline import fit_effects
from tokcast.training.fit.weights import fit_weights

IS_DRAFT_FACTOR = np.isin(Factors._fields, DRAFT_FACTORS)
_STEPS = 10


def drafted_rows(rows: Sequence[Row]) -> list[Row]:
    """The speculative runs, without their prefill figures."""
    found = [
        row._replace(seconds={kind: seconds for kind, seconds in row.seconds.items() if kind != PREFILL})
        for row in rows
        if row.excluded == "speculative" and trainable(row._replace(excluded=None))
    ]
    return [row for row in found if row.seconds]


def with_acceptance_unknown(rows: Sequence[Row]) -> list[Row]:
    """The runs that state their acceptance, as if they did not. Only so do they show what is usual."""
    return [
        row._replace(case=case._replace(quantities=case.quantities._replace(accepted_length=0.0)))
        for row in rows
        if (case := row.case) and case.setup.draft and case.setup.draft.accepted_length
    ]


def is_drafted(observations: Observations) -> NDArray[np.bool_]:
    return np.array([case.setup.speculative for case in observations.cases], dtype=bool)


def fit_speculation(drafted: Observations, design: Design, effects: Array) -> Array:
    """`effects`, which plain runs gave, with those of speculation and of the rigs that ran only with it."""
    if not drafted.rows:
        return effects
    own = design.freeing(IS_DRAFT_FACTOR | (design.is_rig[:, None] & (effects == 0)))
    return fit_effects(drafted, own, fit_weights(drafted), start=effects, steps=_STEPS)
