"""The commands that use the database: import and export here, and the rest in the `store_*` modules."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TextIO, cast, get_args

import typer

from tokcast.app.cli import store_catalogue, store_keys, store_submissions
from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import note, print_json, safe
from tokcast.app.cli.output_files import refuse_database_as_stdout, replacing
from tokcast.app.cli.store_common import counted, opened_store, read_input
from tokcast.app.snapshot import stored_snapshot
from tokcast.app.store.intake import FileFields, Intake, with_lines
from tokcast.app.store.submissions import Filter, Receipt
from tokcast.app.store.transfer import most_bytes, read_import, submissions_of, write_export
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.training.data.export import ExportFormat
from tokcast.training.readers import Reading, native

commands = typer.Typer()
commands.add_typer(store_submissions.submissions, name="submissions")
commands.add_typer(store_keys.keys, name="keys")
commands.add_typer(store_catalogue.catalogue, name="catalogue")
commands.add_typer(store_catalogue.prices, name="prices")

_MOST_LISTED = 10  # of a file's runs that wait; --json has them all


def _summary(intake: Intake) -> str:
    statuses = Counter(receipt.status for receipt in intake.results if not receipt.duplicate)
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    unread = sum(notice.kind == "unreadable" for notice in intake.notices)
    return (
        f"stored {counted(intake.stored, 'run')}"
        + (f" ({parts})" if parts else "")
        + (f"; {counted(intake.duplicates, 'duplicate')}" if intake.duplicates else "")
        + (f"; {counted(unread, 'unreadable row')}" if unread else "")
    )


def _waiting(receipt: Receipt) -> str:
    row = f"line {receipt.line}" + (f" ({receipt.external_id})" if receipt.external_id else "")
    return f"{row}: {receipt.id} waits. {store_submissions.why_it_waits(receipt)}"


@commands.command("import")
@with_fields(FileFields)
def import_files(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="`-` is standard input.")],
    fields: dict[str, Any],
    recheck: Annotated[
        bool, typer.Option("--recheck", help="Ignore an export's statuses and verdicts, and judge afresh.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check and store the runs in benchmark files or exports: all of them, or on any failure none.

    Runs that were really judged and found plausible are accepted, and the others wait for review. Flags fill
    what a file leaves out.
    """
    given = FileFields.parse(fields)

    def read(name: str, names: Names) -> Reading:
        try:
            data = read_input(name, most_bytes)
            is_empty_export = not data and name.endswith(".jsonl")
            return Reading(native.NAME, [], [], []) if is_empty_export else read_import(data, given, names)
        except InputError as error:
            raise InputError(name, f"{str(error).removeprefix('file: ')} Nothing was stored.") from None

    with opened_store() as store:
        predictor = stored_snapshot(store).predictor
        readings = [read(name, predictor.names) for name in files]
        judged = [submissions_of(predictor, reading, recheck) for reading in readings]
        receipts = iter(store.submissions.add(list(chain.from_iterable(judged))))
    intakes = [Intake.of(each.format, with_lines(receipts, each), each.notices) for each in readings]
    if as_json:
        print_json(
            [{"file": safe(name), **vars(intake)} for name, intake in zip(files, intakes, strict=True)]
        )
        return
    for name, intake in zip(files, intakes, strict=True):
        for notice in intake.notices:
            note(f"{name}: {notice}")
        pending = [each for each in intake.results if each.status == "pending" and not each.duplicate]
        for receipt in pending[:_MOST_LISTED]:
            note(f"{name}: {_waiting(receipt)}")
        print(f"{safe(name)} ({intake.format}): {_summary(intake)}.")
    if any(receipt.status == "pending" for intake in intakes for receipt in intake.results):
        note("`tokcast submissions list --status pending` shows what waits for review.")


def _export_format(stated: str | None, output: Path | None) -> ExportFormat:
    formats = get_args(ExportFormat)
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    format = stated.lower() if stated else suffix if suffix in formats else "jsonl"
    if format not in formats:
        raise InputError("format", "Unknown export format.", formats)
    return cast(ExportFormat, format)


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    refuse_database_as_stdout()
    cast(Any, sys.stdout).reconfigure(encoding="utf-8", newline="")
    yield sys.stdout


@commands.command()
@with_fields(Filter)
def export(
    fields: dict[str, Any],
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
    format: Annotated[
        str | None, typer.Option(help="jsonl, json or csv. Default: FILE's suffix, else jsonl.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Write out submissions with their status, verdict and payload, which `import` reads back whole."""
    if file and output:
        raise InputError("output", "Give FILE or --output, not both.")
    path = file or output
    chosen, wanted = _export_format(format or ("json" if as_json else None), path), Filter.parse(fields)
    with (
        replacing(path) if path and str(path) != "-" else _standard_output() as out,
        opened_store() as store,
        closing(store.submissions.each(wanted)) as submissions,
    ):
        store.database.change_mark()  # fail before printing a header
        damaged = write_export(submissions, chosen, out)
    for line in damaged:
        note(f"{line} The export holds its stored text.")
