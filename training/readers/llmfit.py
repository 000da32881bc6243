"""What `llmfit bench --share` submits: a mean over a few short chats for each model."""

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import engine_name, quant_in, system_named
from tokcast.training.readers.reading import Collector, Run, with_context

NAME = "llmfit"


def matches(item: Fields) -> bool:
    return "hardware" in item and item.any_child_has("results", "avgTps")


def read_json(item: Fields, out: Collector) -> None:
    hardware, results = item.child("hardware"), item.children("results")
    out.expect(len(results))
    for result in results:
        with out.run(result, with_context(result, hardware=hardware)) as run:
            run.set(date=item.date("submittedAtUnix"))
            _read_hardware(hardware, run)
            _read_result(result, run)


def _read_hardware(hardware: Fields, run: Run) -> None:
    run.set(cpu=hardware.text("cpu"), ram_gb=hardware.positive("ramGb"), os=system_named(hardware.text("os")))
    if (hardware.text("hwClass") or "").upper() == "CPU_ONLY":
        run.set(device=hardware.text("cpu"), gpu_layers=0, backend="cpu")
        return
    count = hardware.count("gpuCount") or 1
    run.set(device=hardware.text("hardwareName"), device_count=count)
    if count == 1:  # the file does not say whether the size of several is a sum
        run.set(device_memory_gb=hardware.positive("ramGb" if hardware.flag("unifiedMemory") else "vramGb"))
    run.flag("placement_unknown")


def _read_result(result: Fields, run: Run) -> None:
    engine, rate = engine_name(result.text("provider")), result.number("avgTps")
    run.set(model=result.text("model"), quant=quant_in(result.text("model")), engine=engine, batch=1, depth=0)
    run.set(output_tokens=result.count("avgOutputTokens"), repeats=result.count("numRuns") or None)
    run.set(ttft_ms=result.number("avgTtftMs"))
    run.keep(min_tps=result.positive("minTps"), max_tps=result.positive("maxTps"))
    # Only Ollama tells llmfit its decode time. For other servers it divides by the whole request's.
    run.set(**{"decode_tps" if engine == "ollama" else "e2e_total_tps": rate})
