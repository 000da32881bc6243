"""A CSV of an operator's devices or models."""

import csv
import io
from typing import Any

from tokcast.app.store.entries import DIMENSIONS, DeviceRequest, Entry, ModelRequest
from tokcast.models.errors import InputError, Problem
from tokcast.training.readers.text import decode, quoted

MAX_ENTRIES = 5_000
_MOST_PROBLEMS = 10


def _entry_of_row(row: dict[str, str], is_model: bool, notes: list[str]) -> Entry:
    cells: dict[str, Any] = {name: cell for name, cell in row.items() if cell}
    schema = ModelRequest if is_model else DeviceRequest
    fields = {name: cell for name, cell in cells.items() if name in schema.model_fields}
    if not is_model:
        return DeviceRequest.parse(fields).entry(notes)
    truth = {"true": 1, "yes": 1, "false": 0, "no": 0}
    dimensions = {name: truth.get(cell.lower(), cell) for name, cell in cells.items() if name in DIMENSIONS}
    return ModelRequest.parse({**fields, "dimensions": dimensions}).entry(notes)


def read_entries(data: bytes, notes: list[str]) -> list[Entry]:
    """A CSV of devices or of models, in the shipped catalogue's columns. One bad line refuses the file."""
    text, remark = decode(data)
    notes += [remark] if remark else []
    first_line = text.partition("\n")[0]
    lines = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=first_line.count))
    entries: dict[str, Entry] = {}
    problems: list[Problem] = []
    try:
        header = [name.strip().lower() for name in next(lines, [])]
        is_model = "params_b" in header
        if "id" not in header or is_model == ("bandwidth_gbs" in header):
            raise InputError("file", "The header needs `id`, and either `bandwidth_gbs` or `params_b`.")
        used = {*ModelRequest.model_fields, *DIMENSIONS} if is_model else set(DeviceRequest.model_fields)
        if unused := [name for name in header if name and name not in used]:
            notes.append(f"These columns were not used: {', '.join(map(quoted, unused))}.")
        for cells in lines:
            if len(entries) > MAX_ENTRIES or len(problems) >= _MOST_PROBLEMS:
                break
            try:
                if any(cells[len(header) :]):
                    raise InputError("", "The row has more cells than the header.")
                if any(row := [cell.strip() for cell in cells]):
                    entry = _entry_of_row(dict(zip(header, row, strict=False)), is_model, notes)
                    if entries.setdefault(entry.id, entry) is not entry:
                        raise InputError("id", f"{entry.id} is in the file twice.")
            except InputError as error:
                problems.append(Problem(f"line {lines.line_num}", str(error)))
    except csv.Error as error:
        raise InputError(f"line {lines.line_num}", f"This is not CSV: {error}.") from None
    if problems:
        raise InputError(problems[0].field, problems[0].message, more=problems[1:])
    if not 0 < len(entries) <= MAX_ENTRIES:
        raise InputError("file", f"The file should have from 1 to {MAX_ENTRIES:,} rows.")
    return list(entries.values())
