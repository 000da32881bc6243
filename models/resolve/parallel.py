"""How more devices than one server holds share a model."""

import math

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.engines import Engine
from tokcast.models.engines.serving import divides_heads
from tokcast.models.resolve.hardware import Rig

CARDS_PER_NODE = 8


def _is_whole_machine(device: Device) -> bool:
    return device.kind != "discrete" and device.segment != "datacenter"


def count_nodes(rig: Rig, engine: Engine) -> int:
    """Hobbyists do hang more cards on one board, for engines that pass them whole layers."""
    if _is_whole_machine(rig.lead):
        return rig.count
    in_servers = engine.rules.paged or rig.lead.segment == "datacenter"
    return math.ceil(rig.count / CARDS_PER_NODE) if in_servers else 1


def tensor_size(shape: ModelShape, engine: Engine, count: int, stated_split: str | None) -> int:
    """The devices that share each layer. Unless told otherwise, they are kept within one server."""
    if stated_split or count <= CARDS_PER_NODE or not engine.rules.paged:
        return count
    sizes = range(CARDS_PER_NODE, 0, -1)
    return next(size for size in sizes if count % size == 0 and divides_heads(shape, size))


def node_notes(rig: Rig, nodes: int, split: str, shards: int) -> list[str]:
    if nodes == 1 or _is_whole_machine(rig.lead):
        return []
    crosses = f"A server holds {CARDS_PER_NODE} of these, so the {rig.count} cross {nodes} nodes"
    if split == "data":
        return [f"{crosses}, each with its own copies."]
    if shards > CARDS_PER_NODE:
        how = "Tensor parallelism then waits on the network in every layer, and InfiniBand is assumed"
    elif shards > 1:
        stages = rig.count // shards
        how = f"Tensor parallelism of {shards} within a node is assumed, with {stages} pipeline stages"
    else:
        how = "The layers are taken to pass from node to node over a fast network"
    return [Caveat(f"{crosses}. {how}.")]
