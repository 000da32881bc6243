"""A reply's speeds by the client's clock, for a server that reports no timings."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tokcast.app.bench.connection import Event, Json, count, part, parts

_REASONING = ("reasoning_content", "reasoning")
_LEAST_PIECES_A_TOKEN = 0.8  # under this, a piece holds an unknown number of tokens
_LEAST_BURSTS = 4
_LEAST_GAP_S = 2e-4
_LEAST_SPAN_S = 0.05  # a reply that was held back arrives within about this time


class Usage(NamedTuple):
    prompt: int
    cached: int
    output: int
    reasoning: int  # of the output


class Timing(NamedTuple):
    first_token_s: float
    decode_tps: float


def usage_of(events: Sequence[Event]) -> Usage | None:
    usage = next((found for event in events[::-1] if (found := part(event.body, "usage"))), {})
    prompt, cached = (
        count(usage, "prompt_tokens"),
        count(part(usage, "prompt_tokens_details"), "cached_tokens"),
    )
    # Some servers count reasoning in the total alone.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt)
    reasoning = count(part(usage, "completion_tokens_details"), "reasoning_tokens")
    return Usage(prompt, min(cached, prompt), output, min(reasoning, output)) if prompt else None


def _texts(body: Json) -> Json:
    choice = next(iter(parts(body, "choices")), {})
    return {"text": choice.get("text"), **part(choice, "delta")}


def from_stream(events: Sequence[Event], usage: Usage) -> Timing | None:
    """None where the stream does not show when its tokens were made.

    The rate is of the tokens after the first burst. Those in it, and any reasoning that was not sent, were
    made before it arrived, so their time is taken off the wait for the first token.
    """
    pieces = [(event.at_s, _texts(event.body)) for event in events]
    times = [at_s for at_s, texts in pieces if any(map(texts.get, ("text", "content", *_REASONING)))]
    shows_reasoning = any(texts.get(name) for _, texts in pieces for name in _REASONING)
    is_hidden = not shows_reasoning and len(times) < _LEAST_PIECES_A_TOKEN * usage.output
    shown = usage.output - usage.reasoning * is_hidden
    if len(times) < max(_LEAST_PIECES_A_TOKEN * shown, _LEAST_BURSTS):
        return None
    span_s = times[-1] - times[0]
    least_gap_s = max(span_s / len(times) / 10, _LEAST_GAP_S)
    starts = [index for index, (a, b) in enumerate(pairwise(times), 1) if b - a >= least_gap_s]
    if len(starts) + 1 < _LEAST_BURSTS or span_s < min(_LEAST_SPAN_S, times[0] / 4):
        return None
    later = shown * (1 - starts[0] / len(times))
    decode_tps = later / (times[-1] - times[starts[0] - 1])
    first_token_s = times[0] - (usage.output - later - 1) / decode_tps
    return Timing(first_token_s, decode_tps) if first_token_s > 0 else None


def from_two_replies(one_token_s: float, whole_s: float, tokens: int) -> Timing | None:
    """From a reply of one token and a whole one, to prompts of one length. None if noise hides the gap."""
    if whole_s < 1.1 * one_token_s or tokens < 2:
        return None
    return Timing(one_token_s, (tokens - 1) / (whole_s - one_token_s))
