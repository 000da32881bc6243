"""The one entry point for names: caches, errors and search."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TypeVar

from tokcast.models.catalogue import Catalogue, Device, ModelShape, Quant
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names.device_search import DeviceSearch
from tokcast.models.names.devices import DeviceNames
from tokcast.models.names.matches import DeviceMatch, ModelMatch, QuantMatch, Unit
from tokcast.models.names.model_search import ModelSearch
from tokcast.models.names.models import ModelNames, entry_match, why_not_predicted, without_cloud
from tokcast.models.names.quants import QuantNames, unknown_quant_in
from tokcast.models.names.search import SearchIndex
from tokcast.models.names.text import MAX_CHARS, fold, quoted

Item = TypeVar("Item")

_CACHED_NAMES = 4096
_SUGGESTIONS = 5
_SIMILAR_RESULTS = 10
_COMMON_QUANTS = ("Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_0", "IQ4_XS", "MLX-4bit", "FP8", "AWQ-4bit", "BF16")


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
        if match := self.find_model(_checked("model", text)):
            return match
        raise self._unknown_model(text)

    def find_model(self, text: str) -> ModelMatch | None:
        if shape := self.catalogue.models.get(text):
            return entry_match(shape)
        return self._model(text) if len(text) <= MAX_CHARS else None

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
        builds = self._device_names.builds_of(q)
        return builds or _search(self._device_search.index, name, lambda: self.devices(q).units[-1].device)

    def complete_device(self, q: str, device: Device) -> str:
        """`q` with its device's name, and nothing else, replaced by this entry's."""
        return self._device_names.renamed(q, device)

    def complete_model(self, q: str, shape: ModelShape) -> str:
        """`q` with its model's name, and nothing else, replaced by this entry's."""
        return self._model_search.complete(q, shape)

    def search_models(self, q: str) -> list[ModelShape]:
        return self._model_search.search(q)

    def search_quants(self, q: str) -> list[Quant]:
        return _search(self._quant_search, q, lambda: self.quant(q).quant)

    def _match_model(self, text: str) -> ModelMatch | None:
        return self._model_names.match(text)

    def _unknown_model(self, text: str) -> UnknownNameError:
        if why := why_not_predicted(text):
            local = self.find_model(without_cloud(text))
            return UnknownNameError("model", why, [local.shape.id] if local else [])
        if typed := unknown_quant_in(fold(text)):
            near = (quant.name for quant in self._quant_search.similar(typed, _SUGGESTIONS))
            names = [re.sub(re.escape(typed), quant, text, flags=re.I) for quant in near]
            message = f'In {quoted(text)}, "{typed}" is not a known quant.'
            return UnknownNameError("model", message, [name for name in names if self.find_model(name)])
        return UnknownNameError(
            "model",
            f"{quoted(text)} does not name one model in the catalogue. To describe a model that it lacks, "
            "give `params_b` (with `active_params_b` for a mixture of experts) or `hf_config`.",
            self._model_search.suggest(text),
        )

    def _match_quant(self, text: str, family_hint: str | None) -> QuantMatch:
        if match := self._quant_names.match(text, family_hint):
            return match
        near = [quant.name for quant in self._quant_search.similar(text, _SUGGESTIONS)]
        message = f"{quoted(text)} is not a known quant. For an unlisted format, give `bpw` or `model_bytes`."
        raise UnknownNameError("quant", message, near or _COMMON_QUANTS[:_SUGGESTIONS])

    @cached_property
    def _model_names(self) -> ModelNames:
        return ModelNames(self.catalogue.models)

    @cached_property
    def _quant_names(self) -> QuantNames:
        return QuantNames(self.catalogue.quants)

    @cached_property
    def _model_search(self) -> ModelSearch:
        return ModelSearch(self.catalogue.models, self.find_model)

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
