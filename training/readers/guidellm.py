"""GuideLLM's `benchmarks.json` and its console tables. Its ITL is what others call TPOT.

Its own TPOT includes the wait for the first token, so it is no decode speed.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import keyword
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.serving import assume_vllm, read_load_test
from tokcast.training.readers.text import Document

NAME = "guidellm"

_HINT = re.compile(r"^[ \t|]*+(?:Benchmark|Metadata) *+\|", re.MULTILINE)
_STRATEGY = re.compile(r"(synchronous|concurrent|throughput|constant|poisson|async|trace)(?:@(\S{1,20}))?")
_RULE = re.compile(r"[\s|]*+[-=][-=\s|]*+")
_MODEL = re.compile(
    r"""(?:validated with model |backend_model=|guidellm .{0,400}--model[ =])["']?([\w./:-]{1,200})"""
)
_MAX_HEADER_LINES = 3
# For each figure, the JSON's metric and statistic, and then the names of its column in several versions.
_FIGURES = {
    "median_tpot_ms": ("inter_token_latency_ms.median", "itl ms mdn", "itl (ms) median"),
    "mean_tpot_ms": ("inter_token_latency_ms.mean", "itl ms mean", "itl (ms) mean"),
    "median_ttft_ms": ("time_to_first_token_ms.median", "ttft ms mdn", "ttft (ms) median"),
    "mean_ttft_ms": ("time_to_first_token_ms.mean", "ttft ms mean", "ttft (ms) mean"),
    "latency_s": (
        *("request_latency.mean", "request latency sec mean", "request latency sec mdn"),
        *("req latency (sec) mean", "req latency (ms) mean"),  # 0.2 labels its seconds as ms
    ),
    "concurrency": ("request_concurrency.mean", "requests concurrency mean", "request stats concurrency"),
    "usual_concurrency": ("request_concurrency.median", "requests concurrency mdn"),
    "output_throughput": ("output_tokens_per_second.mean", "output tokens per sec mean", "out tok/sec mean"),
    "prompt_tokens": (
        *("prompt_token_count.mean", "input tok per req mdn", "prompt tok/req comp"),
        "input tokens per request mdn",
    ),
    "output_tokens": (
        *("output_token_count.mean", "output tok per req mdn", "output tok/req comp"),
        "output tokens per request mdn",
    ),
    "completed": ("request_latency.count", "requests comp tot", "requests made comp"),
    "generated": ("output_token_count.total_sum", "output tokens comp tot", "output tok total comp"),
}
_COLUMNS = {name: columns[1:] for name, columns in _FIGURES.items()} | {
    "duration": ("timings dur sec", "metadata duration (s)"),
    "failed": ("requests err tot", "requests made err"),
}
_KNOWN_COLUMNS = {column for columns in _COLUMNS.values() for column in columns}


def matches(item: Fields) -> bool:
    metrics = (benchmark.child("metrics") for benchmark in item.children("benchmarks"))
    return any("inter_token_latency_ms" in each for each in metrics)


def read_json(item: Fields, out: Collector) -> None:
    benchmarks = item.children("benchmarks")
    out.expect(len(benchmarks))
    for benchmark in benchmarks:
        config = benchmark.child("config" if "config" in benchmark else "args")
        values: dict[str, Any] = benchmark.pick("duration", "start_time")
        for name, (path, *_) in _FIGURES.items():
            metric, _, statistic = path.partition(".")
            values[name] = benchmark.child("metrics").child(metric).child("successful").values.get(statistic)
        strategy = config.child("strategy")
        models = (
            config.child("backend").values.get("model"),
            benchmark.child("worker").values.get("backend_model"),
            item.child("args").values.get("model"),
        )
        values |= strategy.pick("type_", "streams", "rate") | {"model": next(filter(None, models), None)}
        result = Fields(values, benchmark.line)
        with out.run(result, json.dumps(values)) as run:  # the whole of it holds every prompt and answer
            _read_result(result, run)


@dataclass
class _Benchmark:
    line: int
    strategy: re.Match[str]
    cells: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    is_damaged: bool = False


@dataclass
class _Report:
    """One run of the tool. Each of its tables has a row for each benchmark, in the same order."""

    model: str | None
    names: set[str] = field(default_factory=set)
    rows: list[_Benchmark] = field(default_factory=list)

    def goes_on(self, model: str | None, names: list[str], first: re.Match[str]) -> bool:
        """Whether a table with these columns and this first strategy belongs here."""
        is_same = model == self.model and first[0] == self.rows[0].strategy[0]
        return is_same and not self.names.intersection(names, _KNOWN_COLUMNS)


def read_text(document: Document, out: Collector) -> None:
    if not _HINT.search(document.text):
        return
    for report in _reports(document, out):
        for benchmark in report.rows:
            values = {
                name: next((benchmark.cells[column] for column in columns if column in benchmark.cells), None)
                for name, columns in _COLUMNS.items()
            }
            kind, load = benchmark.strategy.groups()
            values |= {"type_": kind, "model": report.model}
            values |= {{"concurrent": "streams", "constant": "rate", "poisson": "rate"}.get(kind, ""): load}
            result = Fields(values, benchmark.line)
            with out.run(result, "\n".join(benchmark.text)) as run:
                if benchmark.is_damaged:
                    raise InputError(
                        "", "One of this benchmark's rows has more or fewer cells than its header."
                    )
                _read_result(result, run)


def _reports(document: Document, out: Collector) -> list[_Report]:
    reports: list[_Report] = []
    model, header, header_lines, index = None, list[list[str]](), list[int](), 0
    names, count = list[str](), 0
    for number, whole_line in enumerate(document.lines, 1):
        line = whole_line[:MAX_LOG_LINE_CHARS].strip()
        if named := _MODEL.search(line):
            model = named[1]
        if "|" not in line or _RULE.fullmatch(line):
            continue
        cells = [cell.strip() for cell in (line[1:].removesuffix("|") if line[0] == "|" else line).split("|")]
        strategy = _STRATEGY.fullmatch(cells[0])
        if cells[0] == "Metadata" or (cells[0] == "Benchmark" and (index or len(header) != 1)):
            header, header_lines, index = [cells], [number], 0
        elif header and not strategy and not index and len(header) < _MAX_HEADER_LINES:
            header.append(cells)
            header_lines.append(number)
        elif header and strategy:
            if not index:
                names = _column_names(header)
                if not (reports and reports[-1].goes_on(model, names, strategy)):
                    reports.append(_Report(model))
                reports[-1].names.update(names)
            rows = reports[-1].rows
            if index == len(rows):
                out.expect(count := count + 1)
                rows.append(_Benchmark(number, strategy))
            rows[index].is_damaged |= len(cells) != len(names) or rows[index].strategy[1] != strategy[1]
            rows[index].cells |= dict(zip(names, cells, strict=False))
            rows[index].text += [*(document.lines[at - 1] for at in header_lines), whole_line]
            out.used(*header_lines, number)
            index += 1
    return reports


def _column_names(header: list[list[str]]) -> list[str]:
    """A heading spans the empty cells after it."""
    names, parts = [], [""] * len(header)
    for column in zip_longest(*header, fillvalue=""):
        parts = [cell or left for cell, left in zip(column, parts, strict=True)]
        names.append(" ".join(" ".join(parts).lower().split()))
    return names


def _read_result(result: Fields, run: Run) -> None:
    run.set(model=result.text("model"), date=result.date("start_time"))
    run.set(prompt_tokens=result.count("prompt_tokens"), output_tokens=result.count("output_tokens"))
    assume_vllm(run)
    kind, limit = keyword(result.text("type_")), None
    if kind == "synchronous":
        limit = 1
    elif kind == "concurrent":
        limit = result.count("streams") or result.count("usual_concurrency") or result.count("concurrency")
    run.keep(strategy=kind)
    load = {"max_concurrency": limit, "request_rate": result.values.get("rate")}
    # Its rates count requests that the ends of the timed window cut short.
    read_load_test(Fields({**result.values, **load}, result.line), run, result.number("latency_s"))
