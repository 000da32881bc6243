"""Inference engines: how each one uses memory, and its defaults."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from tokcast.models.catalogue import Device, Quant
from tokcast.models.errors import InputError
from tokcast.models.request import MAX_BATCH

_MOST_SLOTS = 256  # llama.cpp's LLAMA_MAX_SEQ


@dataclass(frozen=True, eq=False)
class Engine:
    """`family` sets the memory rules: `ggml` allocates at load and can offload, `serving` pages its cache
    and interleaves prefill with decode, and `mlx` and `eager` grow their cache on demand."""

    name: str
    family: Literal["ggml", "mlx", "serving", "eager"]
    kernels: str  # engines with the same kernels share fitted efficiencies
    default_quant: str | None  # None: the checkpoint's own
    ubatch: int
    default_split: str = "layer"
    trims_window: bool = True  # sliding-window layers keep only their window
    known: bool = True
    moves_experts: bool = True  # can leave a layer's routed experts on the host, as `--n-cpu-moe` does
    most_sequences: int = MAX_BATCH


def _ggml(name: str, trims_window: bool = True) -> Engine:
    return Engine(name, "ggml", "ggml", "Q4_K_M", 512, trims_window=trims_window, most_sequences=_MOST_SLOTS)


def _serving(name: str, trims_window: bool = True) -> Engine:
    return Engine(name, "serving", name, None, 8192, "tensor", trims_window)


ENGINES = {
    engine.name: engine
    for engine in (
        _ggml("llama.cpp"),
        _ggml("ollama"),
        _ggml("lmstudio", trims_window=False),  # the C API's default, and what its one public log shows
        _ggml("koboldcpp"),
        _ggml("ik_llama.cpp", trims_window=False),
        replace(_ggml("llamafile", trims_window=False), kernels="llamafile", moves_experts=False),
        Engine("mlx", "mlx", "mlx", "MLX-4bit", 2048),
        _serving("vllm"),
        _serving("sglang"),
        _serving("tensorrt-llm"),
        _serving("tgis", trims_window=False),
        Engine("exllama", "eager", "exllama", "EXL2-4.0bpw", 2048, trims_window=False),
        Engine("transformers", "eager", "transformers", None, 8192),
        Engine("hipfire", "eager", "hipfire", "MQ4", 512),
    )
}

# Matched against the start of the name with its punctuation removed.
_SPELLINGS = {
    "ik_llama.cpp": "ikllama",
    "llamafile": "llamafile",
    "llama.cpp": "llamacpp|llamaserver|llamabench|llamacli|llamabatched|ggml|gguf",
    "mlx": "o?mlx",
    "tensorrt-llm": "tensorrt|trt",
    "exllama": "exllama|exl[23]|tabby",
    "transformers": "transformers|hftransformers|huggingface",
    "koboldcpp": "kobold",
    **{name: name for name in ("ollama", "lmstudio", "vllm", "sglang", "tgis", "hipfire")},
}

_ENGINE_FOR_QUANT_FAMILY = {"gguf": "llama.cpp", "mlx": "mlx", "exl": "exllama"}


@lru_cache(maxsize=256)
def find_engine(name: str) -> Engine | None:
    letters = re.sub(r"[^a-z0-9]", "", name.lower())
    return next((ENGINES[key] for key, pattern in _SPELLINGS.items() if re.match(pattern, letters)), None)


def usual_engine(quant: Quant | None, device: Device) -> Engine:
    if quant is None or quant.name in ("F16", "F32", "MXFP4", "ROCmFP4", "I2_S") or device.kind == "cpu":
        return ENGINES["llama.cpp"]
    if quant.name.startswith("MQ4"):
        return ENGINES["hipfire"]
    if quant.name == "BF16" and device.segment != "datacenter":
        return ENGINES["llama.cpp"]
    return ENGINES[_ENGINE_FOR_QUANT_FAMILY.get(quant.family, "mlx" if device.vendor == "Apple" else "vllm")]


@lru_cache(maxsize=256)
def running_as(like: Engine, name: str, known: bool) -> Engine:
    """An engine that behaves as `like` under another name: LM Studio on MLX, or one we do not know."""
    return replace(like, name=name, known=known)


_VENDOR_OF_BACKEND = {"cuda": "NVIDIA", "rocm": "AMD", "metal": "Apple", "sycl": "Intel"}
_BACKEND_OF_VENDOR = {vendor: backend for backend, vendor in _VENDOR_OF_BACKEND.items()}


def choose_backend(stated: str | None, engine: Engine, device: Device, mixed_vendors: bool) -> str:
    if device.kind == "cpu":
        return "cpu"
    if stated is None:
        if mixed_vendors:
            return "vulkan"
        # llama.cpp's ROCm and SYCL builds leave out most integrated and old parts.
        small_igpu = device.kind == "unified" and device.segment == "laptop" and device.vendor != "Apple"
        if engine.kernels == "ggml" and (small_igpu or device.architecture in ("GCN 3", "GCN 4", "RDNA 1")):
            return "vulkan"
        return _BACKEND_OF_VENDOR.get(device.vendor, "vulkan" if device.vendor else "cuda")
    needed = _VENDOR_OF_BACKEND.get(stated)
    intel_mac = stated == "metal" and device.vendor == "AMD"
    if needed and device.vendor and device.vendor != needed and not (mixed_vendors or intel_mac):
        usual = choose_backend(None, engine, device, mixed_vendors)
        raise InputError("backend", f"{stated} runs on {needed} devices, not on the {device.name}.", [usual])
    return stated
