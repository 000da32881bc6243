"""A model that the request describes, by its config.json, its GGUF header or its parameter counts."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import USUAL_TOWER_BYTES, Checkpoint
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.gguf_metadata import describe_header
from tokcast.models.catalogue.hf_config import has_mtp, shape_from_hf_config
from tokcast.models.catalogue.hf_vision import tower_bytes, vision_config
from tokcast.models.engines.sources import UNQUANTISED
from tokcast.models.errors import InputError
from tokcast.models.field_values import Description, as_description
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_shapes import quant_in
from tokcast.models.names.model_source import read_source
from tokcast.models.names.text import quoted
from tokcast.models.resolve.quant import bits_differ, known_quant_in

_SAME_PARAMS = 0.03
_OTHER_PARAMS = 0.25
_SAME_STATED_PARAMS = 0.1  # a published count may take in a vision tower and a draft layer
_MOST_CACHED_CHARS = 64 * 1024

_estimated_shape = lru_cache(maxsize=256)(shape_from_params)


def _text(config: Description) -> str:
    try:
        return json.dumps(config)
    except (TypeError, ValueError, RecursionError):
        raise InputError("hf_config", "This should hold only what a config.json can.") from None


@lru_cache(maxsize=16)  # the same shape again finds all that later stages have cached for it
def _shape_of_text(config_json: str, name: str | None) -> ModelShape:
    return shape_from_hf_config(json.loads(config_json), name)


def _shape(config: Description, name: str | None) -> ModelShape:
    text = config.once(_text)
    return (
        _shape_of_text(text, name) if len(text) <= _MOST_CACHED_CHARS else shape_from_hf_config(config, name)
    )


def other_model(shape: ModelShape, name: str, names: Names) -> ModelShape | None:
    """The model that a name or path means, where that is plainly not of this size."""
    known = names.find_model(name)
    if known is None or any(isinstance(note, Caveat) for note in known.assumptions):  # only a guess
        return None
    return known.shape if abs(known.shape.params_b / shape.params_b - 1) > _OTHER_PARAMS else None


def _named(shape: ModelShape, name: str | None, names: Names) -> ModelMatch:
    """With the name's references, where the catalogue agrees that it is a model of this shape."""
    if name is None:
        return ModelMatch(shape, checkpoint=Checkpoint(name=shape.id))
    source, known = read_source(name), names.find_model(name)
    is_same = known and not known.corrected and known.shape.layers == shape.layers
    if known and is_same and abs(known.shape.params_b / shape.params_b - 1) < _SAME_PARAMS:
        return ModelMatch(shape, checkpoint=known.checkpoint, is_gguf=known.is_gguf, is_tag=known.is_tag)
    notes: tuple[str, ...] = ()
    if other := other_model(shape, name, names):
        named = f"{quoted(name)} names a model of {other.params_b:,.4g}B parameters"
        given = f"the dimensions that were given are of {shape.params_b:,.4g}B"
        notes = (Caveat(f"{named}, but {given}. This answer is for those."),)
    return ModelMatch(shape, None, None, notes, source.checkpoint(), source.is_gguf, bool(source.tag))


def from_config(config: dict[str, Any], name: str | None, names: Names) -> ModelMatch:
    config = as_description(config)
    match = _named(config.once(_shape, name), name, names)
    checkpoint = replace(match.checkpoint, has_mtp=match.checkpoint.has_mtp or config.once(has_mtp))
    if vision_config(config) is not None:
        size = config.once(tower_bytes, match.shape.hidden)
        checkpoint = checkpoint.with_tower(size or checkpoint.projector_bytes or USUAL_TOWER_BYTES, not size)
    # A quantised checkpoint's config says how. A plain one may be that of the quant's original.
    named = known_quant_in(name, names)
    is_plain = match.shape.native_quant in UNQUANTISED
    return replace(match, checkpoint=checkpoint, quant=named if is_plain or match.is_gguf else None)


def from_header(metadata: dict[str, Any], name: str | None, names: Names) -> ModelMatch:
    header = as_description(metadata).once(describe_header, name)
    shape, notes = header.shape, list(header.notes)
    if shape.basis == "estimated":
        known = names.find_model(name or header.name) if name or header.name else None
        if known and abs(known.shape.params_b / shape.params_b - 1) < _SAME_STATED_PARAMS:
            return replace(known, is_gguf=True, file_quant=header.quant or known.file_quant, file_bytes=None)
        notes.append(
            Caveat(
                f"The header gives no dimensions, so this is a typical dense model of {shape.params_b:.3g}B "
                "parameters. For a mixture of experts give `params_b` and `active_params_b` instead."
            )
        )
    match, named = _named(shape, name, names), quant_in(name or "")
    notes += match.assumptions
    if name and named and header.quant and bits_differ(named, header.quant, names):
        notes.append(Caveat(f"{quoted(name)} names {named}, but its header says {header.quant}."))
    checkpoint = replace(match.checkpoint, has_mtp=header.has_mtp, mtp_is_seen=header.has_mtp)
    if header.tower_bytes:
        checkpoint = checkpoint.with_tower(header.tower_bytes, False)
    return replace(
        match,
        quant=_finer(named, header.quant),
        assumptions=tuple(notes),
        checkpoint=checkpoint,
        is_gguf=True,
        file_bytes=header.weight_bytes,
    )


def _finer(named: str | None, stated: str | None) -> str | None:
    """The header calls UD-Q4_K_XL and Q4_K_L plain Q4_K_M, so a name of the same bits says more."""
    if not (named and stated):
        return stated or named
    bits = [next((char for char in quant if char.isdigit()), "") for quant in (named, stated)]
    return named if "_" in named and bits[0] == bits[1] else stated


def from_counts(params_b: float, active_b: float | None, name: str | None, names: Names) -> ModelMatch:
    shape = _estimated_shape(params_b, active_b, name)
    label = f'"{name}"' if name else "The model"
    note = (
        f"{label} is taken as a typical model of {params_b:g}B parameters, so its cache size is a guess "
        "and the interval is wider. `hf_config` gives the exact shape."
    )
    source = read_source(name or shape.id)
    quant = known_quant_in(name, names)
    return ModelMatch(shape, quant, None, (note,), source.checkpoint(), source.is_gguf, bool(source.tag))
