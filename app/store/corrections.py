"""Correcting a pending submission, and the history of a corrected one.

A stored run never changes, so a reviewer always decides on what they saw. A correction is a new submission,
and the one that it replaces stays, with the status `corrected`.
"""

import datetime
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from tokcast.app.inputs import parse_fields
from tokcast.app.store import intake
from tokcast.app.store.intake import Run, SubmissionRequest
from tokcast.app.store.submission_rows import Status, Submission
from tokcast.app.store.submissions import Receipt, Remark, Review, Submissions
from tokcast.models.check.verdict import Verdict
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Measured
from tokcast.training.data.record import CheckDetails, Measurement

_FIGURES = ("measured", "recomputed")


class CorrectionRequest(SubmissionRequest):
    """The fields to change. Null removes a field, or a figure of `measured`. The rest stay as they are."""

    measured: Measured | None = Field(None, description="The figures to change.")  # type: ignore[assignment]
    reason: Remark | None = Field(None, description="Why it is corrected.")


@dataclass
class Change:
    """A figure is named as in `measured.decode_tps`. Null stands for a field that is not stated."""

    field: str
    before: Any
    after: Any


@dataclass
class Revision:
    """One version of a run. `changes` are against the version before it. In a `corrected` version, `reason`,
    `reviewed_by` and `reviewed_at` say why it was corrected, by whom and when."""

    id: str
    status: Status
    verdict: Verdict
    message: str
    reason: str | None
    received_at: datetime.datetime
    reviewed_by: str | None
    reviewed_at: datetime.datetime | None
    changes: list[Change]


def _body(submission: Submission) -> dict[str, Any]:
    """What a sender may state of it, and so may change."""
    if not submission.measurement:  # it is damaged, and the correction has to give the whole run
        return {"contributor": submission.contributor, "external_id": submission.external_id}
    stated = submission.measurement | CheckDetails.of(submission.measurement.get("details", {})).stated()
    return {name: value for name, value in stated.items() if name in SubmissionRequest.model_fields}


def _merged(body: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = body | changes
    if "gpu" in changes and "device" not in changes:
        merged["device"] = merged.pop("gpu")
    for name in _FIGURES:
        if isinstance(changes.get(name), dict):
            merged[name] = body.get(name, {}) | changes[name]
    if "date" in changes and "as_of" not in changes and body.get("date", "") == body.get("as_of"):
        merged["as_of"] = changes["date"]  # a reader copied it from the date
    return merged


def _corrected(original: Submission, changes: dict[str, Any], payload: str) -> Run:
    run = intake.run_of(parse_fields(SubmissionRequest, _merged(_body(original), changes)), payload)
    if not original.measurement:
        return run
    before = original.record()
    checked = CheckDetails.of(before.details)
    if checked.recomputed and checked.recomputed != CheckDetails.of(run.record.details).recomputed:
        raise InputError(
            "recomputed", "These come from the run's own counts and times, and cannot be changed."
        )
    restated = checked.as_details()
    details = {name: value for name, value in before.details.items() if name not in restated}
    if changes.get("measured"):  # stating the figures settles a reader's guess at them
        details.pop("guessed", None)
    kept = {
        name: getattr(before, name)
        for name in Measurement.model_fields
        if name not in ("setup", *SubmissionRequest.model_fields)
    }
    return run._replace(record=run.record.replace(**kept | {"details": details | run.record.details}))


def correct(
    submissions: Submissions,
    predictor: Predictor,
    original: Submission,
    changes: object,
    payload: str,
    by: str,
) -> Receipt:
    """`changes` is a `CorrectionRequest` as JSON gave it, and `payload` its text."""
    if not isinstance(changes, dict):
        raise InputError("body", "Expected a JSON object of the fields to change.")
    changes = dict(changes)
    review = parse_fields(Review, {"reason": changes.pop("reason", None)})
    (judged,) = intake.judge_requests(predictor, [_corrected(original, changes, payload)], original.sender)
    if isinstance(judged, InputError):
        raise judged
    if judged.measurement == original.measurement:
        raise InputError("", "This changes nothing: the submission has these values already.")
    correction = replace(judged, corrects=original.id, from_site=original.from_site)
    # Not every field is part of an id, and a correction may undo another, so the usual id may be taken.
    spare_id = intake.digest({"corrects": original.id, **judged.measurement})
    return submissions.supersede(original.id, correction, spare_id, review, by)


def _by_field(submission: Submission) -> dict[str, Any]:
    body = _body(submission)
    figures = {f"{kind}.{name}": value for kind in _FIGURES for name, value in body.pop(kind, {}).items()}
    return body | figures


def history(submissions: Submissions, submission: Submission, sender: str | None = None) -> list[Revision]:
    """The versions of its run, oldest first. With `sender`, only those of that sender."""
    revisions: list[Revision] = []
    before: dict[str, Any] = {}
    for version in submissions.versions(submission):
        if sender not in (None, version.sender):
            continue
        after = _by_field(version)
        changes = [
            Change(name, before.get(name), after.get(name))
            for name in before | after
            if revisions and before.get(name) != after.get(name)
        ]
        judged = (version.status, version.verdict, version.message, version.reason)
        review = (version.reviewed_by, version.reviewed_at)
        revisions.append(Revision(version.id, *judged, version.received_at, *review, changes))
        before = after
    return revisions
