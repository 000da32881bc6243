"""Ollama's API reply, alone or in the records of a run log, and the summary of `ollama run --verbose`."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields, parse_number
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.text import Document, quoted

NAME = "ollama"

_NS_PER_S = 1e9
_SUMMARY = re.compile(r"(total|load|prompt eval|eval) (duration|count|rate): *+(\S{1,40})")
_COMMAND = re.compile(r"ollama(?:\.exe)? run (?:--\S{1,30} ){0,9}([\w./:-]{1,200})")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,12})?)(h|ms|m|ns|us|[^\x00-\x7f]{1,2}s|s)")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "ns": 1e-9}  # anything else is a spelling of microseconds
_CACHED_SPEEDUP = 3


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
    prompt_tokens, output_tokens = reply.count("prompt_eval_count"), reply.count("eval_count")
    prompt_ns, decode_ns = reply.positive("prompt_eval_duration"), reply.positive("eval_duration")
    load_ns = reply.positive("load_duration")
    run.set(engine="ollama", prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    run.default(batch=1, depth=0)
    run.keep(load_ms=load_ns and round(load_ns / 1e6, 3))
    if output_tokens and output_tokens > 1:
        if not decode_ns:
            raise InputError("eval_duration", "The time of the generated tokens is missing.")
        run.set(decode_tps=_NS_PER_S * output_tokens / decode_ns)
    if not (prompt_tokens and prompt_ns):
        return
    # The count includes cached tokens and the time does not, which shows only when a prompt comes again.
    prefill_tps = _NS_PER_S * prompt_tokens / prompt_ns
    first_tps = out.seen.setdefault((NAME, run.stated.get("model"), prompt_tokens), prefill_tps)
    if prefill_tps > _CACHED_SPEEDUP * first_tps:
        run.flag("cached_prompt")
        run.keep(cached_prefill_tps=prefill_tps)
        run.assume(
            "A repeated prompt that is read many times faster came from the cache, so it has no prefill rate."
        )
    else:
        run.set(prefill_tps=prefill_tps)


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
        run.keep(cached_prefill_tps=run.stated.pop("prefill_tps", None))
        run.flag("cached_prompt")
    elif (wait_ms := record.child("derived").positive("ttft_ms")) and "cached_prompt" not in run.flags:
        run.set(ttft_ms=round(max(0, wait_ms - (reply.number("load_duration") or 0) / 1e6), 1))
        run.keep(ttft_with_load_ms=wait_ms)


def read_text(document: Document, out: Collector) -> None:
    if "eval rate:" not in document.text and "eval count:" not in document.text:
        return
    blocks: list[tuple[Fields, dict[str, str], list[str]]] = []
    model = None
    for number, line in enumerate(document.lines, 1):
        if command := _COMMAND.search(line):
            model = command[1]
        if entry := _SUMMARY.search(line):
            name = f"{entry[1].replace(' ', '_')}_{entry[2]}"
            if not blocks or name in blocks[-1][1] or name == "total_duration":
                out.expect(len(blocks) + 1)
                blocks.append((Fields({"model": model}, number), {}, []))
            blocks[-1][1][name] = entry[3]
            blocks[-1][2].append(line[entry.start() :].strip())
    for start, entries, lines in blocks:
        with out.run(start, "\n".join(lines)) as run:
            run.set(model=start.text("model"))
            run.flag("placement_unknown")
            values = {
                name: _nanoseconds(name, text) if "duration" in name else text
                for name, text in entries.items()
            }
            _read_reply(Fields(values, start.line), run, out)
            for figure, part in (("decode_tps", "eval"), ("prefill_tps", "prompt_eval")):
                if f"{part}_count" not in entries:  # someone pasted only the rates
                    run.set(**{figure: parse_number(f"{part}_rate", entries.get(f"{part}_rate"))})


def _nanoseconds(name: str, text: str) -> float:
    """A duration as Go prints it: `4m42.2s`, `85.96ms`."""
    if _DURATION.sub("", text):
        raise InputError(name, f"{quoted(text)} is not a duration.")
    seconds = sum(float(amount) * _SECONDS.get(unit, 1e-6) for amount, unit in _DURATION.findall(text))
    return _NS_PER_S * seconds
