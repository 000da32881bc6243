"""One concrete set-up: what the resolver makes of a request, and all that the later stages see of it."""

import datetime
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.request import Request
from tokcast.models.resolve.draft import Draft
from tokcast.models.resolve.hardware import Host, Rig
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
    draft: Draft | None = None
    variants: tuple[Device, ...] = ()  # other devices that the name could mean
    overrides: Overrides = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "overrides", Overrides._make(_overridden(self.request)))

    @property
    def replicas(self) -> int:
        """Whole copies of the model."""
        return self.rig.count if self.split == "data" else 1

    @property
    def sharded(self) -> bool:
        """Whether the devices share each layer."""
        return self.split in ("tensor", "row")

    @property
    def trims_window(self) -> bool:
        """Whether sliding-window layers keep only their window."""
        return self.engine.trims_window and self.engine.rules.trims_window(self.software_date)

    @property
    def speculative(self) -> bool:
        overrides = self.overrides
        return bool(overrides.accepted_length) if overrides.speculative is None else overrides.speculative
