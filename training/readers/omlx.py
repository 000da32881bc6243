"""oMLX: the text that its benchmark page copies, and the line that its server logs for each request."""

import re
from dataclasses import dataclass, field

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import GIB_UNITS, Fields, decimal_mark
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS
from tokcast.training.readers.log_entries import entry_pattern, find_entries
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import Printed, agrees, compare, printed, printed_rate, state_rate

NAME = "omlx"

_HINT = re.compile(r"tg\s+TPS", re.IGNORECASE)
_HEADER = re.compile(r"(?:test|batch) (?=.*ttft).*tg tps", re.IGNORECASE)
_MODEL = re.compile(r"Benchmark Model:\W{0,4}(\w[^\s*`|]{0,200})")
# Forums collapse the spaces that align the columns, so names and cells are known by their own form.
_COLUMN = re.compile(r"(?:avg )?\w+ ?\(m?s\)|[pt][pg] tps(?:/req)?|peak mem\w*|\w+")
_CELL = re.compile(r"\d[\d.,]{0,20}(?: ?(?:tok/s|[GM]i?B|m?s\b))?|(?<!\S)(?:-|N/A)(?!\S)")
_TEST = re.compile(r"pp ?(\d{1,8}) ?/ ?tg ?(\d{1,8})\b")
_BATCH = re.compile(r"([1-9]\d{0,3})x\b(?: \(baseline\))?")
_LOGGED = entry_pattern(
    r"(?:Chat completion|Completion|Anthropic message|Responses API):(?: model=(?P<model>[^\s,]{1,200}),)?"
    r" <output_tokens#> tokens in <total_s#>s \(<rate#> tok/s\)(?:, prompt: <prompt_tokens#>)?"
)
_UNTIMED_SHARE = 0.1  # the wait for the first token also covers tokenising and scheduling
_STAGGER_SHARE = 0.25  # a batch's sequences start and end at different times


@dataclass
class _Section:
    """What the lines above a row have said."""

    model: str | None = None
    tokens: tuple[int, int] | None = None  # of a batch's prompts and outputs
    is_same_prompt: bool = False
    has_single: bool = False
    header: str = ""
    names: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def read_text(document: Document, out: Collector) -> None:
    if " tokens in " in document.text:
        for row, text in find_entries(document, _LOGGED, out):
            with out.run(row, text) as run:
                _read_logged(row, run)
    if not _HINT.search(document.text):
        return
    section = _Section()
    for number, whole_line in enumerate(document.lines, 1):
        line = " ".join(re.sub(r"[|*`]", " ", whole_line[:MAX_LOG_LINE_CHARS]).split())
        test = _TEST.match(line)
        if model := _MODEL.search(line):
            section = _Section(model[1])
        elif line.startswith("Continuous Batching"):
            section.is_same_prompt = "same prompt" in line.lower()
        elif _HEADER.match(line):
            section.header = whole_line
            section.names = [re.sub(r"^avg | (?=\()", "", name) for name in _COLUMN.findall(line.lower())][1:]
        elif test and not _CELL.match(line[test.end() :].strip()):
            section.tokens = int(test[1]), int(test[2])
        elif section.names and (start := test or _BATCH.match(line)):
            out.used(*section.lines, number)
            section.lines.clear()
            _read_row(start, number, whole_line, section, out)
            continue
        else:
            continue
        section.lines.append(number)


def _read_row(start: re.Match[str], number: int, text: str, section: _Section, out: Collector) -> None:
    is_single = start.re is _TEST
    if not is_single and start[1] == "1" and section.has_single:
        return  # it repeats a single request
    section.has_single |= is_single
    cells, width = _CELL.findall(start.string, start.end()), len(section.names)
    row = Fields(dict(zip(section.names, cells, strict=False)), number, decimal_mark(cells, "."))
    with out.run(row, f"{section.header}\n{text}") as run:
        if len(cells) != width:
            raise InputError("", f"The row has {len(cells)} figures, and the header has {width}.")
        run.set(engine="mlx", model=section.model, quant=quant_in(section.model), depth=0)
        if is_single:
            _read_single(row, int(start[1]), int(start[2]), run)
        else:
            _read_batch(row, int(start[1]), section, run)


def _read_single(row: Fields, prompt_tokens: int, output_tokens: int, run: Run) -> None:
    first_s, step_s = (printed(row, name, 1e-3, {"ms": 1e-3}) for name in ("ttft(ms)", "tpot(ms)"))
    run.set(batch=1, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    run.set(ttft_ms=row.number("ttft(ms)", {"ms": 1}), peak_vram_gib=row.number("peak mem", GIB_UNITS))
    prompt_s = first_s and first_s.widened(_UNTIMED_SHARE * first_s.value + (step_s.value if step_s else 0))
    state_rate(run, "prefill_tps", printed_rate(row, "pp tps"), prompt_tokens, prompt_s)
    rate, output_s = printed_rate(row, "tg tps"), step_s and step_s.times(output_tokens - 1)
    if _is_overall(row, rate, output_tokens, output_s):
        rate = None
    state_rate(run, "decode_tps", rate, output_tokens, output_s)


def _is_overall(row: Fields, rate: Printed | None, tokens: int, output_s: Printed | None) -> bool:
    """Some builds divide by the whole request's time, which the row's own figures show."""
    total_s = printed(row, "e2e(s)", units={"s": 1})
    if not (rate and total_s and output_s):
        return False
    return agrees(rate, tokens, total_s) and not agrees(rate, tokens, output_s)


def _read_batch(row: Fields, batch: int, section: _Section, run: Run) -> None:
    """Its rates count the tokens of every sequence."""
    rate, prefill = printed_rate(row, "tg tps"), printed_rate(row, "pp tps")
    run.keep(mean_ttft_ms=row.number("ttft(ms)", {"ms": 1}))
    if section.is_same_prompt and batch > 1:
        run.keep(shared_prompt_tps=prefill and prefill.value)
        run.flag("cached_prompt")
    else:
        run.set(prefill_tps=prefill and prefill.value)
    prompt_tokens, output_tokens = section.tokens or (None, None)
    run.set(batch=batch, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    total_s = printed(row, "e2e(s)", units={"s": 1})
    tokens, output_s = batch * (output_tokens or 0), None
    if total_s and prefill and prompt_tokens:
        output_s = total_s.minus(prefill.inverse(batch * prompt_tokens))
    if rate and _is_overall(row, rate, tokens, output_s):
        run.set(e2e_total_tps=rate.value)
        return
    run.batch_rate(rate and rate.value, batch)
    if output_s:
        compare(run, "decode_tps", rate, tokens, output_s.widened(_STAGGER_SHARE * output_s.value), lag=batch)


def _read_logged(row: Fields, run: Run) -> None:
    """The time includes the prompt's."""
    model, output_tokens = row.text("model"), row.count("output_tokens")
    run.set(engine="mlx", model=model, quant=quant_in(model), output_tokens=output_tokens)
    run.set(prompt_tokens=row.count("prompt_tokens"))
    run.default(batch=1, depth=0)
    state_rate(run, "e2e_total_tps", printed_rate(row, "rate"), output_tokens, printed(row, "total_s"))
