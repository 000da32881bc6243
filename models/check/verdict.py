"""The shape of a check and of its answer."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from tokcast.models.answer import Prediction
from tokcast.models.request import ReportedRun
from tokcast.models.resolve.observed import Observed

Verdict = Literal["plausible", "suspicious", "impossible", "unverifiable"]
FLAGGED: tuple[Verdict, ...] = ("suspicious", "impossible")
Pace = Literal["slow", "normal", "fast"]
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
    "slow_ram",
    "threads",
    "numa",
    "shared_memory",
    "host_cache",
    "eager_mode",
    "old_build",
    "swap",
    "prefill_settings",
    "long_context",
    "tuned",
    "edited_figure",
]


class CheckRequest(ReportedRun, Observed):
    """A request plus what the run measured."""


@dataclass
class Cause:
    """`message` asks whether it happened. `fix` says what to look at, and what to change."""

    code: CauseCode
    message: str
    fix: str = ""


@dataclass
class Metric:
    """One measured figure against its prediction. `ratio` is measured over predicted, and `percentile` is
    the share of like machines that are slower, from 0 to 100."""

    measured: float
    predicted: float | None
    low: float | None
    high: float | None
    ceiling: float | None
    ratio: float | None
    verdict: Verdict
    percentile: float | None = None


@dataclass
class CheckResult:
    """`message` says the verdict in a sentence; for `unverifiable` it names what is missing.

    `standing` says in words whether the speed is normal, and `pace` in one word. `reservations` say why a
    `plausible` verdict proves little.
    """

    verdict: Verdict
    message: str
    causes: list[Cause]
    metrics: dict[str, Metric]
    prediction: Prediction | None
    _: KW_ONLY  # so that a subclass's fields keep their positions
    standing: str | None = None
    pace: Pace | None = None
    reservations: list[str] = field(default_factory=list)
    external_id: str | None = None
