"""The GGUF file that llama-bench is to load, and what its header says. Nothing is downloaded."""

import difflib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokcast.app.bench.job import BenchError
from tokcast.app.bench.local_stores import STORES, LocalModel, best_named, local_models
from tokcast.models.catalogue.gguf_header import MAGIC
from tokcast.models.catalogue.model_files import describe_model, first_shard, weights_path
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.text import quoted

_MOST_LISTED = 8


class ModelFile(NamedTuple):
    path: Path
    fields: dict[str, Any]  # of a request


def read_gguf(path: Path, names: Names) -> ModelFile:
    """`path` is a file, any part of a split one, or a folder that holds one model."""
    path = path.absolute()  # so that it is never taken for a catalogue id or a repository
    try:
        if path.is_dir():
            describe_model(str(path), names)  # which says so if it holds several
            path = Path(weights_path(str(path)) or path)
        is_gguf = False
        if path.is_file():
            with path.open("rb") as file:
                is_gguf = file.read(len(MAGIC)) == MAGIC
    except OSError as error:
        raise BenchError(f"Cannot read {quoted(str(path))}: {error.strerror}.") from None
    if not is_gguf:
        raise BenchError(f"{quoted(str(path))} is not a GGUF file, and llama-bench loads no other kind.")
    fields = describe_model(str(path), names)
    if "hf_config" not in fields:
        raise BenchError(f"{quoted(str(path))} is not whole. Finish its download, with all of its parts.")
    return ModelFile(first_shard(path), fields)


def _read(model: LocalModel, names: Names) -> ModelFile:
    file = read_gguf(model.path, names)
    is_tag = model.name != model.path.name
    return file._replace(fields=file.fields | {"model": model.name}) if is_tag else file


def _has_quant(model: LocalModel, quant: str, names: Names) -> bool:
    with suppress(InputError):
        return bool(_read(model, names).fields.get("quant") == names.quant(quant, "gguf").quant.name)
    return False


def named_file(name: str, quant: str | None, names: Names) -> ModelFile:
    # os.path, unlike pathlib, does not raise on a name that cannot be a path.
    path = os.path.expanduser(name)  # noqa: PTH111
    if os.path.isfile(path) or (os.path.isdir(path) and name not in names.catalogue.models):  # noqa: PTH112, PTH113
        return read_gguf(Path(path), names)
    if name.startswith((".", "~")) or os.path.isabs(name):  # noqa: PTH117
        raise BenchError(f"There is no file {quoted(name)}.")
    models = local_models()
    labels = [model.name for model in models]
    found = {os.path.realpath(models[at].path): models[at] for at in best_named(name, labels, names)[::-1]}
    chosen = [model for model in found.values() if not quant or _has_quant(model, quant, names)][::-1]
    if len(chosen) == 1:
        return _read(chosen[0], names)
    paths = [
        each.name if labels.count(each.name) == 1 else str(each.path) for each in chosen or found.values()
    ]
    if chosen:
        raise BenchError(f"{len(chosen)} files here go by {quoted(name)}. Name one.", paths[:_MOST_LISTED])
    wanted = quoted(f"{name} {quant}" if quant else name)
    raise BenchError(
        f"{wanted} was not found in {STORES}. tokcast downloads nothing, so give the path of a GGUF file.",
        paths[:_MOST_LISTED] or difflib.get_close_matches(name, labels, _MOST_LISTED, 0.4),
    )


def newest_file(fits: Callable[[ModelFile], bool], names: Names) -> ModelFile:
    """Of those that can be read and that fit. If none fits, the smallest."""
    readable = []
    for model in local_models():
        with suppress(InputError):
            readable.append(_read(model, names))
            if fits(readable[-1]):
                return readable[-1]
    if not readable:
        raise BenchError(f"No model was found in {STORES}. Give the path of a GGUF file, or --server.")
    return min(readable, key=lambda file: file.fields.get("model_bytes", 0))
