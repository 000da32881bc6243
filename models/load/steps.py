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
from tokcast.models.speed.terms import FactorValues, touched_share
from tokcast.models.speed.timing import factors_of
from tokcast.models.units import Array

_COUNTS = np.unique(np.round(2 ** np.arange(0, 16.1, 0.5)))  # of sequences, at which steps are timed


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


def _added_s(q: Quantities, f: FactorValues, beside: Array) -> Array:
    """What a prompt adds to steps with `beside` other tokens, which read the weights that they touch."""
    if q.layer_share == q.expert_share == 1:  # weights on the host are uploaded for the prompt alone
        unread = 1 - touched_share(q, f, beside)
        q = q._replace(head_bytes=0.0, layer_bytes=0.0, expert_bytes=q.expert_bytes * unread)
    return shared_prefill_s(q, f, prefill_s(q, f, q.depth, max(q.prompt_tokens, 1))) + 0 * beside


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

    roofline_s = float(prefill_s(prompt_q, prompt_f, prompt_q.depth, tokens))
    ttft_s = full.speeds.ttft_ms.value / 1e3 if full.speeds.ttft_ms else roofline_s
    ttft = alone.speeds.ttft_ms or Duration(1, 1, 1)  # for its interval

    def between(at_one: float, at_full: float) -> Array:
        return np.asarray(at_one * (at_full / at_one) ** (np.log(counts) / math.log(max(slots, 2))))

    def level(forecast: Forecast) -> float:
        own = forecast.case.quantities
        own_f = f if forecast.case.traits == case.traits else _factors(forecast, forecast.case)
        return 1 / float(_decode(forecast).value * token_s(own, own_f, decode_terms(own, own_f), ttft_s))

    step_s = _decode_steps_s(q, f, counts, shared_tokens) * between(level(alone), level(full))
    step_s = np.maximum.accumulate(step_s)

    scale, prompt_steps = ttft_s / roofline_s, math.ceil(tokens / step_tokens)
    prompt_s = scale * _added_s(prompt_q, prompt_f, counts)
    # The rest of a lone prompt's time is its own steps, and fixed costs that hold up no other request.
    least_front_s = scale * float(prompt_f.prefill * prompt_f.request_s)
    rest_s = max(ttft_s - prompt_s[0] - least_front_s, 0)
    idle_step_s = min(step_s[0], rest_s / prompt_steps)
    expected = Server(
        slots=slots,
        step_tokens=step_tokens,
        prompt_tokens=tokens,
        decode_steps=decode_steps,
        sequences=np.append(0, counts),
        step_s=np.append(idle_step_s, step_s),
        prompt_s=np.append(prompt_s[0], prompt_s),
        front_s=float(ttft_s - prompt_s[0] - prompt_steps * idle_step_s),
        looks_ahead=looks_ahead(setup),
    )

    def at_end(end: str, ttft_ms: float) -> Server:
        ratios = [speed.value / getattr(speed, end) for speed in (_decode(alone), _decode(full))]
        return expected.slowed(np.append(1, between(*ratios)), ttft_ms / ttft.value)

    return Servers(expected, at_end("low", ttft.high), at_end("high", ttft.low), decoded)
