"""The memory and the time that requests' bodies may take to arrive."""

import asyncio
from time import monotonic

from starlette.types import Message, Receive

from tokcast.app.problems import HttpProblem, retry_after

SMALL_BODY_BYTES = 64 * 1024  # always has room
PROGRESS_BYTES = 16 * 1024  # less than this is a trickle, and counts as silence
SILENCE_TIMEOUT_S = 20.0
STALLED_S = 1.0  # after this much silence, a body loses its room to another that needs it
_UPLOADS_AT_ONCE = 4
_UPLOADS_OF_ONE_CLIENT = 2
_CLOSE = {"connection": "close"}


def too_large(most_bytes: int) -> HttpProblem:
    return HttpProblem(413, f"This route takes a body of at most {most_bytes:,} bytes.", "body")


class Room:
    """What one worker holds of large bodies, from their first bytes until they are answered."""

    def __init__(self, upload_bytes: int) -> None:
        self._upload_bytes = upload_bytes
        self.bodies: set[Body] = set()

    def _rivals(self, body: "Body", more_bytes: int) -> "list[Body] | None":
        """The bodies that stand in the way, if there is no room."""
        everyone = [*self.bodies | {body}]
        own = [each for each in everyone if each.client == body.client]
        for bodies, uploads in ((own, _UPLOADS_OF_ONE_CLIENT), (everyone, _UPLOADS_AT_ONCE)):
            if sum(each.size for each in bodies) + more_bytes > uploads * self._upload_bytes:
                return bodies
        return None

    def _clear_way(self, body: "Body", more_bytes: int) -> bool:
        while (rivals := self._rivals(body, more_bytes)) is not None:
            if not (stalled := [each for each in rivals if each.is_stalled]):
                return False
            max(stalled, key=lambda each: each.size).drop()
        return True

    async def admit(self, body: "Body", more_bytes: int) -> None:
        if not self._clear_way(body, more_bytes):
            await asyncio.sleep(STALLED_S)  # by then, any that had stopped count as stalled
            if not self._clear_way(body, more_bytes):
                self.bodies.discard(body)  # at once, so that another that waits may have its room
                raise HttpProblem(429, "Too many uploads are in progress.", headers=retry_after(2))
        self.bodies.add(body)


class Body:
    """One request's body as it arrives. `receive` refuses it as soon as it passes a limit."""

    def __init__(self, receive: Receive, client: str, most_bytes: int, timeout_s: float, room: Room) -> None:
        self.client, self.size, self.has_ended = client, 0, False
        self._receive, self._most_bytes, self._timeout_s, self._room = receive, most_bytes, timeout_s, room
        self._started_s = self._progress_s = 0.0
        self._waiting: asyncio.Timeout | None = None

    @property
    def is_stalled(self) -> bool:
        return self._waiting is not None and monotonic() - self._progress_s >= STALLED_S

    def drop(self) -> None:
        self._room.bodies.discard(self)
        if self._waiting is not None and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def receive(self) -> Message:
        if self.has_ended:
            return await self._receive()
        message = await self._in_time()
        before, more_bytes = self.size, len(message.get("body", b""))
        if before + more_bytes > self._most_bytes:
            raise too_large(self._most_bytes)
        if before + more_bytes > SMALL_BODY_BYTES:
            await self._room.admit(self, more_bytes)
        self.size += more_bytes
        if self.size // PROGRESS_BYTES > before // PROGRESS_BYTES:
            self._progress_s = monotonic()
        self.has_ended = not message.get("more_body")
        return message

    async def _in_time(self) -> Message:
        now_s = monotonic()
        if not self._started_s:
            self._started_s = self._progress_s = now_s
        last_s = self._started_s + self._timeout_s
        try:
            async with asyncio.timeout(min(last_s, self._progress_s + SILENCE_TIMEOUT_S) - now_s) as waiting:
                self._waiting = waiting
                return await self._receive()
        except TimeoutError:
            is_late = monotonic() >= last_s
            reason = f"did not arrive within {self._timeout_s:g} seconds" if is_late else "stopped arriving"
            raise HttpProblem(408, f"The body {reason}. Send it again.", "body", _CLOSE) from None
        finally:
            self._waiting = None
