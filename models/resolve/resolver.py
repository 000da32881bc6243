"""From a request's names and defaults to one concrete set-up."""

import datetime
import json
from functools import lru_cache
from typing import Any

from tokcast.models import engines
from tokcast.models.catalogue import Catalogue, Device, ModelShape, Quant
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.engines import Engine
from tokcast.models.engines.cache_types import cache_type
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.request import Request
from tokcast.models.resolve.machine import resolve_host, resolve_rig, resolve_split, resolve_units
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.weights import Weights, weigh
from tokcast.models.resolve.workload import resolve_workload, workload_assumptions

# Common quants of each kind of engine, to stand in for an unlisted format of known size.
_STAND_IN_QUANTS = {
    "gguf": ("IQ2_XXS", "Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16"),
    "mlx": ("MLX-2bit", "MLX-3bit", "MLX-4bit", "MLX-6bit", "MLX-8bit", "BF16"),
    "serving": ("AWQ-4bit", "FP8", "BF16"),
}


_estimated_shape = lru_cache(maxsize=256)(shape_from_params)


def _canonical(config: dict[str, Any]) -> str:
    try:
        return json.dumps(config)
    except (TypeError, ValueError, RecursionError):
        raise InputError("hf_config", "This should hold only what a config.json can.") from None


@lru_cache(maxsize=16)  # a search asks about one config many times
def _configured_shape(config_json: str, name: str | None) -> ModelShape:
    return shape_from_hf_config(json.loads(config_json), name)


class Resolver:
    def __init__(self, catalogue: Catalogue) -> None:
        self.names, self._quants = Names(catalogue), catalogue.quants

    def resolve(self, request: Request) -> Setup:
        notes: list[str] = []
        model = self._model(request, notes)
        shape, units = model.shape, resolve_units(request, self.names, notes)
        lead = units[0].device
        engine, quant = self._engine_and_quant(request, model, lead, notes)
        weights, rules = _weights(request, shape, quant, engine, notes), engine.rules

        mixed_vendors = len(units) > 1 and any(unit.device.vendor != lead.vendor for unit in units)
        backend = engines.choose_backend(request.backend, engine, lead, mixed_vendors)
        if request.gpu_layers == 0:
            backend = "cpu"
        if request.backend not in (None, backend):
            notes.append(f"Everything runs on the CPU, so backend={request.backend} is ignored.")
        host = resolve_host(request, self.names, units, backend, notes)
        count = 1 if backend == "cpu" else len(units)
        split = resolve_split(request, shape, engine, count, notes)
        if split == "none" and count > 1:
            notes.append(f"With split=none, only the first of the {count} devices is used.")
            units = units[:1]
        rig, larger_rigs = resolve_rig(request, units, host, backend, notes)
        if (rules.paged or split == "data") and min(rig.memory_gb) < max(rig.memory_gb):
            notes.append("Every device gets an equal part, so each counts as the smallest one.")

        trained_context = model.max_context or shape.max_context
        work = resolve_workload(request, rules.paged, trained_context)
        notes += workload_assumptions(request, work, trained_context)
        notes += rules.own_defaults(request, rig, work.context, trained_context)
        notes += _speculation_notes(request)
        date = _software_date(request, engine, notes)
        kv_type = request.kv_type or "f16"
        small_cache = cache_type(kv_type, engine, shape, True).element_bytes < 2
        flash = rules.flash_attention(request.flash_attention, split, date, small_cache, notes)
        cache = cache_type(kv_type, engine, shape, flash)
        notes += cache.assumptions
        return Setup(
            shape=shape,
            trained_context=trained_context,
            weights=weights,
            rig=rig,
            larger_rigs=larger_rigs,
            host=host,
            engine=engine,
            backend=backend,
            split=split,
            software_date=date,
            work=work,
            kv_type=cache.name,
            kv_bytes=cache.element_bytes,
            flash_attention=flash,
            ubatch=request.ubatch or rules.usual_ubatch(engine, rig),
            request=request,
            assumptions=tuple(notes),
            quant_in_name=model.quant,
        )

    def _model(self, request: Request, notes: list[str]) -> ModelMatch:
        params_b, active_b = request.params_b, request.active_params_b
        if params_b and active_b and active_b > params_b:
            raise InputError("active_params_b", f"This cannot exceed `params_b`, which is {params_b:g}.")
        if match := self._known_model(request):
            notes += match.assumptions
            if match.shape.basis == "unverified":
                notes.append(f"The dimensions of {match.shape.id} are not verified against its config.")
            if params_b or active_b:
                notes.append(f"The shape of {match.shape.id} is known, so the stated parameters are ignored.")
            return match
        if params_b is None:
            raise UnknownNameError("model", "Required: name a model, or give `hf_config` or `params_b`.")
        label = f'"{request.model}"' if request.model else "The model"
        notes.append(
            f"{label} is taken as a typical model of {params_b:g}B parameters, so its cache size is a guess "
            "and the interval is wider. `hf_config` gives the exact shape."
        )
        return ModelMatch(_estimated_shape(params_b, active_b, request.model))

    def _known_model(self, request: Request) -> ModelMatch | None:
        if request.hf_config is not None:
            return ModelMatch(_configured_shape(_canonical(request.hf_config), request.model))
        if request.model is None:
            return None
        try:
            match = self.names.model(request.model)
        except UnknownNameError:
            if request.params_b is None:
                raise
            return None
        # Stated counts differ with vision towers and tied tables, but not by this much.
        agrees = request.params_b is None or 0.6 < request.params_b / match.shape.params_b < 1.7
        return match if agrees else None

    def _engine_and_quant(
        self, request: Request, model: ModelMatch, device: Device, notes: list[str]
    ) -> tuple[Engine, Quant]:
        engine = engines.find_engine(request.engine) if request.engine else None
        hint = engine.rules.quant_family if engine else "mlx" if device.vendor == "Apple" else None
        quant = self._stated_quant(request, model, hint, engine, notes)
        if engine is None:
            engine = engines.usual_engine(quant, device)
            if name := request.engine:
                notes.append(f'Engine "{name}" is not known: it is predicted generically, as {engine.name}.')
                engine = engines.running_as(engine, name, False)
        elif engine.program.runs_mlx and quant and quant.family == "mlx":
            engine = engines.running_as(engines.ENGINES["mlx"], engine.name, True)

        if quant is None:
            native = model.shape.native_quant
            usual = native if native == "MXFP4" or not engine.default_quant else engine.default_quant
            quant = self.names.quant("BF16" if usual == "F32" else usual, hint).quant
            default = f"{quant.name} is the usual one for this model on {engine.name}"
            notes.append(f"No quant was given: {default}.")
        elif engine.known and not engine.rules.loads(quant):
            notes.append(f"{quant.name} is not a native format of {engine.name}, which may not load it.")
        return engine, quant

    def _stated_quant(
        self, request: Request, model: ModelMatch, hint: str | None, engine: Engine | None, notes: list[str]
    ) -> Quant | None:
        name = request.quant or model.quant
        if name is None:
            return None
        try:
            match = self.names.quant(name, hint)
        except UnknownNameError:
            file_bytes = _file_bytes(request, model.shape)
            if file_bytes is None:
                raise
            bpw = 8 * file_bytes / (model.shape.params_b * 1e9)
            choices = [self._quants[key] for key in _STAND_IN_QUANTS[hint if engine and hint else "gguf"]]
            quant = min(choices, key=lambda choice: abs((choice.typical_bpw or 0) - bpw))
            notes.append(f'Quant "{name}" is not known: it is taken as {quant.name}, at the stated size.')
            return quant
        notes += match.assumptions
        return match.quant


def _file_bytes(request: Request, shape: ModelShape) -> float | None:
    return request.model_bytes or (request.bpw * shape.params_b * 1e9 / 8 if request.bpw else None)


def _weights(request: Request, shape: ModelShape, quant: Quant, engine: Engine, notes: list[str]) -> Weights:
    file_bytes = _file_bytes(request, shape)
    if file_bytes is None and quant.typical_bpw is None:
        notes.append(f"Files of {quant.name} vary in size: give `model_bytes` or `bpw` for the exact one.")
    if request.model_bytes:
        bpw = 8 * request.model_bytes / (shape.params_b * 1e9)
        if not 0.5 <= bpw <= 66:
            raise InputError(
                "model_bytes",
                f"{request.model_bytes:,} bytes is {bpw:.3g} bits for each of {shape.id}'s "
                f"{shape.params_b:g}B weights. Is it in bytes, and for the whole model?",
            )
        if request.bpw:
            notes.append("`model_bytes` sets the size, so `bpw` is ignored.")
    return weigh(shape, quant, engine.rules.quant_family == "gguf", file_bytes)


def _software_date(request: Request, engine: Engine, notes: list[str]) -> datetime.date | None:
    if not (version := request.engine_version):
        return request.as_of
    date = engines.release_date(engine.name, version)
    if date is None:
        notes.append(f'Engine version "{version}" cannot be dated, and is ignored.')
    elif request.as_of:
        notes.append(f'Engine version "{version}" dates from about {date}, so `as_of` is ignored.')
    return date or request.as_of


def _speculation_notes(request: Request) -> list[str]:
    if request.speculative is False:
        return ["`speculative` is false, so `accepted_length` is ignored."] if request.accepted_length else []
    if request.speculative or request.accepted_length:
        return ["The memory of a draft model or draft layer is not counted."]
    return []
