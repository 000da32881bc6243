"""Times a running server: finds out what it is, warms it up, and takes the median of cold repeats."""

import datetime
import statistics
from collections.abc import Sequence

from tokcast.app.bench.connection import Connection, Refusal, parts, text
from tokcast.app.bench.job import BenchError, Job, Outcome
from tokcast.app.bench.ollama import Ollama
from tokcast.app.bench.openai import OpenAi, engine_of
from tokcast.app.bench.prompts import cold_prompt
from tokcast.app.bench.served import Sample, Served
from tokcast.models.names import Names
from tokcast.models.request import Measured, Request
from tokcast.training.data.record import Flag, Measurement
from tokcast.training.readers.reading import NOISY_VARIATION

_FIRST_WORDS = 64
_WARM_UP_TOKENS = 8
_LEAST_TIMED_TOKENS = 16
_TRIES_A_REPEAT = 3
_MOST_CACHED_SHARE = 0.1  # the start of a chat template is cached whatever the prompt
_LEAST_TOKENS_A_WORD = 0.5
_TYPICAL_FIELDS = ("prompt_tokens", "output_tokens", "depth")


def find_served(connection: Connection, model: str | None, job: Job, names: Names) -> Served:
    """Several servers copy Ollama's routes, so a server's own word for itself comes first."""
    job.progress("Asking the server what it runs", 0)
    try:
        listed, refusal = parts(connection.ask("/v1/models"), "data"), None
    except Refusal as error:
        if error.status not in (0, 404, 405):
            raise
        listed, refusal = [], error
    if not engine_of(listed) and (version := text(connection.optional("/api/version"), "version")):
        return Ollama(connection, version, model, job, names)
    if refusal and not model:
        advice = "If it is an OpenAI-compatible server, check the address, or name its model."
        raise BenchError(f"{refusal} {advice}")
    return OpenAi(connection, listed, model, job, names)


def _warmed_up(served: Served, job: Job) -> int:
    """How many words make a prompt of the wanted length, for this model's tokenizer."""
    words = min(_FIRST_WORDS, job.prompt_tokens)
    for doing, share in (("Loading the model", 0.05), ("Warming up", 0.1)):
        job.progress(doing, share)
        tokens = served.warm_up(cold_prompt(words), _WARM_UP_TOKENS)
        words = round(job.prompt_tokens / max(tokens / words, _LEAST_TOKENS_A_WORD)) or 1
    return words


def _repeats(served: Served, words: int, job: Job) -> list[Sample]:
    """A reply that stops after a few tokens says little of their rate, and is asked for again."""
    samples: list[Sample] = []
    least_tokens, longest = min(_LEAST_TIMED_TOKENS, job.output_tokens), 0
    for _ in range(_TRIES_A_REPEAT * job.repeats):
        job.progress(
            f"Timing reply {len(samples) + 1} of {job.repeats}", 0.2 + 0.8 * len(samples) / job.repeats
        )
        sample = served.sample(lambda: cold_prompt(words), job.output_tokens)
        longest = max(longest, tokens := sample.setup.get("output_tokens", 0))
        if tokens >= least_tokens and "decode_tps" in sample.figures:
            samples.append(sample)
        if len(samples) == job.repeats:
            break
    if samples:
        return samples
    if longest < least_tokens:
        raise BenchError(f"The model stopped after at most {longest} tokens each time, too few to time.")
    raise BenchError("The replies were too quick to time beside their prompts. Raise `output_tokens`.")


def _summary(samples: Sequence[Sample], served: Served, job: Job) -> Outcome:
    notes = list(dict.fromkeys(note for sample in samples for note in sample.notes))
    lengths = {
        name: statistics.median_low(each.setup.get(name, 0) for each in samples) for name in _TYPICAL_FIELDS
    }
    listed = {
        name: [each.figures[name] for each in samples if name in each.figures]
        for name in Measured.model_fields
    }
    if lengths["depth"] > _MOST_CACHED_SHARE * lengths["prompt_tokens"]:
        notes.append(
            f"The server had {lengths['depth']:,} of each prompt's tokens cached, so prefill is left out."
        )
        listed = {"decode_tps": listed["decode_tps"]}
    listed = {name: [float(f"{value:.5g}") for value in values] for name, values in listed.items() if values}
    if len(samples) < job.repeats:
        notes.append(f"Only {len(samples)} of the {job.repeats} repeats gave a reply that could be timed.")
    elif lengths["output_tokens"] < job.output_tokens / 2:
        notes.append(f"The model stopped early, after about {lengths['output_tokens']} tokens.")
    is_noisy = any(
        len(each) > 1 and statistics.stdev(each) > NOISY_VARIATION * statistics.mean(each)
        for each in listed.values()
    )
    flags: list[Flag] = ["noisy"] if is_noisy else []
    described = served.describe()
    middle = sorted(samples, key=lambda each: each.figures["decode_tps"])[len(samples) // 2]
    stated = {name: value for name, value in job.settings if value is not None}
    run = Measurement(
        setup=Request.parse(middle.setup | stated | described.fields | lengths),
        measured=Measured.parse({name: statistics.median(values) for name, values in listed.items()}),
        source=served.source,
        date=datetime.date.today(),
        repeats=len(samples),
        flags=tuple(flags),
        details={"samples": listed},
    )
    return Outcome(run, notes + described.notes, described.doubt)


def measure(served: Served, job: Job) -> Outcome:
    return _summary(_repeats(served, _warmed_up(served, job), job), served, job)
