"""From a case's times to its speeds, each with its 80% interval and its ceiling."""

import math
from typing import NamedTuple, cast

from tokcast.models.answer import Bottleneck, Duration, Speed
from tokcast.models.resolve.draft import Draft
from tokcast.models.speed.cases import Case
from tokcast.models.speed.ceiling import most_accepted_length
from tokcast.models.speed.doubts import widening
from tokcast.models.speed.intervals import Intervals
from tokcast.models.speed.roofline import DecodeTerms
from tokcast.models.speed.speed_notes import drafting_notes, setup_notes
from tokcast.models.speed.timing import Timing

_ACCEPTED_LENGTH_EXPONENT = 0.7  # format 1's allowance for drafting and verifying
_MOST_OF_CEILING = 0.98


class Speeds(NamedTuple):
    """The defaults are for a model that does not fit."""

    decode_tps: Speed | None = None
    decode_total_tps: Speed | None = None
    prefill_tps: Speed | None = None
    ttft_ms: Duration | None = None
    cold_ttft_ms: Duration | None = None
    bottleneck: Bottleneck | None = None
    e2e_total_tps: float | None = None
    spreads: tuple[float, float, float] = (0.0, 0.0, 0.0)  # decode, prefill, and speculation's log width
    assumptions: tuple[str, ...] = ()


def _flat_gain(case: Case, draft: Draft, intervals: Intervals) -> tuple[float, list[str]]:
    """The speed-up of a predictor in format 1, which does not time speculation."""
    accepted = draft.accepted_length
    speedup = accepted**_ACCEPTED_LENGTH_EXPONENT if accepted else intervals.speculative_speedup
    # A batch already uses the compute that speculation lives on.
    speedup **= 1 / (1 + math.log(case.placement.batch) / 4)
    note = (
        f"Speculative decoding is taken as {speedup:.2f} times plain decode, with a wide interval: "
        "the gain depends on the draft and on the text."
    )
    return speedup, [note]


def bound(case: Case, timing: Timing, intervals: Intervals) -> Speeds:
    work, batch, wider = case.setup.work, case.placement.batch, widening(case.setup)
    decode_spread, prefill_spread = timing.decode_spread * wider, timing.prefill_spread * wider
    draft, speedup, log_width, notes = case.setup.draft, 1.0, 0.0, list[str]()
    if draft and timing.drafting:
        log_width = timing.drafting.log_width
        if intervals.times_drafts:
            notes = drafting_notes(draft, timing.drafting)
        else:
            speedup, notes = _flat_gain(case, draft, intervals)
    notes += setup_notes(case, intervals)

    low, high = intervals.predict_interval("decode", case.group, decode_spread, log_width=log_width)
    ceiling_tps = most_accepted_length(draft) / timing.least_token_s
    each = total = _speed(speedup / timing.token_s, low, high, ceiling_tps)
    if batch != 1:
        total = Speed(*[round(tps * batch, 12) for tps in (each.value, each.low, each.high, each.ceiling)])

    low, high = intervals.predict_interval("prefill", case.prefill_case.group, prefill_spread)
    rate = ttft = cold_ttft = None
    if tokens := work.prompt_tokens:
        rate = _speed(tokens / timing.prompt_s, low, high, tokens / timing.least_prompt_s)
        ttft = cold_ttft = _duration(tokens / rate.value, rate.low / rate.value, rate.high / rate.value)
    if work.depth:
        cold_ttft = _duration(max(timing.cold_prompt_s, ttft.value / 1e3 if ttft else 0), low, high)

    bottleneck = cast(Bottleneck, DecodeTerms._fields[timing.term_s.index(max(timing.term_s))])
    e2e_tps = speedup * batch * max(work.output_tokens, 1) / timing.whole_run_s
    spreads = (decode_spread, prefill_spread, log_width)
    return Speeds(each, total, rate, ttft, cold_ttft, bottleneck, e2e_tps, spreads, tuple(notes))


def five_digits(number: float) -> float:
    return float(f"{number:.5g}")


def _speed(tps: float, low_ratio: float, high_ratio: float, ceiling_tps: float) -> Speed:
    tps = min(tps, _MOST_OF_CEILING * ceiling_tps)
    return Speed(*map(five_digits, (tps, tps * low_ratio, min(tps * high_ratio, ceiling_tps), ceiling_tps)))


def _duration(seconds: float, low_ratio: float, high_ratio: float) -> Duration:
    ms = seconds * 1e3
    return Duration(five_digits(ms), five_digits(ms / high_ratio), five_digits(ms / low_ratio))
