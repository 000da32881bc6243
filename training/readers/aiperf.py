"""AIPerf's JSON, its CSV and its console table. Its `inter_token_latency` is what others call TPOT."""

import re
from dataclasses import dataclass, field
from typing import Any

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import MS_UNITS, Fields
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.serving import assume_vllm, read_load_test
from tokcast.training.readers.tables import Row, Table, find_tables
from tokcast.training.readers.text import Document, quoted

NAME = "aiperf"

_HINT = re.compile("metric", re.IGNORECASE)
_LABEL = re.compile(r"([A-Za-z][\w .-]{0,80}?) ?(?:\(([^()]{1,30})\))?")
_OPTION = re.compile(
    r"""(?<!\S)(-m|--model(?:-names)?|--concurrency|--request-rate)[\s=]++["']?([\w./:-]{1,200})"""
)
_DURATION = re.compile(r"Benchmark Duration: ([\d.,]{1,20}) sec")
_COMMAND = re.compile(r"(?:aiperf|genai-perf)\s+profile\s")
_FOOTER = re.compile("CLI Command:|Benchmark Duration:")
_COMMAND_CHARS = 4_000
_TOPIC = re.compile("token|request|benchmark")
_COMMAND_LINES = 200  # other tables may stand between


def matches(item: Fields) -> bool:
    return "avg" in item.child("output_token_throughput")


def read_json(item: Fields, out: Collector) -> None:
    with out.run(item) as run:
        config = item.child("input_config")
        names = config.child("endpoint").array("model_names") or config.array("model_names")
        names = names or [model.values.get("name") for model in config.child("models").children("items")]
        run.set(model=Fields({"model": names[0]}, item.line).text("model") if len(names) == 1 else None)
        run.set(date=item.date("start_time"))
        _read_metrics(item, _load(config), run)


def _load(config: Fields) -> Fields:
    """Later versions list phases, of which a warm-up is not in the results."""
    phases = [
        phase
        for phase in config.children("phases")
        if "warmup" not in (phase.text("kind"), phase.text("name")) and not phase.flag("exclude_from_results")
    ]
    return phases[0] if len(phases) == 1 else config.child("loadgen")


def _read_metrics(metrics: Fields, load: Fields, run: Run) -> None:
    assume_vllm(run)
    completed, throughput = (
        metrics.child("request_count").count("avg"),
        metrics.child("output_token_throughput"),
    )
    output_tokens = metrics.child("output_sequence_length").number("avg")
    duration_ms, latency_ms = (
        _ms(metrics, name, "avg") for name in ("benchmark_duration", "request_latency")
    )
    result = {
        "completed": completed,
        "failed": metrics.child("error_request_count").count("avg"),
        "duration": duration_ms and duration_ms / 1000,
        "generated": completed and output_tokens and completed * output_tokens,
        "output_throughput": throughput.values.get("avg"),
        "mean_e2el_ms": latency_ms,
        "median_itl_ms": _ms(metrics, "inter_chunk_latency", "p50"),
        "max_concurrency": load.count("concurrency"),
        "request_rate": load.number("request_rate") or load.number("rate"),
    }
    if not duration_ms and latency_ms and output_tokens:  # Little's law
        result["concurrency"] = (throughput.number("avg") or 0) / output_tokens * latency_ms / 1000
    for figure, metric in (("ttft", "time_to_first_token"), ("tpot", "inter_token_latency")):
        for statistic, key in (("mean", "avg"), ("median", "p50"), ("p99", "p99")):
            result[f"{statistic}_{figure}_ms"] = _ms(metrics, metric, key)
    run.set(prompt_tokens=metrics.child("input_sequence_length").count("avg"))
    run.set(output_tokens=output_tokens and round(output_tokens))
    read_load_test(Fields(result, metrics.line), run)


def _ms(item: Fields, metric: str, statistic: str) -> float | None:
    unit = (item.child(metric).text("unit") or "ms").lower()
    if unit not in MS_UNITS:
        raise InputError(metric, f"{quoted(unit)} is not a unit of time.")
    return item.child(metric).number(statistic, scale=MS_UNITS[unit])


@dataclass
class _Report:
    """The tables of one run, with each metric in the JSON's shape."""

    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)


def read_text(document: Document, out: Collector) -> None:
    if not re.search("Output Token|Inter Token", document.text, re.IGNORECASE):
        return
    reports = [report for report in _reports(document) if _has_speeds(report)]
    for index, report in enumerate(reports):
        first, last = report.lines[0], report.lines[-1]
        start = reports[index - 1].lines[-1] if index else 0
        end = reports[index + 1].lines[0] if index + 1 < len(reports) else len(document.lines)
        out.used(*report.lines)
        payload = "\n".join(document.lines[line - 1] for line in report.lines)
        with out.run(metrics := Fields(report.metrics, first), payload) as run:
            below = range(last + 1, min(end, last + _COMMAND_LINES) + 1)
            above = range(start + 1, first)
            options = _options(document, below, "CLI Command") or _options(document, above)
            out.used(*(line for line in below if _FOOTER.search(document.lines[line - 1])))
            for line in below:
                if duration := _DURATION.search(document.lines[line - 1]):
                    report.metrics["benchmark_duration"] = {"unit": "sec", "avg": duration[1]}
            run.set(model=options.get("m") or options.get("model") or options.get("model_names"))
            if options and "request_rate" not in options:
                options.setdefault("concurrency", "1")
            _read_metrics(metrics, Fields(options, first), run)


def _has_speeds(report: _Report) -> bool:
    names = report.metrics.keys()
    return "inter_token_latency" in names or {"request_latency", "output_token_throughput"} <= names


def _options(document: Document, lines: range, label: str = "") -> dict[str, str]:
    """Those of the command after this label, or else of the last one. It may run over several lines."""
    text = "\n".join(document.lines[line - 1][:_COMMAND_CHARS] for line in lines)
    commands = list(_COMMAND.finditer(text, max(0, text.find(label)))) if label in text else []
    if not commands:
        return {}
    start = commands[0 if label else -1].start()
    command = re.split(r"\n\s*\n|Benchmark Duration|Export:", text[start : start + _COMMAND_CHARS])[0]
    return {option.lstrip("-").replace("-", "_"): value for option, value in _OPTION.findall(command)}


def _reports(document: Document) -> list[_Report]:
    def is_header(names: list[str]) -> bool:
        return "metric" in names and ("avg" in names or "value" in names)

    reports: list[_Report] = []
    for table in find_tables(document, _HINT, is_header) if document.has_any("metric") else ():
        metrics, lines = _metrics(table)
        if not any(_TOPIC.search(name) for name in metrics):
            continue  # such as the GPUs' telemetry
        if not reports or reports[-1].metrics.keys() & metrics.keys():
            reports.append(_Report())
        reports[-1].metrics |= metrics
        reports[-1].lines += [table.line, *lines]
    return reports


def _metrics(table: Table) -> tuple[dict[str, dict[str, Any]], list[int]]:
    labelled: list[tuple[list[str], Row]] = []
    lines: list[int] = []
    for row in table.rows():
        if len(row.cells) < 2 or (lines and row.line > lines[-1] + 2):
            break
        label = row.values.get("metric", "")
        if any(cell for name, cell in row.values.items() if name != "metric"):
            labelled.append(([label], row))
        elif labelled and table.delimiter == "|":  # a narrow console wraps a name
            labelled[-1][0].append(label)
        lines.append(row.line)
    metrics = {}
    for words, row in labelled:
        if parts := _LABEL.fullmatch(" ".join(" ".join(words).split())):
            values = {"avg": row.values.get("value"), **row.values, "unit": parts[2]}
            metrics[parts[1].lower().replace(" ", "_")] = values
    return metrics, lines
