"""Whether a candidate is no worse than the incumbent, judged on contributors that neither was fitted on."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Literal, NamedTuple

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue
from tokcast.models.errors import InputError
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.resolve.observed import observed
from tokcast.training.data.dataset import DECODE, PREFILL, Row, resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.data.submitted import Accepted
from tokcast.training.fit.train import Progress, train

# A stated allowance: any change of data moves a refit's error a little, which is not being worse.
MARGIN = 0.002
_WIDEST_MARGIN = 0.01
_HELD_OUT_ONE_IN = 3
_LARGEST_LOG_ERROR = 1.0  # one wild run, or one that gets no speed, cannot decide alone


@dataclass
class Comparison:
    """Errors are fractions. Each contributor counts once; among submitted ones, each sender does."""

    on: Literal["corpus", "new contributors"]
    contributors: int
    runs: int
    incumbent_error: float
    candidate_error: float
    margin: float = MARGIN

    @property
    def worse(self) -> bool:
        return self.candidate_error > self.incumbent_error + self.margin


class Data(NamedTuple):
    """What a predictor is fitted on."""

    corpus: Sequence[Measurement]
    submitted: Sequence[Accepted]

    def measurements(self) -> list[Measurement]:
        return [*self.corpus, *(run.for_fit() for run in self.submitted)]

    def contributors(self) -> set[str]:
        return {*map(_name, self.corpus), *(run.contributor for run in self.submitted)}

    def without(self, names: Collection[str]) -> "Data":
        return Data(
            [run for run in self.corpus if _name(run) not in names],
            [run for run in self.submitted if run.contributor not in names],
        )


def _name(run: Measurement) -> str:
    return run.contributor or "unnamed"


def _shuffled(names: Collection[str]) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())


def _log_error(row: Row, estimate: Estimate | InputError) -> float:
    if isinstance(estimate, InputError):
        return _LARGEST_LOG_ERROR
    answer, errors = estimate.prediction, []
    for kind, seconds in row.seconds.items():
        if kind == PREFILL:
            predicted_s = answer.ttft_ms.value / 1e3 if answer.ttft_ms else None
        elif kind == DECODE:
            predicted_s = 1 / answer.decode_tps.value if answer.decode_tps else None
        else:
            tokens = estimate.case.placement.batch * max(estimate.case.setup.work.output_tokens, 1)
            predicted_s = tokens / estimate.e2e_total_tps if estimate.e2e_total_tps else None
        errors.append(abs(math.log(seconds / predicted_s)) if predicted_s else math.inf)
    return fmean(min(error, _LARGEST_LOG_ERROR) for error in errors)


class _Scores:
    """Log errors by sender, and under it by contributor."""

    def __init__(self) -> None:
        self._errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, predictor: Predictor, rows: Sequence[Row], contributors: Sequence[str]) -> "_Scores":
        estimates = predictor.estimate_many([observed(row.measurement.setup) for row in rows])
        for row, contributor, estimate in zip(rows, contributors, estimates, strict=True):
            self._errors[row.contributor][contributor].append(_log_error(row, estimate))
        return self

    def each(self) -> list[float]:
        return [fmean(map(fmean, contributors.values())) for contributors in self._errors.values()]

    def error(self) -> float:
        return round(math.expm1(fmean(self.each())), 5)


def _margin(before: _Scores, after: _Scores) -> float:
    """Two standard errors of the mean change, which over few contributors is mostly chance."""
    changes = [new - old for old, new in zip(before.each(), after.each(), strict=True)]
    return round(min(max(2 * pstdev(changes) / math.sqrt(len(changes)), MARGIN), _WIDEST_MARGIN), 5)


def compare_on_corpus(
    incumbent: Data, candidate: Data, catalogue: Catalogue, calibration: Artifact, progress: Progress
) -> Comparison | None:
    """Both predictors have seen the corpus, so both are refitted without a third of its contributors.

    None where the corpus has too few contributors to hold any out.
    """
    corpus = max(incumbent.corpus, candidate.corpus, key=len)
    rows = [row for row in resolve_rows(corpus, catalogue)[0] if not row.excluded]
    held = set(_shuffled({row.contributor for row in rows})[1::_HELD_OUT_ONE_IN])
    rows = [row for row in rows if row.contributor in held]
    sides = [incumbent.without(held), candidate.without(held)]
    if not rows or not all(side.corpus for side in sides):
        return None
    scores = []
    for index, (label, side) in enumerate(zip(("incumbent", "candidate"), sides, strict=True)):
        progress(f"Refitting the {label} without {len(held):,} of the corpus's contributors", index / 2)
        trial = Predictor(train(side.measurements(), catalogue, calibration_from=calibration), catalogue)
        scores.append(_Scores().add(trial, rows, [row.contributor for row in rows]))
    before, after = scores
    return Comparison("corpus", len(held), len(rows), before.error(), after.error(), _margin(before, after))


def compare_on_new_contributors(
    incumbent: Artifact, fitted_on: Collection[str], candidate: Data, catalogue: Catalogue, progress: Progress
) -> Comparison | None:
    """The candidate is refitted without each half of the new contributors in turn, and scored on that half.

    None for fewer than two: without its only new contributor, a candidate has nothing new to be judged on.
    """
    new = [run for run in candidate.submitted if run.contributor not in fitted_on]
    names = _shuffled({run.contributor for run in new})
    if len(names) < 2:
        return None
    before, after = _Scores(), _Scores()
    for half in range(2):
        held = set(names[half::2])
        progress(f"Refitting the candidate without {len(held):,} of the new contributors", half / 2)
        trial = train(candidate.without(held).measurements(), catalogue, calibration_from=incumbent)
        runs = [run for run in new if run.contributor in held]
        rows, _ = resolve_rows([run.for_fit() for run in runs], catalogue)
        for scores, artifact in ((before, incumbent), (after, trial)):
            scores.add(Predictor(artifact, catalogue), rows, [run.contributor for run in runs])
    return Comparison("new contributors", len(names), len(new), before.error(), after.error())
