"""What a table's layout says beyond its cells: units or groups over its columns, and cells left out."""

import re
from collections import Counter

from tokcast.models.work import checkpoint
from tokcast.training.readers.headers import column
from tokcast.training.readers.sheet_grid import heading
from tokcast.training.readers.tables import Table, cells_above, is_figure
from tokcast.training.readers.text import Document

UNIT = re.compile(r"[(\[]?(?:[a-z]{1,6}/s(?:ec)?|tps|m?s|[gm]i?b|w|tokens|b|-)?[)\]]?", re.IGNORECASE)

_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert):?", re.IGNORECASE
)
_DITTO = re.compile("[\"\u201d\u3003^\u2191]|''|ditto|same(?: as above)?", re.IGNORECASE)


def take_units_row(table: Table) -> None:
    if table.records and all(UNIT.fullmatch(cell.strip()) for cell in table.records[0][2]):
        _, text, units = table.records.pop(0)
        table.header_text += f"\n{text}"
        for index, unit in enumerate(units[: len(table.names)]):
            if column(named := f"{table.names[index]} {unit.strip().lower()}".strip()) or heading(named):
                table.names[index], table.titles[index] = named, f"{table.titles[index]} {unit}"


def take_groups_row(table: Table, document: Document) -> None:
    """A card or a model above a header that repeats itself belongs to the columns up to the next one."""
    repeated = {name for name, count in Counter(table.names).items() if count > 1 and column(name)}
    above = cells_above(table, document) if repeated else []
    group = ""
    for index, name in enumerate(table.names):
        if index < len(above) and (cell := above[index].strip()):
            group = cell if heading(cell) else ""
        if group and name in repeated:
            table.titles[index] = f"{group} {table.titles[index]}"
            table.names[index] = table.titles[index].lower()


def take_section_rows(table: Table) -> list[int]:
    """A row that is only a name, of a kind that has no column, names the rows below. Gives their lines."""
    own = {found.field for name in table.names if (found := column(name))}
    sections: dict[int, dict[str, str]] = {}
    for line, _, cells in table.records:
        checkpoint()
        filled = [cell.strip("* ") for cell in cells if cell.strip()]
        named = heading(filled[0]) if len(filled) == 1 and not is_figure(filled[0]) else None
        if named and own.isdisjoint(named[0]):
            sections[line] = named[0]
    fields = sorted({field for named in sections.values() for field in named})
    records, current = [], dict.fromkeys(fields, "-")
    for line, text, cells in table.records:
        if line in sections:
            is_new_model = "model" in sections[line] and "quant" in current
            current |= ({"quant": "-"} if is_new_model else {}) | sections[line]
        else:
            records.append((line, text, [*current.values(), *cells]))
    table.names, table.titles, table.records = fields + table.names, fields + table.titles, records
    return list(sections)


def fill_down(table: Table) -> int | None:
    """A ditto mark, or a blank that starts its row, is the name above it. Gives the first such line."""
    fields = [found.field if (found := column(name)) else None for name in table.names]
    named = sorted(fields.index(field) for field in ("device", "model", "quant", "engine") if field in fields)
    above: dict[int, str] = {}
    first = None
    for line, _, cells in table.records:
        checkpoint()
        has_figure = any(map(is_figure, cells))
        for index in named:
            cell = cells[index].strip() if index < len(cells) else "-"
            is_left_out = not cell and fields[index] in ("device", "model") and index == named[0]
            if not (is_left_out or _DITTO.fullmatch(cell)):
                above[index] = cell if has_figure or heading(cell) else ""
            elif has_figure and above.get(index) and not any(map(is_summary, cells)):
                cells[index], first = above[index], first or line
    return first


def is_summary(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell.strip("* ")))
