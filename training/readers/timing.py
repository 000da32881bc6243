"""Compares a printed rate with the count and the time beside it, allowing for the digits that were shown."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from tokcast.training.readers.fields import RATE_UNITS, Fields
from tokcast.training.readers.reading import Run

_MANTISSA = re.compile(r"\d(?:[.,' _]?\d){0,40}")
_CLOCK_SHARE = 0.01  # a tool may read its clock once for the time, and again for the rate
_FIGURES = (1e-9, 1e15)  # what a measured figure may be
_TOTALS = {"decode_tps": "decode_total_tps"}


class Printed(NamedTuple):
    """A number that stands for any value within `slack` of it."""

    value: float
    slack: float = 0.0

    def widened(self, slack: float | None) -> "Printed":
        return Printed(self.value, self.slack + abs(slack or 0))

    def times(self, factor: float) -> "Printed":
        return Printed(self.value * factor, self.slack * factor)

    def minus(self, other: "Printed | None") -> "Printed":
        return Printed(self.value - other.value, self.slack + other.slack) if other else self

    def inverse(self, amount: float) -> "Printed":
        """`amount` over this: the time of some tokens at a rate, or the rate at a time for each."""
        return Printed(amount / self.value, amount / (self.value - self.slack) - amount / self.value)


def printed(
    row: Fields, name: str, scale: float = 1, units: Mapping[str, float] | None = None
) -> Printed | None:
    """A positive number, give or take half of its last digit. `scale` applies where it has no unit."""
    value = row.number(name, units, scale)
    digits = _MANTISSA.search(str(row.values.get(name))[:80])
    if not value or value < 0 or not digits:
        return None
    return Printed(value, value / max(1, int(re.sub(r"\D", "", digits[0]))) / 2)


def printed_rate(row: Fields, name: str) -> Printed | None:
    return printed(row, name, units=RATE_UNITS)


def agrees(rate: Printed, tokens: float, time_s: Printed, lag: int = 1) -> bool:
    """Tools differ on whether the `lag` first tokens count, since they come with the prompt."""
    shortest_s, longest_s = time_s.value - time_s.slack, time_s.value + time_s.slack
    least = (tokens - lag) / longest_s - rate.slack if longest_s > 0 else math.inf
    most = tokens / shortest_s + rate.slack if shortest_s > 0 else math.inf
    return least * (1 - _CLOCK_SHARE) <= rate.value <= most * (1 + _CLOCK_SHARE)


def compare(
    run: Run, figure: str, rate: Printed | None, tokens: float | None, time_s: Printed | None, lag: int = 1
) -> bool:
    """Whether a rate disagrees with `tokens` over `time_s`. If so, the run keeps what `figure` should be.

    The figure may be a multiple of the rate.
    """
    stated = run.stated.get(figure)
    if not (stated and rate and time_s and tokens and tokens > 0 and time_s.value > 0):
        return False
    if agrees(rate, tokens, time_s, lag):
        return False
    factor = tokens / time_s.value / rate.value
    figures = {
        name: min(max(float(f"{run.stated[name] * factor:.6g}"), _FIGURES[0]), _FIGURES[1])
        for name in (figure, _TOTALS.get(figure))
        if name and run.stated.get(name)
    }
    run.keep(recomputed=run.details.get("recomputed", {}) | figures)
    return True


def state_rate(
    run: Run, figure: str, rate: Printed | None, tokens: float | None, time_s: Printed | None
) -> None:
    """State the printed rate, or else the count over the time. One token is no rate: it is a pass's cost."""
    if tokens is not None and tokens <= 1:
        return
    if rate:
        run.set(**{figure: rate.value})
        compare(run, figure, rate, tokens, time_s)
    elif tokens and time_s:
        run.set(**{figure: tokens / time_s.value})


def withdraw(run: Run, figure: str) -> float | None:
    """Take back a figure that turned out not to mean what it seemed to."""
    run.details.get("recomputed", {}).pop(figure, None)
    value: float | None = run.stated.pop(figure, None)
    return value
