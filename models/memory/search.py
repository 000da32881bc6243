"""Searches for the most that fits."""

from bisect import bisect_left
from collections.abc import Callable


def count_within(room_bytes: float, each_bytes: float, limit: int) -> int:
    if room_bytes < 0:
        return 0
    return limit if room_bytes >= each_bytes * limit else int(room_bytes / each_bytes)


def first_true(holds: Callable[[int], bool], low: int, high: int, guess: int) -> int:
    """The least of `low..high` from which `holds` is true, or `high + 1`. A right guess costs two calls."""
    false_at, true_at, step = low - 1, high + 1, 1
    probe = min(max(guess, low), high)
    while false_at < probe < true_at:
        if holds(probe):
            true_at, probe = probe, probe - step
        else:
            false_at, probe = probe, probe + step
        step *= 2
    return bisect_left(range(true_at), True, false_at + 1, key=holds)
