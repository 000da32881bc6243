"""Request fields for a MODEL argument that is a local file, a folder or a Hugging Face id.

Only the command line may call this: the server never opens a path or fetches a URL that a caller names.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokcast.models.catalogue.gguf_config import config_from_gguf
from tokcast.models.catalogue.gguf_header import MAGIC, read_header
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold, quoted
from tokcast.models.request import MAX_NAME_CHARS

_SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
_REPOSITORY = re.compile(r"(?:(?:https?://)?(?:huggingface\.co|hf\.co)/)?(\w[\w.-]*/\w[\w.-]*)/?", re.ASCII)
_MAX_CONFIG_BYTES = 2**24
_MIN_MODEL_BYTES = 10**5  # the request's own limit


def describe_model(argument: str, names: Names) -> dict[str, Any]:
    if argument in names.catalogue.models:
        return {"model": argument}
    # os.path, unlike pathlib, does not raise on a name that cannot be a path.
    path = Path(os.path.expanduser(argument))  # noqa: PTH111
    try:
        if os.path.isfile(path / "config.json") and argument:  # noqa: PTH113
            return _from_config(path / "config.json", _folder_name(path))
        if os.path.isfile(path):  # noqa: PTH113
            return _from_file(path, names)
    except OSError as error:
        message = f"Cannot read {quoted(str(error.filename or path))}: {error.strerror}."
        raise InputError("model", message) from None
    if argument.lower().endswith(".json"):
        raise InputError("model", f"There is no file {quoted(argument)}.")
    if (repository := _REPOSITORY.fullmatch(argument)) and not argument.lower().endswith(".gguf"):
        try:
            names.model(argument)
        except UnknownNameError as unknown:
            return _from_config(_download_config(repository[1], unknown), repository[1])
    return {"model": argument}


def _from_file(path: Path, names: Names) -> dict[str, Any]:
    with path.open("rb") as file:
        is_gguf = file.read(len(MAGIC)) == MAGIC  # Ollama's blobs have no extension
    if is_gguf or path.suffix.lower() == ".gguf":
        return _from_gguf(path, names)
    return _from_config(path, _folder_name(path.parent) if path.name == "config.json" else path.stem)


def _folder_name(folder: Path) -> str:
    """Hugging Face's cache keeps a model in models--owner--name/snapshots/hash."""
    folder = folder.resolve()
    cached = (part.removeprefix("models--") for part in folder.parts if part.startswith("models--"))
    return next(cached, folder.name).replace("--", "/") or "config.json"


def _from_config(path: Path, name: str) -> dict[str, Any]:
    config = None
    if path.stat().st_size <= _MAX_CONFIG_BYTES:
        with suppress(ValueError, RecursionError):
            config = json.loads(path.read_bytes())
    if not isinstance(config, dict):
        raise InputError("model", f"{quoted(str(path))} is neither a GGUF file nor a config.json.")
    fields = {"model": name[:MAX_NAME_CHARS], "hf_config": config}
    # A quantised checkpoint can run only as it is, while a plain one is usually converted first.
    if (quant := shape_from_hf_config(config).native_quant) not in ("BF16", "F16", "F32"):
        fields["quant"] = quant
    return fields


def _from_gguf(path: Path, names: Names) -> dict[str, Any]:
    shards = [path]
    if found := _SHARD.search(path.name):
        numbers = range(1, max(1, int(found[1])) + 1)
        shards = [path.with_name(_SHARD.sub(f"-{n:05}-of-{found[1]}", path.name)) for n in numbers]
    try:
        headers = [read_header(shard) for shard in shards]
        metadata = headers[0].metadata
        tensors = {name: shape for header in headers for name, shape in header.tensor_shapes.items()}
        config = config_from_gguf(metadata, tensors)
        shape_from_hf_config(config)
    except InputError as error:
        message = f"{quoted(str(path))} does not describe a language model: {error.problems[0].message}"
        raise InputError("model", message) from None
    except ValueError as error:
        raise InputError("model", f"Cannot read {quoted(str(path))} as GGUF: {error}.") from None

    name, title = _SHARD.sub("", path.name).removesuffix(".gguf"), metadata.get("general.name")
    if path.suffix != ".gguf" and isinstance(title, str) and title.strip():
        name = title
    fields: dict[str, Any] = {"model": name[:MAX_NAME_CHARS] or path.name, "hf_config": config}
    if (weight_bytes := sum(header.weight_bytes for header in headers)) >= _MIN_MODEL_BYTES:
        fields["model_bytes"] = weight_bytes
    if quant := _gguf_quant(path.name, metadata.get("general.file_type"), names):
        fields["quant"] = quant
    return fields


def _gguf_quant(file_name: str, file_type: object, names: Names) -> str | None:
    """The name comes first: the header calls UD-Q4_K_XL and Q4_K_L plain Q4_K_M."""
    spelled = split_quant(fold(file_name))[0]
    with suppress(UnknownNameError):
        if spelled and "_" in spelled:
            return names.quant(spelled, "gguf").quant.name
    from gguf import LlamaFileType

    stated = next((kind.name.partition("_")[2] for kind in LlamaFileType if kind == file_type), None)
    for text in filter(None, (stated, spelled)):
        with suppress(UnknownNameError):
            return names.quant(text, "gguf").quant.name
    return None


def _download_config(repository: str, unknown: UnknownNameError) -> Path:
    import huggingface_hub
    from huggingface_hub import errors

    try:
        return Path(huggingface_hub.hf_hub_download(repository, "config.json"))
    except errors.GatedRepoError:
        why = "it is gated: accept its terms on Hugging Face, and set HF_TOKEN"
    except errors.RepositoryNotFoundError:
        why = "Hugging Face has no public repository of that name"
    except errors.LocalEntryNotFoundError:
        why = "Hugging Face cannot be reached"
    except errors.EntryNotFoundError:
        why = "its repository has no config.json: name the base model, or a downloaded GGUF file"
    except Exception as error:  # the library lets its HTTP client's errors through, and changes client
        why = f"fetching its config.json failed ({type(error).__name__})"
    message = f"{quoted(repository)} is not in the catalogue, and {why}. You can give `params_b` instead."
    raise UnknownNameError("model", message, unknown.problems[0].suggestions)
