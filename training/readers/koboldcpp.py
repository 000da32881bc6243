"""KoboldCpp: the summary and the CSV of `--benchmark`, and the line that it prints after each request."""

import math
import re

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import backend_name, file_name, keyword, quant_in
from tokcast.training.readers.llama_load import loads_at, read_load
from tokcast.training.readers.llama_log import MAX_LOG_LINE_CHARS, LlamaLog, Marks
from tokcast.training.readers.log_entries import Entry, entry_pattern, find_entries
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.speculation import number
from tokcast.training.readers.tables import find_tables
from tokcast.training.readers.terminal import Terminal, shows_windows
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import Printed, printed, printed_rate, state_rate

NAME = "koboldcpp"

_HINT = re.compile(r"Generation.?Speed|CtxLimit:|ContextLimit:|Time Taken \W ", re.IGNORECASE)
_SUMMARY_LINE = re.compile(
    r"\b(Flags|Timestamp|Backend|Layers|Model|MaxCtx|GenAmount"
    r"|(?:Processing|Generation)(?:Time|Speed)): *+(.*)"
)
_VERSION = re.compile(r"(?:Benchmark Completed \W v|Welcome to KoboldCpp \W Version )(\d[\w.-]{0,30})")
_REQUEST = entry_pattern(
    r"(?:(?:Ctx|Context)Limit: <filled#>/<context#>,|Time Taken \W)"
    r"(?: Amt: <amount#>/\d+,)?(?: Init: [\d.,]+s,)?"
    r" Process(?:ing|ed)?:(?: <prompt_tokens#> in)? <prompt_s#>s"
    r" \((?:<prompt_ms#>ms/T(?: =)? )?(?:(?:<prompt_tps#>|inf|-?nan(?:\(ind\))?)T/s)?\),"
    r" Generat(?:e|ion|ed):(?: <output_tokens#>/\d+ in)? <output_s#>s"
    r" \((?:<output_ms#>ms/T(?: =)? )?(?:(?:<output_tps#>|inf|-?nan(?:\(ind\))?)T/s)?\)"
    r"(?:, Total: [\d.,]+s(?: \([^()]{1,40}\))?)?"
)
_COUNTER = re.compile(r"(Processing Prompt|Generating)(?: \[\w{1,9}\])? \((\d{1,9}) / \d{1,9} tokens\)")
_FLAG = re.compile(r"(\w{1,30})=(\w{1,20})")
_CACHE_TYPES = {"0": "f16", "1": "q8_0", "2": "q4_0", "3": "bf16"}
_CPU_LIBRARY = re.compile(r"koboldcpp(?:_(?:default|openblas|noavx2|failsafe))?\.(dll|so)")
_TOTALS = ("total", "sum", "average", "avg", "mean", "median")
_SECONDS = {"s": 1.0}


def read_text(document: Document, out: Collector) -> None:
    if not (document.has_any("speed", "limit:", "time taken") and _HINT.search(document.text)):
        return
    _read_csv(document, out)
    summaries, requests = _summaries(document, out), find_entries(document, _REQUEST, out)
    if not (summaries or requests):
        return
    counters: Marks[tuple[str, int]] = Marks()
    versions: Marks[str] = Marks()
    for line, text in enumerate(document.lines, 1):
        for phase, tokens in dict(_COUNTER.findall(text)).items():  # a counter redraws its own line
            counters.add(line, (phase, int(tokens)))
            out.used(line)
        if version := _VERSION.search(text[:MAX_LOG_LINE_CHARS]):
            versions.add(line, version[1])
    entries = sorted(summaries + requests, key=lambda entry: entry.fields.line)
    log, terminal = LlamaLog(document), Terminal(document)
    loads, previous = loads_at(document, (entry.fields.line for entry in entries)), 0
    for (row, text), following in zip(entries, [*entries[1:], None], strict=True):
        counts, previous = dict(counters.between(previous + 1, row.line)), row.line
        if following and _is_summed_up(row, following.fields):
            continue
        with out.run(row, text) as run:
            read_load(loads[row.line], row.line, run, log)
            run.set(engine="koboldcpp", engine_version=versions.before(row.line), batch=1)
            if "output_s" in row:
                _read_request(row, counts, run)
            else:
                _read_benchmark(row, run)
            run.flag("placement_unknown", "gpu_layers" not in run.stated)
            terminal.read_system(run, row.line)


def _read_csv(document: Document, out: Collector) -> None:
    def is_header(names: list[str]) -> bool:
        return {"maxctx", "generationspeed"}.issubset(map(keyword, names))

    for table in find_tables(document, _HINT, is_header):
        names = table.names = list(map(keyword, table.names))
        out.expect(len(table.records))
        out.used(table.line)
        for row in table.rows():
            if "generationspeed" not in row and not row.date("timestamp"):
                continue  # the model's output may hold a line break
            # The output and the flags are last, and their commas are not quoted.
            rest = row.cells[names.index("output") :] if "output" in names else []
            fields = Fields({**row.values, "flags": ",".join(rest)}, row.line, row.mark)
            with out.run(fields if rest else row, row.payload) as run:
                if "generationspeed" not in row:
                    row.check_full()
                if keyword(row.cells[0]) in _TOTALS:
                    raise LeftOutError("skipped", "This row sums up the others.")
                run.set(engine="koboldcpp", batch=1)
                _read_benchmark(fields, run)


def _summaries(document: Document, out: Collector) -> list[Entry]:
    blocks: list[tuple[int, dict[str, str], list[str]]] = []
    last = -math.inf
    for line, text in enumerate(document.lines, 1):
        if entry := _SUMMARY_LINE.search(text[:MAX_LOG_LINE_CHARS]):
            name = entry[1].lower()
            if line - last > 4 or name in blocks[-1][1]:  # a rule, and perhaps blank lines, stand between
                if blocks and not _has_speed(blocks[-1][1]):
                    blocks.pop()
                blocks.append((line, {}, []))
            blocks[-1][1][name], last = entry[2].strip(), line
            blocks[-1][2].append(text)
    summaries = [
        Entry(Fields(values, at), "\n".join(lines)) for at, values, lines in blocks if _has_speed(values)
    ]
    if summaries:
        out.expect(len(summaries))
    return summaries


def _has_speed(values: dict[str, str]) -> bool:
    return "generationspeed" in values or "processingspeed" in values


def _is_summed_up(request: Fields, summary: Fields) -> bool:
    """Whether the benchmark's own request is followed by its summary, which says the same and more."""
    rate = number(request.values.get("output_tps"))
    summed = number(str(summary.values.get("generationspeed")).removesuffix("T/s"))
    is_same_context = request.values.get("context") in (None, summary.values.get("maxctx"))
    return bool(
        "output_s" in request and summed and is_same_context and abs((rate or summed) / summed - 1) < 0.05
    )


def _read_benchmark(row: Fields, run: Run) -> None:
    """It fills the whole context."""
    context, output_tokens = row.count("maxctx"), row.count("genamount")
    prompt_tokens = context - output_tokens if context and output_tokens else None
    if prompt_tokens is not None and prompt_tokens < 0:
        raise InputError("GenAmount", "This is more than MaxCtx, the whole context.")
    run.set(depth=0, context=context, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    for figure, phase, tokens in (
        ("prefill_tps", "processing", prompt_tokens),
        ("decode_tps", "generation", output_tokens),
    ):
        time_s = printed(row, f"{phase}time", units=_SECONDS)
        state_rate(run, figure, printed_rate(row, f"{phase}speed"), tokens, time_s)
    model = file_name(row.text("model"))
    run.set(model=model, quant=quant_in(model), date=row.date("timestamp"))
    _read_placement(row, run)
    _read_flags(row.text("flags") or "", run)


def _read_placement(row: Fields, run: Run) -> None:
    library, layers = row.text("backend") or "", row.count("layers")
    run.set(backend=backend_name(library), gpu_layers=layers if layers is not None and layers >= 0 else None)
    # On a Mac the default library uses Metal.
    if (plain := _CPU_LIBRARY.fullmatch(library)) and (plain[1] == "dll" or layers == 0):
        run.set(backend="cpu", gpu_layers=0)
    if shows_windows(library):
        run.default(os="windows")
    run.flag("placement_unknown", "gpu_layers" not in run.stated)


def _read_flags(text: str, run: Run) -> None:
    flags = Fields(dict(_FLAG.findall(text[:MAX_LOG_LINE_CHARS])), 0)
    threads, ubatch = flags.count("Threads"), flags.count("BlasBatchSize") or flags.count("BatchSize")
    cache = flags.text("KvCache")
    run.set(
        threads=threads if threads and threads > 0 else None,
        ubatch=ubatch,
        flash_attention=flags.flag("FlashAttention"),
        kv_type=_CACHE_TYPES.get(cache or "", cache),
        split="row" if "rowsplit" in text else None,
    )
    if "lowvram" in text:
        run.keep(no_kv_offload=True)


def _read_request(row: Fields, counts: dict[str, int], run: Run) -> None:
    """`filled` counts the prompt, what the cache already held, and the output."""
    decode, output_s = _rate(row, "output"), printed(row, "output_s")
    output_tokens = row.count("amount") or row.count("output_tokens") or counts.get("Generating")
    state_rate(run, "decode_tps", decode, output_tokens, output_s)
    output_tokens = output_tokens or _tokens(decode, output_s)

    prefill, prompt_s = _rate(row, "prompt"), printed(row, "prompt_s")
    filled = row.count("filled")
    before_output = max(0, filled - (output_tokens or 0)) if filled else None
    prompt_tokens = row.count("prompt_tokens") or counts.get("Processing Prompt")
    if not prompt_tokens and prefill and prompt_s:
        prompt_tokens = _tokens(prefill, prompt_s)
        most = (prefill.value + prefill.slack) * (prompt_s.value + prompt_s.slack)
        if before_output and most + 1 >= before_output:
            prompt_tokens = before_output
    if prompt_s:
        state_rate(run, "prefill_tps", prefill, prompt_tokens, prompt_s)
    depth = max(0, before_output - (prompt_tokens or 0)) if before_output else 0
    run.set(depth=depth, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
    run.set(context=row.count("context"))
    run.flag("cached_prompt", depth > 1)


def _rate(row: Fields, phase: str) -> Printed | None:
    """Early versions print only the time of a token."""
    each_ms = printed(row, f"{phase}_ms")
    return printed_rate(row, f"{phase}_tps") or (each_ms and each_ms.inverse(1000))


def _tokens(rate: Printed | None, time_s: Printed | None) -> int | None:
    return max(1, round(rate.value * time_s.value)) if rate and time_s else None
