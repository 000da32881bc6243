"""Writes measurements in tokcast's own formats, which `read_measurements` reads back equal."""

import csv
import json
import re
from collections.abc import Iterable
from typing import Any, Literal, TextIO

from tokcast.models.errors import InputError
from tokcast.training.data.record import COLUMNS, Measurement

ExportFormat = Literal["json", "jsonl", "csv"]

FORMAT_VERSION = 2  # 2 added `external_id`, and corrections to a review
DAMAGED_KEY = "damaged"  # in the `details` of a record that stands for a run that could not be read

# What starts a formula, full-width forms included, and the apostrophe that guards against one.
_GUARDED = tuple("=+-@\uff1d\uff0b\uff0d\uff20'")
# A spreadsheet set to semicolons starts a new cell after one, whatever the quotes.
_INNER_FORMULA = re.compile(r"""; *+"*+ *+[=+\-@\uff1d\uff0b\uff0d\uff20]""")


def write_measurements(measurements: Iterable[Measurement], format: ExportFormat, out: TextIO) -> None:
    """Write each measurement as it comes, holding none of them."""
    if format == "csv":
        writer = csv.DictWriter(out, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for measurement in measurements:
            writer.writerow({name: guard(cell) for name, cell in measurement.to_row().items()})
    elif format == "jsonl":
        for measurement in measurements:
            out.write(_json({"format_version": FORMAT_VERSION, **measurement.stated()}) + "\n")
    elif format == "json":
        out.write(f'{{"format_version":{FORMAT_VERSION},"measurements":[')
        for index, measurement in enumerate(measurements):
            out.write((",\n" if index else "\n") + _json(measurement.stated()))
        out.write("\n]}\n")
    else:
        raise InputError("format", "Unknown export format.", ("json", "jsonl", "csv"))


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def guard(cell: str) -> str:
    """A cell that no spreadsheet runs, and that survives the clean-up of line ends and escapes on reading."""
    if (
        not cell.isprintable()
        or cell != cell.strip()
        or cell.startswith("```")
        or _INNER_FORMULA.search(cell)
    ):
        return "'" + json.dumps(cell).replace(";", "\\u003b")
    return "'" + cell if cell.startswith(_GUARDED) else cell


def unguard(cell: str) -> str:
    """The inverse of `guard`. Any other leading apostrophe is text."""
    if cell.startswith("'\""):
        try:
            return str(json.loads(cell[1:]))
        except ValueError:
            return cell
    return cell[1:] if cell.startswith("'") and cell.startswith(_GUARDED, 1) else cell
