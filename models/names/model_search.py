"""Models to offer for a name that is half typed or unknown. An offer keeps the name's quant."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property

from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import reference_of
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_pasted import read_pasted
from tokcast.models.names.model_shapes import quant_in
from tokcast.models.names.model_slips import corrections
from tokcast.models.names.model_source import read_source
from tokcast.models.names.model_words import Token, billions, path_parts, tokenise
from tokcast.models.names.quants import split_quant
from tokcast.models.names.search import SearchIndex
from tokcast.models.names.text import fold, is_slip

_SUGGESTIONS = 5
_SIMILAR_RESULTS = 10
_COMMON_MODELS = (
    *("qwen3.6-35b-a3b", "qwen3.8-27b", "qwen3.5-9b", "qwen3-30b-a3b", "qwen3-8b", "gemma-4-26b-a4b"),
    *("gemma-4-31b", "gemma-3-27b", "gpt-oss-20b", "gpt-oss-120b", "llama-3.1-8b", "llama-3.3-70b"),
)


class ModelSearch:
    def __init__(self, models: Mapping[str, ModelShape], find: Callable[[str], ModelMatch | None]) -> None:
        self._models, self._find = models, find

    def search(self, q: str) -> list[ModelShape]:
        """Entries that the query begins, led by the one it resolves to; or else those that it resembles."""
        name = split_quant(fold(q))[1]
        found = self._index.search(name if name.strip() else q)
        if q.strip() and (match := self._find(q)) and (match.shape in found or not found or ":" in q):
            found = [match.shape, *(shape for shape in found if shape is not match.shape)]
        return found or self._index.similar(name, _SIMILAR_RESULTS)

    def complete(self, q: str, shape: ModelShape) -> str:
        match = self._find(q)
        if match and match.shape is shape and not _is_just_the_entry(q, match):
            return match.corrected or q.strip()
        return _with_quant(shape.id, quant_in(q))

    def suggest(self, text: str) -> list[str]:
        """Names one slip away, then models with a similar name, or else of a similar size."""
        text = read_pasted(text).name
        name = split_quant(next(iter(path_parts(fold(text))), ""))[1].removesuffix(".gguf")
        near = self._index.search(name) if name.strip() else []
        near = near or self._index.similar(name, _SUGGESTIONS)
        tokens = tokenise(name)
        size_b = next((billions(word) for kind, word in tokens if kind == "size"), None)
        is_moe = any(kind == "active" for kind, _ in tokens)
        if size_b and not any(shape.id.startswith(name[:3]) for shape in near):
            alike = (shape for shape in self._models.values() if bool(shape.experts) == is_moe)
            near = [shape for shape in near[:1] if 0.7 < shape.params_b / size_b < 1.4]
            near += sorted(alike, key=lambda shape: abs(math.log(shape.params_b / size_b)))
        quant = quant_in(text)
        tags = _near_tags(text, size_b, quant)
        tags = tags or [_with_quant(tag, quant) for tag in _tags_within(tokens) if self._is_unlisted(tag)]
        tags = [tag for tag in tags[:_SUGGESTIONS] if self._find(tag)]
        ids = [shape.id for shape in (*self._one_slip_away(name), *near)]
        return list(dict.fromkeys([*tags, *(_with_quant(key, quant) for key in ids)]))[:_SUGGESTIONS]

    def _is_unlisted(self, tag: str) -> bool:
        match = self._find(tag)
        return match is not None and not match.checkpoint.hf_repo

    def _one_slip_away(self, name: str) -> list[ModelShape]:
        slips = list(corrections(name, 0, self._words))[: 2 * _SUGGESTIONS]
        matches = (self._find(slip.text) for slip in slips if len(slip.typed) > 1)
        return [match.shape for match in matches if match and match.checkpoint.hf_repo == _own_repo(match)]

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(word for key in self._models for kind, word in tokenise(key) if kind == "word")

    @cached_property
    def _index(self) -> SearchIndex[ModelShape]:
        common = {key: self._models[key] for key in _COMMON_MODELS if key in self._models}
        return SearchIndex({**common, **self._models}.values(), lambda shape: (shape.id, shape.hf_id))


def _with_quant(name: str, quant: str | None) -> str:
    return f"{name} {quant}" if quant else name


def _own_repo(match: ModelMatch) -> str:
    return reference_of(match.shape).checkpoint.hf_repo


def _is_just_the_entry(q: str, match: ModelMatch) -> bool:
    """Whether the entry's id says all that the text does: no other release, file, repository or tag."""
    source = read_source(q)
    is_placed = source.is_published or source.tag or match.file_quant not in (None, "Q4_K_M")
    return not is_placed and not match.max_context and match.checkpoint.hf_repo == _own_repo(match)


def _tags_within(tokens: list[Token]) -> list[str]:
    """The library has models that the catalogue lacks: starcoder2:15b for bigcode/starcoder2-15b."""
    words = {word for _, word in tokens}
    has_size = any(kind == "size" for kind, _ in tokens)
    within = [
        (len(needed), tag)
        for tag, needed in _tag_words().items()
        if needed <= words and tag.endswith(":latest") != has_size and len(needed) > 1
    ]
    return [max(within)[1]] if within else []


@cache
def _tag_words() -> dict[str, frozenset[str]]:
    tags = (listing.tag for variants in library().values() for listing in variants.values())
    return {tag: frozenset(word for _, word in tokenise(tag.removesuffix(":latest"))) for tag in tags}


def _near_tags(text: str, size_b: float | None, quant: str | None) -> list[str]:
    """For a slip in a name of Ollama's library, that name. For a size that it lacks, those that it has."""
    name, colon, variant = fold(read_source(text).name).partition(":")
    if name not in library():
        return [f"{known}{colon}{variant}" for known in library() if len(name) > 3 and is_slip(name, known)]

    if re.fullmatch(r"\d{1,4}", variant):
        size_b = int(variant)

    def distance(variant: str) -> float:
        listed_b = next((billions(word) for kind, word in tokenise(variant) if kind == "size"), None)
        return abs(math.log(listed_b / size_b)) if listed_b and size_b else math.inf

    tags = [f"{name}:{variant}" for variant in sorted(library()[name], key=distance) if colon]
    return [_with_quant(tag, quant) for tag in tags]
