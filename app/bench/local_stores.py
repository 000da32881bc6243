"""The GGUF files that are on this machine already, by the names that people know them by."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from tokcast.models.errors import InputError
from tokcast.models.names import Names

_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_DEPTH = 4  # of folders: Hugging Face's cache has models--owner--name/snapshots/hash/quant/
_OLLAMA_SERVICE = Path("/usr/share/ollama/.ollama/models")
STORES = "this folder, ~/models, or the caches of llama.cpp, Hugging Face, LM Studio and Ollama"


class LocalModel(NamedTuple):
    name: str  # the file's, or an Ollama tag
    path: Path


def _folder(variable: str, otherwise: Path) -> Path:
    return Path(os.environ.get(variable) or otherwise)


def _gguf_folders() -> Iterator[tuple[Path, int]]:
    home = Path.home()
    hugging_face = _folder("HF_HOME", _folder("XDG_CACHE_HOME", home / ".cache") / "huggingface")
    yield Path(), 0
    for folder in (
        Path("models"),
        home / "models",
        _folder("LLAMA_CACHE", user_cache_path("llama.cpp", appauthor=False, opinion=False)),
        _folder("HF_HUB_CACHE", hugging_face / "hub"),
        home / ".lmstudio" / "models",
        home / ".cache" / "lm-studio" / "models",
    ):
        yield folder, _DEPTH


def _gguf_files(folder: Path, depth: int) -> Iterator[LocalModel]:
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            name = path.name
            if name.startswith((".", "datasets--")):
                continue
            if name.lower().endswith(".gguf"):
                if "mmproj" not in name.lower() and not _LATER_SHARD.search(name):
                    yield LocalModel(name, path)
            elif depth and os.path.isdir(path):  # noqa: PTH112
                yield from _gguf_files(path, depth - 1)


def _ollama_files(folder: Path) -> Iterator[LocalModel]:
    """A manifest, at HOST/OWNER/NAME/TAG, names the blob that holds the weights."""
    with suppress(OSError):
        for manifest in sorted(folder.glob("manifests/*/*/*/*")):
            host, owner, name, tag = manifest.parts[-4:]
            prefix = "" if host == "registry.ollama.ai" else f"{host}/"
            prefix += "" if owner == "library" else f"{owner}/"
            with suppress(OSError, ValueError, LookupError, TypeError, StopIteration):
                layers = json.loads(manifest.read_bytes())["layers"]
                digest = next(each["digest"] for each in layers if each["mediaType"].endswith("image.model"))
                if _DIGEST.fullmatch(digest):
                    yield LocalModel(f"{prefix}{name}:{tag}", folder / "blobs" / digest.replace(":", "-"))


def local_models() -> list[LocalModel]:
    """The newest first."""
    found = [model for folder, depth in _gguf_folders() for model in _gguf_files(folder, depth)]
    own = os.environ.get("OLLAMA_MODELS")
    for folder in [Path(own)] if own else [Path.home() / ".ollama" / "models", _OLLAMA_SERVICE]:
        found += _ollama_files(folder)
    dated = []
    for model in found:
        with suppress(OSError):
            dated.append((model.path.stat().st_mtime, model))
    return [model for _, model in sorted(dated, key=lambda pair: -pair[0])]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z\d]+(?:\.\d+[a-z]?)?", name.lower().removesuffix(".gguf").removesuffix(":latest"))


def _shape_and_quant(name: str, names: Names) -> tuple[str, str | None] | None:
    with suppress(InputError):
        if match := names.find_model(name):
            return match.shape.id, match.quant and match.quant.upper()
    return None


def best_named(wanted: str, listed: Sequence[str], names: Names) -> list[int]:
    """The places of the names that are `wanted`, or else have all its words, or else mean the same model."""
    words, meant = _words(wanted), _shape_and_quant(wanted, names)

    def means_it(name: str) -> bool:
        found = _shape_and_quant(name, names) if meant else None
        return bool(meant and found and found[0] == meant[0] and meant[1] in (None, found[1]))

    rules = (
        wanted.__eq__,
        lambda name: _words(name) == words,
        lambda name: {*words} <= {*_words(name)},
        means_it,
    )
    for rule in rules if words else rules[:1]:
        if found := [index for index, name in enumerate(listed) if rule(name)]:
            return found
    return []
