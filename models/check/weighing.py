"""Whether one explanation accounts for a run's odd figures, and how well."""

import math
from typing import NamedTuple

from tokcast.models.check.bands import IMPOSSIBLE_COST, ODD_COST, Band, Expected
from tokcast.models.check.consistency import contradictions
from tokcast.models.check.explanation import Explanation
from tokcast.models.check.figures import MEMORY, OUTPUT_RATES, Figures, as_speed
from tokcast.models.check.run import Run
from tokcast.models.check.verdict import FLAGGED, CheckResult

_LEAST_GAIN = math.log(1.5)  # a cause makes the figures at least this much likelier
_LEAST_OF_GAP = 0.25  # a cause moves the prediction at least this much of the way to the figure
_INTERVAL_SLACK = 1.25


class Inquiry(NamedTuple):
    """A run with odd figures. `basis` is the reading of its request that fits them best."""

    run: Run
    result: CheckResult
    odd: list[str]
    basis: Expected | None
    explanations: list[Explanation]


class Weighed(NamedTuple):
    log_weight: float
    explanation: Explanation
    expected: Expected
    figures: Figures
    settled: list[str]  # the odd figures that it accounts for


def _cost(expected: Expected, figures: Figures) -> float:
    clashes = contradictions(expected.estimate.case.setup, figures)
    return expected.total_cost(figures) + ODD_COST * len(clashes)


def weigh(inquiry: Inquiry, explanation: Explanation, expected: Expected, figures: Figures) -> Weighed | None:
    """`expected` and `figures` are as the explanation has them. None if it does not account for the run."""
    cost = _cost(expected, figures)
    base_cost = _cost(inquiry.basis, inquiry.run.figures) if inquiry.basis else math.inf
    if cost > base_cost - _LEAST_GAIN * (inquiry.result.verdict in FLAGGED):
        return None
    for name in figures.keys() & (explanation.corrected or {}).keys():
        is_predicted = name == MEMORY or name in expected.bands
        if not (is_predicted and expected.admits(name, figures[name], explanation.slack)):
            return None
    settled = [name for name in inquiry.odd if _settles(inquiry.basis, explanation, expected, figures, name)]
    if not settled or (inquiry.basis is None and cost > IMPOSSIBLE_COST):
        return None
    if inquiry.basis and any(
        _spoils(inquiry.basis, expected, name, figures[name]) for name in figures.keys() - inquiry.odd
    ):
        return None
    may_have_spilled = inquiry.basis is None and inquiry.result.verdict == "suspicious"
    if may_have_spilled and any(name in OUTPUT_RATES and name not in settled for name in inquiry.odd):
        return None  # the spill accounts for the slow output, and this does not
    return Weighed(math.log(explanation.prior) - cost, explanation, expected, figures, settled)


def _spoils(basis: Expected, expected: Expected, name: str, figure: float) -> bool:
    """Whether a speed that was as predicted is now much too high."""
    if name not in basis.bands or name not in expected.bands or not basis.expects(name, figure):
        return False
    return as_speed(name, figure) > expected.bands[name].high * _INTERVAL_SLACK


def _settles(
    basis: Expected | None, explanation: Explanation, expected: Expected, figures: Figures, name: str
) -> bool:
    if name in (explanation.corrected or ()):
        return True
    figure, is_other_setup = figures[name], explanation.changes or explanation.slowdown
    if not is_other_setup or not expected.admits(name, figure, explanation.slack):
        return False
    if basis and expected.cost(name, figure) >= basis.cost(name, figure):
        return False
    band, before = expected.bands.get(name), basis.bands.get(name) if basis else None
    return band is None or _comes_near(band, before, as_speed(name, figure))


def _comes_near(band: Band, before: Band | None, speed: float) -> bool:
    """A slow tail is long enough to fit anything, so a slow figure has to be near the interval itself."""
    gap = math.log(speed / before.value) if before else 0.0
    if before and gap and math.log(band.value / before.value) / gap < _LEAST_OF_GAP:
        return False
    return band.low / _INTERVAL_SLACK <= speed and (gap > 0 or speed <= band.high * _INTERVAL_SLACK)
