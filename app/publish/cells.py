"""The cells that the guide's tables share. Each is blank where its row has no prediction."""

from collections.abc import Collection, Sequence

from tokcast.app.cli.output import duration
from tokcast.app.naming import model_name
from tokcast.app.publish.charts import Axis, Estimate, Rule
from tokcast.app.publish.report import Cell, Datum
from tokcast.app.publish.words import plain, span, speed, tps
from tokcast.models.answer import Prediction, Resolved

LEGEND = "Speeds are in tok/s, and 80% of runs fall in the range."
MARGINAL = "?: the low end of the range misses the speed asked for."
NO_QUEUEING = "It leaves out queueing."
BAND = "Predicted, with the range of 80% of runs"
DECODE = Axis("Decode, tok/s", tps, plain)

_RAM_IS_ASSUMED = "of host RAM, which is assumed."
_OVERFLOW = "overflow: it is placed past the memory. Its speeds are what it would reach if it fitted."


def rounded(number: float | None, digits: int = 4) -> float | None:
    return None if number is None else float(f"{number:.{digits}g}")


def estimate_data(name: str, unit: str, estimate: Estimate | None) -> dict[str, Datum]:
    ends = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return {f"{name}{end}_{unit}": rounded(n) for end, n in zip(("", "_low", "_high"), ends, strict=True)}


def named(heading: str, text: str, header: str, spare: int = 0, link: str | None = None) -> Cell:
    return Cell(heading, text, {header: text}, is_figure=False, spare=spare, link=link)


def decode_cells(prediction: Prediction | None, marginal: Collection[str] = ()) -> list[Cell]:
    decode, is_marginal = prediction.decode_tps if prediction else None, "min_decode_tps" in marginal
    return [
        Cell(
            "Decode",
            speed(decode) + "?" * is_marginal,
            estimate_data("decode", "tps", decode),
            "tok/s",
            legend=MARGINAL * is_marginal,
        ),
        Cell("Range", span(decode), legend=LEGEND),
    ]


def total_cell(prediction: Prediction | None, is_shown: bool) -> Cell:
    """The whole batch's speed."""
    total = prediction.decode_total_tps if prediction else None
    return Cell("In all", speed(total) * is_shown, estimate_data("decode_total", "tps", total), "tok/s")


def prefill_cell(
    prediction: Prediction | None, marginal: Collection[str] = (), is_shown: bool = True, spare: int = 2
) -> Cell:
    prefill, is_marginal = prediction.prefill_tps if prediction else None, "min_prefill_tps" in marginal
    text = (speed(prefill) + "?" * is_marginal) * is_shown
    data = estimate_data("prefill", "tps", prefill)
    return Cell("Prefill", text, data, "tok/s", spare=spare, legend=MARGINAL * is_marginal)


def is_batched(predictions: Sequence[Prediction | None]) -> bool:
    return any(each and each.resolved.batch > 1 for each in predictions)


def cold_start_cell(prediction: Prediction | None, has_queue: bool) -> Cell:
    wait = prediction.cold_ttft_ms if prediction else None
    legend = "Cold start is the wait for the first token from an empty cache."
    name = "cold_ttft_without_queueing" if has_queue else "cold_ttft"
    return Cell(
        "Cold start",
        duration(wait.value if wait else None),
        estimate_data(name, "ms", wait),
        legend=f"{legend} {NO_QUEUEING}" if has_queue else legend,
    )


def turn_cell(turn_s: Estimate | None, is_shown: bool, has_queue: bool) -> Cell:
    legend = "Turn is the wait for a whole reply." + f" {NO_QUEUEING}" * has_queue
    text = duration(turn_s.value * 1e3) if turn_s and is_shown else ""
    name = "turn_without_queueing" if has_queue else "turn"
    return Cell("Turn", text, estimate_data(name, "s", turn_s), legend=legend)


def settings(tuned: Sequence[str], engine: str) -> list[str]:
    """The tuned changes but the choice of engine, for where that is named anyway."""
    return [change for change in tuned if not (engine and change.startswith(engine))]


def engine_cell(engine: str, backend: str, tuned: Sequence[str], quant: str = "") -> Cell:
    """A terminal has room only for llama.cpp's backend, or another engine's name."""
    text = ", ".join(
        filter(None, [" on ".join(filter(None, [engine, backend])), quant, *settings(tuned, engine)])
    )
    brief = backend if engine == "llama.cpp" else engine
    return Cell("Runs on", text, {"tuned": "; ".join(tuned)}, is_figure=False, spare=1, brief=brief)


def ram_cell(host_ram_gb: int | None) -> Cell:
    legend = "RAM: the GB of host RAM that it needs, to hold part of the model."
    return Cell("RAM", f"{host_ram_gb or ''}", {"host_ram_gb": host_ram_gb}, "GB", legend=legend)


def fit_words(prediction: Prediction | None, host_ram_gb: int | None) -> str:
    if not prediction:
        return "not answered"
    if prediction.fit.reason:
        return "cannot run"
    verdict = prediction.fit.verdict
    return f"{host_ram_gb} GB RAM" if host_ram_gb and verdict != "overflow" else verdict


def memory_cells(prediction: Prediction | None, host_ram_gb: int | None) -> list[Cell]:
    fit = prediction.fit if prediction and not prediction.fit.reason else None
    words = fit_words(prediction, host_ram_gb)
    legend = "RAM: part of the model stays in that much host RAM." if host_ram_gb else ""
    return [
        Cell(
            "GiB",
            f"{fit.required_gib:,.1f}" if fit else "-",
            {"memory_gib": rounded(fit.required_gib) if fit else None},
            spare=3,
        ),
        Cell(
            "Fit",
            words,
            {"fit": fit.verdict if fit else words, "host_ram_gb": host_ram_gb},
            is_figure=False,
            legend=_OVERFLOW if words == "overflow" else legend,
        ),
    ]


def setup_cell(prediction: Prediction | None, without: str = "") -> Cell:
    """What the figures are for, so that a row of CSV stands alone."""
    resolved = prediction.resolved if prediction else None
    data: dict[str, Datum] = {
        "model": model_name(resolved) if resolved else None,
        "machine": machine(resolved) if resolved else None,
        **{
            name: getattr(resolved, name) if resolved else None
            for name in ("quant", "engine", "backend", "kv_type")
        },
        "context_tokens": resolved.context if resolved else None,
        "depth_tokens": resolved.depth if resolved else None,
        **{
            name: getattr(resolved, name) if resolved else None
            for name in ("prompt_tokens", "output_tokens", "batch")
        },
        "evidence": prediction.evidence.level if prediction else None,
    }
    return Cell(data={name: datum for name, datum in data.items() if name != without})


def machine(resolved: Resolved) -> str:
    return resolved.machine or resolved.device_name


def floor_rule(floor_tps: float | None) -> Rule | None:
    return Rule(floor_tps, f"Wanted: {plain(floor_tps)} tok/s") if floor_tps else None


def warnings_of(prediction: Prediction, host_ram_gb: int | None = None) -> list[str]:
    """A row that shows its `host_ram_gb` has no need of the warning that RAM is assumed."""
    lines = dict.fromkeys(filter(None, [prediction.fit.reason, *prediction.warnings]))
    return [line for line in lines if not (host_ram_gb and line.endswith(_RAM_IS_ASSUMED))]


def shared_warnings(predictions: Sequence[Prediction]) -> list[str]:
    """Those that hold for every one of them."""
    first = predictions[0].warnings if predictions else []
    return [line for line in first if all(line in other.warnings for other in predictions)]
