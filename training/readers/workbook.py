"""An .xlsx or .ods workbook, as the CSV text of each sheet, with a line for each row."""

import csv
import datetime
import io
from collections.abc import Iterator
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.sniffing import ESCAPES
from tokcast.models.work import checkpoint
from tokcast.training.readers.workbook_cost import Allowance, checked_copy

MAGIC = b"PK\x03\x04"

_MAX_SHEETS = 200


def sheets(data: bytes, max_chars: int) -> Iterator[tuple[str, str]]:
    """The name and the text of each sheet that has any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    copy = checked_copy(data, Allowance(len(data), max_chars))
    allowance = Allowance(len(data), max_chars)  # once more, since sheets can share one part of the archive
    try:
        with CalamineWorkbook.from_filelike(copy) as book:
            if len(book.sheets_metadata) > _MAX_SHEETS:
                raise InputError("file", f"The workbook has more than {_MAX_SHEETS} sheets. Split it.")
            for index, about in enumerate(book.sheets_metadata):
                checkpoint()
                if about.typ == SheetTypeEnum.WorkSheet:
                    sheet = book.get_sheet_by_index(index)
                    rows = sheet.to_python(skip_empty_area=False)
                    allowance.take_cells(sum(map(len, rows)))
                    _fill_merged(rows, sheet.merged_cell_ranges or [], allowance)
                    if (text := _text(rows, allowance)).strip():
                        yield about.name, text
    except (CalamineError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            "file", f"The workbook is damaged: {str(error)[:200]}. Save it again, or as CSV."
        ) from None


def _fill_merged(
    rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]], allowance: Allowance
) -> None:
    """A name that spans several rows is each one's."""
    for (top, column), (bottom, _) in ranges:
        spanned = rows[top : bottom + 1]
        allowance.take_cells(len(spanned))
        if spanned and column < len(spanned[0]) and isinstance(name := spanned[0][column], str):
            for row in spanned:
                row[column] = name


def _text(rows: list[list[Any]], allowance: Allowance) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        checkpoint()
        cells = [_cell(value) for value in row]
        allowance.take_chars(sum(map(len, cells)))
        filled = [cell for cell in cells if cell]
        if len(filled) > 1:
            writer.writerow(cells)
        else:  # a title, or a line of a tool's output
            text.write("".join(filled) + "\n")
    return ESCAPES.sub("", text.getvalue())


def _cell(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.splitlines())
    if isinstance(value, float):
        return f"{value:.15g}"  # as a spreadsheet shows it
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():g} s"
    return str(value).lower()
