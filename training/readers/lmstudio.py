"""LM Studio: the `stats` of its REST replies, SDKs and saved chats, and those that it shows under an answer.

Its server log holds llama.cpp's own timings, which `llama_server_log` reads.
"""

import math
import re
from collections.abc import Iterator

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import backend_name, keyword, quant_in
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS
from tokcast.training.readers.log_entries import SEPARATOR, entry_pattern, find_entries
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.speculation import drafting
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import printed, printed_rate, state_rate

NAME = "lmstudio"

# As /api/v0, /api/v1, the SDKs and `lms chat --stats` spell them.
_SPELLINGS = {
    "rate": ("tokens_per_second", "tokensPerSecond", "Tokens/Second"),
    "first_s": (
        *("time_to_first_token", "time_to_first_token_seconds"),
        *("timeToFirstTokenSec", "Time to First Token"),
    ),
    "time_s": ("generation_time",),
    "prompt_tokens": ("prompt_tokens", "input_tokens", "promptTokensCount", "Prompt Tokens"),
    "output_tokens": ("completion_tokens", "total_output_tokens", "predictedTokensCount", "Predicted Tokens"),
    "gpu_layers": ("numGpuLayers",),
    "drafted": ("total_draft_tokens_count", "totalDraftTokensCount"),
    "accepted": ("accepted_draft_tokens_count", "acceptedDraftTokensCount"),
    "draft_model": ("draft_model", "usedDraftModelKey"),
}
_NAME_OF = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_MODEL_KEYS = ("model", "model_instance_id", "modelIdentifier", "identifier", "indexedModelIdentifier")
_SHOWN_HINT = re.compile(r"first\s+token|stop\s+reason", re.IGNORECASE)
_SHOWN = (
    entry_pattern(
        rf"<rate#> tok/sec {SEPARATOR}? <output_tokens#> tokens {SEPARATOR}? <first_s#> s"
        rf" (?:to first token|{SEPARATOR}? Stop reason)"
        r"(?:\D{0,120}?Accepted <accepted#>/<drafted#> draft tokens)?"
    ),
    entry_pattern(
        r"time to first token: <first_s#> s gen t: [\d.,]+ s speed: <rate#> tok/s"
        r"(?: stop reason: \w{1,30})?(?: gpu layers: <gpu_layers#>)?(?: cpu threads: <threads#>)?"
        r"(?: mlock: \w{1,5})?(?: token count: <filled#>/<context#>)?"
    ),
)
_LISTED_HINT = re.compile("Tokens/Second:|tokensPerSecond:")
_LISTED = re.compile(
    rf"^\s*+({'|'.join(name for name in _NAME_OF if '_' not in name)}): ++(\S{{1,200}}?)s?,?\s*$"
)
_LIST_LINES = 12
_COLD_RATIO = 200  # of prefill to decode, which 99 in 100 of the local runs in the corpus stay under


def matches(item: Fields) -> bool:
    return next(_replies(item), None) is not None


def _replies(item: Fields) -> Iterator[Fields]:
    """A reply may be alone, in a streamed event, in a line of `lms log stream`, or in a saved chat."""
    steps = (
        step.child("genInfo")
        for message in item.children("messages")
        for version in message.children("versions")
        for step in version.children("steps")
    )
    for reply in (item, item.child("result"), item.child("data"), *steps):
        if "tokensPerSecond" in reply or any(name in reply.child("stats") for name in _SPELLINGS["rate"]):
            yield reply


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows(list(_replies(item)), _read_reply)


def _read_reply(reply: Fields, run: Run) -> None:
    about, runtime = reply.child("model_info"), reply.child("runtime")
    names = (source.text(key) for source in (reply, reply.child("modelInfo")) for key in _MODEL_KEYS)
    model = next(filter(None, names), None)
    quant = about.text("quant") or quant_in(model) or quant_in(reply.text("indexedModelIdentifier"))
    kernels = runtime.text("name") or ""
    is_mlx = "mlx" in kernels or keyword(about.text("format")) in ("mlx", "safetensors")
    run.set(model=model, quant=f"MLX-{quant}" if is_mlx and quant and quant.endswith("bit") else quant)
    run.set(context=about.count("context_length") or None, date=reply.date("created"))
    run.set(backend=backend_name(kernels), os="windows" if "-win-" in kernels else None)
    if re.fullmatch(r"llama\.cpp-\w+-\w+(?:-avx\w*)?", kernels):  # no GPU is named
        run.set(backend="cpu", gpu_layers=0)
    run.keep(runtime=kernels, runtime_version=runtime.text("version"))
    stats = reply.child("stats") if "stats" in reply else reply
    _read_stats(_renamed({**reply.child("usage").values, **stats.values}, reply.line), run)


def _renamed(values: dict[str, object], line: int) -> Fields:
    return Fields({_NAME_OF[name]: value for name, value in values.items() if name in _NAME_OF}, line)


def _read_stats(stats: Fields, run: Run) -> None:
    output_tokens, first_s = stats.count("output_tokens"), stats.positive("first_s")
    run.set(engine="lmstudio", prompt_tokens=stats.count("prompt_tokens"), output_tokens=output_tokens)
    run.set(gpu_layers=stats.count("gpu_layers"), threads=stats.count("threads") or None)
    run.set(context=stats.count("context") or None, decode_depth=stats.count("filled"))
    run.default(batch=1, depth=0)
    run.flag("placement_unknown", "gpu_layers" not in run.stated)
    # Versions differ on whether this time starts at the request, or at the first token.
    time_s = printed(stats, "time_s")
    state_rate(
        run, "decode_tps", printed_rate(stats, "rate"), output_tokens, time_s and time_s.widened(first_s)
    )
    if first_s:
        _read_wait(first_s, run)
    if model := stats.text("draft_model"):
        run.set(**drafting(None, model))
    run.drafts(stats.count("drafted"), stats.count("accepted"), output_tokens)


def _read_wait(first_s: float, run: Run) -> None:
    """The prompt's count includes a chat's earlier turns, which the cache holds."""
    ttft_ms, prompt_tokens = round(1000 * first_s, 3), run.stated.get("prompt_tokens")
    if prompt_tokens is None:
        run.keep(ttft_of_unknown_prompt_ms=ttft_ms)
    elif prompt_tokens / first_s > _COLD_RATIO * run.stated.get("decode_tps", math.inf):
        run.flag("cached_prompt")
        run.keep(cached_ttft_ms=ttft_ms)
        run.assume(
            "A first token that came too soon for its prompt is put down to the cache, and not judged."
        )
    else:
        run.set(ttft_ms=ttft_ms)


def read_text(document: Document, out: Collector) -> None:
    if document.has_any("first", "reason") and _SHOWN_HINT.search(document.text):
        for pattern in _SHOWN:
            for row, text in find_entries(document, pattern, out):
                with out.run(row, text) as run:
                    _read_stats(row, run)
    if _LISTED_HINT.search(document.text):
        _read_lists(document, out)


def _read_lists(document: Document, out: Collector) -> None:
    """What `lms` prints with `--stats`: a name and a value on each line."""
    lists: list[tuple[int, dict[str, object], list[str]]] = []
    for number, line in enumerate(document.lines, 1):
        if entry := _LISTED.search(line[:MAX_LOG_LINE_CHARS]):
            if not lists or entry[1] in lists[-1][1] or number > lists[-1][0] + _LIST_LINES:
                lists.append((number, {}, []))
            lists[-1][1][entry[1]] = entry[2]
            lists[-1][2].append(line)
    for number, values, lines in lists:
        if "rate" in (stats := _renamed(values, number)):
            with out.run(stats, "\n".join(lines)) as run:
                _read_stats(stats, run)
