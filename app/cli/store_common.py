"""What the database's commands share."""

import datetime
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from pathlib import Path

from tokcast.app.cli.output import console, note, print_json, safe, table
from tokcast.app.settings import Settings
from tokcast.app.store.store import Store
from tokcast.models.errors import InputError
from tokcast.training.readers import MAX_FILE_BYTES

_START_BYTES = 64


def opened_store() -> closing[Store]:
    return closing(Store(Settings().database_url))


def read_input(name: str, most_bytes: Callable[[bytes], int] = lambda _: MAX_FILE_BYTES) -> bytes:
    """A file, or standard input for `-`. `most_bytes` gives the limit for a file that starts so."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            start = file.read(_START_BYTES)
            limit = most_bytes(start)
            data = start + file.read(limit + 1 - len(start))
    except OSError as error:
        raise InputError("file", f"Cannot read {name!r}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError("file", f"The file is larger than the limit of {limit:,} bytes.")
    return data


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cell(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "-" if value in (None, "") else f"{value:g}" if isinstance(value, float) else safe(value)


def print_outcome(outcome: object, as_json: bool, text: str, notes: Iterable[str] = ()) -> None:
    """What a command did: as JSON, or else as notes on standard error and then `text`."""
    if as_json:
        print_json(outcome)
        return
    for line in notes:
        note(line)
    print(text)


def print_table(headers: tuple[str, ...], rows: Iterable[Iterable[object]], empty: str) -> None:
    """The first column holds ids, which stay on one line so that they can be copied."""
    made = table(*headers)
    made.columns[0].no_wrap = True
    for row in rows:
        made.add_row(*map(cell, row))
    console().print(made if made.row_count else empty)
