"""Predicted memory against real logs. Run this file to print the table in docs/memory.md.

The fixtures hold figures from public engine logs, and each row's `origin` credits its publisher.
"""

import csv
import statistics
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.errors import InputError
from tokcast.models.predictor import shipped_predictor
from tokcast.models.request import Request
from tokcast.models.resolve.draft import SPECULATION_FIELDS
from tokcast.models.resolve.observed import as_asked
from tokcast.models.units import GIB
from tokcast.training.data.corpus_files import shipped_corpus

FIXTURES = Path(__file__).parents[1] / "fixtures"


def _logs(name):
    """Each row, with the cells that are request fields."""
    with (FIXTURES / name).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield row, {name: cell for name, cell in row.items() if cell and name in Request.model_fields}


def _error(predicted_gib, logged_mib):
    return abs(predicted_gib * 1024 / float(logged_mib) - 1)


def llama_cpp_errors(predictor):
    """Relative errors by quantity. Every log is of a run with all its layers on the GPU."""
    errors = defaultdict(list)
    for row, fields in _logs("llama_cpp_memory.csv"):
        fit = predictor.predict(fields, gpu_layers=-1).fit
        unsized = predictor.predict(fields, gpu_layers=-1, model_bytes=None).fit
        errors["KV cache"].append(_error(fit.kv_cache_gib, row["kv_mib"]))
        if row["recurrent_mib"]:
            errors["Recurrent state"].append(_error(fit.recurrent_gib, row["recurrent_mib"]))
        errors["Device weights, size given"].append(_error(fit.weights_gib, row["weights_mib"]))
        errors["Device weights, quant name only"].append(_error(unsized.weights_gib, row["weights_mib"]))
        errors["Compute buffers"].append(_error(fit.compute_gib, row["compute_mib"]))
    return errors


def vllm_errors(predictor):
    """vLLM logs each GPU's weights and cache pool, and how many full contexts the pool holds."""
    errors = defaultdict(list)
    for row, fields in _logs("vllm_memory.csv"):
        count, device = int(row["device_count"]), predictor.catalogue.devices[row["device"]]
        fields |= {"engine": "vllm", "device_memory_gb": device.memory_gb[-1]}
        if row["utilization"]:
            total_gib = visible_bytes(device, device.memory_gb[-1]) / GIB
            fields["usable_memory_gb"] = float(row["utilization"]) * total_gib
        one = predictor.predict(fields).fit
        full = predictor.predict(
            fields, batch=row["max_sequences"] or 256, prompt_tokens=1, output_tokens=1
        ).fit
        pool_gib = full.available_gib - full.weights_gib - full.compute_gib - full.overhead_gib
        pool_mib, concurrency = count * float(row["kv_pool_mib"]), float(row["concurrency"])
        context_gib = one.kv_cache_gib + one.recurrent_gib
        errors["Weights, quant name only"].append(_error(one.weights_gib, count * float(row["weights_mib"])))
        errors["Cache of one full context"].append(_error(context_gib, pool_mib / concurrency))
        errors["Cache pool"].append(_error(pool_gib, pool_mib))
        errors["Full contexts that the pool holds"].append(abs(pool_gib / context_gib / concurrency - 1))
    return errors


def _on_gpus(buffers_mib):
    return sum(size for name, size in buffers_mib.items() if name != "CPU" and not name.endswith("_Host"))


def llamabench_errors(predictor, corpus):
    """These logs omit the context, slots and ubatch, so the first two are read off the cache and the state.

    The corpus derives their file sizes from the same buffers, so `model_bytes` is left out.
    """
    errors = defaultdict(list)
    for run in corpus:
        if run.source != "llamabench" or run.setup.gpu_layers == 0:
            continue
        logged, buffers = run.details["memory_mib"], run.details["buffers_mib"]
        fields = run.setup.stated() | {"model_bytes": None, "prompt_tokens": 1, "output_tokens": 1}

        def fit_at(blocks, fields=fields):
            return predictor.predict(fields, context=256 * blocks).fit

        least = fit_at(1)
        errors["Device weights, quant name only"].append(
            _error(least.weights_gib, _on_gpus(buffers["gpu_weights"]))
        )
        if logged.get("recurrent"):
            slots = round(logged["recurrent"] / 1024 / least.recurrent_gib)
            errors["Recurrent state, nearest slot count"].append(
                _error(slots * least.recurrent_gib, logged["recurrent"])
            )
        wanted_gib = logged["kv_cache"] / 1024
        above = bisect_left(range(2**13), wanted_gib, 2, key=lambda blocks: fit_at(blocks).kv_cache_gib)
        fit = min(fit_at(above - 1), fit_at(above), key=lambda fit: abs(fit.kv_cache_gib - wanted_gib))
        errors["Compute buffers, at the implied context"].append(
            _error(fit.compute_gib, _on_gpus(buffers["compute"]))
        )
    return errors


def draft_errors(predictor, corpus):
    """What MTP adds to the peak, where one machine ran one set-up both with it and without."""
    runs = [run for run in corpus if run.source == "qwen38-mtp" and run.measured.peak_vram_gib]
    off = dict.fromkeys(("speculative", *SPECULATION_FIELDS))
    errors = []
    for run in filter(lambda run: run.setup.speculative, runs):
        plain = run.setup.replace(**off)
        for other in runs:
            if other.machine == run.machine and other.setup.replace(speculative=None) == plain:
                added_gib = run.measured.peak_vram_gib - other.measured.peak_vram_gib
                errors.append(abs(predictor.predict(as_asked(run.setup)).fit.draft_gib / added_gib - 1))
    return {"What MTP adds to the peak": errors}


def verdicts_of_full_runs(predictor, corpus):
    """For runs that had every layer on the device: whether we say so too, when not told."""
    requests = defaultdict(list)
    for run in corpus:
        setup = run.setup
        if {"suspect", "placement_unknown"} & set(run.flags) or setup.cpu_moe_layers or setup.gpu_layers == 0:
            continue
        requests[setup.gpu_layers].append(setup.replace(gpu_layers=None, cpu_moe_layers=None))
    verdicts = []
    for gpu_layers, group in requests.items():
        for answer in predictor.predict_many(group):
            if isinstance(answer, InputError) or answer.resolved.backend == "cpu":
                continue
            shape = predictor.catalogue.models.get(answer.resolved.model)
            if gpu_layers in (None, -1) or (shape and gpu_layers > shape.layers):
                verdicts.append(answer.fit.verdict)
    return verdicts


def main():
    predictor, corpus = shipped_predictor(), shipped_corpus()
    print("| Logs | Quantity | Rows | Median error | 90th percentile | Worst |\n|---|---|--:|--:|--:|--:|")
    for name, errors in (
        ("llama.cpp", llama_cpp_errors(predictor)),
        ("Llamabench", llamabench_errors(predictor, corpus)),
        ("llama.cpp", draft_errors(predictor, corpus)),
        ("vLLM", vllm_errors(predictor)),
    ):
        for quantity, values in errors.items():
            ninetieth = statistics.quantiles(values, n=10, method="inclusive")[-1]
            figures = " | ".join(
                f"{value:.1%}" for value in (statistics.median(values), ninetieth, max(values))
            )
            print(f"| {name} | {quantity} | {len(values)} | {figures} |")
    verdicts = verdicts_of_full_runs(predictor, corpus)
    offload, no = verdicts.count("offload"), verdicts.count("no")
    print(f"\nOf {len(verdicts):,} runs that were wholly on a GPU, {offload} are called offload and {no} no.")


if __name__ == "__main__":
    main()
