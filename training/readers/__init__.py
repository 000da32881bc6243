"""Readers for benchmark files, one module per format, detected from content."""

from collections.abc import Mapping
from typing import Any, Protocol

from tokcast.models.errors import InputError
from tokcast.models.field_values import MAX_NESTING
from tokcast.models.request import Request
from tokcast.models.sniffing import decode
from tokcast.training.readers import (
    aiperf,
    guidellm,
    hanzo,
    koboldcpp,
    llama_batched_bench,
    llama_bench,
    llama_bench_md,
    llama_benchy,
    llama_server,
    llama_server_log,
    llamabench_table,
    llmfit,
    lmstudio,
    localmaxxing,
    localscore,
    mlx_lm,
    native,
    ollama,
    omlx,
    sglang,
    spreadsheet,
    sweep_bench,
    tabbyapi,
    vllm,
)
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.json_scan import JsonScan
from tokcast.training.readers.reading import Collector, Notice, Reading
from tokcast.training.readers.text import Document, too_many_rows

__all__ = ["MAX_FILE_BYTES", "MAX_NESTING", "MAX_ROWS", "Notice", "Reading", "read_measurements"]

MAX_FILE_BYTES = 16 * 2**20
MAX_ROWS = 10_000
_LINES_PER_ROW = 50  # a server logs about 35 lines per request, and indented JSON is as long


class JsonFormat(Protocol):
    NAME: str

    def matches(self, item: Fields) -> bool: ...
    def read_json(self, item: Fields, out: Collector) -> None: ...


class TextFormat(Protocol):
    NAME: str

    def read_text(self, document: Document, out: Collector) -> None: ...


# An object goes to the first format that matches it.
_JSON_FORMATS: tuple[JsonFormat, ...] = (
    llama_bench,
    llama_batched_bench,
    sweep_bench,
    localmaxxing,
    hanzo,
    llama_server,
    ollama,
    sglang,
    vllm,
    aiperf,
    guidellm,
    lmstudio,
    localscore,
    llmfit,
    native,
)
# Each of these sees the whole text, since one report may hold the output of several tools.
_TEXT_FORMATS: tuple[TextFormat, ...] = (
    llama_bench,
    llama_bench_md,
    llama_batched_bench,
    sweep_bench,
    llama_benchy,
    llama_server_log,
    llamabench_table,
    ollama,
    koboldcpp,
    lmstudio,
    tabbyapi,
    mlx_lm,
    omlx,
    vllm,
    aiperf,
    guidellm,
)


def read_measurements(
    data: bytes,
    fill: Mapping[str, Any] | None = None,
    *,
    max_bytes: int = MAX_FILE_BYTES,
    max_rows: int = MAX_ROWS,
) -> Reading:
    """Read a benchmark file. `fill` has request fields for what the file leaves out.

    A bad row becomes a notice. A file that gives no measurement, or is past a limit, raises `InputError`.
    """
    if len(data) > max_bytes:
        raise InputError("file", f"The file is larger than the limit of {max_bytes:,} bytes.")
    given = Request.parse({name: value for name, value in (fill or {}).items() if value is not None})
    out = Collector(given.model_dump(exclude_none=True), max_rows)
    text, remark = decode(data)
    if not text.strip():
        raise InputError("file", "The file is empty.")
    max_lines = _LINES_PER_ROW * max(max_rows, MAX_ROWS)
    if text.count("\n") > max_lines:
        raise InputError("file", f"The file has more than {max_lines:,} lines. Split it.")
    if remark:
        out.notice(None, "assumed", remark)

    document = Document(text, max_rows)
    out.format = native.NAME
    native.read_csv(document, out)
    if out.recognised:
        return out.reading()

    scan = JsonScan(text, max_lines)
    _read_json(scan, out, max_rows)
    around = Document(scan.remainder(), max_rows) if out.recognised else document
    for text_format in _TEXT_FORMATS:
        out.format = text_format.NAME
        text_format.read_text(around, out)
    if not out.recognised:
        out.format = spreadsheet.NAME
        spreadsheet.read_text(document, out)
    if not out.recognised:
        raise _unrecognised(scan)
    return out.reading()


def _read_json(scan: JsonScan, out: Collector, max_rows: int) -> None:
    unknown: list[int] = []
    for item in scan.objects:
        json_format = next((candidate for candidate in _JSON_FORMATS if candidate.matches(item)), None)
        if json_format:
            out.format = json_format.NAME
            json_format.read_json(item, out)
        elif "choices" not in item and item.values.get("stop") is not False:  # pieces of a streamed answer
            unknown.append(item.line)
            if len(unknown) > max_rows:
                raise too_many_rows(max_rows)
    if out.recognised:
        out.expect(len(unknown) + len(scan.damage))
        for line in dict.fromkeys(unknown):
            out.notice(line, "unreadable", "This JSON has no benchmark figures that tokcast knows.")
        for line, reason in scan.damage:
            out.notice(line, "unreadable", f"The JSON is damaged: {reason}.")


def _unrecognised(scan: JsonScan) -> InputError:
    if scan.damage:
        line, reason = scan.damage[0]
        return InputError("file", f"The JSON that starts on line {line} is damaged: {reason}.")
    return InputError(
        "file",
        "No benchmark results were found. tokcast reads the output of llama.cpp's tools, Ollama, mlx_lm, "
        "vLLM, SGLang, AIPerf, llama-benchy, LocalScore, llmfit and LocalMaxxing, its own JSON and CSV, "
        'and tables with columns such as "model", "gpu" and "decode tok/s".',
    )
