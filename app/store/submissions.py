"""Submitted runs: storing each once, listing and review."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import ColumnElement, Connection, Update, func, select

from tokcast.app.store.database import Repository
from tokcast.app.store.errors import ConflictError, NotFoundError
from tokcast.app.store.keys import sites_by_sender
from tokcast.app.store.submission_rows import COLUMNS, from_row, to_row
from tokcast.app.store.submission_rows import Status as Status
from tokcast.app.store.submission_rows import Submission as Submission
from tokcast.app.store.tables import now, submissions
from tokcast.models.check.verdict import Cause, Verdict
from tokcast.models.request import Name, Strict
from tokcast.training.data.senders import LOCAL as LOCAL
from tokcast.training.readers.text import quoted

Remark = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]

_ROWS_AT_ONCE = 500
_MOST_VERSIONS = 100  # that a history shows before a submission, and after it


@dataclass(slots=True)
class Receipt:
    """The answer to a run. For a `duplicate`, it describes the run that was stored before.

    `reason` says why a run waits. `external_id` is the one that was sent, and `line` is the run's first line
    in a file, or its row in a sheet. `corrected_to` is the id of the submission that replaced it.
    """

    id: str
    duplicate: bool
    status: Status
    verdict: Verdict
    message: str
    causes: list[Cause]
    predictor_version: str
    reason: str | None = None
    standing: str | None = None
    external_id: str | None = None
    line: int | None = None
    corrected_to: str | None = None


@dataclass
class SubmissionPage:
    """`total` counts every match, on all pages."""

    items: list[Submission]
    total: int
    limit: int
    offset: int


@dataclass
class Rechecked:
    """`damaged` reports the submissions that could not be read, and were left as they are."""

    checked: int
    accepted: int
    damaged: list[str] = field(default_factory=list)


class Filter(Strict):
    status: Status | None = Field(None, description="accepted, pending, rejected or corrected.")
    verdict: Verdict | None = Field(None, description="plausible, suspicious, impossible or unverifiable.")
    contributor: Name | None = Field(None, description="Who measured it.")
    model: Name | None = Field(None, description="A catalogue id.")
    device: Name | None = Field(None, description="A catalogue id.")
    sender: Name | None = Field(None, description="`key:` and a key's id, or `local`.")
    external_id: Name | None = Field(None, description="The sender's own id for the row.")


class Listing(Filter):
    order: Literal["oldest", "newest"] = Field("oldest", description="What comes first: oldest or newest.")
    limit: int = Field(50, ge=1, le=1_000, description="Most submissions to list. Default 50.")
    offset: int = Field(0, ge=0, le=10**9, description="Submissions to skip.")


class Review(Strict):
    reason: Remark | None = Field(None, description="Why. The sender can read it.")


_JUDGEMENT = ("status", "reason", "verdict", "message", "standing", "causes", "predictor_version")
_CORRECTED = ("status", "corrected_to", "reason", "reviewed_by", "reviewed_at")
_STATUS = submissions.c.status
_UNDECIDED = (_STATUS == "pending") | (_STATUS == "accepted") & submissions.c.reviewed_by.is_(None)


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    stated = wanted.stated().items()
    return [submissions.c[name] == value for name, value in stated if name in Filter.model_fields]


def not_found(submission_id: str) -> NotFoundError:
    return NotFoundError("id", f"No submission has the id {quoted(submission_id)}.")


def _corrected_already(submission: Submission) -> ConflictError:
    return ConflictError("id", f"Submission {submission.id} was corrected: use {submission.corrected_to}.")


def _find(connection: Connection, submission_id: str | None) -> Submission | None:
    row = submission_id and connection.execute(select(*COLUMNS).filter_by(id=submission_id)).first()
    return from_row(row) if row else None


def _get(connection: Connection, submission_id: str) -> Submission:
    if found := _find(connection, submission_id):
        return found
    raise not_found(submission_id)


def _receipt(sent: Submission, stored: Submission, duplicate: bool) -> Receipt:
    receipt = Receipt(
        stored.id,
        duplicate,
        stored.status,
        stored.verdict,
        stored.message,
        stored.causes,
        stored.predictor_version,
        standing=stored.standing,
        external_id=sent.external_id,
    )
    if sent.sender in (stored.sender, LOCAL):  # a review is for the run's own sender to read
        receipt.reason, receipt.corrected_to = stored.reason, stored.corrected_to
    return receipt


def _completed(stored: Submission, again: Submission) -> Submission:
    """With what a second copy from the same sender adds to it. No copy undoes a review."""
    if again.sender not in (stored.sender, LOCAL):
        return stored
    if stored.damage:
        stored = replace(stored, **{each.column: getattr(again, each.column) for each in stored.damage})
        stored.damage = []
    if again.status == "corrected" and stored.status == "pending":  # from a later export
        stored = replace(stored, **{name: getattr(again, name) for name in _CORRECTED})
    is_unnamed = again.sender == stored.sender and not stored.external_id and stored.status != "corrected"
    if is_unnamed and again.external_id:
        measurement = stored.measurement | {"external_id": again.external_id}
        stored = replace(stored, external_id=again.external_id, measurement=measurement)
    return stored


def _add(connection: Connection, incoming: Sequence[Submission]) -> list[Receipt]:
    query = select(*COLUMNS).where(submissions.c.id.in_([each.id for each in incoming]))
    known = {row.id: from_row(row) for row in connection.execute(query)}
    sites = sites_by_sender(connection, {each.sender for each in incoming})
    new, changed, receipts = {}, {}, []
    for each in incoming:
        if (stored := known.get(each.id)) is None:
            new[each.id] = known[each.id] = replace(each, from_site=sites.get(each.sender, each.from_site))
        elif (completed := _completed(stored, each)) is not stored:
            changed[each.id] = known[each.id] = completed
        receipts.append(_receipt(each, known[each.id], duplicate=stored is not None))
    if new:
        connection.execute(submissions.insert(), [to_row(each) for each in new.values()])
    for each in changed.values():
        connection.execute(submissions.update().filter_by(id=each.id).values(to_row(each)))
    return receipts


def _reviewing(status: Status, review: Review, reviewer: str) -> Update:
    change = submissions.update().where(_STATUS != "corrected")
    return change.values(status=status, reason=review.reason, reviewed_by=reviewer, reviewed_at=now())


class Submissions(Repository):
    def add(self, incoming: Sequence[Submission]) -> list[Receipt]:
        """Store all or nothing, with a receipt for each in order."""
        receipts = []
        with self._database.writing() as connection:
            for start in range(0, len(incoming), _ROWS_AT_ONCE):
                receipts += _add(connection, incoming[start : start + _ROWS_AT_ONCE])
        return receipts

    def get(self, submission_id: str) -> Submission:
        with self._database.reading() as connection:
            return _get(connection, submission_id)

    def page(self, listing: Listing) -> SubmissionPage:
        conditions, position = _conditions(listing), submissions.c.position
        query = select(*COLUMNS).where(*conditions).limit(listing.limit).offset(listing.offset)
        query = query.order_by(position if listing.order == "oldest" else position.desc())
        with self._database.reading() as connection:
            total = connection.scalar(select(func.count()).select_from(submissions).where(*conditions))
            found = [from_row(row) for row in connection.execute(query)]
        return SubmissionPage(found, total or 0, listing.limit, listing.offset)

    def each(self, wanted: Filter | None = None) -> Generator[Submission, None, None]:
        """Oldest first, as of one moment, without holding them all. Damaged ones come too."""
        query = select(*COLUMNS).where(*_conditions(wanted or Filter())).order_by(submissions.c.position)
        with self._database.reading() as connection:
            yield from map(from_row, connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)))

    def review(self, ids: Sequence[str], status: Status, review: Review, reviewer: str) -> list[Submission]:
        """Set the status of all of these or, if one is unknown or was corrected, of none."""
        change, reviewed = _reviewing(status, review, reviewer).returning(*COLUMNS), []
        with self._database.writing() as connection:
            for each in dict.fromkeys(ids):
                if (row := connection.execute(change.filter_by(id=each)).first()) is None:
                    raise _corrected_already(_get(connection, each))
                reviewed.append(from_row(row))
        return reviewed

    def review_all(self, wanted: Filter, status: Status, review: Review, reviewer: str) -> list[Submission]:
        """Set the status of all that match, but those that were corrected."""
        change = _reviewing(status, review, reviewer).where(*_conditions(wanted))
        with self._database.writing() as connection:
            return [from_row(row) for row in connection.execute(change.returning(*COLUMNS))]

    def replace_verdicts(self, judged: Sequence[Submission]) -> Rechecked:
        """Any that was reviewed or corrected in the meantime is left alone."""
        replaced = []
        with self._database.writing() as connection:
            for each in judged:
                row = to_row(each)
                change = submissions.update().where(_UNDECIDED).filter_by(id=each.id)
                values = {name: row[name] for name in (*_JUDGEMENT, "model", "device")}
                if connection.execute(change.values(values)).rowcount:
                    replaced.append(each)
        return Rechecked(len(replaced), sum(each.status == "accepted" for each in replaced))

    def supersede(
        self, original_id: str, correction: Submission, spare_id: str, review: Review, reviewer: str
    ) -> Receipt:
        """Put `correction` in the place of a pending submission. Doing the same again gives a duplicate.

        It is stored under `spare_id` if its own id is the original's, or that of a corrected submission.
        """
        with self._database.writing() as connection:
            original = _get(connection, original_id)
            if original.corrected_to in (correction.id, spare_id):
                done = _get(connection, original.corrected_to)
                if done.corrects != original_id or done.measurement == correction.measurement:
                    return _receipt(correction, done, duplicate=True)
            if original.status == "corrected":
                raise _corrected_already(original)
            if original.status != "pending":
                message = (
                    f"Submission {original_id} is {original.status}, and only a pending one can be corrected."
                )
                raise ConflictError("id", message)
            taken = _find(connection, correction.id)
            if taken and (taken.id == original_id or taken.status == "corrected"):
                correction = replace(correction, id=spare_id)
            (receipt,) = _add(connection, [correction])
            change = _reviewing("corrected", review, reviewer).values(corrected_to=receipt.id)
            connection.execute(change.filter_by(id=original_id))
        return receipt

    def versions(self, submission: Submission) -> list[Submission]:
        """Those that it corrects, itself, and its corrections: oldest first."""
        found = [submission]
        with self._database.reading() as connection:
            for _ in range(_MOST_VERSIONS):
                earlier, later = (
                    _find(connection, found[0].corrects),
                    _find(connection, found[-1].corrected_to),
                )
                if not (earlier or later):
                    break
                found = [each for each in (earlier, *found, later) if each]
        return found
