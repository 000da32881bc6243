"""`tokcast runs`: this machine's saved runs."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from tokcast.app.cli import guide_text
from tokcast.app.cli.options import JsonFlag
from tokcast.app.cli.output import figure, note, print_json, safe
from tokcast.app.cli.predict import current_predictor
from tokcast.app.cli.saving import machine_for
from tokcast.app.saved_runs import files, runs_folder
from tokcast.app.saved_runs.choice import Choice, choose
from tokcast.app.saved_runs.machine import this_computer
from tokcast.models.errors import InputError
from tokcast.training.data.record import Measurement

commands = typer.Typer()
runs = typer.Typer(help="List, export and remove the runs that are saved as this machine's own.")
commands.add_typer(runs, name="runs")

_NONE = "No run has been saved. `tokcast bench` measures one, and `tokcast check --mine` takes a pasted one."


def _choice(saved: list[files.SavedRun]) -> Choice:
    if not saved:
        return Choice([], {}, {})
    predictor, machine = current_predictor(), dict[str, Any]()
    with suppress(InputError):
        machine = machine_for({}, predictor.names).fields
    return choose(saved, this_computer(), machine, predictor)


def _set_up(run: Measurement) -> str:
    setup = run.setup
    model = setup.model or (f"{setup.params_b:g}B" if setup.params_b else "unnamed")
    quant = setup.quant if setup.quant and setup.quant.lower() not in model.lower() else None
    parts = (
        " ".join(filter(None, (model, quant))),
        " ".join(filter(None, (setup.engine, setup.backend and f"({setup.backend})"))),
        setup.depth and f"depth {setup.depth:,}",
        setup.kv_type not in (None, "f16") and f"{setup.kv_type} cache",
        (setup.batch or 1) > 1 and f"batch {setup.batch:g}",
        setup.speculative and "speculative",
    )
    return ", ".join(part for part in parts if isinstance(part, str) and part)


def _row(saved: files.SavedRun, use: str) -> dict[str, str]:
    measured, prompt_tokens = saved.run.measured, saved.run.setup.prompt_tokens
    from_wait = 1e3 * prompt_tokens / measured.ttft_ms if measured.ttft_ms and prompt_tokens else None
    return {
        "Set-up": _set_up(saved.run),
        "Decode": figure(measured.decode_tps or measured.decode_total_tps or measured.e2e_total_tps),
        "Prefill": figure(measured.prefill_tps or from_wait),
        "Date": str(saved.recency[0]),
        "Id": saved.id,
        "Used": use,
    }


@runs.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_runs(as_json)


@runs.command("list")
def list_runs(as_json: JsonFlag = False) -> None:
    """List the runs, newest first, and say why any is not used. This is the default."""
    saved, unreadable = files.read_all()
    _, left_out, in_part = _choice(saved)
    left_out |= {each.id: f"Its file {each.why}." for each in unreadable}
    if as_json:
        listed = [*(each._asdict() for each in saved), *({"id": each.id} for each in unreadable)]
        why = in_part | left_out
        print_json(
            [each | {"used": each["id"] not in left_out, "reason": why.get(each["id"])} for each in listed]
        )
        return
    if not (saved or unreadable):
        print(_NONE)
        return
    reasons: dict[str, list[str]] = {}
    for run_id, reason in (in_part | left_out).items():
        reasons.setdefault(reason, []).append(run_id)
    with guide_text.page() as out:
        if saved:
            uses = dict.fromkeys(in_part, "in part") | dict.fromkeys(left_out, "no")
            rows = [_row(each, uses.get(each.id, "yes")) for each in saved]
            guide_text.print_rows(out, rows, ("Set-up", "Date", "Id", "Used"))
            out.print()
        for reason, ids in reasons.items():
            guide_text.paragraph(out, f"{', '.join(ids)}: {reason}", "- ")
        out.print(safe(f"Speeds are in tok/s. The files are in {runs_folder()}"), soft_wrap=True)


@runs.command()
def export() -> None:
    """Print the runs that are used, as the `own_runs` of a request to a server or on the page."""
    saved, unreadable = files.read_all()
    choice = _choice(saved)
    print_json(choice.own_runs)
    if left_out := len(choice.left_out) + len(unreadable):
        note(f"This leaves out {left_out:,} of the saved runs: `tokcast runs` says why.")


@runs.command()
def remove(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Ids, or their starts.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every run that this computer saved.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove runs. A file that cannot be read, or another computer's run, has to be named."""
    if bool(ids) == everything:
        raise InputError("", "Give either the ids of runs, or --all.")
    kept = 0
    if not ids:
        here, (saved, unreadable) = this_computer(), files.read_all()
        ids = [each.id for each in saved if not each.computer.is_another(here)]
        kept = len(saved) + len(unreadable) - len(ids)
    removed = files.remove(ids)
    if as_json:
        print_json({"removed": removed})
    else:
        print(f"Removed {safe(removed[0]) if len(removed) == 1 else f'{len(removed):,} runs'}.")
    if kept:
        note(f"This keeps {kept:,} that another computer saved or that cannot be read: remove those by id.")
