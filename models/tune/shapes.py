"""What /tune returns."""

from dataclasses import dataclass
from typing import Any, Literal

from tokcast.models.answer import Duration, Prediction, Speed

Goal = Literal["turn", "decode", "prefill"]
Measure = Literal["turn", "decode", "prefill", "throughput"]  # the last is the whole batch's decode


@dataclass
class Tuned:
    """One set-up. Its waits and speeds are null where it does not fit."""

    request: dict[str, Any]
    prediction: Prediction
    turn_ms: Duration | None
    start_decode_tps: Speed | None  # in an empty context, where the request's is taken as full


@dataclass
class Step:
    """A change, and what it is worth. In `change`, null leaves a field open again."""

    change: dict[str, Any]
    gain: float | None  # the speed of `measure` over that before it; null where nothing ran before
    cost: str
    summary: str
    measure: Measure
    gain_low: float | None  # the gain's 80% interval, on one machine
    gain_high: float | None
    makes_fit: bool  # it runs where it did not, or no longer needs the host's RAM
    lowers_quality: bool  # it takes a smaller quant, or a cache of under 8 bits
    settings: list[str]  # the engine's own names for what changes
    workload: dict[str, int]  # where the gain is for a longer prompt than the request's


@dataclass
class LeftOut:
    """A change that is predicted to be faster, on grounds that are too weak to advise it."""

    change: dict[str, Any]
    reason: str


@dataclass
class Tuning:
    goal: Goal
    summary: str
    gain: float | None  # the product of the steps' gains
    baseline: Tuned
    best: Tuned
    steps: list[Step]  # in order, from `baseline` to `best`
    further: list[Step]  # each goes on from `best`, and is yours to choose
    hints: list[Step]  # each goes on from `baseline`: one change that is worth 20%, or makes it fit
    left_out: list[LeftOut]
    assumptions: list[str]
    warnings: list[str]
