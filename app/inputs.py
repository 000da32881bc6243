"""Query strings and JSON bodies, read into `Strict` models."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel

from tokcast._released import serve_old_names
from tokcast.models.errors import InputError
from tokcast.models.field_values import MAX_NESTING, NOT_UNICODE, OWN_RUNS, TOO_DEEP, json_values, too_deep
from tokcast.models.field_values import field_kinds as field_kinds
from tokcast.models.request import MAX_NAME_CHARS, Request, Strict
from tokcast.models.work import checkpoint

Fields = TypeVar("Fields", bound=Strict)
Convert = Callable[[Any], Any]  # rewrites decoded JSON that is in another program's form

MAX_BATCH_ITEMS = 1_000
MAX_BATCH_OWN_RUNS = 4_000  # each costs several predictions
MAX_JSON_CONTAINERS = 100_000
MAX_JSON_VALUES = 500_000
MAX_FIELDS = 200
MAX_TEXT_CHARS = 2**16  # more than any field takes; validation has each one's own limit


def _lenient_json(data: bytes, field: str) -> Any:
    """What orjson refuses. NaN and Infinity are read, so that validation can name their field, and
    because a config.json may hold them."""
    try:
        document = json.loads(data, parse_int=lambda text: int(text) if len(text) < 19 else float(text))
        json.dumps(document, ensure_ascii=False).encode()
    except RecursionError:
        raise InputError(field, TOO_DEEP) from None
    except UnicodeError:
        raise InputError(field, NOT_UNICODE) from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(field, f"Not valid JSON: {error.msg.removesuffix(' at')} at {where}.") from None
    return document


def load_json(data: bytes, field: str = "body") -> Any:
    containers = data.count(b"{") + data.count(b"[")
    # A small value takes many times its text in memory, so count them before reading any.
    if containers > MAX_JSON_CONTAINERS or data.count(b",") > MAX_JSON_VALUES:
        most = f"{MAX_JSON_CONTAINERS:,} objects and lists, and {MAX_JSON_VALUES:,} values"
        raise InputError(field, f"JSON may hold at most {most}.")
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError:
        document = _lenient_json(data, field)
    if containers > MAX_NESTING and too_deep(document):
        raise InputError(field, TOO_DEEP)
    return document


def too_long(name: str, length: str) -> InputError:
    return InputError(name[:MAX_NAME_CHARS], f"This has {length}, far more than the field takes.")


def parse_fields(schema: type[Fields], fields: object) -> Fields:
    """Validate a decoded JSON object, such as one item of a batch."""
    if not isinstance(fields, dict):
        raise InputError("body", "Expected a JSON object of fields.")
    for name, value in fields.items():
        if type(value) is str and len(value) > MAX_TEXT_CHARS:
            raise too_long(name, f"{len(value):,} characters")
    # A request does this itself, on every surface.
    return schema.parse(fields if issubclass(schema, Request) else json_values(schema, fields))


def query_pairs(query: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query.decode(), True, errors="strict", max_num_fields=MAX_FIELDS)
    except UnicodeError:
        raise InputError("query", "The query string is not valid UTF-8.") from None
    except ValueError:
        raise InputError("query", f"A query may have at most {MAX_FIELDS} fields.") from None


def query_fields(schema: type[BaseModel], query: bytes) -> dict[str, Any]:
    return form_fields(schema, query_pairs(query))


def form_fields(schema: type[BaseModel], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A blank value is unstated, as a form sends it. An object is JSON text; a list is comma-separated."""
    kinds, fields = field_kinds(schema), dict[str, Any]()
    for name, text in pairs:
        if not text and (name in schema.model_fields or name == "gpu"):
            continue
        if name in kinds.lists:
            fields.setdefault(name, []).extend(list_items(schema, text))
        elif name in fields:
            raise InputError(name[:MAX_NAME_CHARS], "Given more than once.")
        else:
            fields[name] = load_json(text.encode(), name) if name in kinds.objects else text
    return fields


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def list_items(schema: type[BaseModel], text: str) -> list[str]:
    """The guide splits the lists of its requests itself, because one machine's name may hold commas."""
    return [text] if issubclass(schema, Request) else split_list(text)


def _distinct_own_runs(items: list[Any]) -> int:
    """One list is conditioned on once for each machine that it comes with."""
    asked = [item for item in items if isinstance(item, dict) and isinstance(item.get(OWN_RUNS), list)]
    if not asked:
        return 0
    from tokcast.models.resolve.own_runs import INHERITED

    names = (OWN_RUNS, "gpu", *INHERITED)
    return sum({repr(list(map(item.get, names))): len(item[OWN_RUNS]) for item in asked}.values())


def parse_batch(
    schema: type[Fields], body: object, convert: Convert | None = None
) -> list[Fields | InputError]:
    """The items of `{"requests": [...]}`. A bad item gives its error in its place."""
    if not isinstance(body, dict):
        raise InputError("body", 'Expected a JSON object: {"requests": [...]}.')
    if (unknown := next((name for name in body if name != "requests"), None)) is not None:
        raise InputError(unknown[:MAX_NAME_CHARS], "Unknown field.", ["requests"])
    items = body.get("requests")
    if not isinstance(items, list):
        raise InputError("requests", "Expected a list of requests.")
    if len(items) > MAX_BATCH_ITEMS:
        raise InputError(
            "requests", f"A batch holds at most {MAX_BATCH_ITEMS:,} requests, not {len(items):,}."
        )
    if (count := _distinct_own_runs(items)) > MAX_BATCH_OWN_RUNS:
        message = f"A batch holds at most {MAX_BATCH_OWN_RUNS:,} different own runs, not {count:,}."
        raise InputError("requests", message)
    parsed: list[Fields | InputError] = []
    for item in items:
        checkpoint()
        try:
            parsed.append(parse_fields(schema, convert(item) if convert else item))
        except InputError as error:
            parsed.append(error.with_traceback(None))
    return parsed


serve_old_names(__name__)
