"""The shape of a prediction, as Python objects and as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

FitVerdict = Literal["fits", "tight", "offload", "overflow", "no"]
Bottleneck = Literal["memory_bandwidth", "compute", "overhead", "interconnect", "host_memory"]
EvidenceLevel = Literal["measured", "similar", "extrapolated"]


class Caveat(str):
    """An assumption that belongs beside the verdict. An answer repeats these in `warnings`."""

    __slots__ = ()


@dataclass
class Resolved:
    """What the request was taken to mean. A mixed rig's `device` joins its ids with ` + `."""

    model: str
    params_b: float
    active_params_b: float
    quant: str
    bpw: float
    model_bytes: int
    device: str
    device_name: str
    device_count: int
    device_memory_gb: float | None
    bandwidth_gbs: float
    ram_bandwidth_gbs: float | None
    engine: str
    backend: str
    split: str
    context: int
    depth: int
    prompt_tokens: int
    output_tokens: int
    batch: float
    kv_type: str
    flash_attention: bool
    ubatch: int
    speculative: bool
    model_name: str = ""  # as it was asked for; `model` is the catalogue's shape
    machine: str = ""  # the cards, their memory, the CPU and the RAM, in words
    cpu: str | None = None
    ram_gb: float | None = None
    os: str = "linux"
    vision: bool = False
    speculative_method: str | None = None
    draft_tokens: int | None = None
    eager: bool = False


@dataclass
class Fit:
    """Memory at the chosen placement, summed over devices. `host_gib` is what host RAM must hold."""

    verdict: FitVerdict
    required_gib: float
    available_gib: float
    weights_gib: float
    kv_cache_gib: float
    recurrent_gib: float
    compute_gib: float
    overhead_gib: float
    host_gib: float
    max_context: int
    max_batch: int
    gpu_layers: int
    cpu_moe_layers: int
    projector_gib: float = 0.0
    draft_gib: float = 0.0
    reason: str | None = None  # why the engine cannot run here, however much memory there is


@dataclass
class Speed:
    """Tokens per second: the median, the 80% interval, and what physics allows."""

    value: float
    low: float
    high: float
    ceiling: float


@dataclass
class Duration:
    """Milliseconds: the median and the 80% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Run:
    """A measured run near the request, with its credit."""

    model: str
    quant: str
    device: str
    device_count: int
    engine: str
    backend: str
    depth: int
    batch: float
    offloaded: bool
    decode_tps: float | None
    prefill_tps: float | None
    date: str | None
    credit: str
    url: str | None
    speculative_method: str | None = None


@dataclass(frozen=True)
class Evidence:
    level: EvidenceLevel
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class OwnRunResult:
    """One of `own_runs`. Its ratios are its measured speeds over a typical machine's."""

    model: str
    quant: str
    used: bool  # at least one of its figures
    decode_ratio: float | None
    prefill_ratio: float | None
    set_aside: tuple[str, ...]  # each figure that was not used, and why


@dataclass(frozen=True)
class OwnRuns:
    """How far the request's own runs moved the answer: its speeds over those without them."""

    used: int
    decode_ratio: float | None
    prefill_ratio: float | None
    runs: tuple[OwnRunResult, ...]  # in the order given


@dataclass
class Prediction:
    """Speeds are null when the model does not fit; the prefill figures also when there is no prompt."""

    resolved: Resolved
    fit: Fit
    decode_tps: Speed | None
    decode_total_tps: Speed | None
    prefill_tps: Speed | None
    ttft_ms: Duration | None
    cold_ttft_ms: Duration | None
    bottleneck: Bottleneck | None
    evidence: Evidence
    assumptions: list[str]
    command: str | None
    predictor_version: str
    warnings: list[str] = field(default_factory=list)
    own_runs: OwnRuns | None = None

    def to_dict(self) -> dict[str, Any]:
        """The body that `/predict` returns."""
        body: dict[str, Any] = orjson.loads(orjson.dumps(self))
        return body
