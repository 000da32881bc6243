"""How each observation's log time moves with each log factor."""

from collections.abc import Sequence

import numpy as np

from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.terms import PRIORS
from tokcast.training.data.dataset import DECODE, PREFILL, WHOLE_RUN, Array, Observations, log_seconds

_NUDGE = 1e-4
_INTERLEAVES = Quantities._fields.index("interleaves")


class _Recorded:
    """Factors that remember which of them were read."""

    def __init__(self, factors: Factors) -> None:
        self.factors, self.read = factors, set[str]()

    def __getattr__(self, name: str) -> Array:
        self.read.add(name)
        value: Array = getattr(self.factors, name)
        return value


def linearise(
    observations: Observations, factors: Array, names: Sequence[str] = Factors._fields
) -> tuple[Array, Array]:
    """Log seconds, and their slopes by finite differences. Factors outside `names` get a slope of 0."""
    predicted, slopes = np.empty(len(factors)), np.zeros(factors.shape)
    interleaves = observations.table.quantities[:, _INTERLEAVES] > 0
    for kind, chosen, wanted in (
        (DECODE, interleaves, set(names)),
        (DECODE, ~interleaves, set(names) & set(PRIORS["decode"])),  # these time no prompt
        (PREFILL, True, set(names)),
        (WHOLE_RUN, True, set(names)),
    ):
        rows = np.flatnonzero((observations.kinds == kind) & chosen)
        q, f = Quantities(*observations.table.quantities[rows].T.copy()), Factors(*factors[rows].T.copy())
        base = predicted[rows] = log_seconds(kind, q, recorded := _Recorded(f))
        for name in wanted & recorded.read:
            column = Factors._fields.index(name)
            nudged = f._replace(**{name: f[column] * np.exp(_NUDGE)})
            slopes[rows, column] = (log_seconds(kind, q, nudged) - base) / _NUDGE
    return predicted, slopes
