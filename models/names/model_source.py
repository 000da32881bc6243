"""Where a model's name says that its weights are: a path, a Hugging Face repository or an Ollama tag."""

import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.names.model_words import path_parts
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold

_WORD = r"\w[\w.-]*"
_COMMAND = re.compile(r"ollama +run +", re.I)
_ON_HUB = re.compile(
    rf"(?P<host>(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://)?(?P<repository>{_WORD}/{_WORD})"
    r"(?::(?P<tag>[\w.-]+))?(?:/(?:(?:resolve|blob|tree)/(?P<branch>[^/?#]+)/?)?(?P<inside>[^?#]*))?"
    r"(?:\?show_file_info=(?P<shown>[^&#]+).*|[?#].*)?",
    re.ASCII | re.I,
)
_ON_OLLAMA = re.compile(
    r"(?P<host>(?:https?://)?(?:www\.|registry\.)?ollama(?:\.com|\.ai|_chat)?/)?(?P<library>library/)?"
    rf"(?P<tag>(?:{_WORD}/)??{_WORD}(?::{_WORD})?)(?(host)(?:/tags)?)/?",
    re.ASCII | re.I,
)
_FILE_URL = re.compile(r"file://(?:/(?=[a-z]:))?", re.I)
_BRANCH = re.compile(r"(?!main\Z|[0-9a-f]{40}\Z)\w[\w.-]*", re.ASCII)  # a commit is taken to be of main
_IN_HUB_CACHE = re.compile(r"models--([\w.-]+?)--([\w.-]+)[/\\]snapshots[/\\]\w+[/\\]?\Z")
_PATH_START = re.compile(r"[/\\~]|\.{1,2}[/\\]|[a-z]:[/\\]", re.I)
_WEIGHTS_FILE = re.compile(r"\.(?:gguf|llamafile)$", re.I)
_OTHER_FILE = re.compile(r"\.(?:safetensors|bin|json)$", re.I)


class Source(NamedTuple):
    name: str  # to show: the text without its folders, host or command
    path: str = ""
    repository: str = ""
    file: str = ""  # in that repository
    tag: str = ""  # Ollama's name:variant, perhaps under a user's name
    is_published: bool = False  # the name of a file or repository is exact, where a typed one is loose
    branch: str = ""  # of that repository, if not its main one

    @property
    def is_gguf(self) -> bool:
        return bool(self.tag) or bool(re.search(r"gguf|\.llamafile$", f"{self.repository}{self.name}", re.I))

    def checkpoint(self) -> Checkpoint:
        """As much as the text itself gives."""
        return self.added_to(Checkpoint(ollama_tag=self.tag))

    def added_to(self, checkpoint: Checkpoint) -> Checkpoint:
        return replace(
            checkpoint,
            name=self.name,
            path=self.path,
            given_repository=self.repository,
            given_file=self.file,
            given_branch=self.branch,
        )


def read_source(text: str) -> Source:
    text = text.strip()
    if local := _FILE_URL.match(text):
        text = unquote(text[local.end() :])
    if command := _COMMAND.match(text):
        text = text[command.end() :]
    first, _, rest = text.partition(" ")
    if _is_quant(rest) and (source := read_source(first)).tag:
        return source
    on_hub, on_ollama = _ON_HUB.fullmatch(text), _ON_OLLAMA.fullmatch(text)
    if on_hub and on_hub["host"]:
        return _in_repository(on_hub)
    if on_ollama and not _WEIGHTS_FILE.search(text):
        tag = on_ollama["tag"]
        is_said = command or on_ollama["host"] or on_ollama["library"]
        if is_said or (":" in tag and not ("/" in tag and _is_hub_variant(tag))):
            return Source(tag, tag=tag if ":" in tag else f"{tag}:latest")
    is_file = _WEIGHTS_FILE.search(text) or _OTHER_FILE.search(text)
    # Launchers write owner/Model-GGUF/file.gguf. Any other folders are taken to be local.
    if on_hub and (on_hub["repository"].lower().endswith("-gguf") or not (is_file or on_hub["inside"])):
        return _in_repository(on_hub)
    name = _last_named_part(text)
    if "://" in text:
        return Source(name, is_published=True)
    if _OTHER_FILE.search(text):  # one file of a checkpoint, which an engine loads by its folder
        folder = re.sub(r"[/\\]?[^/\\]*$", "", text) if _PATH_START.match(text) else ""
        return Source(name, path=folder, is_published=True)
    if is_file or _PATH_START.match(text):
        return Source(name, path=text, is_published=True)
    return Source(text)


def _in_repository(found: re.Match[str]) -> Source:
    repository, inside = found["repository"], unquote(found["shown"] or found["inside"] or "")
    branch = found["branch"] if _BRANCH.fullmatch(found["branch"] or "") else ""
    name = f"{repository}:{found['tag']}" if found["tag"] else repository
    source = Source(name, repository=repository, is_published=True, branch=branch)
    is_file = inside.lower().endswith(".gguf")
    return source._replace(name=path_parts(inside)[0], file=inside) if is_file else source


def _is_hub_variant(tag: str) -> bool:
    """Whether owner/name:variant picks a quant of a repository, rather than a user's model on Ollama."""
    name, _, variant = fold(tag).partition(":")
    return "gguf" in name or _is_quant(variant) or variant == "free"  # OpenRouter's


def _is_quant(text: str) -> bool:
    quant, rest = split_quant(fold(text))
    return quant is not None and not rest.strip(" -_()")


def _last_named_part(path: str) -> str:
    """A file's name, with its folder's where that is all that tells the model."""
    if cached := _IN_HUB_CACHE.search(path):
        return f"{cached[1]}/{cached[2]}"
    last, *folders = path_parts(path) or [path]
    is_generic = last.lower().startswith(("ggml-model", "model.", "model-0", "config.json"))
    return f"{folders[0]}/{last}" if folders and is_generic else last
