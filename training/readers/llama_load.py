"""What llama.cpp, and each program built on it, logs while it loads a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tokcast.models.request import MAX_DEVICES
from tokcast.training.readers.fields import BILLION_UNITS, BYTE_UNITS, Fields
from tokcast.training.readers.labels import backend_name, cache_type, quant_in, rig
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog, gpus_in_use
from tokcast.training.readers.reading import Run
from tokcast.training.readers.text import Document

_MAX_METHODS = 8
_HOST = re.compile("CPU|Host|AMX")
_OVERRIDE = re.compile(
    r"[Tt]ensor (?:blk\.(?P<layer>\d{1,4})\.ffn_down_exps\.weight|\S{1,80}) .{0,40}?"
    r"buffer type overrid+en to (?P<host>CPU|\w{1,9}_Host)?"
)
_METHOD = re.compile(r"adding speculative implementation '([\w-]{1,40})'")
_DRAFT_FILE = re.compile(r"loading draft model '([^']{1,300})'")
_BUFFER = re.compile(r"(\w{1,20}) {1,3}(model|KV|RS|compute)? ?buffer size = *+(\d{1,9}\.\d\d) MiB")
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
class Load:
    """What the log says while it loads a model. A later line replaces an earlier one, as `--fit` needs."""

    settings: dict[str, str] = field(default_factory=dict)
    buffers_mib: dict[str, dict[str, float]] = field(default_factory=dict)
    host_expert_layers: set[int] = field(default_factory=set)
    has_overrides: bool = False
    draft_line: int | None = None
    draft_file: str | None = None
    draft_methods: set[str] = field(default_factory=set)
    after_line: int = 0  # of the last result before it
    used: bool = False


class LoadLog:
    """Follows a log, line by line. `load` is the model that is loaded now."""

    def __init__(self) -> None:
        self.load = Load()
        self._last_result = 0

    def use(self, number: int) -> Load:
        """The load that gave the result on this line."""
        self.load.used, self._last_result = True, number
        return self.load

    def feed(self, number: int, line: str) -> None:
        if ("loading model '" in line or "loaded meta data" in line) and self.load.used:
            self.load = Load(after_line=self._last_result)
        elif method := _METHOD.search(line):
            if len(self.load.draft_methods) < _MAX_METHODS:
                self.load.draft_methods.add(method[1])
        elif "loading draft model" in line and not self.load.draft_line:
            path = _DRAFT_FILE.search(line)
            self.load.draft_line, self.load.draft_file = number, path[1] if path else None
        elif self.load.draft_line and "new slot" not in line:
            return  # these lines describe the draft model
        elif "constructing llama_context" in line or "loading model tensors" in line:
            if "tensors" in line:
                self.load.host_expert_layers.clear()
            for kind in ("KV", "RS", "compute") + (("model",) if "tensors" in line else ()):
                self.load.buffers_mib.pop(kind, None)
        elif override := _OVERRIDE.search(line):
            self.load.has_overrides = True
            if override["layer"] and override["host"]:
                self.load.host_expert_layers.add(int(override["layer"]))
        elif (buffer := _BUFFER.search(line)) and (buffer[2] or "llm_load_tensors" in line):
            kind = buffer[2] or "model"
            sizes = self.load.buffers_mib.setdefault(kind, {})
            earlier = 0 if kind == "compute" else sizes.get(buffer[1], 0)  # a sliding window has its own
            if buffer[1] in sizes or len(sizes) < MAX_DEVICES:
                sizes[buffer[1]] = round(earlier + float(buffer[3]), 2)
        elif setting := _SETTINGS.search(line):
            self.load.settings |= {name: value for name, value in setting.groupdict().items() if value}


def loads_at(document: Document, result_lines: Iterable[int]) -> dict[int, Load]:
    log, wanted, loads = LoadLog(), set(result_lines), {}
    for number, line in enumerate(document.lines[: max(wanted, default=0)], 1):
        if number in wanted:
            loads[number] = log.use(number)
        elif line:
            log.feed(number, line[:MAX_LOG_LINE_CHARS])
    return loads


def read_load(load: Load, line: int, run: Run, log: LlamaLog) -> None:
    """The model, the settings and the devices of the result on this line."""
    settings = Fields(load.settings, line)
    name = log.models.before(load.draft_line or line)
    run.set(
        model=name if name and not name.startswith("sha256") else settings.text("name"),
        quant=quant_in(name) or quant_in(settings.text("file_type")),
        model_bytes=settings.count("size", BYTE_UNITS),
        params_b=settings.number("params", BILLION_UNITS),
        engine_version=log.builds.before(line),
        context=settings.count("slot_context") or settings.count("context"),
        kv_type=cache_type(settings.text("keys"), settings.text("values")),
        flash_attention=settings.flag("flash_attention"),
        **{field: settings.count(field) for field in ("gpu_layers", "threads", "ubatch")},
    )
    run.set(cpu_moe_layers=len(load.host_expert_layers) or None)
    run.flag("placement_unknown", load.has_overrides and not load.host_expert_layers)
    buffers = load.buffers_mib
    run.keep(buffers_mib=buffers)
    # The weights' buffers show which of the announced devices were used.
    holders = [name for name in buffers.get("model", {}) if not _HOST.search(name)]
    gpus = log.gpus(line)
    if holders and buffers.get("KV") and all(map(_HOST.search, buffers["KV"])):
        run.keep(no_kv_offload=True)
    if "model" in buffers and not holders:
        run.set(gpu_layers=0, backend=None if gpus else "cpu")
    backend = backend_name(holders[0]) if holders else None
    used = gpus_in_use(gpus, backend, {"devices": " ".join(holders)})
    if any(name.startswith("RPC") for name in holders):
        run.set(split="rpc")
        run.assume("The log does not name the devices behind RPC, so the rig is unknown.")
    elif used:
        run.set(**rig([gpu.name for gpu in used]), backend=used[0].backend)
