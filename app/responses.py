"""The few steps that every route takes: read the request, answer from the snapshot, write JSON.

Routes take the raw request and return a finished response, so FastAPI validates nothing twice. `describe`
tells OpenAPI what they take and return:

    @router.get("/tune", **describe(query=TuneRequest, reply=Tuning, example={"model": ...}))
    async def tune(request: Request) -> Response:
        return await answer_query(request, TuneRequest, lambda snapshot, ask: ..., long=True)
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from starlette.requests import Request
from starlette.responses import Response

from tokcast import __version__
from tokcast.app.context import context_of
from tokcast.app.inputs import (
    Convert,
    Fields,
    form_fields,
    load_json,
    parse_batch,
    parse_fields,
    query_fields,
    query_pairs,
)
from tokcast.app.json_body import json_body
from tokcast.app.lanes import BULK, QUESTIONS, SINGLES, on_loop
from tokcast.app.openapi import describe as describe
from tokcast.app.problems import HttpProblem, failure
from tokcast.app.publish.export import Asked, Document, Export, exported, widened
from tokcast.app.publish.report import Report
from tokcast.models.errors import InputError
from tokcast.models.guide.price_ages import today

if TYPE_CHECKING:
    from tokcast.app.snapshot import Snapshot

Result = TypeVar("Result")
_FIELDS_IN_BODY = "This route takes its fields in the JSON body, not in the query string."
_LONG_BODY_BYTES = 16 * 1024


def parse_query(request: Request, schema: type[Fields]) -> Fields:
    return parse_fields(schema, query_fields(schema, request.scope["query_string"]))


async def _json_bytes(request: Request) -> bytes:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in ("application/json", "") and not media_type.endswith("+json"):
        raise HttpProblem(415, "Send JSON, with the header `Content-Type: application/json`.", "body")
    return await request.body()


async def read_json(request: Request) -> Any:
    data = await _json_bytes(request)
    return await off_loop(load_json, data) if len(data) > _LONG_BODY_BYTES else load_json(data)


async def parse_body(request: Request, schema: type[Fields]) -> Fields:
    return parse_fields(schema, await read_json(request))


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_body(content), status, headers, "application/json")


async def off_loop(work: Callable[..., Result], *arguments: Any) -> Result:
    """Work on a batch or a file, in a thread. It may be stopped part-way, so it should change nothing.

    Waits on the database belong in Starlette's larger pool.
    """
    return await BULK.run(work, *arguments)


def cache_headers(request: Request, tag: str) -> dict[str, str]:
    """For a reply that depends only on its URL and on `tag`. Weak, since the body may be compressed."""
    url_sum = zlib.crc32(request.scope["query_string"], zlib.crc32(request.scope.get("raw_path") or b""))
    return {
        "etag": f'W/"{__version__}-{tag}-{url_sum:08x}"',
        "cache-control": f"public, max-age={context_of(request).settings.cache_max_age_s}",
    }


def not_modified(request: Request, headers: Mapping[str, str]) -> Response | None:
    """A 304 if the caller already holds the reply that has these `cache_headers`."""
    held = request.headers.get("if-none-match")
    if held and headers["etag"].removeprefix("W/") in held:
        return Response(None, 304, headers)
    return None


async def answer_query(
    request: Request, schema: type[Fields], answer: Callable[["Snapshot", Fields], object], long: bool = False
) -> Response:
    """A cacheable GET. `long` moves the work off the event loop."""
    snapshot = context_of(request).snapshot
    headers = cache_headers(request, snapshot.tag)
    if unchanged := not_modified(request, headers):
        return unchanged
    run = QUESTIONS.run if long else on_loop
    return await run(lambda: json_response(answer(snapshot, parse_query(request, schema)), 200, headers))


def _refuse_query(request: Request) -> None:
    if request.scope["query_string"]:
        raise InputError("query", _FIELDS_IN_BODY)


async def answer_body(
    request: Request,
    schema: type[Fields],
    answer: Callable[["Snapshot", Fields], object],
    long: bool = False,
    convert: Convert | None = None,
) -> Response:
    """A POST that stores nothing."""
    _refuse_query(request)
    data = await _json_bytes(request)
    snapshot = context_of(request).snapshot

    def work() -> Response:
        body = load_json(data)
        return json_response(answer(snapshot, parse_fields(schema, convert(body) if convert else body)))

    run = QUESTIONS.run if long else SINGLES.run if len(data) > _LONG_BODY_BYTES else on_loop
    return await run(work)


def _document_response(document: Document, headers: Mapping[str, str]) -> Response:
    own = {
        "content-disposition": f'inline; filename="{document.file_name}"',
        "access-control-expose-headers": "content-disposition",
        "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
        "cross-origin-resource-policy": "cross-origin",
    }
    return Response(document.text, 200, {**headers, **own}, document.media_type)


@dataclass(frozen=True)
class GuideRoute(Generic[Asked, Result]):
    """A long GET or POST, whose query may ask for a table or a chart of the answer in place of its JSON."""

    schema: type[Asked]
    reply: type[Result]
    answer: Callable[["Snapshot", Asked], Result]
    report: Callable[[Result, Asked], Report]
    example: Mapping[str, Any]

    def in_query(self) -> dict[str, Any]:
        return describe(query=self.schema, reply=self.reply, example=self.example, exports=True)

    def in_body(self) -> dict[str, Any]:
        return describe(body=self.schema, reply=self.reply, example=self.example, exports=True)

    async def respond(self, request: Request) -> Response:
        snapshot, date, is_post = context_of(request).snapshot, today(), request.method == "POST"
        pairs = query_pairs(request.scope["query_string"])
        stated = [pair for pair in pairs if pair[0] not in Export.model_fields]
        export = Export.parse(form_fields(Export, (pair for pair in pairs if pair[0] in Export.model_fields)))
        if is_post and stated:
            raise InputError("query", _FIELDS_IN_BODY)
        data = await _json_bytes(request) if is_post else b""
        tag = snapshot.tag if export.format == "json" else f"{snapshot.tag}-{date}"  # an export is dated
        headers = {} if is_post else cache_headers(request, tag)
        if not is_post and (unchanged := not_modified(request, headers)):
            return unchanged

        def work() -> Response:
            fields = load_json(data) if is_post else form_fields(self.schema, stated)
            for name in Export.model_fields:
                if isinstance(fields, dict) and name in fields:
                    raise InputError(name, "This goes in the query string, also with a JSON body.")
            ask = parse_fields(self.schema, fields)
            reply = self.answer(snapshot, widened(ask, export))
            if export.format == "json":
                return json_response(reply, 200, headers)
            name = request.scope["path"].rpartition("/")[2]
            document = exported(name, self.report(reply, ask), ask, export, snapshot.predictor, date)
            return _document_response(document, headers)

        return await QUESTIONS.run(work)


async def answer_batch(
    request: Request,
    schema: type[Fields],
    answer_many: Callable[["Snapshot", list[Fields]], Sequence[object]],
    convert: Convert | None = None,
) -> Response:
    """`{"requests": [...]}` to `{"results": [...]}`. `answer_many` returns an `InputError` for a bad item."""
    _refuse_query(request)
    data = await _json_bytes(request)
    snapshot = context_of(request).snapshot

    def work() -> Response:
        items = parse_batch(schema, load_json(data), convert)
        answers = iter(answer_many(snapshot, [item for item in items if not isinstance(item, InputError)]))
        results = (item if isinstance(item, InputError) else next(answers) for item in items)
        return json_response({"results": [failure(r) if isinstance(r, InputError) else r for r in results]})

    return await off_loop(work)
