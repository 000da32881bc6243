"""Requests to the one address that the user gave. `http.client` uses no proxy and follows no redirect."""

import http.client
import ipaddress
import json
import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tokcast import __version__
from tokcast.app.bench.job import BenchError, Job
from tokcast.training.readers.text import clean

KEY_VARIABLE = "TOKCAST_BENCH_API_KEY"

Json = dict[str, Any]

_ROUTE = re.compile(r"(?:/v1(?:/chat/completions|/completions|/models)?|/api(?:/generate|/chat|/tags)?)?/*$")
_CONNECT_TIMEOUT_S = 10
_MOST_REPLY_BYTES = 2**26
_MOST_QUOTED_CHARS = 300


class Refusal(BenchError):
    """The server answered, but with an error or not with JSON."""

    status = 0


class Event(NamedTuple):
    at_s: float  # since the request was sent
    body: Json


class Connection:
    """`is_local` is known after the first request."""

    def __init__(self, address: str, job: Job) -> None:
        self._job, self._key = job, os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise BenchError(f"{KEY_VARIABLE} holds characters that no key has.")
        # An address is never quoted before it is known to hold no secret.
        if re.search(r"[@?#]", address):
            raise BenchError(f"--server takes no user, password or query. Put a key in {KEY_VARIABLE}.")
        try:
            url = urlsplit(address.strip() if "://" in address else f"http://{address.strip()}")
            host, port = url.hostname or "", url.port
        except ValueError:
            host = ""
        is_plain = re.fullmatch(r"[!-~]+", address.strip()) and not host.isdigit()
        if not (host and is_plain) or url.scheme not in ("http", "https") or port == 0:
            raise BenchError("--server takes an HTTP address, such as localhost:11434 or https://host/v1.")
        self._is_secure, self._prefix = url.scheme == "https", _ROUTE.sub("", url.path, 1)
        self._address = host, port or (443 if self._is_secure else 80)
        self.name, self.is_local = f"The server at {url.netloc}", False

    def _connected(self) -> http.client.HTTPConnection:
        kind = http.client.HTTPSConnection if self._is_secure else http.client.HTTPConnection
        connection = kind(*self._address, timeout=min(_CONNECT_TIMEOUT_S, self._job.timeout_s))
        try:
            connection.connect()
            own, peer = connection.sock.getsockname()[0], connection.sock.getpeername()[0]
        except (OSError, UnicodeError) as error:
            connection.close()
            why = getattr(error, "strerror", None) or error
            advice = "Check that it is running, and on that port."
            raise BenchError(f"{self.name} cannot be reached: {why}. {advice}") from None
        connection.sock.settimeout(self._job.timeout_s)
        self.is_local = own == peer or ipaddress.ip_address(peer).is_loopback
        return connection

    @contextmanager
    def _exchange(self, route: str, body: Json | None) -> Iterator[tuple[http.client.HTTPResponse, float]]:
        """The reply, and when the request was sent. A server that trickles is cut off as a silent one is."""
        headers = {"Content-Type": "application/json", "User-Agent": f"tokcast/{__version__}"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        data, is_late = None if body is None else json.dumps(body).encode(), threading.Event()
        with closing(self._connected()) as connection:
            link = connection.sock

            def cut_off() -> None:
                is_late.set()
                with suppress(OSError):
                    link.shutdown(socket.SHUT_RDWR)

            watch = threading.Timer(self._job.timeout_s, cut_off)
            watch.daemon = True
            try:
                watch.start()
                sent_s = time.perf_counter()
                connection.request("GET" if data is None else "POST", self._prefix + route, data, headers)
                with connection.getresponse() as reply:
                    self._check(reply, route)
                    yield reply, sent_s
            except (OSError, http.client.HTTPException) as error:
                if not (is_late.is_set() or isinstance(error, TimeoutError)):
                    raise self.broke_off() from None
                is_late.set()
            finally:
                watch.cancel()
                if is_late.is_set():
                    raise self._job.too_slow(self.name) from None

    def broke_off(self) -> BenchError:
        return BenchError(f"{self.name} broke off its reply. Its log may say why.")

    def _check(self, reply: http.client.HTTPResponse, route: str) -> None:
        if 300 <= reply.status < 400:
            target = self.quoted((reply.getheader("Location") or "").partition("?")[0])
            raise BenchError(
                f"{self.name} redirects to {target}. If you trust that address, give it instead."
            )
        if reply.status in (401, 403):
            what = (
                f"refuses the key in {KEY_VARIABLE}"
                if self._key
                else f"wants a key: put it in {KEY_VARIABLE}"
            )
            raise self._refusal(what, reply.status)
        if reply.status != 200:
            text = reply.read(2**16).decode(errors="replace")
            with suppress(ValueError, RecursionError):
                text = _complaint(json.loads(text))
            said = "" if not text.strip() or text.lstrip().startswith("<") else f": {self.quoted(text)}"
            raise self._refusal(f"answered {route} with status {reply.status}{said}", reply.status)

    def _refusal(self, what: str, status: int = 0) -> Refusal:
        refusal = Refusal(f"{self.name} {what}.")
        refusal.status = status
        return refusal

    def quoted(self, text: str) -> str:
        """The server's own words, which may repeat the key."""
        text = text.replace(self._key, "***") if self._key else text
        return '"' + " ".join(text.split()).replace('"', "'")[:_MOST_QUOTED_CHARS] + '"'

    def _decoded(self, data: bytes, route: str) -> Json:
        try:
            body = json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise self._refusal(f"did not answer {route} with a JSON object")
        if body.get("error"):
            raise self._refusal(f"failed: {self.quoted(_complaint(body))}")
        return body

    def ask(self, route: str, body: Json | None = None) -> Json:
        return self.events(route, body, is_stream=False)[-1].body

    def optional(self, route: str, body: Json | None = None) -> Json:
        """For a route that only some servers have."""
        with suppress(Refusal):
            return self.ask(route, body)
        return {}

    def events(self, route: str, body: Json | None, is_stream: bool = True) -> list[Event]:
        """Server-sent events, or the one object of a server that does not stream. Decoded once all are in."""
        lines, size = [], 0
        with self._exchange(route, body) as (reply, sent_s):
            while line := reply.readline(_MOST_REPLY_BYTES + 1 - size):
                lines.append((time.perf_counter() - sent_s, line))
                if (size := size + len(line)) > _MOST_REPLY_BYTES:
                    raise BenchError(f"{self.name} sent a reply of over {_MOST_REPLY_BYTES:,} bytes.")
            if reply.length:
                raise self.broke_off()
        sent = [
            (at_s, *line.partition(b":")) for at_s, line in lines if line.startswith((b"data:", b"error:"))
        ]
        if not (is_stream and sent):
            return [
                Event(lines[-1][0] if lines else 0, self._decoded(b"".join(line for _, line in lines), route))
            ]
        return [
            Event(at_s, self._decoded(data if kind == b"data" else b'{"error":%b}' % data, route))
            for at_s, kind, _, data in sent
            if data.strip() not in (b"", b"[DONE]")
        ]


def _complaint(body: object) -> str:
    while isinstance(body, dict) and (
        key := next((k for k in ("error", "message", "detail") if k in body), "")
    ):
        body = body[key]
    return str(body)


def part(body: object, *keys: str) -> Json:
    """An object inside a reply, which is empty if the reply is of another shape."""
    for key in keys:
        body = body.get(key) if isinstance(body, dict) else None
    return body if isinstance(body, dict) else {}


def parts(body: Json, key: str) -> list[Json]:
    listed = body.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def count(body: Json, key: str) -> int:
    value = body.get(key)
    return value if type(value) is int and 0 < value < 2**53 else 0


def text(body: Json, key: str) -> str:
    return clean(value) if isinstance(value := body.get(key), str) else ""
