"""Times for many cases at once: the fitted roofline, corrected by the trees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokcast.models.artifact import Artifact
from tokcast.models.speed.cases import Case, tabulate
from tokcast.models.speed.ceiling import least_prefill_s, least_token_s
from tokcast.models.speed.correction import PHASES, feature_row
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors, decode_terms, prefill_s, stall_s, token_s, whole_run_s
from tokcast.models.units import Num, larger

_PHASE_COLUMNS = [Factors._fields.index(phase) for phase in PHASES]
_ARRAYS_PAY_FROM = 8  # below this many cases, numpy's cost a call outweighs its speed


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


def _times(q: Quantities, f: Factors) -> tuple[Num, ...]:
    tokens = larger(q.prompt_tokens, 1)
    prompt_s = prefill_s(q, f, q.depth, tokens)
    terms = decode_terms(q, f)
    cold_s = larger(prefill_s(q, f, 0, larger(q.depth + q.prompt_tokens, 1)), prompt_s)
    blamed = (terms[0], terms.compute + stall_s(q, f, prompt_s) / f.decode, *terms[2:])
    least = (least_token_s(q), prompt_s, least_prefill_s(q, tokens))
    return (token_s(q, f, terms, prompt_s), *least, cold_s, whole_run_s(q, f, terms, prompt_s), *blamed)


def _time_one(artifact: Artifact, case: Case, corrected: bool) -> Sequence[float]:
    factors = artifact.efficiencies.factors_of_one(case.traits, case.scales)
    if corrected:
        features = feature_row(case.setup, case.traits, case.scales, case.quantities)
        for phase, column in zip(PHASES, _PHASE_COLUMNS, strict=True):
            factors[column] *= artifact.correction.multiplier(phase, features, case.regime)
    return _times(case.quantities, Factors._make(factors))


def _time_together(artifact: Artifact, cases: Sequence[Case], corrected: bool) -> list[Sequence[float]]:
    table = tabulate(cases)
    factors = artifact.efficiencies.factors([case.traits for case in cases], table.scales)
    if corrected:
        for phase, column in zip(PHASES, _PHASE_COLUMNS, strict=True):
            factors[:, column] *= artifact.correction.multipliers(phase, table.features, table.regimes)
    columns = _times(Quantities(*table.quantities.T.copy()), Factors(*factors.T.copy()))
    return list(np.array(columns).T.tolist())


def time_cases(artifact: Artifact, cases: Sequence[Case], corrected: bool = True) -> list[Timing]:
    if len(cases) < _ARRAYS_PAY_FROM:
        times = [_time_one(artifact, case, corrected) for case in cases]
    else:
        times = _time_together(artifact, cases, corrected)
    spreads = artifact.intervals.spreads
    return [
        Timing._make((*row[:6], *spreads(case.setup, case.traits, case.quantities), row[6:]))
        for case, row in zip(cases, times, strict=True)
    ]
