"""A prediction at a terminal, followed by any one change that would make it much faster or make it fit."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich.console import Console

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.report import print_prediction
from tokcast.models.answer import Prediction
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.tune.start import start_decode_tps

if TYPE_CHECKING:
    from tokcast.models.tune.shapes import Step


def flags_of(change: Mapping[str, Any]) -> str:
    """A field that a step opens again was set by the search, so there is no flag to take away."""
    values = {name: "true" if value is True else value for name, value in change.items() if value is not None}
    return with_flags(" ".join(f"{name}={value}".removesuffix(".0") for name, value in values.items()))


def print_step(out: Console, step: "Step", first: str, how: str) -> None:
    from tokcast.app.cli.guide_text import paragraph

    paragraph(out, step.summary, first)
    paragraph(out, f"Cost: {step.cost}", " " * len(first))
    paragraph(out, how, " " * len(first), style="bold")


def print_with_hints(
    predictor: Predictor, request: Request, forecast: Forecast, prediction: Prediction
) -> None:
    """The answer is out before the search is even imported."""
    print_prediction(prediction, start_decode_tps(predictor, request, forecast))
    sys.stdout.flush()
    from tokcast.models.tune.hints import hints

    if not (found := hints(predictor, request, forecast)):
        return
    from tokcast.app.cli.guide_text import heading, page, paragraph

    with page() as out:
        heading(out, "It can fit" if found[0].gain is None else "It can be faster")
        for hint in found:
            print_step(out, hint, "- ", f"Add {flags_of(hint.change)}")
        paragraph(out, "`tokcast tune`, with the same arguments, tries the settings together.")
