"""Finds tables in a text: Markdown, or cells split by commas, semicolons or tabs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tokcast.models.errors import InputError
from tokcast.models.sniffing import DecimalMark, delimiters, split_row
from tokcast.training.readers.fields import Fields, decimal_mark
from tokcast.training.readers.text import Document, clean, too_many_rows

_MAX_HEADER_CHARS = 8_000
_PIPE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[\s|:]*+-[-\s|:+]*+")
_FRAME = ("+-", "+=", "|=")  # nvidia-smi's boxes


class Row(Fields):
    """A table's row. The keys are its header's names in lower case."""

    def __init__(self, table: "Table", line: int, text: str, cells: list[str], mark: DecimalMark) -> None:
        super().__init__(dict(zip(table.names, cells, strict=False)), line, mark)
        self.table, self.cells, self._text = table, cells, text

    @property
    def payload(self) -> str:
        return f"{self.table.header_text}\n{self._text}"

    def check(self) -> None:
        if any(cell.strip() for cell in self.cells[len(self.table.names) :]):
            hint = " A cell with a comma in it needs quotes." if self.table.delimiter == "," else ""
            raise self._width_error(hint)
        is_framed = self.table.delimiter == "|" and self.table.header_text.endswith("|")
        if is_framed and not self._text.endswith("|"):
            raise InputError("", "The row is cut off.")

    def check_full(self) -> None:
        """A program, unlike a person, writes every cell of every row."""
        if len(self.cells) < len(self.table.names):
            raise self._width_error()

    def _width_error(self, hint: str = "") -> InputError:
        width = len(self.table.names)
        return InputError("", f"The row has {len(self.cells)} cells, and the header has {width}.{hint}")


@dataclass
class Table:
    line: int
    header_text: str
    names: list[str]
    delimiter: str
    records: list[tuple[int, str, list[str]]] = field(default_factory=list)

    def rows(self, mark: DecimalMark | None = None) -> Iterator[Row]:
        mark = mark or self.mark(range(len(self.names)))
        return (Row(self, line, text, cells, mark) for line, text, cells in self.records)

    def mark(self, columns: range | list[int]) -> DecimalMark:
        """The decimal mark. Semicolons and tabs come from locales of both kinds."""
        cells = {row[index] for _, _, row in self.records for index in columns if index < len(row)}
        return decimal_mark(cells, "?" if self.delimiter in ";\t" else ".")


def find_tables(
    document: Document, hint: re.Pattern[str], is_header: Callable[[list[str]], bool]
) -> list[Table]:
    """The tables whose column names satisfy `is_header`. Every such header must match the quicker `hint`.

    A table runs to the next header, since programs write log lines between their rows.
    """
    if not hint.search(document.text):
        return []
    tables: list[Table] = []
    table: Table | None = None
    lines, index = document.lines, 0
    # The exact limit is applied later. This one stops early, and leaves room for headers and paired rows.
    room = 3 * document.max_rows + 3
    while index < len(lines):
        if room < 0:
            raise too_many_rows(document.max_rows)
        line = lines[index]
        index += 1
        if not line.strip() or line.lstrip().startswith("```"):
            continue
        may_be_header = len(line) <= _MAX_HEADER_CHARS and hint.search(line)
        if may_be_header and (found := _header(index, line, is_header)):
            tables.append(table := found)
            room -= 1
        elif table is None or _RULE.fullmatch(line):
            continue
        elif table.delimiter != "|":
            cells, used = split_row(lines, index - 1, table.delimiter)
            if any(cell.strip() for cell in cells):
                table.records.append((index, "\n".join(lines[index - 1 : index - 1 + used]), cells))
                room -= 1
            index += used - 1
        elif line.startswith(_FRAME) or ("|" in line and _starts_table(lines, index)):
            table = None
        elif line.lstrip().startswith("|") or line.count("|") >= max(1, len(table.names) - 1):
            table.records.append((index, line.strip(), _piped(line, table.header_text.endswith("|"))))
            room -= 1
    return tables


def _starts_table(lines: list[str], below: int) -> bool:
    return below < len(lines) and "|" in lines[below] and bool(_RULE.fullmatch(lines[below]))


def _header(number: int, line: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    text = line.strip()
    for delimiter in delimiters(line):
        cells = _piped(text, text.endswith("|")) if delimiter == "|" else split_row([line], 0, delimiter)[0]
        names = [clean(cell).strip("*` ").lower() for cell in cells]
        if is_header(names):
            return Table(number, text if delimiter == "|" else line, names, delimiter)
    return None


def _piped(line: str, framed: bool) -> list[str]:
    """In a framed table, what stands before the first bar is a log's prefix."""
    cells = [cell.strip().replace("\\|", "|") for cell in _PIPE.split(line.strip())]
    if framed or not cells[0]:
        cells = cells[1:]
    return cells[:-1] if cells and not cells[-1] else cells
