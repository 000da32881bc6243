"""Explanations in which the set-up is as declared, and a figure was reported wrongly."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tokcast.models.check.bands import Expected
from tokcast.models.check.explanation import SLACK, Explanation
from tokcast.models.check.figures import (
    DECODE,
    END_TO_END,
    MEMORY,
    OUTPUT_RATES,
    PREFILL,
    RATES,
    TOTAL,
    TTFT,
    Figures,
    amount,
    as_speed,
    listed,
    number,
)
from tokcast.models.units import GIB


class _Slip(NamedTuple):
    names: tuple[str, ...]
    undo: Callable[[float], float]
    prior: float
    question: str  # with a place for the figures' names
    slack: float = SLACK  # none for a slip so small that it would bring any figure near


_LEAST_UNIT_GAIN = 1.5  # with so many units to try, one often fits a little better by chance
_PARTIAL_SLIP_ODDS = 0.4  # whoever mistakes a unit usually does so in every column
_TIMED = (*RATES, TTFT)
_SLIPS = (
    _Slip(RATES, lambda x: 1e3 / x, 0.04, "Is {} in milliseconds a token, not tokens a second?"),
    _Slip(RATES, lambda x: 1 / x, 0.01, "Is {} in seconds a token, not tokens a second?"),
    _Slip(RATES, lambda x: x / 60, 0.01, "Is {} in tokens a minute?"),
    _Slip(RATES, lambda x: x * 1e3, 0.02, "Is {} in tokens a millisecond, or cut at a thousands separator?"),
    _Slip(RATES, lambda x: x / 1e3, 0.02, "Was {} worked out with seconds taken for milliseconds?"),
    _Slip(RATES, lambda x: x * 1e6, 0.005, "Was {} worked out with microseconds taken for seconds?"),
    _Slip(RATES, lambda x: x * 1e9, 0.005, "Was {} worked out with nanoseconds taken for seconds?"),
    _Slip(_TIMED, lambda x: x / 10, 0.004, "Has {} lost its decimal separator?", 1.0),
    _Slip(_TIMED, lambda x: x / 100, 0.008, "Has {} lost its decimal separator?"),
    _Slip((TTFT,), lambda x: x * 1e3, 0.05, "Is {} in seconds, not milliseconds?"),
    _Slip((TTFT,), lambda x: x / 1e3, 0.02, "Is {} in microseconds, not milliseconds?"),
    _Slip((TTFT,), lambda x: x / 1e6, 0.02, "Is {} in nanoseconds, as Ollama reports it?"),
    _Slip((MEMORY,), lambda x: x / 1024, 0.05, "Is {} in MiB, not GiB?"),
    _Slip((MEMORY,), lambda x: x / GIB, 0.02, "Is {} in bytes, not GiB?"),
    _Slip((MEMORY,), lambda x: x * 1024, 0.002, "Was {} divided by 1,024 once too often?"),
)


def _unit_errors(expected: Expected, figures: Figures, outliers: list[str]) -> Iterator[Explanation]:
    for slip in _SLIPS:
        corrected: dict[str, float | None] = {}
        for name in slip.names:
            if name in outliers:
                meant = slip.undo(figures[name])
                gain = expected.cost(name, figures[name]) - expected.cost(name, meant)
                if gain > _LEAST_UNIT_GAIN and expected.admits(name, meant, slip.slack):
                    corrected[name] = meant
        if corrected:
            question = slip.question.format(listed(corrected))
            is_partial = any(name in figures and name not in corrected for name in slip.names)
            prior = slip.prior * (_PARTIAL_SLIP_ODDS if is_partial else 1)
            yield Explanation("unit_error", prior, question, None, corrected)


def _swaps(figures: Figures, batch: float) -> Iterator[Explanation]:
    def swapped(prior: float, question: str, a: str, b: str) -> Explanation:
        return Explanation("swapped_metrics", prior, question, None, {a: figures.get(b), b: figures[a]})

    outputs = [name for name in OUTPUT_RATES if name in figures]
    if outputs and PREFILL in figures:
        for name in outputs:
            yield swapped(0.08, "Are decode and prefill in each other's columns?", name, PREFILL)
    elif outputs:
        yield swapped(0.04, "Is this the prompt-processing rate, entered as decode?", outputs[0], PREFILL)
    elif PREFILL in figures:
        yield swapped(0.04, "Is this the decode rate, entered as prefill?", PREFILL, DECODE)
    if batch > 1 and DECODE in figures and TOTAL in figures:
        question = "Are each sequence's rate and the batch's total in each other's columns?"
        yield swapped(0.08, question, DECODE, TOTAL)


def _totals(expected: Expected, figures: Figures) -> Iterator[Explanation]:
    work = expected.estimate.case.setup.work
    if work.batch > 1:
        if DECODE in figures:
            question = f"Is the decode rate the total over all {work.batch:g} sequences, not each one's?"
            yield Explanation("batch_total", 0.4, question, None, {DECODE: figures[DECODE] / work.batch})
        if totals := {name: figures[name] * work.batch for name in (TOTAL, END_TO_END) if name in figures}:
            question = f"Is {listed(totals)} one sequence's rate, not the sum over all {work.batch:g}?"
            yield Explanation("batch_total", 0.1, question, None, {**totals})
    if work.prompt_tokens and work.output_tokens:
        share = work.output_tokens / (work.prompt_tokens + work.output_tokens)
        if totals := {name: figures[name] * share for name in (TOTAL, END_TO_END) if name in figures}:
            question = f"Does {listed(totals)} count the prompt's tokens as well as the output's?"
            yield Explanation("batch_total", 0.04, question, None, {**totals})


def _cached_prompt(expected: Expected, figures: Figures) -> Iterator[Explanation]:
    bands, tokens = expected.bands, expected.estimate.case.setup.request.prompt_tokens
    timed = [name for name in (PREFILL, TTFT) if name in figures and name in bands]
    quick = [name for name in timed if as_speed(name, figures[name]) > bands[name].high]
    if not quick:
        return
    name = quick[-1]
    speedup = as_speed(name, figures[name]) / bands[name].value
    support = f"Reading all of it should give about {amount(name, as_speed(name, bands[name].value))}"
    if tokens:
        fresh = max(math.floor(tokens / speedup), 1)
        reported = amount(name, figures[name])
        support += f", and the reported {reported} leaves time for about {number(fresh)}"
        support += f" of its {number(tokens)} tokens"
    question = f"Was the prompt already cached, from a warm-up or an earlier run? {support}."
    # Any share of a prompt may be cached, so this fits every quick figure, and is priced accordingly.
    yield Explanation("prompt_cache", 0.02, question, None, dict.fromkeys(quick))


def misreports(expected: Expected, figures: Figures, outliers: list[str]) -> Iterator[Explanation]:
    yield from _unit_errors(expected, figures, outliers)
    yield from _swaps(figures, expected.estimate.case.setup.work.batch)
    yield from _totals(expected, figures)
    yield from _cached_prompt(expected, figures)
