"""Runs llama-bench with the settings that tokcast would predict for. It warms up and starts cold itself."""

import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokcast.app.bench.child import Finished, run_child
from tokcast.app.bench.job import BenchError, Job, Outcome
from tokcast.app.bench.model_file import ModelFile
from tokcast.models.answer import Prediction
from tokcast.models.errors import InputError
from tokcast.training.data.pairs import paired
from tokcast.training.readers import read_measurements

PROGRAM = "llama-bench"

_STEP = re.compile(r"llama-bench: benchmark (\d+)/(\d+): (.+?)(?: (\d+)/(\d+))?(?: \(cached\))?")
_DOING = {
    "starting": "Loading the model",
    "warmup prompt run": "Warming up",
    "warmup generation run": "Warming up",
    "depth run": "Filling the context",
    "prompt run": "Timing prefill",
    "generation run": "Timing decode",
}
_FAULT = re.compile(r"error|failed|assert|abort|out of memory|not found|invalid", re.IGNORECASE)
_SHOWN_LINES = 3
_SOFTWARE = ("engine", "engine_version", "as_of")
# What follows from the placement, in llama-server's command and as llama-bench spells it.
_FROM_COMMAND = re.compile(r" (-ts|-sm|-t|-dev|--numa) '?([\w,]+)")


def find_program() -> str:
    if program := shutil.which(PROGRAM):
        return program
    raise BenchError(
        f"{PROGRAM} is not on PATH. It comes with llama.cpp. To time Ollama, LM Studio, vLLM or another "
        "running server instead, give its address, as in --server localhost:11434."
    )


def _settings(job: Job, plan: Prediction | None) -> dict[str, object]:
    """`plan` is null where the hardware is unknown, and then only what was stated is passed on."""
    stated, flags = job.settings, dict[str, object]()
    kv_type, flash, ubatch = stated.kv_type, stated.flash_attention is not False, stated.ubatch
    layers, experts = 0 if stated.backend == "cpu" else stated.gpu_layers, stated.cpu_moe_layers
    if plan:
        kv_type, flash = plan.resolved.kv_type.replace("fp8", "q8_0"), plan.resolved.flash_attention
        flags |= {flag: value.replace(",", "/") for flag, value in _FROM_COMMAND.findall(plan.command or "")}
        if plan.resolved.backend != "cpu":
            layers, experts = plan.fit.gpu_layers, plan.fit.cpu_moe_layers
    if stated.backend != "cpu":
        flags.pop("-dev", None)  # a build may use a GPU that was not detected
    keys, _, values = (kv_type or "f16").partition("/")
    if kv_type not in (None, "f16"):
        flags |= {"-ctk": keys, "-ctv": values or keys}
    if ubatch:
        flags |= {"-ub": ubatch, "-b": max(ubatch, 2048)}
    return flags | {
        "-fa": int(flash),
        "-ngl": 999 if layers == -1 else layers,
        "-ncmoe": experts or None,
        "-t": stated.threads or flags.get("-t"),
        "-d": stated.depth or None,
    }


@contextmanager
def _without_commas(path: Path) -> Iterator[Path]:
    """llama-bench takes a comma in any value to start another."""
    if "," not in str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        stem = re.sub(r"-\d{5}-of-\d{5}\.gguf$", "", path.name)
        for part in (each for each in path.parent.iterdir() if each.name.startswith(stem)):
            Path(folder, part.name.replace(",", "_")).symlink_to(part)
        yield Path(folder, path.name.replace(",", "_"))


def _failure(words: list[str], done: Finished) -> BenchError:
    how = f"failed with status {done.status}"
    if done.status < 0:
        how = f"was ended by signal {-done.status} ({signal.strsignal(-done.status)})"
        how += ", as when memory runs out" * (done.status == -9)
    said = [line for line in done.last_errors if _FAULT.search(line)] or done.last_errors
    reason = f' It said: "{" ".join(said[-_SHOWN_LINES:])[:600]}".' if said else ""
    return BenchError(f"{PROGRAM} {how}.{reason} For its whole log, run: {shlex.join([*words, '-v'])}")


def _run(words: list[str], job: Job) -> Finished:
    def is_step(line: str) -> bool:
        if step := _STEP.fullmatch(line):
            test, tests, repeat, repeats = (int(step[group] or 0) for group in (1, 2, 4, 5))
            doing = _DOING.get(step[3], step[3]) + f", {repeat} of {repeats}" * bool(repeats)
            doing = "Preparing the next test" if step[3] == "starting" and test > 1 else doing
            job.progress(doing, (test - 1 + repeat / (repeats + 1)) / max(tests, 1))
        return bool(step)

    try:
        return run_child(words, job.timeout_s, is_step)
    except TimeoutError:
        raise job.too_slow(PROGRAM) from None
    except OSError as error:
        raise BenchError(f"{words[0]} could not be started: {error.strerror}.") from None


def measure(program: str, file: ModelFile, job: Job, plan: Prediction | None) -> Outcome:
    job.progress(f"Starting {PROGRAM} on {file.fields['model']}", 0)
    flags = {"-p": job.prompt_tokens, "-n": job.output_tokens, "-r": job.repeats} | _settings(job, plan)
    options = [str(word) for pair in flags.items() if pair[1] is not None for word in pair]
    shows_steps = b"--progress" in _run([program, "--help"], job).output
    with _without_commas(file.path) as path:
        done = _run([program, "-m", str(path), *options, "-o", "json", *["--progress"] * shows_steps], job)
    if done.status:
        raise _failure([PROGRAM, "-m", str(file.path), *options], done)
    try:
        reading = read_measurements(done.output, {"hf_config": file.fields["hf_config"]})
    except InputError as error:
        raise BenchError(f"The output of {PROGRAM} cannot be read. {error.problems[0].message}") from None
    run, *others = paired(reading.measurements)
    if others or len(reading.measurements) < bool(job.prompt_tokens) + bool(job.output_tokens):
        said = " ".join(notice.message for notice in reading.notices)
        raise BenchError(f"{PROGRAM} did not report the tests that it was asked for. {said}".strip())
    software = {name: value for name in _SOFTWARE if (value := getattr(job.settings, name))}
    setup = run.setup.replace(**{"params_b": None, "as_of": None} | software | file.fields)
    return Outcome(run.replace(setup=setup), [notice.message for notice in reading.notices])
