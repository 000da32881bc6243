"""What a machine draws at the wall: from its device's readings in `data/power.csv`, or else from others'."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import median
from typing import Literal, NamedTuple

from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.guide.cost.tables import table

Group = Literal["card", "datacenter", "mac", "chip"]

# A desktop drew 44 W more than a Raspberry Pi with the same card (the median of like pairs), and a Pi 12.
PC_W, SMALL_HOST_W = 56, 12
SERVER_W = 150  # a judgement, as are the next three: nothing here measured them
_WAITING_SHARE = (0.1, 0.4, 1.0)  # of its load, for a card that waits its turn: low, middle and high
_OFFLOAD_SHARE = (0.3, 0.6, 1.0)  # the same, for a card that waits for the processor
_OFFLOAD_CPU_W = 70
_IDLE_SHARE = 0.1  # of a card's rating: four readings give 0.08 to 0.16
_PC_IDLE_W = 23  # a desktop with a 250 W card idled at 48 W
_LEAST_IDLE_W = 6  # a Mac mini
_SMALL_HOSTS = ("Pi ", "Radxa", "HiFive", "Minisforum MS-R1")
# This covers nine in ten readings of a device that was left out. It leans low, as peaks overstate a mean.
LOW, HIGH = 0.65, 1.3


class Reading(NamedTuple):
    """A card's own draw under load, or a whole machine's."""

    device: Device
    watts: float


class Draw(NamedTuple):
    """Watts at the wall."""

    load_w: float
    low_w: float
    high_w: float
    idle_w: float
    measured: bool


def group_of(device: Device) -> Group:
    if device.kind == "discrete":
        return "datacenter" if device.segment == "datacenter" else "card"
    return "mac" if device.vendor == "Apple" else "chip"


@cache
def readings() -> tuple[Reading, ...]:
    """A chip's own sensor misses most of its machine, so a whole machine counts only at the wall."""
    devices, found = shipped_catalogue().devices, []
    for row in table("power"):
        device, at_wall = devices[row["device_id"]], row["measured_at"] == "wall"
        watts = float(row["decode_w"] or row["mean_w"] or row["peak_w"] or 0)
        if watts and device.kind == "discrete" and at_wall:
            is_small = row["note"].removeprefix("whole system: ").startswith(_SMALL_HOSTS)
            found.append(Reading(device, watts - (SMALL_HOST_W if is_small else PC_W)))
        elif watts and (at_wall or device.kind == "discrete"):
            found.append(Reading(device, watts))
    return tuple(found)


def _size(device: Device) -> float | None:
    """What draw is taken to follow. Apple publishes no rating, so there it is the GPU's cores."""
    return device.compute_units if group_of(device) == "mac" else device.tdp_w


class Rule:
    """A device draws the median of its readings and of what its group suggests, so no lone reading rules."""

    def __init__(self, known: Iterable[Reading]) -> None:
        watts: dict[Device, list[float]] = defaultdict(list)
        for reading in known:
            watts[reading.device].append(reading.watts)
        self.read_w = {device.id: values for device, values in watts.items()}
        sized: dict[Group, list[tuple[float, float]]] = defaultdict(list)
        for device in watts:
            if size := _size(device):
                sized[group_of(device)].append((size, median(watts[device])))
        # A small chip's rating says little of its machine, so chips add a constant and the rest scale.
        self._beyond_chip_w = median(drawn - size for size, drawn in sized.pop("chip"))
        self._per_size = {group: _median_ratio(pairs) for group, pairs in sized.items()}

    def estimate_w(self, device: Device) -> float | None:
        if not (size := _size(device)):
            return None
        group = group_of(device)
        return size + self._beyond_chip_w if group == "chip" else size * self._per_size[group]

    def load_w(self, device: Device) -> float | None:
        known = [*self.read_w.get(device.id, ()), *filter(None, [self.estimate_w(device)])]
        return median(known) if known else None


def _median_ratio(pairs: Sequence[tuple[float, float]]) -> float:
    return median(drawn / size for size, drawn in pairs)


@cache
def shipped_rule() -> Rule:
    return Rule(readings())


def rated_power_w(device: Device) -> float | None:
    """The maker's rating. For a Mac, which has none, the whole machine's peak: measured, or estimated."""
    if device.tdp_w:
        return device.tdp_w
    rule = shipped_rule()
    watts = max(rule.read_w.get(device.id, ()), default=None) or rule.estimate_w(device)
    return float(round(watts)) if watts else None


def draw(
    device: Device,
    count: int = 1,
    in_turn: bool = False,
    offloads: bool = False,
    power_limit_w: float | None = None,
) -> Draw | None:
    """`in_turn` is for devices that split a model by layers. None where there is nothing to go on."""
    rule = shipped_rule()
    if not (each_w := rule.load_w(device)):
        return None
    is_card = device.kind == "discrete"
    host_w = (SERVER_W if device.segment == "datacenter" else PC_W) * is_card + _OFFLOAD_CPU_W * offloads
    cap_w = power_limit_w or float("inf")

    def total_w(scale: float, at: int) -> float:
        busy = 1 + (count - 1) * (_WAITING_SHARE[at] if in_turn else 1)
        share = _OFFLOAD_SHARE[at] if offloads else 1
        return min(each_w * scale, cap_w) * busy * share + host_w * scale

    if is_card:
        idle_w = (device.tdp_w or each_w) * _IDLE_SHARE * count + _PC_IDLE_W
    else:
        idle_w = count * (_LEAST_IDLE_W if group_of(device) == "mac" else each_w * _IDLE_SHARE)
        idle_w = min(max(idle_w, _LEAST_IDLE_W * count), each_w * count / 2)
    low_w = total_w(LOW, 0)
    return Draw(total_w(1, 1), low_w, total_w(HIGH, 2), min(idle_w, low_w), device.id in rule.read_w)
