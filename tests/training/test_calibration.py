"""Calibration on made-up errors, whose right answers are known. Nothing here reaches a predictor."""

import numpy as np
import pytest

from tokcast.models.speed.correction import REGIMES
from tokcast.models.speed.doubts import KINDS, NOVELTIES, SPREAD_FEATURES, TREE_FEATURES
from tokcast.models.speed.intervals import LEVELS
from tokcast.training.fit.calibrate import HeldOut, calibrate_drafts, calibrate_phase

NO_TRUST = dict.fromkeys(REGIMES, 0.0)


def held_out(errors, machines=None, features=None, **more):
    count = len(errors)
    machines = np.arange(count) if machines is None else machines
    features = np.zeros((count, len(SPREAD_FEATURES))) if features is None else features
    weights = 1 / np.bincount(machines)[machines]
    return HeldOut(
        errors, np.zeros(count), features, np.zeros(count, int), weights, machines.astype(str), **more
    )


def ends(stored):
    """Of the 80% interval, for a set-up that is well measured and of no special kind."""
    variances, quantiles = stored["variances"]["local"], stored["quantiles"]["local"]
    spread = (variances["noise"] + variances["rig"]) ** 0.5
    return [spread * quantiles[LEVELS.index(level)] for level in (0.1, 0.9)]


@pytest.mark.parametrize("seed", range(3))
def test_a_machine_counts_once_however_many_runs_it_has(seed):
    errors = np.random.default_rng(seed).normal(0, 0.2, 400)
    machines = np.concatenate([np.arange(400), np.full(5000, 400)])
    low, high = ends(calibrate_phase(held_out(np.append(errors, np.zeros(5000)), machines), NO_TRUST))
    assert np.mean((low < -errors) & (-errors < high)) == pytest.approx(0.8, abs=0.015)


def test_a_source_gets_the_variance_that_held_out_errors_show():
    dice, features = np.random.default_rng(0), np.zeros((3000, len(SPREAD_FEATURES)))
    features[:, : len(NOVELTIES)] = dice.random((3000, len(NOVELTIES))) < 0.3
    years = dice.choice([0, 0, 1.0], 3000)
    errors = dice.normal(0, np.sqrt(0.01 + 0.09 * features[:, NOVELTIES.index("family")] + 0.04 * years))
    found = calibrate_phase(held_out(errors, features=features, drift_years=years), NO_TRUST)["variances"][
        "local"
    ]
    base = found["noise"] + found["rig"]
    assert 6 < found["family"] / base < 14 and 1.2 < found["drift"] / base < 3.2
    assert found["device"] / base < 0.5


@pytest.mark.parametrize(("contrast", "used"), [(1, None), (4, ["local"])])
def test_trees_model_the_spread_only_where_they_help(contrast, used):
    dice, table = np.random.default_rng(0), np.zeros((1200, len(TREE_FEATURES)))
    table[:, len(KINDS) :] = dice.random((1200, len(TREE_FEATURES) - len(KINDS)))
    errors = dice.normal(0, 0.08, 1200) * np.where(table[:, -1] > 0.5, contrast, 1)
    assert calibrate_phase(held_out(errors, tree_features=table), NO_TRUST).get("trees_in") == used


def test_speculation_adds_the_width_that_covers_four_machines_in_five():
    known = np.repeat(["acceptance", "method", "nothing"], 1000)
    errors = np.random.default_rng(0).normal(0, np.repeat([0.2, 0.4, 0.1], 1000))
    widths = calibrate_drafts(errors, np.full(3000, 0.1), known, np.ones(3000))["log_widths"]
    for name in ("acceptance", "method"):
        assert np.mean(abs(errors[known == name]) < np.hypot(0.1, widths[name])) == pytest.approx(
            0.8, abs=0.02
        )
    assert widths["nothing"] == widths["method"], "to say less is never surer"
