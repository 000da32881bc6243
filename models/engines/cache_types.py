"""Types of KV cache: their spellings, their sizes, and which engine has which."""

import re
from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.engines.family import Engine
from tokcast.models.errors import InputError

# Block sizes from ggml-common.h: 32 elements and their scales. FP4 has an 8-bit scale for every 16.
_ELEMENT_BYTES = {
    "f32": 4.0,
    "f16": 2.0,
    "bf16": 2.0,
    "q8_0": 34 / 32,
    "fp8": 1.0,
    "q6_0": 26 / 32,
    "q5_1": 24 / 32,
    "q5_0": 22 / 32,
    "q4_1": 20 / 32,
    "q4_0": 18 / 32,
    "iq4_nl": 18 / 32,
    "fp4": 9 / 16,
}
_SPELLINGS = {
    "f16": "auto|default|fp16|float16|half|16|16bit",
    "bf16": "bfloat16",
    "f32": "fp32|float32",
    "fp8": r"fp?8\w*|float8\w*|e4m3\w*|e5m2",
    "q8_0": r"q8|int8\w*|8|8bit",
    "q6_0": "q6|6|6bit",
    "q5_0": "q5|5|5bit",
    "q4_0": "q4|int4|4|4bit",
    "fp4": r"(nv|mx)?fp4\w*",
}
_FORK_TYPE = re.compile(r"(?:turbo|tq|kvarn)([2-8])[a-z0-9_]*")


class CacheType(NamedTuple):
    name: str  # `K/V` where the two differ
    element_bytes: float
    assumptions: tuple[str, ...] = ()


def element_bytes(name: str) -> float:
    fork = _FORK_TYPE.fullmatch(name)
    return (int(fork[1]) + 0.25) / 8 if fork else _ELEMENT_BYTES[name]


def _one_type(text: str, engine: Engine, backend: str, notes: list[str]) -> str:
    name = text.strip().lower().replace("-", "_").replace(" ", "_").replace("_bit", "bit")
    name = next((key for key, pattern in _SPELLINGS.items() if re.fullmatch(pattern, name)), name)
    if _FORK_TYPE.fullmatch(name):
        bits = 8 * element_bytes(name)
        notes.append(f'Cache type "{text}" is from a fork, and was taken as {bits:g} bits an element.')
        return name
    if name not in _ELEMENT_BYTES:
        raise InputError("kv_type", f'Unknown cache type "{text}".', ["f16", "q8_0", "q4_0", "fp8"])
    offered = engine.program.cache_types or engine.rules.cache_types_on(backend)
    if not offered or name in offered or not engine.known:
        return name
    nearest = min(offered, key=lambda other: abs(_ELEMENT_BYTES[other] - _ELEMENT_BYTES[name]))
    notes.append(f'{engine.title} has no "{text}" cache here: its nearest type, {nearest}, is used.')
    return nearest


@lru_cache(maxsize=1024)
def cache_type(
    text: str, engine: Engine, shape: ModelShape, flash_attention: bool, backend: str = "cuda"
) -> CacheType:
    """The cache that an engine can really run when asked for `text`, which is one type or `K/V`."""
    notes: list[str] = []
    k_text, slash, v_text = text.partition("/")
    k = _one_type(k_text, engine, backend, notes)
    v = _one_type(v_text, engine, backend, notes) if slash else k
    if shape.mla_kv_rank and k != v:
        notes.append(f"Latent attention keeps one cache for K and V, so K's type, {k}, is used.")
        v = k
    if k != v and (engine.program.one_cache_type or engine.rules.one_cache_type):
        k = v = max(k, v, key=element_bytes)
        notes.append(f"{engine.title} has one type for K and V: the wider, {k}, is used.")
    k, v = engine.rules.cache_pair(k, v, shape, flash_attention, notes)
    mean_bytes = element_bytes(k) if shape.mla_kv_rank else (element_bytes(k) + element_bytes(v)) / 2
    return CacheType(k if k == v else f"{k}/{v}", mean_bytes, tuple(dict.fromkeys(notes)))
