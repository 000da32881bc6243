"""What there is to buy: each device in the counts and memory sizes sold, with its price."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Catalogue, Device
from tokcast.models.errors import InputError
from tokcast.models.guide.machines import listed_machines
from tokcast.models.guide.prices import Condition, Price, PriceBook, best_price
from tokcast.models.guide.shapes import MAX_LISTED, RecommendRequest, listed
from tokcast.models.names import Names
from tokcast.models.names.text import quoted

Tier = Literal["street", "launch", "unpriced"]  # the first includes a launch price that still stands

# Smaller cards cost more in slots and power than their memory is worth.
_LEAST_GB_FOR_COUNT = {1: 0, 2: 12, 4: 16}
_OLDEST_SENSIBLE_YEAR = 2020
_LEAST_INTEGRATED_GBS = 150  # slower integrated graphics do little better than their CPU
# Mining and automotive boards, Mac Pro modules, and models sold only in China.
_ODD_ID = re.compile(r"^(cmp-|p10\d-|bc-250|drive-)|w6\d00x|-d(-v2)?$|6000d|(6750|7650)-gre")


class Offer(NamedTuple):
    """Some `units` of a device. `price` is for one."""

    device: Device
    memory_gb: float
    units: int
    price: Price | None
    machine: str = ""  # as it was named, where the name also gives a host or a system


class Ladder(NamedTuple):
    """One device's offers with one kind of price, from the smallest outlay up."""

    device: Device
    tier: Tier
    offers: tuple[Offer, ...]
    odd: bool
    own_price: bool
    least_amount: float  # of the device at any size; 0 where none has a price

    def __hash__(self) -> int:
        return hash(self.device)  # its prices are slow to hash, and a market has hundreds


@lru_cache(maxsize=32)
def offers_in_order(ladders: tuple[Ladder, ...], order: Callable[[Offer], tuple[float, ...]]) -> list[Offer]:
    """A market changes only with its prices, so it is sorted once."""
    return sorted([offer for ladder in ladders for offer in ladder.offers], key=order)


def _ladders(
    device: Device,
    book: PriceBook,
    currency: str,
    condition: Condition | None,
    count: int | None,
    sizes_gb: Sequence[float] = (),
    machine: str = "",
) -> Iterator[Ladder]:
    tiers: dict[Tier, list[Offer]] = {}
    for size_gb in sizes_gb or book.sizes_gb(device, currency):
        price = best_price(book.quotes(device, size_gb, currency), condition)
        is_card = device.kind == "discrete" and device.segment != "laptop"
        stacks = is_card and (price is None or price.what == "card")
        counts = [count] if count else [n for n, least in _LEAST_GB_FOR_COUNT.items() if size_gb >= least]
        offers = tiers.setdefault("unpriced" if not price else "street" if price.on_sale else "launch", [])
        offers += [Offer(device, size_gb, n, price, machine) for n in counts if n == 1 or stacks]
    odd = "(modified)" in device.name or bool(_ODD_ID.search(device.id))
    least = min((o.price.amount for offers in tiers.values() for o in offers if o.price), default=0)
    for tier, offers in tiers.items():
        offers.sort(key=lambda offer: (offer.price.amount if offer.price else offer.memory_gb) * offer.units)
        own = any(offer.price and offer.price.origin != "shipped" for offer in offers)
        if offers and device.bandwidth_gbs:
            yield Ladder(device, tier, tuple(offers), odd, own, least)


@lru_cache(maxsize=16)
def _whole_market(
    catalogue: Catalogue, book: PriceBook, currency: str, condition: Condition | None, count: int | None
) -> list[Ladder]:
    devices = catalogue.devices.values()
    return [ladder for device in devices for ladder in _ladders(device, book, currency, condition, count)]


def _named_market(names: Names, book: PriceBook, ask: RecommendRequest, notes: list[str]) -> list[Ladder]:
    ladders: list[Ladder] = []
    if len(texts := listed_machines(ask.devices, names, notes)) > MAX_LISTED:
        raise InputError("devices", f"Name at most {MAX_LISTED} devices.")
    for text in texts:
        try:
            match = names.devices(text)
        except InputError as error:
            raise InputError("devices", error.problems[0].message, error.problems[0].suggestions) from None
        unit, *others = match.units
        if any(other != unit for other in others):
            raise InputError("devices", f"{quoted(text)} mixes devices. Compare such rigs with a sweep.")
        notes += match.assumptions
        count = len(match.units) if others else ask.device_count
        sizes_gb = [size_gb] if (size_gb := unit.memory_gb or match.shared_gb) else match.sizes_gb
        machine = text if match.cpus or match.ram or match.os else ""
        found = list(_ladders(unit.device, book, ask.currency, ask.condition, count, sizes_gb, machine))
        if not found:
            notes.append(Caveat(f"{quoted(text)} is not a card or a machine that can be bought as named."))
        ladders += found
    return ladders


def _chosen(field: str, given: Sequence[str], known: Iterable[str]) -> set[str]:
    spellings = {name.lower(): name for name in sorted(known) if name}
    for text in given:
        if text.lower() not in spellings:
            near = difflib.get_close_matches(text.lower(), spellings) or spellings
            raise InputError(field, f"{quoted(text)} is not a known {field}.", [spellings[n] for n in near])
    return {spellings[text.lower()] for text in given}


def _sensible(ladder: Ladder, serving: bool) -> bool:
    """Whoever prices a device means to offer it, whatever it is."""
    device = ladder.device
    if ladder.own_price:
        return True
    if ladder.odd or (device.release_year or _OLDEST_SENSIBLE_YEAR) < _OLDEST_SENSIBLE_YEAR:
        return False
    is_integrated = device.kind == "unified" and device.vendor != "Apple"
    if is_integrated and (device.bandwidth_gbs or 0) < _LEAST_INTEGRATED_GBS:
        return False
    return device.segment in ("consumer", "workstation") or (serving and device.segment == "datacenter")


@lru_cache(maxsize=16)
def _usual_market(
    catalogue: Catalogue,
    book: PriceBook,
    currency: str,
    condition: Condition | None,
    count: int | None,
    serving: bool,
) -> list[Ladder]:
    ladders = _whole_market(catalogue, book, currency, condition, count)
    return [ladder for ladder in ladders if _sensible(ladder, serving)]


def market(
    names: Names, book: PriceBook, ask: RecommendRequest, serving: bool, notes: list[str]
) -> list[Ladder]:
    """The ladders that pass the request's filters. `serving` brings in datacenter cards by default."""
    catalogue, named = names.catalogue, bool(listed(ask.devices))
    if named:
        ladders = _named_market(names, book, ask, notes)
    elif listed(ask.segment):
        ladders = _whole_market(catalogue, book, ask.currency, ask.condition, ask.device_count)
    else:
        ladders = _usual_market(catalogue, book, ask.currency, ask.condition, ask.device_count, serving)
        kinds = "laptop and mining parts" if serving else "laptop, datacenter and mining parts"
        notes.append(f"Left out: {kinds}, and cards from before 2020. `segment=all` brings them in.")
    if given := listed(ask.vendor):
        vendors = _chosen("vendor", given, {device.vendor for device in catalogue.devices.values()})
        ladders = [ladder for ladder in ladders if ladder.device.vendor in vendors]
    if given := listed(ask.segment):
        segments = _chosen("segment", given, {"all"} | {d.segment for d in catalogue.devices.values()})
        if "all" not in segments:
            ladders = [ladder for ladder in ladders if ladder.device.segment in segments]
            ladders = [ladder for ladder in ladders if named or ladder.own_price or not ladder.odd]
    return ladders
