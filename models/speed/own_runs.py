"""Conditions predictions on a machine's own runs: a Gaussian process over effects on the log factors."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokcast.models.artifact import Artifact
from tokcast.models.speed.cases import Case
from tokcast.models.speed.own_runs_mixture import predictive, weigh
from tokcast.models.speed.own_runs_prior import INFORMED_BY, Prior, prior_of, side_codes, side_of
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.timed import DECODE, PREFILL, log_seconds
from tokcast.models.speed.timing import Adjustment, factors_of
from tokcast.models.units import Array

_NUDGE = 1e-3
_LINEARISATIONS = 3
_LARGEST_EFFECT = 3.0  # on a factor's logarithm


class Timed(NamedTuple):
    """One figure of an own run. For a prompt, `case` is the one that times it."""

    case: Case
    kind: int
    log_seconds: float


def _linearise(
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
        self._parts = np.column_stack([prior.of_machine, ~prior.of_machine]).astype(float)
        cases, kinds, measured = zip(*runs, strict=True)
        self._codes: dict[object, int] = {}
        self._keys = prior.keys(cases, self._codes)
        shared = prior.sharing(self._keys)
        values = np.zeros((len(runs), len(variances)))  # of each component, for each run
        for _ in range(_LINEARISATIONS):
            moved = factors * _multipliers(prior, cases, values)
            predicted, self._loadings = _linearise(prior, cases, kinds, moved)
            residuals = np.array(measured) - predicted + (self._loadings * values).sum(axis=1)
            parts = (shared * self._loadings[:, None] * self._loadings * variances) @ self._parts
            self._mixture = mixture = weigh(parts[..., 0], parts[..., 1], residuals)
            pulls = mixture.pulls.T @ (mixture.weights[:, None] * mixture.squared_scales) @ self._parts.T
            self._pulls = pulls * self._loadings * variances
            values = (shared * self._pulls).sum(axis=1) * ~prior.is_noise

    def apply(self, cases: Sequence[Case], kind: int, factors: Array) -> tuple[Array, Array, Array]:
        """Each case's multipliers, and its width after and before the runs."""
        prior = self.prior
        shared = (prior.keys(cases, dict(self._codes))[:, None] == self._keys) & ~prior.is_noise
        multipliers = _multipliers(prior, cases, (shared * self._pulls).sum(axis=1))
        _, loadings = _linearise(prior, cases, [kind] * len(cases), factors * multipliers)
        covariances = (shared * loadings[:, None] * self._loadings * self._variances) @ self._parts
        found = predictive(self._mixture, loadings**2 * self._variances @ self._parts, covariances)
        return multipliers, found.widths, found.prior_widths


def _multipliers(prior: Prior, cases: Sequence[Case], values: Array) -> Array:
    bounded: Array = np.exp(prior.log_multipliers(cases, values.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)))
    return bounded


def _merged(runs: Sequence[Timed]) -> list[Timed]:
    """Repeats of one set-up share all that makes it differ from the prediction, so they count once."""
    repeats = defaultdict(list)
    for run in runs:
        repeats[run.kind, run.case.traits, run.case.scales, run.case.quantities].append(run)
    return [
        same[0]._replace(log_seconds=statistics.median(run.log_seconds for run in same))
        for same in repeats.values()
    ]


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
                if phase == "decode":  # a server's steps include others' prompts
                    factors *= self._phase("prefill", [case.prefill_case for case in cases])[0]
                prior = prior_of(phase)
                process = _Process(
                    prior, prior.variances(self._artifact.rigs.get("widths", {})), runs, factors
                )
            self._processes[key] = process
        return self._processes[key]

    def _phase(self, phase: str, cases: Sequence[Case]) -> tuple[Array, Array]:
        multipliers, narrowings = np.ones((len(cases), len(Factors._fields))), np.ones(len(cases))
        groups = defaultdict(list)
        for index, case in enumerate(cases):
            groups[side_of(case), phase == "decode" and case.setup.speculative].append(index)
        for group, indexes in groups.items():
            if process := self._process(phase, *group):
                chosen, kind = [cases[index] for index in indexes], DECODE if phase == "decode" else PREFILL
                multipliers[indexes], after, before = process.apply(chosen, kind, self._factors(chosen))
                narrowings[indexes] = after / before
        return multipliers, narrowings

    def adjustments(self, cases: Sequence[Case]) -> list[Adjustment]:
        decode, decode_narrowings = self._phase("decode", cases)
        prefill, prefill_narrowings = self._phase("prefill", [case.prefill_case for case in cases])
        columns = (decode * prefill, decode_narrowings, prefill_narrowings)
        return list(map(Adjustment, *(column.tolist() for column in columns)))


def condition(artifact: Artifact, runs: Sequence[Timed], corrected: bool = True) -> Posterior:
    return Posterior(artifact, runs, corrected)
