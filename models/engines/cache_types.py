"""Types of KV cache: their spellings, their sizes, and which engine has which."""

import re
from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError

_BLOCK_ELEMENTS = 32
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

_LLAMA_CPP_TYPES = ("f32", "f16", "bf16", "q8_0", "fp8", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")
_TYPES_OF_ENGINE = {"ollama": ("f16", "q8_0", "q4_0"), "ik_llama.cpp": (*_LLAMA_CPP_TYPES, "q6_0")}
_TYPES_OF_FAMILY = {"ggml": _LLAMA_CPP_TYPES, "serving": ("f16", "bf16", "fp8", "fp4")}


class CacheType(NamedTuple):
    name: str  # `K/V` where the two differ
    element_bytes: float
    assumptions: tuple[str, ...] = ()


def _element_bytes(name: str) -> float:
    fork = _FORK_TYPE.fullmatch(name)
    return (int(fork[1]) + 0.25) / 8 if fork else _ELEMENT_BYTES[name]


def _one_type(text: str, engine: Engine, notes: list[str]) -> str:
    name = text.strip().lower().replace("-", "_").replace(" ", "_").replace("_bit", "bit")
    name = next((key for key, pattern in _SPELLINGS.items() if re.fullmatch(pattern, name)), name)
    if _FORK_TYPE.fullmatch(name):
        bits = 8 * _element_bytes(name)
        notes.append(f'Cache type "{text}" is from a fork, and was taken as {bits:g} bits an element.')
        return name
    if name not in _ELEMENT_BYTES:
        raise InputError("kv_type", f'Unknown cache type "{text}".', ["f16", "q8_0", "q4_0", "fp8"])
    offered = _TYPES_OF_ENGINE.get(engine.name) or _TYPES_OF_FAMILY.get(engine.family)
    if offered is None or name in offered or not engine.known:
        return name
    nearest = min(offered, key=lambda other: abs(_ELEMENT_BYTES[other] - _ELEMENT_BYTES[name]))
    notes.append(f'{engine.name} has no "{text}" cache: its nearest type, {nearest}, is used.')
    return nearest


@lru_cache(maxsize=1024)
def cache_type(text: str, engine: Engine, shape: ModelShape, flash_attention: bool) -> CacheType:
    """The cache that an engine can really run when asked for `text`, which is one type or `K/V`."""
    notes: list[str] = []
    k_text, slash, v_text = text.partition("/")
    k = _one_type(k_text, engine, notes)
    v = _one_type(v_text, engine, notes) if slash else k
    if shape.mla_kv_rank and k != v:
        notes.append(f"Latent attention keeps one cache for K and V, so K's type, {k}, is used.")
        v = k
    if k != v and (engine.family == "serving" or engine.name == "ollama"):
        k = v = max(k, v, key=_element_bytes)
        notes.append(f"{engine.name} has one type for K and V: the wider, {k}, is used.")

    if engine.family == "ggml" and min(_element_bytes(k), _element_bytes(v)) < 2:
        if shape.head_dim % _BLOCK_ELEMENTS and not shape.mla_kv_rank:
            notes.append(f"Heads of {shape.head_dim} elements cannot be quantised, so the cache stays f16.")
            k = v = "f16"
        elif not flash_attention and engine.name == "ollama":
            notes.append("Ollama quantises the cache only with flash attention, so it stays f16.")
            k = v = "f16"
        elif not flash_attention and _element_bytes(v) < 2:
            if not shape.mla_kv_rank:
                notes.append("A quantised V cache needs flash attention, so V stays f16.")
            v = "f16"
    element_bytes = _element_bytes(k) if shape.mla_kv_rank else (_element_bytes(k) + _element_bytes(v)) / 2
    return CacheType(k if k == v else f"{k}/{v}", element_bytes, tuple(dict.fromkeys(notes)))
