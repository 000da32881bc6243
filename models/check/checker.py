"""Checks runs in three batched predictions: as declared, as perhaps meant, and under each explanation."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from tokcast.models.check.allowances import allowances
from tokcast.models.check.bands import expect
from tokcast.models.check.causes import add_causes
from tokcast.models.check.figures import DECODE, PREFILL, TOTAL, TTFT, Figures
from tokcast.models.check.judge import judge, unpredicted
from tokcast.models.check.run import Reading, Run
from tokcast.models.check.unsupported import against_engine
from tokcast.models.check.verdict import CheckRequest, CheckResult
from tokcast.models.errors import InputError, Problem, UnknownNameError
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.request import MAX_BATCH, Measured

# An error about one of these means that the catalogue lacks a fact about the device.
_DEVICE_FACTS = ("bandwidth_gbs", "device_memory_gb")


def check(
    predictor: Predictor, request: CheckRequest | Mapping[str, Any] | None = None, /, **fields: Any
) -> CheckResult:
    """Check a `CheckRequest`, a mapping or keyword fields. Raises `InputError`."""
    if not isinstance(request, CheckRequest):
        request = CheckRequest.parse({**(request or {}), **fields})
    elif fields:
        request = CheckRequest.parse({**request.stated(), **fields})
    (result,) = check_many(predictor, [request])
    if isinstance(result, InputError):
        raise result
    return result


def check_many(
    predictor: Predictor, requests: Sequence[CheckRequest], with_causes: bool = True
) -> list[CheckResult | InputError]:
    """Results in order. A bad request gives its error in its place. Causes are most of the cost."""
    results: dict[int, CheckResult | InputError] = {}
    runs: dict[int, Run] = {}
    completed = [_completed(request) for request in requests]
    for index, estimate in enumerate(predictor.estimate_many([request for request, _ in completed])):
        request = requests[index]
        if not (figures := _stated(request.measured)):
            message = f"Give at least one of {', '.join(Measured.model_fields)}."
            results[index] = InputError("measured", message)
        elif isinstance(estimate, Estimate):
            estimate.prediction.assumptions += completed[index][1]
            expected = expect(predictor, estimate, figures)
            at_odds = request.measured.at_odds_with(request.recomputed)
            recomputed = {name: getattr(request.recomputed, name) for name in at_odds}
            runs[index] = Run(estimate, figures, [Reading(expected)] if expected else [], recomputed)
        elif isinstance(estimate, UnknownNameError) or estimate.problems[0].field in _DEVICE_FACTS:
            results[index] = unverifiable(request, _all_unknowns(predictor, request, estimate))
        else:
            results[index] = estimate

    _add_readings(predictor, [run for run in runs.values() if run.outliers()])
    _add_typical(predictor, [run for run in runs.values() if run.estimate.case.setup.request.own_runs])
    judged = {index: judge(run) for index, run in runs.items()}
    if with_causes:
        add_causes(predictor, [(runs[index], result) for index, result in judged.items()])
    results |= {index: against_engine(predictor, runs[index], result) for index, result in judged.items()}
    for index, result in results.items():
        if isinstance(result, CheckResult):
            result.external_id = requests[index].external_id
    return [results[index] for index in range(len(requests))]


def unverifiable(request: CheckRequest, problems: Sequence[Problem]) -> CheckResult:
    """The result for a run whose set-up cannot be predicted."""
    metrics = unpredicted(_stated(request.measured), "unverifiable")
    message = " ".join(_gap(request, problem) for problem in problems)
    return CheckResult("unverifiable", message, [], metrics, None, external_id=request.external_id)


def _gap(request: CheckRequest, problem: Problem) -> str:
    name = problem.field
    if name in ("model", "device", *_DEVICE_FACTS) and getattr(request, name) is None:
        what = problem.message if name in _DEVICE_FACTS else f"The {name} is not stated."
        return f"{what} Give `{name}`."
    return str(problem)


def _stated(measured: Measured) -> Figures:
    return {name: figure for name, figure in vars(measured).items() if figure is not None}


def _completed(request: CheckRequest) -> tuple[CheckRequest, list[str]]:
    """The request with what its figures imply, and the assumptions that say so."""
    figures, notes = _stated(request.measured), []
    if request.batch is None and DECODE in figures and TOTAL in figures:
        batch = round(figures[TOTAL] / figures[DECODE], 1)
        if 1 < batch <= MAX_BATCH:
            request = request.replace(batch=batch)
            notes.append(f"The batch is not stated: the total over each sequence's rate makes it {batch:g}.")
    if request.prompt_tokens == 0 and (PREFILL in figures or TTFT in figures):
        depth = request.depth or 0
        request = request.replace(prompt_tokens=None, depth=depth, decode_depth=request.decode_depth or depth)
        notes.append("A prompt was timed, so `prompt_tokens` of 0 is taken as not stated.")
    # Unmeasured software gets a wider range, which a run must not be able to claim. A day allows for zones.
    if request.as_of and (request.as_of - datetime.date.today()).days > 1:
        notes.append(f"No run can have used the software of {request.as_of}, so `as_of` is ignored.")
        request = request.replace(as_of=None)
    return request, notes


def _all_unknowns(predictor: Predictor, request: CheckRequest, error: InputError) -> list[Problem]:
    """Resolving stops at the first unknown name, and a submitter should hear of them all at once."""
    problems = list(error.problems)
    stand_ins: dict[str, dict[str, Any]] = {
        "model": {"model": None, "params_b": 8.0},
        "device": {"device": None, "bandwidth_gbs": 500.0, "device_memory_gb": 24.0},
    }
    while changes := stand_ins.pop(problems[-1].field, None):
        request = request.replace(**changes)
        try:
            predictor.resolver.resolve(request)
        except UnknownNameError as another:
            problems += another.problems
        except InputError:
            break
    return problems


def _add_readings(predictor: Predictor, runs: Sequence[Run]) -> None:
    pairs = [(run, each) for run in runs for each in allowances(predictor, run.estimate, run.figures)]
    requests = [run.estimate.case.setup.request.replace(**each.changes) for run, each in pairs]
    for (run, allowance), estimate in zip(pairs, predictor.estimate_many(requests), strict=True):
        if isinstance(estimate, Estimate) and (expected := expect(predictor, estimate, run.figures)):
            expected = expected.scaled(allowance.slowdown) if allowance.slowdown else expected
            run.readings.append(Reading(expected, allowance))


def _add_typical(predictor: Predictor, runs: Sequence[Run]) -> None:
    requests = [run.estimate.case.setup.request.replace(own_runs=None) for run in runs]
    for run, estimate in zip(runs, predictor.estimate_many(requests), strict=True):
        run.typical = expect(predictor, estimate, run.figures) if isinstance(estimate, Estimate) else None
