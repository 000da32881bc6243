"""From a request's model and quant fields to a shape and its weights."""

import json
from functools import lru_cache
from typing import Any

from tokcast.models.catalogue import ModelShape, Quant
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.request import Request
from tokcast.models.resolve.weights import Weights, weigh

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


def resolve_model(request: Request, names: Names, notes: list[str]) -> ModelMatch:
    params_b, active_b = request.params_b, request.active_params_b
    if params_b and active_b and active_b > params_b:
        raise InputError("active_params_b", f"This cannot exceed `params_b`, which is {params_b:g}.")
    if match := _known_model(request, names):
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


def _known_model(request: Request, names: Names) -> ModelMatch | None:
    if request.hf_config is not None:
        return ModelMatch(_configured_shape(_canonical(request.hf_config), request.model))
    if request.model is None:
        return None
    try:
        match = names.model(request.model)
    except UnknownNameError:
        if request.params_b is None:
            raise
        return None
    # Stated counts differ with vision towers and tied tables, but not by this much.
    agrees = request.params_b is None or 0.6 < request.params_b / match.shape.params_b < 1.7
    return match if agrees else None


def stated_quant(
    request: Request,
    names: Names,
    model: ModelMatch,
    hint: str | None,
    engine: Engine | None,
    notes: list[str],
) -> Quant | None:
    name = request.quant or model.quant
    if name is None:
        return None
    try:
        match = names.quant(name, hint)
    except UnknownNameError:
        file_bytes = _stated_bytes(request, model.shape)
        if file_bytes is None:
            raise
        bpw = 8 * file_bytes / (model.shape.params_b * 1e9)
        choices = [
            names.catalogue.quants[key] for key in _STAND_IN_QUANTS[hint if engine and hint else "gguf"]
        ]
        quant = min(choices, key=lambda choice: abs((choice.typical_bpw or 0) - bpw))
        notes.append(f'Quant "{name}" is not known: it is taken as {quant.name}, at the stated size.')
        return quant
    notes += match.assumptions
    return match.quant


def _stated_bytes(request: Request, shape: ModelShape) -> float | None:
    return request.model_bytes or (request.bpw * shape.params_b * 1e9 / 8 if request.bpw else None)


def resolve_weights(
    request: Request,
    shape: ModelShape,
    quant: Quant,
    engine: Engine,
    notes: list[str],
    model: ModelMatch | None = None,
) -> Weights:
    file_bytes = _stated_bytes(request, shape)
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
