"""What `tokcast check` prints: one run as an answer, several as a table, and a tally of everything."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.output import console, figure, safe, table

if TYPE_CHECKING:
    from rich.console import RenderableType

    from tokcast.app.checking import CheckedRun
    from tokcast.models.check import Metric

_SLOW, _RESERVED = "plausible but slow", "plausible with reservations"
_STYLES = {
    "plausible": "green",
    _RESERVED: "",
    _SLOW: "yellow",
    "suspicious": "yellow",
    "impossible": "bold red",
    "unverifiable": "dim",
}
_SHORT_NAMES = {
    "decode_tps": "decode",
    "decode_total_tps": "total",
    "e2e_total_tps": "overall",
    "prefill_tps": "prefill",
    "ttft_ms": "TTFT ms",
    "peak_vram_gib": "mem GiB",
}
_MOST_LISTED = 12
# A check shows no launch command, so a note about one is left out.
_ABOUT_COMMAND = re.compile(r"(?<!as )\bthe command\b", re.IGNORECASE)
_SHEETS = (".xlsx", ".ods")


def _kind_of(run: "CheckedRun") -> str:
    """The verdict, with the plausible runs told apart."""
    if run.verdict != "plausible":
        return run.verdict
    return _SLOW if run.pace == "slow" else _RESERVED if run.reservations else run.verdict


def tally(runs: Sequence["CheckedRun"], unread_lines: int, unread_files: int) -> str:
    counts = Counter(map(_kind_of, runs))
    verdicts = ", ".join(f"{counts[kind]:,} {kind}" for kind in _STYLES if kind in counts) or "No runs"
    unread = {"file": unread_files, "line": unread_lines}
    missed = " and ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in unread.items() if count)
    return f"{verdicts}; {missed} could not be read." if missed else f"{verdicts}."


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
    is_new = quant and quant.lower() not in (model or "").lower()
    what = f"{model or 'an unnamed model'}{f' {quant}' if is_new else ''} on {device or 'an unnamed device'}"
    speculative = run.prediction.resolved.speculative if run.prediction else stated.get("speculative")
    return safe(", ".join([what, *work, *["speculative"] * bool(speculative)]))


def _place(run: "CheckedRun", label: str) -> str:
    """Where the run is in its file, and the id that the file gave it."""
    word = "row" if label.lower().endswith(_SHEETS) else "line"
    of_sheet = f' of "{run.sheet}"' if run.sheet else ""
    places = [run.line and f"{word} {run.line}{of_sheet}", run.external_id and f"id {run.external_id}"]
    return safe(", ".join(place for place in places if place))


def _sayings(run: "CheckedRun") -> list[str]:
    """The answer first. A normal speed is no answer if something else is amiss."""
    if run.verdict == "plausible":
        return [run.standing or run.message]
    if run.verdict == "suspicious" and run.standing and run.pace != "normal":
        return [run.standing, run.message]
    return [run.message]


def _print(content: "RenderableType", style: str = "") -> None:
    """Without the spaces that rich leaves at the end of a wrapped line."""
    from rich.text import Text

    out = console()
    rendered = out.render_lines(content, pad=False)
    lines = [Text.assemble(*((part.text, part.style or "") for part in line)) for line in rendered]
    for line in lines:
        line.rstrip()
    out.print(Text("\n").join(lines), style=style, soft_wrap=True)


def _percentile(metric: "Metric") -> str:
    return "-" if metric.percentile is None else f"{metric.percentile:.0f}"


def _say(text: str, indent: int = 0, style: str = "") -> None:
    from rich.padding import Padding

    _print(Padding(safe(with_flags(text)), (0, 0, 0, indent), expand=False), style)


def _print_causes(run: "CheckedRun", fixes_given: set[str]) -> None:
    """A fix is long, so a file's report gives each once."""
    for cause in run.causes:
        _say(f"{cause.code}: {cause.message}", 2)
        if cause.fix and cause.fix not in fixes_given:
            fixes_given.add(cause.fix)
            _say(f"Fix: {with_flags(cause.fix)}".replace("`", '"'), 4)  # another program's command, in quotes


def _print_answer(label: str, run: "CheckedRun") -> None:
    out = console()
    first, *rest = _sayings(run)
    _say(first, style="bold")
    for text in rest:
        _say(text)
    out.print()
    _print(f"{_set_up(run)} ({', '.join(filter(None, [safe(label), _place(run, label)]))})")
    columns = ("Measured", "Predicted", "Likely range", "Percentile")
    figures = table("Figure", *columns, right=columns)
    for name, metric in run.metrics.items():
        figures.add_row(
            _SHORT_NAMES[name] + " tok/s" * name.endswith("_tps"),
            figure(metric.measured, 4),
            figure(metric.predicted),
            f"{figure(metric.low)} to {figure(metric.high)}" if metric.low and metric.high else "-",
            _percentile(metric),
        )
    _print(figures)
    if run.causes:
        out.print("\nWhat to look at:" if run.verdict == "plausible" else "\nLikely causes:")
        _print_causes(run, set())


def _print_table(label: str, file_format: str, results: Sequence["CheckedRun"]) -> None:
    from rich.text import Text

    figures = ("Measured", "Predicted", "Percentile")
    runs = table("#", "Verdict", "Set-up", "Figure", *figures, right=("#", *figures))
    for column in runs.columns:
        column.no_wrap = column.header != "Set-up"
    for number, run in enumerate(results, 1):
        metrics, kind = run.metrics.values(), _kind_of(run)
        runs.add_row(
            str(number),
            Text("slow" if kind == _SLOW else run.verdict, _STYLES[kind]),
            _set_up(run) + (f" ({place})" if (place := _place(run, label)) else ""),
            "\n".join(_SHORT_NAMES[name] for name in run.metrics),
            "\n".join(figure(metric.measured, 4) for metric in metrics),
            "\n".join(figure(metric.predicted) for metric in metrics),
            "\n".join(map(_percentile, metrics)),
        )
    _print(safe(f"{label} ({file_format}; rates in tok/s)"), "bold")
    _print(runs)


def _numbered(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _MOST_LISTED:,} more" if len(numbers) > _MOST_LISTED else ""
    return ", ".join(f"#{number}" for number in numbers[:_MOST_LISTED]) + more


def _print_remarks(label: str, results: Sequence["CheckedRun"]) -> None:
    """Why each run got its verdict. Runs with the same remark share it."""
    from rich.text import Text

    out = console()
    remarks: dict[tuple[str, ...], list[int]] = {}
    for number, run in enumerate(results, 1):
        if _kind_of(run) not in ("plausible", _RESERVED):
            causes = (cause.message for cause in run.causes)
            remarks.setdefault((_kind_of(run), _sayings(run)[-1], *causes), []).append(number)
    fixes_given: set[str] = set()
    for (kind, said, *_), numbers in remarks.items():
        run = results[numbers[0] - 1]
        where = f" ({place})" if len(numbers) == 1 and (place := _place(run, label)) else ""
        out.print()
        _print(
            Text.assemble(
                f"{_numbered(numbers)}{where} ", (kind, _STYLES[kind]), f": {safe(with_flags(said))}"
            )
        )
        _print_causes(run, fixes_given)


def _print_notes(results: Sequence["CheckedRun"]) -> None:
    """What qualifies the verdicts, each line once, with the runs that it is about."""
    reservations, warnings, guesses = (dict[str, list[int]]() for _ in range(3))
    for number, run in enumerate(results, 1):
        for line in run.reservations:
            reservations.setdefault(line, []).append(number)
        if prediction := run.prediction:
            for line in dict.fromkeys([*prediction.warnings, *prediction.assumptions]):
                if not _ABOUT_COMMAND.search(line):
                    (warnings if line in prediction.warnings else guesses).setdefault(line, []).append(number)
    kinds = (
        ("Reservations", "yellow", reservations),
        ("Warnings", "yellow", warnings),
        ("Assumed", "dim", guesses),
    )
    for title, style, notes in kinds:
        if notes:
            console().print(f"\n{title}:")
        for text, numbers in notes.items():
            which = "" if len(numbers) == len(results) else f"{_numbered(numbers)}: "
            _say(f"- {which}{text}", 2, style)


def print_runs(label: str, file_format: str, results: Sequence["CheckedRun"]) -> None:
    """The runs of one file, or the one that was typed. A blank line follows."""
    if len(results) == 1:
        _print_answer(label, results[0])
    else:
        _print_table(label, file_format, results)
        _print_remarks(label, results)
    _print_notes(results)
    console().print()
