"""uvicorn's HTTP protocol, with limits on a request's head and on unread replies, and problem documents."""

import re
from asyncio import TimerHandle

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tokcast.app.problems import HttpProblem

MAX_HEAD_BYTES = 2**20
MAX_UNREAD_BYTES = 128 * 2**20  # of the replies that one worker holds for slow readers
REPLY_TIMEOUT_S = 300.0
_MOST_URL_BYTES = 2**16 - 1  # what httptools can parse
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)

# The connections whose clients are behind with a reply, longest first, each with its time-out.
_behind: dict["BoundedProtocol", TimerHandle] = {}


class BoundedProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None while a body is being read

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if b"h2c" in data:
                # Java's client and `curl --http2` make this offer, and the parser would then skip the body.
                head, gap, body = data.partition(b"\r\n\r\n")
                data = _OFFER_OF_HTTP2.sub(b"", head + gap) + body
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse(431, f"The URL and headers have at most {MAX_HEAD_BYTES:,} bytes.")

    def on_url(self, url: bytes) -> None:
        # What is left of a URL that is cut here is still far too long, and gets the app's 414.
        super().on_url(url[: _MOST_URL_BYTES - len(self.url)])

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def pause_writing(self) -> None:
        """A reply is written whole, and stays in memory until its client has read it."""
        super().pause_writing()
        _behind[self] = self.loop.call_later(REPLY_TIMEOUT_S, self._give_up)
        unread_bytes = sum(each.transport.get_write_buffer_size() for each in _behind)
        for each in list(_behind)[:-1]:
            if unread_bytes > MAX_UNREAD_BYTES:
                unread_bytes -= each.transport.get_write_buffer_size()
                each._give_up()

    def resume_writing(self) -> None:
        self._forget()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def _give_up(self) -> None:
        self._forget()
        self.transport.abort()

    def _forget(self) -> None:
        if timer := _behind.pop(self, None):
            timer.cancel()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "This is not valid HTTP. In a URL, percent-encode all but plain ASCII.")

    def _refuse(self, status: int, message: str) -> None:
        reply = HttpProblem(status, message).response()
        headers = (b"%s: %s\r\n" % pair for pair in (*reply.raw_headers, (b"connection", b"close")))
        self.transport.write(b"".join((STATUS_LINE[status], *headers, b"\r\n", reply.body)))
        self.transport.close()
