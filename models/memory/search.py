"""Searches for the most that fits."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise


def count_within(room_bytes: float, each_bytes: float, limit: int) -> int:
    if room_bytes < 0:
        return 0
    return limit if room_bytes >= each_bytes * limit else int(room_bytes / each_bytes)


def best_layers(rooms_bytes: Sequence[float], layers: int) -> list[int]:
    """The division of whole layers among cards that leaves each layer most room."""
    counts = [1] * len(rooms_bytes)
    for _ in range(layers - len(counts)):
        counts[max(range(len(counts)), key=lambda card: rooms_bytes[card] / (counts[card] + 1))] += 1
    return counts


def layers_by_size(sizes_gb: Sequence[float], layers: int) -> list[int]:
    """The division of whole layers among cards in proportion to their memory."""
    ends = [round(layers * size_gb / sum(sizes_gb)) for size_gb in accumulate(sizes_gb, initial=0.0)]
    return [end - start for start, end in pairwise(ends)]


def layer_room_bytes(rooms_bytes: Sequence[float], counts: Sequence[int]) -> float:
    """For a layer's weights and cache. Every layer caches the same tokens, so the least decides."""
    return min(room / count for room, count in zip(rooms_bytes, counts, strict=True))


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
