"""A person's own table of results, as a spreadsheet or a Markdown editor saves it."""

import json
import re
from typing import get_args

from tokcast.models.errors import InputError
from tokcast.models.request import Measured
from tokcast.training.export import unguard
from tokcast.training.readers.fields import (
    BILLION_UNITS,
    GIB_UNITS,
    MS_UNITS,
    RATE_UNITS,
    TOKEN_UNITS,
    Fields,
    parse_number,
)
from tokcast.training.readers.headers import Column, column
from tokcast.training.readers.json_scan import check_nesting
from tokcast.training.readers.labels import LLAMA_CPP_FAMILY, MIN_TOKEN_BATCH, backend_name, engine_name
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.tables import Row, Table, find_tables
from tokcast.training.readers.text import Document, clean, quoted
from tokcast.training.record import Flag

NAME = "spreadsheet"

_FIGURES = {*Measured.model_fields, "speed", "throughput", "tpot_ms"}
_WATTS = {"w": 1.0, "watts": 1.0}
_NUMBERS: dict[str, dict[str, float]] = {
    **dict.fromkeys(
        ("decode_tps", "decode_total_tps", "e2e_total_tps", "prefill_tps", "speed", "throughput"), RATE_UNITS
    ),
    **dict.fromkeys(("ttft_ms", "tpot_ms"), MS_UNITS),
    **dict.fromkeys(
        ("peak_vram_gib", "memory", "device_memory_gb", "usable_memory_gb", "ram_gb", "model_gb"), GIB_UNITS
    ),
    **dict.fromkeys(("params_b", "active_params_b"), BILLION_UNITS),
    **dict.fromkeys(("power_limit_w", "power_w"), _WATTS),
    **dict.fromkeys(("bandwidth_gbs", "ram_bandwidth_gbs"), {"gb/s": 1.0}),  # noqa: RUF024
    **{name: {} for name in ("bpw", "fp16_tflops", "batch", "batch_size", "accepted_length")},
}
_COUNTS = {
    *("context", "depth", "prompt_tokens", "output_tokens", "decode_depth", "device_count", "threads"),
    *("ubatch", "n_batch", "gpu_layers", "cpu_moe_layers", "model_bytes", "repeats"),
}
_HINT = re.compile(
    r"t ?/ ?s|tok|tps|decod|gen|tg|pp|prefill|prompt|eval|ttft|tpot|speed|through|vram|[^\x00-\x7f]",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert):?", re.IGNORECASE
)
_UNIT = re.compile(r"[(\[]?(?:[a-z]{1,6}/s(?:ec)?|tps|m?s|[gm]i?b|w|tokens|b)?[)\]]?", re.IGNORECASE)
_MAX_COLUMNS = 200


def read_text(document: Document, out: Collector) -> None:
    for table in find_tables(document, _HINT, _is_header):
        _take_units_row(table)
        out.expect(len(table.records))
        columns = _columns(table, out)
        mark = table.mark([index for index, found in columns.items() if found.field in _NUMBERS])
        sizes = [
            cells[index]
            for index, found in columns.items()
            if found.field == "memory"
            for _, _, cells in table.records
            if index < len(cells)
        ]
        memory_is_use = any(re.search(r"[.,]\d{0,9}[1-9]|\d{4}", size) for size in sizes)
        for row in table.rows(mark):
            with out.run(row) as run:
                _read_row(row, columns, run, memory_is_use)


def _is_header(names: list[str]) -> bool:
    if len(names) > _MAX_COLUMNS or any(name[:1].isdigit() and name[-1].isdigit() for name in names):
        return False
    fields = {found.field for name in names if name and (found := column(name))}
    return len(fields) > 1 and bool(fields & _FIGURES)


def _take_units_row(table: Table) -> None:
    if table.records and all(_UNIT.fullmatch(cell.strip()) for cell in table.records[0][2]):
        _, text, units = table.records.pop(0)
        table.header_text += f"\n{text}"
        for index, unit in enumerate(units[: len(table.names)]):
            if column(named := f"{table.names[index]} {unit.strip().lower()}".strip()):
                table.names[index] = named


def _columns(table: Table, out: Collector) -> dict[int, Column]:
    """Where two columns hold one field, the one with the field's own name wins, and then the first."""
    columns: dict[str, tuple[int, Column]] = {}
    for index, name in sorted(
        enumerate(table.names), key=lambda item: item[1] not in ("model", "device", "quant")
    ):
        if found := column(name):
            columns.setdefault(found.field, (index, found))
    used = dict(columns.values())
    if unused := [quoted(name) for index, name in enumerate(table.names) if name and index not in used]:
        out.notice(table.line, "skipped", f"These columns are not used: {', '.join(unused)}.")
    return used


def _read_row(row: Row, columns: dict[int, Column], run: Run, memory_is_use: bool) -> None:
    filled = [cell for cell in map(clean, row.cells) if cell]
    if len(filled) <= 1 and not any(
        found.field in _FIGURES and "".join(row.cells[index : index + 1]).strip()[:1].isdigit()
        for index, found in columns.items()
    ):
        raise LeftOutError("skipped", f"{quoted(''.join(filled))} is not a row of results.")
    if any(
        _SUMMARY.fullmatch(cell.strip("*")) for cell in filled[:1] + filled[-1:] if len(cell) < 20
    ) and not _names_run(row, columns):
        raise LeftOutError("skipped", "A row of totals or averages.")
    for index, found in columns.items():
        if index < len(row.cells):
            name = row.table.names[index]
            _read_cell(
                Fields({name: unguard(row.cells[index].strip())}, row.line, row.mark), name, found, run
            )
    _read_software(run)
    _read_batch(run)
    _read_memory(run, memory_is_use)
    if "context" in run.stated and "depth" not in run.stated:
        run.default(
            "The context is taken as the tokens allocated. Add a depth column for tokens already in it.",
            depth=0,
        )


def _names_run(row: Row, columns: dict[int, Column]) -> bool:
    """A run's note may say "average" too, but a summary has no model or device of its own."""
    names = (
        clean(row.cells[index]).strip("*")
        for index, found in columns.items()
        if found.field in ("model", "device") and index < len(row.cells)
    )
    return any(name and not _SUMMARY.fullmatch(name) for name in names)


def _read_cell(cell: Fields, name: str, found: Column, run: Run) -> None:
    field, text = found.field, cell.text(name)
    if text is None:
        return
    if field in _NUMBERS:
        run.set(**{field: cell.number(name, _NUMBERS[field], found.scale or 1)})
        run.spread(run.stated.get(field), cell.deviation(name) if field in ("decode_tps", "speed") else None)
        if field in ("ttft_ms", "tpot_ms") and found.scale is None and text[-1].isdigit():
            run.assume(f"The column {quoted(name)} has no unit, and is taken as milliseconds.")
        if found.tokens and field == "decode_tps":  # llama-bench's names, so its way of timing
            run.default(output_tokens=found.tokens, decode_depth=run.stated.get("depth", 0), depth=0)
        elif found.tokens:
            run.default(prompt_tokens=found.tokens, depth=0)
    elif field in _COUNTS:
        run.set(**{field: -1 if field == "gpu_layers" and text.lower() == "all" else _count(name, text)})
    elif field in ("flash_attention", "speculative"):
        run.set(**{field: cell.flag(name)})
    elif field in ("date", "as_of"):
        run.set(**{field: cell.date(name)})
        if field not in run.stated:
            run.keep(**{f"stated_{field}": text})
            run.assume(
                f"A date such as {quoted(text)} is unclear, and was set aside. Write it as YYYY-MM-DD."
            )
    elif field == "flags":
        for flag in get_args(Flag):
            run.flag(flag, flag in text.split("|"))
    elif field in ("details", "hf_config"):
        value = _json_object(name, cell.values[name])
        run.keep(**value) if field == "details" else run.set(hf_config=value)
    elif field == "ram" and text.isdigit():
        run.set(ram_gb=cell.number(name, scale=found.scale or 1))
    else:
        run.set(**{field: text})


def _count(name: str, text: str) -> int | None:
    """In a count, both `8,192` and `8.192` are grouped digits."""
    ungrouped = re.sub(r"(?<=\d)[.,](?=\d{3}(?!\d|[eE]))", "", text) if len(text) < 40 else text
    number = parse_number(name, ungrouped, TOKEN_UNITS | {"x": 1.0})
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
    check_nesting(value)
    return value


def _read_software(run: Run) -> None:
    """People say "backend" for the engine too."""
    stated = run.stated
    backend = stated.pop("backend", None)
    if backend and not backend_name(backend):
        run.keep(backend=backend) if "engine" in stated else run.set(engine=backend)
    run.set(backend=backend_name(backend), engine=engine_name(stated.get("engine")))
    if stated.get("device_count") == 0:
        del stated["device_count"]
        run.set(gpu_layers=0)
    if "device" not in stated and (stated.get("gpu_layers") == 0 or stated.get("backend") == "cpu"):
        run.set(device=stated.get("cpu"))
    run.keep(total_power_w=stated.pop("power_w", None), n_batch=stated.pop("n_batch", None))
    if stated.get("params_b") == 0:
        del stated["params_b"]


def _read_batch(run: Run) -> None:
    stated = run.stated
    if size := stated.pop("batch_size", None):
        is_gguf = re.search(r"(?i)q\d_|gguf", f"{stated.get('quant')} {stated.get('model')}")
        is_local = stated["engine"] in LLAMA_CPP_FAMILY if "engine" in stated else is_gguf
        if "batch" in stated or (is_local and size >= MIN_TOKEN_BATCH and "decode_total_tps" not in stated):
            run.keep(n_batch=size)
            run.assume(f"A batch size of {size:g} is taken as llama.cpp's -b, not as concurrent sequences.")
        else:
            run.set(batch=size)
    is_batched = stated.get("batch", 1) > 1
    if step_ms := stated.pop("tpot_ms", None):
        stated.setdefault("decode_tps", 1000 / step_ms)
    for name, field, meaning in (
        ("speed", "decode_tps", "each sequence"),
        ("throughput", "decode_total_tps", "the whole batch"),
    ):
        if rate := stated.pop(name, None):
            target = field if is_batched else "decode_tps"
            if stated.setdefault(target, rate) != rate:
                run.keep(**{f"stated_{name}_tps": rate})
            elif is_batched:
                run.assume(f"The {name} is taken as the decode rate of {meaning}.")


def _read_memory(run: Run, memory_is_use: bool) -> None:
    run.keep(model_gb=run.stated.pop("model_gb", None))
    if size_gb := run.stated.pop("memory", None):
        if memory_is_use and "peak_vram_gib" not in run.stated:
            run.set(peak_vram_gib=size_gb)
            run.assume("The memory column is taken as peak use, since its values are not sizes as sold.")
        elif run.stated.get("device_count", 1) > 1 or re.search(
            r"(?i)\+|\b\d ?[x\u00d7]|[x\u00d7] ?\d\b", run.stated.get("device", "")
        ):
            run.keep(stated_memory_gb=size_gb)
            run.assume("The memory of several devices may be a sum or each one's, and was set aside.")
        else:
            run.stated.setdefault("device_memory_gb", size_gb)
            run.assume('The memory column is taken as the device\'s size. Name it "Peak VRAM" if it is use.')
