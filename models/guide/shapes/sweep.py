"""What /sweep takes and returns."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tokcast.models.answer import Prediction
from tokcast.models.errors import Problem
from tokcast.models.guide.shapes.common import Listed
from tokcast.models.guide.shapes.cost import Cost, Priced
from tokcast.models.request import lowered

Over = Literal["depth", "batch", "quant", "cpu_moe_layers", "device", "context", "prompt_tokens"]


class SweepRequest(Priced):
    """A request, and one field to vary."""

    over: Annotated[Over, BeforeValidator(lowered)] = Field("depth", description="The field to vary.")
    values: Listed = Field(
        None, description="Comma-separated or repeated. Default: a range that suits `over`."
    )


@dataclass
class PointError:
    errors: list[Problem]
    detail: str


@dataclass
class Point:
    """A point has a `prediction` or an `error`. `name` and `price` are for a sweep over devices."""

    value: int | float | str
    request: dict[str, Any] | None
    prediction: Prediction | None
    error: PointError | None = None
    name: str | None = None
    price: Cost | None = None
    host_ram_gb: int | None = None


@dataclass
class Sweep:
    over: Over
    points: list[Point]
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
