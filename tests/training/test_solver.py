import numpy as np
import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.speed.roofline import Factors
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import Observations, resolve_rows, trainable
from tokcast.training.fit import fit_roofline
from tokcast.training.fit.fit_roofline import Design, fit_effects


@pytest.fixture(scope="module")
def observations():
    rows, _ = resolve_rows(shipped_corpus()[::30], shipped_catalogue())
    return Observations.of([row for row in rows if trainable(row)])


def fit(observations, **options):
    return fit_effects(observations, Design.of(observations), np.ones(len(observations.kinds)), **options)


def test_every_declared_factor_is_fitted(observations):
    moved = np.abs(fit(observations)).max(axis=0)
    assert [name for name, effect in zip(Factors._fields, moved, strict=True) if not effect] == []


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
