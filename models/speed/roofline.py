"""Adds up the terms of `decode.py` and `prefill.py` into the time of a token, a prompt and a whole run."""

from collections import namedtuple
from typing import Any, NamedTuple, cast

from tokcast._released import FACTOR_ORDER
from tokcast.models.speed import decode, prefill  # noqa: F401  (importing them declares their terms)
from tokcast.models.speed import terms as declared
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.terms import PRIORS, FactorValues, Prompt, blend, declare_factors, touched_share
from tokcast.models.units import Num, larger, smaller

# These act on a whole phase, and not on one term.
declare_factors("decode", decode=1.0, stall=0.7, eager_layer_s=4e-4, hit_odds=3.0, accepted=1.0)
declare_factors("prefill", prefill=1.0, pipeline=0.5)

_PRIORS = dict.fromkeys(FACTOR_ORDER.split()) | PRIORS["decode"] | PRIORS["prefill"]
# A value for every declared factor. The defaults are the priors.
Factors = cast(Any, namedtuple("Factors", _PRIORS, defaults=_PRIORS.values()))


class DecodeTerms(NamedTuple):
    """Seconds of one step, by what bounds them. The names are the bottlenecks that answers give."""

    memory_bandwidth: Num
    compute: Num
    overhead: Num
    interconnect: Num
    host_memory: Num


def decode_terms(q: Quantities, f: FactorValues) -> DecodeTerms:
    """One step for the whole batch, without others' prefill."""
    totals: dict[str, Num] = dict.fromkeys(DecodeTerms._fields, 0.0)
    for term in declared.DECODE_TERMS:
        for bottleneck, seconds in term(q, f).items():
            totals[bottleneck] += seconds
    # Without graphs the host launches every kernel, while the device runs the earlier ones.
    step_s = sum(totals.values())
    totals["overhead"] += q.eager * (blend(step_s, q.layers * f.eager_layer_s) - step_s)
    return DecodeTerms._make(totals.values())


def accepted_length(q: Quantities, f: FactorValues) -> Num:
    """The tokens that a step yields for each sequence: its own one, and the drafts up to the first miss.

    `accepted` is how much of a stated gain shows in the speed: an engine may end a doubtful draft early.
    """
    hit = f.hit_odds / (1 + f.hit_odds)
    usual = hit * (1 - hit**q.draft_tokens) / (1 - hit)
    is_stated = 1.0 * (q.accepted_length > 0)
    return 1 + is_stated * (q.accepted_length - 1) * f.accepted + (1 - is_stated) * usual


def prefill_s(q: Quantities, f: FactorValues, depth: Num, tokens: Num) -> Num:
    """Processing `tokens` (at least one) of one prompt after `depth` cached ones."""
    passes = larger(tokens / q.ubatch, 1)
    prompt = Prompt(depth, tokens, passes, touched_share(q, f, tokens / passes))
    device_s = sum([term(q, f, prompt) for term in declared.PIPELINED_TERMS])
    # With layers in stages, later passes overlap with earlier ones.
    overlap = 1 + (passes * q.stages / (passes + q.stages - 1) - 1) * f.pipeline / (1 + f.pipeline)
    return f.prefill * sum([term(q, f, prompt) for term in declared.PREFILL_TERMS], device_s / overlap)


def shared_prefill_s(q: Quantities, f: FactorValues, prompt_s: Num) -> Num:
    """What a prompt adds to steps that run anyway: its time alone, less the fixed costs."""
    return larger(prompt_s - f.prefill * (f.request_s + q.layers * f.pass_layer_s), 0.1 * prompt_s)


def stall_s(q: Quantities, f: FactorValues, prompt_s: Num) -> Num:
    """Others' prefill in each step of a serving engine. A step takes at most one ubatch of it."""
    prompts_per_step = (q.batch - 1) / larger(q.output_tokens, 1) * f.stall
    tokens_per_step = smaller(prompts_per_step * q.prompt_tokens, q.ubatch)
    return q.interleaves * tokens_per_step * shared_prefill_s(q, f, prompt_s) / larger(q.prompt_tokens, 1)


def token_s(q: Quantities, f: FactorValues, terms: DecodeTerms, prompt_s: Num) -> Num:
    """The time between two tokens of one sequence."""
    return f.decode * sum(terms) / accepted_length(q, f) + stall_s(q, f, prompt_s)


def whole_run_s(q: Quantities, f: FactorValues, terms: DecodeTerms, prompt_s: Num) -> Num:
    """Every prompt of the batch, and then its output."""
    prompts_s = (q.prompt_tokens > 0) * (prompt_s + (q.batch - 1) * shared_prefill_s(q, f, prompt_s))
    return prompts_s + larger(q.output_tokens, 1) * f.decode * sum(terms) / accepted_length(q, f)
