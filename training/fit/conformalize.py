"""Predicts each observation without its contributor, and turns those errors into the stored uncertainty."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed import doubts
from tokcast.models.speed.correction import FEATURES, PHASES, REGIMES
from tokcast.models.speed.doubts import NOVELTIES, SPREAD_FEATURES
from tokcast.models.speed.intervals import Intervals, knowledge
from tokcast.models.speed.trees import Forest
from tokcast.training.data.dataset import Array, Observations
from tokcast.training.data.folds import balanced_folds
from tokcast.training.fit import calibrate
from tokcast.training.fit.calibrate import HeldOut, count_support, latest_software
from tokcast.training.fit.design import Design
from tokcast.training.fit.fit_rigs import fit_rigs
from tokcast.training.fit.fit_speculation import is_drafted
from tokcast.training.fit.slopes import linearise
from tokcast.training.fit.stages import Fitted, fit, in_phase
from tokcast.training.fit.variances import variances_by_source
from tokcast.training.fit.weights import machine_weights

_FOLDS = 4


class Calibration(NamedTuple):
    trust: Mapping[str, Mapping[str, float]]  # in the trees, by phase and regime
    intervals: dict[str, Any]
    rigs: Mapping[str, Any]


class _Unseen(NamedTuple):
    """For each observation, from a fit that lacks its contributor. `log_excess` is NaN where none does."""

    log_excess: Array
    trees: Array
    slopes: Array
    spread_features: Array
    drift_years: Array


def evidence(observations: Observations, newest: datetime.date) -> dict[str, Any]:
    """The part of the stored intervals that says what has been measured."""
    plain = observations.where(~is_drafted(observations))
    return {"support": count_support(plain), "latest": latest_software(plain), "newest": newest.isoformat()}


def _hold_out(
    observations: Observations, design: Design, newest: datetime.date, on_fold: Callable[[float], None]
) -> _Unseen:
    count, drafted = len(observations.kinds), is_drafted(observations)
    tables = np.zeros((count, design.deviations.shape[1])), np.zeros((count, len(SPREAD_FEATURES)))
    found = _Unseen(np.full(count, np.nan), np.zeros(count), *tables, np.zeros(count))
    folds = balanced_folds(observations.rows, _FOLDS, seed=0)
    for fold in range(_FOLDS):
        on_fold(fold / _FOLDS)
        held = folds == fold
        if (held | drafted).all() or not held.any():
            continue
        seen, unseen = observations.where(~held), observations.where(held)
        effects, texts, _ = fit(seen, design.where(~held), width_rounds=0)
        predicted, found.slopes[held] = linearise(
            unseen, design.where(held).factors(design.without_rigs(effects))
        )
        found.log_excess[held] = unseen.log_seconds - predicted
        measured = evidence(seen, newest)
        found.spread_features[held] = calibrate.spread_table(unseen, measured["support"])
        found.drift_years[held] = [
            doubts.drift_years(measured["latest"], newest, case.setup, case.traits) for case in unseen.cases
        ]
        for phase, text in texts.items():
            chosen = held & in_phase(observations, phase)
            found.trees[chosen] = Forest(text, FEATURES).predict(observations.table.features[chosen])
    return found


def _held_out(observations: Observations, unseen: _Unseen, chosen: NDArray[np.bool_]) -> HeldOut:
    some, features = observations.where(chosen), unseen.spread_features[chosen]
    rest = [doubts.tree_features(c.setup, c.traits, c.quantities, c.scales) for c in some.cases]
    return HeldOut(
        unseen.log_excess[chosen],
        unseen.trees[chosen],
        features,
        some.table.regimes,
        machine_weights(some, some.table.regimes.tolist()),
        np.array([row.contributor for row in some.rows]),
        unseen.drift_years[chosen],
        np.hstack([features[:, len(NOVELTIES) :], rest]) if rest else None,
        np.array([case.group for case in some.cases]),
    )


def _speculation(drafted: Observations, log_ratios: Array, plain: Intervals) -> dict[str, Any]:
    bounds, known = [], []
    for case, log_ratio in zip(drafted.cases, log_ratios.tolist(), strict=True):
        assert case.setup.draft
        spread = plain.spreads(case.setup, case.traits, case.quantities, case.scales)[0]
        bounds += plain.predict_interval("decode", case.group, spread, [0.9 if log_ratio > 0 else 0.1])
        is_stated = bool(case.quantities.accepted_length)
        known.append(
            knowledge(case.setup.draft if is_stated else case.setup.draft._replace(accepted_length=None))
        )
    return calibrate.calibrate_drafts(
        log_ratios, np.log(bounds), np.array(known), machine_weights(drafted, known)
    )


def conformalize(
    observations: Observations,
    design: Design,
    fitted: Fitted,
    newest: datetime.date,
    on_fold: Callable[[float], None],
) -> Calibration:
    """`fitted` is of all the observations, and lends its prior widths. `on_fold` is told the share done."""
    design = replace(design, deviations=fitted.deviations)
    unseen, drafted = _hold_out(observations, design, newest, on_fold), is_drafted(observations)
    # A slice of a processor is no machine.
    is_machine = ["vm_slice" not in row.measurement.flags for row in observations.rows]
    residuals = np.where(is_machine, unseen.log_excess, np.nan)
    honest = ~np.isnan(residuals)
    trust, intervals = {}, evidence(observations, newest)
    for phase in PHASES:
        of_phase = in_phase(observations, phase)
        chosen = honest & of_phase & ~drafted
        held = _held_out(observations, unseen, chosen)
        trust[phase] = calibrate.choose_trust(held)
        shares = np.array([trust[phase][name] for name in REGIMES])[observations.table.regimes]
        residuals -= of_phase * shares * unseen.trees
        variances = variances_by_source(
            observations.where(chosen),
            design.where(chosen),
            fitted.effects,
            unseen.slopes[chosen],
            held.weights,
        )
        intervals[phase] = calibrate.calibrate_phase(held, trust[phase], variances)

    chosen, plain = honest & drafted & in_phase(observations, "decode"), {"speculation": {"log_width": 0.0}}
    intervals["speculation"] = _speculation(
        observations.where(chosen), -residuals[chosen], Intervals(intervals | plain)
    )
    return Calibration(trust, intervals, fit_rigs(observations, residuals, unseen.slopes))
