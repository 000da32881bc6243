"""How a file was saved: its encoding, delimiter, decimal mark and dates. For price lists and benchmarks."""

import codecs
import csv
import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Literal

from tokcast.models.errors import InputError
from tokcast.models.names.text import quoted

DecimalMark = Literal[".", ",", "?"]  # "?" where the file does not show which

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark starts the same way
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel 97 workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"GGUF": "a model, not {}",
    b"%PDF": "a PDF. Give {} as text",
    b"\x89PNG": "a picture. Give {} as text",
    b"\xff\xd8\xff": "a picture. Give {} as text",
}
ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]?|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[ -/]*+[0-~]?)"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff]"
)
_NO_ZEROS = re.compile(rb"[^\0]{12,}")  # UTF-16 has a zero in each ASCII character
_PLAIN_BYTES = bytes([*b"\t\n\r\x1b", *range(32, 127)])
_MAX_LINES_IN_ROW = 100
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*+")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = re.compile(r"[T ]\d{1,2}:\d\d.*", re.ASCII)
_YEAR_LAST = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4})", re.ASCII)

# The default of 128 KiB is less than a cell with a large config.json needs. The file's size is the limit.
csv.field_size_limit(2**31 - 1)


def decode(data: bytes, wanted: str = "the benchmark's output") -> tuple[str, str | None]:
    """The text with `\\n` line ends and no escapes, and a remark where the encoding was a guess."""
    for magic, what in _BINARY.items():
        if data.startswith(magic):
            raise InputError("file", f"This file is {what.format(wanted)}.")
    parts = [_decode_part(part, encoding, start) for start, part, encoding in _parts(data)]
    text = "".join(text for text, _ in parts)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return ESCAPES.sub("", text), next((remark for _, remark in parts if remark), None)


def _decode_part(data: bytes, encoding: str, start: int) -> tuple[str, str | None]:
    try:
        return data.decode(encoding), None
    except UnicodeDecodeError as error:
        # A log cut inside a character is still UTF-8. In a legacy file, bytes form one only by chance.
        text = data.decode(encoding, "replace")
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
        if encoding == "utf-8" and 2 * text.count("\ufffd") > beyond_ascii:
            return data.decode("cp1252", "replace"), "The file is not UTF-8, and was read as Windows-1252."
        first = start + error.start
        return text, f"Bytes that are not valid {encoding.upper()} were replaced, from byte {first} on."


def _parts(data: bytes) -> list[tuple[int, bytes, str]]:
    """Each stretch of one encoding, with its offset. PowerShell's `>>` appends UTF-16 to any file."""
    whole = [(0, data, _encoding(data))]
    if b"\0" not in data or whole[0][2] == "utf-32" or data.startswith((codecs.BOM_UTF16_BE, b"\0")):
        return whole
    edges = [0]  # of UTF-16 and single bytes by turns
    for run in _NO_ZEROS.finditer(data):
        text = run[0]
        if run.end() < len(data):  # the run ends inside the UTF-16 that follows it
            mark, line_end = text.rfind(codecs.BOM_UTF16_LE), text.rfind(b"\n", 0, -1) + 1
            is_line_whole = line_end and (len(text) - line_end) % 2 and not text[line_end:-1].isascii()
            text = text[: mark if mark >= 0 else line_end if is_line_whole else -1]
        if _is_single_bytes(text):
            edges += [run.start(), run.start() + len(text)]
    parts = [
        (start, data[start:end], "utf-8" if index % 2 else "utf-16-le")
        for index, (start, end) in enumerate(pairwise([*edges, len(data)]))
        if start < end
    ]
    wide = (part for _, part, encoding in parts if encoding != "utf-8")
    return parts if len(edges) > 1 and all(len(part) % 2 == 0 and any(part) for part in wide) else whole


def _is_single_bytes(text: bytes) -> bool:
    """UTF-16 has stretches without a zero too: Chinese, or a rule of box-drawing characters."""
    odd = len(text.translate(None, _PLAIN_BYTES))
    if b"\n" not in text:
        return not odd and b" " in text
    return odd <= len(text) / 10 or "\ufffd" not in text.decode("utf-8", "replace")


def _encoding(data: bytes) -> str:
    for mark, encoding in _BOMS:
        if data.startswith(mark):
            return encoding
    # Mostly-ASCII UTF-16 without a mark has a zero in every other byte.
    head = data[:2000]
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[start::2].count(0) > len(head) / 4:
            return encoding
    return "utf-8"


def delimiters(line: str) -> list[str]:
    """Those that a header line holds, the likeliest first."""
    return sorted((each for each in "|\t;," if each in line), key=line.count, reverse=True)


def split_row(lines: list[str], index: int, delimiter: str, strict: bool = False) -> tuple[list[str], int]:
    """A row's cells, and how many lines it takes. An open quote spoils one line, or raises if `strict`."""
    if '"' not in lines[index]:
        return lines[index].split(delimiter), 1
    following = (lines[at] + "\n" for at in range(index, min(len(lines), index + _MAX_LINES_IN_ROW)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        if strict:
            raise InputError(f"line {index + 1}", "A quote is not closed.") from None
        return next(csv.reader([lines[index]], delimiter=delimiter, skipinitialspace=True)), 1


def mark_of(digits: str) -> DecimalMark | None:
    """The decimal mark that these digits prove: none for `12`, and none for `1,234`."""
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0:
        return None
    is_point = digits[last] == "."
    if GROUPED.fullmatch(digits):
        return None if digits.count(digits[last]) == 1 else "," if is_point else "."
    return "." if is_point else ","


def shown_mark(figures: Iterable[str], otherwise: DecimalMark = "?") -> DecimalMark:
    """The decimal mark that a table's figures show, or "?" if they show both."""
    plain = (re.sub("[ '_\u2019]", "", figure) for figure in figures)
    # Dates, version numbers and lakhs (1,29,999) repeat a mark, and show nothing.
    numbers = (text for text in plain if text.count(".") < 2 or "," in text)
    marks = {mark for text in numbers if (mark := mark_of(text)) and text.count(mark) < 2}
    return "?" if len(marks) > 1 else marks.pop() if marks else otherwise


def day_comes_first(dates: Iterable[str]) -> bool | None:
    """Whether a list's dates with slashes put the day first, if one of them shows it."""
    found = [match for text in dates if (match := _YEAR_LAST.fullmatch(_TIME.sub("", text.strip())))]
    orders = {int(m[1]) > 12 for m in found if (int(m[1]) > 12) != (int(m[3]) > 12)}
    return orders.pop() if len(orders) == 1 else None


def _date_parts(text: str, day_first: bool | None) -> list[int]:
    if found := re.fullmatch(r"(\d{4})(?:[./-](\d{1,2})(?:[./-](\d{1,2}))?)?", text) or re.fullmatch(
        r"(20\d\d)(\d\d)(\d\d)", text
    ):
        return [int(part) for part in found.groups() if part]
    if found := re.fullmatch(r"(\d{1,2})[./-](\d{4})", text):
        return [int(found[2]), int(found[1])]
    if found := _YEAR_LAST.fullmatch(text):
        first, second = int(found[1]), int(found[3])
        if found[2] == "." or first > 12 or first == second:
            day_first = True
        elif second > 12:
            day_first = False
        if day_first is None:
            raise InputError("date", f"{quoted(text)} could be read two ways. Write it as 2026-11-30.")
        return [int(found[4]), *((second, first) if day_first else (first, second))]
    words = re.findall(r"[a-z]{3,}", text.lower())
    months = [n for n, name in enumerate(_MONTHS, 1) for word in words if name.startswith(word)]
    numbers = sorted(map(int, re.findall(r"\d{1,9}", text)), reverse=True)
    return [numbers[0], *months, *numbers[1:]] if len(months) == 1 and 1 <= len(numbers) <= 2 else []


def read_date(text: str, day_first: bool | None = None) -> str:
    """As precise as it was written: a year, a month or a day."""
    parts = _date_parts(_TIME.sub("", text.strip()), day_first)
    if parts and 1990 <= parts[0] <= 2200:
        with suppress(ValueError):
            year, month, day = [*parts, 1, 1][:3]
            return datetime.date(year, month, day).isoformat()[: 1 + 3 * len(parts)]
    raise InputError("date", f"{quoted(text)} is not a date. Write it as 2026-11-30 or 2026-11.")
