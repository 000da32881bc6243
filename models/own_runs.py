"""The stage for a request's own runs: complete them, screen them, condition on the rest, and say so."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import orjson

from tokcast.models.answer import OwnRunResult, OwnRuns, Speed
from tokcast.models.artifact import Artifact
from tokcast.models.errors import InputError, within
from tokcast.models.explain import Forecast
from tokcast.models.names import Names
from tokcast.models.own_runs_screen import Screened, screen
from tokcast.models.request import Request
from tokcast.models.resolve.own_runs import WholeRun, hardware_of, inheritance, other_device, whole_run
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.bounds import Speeds, bound
from tokcast.models.speed.own_runs import Posterior, condition
from tokcast.models.speed.timing import Adjustment, time_cases

Forecaster = Callable[[Sequence[Request]], list[Forecast | InputError]]

_MOST_KEPT = 128
_UNMOVED = 0.005


class _Machine(NamedTuple):
    """What one list of runs says of one machine."""

    runs: tuple[WholeRun, ...]
    results: tuple[OwnRunResult, ...]
    remarks: dict[str, str]  # each as it is said, by its text without the runs' names
    posterior: Posterior


class Conditioner:
    """Keeps recent machines, so that a search conditions once. Threads that race only repeat some work."""

    def __init__(self, artifact: Artifact, names: Names, forecast_many: Forecaster, corrected: bool) -> None:
        self._artifact, self._names, self._corrected = artifact, names, corrected
        self._forecast_many = forecast_many
        self._kept: dict[Hashable, _Machine] = {}

    def apply(self, forecasts: Sequence[Forecast]) -> list[Forecast | InputError]:
        """Forecasts that ignore their requests' own runs, to ones that use them."""
        results: list[Forecast | InputError] = list(forecasts)
        asked: dict[Hashable, list[int]] = defaultdict(list)
        texts: dict[int, bytes] = {}
        for index, forecast in enumerate(forecasts):
            setup = forecast.case.setup
            runs = setup.request.own_runs or ()
            if id(runs) not in texts:
                texts[id(runs)] = orjson.dumps([(type(run).__name__, run.model_dump_json()) for run in runs])
            machine = (hardware_of(setup), setup.rig.count, setup.backend == "cpu")
            asked[texts[id(runs)], *machine, *inheritance(setup).items()].append(index)
        for key, indexes in asked.items():
            chosen = [forecasts[index] for index in indexes]
            try:
                answers: Sequence[Forecast | InputError] = self._adjusted(
                    self._machine(key, chosen[0]), chosen
                )
            except InputError as error:
                answers = [error.with_traceback(None)] * len(indexes)
            for index, answer in zip(indexes, answers, strict=True):
                results[index] = answer
        return results

    def _machine(self, key: Hashable, question: Forecast) -> _Machine:
        if (machine := self._kept.get(key)) is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            machine = self._kept[key] = self._learn(question.case.setup)
        return machine

    def _learn(self, setup: Setup) -> _Machine:
        runs = tuple(whole_run(run, setup, self._names) for run in setup.request.own_runs or ())
        screened = []
        for index, (run, forecast) in enumerate(zip(runs, self._forecast_many(runs), strict=True)):
            if not isinstance(forecast, InputError):
                screened.append(screen(run, forecast, setup))
            elif device := other_device(run, setup, self._names):  # what it inherited may not suit that
                screened.append(Screened.elsewhere(run.model or "", run.quant or "", device))
            else:
                raise within(f"own_runs.{index}", forecast)
        posterior = condition(self._artifact, [t for each in screened for t in each.timed], self._corrected)
        return _Machine(runs, tuple(each.result for each in screened), _remarks(screened), posterior)

    def _adjusted(self, machine: _Machine, forecasts: list[Forecast]) -> list[Forecast]:
        artifact, running = self._artifact, [forecast for forecast in forecasts if forecast.case.runs]
        cases = [forecast.case for forecast in running]
        adjustments = machine.posterior.adjustments(cases, [forecast.speeds for forecast in running])
        timed = iter(zip(adjustments, time_cases(artifact, cases, self._corrected, adjustments), strict=True))
        used, answers = sum(result.used for result in machine.results), []
        for forecast in forecasts:
            case, before = forecast.case, forecast.speeds
            after = before
            notes = tuple(
                said for text, said in machine.remarks.items() if text not in case.setup.assumptions
            )
            if case.runs:
                adjustment, timing = next(timed)
                after = bound(case, timing, artifact.intervals)
                notes = (*_summary(used, len(machine.runs), before, after, adjustment), *notes)
            ratios = (
                _ratio(after.decode_tps, before.decode_tps),
                _ratio(after.prefill_tps, before.prefill_tps),
            )
            setup = replace(case.setup, request=case.setup.request.replace(own_runs=machine.runs))
            answers.append(
                forecast._replace(
                    case=case._replace(setup=setup),
                    speeds=after._replace(assumptions=(*after.assumptions, *notes)),
                    own_runs=OwnRuns(used, *ratios, machine.results),
                )
            )
        return answers


def _ratio(after: Speed | None, before: Speed | None) -> float | None:
    return round(after.value / before.value, 4) if after and before else None


def _remarks(screened: Sequence[Screened]) -> dict[str, str]:
    """Runs with the same remark share a sentence."""
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, each in enumerate(screened):
        for remark in each.remarks:
            indexes[remark].append(index)
    return {
        remark: type(remark)(f"{', '.join(f'own_runs.{index}' for index in which)}: {remark}")
        for remark, which in indexes.items()
    }


def _summary(used: int, given: int, before: Speeds, after: Speeds, adjustment: Adjustment) -> list[str]:
    if not used:
        return ["No own run could be used, so this is for a typical machine of its kind."]
    phases = (
        ("decode", before.decode_tps, after.decode_tps, adjustment.decode_narrowing),
        ("prefill", before.prefill_tps, after.prefill_tps, adjustment.prefill_narrowing),
    )
    moves = [_move(name, old, new, narrowing) for name, old, new, narrowing in phases if old and new]
    runs = f"{used} of its {given} own runs" if used < given else f"its {used} own runs"
    return [
        f"This is for the machine itself, from {runs if given > 1 else 'its own run'}: {'; '.join(moves)}."
    ]


def _move(phase: str, before: Speed, after: Speed, narrowing: float) -> str:
    change = after.value / before.value - 1
    if abs(change) < _UNMOVED and math.isclose(narrowing, 1, abs_tol=_UNMOVED):
        return f"{phase} is unchanged, because no run bears on it"
    typical = f"{float(f'{before.value:.3g}'):,.10g} tok/s"
    if abs(change) < _UNMOVED:
        move = f"{phase} stays at the typical {typical}"
    else:
        move = f"{phase} is {abs(change):.0%} {'above' if change > 0 else 'below'} the typical {typical}"
    return move + ", and is less certain, because the runs disagree" * (narrowing > 1 + _UNMOVED)
