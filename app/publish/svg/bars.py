"""Level bars, each with its name, its figure and its interval."""

from tokcast.app.publish.charts import Axis, Bars, Estimate, Kind
from tokcast.app.publish.svg.canvas import LEFT, RIGHT, dashed, element, fitted, line, text, width
from tokcast.app.publish.svg.scales import TICK_PX, labelled, scale_of

MOST_BARS = 30
_NAME_PX, _NOTE_PX = 14, 12
_MOST_NAME_WIDTH = 290
_BAR_PX = 14
_FILLS = {"pick": "accent", "plain": "tint", "muted": "rule", "hollow": "paper"}


def bar(kind: Kind, x: float, middle: float, length: float) -> str:
    outline = {"hollow": "warn", "muted": "edge"}.get(kind, "none")
    size = {"x": x, "y": middle - _BAR_PX / 2, "width": max(length, 1), "height": _BAR_PX}
    return element("rect", "", **size, rx=2, fill=_FILLS[kind], stroke=outline)


def whisker(start: float, end: float, middle: float) -> str:
    ends = f"M{start:.1f} {middle - 4:.1f}v8m0 -4H{end:.1f}m0 -4v8"
    return element("path", d=ends, fill="none", stroke="ink", stroke_width=1.2)


def told(axis: Axis, estimate: Estimate) -> str:
    interval = f" ({axis.say(estimate.low)} to {axis.say(estimate.high)})"
    return axis.say(estimate.value) + interval * (estimate.low < estimate.high)


def draw_bars(chart: Bars, top: float) -> tuple[list[str], float]:
    """The elements, and where they end."""
    axis, marks = chart.axis, chart.marks[:MOST_BARS]
    estimates = [mark.estimate for mark in marks if mark.estimate]
    names = [width(mark.name, _NAME_PX, mark.kind == "pick") for mark in marks]
    notes = [width(mark.note, _NOTE_PX) for mark in marks if mark.estimate and mark.note]
    name_room = min(max(names + notes), _MOST_NAME_WIDTH)
    figure_room = max(width(axis.say(each.value), _NAME_PX, True) for each in estimates)
    start = LEFT + name_room + figure_room + 24
    scale = scale_of(axis, [*(each.high for each in estimates), chart.rule.at if chart.rule else 0])
    pitch = 38 if notes else 26
    bottom = top + pitch * len(marks) + 4

    def x(value: float) -> float:
        return scale.place(value, start, RIGHT)

    drawn = [line(x(tick), top, x(tick), bottom, "rule") for tick in scale.ticks]
    for _, middle, words in labelled(axis, scale, start, RIGHT):
        drawn.append(text(middle, bottom + 16, words, TICK_PX, anchor="middle"))
    drawn.append(text(RIGHT, bottom + 35, axis.title, TICK_PX, anchor="end"))
    for index, mark in enumerate(marks):
        middle, estimate, is_pick = top + 2 + pitch * (index + 0.5), mark.estimate, mark.kind == "pick"
        name, has_note = fitted(mark.name, name_room, _NAME_PX, is_pick), bool(estimate and mark.note)
        drawn.append(text(LEFT, middle + (-2 if has_note else 5), name, _NAME_PX, "ink", is_bold=is_pick))
        if not estimate:
            note = fitted(mark.note, RIGHT - start - 6, _NOTE_PX)
            drawn.append(text(start + 6, middle + 4, note, _NOTE_PX, has_halo=True))
            continue
        drawn += [
            text(LEFT, middle + 13, fitted(mark.note, name_room, _NOTE_PX), _NOTE_PX),
            text(start - 8, middle + 5, axis.say(estimate.value), _NAME_PX, "ink", "end", is_bold=True),
            bar(mark.kind, start, middle, x(estimate.value) - start),
            whisker(x(estimate.low), x(estimate.high), middle) if estimate.low < estimate.high else "",
        ]
    if chart.rule:
        drawn.append(dashed(x(chart.rule.at), top, x(chart.rule.at), bottom))
    return drawn, bottom + 40
