"""An operator's devices and models, validated before they join the catalogue."""

import dataclasses
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import MAX_TOKENS, Strict, bounded
from tokcast.training.readers.text import quoted

Entry = Device | ModelShape

_SOURCE = "operator"


def _label(text: str) -> str:
    if not text.isprintable() or "|" in text:  # fitted effects are keyed by labels joined with `|`
        raise ValueError("this may hold only printable characters, and no `|`")
    return text


def _sizes(value: object) -> object:
    parts = value if isinstance(value, list | tuple) else [value]
    return [size for part in parts for size in (part.split("|") if isinstance(part, str) else [part])]


EntryId = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,79}$")]
Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_label)
]
SizesGb = Annotated[list[Annotated[float, Field(ge=0.25, le=32_768)]], BeforeValidator(_sizes)]


class DeviceRequest(Strict):
    """A device to add to the catalogue. One with a shipped device's id replaces it."""

    id: EntryId = Field(description="Lower-case letters, digits, `.`, `_` and `-`.")
    name: Label | None = Field(None, description="Default: the id.")
    bandwidth_gbs: float = Field(ge=1, le=100_000, description="Rated memory bandwidth. Required.")
    memory_gb: SizesGb = Field([], max_length=32, description="Every size sold. Required, except for a CPU.")
    kind: Literal["discrete", "unified", "cpu"] = Field(
        "discrete", description="discrete (default), unified or cpu."
    )
    vendor: Label | None = Field(None, description="NVIDIA, AMD, Intel, Apple, ... It picks the backend.")
    architecture: Label | None = Field(
        None, description="As in the catalogue, to start from what is known of it. Default: one of its own."
    )
    segment: Literal["consumer", "laptop", "workstation", "datacenter", "embedded"] = Field(
        "consumer", description="consumer (default), laptop, workstation, datacenter or embedded."
    )
    release_year: int | None = bounded(1990, 2100, "The year it went on sale.")
    memory_type: Label | None = Field(None, description="GDDR7, HBM3e, LPDDR5X, ...")
    fp32_tflops: float | None = bounded(0.005, 100_000, "FP32 rate.")
    fp16_tflops: float | None = bounded(0.005, 100_000, "Best dense FP16 rate. Prefill depends on it.")
    has_matrix_units: bool | None = Field(None, description="Default: yes, except for a CPU.")
    fp8: bool = Field(False, description="Computes in FP8.")
    fp4: bool = Field(False, description="Computes in FP4.")
    compute_units: int | None = bounded(1, 100_000, "SMs, CUs or cores.")
    l2_or_infinity_cache_mb: float | None = bounded(0.01, 100_000, "The last-level cache.")
    tdp_w: float | None = bounded(1, 10_000, "Rated power.")
    pcie_gen: int | None = bounded(1, 8, "PCIe generation.")
    pcie_lanes: int | None = bounded(1, 256, "PCIe lanes.")
    nvlink_gbs: float | None = bounded(1, 100_000, "NVLink bandwidth, both ways together.")
    launch_price_usd: float | None = bounded(1, 10**7, "Price at launch.")
    mem_channels: int | None = bounded(1, 256, "A CPU's memory channels.")
    mem_speed_mts: float | None = bounded(100, 100_000, "A CPU's rated memory speed.")

    def entry(self, notes: list[str]) -> Device:
        if not self.memory_gb and self.kind != "cpu":
            raise InputError("memory_gb", "Required, except for a CPU.")
        if self.architecture is None:
            notes.append(f"{self.id} has no `architecture`, so it borrows nothing from related devices.")
        if self.fp16_tflops is None:
            notes.append(f"{self.id} has no `fp16_tflops`, so its prefill speed is a guess.")
        # The fit learns a device's own efficiency only if it has an architecture.
        defaults = {"name": self.id, "architecture": self.id, "has_matrix_units": self.kind != "cpu"}
        values: dict[str, Any] = defaults | self.stated() | {"memory_gb": tuple(sorted(set(self.memory_gb)))}
        return Device(**values, source=_SOURCE, basis=_SOURCE, bandwidth_basis=_SOURCE)


_SHAPE_FIELDS = {field.name: field for field in dataclasses.fields(ModelShape)}
_NUMBERS = (int, int | None, float, float | None, bool)
_POSITIVE = ("layers", "hidden", "vocab", "layer_passes")
_MOST_DIMENSION = 2**31
_MOST_LAYERS = 10_000
_NO_MORE_THAN = {
    "active_params_b": "params_b",
    "routed_expert_params_b": "params_b",
    "per_layer_embedding_params_b": "params_b",
    "experts_active": "experts",
    **{name: "layers" for name in _SHAPE_FIELDS if name.endswith("_layers")},
}


class ModelRequest(Strict):
    """A model to add to the catalogue: from its config.json, its `dimensions`, or just its size."""

    id: EntryId = Field(description="Lower-case letters, digits, `.`, `_` and `-`.")
    hf_config: dict[str, Any] | None = Field(None, description="Its config.json.")
    params_b: float | None = bounded(0.001, 20_000, "Billions of parameters.")
    active_params_b: float | None = bounded(0.001, 20_000, "Billions active for each token. Default: all.")
    dimensions: dict[str, float] | None = Field(
        None, description="Numeric columns of the shipped models.csv. They override what is derived."
    )
    hf_id: Label | None = Field(None, description="Its Hugging Face id, which then names it too.")
    family: Label | None = Field(None, description="As in the catalogue: llama, qwen3, ...")
    max_context: int | None = bounded(1, MAX_TOKENS, "The context that it was trained for.")
    native_quant: Label | None = Field(None, description="The checkpoint's own format. Default: BF16.")

    def entry(self, notes: list[str]) -> ModelShape:
        dimensions = {name: _dimension(name, value) for name, value in (self.dimensions or {}).items()}
        if self.hf_config is not None:
            shape = shape_from_hf_config(self.hf_config, self.id)
        elif self.params_b is None:
            raise InputError("hf_config", "Give the model's config.json, or at least `params_b`.")
        else:
            shape = shape_from_params(self.params_b, self.active_params_b, self.id)
            required = [name for name, field in _SHAPE_FIELDS.items() if field.default is dataclasses.MISSING]
            if set(required) - {"id", "params_b", "active_params_b"} <= dimensions.keys():
                shape = ModelShape(**{name: getattr(shape, name) for name in required}, basis="table")
            else:
                notes.append(
                    f"{self.id} has typical dimensions for its size: its config.json gives exact ones."
                )
        stated = self.model_dump(exclude={"hf_config", "dimensions"}, exclude_none=True)
        if self.hf_config is not None and self.params_b and not self.active_params_b:
            stated["active_params_b"] = self.params_b * (shape.active_params_b / shape.params_b)
        shape = dataclasses.replace(shape, **dimensions | stated, source=_SOURCE)
        for part, whole in _NO_MORE_THAN.items():
            if getattr(shape, part) > getattr(shape, whole):
                raise InputError(part, f"This cannot exceed `{whole}`, which is {getattr(shape, whole):g}.")
        return shape


DIMENSIONS = [
    name
    for name, field in _SHAPE_FIELDS.items()
    if field.type in _NUMBERS and name not in ModelRequest.model_fields
]


def _dimension(name: str, value: float) -> Any:
    if name not in DIMENSIONS:
        raise InputError("dimensions", f"{quoted(name)} is not one of {', '.join(DIMENSIONS)}.")
    kind, least = _SHAPE_FIELDS[name].type, int(name in _POSITIVE)
    most = 1 if kind is bool else _MOST_LAYERS if name.startswith("layer") else _MOST_DIMENSION
    is_whole = kind not in (float, float | None)
    if not least <= value <= most or (is_whole and value != int(value)):
        raise InputError(name, f"Must be a {'whole ' * is_whole}number from {least} to {most:,}.")
    return bool(value) if kind is bool else int(value) if is_whole else value


def _named(predictor: Predictor, entry: Entry, name: str) -> Entry | None:
    with suppress(InputError):
        if isinstance(entry, Device):
            return predictor.names.devices(name).units[0].device
        return predictor.names.model(name).shape
    return None


def _try_out(predictor: Predictor, entry: Entry, notes: list[str]) -> None:
    if isinstance(entry, Device):
        answer = predictor.predict(device=entry.id, params_b=0.1)
        name, others = entry.name, ["RTX 4090", "M4 Max", "Ryzen 9 7950X"]
    else:
        predictor.names.quant(entry.native_quant)
        answer = predictor.predict(model=entry.id, bandwidth_gbs=1000, device_memory_gb=32_768)
        name, others = entry.hf_id or entry.id, ["Llama 3.1 8B"]
    if answer.decode_tps and not 0 < answer.decode_tps.value < math.inf:
        raise ArithmeticError("its speed is not a positive number")
    for other in others:  # one odd entry could break an index that every name goes through
        _named(predictor, entry, other)
    if _named(predictor, entry, name) is not entry:
        notes.append(f"{quoted(name)} does not resolve to {entry.id}, so requests have to use the id.")


def try_out(predictor: Predictor, entries: Sequence[Entry], notes: list[str]) -> None:
    """Refuse what the predictor cannot answer for, before any server loads it."""
    devices = [entry for entry in entries if isinstance(entry, Device)]
    models = [entry for entry in entries if isinstance(entry, ModelShape)]
    trial = Predictor(predictor.artifact, predictor.catalogue.extended(devices, models))
    for entry in entries:
        try:
            _try_out(trial, entry, notes)
        except (ArithmeticError, ValueError, LookupError, TypeError, AttributeError) as error:
            message = f"Nothing can be predicted for {entry.id} as described: {error}"
            raise InputError("id", message) from error
