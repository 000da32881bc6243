"""Runs migrations on the connection that tokcast hands over, or on TOKCAST_DATABASE_URL for `alembic`."""

from typing import Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from tokcast.app.settings import Settings
from tokcast.app.store.database import open_engine, take_write_lock
from tokcast.app.store.tables import metadata


def _render_plain_type(kind: str, item: object, _: object) -> str | Literal[False]:
    """A migration must not depend on classes that a later release may change."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


def _run(connection: Connection) -> None:
    context.configure(
        connection,
        target_metadata=metadata,
        transactional_ddl=True,
        render_as_batch=True,
        render_item=_render_plain_type,
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    engine = open_engine(Settings().database_url)
    with engine.begin() as own:
        take_write_lock(own)
        _run(own)
    engine.dispose()
