"""What /capacity takes and returns."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field

from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes.common import Listed, Question
from tokcast.models.guide.shapes.sweep import Point
from tokcast.models.request import MAX_BATCH, MAX_TOKENS, bounded

Limit = Literal["cache", "max_sequences", "prefill", "compute"]  # compute: more sequences would add little
RENTABLE = "rentable"  # in `devices`: every device with an on-demand offer


class CapacityRequest(Question):
    """A server, one user's workload, and the speed that each user must get. A rate adds the queue."""

    batch: ClassVar[None] = None  # type: ignore[misc]

    min_decode_tps: float = Field(20, gt=0, le=1e6, description="The decode speed that each user must get.")
    request_rate: float | None = Field(
        None, ge=1e-6, le=1e6, description="Requests a second, arriving at random (Poisson). It adds `load`."
    )
    max_sequences: int | None = bounded(
        1, MAX_BATCH, "The server's cap on running requests. Default: the engine's own."
    )
    max_ttft_ms: float | None = bounded(
        1e-3, 1e9, "The longest wait for a first token, queueing included, for 99% of requests."
    )
    price_per_hour: float | None = bounded(
        0, 1e9, "What the machine costs an hour, with all its devices. Default: a dated rental offer, in USD."
    )
    shared_prefix_tokens: int | None = bounded(
        0, MAX_TOKENS, "The part of `depth` that all requests share. Default: all of a stated `depth`."
    )
    devices: Listed = Field(
        None, description=f"Machines to compare by cost at `request_rate`, comma-separated, or `{RENTABLE}`."
    )


@dataclass
class Range:
    """The expected figure and its 80% interval."""

    value: float
    low: float
    high: float


@dataclass
class LoadPoint:
    """One replica at one rate. Past saturation the queue grows without end, and the figures are null."""

    request_rate: float
    utilization: float | None  # the rate over the expected `max_request_rate`, if the model runs
    saturated: bool
    may_saturate: bool  # at the cautious end; each wait's `high` is then that after ten minutes, and grows
    ttft_p50_ms: Range | None
    ttft_p99_ms: Range | None
    decode_tps: Range | None  # for each user
    ttft_mean_ms: float | None
    requests_in_flight: float | None  # the mean, running or waiting


@dataclass
class HourlyPrice:
    """For one replica. A caller's own price has no currency, provider or date."""

    amount: float
    currency: str | None
    provider: str | None
    kind: str  # on-demand, marketplace or stated
    date: str | None
    label: str  # "RunPod, on-demand, 2026-11-14"


@dataclass
class Deployment:
    """Replicas of one machine. `request` and `prediction` are one replica with every sequence running."""

    name: str  # "2x H100 SXM"
    parallel_size: int  # the devices in one replica
    replicas: int | None  # the fewest that meet the rate and the targets at the cautious end
    expected_replicas: int | None  # the same, if it runs as expected
    reason: str | None  # why no number of them does
    max_request_rate: Range | None  # of one replica; null where the model does not run
    safe_request_rate: float | None  # the most that one takes within the targets, at the cautious end
    limited_by: Limit | None  # what sets `max_request_rate`
    max_sequences: int  # that run at once: the cap, or what memory holds
    each: LoadPoint | None  # one replica with its share of the rate
    price: HourlyPrice | None
    cost_per_hour: float | None  # of all the replicas
    cost_per_million_tokens: float | None  # output tokens, whose prompts are paid for too
    cost_per_million_total_tokens: float | None  # prompt and output tokens
    command: str | None  # starts one replica
    request: dict[str, Any] | None
    prediction: Prediction


@dataclass
class Load(LoadPoint):
    """One replica of the machine in `request` under the whole rate, and how many of them it takes."""

    summary: str  # the decision, in a few sentences
    max_request_rate: Range | None
    max_ttft_ms: float | None
    min_decode_tps: float | None  # lower than the default where that is out of reach; null with no decode
    replicas: int | None
    cost_per_million_tokens: float | None
    deployment: Deployment  # of the machine in `request`
    options: list[Deployment]  # sizes and a lighter quant, or devices at their best size; cheapest first
    compared: Literal["sizes", "devices"]
    curve: list[LoadPoint]  # one replica, from nearly idle to nearly saturated
    credits: list[str]  # for the rental prices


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
    load: Load | None = None  # with a `request_rate`, as are the next two, which repeat its own
    replicas: int | None = None
    cost_per_million_tokens: float | None = None
