"""A tuned answer, laid out for a person at a terminal."""

from rich.console import Console

from tokcast.app.cli import guide_text as text
from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.hints import flags_of, print_step
from tokcast.app.cli.output import duration, gib
from tokcast.app.cli.report import print_command, setup_line, title_line
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.shapes import Tuned, Tuning

_FITS = {"offload": "part in RAM", "overflow": "overflows", "no": "does not fit"}


def _row(name: str, tuned: Tuned) -> dict[str, str]:
    prediction, fit = tuned.prediction, tuned.prediction.fit
    speeds = text.speeds(prediction, total=prediction.resolved.batch > 1)
    used = f"{gib(fit.required_gib).removesuffix(' GiB')} of {gib(fit.available_gib)}"
    return {
        "": name,
        "Decode": speeds.pop("Decode"),
        "Range": speeds.pop("Range"),
        "At start": text.speed(tuned.start_decode_tps) if tuned.start_decode_tps else "",
        **speeds,
        "Reply": duration(tuned.turn_ms.value if tuned.turn_ms else None),
        "Memory": _FITS.get(fit.verdict, used),
    }


def _print_speeds(out: Console, answer: Tuning) -> None:
    rows = [_row("As asked", answer.baseline), *[_row("Tuned", answer.best)] * bool(answer.steps)]
    out.print()
    text.print_rows(out, rows, ("", "Memory"))
    at_start = " The context is taken as full, but for the speed at its start."
    text.paragraph(out, text.LEGEND + at_start * bool(answer.best.start_decode_tps))


def print_tuning(answer: Tuning) -> None:
    best, resolved = answer.best.prediction, answer.baseline.prediction.resolved
    warnings = [line for line in (*answer.warnings, *best.warnings) if line != best.fit.reason]
    with text.page() as out:
        text.paragraph(out, title_line(resolved), style="bold")
        text.paragraph(out, setup_line(resolved))
        text.heading(out, with_flags(answer.summary, TuneRequest))
        text.print_warnings(out, warnings, TuneRequest)
        if best.decode_tps:
            _print_speeds(out, answer)
        if answer.steps:
            text.heading(out, "Changes")
        for number, step in enumerate(answer.steps, 1):
            in_engine = f"; in {best.resolved.engine}, {', '.join(step.settings)}" * bool(step.settings)
            print_step(out, step, f"{number}. ", flags_of(step.change) + in_engine * (best.command is None))
        if best.command:
            text.heading(out, "Run it with")
            print_command(out, best.command)
        if answer.further:
            text.heading(out, "Further steps, if you accept their cost")
        tuned = {name: value for step in answer.steps for name, value in step.change.items()}
        for step in answer.further:
            print_step(out, step, "- ", f"Ask again with {flags_of(tuned | step.change | step.workload)}")
        if answer.left_out:
            text.heading(out, "Left out")
        for each in answer.left_out:
            text.paragraph(out, with_flags(each.reason, TuneRequest), "- ")
        said = (*warnings, best.fit.reason)
        text.print_assumptions(out, [*answer.assumptions, *best.assumptions], TuneRequest, said)
