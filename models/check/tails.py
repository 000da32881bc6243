"""How far from its prediction an honest run may fall, and where among like machines a speed stands."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.speed.intervals import LEVELS

_LOW, _HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


class _Limit(NamedTuple):
    """A tail ends at the further of `ratio` times the prediction and `margin` times past the interval."""

    ratio: float
    margin: float


# A leaderboard ranks by decode and is harmed by fast claims, so that tail is short. Calibrated quantiles
# would make it long, since the corpus's far tails are themselves runs that went wrong unnoticed. These were
# chosen on held-out contributors, to catch the most doubled speeds for a given share of honest runs flagged.
_DECODE_LIMITS = {
    "local": (_Limit(0.3, 2.25), _Limit(1.4, 1.05)),
    "offload": (_Limit(0.3, 2.0), _Limit(1.5, 1.1)),
    "cpu": (_Limit(0.22, 2.5), _Limit(1.6, 1.25)),
    "serving": (_Limit(0.2, 4.0), _Limit(1.6, 1.12)),
}
# Elsewhere the tails end at these calibrated levels. Honest prefill strays far, with build flags and drivers.
_LEVELS = {"decode": (0.02, 0.98), "prefill": (0.005, 0.995)}
_LEAST_RATIOS = {"decode": (0.3, 1.5), "prefill": (0.2, 3.5)}


class Ratios(NamedTuple):
    """Measured over predicted speed: the ends of the accepted range, and the value at each of `LEVELS`."""

    slowest: float
    fastest: float
    quantiles: tuple[float, ...]

    @property
    def low(self) -> float:
        return self.quantiles[_LOW]

    @property
    def high(self) -> float:
        return self.quantiles[_HIGH]


def ratios_of(predictor: Predictor, estimate: Estimate, phase: str) -> Ratios:
    quantiles, setup = tuple(predictor.quantile_ratios(estimate, phase, LEVELS)), estimate.case.setup
    # The limits rest on plain decode, and few contributors measured a local engine's batches.
    is_plain = not setup.speculative and (setup.work.batch == 1 or setup.engine.rules.interleaves)
    if phase == "decode" and is_plain and estimate.case.regime in _DECODE_LIMITS:
        slow, fast = _DECODE_LIMITS[estimate.case.regime]
        slowest, fastest = quantiles[_LOW] / slow.margin, quantiles[_HIGH] * fast.margin
        return Ratios(min(slowest, slow.ratio), max(fastest, fast.ratio), quantiles)
    slowest, fastest = (quantiles[LEVELS.index(level)] for level in _LEVELS[phase])
    least, most = _LEAST_RATIOS[phase]
    return Ratios(min(slowest, least), max(fastest, most), quantiles)


def blended(decode: Ratios, prefill: Ratios, prompt_share: float) -> Ratios:
    """For a rate over a time of which `prompt_share` is spent on prompts."""

    def mean(of_decode: float, of_prefill: float) -> float:
        return 1 / ((1 - prompt_share) / of_decode + prompt_share / of_prefill)

    ends = mean(decode.slowest, prefill.slowest), mean(decode.fastest, prefill.fastest)
    return Ratios(*ends, tuple(map(mean, decode.quantiles, prefill.quantiles)))


# Between calibrated levels, errors are taken to follow Student's t with two degrees of freedom.
_SCORES = [(2 * p - 1) / math.sqrt(2 * p * (1 - p)) for p in (*LEVELS[:_HIGH], 0.5, *LEVELS[_HIGH:])]


def share_below(quantiles: Sequence[float], ratio: float) -> float:
    """The inverse of `Ratios.quantiles`, from 0 to 1. The prediction is the median."""
    knots = [math.log(each) for each in (*quantiles[:_HIGH], 1.0, *quantiles[_HIGH:])]
    error = math.log(ratio)
    after = bisect(knots, error)
    if 0 < after < len(knots):
        along = (error - knots[after - 1]) / (knots[after] - knots[after - 1])
        score = _SCORES[after - 1] + along * (_SCORES[after] - _SCORES[after - 1])
    else:
        end = -1 if after else 0
        score = _SCORES[end] * error / knots[end]
    return 0.5 + score / (2 * math.hypot(math.sqrt(2), score))
