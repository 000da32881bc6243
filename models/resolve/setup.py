"""One concrete set-up: what the resolver makes of a request, and all that the later stages see of it."""

import datetime
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.engines.support import Refusal, has_bf16
from tokcast.models.request import Request
from tokcast.models.resolve.draft import Draft
from tokcast.models.resolve.hardware import Host, Rig
from tokcast.models.resolve.observed import Observed
from tokcast.models.resolve.weights import Weights
from tokcast.models.resolve.workload import Workload


class Overrides(NamedTuple):
    """What the caller fixed, where a later stage would otherwise choose. None leaves the choice open."""

    usable_memory_gb: float | None
    gpu_layers: int | None
    cpu_moe_layers: int | None
    power_limit_w: float | None
    bandwidth_gbs: float | None
    fp16_tflops: float | None
    split: str | None
    speculative: bool | None
    accepted_length: float | None
    # A command repeats these as they were given.
    model: str | None
    quant: str | None
    engine: str | None
    context: int | None
    ubatch: int | None
    threads: int | None


_overridden = attrgetter(*Overrides._fields)


@dataclass(frozen=True, slots=True)
class Setup:
    shape: ModelShape
    trained_context: int | None
    weights: Weights
    rig: Rig
    larger_rigs: tuple[float, ...]  # other memory sizes sold, to try when none was stated
    host: Host
    engine: Engine
    backend: str
    split: str
    software_date: datetime.date | None  # None: current
    work: Workload
    kv_type: str
    kv_bytes: float
    flash_attention: bool
    ubatch: int
    request: Request  # for the checker, which asks variations of it; no stage reads it
    assumptions: tuple[str, ...]
    quant_in_name: str | None = None  # as the model's name spells it
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    os: str = "linux"
    projector_bytes: float = 0.0  # of a vision tower that is loaded
    draft: Draft | None = None  # None: speculation is off
    variants: tuple[Device, ...] = ()  # other devices that the name could mean
    refusal: Refusal | None = None  # why the engine, as published, cannot run this
    tensor_size: int | None = None  # the devices that share each layer, if fewer than all
    nodes: int = 1
    named_quant: str | None = None  # the catalogue's name for `quant_in_name`
    eager: bool = False  # an engine that replays graphs by default is told not to
    prompt_setup: "Setup | None" = None  # with `gpu_layers=0`: the set-up on the GPU that still reads prompts
    os_is_stated: bool = False
    overrides: Overrides = field(init=False)
    observed: bool = field(init=False)  # somebody ran it, so a refusal does not hold

    def __post_init__(self) -> None:
        object.__setattr__(self, "overrides", Overrides._make(_overridden(self.request)))
        object.__setattr__(self, "observed", isinstance(self.request, Observed))

    @property
    def on_cards(self) -> bool:
        """Whether it runs on devices whose memory is apart from the host's."""
        return self.rig.lead.kind == "discrete" and self.backend != "cpu"

    @property
    def replicas(self) -> int:
        """Whole copies of the model."""
        return self.rig.count if self.split == "data" else 1

    @property
    def sharded(self) -> bool:
        """Whether the devices share each layer."""
        return self.split in ("tensor", "row")

    @property
    def shards(self) -> int:
        """The devices that share each layer."""
        return (self.tensor_size or self.rig.count) if self.sharded else 1

    @property
    def stages(self) -> int:
        """The groups of devices that hold consecutive layers."""
        return self.rig.count // self.shards // self.replicas

    @property
    def has_uneven_stages(self) -> bool:
        """Whether a pipeline gives its larger cards more layers."""
        fills_cards = self.engine.rules.uneven_stages and self.shape.layers >= self.stages == self.rig.count
        return fills_cards and self.rig.has_unequal_memory

    @property
    def compute_dtype(self) -> str | None:
        """What the engine must be told to compute in, where a card lacks a checkpoint's usual type."""
        lacks_bf16 = self.backend != "cpu" and not all(map(has_bf16, self.rig.devices))
        return "float16" if lacks_bf16 and self.engine.rules.needs_bf16 else None

    @property
    def in_wsl(self) -> bool:
        return self.os == "windows" and self.engine.support.in_wsl

    @property
    def trims_window(self) -> bool:
        """Whether sliding-window layers keep only their window."""
        return self.engine.trims_window and self.engine.rules.trims_window(self.software_date)

    @property
    def speculative(self) -> bool:
        return self.draft is not None
