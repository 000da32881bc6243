"""Curves with their bands, and points with their whiskers and names."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tokcast.app.publish.charts import Kind, Plot
from tokcast.app.publish.svg.canvas import LEFT, RIGHT, dashed, element, fitted, line, text, width
from tokcast.app.publish.svg.scales import TICK_PX, labelled, scale_of

MOST_POINTS = 120
LINE_COLOURS = ("accent", "violet", "warn")
BAND_OPACITY = 0.18
_MOST_NAMES, _MOST_STRAYING = 20, 9
_HEIGHT, _SCATTER_HEIGHT = 260, 330
_NAME_PX = 12.5
_MOST_NAME_WIDTH = 260
_DOTS = {"pick": ("accent", 7), "plain": ("accent", 4.5), "muted": ("edge", 4), "hollow": ("paper", 4.5)}


def dot(kind: Kind, x: float, y: float) -> str:
    fill, radius = _DOTS[kind]
    stroke = {"pick": "ink", "hollow": "warn"}.get(kind, "none")
    return element("circle", cx=x, cy=y, r=radius, fill=fill, stroke=stroke, stroke_width=2)


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def touches(self, other: "_Box") -> bool:
        is_level = self.top < other.bottom and other.top < self.bottom
        return is_level and self.left < other.right and other.left < self.right

    def gap(self, x: float, y: float) -> float:
        return math.hypot(max(self.left - x, x - self.right, 0), max(self.top - y, y - self.bottom, 0))


class _Names:
    """Puts a name beside its point, where it touches nothing and cannot be taken for a neighbour's."""

    def __init__(self, frame: _Box, points: Sequence[tuple[float, float]]) -> None:
        self._frame, self._points = frame, points
        self.taken = [_Box(x - 5, y - 5, x + 5, y + 5) for x, y in points]

    def _is_free(self, box: _Box, x: float, y: float, is_strict: bool) -> bool:
        frame = self._frame
        if (
            box.left < frame.left
            or box.right > frame.right
            or box.top < frame.top
            or box.bottom > frame.bottom
        ):
            return False
        if any(box.touches(other) for other in self.taken):
            return False
        own = box.gap(x, y)
        return not is_strict or all(point == (x, y) or box.gap(*point) > own + 6 for point in self._points)

    def place(self, x: float, y: float, name: str, kind: Kind, may_stray: bool) -> str:
        """With `may_stray` a name that has no room goes further off, with a line to its point."""
        is_pick = kind == "pick"
        name = fitted(name, _MOST_NAME_WIDTH, _NAME_PX, is_pick)
        long, off = width(name, _NAME_PX, is_pick), 11 if is_pick else 8
        after, before, over = x + off, x - off - long, x - long / 2
        near = [(after, 0), (before, 0), (over, -off - 8), (over, off + 8)]
        near += [(left, down) for down in (-13, 13) for left in (after, before)]
        near += [(left, down) for down in (-off - 8, off + 8) for left in (x - 8, x + 8 - long)]
        far = [
            (left, way * step) for step in (30, 46, 62, 78) for way in (-1, 1) for left in (over, x, x - long)
        ]
        for left, down in near + far * may_stray:
            box, is_near = _Box(left, y + down - 7, left + long, y + down + 7), abs(down) < 30
            ends = sorted((y + math.copysign(8, down), y + down - math.copysign(8, down)))
            leader = _Box(x - 2, ends[0], x + 2, ends[1])
            if not self._is_free(box, x, y, is_near) or (
                not is_near and any(map(leader.touches, self.taken))
            ):
                continue
            self.taken.append(_Box(box.left - 8, box.top - 1, box.right + 8, box.bottom + 1))
            fill = "soft" if kind == "muted" else "ink"
            written = text(left, y + down + 4.5, name, _NAME_PX, fill, "", is_pick, has_halo=True)
            if is_near:
                return written
            self.taken.append(leader)
            return line(x, leader.top, x, leader.bottom, "soft") + written
        return ""


def _path(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def draw_plot(chart: Plot, top: float) -> tuple[list[str], float]:
    """The elements, and where they end."""
    marks = [(mark, mark.estimate) for mark in chart.marks[:MOST_POINTS] if mark.estimate]
    known = [*((mark.x, each) for mark, each in marks), *(p for curve in chart.lines for p in curve.points)]
    across = scale_of(chart.x, [*(at for at, _ in known), *(rule.at for rule in chart.x_rules)])
    heights = [end for _, each in known for end in (each.low, each.value, each.high)]
    if math.inf in heights:  # such a band runs off the top, which needs room to show
        heights.append(2 * max(end for end in heights if end < math.inf))
    up = scale_of(chart.y, [*heights, *([chart.y_rule.at] if chart.y_rule else [])])
    left = LEFT + max(width(chart.y.tick(tick), TICK_PX) for tick in up.ticks) + 8
    drawn = [text(LEFT, top + 10, chart.y.title, TICK_PX)]
    top, bottom = top + 28, top + 28 + (_HEIGHT if chart.lines else _SCATTER_HEIGHT)
    start, end = left + 8, RIGHT - 8

    def x(value: float) -> float:
        return across.place(value, start, end)

    def y(value: float) -> float:
        return up.place(value, bottom, top)

    for tick in up.ticks:
        drawn.append(line(left, y(tick), RIGHT, y(tick), "rule"))
        drawn.append(text(left - 7, y(tick) + 4.5, chart.y.tick(tick), TICK_PX, anchor="end"))
    for at, middle, words in labelled(chart.x, across, start, end):
        drawn.append(line(at, bottom, at, bottom + 4, "edge"))
        drawn.append(text(middle, bottom + 19, words, TICK_PX, anchor="middle"))
    drawn.append(line(left, bottom, RIGHT, bottom, "edge"))
    drawn.append(text(RIGHT, bottom + 38, chart.x.title, TICK_PX, anchor="end"))

    places = [(x(mark.x), y(each.value)) for mark, each in marks]
    names = _Names(_Box(left, top - 10, RIGHT + 10, bottom), places)
    for curve, colour in zip(chart.lines, LINE_COLOURS, strict=False):
        middles = [(x(at), y(each.value)) for at, each in curve.points]
        band = [(x(at), y(each.high)) for at, each in curve.points]
        band += [(x(at), y(each.low)) for at, each in reversed(curve.points)]
        drawn.append(element("polygon", points=_path(band), fill=colour, fill_opacity=BAND_OPACITY))
        drawn.append(element("polyline", points=_path(middles), fill="none", stroke=colour, stroke_width=2))
        drawn += [element("circle", cx=cx, cy=cy, r=3, fill=colour) for cx, cy in middles]
        for (x1, y1), (x2, y2) in pairwise(middles):
            steps = max(round(math.hypot(x2 - x1, y2 - y1) / 10), 1)
            along = ((x1 + (x2 - x1) * n / steps, y1 + (y2 - y1) * n / steps) for n in range(steps))
            names.taken += [_Box(px - 1, py - 1, px + 1, py + 1) for px, py in along]
    for (at, _), (mark, each) in zip(places, marks, strict=True):
        has_room = len(marks) <= _MOST_NAMES or mark.kind in ("pick", "plain")
        if each.low < each.high and has_room and not chart.lines:
            drawn.append(line(at, y(each.low), at, y(each.high), "tint", stroke_width=2, opacity=0.75))
    if rule := chart.y_rule:
        drawn.append(dashed(left, y(rule.at), RIGHT, y(rule.at)))
        names.taken.append(_Box(left, y(rule.at) - 0.5, RIGHT, y(rule.at) + 0.5))
    for rule in chart.x_rules:
        at, long = x(rule.at), width(rule.label, _NAME_PX)
        beside = at + 6 if at + 6 + long < RIGHT else at - 6 - long
        boxes = [
            _Box(beside, level - 12, beside + long, level + 3) for level in (bottom - 8, top + 14, top + 32)
        ]
        box = next((each for each in boxes if not any(map(each.touches, names.taken))), boxes[0])
        drawn.append(dashed(at, top, at, bottom, "warn"))
        drawn.append(text(beside, box.bottom - 3, rule.label, _NAME_PX, "warn", has_halo=True))
        names.taken.append(box)
    dots = [(mark, place) for (mark, _), place in zip(marks, places, strict=True)]
    drawn += [dot(mark.kind, *place) for mark, place in reversed(dots)]
    for index, (mark, place) in enumerate(dots[:_MOST_NAMES]):
        may_stray = index < _MOST_STRAYING and mark.kind in ("pick", "plain")
        drawn.append(names.place(*place, mark.name, mark.kind, may_stray))
    return drawn, bottom + 43
