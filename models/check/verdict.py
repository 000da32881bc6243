"""The shape of a check and of its answer."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from tokcast.models.answer import Prediction
from tokcast.models.request import Measured
from tokcast.models.resolve.observed import Observed

Verdict = Literal["plausible", "suspicious", "impossible", "unverifiable"]
FLAGGED: tuple[Verdict, ...] = ("suspicious", "impossible")
CauseCode = Literal[
    "speculative_decoding",
    "batch_total",
    "swapped_metrics",
    "prompt_cache",
    "unit_error",
    "wrong_model_or_quant",
    "wrong_device",
    "cpu_fallback",
    "power_limit",
]


class CheckRequest(Observed):
    """A request plus what the run measured."""

    measured: Measured = Field(description="What the run reported.")


@dataclass
class Cause:
    code: CauseCode
    message: str


@dataclass
class Metric:
    """One measured figure against its prediction. `ratio` is measured over predicted."""

    measured: float
    predicted: float | None
    low: float | None
    high: float | None
    ceiling: float | None
    ratio: float | None
    verdict: Verdict


@dataclass
class CheckResult:
    """`message` says the verdict in a sentence; for `unverifiable` it names what is missing."""

    verdict: Verdict
    message: str
    causes: list[Cause]
    metrics: dict[str, Metric]
    prediction: Prediction | None
