"""Typed access to a JSON object or a table row, however its numbers and dates are spelled."""

import datetime
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.sniffing import GROUPED, DecimalMark, mark_of, read_date, shown_mark
from tokcast.training.readers.text import clean, quoted

_BLANK = {"", "n/a", "na", "-", "--", "\u2013", "\u2014", "?", "null", "no data", "unknown"}
_TRUE = {"1", "1.0", "true", "yes", "y", "on", "enabled", "x", "\u2713", "\u2714", "\u2705"}
_FALSE = {"0", "0.0", "false", "no", "n", "off", "disabled", "none", "\u2717", "\u274c"}
_MAX_NUMBER_CHARS = 80
# Windows consoles garble this sign in several ways, but not into a dash, an arrow or a times sign.
_PLUS_MINUS = r"\+/?-|[^\x00-\x7f\xd7\u2010-\u2015\u2190-\u21ff\u2794-\u27ff\u301c]{1,3}|\?{1,2}"
# A number, its unit, and a deviation.
_NUMBER = re.compile(
    r"~? ?(?P<digits>[-+]?[.,]?\d(?:[.,]?\d|[ '_]\d{3}(?!\d))*+\.?)(?P<exponent>e[-+]?\d{1,3})?"
    rf" ?(?P<unit>[a-z][a-z/ ]*+)?(?:(?:{_PLUS_MINUS}) ?(?P<deviation>\d[\d.,]*+)[a-z/ ]*+)?"
)
# A whole day, before any time of day.
_DAY = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|20\d{6}(?!\d)|\d\d?([-/.])\d\d?\1\d{4}"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}$|[A-Za-z]{3,9} \d\d?, \d{4}$"
)

RATE_UNITS = dict.fromkeys(
    ("t/s", "tok/s", "toks/s", "tk/s", "tps", "token/s", "tokens/s", "tok/sec", "tokens/sec"), 1.0
) | {"t/sec": 1.0, "toks/sec": 1.0, "tokens per second": 1.0, "tokens per sec": 1.0, "k": 1000.0}
RATE_UNITS |= {"k t/s": 1000.0, "k tok/s": 1000.0}
MS_UNITS = {"ms": 1.0, "s": 1e3, "sec": 1e3, "secs": 1e3, "seconds": 1e3, "us": 1e-3, "ns": 1e-6}
# Cards are sold, and their use is shown, in binary units whatever the label.
GIB_UNITS = {"gb": 1.0, "gib": 1.0, "g": 1.0, "mb": 1 / 1024, "mib": 1 / 1024}
BYTE_UNITS = {"gib": 2.0**30, "mib": 2.0**20, "gb": 1e9, "mb": 1e6}
BILLION_UNITS = {"b": 1.0, "m": 1e-3}
TOKEN_UNITS = {"k": 1024.0, "tokens": 1.0, "tok": 1.0}


def parse_number(
    name: str,
    value: object,
    units: Mapping[str, float] | None = None,
    mark: DecimalMark = ".",
    scale: float = 1,
) -> float | None:
    """A finite number, or None for a blank. `scale` applies where the value carries none of `units`."""
    if value is None:
        return None
    number = math.nan
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        number = value * scale
    elif isinstance(value, str):
        text = _folded(value)
        if text in _BLANK or text == "none":
            return None
        match = _NUMBER.fullmatch(text) if len(text) <= _MAX_NUMBER_CHARS else None
        if match:
            unit = (match["unit"] or "").strip()
            factor = (units or {}).get(unit, math.nan) if unit else scale
            number = _digits(name, match["digits"], match["exponent"] or "", mark) * factor
    if not math.isfinite(number):
        raise InputError(name, f"{quoted(value)} is not a number that this field can hold.")
    return float(number)


def _folded(text: str) -> str:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return " ".join(text.lower().split()).strip("*`")


def _digits(name: str, digits: str, exponent: str, mark: DecimalMark) -> float:
    digits = digits.replace(" ", "").replace("'", "").replace("_", "")
    shown = "." if exponent and "," not in digits else mark_of(digits)
    if shown is None and GROUPED.fullmatch(digits):
        if mark == "?":
            problem = f'"{digits}" may hold a thousands separator or a decimal mark.'
            raise InputError(name, f"{problem} Write it without grouping.")
        shown = mark
    whole, _, fraction = digits.partition(shown or ".")
    if not whole.lstrip("+-").isdigit() and whole.strip("+-") and not GROUPED.fullmatch(whole):
        return math.nan
    try:
        return float(f"{whole.replace(',', '').replace('.', '')}.{fraction}{exponent}")
    except ValueError:
        return math.nan


def decimal_mark(cells: Iterable[str], otherwise: DecimalMark) -> DecimalMark:
    """The decimal mark that a table's numbers show."""
    matches = (_NUMBER.fullmatch(_folded(cell)) for cell in cells if len(cell) <= _MAX_NUMBER_CHARS)
    return shown_mark((match["digits"] for match in matches if match), otherwise)


def parse_date(value: object) -> datetime.date | None:
    """The day of a timestamp, in UTC. None where it is unreadable, or day and month could be swapped."""
    text = clean(str(value))[:40]
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]{5,18}[-+]\d\d:?\d\d", text):
            return datetime.datetime.fromisoformat(text).astimezone(datetime.UTC).date()
        if match := re.fullmatch(r"(\d{10})(?:\d{3})?(?:\.\d+)?", text):
            return datetime.datetime.fromtimestamp(int(match[1]), datetime.UTC).date()
        if re.fullmatch(r"[45]\d{4}(?:\.\d+)?", text):  # a spreadsheet's serial number
            return datetime.date(1899, 12, 30) + datetime.timedelta(int(text[:5]))
        return datetime.date.fromisoformat(read_date(match[0])) if (match := _DAY.match(text)) else None
    except (ValueError, OverflowError):
        return None


class Located(dict[str, Any]):
    """A JSON object that knows the line on which it starts."""

    line: int


class Fields:
    """Each getter gives None for a missing or blank value, and raises `InputError` for a wrong one."""

    def __init__(self, values: Mapping[str, Any], line: int, mark: DecimalMark = ".") -> None:
        self.values = values
        self.line = values.line if isinstance(values, Located) else line
        self.mark: DecimalMark = mark

    def __contains__(self, name: str) -> bool:
        return name in self.values

    @property
    def payload(self) -> str:
        return json.dumps(self.values, separators=(",", ":"))

    @property
    def lines(self) -> Sequence[int]:
        """Those that it stands on."""
        return (self.line,)

    @property
    def header_lines(self) -> Sequence[int]:
        return ()

    def check(self) -> None:
        """Raise if the row is malformed as a whole."""

    def number(self, name: str, units: Mapping[str, float] | None = None, scale: float = 1) -> float | None:
        return parse_number(name, self.values.get(name), units, self.mark, scale)

    def positive(self, name: str) -> float | None:
        """Tools write 0 for a figure that they did not measure."""
        return self.number(name) or None

    def count(self, name: str, units: Mapping[str, float] | None = None) -> int | None:
        """A whole number. A mean of counts is rounded."""
        number = parse_number(name, self.values.get(name), units, "." if self.mark == "?" else self.mark)
        return None if number is None else round(number)

    def deviation(self, name: str) -> float | None:
        """The second half of `mean ± deviation`."""
        match = _NUMBER.fullmatch(_folded(str(self.values.get(name))[:_MAX_NUMBER_CHARS]))
        return parse_number(name, match["deviation"], mark=self.mark) if match else None

    def text(self, name: str) -> str | None:
        value = self.values.get(name)
        if isinstance(value, dict | list):
            raise InputError(name, "This should be text.")
        text = "" if value is None else clean(str(value))
        return None if text.lower() in _BLANK else text

    def flag(self, name: str) -> bool | None:
        """On or off. `auto`, which llama.cpp also writes as -1, is None."""
        text = (self.text(name) or "auto").lower()
        if text in _TRUE or text in _FALSE:
            return text in _TRUE
        if text in ("auto", "-1", "-1.0"):
            return None
        raise InputError(name, f"{quoted(text)} is neither yes nor no.")

    def date(self, name: str) -> datetime.date | None:
        return parse_date(self.values.get(name))

    def array(self, name: str) -> list[Any]:
        value = self.values.get(name)
        return value if isinstance(value, list) else []

    def numbers(self, name: str) -> list[float | None]:
        return [parse_number(name, item) for item in self.array(name)]

    def child(self, name: str) -> "Fields":
        value = self.values.get(name)
        return Fields(value if isinstance(value, dict) else {}, self.line)

    def children(self, name: str) -> list["Fields"]:
        """A list's objects. Any other item becomes an object without figures, so that it gets reported."""
        return [
            Fields(item if isinstance(item, dict) else {"": item}, self.line) for item in self.array(name)
        ]

    def any_child_has(self, name: str, key: str) -> bool:
        return any(isinstance(item, dict) and key in item for item in self.array(name))

    def pick(self, *names: str) -> dict[str, Any]:
        """Some values as they are, for a measurement's details."""
        return {name: self.values.get(name) for name in names}
