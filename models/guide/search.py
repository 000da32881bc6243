"""Tries offers against a buyer's constraints, predicting as few as it can."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tokcast.models.answer import Prediction
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.guide.bounds import Needs, room_bytes, runs_on
from tokcast.models.guide.market import Ladder, Offer, Tier, market
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.shapes import ASSUMED_RAM_GB, RecommendRequest, listed
from tokcast.models.guide.terms import holds_batch, holds_whole, host_ram_gb, meets_floors
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.setup import Setup

_REFERENCE_DEVICE = "rtx-4090"  # resolves whatever in a request does not depend on the device
_DESKTOP_RAM_GB = 256  # four slots of 64 GB
_MOST_OFFLOADING_CARDS = 2
_NO_HOST = {"cpu": None, "ram": None, "ram_gb": None, "ram_bandwidth_gbs": None}
_MOST_IN_BATCH = 64

# Predictions by offer, quant and context, for searches that differ only in those and in their constraints.
Memo = dict[tuple[object, ...], tuple[Request, Prediction | InputError]]


@dataclass(slots=True, eq=False)
class Tried:
    """An offer that runs the model. `amount` is everything that counts against the budget."""

    offer: Offer
    request: Request
    prediction: Prediction
    decode_tps: float
    prefill_tps: float
    power_w: float | None
    host_ram_gb: int | None
    pc_amount: float | None
    ram_amount: float | None
    amount: float


class _Kind(NamedTuple):
    """What holds for every device of one kind, vendor and class."""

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
        self._kinds: dict[tuple[str, str, bool], _Kind | None] = {}

        self.setup = predictor.resolver.resolve(
            self._for_card.replace(device=_REFERENCE_DEVICE, backend=None)
        )
        if ask.min_prefill_tps and not self.setup.work.prompt_tokens:
            raise InputError("min_prefill_tps", "There is no prefill speed without a prompt.")
        self.notes = list(self.setup.assumptions)
        self.named = bool(listed(ask.devices))
        self.ladders = market(predictor.names, book, ask, self.setup.engine.family == "serving", self.notes)
        assumed_gb = ASSUMED_RAM_GB if ask.ram_price_per_gb is None else _DESKTOP_RAM_GB
        self.most_ram_gb = 0 if ask.offload is False else self.setup.host.ram_gb or assumed_gb

    def street(self) -> list[Tried]:
        """Everything with a street price that qualifies, cheapest first."""
        found: dict[Offer, Tried] = {}
        climbing = self._hopeful("street")
        while climbing:
            self._predict(offers[0] for offers in climbing)
            tried = [self._tried(offers[0]) for offers in climbing]
            found |= {item.offer: item for item in tried if item and self._qualifies(item, "street")}
            climbing = [
                offers[1:]
                for offers, item in zip(climbing, tried, strict=True)
                if offers[1:] and not (item and self._is_enough(item))
            ]
        return sorted(found.values(), key=lambda item: (item.amount, -item.decode_tps))

    def apart(self, tier: Tier, order: Callable[[Offer], tuple[float, ...]], limit: int) -> list[Tried]:
        """The first to qualify in an order that needs no prediction: one of each device, and no twins."""
        queue = sorted((offer for offers in self._hopeful(tier) for offer in offers), key=order)
        found: list[Tried] = []
        done: set[object] = set()
        batch = limit + 2

        def is_open(offer: Offer) -> bool:
            return offer.device not in done and self._twin_key(offer) not in done

        for index, offer in enumerate(queue):
            if len(found) == limit:
                break
            if not is_open(offer):
                continue
            if self._key(offer) not in self.memo:
                ahead: dict[object, Offer] = {}
                for later in filter(is_open, queue[index:]):
                    if self._key(later) not in self.memo:
                        ahead.setdefault(later.device, later)
                    if len(ahead) == batch:
                        break
                self._predict(ahead.values())
                batch = min(2 * batch, _MOST_IN_BATCH)
            if item := self._tried(offer):
                if self._qualifies(item, tier):
                    found.append(item)
                    done |= {offer.device, self._twin_key(offer)}
                elif self._is_enough(item):
                    done.add(offer.device)
        return found

    def power_w(self, offer: Offer) -> float | None:
        rated_w, cap_w = offer.device.tdp_w, self.ask.power_limit_w
        each_w = min(rated_w, cap_w) if rated_w and cap_w else rated_w or cap_w
        return each_w and each_w * offer.units

    def _twin_key(self, offer: Offer) -> object:
        device = offer.device
        if self.named or self.ask.twins:
            return device
        return device.vendor, device.architecture, device.bandwidth_gbs, offer.memory_gb, offer.units

    def _kind(self, device: Device) -> _Kind | None:
        key = device.kind, device.vendor, device.segment == "datacenter"
        if key not in self._kinds:
            try:
                setup = self.predictor.resolver.resolve(self._request(Offer(device, 64, 1, None)))
            except InputError:  # such as a backend of another vendor
                self._kinds[key] = None
            else:
                split = self.ask.split or setup.engine.default_split
                self._kinds[key] = _Kind(setup, Needs.of(setup), split in ("tensor", "row", "data"))
        return self._kinds[key]

    def _hopeful(self, tier: Tier) -> list[list[Offer]]:
        found = []
        for ladder in self.ladders:
            kind = self._kind(ladder.device) if ladder.tier == tier else None
            if not kind or not runs_on(kind.setup, ladder.device) or self._is_out_of_reach(ladder):
                continue
            if offers := self._prune(ladder, kind):
                found.append(offers)
        return found

    def _is_out_of_reach(self, ladder: Ladder) -> bool:
        """A machine is not worth listing as unpriced when every size that has a price is over the budget."""
        budget = self.ask.budget
        return (
            ladder.tier == "unpriced"
            and not self.named
            and budget is not None
            and ladder.least_amount > budget
        )

    def _prune(self, ladder: Ladder, kind: _Kind) -> list[Offer]:
        ask, device, needs = self.ask, ladder.device, kind.needs
        # Speculation, and RAM faster than an integrated GPU's or a CPU's rating, can pass the bound.
        bounded = not (ask.speculative or ask.accepted_length or device.kind == "cpu")
        floor_tps, host_gbs = ask.min_decode_tps if bounded else None, self.setup.host.bandwidth_gbs
        hopeful = []
        for offer in ladder.offers:
            if (
                ask.budget is not None
                and offer.price
                and round(offer.price.amount * offer.units, 2) > ask.budget
            ):
                break
            room = room_bytes(device, offer.memory_gb, offer.units)
            if not needs.may_fit(room, self._ram_allowed_gb(offer, ladder.tier)):
                continue
            shards = offer.units if kind.sharded else 1
            if floor_tps and needs.most_decode_tps(device, shards, host_gbs) < floor_tps:
                continue
            if self._within_power(offer):
                hopeful.append(offer)
        return hopeful

    def _ram_allowed_gb(self, offer: Offer, tier: Tier) -> float:
        """Nearly any card runs an offload, so the lists apart keep to those that hold the whole model."""
        if offer.device.kind != "discrete":
            return 0
        usual = tier == "street" and (offer.units <= _MOST_OFFLOADING_CARDS or self.ask.device_count)
        return self.most_ram_gb if usual or self.named else 0

    def _within_power(self, offer: Offer) -> bool:
        most_w = self.ask.max_power_w
        return most_w is None or 0 < (self.power_w(offer) or 0) <= most_w

    def _qualifies(self, item: Tried, tier: Tier) -> bool:
        ask, fit = self.ask, item.prediction.fit
        if fit.verdict == "offload":
            only_experts = fit.gpu_layers > self.setup.shape.layers
            if (
                not only_experts
                or not 0 < (item.host_ram_gb or 0) < self._ram_allowed_gb(item.offer, tier) + 1
            ):
                return False
        affordable = ask.budget is None or item.offer.price is None or item.amount <= ask.budget
        return affordable and self._within_power(item.offer) and meets_floors(ask, item.prediction)

    def _is_enough(self, item: Tried) -> bool:
        """Whether more cards or more memory would add nothing but room."""
        if not holds_whole(item.prediction):
            return False
        if item.offer.device.kind != "discrete":
            return not self.ask.twins
        kind = self._kind(item.offer.device)
        return not (kind and kind.sharded) and item.prefill_tps >= (self.ask.min_prefill_tps or 0)

    def _request(self, offer: Offer) -> Request:
        device = offer.device
        is_card = device.kind == "discrete"
        return (self._for_card if is_card else self._for_machine).replace(
            device=device.id,
            device_count=offer.units if offer.units > 1 else None,
            device_memory_gb=None if is_card and device.memory_gb == (offer.memory_gb,) else offer.memory_gb,
        )

    def _key(self, offer: Offer) -> tuple[object, ...]:
        return offer.device, offer.memory_gb, offer.units, self.ask.quant, self.ask.context, self.ask.ram_gb

    def _predict(self, offers: Iterable[Offer]) -> None:
        new = {key: self._request(offer) for offer in offers if (key := self._key(offer)) not in self.memo}
        answers = self.predictor.predict_many(list(new.values()))
        self.memo.update(zip(new, zip(new.values(), answers, strict=True), strict=True))

    def _tried(self, offer: Offer) -> Tried | None:
        request, prediction = self.memo[self._key(offer)]
        if isinstance(prediction, InputError) or not prediction.decode_tps or not holds_batch(prediction):
            return None
        ask, price = self.ask, offer.price
        ram_gb = host_ram_gb(prediction, self.setup.host.ram_gb)
        pc_amount = ask.pc_price if price and price.what == "card" else None
        ram_amount = None
        if price and ram_gb and ask.ram_price_per_gb is not None:
            ram_amount = round(ram_gb * ask.ram_price_per_gb, 2)
        amount = price.amount * offer.units + (pc_amount or 0) + (ram_amount or 0) if price else 0
        return Tried(
            offer,
            request,
            prediction,
            prediction.decode_tps.value,
            prediction.prefill_tps.value if prediction.prefill_tps else 0,
            self.power_w(offer),
            ram_gb,
            pc_amount,
            ram_amount,
            round(amount, 2),
        )
