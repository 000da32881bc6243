"""What /runnable takes and returns."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import Floors
from tokcast.models.request import Name, bounded, lowered


class RunnableRequest(Floors):
    """A machine and a workload."""

    model: ClassVar[None] = None  # type: ignore[misc]
    hf_config: ClassVar[None] = None  # type: ignore[misc]
    gguf_metadata: ClassVar[None] = None  # type: ignore[misc]
    model_path: ClassVar[None] = None  # type: ignore[misc]
    params_b: ClassVar[None] = None  # type: ignore[misc]
    active_params_b: ClassVar[None] = None  # type: ignore[misc]
    bpw: ClassVar[None] = None  # type: ignore[misc]
    model_bytes: ClassVar[None] = None  # type: ignore[misc]
    draft_model: ClassVar[None] = None  # type: ignore[misc]

    q: Name | None = Field(None, description="Only models that match this, such as `qwen3`.")
    sort: Annotated[Literal["size", "speed"], BeforeValidator(lowered)] = Field(
        "size", description="Largest first, or fastest first."
    )
    limit: int | None = bounded(1, 10_000, "The most models to return. Default: all.")


@dataclass
class RunnableOption:
    request: dict[str, Any]
    prediction: Prediction
    host_ram_gb: int | None
    marginal: list[str]


@dataclass
class Runnable:
    options: list[RunnableOption]
    total: int  # options before `limit`
    considered: int  # models tried
    device_name: str
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
    reason: str | None = None  # why there are no options, where the engine or the system rules them out
