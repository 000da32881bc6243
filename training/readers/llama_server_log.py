"""The log of llama-server, and llama-cli's closing summary: a measurement for each timed request."""

import re
from dataclasses import dataclass, field
from typing import Any

from tokcast.models.request import MAX_DEVICES
from tokcast.training.readers.command import Command, pasted_commands
from tokcast.training.readers.fields import BILLION_UNITS, BYTE_UNITS, Fields
from tokcast.training.readers.labels import backend_name, cache_type, quant_in, rig
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog, gpus_in_use
from tokcast.training.readers.llama_server import read_timings
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.speculation import drafting
from tokcast.training.readers.text import Document

NAME = "llama-server-log"

_TIMING = re.compile(
    r"(prompt )?eval time = *+(\S{1,20}) ms / *+(\d{1,9}) (?:tokens|runs)"
    r"(?:[^,]{0,60}, *+(\d[\d.,]{0,20}) tokens per second)?"
)
_MAX_METHODS = 8
_SUMMARY = re.compile("llama_perf_context_print|llama_print_timings")
_SLOT = re.compile(r"\bid {1,3}(\d{1,4}) \| task \d")
_PROMPT_LENGTH = re.compile(r"new prompt.{0,80}(?:task\.n_tokens|n_prompt_tokens) = (\d{1,9})")
_FINAL_LENGTH = re.compile(r"stop processing: n_(?:tokens|past) = (\d{1,9})")
_DRAFTS = re.compile(r"draft acceptance.{0,40}\( *+(\d{1,9}) accepted / *+(\d{1,9}) generated")
_METHOD = re.compile(r"adding speculative implementation '([\w-]{1,40})'")
_DRAFT_FILE = re.compile(r"loading draft model '([^']{1,300})'")
_PROGRAM = re.compile(r"\bllama-(?:server|cli)(?:\.exe)?[\"']? +[-\\^`]")
_BUFFER = re.compile(r"(\w{1,20}) {1,3}(model|KV|RS|compute) buffer size = *+(\d{1,9}\.\d\d) MiB")
_SETTINGS = re.compile(
    r"\b(?:offloaded (?P<gpu_layers>\d{1,4})/\d|system_info: n_threads = (?P<threads>\d{1,4})"
    r"|n_ubatch *+= (?P<ubatch>\d{1,6})|n_ctx_(?:per_)?seq *+= (?P<context>\d{1,9})"
    r"|new slot,? n_ctx(?:_slot)? = (?P<slot_context>\d{1,9})"
    r"|(?:flash_attn *+=|Flash Attention was auto, set to) (?P<flash_attention>enabled|disabled|[01])"
    r"|K \((?P<keys>\w{1,9})\):.{0,30}V \((?P<values>\w{1,9})\)|model params *+= (?P<params>[\d.]{1,9} [BM])"
    r"|(?:file|model) size *+= (?P<size>[\d.]{1,9} [GM]iB)"
    r"|(?:file type|model ftype) *+= (?P<file_type>.{1,40})"
    r"|general\.name *+= (?P<name>.{1,100}))"
)


@dataclass
class _Load:
    """What the log says while it loads a model. A later line replaces an earlier one, as `--fit` needs."""

    settings: dict[str, str] = field(default_factory=dict)
    buffers_mib: dict[str, dict[str, float]] = field(default_factory=dict)
    draft_line: int | None = None
    draft_file: str | None = None
    draft_methods: set[str] = field(default_factory=set)
    after_line: int = 0  # of the last request before it
    used: bool = False


@dataclass
class _Request:
    line: int
    load: _Load
    sharing: int = 1
    launch: int = 0
    prompt_length: int | None = None
    final_length: int | None = None
    timings: dict[str, Any] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)


class _Parser:
    def __init__(self) -> None:
        self.requests: list[_Request] = []
        self._load = _Load()
        self._active: dict[str, _Request] = {}
        self._slot = ""
        self._launches = 0

    def feed(self, number: int, line: str) -> None:
        if slot := _SLOT.search(line):
            self._slot = slot[1]
        if timing := _TIMING.search(line):
            self._time(number, line, timing)
        elif (drafts := _DRAFTS.search(line)) and self.requests:
            self.requests[-1].timings |= {"draft_n_accepted": drafts[1], "draft_n": drafts[2]}
            self.requests[-1].text.append(line)
        elif slot and "new slot" not in line:
            self._follow_slot(number, line)
        else:
            self._read_load(number, line)

    def _follow_slot(self, number: int, line: str) -> None:
        if "processing task" in line:
            self._launches += 1
            self._active.pop(self._slot, None)
            self._active[self._slot] = _Request(number, self._load, len(self._active) + 1, self._launches)
        elif length := _PROMPT_LENGTH.search(line):
            request = self._active.setdefault(self._slot, _Request(number, self._load, launch=self._launches))
            request.prompt_length = int(length[1])
        elif "stop processing" in line and (ended := self._active.pop(self._slot, None)):
            length = _FINAL_LENGTH.search(line)
            ended.final_length = int(length[1]) if length else None

    def _time(self, number: int, line: str, timing: re.Match[str]) -> None:
        part = "prompt" if timing[1] else "predicted"
        request = self._active.get(self._slot)
        if request is None or "predicted_ms" in request.timings or f"{part}_ms" in request.timings:
            request = self._active[self._slot] = _Request(number, self._load, launch=self._launches)
        if not request.timings:
            request.line, self._load.used = number, True
            overlapped = 2 if self._launches > request.launch else 1
            request.sharing = max(request.sharing, len(self._active), overlapped) if request.launch else 1
            self.requests.append(request)
        request.timings |= {f"{part}_ms": timing[2], f"{part}_n": timing[3], f"{part}_per_second": timing[4]}
        request.text.append(line)

    def _read_load(self, number: int, line: str) -> None:
        if ("loading model '" in line or "loaded meta data" in line) and self._load.used:
            self._load, self._active = _Load(after_line=self.requests[-1].line), {}
        elif method := _METHOD.search(line):
            if len(self._load.draft_methods) < _MAX_METHODS:
                self._load.draft_methods.add(method[1])
        elif "loading draft model" in line and not self._load.draft_line:
            path = _DRAFT_FILE.search(line)
            self._load.draft_line, self._load.draft_file = number, path[1] if path else None
        elif self._load.draft_line and "new slot" not in line:
            return  # these lines describe the draft model
        elif "constructing llama_context" in line or "loading model tensors" in line:
            for kind in ("KV", "RS", "compute") + (("model",) if "tensors" in line else ()):
                self._load.buffers_mib.pop(kind, None)
        elif buffer := _BUFFER.search(line):
            sizes = self._load.buffers_mib.setdefault(buffer[2], {})
            earlier = 0 if buffer[2] == "compute" else sizes.get(buffer[1], 0)  # a sliding window has its own
            if buffer[1] in sizes or len(sizes) < MAX_DEVICES:
                sizes[buffer[1]] = round(earlier + float(buffer[3]), 2)
        elif setting := _SETTINGS.search(line):
            self._load.settings |= {name: value for name, value in setting.groupdict().items() if value}


def read_text(document: Document, out: Collector) -> None:
    if "eval time =" not in document.text:
        return
    parser = _Parser()
    for number, line in enumerate(document.lines, 1):
        # The benchmark tools end with such a summary too, of runs that their own rows already give.
        if line and not (out.recognised and _SUMMARY.search(line)):
            parser.feed(number, line[:MAX_LOG_LINE_CHARS])
    if not parser.requests:
        return
    log, commands = LlamaLog(document), pasted_commands(document, _PROGRAM)
    out.expect(len(parser.requests))
    for request in parser.requests:
        timings = Fields(request.timings, request.line)
        with out.run(timings, "\n".join(request.text)) as run:
            _read_setup(request, run, log)
            command = commands.before(request.line)
            is_stale = command is commands.before(request.load.after_line)  # it started an earlier server
            _read_drafter(request.load, None if is_stale else command, run)
            prompt_tokens, output_tokens = timings.count("prompt_n"), timings.count("predicted_n")
            length = request.prompt_length
            if length is None and request.final_length and output_tokens:
                length = request.final_length - output_tokens + 1  # the last token is never stored
            if length and prompt_tokens:
                request.timings["cache_n"] = max(0, length - prompt_tokens)
            read_timings(timings, run)
            if request.sharing > 1:
                run.set(batch=request.sharing)
                run.keep(shared_prefill_tps=run.stated.pop("prefill_tps", None))
                run.flag("saturated")
                run.assume(
                    "Requests overlapped: the batch is the most seen at once, and prefill is not judged."
                )


def _read_drafter(load: _Load, command: Command | None, run: Run) -> None:
    """Only the command has the number of tokens."""
    given = command.decoding() if command else {}
    logged = drafting(",".join(sorted(load.draft_methods)), load.draft_file, given.get("draft_tokens"))
    run.set(**(logged if load.draft_methods else given or logged))


def _read_setup(request: _Request, run: Run, log: LlamaLog) -> None:
    settings = Fields(request.load.settings, request.line)
    name = log.models.before(request.load.draft_line or request.line)
    run.set(
        model=name if name and not name.startswith("sha256") else settings.text("name"),
        quant=quant_in(name) or quant_in(settings.text("file_type")),
        model_bytes=settings.count("size", BYTE_UNITS),
        params_b=settings.number("params", BILLION_UNITS),
        engine_version=log.builds.before(request.line),
        context=settings.count("slot_context") or settings.count("context"),
        kv_type=cache_type(settings.text("keys"), settings.text("values")),
        flash_attention=settings.flag("flash_attention"),
        **{field: settings.count(field) for field in ("gpu_layers", "threads", "ubatch")},
    )
    buffers = request.load.buffers_mib
    run.keep(buffers_mib=buffers)
    # The weights' buffers show which of the announced devices were used.
    holders = [name for name in buffers.get("model", {}) if not re.search("CPU|Host|AMX", name)]
    gpus = log.gpus(request.line)
    if "model" in buffers and not holders:
        run.set(gpu_layers=0, backend=None if gpus else "cpu")
    backend = backend_name(holders[0]) if holders else None
    used = gpus_in_use(gpus, backend, {"devices": " ".join(holders)})
    if any(name.startswith("RPC") for name in holders):
        run.set(split="rpc")
        run.assume("The log does not name the devices behind RPC, so the rig is unknown.")
    elif used:
        run.set(**rig([gpu.name for gpu in used]), backend=used[0].backend)
