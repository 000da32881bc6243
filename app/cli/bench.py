"""`tokcast bench`."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

import psutil
import typer

from tokcast.app.bench import llama_bench, server
from tokcast.app.bench.child import interruptible
from tokcast.app.bench.connection import KEY_VARIABLE, Connection
from tokcast.app.bench.job import BenchError, Job, Outcome
from tokcast.app.bench.model_file import ModelFile, named_file, newest_file
from tokcast.app.bench.served import Served
from tokcast.app.checking import CheckedRun
from tokcast.app.cli.check_report import print_runs
from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import note, print_json
from tokcast.app.cli.predict import current_predictor
from tokcast.app.cli.progress import showing_progress
from tokcast.app.cli.saving import Saved, Saver, machine_for, say
from tokcast.app.cli.this_machine import Question
from tokcast.app.local_models import with_local_model
from tokcast.app.saved_runs.machine import HARDWARE_FIELDS
from tokcast.models.answer import Prediction
from tokcast.models.engines import find_engine
from tokcast.models.errors import InputError
from tokcast.models.field_values import DESCRIPTIONS
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.training.readers import Reading

commands = typer.Typer()

_NOT_MEASURED = ("own_runs", "batch", "decode_depth", "model_path")
_MODEL_FIELDS = ("model", *DESCRIPTIONS, "params_b", "active_params_b", "quant", "bpw", "model_bytes")
_SERVER_ONLY = (
    *(name for name in _MODEL_FIELDS if name != "quant"),
    *("context", "vision", "eager", "speculative", "accepted_length", "speculative_method", "draft_tokens"),
    *("acceptance_rate", "draft_model"),
)
_BUSY_PERCENT = 25
_BUSY_SAMPLE_S = 0.2

ModelArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="MODEL",
        help="A GGUF file, or a model that is on this machine or on the server. Default: the newest that "
        "fits, or the one that the server has loaded.",
    ),
]
ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="ADDRESS",
        help=f"Time this Ollama or OpenAI-compatible server. Its key, if any, is read from {KEY_VARIABLE}.",
    ),
]


@dataclass
class BenchedRun(CheckedRun):
    """`saved` is the run's id in `tokcast runs`, or null. `notes` are about the measuring and the saving."""

    saved: str | None = None
    notes: tuple[str, ...] = ()


def _refuse_what_cannot_be_run(settings: Request, has_server: bool) -> None:
    if has_server:
        if settings.depth:
            raise InputError("depth", "A server is timed from a cold prompt. Give a longer `prompt_tokens`.")
        for name in ("prompt_tokens", "output_tokens"):
            if getattr(settings, name) in (0, 1):
                raise InputError(name, "A server cannot be timed on fewer than 2 tokens.")
        return
    if settings.prompt_tokens == settings.output_tokens == 0:
        raise InputError("output_tokens", "With no prompt and no reply, there is nothing to time.")
    if unused := [name for name in _SERVER_ONLY if getattr(settings, name)]:
        advice = {"context": " Give `depth`.", "model": " Give the file as MODEL."}.get(unused[0], "")
        raise InputError(unused[0], f"This describes a --server, and llama-bench has no use for it.{advice}")
    engine = find_engine(settings.engine or "llama.cpp")
    if not engine or engine.name not in ("llama.cpp", "ik_llama.cpp"):
        raise InputError(
            "engine", "llama-bench cannot run this. Start it, and give its address with --server."
        )


def _machine(fields: dict[str, Any], predictor: Predictor) -> Question:
    """A speed is still worth having where the hardware is not known."""
    try:
        return machine_for(fields, predictor.names)
    except InputError as error:
        if error.problems[0].field != "device":
            raise
        return Question({})


def _with_llama_bench(name: str | None, job: Job, machine: Question, predictor: Predictor) -> Outcome:
    program, names = llama_bench.find_program(), predictor.names
    work = {"prompt_tokens": job.prompt_tokens, "output_tokens": job.output_tokens, "engine": "llama.cpp"}

    def plan(file: ModelFile) -> Prediction | None:
        asked = machine.fields | work | job.settings.stated() | file.fields
        return predictor.predict(asked) if machine.fields else None

    def fits(file: ModelFile) -> bool:
        return (planned := plan(file)) is None or planned.fit.verdict in ("fits", "tight")

    if name is None and job.settings.quant:
        raise InputError("quant", "This chooses among the files of a model, so name the model too.")
    file = newest_file(fits, names) if name is None else named_file(name, job.settings.quant, names)
    planned = plan(file)
    if planned and planned.fit.verdict == "no" and job.settings.gpu_layers is None:
        why = planned.fit.reason or "It does not fit in this machine's memory."
        raise BenchError(f'"{file.path}" was not run. {why} To try it anyway, give `gpu_layers`.')
    outcome = llama_bench.measure(program, file, job, planned)
    if name is None or not os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111
        outcome.notes.insert(0, f'{"No model was named. " * (name is None)}The file is "{file.path}".')
    return outcome


def _with_server(served: Served, job: Job, predictor: Predictor) -> Outcome:
    """What the user says of the server's model replaces what the server says."""
    given = {name: value for name in _MODEL_FIELDS if (value := getattr(job.settings, name)) is not None}
    if given.keys() - {"quant", "bpw", "model_bytes"}:
        given = dict.fromkeys((*DESCRIPTIONS, "params_b")) | with_local_model(given, predictor.names)
    outcome = server.measure(served, job)
    outcome.run = outcome.run.replace(setup=Request.parse(outcome.run.setup.stated() | given))
    return outcome


def _remarks(outcome: Outcome, machine: Question, busy_percent: float) -> list[str]:
    remarks, setup = list(outcome.notes), outcome.run.setup
    gpus = [gpu for gpu in machine.detection.found.gpus if gpu.used] if machine.detection else []
    if gpus and setup.backend == "cpu" and machine.fields.get("backend") != "cpu":
        tool = "Ollama" if setup.engine == "ollama" else "This build of llama-bench"
        remarks.append(f"{tool} ran on the CPU alone, and left the {gpus[0].name or 'GPU'} unused.")
    if busy_percent > _BUSY_PERCENT:
        remarks.append(f"Other programs were using {busy_percent:.0f}% of the processor as the run began.")
    if "noisy" in outcome.run.flags:
        remarks.append("The repeats differ by over 10%. Close other programs, and measure again.")
    return remarks


@commands.command()
@with_fields(Request, skip=_NOT_MEASURED)
def bench(
    fields: dict[str, Any],
    name: ModelArgument = None,
    address: ServerOption = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Timed repeats.")] = 3,
    timeout: Annotated[
        int, typer.Option(min=1, max=86_400, metavar="SECONDS", help="The limit for a load or one repeat.")
    ] = 600,
    save: Annotated[bool, typer.Option(help="Save the run as one of this machine's own.")] = True,
    mine: Annotated[
        bool, typer.Option("--mine", help="The server is on this machine, whatever its address.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Measure a model's speed, say whether it is normal, and save it for later commands to use.

    It runs llama-bench, or times the server at --server. Nothing is downloaded. Request fields set
    llama-bench's options and Ollama's, and describe how any other server was started.

    \b
    tokcast bench ~/models/Qwen3-8B-Q4_K_M.gguf
    tokcast bench qwen3:8b --server localhost:11434
    tokcast bench --server localhost:8080 --prompt-tokens 4096
    """
    settings, predictor = Request.parse(fields), current_predictor()
    _refuse_what_cannot_be_run(settings, address is not None)
    busy_percent, is_here = psutil.cpu_percent(_BUSY_SAMPLE_S), True
    try:
        with interruptible(), showing_progress() as progress:
            job = Job(settings, repeats, timeout, progress)
            if address is None:
                machine = _machine(fields, predictor)
                outcome = _with_llama_bench(name, job, machine, predictor)
            else:
                connection = Connection(address, job)
                served = server.find_served(connection, name, job, predictor.names)
                is_here = mine or connection.is_local
                stated = {name: fields[name] for name in HARDWARE_FIELDS if name in fields}
                machine = _machine(fields, predictor) if is_here else Question(stated)
                outcome = _with_server(served, job, predictor)
    except KeyboardInterrupt:
        note("Stopped. Nothing was saved.")
        raise typer.Exit(130) from None

    if not is_here:
        outcome.doubt = "The server is on another host. If that is this machine all the same, give --mine."
    saver, run = Saver(predictor, machine), outcome.run
    (result,) = saver.check(Reading(run.source or "", [run], [""], []), ran_here=True).results
    notes = _remarks(outcome, machine, busy_percent * is_here)
    if result.prediction:
        machine.tell(result.prediction, as_json)
    if not as_json:
        print_runs(run.source or "", "", [result])
        say(notes)
    saved = Saved([], 1, [f"The run was not saved. {outcome.doubt}"] * (save and bool(outcome.doubt)))
    try:
        if save and not outcome.doubt:
            saved = saver.save()
    finally:  # a full disk does not cost the measurement
        if as_json:
            said = (*notes, *saved.sentences)
            print_json(BenchedRun(**vars(result), saved=next(iter(saved.ids), None), notes=said))
        else:
            say(saved.sentences)
