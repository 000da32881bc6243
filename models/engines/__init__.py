"""Inference engines. Each module here that has `ENGINES` is one family, and is found without being listed."""

import datetime
import pkgutil
import re
from dataclasses import replace
from functools import lru_cache
from importlib import import_module

from tokcast.models.catalogue import Device, Quant
from tokcast.models.engines.family import Engine, Program
from tokcast.models.engines.support import format_of
from tokcast.models.errors import InputError
from tokcast.models.names.text import is_slip

__all__ = [
    "ENGINES",
    "Engine",
    "choose_backend",
    "find_engine",
    "is_current",
    "is_spelling_of",
    "release_date",
    "running_as",
    "stand_in_engines",
    "usual_engine",
]

ENGINES: dict[str, Engine] = {
    engine.name: engine
    for module in pkgutil.iter_modules(__path__)
    for engine in getattr(import_module(f"{__name__}.{module.name}"), "ENGINES", ())
}

_ENGINE_FOR_QUANT_FAMILY = {"gguf": "llama.cpp", "mlx": "mlx", "exl": "exllama"}
_VENDOR_OF_BACKEND = {"cuda": "NVIDIA", "rocm": "AMD", "metal": "Apple", "sycl": "Intel"}
_BACKEND_OF_VENDOR = {vendor: backend for backend, vendor in _VENDOR_OF_BACKEND.items()}


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_spelling_of(name: str, engine: Engine) -> bool:
    return bool(re.match(engine.program.spelling or engine.name, _letters(name)))


def _is_slip_of(name: str, engine: Engine) -> bool:
    """MLC, xLLM and Llama are not slips, so a short name or another first letter does not count."""
    typed, meant = _letters(name), _letters(engine.name)
    return len(meant) > 3 and typed[:1] == meant[0] and is_slip(typed, meant)


@lru_cache(maxsize=256)
def find_engine(name: str) -> Engine | None:
    found = (
        engine for rule in (is_spelling_of, _is_slip_of) for engine in ENGINES.values() if rule(name, engine)
    )
    return next(found, None)


def usual_engine(quant: Quant | None, device: Device) -> Engine:
    if quant is None or quant.name in ("F16", "F32", "MXFP4", "ROCmFP4", "I2_S") or device.kind == "cpu":
        return ENGINES["llama.cpp"]
    if quant.name.startswith("MQ4"):
        return ENGINES["hipfire"]
    if quant.name == "BF16" and device.segment != "datacenter":
        return ENGINES["llama.cpp"]
    return ENGINES[_ENGINE_FOR_QUANT_FAMILY.get(quant.family, "mlx" if device.vendor == "Apple" else "vllm")]


def stand_in_engines(quant: Quant | None) -> list[Engine]:
    """What to try where the usual engine cannot run. Few GGUF files hold 8-bit floats or plain integers."""
    form = format_of(quant) if quant else "gguf"
    names = ["vllm"] if form in ("fp8", "int") else ["llama.cpp", "vllm"]
    names += {"gptq": ["exllama"], "bnb": ["transformers"]}.get(form, [])
    return [ENGINES[name] for name in names]


@lru_cache(maxsize=256)
def running_as(like: Engine, name: str, known: bool) -> Engine:
    """An engine that behaves as `like` under another name: LM Studio on MLX, or one we do not know."""
    program = ENGINES[name].program if name in ENGINES else Program()
    return replace(like, name=name, known=known, program=program)


def choose_backend(stated: str | None, engine: Engine, device: Device, mixed_vendors: bool) -> str:
    if device.kind == "cpu":
        return "cpu"
    if stated is None:
        if mixed_vendors or engine.rules.needs_vulkan(device):
            return "vulkan"
        return _BACKEND_OF_VENDOR.get(device.vendor, "vulkan" if device.vendor else "cuda")
    needed = _VENDOR_OF_BACKEND.get(stated)
    intel_mac = stated == "metal" and device.vendor == "AMD"
    if needed and device.vendor and device.vendor != needed and not (mixed_vendors or intel_mac):
        usual = choose_backend(None, engine, device, mixed_vendors)
        raise InputError("backend", f"{stated} runs on {needed} devices, not on the {device.name}.", [usual])
    return stated


@lru_cache(maxsize=1024)
def release_date(engine: str, version: str) -> datetime.date | None:
    """When a build came out, or None if the text does not say."""
    releases = ENGINES[engine].program.releases if engine in ENGINES else None
    return releases.date_of(version) if releases else None


@lru_cache(maxsize=1024)
def is_current(engine: str, version: str) -> bool:
    """Whether a version is newer than any that has a date."""
    releases = ENGINES[engine].program.releases if engine in ENGINES else None
    return bool(releases and releases.is_current(version))
