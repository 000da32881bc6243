"""The token counts of a request, with their defaults."""

from contextlib import suppress
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError
from tokcast.models.request import Request

DEFAULT_CONTEXT, DEFAULT_PROMPT_TOKENS, DEFAULT_OUTPUT_TOKENS = 4096, 512, 128


class Workload(NamedTuple):
    context: int
    depth: int
    prompt_tokens: int
    output_tokens: int
    decode_depth: int
    batch: float
    used_tokens: int  # the most that one sequence holds
    fills_context: bool


def resolve_workload(request: Request, paged: bool, trained_context: int | None = None) -> Workload:
    context, depth, start = request.context, request.depth or 0, request.decode_depth
    prompt, output = request.prompt_tokens, request.output_tokens
    fills = context is not None and request.depth is None and prompt is None and start is None

    if context is not None:
        # Unstated lengths shrink, in their usual ratio, to the room that the stated ones leave.
        room = max(context - depth, 0)
        if output is None:
            spare = room // 5 if prompt is None else context - (depth + prompt if start is None else start)
            output = min(DEFAULT_OUTPUT_TOKENS, max(spare, 0))
        if prompt is None:
            prompt = min(DEFAULT_PROMPT_TOKENS, max(room - output, 0))
        if fills:
            depth = max(context - prompt - output, 0)
    prompt = DEFAULT_PROMPT_TOKENS if prompt is None else prompt
    output = DEFAULT_OUTPUT_TOKENS if output is None else output
    start = depth + prompt if start is None else start

    used = max(depth + prompt, start + output, 1)
    if context is None:
        context = used if paged else max(used, min(DEFAULT_CONTEXT, trained_context or DEFAULT_CONTEXT))
    elif used > context:
        sizes = {"depth": depth, "prompt_tokens": prompt, "output_tokens": output}
        if request.decode_depth is not None:
            sizes["decode_depth"] = start
        raise InputError(
            max(sizes, key=sizes.__getitem__),
            f"A depth of {depth:,} with {prompt:,} prompt and {output:,} output tokens needs a context of "
            f"{used:,}, but `context` is {context:,}.",
        )
    return Workload(context, depth, prompt, output, start, request.batch or 1, used, fills)


def engine_workload(request: Request, engine: Engine, trained_context: int | None) -> Workload:
    """An engine that cuts a context to the trained length does so here, if the stated tokens still fit."""
    rules = engine.rules
    work = resolve_workload(request, rules.paged, trained_context)
    if rules.cuts_context and trained_context and work.context > trained_context:
        with suppress(InputError):
            return resolve_workload(request.replace(context=trained_context), rules.paged, trained_context)
    return work


def workload_assumptions(
    request: Request, work: Workload, trained_context: int | None, engine: Engine | None = None
) -> list[str]:
    notes = []
    if work.fills_context and work.depth:
        notes.append(f"The context is taken as full: speeds are at a depth of {work.depth:,} tokens.")
    shrunk_prompt = request.prompt_tokens is None and work.prompt_tokens < DEFAULT_PROMPT_TOKENS
    if shrunk_prompt or (request.output_tokens is None and work.output_tokens < DEFAULT_OUTPUT_TOKENS):
        notes.append(
            f"The context leaves room for {work.prompt_tokens:,} prompt and {work.output_tokens:,} output "
            "tokens, which are assumed."
        )
    if trained_context and (request.context or work.context) > trained_context:
        past = f"The context is past the {trained_context:,} tokens that this model was trained for."
        effect = f" {engine.title} {engine.rules.past_training}." if engine and engine.known else ""
        length = "the context as it was asked" if work.context > trained_context else "the shorter context"
        notes.append(Caveat(f"{past}{effect} The figures are for {length}."))
    return notes
