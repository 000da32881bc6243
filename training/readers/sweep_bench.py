"""ik_llama.cpp's llama-sweep-bench: Markdown or JSON Lines. It times both phases apart, at the depth N_KV."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.command import pasted_commands
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.llama_batched_bench import announced_options, rate_tables, with_json_names
from tokcast.training.readers.llama_bench import read_settings
from tokcast.training.readers.llama_load import loads_at, read_load
from tokcast.training.readers.llama_log import LlamaLog
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.terminal import Terminal
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import printed, printed_rate, state_rate

NAME = "llama-sweep-bench"

_PROGRAM = re.compile(r"sweep-bench(?:\.exe)?[\"']? +[-\\^`]")


def matches(item: Fields) -> bool:
    return "speed_tg" in item and "n_kv" in item and "pl" not in item


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        _read_row(item, run)


def _is_header(names: list[str]) -> bool:
    return "n_kv" in names and "b" not in names and not {"s_tg t/s", "s_pp t/s"}.isdisjoint(names)


def read_text(document: Document, out: Collector) -> None:
    tables = rate_tables(document, _is_header)
    if not tables:
        return
    log, terminal, options = LlamaLog(document), Terminal(document), announced_options(document)
    commands = pasted_commands(document, _PROGRAM)
    loads = loads_at(document, (table.line for table in tables))
    for table in tables:
        out.expect(len(table.records))
        for row in table.rows():
            with out.run(row) as run:
                row.check_full()
                _read_row(with_json_names(row, options.before(table.line)), run)
                read_load(loads[table.line], table.line, run, log)
                if command := commands.before(table.line):
                    command.fill(run)
                terminal.read_system(run, table.line)
                _drop_full_context(run)


def _read_row(row: Fields, run: Run) -> None:
    depth, prompt_tokens, output_tokens = map(row.count, ("n_kv", "pp", "tg"))
    if depth is None:
        raise InputError("N_KV", "The depth is missing.")
    run.decodes_without_prompt = True
    run.set(batch=1, depth=depth, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    state_rate(run, "prefill_tps", printed_rate(row, "speed_pp"), prompt_tokens, printed(row, "t_pp"))
    state_rate(run, "decode_tps", printed_rate(row, "speed_tg"), output_tokens, printed(row, "t_tg"))
    read_settings(row, run, None, [])
    run.default(engine="ik_llama.cpp")
    run.set(context=row.count("n_kv_max") or None)
    if run.stated.get("gpu_layers") == -1:  # not given: none of them in ik_llama.cpp, and all in a port
        del run.stated["gpu_layers"]
        run.flag("placement_unknown")
    _drop_full_context(run)


def _drop_full_context(run: Run) -> None:
    """The last row's prompt ends where the cache does. Its generated tokens took the same cells."""
    tokens = sum(run.stated.get(name, 0) for name in ("depth", "prompt_tokens", "output_tokens"))
    if run.stated.get("context", tokens) < tokens:
        del run.stated["context"]
