"""What a measured run timed, and the roofline's time for the same thing."""

from tokcast.models.request import Measured
from tokcast.models.speed.cases import Case
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import decode_terms, prefill_s, token_s, whole_run_s
from tokcast.models.speed.terms import FactorValues
from tokcast.models.units import Array, larger

DECODE, PREFILL, WHOLE_RUN = range(3)


def timed_seconds(measured: Measured, case: Case, has_prompt: bool) -> dict[int, float]:
    """By kind of observation. `has_prompt` is for a prompt of stated length that was not cached."""
    work = case.setup.work
    serving = case.traits.platform != "cpu" and case.setup.engine.rules.interleaves
    seconds = {}
    if measured.decode_tps:
        seconds[DECODE] = 1 / measured.decode_tps
    elif measured.decode_total_tps and (work.batch == 1 or not serving):
        seconds[DECODE] = work.batch / measured.decode_total_tps
    elif measured.e2e_total_tps:
        seconds[WHOLE_RUN] = case.placement.batch * max(work.output_tokens, 1) / measured.e2e_total_tps

    if has_prompt:
        # Under load, time to first token holds queueing.
        if measured.ttft_ms and work.batch == 1 and (serving or not measured.prefill_tps):
            seconds[PREFILL] = measured.ttft_ms / 1e3
        elif measured.prefill_tps and (work.batch == 1 or not serving):
            seconds[PREFILL] = work.prompt_tokens / measured.prefill_tps
    return seconds


def log_seconds(kind: int, q: Quantities, f: FactorValues) -> Array:
    import numpy as np

    prompt_s = prefill_s(q, f, q.depth, larger(q.prompt_tokens, 1))
    if kind != PREFILL:
        prompt_s = (token_s if kind == DECODE else whole_run_s)(q, f, decode_terms(q, f), prompt_s)
    result: Array = np.log(prompt_s)
    return result
