"""From measurements to a trained artifact."""

import datetime
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.speed.correction import Correction
from tokcast.models.speed.evidence import RunIndex
from tokcast.models.speed.intervals import Intervals
from tokcast.training.data import dataset
from tokcast.training.data.corpus_files import data_hash
from tokcast.training.data.dataset import Observations, Row, trainable
from tokcast.training.data.record import Measurement
from tokcast.training.data.submitted import is_from_key
from tokcast.training.fit.citations import citing
from tokcast.training.fit.conformalize import Calibration, conformalize, evidence
from tokcast.training.fit.design import Design
from tokcast.training.fit.device_votes import cast_votes, with_votes
from tokcast.training.fit.fit_speculation import drafted_rows, with_acceptance_unknown
from tokcast.training.fit.stages import fit

Progress = Callable[[str, float], None]  # what is being done, and the share of the whole that is done


def _borrowed(artifact: Artifact) -> Calibration:
    """Without format 1's flat gain for speculation, which the new fit times."""
    intervals = dict(artifact.intervals.stored)
    intervals["speculation"] = {
        key: value for key, value in intervals["speculation"].items() if key != "speedup"
    }
    return Calibration(artifact.correction.trust, intervals, artifact.rigs)


def _fit_shared(
    rows: Sequence[Row],
    newest: datetime.date,
    progress: Progress,
    calibration_from: Artifact | None,
    catalogue: Catalogue,
) -> Artifact:
    plain = [row for row in rows if trainable(row)]
    drafted = drafted_rows(rows) if plain else []
    observations = Observations.of([*plain, *drafted, *with_acceptance_unknown(drafted)])
    design = Design.of(observations)
    progress("Fitting the roofline and the trees", 0.1)
    fitted = fit(observations, design)
    if calibration_from:
        trust, intervals, rigs = _borrowed(calibration_from)
        intervals |= evidence(observations, newest)
    else:
        trust, intervals, rigs = conformalize(
            observations,
            design,
            fitted,
            newest,
            lambda done: progress("Calibrating on held-out contributors", 0.35 + 0.6 * done),
        )
    parts = (
        design.efficiencies(fitted.effects),
        Correction(fitted.trees, trust),
        Intervals(intervals),
        RunIndex({"credits": [], "runs": []}),
    )
    used = [*plain, *drafted]
    artifact = Artifact(*parts, newest, data_hash(row.measurement for row in rows), len(used), rigs=rigs)
    return citing(artifact, used, catalogue)


def with_keys_runs(shared: Artifact, rows: Sequence[Row], catalogue: Catalogue) -> Artifact:
    """What `shared`, which was fitted without any key's runs, becomes with these."""
    if not rows:
        return shared
    used = [row for row in rows if trainable(row)]
    hashes = shared.data_hash + data_hash(row.measurement for row in rows)
    taught = citing(with_votes(shared, cast_votes(shared, used)), used, catalogue)
    return replace(
        taught, data_hash=hashlib.sha256(hashes.encode()).hexdigest(), rows=shared.rows + len(used)
    )


def train_rows(
    rows: Sequence[Row],
    newest: datetime.date,
    progress: Progress = lambda *_: None,
    calibration_from: Artifact | None = None,
    catalogue: Catalogue | None = None,
) -> Artifact:
    """`catalogue` is the one that resolved the rows, if not the shipped one."""
    catalogue = catalogue or shipped_catalogue()
    trusted = [row for row in rows if not is_from_key(row.measurement)]
    shared = _fit_shared(trusted, newest, progress, calibration_from, catalogue)
    return with_keys_runs(shared, [row for row in rows if is_from_key(row.measurement)], catalogue)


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
    artifact = train_rows(rows, newest, progress, calibration_from, catalogue)
    progress("Trained", 1.0)
    return artifact
