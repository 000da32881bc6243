"""What /recommend takes and returns."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import (
    ChoosesDevice,
    Devices,
    Floors,
    Segments,
    Vendors,
)
from tokcast.models.guide.shapes.cost import Cost, Costed, RunningCost, SystemCost
from tokcast.models.guide.shapes.upgrades import Own, Upgrade
from tokcast.models.request import Name, bounded, lowered

Sort = Literal["price", "speed", "value", "turn", "prefill"]
Reason = Literal["best", "cheapest", "cheapest_system", "safe", "value", "fastest"]


class RecommendRequest(ChoosesDevice, Floors, Costed):
    """A model and a workload, and what the buyer can spend and wants."""

    budget: float | None = bounded(0, 1e12, "The most to spend, in `currency`.")
    sort: Annotated[Sort, BeforeValidator(lowered)] = Field(
        "price",
        description="Rank `options` by price, decode speed, speed for the money (value), the wait for a "
        "whole reply (turn) or prefill speed. Speeds count at the cautious end of their intervals.",
    )
    limit: int = Field(10, ge=1, le=1000, description="The most options to return.")
    other_limit: int = Field(
        5, ge=0, le=100, description="The most to return with only a launch price, and with no price."
    )
    devices: Devices = None
    vendor: Vendors = None
    segment: Segments = None
    max_power_w: float | None = bounded(1, 1e6, "The most rated power, summed over the cards.")
    twins: bool | None = Field(None, description="Also list near-twins, and every memory size of a machine.")
    own: Name | None = Field(
        None, description="The machine that you have, to see what upgrades gain: `RTX 3090, 64GB DDR4`."
    )


@dataclass
class Wait:
    """Seconds: the median and the 80% interval."""

    value: float
    low: float
    high: float


@dataclass
class Option:
    """Posting `request` to /predict gives `prediction`."""

    name: str  # "2x GeForce RTX 3090"
    request: dict[str, Any]
    price: Cost | None
    prediction: Prediction
    vendor: str
    segment: str
    power_w: float | None  # rated, summed over the cards; null where the catalogue lacks it
    host_ram_gb: int | None  # the RAM to fit in the PC for an offload; null without one
    tps_per_1000: float | None  # decode speed for each 1,000 of the currency
    marginal: list[str]  # the floors that the middle of the interval meets and its low end does not
    not_included: list[str]  # what the buyer needs and the price leaves out
    notes: list[str]  # cautions, as sentences
    unbeaten: bool = False  # nothing cheaper among `options` is as fast
    twins: list[str] = field(default_factory=list)  # dearer near-twins that this one stands for
    turn_s: Wait | None = None  # for one whole reply: the prompt, then the output
    engine: str = ""  # "llama.cpp"
    backend: str = ""  # "CUDA"
    tuned: list[str] = field(default_factory=list)  # the settings that were changed: "an 8-bit KV cache"
    reservations: list[str] = field(default_factory=list)  # why it wins nothing, as sentences
    tags: list[str] = field(default_factory=list)  # the same in a word or two each: "Out of stock"
    system: SystemCost | None = None  # with the PC and the RAM, whatever the budget counts
    running: RunningCost | None = None


@dataclass
class Pick:
    """`best` is the one to buy. `safe` is the cheapest that meets the floors at the low end of its interval
    too, and `cheapest_system` is given where counting the PC makes another option the cheapest."""

    reasons: list[Reason]
    option: Option
    title: str = ""  # the reasons in words
    why: str = ""  # what it costs and gives, and then its `defence`
    defence: str = ""  # against the cheaper and the dearer choice, with its main catch


@dataclass
class Relax:
    """Setting `field` to `value` (null: leaving it out) removes this obstacle."""

    field: str
    value: float | str | bool | None
    message: str


@dataclass
class Miss:
    relax: list[Relax]
    option: Option


@dataclass
class Recommendation:
    """Only `options` keep to every constraint at a street price. `misses` is filled when there is none."""

    options: list[Option]
    total: int  # options before `limit`
    picks: list[Pick]  # from all of them, the one to buy first; empty if none is a sound buy
    launch_priced: list[Option]
    unpriced: list[Option]
    misses: list[Miss]
    currency: str
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
    reason: str | None = None  # why there are no options
    headline: str = ""  # the answer in a few sentences, starting with any `caveat`
    caveat: str | None = None  # a warning that undoes the question
    measure: Literal["decode", "turn"] = "decode"  # what picks are judged by; `turn` for a long prompt
    credits: list[str] = field(default_factory=list)
    own: Own | None = None
    upgrades: list[Upgrade] = field(default_factory=list)
