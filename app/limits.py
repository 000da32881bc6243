"""Limits on how much, and how often, a client may send."""

import ipaddress
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokcast.app.problems import HttpProblem, retry_after
from tokcast.app.settings import Settings

PROBES = frozenset(("/healthz", "/readyz", "/metrics"))
MAX_URL_BYTES = 32 * 1024
MAX_CLIENTS = 50_000
BODY_TIMEOUT_S = 120.0

_UPLOAD_PATHS = ("/predict/batch", "/check/batch", "/check/file", "/submissions", "/admin")
_SMALL_BODY_BYTES = 64 * 1024
_UPLOADS_AT_ONCE = 4


def client_key(address: str) -> str:
    """An IPv6 subscriber owns a whole /64."""
    if ":" in address:
        with suppress(ValueError):
            parsed = ipaddress.IPv6Address(address)
            return str(parsed.ipv4_mapped or int(parsed) >> 64)
    return address[:64]


class RateLimiter:
    """A token bucket for each client, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = monotonic) -> None:
        self._capacity, self._per_s, self._clock = float(per_minute), per_minute / 60, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._buckets)

    def wait_s(self, client: str) -> float:
        """Take a token and return 0, or else say how long until there is one."""
        now_s = self._clock()
        tokens, seen_s = self._buckets.pop(client, (self._capacity, now_s))
        tokens = min(self._capacity, tokens + (now_s - seen_s) * self._per_s)
        self._buckets[client] = (tokens - 1 if tokens >= 1 else tokens, now_s)
        if len(self._buckets) > MAX_CLIENTS:
            self._buckets.popitem(last=False)
        return 0.0 if tokens >= 1 else (1 - tokens) / self._per_s


class Limits:
    """Refuses before reading where it can, and otherwise as soon as a body passes its limit."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._rate = RateLimiter(settings.rate_limit) if settings.rate_limit else None
        self._held_bytes = 0  # of the bodies of every request in progress
        self._most_held_bytes = _UPLOADS_AT_ONCE * max(settings.max_upload_bytes, settings.max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_upload = scope["path"].startswith(_UPLOAD_PATHS)
        most_bytes = self._settings.max_upload_bytes if is_upload else self._settings.max_body_bytes
        if refusal := self._refusal(scope, most_bytes):
            await refusal.response()(scope, receive, send)
            return
        read_bytes, deadline_s = 0, 0.0

        async def receive_within_limits() -> Message:
            nonlocal read_bytes, deadline_s
            message = await (_before(deadline_s, receive) if deadline_s else receive())
            # A slow sender holds memory, so the clock starts with the first bytes of an unfinished body.
            deadline_s = (deadline_s or monotonic() + BODY_TIMEOUT_S) if message.get("more_body") else 0.0
            size = len(message.get("body", b""))
            read_bytes += size
            self._held_bytes += size
            if read_bytes > most_bytes:
                raise _too_large(most_bytes)
            if read_bytes > _SMALL_BODY_BYTES and self._held_bytes > self._most_held_bytes:
                raise HttpProblem(429, "Too many uploads are in progress.", headers=retry_after(2))
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._held_bytes -= read_bytes

    def _refusal(self, scope: Scope, most_bytes: int) -> HttpProblem | None:
        if self._rate is not None and scope["path"] not in PROBES:
            address = scope["client"][0] if scope.get("client") else ""
            if wait_s := self._rate.wait_s(client_key(address)):
                message = f"Too many requests: the limit is {self._settings.rate_limit:,} a minute."
                return HttpProblem(429, message, headers=retry_after(wait_s))
        if len(scope.get("raw_path") or b"") + len(scope["query_string"]) > MAX_URL_BYTES:
            message = f"A path and its query have at most {MAX_URL_BYTES:,} bytes. POST a larger request."
            return HttpProblem(414, message, "query")
        for name, value in scope["headers"]:
            if name == b"content-length" and value.isdigit() and float(value) > most_bytes:
                return _too_large(most_bytes)
            if name == b"content-encoding" and value.lower() not in (b"identity", b""):
                return HttpProblem(415, "Send the body with no Content-Encoding.", "body")
        return None


def _too_large(most_bytes: int) -> HttpProblem:
    return HttpProblem(413, f"This route takes a body of at most {most_bytes:,} bytes.", "body")


async def _before(deadline_s: float, receive: Receive) -> Message:
    with anyio.move_on_after(deadline_s - monotonic()):
        return await receive()
    raise HttpProblem(408, f"The body did not arrive within {BODY_TIMEOUT_S:g} seconds.", "body")
