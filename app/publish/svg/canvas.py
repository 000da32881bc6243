"""SVG elements, their colours on light and dark, and the width of text."""

import unicodedata
from html import escape

from tokcast.app.publish.words import one_line

WIDTH = 640  # an article's column
LEFT, RIGHT = 20, WIDTH - 20
FONT = "Helvetica,Arial,'Liberation Sans',sans-serif"  # these share their widths

# The page's colours. The light ones are attributes, so that an editor which drops styles keeps them.
COLOURS = {
    "paper": ("#fffefb", "#17191b"),
    "rule": ("#e2ddd1", "#34383c"),
    "edge": ("#8f8a7e", "#777e85"),
    "ink": ("#1d1c19", "#eceae5"),
    "soft": ("#605c53", "#a9aba9"),
    "accent": ("#0a6a66", "#5fd0c3"),
    "tint": ("#8fbfba", "#376f6a"),
    "warn": ("#8a4c00", "#f0bc6b"),
    "violet": ("#7f62b3", "#b39ce0"),
}
_PAINTS = ("fill", "stroke")
_RULES = "".join(
    f".tokcast-{paint}-{name}{{{paint}:{dark}}}" for name, (_, dark) in COLOURS.items() for paint in _PAINTS
)
STYLE = f"<style>@media (prefers-color-scheme:dark){{{_RULES}}}</style>"

# In ems, rounded up from Helvetica's.
_EMS = {
    **dict.fromkeys("abdeghnopqu0123456789$#?_L", 0.56),
    **dict.fromkeys("ckszvxyJ", 0.5),
    **dict.fromkeys(" .,:;!/\\[]|'ftI", 0.28),
    **dict.fromkeys("ijl", 0.23),
    **dict.fromkeys('r()-"*`{}', 0.37),
    **dict.fromkeys("ABEFKPSTVXYZ&+=<>~^", 0.67),
    **dict.fromkeys("CDGHNOQRUw", 0.77),
    **dict.fromkeys("mM%", 0.88),
}
_BOLD_WIDER = 1.09


def _ems(character: str) -> float:
    if character in _EMS:
        return _EMS[character]
    is_narrow = ord(character) < 0x500 and unicodedata.category(character) == "Ll"
    return 0.65 if is_narrow else 1.05


def width(words: str, size: float, is_bold: bool = False) -> float:
    """Of as much as the image could hold."""
    return sum(map(_ems, words[:WIDTH])) * size * (_BOLD_WIDER if is_bold else 1)


def _cut(words: str, room: float, size: float, is_bold: bool) -> int:
    """How many characters fit."""
    left = room / size / (_BOLD_WIDER if is_bold else 1)
    for index, character in enumerate(words):
        if (left := left - _ems(character)) < 0:
            return index
    return len(words)


def fitted(words: str, room: float, size: float, is_bold: bool = False) -> str:
    """One line, with an ellipsis where it is too long."""
    words = one_line(words)
    if _cut(words, room + 0.01, size, is_bold) == len(words):
        return words
    return f"{words[: _cut(words, room - size, size, is_bold)].rstrip()}…"


def wrapped(words: str, room: float, size: float, most_lines: int, is_bold: bool = False) -> list[str]:
    lines: list[str] = []
    rest = one_line(words)
    while rest and len(lines) < most_lines - 1:
        end = max(_cut(rest, room, size, is_bold), 1)
        if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > 0:
            end = space
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return [*lines, fitted(rest, room, size, is_bold)] if rest else lines


def element(tag: str, inside: str = "", **attributes: str | float) -> str:
    """`fill` and `stroke` name colours. `inside` is markup."""
    classes = []
    for paint in _PAINTS:
        if (colour := attributes.get(paint)) in COLOURS:
            attributes[paint] = COLOURS[str(colour)][0]
            classes.append(f"tokcast-{paint}-{colour}")
    if classes:
        attributes["class"] = " ".join(classes)
    written = "".join(
        f' {name.replace("_", "-")}="{escape(value) if isinstance(value, str) else f"{round(value, 2):g}"}"'
        for name, value in attributes.items()
    )
    return f"<{tag}{written}>{inside}</{tag}>" if inside else f"<{tag}{written}/>"


def said(tag: str, words: str) -> str:
    return element(tag, escape(one_line(words), quote=False))


def text(
    x: float,
    y: float,
    words: str,
    size: float,
    fill: str = "soft",
    anchor: str = "",
    is_bold: bool = False,
    has_halo: bool = False,
) -> str:
    """A halo keeps it readable where it crosses a line."""
    more: dict[str, str | float] = {"text_anchor": anchor} if anchor else {}
    if is_bold:
        more["font_weight"] = "bold"
    if has_halo:
        more |= {"stroke": "paper", "stroke_width": 3, "stroke_linejoin": "round", "paint_order": "stroke"}
    inside = escape(one_line(words), quote=False)
    return element("text", inside, x=x, y=y, font_size=size, fill=fill, **more) if inside else ""


def line(x1: float, y1: float, x2: float, y2: float, stroke: str, **more: str | float) -> str:
    return element("line", "", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)


def dashed(x1: float, y1: float, x2: float, y2: float, stroke: str = "ink") -> str:
    return line(x1, y1, x2, y2, stroke, stroke_dasharray="5 4")
