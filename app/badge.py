"""A prediction as a small SVG image, for Markdown."""

import math
import re
import unicodedata
from dataclasses import dataclass
from html import escape

from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.models.answer import Prediction
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.request import Request

# White text has a contrast of at least 4.5 on each.
_INK, _TEAL, _AMBER, _RED, _GREY = "#33373b", "#0a6a66", "#935200", "#ab2619", "#666b70"
_MOST_CHARS = 120
_PADDING_PX = 7
_ROW_PX = 20
_MOST_WIDTH_PX = 320  # a README's column on a phone: a wider image is shrunk, and its text with it
_VENDOR = re.compile(r"\b(?:NVIDIA|GeForce|AMD|Apple|Intel) ")


@dataclass(frozen=True)
class Badge:
    label: str
    message: str
    colour: str
    note: str = ""  # follows the text in the image's title, which has no limit of width

    def svg(self) -> str:
        """The label stands beside the message where both fit a phone, and otherwise above it."""
        label, message = _printable(self.label), _printable(self.message)
        title = escape(f"{label}: {message}" + f". {_one_line(self.note)}" * bool(self.note))
        left, right = _box_px(label), _box_px(message)
        if left + right <= _MOST_WIDTH_PX:
            width, height = left + right, _ROW_PX
            dark = f"M3 0H{left}V{height}H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3z"
            texts = [_text(label, 0, 0), _text(message, left, 0)]
        else:
            above = _wrapped(label)
            lines = above + _wrapped(message)
            width, height = max(map(_box_px, lines)), _ROW_PX * len(lines)
            dark = f"M3 0H{width - 3}a3 3 0 0 1 3 3V{_ROW_PX * len(above)}H0V3a3 3 0 0 1 3-3z"
            texts = [_text(line, 0, row) for row, line in enumerate(lines)]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
            f'viewBox="0 0 {width} {height}" aria-label="{title}"><title>{title}</title>'
            f'<rect width="{width}" height="{height}" rx="3" fill="{self.colour}"/>'
            f'<path d="{dark}" fill="{_INK}"/>'
            '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
            f"{''.join(texts)}</g></svg>"
        )


def _box_px(text: str) -> int:
    return _width_px(text) + 2 * _PADDING_PX


def _wrapped(text: str) -> list[str]:
    """Lines break between a label's parts if they can, else between words, else anywhere."""
    if _box_px(text) <= _MOST_WIDTH_PX:
        return [text]
    room = next(end for end in range(len(text)) if _box_px(text[: end + 1]) > _MOST_WIDTH_PX)
    for mark in (" · ", " "):
        if (at := text.rfind(mark, 0, room + len(mark))) > 0:
            return [text[:at], *_wrapped(text[at + len(mark) :])]
    return [text[:room], *_wrapped(text[room:])]


def _text(text: str, x: int, row: int) -> str:
    # textLength makes the text fill its box in whichever font the reader has.
    fitted = f'textLength="{_width_px(text)}" lengthAdjust="spacingAndGlyphs"'
    return f'<text x="{x + _PADDING_PX}" y="{row * _ROW_PX + 14}" {fitted}>{escape(text)}</text>'


def _one_line(text: str) -> str:
    """XML cannot hold most control characters, even escaped."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _printable(text: str) -> str:
    text = _one_line(text)
    return text if len(text) <= _MOST_CHARS else f"{text[: _MOST_CHARS - 1]}…"


def _width_px(text: str) -> int:
    """Roughly, in 11 px Verdana."""

    def width(character: str) -> float:
        if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
            return 10.5
        if character in " .,:;'!|·iljI":
            return 3.6
        if character in 'ftr()[]/-"':
            return 4.7
        return 7.5 if character.isupper() else 6.7

    return round(sum(map(width, text)))


def _rate(tps: float) -> str:
    """The page's rounding: 4.2, 42, 423, 4,230."""
    return f"{float(f'{tps:.{2 if tps < 99.5 else 3}g}'):,.10g}"


def prediction_badge(prediction: Prediction, request: Request) -> Badge:
    resolved, fit, speed = prediction.resolved, prediction.fit, prediction.decode_tps
    device = _VENDOR.sub("", resolved.device_name)
    if resolved.device_count > 1 and " + " not in resolved.device:  # a mixed rig's name lists every device
        device = f"{resolved.device_count}x {device}"
    is_ram = resolved.ram_bandwidth_gbs is None or resolved.backend == "cpu"
    if is_ram and resolved.device_memory_gb and " + " not in resolved.device:  # sold in several sizes
        device += f" {resolved.device_memory_gb:g} GB"
    parts = [model_and_quant(resolved), device]
    if request.context:
        thousands, rest = divmod(resolved.context, 1024)
        parts.append(f"{resolved.context:,} tokens" if rest else f"{thousands}k")
    label = " · ".join(parts)
    taken = f"Taken as {resolved.machine or device}."
    said = dict.fromkeys([taken, shared_shape(resolved), fit.reason, *prediction.warnings])
    note = " ".join(filter(None, said))
    if fit.reason:
        return Badge(label, f"{resolved.engine} cannot run here", _RED, note)
    if speed is None:
        return Badge(label, "does not fit", _RED, note)
    if prediction.own_runs and prediction.own_runs.used:
        label += " · own runs"
    each = f" each of {resolved.batch:g}" if resolved.batch > 1 else ""
    message = f"~{_rate(speed.value)} tok/s{each} ({_rate(speed.low)}\N{EN DASH}{_rate(speed.high)})"
    if fit.verdict == "overflow":
        return Badge(label, f"overflows; {message} if it fitted", _RED, note)
    if fit.verdict == "offload":
        message += f" with {math.ceil(fit.host_gib):,} GiB in RAM"
    elif fit.verdict == "tight":
        message += ", tight fit"
    elif count := len(prediction.warnings):
        message += f", {count} warning{'s' * (count > 1)}"
    else:
        return Badge(label, message, _TEAL, note)
    return Badge(label, message, _AMBER, note)


def error_badge(error: InputError, request: Request | None) -> Badge:
    problem = error.problems[0]
    if isinstance(error, UnknownNameError) and request is not None:
        name = getattr(request, problem.field, None)
        message = f"unknown {problem.field}: {name}" if name else f"no {problem.field} given"
        return Badge("tokcast", message, _GREY)
    return Badge("tokcast", str(problem), _GREY)
