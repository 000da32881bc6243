"""`tokcast predict`."""

from typing import Any

import typer

from tokcast.app.cli.options import JsonFlag, ModelArgument, with_fields, with_model
from tokcast.app.cli.output import print_json
from tokcast.app.cli.this_machine import for_this_machine
from tokcast.app.database_url import configured_url, may_exist
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.models.request import Request

commands = typer.Typer()


def current_predictor() -> Predictor:
    if not may_exist(configured_url()):
        return shipped_predictor()
    from tokcast.app.settings import Settings
    from tokcast.app.snapshot import current_snapshot

    return current_snapshot(Settings()).predictor


@commands.command()
@with_fields(Request)
def predict(fields: dict[str, Any], name: ModelArgument = None, as_json: JsonFlag = False) -> None:
    """Predict decode speed, prefill speed and memory fit of a model on a device, or on this machine.

    \b
    tokcast predict qwen3-8b
    tokcast predict llama-2-7b --quant Q4_0 --device "RTX 4090"
    tokcast predict ./model.gguf --device "2x 3090" --context 32768
    """
    predictor = current_predictor()
    question = for_this_machine(with_model(name, fields, predictor.names), predictor.names)
    request = Request.parse(question.fields)
    forecast = predictor.forecast(request)
    prediction = forecast.explain()
    question.tell(prediction, as_json)
    if as_json:
        print_json(prediction)
    else:
        from tokcast.app.cli.hints import print_with_hints

        print_with_hints(predictor, request, forecast, prediction)
