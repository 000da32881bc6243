from dataclasses import replace

import numpy as np
import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.speed.roofline import Factors
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import Observations, resolve_rows, trainable
from tokcast.training.fit import fit_roofline, stages
from tokcast.training.fit.fit_roofline import Design, estimate_widths, fit_effects
from tokcast.training.fit.fit_speculation import drafted_rows


@pytest.fixture(scope="module")
def rows():
    corpus = shipped_corpus()
    rare = [m for m in corpus if m.setup.eager or m.setup.acceptance_rate]
    return resolve_rows(corpus[::30] + rare[::10], shipped_catalogue())[0]


@pytest.fixture(scope="module")
def observations(rows):
    return Observations.of([row for row in rows if trainable(row)])


def fit(observations, **options):
    return fit_effects(observations, Design.of(observations), np.ones(len(observations.kinds)), **options)


def test_every_declared_factor_is_fitted(rows):
    observations = Observations.of([*filter(trainable, rows), *drafted_rows(rows)])
    moved = np.abs(stages.fit(observations, Design.of(observations)).effects).max(axis=0)
    assert [name for name, effect in zip(Factors._fields, moved, strict=True) if not effect] == []


def test_prior_widths_follow_how_much_machines_differ():
    """The times are made up from the priors, to give the solver a known answer. Nothing keeps them."""
    runs = [m for m in shipped_corpus() if m.source in ("llamacpp-scoreboard-apple", "sparecores-gpu")][::2]
    observations = Observations.of(list(filter(trainable, resolve_rows(runs, shipped_catalogue())[0])))
    design, weights = Design.of(observations), np.ones(len(observations.kinds))
    machines = np.unique([row.machine for row in observations.rows], return_inverse=True)[1]
    offsets = np.random.default_rng(1).normal(size=machines.max() + 1)[machines]
    exact = observations.predicted_log_seconds(design.factors(0 * design.deviations))

    def rig_width(of):
        widths = of.deviations[:, Factors._fields.index("decode")] * of.is_rig
        return np.median(of.matrix @ widths**2) ** 0.5

    def estimated(spread):
        made_up, fitted = replace(observations, log_seconds=exact + spread * offsets), design
        for _ in range(3):
            effects = fit_effects(made_up, fitted, weights)
            fitted = estimate_widths(made_up, fitted, weights, effects, design.deviations)
        return rig_width(fitted)

    assert 1.1 * estimated(0.0) < rig_width(design) < estimated(0.3) / 1.3


def test_a_fit_goes_on_until_it_has_converged(observations):
    taken = []
    fit(observations, steps=1, on_step=lambda: taken.append(None))
    assert 2 < len(taken) < 20


@pytest.mark.parametrize(
    ("name", "broken"),
    [("cg", lambda _, gradient, **options: (0 * gradient, 80)), ("_LONGEST_STEP", 1e-4)],
    ids=["the linear solve fails", "the steps stall"],
)
def test_a_fit_that_does_not_converge_is_refused(observations, monkeypatch, name, broken):
    monkeypatch.setattr(fit_roofline, name, broken)
    with pytest.raises(InputError, match="did not converge"):
        fit(observations.where(np.arange(len(observations.kinds)) < 30))
