"""llama-bench times a prompt and a reply apart. Together they are one run of one set-up."""

from collections.abc import Iterable

from tokcast.training.data.record import Measurement

_WORKLOAD = dict.fromkeys(("prompt_tokens", "output_tokens", "decode_depth"))


def _only(run: Measurement, figure: str, idle: str) -> bool:
    is_whole = "recomputed" not in run.details and "cached_prompt" not in run.flags
    return is_whole and run.measured.stated().keys() == {figure} and getattr(run.setup, idle) == 0


def _joined(prompt: Measurement, reply: Measurement) -> Measurement:
    start = reply.setup.decode_depth if reply.setup.decode_depth is not None else reply.setup.depth or 0
    apart = {name: value for name, value in prompt.details.items() if reply.details.get(name) != value}
    return reply.replace(
        setup=reply.setup.replace(prompt_tokens=prompt.setup.prompt_tokens, decode_depth=start),
        measured=reply.measured.replace(prefill_tps=prompt.measured.prefill_tps),
        flags=tuple(dict.fromkeys((*prompt.flags, *reply.flags))),
        details=reply.details | ({"prefill": apart} if apart else {}),
    )


def paired(runs: Iterable[Measurement]) -> list[Measurement]:
    """Each test of decode alone joins the last test of prefill alone that had its settings."""
    found: list[Measurement] = []
    waiting: dict[tuple[str, object], int] = {}
    for run in runs:
        settings = run.setup.replace(**_WORKLOAD).model_dump_json(), run.details.get("no_kv_offload") is True
        if _only(run, "decode_tps", "prompt_tokens") and settings in waiting:
            index = waiting.pop(settings)
            found[index] = _joined(found[index], run)
            continue
        if _only(run, "prefill_tps", "output_tokens"):
            waiting[settings] = len(found)
        found.append(run)
    return found
