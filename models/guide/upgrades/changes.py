"""Every purchase that could improve on the reader's machine, predicted and priced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.guide import judgement
from tokcast.models.guide.cost import parts
from tokcast.models.guide.cost.power import rated_power_w
from tokcast.models.guide.cost.system import added_ram, larger_supply_w, power_supply
from tokcast.models.guide.market import Offer
from tokcast.models.guide.prices import Price, best_price
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import Floors, Part, UpgradeKind
from tokcast.models.guide.terms import NO_HOST, SYSTEM_GB, holds_batch, holds_whole, host_ram_gb, meets_floors
from tokcast.models.guide.tried import Tried
from tokcast.models.guide.tuning import Tuned, stays_on_devices, tuned_many
from tokcast.models.guide.upgrades.machine import Machine, device_text
from tokcast.models.names.matches import Unit
from tokcast.models.request import Request

_RAM_SIZES_GB = (16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_MOST_SERVER_RAM_GB = 1024
_MOST_RAM_GB = {"laptop": 96, "embedded": 32}  # in two slots, and in one
_MOST_CARDS = 4
_PC_QUANTILE = 0.2  # of the shipped prices, that is about what a plain PC costs


class Plan(NamedTuple):
    """The cards after a purchase, and the `units` of them that are bought at `price` each."""

    kind: UpgradeKind
    cards: tuple[Unit, ...]
    units: int = 0
    price: Price | None = None


@dataclass(eq=False)
class Change(Tried):
    """`amount` is what has to be bought. The reader's machine as it stands is a change with no `kind`."""

    kind: UpgradeKind | None = None
    bought: Offer | None = None
    ram_gb: float | None = None  # in all, where some is added
    extras: list[Part] = field(default_factory=list)
    unpriced: list[str] = field(default_factory=list)
    stake: float = 0

    def suffices(self, ask: Floors) -> bool:
        """It meets the floors, and with none stated, writes as fast as people read."""
        is_usable = self.decode_tps >= (ask.min_decode_tps or judgement.USABLE_TPS)
        return is_usable and meets_floors(ask, self.forecast)

    @cached_property
    def system_amount(self) -> float:
        return self.stake + self.amount

    @cached_property
    def reservations(self) -> list[judgement.Reservation]:
        if self.kind is None:
            return []
        price = self.offer.price
        found = judgement.reservations(self.forecast, price.doubt if price else None, price)
        if not self.bought:  # the reader has the devices already, measured or not
            return [] if self.extras else [NO_PRICE]
        return found if price else [*found, NO_PRICE]


NO_PRICE = judgement.Reservation("No price", "No current price is known for it.")


def _outdoes(card: Unit, old: Unit) -> bool:
    is_faster = (card.device.bandwidth_gbs or 0) > (old.device.bandwidth_gbs or 0)
    return is_faster or (card.memory_gb or 0) > (old.memory_gb or 0)


class Planner:
    def __init__(self, machine: Machine, search: Search) -> None:
        self.machine, self.search, self.ask = machine, search, search.ask
        self.stake = self._stake()
        lead = machine.setup.rig.lead
        is_server = machine.ram_gb > parts.DESKTOP_RAM_GB or (machine.setup.host.ram.channels or 2) > 2
        most_gb = _MOST_SERVER_RAM_GB if is_server else parts.DESKTOP_RAM_GB
        most_gb = _MOST_RAM_GB.get(lead.segment, most_gb)
        self.ram_sizes_gb = [
            gb for gb in _RAM_SIZES_GB if machine.takes_ram and machine.ram_gb < gb <= most_gb
        ]

    def _price_of(self, unit: Unit) -> Price | None:
        quotes = self.search.book.quotes(unit.device, unit.memory_gb or 0, self.ask.currency)
        price = best_price(quotes, self.ask.condition)
        return price if price and price.on_sale else None

    def _stake(self) -> float:
        """What the machine is worth: its devices, and a PC, for which a low price of the currency stands."""
        rig, prices = self.machine.setup.rig, self.search.book.prices
        amounts = sorted(p.amount for p in prices if p.on_sale and p.currency == self.ask.currency) or [1.0]
        owned = filter(None, map(self._price_of, map(Unit, rig.devices, rig.memory_gb)))
        return amounts[int(len(amounts) * _PC_QUANTILE)] + sum(price.amount for price in owned)

    def _tuned(self, requests: Sequence[Request]) -> list[Tuned | None]:
        found = tuned_many(self.search.predictor, requests, self.ask)
        return [None if isinstance(each, InputError) else each for each in found]

    def as_it_is(self) -> Tuned:
        """Raises `InputError`."""
        (found,) = tuned_many(self.search.predictor, [self.machine.request], self.ask)
        if isinstance(found, InputError):
            raise found
        return found

    def _offers(self) -> Iterator[Offer]:
        for ladder in self.search.ladders:
            if (ladder.tier == "street" or self.search.named) and self.search.screen.kind(ladder.device):
                yield from ladder.offers

    def _goes_in_the_pc(self, offer: Offer) -> bool:
        is_card = offer.price.what == "card" if offer.price else offer.device.kind == "discrete"
        is_desktop = offer.units <= parts.DESKTOP.cards and offer.device.segment != "datacenter"
        return self.machine.takes_cards and is_card and is_desktop and offer.device.segment != "laptop"

    def _added_cards(self, wants_room: bool) -> Iterator[Plan]:
        """Another of the same, and for room any card of the same maker, since one build has to drive both."""
        cards = self.machine.cards
        if not (self.machine.takes_cards and 0 < len(cards) < _MOST_CARDS):
            return
        price = self._price_of(same := cards[0])
        yield Plan("second_card", (*cards, same), 1, price if price and price.what == "card" else None)
        for offer in self._offers() if wants_room else ():
            card = Unit(offer.device, offer.memory_gb)
            is_kin = offer.device.vendor == same.device.vendor and card != same
            if is_kin and offer.units == 1 and self._goes_in_the_pc(offer):
                yield Plan("second_card", (*cards, card), 1, offer.price)

    def _plans(self, wants_room: bool) -> Iterator[Plan]:
        yield from self._added_cards(wants_room)
        for offer in filter(self._goes_in_the_pc, self._offers()):
            card = Unit(offer.device, offer.memory_gb)
            is_better = all(_outdoes(card, old) for old in self.machine.cards)
            if is_better or (self.search.named and card not in self.machine.cards):
                yield Plan("replace", (card,) * offer.units, offer.units, offer.price)

    def _request(self, plan: Plan, ram_gb: float | None = None) -> Request:
        machine = self.machine
        host = machine.host(ram_gb)
        if not plan.cards:
            text = host.pop("cpu")
            return machine.request.replace(**host, device=text, device_memory_gb=None)
        return machine.request.replace(**host, device=device_text(plan.cards), device_memory_gb=None)

    def _with_ram(self, plans: Sequence[Plan]) -> Iterator[Change]:
        """Each plan with the least RAM that lets it run, where that is more than the machine has."""
        if not self.ram_sizes_gb:
            return
        sized = []
        ample = self._tuned([self._request(plan, self.ram_sizes_gb[-1]) for plan in plans])
        for plan, found in zip(plans, ample, strict=True):
            if found and self._suits(plan, found):
                forecast = found.forecast
                needed_gb = host_ram_gb(forecast) or (
                    0 if plan.cards else forecast.fit.required_gib + SYSTEM_GB
                )
                sized.append(
                    (plan, next((gb for gb in self.ram_sizes_gb if gb >= needed_gb), self.ram_sizes_gb[-1]))
                )
        for (plan, ram_gb), found in zip(sized, self._tuned([self._request(*s) for s in sized]), strict=True):
            if found and self._suits(plan, found):
                yield self.change(found, plan, ram_gb)

    def _suits(self, plan: Plan, found: Tuned) -> bool:
        """Nobody is told to buy a card that leaves whole layers in RAM, as their own may."""
        if plan.kind == "ram":
            return holds_batch(found.forecast)
        return holds_whole(found.forecast) if self.ask.offload is False else stays_on_devices(found.forecast)

    def in_the_pc(self, now: Tuned) -> list[Change]:
        plans = list(self._plans(wants_room=now.is_squeezed or not holds_whole(now.forecast)))
        changes, short = [], [Plan("ram", self.machine.cards)]
        for plan, found in zip(plans, self._tuned(list(map(self._request, plans))), strict=True):
            if found and self._suits(plan, found):
                changes.append(self.change(found, plan))
            elif self.machine.setup.shape.experts:
                short.append(plan)
        return changes + list(self._with_ram(short))

    def elsewhere(self) -> list[Change]:
        """Whole machines, and cards that need another computer around them."""
        search, asked, ask = self.search, self.machine.asked, self.ask
        if self.machine.takes_cards:
            ask = asked.replace(**NO_HOST, whole_system=True, pc_price=asked.pc_price or None)
        found = Search(search.predictor, search.book, ask.replace(budget=None), search.memo).find()
        rig, changes = self.machine.setup.rig, []
        for item in found["street"]:
            offer = item.offer
            is_same = offer[:3] == (rig.lead, rig.memory_gb[0], rig.count)
            if offer.price and not (is_same or self._goes_in_the_pc(offer)):
                system = item.system
                around = item.amount > offer.price.amount * offer.units
                values = {name: getattr(item, name) for name in Tried.__dataclass_fields__}
                changes.append(
                    Change(
                        **values,
                        kind="machine",
                        bought=offer,
                        extras=system.parts[1:] if system and around else [],
                        unpriced=system.missing if system else [],
                        stake=self.stake,
                    )
                )
        return changes

    def _extras(self, plan: Plan, ram_gb: float | None) -> tuple[Part | None, Part | None, list[str]]:
        """The RAM and the power supply that a plan needs, and the names of those with no price."""
        machine, ask, ram, supply, unpriced = self.machine, self.machine.asked, None, None, []
        if ram_gb:
            more_gb = ram_gb - machine.ram_gb
            ram = added_ram(ask, more_gb, machine.setup.host.bandwidth_gbs, ram_gb)
            unpriced += [f"{more_gb:g} GB of RAM"] * (ram is None)
        before_w, after_w = (
            sum(parts.cards_w(card.device, 1, ask.power_limit_w) for card in cards)
            for cards in (machine.cards, plan.cards)
        )
        if size_w := larger_supply_w(before_w, after_w):
            supply = power_supply(ask, size_w)
            unpriced += [parts.supply_name(size_w)] * (supply is None)
        return ram, supply, unpriced

    def change(self, found: Tuned, plan: Plan | None = None, ram_gb: float | None = None) -> Change:
        """For a set-up that runs. With no plan, it is the machine as it stands."""
        forecast, rig = found.forecast, found.forecast.case.setup.rig
        price, count = (plan.price, plan.units) if plan else (None, 0)
        ram, supply, unpriced = self._extras(plan, ram_gb) if plan else (None, None, [])
        extras = [part for part in (ram, supply) if part]
        watts = [rated_power_w(device) or 0 for device in rig.devices]
        cap_w, last = self.ask.power_limit_w, plan.cards[-1] if plan and count else None
        return Change(
            offer=Offer(rig.lead, rig.memory_gb[0], rig.count, price),
            request=found.request,
            forecast=forecast,
            decode_tps=forecast.decode_tps.value if forecast.decode_tps else 0,
            prefill_tps=forecast.prefill_tps.value if forecast.prefill_tps else 0,
            power_w=sum(min(each, cap_w or each) for each in watts) or None,
            host_ram_gb=host_ram_gb(forecast),
            pc_amount=supply.amount if supply else None,
            ram_amount=ram.amount if ram else None,
            amount=round((price.amount * count if price else 0) + sum(part.amount for part in extras), 2),
            tuned=found.changes,
            is_squeezed=found.is_squeezed,
            is_estimate=any(part.estimate for part in extras),
            untuned_tps=found.untuned_tps,
            kind=plan.kind if plan else None,
            bought=Offer(last.device, last.memory_gb or 0, count, price) if last else None,
            ram_gb=ram_gb,
            extras=extras,
            unpriced=unpriced,
            stake=self.stake,
        )
