"""Cross-validation of the whole training recipe, and of the checker."""

import pickle
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
from joblib import Parallel, delayed

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.speed.cases import build_case
from tokcast.training.data.corpus_files import data_hash, peer_estimates_tps
from tokcast.training.data.dataset import Row, newest_software, resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.check_evaluation import Outcome, check_outcomes, summarise_outcomes
from tokcast.training.evaluation.holdouts import (
    SCHEMES,
    SEEDS,
    Fold,
    by_contributor,
    by_date,
    by_device,
    by_family,
)
from tokcast.training.evaluation.own_runs import score_with_own_runs
from tokcast.training.evaluation.score_files import (
    FOLDS_FILE,
    REPORT_FILE,
    FoldKey,
    FoldScores,
    by_seed,
    read_folds,
)
from tokcast.training.evaluation.scoring import Score, paired, score_rows, summarise, summarise_own_runs
from tokcast.training.evaluation.slices import SLICES, recent_since
from tokcast.training.fit.train import Progress, train_rows

_MOST_POINTS_PER_SLICE = 400
_OWN_RUNS = "own_runs"  # the contributor folds again, each row given its machine's other runs


@dataclass
class Evaluation:
    report: dict[str, Any]  # ready for JSON
    scores: list[Score]  # of the first seed's contributor folds
    folds: FoldScores = field(default_factory=dict)


@lru_cache(maxsize=1)
def _resolved(pickled: bytes) -> list[Row]:
    """Once in each worker. Measurements travel as bytes, which are quick to send and to recognise."""
    return resolve_rows(pickle.loads(pickled), shipped_catalogue())[0]


def fit_fold(seen: Sequence[Row]) -> Predictor:
    """As `train` would: even the date that stands for current software comes from these rows alone."""
    newest = newest_software([row.measurement for row in seen])
    aged = [
        row._replace(case=row.case and build_case(row.case.setup, row.case.placement, newest)) for row in seen
    ]
    return Predictor(train_rows(aged, newest))


def _on_new_shapes(scores: Sequence[Score], seen: Sequence[Row], unseen: Sequence[Row]) -> list[Score]:
    shapes = {row.case.traits.model for row in seen if row.case}
    new = {row.measurement.row_id for row in unseen if row.case and row.case.traits.model not in shapes}
    return [score for score in scores if score.row_id in new]


def _with_recent(informed: list[Score], plain: Sequence[Score]) -> list[Score]:
    """Own runs are given once, in a local slice. The last year's models are part of it."""
    renamed = [score._replace(slice=score.slice.replace("local", "recent")) for score in informed]
    return informed + paired([score for score in plain if score.slice.startswith("recent")], renamed)[1]


def _run_fold(pickled: bytes, fold: Fold) -> tuple[dict[str, list[Score]], list[Outcome]]:
    """Scores by scheme, and what the checker found."""
    rows = [row for row in _resolved(pickled) if row.case]
    seen, unseen = ([rows[index] for index in side] for side in (fold.train, fold.test))
    predictor = fit_fold(seen)
    scores = {fold.scheme: score_rows(predictor, unseen)}
    if fold.scheme != "contributors":
        return scores, []
    scores[_OWN_RUNS] = _with_recent(score_with_own_runs(predictor, unseen, fold.seed), scores[fold.scheme])
    if fold.seed != SEEDS[0]:
        return scores, []
    scores["models"] = _on_new_shapes(scores[fold.scheme], seen, unseen)
    return scores, list(check_outcomes(predictor, unseen))


def _points(scores: Sequence[Score]) -> list[list[Any]]:
    points = []
    for name in SLICES:
        answered = [score for score in scores if score.slice == name and score.predicted_tps > 0]
        points += [
            [name, float(f"{score.measured_tps:.4g}"), float(f"{score.predicted_tps:.4g}")]
            for score in answered[:: len(answered) // _MOST_POINTS_PER_SLICE + 1]
        ]
    return points


def _summarised(folds: FoldScores, facts: dict[str, Any]) -> Evaluation:
    """`facts` is the part of the report that scores do not give."""
    runs, informed = by_seed(folds, "contributors"), by_seed(folds, _OWN_RUNS)
    first = next(iter(runs.values()), [])
    harder = {scheme: by_seed(folds, scheme) for scheme in SCHEMES if scheme != "contributors"}
    figures = {
        "seeds": list(runs),
        "slices": summarise(list(runs.values()), peer_estimates_tps()),
        "own_runs": summarise_own_runs([runs[seed] for seed in informed], list(informed.values())),
        "holdouts": [
            {"id": scheme, "label": SCHEMES[scheme], "slices": summarise(list(each.values()), {})}
            for scheme, each in harder.items()
            if any(each.values())
        ],
        "points": _points(first),
    }
    return Evaluation(facts | figures, first, folds)


def evaluate(
    measurements: Sequence[Measurement],
    quick: bool = False,
    jobs: int = 1,
    progress: Progress = lambda *_: None,
) -> Evaluation:
    """`quick` runs one seed of contributor folds, and none of the hold-outs that need fits of their own."""
    progress("Resolving measurements", 0.0)
    # Scores are paired by row id.
    named = [each if each.row_id else each.replace(row_id=f"#{at}") for at, each in enumerate(measurements)]
    pickled = pickle.dumps(named)
    all_rows = _resolved(pickled)
    rows = [row for row in all_rows if row.case]
    schemes = [by_contributor(rows, seed) for seed in (SEEDS[:1] if quick else SEEDS)]
    if not quick:
        schemes += [by_device(rows), by_family(rows), by_date(rows)]
    folds = [(at, fold) for each in schemes for at, fold in enumerate(each) if fold.train and fold.test]

    results = Parallel(jobs, return_as="generator", pre_dispatch="n_jobs")(
        delayed(_run_fold)(pickled, fold) for _, fold in folds
    )
    scores: FoldScores = {}
    outcomes: list[Outcome] = []
    for done, ((at, fold), (found, checked)) in enumerate(zip(folds, results, strict=True), start=1):
        scores |= {FoldKey(scheme, fold.seed, at): each for scheme, each in found.items()}
        outcomes += checked
        progress(f"Fold {done} of {len(folds)}", done / len(folds))
    _resolved.cache_clear()

    facts = {
        "data_hash": data_hash(measurements),
        "measurements": len(measurements),
        "recent_after": recent_since(),
        "excluded": dict(
            Counter(
                row.excluded for row in all_rows if row.excluded not in (None, "speculative")
            ).most_common()
        ),
        "checker": summarise_outcomes(outcomes),
    }
    return _summarised(scores, facts)


def summarise_again(folder: Path) -> Evaluation:
    """From the files that `tokcast evaluate --output` wrote, without a fit."""
    folds = read_folds(folder / FOLDS_FILE)
    try:
        facts = dict(orjson.loads((folder / REPORT_FILE).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError("scores", f"{folder / REPORT_FILE} cannot be read as a report ({error}).") from None
    return _summarised(folds, facts)
