"""What every request gets: an id, a log line, metrics and CORS. Plain ASGI, which costs microseconds."""

import logging
import random
import re
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokcast.app.limits import PROBES
from tokcast.app.logs import request_id
from tokcast.app.metrics import Metrics
from tokcast.app.problems import HttpProblem

log = logging.getLogger("tokcast.requests")

_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_MOST_LOGGED_CHARS = 200

_CLOSED_TO_BROWSERS = ("/submissions", "/admin", "/metrics")
# Sent whether or not the request has an Origin, so that a CDN's one copy of a reply serves every site.
_CORS_HEADERS = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-expose-headers", b"etag, retry-after, x-request-id"),
]
_PREFLIGHT_HEADERS = {
    "access-control-allow-methods": "GET, HEAD, POST",
    "access-control-allow-headers": "content-type, if-none-match, x-request-id, *",
    "access-control-max-age": "86400",
}


def _is_open(path: str) -> bool:
    return not path.startswith(_CLOSED_TO_BROWSERS)


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)


def _preflight(scope: Scope) -> Response | None:
    if all(name != b"access-control-request-method" for name, _ in scope["headers"]):
        return None
    if _is_open(scope["path"]):
        return Response(None, 204, _PREFLIGHT_HEADERS)
    return HttpProblem(403, "Pages on other sites may not call this route.").response()


class Envelope:
    """The outermost layer, so that refusals and crashes also get an id, a log line and CORS headers."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: frozenset[str]) -> None:
        """`paths` are those of the routes, which label a request that is refused before it reaches one."""
        self._app, self._metrics, self._paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started_s, method, status = perf_counter(), scope["method"], 0
        identity = _request_id(scope)
        headers = [(b"x-request-id", identity), (b"x-content-type-options", b"nosniff")]
        if _is_open(scope["path"]):
            headers += _CORS_HEADERS

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = [pair for pair in message.get("headers", ()) if pair not in headers]
                message["headers"] = own + headers
            await send(message)

        if method == "HEAD":  # the server drops the body, going by its own copy of the scope
            scope = {**scope, "method": "GET"}
        token = request_id.set(identity.decode())
        try:
            answer = (_preflight(scope) if method == "OPTIONS" else None) or self._app
            await answer(scope, receive, send_with_headers)
        except Exception:
            log.exception("unhandled error")
            if status:
                raise
            problem = HttpProblem(500, f"A fault in the service. Its log has request {identity.decode()}.")
            await problem.response()(scope, receive, send_with_headers)
        finally:
            self._record(scope, method, status, perf_counter() - started_s)
            request_id.reset(token)
        return None

    def _record(self, scope: Scope, method: str, status: int, duration_s: float) -> None:
        path = scope["path"]
        route = path if path in self._paths else getattr(scope.get("route"), "path", "unmatched")
        self._metrics.record(route, method, status, duration_s)
        level = logging.DEBUG if path in PROBES and status == 200 else logging.INFO
        if log.isEnabledFor(level):
            fields = {
                "method": method,
                "path": path[:_MOST_LOGGED_CHARS],
                "status": status,
                "duration_ms": round(duration_s * 1e3, 2),
                "client": scope["client"][0][:_MOST_LOGGED_CHARS] if scope.get("client") else None,
            }
            # log.log() would walk the stack for a file and line that the formatter does not print.
            log.handle(log.makeRecord(log.name, level, "", 0, "request", (), None, extra={"fields": fields}))
