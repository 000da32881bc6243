"""Which of the releases that share a shape a name means, if it is one whose references are known."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint, Reference, reference_of, references
from tokcast.models.names import lineage
from tokcast.models.names.model_fit import Release
from tokcast.models.names.model_words import Token, tokenise
from tokcast.models.names.quants import split_quant


class _Edition(NamedTuple):
    """Another release of an entry's shape, under one of its names."""

    reference: Reference
    required: frozenset[str]
    allowed: frozenset[str]


def telling_words(tokens: list[Token]) -> frozenset[str]:
    """Sizes are left out, since the shape has settled them."""
    words = (text for kind, text in tokens if kind not in ("size", "active") or text == "1m")
    return frozenset(word.removesuffix(".0") for word in words) - lineage.PACKAGING


def _words_of(name: str) -> frozenset[str]:
    return telling_words(tokenise(split_quant(name.lower())[1]))


class Identities:
    def __init__(self, models: Mapping[str, ModelShape]) -> None:
        self._others: dict[str, list[Reference]] = defaultdict(list)
        for name, reference in references().items():
            if name != reference.shape_id and (shape := models.get(reference.shape_id)):
                self._others[shape.same_shape_as or shape.id].append(reference)

    def find(self, tokens: list[Token], release: Release, is_published: bool) -> Reference | None:
        """None for a fine-tune, a base model, or any release that has a word of its own."""
        asked, shape = telling_words(tokens), release.shape
        if not any(kind == "size" for kind, _ in tokens):  # the 14 of qwen3 14 is one
            asked -= {(release.reading.size or "").removesuffix("b")} - release.versions
        others = self._others.get(shape.same_shape_as or shape.id, ())
        editions = (edition for other in others for edition in _editions(other))
        suited = [edition for edition in editions if edition.required <= asked <= edition.allowed]
        best = max(suited, key=lambda edition: len(edition.required), default=None)
        reference = best.reference if best else _own_reference(asked, release)
        if reference and is_published and not asked & lineage.CHAT:
            # Qwen/Qwen2.5-7B is the base model of Qwen/Qwen2.5-7B-Instruct.
            reference = None if _words_of(reference.checkpoint.hf_repo) & lineage.CHAT else reference
        if reference is None and shape.hf_id and asked == _words_of(shape.hf_id.partition("/")[2]):
            return Reference(shape.id, _repository_alone(shape))
        return reference


def _repository_alone(shape: ModelShape) -> Checkpoint:
    is_gguf = "gguf" in shape.hf_id.lower()
    return Checkpoint(gguf_repo=shape.hf_id) if is_gguf else Checkpoint(hf_repo=shape.hf_id)


def _editions(reference: Reference) -> list[_Edition]:
    owner, _, name = reference.checkpoint.hf_repo.partition("/")
    optional = _words_of(owner)
    allowed = optional | _words_of(name) | _words_of(reference.also) | lineage.CHAT
    required = [_words_of(name) - lineage.CHAT, *([_words_of(reference.also)] if reference.also else [])]
    return [_Edition(reference, words - optional, allowed) for words in required]


def _own_reference(asked: frozenset[str], release: Release) -> Reference | None:
    reference = reference_of(release.shape)
    published = _words_of(reference.checkpoint.hf_repo or release.shape.hf_id)
    versions = {version.replace(".", "") for version in release.versions}  # qwen35 is Qwen3.5
    allowed = published | _words_of(release.shape.id) | versions
    if not asked <= (allowed if reference.is_base else allowed | lineage.CHAT):
        return None
    # An id can be looser than its repository: smollm-135m stands for SmolLM2, which SmolLM-135M is not.
    own_versions = release.versions - {release.reading.version}
    is_renamed = published and release.reading.family not in published
    return None if not own_versions <= asked or (is_renamed and not asked <= published) else reference
