"""How a roofline term is declared: a function for its seconds, with the priors of the factors that it adds.

A factor multiplies a time, or is itself in seconds where its name ends in `_s`. Training fits every declared
factor. A stored predictor that lacks one has it at zero, so a new factor at zero must change nothing. No
factor depends on depth, batch, bytes or a stated bandwidth, and each term must be monotonic in those, so that
the predictions are too.

Every term takes floats for one request, or arrays for many.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from tokcast.models.answer import Bottleneck
from tokcast.models.speed.quantities import Quantities
from tokcast.models.units import Num

_OVERLAP = 3.5  # the norm that blends reading with arithmetic: 1 would add them, infinity takes the longer


class FactorValues(Protocol):
    """Each declared factor, as an attribute."""

    def __getattr__(self, name: str) -> Num: ...


class Prompt(NamedTuple):
    """The tokens that one prefill processes."""

    depth: Num  # cached tokens before them
    tokens: Num
    passes: Num  # ubatches
    touched_share: Num  # of the routed experts, in one pass


Seconds = dict[Bottleneck, Num]  # a term's part of one decode step, by the bottleneck that it counts toward
DecodeTerm = Callable[[Quantities, FactorValues], Seconds]
PrefillTerm = Callable[[Quantities, FactorValues, Prompt], Num]
_Term = TypeVar("_Term")

PRIORS: dict[str, dict[str, float]] = {"decode": {}, "prefill": {}}  # by the phase that declares the factor
DECODE_TERMS: list[DecodeTerm] = []
PREFILL_TERMS: list[PrefillTerm] = []
PIPELINED_TERMS: list[PrefillTerm] = []


def declare_factors(phase: str, **priors: float) -> None:
    if taken := [name for declared in PRIORS.values() for name in declared if name in priors]:
        raise ValueError(f"Another term already declares {', '.join(taken)}.")
    PRIORS[phase] |= priors


def _declaring(terms: list[_Term], phase: str, priors: dict[str, float]) -> Callable[[_Term], _Term]:
    def declare(term: _Term) -> _Term:
        declare_factors(phase, **priors)
        terms.append(term)
        return term

    return declare


def decode_term(**priors: float) -> Callable[[DecodeTerm], DecodeTerm]:
    return _declaring(DECODE_TERMS, "decode", priors)


def prefill_term(pipelined: bool = False, **priors: float) -> Callable[[PrefillTerm], PrefillTerm]:
    """`pipelined` is for work on the devices, which overlaps between the stages of a layer split."""
    return _declaring(PIPELINED_TERMS if pipelined else PREFILL_TERMS, "prefill", priors)


def blend(reading_s: Num, arithmetic_s: Num) -> Num:
    seconds: Num = (reading_s**_OVERLAP + arithmetic_s**_OVERLAP) ** (1 / _OVERLAP)
    return seconds


def touched_share(q: Quantities, f: FactorValues, tokens: Num) -> Num:
    """The share of experts that some token picks. Routing is skewed, so tokens count as fewer."""
    untouched: Num = (1 - q.active_share) ** (1 + (tokens - 1) * f.expert_spread)
    return 1 - untouched


def matmul_s_per_flop(q: Quantities, f: FactorValues) -> Num:
    """For a large product: the matrix units, plus the vector units applying block scales."""
    return (f.matmul / q.matrix_flops_per_s + f.rescale / q.vector_flops_per_s) / q.shards


def host_s(q: Quantities, f: FactorValues, host_bytes: Num, host_flops: Num) -> Num:
    host_gb = host_bytes / 1e9
    read_s = host_bytes * f.host_stream / q.host_bytes_per_s + host_gb * f.fabric_s_per_gb
    work_s = host_flops * f.host_unpack / q.host_flops_per_s + host_gb * f.host_core_s_per_gb / q.threads
    return f.host * blend(read_s, work_s)
