"""Where a value falls along an axis, and which values are marked on it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tokcast.app.publish.charts import Axis
from tokcast.app.publish.svg.canvas import WIDTH, width

TICK_PX = 13
_MOST_STEPS = 7
_LEAST = 1e-9
_LOG_SLACK = 1.15


@dataclass(frozen=True)
class Scale:
    least: float
    most: float
    is_log: bool
    ticks: Sequence[float]

    def place(self, value: float, start: float, end: float) -> float:
        """A value past either end is drawn at that end."""
        value = min(max(value, self.least), self.most)
        if self.is_log:
            return start + (end - start) * math.log(value / self.least) / math.log(self.most / self.least)
        return start + (end - start) * (value - self.least) / (self.most - self.least)


def _linear(axis: Axis, least: float, most: float) -> Scale:
    if axis.ticks:
        return Scale(0, most, False, axis.ticks)
    least = 0 if axis.has_zero else min(least, 0.9 * most)
    rough = (most - least) / _MOST_STEPS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10, 20) if power * times >= rough)
    ticks = [index * step for index in range(math.floor(least / step), math.ceil(most / step - _LEAST) + 1)]
    return Scale(ticks[0], ticks[-1], False, ticks)


def _logarithmic(axis: Axis, least: float, most: float) -> Scale:
    slack = 1.0 if axis.ticks and most > least else _LOG_SLACK
    least, most = least / slack, most * slack
    ratio = most / least
    steps = (1,) if ratio > 300 else (1, 2, 5) if ratio > 8 else (1, 1.5, 2, 3, 4, 5, 6, 8)
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(most)) + 1)
    ticks = axis.ticks or [step * 10.0**power for power in powers for step in steps]
    inside = [tick for tick in ticks if least <= tick <= most]
    return Scale(least, most, True, inside if len(inside) > 1 else [least * slack, most / slack])


def scale_of(axis: Axis, values: Iterable[float]) -> Scale:
    known = [value for value in values if _LEAST < value < math.inf] or [1.0]
    return (_logarithmic if axis.is_log else _linear)(axis, min(known), max(known))


def labelled(axis: Axis, scale: Scale, start: float, end: float) -> Iterator[tuple[float, float, str]]:
    """The ticks of a level axis whose labels have room: each one's place, its label's place, its label."""
    free_from = 0.0
    for tick in scale.ticks:
        at, words = scale.place(tick, start, end), axis.tick(tick)
        half = width(words, TICK_PX) / 2
        middle = min(at, WIDTH - 4 - half)
        if middle - half >= free_from:
            free_from = middle + half + 10
            yield at, middle, words
