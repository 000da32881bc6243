"""Times for many cases at once: the fitted roofline, corrected by the trees."""

from collections.abc import Sequence
from itertools import chain
from operator import mul
from typing import Any, NamedTuple

from tokcast.models.artifact import Artifact
from tokcast.models.speed.cases import Case
from tokcast.models.speed.ceiling import least_prefill_s, least_token_s
from tokcast.models.speed.correction import PHASES, feature_row
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import (
    Factors,
    accepted_length,
    decode_terms,
    prefill_s,
    stall_s,
    token_s,
    whole_run_s,
)
from tokcast.models.speed.terms import FactorValues
from tokcast.models.units import Num, larger

_PHASE_COLUMNS = {phase: Factors._fields.index(phase) for phase in PHASES}
_ARRAYS_PAY_FROM = 8  # below this many cases, numpy's cost per call outweighs its speed


class Timing(NamedTuple):
    token_s: float
    least_token_s: float
    prompt_s: float
    least_prompt_s: float
    cold_prompt_s: float
    whole_run_s: float
    decode_spread: float
    prefill_spread: float
    term_s: Sequence[float]  # as `DecodeTerms`


class Adjustment(NamedTuple):
    """What a machine's own runs change about one case."""

    multipliers: Sequence[float]  # in the order of `Factors`
    decode_narrowing: float  # multiplies the spread
    prefill_narrowing: float


def factors_of(artifact: Artifact, case: Case, corrected: bool) -> list[float]:
    factors = artifact.efficiencies.factors_of_one(case.traits, case.scales)
    if corrected:
        features = feature_row(case.setup, case.traits, case.scales, case.quantities)
        for phase, column in _PHASE_COLUMNS.items():
            factors[column] *= artifact.correction.multiplier(phase, features, case.regime)
    return factors


def _times(q: Quantities, f: FactorValues) -> tuple[Num, ...]:
    """The times of `Timing`, and then its `term_s`."""
    tokens = larger(q.prompt_tokens, 1)
    prompt_s = prefill_s(q, f, q.depth, tokens)
    terms = decode_terms(q, f)
    cold_s = larger(prefill_s(q, f, 0, larger(q.depth + q.prompt_tokens, 1)), prompt_s)
    times = (token_s(q, f, terms, prompt_s), least_token_s(q), prompt_s, least_prefill_s(q, tokens), cold_s)
    # Others' prefill counts toward compute.
    blamed = terms._replace(
        compute=terms.compute + stall_s(q, f, prompt_s) * accepted_length(q, f) / f.decode
    )
    return (*times, whole_run_s(q, f, terms, prompt_s), *blamed)


def _times_of_each(quantities: list[Quantities], factors: list[list[float]]) -> list[Any]:
    if len(quantities) < _ARRAYS_PAY_FROM:
        return list(map(_times, quantities, map(Factors._make, factors)))
    import numpy as np

    q, f = (np.fromiter(chain(*rows), float).reshape(len(rows), -1).T for rows in (quantities, factors))
    return list(np.array(_times(Quantities._make(q.copy()), Factors._make(f.copy()))).T.tolist())


def time_cases(
    artifact: Artifact,
    cases: Sequence[Case],
    corrected: bool = True,
    adjustments: Sequence[Adjustment | None] | None = None,
) -> list[Timing]:
    factors = [factors_of(artifact, case, corrected) for case in cases]
    spreads = [artifact.intervals.spreads(case.setup, case.traits, case.quantities) for case in cases]
    for index, own in enumerate(adjustments or ()):
        if own:
            factors[index] = list(map(mul, factors[index], own.multipliers))
            spreads[index] = list(map(mul, spreads[index], (own.decode_narrowing, own.prefill_narrowing)))
    times = _times_of_each([case.quantities for case in cases], factors)
    return [Timing._make((*row[:6], *spread, row[6:])) for spread, row in zip(spreads, times, strict=True)]
