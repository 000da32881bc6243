"""Tries offers against a buyer's constraints, predicting as few as it can."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tokcast._released import takes_released_fields
from tokcast.models.answer import Prediction
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.explain import Predicted, explained
from tokcast.models.guide.bounds import Needs, room_bytes, runs_on
from tokcast.models.guide.market import Ladder, Offer, Tier, market
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.shapes import ASSUMED_RAM_GB, RecommendRequest, listed
from tokcast.models.guide.terms import holds_batch, holds_whole, host_ram_gb, meets_floors, on_one_host
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.system import boots

_REFERENCE_DEVICE = "rtx-4090"  # resolves whatever in a request does not depend on the device
_DESKTOP_RAM_GB = 256  # four slots of 64 GB
_MOST_OFFLOADING_CARDS = 2
_NO_HOST = {"cpu": None, "ram": None, "ram_gb": None, "ram_bandwidth_gbs": None}
_SPARE_IN_BATCH = 4

# Predictions by offer, quant and context, for searches that differ only in those and in their constraints.
Memo = dict[tuple[object, ...], tuple[Request, Predicted | InputError]]
Order = Callable[[Offer], tuple[float, ...]]
Walk = Iterator[list[Offer]]  # yields the offers that it needs predicted before it can go on


@takes_released_fields
@dataclass(eq=False)
class Tried:
    """An offer that runs the model. `amount` is everything that counts against the budget."""

    offer: Offer
    request: Request
    forecast: Predicted
    decode_tps: float
    prefill_tps: float
    power_w: float | None
    host_ram_gb: int | None
    pc_amount: float | None
    ram_amount: float | None
    amount: float

    @cached_property
    def prediction(self) -> Prediction:
        """Only an offer that is shown needs its evidence and its command."""
        return explained(self.forecast)


class _Kind(NamedTuple):
    """What holds for every device of one kind, vendor, architecture and class."""

    setup: Setup
    needs: Needs
    sharded: bool  # more cards add speed, and not only room


class Search:
    def __init__(
        self, predictor: Predictor, book: PriceBook, ask: RecommendRequest, memo: Memo | None = None
    ) -> None:
        self.predictor, self.book, self.ask = predictor, book, ask
        self.memo: Memo = {} if memo is None else memo
        self._for_card = ask.request(device_count=None)
        self._for_machine = self._for_card.replace(**_NO_HOST)
        self._kinds: dict[tuple[str, str, str, bool], _Kind | None] = {}

        reference = self._for_card.replace(device=_REFERENCE_DEVICE, backend=None, os=None)
        self.setup = predictor.resolver.resolve(reference)
        self._on_one_host = on_one_host(self._for_card) if self.setup.shape.experts else self._for_card
        if ask.min_prefill_tps and not self.setup.work.prompt_tokens:
            raise InputError("min_prefill_tps", "There is no prefill speed without a prompt.")
        self.notes = list(self.setup.assumptions)
        self.named = bool(listed(ask.devices))
        self.ladders = market(predictor.names, book, ask, self.setup.engine.rules.interleaves, self.notes)
        assumed_gb = ASSUMED_RAM_GB if ask.ram_price_per_gb is None else _DESKTOP_RAM_GB
        self.most_ram_gb = 0 if ask.offload is False else self.setup.host.ram_gb or assumed_gb

    def find(self, order: Order | None = None, limit: int = 0) -> dict[Tier, list[Tried]]:
        """Everything that qualifies at a street price, cheapest first, and `limit` of each other tier.

        The three walks advance together, so that each round of predictions is one batch.
        """
        found: dict[Tier, list[Tried]] = {"street": [], "launch": [], "unpriced": []}
        walks = [self._climb(found["street"])]
        if order and limit:
            walks += [self._shortlist(tier, order, limit, found[tier]) for tier in ("launch", "unpriced")]
        while wanted := [offer for walk in walks for offer in next(walk, ())]:
            self._predict(wanted)
        distinct = {item.offer: item for item in found["street"]}  # named devices may overlap
        found["street"] = sorted(distinct.values(), key=lambda item: (item.amount, -item.decode_tps))
        return found

    def _climb(self, found: list[Tried]) -> Walk:
        """Up each ladder until more cards or memory would add nothing."""
        hopeful = ([o for o in ladder.offers if self._is_hopeful(o)] for ladder in self._tier("street"))
        climbing = [offers for offers in hopeful if offers]
        while climbing:
            steps = [self._certain_steps(offers) for offers in climbing]
            yield [offer for offers in steps for offer in offers]
            further = []
            for offers, taken in zip(climbing, steps, strict=True):
                tried = [self._tried(offer) for offer in taken]
                found += [item for item in tried if item and self._qualifies(item)]
                if offers[len(taken) :] and not (tried[-1] and self._is_enough(tried[-1])):
                    further.append(offers[len(taken) :])
            climbing = further

    def _certain_steps(self, offers: list[Offer]) -> list[Offer]:
        """The offers up to the first that could be enough."""
        for index, offer in enumerate(offers):
            kind = self._kind(offer.device)
            may_fit = kind and kind.needs.may_fit(room_bytes(*offer[:3]))
            if may_fit and not self._gains_from_more(offer.device):
                return offers[: index + 1]
        return offers

    def _shortlist(self, tier: Tier, order: Order, limit: int, found: list[Tried]) -> Walk:
        """The first to qualify in an order that needs no prediction: one of each device, and no twins."""
        done: set[object] = set()

        def is_open(offer: Offer) -> bool:
            return (offer.device, offer.machine) not in done and self._twin_key(offer) not in done

        in_order = sorted([offer for ladder in self._tier(tier) for offer in ladder.offers], key=order)
        queue = (offer for offer in in_order if is_open(offer) and self._is_hopeful(offer))
        batch = limit + _SPARE_IN_BATCH
        while len(found) < limit and (offers := list(islice(queue, batch))):
            yield offers
            for offer in filter(is_open, offers):
                item = self._tried(offer)
                if item and self._qualifies(item) and len(found) < limit:
                    found.append(item)
                    done |= {(offer.device, offer.machine), self._twin_key(offer)}
                elif item and self._is_enough(item):
                    done.add((offer.device, offer.machine))
            batch *= 2

    def power_w(self, offer: Offer) -> float | None:
        rated_w, cap_w = offer.device.tdp_w, self.ask.power_limit_w
        each_w = min(rated_w, cap_w) if rated_w and cap_w else rated_w or cap_w
        return each_w and each_w * offer.units

    def _twin_key(self, offer: Offer) -> object:
        device = offer.device
        if self.named or self.ask.twins:
            return device, offer.machine
        return device.vendor, device.architecture, device.bandwidth_gbs, offer.memory_gb, offer.units

    def _kind(self, device: Device) -> _Kind | None:
        if self.ask.os and not boots(self.ask.os, device):
            return None
        key = device.kind, device.vendor, device.architecture, device.segment == "datacenter"
        if key not in self._kinds:
            try:
                setup = self.predictor.resolver.resolve(self._request(Offer(device, 64, 1, None)))
            except InputError:  # such as a backend of another vendor
                self._kinds[key] = None
            else:
                split = self.ask.split or setup.engine.default_split
                self._kinds[key] = _Kind(setup, Needs.of(setup), split in ("tensor", "row", "data"))
        return self._kinds[key]

    def refusal(self, offer: Offer) -> str | None:
        """Why the engine, the backend or the system rules an offer out, however much memory it has."""
        try:
            found = self.predictor.resolver.resolve(self._request(offer)).refusal
        except InputError as error:
            problem = error.problems[0]
            return problem.message if problem.field in ("os", "backend") else None
        return found.text if found else None

    def _tier(self, tier: Tier) -> list[Ladder]:
        ladders, budget = [ladder for ladder in self.ladders if ladder.tier == tier], self.ask.budget
        if tier != "unpriced" or budget is None or self.named:
            return ladders
        # A machine is not worth listing when every size of it that has a price is over the budget.
        return [ladder for ladder in ladders if ladder.least_amount <= budget]

    def suits_system(self, device: Device) -> bool:
        """Nobody buys a card for an Intel Mac, or a Mac for Linux, unless they name it."""
        os = self.ask.os
        return not os or self.named or (device.vendor == "Apple") == (os == "macos")

    def _is_hopeful(self, offer: Offer) -> bool:
        if not self.suits_system(offer.device):
            return False
        kind = self._kind(offer.device)
        return bool(kind and runs_on(kind.setup, offer.device) and self._may_qualify(offer, kind))

    def _may_qualify(self, offer: Offer, kind: _Kind) -> bool:
        """False only where a prediction would say so too."""
        ask, device, needs = self.ask, offer.device, kind.needs
        if ask.budget is not None and offer.price and round(offer.price.amount * offer.units, 2) > ask.budget:
            return False
        if not needs.may_fit(room_bytes(*offer[:3]), self._ram_allowed_gb(offer)):
            return False
        # Speculation, and RAM faster than a CPU's rating, can pass the bound on speed.
        is_unbounded = is_speculative(ask) or device.kind == "cpu" or offer.machine
        if ask.min_decode_tps and not is_unbounded:
            shards = offer.units if kind.sharded else 1
            if needs.most_decode_tps(device, shards, self.setup.host.bandwidth_gbs) < ask.min_decode_tps:
                return False
        return self._within_power(offer)

    def _ram_allowed_gb(self, offer: Offer) -> float:
        """Nearly any card runs an offload, so the lists apart keep to those that hold the whole model."""
        if offer.device.kind != "discrete":
            return 0
        if offer.machine and self.most_ram_gb and not self.setup.host.ram_gb:
            ram = self.predictor.names.devices(offer.machine).ram
            return (ram and ram.size_gb) or self.most_ram_gb
        on_sale = offer.price is not None and offer.price.kind == "street"
        usual = on_sale and (offer.units <= _MOST_OFFLOADING_CARDS or self.ask.device_count)
        return self.most_ram_gb if usual or self.named else 0

    def _within_power(self, offer: Offer) -> bool:
        most_w = self.ask.max_power_w
        return most_w is None or 0 < (self.power_w(offer) or 0) <= most_w

    def _qualifies(self, item: Tried) -> bool:
        ask, fit = self.ask, item.forecast.fit
        if fit.verdict == "offload":
            only_experts, most_gb = fit.gpu_layers > self.setup.shape.layers, self._ram_allowed_gb(item.offer)
            if not (only_experts and 0 < (item.host_ram_gb or 0) <= math.ceil(most_gb)):
                return False
        affordable = ask.budget is None or item.amount <= ask.budget
        return affordable and self._within_power(item.offer) and meets_floors(ask, item.forecast)

    def _gains_from_more(self, device: Device) -> bool:
        """More cards add speed only where they share each layer, and a larger machine never does."""
        if device.kind != "discrete":
            return bool(self.ask.twins)
        kind = self._kind(device)
        return bool(kind and kind.sharded)

    def _is_enough(self, item: Tried) -> bool:
        """Whether the next offer up would add nothing but room. Any split among cards speeds up prefill."""
        device = item.offer.device
        wants_prefill = device.kind == "discrete" and item.prefill_tps < (self.ask.min_prefill_tps or 0)
        return holds_whole(item.forecast) and not (wants_prefill or self._gains_from_more(device))

    def _request(self, offer: Offer) -> Request:
        device = offer.device
        is_card = device.kind == "discrete"
        request = self._on_one_host if is_card else self._for_machine
        if is_card and offer.machine and self.setup.shape.experts:
            request = on_one_host(self._for_card, self.predictor.names.devices(offer.machine))
        return request.replace(
            device=offer.machine or device.id,
            device_count=offer.units if offer.units > 1 else None,
            device_memory_gb=None if is_card and device.memory_gb == (offer.memory_gb,) else offer.memory_gb,
        )

    def _key(self, offer: Offer) -> tuple[object, ...]:
        ask = self.ask
        return offer.device, offer.memory_gb, offer.units, offer.machine, ask.quant, ask.context, ask.ram_gb

    def _predict(self, offers: Iterable[Offer]) -> None:
        new = {key: self._request(offer) for offer in offers if (key := self._key(offer)) not in self.memo}
        answers = self.predictor.forecast_many(list(new.values()))
        self.memo.update(zip(new, zip(new.values(), answers, strict=True), strict=True))

    def _tried(self, offer: Offer) -> Tried | None:
        request, forecast = self.memo[self._key(offer)]
        if isinstance(forecast, InputError) or not forecast.decode_tps or not holds_batch(forecast):
            return None
        ask, price = self.ask, offer.price
        ram_gb = host_ram_gb(forecast)
        pc_amount = ask.pc_price if price and price.what == "card" else None
        ram_amount = None
        if price and ram_gb and ask.ram_price_per_gb is not None:
            ram_amount = round(ram_gb * ask.ram_price_per_gb, 2)
        amount = price.amount * offer.units + (pc_amount or 0) + (ram_amount or 0) if price else 0
        decode_tps = forecast.decode_tps.value
        prefill_tps = forecast.prefill_tps.value if forecast.prefill_tps else 0
        power_w, total = self.power_w(offer), round(amount, 2)
        return Tried(
            offer, request, forecast, decode_tps, prefill_tps, power_w, ram_gb, pc_amount, ram_amount, total
        )
