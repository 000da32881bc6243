"""Ollama's API reply, alone or in the records of a run log, and the summary of `ollama run --verbose`."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.command import ALL_LAYERS
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.llama_log import Marks
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.terminal import shows_windows
from tokcast.training.readers.text import Document, quoted
from tokcast.training.readers.timing import Printed, compare, printed_rate, withdraw

NAME = "ollama"

_NS_PER_S = 1e9
_SUMMARY = re.compile(
    r"(total|load|prompt eval|eval) (duration|count|cached|rate): *+(\S{1,40})(?: token\S{2,3})?"
)
_LOADED = re.compile(  # a row of `ollama ps`
    r" *+(?P<model>\S{1,200}+) ++[0-9a-f]{12} ++[\d.]++ [GM]B ++"
    r"(?P<percent>\d{1,3})%(?P<split>/\d{1,3}%)? (?P<processor>CPU|GPU)\S*+(?: ++(?P<context>\d{3,8}) )?"
)
_COMMAND = re.compile(
    r"(?:ollama(?:\.exe)? run (?:--(?:keepalive|format) \S{1,30} |--\S{1,30} ){0,9}+|(?P<in_chat>>>> /load ))"
    r"[\"']?(?P<model>[\w./:-]{1,200})"
)
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,12})?)(h|ms|m|ns|us|[^\x00-\x7f]{1,2}s|s)")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "ns": 1e-9}  # anything else is a spelling of microseconds
_CACHED_SPEEDUP = 3
_LISTING_LINES = 40  # how far from a summary `ollama ps` may stand


def matches(item: Fields) -> bool:
    is_reply = "eval_count" in item or ("done" in item and "model" in item)
    return is_reply or "eval_count" in item.child("record")


def read_json(item: Fields, out: Collector) -> None:
    out.expect(0)
    if item.values.get("done") is False:
        return  # a piece of a streamed answer: the last one has the timings
    with out.run(item) as run:
        reply = item.child("record") if "record" in item else item
        if "warm" in (item.text("kind") or "").lower() or item.flag("warmup"):
            raise LeftOutError("warm_up", f"A warm-up run of {item.text('model') or 'the model'}.")
        if reason := item.values.get("void") or reply.values.get("error"):
            raise LeftOutError("skipped", f"The run failed or was voided: {quoted(reason)}.")
        if item.values.get("scored_ok") is False:
            raise LeftOutError("skipped", "The log marks this run as not scored.")
        if item.text("done_reason") in ("load", "unload"):
            raise LeftOutError("warm_up", "This request only loaded or unloaded the model.")
        run.set(model=item.text("model"), quant=item.child("details").text("quantization_level"))
        run.set(date=item.date("created_at") or reply.date("t_send"))
        _read_reply(reply, run, out)
        _read_log_record(item, reply, run)


def _read_reply(reply: Fields, run: Run, out: Collector) -> None:
    """The reply's `context` is the conversation's tokens, not an allocation."""
    output_tokens, load_ns = reply.count("eval_count"), reply.positive("load_duration")
    run.set(engine="ollama", output_tokens=output_tokens)
    run.default(batch=1, depth=0)
    run.keep(load_ms=load_ns and round(load_ns / 1e6, 3))
    if output_tokens is None or output_tokens > 1:
        _state_rate(reply, "eval", "decode_tps", output_tokens, run)
        if output_tokens and "decode_tps" not in run.stated:
            raise InputError("eval_duration", "The time of the generated tokens is missing.")
    _read_prompt(reply, run, out)


def _read_prompt(reply: Fields, run: Run, out: Collector) -> None:
    """The count includes cached tokens, and the time does not."""
    tokens, cached = reply.count("prompt_eval_count"), reply.count("prompt_eval_cached_count")
    if tokens is not None and cached is not None:
        if not 0 <= cached <= tokens:
            raise InputError(
                "prompt_eval_cached_count", f"This should be from 0 to the prompt's {tokens:,} tokens."
            )
        run.set(depth=cached, prompt_tokens=tokens - cached)
        run.flag("cached_prompt", cached)
        if tokens - cached > 1:
            _state_rate(reply, "prompt_eval", "prefill_tps", tokens - cached, run)
        return
    run.set(prompt_tokens=tokens)
    _state_rate(reply, "prompt_eval", "prefill_tps", tokens, run)
    if not (tokens and (prefill_tps := run.stated.get("prefill_tps"))) or "recomputed" in run.details:
        return
    # Without their number, cached tokens show only when a prompt comes again.
    first_tps = out.seen.setdefault((NAME, run.stated.get("model"), tokens), prefill_tps)
    if prefill_tps > _CACHED_SPEEDUP * first_tps:
        run.flag("cached_prompt")
        run.keep(cached_prefill_tps=withdraw(run, "prefill_tps"))
        run.assume(
            "A repeated prompt that is read many times faster came from the cache, so it has no prefill rate."
        )


def _state_rate(reply: Fields, part: str, figure: str, tokens: int | None, run: Run) -> None:
    """Of the printed rate and the count over the time, the one with more digits, if the two agree."""
    rate, time_ns = printed_rate(reply, f"{part}_rate"), reply.positive(f"{part}_duration")
    run.set(**{figure: rate and rate.value})
    if tokens and time_ns:
        time_s = Printed(time_ns, reply.number(f"{part}_duration_slack") or 0).times(1 / _NS_PER_S)
        is_finer = not rate or time_s.slack * rate.value <= rate.slack * time_s.value
        if not compare(run, figure, rate, tokens, time_s) and is_finer:
            run.set(**{figure: _NS_PER_S * tokens / time_ns})


def _read_log_record(record: Fields, reply: Fields, run: Run) -> None:
    options = record.child("options")
    run.set(
        context=record.count("ctx_seen") or record.count("num_ctx") or options.count("num_ctx") or None,
        threads=record.count("threads_seen") or options.count("num_thread") or None,
    )
    on_gpu, total = record.count("size_vram"), record.count("size_total")
    run.keep(gpu_bytes=on_gpu, total_bytes=total, **record.pick("arm", "run"))
    if on_gpu == 0 or options.count("num_gpu") == 0:
        run.set(gpu_layers=0, backend="cpu")
    else:
        run.set(gpu_layers=options.count("num_gpu"))
        run.flag("placement_unknown", "gpu_layers" not in run.stated and not (on_gpu and on_gpu == total))
    if record.values.get("prefill_ok") is False:
        run.keep(cached_prefill_tps=withdraw(run, "prefill_tps"))
        run.flag("cached_prompt")
    elif (wait_ms := record.child("derived").positive("ttft_ms")) and "cached_prompt" not in run.flags:
        run.set(ttft_ms=round(max(0, wait_ms - (reply.number("load_duration") or 0) / 1e6), 1))
        run.keep(ttft_with_load_ms=wait_ms)


def read_text(document: Document, out: Collector) -> None:
    if "eval rate:" not in document.text and "eval count:" not in document.text:
        return
    blocks: list[tuple[Fields, dict[str, str], list[str]]] = []
    listings: Marks[re.Match[str]] = Marks()
    model, on_windows = None, False
    for number, line in enumerate(document.lines, 1):
        if command := _COMMAND.search(line):
            model, on_windows = command["model"], on_windows if command["in_chat"] else shows_windows(line)
        elif loaded := _LOADED.match(line):
            listings.add(number, loaded)
        for entry in _SUMMARY.finditer(line):  # a forum may run them together on one line
            name = f"{entry[1].replace(' ', '_')}_{entry[2]}"
            if not blocks or name in blocks[-1][1] or name == "total_duration":
                out.expect(len(blocks) + 1)
                blocks.append((Fields({"model": model, "on_windows": on_windows}, number), {}, []))
            blocks[-1][1][name] = entry[3]
            blocks[-1][2].append(entry[0])
    for start, entries, lines in blocks:
        with out.run(start, "\n".join(lines)) as run:
            run.set(model=start.text("model"))
            _read_placement(listings, start.line, run)
            if start.values["on_windows"]:
                run.default(os="windows")
            values: dict[str, object] = dict(entries)
            values["prompt_eval_cached_count"] = entries.get("prompt_eval_cached")
            for name in (name for name in entries if "duration" in name):
                values[name], values[f"{name}_slack"] = _nanoseconds(name, entries[name])
            _read_reply(Fields(values, start.line), run, out)


def _read_placement(listings: Marks[re.Match[str]], line: int, run: Run) -> None:
    """From `ollama ps`, if the rows near a summary agree on its model. It may stand above or below."""
    near = listings.between(line - _LISTING_LINES, line + _LISTING_LINES)
    if model := run.stated.get("model"):
        near = [row for row in near if row["model"] in (model, f"{model}:latest")]
    if len({row.groups() for row in near}) != 1:
        run.flag("placement_unknown")
        return
    row = near[0]
    run.default("The model is the one that `ollama ps` lists.", model=row["model"])
    run.set(context=row["context"] and int(row["context"]))
    if row["split"]:
        run.flag("placement_unknown")
        run.keep(cpu_percent=int(row["percent"]))
        run.assume(f"`ollama ps` shows {row['percent']}% of the model on the CPU, but not which layers.")
    elif row["processor"] == "CPU":
        run.set(gpu_layers=0, backend="cpu")
    else:
        run.set(gpu_layers=ALL_LAYERS)


def _nanoseconds(name: str, text: str) -> Printed:
    """A duration as Go prints it: `4m42.2s`, `85.96ms`."""
    if _DURATION.sub("", text):
        raise InputError(name, f"{quoted(text)} is not a duration.")
    parts = [(amount, _SECONDS.get(unit, 1e-6)) for amount, unit in _DURATION.findall(text)]
    last_digit_s = parts[-1][1] / 10 ** len(parts[-1][0].partition(".")[2])
    return Printed(sum(float(amount) * unit_s for amount, unit_s in parts), last_digit_s / 2).times(_NS_PER_S)
