"""Gathers the explanations of a run, predicts it under each, and ranks those that hold."""

import math
from collections import defaultdict
from collections.abc import Sequence

from tokcast.models.check.allowances import kv_offload
from tokcast.models.check.bands import Expected, expect
from tokcast.models.check.explanation import Explanation
from tokcast.models.check.faults import NUMA_QUESTION, SPILL_QUESTION, faults
from tokcast.models.check.figures import (
    DECODE,
    LABELS,
    MEMORY,
    OUTPUT_RATES,
    Figures,
    amount,
    as_speed,
    number,
)
from tokcast.models.check.fixes import fix_for
from tokcast.models.check.misreports import misreports
from tokcast.models.check.numa import placed_tps
from tokcast.models.check.other_setups import open_questions, other_setups, setups_that_fit
from tokcast.models.check.run import Run
from tokcast.models.check.standing import standings
from tokcast.models.check.verdict import FLAGGED, Cause, CauseCode, CheckResult
from tokcast.models.check.weighing import Inquiry, Weighed, weigh
from tokcast.models.errors import InputError
from tokcast.models.predictor import Estimate, Predictor

_MOST_CAUSES = 4
_LEAST_SHARE = 0.02  # of the likeliest cause's weight
_ALLOWANCE_COST = 1.5
_MOST_RATIO = 1e4
_WHOLE = ("fits", "tight")


def add_causes(predictor: Predictor, checked: Sequence[tuple[Run, CheckResult]]) -> None:
    """Fill in the causes of every run that is flagged or slow."""
    inquiries = [opened for run, result in checked if (opened := _open(predictor, run, result))]
    requests = [
        (inquiry.basis or inquiry.run).estimate.case.setup.request.replace(**explanation.changes)
        for inquiry in inquiries
        for explanation in inquiry.explanations
        if explanation.changes
    ]
    estimates = iter(predictor.estimate_many(requests))
    for inquiry in inquiries:
        basis, weighed = inquiry.basis, []
        for explanation in inquiry.explanations:
            figures, expected = explanation.figures(inquiry.run.figures), basis
            if explanation.changes:
                estimate = next(estimates)
                expected = _expect_alternative(predictor, inquiry, explanation, estimate, figures)
            elif basis and explanation.slowdown:
                expected = basis.scaled(explanation.slowdown)
            elif basis and not figures.keys() <= inquiry.run.figures.keys():
                expected = expect(predictor, basis.estimate, figures)
            if expected and (found := weigh(inquiry, explanation, expected, figures)):
                weighed.append(found)
        inquiry.result.causes = _ranked(weighed, inquiry.run)
    for run, result in checked:
        if evident := _evident(run, result):
            others = [cause for cause in result.causes if cause.code != evident.code]
            result.causes = [evident, *others][:_MOST_CAUSES]


def _cause(run: Run, code: CauseCode, message: str) -> Cause:
    return Cause(code, message, fix_for(code, run.estimate.case.setup))


def _evident(run: Run, result: CheckResult) -> Cause | None:
    """A cause that the verdict itself found, and that needs no weighing."""
    if run.miscounts:
        return _cause(run, "edited_figure", "Was a figure edited, or copied from another run?")
    if result.pace != "slow":
        return None
    if not run.readings:
        fit = run.estimate.forecast.fit
        lacking = amount(MEMORY, fit.required_gib - fit.available_gib)
        return _cause(run, "shared_memory", f"{SPILL_QUESTION} It needs {lacking} more than there is.")
    if kv_offload(run.estimate.case.setup) is False:
        return _cause(run, "host_cache", "Was the KV cache meant to be in host RAM, as the run says it was?")
    if result.verdict == "plausible" and (tps := placed_tps(run.readings[0].expected, run.figures)):
        placed = f"Well placed, decode should be about {amount(DECODE, tps)}."
        return _cause(run, "numa", f"{NUMA_QUESTION} {placed}")
    return None


def _expect_alternative(
    predictor: Predictor,
    inquiry: Inquiry,
    explanation: Explanation,
    estimate: Estimate | InputError,
    figures: Figures,
) -> Expected | None:
    """None for a set-up that cannot be: its engine refuses it, or it has outgrown the same machine."""
    if isinstance(estimate, InputError):
        return None
    if estimate.case.setup.refusal and not inquiry.run.estimate.case.setup.refusal:
        return None
    is_whole = inquiry.basis and inquiry.basis.estimate.forecast.fit.verdict in _WHOLE
    may_offload = explanation.code in ("cpu_fallback", "wrong_device")
    if is_whole and not may_offload and estimate.forecast.fit.verdict not in _WHOLE:
        return None
    return expect(predictor, estimate, figures)


def _open(predictor: Predictor, run: Run, result: CheckResult) -> Inquiry | None:
    if run.miscounts:  # the printed figure was never measured, so nothing else need explain it
        return None
    flagged = [name for name, metric in result.metrics.items() if metric.verdict in FLAGGED]
    if not run.readings:
        return Inquiry(run, result, flagged, None, list(setups_that_fit(predictor, run.estimate)))
    odd = flagged or [each.name for each in standings(run, result.metrics) if each.pace == "slow"]
    if not odd:
        return None
    basis = min(
        [reading for reading in run.readings if reading.usual] or run.readings,
        key=lambda each: each.expected.total_cost(run.figures) + _ALLOWANCE_COST * bool(each.allowance),
    ).expected
    explanations = list(misreports(basis, run.figures, run.outliers())) if flagged else []
    if ratio := _speed_ratio(basis, run.figures, odd):
        if ratio < 1:
            explanations += faults(basis.estimate, ratio)
        if not flagged:
            explanations += open_questions(predictor, basis.estimate, ratio)
        else:
            is_output = any(name in OUTPUT_RATES for name in odd)
            explanations += [
                explanation
                for explanation in other_setups(predictor, basis.estimate, run.figures, ratio)
                if is_output or explanation.code not in ("speculative_decoding", "batch_total")
            ]
    return Inquiry(run, result, odd, basis, explanations)


def _speed_ratio(basis: Expected, figures: Figures, odd: list[str]) -> float | None:
    """Measured over predicted speed, by the first odd figure. Using less memory counts as faster."""
    name = odd[0]
    if name == MEMORY:
        ratio = basis.room.required / figures[name]
    elif name in basis.bands:
        ratio = as_speed(name, figures[name]) / basis.bands[name].value
    else:
        return None
    return ratio if 1 / _MOST_RATIO < ratio < _MOST_RATIO else None


def _ranked(weighed: list[Weighed], run: Run) -> list[Cause]:
    """A code's weight is the sum over its explanations, and the best of them words it."""
    weighed.sort(key=lambda each: -each.log_weight)
    weights: dict[CauseCode, float] = defaultdict(float)
    best: dict[CauseCode, Weighed] = {}
    for each in weighed:
        weights[each.explanation.code] += math.exp(each.log_weight - weighed[0].log_weight)
        best.setdefault(each.explanation.code, each)
    causes: list[Cause] = []
    settled: set[str] = set()
    for code in sorted(weights, key=lambda code: -weights[code]):
        is_likely = weights[code] >= _LEAST_SHARE * max(weights.values())
        # A run can have two faults, so the best account of each odd figure is always kept.
        if is_likely or not settled.issuperset(best[code].settled):
            causes.append(_cause(run, code, _worded(best[code])))
            settled.update(best[code].settled)
    return causes[:_MOST_CAUSES]


def _worded(weighed: Weighed) -> str:
    """The question, then the figures that support it."""
    explanation, expected, figures = weighed.explanation, weighed.expected, weighed.figures
    if explanation.slowdown:  # its range is a judgement, and too wide to quote
        return explanation.question
    corrected = explanation.corrected or {}
    parts = []
    for name in [name for name in figures if name in corrected or name in weighed.settled][:2]:
        if name == MEMORY:
            want = amount(name, expected.room.required)
        elif band := expected.bands.get(name):
            low, high = sorted(as_speed(name, edge) for edge in (band.low, band.high))
            want = f"{amount(name, as_speed(name, band.value))} ({number(low)} to {number(high)})"
        else:
            continue
        if name in corrected:
            parts.append(f"{LABELS[name]} is {amount(name, figures[name])}, against a predicted {want}")
        else:
            parts.append(f"{LABELS[name]} should be about {want}")
    return f"{explanation.question} Then {'; '.join(parts)}." if parts else explanation.question
