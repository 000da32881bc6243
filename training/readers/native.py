"""tokcast's own formats: exports, corpus files, `/check` bodies and the output of `tokcast check --json`.

These are read exactly as written. Nothing is interpreted, so what was exported comes back equal.
"""

import json
import re

from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request
from tokcast.training.data.export import DAMAGED_KEY, FORMAT_VERSION, unguard
from tokcast.training.data.record import COLUMNS, CheckDetails, Measurement
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.json_scan import check_nesting
from tokcast.training.readers.reading import Collector, LeftOutError
from tokcast.training.readers.spreadsheet import Sheet
from tokcast.training.readers.tables import Row, find_tables
from tokcast.training.readers.text import Document, quoted

NAME = "tokcast"

_ENVELOPES = ("measurements", "requests")
_RECORD_ONLY_COLUMNS = {"row_id", "details", "flags"}


def matches(item: Fields) -> bool:
    return any(name in item for name in ("measured", "measurement", *Measured.model_fields)) or any(
        isinstance(item.values.get(name), list) for name in _ENVELOPES
    )


def read_json(item: Fields, out: Collector) -> None:
    envelope = next((name for name in _ENVELOPES if isinstance(item.values.get(name), list)), None)
    rows = item.children(envelope) if envelope else [item]
    version = item.values.get("format_version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        known = f"this release reads up to {FORMAT_VERSION}"
        raise InputError("file", f"The file is in format version {quoted(version)}, and {known}.")
    out.may_be_empty |= "format_version" in item
    out.expect(len(rows))
    for row in rows:
        with out.run(row) as run:
            run.record = _storable(_record(row.child("measurement") if "measurement" in row else row))


def _record(row: Fields) -> Measurement:
    values = {name: value for name, value in row.values.items() if name != "format_version"}
    if "" in values:
        raise InputError("", "Each item should be an object.")
    if "setup" in values:
        return Measurement.parse(values)
    figures = {
        name: values.pop(name) for name in Measured.model_fields if name in values and "measured" not in row
    }
    measured = Measured.parse(values.pop("measured", figures))
    about = {name: values.pop(name) for name in Measurement.model_fields if name in values}
    checked = {name: values.pop(name) for name in CheckDetails.model_fields if name in values}
    setup = Request.parse(values)
    record = Measurement.parse({"source": NAME, **about, "setup": setup, "measured": measured})
    if not checked:
        return record
    return record.replace(details=record.details | CheckDetails.parse(checked).as_details())


def _storable(record: Measurement) -> Measurement:
    if DAMAGED_KEY in record.details and not record.measured.stated():
        raise LeftOutError("unreadable", "This run was damaged in the database that it was exported from.")
    free_form = [record.details, record.setup.hf_config, record.setup.gguf_metadata]
    if any(free_form):
        check_nesting(free_form, above=3)  # room for an export's envelope
        try:
            json.dumps(free_form, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise InputError("details", "This holds NaN, infinity or text that is not Unicode.") from None
    return record


def read_csv(document: Document, out: Collector) -> None:
    """An export or a corpus file. One with another header or delimiter is left to the spreadsheet reader."""
    names = document.text[:8_000].partition("\n")[0].replace('"', "").split(",")
    if not (set(COLUMNS).issuperset(names) and _RECORD_ONLY_COLUMNS.intersection(names)):
        return
    out.may_be_empty = _RECORD_ONLY_COLUMNS.issubset(names)  # an older export has fewer columns than ours
    for table in find_tables(document, re.compile("|".join(_RECORD_ONLY_COLUMNS)), names.__eq__):
        out.expect(len(table.records))
        sheet = Sheet(table, out)
        for row in table.rows("."):
            with out.run(row) as run:
                row.check_full()
                if not any(row.values.get(name) for name in ("model", "device", "details")):
                    sheet.check_is_run(row)
                try:
                    run.record = _from_row(row)
                except InputError:  # a spreadsheet may have respelled its dates and numbers
                    sheet.read_row(row, run)


def _from_row(row: Row) -> Measurement:
    return _storable(Measurement.from_row({name: unguard(cell) for name, cell in row.values.items() if cell}))
