"""What /capacity takes and returns."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import Question
from tokcast.models.guide.shapes.sweep import Point


class CapacityRequest(Question):
    """A server, one user's workload, and the speed that each user must get."""

    batch: ClassVar[None] = None  # type: ignore[misc]

    min_decode_tps: float = Field(20, gt=0, le=1e6, description="The decode speed that each user must get.")


@dataclass
class Capacity:
    """`request` and `prediction` are for `users` at once, or for one where not even one is served."""

    users: int
    users_low: int  # if the speed is at the low end of its interval
    users_high: int
    limited_by: Literal["memory", "speed", "engine"]  # engine: it does not run there, as `fit.reason` says
    memory_users: int  # the most that memory holds, at any speed
    min_decode_tps: float
    request: dict[str, Any]
    prediction: Prediction
    points: list[Point]  # speed against users
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
