"""Ranks explanations by how well the run is predicted under each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tokcast.models.check.allowances import kv_offload
from tokcast.models.check.bands import IMPOSSIBLE_COST, ODD_COST, Band, Expected, expect
from tokcast.models.check.consistency import contradictions
from tokcast.models.check.explanation import Explanation
from tokcast.models.check.faults import SPILL_QUESTION, faults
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
from tokcast.models.errors import InputError
from tokcast.models.predictor import Estimate, Predictor

_MOST_CAUSES = 4
_LEAST_GAIN = math.log(1.5)  # a cause makes the figures at least this much likelier
_LEAST_SHARE = 0.02  # of the likeliest cause's weight
_ALLOWANCE_COST = 1.5
_MOST_RATIO = 1e4
_WHOLE = ("fits", "tight")
_LEAST_OF_GAP = 0.25  # a cause moves the prediction at least this much of the way to the figure
_INTERVAL_SLACK = 1.25


class _Inquiry(NamedTuple):
    """A run with odd figures. `basis` is the reading of its request that fits them best."""

    run: Run
    result: CheckResult
    odd: list[str]
    basis: Expected | None
    explanations: list[Explanation]


class _Weighed(NamedTuple):
    log_weight: float
    explanation: Explanation
    expected: Expected
    figures: Figures
    settled: list[str]  # the odd figures that it accounts for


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
        base_cost = _cost(basis, inquiry.run.figures) if basis else math.inf
        for explanation in inquiry.explanations:
            figures, expected = explanation.figures(inquiry.run.figures), basis
            if explanation.changes:
                estimate = next(estimates)
                expected = _expect_alternative(predictor, inquiry, explanation, estimate, figures)
            elif basis and explanation.slowdown:
                expected = basis.scaled(explanation.slowdown)
            elif basis and not figures.keys() <= inquiry.run.figures.keys():
                expected = expect(predictor, basis.estimate, figures)
            if expected and (found := _weigh(inquiry, explanation, expected, figures, base_cost)):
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
        question = "Were the weights in another socket's memory (NUMA)?"
        return _cause(run, "numa", f"{question} Well placed, decode should be about {amount(DECODE, tps)}.")
    return None


def _expect_alternative(
    predictor: Predictor,
    inquiry: _Inquiry,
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


def _open(predictor: Predictor, run: Run, result: CheckResult) -> _Inquiry | None:
    if run.miscounts:  # the printed figure was never measured, so nothing else need explain it
        return None
    flagged = [name for name, metric in result.metrics.items() if metric.verdict in FLAGGED]
    if not run.readings:
        return _Inquiry(run, result, flagged, None, list(setups_that_fit(predictor, run.estimate)))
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
    return _Inquiry(run, result, odd, basis, explanations)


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


def _cost(expected: Expected, figures: Figures) -> float:
    clashes = contradictions(expected.estimate.case.setup, figures)
    return expected.total_cost(figures) + ODD_COST * len(clashes)


def _weigh(
    inquiry: _Inquiry, explanation: Explanation, expected: Expected, figures: Figures, base_cost: float
) -> _Weighed | None:
    cost = _cost(expected, figures)
    if cost > base_cost - _LEAST_GAIN * (inquiry.result.verdict in FLAGGED):
        return None
    for name in figures.keys() & (explanation.corrected or {}).keys():
        is_predicted = name == MEMORY or name in expected.bands
        if not (is_predicted and expected.admits(name, figures[name], explanation.slack)):
            return None
    settled = [name for name in inquiry.odd if _settles(inquiry.basis, explanation, expected, figures, name)]
    if not settled or (inquiry.basis is None and cost > IMPOSSIBLE_COST):
        return None
    if inquiry.basis and any(
        _spoils(inquiry.basis, expected, name, figures[name]) for name in figures.keys() - inquiry.odd
    ):
        return None
    may_have_spilled = inquiry.basis is None and inquiry.result.verdict == "suspicious"
    if may_have_spilled and any(name in OUTPUT_RATES and name not in settled for name in inquiry.odd):
        return None  # the spill accounts for the slow output, and this does not
    return _Weighed(math.log(explanation.prior) - cost, explanation, expected, figures, settled)


def _spoils(basis: Expected, expected: Expected, name: str, figure: float) -> bool:
    """Whether a speed that was as predicted is now much too high."""
    if name not in basis.bands or name not in expected.bands or not basis.expects(name, figure):
        return False
    return as_speed(name, figure) > expected.bands[name].high * _INTERVAL_SLACK


def _settles(
    basis: Expected | None, explanation: Explanation, expected: Expected, figures: Figures, name: str
) -> bool:
    if name in (explanation.corrected or ()):
        return True
    figure, is_other_setup = figures[name], explanation.changes or explanation.slowdown
    if not is_other_setup or not expected.admits(name, figure, explanation.slack):
        return False
    if basis and expected.cost(name, figure) >= basis.cost(name, figure):
        return False
    band, before = expected.bands.get(name), basis.bands.get(name) if basis else None
    return band is None or _comes_near(band, before, as_speed(name, figure))


def _comes_near(band: Band, before: Band | None, speed: float) -> bool:
    """A slow tail is long enough to fit anything, so a slow figure has to be near the interval itself."""
    gap = math.log(speed / before.value) if before else 0.0
    if before and gap and math.log(band.value / before.value) / gap < _LEAST_OF_GAP:
        return False
    return band.low / _INTERVAL_SLACK <= speed and (gap > 0 or speed <= band.high * _INTERVAL_SLACK)


def _ranked(weighed: list[_Weighed], run: Run) -> list[Cause]:
    """A code's weight is the sum over its explanations, and the best of them words it."""
    weighed.sort(key=lambda each: -each.log_weight)
    weights: dict[CauseCode, float] = defaultdict(float)
    best: dict[CauseCode, _Weighed] = {}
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


def _worded(weighed: _Weighed) -> str:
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
