"""The JSON that LocalScore submits: one measurement for each shape of prompt and output."""

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import build_version, engine_name
from tokcast.training.readers.llama_bench import read_weights
from tokcast.training.readers.reading import Collector, Run, with_context

NAME = "localscore"


def matches(item: Fields) -> bool:
    return "accelerator_info" in item and "results" in item


def read_json(item: Fields, out: Collector) -> None:
    info = {name: item.child(f"{name}_info") for name in ("runtime", "system", "accelerator")}
    results = item.children("results")
    out.expect(len(results))
    for result in results:
        with out.run(result, with_context(result, **info)) as run:
            _read_hardware(info["system"], info["accelerator"], run)
            _read_result(result, info["runtime"], run)


def _read_hardware(system: Fields, accelerator: Fields, run: Run) -> None:
    run.set(cpu=system.text("cpu_name"), ram_gb=system.positive("ram_gb"), device=accelerator.text("name"))
    if (accelerator.text("type") or "").upper() == "CPU":
        run.set(gpu_layers=0, backend="cpu")
    else:
        run.set(device_memory_gb=accelerator.positive("memory_gb"))


def _read_result(result: Fields, runtime: Fields, run: Run) -> None:
    read_weights(result, run)
    run.set(batch=1, depth=0, prompt_tokens=result.count("n_prompt"), output_tokens=result.count("n_gen"))
    rate = result.number("gen_tps")
    run.set(decode_tps=rate, prefill_tps=result.number("prompt_tps"), date=result.date("test_time"))
    run.spread(rate, result.number("gen_tps_stddev"))
    run.keep(total_power_w=result.positive("power_watts"))
    version = runtime.text("version")
    if "llama-bench" in (version or ""):
        run.decodes_without_prompt = True
        run.set(engine="llama.cpp")
        run.set(engine_version=build_version(result.count("build_number"), result.text("build_commit")))
        run.keep(derived_ttft_ms=result.positive("ttft_ms"))
        run.assume("The version names llama-bench: the engine is llama.cpp, and decode was timed apart.")
    else:
        run.set(engine=engine_name(runtime.text("name")) or "llamafile", engine_version=version)
        run.set(ttft_ms=result.number("ttft_ms"))
