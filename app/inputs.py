"""Query strings and JSON bodies, read into `Strict` models."""

import json
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel

from tokcast._released import serve_old_names
from tokcast.models.errors import InputError
from tokcast.models.field_values import MAX_NESTING, NOT_UNICODE, OWN_RUNS, TOO_DEEP, json_values, too_deep
from tokcast.models.field_values import field_kinds as field_kinds
from tokcast.models.request import MAX_NAME_CHARS, OwnRun, Request, Strict

Fields = TypeVar("Fields", bound=Strict)

MAX_BATCH_ITEMS = 1_000
MAX_BATCH_OWN_RUNS = 4_000  # each costs several predictions
MAX_JSON_CONTAINERS = 100_000
MAX_JSON_VALUES = 500_000
_MOST_FIELDS = 200
_MOST_UNKNOWN_FIELDS = 8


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


def _fewer_unknown(schema: type[BaseModel], fields: dict[str, Any]) -> dict[str, Any]:
    """Each unknown field costs a search for suggestions, and the first few are enough to refuse."""
    known = schema.model_fields
    surplus = set([name for name in fields if name not in known][_MOST_UNKNOWN_FIELDS:])
    return {name: value for name, value in fields.items() if name not in surplus} if surplus else fields


def parse_fields(schema: type[Fields], fields: object) -> Fields:
    """Validate a decoded JSON object, such as one item of a batch."""
    if not isinstance(fields, dict):
        raise InputError("body", "Expected a JSON object of fields.")
    if len(fields) > _MOST_UNKNOWN_FIELDS:
        fields = _fewer_unknown(schema, fields)
    if isinstance(runs := fields.get(OWN_RUNS), list | dict):
        listed = runs if isinstance(runs, list) else [runs]
        fields = fields | {
            OWN_RUNS: [_fewer_unknown(OwnRun, r) if isinstance(r, dict) else r for r in listed]
        }
    # A request does this itself, on every surface.
    return schema.parse(fields if issubclass(schema, Request) else json_values(schema, fields))


def query_fields(schema: type[BaseModel], query: bytes) -> dict[str, Any]:
    """A blank value is unstated, as a form sends it. An object is JSON text; a list is comma-separated."""
    try:
        pairs = parse_qsl(query.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS)
    except UnicodeError:
        raise InputError("query", "The query string is not valid UTF-8.") from None
    except ValueError:
        raise InputError("query", f"A query may have at most {_MOST_FIELDS} fields.") from None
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


def parse_batch(schema: type[Fields], body: object) -> list[Fields | InputError]:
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
        try:
            parsed.append(parse_fields(schema, item))
        except InputError as error:
            parsed.append(error.with_traceback(None))
    return parsed


serve_old_names(__name__)
