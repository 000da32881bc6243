"""Pipeline stages on cards of unequal size. A stage holds whole layers, and their share of the cache."""

from itertools import accumulate, pairwise

from tokcast.models.answer import Fit
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.search import best_layers, layer_room_bytes
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

_MOST_USED_SHARE = 0.95


def stage_layers(setup: Setup, fit: Fit) -> list[int] | None:
    """Each card's layers, by its size if that holds the workload. None where an even split is right."""
    if not setup.has_uneven_stages:
        return None
    rooms_bytes = MemoryModel(setup).stage_rooms_bytes
    layers, sizes_gb = setup.shape.layers, setup.rig.memory_gb
    best = best_layers(rooms_bytes, layers)
    ends = [round(layers * size_gb / sum(sizes_gb)) for size_gb in accumulate(sizes_gb, initial=0.0)]
    by_size = [end - start for start, end in pairwise(ends)]
    if not all(by_size):
        return best
    lost_bytes = layers * (layer_room_bytes(rooms_bytes, best) - layer_room_bytes(rooms_bytes, by_size))
    return by_size if lost_bytes <= (_MOST_USED_SHARE * fit.available_gib - fit.required_gib) * GIB else best
