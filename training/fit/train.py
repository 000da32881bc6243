"""From measurements to a trained artifact."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.speed.correction import Correction
from tokcast.models.speed.evidence import STORED_KEY_FIELDS, RunIndex
from tokcast.models.speed.intervals import Intervals
from tokcast.training.data import dataset
from tokcast.training.data.corpus_files import data_hash, sources
from tokcast.training.data.dataset import DECODE, PREFILL, Observations, Row, trainable
from tokcast.training.data.record import Measurement
from tokcast.training.fit.conformalize import Calibration, conformalize, evidence
from tokcast.training.fit.design import Design
from tokcast.training.fit.fit_speculation import drafted_rows, with_acceptance_unknown
from tokcast.training.fit.stages import fit

Progress = Callable[[str, float], None]  # what is being done, and the share of the whole that is done


def _run_index(rows: Sequence[Row]) -> RunIndex:
    """One run for each kind of set-up and each source, which bounds the size."""
    credits: dict[tuple[str, str | None], int] = {}
    runs: dict[object, list[Any]] = {}
    for row in rows:
        if row.case is None or DECODE not in row.seconds or "vm_slice" in row.measurement.flags:
            continue
        if (draft := row.case.setup.draft) and not draft.method_is_stated:
            continue
        measurement, key, work = row.measurement, row.case.run_key(), row.case.setup.work
        source = sources().get(measurement.source or "")
        url = source.url if source and source.url.startswith("http") else None
        credit = (source.credit if source else "A submission to this service", url)
        prefill_tps = round(work.prompt_tokens / row.seconds[PREFILL], 1) if PREFILL in row.seconds else None
        figures = [work.decode_depth, work.batch, round(1 / row.seconds[DECODE], 2), prefill_tps]
        date = measurement.date.isoformat() if measurement.date else None
        cited = credits.setdefault(credit, len(credits))
        entry = [*key[:STORED_KEY_FIELDS], row.case.setup.shape.id, *figures, date, cited]
        entry += [key.drafter] if key.drafter else []
        runs.setdefault(
            (key[:7], key.drafter, round(key.log_depth), round(key.log_batch / 1.5), credit), entry
        )
    return RunIndex({"credits": list(credits), "runs": list(runs.values())})


def _borrowed(artifact: Artifact) -> Calibration:
    """Without format 1's flat gain for speculation, which the new fit times."""
    intervals = dict(artifact.intervals.stored)
    intervals["speculation"] = {
        key: value for key, value in intervals["speculation"].items() if key != "speedup"
    }
    return Calibration(artifact.correction.trust, intervals, artifact.rigs)


def train_rows(
    rows: Sequence[Row],
    newest: datetime.date,
    progress: Progress = lambda *_: None,
    calibration_from: Artifact | None = None,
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
        _run_index([*plain, *drafted]),
    )
    return Artifact(
        *parts, newest, data_hash(row.measurement for row in rows), len(plain) + len(drafted), rigs=rigs
    )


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
