"""Lets a caller stop long work between its steps. With no caller watching, a checkpoint does nothing."""

from collections.abc import Callable
from contextvars import ContextVar

# Called at each checkpoint, in the thread that works. It stops the work by raising.
watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


def checkpoint() -> None:
    """Call this once for each step of a loop whose length the input decides."""
    if (watch := watcher.get()) is not None:
        watch()
