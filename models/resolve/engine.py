"""The engine and the quant of a request, and whether they run on its machine."""

import datetime
import re
from functools import lru_cache
from typing import NamedTuple

from tokcast.models import engines
from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device, Quant
from tokcast.models.engines import Engine
from tokcast.models.engines.support import Refusal, format_of, has_bf16, refusal
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.request import Request
from tokcast.models.resolve.quant import stated_quant
from tokcast.models.resolve.system import os_backend

_MLX_IN_NAME = re.compile(r"(?<![a-z])mlx(?![a-z])", re.IGNORECASE)


class Platform(NamedTuple):
    """The devices and their system, before an engine is chosen for them."""

    devices: tuple[Device, ...]
    os: str
    stated_backend: str | None
    on_cpu: bool

    def backend(self, engine: Engine) -> str:
        return _backend(self, engine)

    def refusal(self, engine: Engine, quant: Quant, family: str) -> Refusal | None:
        return refusal(engine, self.devices, self.backend(engine), self.os, quant, family)


@lru_cache(maxsize=4096)
def _backend(platform: Platform, engine: Engine) -> str:
    devices, os, stated, on_cpu = platform
    mixed_vendors = len({device.vendor for device in devices}) > 1
    backend = engines.choose_backend(stated, engine, devices[0], mixed_vendors)
    if on_cpu or backend == "cpu":
        return "cpu"
    return stated or os_backend(os, devices) or backend


def _is_mlx(model: ModelMatch, quant: Quant | None) -> bool:
    """MLX's repositories also hold types that other engines have, such as BF16 and MXFP4."""
    if quant and format_of(quant) not in ("float", "mxfp4", "nvfp4", "fp8"):
        return quant.family == "mlx"
    return not model.is_gguf and bool(_MLX_IN_NAME.search(model.checkpoint.name))


def choose_engine(
    request: Request, names: Names, model: ModelMatch, platform: Platform, notes: list[str]
) -> tuple[Engine, Quant]:
    engine = engines.find_engine(request.engine) if request.engine else None
    is_apple = platform.devices[0].vendor == "Apple"
    hint = engine.rules.quant_family if engine else "mlx" if is_apple else None
    stated = stated_quant(request, names, model, hint, engine, notes)
    if engine is None:
        engine, passed_over = _engine_that_runs(names, model, stated, platform, hint)
        if passed_over:
            usual = f"{passed_over.title}, the usual engine for this quant"
            notes.append(f"{usual}, cannot run it here: {engine.title} is used.")
        if name := request.engine:
            note = f'Engine "{name}" is not known: it is predicted generically, as {engine.title}'
            notes.append(Caveat(f"{note}, and is assumed to run on this machine."))
            engine = engines.running_as(engine, name, False)
    elif request.engine and not engines.is_spelling_of(request.engine, engine):
        notes.append(Caveat(f'Engine "{request.engine}" was taken to be {engine.title}.'))
    if engine.program.runs_mlx and is_apple and _is_mlx(model, stated):
        engine = engines.running_as(engines.ENGINES["mlx"], engine.name, True)

    quant = stated or _usual_quant(names, model, engine, hint)
    old = next((device for device in platform.devices if not has_bf16(device)), None)
    is_cast = old and quant.name == "BF16" and engine.rules.needs_bf16 and platform.backend(engine) != "cpu"
    if old and is_cast and not platform.refusal(engine, quant, model.shape.family):
        notes.append(f"{engine.title} cannot use BF16 on the {old.name}, so the weights are loaded as F16.")
        quant = names.catalogue.quants["F16"]
    if stated is None:
        notes.append(f"No quant was given: {quant.name} is the usual one for this model on {engine.title}.")
    return engine, quant


def format_notes(engine: Engine, quant: Quant, date: datetime.date | None) -> list[str]:
    doubt = engine.rules.format_doubt(engine, quant, date) if engine.known else ""
    return [Caveat(doubt)] if doubt else []


def _usual_quant(names: Names, model: ModelMatch, engine: Engine, hint: str | None) -> Quant:
    native = model.shape.native_quant
    is_kept = native == "MXFP4" or (native.startswith("MLX") and engine.rules.quant_family == "mlx")
    usual = native if is_kept or not engine.default_quant else engine.default_quant
    return names.quant("BF16" if usual == "F32" else usual, hint).quant


def _engine_that_runs(
    names: Names, model: ModelMatch, quant: Quant | None, platform: Platform, hint: str | None
) -> tuple[Engine, Engine | None]:
    """The quant's usual engine, or else the first that can run it here, and then the one passed over."""

    def runs(engine: Engine) -> bool:
        chosen = quant or _usual_quant(names, model, engine, hint)
        return not platform.refusal(engine, chosen, model.shape.family)

    usual = engines.usual_engine(quant, platform.devices[0])
    if model.is_gguf and runs(llama_cpp := engines.ENGINES["llama.cpp"]):
        return llama_cpp, None
    if _is_mlx(model, quant) and runs(mlx := engines.ENGINES["mlx"]):
        return mlx, None
    if not runs(usual) and (stand_in := next(filter(runs, engines.stand_in_engines(quant)), None)):
        return stand_in, usual
    return usual, None


def find_refusal(
    platform: Platform, engine: Engine, quant: Quant, family: str, names: Names
) -> Refusal | None:
    """Why the engine cannot run this, and what can."""
    if (found := platform.refusal(engine, quant, family)) is None:
        return None
    usual, gguf = platform._replace(stated_backend=None), names.catalogue.quants["Q4_K_M"]
    llama_cpp, own = engines.ENGINES["llama.cpp"], engines.usual_engine(quant, platform.devices[0])
    is_offered = own.name != engine.name and own.rules.is_published(quant) and format_of(quant) != "float"
    if is_offered and not usual.refusal(own, quant, family):
        advice = f"{own.title} supports {quant.name} there."
    elif not usual.refusal(llama_cpp, gguf, family):
        advice = f"llama.cpp works there, with a GGUF quant such as {gguf.name}."
    else:
        advice = ""
    return found._replace(advice=advice)


def catalogue_name(names: Names, spelling: str | None, engine: Engine) -> str | None:
    try:
        return names.quant(spelling, engine.rules.quant_family).quant.name if spelling else None
    except InputError:
        return None
