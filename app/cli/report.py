"""A prediction, laid out for a person at a terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.output import console, duration, figure, gib, interval, safe, table
from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.models.answer import Duration, Fit, Prediction, Resolved, Run, Speed

_VERDICTS = {
    "fits": ("Fits", "green"),
    "tight": ("Fits, with little to spare", "yellow"),
    "offload": ("Runs with part of the model in system RAM", "yellow"),
    "overflow": ("Overflows", "red"),
    "no": ("Does not fit", "red"),
}
_BOTTLENECKS = {
    "memory_bandwidth": "memory bandwidth",
    "compute": "compute",
    "overhead": "the engine's fixed cost for each token",
    "interconnect": "the link between devices",
    "host_memory": "the speed of system RAM",
}
_EVIDENCE = {
    "measured": "This set-up has been measured",
    "similar": "Similar set-ups have been measured",
    "extrapolated": "Nothing close has been measured",
}


def setup_line(resolved: Resolved) -> str:
    work = f"{resolved.prompt_tokens:,} tokens in, {resolved.output_tokens:,} out"
    if resolved.depth:
        work += f", after {resolved.depth:,}"
    if resolved.batch != 1:
        work += f"; {resolved.batch:,g} at once"
    modes = [resolved.backend, *["eager"] * resolved.eager]
    if resolved.speculative_method:
        work += f"; speculation by {resolved.speculative_method}, {resolved.draft_tokens} drafted"
    return f"{resolved.engine} ({', '.join(modes)}); context {resolved.context:,}; {work}"


def print_command(out: Console, command: str | None, indent: str = "") -> None:
    """Never wrapped, so that it can be pasted. Several lines may hold a file, so are not indented."""
    lines = command.split("\n") if command else []
    for line in lines:
        out.print(indent * (len(lines) == 1) + safe(line), soft_wrap=True)


def title_line(resolved: Resolved) -> str:
    return f"{model_and_quant(resolved)} on {resolved.machine or resolved.device_name}"


def _speeds(prediction: Prediction, start_tps: Speed | None) -> Table:
    speeds = table("", "Expected", "80% of runs", "Physical limit", right=("Expected", "Physical limit"))
    is_batch = prediction.resolved.batch != 1
    alone = ", without queueing" * is_batch
    rows: list[tuple[str, Speed | Duration | None]] = [
        ("Decode, each" if is_batch else "Decode", prediction.decode_tps),
        ("Decode, context empty", start_tps),
        ("Decode, in all", prediction.decode_total_tps if is_batch else None),
        ("Prefill", prediction.prefill_tps),
        (f"First token{alone}", prediction.ttft_ms),
        (f"First token, cold{alone}", prediction.cold_ttft_ms if prediction.resolved.depth else None),
    ]
    for label, row in rows:
        if isinstance(row, Speed):
            value = Text(f"{figure(row.value)} tok/s", "bold")
            speeds.add_row(label, value, interval(row), figure(row.ceiling))
        elif row:
            speeds.add_row(label, duration(row.value), f"{duration(row.low)} to {duration(row.high)}", "")
    return speeds


def _facts(prediction: Prediction) -> list[tuple[str, str]]:
    fit = prediction.fit
    if fit.reason:  # no amount of memory would help
        return []
    parts = {
        "weights": fit.weights_gib,
        "vision projector": fit.projector_gib,
        "draft": fit.draft_gib,
        "KV cache": fit.kv_cache_gib,
        "recurrent state": fit.recurrent_gib,
        "buffers": fit.compute_gib,
        "overhead": fit.overhead_gib,
    }
    facts = [("Memory, GiB", ", ".join(f"{k} {gib(v)[:-4]}" for k, v in parts.items() if v >= 0.005))]
    if fit.verdict == "offload":
        placed = f"with {fit.gpu_layers} layers left on the GPU"
        if fit.cpu_moe_layers:
            placed = f"for the experts of {fit.cpu_moe_layers} layers"
        facts.append(("System RAM", f"{gib(fit.host_gib)}, {placed}"))
    elif fit.verdict == "no" and fit.required_gib <= fit.available_gib:
        facts.append(("System RAM", f"{gib(fit.host_gib)} more would be needed"))
    if fit.verdict not in ("no", "overflow") and fit.max_context:
        room = f"a context of {fit.max_context:,} tokens"
        facts.append(("Room for", room + (f", or {fit.max_batch:,} sequences" if fit.max_batch > 1 else "")))
    if own := prediction.own_runs:
        ratios = {"decode": own.decode_ratio, "prefill": own.prefill_ratio}
        moves = [f"{phase} {ratio - 1:+.0%}" for phase, ratio in ratios.items() if ratio and own.used]
        against = f": {', '.join(moves)} against a typical machine" if moves else ""
        facts.append(("Own runs", f"{own.used} of {len(own.runs)} used{against}"))
    if prediction.bottleneck:
        facts.append(("Limited by", _BOTTLENECKS.get(prediction.bottleneck, prediction.bottleneck)))
    return [(label, text) for label, text in facts if text]


def _verdict(fit: Fit) -> Text:
    if fit.reason:
        return Text.assemble(("Cannot run", "bold red"), f": {safe(with_flags(fit.reason))}")
    words, colour = _VERDICTS[fit.verdict]
    verb = "uses" if fit.verdict == "offload" else "needs"
    sizes = f": {verb} {gib(fit.required_gib)} of {gib(fit.available_gib)}"
    if fit.verdict == "no" and fit.required_gib <= fit.available_gib:  # it is the host's RAM that is short
        sizes = ""
    return Text.assemble((words, f"bold {colour}"), sizes)


def _run(run: Run) -> str:
    device = f"{run.device_count}x {run.device}" if run.device_count > 1 else run.device
    speed = (
        f"{figure(run.decode_tps)} tok/s" if run.decode_tps else f"{figure(run.prefill_tps)} tok/s prefill"
    )
    details = [run.engine, f"depth {run.depth:,}" if run.depth else "", "offloaded" if run.offloaded else ""]
    details.append(f"speculation by {run.speculative_method}" if run.speculative_method else "")
    details.append(f"batch {run.batch:g}" if run.batch != 1 else "")
    return f"{speed}: {run.model} {run.quant} on {device}, {', '.join(filter(None, details))} ({run.credit})"


def _hanging(rows: Iterable[tuple[str, str]], gap: int = 1) -> Table:
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, safe(text))
    return grid


def print_prediction(prediction: Prediction, start_tps: Speed | None = None) -> None:
    """`start_tps` is decode at the start of a context that is taken as full."""
    out = console()
    with out.capture() as captured:
        out.print(safe(title_line(prediction.resolved)), style="bold")
        if shape := shared_shape(prediction.resolved):
            out.print(safe(shape))
        out.print(safe(setup_line(prediction.resolved)), end="\n\n")
        out.print(_verdict(prediction.fit))
        if warnings := [line for line in prediction.warnings if line != prediction.fit.reason]:
            out.print(_hanging(("Warning:", with_flags(line)) for line in warnings), style="yellow")
        if prediction.decode_tps:
            out.print("", _speeds(prediction, start_tps))
        if facts := _facts(prediction):
            out.print("", _hanging(facts, gap=2))
        said = (*warnings, prediction.fit.reason)
        if assumptions := [line for line in prediction.assumptions if line not in said]:
            out.print("\nAssumptions", style="bold")
            out.print(_hanging(("-", with_flags(line)) for line in assumptions))
        if prediction.decode_tps:
            out.print(f"\n{_EVIDENCE[prediction.evidence.level]}", style="bold")
            out.print(_hanging(("-", _run(run)) for run in prediction.evidence.runs))
        if prediction.command:
            out.print("\nRun it with", style="bold")
            print_command(out, prediction.command)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
