"""From runs as they arrive to submissions: provenance, identity and a verdict."""

import datetime
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import orjson
from pydantic import Field

from tokcast.app.store.submissions import Filter, Receipt, Rechecked, Remark, Submission, Submissions
from tokcast.app.store.tables import now
from tokcast.models.check import CheckRequest, CheckResult, check_many
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Name, Request, Strict
from tokcast.training.data.record import Measurement
from tokcast.training.readers import Notice, Reading, native, read_measurements
from tokcast.training.readers.json_scan import check_nesting

REVIEW_KEY = "submission"  # where in a measurement's `details` an export keeps the rest of the submission
_CHECKED_AT_ONCE = 500
_STANDS_ALONE = (
    "A submission is judged against typical machines, and stored alone: submit each run by itself."
)
_NOT_IDENTITY = frozenset(("source", "row_id", "origin", "repeats", "flags", "note", "details", "external_id"))
# Release 0.1.0 did not read these from a file, and importing that file again must not store its runs twice.
_NOT_IDENTITY |= {"speculative_method", "draft_tokens", "acceptance_rate", "draft_model", "eager"}


class Provenance(Strict):
    contributor: Name | None = Field(None, description="Who measured it. Keep one name for one person.")
    machine: Name | None = Field(None, description="Which of the contributor's machines.")
    date: datetime.date | None = Field(None, description="When it was measured.")
    note: Remark | None = Field(None, description="Anything that a reviewer should know.")


class SubmissionRequest(Provenance, CheckRequest):
    """A `/check` body, and where the run came from."""

    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = _STANDS_ALONE

    def record(self) -> Measurement:
        setup = {name: getattr(self, name) for name in Request.model_fields}
        about = {name: getattr(self, name) for name in Provenance.model_fields}
        return Measurement(setup=Request(**setup), measured=self.measured, source=native.NAME, **about)


class FileFields(Provenance, Request):
    """What to use where a file does not say."""

    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = _STANDS_ALONE


class Run(NamedTuple):
    record: Measurement
    payload: str


@dataclass
class Intake:
    """What came of a batch or a file. Rows that gave no run are in `notices`."""

    format: str
    stored: int
    duplicates: int
    results: list[Receipt]
    notices: list[Notice]

    @classmethod
    def of(cls, format: str, receipts: list[Receipt], notices: list[Notice]) -> "Intake":
        duplicates = sum(receipt.duplicate for receipt in receipts)
        return cls(format, len(receipts) - duplicates, duplicates, receipts, notices)


def flat(record: Measurement) -> dict[str, Any]:
    """As stored. Going through JSON text turns a config.json's infinities into nulls."""
    values: dict[str, Any] = orjson.loads(record.model_dump_json(exclude_none=True))
    values = values.pop("setup") | values
    return {name: value for name, value in values.items() if value not in ("", [], {})}


def identity(measurement: dict[str, Any]) -> str:
    """The same set-up, figures, contributor, machine and date have the same id, in any database."""
    same = {name: value for name, value in measurement.items() if name not in _NOT_IDENTITY}
    return hashlib.sha256(orjson.dumps(same, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def run_of(request: SubmissionRequest, payload: str) -> Run:
    for field in ("hf_config", "gguf_metadata"):
        try:
            check_nesting([{}, getattr(request, field)], above=3)  # or its export could not be read back
        except InputError:
            raise InputError(field, "This is nested too deeply to store.") from None
    return Run(request.record(), payload)


def read_file(data: bytes, given: FileFields, **limits: int) -> Reading:
    """A benchmark file, with its gaps filled."""
    fill = given.model_dump(exclude_none=True)
    about = {name: fill.pop(name) for name in Provenance.model_fields if name in fill}
    read = read_measurements(data, fill, **limits)
    kept = Reading(read.format, [], [], read.notices)
    for record, payload, line in zip(read.measurements, read.payloads, read.lines, strict=True):
        try:
            Provenance.parse({"contributor": record.contributor or None, "machine": record.machine or None})
        except InputError as error:
            kept.notices.append(Notice(line, "unreadable", str(error)))
            continue
        missing = {name: value for name, value in about.items() if not getattr(record, name)}
        kept.measurements.append(record.replace(**missing) if missing else record)
        kept.payloads.append(payload)
        kept.lines.append(line)
    return kept


def without_review(record: Measurement) -> Measurement:
    return record.replace(details={key: value for key, value in record.details.items() if key != REVIEW_KEY})


def untrusted_runs(reading: Reading) -> list[Run]:
    """A file's runs, without any status or source that it claims for them."""
    if any(REVIEW_KEY in record.details for record in reading.measurements):
        message = "The statuses and verdicts in this file were ignored, and its runs were checked afresh."
        reading.notices.append(Notice(None, "assumed", message))
    formats = reading.format.split("+")
    records = [
        without_review(record).replace(source=record.source if record.source in formats else native.NAME)
        for record in reading.measurements
    ]
    return [Run(record, text) for record, text in zip(records, reading.payloads, strict=True)]


def _check(predictor: Predictor, records: Sequence[Measurement]) -> Iterator[CheckResult | InputError]:
    for start in range(0, len(records), _CHECKED_AT_ONCE):
        chunk = records[start : start + _CHECKED_AT_ONCE]
        yield from check_many(predictor, [record.check_request() for record in chunk])


def _judgement(predictor: Predictor, record: Measurement, result: CheckResult | InputError) -> dict[str, Any]:
    if isinstance(result, InputError):
        result = CheckResult("unverifiable", str(result), [], {}, None)
    named = result.prediction.resolved if result.prediction else record.setup
    return {
        "status": "accepted" if result.verdict == "plausible" else "pending",
        "verdict": result.verdict,
        "message": result.message,
        "causes": result.causes,
        "predictor_version": predictor.version,
        "model": named.model,
        "device": named.device,
    }


def _submission(predictor: Predictor, run: Run, result: CheckResult | InputError, sender: str) -> Submission:
    measurement = flat(run.record)
    return Submission(
        id=identity(measurement),
        reason=None,
        contributor=measurement.get("contributor"),
        measurement=measurement,
        payload=run.payload,
        sender=sender,
        received_at=now(),
        **_judgement(predictor, run.record, result),
    )


def judge_requests(predictor: Predictor, runs: Sequence[Run], sender: str) -> list[Submission | InputError]:
    """A request that `/check` would refuse is refused here too."""
    results = _check(predictor, [run.record for run in runs])
    return [
        result if isinstance(result, InputError) else _submission(predictor, run, result, sender)
        for run, result in zip(runs, results, strict=True)
    ]


def judge_rows(predictor: Predictor, runs: Sequence[Run], sender: str) -> list[Submission]:
    """A file's row that contradicts itself is kept for review, as `unverifiable`."""
    results = _check(predictor, [run.record for run in runs])
    return [_submission(predictor, run, result, sender) for run, result in zip(runs, results, strict=True)]


def recheck(submissions: Submissions, predictor: Predictor) -> Rechecked:
    """Judge the pending submissions again, and accept those that are now plausible."""
    pending = list(submissions.each(Filter(status="pending")))
    records = [submission.record() for submission in pending]
    judged = [
        replace(submission, **_judgement(predictor, record, result))
        for submission, record, result in zip(pending, records, _check(predictor, records), strict=True)
    ]
    return submissions.replace_verdicts(judged)
