"""Export, and the local import that reads an export back whole.

An export is an ordinary tokcast measurement file. What a submission has beyond its measurement travels in
each one's `details`.
"""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from pydantic import AwareDatetime

from tokcast.app.store import intake
from tokcast.app.store.damage import Damage
from tokcast.app.store.intake import REVIEW_KEY, FileFields, Run, judge_rows
from tokcast.app.store.submissions import LOCAL, Status, Submission
from tokcast.models.check.verdict import Cause, Verdict
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor
from tokcast.models.request import Name, Strict
from tokcast.training.data.export import DAMAGED_KEY, ExportFormat, write_measurements
from tokcast.training.data.record import Measurement
from tokcast.training.readers import MAX_FILE_BYTES, Reading, native

MAX_IMPORT_ROWS = 1_000_000
_MAX_EXPORT_BYTES = 2**30
_EXPORT_STARTS = (b'{"format_version":', b"row_id,")
_COPIED = ("contributor", "external_id")  # from a measurement to columns of their own


class _Review(Strict):
    id: str  # an import works it out again, unless it is a correction's
    status: Status
    reason: str | None = None
    verdict: Verdict
    message: str
    causes: list[Cause]
    predictor_version: str
    model: str | None = None
    device: str | None = None
    sender: Name
    received_at: AwareDatetime
    reviewed_by: str | None = None
    reviewed_at: AwareDatetime | None = None
    payload: str
    standing: str | None = None
    corrects: str | None = None
    corrected_to: str | None = None
    from_site: bool = False
    damage: Sequence[Damage] = ()  # for people


def _stand_in(submission: Submission) -> Measurement:
    """A record with no figures, for a run that cannot be read. Its review has the stored text."""
    about = {"row_id": submission.id, "source": native.NAME, "contributor": submission.contributor}
    details = {DAMAGED_KEY: submission.damage_report()}
    return Measurement.parse({"setup": {}, "measured": {}, **about, "details": details})


def _exported(submission: Submission) -> Measurement:
    record = submission.record() if submission.measurement else _stand_in(submission)
    review = _Review.model_construct(**{name: getattr(submission, name) for name in _Review.model_fields})
    return record.replace(details={**record.details, REVIEW_KEY: review.stated()})


def write_export(submissions: Iterable[Submission], format: ExportFormat, out: TextIO) -> list[str]:
    """Returns a report of each damaged one."""
    damaged = []

    def records() -> Iterator[Measurement]:
        for submission in submissions:
            if submission.damage:
                damaged.append(submission.damage_report())
            yield _exported(submission)

    write_measurements(records(), format, out)
    return damaged


def most_bytes(start: bytes) -> int:
    """The size limit of a file that starts so. An export holds a whole database."""
    return _MAX_EXPORT_BYTES if start.startswith(_EXPORT_STARTS) else 4 * MAX_FILE_BYTES


def read_import(data: bytes, given: FileFields, names: Names | None = None) -> Reading:
    return intake.read_file(data, given, names, max_bytes=most_bytes(data), max_rows=MAX_IMPORT_ROWS)


def _restored(record: Measurement, line: int) -> Submission:
    try:
        review = _Review.parse(record.details[REVIEW_KEY])
        for moment in filter(None, (review.received_at, review.reviewed_at)):
            moment.astimezone(datetime.UTC)
    except (InputError, OverflowError) as error:
        remedy = "`--recheck` imports the runs without theirs."
        raise InputError("file", f"The review on line {line} is damaged: {error} {remedy}") from None
    measurement = intake.flat(intake.without_review(record))
    values: dict[str, Any] = dict(review) | {name: measurement.get(name) for name in _COPIED}
    values |= {"id": review.id if review.corrects else intake.identity(measurement), "damage": []}
    return Submission(**values, measurement=measurement)


def submissions_of(predictor: Predictor, reading: Reading, recheck: bool = False) -> Sequence[Submission]:
    """The operator's own file: exported runs keep their review unless `recheck`, and the rest are judged."""
    if recheck:
        return judge_rows(predictor, intake.untrusted_runs(reading), LOCAL)
    runs = list(map(Run, reading.measurements, reading.payloads))
    fresh = iter(judge_rows(predictor, [run for run in runs if REVIEW_KEY not in run.record.details], LOCAL))
    return [
        _restored(run.record, line) if REVIEW_KEY in run.record.details else next(fresh)
        for run, line in zip(runs, reading.lines, strict=True)
    ]
