"""llama-batched-bench: Markdown or JSON Lines. Its rates count the tokens of every sequence."""

import re
from collections.abc import Callable

from tokcast.models.errors import InputError
from tokcast.training.readers import llama_bench_md
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.llama_bench import read_settings
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog, Marks
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.tables import Row, Table, find_tables
from tokcast.training.readers.terminal import Terminal
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import agrees, compare, printed, printed_rate

NAME = "llama-batched-bench"

_RATE_HINT = re.compile("s_(?:tg|pp) t/s", re.IGNORECASE)

_JSON_NAMES = {"b": "pl", "s_pp t/s": "speed_pp", "s_tg t/s": "speed_tg", "t_pp s": "t_pp", "t_tg s": "t_tg"}
_OPTION = re.compile(r"\b(\w{1,20}) = (-?\d{1,9})")


def matches(item: Fields) -> bool:
    return "speed_tg" in item and "pl" in item


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        _read_row(item, run)
        read_settings(item, run, None, [])


def announced_options(document: Document) -> Marks[dict[str, str]]:
    """The line of settings above a table, which sweep-bench prints too."""
    options: Marks[dict[str, str]] = Marks()
    for number, line in enumerate(document.lines, 1):
        if "n_kv_max = " in line:
            options.add(number, dict(_OPTION.findall(line[:MAX_LOG_LINE_CHARS])))
    return options


def with_json_names(row: Row, options: dict[str, str] | None) -> Fields:
    cells = {_JSON_NAMES.get(key, key): value for key, value in row.values.items()}
    return Fields((options or {}) | cells, row.line, row.mark)


def rate_tables(document: Document, is_header: Callable[[list[str]], bool]) -> list[Table]:
    return find_tables(document, _RATE_HINT, is_header) if document.has_any("s_tg t/s", "s_pp t/s") else []


def read_text(document: Document, out: Collector) -> None:
    tables = rate_tables(document, {"pp", "tg", "b", "s_tg t/s"}.issubset)
    if not tables:
        return
    log, terminal, options = LlamaLog(document), Terminal(document), announced_options(document)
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
                fields = with_json_names(row, options.before(table.line))
                _read_row(fields, run)
                run.set(model=name, quant=quant_in(name))
                run.set(engine_version=log.builds.before(row.line) or log.builds.after(row.line))
                backend = gpus[0].backend if gpus else None
                if companion:
                    llama_bench_md.read_weights(companion, run, name)
                    run.set(engine_version=log.builds.after(companion.line))
                    backend = companion.text("backend")
                read_settings(fields, run, backend, gpus)
                terminal.read_system(run, row.line)


def _read_row(row: Fields, run: Run) -> None:
    batch, prompt_tokens = row.count("pl"), row.count("pp")
    if not batch or batch < 1:
        raise InputError("B", "The number of sequences is missing.")
    run.set(depth=0, prompt_tokens=prompt_tokens, output_tokens=row.count("tg"))
    run.keep(n_kv_max=row.count("n_kv_max"))
    rate = row.number("speed_tg")
    if row.flag("is_tg_separate"):
        run.batch_rate(rate, 1)
        run.keep(sequences=batch)
        run.assume("The sequences were decoded one after another (-tgs), so the batch is 1.")
    else:
        run.batch_rate(rate, batch)
    generated = batch * (row.count("tg") or 0)
    compare(run, "decode_tps", printed_rate(row, "speed_tg"), generated, printed(row, "t_tg"), lag=0)
    _read_prefill(row, batch, prompt_tokens or 0, run)


def _read_prefill(row: Fields, batch: int, prompt_tokens: int, run: Run) -> None:
    rate, time_s, is_shared = printed_rate(row, "speed_pp"), printed(row, "t_pp"), row.flag("is_pp_shared")
    if is_shared is None and rate and time_s:  # pasted without its line of settings
        is_shared = agrees(rate, prompt_tokens, time_s) and not agrees(rate, batch * prompt_tokens, time_s)
    if is_shared and batch > 1:
        run.keep(shared_prompt_tps=row.number("speed_pp"))
        run.flag("cached_prompt")
        run.assume("The sequences share one prompt (-pps), so its rate is not the batch's prefill rate.")
    else:
        run.set(prefill_tps=row.number("speed_pp"))
        compare(run, "prefill_tps", rate, batch * prompt_tokens, time_s, lag=0)
