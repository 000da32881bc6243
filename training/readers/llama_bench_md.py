"""llama-bench's Markdown table, with the model's file, the devices and the build from the lines around it."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import BILLION_UNITS, BYTE_UNITS, RATE_UNITS, Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.llama_bench import read_settings, read_test
from tokcast.training.readers.llama_log import LlamaLog
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.tables import Table, find_tables
from tokcast.training.readers.terminal import Terminal
from tokcast.training.readers.text import Document, quoted

NAME = "llama-bench"

_HINT = re.compile("t/s", re.IGNORECASE)
_TEST = re.compile(r"(?:pp ?(\d{1,8}))?\+?(?:tg ?(\d{1,8}))?(?: ?@ ?(?:d|pp)(\d{1,8}))?")
_JSON_NAMES = {
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "fa": "flash_attn",
    "sm": "split_mode",
    "ts": "tensor_split",
    "dev": "devices",
    "ot": "tensor_buft_overrides",
    "nkvo": "no_kv_offload",
    "ncmoe": "n_cpu_moe",
    "fitt": "fit_target",
}


def tables(document: Document) -> list[Table]:
    def is_header(names: list[str]) -> bool:
        return {"test", "t/s"}.issubset(names) and "ttfr (ms)" not in names

    return find_tables(document, _HINT, is_header) if document.has_any("t/s") else []


def read_text(document: Document, out: Collector) -> None:
    found = tables(document)
    if not found:
        return
    log, terminal, previous = LlamaLog(document), Terminal(document), 0
    for table in found:
        out.expect(len(table.records))
        rows = list(table.rows())
        # A name above the table is the model's only if there is just one of each.
        names = set(log.models.between(previous, table.line))
        weights = {(row.values.get("model"), row.values.get("size")) for row in rows if "t/s" in row}
        name = names.pop() if len(names) == len(weights) == 1 else None
        previous = table.line
        for row in rows:
            if len(row.cells) > 1:
                with out.run(row) as run:
                    row.check_full()
                    _read_row(row, run, name, log)
                    terminal.read_system(run, row.line)


def read_weights(row: Fields, run: Run, name: str | None) -> None:
    label = row.text("model")
    run.set(
        model=name or label,
        quant=quant_in(name) or quant_in(label),
        model_bytes=row.count("size", BYTE_UNITS) or None,
        params_b=row.number("params", BILLION_UNITS) or None,
    )
    run.keep(architecture_label=label)


def _read_row(row: Fields, run: Run, name: str | None, log: LlamaLog) -> None:
    test = _TEST.fullmatch((row.text("test") or "").lower())
    if not test:
        raise InputError("test", f"{quoted(row.text('test'))} is not a test such as pp512 or tg128 @ d4096.")
    read_weights(row, run, name)
    rate = row.number("t/s", RATE_UNITS)
    prompt_tokens, output_tokens, depth = (int(part or 0) for part in test.groups())
    read_test(run, prompt_tokens, output_tokens, depth, rate)
    run.spread(rate, row.deviation("t/s"))
    run.set(engine_version=log.builds.after(row.line) or log.builds.before(row.line))
    settings = Fields({_JSON_NAMES.get(key, key): value for key, value in row.values.items()}, row.line)
    read_settings(settings, run, row.text("backend"), log.gpus(row.line))
    # A column appears only when it differs from the default. Builds whose -ngl is -1 default to `auto`.
    if "flash_attn" not in settings and settings.count("n_gpu_layers") != -1:
        run.default(
            "The table has no `fa` column, so flash attention was off, as is llama-bench's default.",
            flash_attention=False,
        )
