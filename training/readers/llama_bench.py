"""llama-bench's JSON, JSON Lines and CSV, and what its Markdown table shares with them."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import backend_name, build_version, cache_type, file_name, quant_in, rig
from tokcast.training.readers.llama_log import Gpu, gpus_in_use
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.tables import find_tables
from tokcast.training.readers.terminal import shows_windows
from tokcast.training.readers.text import Document, quoted
from tokcast.training.readers.timing import compare, printed, printed_rate

NAME = "llama-bench"

_KEYS = ("avg_ts", "n_prompt", "n_gen")
_BLAS_LIBRARY = re.compile(r"^(?:Accelerate|MKL|OpenBLAS|BLIS|NVPL|BLAS), ")
_GPU_SEPARATOR = re.compile(r", (?![^()]{0,80}\))|/")  # a comma inside brackets is part of the name


def matches(item: Fields) -> bool:
    return all(key in item for key in _KEYS)


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows([item], _read_row)


def read_text(document: Document, out: Collector) -> None:
    hint = re.compile("avg.?ts", re.IGNORECASE)
    for table in find_tables(document, hint, lambda names: set(_KEYS).issubset(_json_names(names))):
        table.names = _json_names(table.names)
        out.expect(len(table.records))
        for row in table.rows():
            if len(row.cells) > 2 or row.payload.endswith('"'):  # anything else is a log line between rows
                with out.run(row) as run:
                    row.check_full()
                    _read_row(row, run)


def _cpu(row: Fields) -> str | None:
    """The tool lists a BLAS library as one more processor."""
    return _BLAS_LIBRARY.sub("", row.text("cpu_info") or "") or None


def _json_names(names: list[str]) -> list[str]:
    return [re.sub("[ -]", "_", name) for name in names]


def _read_row(row: Fields, run: Run) -> None:
    read_weights(row, run)
    rate = row.number("avg_ts")
    prompt_tokens, output_tokens, depth = (row.count(name) or 0 for name in ("n_prompt", "n_gen", "n_depth"))
    if "@pp" in (row.text("test") or ""):  # ik_llama.cpp times only what follows this prompt
        prompt_tokens, depth = 0, prompt_tokens
    read_test(run, prompt_tokens, output_tokens, depth, rate)
    _compare_time(row, prompt_tokens + output_tokens, run)
    run.spread(rate, row.number("stddev_ts"))
    run.set(
        engine_version=build_version(row.count("build_number"), row.text("build_commit")),
        cpu=_cpu(row),
        date=row.date("test_time"),
        repeats=len(row.array("samples_ts")) or None,
    )
    run.keep(samples_ts=row.numbers("samples_ts"), build_commit=row.text("build_commit"))
    # Builds before the `backends` column had a yes-or-no column for each.
    older = ",".join(name for name in ("cuda", "vulkan", "metal", "sycl") if row.flag(name))
    names = filter(None, _GPU_SEPARATOR.split(row.text("gpu_info") or ""))
    gpus = [Gpu.named(name, None, index) for index, name in enumerate(names)]
    read_settings(row, run, row.text("backends") or older or ("cpu" if "cuda" in row else None), gpus)
    if shows_windows(row.text("model_filename") or ""):
        run.default(os="windows")


def _compare_time(row: Fields, tokens: int, run: Run) -> None:
    """The mean of the repeats' rates is not the rate of their mean time, and their spread bounds the gap."""
    rate, time_s = printed_rate(row, "avg_ts"), printed(row, "avg_ns", 1e-9)
    if rate and time_s:
        rate, time_s = (
            rate.widened(row.number("stddev_ts")),
            time_s.widened(row.number("stddev_ns", scale=1e-9)),
        )
        for figure in ("prefill_tps", "decode_tps", "e2e_total_tps"):
            compare(run, figure, rate, tokens, time_s, lag=0)


def read_weights(row: Fields, run: Run) -> None:
    """The model's columns, which LocalScore shares."""
    name, label = file_name(row.text("model_filename")), row.text("model_type")
    parameters = row.positive("model_n_params")
    is_named = name and not name.startswith("sha256") and name.lower() != "model.gguf"
    run.set(
        model=name if is_named else label,
        quant=quant_in(name) or quant_in(label),
        model_bytes=row.count("model_size") or None,
        params_b=parameters and round(parameters / 1e9, 3),
    )
    run.keep(architecture_label=label)


def read_test(run: Run, prompt_tokens: int, output_tokens: int, depth: int, rate: float | None) -> None:
    run.set(batch=1, depth=depth, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    if prompt_tokens and output_tokens:
        # The tool divides all tokens by the total time, which is neither speed.
        run.set(e2e_total_tps=rate and rate * output_tokens / (prompt_tokens + output_tokens))
        run.keep(blended_tps=rate)
    elif prompt_tokens:
        run.set(prefill_tps=rate)
    elif output_tokens:
        run.set(decode_tps=rate)
    else:
        raise InputError("test", "The test has neither prompt nor generated tokens.")


def read_settings(row: Fields, run: Run, backends: str | None, gpus: list[Gpu]) -> None:
    """The engine's options, under their JSON names, and the devices that they leave in use."""
    backend = backend_name(backends)
    threads = row.count("n_threads") or 0
    run.default(engine="llama.cpp")
    run.set(
        backend=backend,
        threads=threads if threads > 0 else None,
        ubatch=row.count("n_ubatch"),
        kv_type=cache_type(row.text("type_k"), row.text("type_v")),
        flash_attention=row.flag("flash_attn"),
        gpu_layers=row.count("n_gpu_layers"),
        cpu_moe_layers=row.count("n_cpu_moe") or None,
    )
    run.keep(n_batch=row.count("n_batch"), no_kv_offload=row.flag("no_kv_offload") or None)
    overrides = row.text("tensor_buft_overrides")
    if overrides not in (None, "none"):
        run.keep(tensor_overrides=overrides)
    run.flag("placement_unknown", overrides not in (None, "none") or row.count("fit_target"))

    if backends and not backend:
        run.keep(backend=backends)
        run.assume(f"The backend {quoted(backends)} is not known, so the device's usual one is taken.")
    found_no_gpu = "backends" in row and row.values.get("gpu_info") == "" and backend not in ("cpu", "metal")
    if found_no_gpu:
        run.assume("The build found no GPU (gpu_info is empty), so the run was on the CPU.")
    if backend == "cpu" or found_no_gpu or row.text("devices") == "none":
        # The layer count is only what was asked for: it is 99 without any GPU too.
        run.set(backend="cpu", gpu_layers=0, device=_cpu(row))
        return
    split = row.text("split_mode")
    options = {"split": split, "main_gpu": row.count("main_gpu")}
    options |= {name: row.text(name) for name in ("devices", "tensor_split")}
    used = gpus_in_use(gpus, backend, options)
    names = [gpu.name for gpu in used]
    if backend == "metal" and not any("Apple" in name or "AMD" in name for name in names):
        names = list(filter(None, [_cpu(row)]))
    run.set(**rig(names))
    if len(used) < len(gpus):
        kinds = " + ".join(dict.fromkeys(names))
        run.assume(f"Of the {len(gpus)} devices listed, the run is taken to use {len(used)}: {kinds}.")
    if len(used) > 1:
        run.set(split="tensor" if split == "graph" else split or "layer")  # ik_llama.cpp's word for it
