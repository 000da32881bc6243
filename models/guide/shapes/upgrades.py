"""The reader's own machine in a recommendation, and what each upgrade gains over it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tokcast.models.answer import Prediction

UpgradeKind = Literal["ram", "second_card", "replace", "machine"]


@dataclass
class Own:
    """The reader's machine at its best settings. Posting `request` to /predict gives `prediction`."""

    name: str
    request: dict[str, Any]
    prediction: Prediction
    runs: bool
    turn_s: float | None
    tuned: list[str]  # the settings that were changed, in words


@dataclass
class Gain:
    """Speeds after an upgrade over those before it. `turn` is how many times sooner a whole reply ends."""

    decode: float
    prefill: float | None
    turn: float


@dataclass
class Upgrade:
    """One purchase for the reader's machine, or in its place. Posting `request` gives `prediction`."""

    kind: UpgradeKind
    name: str  # "Add a second RTX 3090"
    amount: float | None  # what must be bought, with nothing taken off for selling; null with no price
    estimated: bool  # the amount includes an estimate, for RAM or a power supply
    buys: list[str]  # "a used RTX 3090, $2,030 (2026-11)"
    request: dict[str, Any]
    prediction: Prediction
    turn_s: float
    gain: Gain | None  # null where the reader's machine does not run the model
    why: str
    best: bool = False  # the one to buy; none is, where keeping the machine is the advice
    tuned: list[str] = field(default_factory=list)
    reservations: list[str] = field(default_factory=list)  # why it cannot be the one to buy
    notes: list[str] = field(default_factory=list)
