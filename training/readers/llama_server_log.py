"""The log of llama-server, also inside Ollama and LM Studio, and llama-cli's closing summary.

Each timed request is a measurement.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from tokcast.training.readers.command import Command, pasted_commands
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.llama_load import Load, LoadLog, read_load
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog
from tokcast.training.readers.llama_server import read_timings
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.speculation import drafting
from tokcast.training.readers.terminal import Terminal
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import withdraw

NAME = "llama-server-log"

_HINT = re.compile(r"eval time {1,9}=|tg = |prompt processing, n_tokens|\[ Prompt: ")
_TIMING = re.compile(
    r"(prompt )?eval time {1,9}= *+(\S{1,20}) ms / *+(\d{1,9}) (?:tokens|runs)"
    r"(?:[^)]{0,60}, ++(\d[\d.,]{0,20}) tokens per second)?"
)
# Each gives the mean since the request began.
_PROGRESS = (
    re.compile(
        r"n_(?:gen|decoded) = *+(?P<predicted_n>\d{1,9}), tg = *+(?P<predicted_per_second>\S{1,20}) t/s"
    ),
    re.compile(
        r"prompt processing, n_tokens = *+(?P<prompt_n>\d{1,9}), progress = \S{1,9} t = *+"
        r"(?P<prompt_s>\S{1,20}) s / *+(?P<prompt_per_second>\S{1,20}) tokens per second"
    ),
)
_CHAT_RATES = re.compile(
    r"\[ Prompt: (?P<prompt_per_second>\S{1,20}) t/s \| Generation: (?P<predicted_per_second>\S{1,20}) t/s"
)
_OTHER_TIMES = re.compile(r"\b(?:sampl(?:e|ing)|total) time {1,20}=")
_SUMMARY = re.compile("llama_perf_context_print|llama_print_timings")
_SLOT = re.compile(r"\bid {1,3}(\d{1,4}) \| task (\d{1,12})")
_PROMPT_LENGTH = re.compile(r"new prompt.{0,80}(?:task\.n_tokens|n_prompt_tokens) = (\d{1,9})")
_FINAL_LENGTH = re.compile(r"stop processing: n_(?:tokens|past) = (\d{1,9})")
_DRAFTS = re.compile(r"draft acceptance.{0,40}\( *+(\d{1,9}) accepted / *+(\d{1,9}) generated")
_PROGRAM = re.compile(r"\bllama-(?:server|cli)(?:\.exe)?[\"']? +[-\\^`]")
_WRAPPERS = {
    "ollama": re.compile(
        r"\bollama(?:\[\d{1,9}\]:|-\d {1,9}\|)|^\[GIN\] |\bsource=\w{1,30}\.go:", re.MULTILINE
    ),
    "lmstudio": re.compile(
        r"\[LM STUDIO SERVER\]|\[LM Studio\]|\[LlamaV\d|^\[?[\d: -]{19}\]? ?\[DEBUG\]", re.M
    ),
}
_MAX_SLOTS = 64


@dataclass(eq=False)
class _Request:
    line: int
    load: Load
    task: str = ""
    sharing: int = 1
    launch: int = 0
    prompt_length: int | None = None
    final_length: int | None = None
    timings: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, Any] = field(default_factory=dict)  # stands in for timings that the paste lacks
    progress_line: int = 0
    text: list[str] = field(default_factory=list)


class _Parser:
    def __init__(self) -> None:
        self.requests: list[_Request] = []
        self.read_lines: list[int] = []
        self._loads = LoadLog()
        self._active: dict[str, _Request] = {}
        self._progressing: deque[_Request] = deque(maxlen=_MAX_SLOTS)
        self._timed: _Request | None = None
        self._slot = self._task = ""
        self._launches = 0

    def feed(self, number: int, line: str) -> None:
        if slot := _SLOT.search(line):
            self._slot, self._task = slot.groups()
        elif _SUMMARY.search(line):  # of a whole program, which has no slots
            self._slot = self._task = ""
        if timing := _TIMING.search(line):
            self._time(number, line, timing)
        elif progress := next(filter(None, (pattern.search(line) for pattern in _PROGRESS)), None):
            self._progress(number, line, progress)
        elif rates := _CHAT_RATES.search(line):
            self._report(self._new(number), number, line).timings = rates.groupdict()
        elif (drafts := _DRAFTS.search(line)) and self._timed:
            self._timed.timings |= {"draft_n_accepted": drafts[1], "draft_n": drafts[2]}
            self._timed.text.append(line)
        elif _OTHER_TIMES.search(line):
            self.read_lines.append(number)
        elif slot and "new slot" not in line:
            self._follow_slot(number, line)
        else:
            load = self._loads.load
            self._loads.feed(number, line)
            if self._loads.load is not load:
                self._active = {}

    def _new(self, number: int) -> _Request:
        return _Request(number, self._loads.load, self._task, launch=self._launches)

    def _current(self, number: int) -> _Request:
        request = self._active.get(self._slot)
        if request is None or request.task != self._task or "predicted_ms" in request.timings:
            request = self._active[self._slot] = self._new(number)
        return request

    def _follow_slot(self, number: int, line: str) -> None:
        if "processing task" in line:
            self._launches += 1
            self._active.pop(self._slot, None)
            self._current(number).sharing = len(self._active)
        elif length := _PROMPT_LENGTH.search(line):
            self._current(number).prompt_length = int(length[1])
        elif "stop processing" in line and (ended := self._active.pop(self._slot, None)):
            length = _FINAL_LENGTH.search(line)
            ended.final_length = int(length[1]) if length else None

    def _report(self, request: _Request, number: int, line: str) -> _Request:
        """Note a line that has figures of this request."""
        if not (request.timings or request.progress):
            self.requests.append(request)
        if not request.timings:
            request.line, request.text = number, []
            overlapped = 2 if self._launches > request.launch else 1
            request.sharing = (
                max(request.sharing, len(self._active), overlapped) if request.launch else request.sharing
            )
        self._loads.use(number)
        self.read_lines.append(number)
        request.text.append(line)
        return request

    def _time(self, number: int, line: str, timing: re.Match[str]) -> None:
        part = "prompt" if timing[1] else "predicted"
        request = self._current(number)
        if f"{part}_ms" in request.timings:
            request = self._active[self._slot] = self._new(number)
        self._timed = self._report(request, number, line)
        request.timings |= {f"{part}_ms": timing[2], f"{part}_n": timing[3], f"{part}_per_second": timing[4]}

    def _progress(self, number: int, line: str, progress: re.Match[str]) -> None:
        request = self._current(number)
        count = "predicted_n" if "predicted_n" in progress.groupdict() else "prompt_n"
        if int(progress[count]) < int(request.progress.get(count, 0)):  # a restart numbers the tasks anew
            request = self._active[self._slot] = self._new(number)
        self._report(request, number, line).progress |= progress.groupdict()
        if request.progress_line:  # those that reported since its last line ran beside it
            beside = {other for other in self._progressing if other.progress_line >= request.progress_line}
            for other in beside:
                other.sharing = max(other.sharing, len(beside))
        else:
            self._progressing.append(request)
        request.progress_line = number


def read_text(document: Document, out: Collector) -> None:
    if not _HINT.search(document.text):
        return
    parser = _Parser()
    for number, line in enumerate(document.lines, 1):
        # The benchmark tools end with such a summary too, of runs that their own rows already give.
        if out.recognised and (_SUMMARY.search(line) or "llama_perf_sampler_print" in line):
            out.used(number)
        elif line:
            parser.feed(number, line[:MAX_LOG_LINE_CHARS])
    if not parser.requests:
        return
    log, commands, terminal = LlamaLog(document), pasted_commands(document, _PROGRAM), Terminal(document)
    wrapper = _wrapper(document)
    out.expect(len(parser.requests))
    out.used(*parser.read_lines)
    for request in parser.requests:
        with out.run(Fields({}, request.line), "\n".join(request.text)) as run:
            read_load(request.load, request.line, run, log)
            terminal.read_system(run, request.line)
            command = commands.before(request.line)
            is_stale = command is commands.before(request.load.after_line)  # it started an earlier server
            _read_drafter(request.load, None if is_stale else command, run)
            if command and not is_stale:
                command.fill(run)
            _read_request(request, run)
            run.default(engine=wrapper or "llama.cpp")
            run.flag("placement_unknown", wrapper and "gpu_layers" not in run.stated)


def _wrapper(document: Document) -> str | None:
    if not document.has_any("ollama", "[gin]", ".go:", "[lm studio", "[llamav", "[debug]"):
        return None
    return next((engine for engine, pattern in _WRAPPERS.items() if pattern.search(document.text)), None)


def _read_request(request: _Request, run: Run) -> None:
    values = dict(request.timings)
    for part in ("prompt", "predicted"):
        if f"{part}_ms" not in values:
            values |= {name: value for name, value in request.progress.items() if name.startswith(part)}
    if not request.timings:
        run.assume("The log has no closing timings for a request, so its last line of progress is read.")
    timings = Fields(values, request.line)
    prompt_tokens, output_tokens = timings.count("prompt_n"), timings.count("predicted_n")
    length = request.prompt_length
    if length is None and request.final_length and "predicted_ms" in values and output_tokens:
        length = request.final_length - output_tokens + 1  # the last token is never stored
    if length and prompt_tokens and "prompt_ms" in values:
        values["cache_n"] = max(0, length - prompt_tokens)
    elif length and output_tokens:
        run.set(decode_depth=length)
    read_timings(timings, run)
    if request.sharing > 1:
        run.set(batch=request.sharing)
        run.keep(shared_prefill_tps=withdraw(run, "prefill_tps"))
        run.flag("saturated")
        run.assume("Requests overlapped: the batch is the most seen at once, and prefill is not judged.")


def _read_drafter(load: Load, command: Command | None, run: Run) -> None:
    """Only the command has the number of tokens."""
    given = command.decoding() if command else {}
    logged = drafting(",".join(sorted(load.draft_methods)), load.draft_file, given.get("draft_tokens"))
    run.set(**(logged if load.draft_methods else given or logged))
