"""A submission, and its row in the database."""

import datetime
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, get_args

from sqlalchemy import Row

from tokcast.app.store.damage import Damage, read_column, report, typed
from tokcast.app.store.tables import UNKNOWN_TIME, submissions
from tokcast.models.check.verdict import Cause, Verdict
from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.training.data.record import Measurement

Status = Literal["accepted", "pending", "rejected", "corrected"]

_SETUP = frozenset(Request.model_fields)
_VERDICTS = get_args(Verdict)


@dataclass(slots=True)
class Submission:
    """`measurement` is the flat `/check` body plus its provenance, and `payload` the text that it was read
    from. `model` and `device` are catalogue ids, where the names resolved. `reason` says why it waits, or why
    it was reviewed so.

    A correction is a submission of its own: `corrects` is the id of the one that it replaces, and that one's
    `corrected_to` points back. `from_site` says that its key has the scope `site`. `damage` lists the columns
    that could not be read, which are then empty here.
    """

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
    external_id: str | None = None
    standing: str | None = None
    corrects: str | None = None
    corrected_to: str | None = None
    from_site: bool = False
    damage: list[Damage] = field(default_factory=list)

    def record(self) -> Measurement:
        return _record(self.measurement)

    def damage_report(self) -> str:
        return report(f"submission {self.id}", *self.damage)


_NAMES = [each.name for each in fields(Submission) if each.name != "damage"]
COLUMNS = [submissions.c[name] for name in _NAMES]


def _record(measurement: dict[str, Any]) -> Measurement:
    rest = dict(measurement)
    setup = {name: rest.pop(name) for name in measurement if name in _SETUP}
    return Measurement.parse({**rest, "setup": setup})


def _measurement(stored: object) -> dict[str, Any]:
    if not isinstance(stored, dict):
        raise InputError("", "It is not a JSON object.")
    _record(stored)
    return stored


def _causes(stored: object) -> list[Cause]:
    return typed(list[Cause], stored)


def from_row(row: Row[Any]) -> Submission:
    """A row of `COLUMNS`."""
    found = Submission(**row._asdict())
    measurement = read_column("measurement", found.measurement, _measurement)
    causes = read_column("causes", found.causes, _causes)
    found.measurement = {} if isinstance(measurement, Damage) else measurement
    found.causes = [] if isinstance(causes, Damage) else causes
    found.damage = [each for each in (measurement, causes) if isinstance(each, Damage)]
    if found.verdict not in _VERDICTS:
        found.damage.append(Damage("verdict", "It is not a verdict.", found.verdict))
        found.verdict = "unverifiable"
    if found.received_at == UNKNOWN_TIME:
        found.damage.append(Damage("received_at", "It is not a time.", ""))
    return found


def to_row(submission: Submission) -> dict[str, Any]:
    causes = [asdict(cause) for cause in submission.causes]
    return {name: getattr(submission, name) for name in _NAMES} | {"causes": causes}
