"""The one entry point for names: caches, errors and search."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TypeVar

from tokcast.models.catalogue import Catalogue, Device, ModelShape, Quant
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names.device_search import DeviceSearch
from tokcast.models.names.devices import DeviceNames
from tokcast.models.names.matches import DeviceMatch, ModelMatch, QuantMatch, Unit
from tokcast.models.names.model_words import billions, path_parts, tokenise
from tokcast.models.names.models import ModelNames
from tokcast.models.names.quants import QuantNames, split_quant
from tokcast.models.names.search import SearchIndex
from tokcast.models.names.text import MAX_CHARS, fold, quoted

Item = TypeVar("Item")

_CACHED_NAMES = 4096
_SUGGESTIONS = 5
_SIMILAR_RESULTS = 10
_COMMON_QUANTS = ("Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_0", "IQ4_XS", "MLX-4bit", "FP8", "AWQ-4bit", "BF16")
_COMMON_MODELS = (
    *("qwen3.6-35b-a3b", "qwen3.8-27b", "qwen3.5-9b", "qwen3-30b-a3b", "qwen3-8b", "gemma-4-26b-a4b"),
    *("gemma-4-31b", "gemma-3-27b", "gpt-oss-20b", "gpt-oss-120b", "llama-3.1-8b", "llama-3.3-70b"),
)


class Names:
    """Resolves names against one catalogue. Each index is built when a name first needs it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._model = lru_cache(_CACHED_NAMES)(self._match_model)
        self._device_search = DeviceSearch(catalogue.devices)
        self._device_names = DeviceNames(catalogue.devices, self._device_search.suggest)
        self._devices = lru_cache(_CACHED_NAMES)(self._device_names.match)
        self._quant = lru_cache(_CACHED_NAMES)(self._match_quant)

    def model(self, text: str) -> ModelMatch:
        if shape := self.catalogue.models.get(text):
            return ModelMatch(shape)
        return self._model(_checked("model", text))

    def devices(self, text: str, memory_gb: float | None = None) -> DeviceMatch:
        """`memory_gb` picks among variants where the name gives no size."""
        if device := self.catalogue.devices.get(text):
            return DeviceMatch((Unit(device),))
        return self._devices(_checked("device", text), memory_gb, "device")

    def cpu(self, text: str) -> DeviceMatch:
        return self._devices(_checked("cpu", text), None, "cpu")

    def quant(self, text: str, family_hint: str | None = None) -> QuantMatch:
        """`family_hint` (gguf, mlx or serving) decides what a bare bit width means."""
        if (quant := self.catalogue.quants.get(text)) and not (text == "Q4" and family_hint):
            return QuantMatch(quant)
        return self._quant(_checked("quant", text), family_hint)

    def search_devices(self, q: str) -> list[Device]:
        name = self._device_names.name_in(q)
        return _search(self._device_search.index, name, lambda: self.devices(q).units[0].device)

    def complete_device(self, q: str, device: Device) -> str:
        """`q` with its device's name, and nothing else, replaced by this entry's."""
        return self._device_names.renamed(q, device)

    def complete_model(self, q: str, shape: ModelShape) -> str:
        """`q` with its model's name, and nothing else, replaced by this entry's."""
        return shape.id

    def search_models(self, q: str) -> list[ModelShape]:
        return _search(self._model_search, q, lambda: self.model(q).shape)

    def search_quants(self, q: str) -> list[Quant]:
        return _search(self._quant_search, q, lambda: self.quant(q).quant)

    def _match_model(self, text: str) -> ModelMatch:
        if match := self._model_names.match(text):
            return match
        raise UnknownNameError(
            "model",
            f"{quoted(text)} does not name one model in the catalogue. To describe a model that it lacks, "
            "give `params_b` (with `active_params_b` for a mixture of experts) or `hf_config`.",
            self._suggest_models(text),
        )

    def _match_quant(self, text: str, family_hint: str | None) -> QuantMatch:
        if match := self._quant_names.match(text, family_hint):
            return match
        near = [quant.name for quant in self._quant_search.similar(text, _SUGGESTIONS)]
        message = f"{quoted(text)} is not a known quant. For an unlisted format, give `bpw` or `model_bytes`."
        raise UnknownNameError("quant", message, near or _COMMON_QUANTS[:_SUGGESTIONS])

    def _suggest_models(self, text: str) -> list[str]:
        """Models with a similar name, or else of a similar size."""
        name = split_quant(next(iter(path_parts(fold(text))), ""))[1].removesuffix(".gguf")
        near = self._model_search.search(name) if name.strip() else []
        near = near or self._model_search.similar(name, _SUGGESTIONS)
        tokens = tokenise(name)
        size_b = next((billions(word) for kind, word in tokens if kind == "size"), None)
        is_moe = any(kind == "active" for kind, _ in tokens)
        if size_b and not any(shape.id.startswith(name[:3]) for shape in near):
            alike = (shape for shape in self.catalogue.models.values() if bool(shape.experts) == is_moe)
            near = near[:1] + sorted(alike, key=lambda shape: abs(math.log(shape.params_b / size_b)))
        return list(dict.fromkeys(shape.id for shape in near))[:_SUGGESTIONS]

    @cached_property
    def _model_names(self) -> ModelNames:
        return ModelNames(self.catalogue.models)

    @cached_property
    def _quant_names(self) -> QuantNames:
        return QuantNames(self.catalogue.quants)

    @cached_property
    def _model_search(self) -> SearchIndex[ModelShape]:
        shapes = _first(_COMMON_MODELS, self.catalogue.models)
        return SearchIndex(shapes, lambda shape: (shape.id, shape.hf_id))

    @cached_property
    def _quant_search(self) -> SearchIndex[Quant]:
        quants = _first(_COMMON_QUANTS, self.catalogue.quants)
        return SearchIndex(quants, lambda quant: (quant.name, " ".join((*quant.aliases, quant.family))))


def _first(keys: Iterable[str], entries: dict[str, Item]) -> Iterable[Item]:
    return ({key: entries[key] for key in keys if key in entries} | entries).values()


def _checked(field: str, text: str) -> str:
    if len(text) > MAX_CHARS:
        raise UnknownNameError(field, f"A name has at most {MAX_CHARS} characters.")
    return text


def _search(index: SearchIndex[Item], query: str, resolve: Callable[[], Item]) -> list[Item]:
    """Entries that the query begins, led by the one it resolves to; or else those that it resembles."""
    found = index.search(query)
    if query.strip():
        with suppress(InputError):
            best = resolve()
            if best in found or not found:
                found = [best, *(item for item in found if item is not best)]
    return found or index.similar(query, _SIMILAR_RESULTS)
