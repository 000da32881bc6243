"""An operator's price list: a table as a spreadsheet saves it, or as Markdown."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokcast._released import serve_old_names
from tokcast.models.errors import InputError, Problem
from tokcast.models.guide import price_cells as cells
from tokcast.models.guide.price_table import Row, Table, find_table, header_in, words_of
from tokcast.models.guide.prices import Price, is_shop_link
from tokcast.models.names import Names
from tokcast.models.names.text import quoted
from tokcast.models.sniffing import day_comes_first, read_date
from tokcast.models.work import checkpoint

_MOST_PROBLEMS = 10
_MOST_TEXT_CHARS = 300
_CHOICES: dict[str, dict[str, Any]] = {
    "condition": {"new": "new", **dict.fromkeys(("used", "second hand", "refurbished", "open box"), "used")},
    "kind": {"street": "street", "launch": "launch", "msrp": "launch"},
    "what": {"card": "card", "machine": "machine", "whole machine": "machine"},
    "in_stock": {
        **dict.fromkeys(("yes", "y", "true", "1", "in stock"), True),
        **dict.fromkeys(("no", "n", "false", "0", "out of stock"), False),
    },
}
_MONEY = ("price", "currency")
_REQUIRED = ("device", "price", "date")
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|average|avg|mean|median|"
    r"mittelwert|durchschnitt|moyenne)( [^\d]{1,20}| \d{1,3} [a-z]+)?"
)
_BLANK = re.compile(r"[-\u2013\u2014]+|#?n/a|null|none|nan", re.IGNORECASE)


def _choices(row: Mapping[str, str]) -> dict[str, Any]:
    chosen = {}
    for column, choices in _CHOICES.items():
        if text := row.get(column):
            if words_of(text) not in choices:
                raise InputError(column, f"{quoted(text)} is not one of: {', '.join(choices)}.")
            chosen[column] = choices[words_of(text)]
    return chosen


class _Reader:
    """What the rows settle between them: the decimal mark, the order of dates, and any units."""

    def __init__(self, table: Table, names: Names, may_guess_names: bool, currency: str | None) -> None:
        self.header, self.names, self.may_guess_names = table.header, names, may_guess_names
        self.currency = currency
        self.notes: list[str] = []
        self._noted: set[str] = set()
        self.unit_sign, self.day_first = "", None
        self.rows = table.rows[1:] if table.rows and self._takes_units(*table.rows[0]) else table.rows
        self.rows = [row for row in self.rows if not self._is_summary(row, row is table.rows[-1])]
        rows = [self._named(row) for _, row in self.rows]
        self.mark = cells.decimal_mark(row.get("price", "") for row in rows)
        if self.day_first is None:
            self.day_first = day_comes_first(row.get("date", "") for row in rows)

    def _named(self, row: list[str]) -> dict[str, str]:
        """A dash is an empty cell, but under `in_stock` it may mean "no"."""
        filled = {name: cell for name, cell in zip(self.header.columns, row, strict=False) if name and cell}
        return {
            name: cell for name, cell in filled.items() if name == "in_stock" or not _BLANK.fullmatch(cell)
        }

    def _takes_units(self, line: int, values: list[str]) -> bool:
        """A row under the header that has no figure in it, such as `, GB, EUR, dd/mm/yyyy`."""
        row = self._named(values)
        is_units = words_of(row.get("device", "")) in ("", "name", "id", "text", "model", "unit", "units")
        if not is_units or any(char.isdigit() for cell in row.values() for char in cell):
            return False
        self.unit_sign = re.sub(r"^in |[()\[\]]", "", row.get("price", ""), flags=re.IGNORECASE).strip()
        size_unit = words_of(row.get("memory_gb", "")).removeprefix("in ")
        try:
            cells.currency_of(self.unit_sign)
        except InputError as error:
            raise InputError(
                f"line {line}, price", f"In this row of units, {error.problems[0].message}"
            ) from None
        if size_unit not in ("", "gb", "gib"):
            raise InputError(f"line {line}, memory_gb", f"Give memory in GB, not in {quoted(size_unit)}.")
        if order := re.match(r"(dd|tt|jj|mm)\W(dd|mm)\W", words_of(row.get("date", ""))):
            self.day_first = order[1] != "mm"
        self.notes.append(f"Line {line} was taken to give the units of cells that show none.")
        return True

    def _is_summary(self, numbered: Row, is_last: bool) -> bool:
        """A row that is called a total, or a last row that holds a sum and no device."""
        line, values = numbered
        row = self._named(values)
        label = row.get("device") or next(filter(None, values))
        is_bare_sum = is_last and len(self.rows) > 2 and set(row) - {"memory_gb", "currency"} == {"price"}
        if not (is_bare_sum or _SUMMARY.fullmatch(words_of(label))):
            return False
        self.notes.append(f"Line {line} was taken to be a total or an average, and is left out.")
        return True

    def _amount(self, figure: str, currency: str) -> float:
        amount = cells.read_amount(figure, currency, self.mark)
        if self.mark is None and re.fullmatch(r"\d{1,3}\.\d{3}", figure) and amount >= 1000:
            self._note_once(
                "price", f"A point before three digits marks thousands: {figure} is {amount:.0f}."
            )
        return amount

    def _note_once(self, column: str, note: str) -> None:
        if column not in self._noted:
            self._noted.add(column)
            self.notes.append(note)

    def _date(self, text: str) -> str:
        if date := cells.serial_date(text):
            self._note_once("date", f"Numbers under `date` were read as Excel's dates: {text} is {date}.")
            return date
        return read_date(text, self.day_first)

    def price(self, values: list[str]) -> Price:
        if any(values[len(self.header.columns) :]):
            raise InputError("", "The row has more cells than the header. A cell with a comma needs quotes.")
        row = self._named(values)
        for column in _REQUIRED:
            if column not in row:
                raise InputError(column, "This is required.")
        memory_gb = cells.read_memory_gb(row.get("memory_gb", ""))
        guesses = self.notes if self.may_guess_names else None
        device, memory_gb = cells.read_device(row["device"], memory_gb, self.names, guesses)
        figure, sign = cells.split_money(row["price"])
        signs = [sign, row.get("currency", ""), self.header.sign]
        signs += [self.unit_sign] * (not any(map(cells.currency_of, signs)))
        currency = cells.settle_currency(signs, self.currency)
        if set(signs) <= {"$", ""} and not self.currency:
            self.notes.append('"$" was taken to be USD. A `currency` column says otherwise.')
        if (url := row.get("url")) and not is_shop_link(url):
            raise InputError("url", f"{quoted(url)} is not an http or https link.")
        what = cells.priced_as(row["device"], device, self.names)
        choices: dict[str, Any] = {"what": what, **_choices(row)}
        return Price(
            device.id,
            memory_gb,
            self._amount(figure, currency),
            currency,
            date=self._date(row["date"]),
            product=row.get("product", "")[:_MOST_TEXT_CHARS],
            url=url,
            source=row.get("source", "")[:_MOST_TEXT_CHARS],
            verified=row.get("basis", "").lower() != "unverified",
            **choices,
        )


def currencies_in(table: Table) -> list[str]:
    """Each currency that the header or a cell names, as often as it does. A faulty cell names none."""
    texts = [table.header.sign]
    for _, row in table.rows:
        texts += [cell for name, cell in zip(table.header.columns, row, strict=False) if name in _MONEY]
    found = []
    for text in texts:
        with suppress(InputError):
            has_figure = any(map(str.isdigit, text))
            found.append(cells.currency_of(cells.split_money(text)[1] if has_figure else text))
    return list(filter(None, found))


def read_prices(
    data: bytes, names: Names, notes: list[str] | None = None, currency: str | None = None
) -> list[Price]:
    """All of an operator's prices, or an `InputError`: a list with a hole would rank the wrong things first.

    Guesses are reported in `notes`. A device name that needs one is accepted only with them.
    `currency` is that of prices that show none.
    """
    table = find_table(data)
    reader, prices, problems = _Reader(table, names, notes is not None, currency), [], []
    for line, row in reader.rows:
        checkpoint()
        try:
            prices.append(reader.price(row))
        except InputError as error:
            if header_in(line, row) != table.header:  # not the header, repeated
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
        notes += [f"The column {quoted(name)} is not used." for name in table.unused_columns]
        notes += dict.fromkeys(reader.notes)
    return prices


serve_old_names(__name__)
