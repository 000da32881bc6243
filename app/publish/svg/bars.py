"""Level bars, each with its name, its figure and its interval."""

import math
from itertools import accumulate

from tokcast.app.publish.charts import Axis, Bars, Estimate, Kind, Mark
from tokcast.app.publish.svg.canvas import LEFT, RIGHT, dashed, element, fitted, line, text, width, wrapped
from tokcast.app.publish.svg.scales import TICK_PX, labelled, scale_of

MOST_BARS = 30
_NAME_PX, _NOTE_PX = 14, 12
_MOST_NAME_WIDTH = 270
_BAR_PX, _LEADING_PX, _ROW_GAP_PX = 14, 2, 10
_FILLS = {"pick": "accent", "plain": "tint", "muted": "rule", "hollow": "paper"}


def bar(kind: Kind, x: float, middle: float, length: float) -> str:
    outline = {"hollow": "warn", "muted": "edge"}.get(kind, "none")
    size = {"x": x, "y": middle - _BAR_PX / 2, "width": max(length, 1), "height": _BAR_PX}
    return element("rect", "", **size, rx=2, fill=_FILLS[kind], stroke=outline)


def whisker(start: float, end: float, middle: float) -> str:
    ends = f"M{start:.1f} {middle - 4:.1f}v8m0 -4H{end:.1f}m0 -4v8"
    return element("path", d=ends, fill="none", stroke="ink", stroke_width=1.2)


def told(axis: Axis, estimate: Estimate) -> str:
    if estimate.high == math.inf:
        return f"{axis.say(estimate.value)} ({axis.say(estimate.low)} or more)"
    interval = f" ({axis.say(estimate.low)} to {axis.say(estimate.high)})"
    return axis.say(estimate.value) + interval * (estimate.low < estimate.high)


def _label(mark: Mark, room: float) -> list[tuple[str, int]]:
    """The lines beside a bar, each with its size."""
    name = wrapped(mark.name, room, _NAME_PX, 2, mark.kind == "pick") or [""]
    note = wrapped(mark.note, room, _NOTE_PX, 2) if mark.estimate else []
    return [*((each, _NAME_PX) for each in name), *((each, _NOTE_PX) for each in note)]


def draw_bars(chart: Bars, top: float) -> tuple[list[str], float]:
    """The elements, and where they end."""
    axis, marks = chart.axis, chart.marks[:MOST_BARS]
    estimates = [mark.estimate for mark in marks if mark.estimate]
    names = [width(mark.name, _NAME_PX, mark.kind == "pick") for mark in marks]
    notes = [width(mark.note, _NOTE_PX) for mark in marks if mark.estimate and mark.note]
    name_room = min(max(names + notes) + 1, _MOST_NAME_WIDTH)
    figure_room = max(width(axis.say(each.value), _NAME_PX, True) for each in estimates)
    start = LEFT + name_room + figure_room + 24
    scale = scale_of(axis, [*(each.high for each in estimates), chart.rule.at if chart.rule else 0])
    labels = [_label(mark, name_room) for mark in marks]
    pitches = [sum(size + _LEADING_PX for _, size in label) + _ROW_GAP_PX for label in labels]
    bottom = top + sum(pitches) + 4

    def x(value: float) -> float:
        return scale.place(value, start, RIGHT)

    drawn = [line(x(tick), top, x(tick), bottom, "rule") for tick in scale.ticks]
    for _, middle, words in labelled(axis, scale, start, RIGHT):
        drawn.append(text(middle, bottom + 16, words, TICK_PX, anchor="middle"))
    drawn.append(text(RIGHT, bottom + 35, axis.title, TICK_PX, anchor="end"))
    for mark, label, pitch, end in zip(marks, labels, pitches, accumulate(pitches), strict=True):
        middle, estimate = top + 2 + end - pitch / 2, mark.estimate
        level = middle - pitch / 2 + _ROW_GAP_PX / 2 - 3
        for words, size in label:
            level, is_name = level + size + _LEADING_PX, size == _NAME_PX
            is_bold = is_name and mark.kind == "pick"
            drawn.append(text(LEFT, level, words, size, "ink" if is_name else "soft", is_bold=is_bold))
        if not estimate:
            note = fitted(mark.note, RIGHT - start - 6, _NOTE_PX)
            drawn.append(text(start + 6, middle + 4, note, _NOTE_PX, has_halo=True))
            continue
        drawn += [
            text(start - 8, middle + 5, axis.say(estimate.value), _NAME_PX, "ink", "end", is_bold=True),
            bar(mark.kind, start, middle, x(estimate.value) - start),
            whisker(x(estimate.low), x(estimate.high), middle) if estimate.low < estimate.high else "",
        ]
    if chart.rule:
        drawn.append(dashed(x(chart.rule.at), top, x(chart.rule.at), bottom))
    return drawn, bottom + 40
