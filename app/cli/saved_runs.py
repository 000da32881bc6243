"""Putting the saved runs into a command's question."""

from collections.abc import Mapping
from typing import Any

from tokcast.app.cli.predict import current_predictor
from tokcast.app.saved_runs import files, runs_folder
from tokcast.app.saved_runs.choice import choose
from tokcast.app.saved_runs.machine import this_computer
from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.field_values import OWN_RUNS

_MOST_NAMED_FILES = 3


def read_saved() -> tuple[list[files.SavedRun], list[str]]:
    """The runs, and a warning for each thing that could not be read."""
    try:
        runs, unreadable = files.read_all()
    except OSError as error:
        return [], [Caveat(f'The saved runs in "{runs_folder()}" cannot be read: {error.strerror}.')]
    notes = [
        f"The saved run {each.id} {each.why}. It is not used, and is left as it is." for each in unreadable
    ]
    if len(notes) > _MOST_NAMED_FILES:
        notes = [f"{len(notes):,} saved runs cannot be read, and are not used. `tokcast runs` lists them."]
    return runs, [*map(Caveat, notes)]


def saved_for(fields: Mapping[str, Any]) -> tuple[dict[str, Any], str, list[str]]:
    """For a question about this machine: the fields to add, a sentence that says so, and warnings."""
    runs, warnings = read_saved()
    if not runs:
        return {}, "", warnings
    used = choose(runs, this_computer(), fields, current_predictor()).own_runs
    if not used:
        none = "The saved run is not" if len(runs) == 1 else f"None of the {len(runs):,} saved runs is"
        return {}, f"{none} used: `tokcast runs` says why.", warnings
    if len(runs) == 1:
        return {OWN_RUNS: used}, "It uses your saved run, which --no-own-runs leaves out.", warnings
    which = f"{len(used)} of your {len(runs):,}" if len(used) < len(runs) else f"your {len(runs)}"
    said = f"It uses {which} saved runs, which `tokcast runs` lists and --no-own-runs leaves out."
    return {OWN_RUNS: used}, said, warnings


def saved_own_runs() -> list[dict[str, Any]]:
    """`--own-runs saved`, for a command that names its device."""
    runs, warnings = read_saved()
    if not (used := choose(runs, this_computer(), {}, current_predictor()).own_runs):
        why = "No saved run can be used: `tokcast runs` says why." if runs else "No run has been saved."
        raise InputError(OWN_RUNS, " ".join([why, *warnings]))
    return used
