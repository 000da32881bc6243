"""A server's step times, from the roofline that times every other answer."""

import math
from dataclasses import dataclass

import numpy as np

from tokcast.models.answer import Duration, Speed
from tokcast.models.explain import Forecast
from tokcast.models.load.schedulers import looks_ahead, scheduler
from tokcast.models.load.server import Server
from tokcast.models.speed.cases import Case
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import (
    Factors,
    accepted_length,
    decode_terms,
    prefill_s,
    shared_prefill_s,
    token_s,
)
from tokcast.models.speed.terms import FactorValues
from tokcast.models.speed.timing import factors_of
from tokcast.models.units import Array

_COUNTS = np.unique(np.round(2 ** np.arange(0, 16.1, 0.5)))  # of sequences, at which steps are timed
_UNHIDDEN_SHARE = 0.5  # of the shortest step; a judgement, which leaves the saturation rate as it is
_LEAST_PROMPT_SHARE = 0.1  # of its time alone, that a prompt adds to steps; as in `shared_prefill_s`


@dataclass(frozen=True)
class Servers:
    """One copy of the model as expected, and with both phases at each end of their 80% intervals."""

    expected: Server
    slow: Server
    fast: Server
    decoded_tokens: int  # in a request's `decode_steps`


def _factors(forecast: Forecast, case: Case) -> FactorValues:
    factors: FactorValues = Factors._make(factors_of(forecast.artifact, case, corrected=False))
    return factors


def _decode(forecast: Forecast) -> Speed:
    assert forecast.decode_tps
    return forecast.decode_tps


def _decode_steps_s(q: Quantities, f: FactorValues, counts: Array, shared_tokens: int) -> Array:
    """A shared prefix's cache is read once in a step, but every sequence still attends to it."""
    shared = shared_tokens / max(q.decode_depth + q.output_tokens / 2, 1)
    batched = q._replace(batch=counts, full_kv_bytes=q.full_kv_bytes * (1 - shared + shared / counts))
    return np.asarray(f.decode * sum(decode_terms(batched, f)))


def _added_s(q: Quantities, f: FactorValues, decoding: Array, chunks: Array) -> tuple[Array, float]:
    """What a prompt adds to steps that pass through the weights anyway, and its time alone."""
    tokens, count = max(q.prompt_tokens, 1), len(decoding)
    # The last entry is the prompt alone. The others leave out attention, which no request shares.
    sizes = np.concatenate((decoding, decoding + chunks, [tokens, tokens]))
    attends = np.arange(len(sizes)) == len(sizes) - 1
    passes = q._replace(full_layers=q.full_layers * attends, window_layers=q.window_layers * attends)
    seconds = np.asarray(prefill_s(passes, f, q.depth, sizes))
    per_token_s = (seconds[count:-2] - seconds[:count]) / chunks
    return per_token_s * tokens + seconds[-1] - seconds[-2], float(seconds[-1])


def _with_economies(prompts: Array, step_s: Array, prompt_s: Array, most_prompts: float) -> Array:
    """A fuller step always costs less a request, since only a part of its fixed cost hides behind prompts.

    The two phases' factors are fitted apart, so by themselves they could hide more than the step.
    """
    prompts = np.minimum(prompts, most_prompts)
    fixed_s = _UNHIDDEN_SHARE * step_s[0]
    varying_s = np.maximum.accumulate((prompt_s + (step_s - fixed_s) / prompts)[::-1])[::-1]
    return np.asarray(varying_s - (step_s - fixed_s) / prompts)


def servers(alone: Forecast, full: Forecast, slots: int, shared_tokens: int = 0) -> Servers:
    """`alone` is for one request, and `full` for as many as run at once.

    The roofline gives the shape between them. Their own figures, which hold any correction by the trees or by
    own runs, set its level and its intervals.
    """
    case, setup = full.case, full.case.setup
    q, f = case.quantities, _factors(full, case)
    prompt_q = case.prefill_case.quantities
    prompt_f = _factors(full, case.uploaded) if case.uploaded else f
    counts = np.append(_COUNTS[slots > _COUNTS], slots)
    tokens, decoded = max(setup.work.prompt_tokens, 1), max(setup.work.output_tokens - 1, 1)
    decode_steps = decoded / float(accepted_length(q, f))
    step_tokens = max(setup.ubatch, scheduler(setup).least_step_tokens, slots + 1)

    chunks = np.minimum(tokens * np.maximum(counts / decode_steps, 1), step_tokens - counts)
    added_s, roofline_s = _added_s(prompt_q, prompt_f, counts, chunks)
    ttft = full.speeds.ttft_ms or Duration(*[roofline_s * 1e3] * 3)
    ttft_s = ttft.value / 1e3

    def between(at_one: float, at_full: float) -> Array:
        return np.asarray(at_one * (at_full / at_one) ** (np.log(counts) / math.log(max(slots, 2))))

    def level(forecast: Forecast) -> float:
        own = forecast.case.quantities
        own_f = f if forecast.case.traits == case.traits else _factors(forecast, forecast.case)
        return 1 / float(_decode(forecast).value * token_s(own, own_f, decode_terms(own, own_f), ttft_s))

    step_s = _decode_steps_s(q, f, counts, shared_tokens) * between(level(alone), level(full))
    step_s = np.maximum.accumulate(step_s)

    # A prompt's fixed costs hold up no other request, as in `shared_prefill_s`. A decode step hides a part.
    scale, prompt_steps = ttft_s / roofline_s, math.ceil(tokens / step_tokens)
    fixed_s = ttft_s - scale * float(shared_prefill_s(prompt_q, prompt_f, roofline_s))
    unhidden_s = max(ttft_s - prompt_steps * step_s[0] - scale * added_s[0], 0)
    front_s = min(max(unhidden_s, scale * float(prompt_f.prefill * prompt_f.request_s)), fixed_s)
    alone_s = ttft_s - front_s
    idle_step_s = min(step_s[0], (1 - _LEAST_PROMPT_SHARE) * alone_s / prompt_steps)
    # A step with a prompt is no shorter than that prompt's pass alone.
    least_s = np.maximum(alone_s - prompt_steps * step_s, _LEAST_PROMPT_SHARE * alone_s)
    prompt_s = np.clip(added_s * scale, least_s / np.maximum(chunks / tokens, 1), alone_s)
    prompt_s = _with_economies(counts / (decode_steps + prompt_steps), step_s, prompt_s, step_tokens / tokens)
    expected = Server(
        slots=slots,
        step_tokens=step_tokens,
        prompt_tokens=tokens,
        decode_steps=decode_steps,
        sequences=np.append(0, counts),
        step_s=np.append(idle_step_s, step_s),
        prompt_s=np.append(alone_s - prompt_steps * idle_step_s, prompt_s),
        front_s=float(front_s),
        looks_ahead=looks_ahead(setup),
    )

    def at_end(end: str, ttft_ms: float) -> Server:
        ratios = [speed.value / getattr(speed, end) for speed in (_decode(alone), _decode(full))]
        return expected.slowed(np.append(1, between(*ratios)), ttft_ms / ttft.value)

    return Servers(expected, at_end("low", ttft.high), at_end("high", ttft.low), decoded)
