"""llama-server's `timings`: in a reply, or in the rows of a probe that also kept the server's command."""

import re

from tokcast.training.readers.command import Command
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import backend_name, file_name, quant_in
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.speculation import drafting
from tokcast.training.readers.terminal import shows_windows
from tokcast.training.readers.timing import printed, printed_rate, state_rate

NAME = "llama-server"

_AMD_TARGET = re.compile(r"gfx\d{2,3}[0-9a-f]\b")
_BACKEND = re.compile(r"(?<![a-z])(?:rocm|vulkan|sycl|metal)|(?<![a-z])cuda(?=\d)", re.IGNORECASE)


def matches(item: Fields) -> bool:
    return _has_timings(item) or item.any_child_has("rows", "timings")


def _has_timings(item: Fields) -> bool:
    timings = item.child("timings")
    return "predicted_ms" in item or "predicted_ms" in timings or "predicted_per_second" in timings


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows([item] if _has_timings(item) else item.children("rows"), _read_reply)


def _read_reply(row: Fields, run: Run) -> None:
    if row.flag("warmup"):
        raise LeftOutError("warm_up", "A warm-up run.")
    settings = row.child("generation_settings")
    model = row.text("model") or settings.text("model")
    if model != "gpt-3.5-turbo":  # the server's stand-in when it has no name
        run.set(model=file_name(model) if model and model.endswith(".gguf") else model)
    if shows_windows(model or ""):
        run.default(os="windows")
    if build := re.match(r"b\d{3,6}", row.text("system_fingerprint") or ""):
        run.set(engine_version=build[0])
    run.set(context=settings.count("n_ctx") or None, date=row.date("created"))
    if isinstance(methods := settings.values.get("speculative.types"), str) and methods.strip(" ,") != "none":
        run.set(**drafting(methods, tokens=settings.values.get("speculative.n_max")))
    _read_command(row, run)
    run.set(quant=quant_in(run.stated.get("model")), ttft_ms=row.number("ttfp_ms") or row.number("ttft_ms"))
    run.keep(**row.pick("case", "peak_ram_used_bytes", "idle_ram_used_bytes", "client_total_ms"))
    read_timings(row.child("timings") if "timings" in row else row, run)


def _read_command(row: Fields, run: Run) -> None:
    given = row.values.get("command")
    argv = row.array("command") or row.child("command").array("argv")
    words = given.split() if isinstance(given, str) else argv
    command = Command([str(word) for word in words])
    run.set(model=command.model_file, **command.settings())
    run.keep(n_batch=command.count("token_batch"), no_kv_offload=command.keeps_cache_on_host or None)
    clues = " ".join(map(str, [*words, *row.child("command").child("env").values.values()]))
    if backend := _BACKEND.search(clues):
        run.default(backend=backend_name(backend[0]))
    targets = set(_AMD_TARGET.findall(clues))
    if len(targets) == 1:
        target = targets.pop()
        remark = f"The device is taken from `{target}` in the command, the only clue to it."
        run.default(remark, device=target)


def read_timings(timings: Fields, run: Run) -> None:
    """`prompt_n` counts only the tokens that the cache did not already hold."""
    cached, prompt_tokens, output_tokens = map(timings.count, ("cache_n", "prompt_n", "predicted_n"))
    run.default(engine="llama.cpp", batch=1, depth=0)
    run.set(depth=cached, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    run.flag("cached_prompt", cached)
    # One token is no rate: a cached prompt runs its last token again, and the first output comes with it.
    for figure, part in (("prefill_tps", "prompt"), ("decode_tps", "predicted")):
        time_s = printed(timings, f"{part}_ms", 1e-3) or printed(timings, f"{part}_s")
        state_rate(
            run, figure, printed_rate(timings, f"{part}_per_second"), timings.count(f"{part}_n"), time_s
        )
    run.drafts(timings.count("draft_n"), timings.count("draft_n_accepted"), output_tokens)
