"""The values that a caller may give for a field: the same in Python as in a JSON body."""

import datetime
import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, cast, get_args, get_origin

from pydantic import BaseModel, WrapValidator

from tokcast.models.errors import InputError, Problem

OWN_RUNS = "own_runs"  # the one field that is a list of objects
DESCRIPTIONS = ("hf_config", "gguf_metadata")
MAX_NAME_CHARS = 300
MAX_NESTING = 32
TOO_DEEP = f"JSON may nest at most {MAX_NESTING} levels."
NOT_UNICODE = "Not valid Unicode: JSON is UTF-8, with no lone surrogates."

_HEADER_DEPTH = 5
_MOST_UNKNOWN_FIELDS = 8
_SCALARS = frozenset((str, int, float, bool, type(None)))

_Finding = TypeVar("_Finding")


class Description(dict[str, Any]):
    """A config.json or a GGUF header that has been validated.

    It may be large, and many requests are made from one. They share it, and what is worked out from it.
    """

    def once(self, work_out: Callable[..., _Finding], *arguments: Hashable) -> _Finding:
        """`work_out(self, *arguments)`. What it gives or refuses is kept for as long as the description."""
        findings, key = vars(self).setdefault("findings", {}), (work_out, *arguments)
        if key not in findings:
            try:
                findings[key] = work_out(self, *arguments)
            except InputError as error:
                findings[key] = InputError(*error.args)  # without the traceback and its frames
        if isinstance(found := findings[key], InputError):
            raise InputError(*found.args)
        return cast(_Finding, found)


def as_description(value: dict[str, Any]) -> Description:
    return value if isinstance(value, Description) else Description(value)


def shared_fields(request: BaseModel) -> dict[str, Any]:
    """A request's stated fields, to make another from. Its description is passed on, and not copied."""
    shared = {name: value for name in DESCRIPTIONS if (value := getattr(request, name)) is not None}
    return request.model_dump(mode="json", exclude_none=True, exclude=set(shared)) | shared


@dataclass(frozen=True, slots=True)
class FieldKinds:
    """The fields of a model that text cannot stand for as it is."""

    booleans: frozenset[str]
    lists: frozenset[str]
    objects: frozenset[str]
    nested: dict[str, type[BaseModel]]


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    else:
        yield origin or annotation


@cache
def field_kinds(schema: type[BaseModel]) -> FieldKinds:
    types = {name: set(_alternatives(field.annotation)) for name, field in schema.model_fields.items()}
    nested = {
        name: kind
        for name, kinds in types.items()
        for kind in kinds
        if isinstance(kind, type) and issubclass(kind, BaseModel)
    }
    objects = frozenset(name for name, kinds in types.items() if dict in kinds or name in (*nested, OWN_RUNS))
    lists = frozenset(name for name, kinds in types.items() if kinds & {list, tuple} and str not in kinds)
    return FieldKinds(
        frozenset(name for name, kinds in types.items() if kinds & {bool, Any, object}),
        lists - objects,
        objects,
        nested,
    )


def too_deep(value: object, above: int = 0) -> bool:
    """Whether decoded JSON nests past the limit, once it stands inside `above` more levels."""
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1 - above):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for children in inner for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def without_bulk(header: Any) -> Any:
    """A GGUF header with each list of the tokenizer replaced by its length, and no long text.

    These are megabytes that say nothing else of the shape, and a reply may repeat its request many times.
    """

    def lighter(value: Any, in_tokenizer: bool, depth: int) -> Any:
        if isinstance(value, dict) and depth:
            return {
                key: lighter(inner, in_tokenizer or str(key).startswith("tokenizer"), depth - 1)
                for key, inner in value.items()
                if not (isinstance(inner, str) and len(inner) > MAX_NAME_CHARS)
            }
        return len(value) if in_tokenizer and isinstance(value, list) else value

    return lighter(header, False, _HEADER_DEPTH)


def _validated_once(lighten: Callable[[Any], Any]) -> WrapValidator:
    def validate(value: Any, as_object: Callable[[Any], Any]) -> Description | None:
        if value is None or isinstance(value, Description):
            return value
        return Description(lighten(as_object(value)))

    return WrapValidator(validate)


HfConfig = Annotated[dict[str, Any] | None, _validated_once(dict)]
GgufMetadata = Annotated[dict[str, Any] | None, _validated_once(without_bulk)]


def _json_form(value: Any) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        return value.tolist()
    if isinstance(value, Mapping | Set | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if isinstance(value, datetime.date | Decimal | Fraction):
        return value.isoformat() if isinstance(value, datetime.date) else float(value)
    if isinstance(value, Enum):
        return value.value
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _as_posted(name: str, value: object) -> object:
    """What the server would read, had the value been sent as JSON."""
    try:
        posted = json.loads(json.dumps(value, ensure_ascii=False, default=_json_form).encode())
    except UnicodeError:
        raise InputError(name, NOT_UNICODE) from None
    except RecursionError:
        raise InputError(name, TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise InputError(name, f"This cannot be written as JSON: {error}.") from None
    if too_deep(posted, above=1):
        raise InputError(name, TOO_DEEP)
    return posted


def json_size(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":"), default=_json_form))


def _fewer_unknown(schema: type[BaseModel], fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Each unknown field costs a search for suggestions, and the first few are enough to refuse."""
    known = schema.model_fields
    surplus = set([name for name in fields if name not in known][_MOST_UNKNOWN_FIELDS:])
    return {name: value for name, value in fields.items() if name not in surplus} if surplus else fields


def json_values(schema: type[BaseModel], fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The fields as JSON values. Refuses what pydantic lets through: true as 1, bytes as text, and NUL."""
    if len(fields) > _MOST_UNKNOWN_FIELDS:
        fields = _fewer_unknown(schema, fields)
    kinds, values = field_kinds(schema), {**fields}
    faults: list[Problem] = []
    for name, value in fields.items():
        if type(value) not in _SCALARS:
            try:
                if name in kinds.nested and isinstance(value, Mapping):
                    values[name] = json_values(kinds.nested[name], value, f"{prefix}{name}.")
                elif not isinstance(value, BaseModel | Description):
                    value = values[name] = _as_posted(f"{prefix}{name}"[:MAX_NAME_CHARS], value)
            except InputError as error:
                faults += error.problems
        if type(value) is str and "\0" in value:  # no database stores it
            faults.append(Problem(prefix + str(name)[:MAX_NAME_CHARS], "Text may not hold a NUL character."))
        elif type(value) is bool and name not in kinds.booleans and name in schema.model_fields:
            faults.append(Problem(prefix + name, "This field does not take true or false."))
    if faults:
        raise InputError(faults[0].field, faults[0].message, more=faults[1:])
    return values
