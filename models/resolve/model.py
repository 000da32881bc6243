"""From a request's model and quant fields to a shape and its weights."""

import re
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape, Quant
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.engines import Engine, find_engine
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_shapes import quant_in
from tokcast.models.names.quants import is_bit_width
from tokcast.models.request import Request
from tokcast.models.resolve.described import from_config, from_counts, from_header
from tokcast.models.resolve.weights import Weights, weigh, weigh_listed

# Common quants of each kind of engine, to stand in for an unlisted format of known size.
_STAND_IN_QUANTS = {
    "gguf": ("IQ2_XXS", "Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16"),
    "mlx": ("MLX-2bit", "MLX-3bit", "MLX-4bit", "MLX-6bit", "MLX-8bit", "BF16"),
    "serving": ("AWQ-4bit", "FP8", "BF16"),
}
_GGUF_QUANT = re.compile(r"(?:UD[-_ ])?[IT]?Q\d|B?FP?(?:16|32)|MXFP4|\d ?bit", re.I)
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.(?:gguf|safetensors)$", re.I)
# Sizes against what their quants give. All but one of the corpus's lie from 0.82 to 1.35.
_LEAST_SHARE, _MOST_SHARE = 0.7, 1.6
_SAME_FILE = 0.15  # a listed size may be in GiB, or hold a vision tower
_ROUNDING = 0.05  # Ollama lists sizes to two digits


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
    elif params_b is None:
        message = "Required: name a model, or give `hf_config`, `gguf_metadata` or `params_b`."
        raise UnknownNameError("model", message)
    else:
        match = from_counts(params_b, active_b, request.model)
        notes += match.assumptions
    notes += _ollama_notes(request, match)
    return _as_requested(request, names, match)


def _known_model(request: Request, names: Names) -> ModelMatch | None:
    if request.hf_config is not None:
        if request.gguf_metadata is not None:
            raise InputError("gguf_metadata", "This describes the model as `hf_config` does: give only one.")
        return from_config(request.hf_config, request.model, names)
    if request.gguf_metadata is not None:
        return from_header(request.gguf_metadata, request.model, names)
    name = request.model or request.model_path
    if name is None:
        return None
    if request.params_b is None:
        as_tag = _on_ollama(request) and name not in names.catalogue.models and name.lower() in library()
        return names.model(f"{name}:latest" if as_tag else name)
    match = names.find_model(name)
    # Stated counts differ with vision towers and tied tables, but not by this much.
    return match if match and 0.6 < request.params_b / match.shape.params_b < 1.7 else None


def _on_ollama(request: Request) -> bool:
    engine = find_engine(request.engine) if request.engine else None
    return engine is not None and engine.name == "ollama"


def _ollama_notes(request: Request, match: ModelMatch) -> list[str]:
    if match.is_tag and request.engine is None and ":" in (request.model or ""):
        return ["The model is named as on Ollama: `engine=ollama` predicts with Ollama's own defaults."]
    if request.model == match.shape.id and _on_ollama(request):
        latest = library().get(match.shape.id, {}).get("latest")
        if latest and latest.shape_id != match.shape.id:
            whole = f"This is the whole {match.shape.id}, of {match.shape.params_b:.0f}B parameters."
            return [Caveat(f"{whole} On Ollama that name is a smaller model: ask for {latest.tag}.")]
        if latest and not request.quant and latest.quant != match.checkpoint.ollama_quant:
            return [Caveat(f"On Ollama that name holds {latest.quant}: for that, ask for {latest.tag}.")]
    return []


def _as_requested(request: Request, names: Names, match: ModelMatch) -> ModelMatch:
    """With what the request's other fields say of the files."""
    checkpoint = match.checkpoint
    if request.quant and (checkpoint.path or checkpoint.given_file):
        named = quant_in(checkpoint.path or checkpoint.given_file)
        if named and _quant_name(named, names) != _quant_name(request.quant, names):
            checkpoint = replace(checkpoint, path="", given_file="")
    if request.model_path:
        checkpoint = replace(checkpoint, path=request.model_path)
        match = replace(match, is_gguf=match.is_gguf or request.model_path.lower().endswith(".gguf"))
    if match.is_gguf and not _may_be_gguf(request.quant or match.quant):
        match = replace(match, is_gguf=False)
    if request.model_bytes and checkpoint.has_vision and _size_holds_tower(request, match):
        checkpoint = replace(checkpoint, projector_bytes=0.0)
    if checkpoint.ollama_quant and match.quant:
        checkpoint = replace(checkpoint, ollama_quant=_quant_name(checkpoint.ollama_quant, names))
    return match if checkpoint is match.checkpoint else replace(match, checkpoint=checkpoint)


def _quant_name(text: str, names: Names) -> str:
    try:
        return names.quant(text, "gguf").quant.name
    except UnknownNameError:
        return text


def _size_holds_tower(request: Request, match: ModelMatch) -> bool:
    """A GGUF file leaves the tower to a file of its own. Ollama's sizes and a checkpoint's include it."""
    if match.is_tag or match.is_gguf:
        return match.is_tag
    engine = find_engine(request.engine) if request.engine else None
    if engine:
        return engine.name == "ollama" or engine.rules.quant_family != "gguf"
    return not _may_be_gguf(request.quant or match.quant)


def _may_be_gguf(quant: str | None) -> bool:
    return quant is None or bool(_GGUF_QUANT.match(quant))


def stated_quant(
    request: Request,
    names: Names,
    model: ModelMatch,
    hint: str | None,
    engine: Engine | None,
    notes: list[str],
) -> Quant | None:
    name = request.quant or model.quant
    if name is None and model.file_quant and (engine is None or engine.rules.quant_family == "gguf"):
        name = model.file_quant
        holder = model.checkpoint.ollama_tag if model.file_quant == model.checkpoint.ollama_quant else ""
        notes.append(f"No quant was given: {holder or 'the file'} is taken to hold {name}.")
    if name is None:
        return None
    try:
        match = names.quant(name, hint)
        if hint is None and match.quant.family == "mlx" and is_bit_width(name):  # a Mac gives the hint
            match = names.quant(name, "gguf")
    except UnknownNameError:
        file_bytes = _stated_bytes(request, model.shape) or (None if request.quant else model.file_bytes)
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
    if request.quant and model.quant and not is_bit_width(model.quant):
        named = _quant_name(model.quant, names)
        if named != match.quant.name:
            notes.append(f"The model was given as {named}, but `quant` is {match.quant.name}, which is used.")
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
    is_gguf = engine.rules.quant_family == "gguf"
    usual, file_bytes = weigh(shape, quant, is_gguf, None), _stated_bytes(request, shape)
    if file_bytes is None:
        if model and model.named_bytes:
            notes.append(_beside_name(model.named_bytes, shape, usual))
        if model and model.file_bytes and (not request.quant or _is_own_quant(model, quant)):
            return _at_listed_size(model, model.file_bytes, usual, is_gguf, notes)
        if quant.typical_bpw is None:
            notes.append(
                f"Files of {quant.name} vary in size: give `model_bytes` or `bpw` for the exact one."
            )
        return usual

    bpw, share = 8 * file_bytes / (shape.params_b * 1e9), file_bytes / usual.file_bytes
    shard = _SHARD.search(request.model or "") or _SHARD.search(request.model_path or "")
    whole = f"{shape.id} in {quant.name} is about {usual.file_bytes / 1e9:,.1f} GB"
    if request.model_bytes and shard and int(shard[1]) > 1 and share < 1 - 0.5 / max(int(shard[1]), 3):
        size = f"`model_bytes` is {file_bytes / 1e9:,.1f} GB, but {whole}"
        notes.append(Caveat(f"{size}. It looks like one of the {int(shard[1])} files, so the whole is used."))
        return usual
    if request.model_bytes:
        if not 0.5 <= bpw <= 66:
            raise InputError(
                "model_bytes",
                f"{request.model_bytes:,} bytes is {bpw:.3g} bits for each of {shape.id}'s "
                f"{shape.params_b:g}B weights. Is it in bytes, and for the whole model?",
            )
        if request.bpw:
            notes.append("`model_bytes` sets the size, so `bpw` is ignored.")
    if quant.nominal_bits and not _LEAST_SHARE <= share <= _MOST_SHARE:
        doubt = "for the whole model, and is" if share < 1 else "for this one file, and is"
        notes.append(
            Caveat(
                f"The stated size is {file_bytes / 1e9:,.1f} GB, or {bpw:.1f} bits a weight, but {whole}. "
                f"Is the size {doubt} the quant right? This answer trusts the size."
            )
        )
    return weigh(shape, quant, is_gguf, file_bytes)


def _beside_name(size_bytes: float, shape: ModelShape, usual: Weights) -> str:
    stated = f"The {size_bytes / 1e9:,.1f} GB beside the model's name"
    own = f"{shape.id} in {usual.quant.name} is about {usual.file_bytes / 1e9:,.1f} GB"
    if abs(size_bytes / usual.file_bytes - 1) < _SAME_FILE:
        return f"{stated} agrees with its quant: {own}."
    return Caveat(f"{stated} is not used: {own}. If that is its file's size, give the right `quant`.")


def _is_own_quant(model: ModelMatch, quant: Quant) -> bool:
    own = (model.file_quant or model.quant or "").lower()
    return own in (name.lower() for name in (quant.name, *quant.aliases))


def _at_listed_size(
    model: ModelMatch, file_bytes: float, usual: Weights, is_gguf: bool, notes: list[str]
) -> Weights:
    """The size in Ollama's library, or in a header's tensor table."""
    shape, quant = model.shape, usual.quant
    if not model.file_quant:
        notes.append(f"The size, {file_bytes / 1e9:,.2f} GB, is that of the header's tensor table.")
        return weigh(shape, quant, is_gguf, file_bytes)
    if not (is_gguf and _is_own_quant(model, quant)) or abs(file_bytes / usual.file_bytes - 1) < _ROUNDING:
        return usual
    notes.append(f"The weights are {file_bytes / 1e9:,.1f} GB, as in Ollama's library.")
    return weigh_listed(shape, quant, file_bytes)
