"""What /tiers takes and returns."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import (
    ChoosesDevice,
    ChoosesModel,
    Devices,
    Floors,
    Listed,
    Segments,
    Vendors,
)
from tokcast.models.guide.shapes.cost import Cost, Costed, RunningCost, SystemCost
from tokcast.models.guide.shapes.recommend import Wait
from tokcast.models.guide.shapes.runnable import Quality, Use, UseField
from tokcast.models.request import Name, bounded

MAX_BUDGETS = 12
USUAL_BUDGETS = (1000, 2500, 5000, 10_000)


def _with_cents(value: object) -> object:
    """A number keeps its meaning: as text, 1.299 would be over a thousand."""
    if isinstance(value, list):
        return [f"{item:.2f}" if isinstance(item, float) else item for item in value]
    return f"{value:.2f}" if isinstance(value, float) else value


class TiersRequest(ChoosesModel, ChoosesDevice, Floors, Costed):
    """Budgets, a workload, and what the buyer wants. The model and the machine are the answer."""

    budgets: Annotated[Listed, BeforeValidator(_with_cents)] = Field(
        None,
        description=f"Up to {MAX_BUDGETS} amounts in `currency`, such as `1000,2500` or `$1,000; 2.5k`. "
        f"Default: {', '.join(map(str, USUAL_BUDGETS))}.",
    )
    use: UseField = "chat"
    q: Name | None = Field(None, description="Only models that match this, such as `gemma`.")
    whole_system: bool = Field(
        True, description="Count the PC and the RAM around a card against each budget. False: you have a PC."
    )
    devices: Devices = None
    vendor: Vendors = None
    segment: Segments = None
    max_power_w: float | None = bounded(1, 1e6, "The most rated power, summed over the cards.")


@dataclass
class BudgetTier:
    """What one budget buys. Posting `request` to /predict gives `prediction`.

    Where it buys nothing, they are null, and `why` gives the cause.
    """

    budget: float
    request: dict[str, Any] | None = None
    price: Cost | None = None  # `amount` is everything that counts against the budget
    prediction: Prediction | None = None
    quality: Quality | None = None
    why: str = ""
    model_name: str | None = None  # as people write it
    name: str | None = None  # the machine: "2x RTX 3090"
    same_as: float | None = None  # the smallest of the budgets that buys the very same
    next_amount: float | None = None  # where it buys nothing, the least that buys anything
    engine: str | None = None
    backend: str | None = None
    tuned: list[str] = field(default_factory=list)  # the settings that were changed, in words
    system: SystemCost | None = None
    running: RunningCost | None = None
    power_w: float | None = None
    host_ram_gb: int | None = None
    not_included: list[str] = field(default_factory=list)
    marginal: list[str] = field(default_factory=list)
    reservations: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    turn_s: Wait | None = None


@dataclass
class Tiers:
    tiers: list[BudgetTier]  # the smallest budget first
    summary: str  # to print above the table
    use: Use
    currency: str
    whole_system: bool
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
    credits: list[str] = field(default_factory=list)
