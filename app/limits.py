"""Limits on how much, and how often, a client may send, and on how much work it may cause."""

import asyncio
import ipaddress
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from time import monotonic
from typing import Literal

from starlette.types import ASGIApp, Receive, Scope, Send

from tokcast.app.bodies import Body, Room, too_large
from tokcast.app.problems import HttpProblem, retry_after
from tokcast.app.settings import Settings

PROBES = frozenset(("/healthz", "/readyz", "/metrics"))
MAX_URL_BYTES = 32 * 1024
MAX_CLIENTS = 50_000
BODY_TIMEOUT_S = 120.0
REQUESTS_PER_WORK_S = 300  # a rate limit of 6,000 also allows 20 seconds of processor time a minute

# Two, so that a client who has sent too many large files can still ask for one prediction.
Account = Literal["long", "single"]

_UPLOAD_PATHS = ("/predict/batch", "/check/batch", "/check/file", "/submissions", "/admin")
_MOST_CONTENT_TYPE_BYTES = 1024


def client_key(address: str) -> str:
    """An IPv6 subscriber owns a whole /64."""
    if ":" in address:
        with suppress(ValueError):
            parsed = ipaddress.IPv6Address(address)
            return str(parsed.ipv4_mapped or int(parsed) >> 64)
    return address[:64]


class RateLimiter:
    """A token bucket for each client, which holds a minute's allowance and refills evenly."""

    def __init__(self, per_minute: float, clock: Callable[[], float] = monotonic) -> None:
        self._capacity, self._per_s, self._clock = float(per_minute), per_minute / 60, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._buckets)

    def _tokens(self, client: str, now_s: float) -> float:
        tokens, seen_s = self._buckets.get(client, (self._capacity, now_s))
        return min(self._capacity, tokens + (now_s - seen_s) * self._per_s)

    def _keep(self, client: str, tokens: float, now_s: float) -> None:
        self._buckets[client] = (tokens, now_s)
        self._buckets.move_to_end(client)
        if len(self._buckets) > MAX_CLIENTS:
            self._buckets.popitem(last=False)

    def wait_s(self, client: str) -> float:
        """Take a token and return 0, or else say how long until there is one."""
        tokens = self._tokens(client, now_s := self._clock())
        self._keep(client, tokens - 1 if tokens >= 1 else tokens, now_s)
        return 0.0 if tokens >= 1 else (1 - tokens) / self._per_s

    def charge(self, client: str, cost: float) -> None:
        """For a cost that is known only afterwards. It may leave the client in debt."""
        self._keep(client, self._tokens(client, now_s := self._clock()) - cost, now_s)

    def debt_s(self, client: str) -> float:
        """How long until the client is out of debt."""
        return max(-self._tokens(client, self._clock()), 0) / self._per_s


def work_per_minute_s(rate_limit: int) -> float:
    return max(rate_limit / REQUESTS_PER_WORK_S, 1.0)


class Visit:
    """One request's claim on the worker: whose it is, what it has cost, and whether they still wait."""

    def __init__(
        self, scope: Scope, body: Body, settings: Settings, accounts: Mapping[Account, RateLimiter]
    ) -> None:
        self.client, self.has_left, self.is_rationed = body.client, False, bool(accounts)
        self.most_work_s, self.used_s = settings.max_work_s, 0.0
        self._scope, self._body, self._settings, self._accounts = scope, body, settings, accounts

    def check_credit(self, account: Account) -> None:
        if self.is_rationed and (wait_s := self._accounts[account].debt_s(self.client)):
            most = f"{work_per_minute_s(self._settings.rate_limit):.3g} s of processor time a minute"
            raise HttpProblem(429, f"Too much work: the limit is {most}.", headers=retry_after(wait_s))

    def charge(self, account: Account, used_s: float) -> None:
        self.used_s += used_s
        if self.is_rationed:
            self._accounts[account].charge(self.client, used_s)

    @contextmanager
    def noticing_departure(self) -> Iterator[None]:
        """Keeps `has_left` up to date. It cannot while the route has yet to read the body."""

        async def listen() -> None:
            with suppress(HttpProblem):
                while (await self._body.receive())["type"] != "http.disconnect":
                    await asyncio.sleep(0)
                self.has_left = True

        may_listen = self._body.has_ended or self._scope["method"] == "GET"
        listener = asyncio.ensure_future(listen()) if may_listen else None
        try:
            yield
        finally:
            if listener:
                listener.cancel()


current_visit: ContextVar[Visit | None] = ContextVar("visit", default=None)


class Limits:
    """Refuses before reading where it can, and otherwise as soon as a body passes its limit."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._rate = RateLimiter(settings.rate_limit) if settings.rate_limit else None
        self._accounts: dict[Account, RateLimiter] = {}
        if settings.rate_limit:
            work_s = work_per_minute_s(settings.rate_limit)
            self._accounts = {"long": RateLimiter(work_s), "single": RateLimiter(work_s)}
        self._room = Room(max(settings.max_upload_bytes, settings.max_body_bytes))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        client = client_key(scope["client"][0] if scope.get("client") else "")
        is_upload = scope["path"].startswith(_UPLOAD_PATHS)
        most_bytes = self._settings.max_upload_bytes if is_upload else self._settings.max_body_bytes
        if refusal := self._refusal(scope, client, most_bytes):
            await refusal.response()(scope, receive, send)
            return
        body = Body(receive, client, most_bytes, BODY_TIMEOUT_S, self._room)
        token = current_visit.set(Visit(scope, body, self._settings, self._accounts))
        try:
            await self._app(scope, body.receive, send)
        finally:
            current_visit.reset(token)
            body.drop()

    def _refusal(self, scope: Scope, client: str, most_bytes: int) -> HttpProblem | None:
        if self._rate is not None and scope["path"] not in PROBES and (wait_s := self._rate.wait_s(client)):
            message = f"Too many requests: the limit is {self._settings.rate_limit:,} a minute."
            return HttpProblem(429, message, headers=retry_after(wait_s))
        if len(scope.get("raw_path") or b"") + len(scope["query_string"]) > MAX_URL_BYTES:
            message = f"A path and its query have at most {MAX_URL_BYTES:,} bytes. POST a larger request."
            return HttpProblem(414, message, "query")
        for name, value in scope["headers"]:
            if name == b"content-length" and value.isdigit() and float(value) > most_bytes:
                return too_large(most_bytes)
            if name == b"content-encoding" and value.lower() not in (b"identity", b""):
                return HttpProblem(415, "Send the body with no Content-Encoding.", "body")
            if name == b"content-type" and len(value) > _MOST_CONTENT_TYPE_BYTES:
                return HttpProblem(431, f"A Content-Type has at most {_MOST_CONTENT_TYPE_BYTES:,} bytes.")
        return None
