"""The benchmark still runs. Its figures are not judged here."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import typer

from tokcast.models.catalogue import shipped_catalogue
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.score_files import FoldKey, write_folds
from tokcast.training.evaluation.scoring import Score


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
    each = [
        Score("local_decode", f"row {n}", f"user {n}", "card", 0, 1.0, 100.0, 100 * (1 + error), 1, 1, 1, 1)
        for n, error in enumerate(errors)
    ]
    return {FoldKey("contributors", seed, 0): each for seed in (1, 2)}


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([0.1] * 30, "better"),
        ([0.3] * 30, "worse"),
        ([float("nan")] * 30, "worse"),
        ([0.2] * 30, "no clear change"),
        ([0.0] + [0.2] * 29, "no clear change"),
        ([0.2] * 30 + [0.0] * 90, "no clear change"),
    ],
)
def test_a_change_counts_only_beyond_chance_and_on_shared_rows(physics, after, verdict):
    rows = physics.compare(scores([0.2] * 30), scores(after)).rows
    assert [(row[1], row[-1]) for row in rows] == [("30", verdict)] * 3


def test_a_recipe_drops_what_its_version_lacks(physics):
    row = shipped_corpus()[0].to_row()
    later = row | {"a_later_field": "1", "flags": "noisy|a_later_flag"}
    assert import_module("benchmarks.recipe").read(later) == Measurement.from_row(row | {"flags": "noisy"})


@pytest.mark.slow
def test_a_recipe_scores_the_rows_of_an_evaluation_with_its_folds(physics, tmp_path):
    rows = [row for row in resolve_rows(shipped_corpus()[::80], shipped_catalogue())[0] if row.case]
    folds = physics.contributor_folds(rows, [1])
    found = physics.recipe_scores(rows, folds, None, tmp_path)
    write_folds(found, tmp_path / "folds.csv")
    assert physics.evaluated_scores(rows, tmp_path)[0] == folds
    assert float(physics.compare(found, found).rows[0][4].removesuffix("%")) < 40
    with pytest.raises(typer.BadParameter, match="other rows or folds"):
        physics.evaluated_scores(rows[::2], tmp_path)
