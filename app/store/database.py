"""Connections and transactions on SQLite or PostgreSQL, and migration on first use."""

import logging
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, exc, inspect, make_url, text

from tokcast import migrations
from tokcast.app.store import tables
from tokcast.app.store.damage import as_text, load_column
from tokcast.app.store.errors import StoreUnavailable

log = logging.getLogger("tokcast.store")

_CONNECT_TIMEOUT_S = 3
_WAIT_FOR_WRITER_S = 60  # longer than the largest import holds the lock
_WRITE_LOCK = int.from_bytes(b"tokcast")
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "json_deserializer": load_column}
# libpq's settings, which the URL may override. The last three notice a server that vanished without a word.
_POSTGRES_DEFAULTS = {
    "connect_timeout": str(_CONNECT_TIMEOUT_S),
    "application_name": "tokcast",
    "client_encoding": "utf8",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}


def open_engine(database_url: str) -> Engine:
    """Connects to nothing yet."""
    try:
        url = make_url(database_url)
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg", "postgresql+psycopg2"):
            url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
            # A writer must see what the one before it committed, whatever the server's default.
            return create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", **_ENGINE_OPTIONS)
        if url.drivername in ("sqlite", "sqlite+pysqlite"):
            return _sqlite_engine(url)
    except (exc.ArgumentError, ValueError):
        pass  # its message may quote the password
    raise StoreUnavailable(
        "TOKCAST_DATABASE_URL should look like sqlite:///path/to/tokcast.db or postgresql://user@host/name."
    )


def _sqlite_engine(url: URL) -> Engine:
    in_memory = url.database in (None, "", ":memory:")  # it lives and dies with its one connection
    engine = create_engine(
        url,
        poolclass=QueuePool,
        pool_size=1 if in_memory else 5,
        max_overflow=0 if in_memory else 40,
        connect_args={"timeout": _WAIT_FOR_WRITER_S, "isolation_level": None, "check_same_thread": False},
        **_ENGINE_OPTIONS,
    )

    @event.listens_for(engine, "do_connect")
    def make_folder(*_: object) -> None:
        if url.database and not in_memory and "uri" not in url.query:
            try:
                Path(url.database).parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise sqlite3.OperationalError(f"its folder cannot be made: {error}") from error

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.text_factory = as_text  # by default, one byte that is not UTF-8 ends the query
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Readers then never wait. SQLite does not apply its busy timeout to this switch, so it is retried."""
    deadline = time.monotonic() + _WAIT_FOR_WRITER_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def take_write_lock(connection: Connection) -> None:
    """Writers take turns on both databases, so what a writer has read stays true until it commits."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '{_WAIT_FOR_WRITER_S}s'; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{_WAIT_FOR_WRITER_S}s'; "
            f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
        )


def mark_changed(connection: Connection) -> None:
    """Tell running servers to reload, once this transaction commits."""
    connection.execute(tables.change_mark.update().values(mark=secrets.token_hex(8)))


def _schema_revision(connection: Connection) -> Any:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(migrations.__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (found := _schema_revision(connection)) not in (None, *known):
        raise StoreUnavailable(
            f"The database was written by a newer release: its schema is {found!r}, and this release knows "
            f"up to {tables.REVISION!r}. Upgrade tokcast, or restore a backup from before the upgrade."
        )
    take_write_lock(connection)
    if _schema_revision(connection) != tables.REVISION:  # another process may have got there first
        command.upgrade(config, "head")
        log.info("Migrated the database to schema %s", tables.REVISION)
    connection.commit()


class Database:
    """Every failure of the database comes out as `StoreUnavailable`, and the next use tries again."""

    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._engine: Engine | None = None
        self._schema_checked = False

    @contextmanager
    def reading(self, check_schema: bool = False) -> Iterator[Connection]:
        self._engine = self._engine or open_engine(self._url)
        try:
            with self._engine.connect() as connection:
                if check_schema or not self._schema_checked:
                    self._schema_checked = False
                    if _schema_revision(connection) != tables.REVISION:
                        _migrate(connection)
                    self._schema_checked = True
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            self._schema_checked = False
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise StoreUnavailable(f"The database cannot be used: {cause}.") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed when the block ends without an error."""
        with self.reading() as connection:
            take_write_lock(connection)
            yield connection
            connection.commit()

    def change_mark(self) -> str:
        """Also notices a database that was emptied, or migrated by a newer release."""
        with self.reading(check_schema=True) as connection:
            return str(connection.scalar(tables.change_mark.select()))

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()


class Repository:
    """The queries for one kind of stored thing."""

    def __init__(self, database: Database) -> None:
        self._database = database
