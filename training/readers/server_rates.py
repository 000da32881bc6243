"""The rates that the servers of vLLM and SGLang log every few seconds.

Each is a mean since the line before, idle time and prompts included. So it is a decode rate only if the same
requests were generating all along.
"""

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from tokcast.models.work import checkpoint
from tokcast.training.readers.command import pasted_commands
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, Marks
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.text import Document
from tokcast.training.readers.vllm import SERVER_PROGRAM, has_summary, startups_in

NAME = "server-rates"

_RATE = r"\d{1,9}\.\d{1,4}"
_LINES = {
    "vllm": re.compile(
        rf"(?:Engine (?P<worker>\d{{1,3}}): )?Avg prompt throughput: (?P<prompt>{_RATE}) tokens/s, "
        rf"Avg generation throughput: (?P<rate>{_RATE}) tokens/s, Running: (?P<running>\d{{1,6}}) req"
    ),
    "sglang": re.compile(
        r"(?:DP(?P<worker>\d{1,3})[^\]]{0,20}\] )?(?:Prefill batch|Decode batch.{0,20}?"
        r"#running-req: (?P<running>\d{1,6}), #(?:full )?token: (?P<tokens>\d{1,12}),"
        rf".{{0,300}}?gen throughput \(token/s\): (?P<rate>{_RATE}))"
    ),
}
_MODEL = re.compile(r"""(?:\bmodel(?:_path)?='|vllm serve (?=\w|/)|--model(?:-path)?[ =])([\w./:-]{1,200})""")


@dataclass
class _Interval:
    line: int
    text: str
    engine: str
    running: int
    total_tps: float
    cached_tokens: int | None
    is_steady: bool


def read_text(document: Document, out: Collector) -> None:
    if not document.has_any("avg generation throughput", "gen throughput") or has_summary(document):
        return  # a benchmark's summary times the same requests better
    models: Marks[str] = Marks()
    for number, line in enumerate(document.lines, 1):
        if model := _MODEL.search(line[:MAX_LOG_LINE_CHARS]):
            models.add(number, model[1])
    commands, startups = pasted_commands(document, SERVER_PROGRAM), startups_in(document)
    intervals = list(_intervals(document))
    loads: dict[tuple[object, ...], list[_Interval]] = {}
    for each in intervals:
        if each.is_steady:
            server = models.before(each.line), id(commands.before(each.line)), id(startups.before(each.line))
            loads.setdefault((*server, each.engine, each.running), []).append(each)
    for steady in loads.values():
        median_tps = statistics.median_low(each.total_tps for each in steady)
        middle = next(each for each in steady if each.total_tps == median_tps)
        with out.run(Fields({}, middle.line), middle.text) as run:
            run.set(model=models.before(middle.line))
            if command := commands.before(middle.line):
                run.set(**command.decoding())
            run.set(**(startups.before(middle.line) or {}))
            _state(middle, len(steady), run)
    if intervals and not loads:
        reason = "Each logged rate may include idle time or a prompt. Paste the lines of a longer answer."
        out.notice(intervals[0].line, "unreadable", reason)
    out.used(*(each.line for each in intervals))


def _intervals(document: Document) -> Iterator[_Interval]:
    running_before: dict[tuple[str, str | None], int] = {}
    for number, line in enumerate(document.lines, 1):
        checkpoint()
        for engine, pattern in _LINES.items():
            if not (match := pattern.search(line[:MAX_LOG_LINE_CHARS])):
                continue
            found, worker = match.groupdict(), (engine, match["worker"])
            running, rate = int(found["running"] or 0), float(found["rate"] or 0)
            is_same = running == running_before.get(worker) and not float(found.get("prompt") or 0)
            running_before[worker] = running
            tokens = int(found["tokens"]) if found.get("tokens") else None
            yield _Interval(number, line, engine, running, rate, tokens, bool(is_same and running and rate))


def _state(interval: _Interval, count: int, run: Run) -> None:
    run.set(engine=interval.engine)
    run.batch_rate(interval.total_tps, interval.running)
    run.keep(steady_intervals=count)
    run.assume("For each number of running requests, the median of the rates logged with no prompt is read.")
    if interval.cached_tokens:
        run.set(depth=0, decode_depth=interval.cached_tokens // interval.running)
    else:
        run.default("The log does not say how full the context was, so it is taken as nearly empty.", depth=0)
