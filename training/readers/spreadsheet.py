"""A person's own table of results, as a spreadsheet or a Markdown editor saves it."""

import json
import re
from contextlib import suppress
from functools import cached_property
from typing import cast

from tokcast.models.errors import InputError
from tokcast.models.request import Measured
from tokcast.models.sniffing import DecimalMark
from tokcast.models.systems import system_in
from tokcast.training.data.export import unguard
from tokcast.training.data.record import Flag
from tokcast.training.readers import fields
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.headers import Column, column
from tokcast.training.readers.json_scan import check_nesting
from tokcast.training.readers.prose import names_rate
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.sheet_grid import UNLABELLED, Grid, heading, is_grid
from tokcast.training.readers.sheet_layout import (
    UNIT,
    fill_down,
    is_summary,
    take_groups_row,
    take_section_rows,
    take_units_row,
)
from tokcast.training.readers.sheet_meaning import set_aside, settle
from tokcast.training.readers.sheet_rates import TIME_COLUMNS, Timings, settle_bare_columns
from tokcast.training.readers.sheet_speculation import SPECULATION_COLUMNS, SpeculationColumns
from tokcast.training.readers.tables import Row, Table, find_tables
from tokcast.training.readers.text import Document, clean, quoted

NAME = "spreadsheet"

_FIGURES = {*Measured.model_fields, "speed", "throughput", "tpot_ms", "prefill_and_decode"}
_RATES = ("decode_tps", "decode_total_tps", "e2e_total_tps", "prefill_tps", "speed", "throughput")
_TIMES = ("ttft_ms", "tpot_ms")
_SIZES = ("peak_vram_gib", "memory", "device_memory_gb", "usable_memory_gb", "ram_gb", "model_gb")
_WATTS = {"w": 1.0, "watts": 1.0}
_NUMBERS: dict[str, dict[str, float]] = {
    **dict.fromkeys(_RATES, fields.RATE_UNITS),
    **dict.fromkeys(_TIMES, fields.MS_UNITS),
    **dict.fromkeys(_SIZES, fields.GIB_UNITS),
    **dict.fromkeys(("params_b", "active_params_b"), fields.BILLION_UNITS),
    **dict.fromkeys(("power_limit_w", "power_w"), _WATTS),
    **dict.fromkeys(("bandwidth_gbs", "ram_bandwidth_gbs"), {"gb/s": 1.0}),  # noqa: RUF024
    **{name: {} for name in ("bpw", "fp16_tflops", "batch", "batch_size", "accepted_length")},
}
_COUNTS = {
    *("context", "depth", "prompt_tokens", "output_tokens", "decode_depth", "device_count", "threads"),
    *("ubatch", "n_batch", "gpu_layers", "cpu_moe_layers", "model_bytes", "repeats"),
}
_HINT = re.compile(  # a line of a log has a setting, a time or a function's name
    r"^(?!.*?(?: = |\d:\d\d))(?![a-z]{1,5} {1,20}+\w{1,30}+: |\w{1,40}+: .*\w_\w)"
    r".*?(?:t ?/ ?s|tok|tps|decod|gen|tg|pp|prefill|prompt|eval|ttft|tpot|speed|through|vram|[^\x00-\x7f]"
    r"|model|gpu|card|device|test|[rg]tx|quant)",
    re.IGNORECASE | re.MULTILINE,
)
_STATISTIC = re.compile(
    r"\b(?:min|max|peak|std\w*|dev\w*|p\d\d|median|best|worst|per (?:w|watt|dollar))\b|/ ?(?:w\b|\$)"
)
_SIZE_AND_KIND = re.compile(r"(\d{1,4}) ?Gi?B[ /,(]{1,3}(?:(?:G|LP)?DDR|HBM)", re.IGNORECASE)
_NUMERIC = re.compile(r"\d[\d.,]*+(?: ?[a-z/]{1,9})?")
_MAX_NAMES_TRIED = 20_000


def read_text(document: Document, out: Collector) -> None:
    Sheets().read_text(document, out)


class Sheets:
    """Finds the tables in one file. After many lines that are no header, only those with a rate are tried."""

    def __init__(self) -> None:
        self._names_left = _MAX_NAMES_TRIED

    def read_text(self, document: Document, out: Collector) -> None:
        for table in find_tables(document, _HINT, self._is_header):
            take_units_row(table)
            take_groups_row(table, document)
            if line := fill_down(table):
                out.notice(line, "assumed", "A name that a row leaves out is taken from the row above it.")
            if not _is_plain(table.names):
                _read_grid(table, _title(document, table), out)
            elif table.records:
                _read_plain(table, out)

    def _is_header(self, names: list[str]) -> bool:
        if len(names) < 2 or (self._names_left < 0 and not any(map(names_rate, names))):
            return False
        if all(map(UNIT.fullmatch, names)) or _NUMERIC.fullmatch("".join(names[:1])):
            return False
        if not any(_NUMERIC.fullmatch(name) and not heading(name) for name in names):
            if _is_plain(names) or is_grid(names):
                return True
            self._names_left -= len(names)
        return False


def _is_plain(names: list[str]) -> bool:
    known = {found.field for name in names if name and (found := column(name))}
    is_timed = bool(known & {"decode_s", "prefill_s", "run_s"} and known & {"output_tokens", "prompt_tokens"})
    return len(known) > 1 and (is_timed or bool(known & _FIGURES)) and not is_grid(names)


def _title(document: Document, table: Table) -> str:
    above = [line for line in document.lines[max(0, table.line - 4) : table.line - 1] if line.strip(" ,;\t`")]
    return above[-1][-300:] if above else ""


def _read_plain(table: Table, out: Collector) -> None:
    if sections := take_section_rows(table):
        out.used(*sections)
        out.notice(sections[0], "assumed", "A row that is only a name is taken to describe the rows below.")
    if (sheet := Sheet(table, out)).has_figures:
        out.read_rows(list(table.rows(".")), sheet.read_row)
    else:
        message = f"No column of {quoted(table.header_text)} is a speed. Give one a unit, such as tok/s."
        out.notice(table.line, "unreadable", message)


def _read_grid(table: Table, title: str, out: Collector) -> None:
    grid, mark = Grid(table, title), table.mark(range(len(table.names)))
    for line, text, cells in table.records:
        if any(map(is_summary, cells[:2])):
            out.notice(line, "skipped", "A row of totals or averages.")
            continue
        runs = list(grid.runs(line, text, cells))
        for run in filter(None, runs):
            sheet = Sheet(run, out, mark)
            out.read_rows(
                list(run.rows(mark)), sheet.guess_row if UNLABELLED in run.names else sheet.read_row
            )
        if None in runs:
            message = "It is unclear which speed a figure in this row is. Put decode tok/s in its header."
            out.notice(line, "unreadable", message)


class Sheet:
    """A table's columns, and what only a whole column shows."""

    def __init__(self, table: Table, out: Collector, mark: DecimalMark | None = None) -> None:
        self._table, self._given_mark = table, mark
        self._columns = _columns(table, out)
        self._timings = Timings(table, self._columns)

    @property
    def has_figures(self) -> bool:
        fields = {found.field for found in self._columns.values()}
        return not fields.isdisjoint((*_FIGURES, "decode_s", "prefill_s", "run_s"))

    @cached_property
    def _mark(self) -> DecimalMark:
        numeric = [at for at, found in self._columns.items() if found.field in (*_NUMBERS, *TIME_COLUMNS)]
        return self._given_mark or self._table.mark(numeric)

    @cached_property
    def _memory_is_use(self) -> bool:
        sizes = (size for _, _, cells in self._table.records for size in self._cells(cells, {"memory"}))
        return any(re.search(r"[.,]\d{0,9}[1-9]|\d{4}", size) for size in sizes)

    @cached_property
    def _speculation(self) -> SpeculationColumns:
        return SpeculationColumns(self._table, self._columns)

    def _cells(self, cells: list[str], wanted: set[str]) -> list[str]:
        indexes = (index for index, found in self._columns.items() if found.field in wanted)
        return [clean(cells[index]).strip("*") for index in indexes if index < len(cells)]

    def guess_row(self, row: Row, run: Run) -> None:
        run.guess("Nothing says what this table's figures are, so they are taken as decode tok/s.")
        self.read_row(row, run)

    def check_is_run(self, row: Row) -> None:
        filled = [cell for cell in row.cells if cell.strip()]
        if len(filled) <= 1 and not any(cell[:1].isdigit() for cell in self._cells(row.cells, _FIGURES)):
            raise LeftOutError("skipped", f"{quoted(''.join(filled))} is not a row of results.")
        # A run's note may say "average" too, but a summary has no model or device of its own.
        if is_summary(filled[0]) or is_summary(filled[-1]):
            names = self._cells(row.cells, {"model", "device"})
            if all(not name or is_summary(name) for name in names):
                raise LeftOutError("skipped", "A row of totals or averages.")

    def read_row(self, row: Row, run: Run) -> None:
        self.check_is_run(row)
        for index, found in self._columns.items():
            if index < len(row.cells) and row.cells[index].strip():
                name = row.table.names[index]
                cell = Fields({name: unguard(row.cells[index].strip())}, row.line, self._mark)
                if found.field in SPECULATION_COLUMNS:
                    self._speculation.read_cell(cell, name, found.field, run)
                elif found.field not in TIME_COLUMNS:
                    _read_cell(cell, name, found, run)
            elif found.field == "as_of":
                run.default(as_of=None)  # left blank on purpose, as in an export
        self._speculation.settle(run)
        settle(run, self._memory_is_use)
        self._timings.read(Fields(row.values, row.line, self._mark), run)


def _columns(table: Table, out: Collector) -> dict[int, Column]:
    """Where two columns hold one field, the one with the field's own name wins, and then the first."""
    columns: dict[str, tuple[int, Column]] = {}
    named = settle_bare_columns(
        table, {at: found for at, name in enumerate(table.names) if (found := column(name))}
    )
    for index in sorted(named, key=lambda index: table.names[index] not in ("model", "device", "quant")):
        columns.setdefault(named[index].field, (index, named[index]))
    used = dict(columns.values())
    for figure, others in (("decode_tps", _RATES[:3] + _RATES[4:]), ("prefill_tps", ("prefill_tps",))):
        if (
            columns.keys().isdisjoint(others)
            and (at := Timings(table, used).column_by_arithmetic(figure)) is not None
        ):
            used[at] = Column(figure)
    unused = [name for index, name in enumerate(table.names) if name and index not in used]
    rivals = {table.names[at] for at, found in named.items() if found.field in _RATES}
    lost = [name for name in unused if (names_rate(name) or name in rivals) and not _STATISTIC.search(name)]
    if speeds := [quoted(name) for name in lost]:
        out.notice(table.line, "unreadable", f"These columns of speeds were not read: {', '.join(speeds)}.")
    if rest := [quoted(name) for name in unused if name not in lost]:
        out.notice(table.line, "skipped", f"These columns are not used: {', '.join(rest)}.")
    return used


def _read_cell(cell: Fields, name: str, found: Column, run: Run) -> None:
    field, text = found.field, cell.text(name)
    if text is None:
        return
    if field == "model_gb" and re.fullmatch(r"(?i)[\dx.,]{1,9} ?b(?:[ -]?a[\d.]{1,5}b)?", text):
        run.set(model_size=text)
    elif field in ("memory", "device_memory_gb") and (size := _SIZE_AND_KIND.match(text)):
        run.set(**{field: float(size[1])})
    elif field == "prefill_and_decode":
        rates = re.split(r"/(?= ?~?\d)", text[:200])
        if len(rates) != 2:
            raise InputError(name, f"{quoted(text)} is not two speeds, such as 1150 / 33.5.")
        pair = Fields(dict(zip(("prefill_tps", "decode_tps"), rates, strict=True)), cell.line, cell.mark)
        run.set(**{figure: pair.number(figure, fields.RATE_UNITS) for figure in pair.values})
    elif field in _NUMBERS:
        run.set(**{field: cell.number(name, _NUMBERS[field], found.scale or 1)})
        run.spread(run.stated.get(field), cell.deviation(name) if field in ("decode_tps", "speed") else None)
        if field in _TIMES and found.scale is None and text[-1].isdigit():
            run.guess(f"The column {quoted(name)} has no unit, and is taken as milliseconds.")
        if found.tokens and field == "decode_tps":  # llama-bench's names, so its way of timing
            run.default(output_tokens=found.tokens, depth=0)
            run.decodes_without_prompt = True
        elif found.tokens:
            run.default(prompt_tokens=found.tokens, depth=0)
    elif field in _COUNTS:
        run.set(**{field: -1 if field == "gpu_layers" and text.lower() == "all" else _count(name, text)})
    elif field == "flash_attention":
        run.set(flash_attention=cell.flag(name))
    elif field in ("os", "vision", "eager", "graphs"):
        _read_if_clear(cell, name, field, run)
    elif field in ("date", "as_of"):
        run.set(**{field: cell.date(name)})
        if field not in run.stated:
            run.keep(**{f"stated_{field}": text})
            run.assume(
                f"A date such as {quoted(text)} is unclear, and was set aside. Write it as YYYY-MM-DD."
            )
    elif field == "external_id":  # a spreadsheet may add the point
        run.set(external_id=text.removesuffix(".0") if re.fullmatch(r"\d+\.0", text) else text)
    elif field == "flags":
        run.flags += cast(list[Flag], text.split("|"))  # checked with the rest of the record
    elif field == "details":
        run.details |= _json_object(name, cell.values[name])
    elif field in ("hf_config", "gguf_metadata"):
        run.set(**{field: _json_object(name, cell.values[name])})
    elif field == "ram" and text.isdigit():
        run.set(ram_gb=cell.number(name, scale=found.scale or 1))
    else:
        run.set(**{field: text})


def _read_if_clear(cell: Fields, name: str, field: str, run: Run) -> None:
    """Tables often have such a column only as a remark, so a cell that is unclear does not cost its row."""
    text = cell.text(name) or ""
    value = None
    with suppress(InputError):
        value = system_in(text) if field == "os" else cell.flag(name)
    if value is None:
        set_aside(run, name, field, text)
    elif field == "graphs":
        run.set(eager=not value)
    else:
        run.set(**{field: value})


def _count(name: str, text: str) -> int | None:
    """In a count, both `8,192` and `8.192` are grouped digits."""
    ungrouped = re.sub(r"(?<=\d)[.,](?=\d{3}(?!\d|[eE]))", "", text) if len(text) < 40 else text
    number = fields.parse_number(name, ungrouped, fields.TOKEN_UNITS | {"x": 1.0})
    return None if number is None else round(number)


def _json_object(name: str, text: str) -> dict[str, object]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        if name == "details":
            return {"text": text}
        raise InputError(name, "This cell should hold a JSON object.")
    check_nesting(value, above=4)  # room for an export's envelope
    return value
