"""The summary of `mlx_lm.generate`, and the trials of `mlx_lm.benchmark`."""

import re
import statistics
from dataclasses import dataclass, field

from tokcast.training.readers.command import pasted_commands
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.text import Document
from tokcast.training.readers.timing import Printed, compare, printed_rate

NAME = "mlx-lm"

_GIB_PER_GB = 1e9 / 2**30  # MLX reports decimal gigabytes
_PHASE = re.compile(r"\b(Prompt|Generation): (?:(\d{1,9}) tokens, )?(\S{1,20}) tokens-per-sec")
_PEAK = re.compile(r"\bPeak memory: (\S{1,20}) GB")
_PAIR = re.compile(r"\b(\w{1,20})=([^\s,]{1,20})")
_PROGRAM = re.compile(r"\bmlx_lm[. ]\w{1,20} +[-\\]")
_MODEL = re.compile(r"""mlx.{0,200}--model[ =]["']?([\w./~-]{1,200})""")


@dataclass
class _Block:
    line: int
    values: dict[str, str | None]
    text: list[str] = field(default_factory=list)
    trials: list[Fields] = field(default_factory=list)


def read_text(document: Document, out: Collector) -> None:
    if "tokens-per-sec" not in document.text and "generation_tps=" not in document.text:
        return
    blocks: list[_Block] = []
    model = None

    def block(number: int, is_new: bool) -> _Block:
        if is_new or not blocks:
            out.expect(len(blocks) + 1)
            blocks.append(_Block(number, {"model": model}))
        return blocks[-1]

    for number, whole_line in enumerate(document.lines, 1):
        line = whole_line[:1_000].strip()
        is_closed = bool(blocks) and "generation_tps" in blocks[-1].values
        if command := _MODEL.search(line):
            model = command[1]
            continue
        if phase := _PHASE.search(line):
            name = phase[1].lower()
            current = block(number, name == "prompt" or is_closed)
            current.values |= {f"{name}_tokens": phase[2], f"{name}_tps": phase[3]}
        elif (peak := _PEAK.search(line)) and blocks:
            current = blocks[-1]
            current.values["peak_memory"] = peak[1]
        elif "Timing with" in line or "Averages:" in line:
            current = block(number, "Timing with" in line or is_closed)
            current.values |= dict(_PAIR.findall(line))
        elif "Trial " in line and "generation_tps=" in line:
            current = block(number, is_closed)
            current.trials.append(Fields(dict(_PAIR.findall(line)), number))
        else:
            continue
        current.text.append(line)

    commands = pasted_commands(document, _PROGRAM)
    for current in blocks:
        row = Fields(current.values, current.line)
        with out.run(row, "\n".join(current.text)) as run:
            if launch := commands.before(current.line):
                run.set(**launch.decoding())
            _read_block(row, current.trials, run)


def _read_block(row: Fields, trials: list[Fields], run: Run) -> None:
    def samples(name: str) -> list[float]:
        return [value for trial in trials if (value := trial.positive(name))]

    def mean(name: str) -> float | None:
        return row.positive(name) or (statistics.fmean(samples(name)) if samples(name) else None)

    run.set(model=row.text("model"), engine="mlx", depth=0, repeats=len(trials) or None)
    run.set(prompt_tokens=row.count("prompt_tokens"), output_tokens=row.count("generation_tokens"))
    run.batch_rate(mean("generation_tps"), row.count("batch_size") or 1)
    peak_gb = mean("peak_memory")
    run.set(prefill_tps=mean("prompt_tps"), peak_vram_gib=peak_gb and round(peak_gb * _GIB_PER_GB, 3))
    rates = samples("generation_tps")
    if len(rates) > 1:
        run.spread(statistics.fmean(rates), round(statistics.stdev(rates), 3))
        for figure, name in (("decode_tps", "generation_tps"), ("prefill_tps", "prompt_tps")):
            if samples(name):  # the averages against the trials
                compare(
                    run, figure, printed_rate(row, name), statistics.fmean(samples(name)), Printed(1), lag=0
                )
        run.keep(samples_ts=rates, prefill_samples_ts=samples("prompt_tps"))
