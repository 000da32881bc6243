"""Which figures of an own run may be learned from, and why the others are set aside."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tokcast.models.answer import Caveat, OwnRunResult, Speed
from tokcast.models.explain import Forecast
from tokcast.models.request import OwnRun
from tokcast.models.resolve.own_runs import other_machine
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.own_runs import Timed
from tokcast.models.speed.timed import DECODE, PREFILL, WHOLE_RUN, timed_seconds

# Measured over predicted speed, past which a run more probably went wrong than shows its machine.
_LIMITS = {DECODE: (1 / 3.5, 2.5), WHOLE_RUN: (1 / 3.5, 2.5), PREFILL: (1 / 5, 3.5)}
_LEAST_INTERVALS = 3.0  # the limits are at least this many times as far out as the interval's ends
_MOST_LIMIT = 8.0
_DISSENT = 1.3  # a run this many times off what all the runs give has been outvoted
_LABELS = {DECODE: "Decode", WHOLE_RUN: "The end-to-end rate", PREFILL: "Prefill"}
_CAUSES = {
    (False, False): "as after a fallback to the CPU, a spill out of memory or a wrong unit",
    (False, True): "as with a batch's total, unstated speculation or a wrong unit",
    (True, False): "as after a fallback to the CPU, or with loading or queueing in the time",
    (True, True): "as with a cached prompt or a wrong unit",
}


class Screened(NamedTuple):
    result: OwnRunResult
    timed: list[Timed]
    remarks: list[str]

    @classmethod
    def refused(cls, model: str, quant: str, reason: str) -> "Screened":
        note = f"The run is set aside, because {reason}."
        return cls(OwnRunResult(model, quant, False, None, None, (note,)), [], [Caveat(note)])

    @classmethod
    def elsewhere(cls, model: str, quant: str, part: str) -> "Screened":
        return cls.refused(model, quant, f"the {part} is not named as part of this machine")


def screen(run: OwnRun, forecast: Forecast, question: Setup, inherited: Sequence[str] = ()) -> Screened:
    """`forecast` is what a typical machine would have measured. `inherited` names the request's settings."""
    case, measured = forecast.case, run.measured
    names = forecast.resolved.model_name, forecast.resolved.quant
    if part := other_machine(case.setup, question):
        return Screened.elsewhere(*names, part)
    if not case.holds_weights:
        return Screened.refused(*names, "its model does not fit in memory as the run states it")
    if run.kv_offload is False and case.setup.on_cards:
        return Screened.refused(*names, "its cache was in host RAM, which tokcast does not predict")
    if miscounted := measured.at_odds_with(run.recomputed):
        return Screened.refused(
            *names, f"its `{miscounted[0]}` is not what its own token count and time give"
        )

    # A rate depends little on the prompt's length, and a time is nothing without it.
    has_prompt = bool(case.setup.work.prompt_tokens and (run.prompt_tokens or measured.prefill_tps))
    figures = measured if run.prompt_tokens else measured.replace(ttft_ms=None)
    seconds = timed_seconds(figures, case, has_prompt)
    timed, ratios, set_aside = [], {}, _unreadable(run, seconds, has_prompt)
    for kind, taken_s in seconds.items():
        tps, typical = _speeds(kind, taken_s, forecast)
        ratios[kind == PREFILL] = float(f"{tps / typical.value:.4g}")
        if reason := _objection(kind, tps, typical, forecast):
            set_aside.append(f"{_LABELS[kind]} at {_number(tps)} tok/s is set aside, because {reason}.")
        else:
            timed.append(Timed(case.prefill_case if kind == PREFILL else case, kind, math.log(taken_s)))
    result = OwnRunResult(*names, bool(timed), ratios.get(False), ratios.get(True), tuple(set_aside))
    guesses = _guesses(run, forecast, timed) + _launch_guesses(run, case.setup, question, inherited)
    return Screened(result, timed, [*map(Caveat, set_aside), *(guesses if seconds else ())])


def disagree(screened: Sequence[Screened]) -> bool:
    """Whether some run may have been outvoted."""
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for each in screened:
        for is_prefill in {figure.kind == PREFILL for figure in each.timed}:
            if ratio := each.result.prefill_ratio if is_prefill else each.result.decode_ratio:
                ratios[is_prefill].append(ratio)
    return any(max(found) > _DISSENT * min(found) for found in ratios.values() if found)


def dissent(run: Screened, informed: Forecast) -> Screened:
    """Warns of its figures that are far from `informed`, which is its set-up given all the runs."""
    remarks = list(run.remarks)
    for figure in run.timed:
        tps, agreed = _speeds(figure.kind, math.exp(figure.log_seconds), informed)
        if not 1 / _DISSENT <= tps / agreed.value <= _DISSENT:
            remarks.append(
                Caveat(
                    f"{_LABELS[figure.kind]} at {_number(tps)} tok/s is far from the {_number(agreed.value)} "
                    "tok/s that all the runs together give for its set-up. Check it, or measure it again."
                )
            )
    return run._replace(remarks=remarks)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e10 else f"{value:.3g}"


def _unreadable(run: OwnRun, seconds: dict[int, float], has_prompt: bool) -> list[str]:
    measured, notes = run.measured, []
    if measured.decode_total_tps and not seconds.keys() - {PREFILL}:
        notes.append(
            "The batch's total is set aside, because a server's total may include prefill. "
            "Give `decode_tps`, or call it `e2e_total_tps`."
        )
    if (measured.prefill_tps or measured.ttft_ms) and PREFILL not in seconds:
        why = "under load it holds queueing" if has_prompt else "it needs `prompt_tokens`"
        notes.append(f"The prompt's figure is set aside, because {why}.")
    return notes if notes or seconds else ["The run is set aside, because it reports no speed."]


def _speeds(kind: int, seconds: float, forecast: Forecast) -> tuple[float, Speed]:
    """The measured and the typical speed."""
    speeds, case = forecast.speeds, forecast.case
    each, total, work = speeds.decode_tps, speeds.decode_total_tps, case.setup.work
    assert each
    if kind == DECODE:
        return 1 / seconds, each
    if kind == PREFILL:
        assert speeds.prefill_tps
        return work.prompt_tokens / seconds, speeds.prefill_tps
    assert total
    assert speeds.e2e_total_tps
    ends = (speeds.e2e_total_tps * end / each.value for end in (each.value, each.low, each.high))
    tokens = case.placement.batch * max(work.output_tokens, 1)
    return tokens / seconds, Speed(next(ends), next(ends), next(ends), total.ceiling)


def _objection(kind: int, tps: float, typical: Speed, forecast: Forecast) -> str | None:
    if tps > typical.ceiling:
        return f"it is past the ceiling of {_number(typical.ceiling)} tok/s for its set-up"
    if kind != PREFILL and forecast.case.setup.speculative and not forecast.artifact.intervals.times_drafts:
        return "this predictor is too old to learn from speculative runs"
    ratio, (least, most) = tps / typical.value, _LIMITS[kind]
    least = max(min(least, (typical.low / typical.value) ** _LEAST_INTERVALS), 1 / _MOST_LIMIT)
    most = min(max(most, (typical.high / typical.value) ** _LEAST_INTERVALS), _MOST_LIMIT)
    if least <= ratio <= most:
        return None
    cause = _CAUSES[kind == PREFILL, ratio > 1]
    return f"it is {_number(ratio)} times the typical {_number(typical.value)} tok/s, {cause}"


def _guesses(run: OwnRun, forecast: Forecast, timed: list[Timed]) -> list[str]:
    """Those that change what the run is compared with."""
    setup = forecast.case.setup
    guesses: list[str] = [note for note in setup.assumptions if isinstance(note, Caveat)]
    if not (run.quant or run.bpw or run.model_bytes or setup.quant_in_name):
        guesses.append(f"The quant is not stated, and is taken as {setup.weights.quant.name}.")
    if not run.prompt_tokens and any(each.kind == PREFILL for each in timed):
        guesses.append(f"The prompt is taken as {setup.work.prompt_tokens:,} tokens.")
    if setup.work.fills_context and setup.work.depth:
        guesses.append("The context is taken as full. Give `depth` if it was not.")
    if forecast.case.traits.offload and run.gpu_layers is None and run.cpu_moe_layers is None:
        guesses.append("The model does not fit on the devices, so the run is taken as offloaded.")
    return guesses


def _launch_guesses(run: OwnRun, setup: Setup, question: Setup, inherited: Sequence[str]) -> list[str]:
    guesses = []
    if not run.engine and setup.engine.name != question.engine.name:
        guesses.append(f"The engine is not stated, and is taken as {setup.engine.name}.")
    if inherited:
        names = " and ".join(f"`{name}`" for name in inherited)
        guesses.append(
            f"The request's {names} {'is' if len(inherited) == 1 else 'are'} taken to hold for the run too. "
            "If it was measured otherwise, state that in the run."
        )
    return guesses
