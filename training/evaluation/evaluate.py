"""Cross-validation of the whole training recipe, and of the checker."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.predictor import Predictor
from tokcast.training.data.corpus_files import data_hash, peer_estimates_tps
from tokcast.training.data.dataset import resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.check_evaluation import summarise_checks, tally_checks
from tokcast.training.evaluation.holdouts import SCHEMES, SEEDS, by_contributor, by_date, by_device, by_model
from tokcast.training.evaluation.scoring import Score, score_rows, summarise
from tokcast.training.fit.train import Progress, train

_MOST_POINTS = 1500


@dataclass
class Evaluation:
    report: dict[str, Any]  # ready for JSON
    scores: list[Score]  # of the first seed's contributor folds


def _run_fold(
    seen: Sequence[Measurement], unseen: Sequence[Measurement], with_checks: bool
) -> tuple[list[Score], Counter[str]]:
    """Everything that is fitted or calibrated is fitted on `seen`."""
    predictor = Predictor(train(seen))
    rows, _ = resolve_rows(unseen, predictor.catalogue)
    return score_rows(predictor, rows), tally_checks(predictor, rows) if with_checks else Counter()


def evaluate(
    measurements: Sequence[Measurement],
    quick: bool = False,
    jobs: int = 1,
    progress: Progress = lambda *_: None,
) -> Evaluation:
    """`quick` runs one seed of contributor folds, and none of the other hold-outs."""
    progress("Resolving measurements", 0.0)
    all_rows, _ = resolve_rows(measurements, shipped_catalogue())
    rows = [row for row in all_rows if row.case]
    seeds = SEEDS[:1] if quick else SEEDS
    folds = [fold for seed in seeds for fold in by_contributor(rows, seed)]
    if not quick:
        folds += [*by_device(rows), *by_model(rows), *by_date(rows)]
    folds = [fold for fold in folds if fold.train and fold.test]

    results = Parallel(jobs, return_as="generator", pre_dispatch="n_jobs")(
        delayed(_run_fold)(
            [rows[index].measurement for index in fold.train],
            [rows[index].measurement for index in fold.test],
            fold.scheme == "contributors",
        )
        for fold in folds
    )
    scores: dict[str, dict[int, list[Score]]] = defaultdict(lambda: defaultdict(list))
    checks: Counter[str] = Counter()
    for done, (fold, (fold_scores, tally)) in enumerate(zip(folds, results, strict=True), start=1):
        scores[fold.scheme][fold.seed] += fold_scores
        checks += tally
        progress(f"Fold {done} of {len(folds)}", done / len(folds))

    peers = peer_estimates_tps()
    first = scores["contributors"][seeds[0]]
    answered = [score for score in first if score.predicted_tps > 0]
    report = {
        "data_hash": data_hash(measurements),
        "seeds": list(seeds),
        "measurements": len(measurements),
        "slices": summarise(list(scores.pop("contributors").values()), peers),
        "holdouts": [
            {"id": scheme, "label": SCHEMES[scheme], "slices": summarise(list(runs.values()), {})}
            for scheme, runs in scores.items()
        ],
        "excluded": dict(Counter(row.excluded for row in all_rows if row.excluded).most_common()),
        "checker": {
            name: {"share": round(figure["share"], 4), "rows": round(figure["rows"] / len(seeds))}
            for name, figure in summarise_checks(checks).items()
        },
        "points": [
            [score.slice, float(f"{score.measured_tps:.4g}"), float(f"{score.predicted_tps:.4g}")]
            for score in answered[:: len(answered) // _MOST_POINTS + 1]
        ],
    }
    return Evaluation(report, first)
