"""The JSON that LocalScore submits: one measurement for each shape of prompt and output."""

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import build_version, engine_name, system_named
from tokcast.training.readers.llama_bench import read_weights
from tokcast.training.readers.reading import Collector, Run, with_context
from tokcast.training.readers.timing import compare, printed, printed_rate

NAME = "localscore"

_FIRST_STEPS = 4  # the first token may take as long as several others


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
    run.set(os=system_named(system.text("kernel_type")))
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
        _compare_times(result, run)


def _compare_times(result: Fields, run: Run) -> None:
    """The first token's time is in `ttft_ms`, and not in the prompt's rate."""
    total_s, first_s = printed(result, "avg_time_ms", 1e-3), printed(result, "ttft_ms", 1e-3)
    output_tokens = result.count("n_gen")
    if not (total_s and first_s and output_tokens and output_tokens > 1):
        return
    output_s = total_s.minus(first_s).widened(result.number("stddev_time_ms", scale=1e-3))
    first_step_s = _FIRST_STEPS * output_s.value / (output_tokens - 1)
    compare(run, "decode_tps", printed_rate(result, "gen_tps"), output_tokens, output_s.widened(first_step_s))
    compare(
        run,
        "prefill_tps",
        printed_rate(result, "prompt_tps"),
        result.count("n_prompt"),
        first_s.widened(first_step_s),
    )
