"""Pipeline stages on cards of unequal size. A stage holds whole layers, and their share of the cache."""

from tokcast.models.answer import Fit
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.search import best_layers, layer_room_bytes, layers_by_size
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

_MOST_USED_SHARE = 0.95


def stage_layers(setup: Setup, fit: Fit) -> list[int] | None:
    """Each card's layers, by its size if that holds the workload. None where an even split is right."""
    if not setup.has_uneven_stages:
        return None
    memory, layers = MemoryModel(setup), setup.shape.layers
    if memory.checked_layers:
        return memory.checked_layers
    rooms_bytes = memory.stage_rooms_bytes
    best, by_size = best_layers(rooms_bytes, layers), layers_by_size(setup.rig.memory_gb, layers)
    if not all(by_size):
        return best
    lost_bytes = layers * (layer_room_bytes(rooms_bytes, best) - layer_room_bytes(rooms_bytes, by_size))
    return by_size if lost_bytes <= (_MOST_USED_SHARE * fit.available_gib - fit.required_gib) * GIB else best
