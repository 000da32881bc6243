"""An operator's price list: CSV as a spreadsheet saves it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tokcast._released import serve_old_names
from tokcast.models.errors import InputError, Problem
from tokcast.models.guide import price_cells as cells
from tokcast.models.guide.prices import Price, is_shop_link
from tokcast.models.names import Names
from tokcast.models.names.text import quoted
from tokcast.models.sniffing import day_comes_first, decode, delimiters, read_date, split_row

_HEADER_WITHIN_ROWS = 50
_MOST_PROBLEMS = 10
_MOST_TEXT_CHARS = 300
_COLUMNS = {
    "device": "device|device id|device name|gpu|hardware",
    "price": "price|amount|cost|street price",
    "currency": "currency",
    "date": "date|as of|updated|checked|price date",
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
_PRICE_IN = re.compile(r"(?:street )?(?:price|amount|cost) (?:in )?([a-z]{3}|[a-z]{0,2}[^\w ])")
_CHOICES: dict[str, dict[str, Any]] = {
    "condition": {"new": "new", **dict.fromkeys(("used", "second hand", "refurbished", "open box"), "used")},
    "kind": {"street": "street", "launch": "launch", "msrp": "launch"},
    "what": {"card": "card", "machine": "machine", "whole machine": "machine"},
    "in_stock": {
        **dict.fromkeys(("yes", "y", "true", "1", "in stock"), True),
        **dict.fromkeys(("no", "n", "false", "0", "out of stock"), False),
    },
}


class _Sheet(NamedTuple):
    columns: list[str | None]
    header_sign: str
    rows: list[tuple[int, list[str]]]
    unused_columns: list[str]


def _text(cell: str) -> str:
    """One line of printable text."""
    shown = (char if char.isprintable() else " " * char.isspace() for char in cell)
    return " ".join(unicodedata.normalize("NFC", "".join(shown)).split())


def _words(cell: str) -> str:
    return " ".join(re.sub(r"[_()\[\]:-]", " ", _text(cell).lower()).split())


def _header(line: int, row: list[str]) -> tuple[list[str | None], str] | None:
    columns: list[str | None] = []
    sign = ""
    for name in map(_words, row):
        priced = None if name in _COLUMN_OF else _PRICE_IN.fullmatch(name)
        sign = priced[1] if priced else sign
        columns.append("price" if priced else _COLUMN_OF.get(name))
    if "device" not in columns or "price" not in columns:
        return None
    if twice := next((name for name in _COLUMNS if columns.count(name) > 1), None):
        raise InputError(f"line {line}", f"Two columns give the {twice}. Keep one.")
    if "date" not in columns:
        raise InputError(f"line {line}", "There is no `date` column. Readers are shown each price's date.")
    return columns, sign


def _find_sheet(data: bytes) -> _Sheet:
    text, guess = decode(data, "the price list")
    if guess and "\ufffd" in text:
        raise InputError("file", "This is not text in a known encoding. Save it as CSV in UTF-8.")
    for index, line in enumerate(text.split("\n")[:_HEADER_WITHIN_ROWS]):
        for delimiter in delimiters(line):
            names, _ = split_row([line], 0, delimiter)
            if header := _header(index + 1, names):
                unused = [_text(name) for name, column in zip(names, header[0], strict=True) if not column]
                return _Sheet(*header, list(_rows(text, delimiter, index + 1)), list(filter(None, unused)))
    raise InputError("file", "No header row was found. It needs the columns `device`, `price` and `date`.")


def _rows(text: str, delimiter: str, index: int) -> Iterator[tuple[int, list[str]]]:
    # A space after a closing quote is harmless, but the strict reader, which notices an open one, refuses it.
    lines = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE).split("\n")
    while index < len(lines):
        row, used = split_row(lines, index, delimiter, strict=True)
        if any(row := list(map(_text, row))) and not row[0].startswith("#"):
            yield index + 1, row
        index += used


def _memory_gb(text: str) -> float | None:
    found = re.fullmatch(r"(\d{1,5}(?:[.,]\d{1,2})?) ?(?:gi?b?)?", text.lower())
    size_gb = float(found[1].replace(",", ".")) if found else None
    if text and not size_gb:
        raise InputError("memory_gb", f"{quoted(text)} is not a size in GB.")
    return size_gb


def _choices(row: Mapping[str, str]) -> dict[str, Any]:
    chosen = {}
    for column, choices in _CHOICES.items():
        if text := row.get(column):
            if _words(text) not in choices:
                raise InputError(column, f"{quoted(text)} is not one of: {', '.join(choices)}.")
            chosen[column] = choices[_words(text)]
    return chosen


class _Reader:
    def __init__(self, sheet: _Sheet, names: Names, notes: list[str] | None) -> None:
        self.sheet, self.names, self.notes = sheet, names, notes
        rows = [self._named(row) for _, row in sheet.rows]
        self.mark = cells.decimal_mark(row.get("price", "") for row in rows)
        self.day_first = day_comes_first(row.get("date", "") for row in rows)

    def _named(self, row: list[str]) -> dict[str, str]:
        return {name: cell for name, cell in zip(self.sheet.columns, row, strict=False) if name}

    def price(self, values: list[str]) -> Price:
        if any(values[len(self.sheet.columns) :]):
            raise InputError("", "The row has more cells than the header. A cell with a comma needs quotes.")
        row = self._named(values)
        for column in ("device", "price", "date"):
            if not row.get(column):
                raise InputError(column, "This is required.")
        memory_gb = _memory_gb(row.get("memory_gb", ""))
        device, memory_gb = cells.read_device(row["device"], memory_gb, self.names, self.notes)
        figure, sign = cells.split_money(row["price"])
        signs = [sign, row.get("currency", ""), self.sheet.header_sign]
        currency = cells.settle_currency(signs)
        if self.notes is not None and set(signs) <= {"$", ""}:
            self.notes.append('"$" was taken to be USD. A `currency` column says otherwise.')
        if (url := row.get("url")) and not is_shop_link(url):
            raise InputError("url", f"{quoted(url)} is not an http or https link.")
        what = cells.priced_as(row["device"], device, self.names)
        choices: dict[str, Any] = {"what": what, **_choices(row)}
        return Price(
            device.id,
            memory_gb,
            cells.read_amount(figure, currency, self.mark),
            currency,
            date=read_date(row["date"], self.day_first),
            product=row.get("product", "")[:_MOST_TEXT_CHARS],
            url=url or None,
            source=row.get("source", "")[:_MOST_TEXT_CHARS],
            verified=row.get("basis", "").lower() != "unverified",
            **choices,
        )


def read_prices(data: bytes, names: Names, notes: list[str] | None = None) -> list[Price]:
    """All of an operator's prices, or an `InputError`: a list with a hole would rank the wrong things first.

    A device name that needs a guess is accepted only with `notes`, where the guess is reported.
    """
    sheet = _find_sheet(data)
    guesses: list[str] = []
    reader, prices, problems = _Reader(sheet, names, None if notes is None else guesses), [], []
    for line, row in sheet.rows:
        try:
            prices.append(reader.price(row))
        except InputError as error:
            if _header(line, row) != (sheet.columns, sheet.header_sign):  # not the header, repeated
                problem = error.problems[0]
                where = f"line {line}, {problem.field}" if problem.field else f"line {line}"
                problems.append(Problem(where, problem.message, problem.suggestions))
        if len(problems) == _MOST_PROBLEMS:
            break
    if problems:
        raise InputError(problems[0].field, problems[0].message, problems[0].suggestions, problems[1:])
    if not prices:
        raise InputError("file", "There are no prices under the header.")
    if notes is not None:
        notes += [f"The column {quoted(name)} is not used." for name in sheet.unused_columns]
        notes += dict.fromkeys(guesses)
    return prices


serve_old_names(__name__)
