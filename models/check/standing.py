"""Is this speed normal? Where a run stands among like machines, as a percentile and in plain words."""

from typing import NamedTuple

from tokcast.models.check.allowances import may_be_another
from tokcast.models.check.bands import SHORT_PROMPT_TOKENS, Band
from tokcast.models.check.figures import (
    DECODE,
    END_TO_END,
    LABELS,
    PREFILL,
    TOTAL,
    TTFT,
    amount,
    as_speed,
    sentence,
)
from tokcast.models.check.numa import placed_tps
from tokcast.models.check.run import Reading, Run
from tokcast.models.check.verdict import Metric, Pace

# Measured over predicted speed. Past the first of each pair a run is slow or fast however wide its interval
# is, and past the second if it is also outside that interval.
_SLOW_RATIOS, _FAST_RATIOS = (0.6, 0.85), (1.5, 1.15)
_LOWER_QUARTILE = 25


class Standing(NamedTuple):
    name: str
    pace: Pace
    text: str


def _compared_by(run: Run, name: str) -> Reading:
    """A known fault excuses a speed, and does not make it normal."""
    reading = run.accepting(name)
    return reading if reading and not (reading.allowance and reading.allowance.slowdown) else run.first(name)


def percentile(run: Run, name: str) -> float | None:
    """None for a wait whose prompt is unknown, or that may hold queueing."""
    setup = run.estimate.case.setup
    if name == TTFT and (not setup.request.prompt_tokens or setup.work.batch > 1):
        return None
    among = run.typical if run.typical and name in run.typical.bands else _compared_by(run, name).expected
    return among.bands[name].percentile(as_speed(name, run.figures[name]))


def _is_comparable(run: Run, name: str) -> bool:
    """Whether the figure says how fast the machine is, and not how long an unstated prompt was."""
    setup = run.estimate.case.setup
    request, is_alone = setup.request, setup.work.batch == 1
    if name == END_TO_END or (name == TOTAL and setup.engine.rules.interleaves):
        return request.prompt_tokens is not None and request.output_tokens is not None
    if name == PREFILL:
        return is_alone and (request.prompt_tokens or 0) >= SHORT_PROMPT_TOKENS
    return name in (DECODE, TOTAL)


def _pace(band: Band, tps: float) -> Pace:
    ratio = tps / band.value
    if ratio <= _SLOW_RATIOS[tps < band.low]:
        return "slow"
    return "fast" if ratio >= _FAST_RATIOS[tps > band.high] else "normal"


def _adjective(pace: Pace, band: Band, tps: float, is_flagged: bool) -> str:
    if pace == "normal":
        is_behind = tps < _SLOW_RATIOS[1] * band.value and band.percentile(tps) <= _LOWER_QUARTILE
        return "on the slow side of normal" if is_behind else "normal"
    if is_flagged:
        return "far too slow" if pace == "slow" else "suspiciously fast"
    return f"probably {pace}" if band.low <= tps <= band.high else pace


def _among(share: float, pace: Pace) -> str:
    if not 1 <= share <= 99:
        return f"nearly all machines like it are {'faster' if share < 1 else 'slower'}"
    if pace == "slow":
        return f"about {100 - share:.0f} in 100 machines like it are faster"
    return f"it beats about {share:.0f} in 100 machines like it"


def _usual(run: Run, name: str, reading: Reading, pace: Pace) -> str:
    setup, usual = reading.expected.estimate.case.setup, amount(name, reading.expected.bands[name].value)
    if run.typical:
        return f"the {usual} that this machine's own runs give"
    if reading.allowance:
        return f"the usual {usual}, allowing for {reading.allowance.reason}"
    return f"the usual {usual}" + f" of the {setup.rig.name}" * (pace != "normal" and may_be_another(setup))


def _standing(run: Run, name: str, metric: Metric) -> Standing:
    assert metric.percentile is not None
    reading, tps = _compared_by(run, name), metric.measured
    band = reading.expected.bands[name]
    pace = _pace(band, tps)
    if name == DECODE and pace != "slow" and (best_tps := placed_tps(run.readings[0].expected, run.figures)):
        text = (
            f"Decode is slow for several sockets: {amount(name, tps)} is about what they usually give, which "
            "is little more than one does. With each socket reading its own memory (NUMA), it can reach "
            f"about {amount(name, best_tps)}."
        )
        return Standing(name, "slow", text)
    adjective = _adjective(pace, band, tps, metric.verdict == "suspicious")
    comparison = f"{amount(name, tps)} against {_usual(run, name, reading, pace)}"
    return Standing(
        name,
        pace,
        sentence(f"{LABELS[name]} is {adjective}: {comparison}, and {_among(metric.percentile, pace)}"),
    )


def standings(run: Run, metrics: dict[str, Metric]) -> list[Standing]:
    """Of one output rate and of prefill, a slow one first. Figures that cannot all be true have none."""
    if run.contradictions or any(metric.verdict == "impossible" for metric in metrics.values()):
        return []
    known = [name for name, metric in metrics.items() if metric.percentile is not None]
    names = [name for name in known if _is_comparable(run, name)]
    chosen = [name for name in names if name != PREFILL][:1] + [PREFILL] * (PREFILL in names)
    found = [_standing(run, name, metrics[name]) for name in chosen]
    return sorted(found, key=lambda each: (metrics[each.name].verdict == "plausible", each.pace != "slow"))
