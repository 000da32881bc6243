"""`tokcast recommend`, `runnable`, `tiers`, `sweep` and `capacity`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tokcast.app.cli import guide_report, recommend_report, tiers_report
from tokcast.app.cli.options import JsonFlag, ModelArgument, with_fields, with_model
from tokcast.app.cli.output import note, print_bytes, print_json
from tokcast.app.cli.this_machine import Question, for_this_machine
from tokcast.app.publish.capacity import describe_capacity
from tokcast.app.publish.export import Export, exported, widened
from tokcast.app.publish.recommend import describe_recommendation
from tokcast.app.publish.report import Report
from tokcast.app.publish.runnable import describe_runnable
from tokcast.app.publish.steps import EVERY_OPTION, leaves_rows_open
from tokcast.app.publish.sweep import describe_sweep
from tokcast.app.publish.tiers import describe_tiers
from tokcast.app.settings import Settings
from tokcast.app.snapshot import Snapshot, current_snapshot
from tokcast.models.errors import InputError
from tokcast.models.guide import shapes
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.price_ages import today
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.sweep import sweep
from tokcast.models.guide.tiers import tiers
from tokcast.models.request import Request

commands = typer.Typer()

PricesFile = Annotated[
    Path | None,
    typer.Option("--prices-file", metavar="FILE", help="A sheet of prices, for this answer only."),
]
AllFlag = Annotated[bool, typer.Option("--all", help="Also print what the report leaves for later.")]


def _prices(snapshot: Snapshot, file: Path | None) -> PriceBook:
    if file is None:
        return snapshot.prices
    from tokcast.training.readers.price_file import read_price_file

    guesses: list[str] = []
    prices = read_price_file(file.read_bytes(), snapshot.predictor.names, guesses)
    for guess in guesses:
        note(f"{file}: {guess}")
    return snapshot.prices.with_given(prices)


def _export(stated: dict[str, Any], as_json: bool) -> Export | None:
    """None for the terminal's own report."""
    is_text = stated.get("format", "json" if as_json else "text").strip().lower() == "text"
    export = Export.parse(stated | {"format": "json"} if is_text else stated)
    if as_json and (is_text or export.format != "json"):
        raise InputError("", "Give either --json or --format.")
    return None if is_text else export


def _write(
    name: str,
    answer: Any,
    ask: Request,
    describe: Callable[[Any, Any], Report],
    export: Export,
    snapshot: Snapshot,
) -> None:
    if export.format == "json":
        print_json(answer)
    else:
        document = exported(name, describe(answer, ask), ask, export, snapshot.predictor, today())
        print_bytes(document.text.encode())


@commands.command("recommend")
@with_fields(shapes.RecommendRequest)
@with_fields(Export, into="output")
def recommend_command(
    fields: dict[str, Any],
    output: dict[str, Any],
    name: ModelArgument = None,
    file: PricesFile = None,
    is_whole: AllFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the hardware to buy for a model, within a budget and above speed floors, or an upgrade.

    \b
    tokcast recommend Qwen3.6-35B-A3B --budget 2500 --context 32768 --min-decode-tps 40
    tokcast recommend gpt-oss-120b --own "RTX 3090, 32GB DDR4"
    tokcast recommend gpt-oss-120b --whole-system --vendor NVIDIA,AMD --format markdown
    """
    export, snapshot = _export(output, as_json), current_snapshot(Settings())
    ask = shapes.RecommendRequest.parse(with_model(name, fields, snapshot.predictor.names))
    wide = widened(ask, export) if export else ask
    if not (export or file) and leaves_rows_open(ask):
        wide = ask.replace(limit=EVERY_OPTION)
    answer = recommend(snapshot.predictor, _prices(snapshot, file), wide)
    if export:
        _write("recommend", answer, ask, describe_recommendation, export, snapshot)
    else:
        recommend_report.print_recommendation(answer, wide if is_whole else ask, is_whole)


@commands.command("runnable")
@with_fields(shapes.RunnableRequest)
@with_fields(Export, into="output")
def runnable_command(
    fields: dict[str, Any], output: dict[str, Any], is_whole: AllFlag = False, as_json: JsonFlag = False
) -> None:
    """Find the best models that a machine runs at a usable speed, each at the quant that suits it.

    With no device, it is this machine.

    \b
    tokcast runnable
    tokcast runnable --device "RTX 3090" --ram "64GB DDR5" --use code
    tokcast runnable --device "M4 Pro 48GB" --engine mlx --q qwen3
    """
    export, snapshot = _export(output, as_json), current_snapshot(Settings())
    question = for_this_machine(fields, snapshot.predictor.names)
    ask = shapes.RunnableRequest.parse(question.fields)
    answer = runnable(snapshot.predictor, ask)
    question.tell(answer, bool(export))
    if export:
        _write("runnable", answer, ask, describe_runnable, export, snapshot)
    else:
        guide_report.print_runnable(answer, ask, is_whole)


@commands.command("tiers")
@with_fields(shapes.TiersRequest)
@with_fields(Export, into="output")
def tiers_command(
    fields: dict[str, Any],
    output: dict[str, Any],
    file: PricesFile = None,
    is_whole: AllFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the best model and machine that each budget buys.

    \b
    tokcast tiers
    tokcast tiers --budgets 800,1500,3000 --use code --context 65536 --no-whole-system
    tokcast tiers --format markdown
    """
    export, snapshot = _export(output, as_json), current_snapshot(Settings())
    ask = shapes.TiersRequest.parse(fields)
    answer = tiers(snapshot.predictor, _prices(snapshot, file), ask)
    if export:
        _write("tiers", answer, ask, describe_tiers, export, snapshot)
    else:
        tiers_report.print_tiers(answer, ask, is_whole)


@commands.command("sweep")
@with_fields(shapes.SweepRequest)
@with_fields(Export, into="output")
def sweep_command(
    fields: dict[str, Any],
    output: dict[str, Any],
    name: ModelArgument = None,
    file: PricesFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Predict along one field: a curve, or devices side by side.

    \b
    tokcast sweep Qwen3.6-27B --device "RTX 5090" --over depth --format svg > depth.svg
    tokcast sweep Qwen3.6-27B --context 65536 --over device --values "2x 3090,5090,M4 Max"
    """
    export, snapshot = _export(output, as_json), current_snapshot(Settings())
    names = snapshot.predictor.names
    stated = with_model(name, fields, names)
    is_over_devices = shapes.SweepRequest.parse(stated).over == "device"
    question = Question(stated) if is_over_devices else for_this_machine(stated, names)
    ask = shapes.SweepRequest.parse(question.fields)
    answer = sweep(snapshot.predictor, _prices(snapshot, file), ask)
    question.tell(answer, bool(export))
    if export:
        _write("sweep", answer, ask, describe_sweep, export, snapshot)
    else:
        guide_report.print_sweep(answer, ask)


@commands.command("capacity")
@with_fields(shapes.CapacityRequest)
@with_fields(Export, into="output")
def capacity_command(
    fields: dict[str, Any], output: dict[str, Any], name: ModelArgument = None, as_json: JsonFlag = False
) -> None:
    """Find the most concurrent users at a given speed for each, or size a server for a request rate.

    \b
    tokcast capacity Llama-3.1-8B --device H100 --engine vllm --min-decode-tps 20
    tokcast capacity Llama-3.3-70B --quant FP8 --device "2x H100" --engine vllm --request-rate 5
    tokcast capacity Llama-3.1-8B --devices rentable --request-rate 20 --max-ttft-ms 1000
    """
    export, snapshot = _export(output, as_json), current_snapshot(Settings())
    names = snapshot.predictor.names
    stated = with_model(name, fields, names)
    question = Question(stated) if "devices" in stated else for_this_machine(stated, names)
    ask = shapes.CapacityRequest.parse(question.fields)
    answer = capacity(snapshot.predictor, ask)
    question.tell(answer, bool(export))
    if export:
        _write("capacity", answer, ask, lambda *_: describe_capacity(answer), export, snapshot)
    elif answer.load:
        from tokcast.app.cli.capacity_report import print_load

        print_load(answer)
    else:
        guide_report.print_capacity(answer)
