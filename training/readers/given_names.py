"""Where a file names a model or a device that tokcast does not know, the name given beside it is used."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.model_labels import read_label
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.text import quoted

# The parameters that a file counts, over a catalogue entry's. They differ with towers and tied tables.
_SAME_MODEL = (0.6, 1.7)
_SAME_SHAPE = (0.94, 1.06)


@cache
def _shipped_names() -> Names:
    return Names(shipped_catalogue())


class GivenNames:
    """Serves one file, whose rows mostly repeat their names."""

    def __init__(self, names: Names | None = None) -> None:
        self._own_names = names
        self._label_says_more, self._device_count = cache(self._compare_label), cache(self._count_devices)

    @cached_property
    def _names(self) -> Names:
        return self._own_names or _shipped_names()

    def replacements(
        self, stated: Mapping[str, Any], given: Mapping[str, Any], label: object
    ) -> Iterator[tuple[str, dict[str, Any], str]]:
        """Each name to replace, the fields that change, and a remark. `label` is llama.cpp's."""
        is_described = not given.keys().isdisjoint(("model", "hf_config", "gguf_metadata", "active_params_b"))
        own, params_b = stated.get("model"), stated.get("params_b")
        if isinstance(label, str) and not is_described and self._label_says_more(own, label, params_b):
            remark = f"The model {quoted(own)} is not known, and is taken as its label, {quoted(label)}."
            yield "model", {"model": label}, remark
        for name, replace in (("model", self._model), ("device", self._device)):
            is_other = name in stated and name in given and stated[name] != given[name]
            if is_other and (found := replace(stated, given, label)):
                yield name, *found

    def _compare_label(self, name: str | None, text: str, params_b: float | None) -> bool:
        """A count alone would make an unknown file a dense model."""
        label = read_label(text)
        if not (name and params_b and label) or name == text:
            return False
        known = self._names.find_model(name)
        if known and _counts_agree(params_b, known.shape.params_b, _SAME_MODEL):
            return False
        shape = label.shape_among(self._names.catalogue.models.values(), params_b)
        return label.has_experts or bool(shape and shape.experts)

    def _model(
        self, stated: Mapping[str, Any], given: Mapping[str, Any], label: object
    ) -> tuple[dict[str, Any], str] | None:
        own, params_b = stated["model"], stated.get("params_b")
        if "hf_config" in stated or "gguf_metadata" in stated:
            return None
        known, wanted = self._names.find_model(own), self._names.find_model(given["model"])
        is_known = known is not None and _counts_agree(params_b, known.shape.params_b, _SAME_MODEL)
        if is_known:
            # A label such as `llama 7B` is that of Mistral 7B too.
            is_closer = wanted and params_b and _counts_agree(params_b, wanted.shape.params_b, _SAME_SHAPE)
            if not (own == label and is_closer and known and wanted and wanted.shape is not known.shape):
                return None
        elif wanted and not _counts_agree(params_b, wanted.shape.params_b, _SAME_MODEL):
            return None
        why = "names only an architecture" if is_known else "is not known"
        remark = f"The file's model, {quoted(own)}, {why}, so the given {quoted(given['model'])} is used."
        quant = stated.get("quant") or quant_in(own)
        return {"model": given["model"], **({"quant": quant} if quant else {})}, remark

    def _device(
        self, stated: Mapping[str, Any], given: Mapping[str, Any], _: object
    ) -> tuple[dict[str, Any], str] | None:
        own, wanted = stated["device"], given["device"]
        if self._device_count(own):
            return None
        remark = f"The file's device, {quoted(own)}, is not known, so the given {quoted(wanted)} is used."
        return {
            "device": wanted,
            **({"device_count": None} if self._device_count(wanted) > 1 else {}),
        }, remark

    def _count_devices(self, name: str) -> int:
        try:
            return len(self._names.devices(name).units)
        except InputError:
            return 0


def _counts_agree(params_b: float | None, listed_b: float, bounds: tuple[float, float]) -> bool:
    return not params_b or bounds[0] < params_b / listed_b < bounds[1]
