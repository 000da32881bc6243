"""The options that trade precision for speed, and how far the caller lets them go."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tokcast.models.catalogue import Quant
from tokcast.models.engines.cache_types import CacheType, cache_type
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.tune.trials import Option, Purpose, Trial

_SMALLER_BPW = 0.95
_ONE_OR_OTHER = "so it is kept. Leave out one of the two."


class Limits(NamedTuple):
    lowest_quant: str | None = None
    lowest_kv_type: str | None = None


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problem = error.problems[0]
        raise InputError(field, problem.message, problem.suggestions) from None


def _bpw(quant: Quant) -> float:
    return quant.typical_bpw or quant.nominal_bits or 16


def _is_one_file(base: Trial) -> bool:
    request, checkpoint = base.request, base.setup.checkpoint
    return any(
        (request.bpw, request.model_bytes, request.gguf_metadata, checkpoint.path, checkpoint.given_file)
    )


def _lowest_quant(base: Trial, name: str, names: Names) -> Quant:
    request, setup, rules = base.request, base.setup, base.setup.engine.rules
    with _blaming("lowest_quant"):
        quant = names.quant(name, rules.quant_family).quant
    tag = setup.checkpoint.ollama_tag.lower()
    is_tag = ":" in tag and tag == (request.model or "").lower()
    if request.quant or setup.quant_in_name or is_tag or _is_one_file(base):
        raise InputError(
            "lowest_quant", f"The quant is stated, or comes with the model's name, {_ONE_OR_OTHER}"
        )
    if not rules.loads(quant):
        message = f"{quant.name} is not a format of {setup.engine.title}."
        raise InputError("lowest_quant", message, rules.usual_quants[-3:])
    return quant


def smaller_quants(base: Trial, limits: Limits, names: Names) -> Iterator[Option]:
    """The engine's usual ones, the gentlest first. Raises `InputError`."""
    setup = base.setup
    lowest = [_lowest_quant(base, limits.lowest_quant, names)] if limits.lowest_quant else []
    if _is_one_file(base) or setup.shape.native_quant == "MXFP4":  # whose experts are that under every label
        return
    usual = [names.catalogue.quants[name] for name in setup.engine.rules.usual_quants]
    ladder = sorted(dict.fromkeys([*usual, *lowest]), key=_bpw, reverse=True)
    smaller = [quant for quant in ladder if _bpw(quant) < _SMALLER_BPW * _bpw(setup.weights.quant)]
    for rung, quant in enumerate(smaller, 1):
        is_offer = not lowest or _bpw(quant) < _bpw(lowest[0])
        yield Option("quant", {"quant": quant.name}, boldness=rung, is_offer=is_offer, lowers_quality=True)


def _cache(base: Trial, name: str) -> CacheType:
    return cache_type(name, base.setup.engine, base.setup.shape, True, base.setup.backend)


def lowest_cache_bytes(base: Trial, limits: Limits) -> float:
    """For an element. Raises `InputError`."""
    if limits.lowest_kv_type is None:
        return 1.0
    if base.request.kv_type:
        raise InputError("lowest_kv_type", f"`kv_type` is stated, {_ONE_OR_OTHER}")
    with _blaming("lowest_kv_type"):
        return _cache(base, limits.lowest_kv_type).element_bytes


def smaller_caches(base: Trial, limits: Limits, only_to: Purpose) -> Iterator[Option]:
    rules, lowest_bytes = base.setup.engine.rules, lowest_cache_bytes(base, limits)
    names = filter(None, (rules.eight_bit_cache_type, limits.lowest_kv_type, rules.smallest_cache_type))
    sizes_bytes = {cache.name: cache.element_bytes for cache in (_cache(base, name) for name in names)}
    for rung, (name, size_bytes) in enumerate(item for item in sizes_bytes.items() if item[1] < 2):
        is_offer, is_lossy = size_bytes < lowest_bytes, size_bytes < 1
        yield Option(
            "cache", {"kv_type": name}, only_to, 2 * rung, is_offer=is_offer, lowers_quality=is_lossy
        )
