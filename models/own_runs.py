"""The stage for a request's own runs: complete them, screen them, condition on the rest, and say so."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import orjson

from tokcast.models.answer import OwnRunResult, OwnRuns, Speed
from tokcast.models.artifact import Artifact
from tokcast.models.errors import InputError, within
from tokcast.models.explain import Forecast
from tokcast.models.names import Names
from tokcast.models.own_runs_screen import Screened, disagree, dissent, screen
from tokcast.models.request import Request
from tokcast.models.resolve.own_runs import (
    WholeRun,
    hardware_of,
    inheritance,
    inherited_settings,
    other_device,
    whole_run,
)
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.bounds import Speeds, bound
from tokcast.models.speed.own_runs import Posterior, condition
from tokcast.models.speed.timing import Adjustment, time_cases

Forecaster = Callable[[Sequence[Request]], list[Forecast | InputError]]

_MOST_KEPT = 128
_UNMOVED = 0.005
_TYPICAL = "so this is for a typical machine of its kind"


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
            launch = (setup.engine.name, setup.request.backend)  # the remarks depend on these
            asked[texts[id(runs)], *machine, *launch, *inheritance(setup).items()].append(index)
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
        given = setup.request.own_runs or ()
        runs = tuple(whole_run(run, setup, self._names) for run in given)
        screened, usable = [], {}
        for index, (run, forecast) in enumerate(zip(runs, self._forecast_many(runs), strict=True)):
            if not isinstance(forecast, InputError):
                inherited = inherited_settings(given[index], run, setup.request)
                screened.append(screen(run, forecast, setup, inherited))
                if screened[-1].timed:
                    usable[index] = forecast
            elif device := other_device(run, setup, self._names):  # what it inherited may not suit that
                screened.append(Screened.elsewhere(run.model or "", run.quant or "", device))
            else:
                raise within(f"own_runs.{index}", forecast)
        posterior = condition(self._artifact, [t for each in screened for t in each.timed], self._corrected)
        if disagree(screened):
            informed = self._informed(posterior, list(usable.values()))
            for (index, forecast), (_, speeds) in zip(usable.items(), informed, strict=True):
                screened[index] = dissent(screened[index], forecast._replace(speeds=speeds))
        return _Machine(runs, tuple(each.result for each in screened), _remarks(screened, runs), posterior)

    def _informed(self, posterior: Posterior, running: list[Forecast]) -> list[tuple[Adjustment, Speeds]]:
        artifact, cases = self._artifact, [forecast.case for forecast in running]
        adjustments = posterior.adjustments(cases, [forecast.speeds for forecast in running])
        timings = time_cases(artifact, cases, self._corrected, adjustments)
        return [
            (adjustment, bound(case, timing, artifact.intervals))
            for case, adjustment, timing in zip(cases, adjustments, timings, strict=True)
        ]

    def _adjusted(self, machine: _Machine, forecasts: list[Forecast]) -> list[Forecast]:
        informed = iter(self._informed(machine.posterior, [each for each in forecasts if each.case.runs]))
        used, answers = sum(result.used for result in machine.results), []
        for forecast in forecasts:
            case, before = forecast.case, forecast.speeds
            after = before
            notes = tuple(
                said for text, said in machine.remarks.items() if text not in case.setup.assumptions
            )
            if case.runs:
                adjustment, after = next(informed)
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


def _remarks(screened: Sequence[Screened], runs: Sequence[WholeRun]) -> dict[str, str]:
    """Runs with the same remark share a sentence."""
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, each in enumerate(screened):
        for remark in each.remarks:
            indexes[remark].append(index)
    return {remark: type(remark)(f"{_named(which, runs)}: {remark}") for remark, which in indexes.items()}


def _named(indexes: list[int], runs: Sequence[WholeRun]) -> str:
    """Three or more in a row are a range, unless they have ids of their own to be found by."""
    if all(runs[index].external_id for index in indexes):
        return ", ".join(f"own_runs.{index} (id {runs[index].external_id})" for index in indexes)
    parts = []
    for _, pairs in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
        names = [f"own_runs.{index}" for _, index in pairs]
        parts += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return ", ".join(parts)


def _summary(used: int, given: int, before: Speeds, after: Speeds, adjustment: Adjustment) -> list[str]:
    if not used:
        return [f"No own run could be used, {_TYPICAL}."]
    phases = (
        ("decode", before.decode_tps, after.decode_tps, adjustment.decode_narrowing),
        ("prefill", before.prefill_tps, after.prefill_tps, adjustment.prefill_narrowing),
    )
    moves = {name: _move(old, new, narrowing) for name, old, new, narrowing in phases if old and new}
    if not any(moves.values()):
        return [f"No own run bears on this set-up, {_TYPICAL}. Give one that is more like it."]
    said = "; ".join(
        f"{name} {move or 'is unchanged, because no run bears on it'}" for name, move in moves.items()
    )
    runs = f"{used} of its {given} own runs" if used < given else f"its {used} own runs"
    return [f"This is for the machine itself, from {runs if given > 1 else 'its own run'}: {said}."]


def _move(before: Speed, after: Speed, narrowing: float) -> str | None:
    change = after.value / before.value - 1
    if abs(change) < _UNMOVED and math.isclose(narrowing, 1, abs_tol=_UNMOVED):
        return None
    typical = f"{float(f'{before.value:.3g}'):,.10g} tok/s"
    if abs(change) < _UNMOVED:
        move = f"stays at the typical {typical}"
    else:
        move = f"is {abs(change):.0%} {'above' if change > 0 else 'below'} the typical {typical}"
    return move + ", and is less certain, because the runs disagree" * (narrowing > 1 + _UNMOVED)
