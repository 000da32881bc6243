"""Pasted text as lines, `key: value` fields and records, whatever a forum or a shell has done to it."""

import html
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.work import checkpoint

Record = dict[str, str]

MOST_LINES = 20_000
_MOST_LINE_CHARS = 400  # patterns see no more. Only CSV and JSON have longer lines that matter.
_LINES_BETWEEN_CHECKPOINTS = 256
_ENTITY = re.compile(r"&(?:nbsp|quot|gt|lt|amp|#\d{1,5}|#x\w{1,4});")
_QUOTING = re.compile(
    r"^(?: {0,3}> ?)++|\[/?(?:code|quote|pre)\b[^][]{0,40}\]|</?(?:code|pre|b|strong)>|`++|\*\*", re.I
)
_SPACES = str.maketrans(
    dict.fromkeys("\xa0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u200e\u200f")
    | dict.fromkeys("\u201c\u201d", '"')
    | {"\uff1a": ":", "\u2026": "..."}
)
_JSON_KEY = re.compile(r'"[^"]{1,80}" {0,8}: {0,8}["\d{\[]')
_JSON_PART = re.compile(r'"([^"]{1,80})" {0,8}: {0,8}(?:"([^"]{0,400})"|(-?\d[\d.]{0,24}))?|\}')
_JSON_ESCAPE = re.compile(r'\\(?:u001b\[[\d;]{0,16}m|u\w{4}|[\\"nrt])')  # no name has one
_FIELD = re.compile(r"\s*+(?:[-*] )?([^:=]{1,64}+)[:=](.*)")
_SIZE = re.compile(r"(?<![\d.,])(\d{1,15}(?:[ ,.']\d{3})*(?:[.,]\d{1,3})?) ?([kmgt])(?:i?[bo]|i)?\b", re.I)
_MIB_PER_UNIT = {"k": 1 / 1024, "m": 1.0, "g": 1024.0, "t": 1024.0**2}
_MOST_MIB = 64 * 1024**2


class Field(NamedTuple):
    key: str  # its letters and digits, in lower case
    value: str
    line: int


def key_of(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _unquoted(line: str) -> str:
    line = _ENTITY.sub(lambda found: html.unescape(found[0]).translate(_SPACES), line)
    return _QUOTING.sub("", line).rstrip()


def _unfolded(line: str) -> list[str]:
    """JSON becomes `key: value` lines, so that a part of a document reads as well as the whole."""
    if not (_JSON_KEY.search(line) or line.strip() in ("}", "},")):
        return [line]
    parts = _JSON_PART.finditer(_JSON_ESCAPE.sub(" ", line).replace("\\/", "/"))
    return [f"{part[1]}: {part[2] or part[3] or ''}" if part[1] else "" for part in parts]


def _single_spaced(lines: list[str]) -> list[str]:
    """Some editors put an empty line after every line."""
    if any(one and other for one, other in pairwise(lines)):
        return lines
    return re.sub(r"\n\n", "\n", "\n".join(lines)).split("\n")


def _few(lines: Iterable[str]) -> list[str]:
    kept = list(islice(lines, MOST_LINES + 1))
    if len(kept) > MOST_LINES:
        raise InputError(
            "file",
            f"The text may have {MOST_LINES:,} lines or values. Give only the part about the hardware.",
        )
    return kept


class Paste:
    def __init__(self, text: str) -> None:
        lines = [_unquoted(line) for line in _paced(_few(text.translate(_SPACES).split("\n")))]
        self.long_lines = _few(part for line in _paced(_single_spaced(lines)) for part in _unfolded(line))
        self.lines = [line[:_MOST_LINE_CHARS] for line in self.long_lines]

    def has(self, pattern: str) -> bool:
        return any(self.matches(pattern))

    def matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """The first match in each line that has one."""
        search = re.compile(pattern).search
        return (found for line in _paced(self._worded_lines) if (found := search(line)))

    @cached_property
    def _worded_lines(self) -> list[str]:
        return [line for line in self.lines if len(line) > 3]

    def numbered(self) -> Iterator[tuple[int, str]]:
        return ((at, line) for at, line in enumerate(_paced(self.lines)) if line)

    @cached_property
    def fields(self) -> list[Field]:
        found = ((at, _FIELD.fullmatch(line)) for at, line in self.numbered())
        return [Field(key_of(each[1]), each[2].strip(), at) for at, each in found if each]

    @cached_property
    def first(self) -> Record:
        """The first value of each key."""
        return {key: value for key, value, _ in reversed(self.fields) if value}

    def value(self, *keys: str) -> str:
        return next((self.first[key] for key in keys if key in self.first), "")

    def records(self, keys: Collection[str]) -> list[Record]:
        """Runs of these fields. An empty line or a repeated key starts the next."""
        records: list[Record] = []
        last_line = 0
        for key, value, line in (field for field in self.fields if field.key in keys):
            if not records or key in records[-1] or not all(self.lines[last_line:line]):
                checkpoint()
                records.append({})
            records[-1][key], last_line = value, line
        return records


def _paced(lines: Iterable[str]) -> Iterator[str]:
    for at, line in enumerate(lines):
        if not at % _LINES_BETWEEN_CHECKPOINTS:
            checkpoint()
        yield line


def whole(text: str | None, most: int = 10**15) -> int | None:
    """The positive whole number that a value starts with."""
    found = re.match(r"\s*(\d{1,3}(?:[,. ]\d{3}\b){2,5}|\d{1,16})(?!\d)", text or "", re.ASCII)
    number = int(re.sub(r"\D", "", found[1])) if found else 0
    return number if 0 < number <= most else None


def size_mib(text: str | None) -> float | None:
    """The first size with a unit, in any locale's digits. Tools that write GB mean GiB."""
    if not (found := _SIZE.search((text or "")[:80])):
        return None
    digits, unit = found[1], found[2].lower()
    # No tool gives three decimals of a megabyte, nor thousands of terabytes.
    if unit != "t":
        digits = re.sub(r"[ ,.'](?=\d{3})", "", digits)
    try:
        size = float(digits.replace(",", ".")) * _MIB_PER_UNIT[unit]
    except ValueError:
        return None
    return size if 0 < size <= _MOST_MIB else None


def size_gib(text: str | None) -> float | None:
    return size / 1024 if (size := size_mib(text)) else None


def bytes_mib(text: str | None) -> float | None:
    return count / 2**20 if (count := whole(text, _MOST_MIB * 2**20)) else None
