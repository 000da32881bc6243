"""The line that TabbyAPI logs for each request, in its three wordings, and those of ExLlama's own scripts."""

import re

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import file_name
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, Marks
from tokcast.training.readers.log_entries import SEPARATOR, entry_pattern, find_entries
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import compare, printed, printed_rate, state_rate

NAME = "tabbyapi"

_HINT = re.compile(r"t/s|tokens/s", re.IGNORECASE)
_ENTRIES = {
    r"tokens\s+generated": (
        r"<output_tokens#> tokens generated in <total_s#> seconds \(Queue: <queue_s#> s, Process:"
        r" <cached#> cached tokens and <prompt_tokens#> new tokens at (?:<prefill#>|Indeterminate) T/s,"
        r" Generate: (?:<decode#>|Indeterminate) T/s(?:, Context: \d+ tokens)?"
        r"(?:, Draft: <accepted#> / <drafted#> tokens accepted)?",
        r"<output_tokens#> tokens generated at <decode#> T/s"
        rf"(?: {SEPARATOR} prompt <whole_prompt#> tokens,(?: (?:none|[\d.,]+%?) cached,)?"
        r" <prompt_tokens#> new in <prompt_s#> s(?: \(<prefill#> T/s\))?)?"
        rf"(?: {SEPARATOR}(?: queued <queue_s#> s,)? first token <first_s#> s, total <total_s#> s)?"
        rf"(?: {SEPARATOR} draft <accepted#>/<drafted#> accepted)?",
        r"<output_tokens#> tokens generated in <total_s#> seconds \(<overall#> T/s,"
        r" context <prompt_tokens#> tokens",
    ),
    r"esponse": (
        r"Response generated in <total_s#> seconds, <output_tokens#> tokens, <overall#> tokens/second",
        r"\((?:Context: <cached#> tokens, )?Response: <output_tokens#> tokens, <decode#> tokens/second",
    ),
    r"new\s+tokens": (
        rf"Context: <prompt_tokens#> new tokens at <prefill#> t/s {SEPARATOR} <cached#> tokens cached"
        rf" {SEPARATOR} Generate: <output_tokens#> tokens at <decode#> t/s",
    ),
    r"\*\* (?:Length|Position)": (
        r"\*\* Length <prompt_tokens#> tokens: <prefill#> t/s",
        r"\*\* Position <cached#> \+ <output_tokens#> tokens: <decode#> t/s",
    ),
}
_PATTERNS = [(re.compile(hint), list(map(entry_pattern, forms))) for hint, forms in _ENTRIES.items()]
_MODEL = re.compile(r"(?:Loading model: |^ ?\W{1,2} Model: )(\S{1,300})")
_ROUNDING_S = 0.01  # the times are rounded before they are added up


def read_text(document: Document, out: Collector) -> None:
    if not _HINT.search(document.text):
        return
    patterns = [pattern for hint, forms in _PATTERNS if hint.search(document.text) for pattern in forms]
    entries = [entry for pattern in patterns for entry in find_entries(document, pattern, out)]
    if not entries:
        return
    models: Marks[str | None] = Marks()
    for number, line in enumerate(document.lines, 1):
        if model := _MODEL.search(line[:MAX_LOG_LINE_CHARS]):
            models.add(number, file_name(model[1].rstrip("/\\")))
    for row, text in entries:
        with out.run(row, text) as run:
            run.set(engine="exllama", model=models.before(row.line))
            _read_entry(row, run)


def _read_entry(row: Fields, run: Run) -> None:
    prompt_tokens, output_tokens = row.count("prompt_tokens"), row.count("output_tokens")
    whole_prompt = row.count("whole_prompt")
    cached = max(0, whole_prompt - (prompt_tokens or 0)) if whole_prompt else row.count("cached")
    run.default(batch=1, depth=0)
    run.set(depth=cached, prompt_tokens=prompt_tokens, output_tokens=output_tokens or 0)
    if cached is not None and prompt_tokens is None:
        run.set(prompt_tokens=0)
    run.flag("cached_prompt", cached and prompt_tokens)
    run.drafts(row.count("drafted"), row.count("accepted"), output_tokens)
    prefill, decode, total_s = (
        printed_rate(row, "prefill"),
        printed_rate(row, "decode"),
        printed(row, "total_s"),
    )
    if "overall" in row:  # this time includes the prompt's
        state_rate(run, "e2e_total_tps", printed_rate(row, "overall"), output_tokens, total_s)
        return
    if prefill:
        state_rate(run, "prefill_tps", prefill, prompt_tokens, printed(row, "prompt_s"))
    state_rate(run, "decode_tps", decode, output_tokens, None)
    if not total_s:
        return
    if first_s := printed(row, "first_s"):
        compare(run, "decode_tps", decode, output_tokens, total_s.minus(first_s).widened(_ROUNDING_S))
    elif "cached" in row:
        busy_s = total_s.minus(printed(row, "queue_s")).widened(_ROUNDING_S)
        prompt_s = prefill and prefill.inverse(prompt_tokens or 0)
        output_s = busy_s.minus(prompt_s)
        if output_s.value + output_s.slack > 0:
            compare(run, "decode_tps", decode, output_tokens, output_s)
        else:  # the prompt alone would have taken longer than the whole request
            compare(
                run,
                "prefill_tps",
                prefill,
                prompt_tokens,
                busy_s.minus(decode and decode.inverse(output_tokens or 0)),
            )
