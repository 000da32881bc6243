"""How often the checker flags honest runs, and whether it finds faults planted in them.

Planted figures only test the checker. They never enter a fit or a score of the predictor.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tokcast.models.check import FLAGGED, CheckRequest, CheckResult, check_many
from tokcast.models.check.figures import DECODE, MEMORY, OUTPUT_RATES, PREFILL, RATES, TTFT, Figures
from tokcast.models.predictor import Predictor
from tokcast.models.request import Measured, Request
from tokcast.models.resolve.draft import is_speculative
from tokcast.training.data.dataset import Row
from tokcast.training.data.folds import machine_of
from tokcast.training.evaluation.bootstrap import Resamples, mean, published

FAST, SLOW = 2.5, 1 / 5
_CAUSES_READ = 2
_CHUNK = 1000
_GPU_FIELDS = ("device", "device_count", "device_memory_gb", "backend", "split")
_HOST_FIELDS = ("cpu", "threads", "ram", "ram_gb", "ram_bandwidth_gbs", "bandwidth_gbs", "gpu_layers")

_UNIT_SLIPS: tuple[tuple[tuple[str, ...], Callable[[float], float]], ...] = (
    (OUTPUT_RATES, lambda tps: 1e3 / tps),  # milliseconds per token
    (OUTPUT_RATES, lambda tps: tps * 60),  # tokens per minute
    (RATES, lambda tps: tps * 1e3),
    (RATES, lambda tps: tps / 1e3),
    ((TTFT,), lambda ms: ms / 1e3),
    ((MEMORY,), lambda gib: gib * 1024),
)


class _Trial(NamedTuple):
    """`kind` is "honest", "fast", "slow" or the code of the cause that was planted."""

    kind: str
    setup: Request
    figures: Figures


class Outcome(NamedTuple):
    figure: str
    machine: tuple[str, str]  # that really ran it
    happened: bool


def _is_sound(row: Row) -> bool:
    """Runs past the ceiling stay in: leaving them out would hide the checker's false accusations."""
    measurement = row.measurement
    return (
        row.case is not None
        and row.case.setup.engine.rules.regime == "local"
        and row.excluded in (None, "past the ceiling")
        and not {"suspect", "saturated"} & set(measurement.flags)
        and not is_speculative(measurement.setup)
    )


def _on_cpu(row: Row) -> bool:
    return row.case is not None and row.case.setup.backend == "cpu"


def _figures(row: Row) -> Figures:
    return row.measurement.measured.stated()


def _changed(figures: Figures, names: Sequence[str], change: Callable[[float], float]) -> Figures:
    return {name: change(figure) if name in names else figure for name, figure in figures.items()}


def _misreported(row: Row, dice: random.Random) -> Iterator[_Trial]:
    setup, figures = row.measurement.setup, _figures(row)
    if not figures.keys().isdisjoint(OUTPUT_RATES):
        # Every output rate moves together, so that no contradiction gives the fault away.
        yield _Trial("fast", setup, _changed(figures, OUTPUT_RATES, lambda tps: tps * FAST))
        yield _Trial("slow", setup, _changed(figures, OUTPUT_RATES, lambda tps: tps * SLOW))
    if slips := [slip for slip in _UNIT_SLIPS if not figures.keys().isdisjoint(slip[0])]:
        yield _Trial("unit_error", setup, _changed(figures, *dice.choice(slips)))
    if DECODE not in figures:
        return
    rest = {name: figure for name, figure in figures.items() if name not in OUTPUT_RATES}
    if PREFILL in figures:
        yield _Trial("swapped_metrics", setup, rest | {DECODE: figures[PREFILL], PREFILL: figures[DECODE]})
    if setup.batch and setup.batch > 1:
        as_total = rest | {DECODE: figures[DECODE] * setup.batch}
        yield _Trial("batch_total", setup, as_total)
        yield _Trial("batch_total", setup.replace(batch=None), as_total)


def _fallbacks(
    honest: Sequence[Row], cpu_rows: Sequence[Row], dice: random.Random
) -> Iterator[tuple[Row, _Trial]]:
    """Each real CPU run, claimed for a GPU that someone ran the same model and quant on."""

    def key(row: Row) -> tuple[str, str] | None:
        return (row.case.traits.model, row.case.traits.quant) if row.case else None

    gpus = defaultdict(list)
    for row in honest:
        if row.case and row.case.setup.rig.lead.kind == "discrete" and not row.case.traits.offload:
            gpus[key(row)].append(row.measurement.setup)
    for row in cpu_rows:
        if key(row) in gpus and DECODE in _figures(row):
            gpu, ran = dice.choice(gpus[key(row)]), row.measurement.setup
            rig: dict[str, Any] = {name: getattr(gpu, name) for name in _GPU_FIELDS}
            figures = {name: figure for name, figure in _figures(row).items() if name != MEMORY}
            yield row, _Trial("cpu_fallback", ran.replace(**rig, **dict.fromkeys(_HOST_FIELDS)), figures)


def _trials(rows: Sequence[Row]) -> list[tuple[Row, _Trial]]:
    dice = random.Random(0)
    sound = [row for row in rows if _is_sound(row)]
    honest = [row for row in sound if not _on_cpu(row)]
    trials = [(row, _Trial("honest", row.measurement.setup, _figures(row))) for row in honest]
    trials += [(row, trial) for row in honest for trial in _misreported(row, dice)]
    return trials + list(_fallbacks(honest, [row for row in sound if _on_cpu(row)], dice))


def _outcomes(kind: str, result: object) -> dict[str, bool]:
    verdict = result.verdict if isinstance(result, CheckResult) else None
    if kind == "honest":
        return {"honest_flagged": verdict in FLAGGED, "honest_impossible": verdict == "impossible"}
    if kind in ("fast", "slow"):
        return {f"{kind}_flagged": verdict in FLAGGED}
    causes = result.causes[:_CAUSES_READ] if isinstance(result, CheckResult) else []
    return {f"cause_{kind}": any(cause.code == kind for cause in causes)}


def _request(trial: _Trial) -> CheckRequest:
    # Not validated, since a planted figure may be past the limits of a real one.
    return CheckRequest.model_construct(**vars(trial.setup), measured=Measured().replace(**trial.figures))


def check_outcomes(predictor: Predictor, rows: Sequence[Row]) -> Iterator[Outcome]:
    """What the checker made of one fold's held-out rows, and of faults planted in them."""
    trials = _trials(rows)
    for start in range(0, len(trials), _CHUNK):
        chunk = trials[start : start + _CHUNK]
        results = check_many(predictor, [_request(trial) for _, trial in chunk])
        for (row, trial), result in zip(chunk, results, strict=True):
            for figure, happened in _outcomes(trial.kind, result).items():
                yield Outcome(figure, machine_of(row), happened)


def summarise_outcomes(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    """Each figure's share by row and by machine, with its counts and confidence intervals."""
    summary = {}
    for figure in sorted({outcome.figure for outcome in outcomes}):
        _, machines, happened = zip(*(each for each in outcomes if each.figure == figure), strict=True)
        resamples = Resamples(contributor for contributor, _ in machines)
        shares = {
            "share": mean(happened, resamples.by_row(machines)),
            "weighted_share": mean(happened, resamples.by_machine(machines)),
        }
        summary[figure] = published([shares | {"rows": len(machines), "machines": len(set(machines))}])
    return summary


def tally_checks(predictor: Predictor, rows: Sequence[Row]) -> Counter[str]:
    """Counts for one fold's held-out rows. Add the folds' counts, then call `summarise_checks`."""
    tally: Counter[str] = Counter()
    for figure, _, happened in check_outcomes(predictor, rows):
        tally[f"{figure} rows"] += 1
        tally[f"{figure} hits"] += happened
    return tally


def summarise_checks(total: Counter[str]) -> dict[str, dict[str, float]]:
    """Each figure's `share` of its `rows`. One that had no rows is left out."""
    counts = {key.removesuffix(" rows"): count for key, count in total.items() if key.endswith(" rows")}
    return {
        figure: {"share": total[f"{figure} hits"] / rows, "rows": rows}
        for figure, rows in sorted(counts.items())
        if rows
    }
