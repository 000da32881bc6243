"""What a route needs beyond its request."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.requests import HTTPConnection

from tokcast.app.settings import Settings

if TYPE_CHECKING:
    from tokcast.app.snapshot import LiveSnapshot, Snapshot
    from tokcast.app.store.store import Store


@dataclass(frozen=True, slots=True)
class Context:
    settings: Settings
    live: "LiveSnapshot"

    @property
    def snapshot(self) -> "Snapshot":
        """Read it once for each request: a background refresh may replace it."""
        return self.live.snapshot

    @property
    def store(self) -> "Store":
        return self.live.store


def context_of(request: HTTPConnection) -> Context:
    context: Context = request.app.state.context
    return context
