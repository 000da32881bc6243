"""Finds tables in a text: Markdown, or cells split by commas, semicolons, tabs or runs of spaces."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tokcast.models.errors import InputError
from tokcast.models.sniffing import DecimalMark, delimiters, split_row
from tokcast.models.work import checkpoint
from tokcast.training.readers.fields import Fields, decimal_mark
from tokcast.training.readers.mentions import names_in
from tokcast.training.readers.prose import holds_speed, is_prose
from tokcast.training.readers.text import Document, clean, too_many_rows

_MAX_HEADER_CHARS = 8_000
_PIPE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[\s|:+]*+[-=\u2500-\u257f][-=\u2500-\u257f\s|:+]*+")
_FRAMES = ("|=", *"+\u250c\u250f\u2552\u2554\u256d")
_ALIGNED_CELL = re.compile(r"\S++(?: \S++| {2,3}+(?=\xb1)\S++|(?<=\xb1) ++\S++)*+")
_FIGURE = re.compile(r"[*`~]{0,3}[-+]?[.,]?\d[\d.,' ]*+(?:[^\s\d]{1,10}(?: ?\d[\d.,]*+)?[^\d:=]{0,12})?")
_NO_FIGURE = re.compile(
    r"n/?a|-+|\?|oom|fail\w*|error|none|dnf|tbd|[\u2013\u2014x\u2717\u274c]|", re.IGNORECASE
)
_WIDE_CELLS = 8  # a sentence seldom has as many commas
_MAX_TITLE_LINES = 2

_Record = tuple[int, str, list[str]]  # a row's first line, its text and its cells


class Row(Fields):
    """A table's row. The keys are its header's names in lower case."""

    def __init__(self, table: "Table", line: int, text: str, cells: list[str], mark: DecimalMark) -> None:
        super().__init__(dict(zip(table.names, cells, strict=False)), line, mark)
        self.table, self.cells, self._text = table, cells, text

    @property
    def payload(self) -> str:
        return f"{self.table.header_text}\n{self._text}"

    @property
    def lines(self) -> Sequence[int]:
        return range(self.line, self.line + self._text.count("\n") + 1)

    @property
    def header_lines(self) -> Sequence[int]:
        return range(self.table.line, self.table.line + self.table.header_text.count("\n") + 1)

    def check(self) -> None:
        if any(cell.strip() for cell in self.cells[len(self.table.names) :]):
            hint = " A cell with a comma in it needs quotes." if self.table.delimiter == "," else ""
            raise self._width_error(hint)
        if self.table.is_framed and not self._text.endswith("|"):
            raise InputError("", "The row is cut off.")
        if self.table.delimiter == " " and 1 < len(self.cells) < len(self.table.names):
            raise self._width_error(" Put two spaces or more between cells.")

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
    records: list[_Record] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)  # the names in their own capitals

    @property
    def is_framed(self) -> bool:
        return self.delimiter == "|" and self.header_text.endswith("|")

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

    A table runs to the next header of any kind, since programs write log lines between their rows.
    """
    # By line, since one search of a large text would keep every other thread waiting.
    if not any(hint.search(line) for line in document.lines if len(line) <= _MAX_HEADER_CHARS):
        return []
    tables: list[Table] = []
    table: Table | None = None
    between: list[_Record] = []  # lines since the last row that are no rows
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
        if _RULE.fullmatch(line):
            if line.lstrip().startswith(_FRAMES) and "|" not in lines[index - 2]:
                table = None  # the top of another box, such as nvidia-smi's
            continue
        checkpoint()
        may_be_header = len(line) <= _MAX_HEADER_CHARS and hint.search(line)
        if may_be_header and (found := _header(index, line, is_header)):
            tables.append(table := found)
            between, room = [], room - 1
        elif table:
            text, cells, used = _split(table, lines, index - 1)
            is_apart = not lines[index - 2].strip() or bool(between)
            if _is_other_header(table, cells, lines, index - 1 + used, is_apart):
                table = None
            elif _is_row(table, line, cells, is_apart, len(between)):
                # A title between the rows of a sheet is the reader's to report.
                has_titles = table.delimiter != "|" and len(between) <= _MAX_TITLE_LINES
                table.records += [each for each in between if has_titles and _is_plain_title(each[1])]
                table.records.append((index, text, _placed(table, text, cells)))
                between, room, index = [], room - 1, index + used - 1
            elif any(cell.strip() for cell in cells) and len(between) <= _MAX_TITLE_LINES:
                between.append((index, line, [line.strip(f" {table.delimiter}")]))
    return tables


def cells_above(table: Table, document: Document) -> list[str]:
    """Those of the line over a header, past any rule."""
    near = range(table.line - 2, max(-1, table.line - 4), -1)
    index = next((at for at in near if not _RULE.fullmatch(document.lines[at])), None)
    return [] if index is None or table.delimiter == " " else _split(table, document.lines, index)[1]


def is_figure(cell: str) -> bool:
    return len(cell) < 80 and bool(_FIGURE.fullmatch(cell.strip()))


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or says that there is no figure."""
    return bool(_NO_FIGURE.fullmatch(cell.strip()))


def _is_plain_title(line: str) -> bool:
    """One that names a machine or a model is a caption, and one with a speed is a claim."""
    return not (holds_speed(line) or names_in(line[:300]))


def _split(table: Table, lines: list[str], index: int) -> tuple[str, list[str], int]:
    """A row's text, its cells, and how many lines it takes."""
    line = lines[index]
    if table.delimiter == "|":
        return line.strip(), _piped(line, table.is_framed) if "|" in line else [line], 1
    if table.delimiter == " ":
        return line, _ALIGNED_CELL.findall(line), 1
    cells, used = split_row(lines, index, table.delimiter)
    return "\n".join(lines[index : index + used]), cells, used


def _is_row(table: Table, line: str, cells: list[str], is_apart: bool, lines_between: int) -> bool:
    """The farther a line is from the last row, the more it has to look like one."""
    width, has_figure = len(table.names), any(map(is_figure, cells))
    if table.delimiter == "|":
        is_whole = len(cells) == width and has_figure and (not table.is_framed or line.rstrip()[-1] == "|")
        is_near = line.lstrip().startswith("|") and not lines_between
        return is_whole or is_near or (not is_apart and has_figure and line.count("|") >= max(1, width - 1))
    if table.delimiter == " ":
        cells = line.split() if len(line.split()) == width and not is_apart else cells
        is_labelled = not cells or cells[0].endswith(":") or "|" in line
        least = width if lines_between > _MAX_TITLE_LINES else max(2, width - 2, width / 2)
        return not is_labelled and any(map(is_figure, cells)) and len(cells) >= least
    is_logged = ": " in cells[0] or line.lstrip().startswith(("{", "["))  # a log line has commas too
    if lines_between > _MAX_TITLE_LINES:
        return has_figure and len(cells) == width and not is_logged
    if is_apart and not has_figure:  # a run that failed
        return len(cells) == width > 2 and not (is_logged or ", " in line) and bool(names_in(line[:300]))
    if is_apart:
        return len(cells) >= max(2, width / 2) and (len(cells) == width or not is_logged)
    filled = sum(bool(cell.strip()) for cell in cells)
    if len(cells) == width or line.startswith('"'):
        return bool(filled) and (
            has_figure or width >= _WIDE_CELLS or filled < width / 2 or not is_prose(line)
        )
    return filled > 1 and not is_logged and (has_figure or " " not in line.strip())


def _is_other_header(table: Table, cells: list[str], lines: list[str], below: int, is_apart: bool) -> bool:
    """Whether a line starts a table that is not wanted, whose rows must not pass for this one's."""
    following = lines[below] if below < len(lines) else ""
    may_be_units = not (table.records or is_apart)
    if len(cells) < 2 or may_be_units or any(map(is_figure, cells)):
        return False
    if _RULE.fullmatch(following) and ("|" in following or table.delimiter != "|"):
        return True
    under = _split(table, lines, below)[1] if following.strip() else []
    if len(under) != len(cells) or not any(map(is_figure, under)):
        return False
    is_empty_row = any(is_blank(cell) or cell.startswith("#") for cell in cells[1:])
    if len(cells) != len(table.names):
        return True
    # A row whose figures are words has as many cells, but it names a model or a machine.
    above, own, next_row = (
        bool(names_in(", ".join(row)[:300]))
        for row in (table.records[-1][2] if table.records else [], cells, under)
    )
    return not (is_empty_row or own) and (is_apart or (above and not next_row)) and bool(table.records)


def _placed(table: Table, text: str, cells: list[str]) -> list[str]:
    """Where spaces align a table, an empty cell shows only in where the others stand."""
    if table.delimiter != " " or len(cells) == len(table.names):
        return cells
    if len(cells) > len(table.names):  # pandas gives its index no name
        is_index = (
            cells[0].isdigit() and not table.header_text[: text.index(cells[0]) + len(cells[0])].strip()
        )
        return cells[is_index:]
    if len(words := text.split()) == len(table.names):
        return words
    heads = [cell.span() for cell in _ALIGNED_CELL.finditer(table.header_text)]
    placed, column = [""] * len(heads), 0
    for cell in _ALIGNED_CELL.finditer(text):
        while column < len(heads) and heads[column][1] <= cell.start():
            column += 1
        is_under_one = column < len(heads) and heads[column][0] < cell.end()
        if not is_under_one or (column + 1 < len(heads) and heads[column + 1][0] < cell.end()):
            return cells
        placed[column], column = cell[0], column + 1
    return placed


def _header(number: int, line: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    text = line.strip()
    for delimiter in [*delimiters(line), *([" "] if "  " in text and "|" not in text else [])]:
        if delimiter == "|":
            cells = _piped(text, text.endswith("|"))
        else:
            cells = _ALIGNED_CELL.findall(line) if delimiter == " " else split_row([line], 0, delimiter)[0]
        titles = [clean(cell).strip("*` ") for cell in cells]
        names = [title.lower() for title in titles]
        if is_header(names):
            return Table(number, text if delimiter == "|" else line, names, delimiter, titles=titles)
    return None


def _piped(line: str, framed: bool) -> list[str]:
    """In a framed table, what stands before the first bar is a log's prefix."""
    cells = [cell.strip().replace("\\|", "|") for cell in _PIPE.split(line.strip())]
    if framed or not cells[0]:
        cells = cells[1:]
    return cells[:-1] if cells and not cells[-1] else cells
