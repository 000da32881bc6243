"""Did a change to the physics help? `python -m benchmarks.physics [COMMIT]`

The commit's code and the working tree's are each cross-validated on the working tree's corpus and folds.
"""

import hashlib
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.processes import ROOT, environment, exported
from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import PREFILL, Array, Row, resolve_rows
from tokcast.training.data.folds import machine_of
from tokcast.training.evaluation.bootstrap import ci95, mean, quantile
from tokcast.training.evaluation.figures import Sample
from tokcast.training.evaluation.holdouts import SEEDS, Fold, by_contributor
from tokcast.training.evaluation.report import Table
from tokcast.training.evaluation.score_files import (
    FOLDS_FILE,
    FoldKey,
    FoldScores,
    by_seed,
    read_folds,
    write_folds,
)
from tokcast.training.evaluation.scoring import Score, by_slice, paired
from tokcast.training.evaluation.slices import measured_tps, relative_errors, slices_of

_TRIAL_SEED = 0  # not a published one, so that trials do not tune to the published folds
# Capped, the mean follows typical runs like the median, but steadier. Throttled machines would drown it.
_LARGEST_LOG_ERROR = 0.3
_LEAST_CHANGE = 0.002  # a refit moves the error about this much whatever changed

Folds = Mapping[FoldKey, Fold]


def contributor_folds(rows: Sequence[Row], seeds: Sequence[int]) -> Folds:
    each = (enumerate(by_contributor(rows, seed)) for seed in seeds)
    return {FoldKey(fold.scheme, fold.seed, at): fold for folds in each for at, fold in folds}


def _cells(row: Row) -> dict[str, str]:
    """A commit that lacks the fields that imply speculation still learns that the run had it."""
    implied = {"speculative": "true"} if row.case and row.case.setup.speculative else {}
    return row.measurement.to_row() | implied


def _scores(rows: Sequence[Row], speeds: Mapping[str, Sequence[float]]) -> list[Score]:
    """Slices and measured speeds are the working tree's, whoever predicted."""
    return [
        Score(
            name,
            row_id,
            *machine_of(row),
            0,
            0,
            measured_tps(row, kind),
            speeds[row_id][kind == PREFILL],
            *[math.nan] * 4,
        )
        for row in rows
        if (row_id := row.measurement.row_id or "") in speeds
        for name, kind in slices_of(row).items()
    ]


def recipe_scores(rows: Sequence[Row], folds: Folds, tree: Path | None, keep: Path) -> FoldScores:
    """From an exported commit, or else the working tree. `keep` spares a second fit of the same job."""
    job = json.dumps({"rows": list(map(_cells, rows)), "folds": [(f.train, f.test) for f in folds.values()]})
    digest = hashlib.sha256(f"{tree and tree.name} {job}".encode()).hexdigest()[:12]
    if not (path := keep / f"speeds-{digest}.json").exists():
        print(f"Scoring {tree.name[:7] if tree else 'the working tree'} ...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as name:
            (job_path := Path(name, "job.json")).write_text(job, "utf-8")
            settings = environment(Path(name)) | dict.fromkeys(
                ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
            )
            if tree:
                settings["PYTHONPATH"] = os.fspath(tree)
            command = [sys.executable, "-m", "benchmarks.recipe", str(job_path), str(path)]
            if subprocess.call(command, cwd=ROOT, env=settings):
                raise typer.BadParameter("That code could not be scored: see its error above.")
    return {
        key: _scores([rows[at] for at in fold.test], speeds)
        for (key, fold), speeds in zip(folds.items(), json.loads(path.read_text("utf-8")), strict=True)
    }


def evaluated_scores(rows: Sequence[Row], folder: Path) -> tuple[Folds, FoldScores]:
    """An evaluation's contributor folds, which must be the ones that the working tree deals."""
    try:
        scores = {
            key: each for key, each in read_folds(folder / FOLDS_FILE).items() if key.scheme == "contributors"
        }
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    folds = contributor_folds(rows, list(by_seed(scores, "contributors")))
    for key, fold in folds.items():
        held = {rows[at].measurement.row_id for at in fold.test if slices_of(rows[at])}
        if held != {score.row_id for score in scores.get(key, ())}:
            raise typer.BadParameter(f"The evaluation in {folder} had other rows or folds: run it again.")
    return folds, scores


def _measures(sample: Sample) -> dict[str, Array]:
    capped = np.fmin(np.abs(np.log(sample.predicted / sample.measured)), _LARGEST_LOG_ERROR)
    return {
        "median by machine": quantile(relative_errors(sample.predicted, sample.measured), sample.by_machine),
        "capped mean by machine": mean(capped, sample.by_machine),
        "capped mean by row": mean(capped, sample.by_row),  # few machines have deep or batched runs
    }


def _change(old: Array, new: Array) -> list[str]:
    if (interval := ci95(new - old)) is None:
        return [f"{old[0]:.1%}", f"{new[0]:.1%}", "-", "too few contributors"]
    low, high = interval
    is_clear = low * high > 0 and abs(new[0] - old[0]) > _LEAST_CHANGE
    verdict = ("better" if high < 0 else "worse") if is_clear else "no clear change"
    return [f"{old[0]:.1%}", f"{new[0]:.1%}", f"{100 * low:+.1f} to {100 * high:+.1f}", verdict]


def compare(before: FoldScores, after: FoldScores) -> Table:
    """The mean over seeds, on the rows that both answer or call "does not fit"."""
    old, new = by_seed(before, "contributors"), by_seed(after, "contributors")
    rows = []
    for name, each, resamples in by_slice([side for seed in new for side in paired(old[seed], new[seed])]):
        samples = [Sample(scores, resamples) for scores in each]
        measures, counts = list(map(_measures, samples)), samples[0].counts()
        for label in measures[0]:
            sides = (np.mean([found[label] for found in measures[side::2]], axis=0) for side in (0, 1))
            rows.append([name, f"{counts['machines']:,}", f"{counts['rows']:,}", label, *_change(*sides)])
    headers = ["Slice", "Machines", "Rows", "Error", "Before", "After", "Change, points (95%)", "Verdict"]
    title = f"Error on unseen contributors. The mean is of |log error|, capped at {_LARGEST_LOG_ERROR}"
    return Table(title, headers, rows)


def main(
    commit: Annotated[str, typer.Argument(help="What to compare the working tree with.")] = "HEAD",
    published: Annotated[bool, typer.Option("--published", help="Use the published folds.")] = False,
    evaluation: Annotated[
        Path | None, typer.Option(help="Take the working tree's side from `tokcast evaluate --output`.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(help="Keep the commit's scores in this folder.")] = None,
    commit_only: Annotated[bool, typer.Option("--commit-only", help="Score it, and compare later.")] = False,
) -> None:
    """Print the error of each slice before and after, and whether the change is more than chance."""
    if (tree := exported(commit)) is None:
        raise typer.BadParameter(f"git knows no commit {commit!r} here.")
    (keep := (keep or tree).resolve()).mkdir(parents=True, exist_ok=True)
    rows = [row for row in resolve_rows(shipped_corpus(), shipped_catalogue())[0] if row.case]
    if evaluation:
        folds, after = evaluated_scores(rows, evaluation)
    else:
        folds, after = contributor_folds(rows, SEEDS if published else [_TRIAL_SEED]), {}
    with ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory() as scratch:
        scoring = pool.submit(recipe_scores, rows, folds, tree, keep)
        if not (evaluation or commit_only):
            after = recipe_scores(rows, folds, None, Path(scratch))
        before = scoring.result()
    write_folds(before, keep / FOLDS_FILE)
    if after:
        table = compare(before, after)
        print(f"{table.title}\n\n{table.markdown()}")


if __name__ == "__main__":
    typer.run(main)
