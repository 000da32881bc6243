"""Readers for benchmark files, one module per format, detected from content."""

from collections.abc import Mapping
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.field_values import MAX_NESTING
from tokcast.models.names import Names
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
    server_rates,
    sglang,
    sweep_bench,
    tabbyapi,
    vllm,
    workbook,
)
from tokcast.training.readers.paste import JsonFormat, Paste, TextFormat
from tokcast.training.readers.reading import Collector, Notice, Reading

__all__ = ["MAX_FILE_BYTES", "MAX_NESTING", "MAX_ROWS", "Notice", "Reading", "read_measurements"]

MAX_FILE_BYTES = 16 * 2**20
MAX_ROWS = 10_000
_LINES_PER_ROW = 50  # a server logs about 35 lines per request, and indented JSON is as long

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
# Each of these sees every block of a text.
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
    server_rates,
    aiperf,
    guidellm,
)


def read_measurements(
    data: bytes,
    fill: Mapping[str, Any] | None = None,
    *,
    max_bytes: int = MAX_FILE_BYTES,
    max_rows: int = MAX_ROWS,
    names: Names | None = None,
) -> Reading:
    """Read a benchmark file. `fill` has request fields for what the file leaves out.

    `names` knows the models and devices that `fill` must not replace. The default is the shipped catalogue.
    A bad row becomes a notice. A file that gives no measurement, or is past a limit, raises `InputError`.
    """
    if len(data) > max_bytes:
        raise InputError("file", f"The file is larger than the limit of {max_bytes:,} bytes.")
    given = Request.parse({name: value for name, value in (fill or {}).items() if value is not None})
    out = Collector({name: value for name, value in given if value is not None}, max_rows, names)
    max_lines = _LINES_PER_ROW * max(max_rows, MAX_ROWS)
    paste = Paste(out, _JSON_FORMATS, _TEXT_FORMATS, max_rows, max_lines)
    if data.startswith(workbook.MAGIC):
        sheets = list(workbook.sheets(data, max_bytes))
    else:
        text, remark = decode(data)
        sheets = [("", text)] if text.strip() else []
        if remark:
            out.notice(None, "assumed", remark)
    if not sheets:
        raise InputError("file", "The file is empty.")
    if sum(text.count("\n") for _, text in sheets) > max_lines:
        raise InputError("file", f"The file has more than {max_lines:,} lines. Split it.")
    for name, text in sheets:
        paste.read(text, name)
        out.finish(name if len(sheets) > 1 else None)
    if not out.has_format and (paste.damage or not out.has_unread):
        raise _unrecognised(paste.damage)
    return out.reading()


def _unrecognised(damage: list[tuple[int, str]]) -> InputError:
    if damage:
        line, reason = damage[0]
        return InputError("file", f"The JSON that starts on line {line} is damaged: {reason}.")
    return InputError(
        "file",
        "No benchmark results were found. tokcast reads the output of llama.cpp's tools, Ollama, mlx_lm, "
        "ik_llama.cpp, KoboldCpp, LM Studio, oMLX, TabbyAPI, vLLM, SGLang, AIPerf, GuideLLM, llama-benchy, "
        "LocalScore, llmfit and LocalMaxxing, its own JSON and CSV, tables with columns such as "
        '"model", "gpu" and "decode tok/s", and sentences such as "45 tok/s with Qwen3 8B on an RTX 3060".',
    )
