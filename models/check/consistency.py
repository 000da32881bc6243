"""Figures of one run that contradict each other, whatever the hardware."""

from typing import NamedTuple

from tokcast.models.check.figures import DECODE, END_TO_END, PREFILL, TOTAL, TTFT, Figures, amount, number
from tokcast.models.resolve.setup import Setup

_SLACK = 1.3  # a mean of rates is not the rate of the means, and tools mix medians with means
# Slots stand idle while a run starts and ends. A serving benchmark's total also holds prefill and queueing,
# so there it is only compared with one sequence.
_LEAST_OF_FULL_BATCH = 0.4
_LEAST_OF_PROMPT_TIME = 0.5


class Contradiction(NamedTuple):
    names: tuple[str, str]
    text: str


def contradictions(setup: Setup, figures: Figures) -> list[Contradiction]:
    found = []
    batch, each, total = setup.work.batch, figures.get(DECODE), figures.get(TOTAL)
    if each and total:
        least = each / _SLACK if batch == 1 else _LEAST_OF_FULL_BATCH * batch * each
        if setup.engine.rules.interleaves:
            least = 0.0
        if not least <= total <= _SLACK * batch * each:
            text = (
                f"a batch of {batch:g} at {amount(DECODE, each)} each makes {amount(TOTAL, batch * each)}, "
                f"but the total is {amount(TOTAL, total)}"
            )
            found.append(Contradiction((DECODE, TOTAL), text))

    end_to_end, decoded = figures.get(END_TO_END), each * batch if each else total
    if end_to_end and decoded and end_to_end > _SLACK * decoded:
        text = (
            f"the end-to-end rate of {amount(END_TO_END, end_to_end)} includes prefill, yet is above the "
            f"{amount(TOTAL, decoded)} of decode alone"
        )
        found.append(Contradiction((END_TO_END, DECODE if each else TOTAL), text))

    # A long wait may hold loading or queueing, so only a short one contradicts the rate.
    tokens, prefill, ttft_ms = setup.request.prompt_tokens, figures.get(PREFILL), figures.get(TTFT)
    if tokens and prefill and ttft_ms and batch == 1:
        prompt_ms = 1e3 * tokens / prefill
        if ttft_ms < _LEAST_OF_PROMPT_TIME * prompt_ms:
            text = (
                f"{number(tokens)} prompt tokens at {amount(PREFILL, prefill)} take "
                f"{amount(TTFT, prompt_ms)}, but the first token came after {amount(TTFT, ttft_ms)}"
            )
            found.append(Contradiction((PREFILL, TTFT), text))
    return found
