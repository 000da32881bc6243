"""What a chart holds. `svg/` draws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Kind = Literal["pick", "plain", "muted", "hollow"]


class Estimate(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class Span:
    """An estimate in another unit, or a figure with no interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Span":
        return cls(value, value, value)


@dataclass(frozen=True)
class Axis:
    title: str
    say: Callable[[float], str]  # a figure
    tick: Callable[[float], str]  # a round number
    is_log: bool = False
    ticks: Sequence[float] = ()  # by default, round numbers
    has_zero: bool = True  # bars always need it


@dataclass(frozen=True)
class Rule:
    """A dashed line across the plot, at a target or a limit."""

    at: float
    label: str


@dataclass(frozen=True)
class Mark:
    """A bar, or a named point at `x`. A bar with no estimate shows its `note` alone."""

    name: str
    estimate: Estimate | None
    x: float = 0
    kind: Kind = "plain"
    note: str = ""


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[tuple[float, Estimate]]


@dataclass(frozen=True)
class Bars:
    table: str  # the one whose rows are drawn
    axis: Axis
    marks: Sequence[Mark]
    rule: Rule | None = None
    key: Sequence[tuple[Kind, str]] = ()
    note: str = ""
    headline: str = ""  # where the answer's own is about something else


@dataclass(frozen=True)
class Plot:
    """Lines with their intervals as bands, and named points with theirs as whiskers."""

    table: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    marks: Sequence[Mark] = ()  # the earlier ones get the first choice of room for their names
    y_rule: Rule | None = None
    x_rules: Sequence[Rule] = ()
    key: Sequence[tuple[Kind, str]] = ()
    note: str = ""
    headline: str = ""


Chart = Bars | Plot
