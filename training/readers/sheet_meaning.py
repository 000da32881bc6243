"""Settles the spreadsheet columns whose meaning depends on the rest of the row, and reports each guess."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.headers import column
from tokcast.training.readers.labels import LLAMA_CPP_FAMILY, MIN_TOKEN_BATCH, backend_name, engine_name
from tokcast.training.readers.reading import Run
from tokcast.training.readers.text import quoted

_SEVERAL_DEVICES = re.compile(r"\+|\b\d ?[x\u00d7]|[x\u00d7] ?\d\b", re.IGNORECASE)


def settle(run: Run, memory_is_use: bool) -> None:
    """Leave only the record's own fields in the run."""
    _read_size(run)
    _read_test(run)
    _read_software(run)
    _read_batch(run)
    _read_memory(run, memory_is_use)
    if "context" in run.stated and "depth" not in run.stated:
        remark = "The context is taken as the tokens allocated. Add a depth column for tokens already in it."
        run.default(remark, depth=0)


def set_aside(run: Run, name: str, field: str, text: str) -> None:
    run.keep(**{f"stated_{field}": text})
    run.assume(f"In the column {quoted(name)}, {quoted(text)} is unclear, and was set aside.")


def _read_size(run: Run) -> None:
    """A size such as `14B` counts parameters, and completes a name such as `Qwen3`."""
    if size := run.stated.pop("model_size", None):
        model = run.stated.get("model")
        if model and not re.search(r"(?i)\d ?b(?![a-z])", model):
            run.set(model=f"{model} {size.replace(' ', '', 1) if size[-2] == ' ' else size}")
        elif not model and "x" not in size.lower():
            counts = [float(count.replace(",", ".")) for count in re.findall(r"\d+(?:[.,]\d+)?", size)]
            run.default(**dict(zip(("params_b", "active_params_b"), counts, strict=False)))
        run.keep(stated_size=size)


def _read_test(run: Run) -> None:
    """A column of tests, such as `pp512` or `decode`, says what the row's one speed is."""
    test = run.stated.pop("test", None)
    found = column(f"{test} tok/s") if test else None
    name = next((name for name in ("speed", "throughput") if name in run.stated), None)
    if found and name and found.field == "prefill_tps":
        run.set(prefill_tps=run.stated.pop(name), prompt_tokens=found.tokens)
    elif found and name and found.field == "decode_tps":
        run.set(output_tokens=found.tokens)
        run.decodes_without_prompt = found.tokens is not None
    elif test and name and re.search(r"(?i)pp\d|prefill|prompt", test):
        raise InputError("test", f"It is unclear which speed the test {quoted(test)} gives.")
    else:
        run.keep(test=test)


def _read_software(run: Run) -> None:
    """People say "backend" for the engine too."""
    stated = run.stated
    backend = stated.pop("backend", None)
    if backend and not backend_name(backend):
        run.keep(backend=backend)
        stated.setdefault("engine", backend)
    run.set(backend=backend_name(backend), engine=engine_name(stated.get("engine")))
    if stated.get("device_count") == 0:
        del stated["device_count"]
        run.set(gpu_layers=0)
    if "device" not in stated and (stated.get("gpu_layers") == 0 or stated.get("backend") == "cpu"):
        run.set(device=stated.get("cpu"))
    run.keep(total_power_w=stated.pop("power_w", None), n_batch=stated.pop("n_batch", None))


def _read_batch(run: Run) -> None:
    stated = run.stated
    if size := stated.pop("batch_size", None):
        is_gguf = re.search(r"(?i)q\d_|gguf", f"{stated.get('quant')} {stated.get('model')}")
        is_local = stated["engine"] in LLAMA_CPP_FAMILY if "engine" in stated else is_gguf
        if "batch" in stated or (is_local and size >= MIN_TOKEN_BATCH and "decode_total_tps" not in stated):
            run.keep(n_batch=size)
            run.assume(f"A batch size of {size:g} is taken as llama.cpp's -b, not as concurrent sequences.")
        else:
            run.set(batch=size)
    is_batched = stated.get("batch", 1) > 1
    if step_ms := stated.pop("tpot_ms", None):
        stated.setdefault("decode_tps", 1000 / step_ms)
    for name, field, meaning in (
        ("speed", "decode_tps", "each sequence"),
        ("throughput", "decode_total_tps", "the whole batch"),
    ):
        if rate := stated.pop(name, None):
            target = field if is_batched else "decode_tps"
            if stated.setdefault(target, rate) != rate:
                run.keep(**{f"stated_{name}_tps": rate})
            elif is_batched:
                run.guess(f"The {name} is taken as the decode rate of {meaning}.")


def _read_memory(run: Run, memory_is_use: bool) -> None:
    run.keep(model_gb=run.stated.pop("model_gb", None))
    if size_gb := run.stated.pop("memory", None):
        if memory_is_use and "peak_vram_gib" not in run.stated:
            run.set(peak_vram_gib=size_gb)
            run.assume("The memory column is taken as peak use, since its values are not sizes as sold.")
        elif run.stated.get("device_count", 1) > 1 or _SEVERAL_DEVICES.search(run.stated.get("device", "")):
            run.keep(stated_memory_gb=size_gb)
            run.assume("The memory of several devices may be a sum or each one's, and was set aside.")
        else:
            run.stated.setdefault("device_memory_gb", size_gb)
            run.assume('The memory column is taken as the device\'s size. Name it "Peak VRAM" if it is use.')
