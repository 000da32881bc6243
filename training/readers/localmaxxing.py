"""LocalMaxxing: a page of its leaderboard, one row of it, or the body that a client submits."""

import re

from tokcast.models.request import MAX_DEVICES
from tokcast.training.readers.command import Command
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import (
    LLAMA_CPP_FAMILY,
    MIN_TOKEN_BATCH,
    backend_name,
    engine_name,
    rig,
    system_named,
)
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.speculation import drafting, number, share, valid
from tokcast.training.readers.timing import Printed, compare, printed_rate

NAME = "localmaxxing"

_MAX_NOTES_CHARS = 4_000  # the site allows 2,000
_BATCH_TOTAL = "tokSOut is taken as the total of the batch."
_REPEAT_SHARE = (
    1 / 3
)  # tokSOut may be a median of requests, timed at the client, and the raw timings are of one
_BYTES = re.compile(r"\b(\d{6,14}) bytes ?\* ?8 ?/ ?(\d{1,13}(?:\.\d{1,4})?)([BM]?) params")
_BPW = re.compile(r"\b(\d{1,2}\.\d{1,3}) bpw")
_TAU = re.compile(r"\u03c4[^:=\d]{0,12}[:=] ?(\d{1,2}(?:\.\d{1,6})?)")
_REPEATS = re.compile(r"\bmedian of (\d{1,3})\b|\bruns: (\d{1,3})\b")


def matches(item: Fields) -> bool:
    return "tokSOut" in item or item.any_child_has("rows", "tokSOut")


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows([item] if "tokSOut" in item else item.children("rows"), read_row)


def read_row(row: Fields, run: Run) -> None:
    # A submitted body has at its top what a leaderboard's row has in `model` and `engine`.
    model, engine = (row.child(name) if name in row else row for name in ("model", "engine"))
    flags = row.child("engineFlags")
    command = Command((flags.text("commandSnippet") or "").split())
    run.set(context=row.count("contextLength") or None)
    run.set(**command.settings())
    run.set(
        model=model.text("hfId") or model.text("displayName") or command.model_file,
        params_b=model.positive("params"),
        active_params_b=model.positive("activeParams"),
        quant=engine.text("quantization"),
        engine=engine_name(engine.text("engineName")),
        backend=backend_name(engine.text("backend")),
        contributor=row.child("user").text("username"),
        date=row.date("createdAt") or row.date("submittedAt"),
        origin=row.text("id"),
        external_id=row.text("id") or row.text("submissionId"),
    )
    version = engine.text("engineVersion")
    build = re.match(r"(?:version: |build |b)?(\d{4,5})(?![\w.])", version or "")
    run.set(engine_version=f"b{build[1]}" if build and run.stated.get("engine") == "llama.cpp" else version)
    run.keep(model_file=command.model_file, gpu_power_w=row.numbers("gpuPowerWatts"))
    run.keep(no_kv_offload=command.keeps_cache_on_host or None)
    run.keep(total_power_w=row.positive("totalPowerWatts") or row.child("hardware").positive("powerWatts"))
    _read_hardware(row.child("hardware"), run)
    _read_flags(row, flags, run)
    _read_notes((row.text("notes") or "")[:_MAX_NOTES_CHARS], run)
    _read_figures(row, run, command, _sequences(row, flags, run, command))


def _read_hardware(hardware: Fields, run: Run) -> None:
    run.set(cpu=hardware.text("cpu"), ram_gb=hardware.positive("ramGb"), os=system_named(hardware.text("os")))
    kind = (hardware.text("hwClass") or "").upper()
    slots = hardware.children("gpuSlots") or hardware.children("gpus")
    if kind == "CPU_ONLY":
        run.set(device=hardware.text("cpu"), gpu_layers=0, backend="cpu")
    elif kind == "UNIFIED":
        vendor, family, variant = (
            hardware.text(name) or "" for name in ("chipVendor", "chipFamily", "chipVariant")
        )
        chip = variant if family.lower() in variant.lower() else f"{family} {variant}".strip()
        name = chip if vendor.lower() in chip.lower() else f"{vendor} {chip}"
        run.set(device=name if chip else hardware.text("gpuName"))
        run.set(device_memory_gb=hardware.positive("unifiedMemoryGb"))
        run.set(device_count=hardware.count("gpuCount") or None)
    elif len(slots) > 1:
        names = []
        for slot in slots[:MAX_DEVICES]:
            count = min(slot.count("count") or slot.count("gpuCount") or 1, MAX_DEVICES)
            names += [slot.text("gpuName") or slot.text("name") or "unnamed GPU"] * count
        run.set(**rig(names))
    else:
        run.set(device=hardware.text("gpuName"), device_count=hardware.count("gpuCount") or None)
        run.set(device_memory_gb=hardware.positive("vramGb"))


def _read_flags(row: Fields, flags: Fields, run: Run) -> None:
    run.set(
        gpu_layers=flags.count("gpuLayers"),
        kv_type=flags.text("kvCacheDtype"),
        flash_attention=flags.flag("flashAttn"),
        split="tensor" if (flags.count("tensorParallel") or 1) > 1 else None,
        accepted_length=flags.positive("specMeanAcceptedLength"),
    )
    # The site stores false for what its own parser of the command missed.
    if flags.flag("specDecoding") or flags.flag("mtpEnabled") or flags.text("specMethod"):
        run.set(speculative=True)
        _read_drafter(flags, run)
    elif "specDecoding" in flags:
        run.default(speculative=False)
    run.drafts(flags.count("specDraftTokens"), flags.count("specAcceptedTokens"), row.count("outputTokens"))


def _read_drafter(flags: Fields, run: Run) -> None:
    """The command, where it says, is what really ran."""
    method = flags.text("specMethod") or ("mtp" if flags.flag("mtpEnabled") else None)
    model = flags.values.get("specModel")
    fields = drafting(method, model if isinstance(model, str) else None)
    if "speculative_method" not in run.stated:
        run.set(**fields)
    if "draft_tokens" not in run.stated:
        run.set(draft_tokens=valid("draft_tokens", number(flags.values.get("specNumTokens"))))
    run.set(acceptance_rate=share(flags.values.get("specAcceptanceRate")) or None)


def _read_notes(notes: str, run: Run) -> None:
    """The site has no fields for the size of the weights or for repeats."""
    if size := _BYTES.search(notes):
        run.set(model_bytes=int(size[1]))
        if "params_b" not in run.stated:
            run.set(params_b=round(float(size[2]) / {"B": 1, "M": 1e3, "": 1e9}[size[3]], 3) or None)
    if (bpw := _BPW.search(notes)) and 0.5 <= float(bpw[1]) <= 33:
        run.set(bpw=float(bpw[1]))
    if tau := _TAU.search(notes):
        run.keep(accepted_draft_tokens_per_step=float(tau[1]))
    if repeats := _REPEATS.search(notes):
        run.set(repeats=int(repeats[1] or repeats[2]) or None)
    if run.stated.get("device_count", 1) > 1 and re.search("data-parallel", notes, re.IGNORECASE):
        run.set(split="data")


def _sequences(row: Fields, flags: Fields, run: Run, command: Command) -> int:
    """`batchSize` holds concurrent sequences for some submitters, and llama.cpp's -b for others."""
    stated = row.count("batchSize") or 1
    slots = flags.count("numParallel") or command.count("slots") or 1
    is_local = run.stated.get("engine") in LLAMA_CPP_FAMILY
    is_token_batch = is_local and stated >= MIN_TOKEN_BATCH and stated > slots
    if stated > 1 and (command.is_llama_bench or is_token_batch):
        run.keep(n_batch=stated)
        run.assume(f"A batchSize of {stated} with llama.cpp is taken as its -b, not as concurrent sequences.")
        stated = 1
    return flags.count("concurrency") or stated


def _read_figures(row: Fields, run: Run, command: Command, batch: int) -> None:
    depth = row.count("prefillTokens") or (command.count("depth") if command.is_llama_bench else None)
    run.default(depth=0)
    run.set(depth=depth)
    # A count of 0 is the form's blank.
    run.set(prompt_tokens=row.count("promptTokens") or None, output_tokens=row.count("outputTokens") or None)
    run.batch_rate(row.number("tokSOut"), batch)
    run.set(prefill_tps=row.number("tokSPrefill"), peak_vram_gib=row.number("peakVramGb"))
    run.keep(blended_tps=row.positive("tokSTotal"))
    if command.is_llama_bench:
        # It times decode apart from the prompt, and has no TTFT: one given comes from the prefill rate.
        run.decodes_without_prompt = True
        run.keep(derived_ttft_ms=row.positive("ttftMs"))
    else:
        run.set(ttft_ms=row.number("ttftMs"))
    if batch > 1:
        run.assume(_BATCH_TOTAL)
        run.keep(guessed=_BATCH_TOTAL)
    else:
        _compare_raw_timings(row, run)
    if run.stated.get("split") == "data":
        run.assume("The batch of a data-parallel run is taken as the sum over its replicas.")


def _compare_raw_timings(row: Fields, run: Run) -> None:
    """A verified run carries llama-server's or Ollama's own counts and times."""
    raw = row.child("engineTimingsRaw")
    raw = raw.child("timings") if "timings" in raw else raw
    for count, time, scale in (("predicted_n", "predicted_ms", 1e-3), ("eval_count", "eval_duration", 1e-9)):
        if duration := number(raw.values.get(time)):
            time_s = Printed(duration, _REPEAT_SHARE * duration).times(scale)
            compare(run, "decode_tps", printed_rate(row, "tokSOut"), number(raw.values.get(count)), time_s)
