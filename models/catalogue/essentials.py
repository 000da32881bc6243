"""A config.json or a GGUF header, cut down to what tokcast reads of it."""

import math
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import asdict
from typing import Any

from tokcast.models.catalogue.gguf_header import Tensor
from tokcast.models.catalogue.gguf_metadata import describe_header, header_keys, header_tensors
from tokcast.models.catalogue.hf_config import has_mtp, shape_from_hf_config
from tokcast.models.catalogue.hf_fields import noting_keys
from tokcast.models.catalogue.hf_vision import tower_bytes, vision_config
from tokcast.models.errors import InputError

# These are read without a `Config`, which would note them.
_CONFIG_KEYS = {"model_type", "thinker_config", "vision_config"}
_HEADER_KEYS = {
    *("general.architecture", "general.name", "general.file_type", "general.parameter_count"),
    *("tokenizer.ggml.tokens", "total", "context_length"),
}
_MOST_WEIGHTS = 2**40 - 1  # in one dimension of a tensor


def essential_config(config: dict[str, Any]) -> dict[str, Any]:
    """The same model in fewer keys, or else the config as it is. Raises `InputError`."""
    with noting_keys() as read:
        meaning = _config_meaning(config)
    short: dict[str, Any] = _only(config, read | _CONFIG_KEYS)
    try:
        return short if _config_meaning(short) == meaning else config
    except InputError:
        return config


def _config_meaning(config: dict[str, Any]) -> tuple[object, ...]:
    shape = shape_from_hf_config(config)
    return asdict(shape), has_mtp(config), vision_config(config) is None, tower_bytes(config, shape.hidden)


def _only(value: Any, keys: Set[str], parent: str = "") -> Any:
    if isinstance(value, list):
        return [_only(item, keys) for item in value]
    if not isinstance(value, Mapping):
        return value
    if parent == "config_groups":  # the first is read, whatever its name
        kept = list(value)[:1]
    else:
        kept = [key for key in value if key in keys or parent == "per_layer_config"]
    return {key: _only(value[key], keys, key) for key in kept if value[key] is not None}


def essential_header(header: dict[str, Any]) -> dict[str, Any]:
    """The same model in fewer keys and tensors, or else the header as it is. Raises `InputError`."""
    with noting_keys() as read:
        described = describe_header(header, None)
    keys = header_keys(header)
    wanted = _HEADER_KEYS | {f"{keys.get('general.architecture')}.{key}" for key in read}
    metadata = {key: value for key, value in keys.items() if key in wanted}
    if described.quant:
        metadata["general.file_type"] = described.quant
    tensors, towers = header_tensors(header, keys)
    listed = _merged(tensors, _telling(tensors), "rest")
    if listed:  # which says that the table is whole, though it lacks most layers
        metadata["split.tensors.count"] = len(listed)
    listed |= _merged(towers, set(), "v.rest")
    short: dict[str, Any] = {"metadata": metadata}
    if listed:
        short["tensors"] = {name: {"shape": list(t.shape), "type": t.kind} for name, t in listed.items()}
    try:
        return short if asdict(describe_header(short, None)) == asdict(described) else header
    except InputError:
        return header


def _telling(tensors: Mapping[str, Tensor]) -> set[str]:
    """The tensors whose names say how the model is built. Of the others, only the bytes count."""
    down = next((name for name in tensors if ".ffn_down" in name and name.endswith(".weight")), "")
    block = {down.replace("down", matrix) for matrix in ("down", "up", "gate")}
    return {"token_embd.weight", "output.weight", *block, *(n for n in tensors if "ffn_down_exps.w" in n)}


def _merged(tensors: Mapping[str, Tensor], kept: Set[str], label: str) -> dict[str, Tensor]:
    """Those that are not kept become one tensor of each type."""
    merged = {name: tensor for name, tensor in tensors.items() if name in kept}
    weights: Counter[object] = Counter()
    for name, (shape, kind) in tensors.items():
        if name not in kept:
            weights[kind if isinstance(kind, int | str) else None] += math.prod(shape)
    for kind, count in weights.items():
        slabs, rest = divmod(count, _MOST_WEIGHTS)
        shapes = [(slabs, _MOST_WEIGHTS)] * (slabs > 0) + [(rest,)] * (rest > 0)
        for shape in shapes:
            merged[f"{label}.{len(merged)}"] = Tensor(shape, kind)
    return merged
