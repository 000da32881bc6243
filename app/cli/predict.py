"""`tokcast predict`."""

from typing import Any

import typer

from tokcast.app.cli.options import JsonFlag, ModelArgument, with_fields, with_model
from tokcast.app.cli.output import print_json
from tokcast.app.settings import Settings
from tokcast.models.request import Request

commands = typer.Typer()


@commands.command()
@with_fields(Request)
def predict(fields: dict[str, Any], name: ModelArgument = None, as_json: JsonFlag = False) -> None:
    """Predict decode speed, prefill speed and memory fit of a model on a device.

    \b
    tokcast predict llama-2-7b --quant Q4_0 --device "RTX 4090"
    tokcast predict ./model.gguf --device "2x 3090" --context 32768
    """
    from tokcast.app.snapshot import current_snapshot

    predictor = current_snapshot(Settings()).predictor
    prediction = predictor.predict(with_model(name, fields, predictor.names))
    if as_json:
        print_json(prediction)
    else:
        from tokcast.app.cli.report import print_prediction

        print_prediction(prediction)
