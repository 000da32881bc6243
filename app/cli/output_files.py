"""Writing a file without harming a database, or what was there before."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote, urlsplit

from tokcast.app.database_url import configured_url
from tokcast.models.errors import InputError

_COMPANIONS = ("-wal", "-shm", "-journal")
# How a database, a write-ahead log in either byte order, and a rollback journal start.
_SQLITE_STARTS = (b"SQLite format 3\0", b"7\x7f\x06\x82", b"7\x7f\x06\x83", b"\xd9\xd5\x05\xf9 \xa1c\xd7")
_REPORT_SUFFIXES = (".json", ".csv", ".md", ".png", ".svg")


def _own_files() -> list[Path]:
    """The configured SQLite database and its companions, whether or not they exist yet."""
    scheme, _, rest = configured_url().partition("://")
    if not scheme.startswith("sqlite"):
        return []
    name = rest[1:].partition("?")[0]
    name = urlsplit(name).path if name.startswith("file:") else name
    databases = {os.path.realpath(spelling) for spelling in (name, unquote(name))}
    return [Path(database + suffix) for database in databases for suffix in ("", *_COMPANIONS)]


def _is_own(file: os.stat_result) -> bool:
    return any(own.is_file() and os.path.samestat(file, own.stat()) for own in _own_files())


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16).startswith(_SQLITE_STARTS)


def refuse_database(path: Path) -> None:
    """Call it before the database is opened: closing any handle of a file drops SQLite's locks on it."""
    real = Path(os.path.realpath(path))
    if real in _own_files() or (real.exists() and _is_own(real.stat())):
        raise InputError("output", f"{path} is part of tokcast's own database. Nothing was written.")
    owners = [str(real).removesuffix(suffix) for suffix in _COMPANIONS]
    if any(_is_sqlite(Path(owner)) for owner in {str(real), *owners}):
        raise InputError("output", f"{path} is part of a SQLite database. Nothing was written.")


def refuse_databases_in(folder: Path) -> None:
    """For a command that fills a folder with reports. A database under its usual name may stay there."""
    for path in folder.glob("*"):
        if path.suffix in _REPORT_SUFFIXES:
            refuse_database(path)


def refuse_database_as_stdout() -> None:
    """As after `>> tokcast.db`."""
    with suppress(OSError):  # it may be no file at all
        if _is_own(os.fstat(sys.stdout.fileno())):
            raise InputError("output", "Standard output is tokcast's own database. Nothing was written.")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """The text takes the file's place, and its permissions, only when the block ends without an error."""
    refuse_database(path)
    if path.exists() and not path.is_file():  # such as a pipe
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise InputError("output", f"The folder {path.parent} does not exist.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder) / path.name
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
