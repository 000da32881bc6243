"""Devices, model shapes and quants, read from the CSV files in `data/`."""

import csv
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from tokcast.models.errors import InputError

DATA_DIR = Path(__file__).parents[1] / "data"
_USUAL_WINDOW_TOKENS = 128  # where a shape has window layers but no window


@dataclass(frozen=True, eq=False)
class Device:
    """A GPU (`discrete`), a chip that shares the machine's memory (`unified`) or a `cpu`."""

    id: str
    name: str
    bandwidth_gbs: float | None = None  # where unknown, a request has to state it
    vendor: str = ""
    kind: str = "discrete"
    segment: str = "consumer"
    architecture: str = ""
    release_year: int | None = None
    memory_gb: tuple[float, ...] = ()  # every size sold, smallest first; empty for a CPU
    memory_type: str = ""
    fp32_tflops: float | None = None
    fp16_tflops: float | None = None
    has_matrix_units: bool = False
    fp8: bool = False
    fp4: bool = False
    compute_units: int | None = None
    l2_or_infinity_cache_mb: float | None = None
    tdp_w: float | None = None
    pcie_gen: int | None = None
    pcie_lanes: int | None = None
    nvlink_gbs: float | None = None
    launch_price_usd: float | None = None
    mem_channels: int | None = None
    mem_speed_mts: float | None = None
    source: str = ""
    basis: str = "unverified"
    bandwidth_basis: str = "unverified"
    notes: str = ""


@dataclass(frozen=True, eq=False)
class ModelShape:
    """A text decoder's dimensions. docs/catalogue.md explains each column."""

    id: str
    params_b: float
    active_params_b: float
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int
    full_attn_layers: int
    kv_elems_per_token: int  # K and V over all full-attention layers, after MLA and sharing
    hf_id: str = ""
    family: str = ""
    ffn: int = 0
    tied_embeddings: bool = False
    max_context: int | None = None
    experts: int = 0
    experts_active: int = 0
    expert_ffn: int = 0
    shared_expert_ffn: int = 0
    dense_layers: int = 0
    routed_expert_params_b: float = 0.0
    swa_layers: int = 0
    swa_window: int = 0
    swa_kv_heads: int = 0
    swa_head_dim: int = 0
    swa_kv_elems_per_token: int = 0
    kv_shared_layers: int = 0
    mla_kv_rank: int = 0
    mla_rope_dim: int = 0
    recurrent_layers: int = 0
    recurrent_state_elems_per_layer: int = 0
    per_layer_embedding_params_b: float = 0.0
    sparse_attn_tokens: int = 0  # most tokens that a sparse-attention query reads; 0 is dense
    layer_passes: int = 1  # looped models run their layers more than once
    native_quant: str = "BF16"
    reference_params_b: float | None = None
    same_shape_as: str = ""
    source: str = ""
    basis: str = "unverified"  # config | table | unverified | estimated (from parameter counts alone)
    note: str = ""

    @property
    def attends(self) -> bool:
        return bool(self.kv_elems_per_token or self.swa_kv_elems_per_token)

    @property
    def window_tokens(self) -> int:
        return self.swa_window or _USUAL_WINDOW_TOKENS

    @property
    def widest_ffn(self) -> int:
        """Feed-forward elements that a token passes through in the widest layer."""
        return max(self.ffn, self.expert_ffn * self.experts_active + self.shared_expert_ffn)

    @property
    def state_bytes(self) -> float:
        """One sequence's recurrent state, which is kept in f32."""
        return 4.0 * self.recurrent_layers * self.recurrent_state_elems_per_layer


@dataclass(frozen=True, eq=False)
class Quant:
    name: str
    family: str
    nominal_bits: float | None = None
    typical_bpw: float | None = None  # of a whole file of about 8B parameters
    aliases: tuple[str, ...] = ()
    source: str = ""
    basis: str = "unverified"


Entry = TypeVar("Entry", Device, ModelShape, Quant)

_PARSERS: dict[object, Any] = {
    str: str,
    int: lambda text: int(float(text)),
    int | None: lambda text: int(float(text)),
    float: float,
    float | None: float,
    bool: lambda text: text.lower() in ("1", "true", "yes"),
    tuple[float, ...]: lambda text: tuple(sorted(float(part) for part in text.split("|"))),
    tuple[str, ...]: lambda text: tuple(text.split("|")),
}
_COLUMNS: dict[type, list[tuple[str, Any, bool]]] = {
    kind: [(field.name, _PARSERS[field.type], field.default is MISSING) for field in fields(kind)]
    for kind in (Device, ModelShape, Quant)
}


def entry_from_row(kind: type[Entry], row: Mapping[str, str]) -> Entry:
    """One catalogue entry from a CSV row. An empty cell takes the default."""
    values = {}
    for name, parse, required in _COLUMNS[kind]:
        if text := (row.get(name) or "").strip():
            try:
                values[name] = parse(text)
            except (ValueError, OverflowError):
                raise InputError(name, f"{text!r} is not a number.") from None
        elif required:
            raise InputError(name, "This column is required.")
    return kind(**values)


def _read(kind: type[Entry], name: str) -> list[Entry]:
    with (DATA_DIR / name).open(encoding="utf-8", newline="") as file:
        return [entry_from_row(kind, row) for row in csv.DictReader(file)]


class Catalogue:
    """Entries by id. A later entry replaces an earlier one with the same id."""

    def __init__(
        self, devices: Iterable[Device], models: Iterable[ModelShape], quants: Iterable[Quant]
    ) -> None:
        self.devices = {device.id: device for device in devices}
        self.models = {model.id: model for model in models}
        self.quants = {quant.name: quant for quant in quants}

    def extended(self, devices: Iterable[Device] = (), models: Iterable[ModelShape] = ()) -> "Catalogue":
        return Catalogue(
            [*self.devices.values(), *devices], [*self.models.values(), *models], self.quants.values()
        )

    @cached_property
    def version(self) -> str:
        """Changes whenever any entry does."""
        return hashlib.sha256(repr((self.devices, self.models, self.quants)).encode()).hexdigest()[:12]


@cache
def shipped_catalogue() -> Catalogue:
    return Catalogue(
        _read(Device, "devices.csv"), _read(ModelShape, "models.csv"), _read(Quant, "quants.csv")
    )
