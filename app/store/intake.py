"""From runs as they arrive to submissions: provenance, identity and a verdict."""

import datetime
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import orjson
from pydantic import Field

from tokcast.app.store.acceptance import reasons_to_wait
from tokcast.app.store.submissions import Filter, Receipt, Rechecked, Remark, Submission, Submissions
from tokcast.app.store.tables import now
from tokcast.models.check import CheckRequest, CheckResult, check_many
from tokcast.models.errors import InputError
from tokcast.models.field_values import shared_fields
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor
from tokcast.models.request import Name, Request, Strict
from tokcast.training.data.record import CheckDetails, ExternalId, Measurement
from tokcast.training.readers import Notice, Reading, native, read_measurements
from tokcast.training.readers.json_scan import check_nesting

REVIEW_KEY = "submission"  # where in a measurement's `details` an export keeps the rest of the submission
_CHECKED_AT_ONCE = 500
_STANDS_ALONE = (
    "A submission is judged against typical machines, and stored alone: submit each run by itself."
)
_NOT_IDENTITY = frozenset(
    ("source", "row_id", "origin", "repeats", "flags", "note", "details", "external_id")
)
# Release 0.1.0 did not read these from a file, and importing that file again must not store its runs twice.
_NOT_IDENTITY |= {"speculative_method", "draft_tokens", "acceptance_rate", "draft_model", "eager", "os"}


class Provenance(Strict):
    contributor: Name | None = Field(None, description="Who measured it. Keep one name for one person.")
    machine: Name | None = Field(None, description="Which of the contributor's machines.")
    date: datetime.date | None = Field(None, description="When it was measured.")
    note: Remark | None = Field(None, description="Anything that a reviewer should know.")
    external_id: ExternalId | None = Field(None, description="Your own id for the row.")


class SubmissionRequest(Provenance, CheckRequest):
    """A `/check` body, and where the run came from."""

    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = _STANDS_ALONE

    def record(self) -> Measurement:
        setup = {name: getattr(self, name) for name in Request.model_fields}
        about = {name: getattr(self, name) for name in Provenance.model_fields}
        about["details"] = CheckDetails(recomputed=self.recomputed, kv_offload=self.kv_offload).as_details()
        return Measurement(setup=Request(**setup), measured=self.measured, source=native.NAME, **about)


class FileFields(Provenance, Request):
    """What to use where a file does not say."""

    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = _STANDS_ALONE


class RecheckRequest(Strict):
    include_accepted: bool = Field(
        False, description="Also judge the runs that were accepted without a review, which may then wait."
    )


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


def with_lines(receipts: Iterable[Receipt], reading: Reading) -> list[Receipt]:
    """Takes one receipt for each run of the file."""
    return [replace(receipt, line=line) for line, receipt in zip(reading.lines, receipts, strict=False)]


def flat(record: Measurement) -> dict[str, Any]:
    """As stored. Going through JSON text turns a config.json's infinities into nulls."""
    values: dict[str, Any] = orjson.loads(record.model_dump_json(exclude_none=True))
    values = values.pop("setup") | values
    return {name: value for name, value in values.items() if value not in ("", [], {})}


def digest(values: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def identity(measurement: dict[str, Any]) -> str:
    """The same set-up, figures, contributor, machine and date have the same id, in any database."""
    return digest({name: value for name, value in measurement.items() if name not in _NOT_IDENTITY})


def run_of(request: SubmissionRequest, payload: str) -> Run:
    for field in ("hf_config", "gguf_metadata"):
        try:
            check_nesting([{}, getattr(request, field)], above=3)  # or its export could not be read back
        except InputError:
            raise InputError(field, "This is nested too deeply to store.") from None
    return Run(request.record(), payload)


def _append(reading: Reading, record: Measurement, payload: str, line: int) -> None:
    reading.measurements.append(record)
    reading.payloads.append(payload)
    reading.lines.append(line)


def read_file(data: bytes, given: FileFields, names: Names | None = None, **limits: int) -> Reading:
    """A benchmark file, with its gaps filled."""
    fill = shared_fields(given)
    about = {name: getattr(given, name) for name in Provenance.model_fields if fill.pop(name, None)}
    read = read_measurements(data, fill, names=names, **limits)
    kept = Reading(read.format, [], [], read.notices)
    for record, payload, line in zip(read.measurements, read.payloads, read.lines, strict=True):
        try:
            Provenance.parse({"contributor": record.contributor or None, "machine": record.machine or None})
        except InputError as error:
            kept.notices.append(Notice(line, "unreadable", str(error)))
            continue
        missing = {name: value for name, value in about.items() if not getattr(record, name)}
        _append(kept, record.replace(**missing) if missing else record, payload, line)
    return kept


def without_review(record: Measurement) -> Measurement:
    return record.replace(details={key: value for key, value in record.details.items() if key != REVIEW_KEY})


def _leave_out_corrected(reading: Reading) -> None:
    """Judged afresh, the original of a corrected run would count beside its correction."""
    rows = list(zip(reading.measurements, reading.payloads, reading.lines, strict=True))
    reading.measurements, reading.payloads, reading.lines = [], [], []
    for record, payload, line in rows:
        review = record.details.get(REVIEW_KEY)
        if isinstance(review, dict) and review.get("status") == "corrected":
            reading.notices.append(Notice(line, "skipped", "This run was replaced by a correction."))
        else:
            _append(reading, record, payload, line)


def untrusted_runs(reading: Reading) -> list[Run]:
    """A file's runs, without any status or source that it claims for them. `reading` is kept in step."""
    if any(REVIEW_KEY in record.details for record in reading.measurements):
        message = "The statuses and verdicts in this file were ignored, and its runs were checked afresh."
        reading.notices.append(Notice(None, "assumed", message))
        _leave_out_corrected(reading)
    formats = reading.format.split("+")
    sources = () if native.NAME in formats else formats  # tokcast's own records can name any source
    records = [
        without_review(record).replace(source=record.source if record.source in sources else native.NAME)
        for record in reading.measurements
    ]
    return [Run(record, text) for record, text in zip(records, reading.payloads, strict=True)]


def _check_request(record: Measurement) -> CheckRequest | InputError:
    """A record may hold what an earlier release stored, and a request no longer takes."""
    try:
        return record.check_request()
    except InputError as error:
        return error


def _check(predictor: Predictor, records: Sequence[Measurement]) -> Iterator[CheckResult | InputError]:
    for start in range(0, len(records), _CHECKED_AT_ONCE):
        asked = [_check_request(record) for record in records[start : start + _CHECKED_AT_ONCE]]
        results = iter(check_many(predictor, [each for each in asked if isinstance(each, CheckRequest)]))
        yield from (each if isinstance(each, InputError) else next(results) for each in asked)


def _judgement(
    predictor: Predictor,
    record: Measurement,
    result: CheckResult | InputError,
    received_at: datetime.datetime,
) -> dict[str, Any]:
    if isinstance(result, InputError):
        result = CheckResult("unverifiable", str(result), [], {}, None)
    named = result.prediction.resolved if result.prediction else record.setup
    reasons = reasons_to_wait(record, result, received_at)
    return {
        "status": "pending" if reasons else "accepted",
        "reason": " ".join(reasons) or None,
        "verdict": result.verdict,
        "message": result.message,
        "standing": result.standing,
        "causes": result.causes,
        "predictor_version": predictor.version,
        "model": named.model,
        "device": named.device,
    }


def _submission(predictor: Predictor, run: Run, result: CheckResult | InputError, sender: str) -> Submission:
    measurement, received_at = flat(run.record), now()
    return Submission(
        id=identity(measurement),
        contributor=measurement.get("contributor"),
        measurement=measurement,
        payload=run.payload,
        sender=sender,
        received_at=received_at,
        external_id=run.record.external_id,
        **_judgement(predictor, run.record, result, received_at),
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


def recheck(submissions: Submissions, predictor: Predictor, include_accepted: bool = False) -> Rechecked:
    """Judge the pending submissions again and, if asked, those that were accepted without a review."""
    chosen = list(submissions.each(Filter(status="pending")))
    if include_accepted:
        chosen += [each for each in submissions.each(Filter(status="accepted")) if not each.reviewed_by]
    sound = [each for each in chosen if not each.damage]
    records = [each.record() for each in sound]
    judged = [
        replace(each, **_judgement(predictor, record, result, each.received_at))
        for each, record, result in zip(sound, records, _check(predictor, records), strict=True)
    ]
    damaged = [each.damage_report() for each in chosen if each.damage]
    return replace(submissions.replace_verdicts(judged), damaged=damaged)
