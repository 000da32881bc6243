"""What the labels that tools print say about engines, backends, quants and rigs."""

import re
import unicodedata
from typing import Any

from tokcast.models.systems import system_in

LLAMA_CPP_FAMILY = ("llama.cpp", "ik_llama.cpp", "ollama", "lmstudio", "llamafile", "koboldcpp")
# From here up, a "batch size" beside llama.cpp is its -b (512 or 2,048 by default) and not a number of users.
MIN_TOKEN_BATCH = 128

_ENGINES = {
    "llama.cpp": ("llamacpp", "llamaserver", "llamabench", "llamacli"),
    "ik_llama.cpp": ("ikllamacpp", "ikllama"),
    "ollama": ("ollama",),
    "lmstudio": ("lmstudio",),
    "mlx": ("mlx", "mlxlm"),
    "vllm": ("vllm", "vllmchat"),
    "sglang": ("sglang", "sglangnative", "sglangoai", "sglangoaichat"),
    "tensorrt-llm": ("tensorrtllm", "trtllm", "trt"),
    "exllama": ("exllama", "exllamav2", "exllamav3", "tabbyapi"),
    "koboldcpp": ("koboldcpp",),
}
_ENGINE_OF = {spelling: engine for engine, spellings in _ENGINES.items() for spelling in spellings}
_BACKENDS = {
    "cuda": ("cuda", "cublas"),
    "rocm": ("rocm", "hip", "hipblas"),
    "vulkan": ("vulkan",),
    "metal": ("metal", "mtl", "mps"),
    "sycl": ("sycl", "xpu", "oneapi"),
    "cpu": ("cpu", "blas"),
}
_QUANT = re.compile(
    r"(?<![a-z0-9])(?:(?:ud-)?[it]?q[1-8]_(?:k|[01]|xxs|xs|nl|kss|ks|s|m)(?:_(?:xl|[smlp]))?"
    r"|mxfp4(?:_moe)?|nvfp4|rocmfp4|fp8|bf16|fp?16|fp?32|[2-8]-?bit)(?![a-z0-9])",
    re.IGNORECASE,
)
_K_QUANT_SIZES = {" - Small": "_S", " - Medium": "_M", " - Large": "_L"}
_MIN_BUILD = 100  # a shallow clone numbers its build from 1


def keyword(text: str | None) -> str:
    """A name's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text or "").lower())


def engine_name(text: str | None) -> str | None:
    if text is None:
        return None
    return _ENGINE_OF.get(keyword(text), unicodedata.normalize("NFKC", text).lower())


def backend_name(text: str | None) -> str | None:
    """The backend that does the work, out of a list such as `Metal,BLAS`."""
    words = set(re.findall("[a-z]+", unicodedata.normalize("NFKC", text or "").lower()))
    return next((backend for backend, spellings in _BACKENDS.items() if words.intersection(spellings)), None)


def system_named(text: str | None) -> str | None:
    """macOS is left out: it is a Mac's default, and would be refused for any other device."""
    system = system_in((text or "")[:200])
    return None if system == "macos" else system


def file_name(path: str | None) -> str | None:
    """The last part of a path of any system."""
    return path and (path.replace("\\", "/").rpartition("/")[2] or None)


def quant_in(name: str | None) -> str | None:
    """The quant that a file name, or a llama.cpp label such as `llama 8B Q4_K - Medium`, spells out."""
    if not name:
        return None
    name = name.replace("Q2_K - Medium", "Q2_K")
    for words, suffix in _K_QUANT_SIZES.items():
        name = name.replace(words, suffix)
    found = _QUANT.findall(name)
    return found[-1] if found else None


def build_version(number: int | None, commit: str | None) -> str | None:
    return f"b{number}" if number and number >= _MIN_BUILD else commit


def cache_type(keys: str | None, values: str | None) -> str | None:
    """llama.cpp sets the two halves of its cache apart, and each defaults to f16."""
    if not keys and not values:
        return None
    keys, values = keys or "f16", values or "f16"
    return keys if keys == values else f"{keys}/{values}"


def rig(names: list[str]) -> dict[str, Any]:
    """The request fields for these devices."""
    if len(set(names)) > 1:
        return {"device": " + ".join(names)}
    return {"device": names[0], "device_count": len(names)} if names else {}
