"""Figures of one run that contradict each other, whatever the hardware."""

from collections.abc import Iterator
from typing import NamedTuple

from tokcast.models.check.figures import (
    DECODE,
    END_TO_END,
    LABELS,
    PREFILL,
    TOTAL,
    TTFT,
    Figures,
    amount,
    number,
)
from tokcast.models.resolve.setup import Setup

_SLACK = 1.3  # a mean of rates is not the rate of the means, and tools mix medians with means
# Slots stand idle while a run starts and ends. A serving benchmark's total also holds prefill and queueing,
# so there it is only compared with one sequence.
_LEAST_OF_FULL_BATCH = 0.4
_LEAST_OF_PROMPT_TIME = 0.5
# Of the rate that a request's own times give. In the corpus, 99% of runs reach 0.74 of it.
_LEAST_OF_REQUEST_RATE = 0.6


class Contradiction(NamedTuple):
    names: tuple[str, ...]
    text: str


def miscounts(figures: Figures, recomputed: Figures) -> list[Contradiction]:
    """`recomputed` has the figures that the run's own counts and times give otherwise."""
    return [
        Contradiction(
            (name,),
            f"the figures disagree: {LABELS[name]} is given as {amount(name, figures[name])}, but the run's "
            f"own token count and time make it {amount(name, worked_out)}",
        )
        for name, worked_out in recomputed.items()
    ]


def _batch_total(setup: Setup, figures: Figures) -> Iterator[Contradiction]:
    batch, each, total = setup.work.batch, figures.get(DECODE), figures.get(TOTAL)
    if not (each and total):
        return
    least = each / _SLACK if batch == 1 else _LEAST_OF_FULL_BATCH * batch * each
    if not least * (not setup.engine.rules.interleaves) <= total <= _SLACK * batch * each:
        text = (
            f"a batch of {batch:g} at {amount(DECODE, each)} each makes {amount(TOTAL, batch * each)}, "
            f"but the total is {amount(TOTAL, total)}"
        )
        yield Contradiction((DECODE, TOTAL), text)


def _end_to_end(setup: Setup, figures: Figures) -> Iterator[Contradiction]:
    batch, each, end_to_end = setup.work.batch, figures.get(DECODE), figures.get(END_TO_END)
    decoded = each * batch if each else figures.get(TOTAL)
    if not (end_to_end and decoded):
        return
    if end_to_end > _SLACK * decoded:
        text = (
            f"the end-to-end rate of {amount(END_TO_END, end_to_end)} includes prefill, yet is above the "
            f"{amount(TOTAL, decoded)} of decode alone"
        )
        yield Contradiction((END_TO_END, DECODE if each else TOTAL), text)

    # Little's law. The wall time of an engine that loads on demand may hold the loading too.
    tokens, ttft_ms = setup.request.output_tokens, figures.get(TTFT)
    if each and tokens and ttft_ms and setup.request.batch and not setup.engine.program.loads_on_demand:
        implied_tps = batch * tokens / (ttft_ms / 1e3 + tokens / each)
        if end_to_end < _LEAST_OF_REQUEST_RATE * implied_tps:
            text = (
                f"a batch of {batch:g} at {amount(DECODE, each)} each, after {amount(TTFT, ttft_ms)} for the "
                f"first token, makes {amount(END_TO_END, implied_tps)} end to end, but the run reports "
                f"{amount(END_TO_END, end_to_end)}"
            )
            yield Contradiction((DECODE, END_TO_END), text)


def _first_token(setup: Setup, figures: Figures) -> Iterator[Contradiction]:
    """A long wait may hold loading or queueing, so only a short one contradicts the rate."""
    tokens, prefill, ttft_ms = setup.request.prompt_tokens, figures.get(PREFILL), figures.get(TTFT)
    if tokens and prefill and ttft_ms and setup.work.batch == 1:
        prompt_ms = 1e3 * tokens / prefill
        if ttft_ms < _LEAST_OF_PROMPT_TIME * prompt_ms:
            text = (
                f"{number(tokens)} prompt tokens at {amount(PREFILL, prefill)} take "
                f"{amount(TTFT, prompt_ms)}, but the first token came after {amount(TTFT, ttft_ms)}"
            )
            yield Contradiction((PREFILL, TTFT), text)


def contradictions(setup: Setup, figures: Figures) -> list[Contradiction]:
    return [found for rule in (_batch_total, _end_to_end, _first_token) for found in rule(setup, figures)]
