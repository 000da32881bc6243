"""`tokcast check`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import console, error_line, figure, note, print_json, safe, table
from tokcast.app.settings import Settings
from tokcast.models.errors import InputError
from tokcast.models.request import Request

if TYPE_CHECKING:
    from tokcast.app.checking import CheckedFile, CheckedRun

commands = typer.Typer()

_FLAGGED, _UNREAD = 1, 2
_STYLES = {"plausible": "green", "suspicious": "yellow", "impossible": "bold red", "unverifiable": "dim"}
_SHORT_NAMES = {
    "decode_tps": "decode",
    "decode_total_tps": "total",
    "e2e_total_tps": "overall",
    "prefill_tps": "prefill",
    "ttft_ms": "TTFT ms",
    "peak_vram_gib": "mem GiB",
}
_MOST_LISTED = 12

Files = Annotated[
    list[str] | None, typer.Argument(metavar="FILE...", help="Benchmark files; - is standard input.")
]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Exit 1 if a run is suspicious or impossible.")]


@commands.command()
@with_fields(Request)
def check(
    fields: dict[str, Any], files: Files = None, as_json: JsonFlag = False, strict: StrictFlag = False
) -> None:
    """Judge whether the runs in benchmark files are plausible. Request fields fill what a file leaves out.

    Exits 0 when every file was read, whatever the verdicts, and 2 when one could not be.

    \b
    tokcast check results.json --device "RTX 4090"
    llama-bench -m model.gguf -o json | tokcast check -
    """
    from tokcast.app.checking import check_reading, fill_of, read_path
    from tokcast.app.snapshot import current_snapshot
    from tokcast.models.check import FLAGGED
    from tokcast.training.readers import MAX_FILE_BYTES, read_measurements

    if not files and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("file", "Name a benchmark file, or - for standard input.")
    given = Request.parse(fields)
    fill = fill_of(given)
    predictor = current_snapshot(Settings()).predictor
    results: list[CheckedRun] = []
    unread = False
    for path in files or ["-"]:
        label = "standard input" if path == "-" else path
        try:
            if path == "-":
                data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
                reading = read_measurements(data, fill)
            else:
                reading = read_path(path, fill)
        except (InputError, OSError) as error:
            reason = f"{error.strerror}." if isinstance(error, OSError) else str(error).removeprefix("file: ")
            error_line(f"{label}: {reason}")
            unread = True
            continue
        checked = check_reading(predictor, reading, given.own_runs)
        if not as_json:
            _print_file(label, checked, reading.lines, is_first=not results)
        for notice in checked.notices:
            note(f"{label}: {notice.kind.replace('_', '-')}: {notice}")
        results += checked.results
    if as_json and (results or not unread):
        print_json(results)
    if unread:
        raise typer.Exit(_UNREAD)
    if strict and any(result.verdict in FLAGGED for result in results):
        raise typer.Exit(_FLAGGED)


def _set_up(run: "CheckedRun") -> str:
    """As it was understood, or else as it was given."""
    stated = run.measurement
    model, quant, device = (stated.get(name) for name in ("model", "quant", "device"))
    if run.prediction:
        resolved = run.prediction.resolved
        model, quant, device = resolved.model_name or resolved.model, resolved.quant, resolved.device
        if resolved.device_count > 1 and " + " not in device:
            device = f"{resolved.device_count}x {device}"
        if resolved.backend == "cpu" and not device.startswith("cpu-"):
            device = f"the CPU beside {device}"
    lengths = {"depth": "depth", "prompt_tokens": "prompt", "batch": "batch"}
    work = [
        f"{word} {stated[name]:,.10g}"
        for name, word in lengths.items()
        if stated.get(name, 0) > (name == "batch")
    ]
    what = f"{model or 'an unnamed model'}{f' {quant}' if quant else ''} on {device or 'an unnamed device'}"
    speculative = run.prediction.resolved.speculative if run.prediction else stated.get("speculative")
    return safe(", ".join([what, *work, *["speculative"] * bool(speculative)]))


def _print_file(label: str, checked: "CheckedFile", lines: list[int], is_first: bool) -> None:
    from rich.text import Text

    out = console()
    figures = ("Measured", "Predicted")
    runs = table("#", "Verdict", "Set-up", "Figure", *figures, right=("#", *figures))
    for column in runs.columns:
        column.no_wrap = column.header != "Set-up"
    for number, run in enumerate(checked.results, 1):
        metrics = run.metrics.values()
        runs.add_row(
            str(number),
            Text(run.verdict, _STYLES[run.verdict]),
            _set_up(run),
            "\n".join(_SHORT_NAMES[name] for name in run.metrics),
            "\n".join(figure(metric.measured, 4) for metric in metrics),
            "\n".join(figure(metric.predicted) for metric in metrics),
        )
    if not is_first:
        out.print()
    out.print(safe(f"{label} ({checked.format}; rates in tok/s)"), style="bold")
    out.print(runs)
    _print_remarks(checked.results, lines)
    counts = Counter[str](run.verdict for run in checked.results)
    tally = ", ".join(f"{counts[name]:,} {name}" for name in _STYLES if name in counts)
    out.print(f"\n{tally or 'No runs'}.")


def _numbered(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _MOST_LISTED:,} more" if len(numbers) > _MOST_LISTED else ""
    return ", ".join(f"#{number}" for number in numbers[:_MOST_LISTED]) + more


def _print_remarks(results: list["CheckedRun"], lines: list[int]) -> None:
    """Why each run got its verdict, then its warnings and guesses. Runs with the same remark share it."""
    from rich.padding import Padding
    from rich.text import Text

    out = console()
    remarks: dict[tuple[str, ...], list[int]] = {}
    warnings: dict[str, list[int]] = {}
    guesses: dict[str, list[int]] = {}
    for number, run in enumerate(results, 1):
        if run.verdict != "plausible" or run.causes:
            causes = [f"{cause.code}: {with_flags(cause.message)}" for cause in run.causes]
            remarks.setdefault((run.verdict, with_flags(run.message), *causes), []).append(number)
        if prediction := run.prediction:
            for line in dict.fromkeys([*prediction.warnings, *prediction.assumptions]):
                kind = warnings if line in prediction.warnings else guesses
                kind.setdefault(with_flags(line), []).append(number)
    for (verdict, message, *causes), numbers in remarks.items():
        where = f" (line {lines[numbers[0] - 1]})" if len(numbers) == 1 and lines else ""
        out.print()
        out.print(
            Text.assemble(f"{_numbered(numbers)}{where} ", (verdict, _STYLES[verdict]), f": {safe(message)}")
        )
        for cause in causes:
            out.print(Padding(safe(cause), (0, 0, 0, 2), expand=False))
    for title, style, notes in (("Warnings", "yellow", warnings), ("Assumed", "dim", guesses)):
        if notes:
            out.print(f"\n{title}:")
        for text, numbers in notes.items():
            which = "" if len(numbers) == len(results) else f"{_numbered(numbers)}: "
            out.print(Padding(safe(f"- {which}{text}"), (0, 0, 0, 2), expand=False), style=style)
