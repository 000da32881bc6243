"""Whether a candidate is no worse than the incumbent, judged on contributors that neither was fitted on."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Literal, NamedTuple

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue
from tokcast.models.errors import InputError
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.resolve.observed import observed
from tokcast.training.data.corpus_files import data_hash
from tokcast.training.data.dataset import DECODE, PREFILL, Row, resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.data.submitted import Accepted
from tokcast.training.fit.device_votes import cast_votes, with_votes
from tokcast.training.fit.train import Progress, train

# A stated allowance: any change of data moves a refit's error a little, which is not being worse.
MARGIN = 0.002
_WIDEST_MARGIN = 0.01
_HELD_OUT_ONE_IN = 3
_LARGEST_LOG_ERROR = 1.0  # one wild run, or one that gets no speed, cannot decide alone


@dataclass
class Comparison:
    """Errors are fractions. Each contributor counts once; among submitted ones, each sender does.

    Where the candidate is worse, `caused_by` has the keys without whose runs it would not be.
    """

    on: Literal["corpus", "new contributors"]
    contributors: int
    runs: int
    incumbent_error: float
    candidate_error: float
    margin: float = MARGIN
    caused_by: list[str] = field(default_factory=list)

    @property
    def worse(self) -> bool:
        return self.candidate_error > self.incumbent_error + self.margin


class Data(NamedTuple):
    """What a predictor is fitted on."""

    corpus: Sequence[Measurement]
    submitted: Sequence[Accepted]

    def measurements(self) -> list[Measurement]:
        return [*self.corpus, *(run.for_fit() for run in self.submitted)]

    def shared(self) -> list[Measurement]:
        """What the fit of everything that devices share is given."""
        return [*self.corpus, *(run.for_fit() for run in self.submitted if not run.key)]

    def keys_rows(self, shared: Artifact, catalogue: Catalogue) -> list[Row]:
        runs = [run.for_fit() for run in self.submitted if run.key]
        return resolve_rows(runs, catalogue, shared.newest_software)[0]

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


class _Fold:
    """A fit, its keys' votes, and runs that it has not seen. `contributors` has a name for each row."""

    def __init__(
        self,
        shared: Artifact,
        keys_rows: Sequence[Row],
        catalogue: Catalogue,
        rows: Sequence[Row],
        contributors: Sequence[str],
    ) -> None:
        self._shared, self._votes, self._catalogue = shared, cast_votes(shared, keys_rows), catalogue
        self.rows, self.contributors = rows, contributors
        self._errors = self._score(rows, ())

    def _score(self, rows: Sequence[Row], without: Collection[str]) -> list[float]:
        artifact = with_votes(self._shared, (vote for vote in self._votes if vote.sender not in without))
        requests = [observed(row.measurement.setup) for row in rows]
        return list(map(_log_error, rows, Predictor(artifact, self._catalogue).estimate_many(requests)))

    def errors(self, without: Collection[str]) -> list[float]:
        """Without some keys' votes, only the runs on their devices need scoring again."""
        devices = {vote.traits.device for vote in self._votes if vote.sender in without}
        stale = {
            index: row
            for index, row in enumerate(self.rows)
            if row.case and devices & {row.case.traits.device, row.case.prefill_case.traits.device}
        }
        fresh = dict(zip(stale, self._score(list(stale.values()), without), strict=True)) if stale else {}
        return [fresh.get(index, error) for index, error in enumerate(self._errors)]


def _each_error(folds: Sequence[_Fold], without: Collection[str] = ()) -> list[float]:
    """The log error of each sender, which is the mean of its contributors'."""
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for fold in folds:
        for row, contributor, error in zip(fold.rows, fold.contributors, fold.errors(without), strict=True):
            errors[row.contributor][contributor].append(error)
    return [fmean(map(fmean, contributors.values())) for contributors in errors.values()]


def _error(folds: Sequence[_Fold], without: Collection[str] = ()) -> float:
    return round(math.expm1(fmean(_each_error(folds, without))), 5)


def _margin(before: _Fold, after: _Fold) -> float:
    """Two standard errors of the mean change, which over few contributors is mostly chance."""
    changes = [new - old for old, new in zip(_each_error([before]), _each_error([after]), strict=True)]
    return round(min(max(2 * pstdev(changes) / math.sqrt(len(changes)), MARGIN), _WIDEST_MARGIN), 5)


def culprits(suspects: Collection[str], harm: Callable[[Collection[str]], float], most: float) -> list[str]:
    """The keys, worst first, without which `harm` is at most `most`. Empty if none account for it."""
    whole = harm(())
    left = {key: harm([key]) for key in suspects}
    ranked = sorted((key for key in left if left[key] < whole), key=lambda key: (left[key], key))
    return next((ranked[:count] for count in range(1, len(ranked) + 1) if harm(ranked[:count]) <= most), [])


def _with_cause(comparison: Comparison, after: Sequence[_Fold], suspects: Sequence[Accepted]) -> Comparison:
    if comparison.worse:
        keys, most = (
            {run.sender for run in suspects if run.key},
            comparison.incumbent_error + comparison.margin,
        )
        comparison.caused_by = culprits(keys, lambda without: _error(after, without), most)
    return comparison


class _Refits:
    """Keys' runs do not enter the slow part of a fit, so data that differ only in those share it."""

    def __init__(self, catalogue: Catalogue, calibration: Artifact, fitted: Artifact | None = None) -> None:
        self._catalogue, self._calibration = catalogue, calibration
        self._by_hash = {fitted.data_hash: fitted} if fitted else {}

    def fold(self, data: Data, rows: Sequence[Row], contributors: Sequence[str]) -> _Fold:
        runs = data.shared()
        if (name := data_hash(runs)) not in self._by_hash:
            self._by_hash[name] = train(runs, self._catalogue, calibration_from=self._calibration)
        shared = self._by_hash[name]
        return _Fold(shared, data.keys_rows(shared, self._catalogue), self._catalogue, rows, contributors)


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
    refits, folds = _Refits(catalogue, calibration), []
    for index, (label, side) in enumerate(zip(("incumbent", "candidate"), sides, strict=True)):
        progress(f"Refitting the {label} without {len(held):,} of the corpus's contributors", index / 2)
        folds.append(refits.fold(side, rows, [row.contributor for row in rows]))
    before, after = folds
    errors = (_error([before]), _error([after]), _margin(before, after))
    old = {(run.id, run.from_site) for run in incumbent.submitted}
    new = [run for run in candidate.submitted if (run.id, run.from_site) not in old]
    return _with_cause(Comparison("corpus", len(held), len(rows), *errors), [after], new)


def compare_on_new_contributors(
    incumbent: Artifact,
    fitted_on: Collection[str],
    candidate: Data,
    catalogue: Catalogue,
    progress: Progress,
    shared: Artifact | None = None,
) -> Comparison | None:
    """The candidate is refitted without each half of the new contributors in turn, and scored on that half.

    `shared` is its fit before keys' runs, if that is at hand. None for fewer than two contributors: without
    its only new one, a candidate has nothing new to be judged on.
    """
    new = [run for run in candidate.submitted if run.contributor not in fitted_on]
    names = _shuffled({run.contributor for run in new})
    if len(names) < 2:
        return None
    refits, before, after = _Refits(catalogue, incumbent, shared), [], []
    for half in range(2):
        held = set(names[half::2])
        progress(f"Refitting the candidate without {len(held):,} of the new contributors", half / 2)
        runs = [run for run in new if run.contributor in held]
        rows, _ = resolve_rows([run.for_fit() for run in runs], catalogue)
        contributors = [run.contributor for run in runs]
        before.append(_Fold(incumbent, [], catalogue, rows, contributors))
        after.append(refits.fold(candidate.without(held), rows, contributors))
    comparison = Comparison("new contributors", len(names), len(new), _error(before), _error(after))
    return _with_cause(comparison, after, new)
