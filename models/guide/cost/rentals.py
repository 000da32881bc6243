"""Hourly rentals from `data/rentals.csv`, and the one that a purchase should be compared with."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.guide.cost.tables import table

_COUNTS = (1, 2, 4, 8)
_USABLE_SHARE = 0.95  # of a card's memory: the driver keeps some
_OLDEST_STAND_IN_YEAR = 2020  # current engines have dropped older cards


class RentalOffer(NamedTuple):
    """One provider's cheapest offer of a device."""

    device: str
    provider: str
    usd_per_gpu_hour: float
    kind: str  # on-demand, marketplace or spot
    date: str
    least_count: int  # the GPUs that must be rented together


@dataclass(frozen=True)
class Rented:
    offer: RentalOffer
    count: int

    @property
    def usd_per_hour(self) -> float:
        return round(self.offer.usd_per_gpu_hour * self.count, 4)


@cache
def rentals() -> Mapping[str, tuple[RentalOffer, ...]]:
    """By device id, cheapest first."""
    found: dict[str, tuple[RentalOffer, ...]] = {}
    for row in sorted(table("rentals"), key=lambda row: float(row["usd_per_gpu_hour"])):
        device, usd, count = row["device_id"], float(row["usd_per_gpu_hour"]), int(row["gpus_in_config"] or 1)
        offer = RentalOffer(device, row["provider"], usd, row["kind"], row["date"], count)
        found[device] = (*found.get(device, ()), offer)
    return found


@lru_cache(maxsize=1024)
def cheapest_rental(device_id: str, count: int = 1) -> Rented | None:
    """A spot instance can be taken away at any time, so it stands in for nothing."""
    offers = (offer for offer in rentals().get(device_id, ()) if offer.kind != "spot")
    rented = (Rented(offer, -(-count // offer.least_count) * offer.least_count) for offer in offers)
    return min(rented, key=lambda each: each.usd_per_hour, default=None)


@cache
def _stand_ins() -> list[tuple[float, Rented]]:
    """Each rental with the GiB that it holds: the fewest cards first, and then the cheapest."""
    found = []
    for device in map(shipped_catalogue().devices.__getitem__, rentals()):
        if device.kind == "discrete" and (device.release_year or 0) >= _OLDEST_STAND_IN_YEAR:
            offered = {cheapest_rental(device.id, count) for count in _COUNTS}
            found += [(_USABLE_SHARE * device.memory_gb[0] * each.count, each) for each in offered if each]
    return sorted(found, key=lambda pair: (pair[1].count, pair[1].usd_per_hour, -pair[0], pair[1].offer))


def like_rental(device: Device, count: int, needed_gib: float) -> Rented | None:
    """The same devices, or else the cheapest that hold `needed_gib` on as few cards as any do."""
    holding = (rented for room_gib, rented in _stand_ins() if room_gib >= needed_gib)
    return cheapest_rental(device.id, count) or next(holding, None)
