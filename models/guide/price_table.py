"""The table in a price list, however it was saved: its header, its units and its rows."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.sniffing import decode, delimiters, split_row

_HEADER_WITHIN_ROWS = 50
_COLUMNS = {
    "device": "device|device id|device name|gpu|gpu name|gpu model|graphics card|card|hardware",
    "price": "price|amount|cost|street price|unit price",
    "currency": "currency",
    "date": "date|as of|updated|last updated|checked|date checked|price date",
    "memory_gb": "memory|memory gb|vram|vram gb|device memory gb|ram|ram gb",
    "condition": "condition",
    "kind": "kind|price kind",
    "what": "what",
    "product": "product",
    "url": "url|link|shop link|shop url",
    "source": "source|shop",
    "in_stock": "in stock|stock",
    "basis": "basis",
}
_COLUMN_OF = {name: column for column, names in _COLUMNS.items() for name in names.split("|")}
_SIGN = r"[a-z]{3}|euros?|[a-z]{0,2}[^\w ]"
_PRICE_IN = re.compile(rf"(?:street |unit )?(?:price|amount|cost) (?:in )?({_SIGN})")
_FENCE = re.compile(r"\s*(```|~~~)[\w ]*")
_RULE = re.compile(r"(?=.*[-=])[-=:+| ]{3,}+")
_LINKED = re.compile(r"\[([^\]]*)\]\(<?(\S+?)>?\)")
_EMPHASIS = re.compile(r"(\*\*|__|\*|`)(.+)\1|<(https?://\S+)>")

Row = tuple[int, list[str]]  # its line, and its cells


class Header(NamedTuple):
    columns: list[str | None]
    sign: str  # of the currency, as in `price_eur`


class Table(NamedTuple):
    header: Header
    rows: list[Row]
    unused_columns: list[str]


class NoHeaderError(InputError):
    """This is no price list at all, rather than a faulty one."""


def text_of(cell: str) -> str:
    """One line of printable text."""
    shown = (char if char.isprintable() else " " * char.isspace() for char in cell)
    return " ".join(unicodedata.normalize("NFC", "".join(shown)).split())


def words_of(cell: str) -> str:
    return " ".join(re.sub(r"[_()\[\]:*`-]", " ", text_of(cell).lower()).split())


def header_in(line: int, row: list[str]) -> Header | None:
    columns: list[str | None] = []
    sign = ""
    for name in map(words_of, row):
        priced = None if name in _COLUMN_OF else _PRICE_IN.fullmatch(name)
        sign = priced[1] if priced else sign
        columns.append("price" if priced else _COLUMN_OF.get(name))
    if "device" not in columns or "price" not in columns:
        return None
    if twice := next((name for name in _COLUMNS if columns.count(name) > 1), None):
        raise InputError(f"line {line}", f"Two columns give the {twice}. Keep one.")
    if "date" not in columns:
        raise InputError(f"line {line}", "There is no `date` column. Readers are shown each price's date.")
    return Header(columns, sign)


def _unfenced(lines: list[str]) -> list[str]:
    """Where a fence holds a table, what stands outside it is prose. Lines keep their numbers."""
    kept, is_inside = [], False
    for line in lines:
        is_fence = bool(_FENCE.fullmatch(line))
        is_inside ^= is_fence
        kept.append(line if is_inside and not is_fence else "")
    return kept if _find_header(kept) else ["" if _FENCE.fullmatch(line) else line for line in lines]


def _find_header(lines: list[str]) -> tuple[int, str, list[str], Header] | None:
    for index, line in enumerate(lines[:_HEADER_WITHIN_ROWS]):
        for delimiter in delimiters(line):
            names, _ = split_row([line], 0, delimiter)
            if header := header_in(index + 1, names):
                return index, delimiter, names, header
    return None


def _csv_rows(lines: list[str], delimiter: str, index: int) -> Iterator[Row]:
    # A space after a closing quote is harmless, but the strict reader, which notices an open one, refuses it.
    lines = [re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines]
    while index < len(lines):
        row, used = split_row(lines, index, delimiter, strict=True)
        yield index + 1, row
        index += used


def _markdown_cell(cell: str, column: str | None) -> str:
    cell = re.sub(r"\\([|$*_.#-])", r"\1", cell.strip())
    if marked := _EMPHASIS.fullmatch(cell):
        cell = marked[2] or marked[3]
    if linked := _LINKED.fullmatch(cell):
        return linked[2] if column == "url" else linked[1]
    return cell


def _markdown_rows(lines: list[str], index: int, columns: list[str | None]) -> Iterator[Row]:
    """A line without a bar is the text around the table."""
    for number, line in enumerate(lines[index:], index + 1):
        if "|" in line:
            cells = re.split(r"(?<!\\)\|", line)
            yield (
                number,
                [
                    _markdown_cell(cell, [*columns, None][min(at, len(columns))])
                    for at, cell in enumerate(cells)
                ],
            )


def find_table(data: bytes) -> Table:
    text, guess = decode(data, "the price list")
    if guess and "\ufffd" in text:
        raise InputError("file", "This is not text in a known encoding. Save it as CSV in UTF-8.")
    lines = _unfenced(text.split("\n"))
    if not (found := _find_header(lines)):
        raise NoHeaderError(
            "file", "No header row was found. It needs the columns `device`, `price` and `date`."
        )
    index, delimiter, names, header = found
    is_markdown = delimiter == "|" and bool(_RULE.fullmatch("".join(lines[index + 1 : index + 2])))
    lines = ["" if _RULE.fullmatch(line) else line for line in lines]
    read = (
        _markdown_rows(lines, index + 1, header.columns)
        if is_markdown
        else _csv_rows(lines, delimiter, index + 1)
    )
    rows = [(line, list(map(text_of, row))) for line, row in read]
    unused = [text_of(name) for name, column in zip(names, header.columns, strict=True) if not column]
    filled = [(line, row) for line, row in rows if any(row) and not row[0].startswith("#")]
    return Table(header, filled, list(filter(None, unused)))
