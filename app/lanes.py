"""Where a request's work runs, what its client is charged for it, and when it is stopped."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from time import thread_time
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import anyio
from anyio.lowlevel import RunVar

from tokcast.app.limits import Account, Visit, current_visit
from tokcast.app.problems import CLIENT_LEFT, HttpProblem, retry_after
from tokcast.models.work import watcher

Result = TypeVar("Result")

# Threads share one interpreter lock, so more of them would add memory and no speed.
_THREADS_PER_LANE = 2
_MOST_WAITING = 200  # requests of one client in one lane
ON_LOOP_S = 0.01  # of processor time, which is many times what a plain prediction takes


class _Stopped(BaseException):
    """Not an `Exception`, so that no handler of bad input takes it for a fault of one row."""


class _Meter:
    """The processor time of one piece of work. A busy machine does not add to it."""

    def __init__(self, visit: Visit, most_s: float) -> None:
        self._visit, self._most_s = visit, most_s
        self._started_s = self.used_s = 0.0

    def _watch(self) -> None:
        if self._visit.has_left or thread_time() - self._started_s > self._most_s:
            raise _Stopped

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        self._started_s, token = thread_time(), watcher.set(self._watch)
        try:
            with suppress(_Stopped):
                if not self._visit.has_left:
                    return work(*arguments)
            raise _Stopped  # a new one, whose traceback does not hold on to all that the work had made
        finally:
            watcher.reset(token)
            self.used_s = thread_time() - self._started_s


class Lane:
    """Threads for one kind of work. Under a rate limit a client has one at a time, and others go past it."""

    def __init__(self, name: str, account: Account, work_share: float) -> None:
        """`work_share` is how much of the setting `max_work_s` a request may take here."""
        self._work_share = work_share
        self._account, self._threads = account, RunVar[anyio.CapacityLimiter](name)
        self._turns: WeakValueDictionary[tuple[object, str], anyio.Lock] = WeakValueDictionary()

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        threads = self._threads.get(None)
        if threads is None:
            self._threads.set(threads := anyio.CapacityLimiter(_THREADS_PER_LANE))
        visit = current_visit.get()
        if visit is None:
            return await anyio.to_thread.run_sync(work, *arguments, limiter=threads)
        most_s = self._work_share * visit.most_work_s
        meter = _Meter(visit, most_s - visit.used_s)
        async with AsyncExitStack() as held:
            held.enter_context(visit.noticing_departure())
            if visit.is_rationed:
                turn = self._turns.setdefault((threads, visit.client), anyio.Lock())
                if turn.statistics().tasks_waiting >= _MOST_WAITING:
                    raise HttpProblem(429, "Too many of your requests are waiting.", headers=retry_after(2))
                await held.enter_async_context(turn)
            # Only now, because requests that came at once have all been let in.
            visit.check_credit(self._account)
            try:
                return await anyio.to_thread.run_sync(meter.run, work, *arguments, limiter=threads)
            except _Stopped:
                raise _why_stopped(visit, most_s) from None
            finally:
                visit.charge(self._account, meter.used_s)


def _why_stopped(visit: Visit, most_s: float) -> HttpProblem:
    if visit.has_left:
        return HttpProblem(CLIENT_LEFT, "The connection closed before the answer was ready.")
    most = f"{most_s:.3g} s of processor time"
    return HttpProblem(413, f"This needs more than the {most} that it may take. Ask for less at a time.")


# Apart, so that a widget's question never queues behind someone's large file, nor a prediction behind either.
BULK = Lane("bulk", "long", 1)
QUESTIONS = Lane("questions", "long", 1 / 6)
SINGLES = Lane("singles", "single", 1 / 15)


async def on_loop(work: Callable[[], Result]) -> Result:
    """Work that is nearly always short, and changes nothing. If it proves long, a thread starts it again."""
    visit = current_visit.get()
    if visit is None:
        return work()
    visit.check_credit("single")
    meter = _Meter(visit, ON_LOOP_S)
    try:
        with suppress(_Stopped):
            return meter.run(work)
    finally:
        visit.charge("single", meter.used_s)
    visit.used_s = 0.0  # a first request's imports are no reason to refuse it
    return await SINGLES.run(work)
