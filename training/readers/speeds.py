"""The speeds in a sentence, and whether each is prefill or decode."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import parse_number
from tokcast.training.readers.mentions import MASK, Mention, masked, names_in
from tokcast.training.readers.prose import RATE_UNIT
from tokcast.training.readers.reading import Run

NUMBER = r"(?<![\w.,])(?:\d{1,3}(?:,\d{3})+(?![\d,])(?:\.\d{1,6})?|\d{1,9}(?:[.,]\d{1,6})?)k?(?![\d]|[.,]\d)"
_PREFILL = (
    r"pp(?: ?\d{2,6}(?![\d.]))??|prefill(?:ing)?|prompt[ -](?:processing|eval(?:uation)?|ingest\w*)"
    r"|prompt|input"
    r"|processing|ingest\w*|read(?:ing)?"
)
_DECODE = (
    r"tg(?: ?\d{2,6}(?![\d.]))??|decod(?:e|es|ing)|(?:text |token )?gen(?:erat(?:ion|ing|es?))?|output"
    r"|eval|out"
    r"|response|writ(?:e|ing)|inference"
)
_LABEL = rf"(?<![a-z])(?:(?P<prefill>{_PREFILL})|{_DECODE})(?![a-z\d])"
_ROUGHLY = r"about|around|roughly|approx\w*\.?|like|only|just|nearly|almost|over|under|maybe|ca\.?|a solid"
_BEFORE = re.compile(
    rf"{_LABEL}(?:[ :=~\u2248(){MASK}*-]|speeds?|rate|throughput|is|was|of|at|runs|sits|hits|gets|{_ROUGHLY}"
    rf"|{RATE_UNIT})*+$",
    re.IGNORECASE,
)
_AFTER = re.compile(rf"(?:[ (]|(?:for|in|on|of|during|when|while|the|at) )*+{_LABEL}", re.IGNORECASE)
_SPEED = re.compile(
    rf"(?:between (?P<least>{NUMBER}) and |(?P<low>{NUMBER})(?:~| ?(?:[-\u2013\u2014]"
    rf"|to) ?))?(?<![a-z])~?(?P<number>{NUMBER})"
    rf"(?: ?(?:\xb1|\+/?-) ?\d[\d.,]{{0,9}})?(?:\+|-?ish| or so)?"
    rf"(?: {{0,9}}+-?(?:(?P<inner>output|input|prompt|generated|gen|pp|tg) )?(?P<unit>{RATE_UNIT})"
    r"| ?(?P<step>(?:m?s|secs?|seconds?) ?(?:/|per) ?tok(?:en)?))?",
    re.IGNORECASE,
)
_PAIR = re.compile(rf"(?P<first>{NUMBER}) ?/ ?(?P<second>{NUMBER})(?: ?{RATE_UNIT})?", re.IGNORECASE)
_PAIR_LABEL = re.compile(
    r"\b(?:(?P<prefill>pp|prefill|prompt)|tg|decode|gen)\d{0,6} ?/ ?(?:pp|prefill|prompt|tg|decode"
    r"|gen\w*)\d{0,6}\b",
    re.IGNORECASE,
)
_STRICT_LABEL = re.compile(rf"pp|tg|prefill|decod|gen|prompt[ -](?:proc|eval)|{RATE_UNIT}", re.IGNORECASE)
_UNIT_BEFORE = re.compile(rf"(?<![a-z]){RATE_UNIT}\)? ?[:=] {{0,40}}~?$", re.IGNORECASE)
_OTHER_UNIT = re.compile(
    r"(?!pp|tg)[a-z%/]| (?:tokens?|toks?|s|secs?|seconds?|ms|min\w*|times|x|w|watts|layers|%)\b", re.I
)
_KIND_OF_PROMPT = re.compile(r"\b(?:an?|my|this|that|short|long|small|big|large|same|simple|empty) $", re.I)
_DECIMAL_COMMA = re.compile(rf"\d,\d\d? ?{RATE_UNIT}", re.IGNORECASE)
_POINT_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}\.\d{3}(?:,\d\d?)?(?!\d)")
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_TEST = re.compile(r"(?:pp|tg) ?(\d+)", re.IGNORECASE)
_FIGURES = ("decode_tps", "decode_total_tps", "prefill_tps", "e2e_total_tps")
_REACH = 60  # characters from a label to its number


class Speed(NamedTuple):
    start: int
    end: int
    low: float
    high: float
    slack: float  # what rounding may have taken
    has_unit: bool
    figure: str | None = None  # `decode_tps` or `prefill_tps`, if a word says which
    tokens: int | None = None  # the 128 of `tg128`

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2


def speeds_in(text: str) -> list[Speed]:
    """Those with a unit, and bare numbers that a word such as `tg` labels. Names must be masked for these."""
    if _DECIMAL_COMMA.search(text):  # the marks swap roles, and every figure keeps its place
        text = _POINT_GROUPED.sub(lambda figure: figure[0].translate(_SWAPPED_MARKS), text)
    if (label := _PAIR_LABEL.search(text)) and (pair := _PAIR.search(text)):
        figures = ("prefill_tps", "decode_tps")[:: 1 if label["prefill"] else -1]
        return [
            _speed(pair, part)._replace(figure=figure)
            for part, figure in zip(("first", "second"), figures, strict=True)
        ]
    matches = [match for match in _SPEED.finditer(text) if _is_speed(text, match)]
    ends = [0, *(match.end() for match in matches)]
    before = [_label_before(text, start, match.start()) for start, match in zip(ends, matches, strict=False)]
    after = [_AFTER.match(text, match.end(), match.end() + _REACH) for match in matches]
    speeds = [_speed(match, "number") for match in matches]
    for index in range(len(matches) - 1):
        trailing, leading = after[index], before[index + 1]
        if trailing and leading and trailing.end() > leading.start():  # one word between two speeds
            if before[index] or after[index + 1]:
                is_later = bool(before[index])
            else:  # prefill is the faster
                is_later = (speeds[index + 1].value > speeds[index].value) == bool(leading["prefill"])
            after[index], before[index + 1] = (None, leading) if is_later else (trailing, None)
    labels = (leading or trailing for leading, trailing in zip(before, after, strict=True))
    return list(map(_labelled, speeds, matches, labels))


def _is_speed(text: str, match: re.Match[str]) -> bool:
    start = max(0, match.start() - _REACH)
    if match["unit"] or match["step"] or _UNIT_BEFORE.search(text, start, match.start()):
        return True
    before = _label_before(text, start, match.start())
    label = before or _AFTER.match(text, match.end(), match.end() + _REACH)
    if not (label and _STRICT_LABEL.search(label[0])) or _OTHER_UNIT.match(text, match.end()):
        return False
    is_size = match[0].isdigit() and int(match[0]) >= 128 and int(match[0]).bit_count() == 1
    return not is_size  # the 512 of "pp 512"


def _label_before(text: str, start: int, end: int) -> re.Match[str] | None:
    label = _BEFORE.search(text, max(start, end - _REACH), end)
    if label and label[0].lower().startswith(("prompt", "input")) and not _STRICT_LABEL.match(label[0]):
        is_noun = _KIND_OF_PROMPT.search(text, max(0, label.start() - 10), label.start())
        return None if is_noun else label  # "with a short prompt, 45 t/s"
    return label


def _speed(match: re.Match[str], group: str) -> Speed:
    groups, digits = match.groupdict(), match[group].lower()
    high = _number(digits)
    first = groups.get("low") or groups.get("least")
    low = _number(first) * (1000 if digits.endswith("k") and _number(first) < 100 else 1) if first else high
    if groups.get("step"):
        per_s = 1000 if groups["step"].lower().startswith("ms") else 1
        low, high = (per_s / each if each else 0 for each in (high, low))
    decimals = len(re.sub(r"^\d*[.,]?|^.*\.|\D", "", digits)) if high % 1 else 0
    span = match.span() if group == "number" else match.span(group)
    return Speed(
        *span,
        low,
        high,
        0.01 * high if "~" in match[0] else 10.0**-decimals / 2,
        bool(groups.get("unit") or groups.get("step")),
    )


def _number(digits: str) -> float:
    try:
        return parse_number("", digits, {"k": 1000.0}) or 0.0
    except InputError:
        return 0.0


def _labelled(speed: Speed, match: re.Match[str], label: re.Match[str] | None) -> Speed:
    if inner := match["inner"]:
        return speed._replace(
            figure="prefill_tps" if inner.lower() in ("input", "prompt", "pp") else "decode_tps"
        )
    if label is None:
        return speed
    test = _TEST.search(label[0])
    figure = "prefill_tps" if label["prefill"] else "decode_tps"
    return speed._replace(figure=figure, tokens=int(test[1]) if test else None)


def repeated_runs(sentence: str, runs: Sequence[Run]) -> list[Run]:
    """The runs whose figures a sentence only repeats. None, if it has a speed or a name that they lack."""
    names: list[Mention] = names_in(sentence)
    repeated: list[Run] = []
    for speed in speeds_in(masked(sentence, names)):
        same = (run for run in runs if any(_is_same(speed, run.stated.get(figure)) for figure in _FIGURES))
        if (run := next((run for run in same if all(_agrees(name, run) for name in names)), None)) is None:
            return []
        repeated.append(run)
    return repeated


def _is_same(speed: Speed, figure: float | None) -> bool:
    return figure is not None and speed.low == speed.high and abs(speed.high - figure) <= 1.001 * speed.slack


def _agrees(name: Mention, run: Run) -> bool:
    """The numbers in a name tell products apart, however the rest is spelled."""
    known = str((run.defaults | run.stated).get(name.kind, "")).lower()
    numbers = re.findall(r"\d{3,}(?!\d| ?g)|[\d.]+b\b|(?<=\bm)\d", str(name.value).lower())
    return name.kind == "quant" or not known or all(number in known for number in numbers)
