"""Did a change to the physics help? `python -m benchmarks.physics [COMMIT]`

The working tree and the commit are each cross-validated on the same folds, and compared row by row.
"""

import csv
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from joblib import Parallel, delayed
from sklearn.model_selection import GroupKFold

from benchmarks.processes import ROOT, environment, exported
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import Array, resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.report import Table
from tokcast.training.evaluation.scoring import Score, score_rows, write_scores
from tokcast.training.evaluation.slices import SLICES, equal_weights
from tokcast.training.fit.train import train

_FOLDS = 4
_RESAMPLES = 2000
# Capped, the mean follows typical runs as the published median does. Throttled machines would drown them.
_LARGEST_LOG_ERROR = 0.3
_LEAST_CHANGE = 0.002  # a refit moves the error about this much whatever changed


def _score_fold(seen: Sequence[Measurement], unseen: Sequence[Measurement]) -> list[Score]:
    # Borrowing the shipped intervals saves four inner fits. They are not scored here.
    predictor = Predictor(train(seen, calibration_from=shipped_predictor().artifact))
    return score_rows(predictor, resolve_rows(unseen, predictor.catalogue)[0])


def quick_scores(runs: Sequence[Measurement], jobs: int = 2) -> list[Score]:
    """Every run, predicted without its contributor. These are not the folds of the published figures."""
    splits = GroupKFold(_FOLDS).split(runs, groups=[run.contributor or "unnamed" for run in runs])
    folds = (delayed(_score_fold)(*([runs[index] for index in side] for side in split)) for split in splits)
    return [score for scores in Parallel(jobs)(folds) for score in scores]


def read_scores(path: Path) -> list[Score]:
    """The inverse of `write_scores`."""
    kinds = Score.__annotations__
    with path.open(encoding="utf-8", newline="") as file:
        return [Score._make(kinds[name](row[name]) for name in kinds) for row in csv.DictReader(file)]


def _log_error(score: Score) -> float:
    return float(np.fmin(abs(np.log(score.predicted_tps / score.measured_tps)), _LARGEST_LOG_ERROR))


def _change(old: Array, new: Array, weights: Array, contributors: Sequence[str]) -> list[str]:
    """The mean errors, a 95% interval of their difference from resampling contributors, and a verdict."""
    owners = np.unique(contributors, return_inverse=True)[1]
    changes, sizes = np.bincount(owners, weights * (new - old)), np.bincount(owners, weights)
    draws = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    low, high = np.quantile(changes[draws].sum(axis=1) / sizes[draws].sum(axis=1), (0.025, 0.975))
    old_error, new_error = np.average(old, weights=weights), np.average(new, weights=weights)
    is_clear = low * high > 0 and abs(new_error - old_error) > _LEAST_CHANGE
    verdict = ("better" if high < 0 else "worse") if is_clear else "no clear change"
    return [f"{old_error:.3f}", f"{new_error:.3f}", f"{low:+.3f} to {high:+.3f}", verdict]


def compare(before: Sequence[Score], after: Sequence[Score]) -> Table:
    """On the rows that both have. Few machines have deep or batched runs, so those show best by row."""
    earlier, rows = {(score.slice, score.row_id): score for score in before}, []
    for name in SLICES:
        if not (scores := [s for s in after if s.slice == name and (name, s.row_id) in earlier]):
            continue
        old, new = np.array([(_log_error(earlier[name, s.row_id]), _log_error(s)) for s in scores]).T
        by_machine = equal_weights([(score.contributor, score.device) for score in scores])
        for label, weights in (("machine", by_machine), ("row", np.ones(len(scores)))):
            change = _change(old, new, weights, [score.contributor for score in scores])
            rows.append([name, f"{len(scores):,}", label, *change])
    headers = ["Slice", "Rows", "By", "Before", "After", "Change (95%)", "Verdict"]
    return Table(f"Mean |log error| on unseen contributors, capped at {_LARGEST_LOG_ERROR}", headers, rows)


def _scores_at(commit: str) -> list[Score]:
    """They are kept, so that only the first comparison with a commit waits for them."""
    tree = exported(commit)
    if tree is None:
        raise typer.BadParameter(f"git knows no commit {commit!r} here.")
    if not (path := tree / "scores.csv").exists():
        print(f"Scoring {commit} ...", file=sys.stderr)
        command = [sys.executable, "-m", "benchmarks.physics", "--save", str(path)]
        if subprocess.call(command, cwd=ROOT, env=environment(tree) | {"PYTHONPATH": str(tree)}):
            raise typer.BadParameter(f"The code of {commit} could not be scored: see its error above.")
    return read_scores(path)


def main(
    commit: Annotated[str, typer.Argument(help="What to compare the working tree with.")] = "HEAD",
    save: Annotated[Path | None, typer.Option(help="Only write the working tree's scores here.")] = None,
) -> None:
    """Print the error of each slice before and after, and whether the change is more than chance."""
    if save:
        write_scores(quick_scores(shipped_corpus()), save)
        return
    before = _scores_at(commit)
    print("Scoring the working tree ...", file=sys.stderr)
    table = compare(before, quick_scores(shipped_corpus()))
    print(f"{table.title}\n\n{table.markdown()}")


if __name__ == "__main__":
    typer.run(main)
