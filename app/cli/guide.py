"""`tokcast recommend`, `runnable`, `sweep` and `capacity`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tokcast.app.cli import guide_report, recommend_report
from tokcast.app.cli.options import JsonFlag, ModelArgument, with_fields, with_model
from tokcast.app.cli.output import note, print_json
from tokcast.app.cli.this_machine import Question, for_this_machine
from tokcast.app.settings import Settings
from tokcast.app.snapshot import Snapshot, current_snapshot
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.price_sheet import read_prices
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import CapacityRequest, RecommendRequest, RunnableRequest, SweepRequest
from tokcast.models.guide.sweep import sweep

commands = typer.Typer()

PricesFile = Annotated[
    Path | None, typer.Option("--prices-file", metavar="CSV", help="Your own prices, for this answer only.")
]


def _prices(snapshot: Snapshot, file: Path | None) -> PriceBook:
    if file is None:
        return snapshot.prices
    guesses: list[str] = []
    prices = read_prices(file.read_bytes(), snapshot.predictor.names, guesses)
    for guess in guesses:
        note(f"{file}: {guess}")
    return snapshot.prices.extended(prices)


@commands.command("recommend")
@with_fields(RecommendRequest)
def recommend_command(
    fields: dict[str, Any], name: ModelArgument = None, file: PricesFile = None, as_json: JsonFlag = False
) -> None:
    """Find hardware that runs a model within a budget and above speed floors.

    \b
    tokcast recommend Qwen3.6-35B-A3B --budget 900 --context 32768 --min-decode-tps 40
    tokcast recommend gpt-oss-120b --sort value --vendor NVIDIA,AMD --pc-price 800
    """
    snapshot = current_snapshot(Settings())
    ask = RecommendRequest.parse(with_model(name, fields, snapshot.predictor.names))
    answer = recommend(snapshot.predictor, _prices(snapshot, file), ask)
    if as_json:
        print_json(answer)
    else:
        recommend_report.print_recommendation(answer, ask)


@commands.command("runnable")
@with_fields(RunnableRequest)
def runnable_command(fields: dict[str, Any], as_json: JsonFlag = False) -> None:
    """List the models that a machine runs, each at the best quant that fits and meets the floors.

    With no device, it is this machine.

    \b
    tokcast runnable
    tokcast runnable --device "RTX 3090" --ram "64GB DDR5" --min-decode-tps 30
    tokcast runnable --device "M4 Pro 48GB" --engine mlx --q qwen3
    """
    predictor = current_snapshot(Settings()).predictor
    question = for_this_machine(fields, predictor.names)
    ask = RunnableRequest.parse(question.fields)
    answer = runnable(predictor, ask)
    question.tell(answer, as_json)
    if as_json:
        print_json(answer)
    else:
        guide_report.print_runnable(answer, ask)


@commands.command("sweep")
@with_fields(SweepRequest)
def sweep_command(
    fields: dict[str, Any], name: ModelArgument = None, file: PricesFile = None, as_json: JsonFlag = False
) -> None:
    """Predict along one field: a curve, or devices side by side.

    \b
    tokcast sweep Qwen3.6-27B --device "RTX 5090" --over depth
    tokcast sweep Qwen3.6-27B --context 65536 --over device --values "2x 3090,5090,M4 Max"
    """
    snapshot = current_snapshot(Settings())
    names = snapshot.predictor.names
    stated = with_model(name, fields, names)
    is_over_devices = SweepRequest.parse(stated).over == "device"
    question = Question(stated) if is_over_devices else for_this_machine(stated, names)
    ask = SweepRequest.parse(question.fields)
    answer = sweep(snapshot.predictor, _prices(snapshot, file), ask)
    question.tell(answer, as_json)
    if as_json:
        print_json(answer)
    else:
        guide_report.print_sweep(answer)


@commands.command("capacity")
@with_fields(CapacityRequest)
def capacity_command(fields: dict[str, Any], name: ModelArgument = None, as_json: JsonFlag = False) -> None:
    """Find the most concurrent users at a given speed for each, and what sets the limit.

    \b
    tokcast capacity Llama-3.1-8B --device H100 --engine vllm --min-decode-tps 20
    """
    predictor = current_snapshot(Settings()).predictor
    question = for_this_machine(with_model(name, fields, predictor.names), predictor.names)
    answer = capacity(predictor, CapacityRequest.parse(question.fields))
    question.tell(answer, as_json)
    if as_json:
        print_json(answer)
    else:
        guide_report.print_capacity(answer)
