"""A file sent as a multipart field or as the whole body."""

from dataclasses import dataclass, field

from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header
from starlette.requests import Request

from tokcast.app.bodies import SMALL_BODY_BYTES
from tokcast.app.inputs import (
    MAX_FIELDS,
    MAX_TEXT_CHARS,
    Fields,
    field_kinds,
    form_fields,
    parse_fields,
    query_pairs,
    too_long,
)
from tokcast.app.lanes import BULK, Lane
from tokcast.app.problems import HttpProblem
from tokcast.models.errors import InputError
from tokcast.models.request import MAX_NAME_CHARS
from tokcast.models.work import checkpoint

_MOST_HEADER_BYTES = 8 * 1024  # of one part
_ONE_FILE = "Send one file, in a part named `file`."


@dataclass
class _Part:
    head: bytearray = field(default_factory=bytearray)
    data: bytearray = field(default_factory=bytearray)

    def options(self) -> dict[bytes, bytes]:
        """Those of its Content-Disposition."""
        headers = (line.partition(b":") for line in bytes(self.head).split(b"\n"))
        given = (value for name, _, value in headers if name.lower() == b"content-disposition")
        return parse_options_header(next(given, b""))[1]


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def _malformed(reason: str) -> HttpProblem:
    return HttpProblem(400, f"The multipart body is malformed: {reason}.", "body")


def _parts(body: bytes, content_type: str) -> list[_Part]:
    """Starlette's own form would be parsed on the event loop, and decoded before any length is checked."""
    parts: list[_Part] = []
    ended: list[bool] = []

    def begin() -> None:
        parts.append(_Part())
        if len(parts) > MAX_FIELDS:
            raise InputError("body", f"A form may have at most {MAX_FIELDS} fields.")

    def to_head(data: bytes) -> None:
        parts[-1].head += data
        if len(parts[-1].head) > _MOST_HEADER_BYTES:
            raise _malformed(f"a part's headers may take {_MOST_HEADER_BYTES:,} bytes")

    def on_name(data: bytes, start: int, end: int) -> None:
        to_head(data[start:end])

    def on_value(data: bytes, start: int, end: int) -> None:
        is_first_piece = b":" not in parts[-1].head.rpartition(b"\n")[2]
        to_head(b":" * is_first_piece + data[start:end])

    if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
        raise _malformed("its Content-Type has no boundary")
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": begin,
                "on_header_field": on_name,
                "on_header_value": on_value,
                "on_header_end": lambda: to_head(b"\n"),
                "on_part_data": lambda data, start, end: parts[-1].data.extend(data[start:end]),
                "on_end": lambda: ended.append(True),
            },
        )
        for start in range(0, len(body), SMALL_BODY_BYTES):
            checkpoint()
            parser.write(body[start : start + SMALL_BODY_BYTES])
        parser.finalize()
    except InputError:
        raise
    except ValueError:
        raise _malformed("its parts cannot be told apart") from None
    if parts and not ended:
        raise _malformed("it ends before its last boundary")
    return parts


def _form(body: bytes, content_type: str, schema: type[Fields]) -> tuple[bytes, list[tuple[str, str]]]:
    files, pairs = [], []
    for part in _parts(body, content_type):
        options = part.options()
        if b"name" not in options:
            raise _malformed("a part has no name")
        name = options[b"name"].decode(errors="replace")[:MAX_NAME_CHARS]
        if name == "file":
            files.append(part.data)
        elif b"filename" in options:
            raise InputError("file", _ONE_FILE)
        elif len(part.data) > MAX_TEXT_CHARS and name not in field_kinds(schema).objects:
            raise too_long(name, f"{len(part.data):,} bytes")
        else:
            pairs.append((name, _text(part.data)))
    if len(files) != 1:
        raise InputError("file", _ONE_FILE)
    return bytes(files[0]), pairs


def _text(data: bytearray) -> str:
    try:
        return data.decode()
    except UnicodeError:  # a form on a page in a legacy encoding
        return data.decode("latin-1")


async def uploaded(request: Request, schema: type[Fields], lane: Lane = BULK) -> tuple[bytes, Fields]:
    """The multipart field `file` or else the body, with the fields of the query and of the form."""
    body = await request.body()

    def read() -> tuple[bytes, Fields]:
        data, pairs = (
            _form(body, request.headers["content-type"], schema) if is_multipart(request) else (body, [])
        )
        fields = form_fields(schema, [*query_pairs(request.scope["query_string"]), *pairs])
        return data, parse_fields(schema, fields)

    return await lane.run(read)
