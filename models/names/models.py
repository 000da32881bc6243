"""A model's name as a whole: its shape, the very release that it means, and what was guessed on the way."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise, takewhile

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import USUAL_TOWER_BYTES, Checkpoint, reference_of
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.names import lineage
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_doubts import guesses, is_later_version, is_other_product, is_sized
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
_NOT_A_MODEL = re.compile(r"(?:huggingface\.co|hf\.co)/(datasets|spaces|collections)/")
_GEMMA_3_KEY = re.compile(r"google/gemma-3-\d+b")  # their repositories all end in -it or -pt
_SEEING = word_set("vl vision llava pixtral qvq medgemma translategemma fara")


def why_not_predicted(text: str) -> str | None:
    """Why a name is of nothing that has a decode speed of its own on the caller's machine."""
    source = read_source(read_pasted(text).name)
    name = fold(source.name)
    if source.tag and _CLOUD.search(name):
        return f"{quoted(text)} runs on Ollama's servers, so its speed does not depend on your machine."
    if page := _NOT_A_MODEL.search(fold(text)):
        return f"{quoted(text)} is among Hugging Face's {page[1]}. Give the page of one model."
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
        if source.repository and _is_catalogue_key(source, self._makers_repository(found)):
            source = Source(source.name)
        return _from_source(self._described(text, source, found), source)

    def _makers_repository(self, found: Found) -> str:
        release = found.choice.release
        reference = self._identities.find(found.tokens, release, False) or reference_of(release.shape)
        return reference.checkpoint.hf_repo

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
            if len(slip.meant) < 3 and is_sized(as_typed) and _follows_size(found.tokens, slip.meant):
                return False  # the v1 or NL that ends a fine-tune's name is no slip of VL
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
        if is_later_version(found) and not _is_others_work(source, found.choice.release.shape):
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
    checkpoint = source.added_to(match.checkpoint)
    name = fold(source.tag).partition(":")[0]
    is_id_with_quant = name == match.shape.id and match.quant and not match.file_quant
    is_tag = bool(name) and not is_id_with_quant
    if is_tag and fold(checkpoint.ollama_tag) != fold(source.tag):
        checkpoint = replace(checkpoint, ollama_tag=source.tag, ollama_quant=match.quant or "")
    is_gguf = is_tag or (source.is_gguf and not source.tag)
    return replace(match, checkpoint=checkpoint, is_gguf=is_gguf, is_tag=is_tag)


def _follows_size(tokens: list[Token], word: str) -> bool:
    before = takewhile(lambda token: token.text != word, tokens)
    return any(token.kind == "size" for token in before)


def _is_other(found: Found) -> bool:
    choice = found.choice
    return not choice.is_base and not choice.has_version and choice.release.reading.version is not None


def _is_catalogue_key(source: Source, published: str) -> bool:
    """LM Studio and OpenRouter have keys such as qwen/qwen3-coder-30b and meta/llama-3.3-70b."""
    given = source.repository
    if not given.islower() or given == published.lower() or source.is_gguf or quant_in(given):
        return False
    owner, maker = given.partition("/")[0], published.partition("/")[0].lower()
    if owner == maker:  # a maker who writes in lower case may have such a repository, of a base model
        return not published.islower() or bool(_GEMMA_3_KEY.fullmatch(given))
    return len(owner) > 2 and maker.replace("-", "").startswith(owner.replace("-", ""))


def _is_others_work(source: Source, shape: ModelShape) -> bool:
    """Whether a file or repository may be a fine-tune, whose author numbers its versions."""
    owner, maker = (name.partition("/")[0].lower() for name in (source.repository, shape.hf_id))
    return source.is_published and owner != maker and owner not in lineage.PACKAGING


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
