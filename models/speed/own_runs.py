"""Conditions predictions on a machine's own runs: a Gaussian process over effects on the log factors."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokcast.models.answer import Speed
from tokcast.models.artifact import Artifact
from tokcast.models.speed.bounds import Speeds
from tokcast.models.speed.cases import Case
from tokcast.models.speed.own_runs_mixture import predictive, weigh
from tokcast.models.speed.own_runs_prior import (
    INFORMED_BY,
    USUAL_REACH,
    Prior,
    prior_of,
    reach_name,
    side_codes,
    side_of,
)
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.timed import DECODE, PREFILL, log_seconds
from tokcast.models.speed.timing import Adjustment, factors_of
from tokcast.models.units import Array

_NUDGE = 1e-3
_MOST_LINEARISATIONS = 4
_LINEAR_STEP = 0.15  # within this of where it was linearised, the roofline is as good as linear
_REPEATS_AGREE = 0.15  # in log time
_LARGEST_EFFECT = 3.0  # on a factor's logarithm
# The calibrated width has this share of the say once the runs have narrowed the posterior by that much.
_CALIBRATED_SHARE, _TELLING_NARROWING = 0.65, 0.25


class Timed(NamedTuple):
    """One figure of an own run. For a prompt, `case` is the one that times it."""

    case: Case
    kind: int
    log_seconds: float


def linearise(
    prior: Prior, cases: Sequence[Case], kinds: Sequence[int], factors: Array
) -> tuple[Array, Array]:
    """Each case's log seconds, and its loading on each component."""
    nudged = np.exp(_NUDGE * prior.directions[side_codes(cases)]) * factors[:, None, :]
    trials = np.concatenate([factors[:, None, :], nudged], axis=1)
    quantities, logs = np.array([case.quantities for case in cases], dtype=float), np.empty(trials.shape[:2])
    for kind in set(kinds):
        chosen = np.equal(kinds, kind)
        q = Quantities._make(np.repeat(quantities[chosen], trials.shape[1], axis=0).T.copy())
        f = Factors._make(trials[chosen].reshape(-1, trials.shape[2]).T.copy())
        logs[chosen] = log_seconds(kind, q, f).reshape(-1, trials.shape[1])
    return logs[:, 0], prior.loadings(cases, kinds, (logs[:, 1:] - logs[:, :1]) / _NUDGE)


class _Process:
    """The posterior for one phase, from the runs that may inform one kind of question."""

    def __init__(self, prior: Prior, variances: Array, runs: Sequence[Timed], factors: Array) -> None:
        self.prior, self._variances = prior, variances
        cases, kinds, measured = zip(*runs, strict=True)
        self._codes: dict[object, int] = {}
        self._keys = prior.keys(cases, self._codes)
        shared = prior.sharing(self._keys)
        values = np.zeros((len(runs), len(variances)))  # of each component, for each run
        for _ in range(_MOST_LINEARISATIONS):
            moved = factors * _multipliers(prior, cases, values)
            predicted, self._loadings = linearise(prior, cases, kinds, moved)
            residuals = np.array(measured) - predicted + (self._loadings * values).sum(axis=1)
            parts = (shared * self._loadings[:, None] * self._loadings * variances) @ prior.parts
            self._mixture = mixture = weigh(parts, residuals)
            pulls = mixture.pulls.T @ (mixture.weights[:, None] * mixture.squared_scales) @ prior.parts.T
            self._pulls = pulls * self._loadings * variances
            earlier, values = values, (shared * self._pulls).sum(axis=1) * ~prior.is_noise
            if np.abs(values - earlier).max() < _LINEAR_STEP:
                break

    def apply(self, cases: Sequence[Case], kind: int, factors: Array) -> tuple[Array, Array, Array]:
        """Each case's multipliers, and its width, and that over its width without the runs."""
        prior = self.prior
        shared = (prior.keys(cases, dict(self._codes))[:, None] == self._keys) & ~prior.is_noise
        multipliers = _multipliers(prior, cases, (shared * self._pulls).sum(axis=1))
        _, loadings = linearise(prior, cases, [kind] * len(cases), factors * multipliers)
        covariances = (shared * loadings[:, None] * self._loadings * self._variances) @ prior.parts
        found = predictive(self._mixture, loadings**2 * self._variances @ prior.parts, covariances)
        return multipliers, found.widths, found.ratios


def _multipliers(prior: Prior, cases: Sequence[Case], values: Array) -> Array:
    bounded: Array = np.exp(prior.log_multipliers(cases, values.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)))
    return bounded


def _merged(runs: Sequence[Timed]) -> list[Timed]:
    """Repeats of one set-up share all that makes it differ from the prediction, so they count once.

    Repeats that disagree count as their two quartiles, which keeps the disagreement.
    """
    repeats = defaultdict(list)
    for run in runs:
        repeats[run.kind, run.case.traits, run.case.scales, run.case.quantities].append(run)
    merged = []
    for same in repeats.values():
        times = sorted(run.log_seconds for run in same)
        quarter = (len(times) + 1) // 4
        low, high = times[quarter], times[-1 - quarter]
        kept = (low, high) if high - low > _REPEATS_AGREE else (statistics.median(times),)
        merged += [same[0]._replace(log_seconds=time) for time in kept]
    return merged


class Posterior:
    """What some runs say of their machine. Threads that race only repeat some work."""

    def __init__(self, artifact: Artifact, runs: Sequence[Timed], corrected: bool) -> None:
        self._artifact, self._runs, self._corrected = artifact, _merged(runs), corrected
        self._processes: dict[tuple[str, str, bool], _Process | None] = {}

    def _factors(self, cases: Sequence[Case]) -> Array:
        return np.array([factors_of(self._artifact, case, self._corrected) for case in cases])

    def _process(self, phase: str, side: str, speculative: bool) -> _Process | None:
        if (key := (phase, side, speculative)) not in self._processes:
            runs = [
                run
                for run in self._runs
                if (run.kind == PREFILL) == (phase == "prefill") and side_of(run.case) in INFORMED_BY[side]
                # The text that was drafted decides such a run's decode, and says nothing of plain decode.
                if speculative or phase == "prefill" or not run.case.setup.speculative
            ]
            process = None
            if runs:
                cases = [run.case for run in runs]
                factors = self._factors(cases)
                if phase == "decode" and (side == "serving" or any(run.kind != DECODE for run in runs)):
                    # These times include prompts.
                    factors *= self._phase("prefill", [case.prefill_case for case in cases])[0]
                prior = prior_of(phase)
                process = _Process(
                    prior, prior.variances(self._artifact.rigs.get("widths", {})), runs, factors
                )
            self._processes[key] = process
        return self._processes[key]

    def _phase(self, phase: str, cases: Sequence[Case]) -> tuple[Array, Array, Array]:
        """Each case's multipliers, its posterior width over its prior one, and its calibrated half-width."""
        multipliers, (ratios, halves) = np.ones((len(cases), len(Factors._fields))), np.ones((2, len(cases)))
        groups = defaultdict(list)
        for index, case in enumerate(cases):
            groups[side_of(case), phase == "decode" and case.setup.speculative].append(index)
        for (side, speculative), indexes in groups.items():
            if process := self._process(phase, side, speculative):
                chosen, kind = [cases[index] for index in indexes], DECODE if phase == "decode" else PREFILL
                multipliers[indexes], widths, ratios[indexes] = process.apply(
                    chosen, kind, self._factors(chosen)
                )
                reaches = self._artifact.rigs.get("reaches", {})
                halves[indexes] = widths * [reaches.get(reach_name(phase, c), USUAL_REACH) for c in chosen]
        return multipliers, ratios, halves

    def adjustments(self, cases: Sequence[Case], typical: Sequence[Speeds]) -> list[Adjustment]:
        """`typical` has each case's speeds without the runs."""
        decode, *of_decode = self._phase("decode", cases)
        prefill, *of_prefill = self._phase("prefill", [case.prefill_case for case in cases])
        decode_narrowings = map(_narrowing, [speeds.decode_tps for speeds in typical], *of_decode)
        prefill_narrowings = map(_narrowing, [speeds.prefill_tps for speeds in typical], *of_prefill)
        adjustments = map(Adjustment, (decode * prefill).tolist(), decode_narrowings, prefill_narrowings)
        return list(map(self._with_drift, cases, adjustments))

    def _with_drift(self, case: Case, adjustment: Adjustment) -> Adjustment:
        """The runs cannot narrow the part of the doubt that comes of software later than theirs."""
        artifact, setup = self._artifact, case.setup
        dates = [run.case.setup.software_date or artifact.newest_software for run in self._runs]
        if not dates or not setup.software_date or setup.software_date <= max(dates):
            return adjustment
        now, then = (
            artifact.intervals.spreads(each, case.traits, case.quantities, case.scales)
            for each in (setup, replace(setup, software_date=max(dates)))
        )
        decode, prefill = (
            math.sqrt(1 + (narrowing**2 - 1) * (earlier / later) ** 2)
            for narrowing, earlier, later in zip(adjustment[1:], then, now, strict=True)
        )
        return Adjustment(adjustment.multipliers, decode, prefill)


def _narrowing(typical: Speed | None, ratio: float, half_width: float) -> float:
    """From the typical interval scaled by `ratio`, toward the calibrated one as the runs explain more.

    The typical interval keeps a say, because only it knows how well this model has been measured.
    """
    if typical is None or ratio >= 1 or not typical.low < typical.value < typical.high:
        return float(ratio)
    # A skewed interval misses mostly on its short side, so that side counts for more.
    sides = math.log(typical.value / typical.low), math.log(typical.high / typical.value)
    calibrated = half_width / statistics.harmonic_mean(sides)
    trust = _CALIBRATED_SHARE * min((1 - ratio) / _TELLING_NARROWING, 1)
    return float(min(ratio ** (1 - trust) * calibrated**trust, math.sqrt(math.sqrt(ratio))))


def condition(artifact: Artifact, runs: Sequence[Timed], corrected: bool = True) -> Posterior:
    return Posterior(artifact, runs, corrected)
