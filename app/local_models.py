"""A model given as a local file. The server never imports this: it opens no path that a caller names."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokcast.models.errors import InputError, UnknownNameError

if TYPE_CHECKING:
    from tokcast.models.names import Names


def with_model(model: str | None, fields: dict[str, Any], names: "Names | None" = None) -> dict[str, Any]:
    """`fields` plus what the MODEL argument says: a name, or the contents of a file or a repository."""
    if model is None:
        return fields
    if "model" in fields:
        raise InputError("model", "Given more than once.")
    if "hf_config" in fields or "params_b" in fields:  # described already, so MODEL is only its name
        return {"model": model, **fields}
    from tokcast.models.catalogue.model_files import describe_model
    from tokcast.models.predictor import shipped_predictor

    described = describe_model(model, names or shipped_predictor().names)
    # The file's size says nothing about the model at another quant.
    quant = str(fields.get("quant", "")).upper()
    if "bpw" in fields or ("quant" in described and quant not in ("", described["quant"].upper())):
        described.pop("model_bytes", None)
    return described | fields


def with_local_model(fields: dict[str, Any], names: "Names") -> dict[str, Any]:
    """The same for Python, which fetches nothing, and where a known name is not taken for a folder."""
    model = fields.get("model")
    if not isinstance(model, str | os.PathLike):
        return fields
    # os.path, unlike pathlib, does not raise on a name that cannot be a path.
    path = os.path.expanduser(os.fsdecode(model))  # noqa: PTH111
    is_file, is_folder = map(os.path.isfile, (path, f"{path}/config.json"))
    is_there = is_file or is_folder
    if isinstance(model, str):
        with suppress(UnknownNameError):
            is_described = fields.get("hf_config") is not None or fields.get("params_b") is not None
            if not (model and is_there) or is_described or (is_folder and names.model(model)):
                return fields
    elif not is_there:
        raise InputError("model", f'"{path}" is neither a file nor a folder with a config.json.')
    stated = {name: value for name, value in fields.items() if name != "model" and value is not None}
    return fields | with_model(str(Path(path).absolute()), stated, names)
