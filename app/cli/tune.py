"""`tokcast tune`."""

from typing import Any

import typer

from tokcast.app.cli.options import JsonFlag, ModelArgument, with_fields, with_model
from tokcast.app.cli.output import print_json
from tokcast.app.cli.predict import current_predictor
from tokcast.app.cli.this_machine import for_this_machine
from tokcast.app.cli.tune_report import print_tuning
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.tune import tune

commands = typer.Typer()


@commands.command("tune")
@with_fields(TuneRequest)
def tune_command(fields: dict[str, Any], name: ModelArgument = None, as_json: JsonFlag = False) -> None:
    """Find the fastest values of the settings that you leave open, on a device or on this machine.

    \b
    tokcast tune qwen3-8b
    tokcast tune Qwen3.6-27B --device "RTX 3090" --context 131072
    tokcast tune gpt-oss-120b --device "RTX 3090" --ram 64GB --prompt-tokens 16384 --goal prefill
    """
    predictor = current_predictor()
    question = for_this_machine(with_model(name, fields, predictor.names), predictor.names)
    answer = tune(predictor, TuneRequest.parse(question.fields))
    question.tell(answer, as_json)
    if as_json:
        print_json(answer)
    else:
        print_tuning(answer)
