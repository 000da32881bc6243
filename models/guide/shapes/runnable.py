"""What /runnable takes and returns."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import ChoosesModel, Floors
from tokcast.models.request import Name, bounded, lowered

Use = Literal["chat", "code", "reasoning", "vision"]
UseField = Annotated[
    Use,
    BeforeValidator(lowered),
    Field(
        description="What the model is for, which chooses the benchmarks. `vision` keeps to models that see."
    ),
]
Basis = Literal["independent", "vendor", "estimate"]


class RunnableRequest(ChoosesModel, Floors):
    """A machine and a workload."""

    q: Name | None = Field(None, description="Only models that match this, such as `qwen3`.")
    sort: Annotated[Literal["quality", "size", "speed"], BeforeValidator(lowered)] = Field(
        "quality", description="The best at a usable speed first, the largest first, or the fastest first."
    )
    limit: int | None = bounded(1, 10_000, "The most models to return. Default: all.")
    use: UseField = "chat"


@dataclass(frozen=True)
class Quality:
    """Public benchmark scores on one scale, where the best open model has 100."""

    score: float  # at this quant
    basis: Basis  # independent runs, only its vendor's figures, or an estimate from something else
    source: str  # the benchmarks, weightiest first
    full_score: float  # as released
    quant_loss: float  # an estimate
    date: str  # the month of the newest score
    note: str | None = None


@dataclass
class RunnableOption:
    request: dict[str, Any]
    prediction: Prediction
    host_ram_gb: int | None
    marginal: list[str]
    quality: Quality | None = None  # null for an unscored model
    name: str = ""  # as people write it
    lead: bool = False  # one of the few to try first, each the best of its family here
    why: str = ""
    family: str = ""
    new: bool = False  # new and unscored: it may be better than its place says


@dataclass
class Runnable:
    options: list[RunnableOption]
    total: int  # options before `limit`
    considered: int  # models tried
    device_name: str
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
    reason: str | None = None  # why there are no options
    summary: str = ""  # the answer, in a sentence or two
    use: Use = "chat"
    usable_decode_tps: float = 0  # the least speed of a lead
    credits: list[str] = field(default_factory=list)
