"""A model from the keys and values of a GGUF header, in the forms in which other programs give them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from tokcast.models.catalogue import ModelShape, shipped_catalogue
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.gguf_config import KEYS, config_from_gguf
from tokcast.models.catalogue.gguf_header import Tensor, file_type_name, tensor_bytes
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.errors import InputError

# gguf-dump and @huggingface/gguf; Ollama's /api/show; Hugging Face's /api/models.
_WRAPPERS = ("metadata", "model_info", "gguf")
_MAX_KEYS = 4096  # a header has under a hundred
_MAX_TENSORS = 16_384  # a model of a trillion weights has about 1,100
_MAX_DEPTH = 4
_MAX_NUMBER_CHARS = 20
_TOWER_TENSORS = ("v.", "mm.", "a.")  # Ollama keeps a vision or audio tower in the model's own file
_POOLING_TYPES = (1, 2, 3, 4)  # mean, first token, last token and rank; 0 is none
_USUAL_VOCAB = 131_072
_SAME_COUNT = 0.03
_CONFIG_NAMES = {name: key for key, name in KEYS.items()} | {"num_attention_heads": "attention.head_count"}


@dataclass(frozen=True)
class Described:
    shape: ModelShape
    name: str = ""
    quant: str | None = None
    weight_bytes: float | None = None
    tower_bytes: float = 0.0
    has_mtp: bool = False
    notes: list[str] = field(default_factory=list)


def _refuse(message: str) -> NoReturn:
    raise InputError("gguf_metadata", message)


def header_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    wrapped = next((given[key] for key in _WRAPPERS if isinstance(given.get(key), Mapping)), given)
    return dict(_flattened(wrapped, "", _MAX_DEPTH, [_MAX_KEYS]))


def header_tensors(
    given: Mapping[str, Any], metadata: Mapping[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Those of the decoder, and those of its towers. One shard's table would hide the others' layers."""
    tensors = _tensors(given)
    towers = {key: tensors.pop(key) for key in list(tensors) if key.startswith(_TOWER_TENSORS)}
    return tensors if _is_whole(metadata, tensors) else {}, towers


def describe_header(given: Mapping[str, Any], name: str | None) -> Described:
    metadata = header_keys(given)
    details = given.get("details")
    quant = file_type_name(metadata.get("general.file_type"))
    quant = quant or file_type_name(details.get("quantization_level") if isinstance(details, dict) else None)
    title = metadata.get("general.name")
    title = title.strip() if isinstance(title, str) else ""
    architecture = metadata.get("general.architecture")
    if metadata.get("general.type") == "adapter":
        _refuse("This is the header of a LoRA adapter. Give that of the model that it is for.")
    if metadata.get(f"{architecture}.pooling_type") in _POOLING_TYPES:
        _refuse("This is the header of an embedding model. Only models that generate text can be predicted.")
    if f"{architecture}.block_count" not in metadata:
        return Described(_from_count(metadata, name or title), title, quant)

    tensors, towers = header_tensors(given, metadata)
    notes: list[str] = []
    try:
        config = config_from_gguf(metadata, {key: tensor.shape for key, tensor in tensors.items()})
        shape = _completed(config, metadata, name or title or "gguf_metadata", notes)
    except InputError as error:
        message = error.problems[0].message
        for config_name, key in _CONFIG_NAMES.items():
            message = message.replace(f"`{config_name}`", f"`{architecture}.{key}`")
        _refuse(message)
    has_mtp = bool(metadata.get(f"{architecture}.nextn_predict_layers"))
    weight_bytes, tower_bytes = (tensor_bytes(each.values()) for each in (tensors, towers))
    return Described(shape, title, quant, weight_bytes, tower_bytes or 0.0, has_mtp, notes)


def _flattened(
    values: Mapping[str, Any], prefix: str, depth: int, left: list[int]
) -> Iterator[tuple[str, Any]]:
    """Dotted keys, from nested objects too. `left` counts down the keys that may still be read."""
    for key, value in values.items():
        left[0] -= 1
        if left[0] < 0:
            _refuse(f"A header has at most {_MAX_KEYS:,} keys.")
        if isinstance(value, Mapping) and ("value" in value or "type" in value) and "." in key:
            value = value.get("value")
        if not isinstance(value, Mapping):
            if value not in (None, []):  # Ollama blanks out lists
                yield f"{prefix}{key}", _typed(value)
        elif depth and key != "tensors":
            yield from _flattened(value, f"{prefix}{key}.", depth - 1, left)


def _typed(value: Any) -> Any:
    """llama.cpp's bindings give every value as text."""
    is_number = isinstance(value, str) and len(value) <= _MAX_NUMBER_CHARS and value.isascii()
    return int(value) if is_number and value.isdigit() else value


def _tensors(given: Mapping[str, Any]) -> dict[str, Tensor]:
    """The tensor table, if it is there and can be read: the keys alone describe a model."""
    listed = given.get("tensors") or given.get("tensorInfos")
    if not isinstance(listed, list | dict) or len(listed) > _MAX_TENSORS:
        return {}
    if isinstance(listed, list):
        listed = {str(each.get("name")): each for each in listed if isinstance(each, dict)}
    tensors = {}
    for key, each in listed.items():
        sizes = each.get("shape") if isinstance(each, dict) else None
        shape = tuple(map(_typed, sizes)) if isinstance(sizes, list) and len(sizes) <= 4 else (0,)
        if not all(type(size) is int and 0 < size < 2**40 for size in shape):
            return {}
        tensors[key] = Tensor(shape, each.get("type", each.get("dtype")))
    return tensors


def _is_whole(metadata: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bool:
    if isinstance(total := metadata.get("split.tensors.count"), int):
        return len(tensors) >= total
    layers = {key.split(".")[1] for key in tensors if key.startswith("blk.")}
    stated: object = metadata.get(f"{metadata.get('general.architecture')}.block_count")
    return len(layers) == stated


def _count_b(metadata: Mapping[str, Any]) -> float | None:
    count = metadata.get("general.parameter_count") or metadata.get("total")
    return count / 1e9 if isinstance(count, int | float) and 1e6 <= count <= 2e13 else None


def _from_count(metadata: Mapping[str, Any], name: str) -> ModelShape:
    """Hugging Face's API gives only a header's architecture, parameter count and context length."""
    if (count_b := _count_b(metadata)) is None:
        _refuse(
            "This should hold `general.architecture` and that architecture's dimensions, such as "
            "`llama.block_count`, or at least `general.parameter_count`."
        )
    context = metadata.get("context_length")
    is_context = type(context) is int and 0 < context < 2**31
    return replace(shape_from_params(count_b, None, name), max_context=context if is_context else None)


def _completed(
    config: dict[str, Any], metadata: Mapping[str, Any], name: str, notes: list[str]
) -> ModelShape:
    """Without the tensors and the vocabulary, a header leaves the size of the embedding tables open."""
    open_keys = {"vocab_size": _USUAL_VOCAB, "tie_word_embeddings": False}
    stated = {key: value for key, value in config.items() if value is not None}
    if stated.keys() >= open_keys.keys():
        return replace(shape_from_hf_config(config, name), source="GGUF header")
    shape = shape_from_hf_config({"vocab_size": _USUAL_VOCAB} | stated, name)
    vocab, count_b = stated.get("vocab_size"), _count_b(metadata)
    twins = [
        {"vocab_size": twin.vocab, "tie_word_embeddings": twin.tied_embeddings}
        for twin in shipped_catalogue().models.values()
        if _outline(twin) == _outline(shape) and vocab in (None, twin.vocab)
    ]
    choices = twins[::-1]  # later rows are newer
    if count_b and vocab:
        choices += [{"tie_word_embeddings": is_tied} for is_tied in (False, True)]
    elif count_b:  # whatever the layers leave over is in the tables
        tables = 1 if shape.tied_embeddings else 2
        solved = shape.vocab + round((count_b - shape.params_b) * 1e9 / shape.hidden / tables)
        choices += [{"vocab_size": solved}] if 1000 <= solved <= 2**19 else []
    shapes = [shape_from_hf_config(choice | stated, name) for choice in choices]
    if count_b:  # a twin wins unless the count contradicts it
        shapes.sort(key=lambda each: max(abs(math.log(each.params_b / count_b)), _SAME_COUNT))
    if not shapes and not vocab:
        notes.append(f"The header does not give the vocabulary, which is taken as {_USUAL_VOCAB:,} tokens.")
    return replace(next(iter(shapes), shape), source="GGUF header")


def _outline(shape: ModelShape) -> tuple[int, ...]:
    return shape.layers, shape.hidden, shape.heads, shape.experts, shape.expert_ffn or shape.ffn
