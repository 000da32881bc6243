"""A chart as an image that stands alone: the question, the answer, the drawing, its key and the credits.

It is written directly, because a plotting library takes longer than the answer does.
"""

from collections.abc import Callable, Iterator

from tokcast.app.publish.charts import Bars, Chart, Kind
from tokcast.app.publish.page import Page
from tokcast.app.publish.svg import canvas
from tokcast.app.publish.svg.bars import MOST_BARS, bar, draw_bars, told, whisker
from tokcast.app.publish.svg.canvas import LEFT, RIGHT, WIDTH, dashed, element, line, said, text
from tokcast.app.publish.svg.plot import BAND_OPACITY, LINE_COLOURS, MOST_POINTS, dot, draw_plot
from tokcast.app.publish.words import clipped, one_line

_Swatch = Callable[[float, float], str]  # draws a sample from this left edge, about this middle

_NAMESPACE = "http://www.w3.org/2000/svg"
_KEY_PX = 12.5
_SWATCH_PX = 20
_MOST_WARNINGS = 3
_MOST_TOLD = 30
_MOST_TOLD_CHARS = 120
_INTERVAL = "80% of runs"


class _Sheet:
    """Elements from the top down."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.bottom = 14.0

    def paragraph(self, words: str, size: float, fill: str, most_lines: int, is_bold: bool = False) -> None:
        lines = canvas.wrapped(words, RIGHT - LEFT, size, most_lines, is_bold)
        for each in lines:
            self.bottom += size * 1.35
            self.parts.append(text(LEFT, self.bottom, each, size, fill, is_bold=is_bold))
        self.bottom += 5 * bool(lines)

    def key(self, entries: list[tuple[_Swatch, str]]) -> None:
        left = float(RIGHT)
        for swatch, label in entries:
            label = canvas.fitted(label, RIGHT - LEFT - _SWATCH_PX - 6, _KEY_PX)
            long = _SWATCH_PX + 6 + canvas.width(label, _KEY_PX)
            if left + long > RIGHT:
                left, self.bottom = LEFT, self.bottom + 20
            self.parts += [
                swatch(left, self.bottom - 4),
                text(left + _SWATCH_PX + 6, self.bottom, label, _KEY_PX),
            ]
            left += long + 18
        self.bottom += 6


def _curve_swatch(colour: str) -> _Swatch:
    def swatch(x: float, y: float) -> str:
        band = element("rect", x=x, y=y - 6, width=_SWATCH_PX, height=12, fill=colour, opacity=BAND_OPACITY)
        return band + line(x, y, x + _SWATCH_PX, y, colour, stroke_width=2)

    return swatch


def _mark_swatch(kind: Kind, is_bar: bool) -> _Swatch:
    return lambda x, y: bar(kind, x, y, _SWATCH_PX) if is_bar else dot(kind, x + _SWATCH_PX / 2, y)


def _key(chart: Chart) -> Iterator[tuple[_Swatch, str]]:
    is_bars = isinstance(chart, Bars)
    marks = [mark for mark in chart.marks[: MOST_BARS if is_bars else MOST_POINTS] if mark.estimate]
    for kind, label in chart.key:
        if any(mark.kind == kind for mark in marks):
            yield _mark_swatch(kind, is_bars), label
    has_interval = any(mark.estimate and mark.estimate.low < mark.estimate.high for mark in marks)
    if isinstance(chart, Bars):
        if has_interval:
            yield lambda x, y: whisker(x, x + _SWATCH_PX, y), _INTERVAL
    elif chart.lines:
        for curve, colour in zip(chart.lines, LINE_COLOURS, strict=False):
            yield _curve_swatch(colour), curve.name
    elif has_interval:
        yield lambda x, y: line(x + 10, y - 7, x + 10, y + 7, "tint", stroke_width=2), _INTERVAL
    if rule := chart.rule if isinstance(chart, Bars) else chart.y_rule:
        yield lambda x, y: dashed(x, y, x + _SWATCH_PX, y), rule.label


def _in_words(chart: Chart) -> str:
    """The figures, for a reader who cannot see the drawing."""
    if isinstance(chart, Bars):
        title = chart.axis.title
        items = [
            f"{mark.name}{f' ({mark.note})' * bool(mark.note)}: {told(chart.axis, mark.estimate)}"
            if mark.estimate
            else f"{mark.name}: {mark.note}"
            for mark in chart.marks[:_MOST_TOLD]
        ]
    else:
        title = f"{chart.y.title}, against {chart.x.title[:1].lower()}{chart.x.title[1:]}"
        named = [
            (f"{curve.name}, " * (len(chart.lines) > 1), *p) for curve in chart.lines for p in curve.points
        ]
        named = named or [(f"{m.name}, ", m.x, m.estimate) for m in chart.marks if m.estimate]
        items = [f"{name}{chart.x.say(at)}: {told(chart.y, each)}" for name, at, each in named[:_MOST_TOLD]]
    return f"{title}. {'; '.join(clipped(one_line(item), _MOST_TOLD_CHARS) for item in items)}."


def _is_empty(chart: Chart) -> bool:
    if isinstance(chart, Bars):
        return not any(mark.estimate for mark in chart.marks[:MOST_BARS])
    return not any(mark.estimate for mark in chart.marks) and not any(curve.points for curve in chart.lines)


def svg(page: Page, chart: Chart) -> str:
    """With nothing to draw, the image still has the answer."""
    sheet, description = _Sheet(), [page.headline, *page.warnings[:_MOST_WARNINGS]]
    sheet.paragraph(page.title, 17, "ink", 3, is_bold=True)
    sheet.paragraph(page.headline, 14, "ink", 7)
    for warning in page.warnings[:_MOST_WARNINGS]:
        sheet.paragraph(f"Warning: {warning}", 13, "warn", 3)
    if (more := len(page.warnings) - _MOST_WARNINGS) > 0:
        sheet.paragraph(f"The table has {more:,} more warning{'s' * (more > 1)}.", 13, "warn", 1)
    if not _is_empty(chart):
        top = sheet.bottom + 12
        drawn, sheet.bottom = draw_bars(chart, top) if isinstance(chart, Bars) else draw_plot(chart, top)
        sheet.parts += drawn
        sheet.key(list(_key(chart)))
        most = MOST_BARS if isinstance(chart, Bars) else MOST_POINTS
        cut = f"The first {most} of {len(chart.marks):,} are drawn. " * (len(chart.marks) > most)
        sheet.paragraph(f"{cut}{chart.note} {page.workload}", _KEY_PX, "soft", 5)
        description.append(_in_words(chart))
    sheet.parts.append(line(LEFT, sheet.bottom + 6, RIGHT, sheet.bottom + 6, "rule"))
    sheet.bottom += 9
    sheet.paragraph(" ".join(page.credits), 11, "soft", 14)
    height = round(sheet.bottom + 12)
    paper = element(
        "rect", x=0.5, y=0.5, width=WIDTH - 1, height=height - 1, rx=6, fill="paper", stroke="rule"
    )
    parts = [
        said("title", page.title),
        said("desc", " ".join(description)),
        canvas.STYLE,
        paper,
        *sheet.parts,
    ]
    inside = "\n".join(["", *filter(None, parts), ""])
    box = f"0 0 {WIDTH} {height}"
    frame: dict[str, str | float] = {"xmlns": _NAMESPACE, "width": WIDTH, "height": height, "viewBox": box}
    return element("svg", inside, **frame, role="img", font_family=canvas.FONT) + "\n"
