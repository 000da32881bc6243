"""The store: a folder with one JSON file for each run.

A file appears whole or not at all, and no command changes another run's file. So two commands need no lock,
and a damaged file costs one run.
"""

import datetime
import hashlib
import itertools
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import AwareDatetime

from tokcast.app.saved_runs import runs_folder
from tokcast.models.errors import InputError
from tokcast.models.request import Strict
from tokcast.training.data.record import Measurement

FORMAT_VERSION = 1

_ID_CHARS = 8
_MOST_FILE_BYTES = 2**20


class Computer(Strict):
    """Where a run was saved. `id` is a digest of the system's own id, where it has one."""

    id: str | None = None
    name: str = ""
    os: str | None = None

    def is_another(self, other: "Computer") -> bool:
        """A new installation changes the id, and a network or a container the name. Neither changes both."""
        return bool(self.id and other.id) and self.id != other.id and self.name != other.name


class _Contents(Strict):
    format_version: int
    saved_at: AwareDatetime
    computer: Computer
    run: Measurement


class SavedRun(NamedTuple):
    id: str
    saved_at: datetime.datetime
    computer: Computer
    run: Measurement

    @property
    def recency(self) -> tuple[datetime.date, datetime.datetime]:
        return self.run.date or self.saved_at.date(), self.saved_at


class Unreadable(NamedTuple):
    id: str
    why: str  # what follows the file's name in a sentence


def _read(path: Path) -> SavedRun | Unreadable | None:
    """None if there is no such file, as when another command has just removed it."""
    try:
        if path.exists() and not path.is_file():
            return Unreadable(path.stem, "is not a plain file")
        with path.open("rb") as file:
            document = json.loads(file.read(_MOST_FILE_BYTES))
        version = document.get("format_version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            return Unreadable(path.stem, f"is in format version {version}, which needs a newer tokcast")
        contents = _Contents.parse(document)
    except FileNotFoundError:
        return None
    except OSError as error:
        return Unreadable(path.stem, f"cannot be read ({error.strerror})")
    except InputError as error:
        return Unreadable(path.stem, f"is damaged ({str(error.problems[0]).rstrip('.')})")
    except (ValueError, RecursionError):
        return Unreadable(path.stem, "is damaged (it is not whole JSON)")
    return SavedRun(path.stem, contents.saved_at, contents.computer, contents.run)


def _paths() -> list[Path]:
    """Names that start with a dot are files being written, or a Mac's notes on a shared disk."""
    try:
        found = sorted(runs_folder().iterdir())
    except FileNotFoundError:
        return []
    return [path for path in found if path.suffix == ".json" and not path.name.startswith(".")]


def read_all() -> tuple[list[SavedRun], list[Unreadable]]:
    """The runs, newest first, and the files that hold none. Raises `OSError` if the folder cannot be read."""
    found = [_read(path) for path in _paths()]
    runs = sorted((each for each in found if isinstance(each, SavedRun)), key=lambda each: each.recency)
    return runs[::-1], [each for each in found if isinstance(each, Unreadable)]


def _identity(run: Measurement, computer: Computer) -> str:
    """The same paste is the same run, on whichever day it is saved."""
    facts = (run.setup.replace(as_of=None).stated(), run.measured.stated(), computer.id or computer.name)
    return json.dumps(facts, sort_keys=True)


def save(run: Measurement, computer: Computer) -> str:
    """Returns the run's id. Saving a run again only makes it the newest."""
    now, identity = datetime.datetime.now(datetime.UTC), _identity(run, computer)
    contents = _Contents(format_version=FORMAT_VERSION, saved_at=now, computer=computer, run=run)
    data = f"{json.dumps(contents.stated(), indent=1)}\n".encode()
    if len(data) > _MOST_FILE_BYTES:
        raise InputError("", f"A saved run may take {_MOST_FILE_BYTES:,} bytes, not {len(data):,}.")
    (folder := runs_folder()).mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count():
        path = folder / f"{hashlib.sha256(f'{attempt}{identity}'.encode()).hexdigest()[:_ID_CHARS]}.json"
        there = _read(path)
        if there is None or (
            isinstance(there, SavedRun) and _identity(there.run, there.computer) == identity
        ):
            break
    descriptor, partial = tempfile.mkstemp(dir=folder, prefix=".", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        Path(partial).replace(path)
    finally:
        with suppress(FileNotFoundError):
            Path(partial).unlink()
    return path.stem


def remove(ids: list[str]) -> list[str]:
    """An id may be cut short, as long as it names one file. Nothing is removed if one does not."""
    paths, chosen = _paths(), {}
    for given in ids:
        named = [path for path in paths if path.stem == given]
        named = named or [path for path in paths if given and path.stem.startswith(given)]
        if len(named) != 1:
            problem = "Several saved runs have an id that starts" if named else "No saved run has the id"
            raise InputError("", f"{problem} {given!r}.", [path.stem for path in named[:5]])
        chosen[named[0].stem] = named[0]
    for path in chosen.values():
        path.unlink(missing_ok=True)
    return list(chosen)
