"""A model's name as a whole: its shape, the very release that it means, and what was guessed on the way."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import USUAL_TOWER_BYTES, Checkpoint, reference_of
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.names import lineage
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_doubts import guesses, is_other_product, is_sized
from tokcast.models.names.model_identity import Identities, telling_words
from tokcast.models.names.model_pasted import read_pasted
from tokcast.models.names.model_shapes import BROAD_FAMILIES, Found, ShapeFinder, quant_in
from tokcast.models.names.model_slips import Correction, corrections
from tokcast.models.names.model_source import Source, read_source
from tokcast.models.names.model_words import Token, path_parts, tokenise
from tokcast.models.names.ollama_tags import OllamaTags
from tokcast.models.names.quants import gguf_types_in, split_quant, unknown_quant_in
from tokcast.models.names.text import fold, quoted, word_set, worded

_CLOUD = re.compile(r"[:-]cloud$")
_SEEING = word_set("vl vision llava pixtral qvq medgemma translategemma fara")


def why_not_predicted(text: str) -> str | None:
    """Why a name is of nothing that has a decode speed of its own on the caller's machine."""
    source = read_source(read_pasted(text).name)
    name = fold(source.name)
    if source.tag and _CLOUD.search(name):
        return f"{quoted(text)} runs on Ollama's servers, so its speed does not depend on your machine."
    words = [word for _, word in tokenise(next(iter(path_parts(name)), ""))]
    if lineage.EMBEDDERS.intersection(words):
        return f"{quoted(text)} is an embedding model. Only models that generate text can be predicted."
    if "mmproj" in words:
        return f"{quoted(text)} is a vision projector. Name the model that it belongs to, and set `vision`."
    if lineage.DRAFTERS.intersection(words) or ("it", "assistant") in pairwise(words):
        return f"{quoted(text)} drafts tokens for a larger model. Name that model, and set `speculative`."
    return None


def without_cloud(text: str) -> str:
    return _CLOUD.sub("", fold(text))


def entry_match(shape: ModelShape) -> ModelMatch:
    return ModelMatch(shape, checkpoint=reference_of(shape).checkpoint)


class ModelNames:
    def __init__(self, models: Mapping[str, ModelShape]) -> None:
        self._models = models
        self._by_words = ShapeFinder(models)
        self._identities = Identities(models)
        self._tags = OllamaTags(models, self._by_words, self._identities)

    def match(self, text: str) -> ModelMatch | None:
        if shape := self._models.get(text):
            return entry_match(shape)
        if why_not_predicted(text):
            return None
        pasted = read_pasted(text)
        match = self._match_name(pasted.name)
        if match is None:
            return None
        notes = [*pasted.notes, *match.assumptions]
        if len(types := gguf_types_in(fold(match.checkpoint.name))) > 1:
            notes.append(Caveat(f"{quoted(text)} names {worded(types, 'and')}. Only the first is used."))
        return replace(match, assumptions=tuple(notes), named_bytes=pasted.size_bytes)

    def _match_name(self, text: str) -> ModelMatch | None:
        if shape := self._models.get(text):
            return entry_match(shape)
        if unknown_quant_in(fold(text)):
            return None
        source = read_source(text)
        tag = source.tag or self._bare_tag(text)
        if listing := self._tags.listing(tag):
            is_listed = fold(tag) == listing.tag
            if is_listed or not self._corrections(text, source):
                return _from_source(self._tags.match(text, tag, listing), source)
        if slips := self._corrections(text, source):
            return self._corrected(text, source, slips)
        found = self._by_words.find(text)
        if found is None or self._is_misread(text, source, found):
            return None
        if _is_catalogue_key(source, found.choice.release.shape):
            source = Source(source.name)
        return _from_source(self._described(text, source, found), source)

    def _bare_tag(self, text: str) -> str:
        """Ollama reads a bare name as its `latest` tag. An id keeps its meaning, and `qwen` has too many."""
        name = fold(text)
        name = name if name in library() else split_quant(name)[1].strip(" -_")
        if name not in library() or name in BROAD_FAMILIES:
            return ""
        found = self._by_words.find(name)
        return "" if found and found.is_exact else f"{name}:latest"

    def _corrections(self, text: str, source: Source) -> list[Correction]:
        """Slips whose correction names a model by the very word that was meant."""
        start, vocabulary = self._by_words.vocabulary(text)
        slips = list(corrections(text, start, vocabulary))
        as_typed = self._by_words.find(text) if slips else None
        if as_typed and as_typed.is_exact:
            return []

        def is_meant(slip: Correction) -> bool:
            found = self._by_words.find(slip.text) if quant_in(slip.text) == quant_in(text) else None
            if found is None or slip.meant not in found.choice.release.tokens:
                return False
            if as_typed is None:
                return True
            if source.is_published and is_sized(as_typed):  # a fine-tune may be called Codex
                words = found.tokens, found.choice.release
                if self._identities.find(*words, is_published=True) is None:
                    return False
            # Chat is a slip of nothing, and in Qwen3-Next-80B-text the word has no slip to make good.
            is_new = slip.meant not in {word for _, word in as_typed.tokens}
            return is_new and slip.typed.lower() not in as_typed.choice.release.tokens

        return list(filter(is_meant, slips))

    def _corrected(self, text: str, source: Source, slips: list[Correction]) -> ModelMatch | None:
        matches = [self._match_name(slip.text) for slip in slips[:3]]
        match, slip = matches[0], slips[0]
        if match is None or any(other and other.shape is not match.shape for other in matches):
            return None
        note = f'In {quoted(text)}, "{slip.typed}" was read as "{slip.meant}", which gives {match.shape.id}.'
        if source.path:  # a file is called whatever its owner typed
            match = _from_source(match, source)
        return replace(match, assumptions=(Caveat(note), *match.assumptions), corrected=slip.text)

    def _is_misread(self, text: str, source: Source, found: Found) -> bool:
        if found.is_exact:
            return False
        # qwen:8b is not Qwen3: a name in the library has only its own generation's sizes.
        name, _, variant = fold(source.tag).partition(":")
        is_other_generation = is_sized(found) and (found.choice.others or _is_other(found))
        if name in library() and (is_other_generation or variant.isdigit()):  # nor is there a gemma3:27
            return True
        return is_other_product(found, self._by_words.vocabulary(text)[1])

    def _described(self, text: str, source: Source, found: Found) -> ModelMatch:
        release, words = found.choice.release, telling_words(found.tokens)
        shape, own = release.shape, reference_of(release.shape)
        is_id = found.is_exact and words == telling_words(tokenise(shape.id)) and not source.is_published
        reference = own if is_id else self._identities.find(found.tokens, release, source.is_published)
        checkpoint = reference.checkpoint if reference else Checkpoint()
        if not checkpoint.name:  # a fine-tune keeps its base's vision tower, unless it is of another line
            tower_bytes = 0.0 if found.choice.is_base else own.checkpoint.projector_bytes
            if words & _SEEING:
                tower_bytes = own.checkpoint.projector_bytes or USUAL_TOWER_BYTES
            checkpoint = checkpoint.with_tower(tower_bytes)
        context = (reference and reference.max_context) or _longer_context(found.tokens, shape)
        return ModelMatch(shape, quant_in(text), context, tuple(guesses(text, found, reference)), checkpoint)


def _from_source(match: ModelMatch, source: Source) -> ModelMatch:
    checkpoint = replace(
        match.checkpoint,
        name=source.name,
        path=source.path,
        given_repository=source.repository,
        given_file=source.file,
    )
    name = fold(source.tag).partition(":")[0]
    is_id_with_quant = name == match.shape.id and match.quant and not match.file_quant
    is_tag = bool(name) and not is_id_with_quant
    if is_tag and fold(checkpoint.ollama_tag) != fold(source.tag):
        checkpoint = replace(checkpoint, ollama_tag=source.tag, ollama_quant=match.quant or "")
    is_gguf = is_tag or (source.is_gguf and not source.tag)
    return replace(match, checkpoint=checkpoint, is_gguf=is_gguf, is_tag=is_tag)


def _is_other(found: Found) -> bool:
    choice = found.choice
    return not choice.is_base and not choice.has_version and choice.release.reading.version is not None


def _is_catalogue_key(source: Source, shape: ModelShape) -> bool:
    """LM Studio and OpenRouter write qwen/qwen3-coder-30b, which is no repository of Qwen's."""
    given, published = source.repository, reference_of(shape).checkpoint.hf_repo
    is_makers = given.partition("/")[0] == published.partition("/")[0].lower()
    is_plain = source.name == given and given.islower() and not (source.is_gguf or quant_in(given))
    return is_makers and is_plain and not published.islower() and given != published.lower()


def _longer_context(tokens: list[Token], shape: ModelShape) -> int | None:
    texts = {token.text for token in tokens}
    lengths = [int(text[:-1]) * 1024 for kind, text in tokens if kind == "context"]
    if "1m" in texts:
        lengths.append(2**20)
    if "2507" in texts and shape.family == "qwen3":
        lengths.append(262_144)
    if "qwq" in texts or {"deepseek", "r"} <= texts:
        lengths.append(131_072)
    longest = max(lengths, default=0)
    return longest if longest > (shape.max_context or longest) else None
