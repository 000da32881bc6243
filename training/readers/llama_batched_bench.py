"""llama-batched-bench: Markdown or JSON Lines. Its rates count the tokens of every sequence."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers import llama_bench_md
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.llama_bench import read_settings
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog, Marks
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.tables import Row, find_tables
from tokcast.training.readers.text import Document

NAME = "llama-batched-bench"

_JSON_NAMES = {"b": "pl", "s_pp t/s": "speed_pp", "s_tg t/s": "speed_tg"}
_HINT = re.compile("s_tg t/s", re.IGNORECASE)
_OPTION = re.compile(r"\b(\w{1,20}) = (-?\d{1,9})")


def matches(item: Fields) -> bool:
    return "speed_tg" in item and "pl" in item


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        _read_row(item, run)
        read_settings(item, run, None, [])


def read_text(document: Document, out: Collector) -> None:
    tables = find_tables(document, _HINT, {"pp", "tg", "b", "s_tg t/s"}.issubset)
    if not tables:
        return
    log = LlamaLog(document)
    options: Marks[dict[str, str]] = Marks()
    for number, line in enumerate(document.lines, 1):
        if "n_kv_max = " in line:
            options.add(number, dict(_OPTION.findall(line[:MAX_LOG_LINE_CHARS])))
    companions: Marks[Row] = Marks()
    for table in llama_bench_md.tables(document):
        if first := next(table.rows(), None):
            companions.add(table.line, first)

    for table in tables:
        out.expect(len(table.records))
        name = log.models.before(table.line) or None
        # A llama-bench table under the same model's name has the size, quant and backend that this one lacks.
        companion = companions.after(table.line) if name else None
        if companion and log.models.before(companion.line) != name:
            companion = None
        gpus = log.gpus(table.line)
        for row in table.rows():
            with out.run(row) as run:
                row.check_full()
                cells = {_JSON_NAMES.get(key, key): value for key, value in row.values.items()}
                fields = Fields((options.before(table.line) or {}) | cells, row.line, row.mark)
                _read_row(fields, run)
                run.set(model=name, quant=quant_in(name))
                run.set(engine_version=log.builds.before(row.line) or log.builds.after(row.line))
                backend = gpus[0].backend if gpus else None
                if companion:
                    llama_bench_md.read_weights(companion, run, name)
                    run.set(engine_version=log.builds.after(companion.line))
                    backend = companion.text("backend")
                read_settings(fields, run, backend, gpus)


def _read_row(row: Fields, run: Run) -> None:
    batch, prompt_tokens = row.count("pl"), row.count("pp")
    if not batch or batch < 1:
        raise InputError("B", "The number of sequences is missing.")
    run.set(depth=0, prompt_tokens=prompt_tokens, output_tokens=row.count("tg"))
    run.keep(n_kv_max=row.count("n_kv_max"))
    rate, prefill_tps = row.number("speed_tg"), row.number("speed_pp")
    if row.flag("is_tg_separate"):
        run.batch_rate(rate, 1)
        run.keep(sequences=batch)
        run.assume("The sequences were decoded one after another (-tgs), so the batch is 1.")
    else:
        run.batch_rate(rate, batch)
    if row.flag("is_pp_shared") and batch > 1:
        run.keep(shared_prompt_tps=prefill_tps)
        run.flag("cached_prompt")
        run.assume("The sequences share one prompt (-pps), so its rate is not the batch's prefill rate.")
    else:
        run.set(prefill_tps=prefill_tps)
