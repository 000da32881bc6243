"""`tokcast train` and `tokcast predictors`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokcast.app.cli.options import JsonFlag
from tokcast.app.cli.output import console, figure, note, print_json, safe, table
from tokcast.app.cli.output_files import refuse_databases_in
from tokcast.app.cli.progress import showing_progress
from tokcast.app.cli.store_common import counted, opened_store, print_outcome, print_table, read_input
from tokcast.app.store.errors import NotFoundError
from tokcast.app.store.intake import FileFields
from tokcast.app.store.predictors import SHIPPED, Version
from tokcast.app.store.transfer import most_bytes, read_import
from tokcast.models.errors import InputError
from tokcast.training.data.record import Measurement
from tokcast.training.readers.text import quoted

if TYPE_CHECKING:
    from tokcast.app.learning import Training

_MOST_OTHER_DEVICES = 20  # a new corpus moves hundreds
_MOST_SENDERS = 3

commands = typer.Typer()
predictors = typer.Typer(no_args_is_help=True, help="Manage trained predictors.")
commands.add_typer(predictors, name="predictors")


def _read_corpus(name: str) -> list[Measurement]:
    reading = read_import(read_input(name, most_bytes), FileFields())
    for notice in reading.notices:
        note(f"{name}: {notice}")
    if not reading.measurements:
        raise InputError("corpus", "The file has no measurements.")
    return reading.measurements


def _train_to_folder(folder: Path, corpus: list[Measurement] | None, as_json: bool) -> None:
    from tokcast.training.data.corpus_files import shipped_corpus
    from tokcast.training.fit.train import train as fit

    refuse_databases_in(folder)
    folder.mkdir(parents=True, exist_ok=True)  # fail before the fit, not after it
    with showing_progress() as progress:
        artifact = fit(corpus or shipped_corpus(), progress=progress)
    artifact.save(folder)
    line = f"Wrote predictor {artifact.version}, fitted on {artifact.rows:,} runs, to {safe(folder)}."
    print_outcome({"version": artifact.version, "rows": artifact.rows, "output": safe(folder)}, as_json, line)


def _change(device: Mapping[str, Any], phase: str) -> tuple[str, ...]:
    before, after = device[f"{phase}_before_tps"], device[f"{phase}_after_tps"]
    return f"{figure(before)} to {figure(after)}", f"{after / before - 1:+.1%}"


def _submitted(device: Mapping[str, Any]) -> tuple[str, ...]:
    senders = device["senders"]
    whose = senders if len(senders) <= _MOST_SENDERS else [counted(len(senders), "sender")]
    return counted(device["runs"], "run"), *whose


def _print_devices(devices: Sequence[Mapping[str, Any]]) -> None:
    """Each is a `DeviceChange`, as it is stored."""
    if not devices:
        return
    others = [device for device in devices if not device["runs"]]
    shown = [*(device for device in devices if device["runs"]), *others[:_MOST_OTHER_DEVICES]]
    made = table("device", "decode", "prefill", "submitted", "timed with")
    made.columns[3].no_wrap = True  # so that a key's id can be copied
    for each in shown:
        setup = (f"{each['model']} {each['quant']}", f"{each['engine']}, {each['backend']}")
        cells = (
            (each["device"],),
            _change(each, "decode"),
            _change(each, "prefill"),
            _submitted(each),
            setup,
        )
        made.add_row(*("\n".join(map(safe, lines)) for lines in cells))
    print("\nPredicted tok/s before and after, for each device that has new runs or moved by 1%:")
    console().print(made)
    if rest := len(devices) - len(shown):
        print(f"--json lists {counted(rest, 'more device')}, with smaller moves and no submitted runs.")


def _print_training(report: "Training") -> None:
    print(
        f"Measurements: {report.corpus_runs:,} in the corpus, and {report.fitted_submissions:,} of "
        f"{counted(report.accepted, 'accepted submission')}."
    )
    for reason, count in report.left_out.items():
        print(f"  {count:,} left out: {reason}")
    print(f"Incumbent: {report.incumbent}")
    if report.candidate:
        matches = {None: "", True: ", which matches", False: ", which differs from"}[report.matches_shipped]
        print(f"Candidate: {report.candidate}{matches}{' the shipped predictor' if matches else ''}")
    _print_devices([asdict(change) for change in report.devices])
    if report.comparisons:
        print("\nError on contributors that neither was fitted on:")
        rows = []
        for each in report.comparisons:
            errors = (each.incumbent_error, each.candidate_error, each.margin)
            rows.append((each.on, each.contributors, each.runs, *(f"{error:.2%}" for error in errors)))
        print_table(("held out from", "contributors", "runs", "incumbent", "candidate", "margin"), rows, "")
    if report.devices or report.comparisons:
        print()
    for line in (*report.notes, report.decision):
        print(safe(line))


@commands.command()
def train(
    corpus: Annotated[
        str | None, typer.Option(metavar="FILE", help="Fit this file's measurements, not the shipped corpus.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only fit the corpus and write its files. No database.")
    ] = None,
    hold: Annotated[
        bool, typer.Option("--no-promote", help="Compare and store, but do not promote.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Promote without comparing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Fit a predictor to the corpus and the accepted submissions, and promote it if it is no worse.

    Running servers follow within seconds. The exit status is 0 whether or not it is promoted.
    """
    if bool(output) + hold + force > 1:
        raise InputError("", "Give only one of --output, --no-promote and --force.")
    measurements = _read_corpus(corpus) if corpus else None
    if output:
        _train_to_folder(output, measurements, as_json)
        return
    from tokcast.app.learning import learn

    with opened_store() as store, showing_progress() as progress:
        report = learn(store, measurements, progress, force, hold)
    if as_json:
        print_json(report)
    else:
        _print_training(report)


def _described(version: Version) -> str:
    scores = [
        f"Error on {each['on']}: {each['incumbent_error']:.2%} before, {each['candidate_error']:.2%} after."
        for each in version.metrics
    ]
    stale = [] if version.from_this_release else ["Trained under another release: train again."]
    return " ".join([version.decision, *scores, *stale, *version.damaged])


@predictors.command("list")
def list_predictors(as_json: JsonFlag = False) -> None:
    """List versions with their metrics, newest first. A star marks the one in force."""
    with opened_store() as store:
        versions = store.predictors.all()
    if as_json:
        print_json(versions)
        return
    rows = (
        (v.version + " *" * v.active, v.created_at, f"{v.rows:,}", f"{v.submissions:,}", _described(v))
        for v in versions
    )
    print_table(("version", "trained (UTC)", "runs", "submitted", "decision"), rows, "")


@predictors.command()
def show(
    version: Annotated[str, typer.Argument(help="A stored version, or `shipped`.")], as_json: JsonFlag = False
) -> None:
    """Show why a version was promoted or not, and the devices that it changed."""
    with opened_store() as store:
        versions = store.predictors.all()
    found = next((v for v in versions if version == v.version or (v.shipped and version == SHIPPED)), None)
    if found is None:
        raise NotFoundError("version", f"No predictor has the version {quoted(version)}.")
    print_outcome(found, as_json, safe(f"Predictor {found.version}. {_described(found)}"))
    if not as_json:
        _print_devices(found.devices)


def _print_in_force(version: Version, as_json: bool) -> None:
    which = ", the shipped one," if version.shipped else ""
    print_outcome(version, as_json, f"Predictor {version.version}{which} is in force.")


@predictors.command()
def promote(
    version: Annotated[str, typer.Argument(help="A stored version, or `shipped`.")], as_json: JsonFlag = False
) -> None:
    """Put a version in force, without comparing it."""
    with opened_store() as store:
        _print_in_force(store.predictors.promote(version), as_json)


@predictors.command()
def rollback(as_json: JsonFlag = False) -> None:
    """Undo the newest promotion. Repeat it to go further back."""
    with opened_store() as store:
        _print_in_force(store.predictors.roll_back(), as_json)
