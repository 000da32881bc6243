"""Stored values that cannot be read. One is reported and left as it is, and the rest are used."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

import orjson
from pydantic import TypeAdapter, ValidationError

from tokcast.models.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Damage:
    """`stored` is what the column holds, as text."""

    column: str
    problem: str
    stored: str


@dataclass(frozen=True)
class NotJson:
    """What a JSON column gives when it holds something else."""

    text: str


def as_text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")


def load_column(stored: object) -> Any:
    """Never raises, since an error here would end the whole query."""
    text = as_text(stored) if isinstance(stored, bytes) else str(stored)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return NotJson(text)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def typed(kind: type[Value], stored: object) -> Value:
    """A field that this release lacks is passed over, and one that is newer takes its default."""
    try:
        value: Value = _adapter(cast(Hashable, kind)).validate_python(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(".".join(map(str, first["loc"])), f"{first['msg']}.") from None
    return value


def read_column(column: str, stored: Any, read: Callable[[Any], Value]) -> Value | Damage:
    """`read` raises `InputError` for a value that it cannot use."""
    if isinstance(stored, NotJson):
        return Damage(column, "It is not valid JSON.", stored.text)
    try:
        orjson.dumps(stored)  # or no reply could hold it
        return read(stored)
    except orjson.JSONEncodeError:
        problem = "It is nested too deeply, or holds a number or text that is out of range."
    except InputError as error:
        problem = str(error)
    return Damage(column, problem, json.dumps(stored))


def report(what: str, *damage: Damage) -> str:
    return " ".join(f"The `{each.column}` column of {what} is damaged. {each.problem}" for each in damage)
