"""A model given as a local file. The server never imports this: it opens no path that a caller names."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.field_values import MAX_NAME_CHARS

if TYPE_CHECKING:
    from tokcast.models.names import Names

_DESCRIPTIONS = frozenset(("hf_config", "gguf_metadata", "params_b"))


def with_model(model: str | None, fields: dict[str, Any], names: "Names | None" = None) -> dict[str, Any]:
    """`fields` plus what the MODEL argument says: a name, or the contents of a file or a repository."""
    if model is None:
        return fields
    if "model" in fields:
        raise InputError("model", "Given more than once.")
    if fields.keys() & _DESCRIPTIONS:  # described already, so MODEL is only its name
        return {"model": model, **fields}
    from tokcast.models.catalogue.model_files import describe_model, weights_path
    from tokcast.models.predictor import shipped_predictor

    described = describe_model(model, names or shipped_predictor().names)
    # A file, and its size, say nothing about the model at another quant.
    quant = str(fields.get("quant", "")).upper()
    is_other_quant = "quant" in described and quant not in ("", described["quant"].upper())
    if "bpw" in fields or is_other_quant:
        described.pop("model_bytes", None)
    path = weights_path(model) if described.keys() & _DESCRIPTIONS and not is_other_quant else None
    if path and len(path) <= MAX_NAME_CHARS:
        described["model_path"] = path
    return described | fields


def with_local_model(fields: dict[str, Any], names: "Names") -> dict[str, Any]:
    """The same for Python, which fetches nothing, and where a known name is not taken for a folder."""
    model = fields.get("model")
    if not isinstance(model, str | os.PathLike):
        return fields
    # os.path, unlike pathlib, does not raise on a name that cannot be a path.
    path = os.path.expanduser(os.fsdecode(model))  # noqa: PTH111
    is_file, is_folder = map(os.path.isfile, (path, f"{path}/config.json"))
    is_folder = is_folder or (os.path.isdir(path) and any(Path(path).glob("*.gguf")))  # noqa: PTH112
    is_there = is_file or is_folder
    if isinstance(model, str):
        with suppress(UnknownNameError):
            is_described = any(fields.get(name) is not None for name in _DESCRIPTIONS)
            if not (model and is_there) or is_described or (is_folder and names.model(model)):
                return fields
    elif not is_there:
        raise InputError(
            "model", f'"{path}" is neither a file nor a folder with a config.json or a GGUF file.'
        )
    stated = {name: value for name, value in fields.items() if name != "model" and value is not None}
    given = os.fsdecode(model)  # a path that is also a catalogue id would be read as that
    return fields | with_model(f"./{given}" if given in names.catalogue.models else given, stated, names)
