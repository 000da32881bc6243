"""`vllm bench serve`: its JSON result and its printed summary, which SGLang's benchmark prints too."""

import re
from typing import Any

from tokcast.training.readers.command import pasted_commands
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import engine_name
from tokcast.training.readers.llama_log import Marks
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.serving import assume_vllm, read_load_test
from tokcast.training.readers.text import Document, clean

NAME = "vllm-bench-serve"

_TITLE = "Serving Benchmark Result"
_LABELS = {
    "backend": "backend",
    "successful requests": "completed",
    "failed requests": "failed",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "request rate configured (rps)": "request_rate",
    "traffic request rate": "request_rate",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "output token throughput (tok/s)": "output_throughput",
    "concurrency": "concurrency",
    "accept length": "accept_length",
    "acceptance length": "accept_length",
    "acceptance rate (%)": "spec_decode_acceptance_rate",
    "drafts": "spec_decode_num_drafts",
    "draft tokens": "spec_decode_draft_tokens",
    "mean e2e latency (ms)": "mean_e2el_ms",
} | {
    f"{statistic} {figure} (ms)": f"{statistic}_{figure}_ms"
    for statistic in ("mean", "median", "p99")
    for figure in ("ttft", "tpot", "itl", "e2el")
}
_ENTRY = re.compile(rf"(?<!peak )\b({'|'.join(map(re.escape, _LABELS))}): *+(.*)", re.IGNORECASE)
_MODEL = re.compile(r"""(?:--model[ =]["']?|[( ]model=')([\w./:-]{1,200})""")
SERVER_PROGRAM = re.compile(r"\b(?:(?:vllm|sglang) serve|sglang\.launch_server|openai\.api_server) ")
_STARTUP = re.compile(r"Initializing an? (?:V\d )?LLM engine \(v([\w.+-]{1,60})\)")
_SERVERS = ("vllm", "sglang", "tensorrt-llm", "llama.cpp", "lmdeploy", "tgi")


def matches(item: Fields) -> bool:
    return "output_throughput" in item and "completed" in item


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows([item], _read_result)


def has_summary(document: Document) -> bool:
    return _TITLE in document.text or "Output token throughput" in document.text


def read_text(document: Document, out: Collector) -> None:
    if not has_summary(document):
        return
    blocks: list[tuple[int, dict[str, str], list[str]]] = []
    values: dict[str, str] = {}  # older versions print the load before the title
    is_open = False
    for number, whole_line in enumerate(document.lines, 1):
        entry = _ENTRY.search(clean(whole_line[:300])) if ":" in whole_line else None
        name = _LABELS.get(entry[1].lower()) if entry else None
        if _TITLE in whole_line or (name == "completed" and (not is_open or name in values)):
            out.expect(len(blocks) + 1)
            values, is_open = {} if is_open else values, True
            blocks.append((number, values, []))
        elif is_open and "=" * 20 in whole_line:
            values, is_open = {}, False
        elif not is_open and (model := _MODEL.search(whole_line)):
            values["model_id"] = model[1]
        if entry and name:
            values[name] = entry[2]
        if is_open:
            blocks[-1][2].append(whole_line)
    commands, startups = pasted_commands(document, SERVER_PROGRAM), startups_in(document)
    for number, found, lines in blocks:
        result = Fields(found, number)
        with out.run(result, "\n".join(lines)) as run:
            if server := commands.before(number):
                run.set(**server.decoding())
            run.set(**(startups.before(number) or {}))
            _read_result(result, run)


def startups_in(document: Document) -> Marks[dict[str, Any]]:
    """The line in which vLLM's server logs its version and its settings."""
    startups: Marks[dict[str, Any]] = Marks()
    for number, line in enumerate(document.lines, 1):
        if version := _STARTUP.search(line):
            eager = "enforce_eager=True" in line or None
            startups.add(number, {"engine": "vllm", "engine_version": version[1], "eager": eager})
    return startups


def _read_result(result: Fields, run: Run) -> None:
    run.set(model=result.text("model_id"), date=result.date("date"))
    engine = engine_name(result.text("backend"))
    if engine in _SERVERS:
        run.set(engine=engine)
    assume_vllm(run)
    read_load_test(result, run)
