"""Times for many cases at once: the fitted roofline, corrected by the trees."""

from collections.abc import Sequence
from itertools import chain
from operator import mul
from typing import Any, NamedTuple

from tokcast.models.artifact import Artifact
from tokcast.models.speed.cases import Case
from tokcast.models.speed.ceiling import least_prefill_s, least_token_s
from tokcast.models.speed.correction import PHASES, feature_row
from tokcast.models.speed.quantities import Quantities, without_draft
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
_ARRAYS_PAY_FROM = 11  # below this many cases, numpy's cost per call outweighs its speed


class Drafting(NamedTuple):
    """What speculation does to one case."""

    speedup: float  # over plain decode
    accepted_length: float
    log_width: float


class Timing(NamedTuple):
    token_s: float
    least_token_s: float  # of one step, which under speculation yields several tokens
    prompt_s: float
    least_prompt_s: float
    cold_prompt_s: float
    whole_run_s: float
    decode_spread: float
    prefill_spread: float
    term_s: Sequence[float]  # as `DecodeTerms`
    drafting: Drafting | None = None


class Adjustment(NamedTuple):
    """What a machine's own runs change about one case."""

    multipliers: Sequence[float]  # in the order of `Factors`
    decode_narrowing: float  # multiplies the spread
    prefill_narrowing: float


def factors_of(artifact: Artifact, case: Case, corrected: bool, own: Adjustment | None = None) -> list[float]:
    factors = artifact.efficiencies.factors_of_one(case.traits, case.scales)
    if corrected and artifact.correction.corrects(case.regime):
        features = feature_row(case.setup, case.traits, case.scales, case.quantities)
        for phase, column in _PHASE_COLUMNS.items():
            factors[column] *= artifact.correction.multiplier(phase, features, case.regime)
    return list(map(mul, factors, own.multipliers)) if own else factors


def _prompt_times(q: Quantities, f: FactorValues) -> tuple[Num, Num]:
    """For the prompt, and for the whole context from cold."""
    prompt_s = prefill_s(q, f, q.depth, larger(q.prompt_tokens, 1))
    return prompt_s, larger(prefill_s(q, f, 0, larger(q.depth + q.prompt_tokens, 1)), prompt_s)


def _times(q: Quantities, f: FactorValues, prompt_times: tuple[Num, Num] | None = None) -> tuple[Num, ...]:
    """The times of `Timing`, and then its `term_s`."""
    prompt_s, cold_s = prompt_times or _prompt_times(q, f)
    terms, least_prompt_s = decode_terms(q, f), least_prefill_s(q, larger(q.prompt_tokens, 1))
    times = (token_s(q, f, terms, prompt_s), least_token_s(q), prompt_s, least_prompt_s, cold_s)
    # Others' prefill counts toward compute.
    stalled_s = stall_s(q, f, prompt_s) * accepted_length(q, f) / f.decode
    return (*times, whole_run_s(q, f, terms, prompt_s), *terms._replace(compute=terms.compute + stalled_s))


def _times_of_each(quantities: list[Quantities], factors: list[list[float]]) -> list[Any]:
    if len(quantities) < _ARRAYS_PAY_FROM:
        return list(map(_times, quantities, map(Factors._make, factors)))
    import numpy as np

    q, f = (np.fromiter(chain(*rows), float).reshape(len(rows), -1).T for rows in (quantities, factors))
    return list(np.array(_times(Quantities._make(q.copy()), Factors._make(f.copy()))).T.tolist())


def _spreads(artifact: Artifact, case: Case) -> list[float]:
    return artifact.intervals.spreads(case.setup, case.traits, case.quantities, case.scales)


def _drafting(q: Quantities, f: FactorValues, times: Sequence[float], log_width: float) -> Drafting:
    plain, (drafted_s, _, prompt_s, *_) = without_draft(q), times
    plain_s = token_s(plain, f, decode_terms(plain, f), prompt_s)
    return Drafting(float(plain_s / drafted_s), float(accepted_length(q, f)), log_width)


def time_cases(
    artifact: Artifact,
    cases: Sequence[Case],
    corrected: bool = True,
    adjustments: Sequence[Adjustment | None] | None = None,
) -> list[Timing]:
    def timing(case: Case, own: Adjustment | None, factors: list[float], times: Sequence[Any]) -> Timing:
        q, drafting = case.quantities, None
        decode_spread, prefill_spread = _spreads(artifact, case)
        decode_by, prefill_by = (own.decode_narrowing, own.prefill_narrowing) if own else (1.0, 1.0)
        if on_gpu := case.uploaded:
            gpu_factors = Factors._make(factors_of(artifact, on_gpu, corrected, own))
            times = _times(q, Factors._make(factors), _prompt_times(on_gpu.quantities, gpu_factors))
            prefill_spread = _spreads(artifact, on_gpu)[1]
        if draft := case.setup.draft:
            log_width = artifact.intervals.draft_log_width(draft) * decode_by
            drafting = _drafting(q, Factors._make(factors), times, log_width)
        spreads = decode_spread * decode_by, prefill_spread * prefill_by
        return Timing._make((*times[:6], *spreads, times[6:], drafting))

    owns = adjustments or [None] * len(cases)
    factors = [factors_of(artifact, case, corrected, own) for case, own in zip(cases, owns, strict=True)]
    return list(
        map(timing, cases, owns, factors, _times_of_each([case.quantities for case in cases], factors))
    )
