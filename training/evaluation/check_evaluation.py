"""How often the checker flags honest runs, and whether it finds faults planted in them.

Planted figures only test the checker. They never enter a fit or a score of the predictor.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from tokcast.models.check import FLAGGED, CheckRequest, CheckResult, check_many
from tokcast.models.check.figures import DECODE, MEMORY, OUTPUT_RATES, PREFILL, RATES, TTFT, Figures
from tokcast.models.check.verdict import CauseCode
from tokcast.models.predictor import Predictor
from tokcast.models.request import Measured, Request
from tokcast.models.resolve.draft import is_speculative
from tokcast.training.data.dataset import Row
from tokcast.training.data.folds import machine_of
from tokcast.training.evaluation.bootstrap import Resamples, mean, published

FAST, SLOW = 2.5, 1 / 5
_CAUSES, _CAUSES_READ = get_args(CauseCode), 2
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
    """`kind` says what was done to the figures, or is the code of the cause that was planted."""

    kind: str
    setup: Request
    figures: Figures


class Outcome(NamedTuple):
    figure: str
    machine: tuple[str, str]  # that really ran it
    happened: bool


def _kind(row: Row) -> str | None:
    """local, serving or cpu. Runs past the ceiling stay in: leaving them out would hide false accusations."""
    measurement = row.measurement
    if (
        row.case is None
        or row.excluded not in (None, "past the ceiling")
        or is_speculative(measurement.setup)
    ):
        return None
    if {"suspect", "saturated"} & set(measurement.flags):
        return None
    if row.case.setup.backend == "cpu":
        return "cpu"
    regime = row.case.setup.engine.rules.regime
    return regime if regime in ("local", "serving") else None


def _figures(row: Row) -> Figures:
    return row.measurement.measured.stated()


def _changed(figures: Figures, names: Sequence[str], change: Callable[[float], float]) -> Figures:
    return {name: change(figure) if name in names else figure for name, figure in figures.items()}


def _misreported(row: Row, dice: random.Random) -> Iterator[_Trial]:
    setup, figures = row.measurement.setup, _figures(row)
    if not figures.keys().isdisjoint(OUTPUT_RATES):
        # Every output rate moves together, so that no contradiction gives the fault away.
        yield _Trial("fast", setup, _changed(figures, OUTPUT_RATES, lambda tps: tps * FAST))
        yield _Trial("halved", setup, _changed(figures, OUTPUT_RATES, lambda tps: tps / 2))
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


def _doubling(row: Row, prefix: str) -> Iterator[_Trial]:
    setup, figures = row.measurement.setup, _figures(row)
    yield _Trial(f"{prefix}honest", setup, figures)
    if not figures.keys().isdisjoint(OUTPUT_RATES):
        yield _Trial(f"{prefix}doubled", setup, _changed(figures, OUTPUT_RATES, lambda tps: tps * 2))
    if DECODE in figures and len(figures.keys() & OUTPUT_RATES) > 1 and prefix == "serving_":
        yield _Trial(f"{prefix}doubled_alone", setup, _changed(figures, [DECODE], lambda tps: tps * 2))


def _trials(rows: Sequence[Row]) -> list[tuple[Row, _Trial]]:
    dice = random.Random(0)
    local, serving, on_cpu = (
        [row for row in rows if _kind(row) == kind] for kind in ("local", "serving", "cpu")
    )
    # A slice of a processor is no machine, but it shows what a fallback to the CPU looks like.
    whole_cpus = [row for row in on_cpu if "vm_slice" not in row.measurement.flags]
    kinds = (("", local), ("serving_", serving), ("cpu_", whole_cpus))
    trials = [(row, trial) for prefix, some in kinds for row in some for trial in _doubling(row, prefix)]
    trials += [(row, trial) for row in local for trial in _misreported(row, dice)]
    return trials + list(_fallbacks(local, on_cpu, dice))


def _outcomes(kind: str, result: object) -> dict[str, bool]:
    checked = result if isinstance(result, CheckResult) else CheckResult("unverifiable", "", [], {}, None)
    if kind in _CAUSES:
        return {f"cause_{kind}": any(cause.code == kind for cause in checked.causes[:_CAUSES_READ])}
    if kind == "halved":
        return {"halved_slow": checked.pace == "slow"}
    outcomes = {f"{kind}_flagged": checked.verdict in FLAGGED}
    if kind == "honest":
        outcomes |= {
            "honest_impossible": checked.verdict == "impossible",
            "honest_reserved": bool(checked.reservations),
            "honest_slow": checked.pace == "slow",
        }
    return outcomes


def _request(trial: _Trial) -> CheckRequest:
    # Not validated, since a planted figure may be past the limits of a real one.
    return CheckRequest.model_construct(**vars(trial.setup), measured=Measured().replace(**trial.figures))


def check_outcomes(predictor: Predictor, rows: Sequence[Row]) -> Iterator[Outcome]:
    """What the checker made of one fold's held-out rows, and of faults planted in them."""
    every = _trials(rows)
    for with_causes in (False, True):
        trials = [(row, trial) for row, trial in every if (trial.kind in _CAUSES) == with_causes]
        for start in range(0, len(trials), _CHUNK):
            chunk = trials[start : start + _CHUNK]
            results = check_many(predictor, [_request(trial) for _, trial in chunk], with_causes)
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
