"""The schema. A change here needs a migration, and `alembic check` says when one is missing."""

import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, Column, Integer, Table

from tokcast.app.store.damage import as_text

log = logging.getLogger("tokcast.store")

REVISION = "0002"  # the newest migration; knowing it here keeps Alembic out of an ordinary start
UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)  # stands for a time that cannot be read

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class AnyText(sa.TypeDecorator[str]):
    """Text in which NUL and lone surrogates, which the drivers refuse, become U+FFFD."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)

    def process_result_value(self, value: str | bytes | None, dialect: sa.Dialect) -> str | None:
        return as_text(value) if isinstance(value, bytes) else value  # SQLite lets any column hold a blob


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite forgets a time's zone, and PostgreSQL answers in the connection's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Callable[[Any], datetime | None]:
        read = super().result_processor(dialect, coltype)

        def read_or_unknown(stored: Any) -> datetime | None:
            try:
                return read(stored) if read else stored
            except (ValueError, TypeError, OverflowError):  # SQLite lets it be anything
                log.warning("A stored time is damaged, and is shown as 1970: %.100r", stored)
                return UNKNOWN_TIME

        return read_or_unknown


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

submissions = Table(
    "submissions",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", AnyText, nullable=False, unique=True),
    Column("status", AnyText, nullable=False),
    Column("reason", AnyText),
    Column("verdict", AnyText, nullable=False),
    Column("message", AnyText, nullable=False),
    Column("causes", JSON, nullable=False),
    Column("predictor_version", AnyText, nullable=False),
    Column("contributor", AnyText),
    Column("model", AnyText),
    Column("device", AnyText),
    Column("measurement", JSON, nullable=False),
    Column("payload", AnyText, nullable=False),
    Column("sender", AnyText, nullable=False),
    Column("received_at", UtcTime, nullable=False),
    Column("reviewed_by", AnyText),
    Column("reviewed_at", UtcTime),
    Column("external_id", AnyText, index=True),
    Column("standing", AnyText),
    Column("corrects", AnyText),
    Column("corrected_to", AnyText),
    Column("from_site", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.CheckConstraint("status IN ('accepted', 'pending', 'rejected', 'corrected')", name="status"),
    sa.Index(None, "status", "position"),
    sa.Index(None, "sender", "position"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("name", AnyText, nullable=False),
    Column("scope", AnyText, nullable=False),
    Column("sha256", AnyText, nullable=False, unique=True),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
)

catalogue_entries = Table(
    "catalogue_entries",
    metadata,
    Column("kind", AnyText, primary_key=True),
    Column("id", AnyText, primary_key=True),
    Column("fields", JSON, nullable=False),
)

prices = Table(
    "prices",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("fields", JSON, nullable=False),
)

predictors = Table(
    "predictors",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("version", AnyText, nullable=False, unique=True),
    Column("created_at", UtcTime, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("decision", AnyText, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("recipe", JSON, nullable=False),
    Column("files", sa.LargeBinary, nullable=False),
    Column("devices", JSON, nullable=False, server_default="[]"),
)

# A stack: the newest promotion that is not rolled back is in force. A null version is the shipped predictor.
promotions = Table(
    "promotions",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("version", AnyText, sa.ForeignKey("predictors.version")),
    Column("promoted_at", UtcTime, nullable=False),
    Column("rolled_back_at", UtcTime),
)

# One row, rewritten with each change to what servers answer from. It is random and not a count, so that a
# restored backup cannot be mistaken for the present.
change_mark = Table("change_mark", metadata, Column("mark", AnyText, primary_key=True))
