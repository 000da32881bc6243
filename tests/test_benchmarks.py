"""The benchmark still runs. Its figures are not judged here."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.slow
def test_one_round_fills_the_table():
    command, root = [sys.executable, "-m", "benchmarks", "--rounds", "1"], Path(__file__).parent.parent
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    for label in ("Bare", "POST /predict", "/predict/batch", "/recommend", "tokcast predict"):
        assert re.search(rf"{label}.*\| [\d.,]+ m?s \|", done.stdout), done.stdout + done.stderr
    assert done.returncode == ("missed" in done.stdout)


@pytest.fixture
def physics(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    return import_module("benchmarks.physics")


def scores(errors):
    """Made-up scores, only to test the comparison: one contributor for each error."""
    from tokcast.training.evaluation.scoring import Score

    return [
        Score("local_decode", f"row {n}", f"user {n}", "card", 0, 1.0, 100.0, 100 * (1 + error), 1, 1, 1, 1)
        for n, error in enumerate(errors)
    ]


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([0.1] * 30, "better"),
        ([0.3] * 30, "worse"),
        ([float("nan")] * 30, "worse"),
        ([0.2] * 30, "no clear change"),
        ([0.0] + [0.2] * 29, "no clear change"),
    ],
)
def test_a_change_counts_only_beyond_chance(physics, tmp_path, after, verdict):
    physics.write_scores(scores([0.2] * 30), tmp_path / "before.csv")
    rows = physics.compare(physics.read_scores(tmp_path / "before.csv"), scores(after)).rows
    assert [(row[1], row[-1]) for row in rows] == [("30", verdict)] * 2


def test_the_comparison_scores_each_run_once_without_its_contributor(physics, monkeypatch):
    runs, folds = physics.shipped_corpus()[::20], []
    monkeypatch.setattr(physics, "_score_fold", lambda *sides: folds.append(sides) or sides[1])
    assert sorted(run.row_id for run in physics.quick_scores(runs, jobs=1)) == sorted(r.row_id for r in runs)
    for seen, unseen in folds:
        assert not {run.contributor for run in seen} & {run.contributor for run in unseen}
