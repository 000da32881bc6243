"""Tries offers against a buyer's constraints, predicting as few as it can."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.guide.bounds import room_bytes
from tokcast.models.guide.cost.system import Outlay, outlay
from tokcast.models.guide.market import Ladder, Offer, Tier, market, offers_in_order
from tokcast.models.guide.prices import PriceBook
from tokcast.models.guide.screen import Screen
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.guide.terms import holds_batch, holds_whole, host_ram_gb, meets_floors
from tokcast.models.guide.tried import Tried as Tried
from tokcast.models.guide.tuning import MOST_REFINING_GAIN, Settings, settings_many, stays_on_devices, tune
from tokcast.models.predictor import Predictor

_SPARE_IN_BATCH = 1
_NO_OUTLAY = Outlay(0, None, None, False)

# Forecasts by request and then by offer, to share among searches.
Memo = dict[tuple[object, ...], dict[tuple[object, ...], Settings | InputError]]
Order = Callable[[Offer], tuple[float, ...]]
Walk = Iterator[list[Offer]]  # yields the offers that it needs predicted before it can go on


def _by_price(items: Iterable[Tried]) -> list[Tried]:
    distinct = {item.offer: item for item in items}  # named devices may overlap
    return sorted(distinct.values(), key=lambda item: (item.amount, -item.decode_tps))


class Search:
    """An offer's figures never depend on the budget. Raises `InputError`."""

    def __init__(
        self, predictor: Predictor, book: PriceBook, ask: RecommendRequest, memo: Memo | None = None
    ) -> None:
        self.predictor, self.book, self.ask = predictor, book, ask
        self.memo: Memo = {} if memo is None else memo
        self.screen = screen = Screen(predictor, ask)
        self.setup, self.named, self.most_ram_gb = screen.setup, screen.named, screen.most_ram_gb
        if ask.min_prefill_tps and not self.setup.work.prompt_tokens:
            raise InputError("min_prefill_tps", "There is no prefill speed without a prompt.")
        self.notes = list(self.setup.assumptions)
        self.ladders = market(predictor.names, book, ask, self.setup.engine.rules.interleaves, self.notes)
        # A config is the same object in every variation of a request, which the memo's forecasts keep alive.
        values = vars(ask.request(device_count=None)).values()
        self._settings = self.memo.setdefault(tuple(id(v) if isinstance(v, dict) else v for v in values), {})

    def find(self, order: Order | None = None, limit: int = 0) -> dict[Tier, list[Tried]]:
        """Everything that qualifies at today's price, cheapest first, and `limit` of each other tier.

        The three walks advance together, so that each round of predictions is one batch.
        """
        found: dict[Tier, list[Tried]] = {"street": [], "launch": [], "unpriced": []}
        walks = [self._climb(found["street"], self.ask.budget)]
        if order and limit:
            walks += [self._shortlist(tier, order, limit, found[tier]) for tier in ("launch", "unpriced")]
        self._walk(walks, self.ask.budget)
        return found | {"street": _by_price(found["street"])}

    def beyond(self, most: float | None = None) -> list[Tried]:
        """What would qualify at today's price if the budget were raised to `most`, cheapest first."""
        found: list[Tried] = []
        if (budget := self.ask.budget) is None:
            return found
        self._walk([self._climb(found, most)], most)
        return _by_price(item for item in found if item.amount > budget)

    def qualifies(self, item: Tried) -> bool:
        return self._qualifies(item, self.ask.budget)

    def refusal(self, offer: Offer) -> str | None:
        return self.screen.refusal(offer)

    def suits_system(self, device: Device) -> bool:
        return self.screen.suits_system(device)

    def power_w(self, offer: Offer) -> float | None:
        return self.screen.power_w(offer)

    def _walk(self, walks: Sequence[Walk], budget: float | None) -> None:
        while wanted := [offer for walk in walks for offer in next(walk, ())]:
            self._predict(wanted, budget)

    def _climb(self, found: list[Tried], budget: float | None) -> Walk:
        """Up each ladder until more cards or memory would add nothing."""
        is_hopeful = self.screen.is_hopeful
        hopeful = ([o for o in ladder.offers if is_hopeful(o, budget)] for ladder in self._tier("street"))
        climbing = [offers for offers in hopeful if offers]
        while climbing:
            steps = [self._certain_steps(offers) for offers in climbing]
            yield [offer for offers in steps for offer in offers]
            further = []
            for offers, taken in zip(climbing, steps, strict=True):
                tried = [self._tried(offer) for offer in taken]
                found += [item for item in tried if item and self._qualifies(item, budget)]
                if offers[len(taken) :] and not (tried[-1] and self._is_enough(tried[-1])):
                    further.append(offers[len(taken) :])
            climbing = further

    def _certain_steps(self, offers: list[Offer]) -> list[Offer]:
        """The offers up to the first that could be enough."""
        for index, offer in enumerate(offers[:-1]):
            kind = self.screen.kind(offer.device)
            needs = kind and (kind.least_needs[-1] if len(kind.least_needs) > 1 else kind.needs)
            if needs and needs.may_fit(room_bytes(*offer[:3])) and not self._gains_from_more(offer.device):
                return offers[: index + 1]
        return offers

    def _shortlist(self, tier: Tier, order: Order, limit: int, found: list[Tried]) -> Walk:
        """The first to qualify in an order that needs no prediction: one of each device, and no twins."""
        done: set[object] = set()
        budget = self.ask.budget

        def is_open(offer: Offer) -> bool:
            return not done or (
                (offer.device, offer.machine) not in done and self._twin_key(offer) not in done
            )

        in_order = offers_in_order(tuple(self._tier(tier)), order)
        queue = (offer for offer in in_order if is_open(offer) and self.screen.is_hopeful(offer, budget))
        spare = _SPARE_IN_BATCH
        while len(found) < limit and (offers := list(islice(queue, limit - len(found) + spare))):
            yield offers
            for offer in filter(is_open, offers):
                item = self._tried(offer)
                if item and self.qualifies(item) and len(found) < limit:
                    found.append(item)
                    done |= {(offer.device, offer.machine), self._twin_key(offer)}
                elif item and self._is_enough(item):
                    done.add((offer.device, offer.machine))
            spare *= 3

    def _twin_key(self, offer: Offer) -> object:
        device = offer.device
        if self.named or self.ask.twins:
            return device, offer.machine
        return device.vendor, device.architecture, device.bandwidth_gbs, offer.memory_gb, offer.units

    def _tier(self, tier: Tier) -> list[Ladder]:
        ladders, budget = [ladder for ladder in self.ladders if ladder.tier == tier], self.ask.budget
        if tier != "unpriced" or budget is None or self.named:
            return ladders
        # A machine is not worth listing when every size of it that has a price is over the budget.
        return [ladder for ladder in ladders if ladder.least_amount <= budget]

    def _has_room(self, offer: Offer, forecast: Forecast) -> bool:
        if forecast.fit.verdict != "offload":
            return holds_batch(forecast)
        most_gb = math.ceil(self.screen.ram_allowed_gb(offer))
        return stays_on_devices(forecast) and 0 < (host_ram_gb(forecast) or 0) <= most_gb

    def _qualifies(self, item: Tried, budget: float | None) -> bool:
        offer, forecast = item.offer, item.forecast
        is_allowed = (budget is None or item.amount <= budget) and self.screen.within_power(offer)
        return is_allowed and self._has_room(offer, forecast) and meets_floors(self.ask, forecast)

    def _gains_from_more(self, device: Device) -> bool:
        """More cards add speed only where they share each layer, and a larger machine never does."""
        if device.kind != "discrete":
            return bool(self.ask.twins)
        kind = self.screen.kind(device)
        return bool(kind and kind.sharded)

    def _is_enough(self, item: Tried) -> bool:
        """Whether the next offer up would add nothing but room. Cards are added to meet a floor."""
        device, ask = item.offer.device, self.ask
        if item.is_squeezed or not holds_whole(item.forecast) or self._gains_from_more(device):
            return False
        if device.kind != "discrete" or not (kind := self.screen.kind(device)):
            return True
        wants_decode = kind.may_shard and item.decode_tps < (ask.min_decode_tps or 0)
        return not (wants_decode or item.prefill_tps < (ask.min_prefill_tps or 0))

    def _predict(self, offers: Iterable[Offer], budget: float | None) -> None:
        wanted = {_key(offer): offer for offer in offers}
        new = {key: self.screen.request(offer) for key, offer in wanted.items() if key not in self._settings}
        self._settings.update(zip(new, settings_many(self.predictor, list(new.values())), strict=True))
        tunable = [
            (settings, partial(self._is_promising, offer, budget))
            for key, offer in wanted.items()
            if isinstance(settings := self._settings[key], Settings) and not settings.is_tuned
        ]
        tune(self.predictor, tunable)

    def _is_promising(self, offer: Offer, budget: float | None, forecast: Forecast) -> bool:
        """Whether refining these settings could make the offer qualify."""
        speed, floor_tps = forecast.decode_tps, self.ask.min_decode_tps or 0
        if not (speed and MOST_REFINING_GAIN * speed.value >= floor_tps and self._has_room(offer, forecast)):
            return False
        return budget is None or self._outlay(offer, forecast).amount <= budget

    def _outlay(self, offer: Offer, forecast: Forecast) -> Outlay:
        if not offer.price:
            return _NO_OUTLAY
        ram_gbs = forecast.resolved.ram_bandwidth_gbs
        return outlay(self.ask, offer.device, offer.units, offer.price, host_ram_gb(forecast), ram_gbs)

    def _tried(self, offer: Offer) -> Tried | None:
        ask, settings = self.ask, self._settings[_key(offer)]
        if isinstance(settings, InputError):
            return None
        request, forecast, changes, is_squeezed, untuned_tps = settings.choose(
            holds_batch, lambda each: self._has_room(offer, each), lambda each: meets_floors(ask, each)
        )
        if not forecast.decode_tps or not holds_batch(forecast):
            return None
        paid = self._outlay(offer, forecast)
        return Tried(
            offer=offer,
            request=request,
            forecast=forecast,
            decode_tps=forecast.decode_tps.value,
            prefill_tps=forecast.prefill_tps.value if forecast.prefill_tps else 0,
            power_w=self.power_w(offer),
            host_ram_gb=host_ram_gb(forecast),
            pc_amount=paid.pc_amount,
            ram_amount=paid.ram_amount,
            amount=paid.amount,
            tuned=changes,
            is_squeezed=is_squeezed,
            is_estimate=paid.estimated,
            costing=ask,
            untuned_tps=untuned_tps,
        )


def _key(offer: Offer) -> tuple[object, ...]:
    return offer.device, offer.memory_gb, offer.units, offer.machine
