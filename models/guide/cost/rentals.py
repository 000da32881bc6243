"""Hourly rentals from `data/rentals.csv`, and the one that a purchase should be compared with."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.guide.cost.tables import table

_COUNTS = (1, 2, 4, 8)
_OLDEST_STAND_IN_YEAR = 2020  # current engines have dropped older cards


class RentalOffer(NamedTuple):
    """One provider's cheapest offer of a device."""

    device: str
    provider: str
    usd_per_gpu_hour: float
    kind: str  # on-demand, marketplace or spot
    date: str
    least_count: int  # the GPUs that must be rented together


class Rented(NamedTuple):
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


def cheapest_rental(device_id: str, count: int = 1) -> Rented | None:
    """A spot instance can be taken away at any time, so it stands in for nothing."""
    offers = (offer for offer in rentals().get(device_id, ()) if offer.kind != "spot")
    rented = (Rented(offer, -(-count // offer.least_count) * offer.least_count) for offer in offers)
    return min(rented, key=lambda each: each.usd_per_hour, default=None)


def like_rental(device: Device, count: int, needed_gib: float) -> Rented | None:
    """The same devices, or else the cheapest that hold `needed_gib` on as few cards as any do."""
    if same := cheapest_rental(device.id, count):
        return same
    devices = shipped_catalogue().devices
    recent = [devices[id_] for id_ in rentals() if (devices[id_].release_year or 0) >= _OLDEST_STAND_IN_YEAR]
    for cards in _COUNTS:
        holding = (
            each for each in recent if each.kind == "discrete" and _room_gib(each) * cards >= needed_gib
        )
        if rented := [found for each in holding if (found := cheapest_rental(each.id, cards))]:
            return min(rented, key=lambda each: each.usd_per_hour)
    return None


def _room_gib(device: Device) -> float:
    return 0.95 * device.memory_gb[0]  # the driver keeps some, and an engine wants some to spare
