"""From one slice's scores to its figures. A key that begins `weighted_` is by machine, and others by row."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tokcast.training.data.dataset import Array
from tokcast.training.evaluation.bootstrap import Resamples, mean, quantile
from tokcast.training.evaluation.slices import relative_errors

if TYPE_CHECKING:
    from tokcast.training.evaluation.scoring import Score

_OUTSIDE_SHARE = 0.2  # of an 80% interval
_STAGES = ("naive", "priors", "roofline")  # each is a column of `Score`


def interval_scores(measured: Array, low: Array, high: Array) -> Array:
    """Winkler's score on log speed: the width, plus ten times any miss. A true 80% interval wins."""
    misses = np.maximum(np.log(low / measured), 0) + np.maximum(np.log(measured / high), 0)
    scores: Array = np.log(high / low) + 2 / _OUTSIDE_SHARE * misses
    return scores


class Sample:
    """Scores of one slice and one seed."""

    def __init__(self, scores: Sequence["Score"], resamples: Resamples) -> None:
        self.scores, self._resamples = scores, resamples
        self._machines = [(score.contributor, score.device) for score in scores]
        self.by_row, self.by_machine = resamples.by_row(self._machines), resamples.by_machine(self._machines)
        self.measured, self.predicted = self._speeds("measured"), self._speeds("predicted")
        self._low, self._high = self._speeds("low"), self._speeds("high")

    def _speeds(self, name: str) -> Array:
        return np.array([getattr(score, f"{name}_tps") for score in self.scores], dtype=np.float64)

    def _both(self, name: str, statistic: Callable[..., Array], values: ArrayLike) -> dict[str, Any]:
        return {name: statistic(values, self.by_row), f"weighted_{name}": statistic(values, self.by_machine)}

    def counts(self) -> dict[str, Any]:
        contributors = {contributor for contributor, _ in self._machines}
        machines = set(self._machines)
        return {"rows": len(self.scores), "contributors": len(contributors), "machines": len(machines)}

    def errors(self, predicted: Array) -> dict[str, Any]:
        return self._both("error", quantile, relative_errors(predicted, self.measured))

    def figures(self) -> dict[str, Any]:
        """A run called "does not fit" is a miss for error and coverage, and has no bias or width."""
        ratios = self.predicted / self.measured
        covered = (self._low <= self.measured) & (self.measured <= self._high)
        scores = interval_scores(self.measured, self._low, self._high)
        return {
            "called_no_fit": int(np.isnan(ratios).sum()),
            **self.errors(self.predicted),
            **self._both("within_1_5x", mean, np.abs(np.log(ratios)) <= math.log(1.5)),
            **self._both("bias", quantile, ratios - 1),
            **self._both("coverage", mean, covered),
            **self._both("width", quantile, self._high / self._low),
            "weighted_interval_score": mean(scores, self.by_machine),
        }

    def constant_interval(self) -> dict[str, Any]:
        """The best pair of ratios for the whole slice. It is chosen in hindsight, which favours it."""
        ratios = self.measured / self.predicted
        levels = (_OUTSIDE_SHARE / 2, 1 - _OUTSIDE_SHARE / 2)
        low, high = (quantile(ratios, self.by_machine, level) for level in levels)
        scores = interval_scores(ratios, low[0], high[0])
        ours = interval_scores(self.measured, self._low, self._high)
        return {
            "weighted_width": high / low,
            "weighted_interval_score": mean(scores, self.by_machine),
            "our_change": mean(ours - scores, self.by_machine),
        }

    def stages(self) -> dict[str, Any]:
        """The error of each stage, and the change by machine when the next one is added."""
        found = {name: self.errors(self._speeds(name)) for name in _STAGES}
        following = [*list(found.values())[1:], self.errors(self.predicted)]
        for stage, then in zip(found.values(), following, strict=True):
            stage["next_change"] = then["weighted_error"] - stage["weighted_error"]
        return found

    def peers(self, estimates_tps: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
        """Each tool's error and ours, on the rows that it estimates."""
        found = {}
        for tool, estimates in estimates_tps.items():
            if scores := [score for score in self.scores if score.row_id in estimates]:
                shared = Sample(scores, self._resamples)
                ours = {f"our_{name}": error for name, error in shared.errors(shared.predicted).items()}
                theirs = shared.errors(np.array([estimates[score.row_id] for score in scores]))
                found[tool] = theirs | ours | shared.counts()
        return found
