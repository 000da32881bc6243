"""From measurements to a trained artifact."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.speed.correction import FEATURES, PHASES, Correction
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.evidence import RunIndex
from tokcast.models.speed.intervals import SPREAD_FEATURES, Intervals
from tokcast.models.speed.trees import Forest
from tokcast.training.data import dataset
from tokcast.training.data.corpus_files import data_hash, sources
from tokcast.training.data.dataset import DECODE, PREFILL, SUBMITTED, Array, Observations, Row, trainable
from tokcast.training.data.record import Measurement
from tokcast.training.data.submitted import within_senders_shares
from tokcast.training.fit import calibrate
from tokcast.training.fit.calibrate import HeldOut, calibrate_speculation, count_support
from tokcast.training.fit.fit_roofline import STEPS, Design, fit_effects
from tokcast.training.fit.fit_trees import fit_trees

Progress = Callable[[str, float], None]  # what is being done, and the share of the whole that is done

_CALIBRATION_FOLDS = 4
_FULL_WEIGHT_RUNS = 8  # a machine's runs past this many count for less and less


class Fitted(NamedTuple):
    effects: Array  # levels by factors
    trees: dict[str, str]  # by phase


def _weights(observations: Observations) -> Array:
    sizes = observations.group_sizes([row.machine for row in observations.rows])
    return within_senders_shares(observations.rows, np.minimum(1.0, (_FULL_WEIGHT_RUNS / sizes) ** 0.5))


def _contributor_weights(observations: Observations, power: float) -> Array:
    sizes = observations.group_sizes([row.contributor for row in observations.rows])
    return _weights(observations) / sizes**power


def _in_phase(observations: Observations, phase: str) -> NDArray[np.bool_]:
    chosen: NDArray[np.bool_] = observations.kinds == (DECODE if phase == "decode" else PREFILL)
    return chosen


def _log_excess(observations: Observations, design: Design, effects: Array) -> Array:
    return observations.log_seconds - observations.predicted_log_seconds(design.factors(effects))


def fit(observations: Observations, design: Design, steps: int = STEPS) -> Fitted:
    """The roofline's effects, and then trees for what the roofline leaves."""
    effects = fit_effects(observations, design, _weights(observations), steps=steps)
    # Decode differences between rigs are mostly quirks, so its trees see only what varies within a rig.
    # Prefill differences are often a driver's or a build's, which others share.
    known = {"decode": design.with_owners(effects), "prefill": design.without_rigs(effects)}
    weights = _contributor_weights(observations, 0.25)
    # The trees have no effect for each sender, so they would relearn what the roofline set aside for one.
    curated = np.array([row.measurement.source != SUBMITTED for row in observations.rows])
    texts = {}
    for phase in PHASES:
        chosen = curated & _in_phase(observations, phase)
        excess = _log_excess(observations, design, known[phase])
        texts[phase] = fit_trees(phase, observations.table.features[chosen], excess[chosen], weights[chosen])
    return Fitted(effects, texts)


def _hold_out(observations: Observations, design: Design, progress: Progress) -> dict[str, HeldOut]:
    """Predict every observation from a fit that lacks its contributor."""
    count = len(observations.kinds)
    excess, trees, spreads = np.full(count, np.nan), np.zeros(count), np.zeros((count, len(SPREAD_FEATURES)))
    names = np.array([row.contributor for row in observations.rows])
    folds = calibrate.fold_of_each(names.tolist(), _CALIBRATION_FOLDS, seed=0)
    for fold in range(_CALIBRATION_FOLDS):
        progress("Calibrating on held-out contributors", 0.3 + 0.65 * fold / _CALIBRATION_FOLDS)
        held = folds == fold
        if held.all() or not held.any():
            continue
        seen, seen_design, unseen = observations.where(~held), design.where(~held), observations.where(held)
        effects, texts = fit(seen, seen_design, steps=8)
        excess[held] = _log_excess(unseen, design.where(held), design.without_rigs(effects))
        spreads[held] = calibrate.spread_table(unseen, count_support(seen))
        for phase, text in texts.items():
            chosen = held & _in_phase(observations, phase)
            trees[chosen] = Forest(text, FEATURES).predict(observations.table.features[chosen])

    weights = _weights(observations)
    whole_machines = np.array(["vm_slice" not in row.measurement.flags for row in observations.rows])
    honest = whole_machines & ~np.isnan(excess)
    masks = {phase: honest & _in_phase(observations, phase) for phase in PHASES}
    return {
        phase: HeldOut(excess[m], trees[m], spreads[m], observations.table.regimes[m], weights[m], names[m])
        for phase, m in masks.items()
    }


def conformalize(
    observations: Observations, design: Design, progress: Progress
) -> tuple[dict[str, dict[str, float]], dict[str, Any]]:
    """By phase, the trust in the trees and the intervals, from errors on held-out contributors."""
    held = _hold_out(observations, design, progress)
    trust = {phase: calibrate.choose_trust(held[phase]) for phase in PHASES}
    return trust, {phase: calibrate.calibrate_phase(held[phase], trust[phase]) for phase in PHASES}


def _speculation(rows: Sequence[Row], efficiencies: Efficiencies) -> dict[str, float]:
    runs = [
        row._replace(seconds={DECODE: row.seconds[DECODE]})
        for row in rows
        if row.excluded == "speculative" and DECODE in row.seconds and trainable(row._replace(excluded=None))
        if (row.measurement.setup.batch or 1) == 1
    ]
    if not runs:
        return calibrate_speculation(np.empty(0), np.empty(0))
    observations = Observations.of(runs)
    factors = efficiencies.factors([case.traits for case in observations.cases], observations.table.scales)
    gains = observations.predicted_log_seconds(factors) - observations.log_seconds
    return calibrate_speculation(gains, _contributor_weights(observations, 0.5))


def _run_index(rows: Sequence[Row]) -> RunIndex:
    """One run for each kind of set-up and each source, which bounds the size."""
    credits: dict[tuple[str, str | None], int] = {}
    runs: dict[object, list[Any]] = {}
    for row in rows:
        if row.case is None or DECODE not in row.seconds or "vm_slice" in row.measurement.flags:
            continue
        measurement, key, work = row.measurement, row.case.run_key(), row.case.setup.work
        source = sources().get(measurement.source or "")
        url = source.url if source and source.url.startswith("http") else None
        credit = (source.credit if source else "A submission to this service", url)
        prefill_tps = round(work.prompt_tokens / row.seconds[PREFILL], 1) if PREFILL in row.seconds else None
        figures = [work.decode_depth, work.batch, round(1 / row.seconds[DECODE], 2), prefill_tps]
        date = measurement.date.isoformat() if measurement.date else None
        entry = [*key, row.case.setup.shape.id, *figures, date, credits.setdefault(credit, len(credits))]
        runs.setdefault((key[:7], round(key.log_depth), round(key.log_batch / 1.5), credit), entry)
    return RunIndex({"credits": list(credits), "runs": list(runs.values())})


def train_rows(
    rows: Sequence[Row],
    newest: datetime.date,
    progress: Progress = lambda *_: None,
    calibration_from: Artifact | None = None,
) -> Artifact:
    usable = [row for row in rows if trainable(row)]
    observations = Observations.of(usable)
    design = Design.of(observations)
    progress("Fitting the roofline and the trees", 0.1)
    effects, trees = fit(observations, design)
    efficiencies = design.efficiencies(effects)
    if calibration_from:
        trust, intervals = calibration_from.correction.trust, dict(calibration_from.intervals.stored)
    else:
        trust, intervals = conformalize(observations, design, progress)
    intervals |= {"support": count_support(observations), "speculation": _speculation(rows, efficiencies)}
    parts = (efficiencies, Correction(trees, trust), Intervals(intervals), _run_index(usable))
    return Artifact(*parts, newest, data_hash(row.measurement for row in rows), len(usable))


def train(
    measurements: Sequence[Measurement],
    catalogue: Catalogue | None = None,
    progress: Progress = lambda *_: None,
    calibration_from: Artifact | None = None,
) -> Artifact:
    """Fit everything. The same measurements give the same artifact.

    `calibration_from` borrows another artifact's intervals, which makes a trial fit several times quicker.
    """
    progress("Resolving measurements", 0.0)
    rows, newest = dataset.resolve_rows(measurements, catalogue or shipped_catalogue())
    artifact = train_rows(rows, newest, progress, calibration_from)
    progress("Trained", 1.0)
    return artifact
