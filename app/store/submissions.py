"""Submitted runs: storing each once, listing and review."""

import datetime
from collections.abc import Generator, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import ColumnElement, Row, func, select

from tokcast.app.store.database import Repository
from tokcast.app.store.errors import NotFoundError
from tokcast.app.store.tables import now, submissions
from tokcast.models.check.verdict import Cause, Verdict
from tokcast.models.request import Name, Request, Strict
from tokcast.training.data.record import Measurement
from tokcast.training.readers.text import quoted

Status = Literal["accepted", "pending", "rejected"]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]

LOCAL = "local"  # the sender or reviewer, where it was the command line and not a key
_ROWS_AT_ONCE = 500


@dataclass(slots=True)
class Receipt:
    """The answer to a run. For a `duplicate`, it describes the run that was stored before."""

    id: str
    duplicate: bool
    status: Status
    verdict: Verdict
    message: str
    causes: list[Cause]
    predictor_version: str


@dataclass(slots=True)
class Submission:
    """`measurement` is the flat `/check` body plus its provenance, and `payload` the text that it was read
    from. `model` and `device` are catalogue ids, where the names resolved."""

    id: str
    status: Status
    reason: str | None
    verdict: Verdict
    message: str
    causes: list[Cause]
    predictor_version: str
    contributor: str | None
    model: str | None
    device: str | None
    measurement: dict[str, Any]
    payload: str
    sender: str
    received_at: datetime.datetime
    reviewed_by: str | None = None
    reviewed_at: datetime.datetime | None = None

    def record(self) -> Measurement:
        rest = dict(self.measurement)
        setup = {name: rest.pop(name) for name in self.measurement if name in Request.model_fields}
        return Measurement.parse({**rest, "setup": setup})


@dataclass
class SubmissionPage:
    """`total` counts every match, on all pages."""

    items: list[Submission]
    total: int
    limit: int
    offset: int


@dataclass
class Rechecked:
    checked: int
    accepted: int


class Filter(Strict):
    status: Status | None = Field(None, description="accepted, pending or rejected.")
    verdict: Verdict | None = Field(None, description="plausible, suspicious, impossible or unverifiable.")
    contributor: Name | None = Field(None, description="Who measured it.")
    model: Name | None = Field(None, description="A catalogue id.")
    device: Name | None = Field(None, description="A catalogue id.")
    sender: Name | None = Field(None, description="`key:` and a key's id, or `local`.")


class Listing(Filter):
    order: Literal["oldest", "newest"] = Field("oldest", description="What comes first: oldest or newest.")
    limit: int = Field(50, ge=1, le=1_000, description="Most submissions to list. Default 50.")
    offset: int = Field(0, ge=0, le=10**9, description="Submissions to skip.")


class Review(Strict):
    reason: Remark | None = Field(None, description="Why. The sender can read it.")


_NAMES = [field.name for field in fields(Submission)]
_COLUMNS = [submissions.c[name] for name in _NAMES]
_RECEIPT_NAMES = tuple(field.name for field in fields(Receipt) if field.name != "duplicate")
_RECEIPTS = select(*(submissions.c[name] for name in _RECEIPT_NAMES))
_JUDGEMENT = ("status", "verdict", "message", "causes", "predictor_version", "model", "device")


def _values(row: Row[Any]) -> dict[str, Any]:
    return row._asdict() | {"causes": [Cause(**cause) for cause in row.causes]}


def _row(submission: Submission) -> dict[str, Any]:
    causes = [{"code": cause.code, "message": cause.message} for cause in submission.causes]
    return {name: getattr(submission, name) for name in _NAMES} | {"causes": causes}


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    stated = wanted.stated().items()
    return [submissions.c[name] == value for name, value in stated if name in Filter.model_fields]


def not_found(submission_id: str) -> NotFoundError:
    return NotFoundError("id", f"No submission has the id {quoted(submission_id)}.")


class Submissions(Repository):
    def add(self, incoming: Sequence[Submission]) -> list[Receipt]:
        """Store all or nothing, with a receipt for each in order."""
        receipts = []
        with self._database.writing() as connection:
            for start in range(0, len(incoming), _ROWS_AT_ONCE):
                chunk = incoming[start : start + _ROWS_AT_ONCE]
                query = _RECEIPTS.where(submissions.c.id.in_([each.id for each in chunk]))
                known = {row.id: _values(row) for row in connection.execute(query)}
                rows = []
                for each in chunk:
                    duplicate = each.id in known
                    if not duplicate:
                        known[each.id] = {name: getattr(each, name) for name in _RECEIPT_NAMES}
                        rows.append(_row(each))
                    receipts.append(Receipt(duplicate=duplicate, **known[each.id]))
                if rows:
                    connection.execute(submissions.insert(), rows)
        return receipts

    def get(self, submission_id: str) -> Submission:
        with self._database.reading() as connection:
            row = connection.execute(select(*_COLUMNS).where(submissions.c.id == submission_id)).first()
        if row is None:
            raise not_found(submission_id)
        return Submission(**_values(row))

    def page(self, listing: Listing) -> SubmissionPage:
        conditions, position = _conditions(listing), submissions.c.position
        query = select(*_COLUMNS).where(*conditions).limit(listing.limit).offset(listing.offset)
        query = query.order_by(position if listing.order == "oldest" else position.desc())
        with self._database.reading() as connection:
            total = connection.scalar(select(func.count()).select_from(submissions).where(*conditions))
            found = [Submission(**_values(row)) for row in connection.execute(query)]
        return SubmissionPage(found, total or 0, listing.limit, listing.offset)

    def each(self, wanted: Filter | None = None) -> Generator[Submission, None, None]:
        """Oldest first, as of one moment, without holding them all."""
        query = select(*_COLUMNS).where(*_conditions(wanted or Filter())).order_by(submissions.c.position)
        with self._database.reading() as connection:
            for row in connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)):
                yield Submission(**_values(row))

    def review(self, ids: Sequence[str], status: Status, review: Review, reviewer: str) -> list[Submission]:
        """Set the status of all of these or, if one is unknown, of none."""
        change = submissions.update().values(
            status=status, reason=review.reason, reviewed_by=reviewer, reviewed_at=now()
        )
        reviewed = []
        with self._database.writing() as connection:
            for each in dict.fromkeys(ids):
                row = connection.execute(change.where(submissions.c.id == each).returning(*_COLUMNS)).first()
                if row is None:
                    raise not_found(each)
                reviewed.append(Submission(**_values(row)))
        return reviewed

    def replace_verdicts(self, judged: Sequence[Submission]) -> Rechecked:
        """Any that was reviewed in the meantime is left alone."""
        replaced = []
        with self._database.writing() as connection:
            for each in judged:
                row = _row(each)
                change = submissions.update().filter_by(id=each.id, status="pending")
                if connection.execute(change.values({name: row[name] for name in _JUDGEMENT})).rowcount:
                    replaced.append(each)
        return Rechecked(len(replaced), sum(each.status == "accepted" for each in replaced))
