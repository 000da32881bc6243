"""From a request's model fields to a shape, and the files that hold it."""

import re
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.engines import find_engine
from tokcast.models.engines.sources import UNQUANTISED
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_labels import is_as_near, read_label
from tokcast.models.names.model_shapes import quant_in
from tokcast.models.names.model_source import read_source
from tokcast.models.names.models import entry_match
from tokcast.models.names.text import quoted
from tokcast.models.request import Request
from tokcast.models.resolve.described import from_config, from_counts, from_header, other_model
from tokcast.models.resolve.quant import bits_differ, known_quant_in, quant_name

_GGUF_QUANT = re.compile(r"(?:UD[-_ ])?[IT]?Q\d|B?FP?(?:16|32)|MXFP4|\d ?bit", re.I)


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
        label = read_label(request.model)
        if label and label.has_experts and active_b is None:
            active_b = label.active_params_b(names.catalogue.models.values(), params_b)
            guess = f"{quoted(request.model or '')} is a mixture of experts that the catalogue lacks"
            notes.append(Caveat(f"{guess}. It is taken to have {active_b:.3g}B active parameters."))
        match = from_counts(params_b, active_b, request.model, names)
        notes += match.assumptions
    notes += _ollama_notes(request, match)
    match = _as_requested(request, names, match)
    if match.checkpoint.path:
        notes += _path_doubts(request, names, match)
    return match


def _known_model(request: Request, names: Names) -> ModelMatch | None:
    label = request.model or (read_source(request.model_path).name if request.model_path else None)
    if request.hf_config is not None:
        if request.gguf_metadata is not None:
            raise InputError("gguf_metadata", "This describes the model as `hf_config` does: give only one.")
        return from_config(request.hf_config, label, names)
    if request.gguf_metadata is not None:
        return from_header(request.gguf_metadata, label, names)
    name = request.model or request.model_path
    if name is None:
        return None
    if request.params_b is None:
        as_tag = _on_ollama(request) and name not in names.catalogue.models and name.lower() in library()
        return names.model(f"{name}:latest" if as_tag else name)
    return _counted_model(name, request.params_b, names)


def _counted_model(name: str, params_b: float, names: Names) -> ModelMatch | None:
    match = names.find_model(name)
    if label := read_label(name):
        if match and label.has_experts and not match.shape.experts:
            match = None
        shape = label.shape_among(names.catalogue.models.values(), params_b)
        if shape and not (match and is_as_near(match.shape, shape, params_b)):
            note = f"{quoted(name)} with {params_b:.4g}B parameters is taken as {shape.id}."
            return replace(entry_match(shape), quant=quant_in(name), assumptions=(note,))
    # Stated counts differ with vision towers and tied tables, but not by this much.
    return match if match and 0.6 < params_b / match.shape.params_b < 1.7 else None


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
        if named and quant_name(named, names) != quant_name(request.quant, names):
            checkpoint = replace(checkpoint, path="", given_file="")
    if match.file_quant and not match.is_gguf and request.engine and not _on_ollama(request):
        match = replace(match, file_quant=None, file_bytes=None)  # a bare name is Ollama's file only there
    if path := request.model_path:
        checkpoint = replace(checkpoint, path=path)
        is_gguf = match.is_gguf or path.lower().endswith(".gguf")
        match = replace(match, is_gguf=is_gguf, quant=match.quant or known_quant_in(path, names))
    if match.is_gguf and not _may_be_gguf(request.quant or match.quant):
        match = replace(match, is_gguf=False)
    if request.model_bytes and checkpoint.has_vision and _size_holds_tower(request, match):
        checkpoint = replace(checkpoint, projector_bytes=0.0)
    if checkpoint.ollama_quant and match.quant:
        checkpoint = replace(checkpoint, ollama_quant=quant_name(checkpoint.ollama_quant, names))
    return match if checkpoint is match.checkpoint else replace(match, checkpoint=checkpoint)


def _path_doubts(request: Request, names: Names, match: ModelMatch) -> list[str]:
    """Where the file that the command loads seems not to be what is predicted."""
    path, doubts = match.checkpoint.path, []
    if request.model and request.model_path and (other := other_model(match.shape, path, names)):
        doubts.append(f"{other.id}, not {match.checkpoint.name}")
    held = match.quant if request.gguf_metadata else known_quant_in(path, names)
    asked = request.quant or match.quant
    # A serving engine can convert unquantised weights as it loads them.
    is_final = held and (match.is_gguf or quant_name(held, names) not in UNQUANTISED)
    if held and asked and is_final and bits_differ(held, asked, names):
        doubts.append(f"{quant_name(held, names)}, not the predicted {quant_name(asked, names)}")
    return [Caveat(f"The command loads {quoted(path)}, which seems to hold {doubt}.") for doubt in doubts]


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
