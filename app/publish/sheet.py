"""A table as CSV: one header, and rows of the same length that hold plain numbers."""

import csv
import io
from decimal import Decimal

from tokcast.app.publish.page import Page
from tokcast.app.publish.report import Datum
from tokcast.app.publish.words import one_line
from tokcast.models.work import checkpoint
from tokcast.training.data.export import guard

_MOST_CELL_CHARS = 32_000  # Excel holds 32,767


def _written(datum: Datum) -> str:
    if datum is None:
        return ""
    if isinstance(datum, bool):
        return str(datum).lower()
    if isinstance(datum, str):
        return guard(one_line(datum))[:_MOST_CELL_CHARS]
    return format(Decimal(f"{datum:.12g}"), "f")


def sheet(page: Page) -> str:
    """What holds for the whole table is in the last columns, since a comment line would break a reader."""
    records: list[dict[str, Datum]] = []
    for row in page.table.rows:
        data = {name: datum for cell in row.cells for name, datum in cell.data.items()}
        records.append(data | {"cautions": " ".join(row.cautions)})
    stamp = {"date": page.date.isoformat(), "predictor_version": page.predictor_version}
    whole = {
        "about": " ".join([f"{page.title}.", page.headline, *page.warnings]),
        "assumptions": " ".join(page.assumptions),
        "credits": " ".join(page.credits),
    }
    records = [record | stamp for record in records or [{}]]
    records[0] |= whole
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]))
    writer.writeheader()
    for record in records:
        checkpoint()
        writer.writerow({name: _written(datum) for name, datum in record.items()})
    text = out.getvalue()
    # Excel reads UTF-8 only after this mark. Other readers are spared it where they can be.
    return text if text.isascii() else f"\ufeff{text}"
