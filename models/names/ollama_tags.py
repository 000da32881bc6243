"""Tags of Ollama's library. Only the default ones are listed, so any other is read beside those."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint, references
from tokcast.models.catalogue.ollama_library import Listing, library, own_shape
from tokcast.models.names import lineage
from tokcast.models.names.matches import ModelMatch
from tokcast.models.names.model_doubts import listed
from tokcast.models.names.model_identity import Identities, telling_words
from tokcast.models.names.model_shapes import ShapeFinder, quant_in
from tokcast.models.names.model_words import tokenise
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import fold, quoted


class OllamaTags:
    def __init__(
        self, models: Mapping[str, ModelShape], by_words: ShapeFinder, identities: Identities
    ) -> None:
        self._models, self._by_words, self._identities = models, by_words, identities

    def listing(self, tag: str) -> Listing | None:
        """The listed tag whose shape this one has: `qwen3:8b` for `qwen3:8b-q8_0`."""
        name, _, variant = fold(tag).partition(":")
        variants = library().get(name, {})
        if variant in variants or not variants:
            return variants.get(variant)
        if known := _referenced().get(fold(tag)):
            return known
        tokens = tokenise(split_quant(variant)[1])
        size = next((text for kind, text in tokens if kind == "size"), None)
        listing = variants.get(size or "latest")
        if listing and not tokens and name in self._models and listing.shape_id != name:
            return None  # deepseek-r1:Q8_0 is an id with a quant
        if listing is None or all(text in lineage.PLAIN or text == size for _, text in tokens):
            return listing
        # Its other words may name another shape, as in deepseek-r1:8b-llama-distill or phi3:medium.
        whole, plain = (self._shape_by_words(text) for text in (tag, listing.tag))
        has_one_shape = len({each.shape_id for each in variants.values()}) == 1
        is_version = all(kind == "number" or text in lineage.PLAIN for kind, text in tokens)
        is_same = whole == plain and (size or whole)
        return listing if is_same or (whole is None and has_one_shape and is_version) else None

    def match(self, text: str, tag: str, listing: Listing) -> ModelMatch:
        """`tag` is `text` written out in full."""
        is_own_shape = listing.shape_id not in self._models
        shape = own_shape(_sized_twin(listing) or listing) if is_own_shape else self._models[listing.shape_id]
        is_listed, quant = fold(tag) == listing.tag, quant_in(tag)
        model = listing.model if is_listed else self._model_of(tag, listing)
        checkpoint = references()[model].checkpoint if model else Checkpoint()
        if listing.projector_bytes or not checkpoint.has_vision:
            checkpoint = checkpoint.with_tower(listing.projector_bytes)
        checkpoint = replace(checkpoint, ollama_tag=tag, ollama_quant=quant or listing.quant)

        notes = []
        if _words(tag) == _words(listing.tag) and (sized := _sized_twin(listing)):
            notes.append(f"{quoted(text)} was taken to be {sized.tag}, as in Ollama's library")
        if shape.basis == "estimated":
            notes.append(f"{_it(notes, text)} is estimated from its size, so its cache size is a guess")
        elif not is_own_shape and model != shape.id:
            notes.append(f"{_it(notes, text)} has the shape of {shape.id}")
        elif notes and not is_own_shape:
            notes.append(f"it is {shape.id}")
        assumptions = [": ".join(notes) + "."] if notes else []
        if not model and (unused := sorted(_words(tag) - _words(listing.tag) - lineage.PLAIN)):
            taken = f"{quoted(tag)} is not a listed tag, and is taken to have the shape of {listing.tag}"
            note = f"{taken}. That ignores {listed(unused)}."
            is_version = any(word[0].isdigit() or word in lineage.TIERS for word in unused)
            assumptions = [Caveat(note) if is_version else note]
        return ModelMatch(
            shape,
            quant or quant_in(text),
            None if listing.model == shape.id else listing.max_context,
            tuple(assumptions),
            checkpoint,
            file_quant=listing.quant,
            file_bytes=listing.size_bytes - listing.projector_bytes
            if is_listed and listing.size_bytes
            else None,
        )

    def _shape_by_words(self, text: str) -> str | None:
        found = self._by_words.find(text)
        return found.choice.release.shape.id if found else None

    def _model_of(self, tag: str, listing: Listing) -> str:
        """The release in model_refs.csv that an unlisted tag holds, if any."""
        found = self._by_words.find(tag)
        if found and found.choice.release.shape.id == listing.shape_id:
            reference = self._identities.find(found.tokens, found.choice.release, False)
            if reference and reference.checkpoint.name in references():
                return reference.checkpoint.name
        return listing.model if _words(tag) == _words(listing.tag) else ""


def _it(notes: list[str], text: str) -> str:
    return "it" if notes else quoted(text)


def _sized_twin(latest: Listing) -> Listing | None:
    """The tag that a `latest` tag stands for."""
    name, _, variant = latest.tag.partition(":")
    variants = library()[name].values() if variant == "latest" else ()
    return next((each for each in variants if each != latest and each[1:] == latest[1:]), None)


def _words(tag: str) -> frozenset[str]:
    return telling_words(tokenise(split_quant(fold(tag))[1])) - lineage.CHAT


@cache
def _referenced() -> dict[str, Listing]:
    """The tags in model_refs.csv, such as mistral:v0.1. Their sizes are not known."""
    listings = (
        Listing(each.ollama_tag.lower(), 0, row.max_context, row.shape_id, each.ollama_quant, 0, model)
        for model, row in references().items()
        if (each := row.checkpoint).ollama_tag
    )
    return {listing.tag: listing for listing in listings}
