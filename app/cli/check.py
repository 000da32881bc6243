"""`tokcast check`."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokcast.app.cli.check_report import print_runs, tally
from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import console, error_line, note, print_json
from tokcast.app.settings import Settings
from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request

if TYPE_CHECKING:
    from tokcast.app.checking import CheckedFile
    from tokcast.app.cli.saving import Saver
    from tokcast.models.names import Names
    from tokcast.models.predictor import Predictor
    from tokcast.training.readers import Reading

commands = typer.Typer()

_FLAGGED, _UNREAD = 1, 2
_PATH = re.compile(r"^(\.{0,2}|~|[a-z]:)[/\\]|\.(txt|log|out|md|[ct]sv|jsonl?|xlsx?|ods)$", re.IGNORECASE)

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE...",
        help="Benchmark files, or a sentence in quotes that claims a speed; - is standard input.",
    ),
]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Exit 1 if a run is suspicious or impossible.")]
RequireAllFlag = Annotated[
    bool,
    typer.Option(
        "--require-all",
        help="Exit 1 unless every line was read, and every run is plausible with no reservation.",
    ),
]
MineFlag = Annotated[
    bool,
    typer.Option("--mine", help="Save the runs as this machine's own, and exit 1 if one cannot be saved."),
]


class _Flags(Request, Measured):
    """The figures of a typed run, and the set-up."""


@commands.command()
@with_fields(_Flags)
def check(
    fields: dict[str, Any],
    files: Files = None,
    as_json: JsonFlag = False,
    strict: StrictFlag = False,
    require_all: RequireAllFlag = False,
    mine: MineFlag = False,
) -> None:
    """Say whether a speed is normal, or whether the runs in benchmark files are plausible.

    Give a speed as a flag or in a sentence. Request fields fill what a file or a sentence leaves out.
    Exits 0 when every file was read, whatever the verdicts, and 2 when one could not be.

    \b
    tokcast check --model qwen3-8b --device "RTX 3060 12GB" --decode-tps 25
    tokcast check "I get 25 tok/s with Qwen3 8B on an RTX 3060 12GB"
    tokcast check results.json --device "RTX 4090"
    llama-bench -m model.gguf -o json | tokcast check -
    """
    from tokcast.app.snapshot import current_snapshot
    from tokcast.models.check import FLAGGED

    figures = {name: value for name, value in fields.items() if name in Measured.model_fields}
    sources = _sources(files or [], bool(figures))
    given = Request.parse({name: value for name, value in fields.items() if name not in figures})
    measured = Measured.parse(figures) if figures else None
    predictor = current_snapshot(Settings()).predictor
    results, unread_lines, unread_files = [], 0, 0
    saver = None
    if measured and not (sources or mine):
        given = _typed_here(given, predictor)
    if mine:
        from tokcast.app.cli.saving import Saver, machine_for

        saver = Saver(predictor, machine_for(fields, predictor.names))
    for label, checked in _checked(predictor, given, measured, sources, saver):
        if isinstance(checked, str):
            error_line(f"{label}: {checked}")
            unread_files += 1
            continue
        if not as_json:
            print_runs(label, checked.format, checked.results)
        for notice in checked.notices:
            note(f"{label}: {notice.kind.replace('_', '-')}: {notice}")
            unread_lines += notice.kind == "unreadable"
        results += checked.results
    if results or not unread_files:
        last_line = tally(results, unread_lines, unread_files)
        if not as_json:
            console().print(last_line, soft_wrap=True)
        else:
            print_json(results)
            if unread_lines or unread_files:
                note(last_line)
    is_unsaved = saver is not None and not saver.save_and_say(as_json)
    if unread_files:
        raise typer.Exit(_UNREAD)
    is_sound = results and all(run.verdict == "plausible" and not run.reservations for run in results)
    is_flagged = any(run.verdict in FLAGGED for run in results)
    if is_unsaved or (strict and is_flagged) or (require_all and (unread_lines or not is_sound)):
        raise typer.Exit(_FLAGGED)


def _typed_here(given: Request, predictor: "Predictor") -> Request:
    """A typed speed with no device is this machine's. It is judged against others, and not its saved runs."""
    from tokcast.app.cli.flags import with_flags
    from tokcast.app.cli.this_machine import for_this_machine

    stated = {name: value for name, value in given if value is not None}
    question = for_this_machine({"own_runs": None} | stated, predictor.names)
    for line in question.assumptions:
        note(with_flags(line))
    return Request.parse(question.fields) if question.detection else given


def _sources(arguments: list[str], has_figures: bool) -> list[str]:
    """With neither an argument nor a figure, it is what was piped in."""
    are_words = not any(_is_sentence(word) or os.path.lexists(word) for word in arguments)
    if are_words and _is_sentence(" ".join(arguments)):
        raise InputError("", "No files have these names. To check a sentence, put it in quotes.")
    if arguments or has_figures:
        return arguments
    if sys.stdin is None or sys.stdin.isatty():
        advice = "or give your speed with --decode-tps, --model and --device"
        raise InputError("file", f"Name a benchmark file, or - for standard input, {advice}.")
    return ["-"]


def _is_sentence(argument: str) -> bool:
    """Words that hold a speed. What could be a mistyped path is left to be reported as missing."""
    from tokcast.training.readers.prose import holds_speed

    is_path = _PATH.search(argument) or os.path.lexists(argument.partition("/")[0])
    return " " in argument and not is_path and holds_speed(argument)


def _read(source: str, fill: dict[str, Any], names: "Names") -> "Reading":
    from tokcast.app.checking import read_path
    from tokcast.training.readers import MAX_FILE_BYTES, read_measurements

    if source == "-":
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    elif _is_sentence(source):
        data = os.fsencode(source)
    else:
        return read_path(source, fill, names)
    return read_measurements(data, fill, names=names)


def _checked(
    predictor: "Predictor",
    given: Request,
    measured: Measured | None,
    sources: Sequence[str],
    saver: "Saver | None",
) -> Iterator[tuple[str, "CheckedFile | str"]]:
    """The typed run and each source, with its label. One that cannot be read gives the reason."""
    from tokcast.app.checking import CheckedFile, CheckedRun, check_reading, fill_of
    from tokcast.models.check import CheckRequest, check

    fill = fill_of(given)
    if measured and saver:
        yield "as typed", saver.check_typed(Request.parse(fill), measured, given.own_runs)
    elif measured:
        run = CheckRequest.parse(fill | {"measured": measured})
        result = check(predictor, run.replace(own_runs=given.own_runs))
        yield "as typed", CheckedFile("typed", [CheckedRun(**vars(result), measurement=run.stated())], [])
    for source in sources:
        label = "standard input" if source == "-" else "the sentence" if _is_sentence(source) else source
        try:
            reading = _read(source, fill, predictor.names)
        except OSError as error:
            yield label, f"{error.strerror}."
        except InputError as error:
            yield label, str(error).removeprefix("file: ")
        else:
            own = given.own_runs
            yield label, saver.check(reading, own) if saver else check_reading(predictor, reading, own)
