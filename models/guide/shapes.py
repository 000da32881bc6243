"""What /recommend, /runnable, /sweep and /capacity take and return."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from tokcast.models.answer import Prediction
from tokcast.models.errors import Problem
from tokcast.models.guide.prices import Condition, Origin, PriceKind, What
from tokcast.models.request import MAX_NAME_CHARS, Name, Request, bounded, lowered

MAX_LISTED = 100  # values of a sweep, or names in a filter
MAX_PRICES_CHARS = 50_000
ASSUMED_RAM_GB = 64  # the most host RAM that an offload may need where the request states none

Over = Literal["depth", "batch", "quant", "cpu_moe_layers", "device", "context", "prompt_tokens"]
Sort = Literal["price", "speed", "value"]
Reason = Literal["cheapest", "safe", "value", "fastest"]


def _as_list(value: object) -> object:
    """One text stands for a list. Whoever reads the list splits it at commas."""
    values = [value] if isinstance(value, str | int | float) else value
    if not isinstance(values, list):
        return values
    return [str(v) if isinstance(v, int | float) else v for v in values]


def _upper(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


_Item = Annotated[str, StringConstraints(max_length=MAX_LISTED * MAX_NAME_CHARS)]
Listed = Annotated[Annotated[list[_Item], Field(max_length=MAX_LISTED)] | None, BeforeValidator(_as_list)]
Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$"), BeforeValidator(_upper)]


def listed(items: list[str] | None) -> list[str]:
    """The items of a list that was given comma-separated, repeated or both."""
    return [part.strip() for item in items or () for part in re.split("[,\n]", item) if part.strip()]


class Question(Request):
    """A request with more fields. A subclass drops a field by declaring it as a class variable."""

    def request(self, **changes: Any) -> Request:
        """The part that /predict takes. The changes are not validated."""
        fields = {name: value for name, value in self.__dict__.items() if name in Request.model_fields}
        return Request.model_construct(**fields | changes)


class Floors(Question):
    min_decode_tps: float | None = bounded(0, 1e6, "The least decode speed of each sequence.")
    min_prefill_tps: float | None = bounded(0, 1e8, "The least prefill speed.")
    offload: bool | None = Field(
        None,
        description=f"Allow experts in host RAM, up to `ram_gb` or else {ASSUMED_RAM_GB} GB. Default: yes.",
    )


class Priced(Question):
    currency: Currency = Field("USD", description="Only prices in this currency count: none is converted.")
    condition: Annotated[Condition | None, BeforeValidator(lowered)] = Field(
        None, description="Only new, or only used prices. Default: the cheaper."
    )
    prices: str | None = Field(
        None,
        max_length=MAX_PRICES_CHARS,
        description="Your own prices: `RTX 3090=750 used 2026-12 https://shop.example/a; M4 Max 64GB=2699`.",
    )


class RecommendRequest(Floors, Priced):
    """A model and a workload, and what the buyer can spend and wants."""

    device: ClassVar[None] = None  # type: ignore[misc]
    device_memory_gb: ClassVar[None] = None  # type: ignore[misc]
    usable_memory_gb: ClassVar[None] = None  # type: ignore[misc]
    bandwidth_gbs: ClassVar[None] = None  # type: ignore[misc]
    fp16_tflops: ClassVar[None] = None  # type: ignore[misc]
    gpu_layers: ClassVar[None] = None  # type: ignore[misc]
    cpu_moe_layers: ClassVar[None] = None  # type: ignore[misc]
    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = "Own runs describe one machine, and this compares many. Give them to a prediction."

    budget: float | None = bounded(0, 1e12, "The most to spend, in `currency`.")
    sort: Annotated[Sort, BeforeValidator(lowered)] = Field(
        "price", description="Rank by price, decode speed, or speed for the money."
    )
    limit: int = Field(10, ge=1, le=1000, description="The most options to return.")
    other_limit: int = Field(
        5, ge=0, le=100, description="The most to return with only a launch price, and with no price."
    )
    devices: Listed = Field(None, description="Consider only these: `RTX 5070, 2x 3090, M4 Max 64GB`.")
    vendor: Listed = Field(None, description="NVIDIA, AMD, Intel, Apple.")
    segment: Listed = Field(
        None,
        description="consumer, workstation, datacenter, laptop, embedded, or `all`. "
        "Default: desktop cards and machines that a person can sensibly buy.",
    )
    max_power_w: float | None = bounded(1, 1e6, "The most rated power, summed over the cards.")
    pc_price: float | None = bounded(
        0, 1e12, "The cost of the PC around a card, to count against the budget."
    )
    ram_price_per_gb: float | None = bounded(
        0, 1e9, "The cost of host RAM, to count what an offload needs against the budget."
    )
    twins: bool | None = Field(None, description="Also list near-twins, and every memory size of a machine.")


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


class SweepRequest(Priced):
    """A request, and one field to vary."""

    over: Annotated[Over, BeforeValidator(lowered)] = Field("depth", description="The field to vary.")
    values: Listed = Field(
        None, description="Comma-separated or repeated. Default: a range that suits `over`."
    )


class CapacityRequest(Question):
    """A server, one user's workload, and the speed that each user must get."""

    batch: ClassVar[None] = None  # type: ignore[misc]

    min_decode_tps: float = Field(20, gt=0, le=1e6, description="The decode speed that each user must get.")


@dataclass
class Cost:
    """`amount` is `count` times `unit_amount`, plus the PC and the RAM where the request prices them."""

    amount: float
    currency: str
    kind: PriceKind
    date: str | None
    condition: Condition | None
    what: What
    count: int
    unit_amount: float
    pc_amount: float | None
    ram_amount: float | None
    product: str
    url: str | None
    source: str
    origin: Origin
    in_stock: bool
    verified: bool
    label: str  # "used card, street price, 2026-11"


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


@dataclass
class Pick:
    """`safe` is the cheapest that meets the floors at the low end of its interval too."""

    reasons: list[Reason]
    option: Option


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
    picks: list[Pick]  # from all of them
    launch_priced: list[Option]
    unpriced: list[Option]
    misses: list[Miss]
    currency: str
    assumptions: list[str]
    warnings: list[str] = field(default_factory=list)  # the assumptions that belong beside the answer
    reason: str | None = None  # why there are no options, where the engine or the system rules them out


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
