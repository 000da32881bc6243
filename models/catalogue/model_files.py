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
from tokcast.models.catalogue.gguf_header import MAGIC, Header, file_type_name, read_header
from tokcast.models.catalogue.gguf_metadata import describe_header
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names
from tokcast.models.names.models import why_not_predicted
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
        if argument and os.path.isdir(path) and (file := _gguf_in(path)):  # noqa: PTH112
            return _from_gguf(file, names)
    except OSError as error:
        message = f"Cannot read {quoted(str(error.filename or path))}: {error.strerror}."
        raise InputError("model", message) from None
    if argument.lower().endswith(".json"):
        raise InputError("model", f"There is no file {quoted(argument)}.")
    repository = None if why_not_predicted(argument) else _REPOSITORY.fullmatch(argument)
    if repository and not argument.lower().endswith(".gguf"):
        try:
            names.model(argument)
        except UnknownNameError as unknown:
            return _from_config(_download_config(repository[1], unknown), repository[1])
    return {"model": argument}


def _is_gguf(path: Path) -> bool:
    with path.open("rb") as file:  # Ollama's blobs have no extension
        return file.read(len(MAGIC)) == MAGIC or path.suffix.lower() == ".gguf"


def _from_file(path: Path, names: Names) -> dict[str, Any]:
    if _is_gguf(path):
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


def first_shard(path: Path) -> Path:
    """The part of a split GGUF file that an engine has to be given."""
    return path.with_name(_SHARD.sub(r"-00001-of-\1", path.name))


def _from_gguf(path: Path, names: Names) -> dict[str, Any]:
    shards = [path]
    if found := _SHARD.search(path.name):
        numbers = range(1, max(1, int(found[1])) + 1)
        shards = [path.with_name(_SHARD.sub(f"-{n:05}-of-{found[1]}", path.name)) for n in numbers]
    try:
        headers = [read_header(shard) for shard in shards if shard is shards[0] or shard.exists()]
        is_whole = len(headers) == len(shards) and all(header.is_whole for header in headers)
        fields = _from_whole(headers) if is_whole else _from_headers(headers, len(shards))
    except InputError as error:
        message = f"{quoted(str(path))} does not describe a language model: {error.problems[0].message}"
        raise InputError("model", message) from None
    except ValueError as error:
        raise InputError("model", f"Cannot read {quoted(str(path))} as GGUF: {error}.") from None

    metadata = headers[0].metadata
    name, title = _SHARD.sub("", path.name).removesuffix(".gguf"), metadata.get("general.name")
    if path.suffix != ".gguf" and isinstance(title, str) and title.strip():
        name = title
    if quant := _gguf_quant(path.name, metadata.get("general.file_type"), names):
        fields["quant"] = quant
    return {"model": name[:MAX_NAME_CHARS] or path.name, **fields}


def _from_whole(headers: list[Header]) -> dict[str, Any]:
    tensors = {name: shape for header in headers for name, shape in header.tensor_shapes.items()}
    config = config_from_gguf(headers[0].metadata, tensors)
    shape_from_hf_config(config)
    weight_bytes = sum(header.weight_bytes for header in headers)
    return {"hf_config": config} | ({"model_bytes": weight_bytes} if weight_bytes >= _MIN_MODEL_BYTES else {})


def _from_headers(headers: list[Header], shards: int) -> dict[str, Any]:
    """For a download that has only begun. The tensor table gives the size, once every shard has its own."""
    metadata = {
        key: len(value) if isinstance(value, range) else value for key, value in headers[0].metadata.items()
    }
    tensors = [
        {"name": name, "shape": list(shape), "type": header.tensor_kinds[name]}
        for header in headers
        for name, shape in header.tensor_shapes.items()
    ]
    given = {"metadata": metadata, "tensors": tensors if len(headers) == shards else []}
    describe_header(given, None)
    return {"gguf_metadata": given}


def _gguf_quant(file_name: str, file_type: object, names: Names) -> str | None:
    """The name comes first: the header calls UD-Q4_K_XL and Q4_K_L plain Q4_K_M."""
    spelled = split_quant(fold(file_name))[0]
    with suppress(UnknownNameError):
        if spelled and "_" in spelled:
            return names.quant(spelled, "gguf").quant.name
    for text in filter(None, (file_type_name(file_type), spelled)):
        with suppress(UnknownNameError):
            return names.quant(text, "gguf").quant.name
    return None


def _gguf_in(folder: Path) -> Path | None:
    """A folder's one GGUF model: its file, or its first shard."""
    files = sorted(file for file in folder.glob("*.gguf") if "mmproj" not in file.name.lower())
    models = {_SHARD.sub("", file.name): file for file in reversed(files)}
    if len(models) > 1:
        message = f"{quoted(str(folder))} holds several GGUF models: name one."
        raise InputError("model", message, [str(file) for file in sorted(models.values())[:5]])
    return next(iter(models.values()), None)


def weights_path(argument: str) -> str | None:
    """What a command should load for an argument that `describe_model` read, spelled as it was given."""
    path = Path(os.path.expanduser(argument))  # noqa: PTH111
    if path.is_dir():
        file = None if (path / "config.json").is_file() else _gguf_in(path)
        return os.path.join(argument, file.name) if file else argument  # noqa: PTH118
    if not path.is_file():
        return None
    if _is_gguf(path):
        return argument
    has_weights = path.name == "config.json" and any(path.parent.glob("*.safetensors"))
    return (os.path.dirname(argument) or ".") if has_weights else None  # noqa: PTH120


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
