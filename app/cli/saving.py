"""Saving runs as this machine's own: what `tokcast bench` and `tokcast check --mine` share."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tokcast.app.checking import CheckedFile, CheckedRun, check_reading
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import page, paragraph
from tokcast.app.cli.output import figure, note
from tokcast.app.cli.saved_runs import read_saved
from tokcast.app.cli.this_machine import Question, for_this_machine
from tokcast.app.saved_runs import files, runs_folder
from tokcast.app.saved_runs.choice import choose, kind_of
from tokcast.app.saved_runs.machine import HARDWARE_FIELDS, on_machine, this_computer
from tokcast.models.errors import InputError
from tokcast.models.field_values import OWN_RUNS
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import shortened
from tokcast.models.request import Measured, OwnRun, Request
from tokcast.training.data.pairs import paired
from tokcast.training.data.record import Measurement
from tokcast.training.readers import Reading

MOST_AT_ONCE = 200  # every later command reads them all
_MOST_NAMED = 6


def machine_for(fields: Mapping[str, Any], names: Names) -> Question:
    """The hardware alone: this machine's, with whatever `fields` say of it."""
    stated = {name: fields[name] for name in HARDWARE_FIELDS if name in fields}
    question = for_this_machine(stated | {OWN_RUNS: []}, names)
    return replace(question, fields={k: v for k, v in question.fields.items() if k != OWN_RUNS})


def say(sentences: list[str]) -> None:
    if sentences:
        with page() as out:
            for sentence in sentences:
                paragraph(out, with_flags(sentence))


@dataclass
class Saved:
    """`ids` are of the runs that were saved, and `refused` counts those that were not."""

    ids: list[str]
    refused: int
    sentences: list[str]


def _why_not(result: CheckedRun) -> str | None:
    if result.prediction is None:
        return "Its model or its device is not known."
    if result.verdict == "impossible":
        return "It cannot be what it says, so correct its set-up."
    if result.metrics.keys() <= {"peak_vram_gib"}:
        return "It has no speed."
    return None


def _pinned(run: Measurement, result: CheckedRun) -> Measurement:
    """With what a later question would otherwise lend it, and without the path of its file."""
    assert result.prediction
    setup, resolved, date = run.setup, result.prediction.resolved, run.date or datetime.date.today()
    pins = {"engine": setup.engine or resolved.engine, "backend": setup.backend or resolved.backend}
    setup = shortened(setup).replace(**pins, as_of=setup.as_of or date, model_path=None)
    return run.replace(setup=setup, date=date)


def _listed(ids: list[str]) -> str:
    return ", ".join(ids[:_MOST_NAMED]) + f" and {len(ids) - _MOST_NAMED} more" * (len(ids) > _MOST_NAMED)


def _before(saved: files.SavedRun) -> str:
    measured = saved.run.measured
    speeds = {"decode": measured.decode_tps, "prefill": measured.prefill_tps}
    had = " and ".join(f"{figure(tps)} tok/s of {phase}" for phase, tps in speeds.items() if tps)
    return f"It takes the place of {saved.id}, from {saved.recency[0]}{f', which had {had}' if had else ''}."


class Saver:
    """Checks runs as made on this machine, and then saves those that can be learned from."""

    def __init__(self, predictor: Predictor, machine: Question) -> None:
        self._predictor, self._machine = predictor, machine
        self._runs: list[Measurement] = []
        self._refusals: dict[str, int] = {}

    def check(
        self, reading: Reading, own_runs: tuple[OwnRun, ...] | None = None, ran_here: bool = False
    ) -> CheckedFile:
        runs, refusals = list(reading.measurements), {}
        for index, run in enumerate(runs):
            try:
                runs[index] = on_machine(run, self._machine.fields, self._predictor.names, ran_here)
            except InputError as error:
                refusals[index] = str(error)
        checked = check_reading(self._predictor, replace(reading, measurements=runs), own_runs)
        kept = []
        for index, (run, result) in enumerate(zip(runs, checked.results, strict=True)):
            if why := refusals.get(index) or _why_not(result):
                self._refusals[why] = self._refusals.get(why, 0) + 1
            else:
                kept.append(_pinned(run, result))
        self._runs += paired(kept)
        return checked

    def check_typed(
        self, setup: Request, measured: Measured, own_runs: tuple[OwnRun, ...] | None
    ) -> CheckedFile:
        run = Measurement(setup=setup, measured=measured, source="typed")
        return self.check(Reading("typed", [run], [""], []), own_runs)

    def save_and_say(self, as_json: bool) -> bool:
        """Whether every run was saved. Beside JSON, what happened is said on standard error."""
        saved = self.save()
        if saved.ids and self._machine.detection:
            saved.sentences.insert(0, f"This machine is taken as: {self._machine.detection.machine}.")
        if as_json:
            for sentence in saved.sentences:
                note(with_flags(sentence))
        else:
            say(saved.sentences)
        return not saved.refused

    def save(self) -> Saved:
        if len(self._runs) > MOST_AT_ONCE:
            advice = f"Give at most {MOST_AT_ONCE} at a time."
            raise InputError("", f"These are {len(self._runs):,} runs, so none was saved. {advice}")
        here, ids = this_computer(), []
        try:
            for run in self._runs:
                ids.append(files.save(run, here))
        except OSError as error:
            done = f"Only {len(ids)} of the runs were saved" if ids else "Nothing was saved"
            advice = "Set TOKCAST_RUNS_DIR to a folder that you can write to."
            raise InputError("", f'{done} in "{runs_folder()}": {error.strerror}. {advice}') from None
        ids, refused = list(dict.fromkeys(ids)), sum(self._refusals.values())
        sentences = self._what_follows(ids, here) if ids else []
        for why, count in self._refusals.items():
            some = "1 run was" if count == 1 else f"{count:,} runs were"
            subject = "The run was" if refused + len(ids) == 1 else some
            sentences.append(f"{subject} not saved. {why}")
        return Saved(ids, refused, sentences)

    def _what_follows(self, ids: list[str], here: files.Computer) -> list[str]:
        detected = self._machine.detection.request if self._machine.detection else None
        with suppress(InputError):
            detected = detected or machine_for({}, self._predictor.names).fields
        runs, warnings = read_saved()
        _, left_out, in_part = choose(runs, here, detected or {}, self._predictor)
        is_one, unused = len(ids) == 1, [each for each in ids if each in left_out]
        said = [f"Saved as this machine's own run{'' if is_one else 's'} {_listed(ids)}."]
        if not detected:
            said.append(f"To use {'it' if is_one else 'them'}, give a command --own-runs saved.")
        elif not unused:
            said.append(f"Commands that name no device now use {'it' if is_one else 'them'}.")
        if is_one and unused:
            said.append(f"Later commands will not use it. {left_out[ids[0]]}")
        elif unused:
            said.append(f"Later commands will not use {_listed(unused)}: `tokcast runs` says why.")
        elif is_one and ids[0] in in_part:
            said.append(in_part[ids[0]])
        elif is_one:
            older = (each for each in runs if each.id in left_out and each.computer == here)
            said += [_before(each) for each in older if kind_of(each.run) == kind_of(self._runs[0])][:1]
        return [" ".join(said), *warnings]
