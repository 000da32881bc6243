"""The estimate of how machines differ, on residuals of known widths, and the scoring of own runs."""

import json

import numpy as np
import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.predictor import Predictor
from tokcast.models.speed.own_runs_prior import prior_of
from tokcast.models.speed.roofline import Factors
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import PREFILL, Observations, resolve_rows, trainable
from tokcast.training.evaluation.own_runs import OWN_RUNS, score_with_own_runs
from tokcast.training.fit.fit_rigs import fit_rigs

MACHINE, NOISE = "decode gpu offload: all by machine", "decode gpu offload: all by run"


@pytest.fixture(scope="module")
def rows():
    chosen = [m for m in shipped_corpus() if m.source == "localscore"]
    machines = set(sorted({m.machine for m in chosen})[:120])
    resolved, _ = resolve_rows([m for m in chosen if m.machine in machines], shipped_catalogue())
    return [row for row in resolved if trainable(row)]


def fitted(observations, residuals):
    slopes = np.zeros((len(residuals), len(Factors._fields)))
    slopes[:, Factors._fields.index("decode")] = observations.kinds != PREFILL
    slopes[:, Factors._fields.index("prefill")] = observations.kinds == PREFILL
    return fit_rigs(observations, residuals, slopes)


def test_the_widths_follow_where_the_errors_are(rows):
    observations, dice = Observations.of(rows), np.random.default_rng(0)
    codes = np.unique([row.machine for row in observations.rows], return_inverse=True)[1]
    of_machine, of_run = dice.normal(size=codes.max() + 1)[codes], dice.normal(size=len(codes))
    shared, noisy = (fitted(observations, a * of_machine + b * of_run) for a, b in ((0.2, 0.01), (0.01, 0.1)))
    assert shared["widths"][MACHINE] > 1.3 * noisy["widths"][MACHINE]
    assert noisy["widths"][NOISE] > 2 * shared["widths"][NOISE]
    assert json.loads(json.dumps(shared)) == shared == fitted(observations, 0.2 * of_machine + 0.01 * of_run)
    assert shared["reaches"]["decode frozen"] < noisy["reaches"]["decode frozen"]


def test_with_nothing_held_out_the_declared_widths_stand(rows):
    observations = Observations.of(rows[:2])
    declared = {each.name: each.width for p in ("decode", "prefill") for each in prior_of(p).components}
    assert fitted(observations, np.full(len(observations.rows), np.nan)) == {
        "widths": declared,
        "reaches": {},
    }


def test_a_row_is_scored_only_with_its_machines_runs_on_other_models(predictor, rows, monkeypatch):
    chosen = [row for row in rows if row.machine in sorted({row.machine for row in rows})[:12]]
    predictor = Predictor(predictor.artifact)
    asked, forecast_many = [], predictor.forecast_many
    monkeypatch.setattr(predictor, "forecast_many", lambda some: asked.extend(some) or forecast_many(some))
    scores = score_with_own_runs(predictor, chosen)
    questions = [request for request in asked if request.own_runs]
    assert len(questions) == len(scores) == len({(score.slice, score.row_id) for score in scores}) > 10
    for request in questions:
        assert len(request.own_runs) <= OWN_RUNS
        assert all(run.model != request.model and run.device == request.device for run in request.own_runs)
