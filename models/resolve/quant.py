"""From a request's quant and size fields, and what the model's name says of them, to its weights."""

import re

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape, Quant, shipped_catalogue
from tokcast.models.engines import Engine
from tokcast.models.engines.sources import LARGEST_HUB_FILE_BYTES
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_shapes import quant_in
from tokcast.models.names.quants import is_bit_width
from tokcast.models.request import Request
from tokcast.models.resolve.weights import Weights, weigh, weigh_listed

# Common quants of each kind of engine, to stand in for an unlisted format of known size.
_STAND_IN_QUANTS = {
    "gguf": ("IQ2_XXS", "Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16"),
    "mlx": ("MLX-2bit", "MLX-3bit", "MLX-4bit", "MLX-6bit", "MLX-8bit", "BF16"),
    "serving": ("AWQ-4bit", "FP8", "BF16"),
}
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.(?:gguf|safetensors)$", re.I)
# Sizes against what their quants give. All but one of the corpus's lie from 0.82 to 1.35.
_LEAST_SHARE, _MOST_SHARE = 0.7, 1.6
_SAME_FILE = 0.15  # a listed size may be in GiB, or hold a vision tower
_ROUNDING = 0.05  # Ollama lists sizes to two digits


def _known(text: str, names: Names) -> Quant | None:
    try:
        return names.quant(text, "gguf").quant
    except UnknownNameError:
        return None


def quant_name(text: str, names: Names) -> str:
    return quant.name if (quant := _known(text, names)) else text


def known_quant_in(name: str | None, names: Names) -> str | None:
    """The quant that a name or path spells out, unless it is none that the catalogue can size."""
    spelled = quant_in(name) if name else None
    return spelled if spelled and _nominal_bits(spelled, names) else None


def _nominal_bits(text: str, names: Names) -> float | None:
    return quant.nominal_bits if (quant := _known(text, names)) else None


def bits_differ(one: str, other: str, names: Names) -> bool:
    return len({_nominal_bits(one, names), _nominal_bits(other, names)} - {None}) == 2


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
        quant = _nearest_quant(hint if engine and hint else "gguf", bpw)
        notes.append(f'Quant "{name}" is not known: it is taken as {quant.name}, at the stated size.')
        return quant
    notes += match.assumptions
    if request.quant and model.quant and not is_bit_width(model.quant):
        named = quant_name(model.quant, names)
        if named != match.quant.name:
            notes.append(f"The model was given as {named}, but `quant` is {match.quant.name}, which is used.")
    return match.quant


def _nearest_quant(family: str, bpw: float) -> Quant:
    choices = (shipped_catalogue().quants[key] for key in _STAND_IN_QUANTS[family])
    return min(choices, key=lambda choice: abs((choice.typical_bpw or 0) - bpw))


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
    if request.model_bytes and shard and _is_one_shard(file_bytes, usual.file_bytes, int(shard[1])):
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
    stated = f"The stated size is {file_bytes / 1e9:,.1f} GB, or {bpw:.1f} bits a weight, but {whole}."
    is_default = model and not (request.quant or model.quant or model.file_quant)
    nearest = _nearest_quant(engine.rules.quant_family, bpw)
    if is_default and abs(share - 1) > _SAME_FILE and nearest.name != quant.name:
        advice = f"give `quant`, perhaps {nearest.name}, so that the command loads the right weights"
        notes.append(Caveat(f"{stated} This answer trusts the size: {advice}."))
    elif quant.nominal_bits and not _LEAST_SHARE <= share <= _MOST_SHARE:
        doubt = "for the whole model, and is" if share < 1 else "for this one file, and is"
        notes.append(Caveat(f"{stated} Is the size {doubt} the quant right? This answer trusts the size."))
    return weigh(shape, quant, is_gguf, file_bytes)


def _is_one_shard(file_bytes: float, whole_bytes: float, shards: int) -> bool:
    """Well short of the whole, or small enough for the one file that the whole is too large for."""
    is_short = file_bytes < whole_bytes * (1 - 0.5 / max(shards, 3))
    return shards > 1 and (is_short or file_bytes <= LARGEST_HUB_FILE_BYTES < whole_bytes * (1 - _ROUNDING))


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
