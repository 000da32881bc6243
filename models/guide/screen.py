"""Each offer's request, and the offers that arithmetic rules out before anything is predicted."""

from dataclasses import replace
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.guide.bounds import Needs, room_bytes, runs_on
from tokcast.models.guide.cost.parts import DESKTOP_RAM_GB
from tokcast.models.guide.cost.power import rated_power_w
from tokcast.models.guide.cost.system import outlay
from tokcast.models.guide.market import Offer
from tokcast.models.guide.shapes import ASSUMED_RAM_GB, RecommendRequest, listed
from tokcast.models.guide.terms import NO_HOST, on_one_host
from tokcast.models.guide.tuning import other_engine
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.system import boots
from tokcast.models.speed.cases import run_key_of
from tokcast.models.tune.options import raised_limit_gb, settings_of
from tokcast.models.units import GIB

_REFERENCE_DEVICE = "rtx-4090"  # resolves whatever in a request does not depend on the device
_MOST_OFFLOADING_CARDS = 2


class Kind(NamedTuple):
    """What holds for like devices."""

    setup: Setup
    needs: Needs  # at the settings asked for
    least_needs: tuple[Needs, ...]  # at the thriftiest settings of each engine that may be chosen
    sharded: bool  # more cards add speed, and not only room
    may_shard: bool  # they do once tuned


class Screen:
    """Raises `InputError`."""

    def __init__(self, predictor: Predictor, ask: RecommendRequest) -> None:
        self.predictor, self.ask = predictor, ask
        self._for_card = ask.request(device_count=None)
        self._for_machine = self._for_card.replace(**NO_HOST)
        self._kinds: dict[Device, Kind | None] = {}
        self._by_class: dict[tuple[object, ...], Kind | None] = {}

        reference = self._for_card.replace(device=_REFERENCE_DEVICE, backend=None, os=None)
        self.setup = predictor.resolver.resolve(reference)
        self._on_one_host = on_one_host(self._for_card) if self.setup.shape.experts else self._for_card
        self._speculates = is_speculative(ask)
        self._dense_bytes = self.setup.weights.layer_bytes
        self.named = bool(listed(ask.devices))
        pays_for_ram = ask.ram_price_per_gb is not None or (ask.whole_system and ask.currency == "USD")
        assumed_gb = DESKTOP_RAM_GB if pays_for_ram else ASSUMED_RAM_GB
        self.most_ram_gb = 0 if ask.offload is False else self.setup.host.ram_gb or assumed_gb

    def request(self, offer: Offer) -> Request:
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

    def kind(self, device: Device) -> Kind | None:
        """None where the engine, the backend or the system rules the device out."""
        if device not in self._kinds:
            self._kinds[device] = self._kind(device) if self.suits_system(device) else None
        return self._kinds[device]

    def _kind(self, device: Device) -> Kind | None:
        """One set-up serves a maker's architectures, except those that would get another engine or quant."""
        if self.ask.os and not boots(self.ask.os, device):
            return None
        wide = device.kind, device.vendor, device.segment == "datacenter"
        if (kind := self._by_class.get(wide)) and runs_on(kind.setup, device):
            return kind
        if (narrow := (*wide, device.architecture)) not in self._by_class:
            self._by_class[narrow] = self._resolve_kind(device)
        if not (kind := self._by_class[narrow]) or not runs_on(kind.setup, device):
            return None
        if kind.setup.engine is self.setup.engine and kind.setup.weights.quant is self.setup.weights.quant:
            self._by_class.setdefault(wide, kind)
        return kind

    def _resolve_kind(self, device: Device) -> Kind | None:
        resolve, request = self.predictor.resolver.resolve, self.request(Offer(device, 64, 1, None))
        try:
            setups = [setup := resolve(request)]
        except InputError:  # such as a backend of another vendor
            return None
        if fields := other_engine(setup):
            setups.append(resolve(request.replace(**fields)))
        if not request.kv_type:
            setups = [replace(each, kv_bytes=min(each.kv_bytes, 1.0)) for each in setups]
        sharded = (request.split or setup.engine.default_split) in ("tensor", "row", "data")
        may_shard = sharded or (not request.split and bool(settings_of(setup).split))
        return Kind(setup, Needs.of_batch(setup), tuple(map(Needs.of_batch, setups)), sharded, may_shard)

    def refusal(self, offer: Offer) -> str | None:
        """Why the engine, the backend or the system rules an offer out, however much memory it has."""
        try:
            found = self.predictor.resolver.resolve(self.request(offer)).refusal
        except InputError as error:
            problem = error.problems[0]
            return problem.message if problem.field in ("os", "backend") else None
        return found.text if found else None

    def suits_system(self, device: Device) -> bool:
        """Nobody buys a card for an Intel Mac, or a Mac for Linux, unless they name it."""
        os = self.ask.os
        return not os or self.named or (device.vendor == "Apple") == (os == "macos")

    def is_hopeful(self, offer: Offer, budget: float | None) -> bool:
        if self.ask.quant and offer.memory_gb * offer.units * GIB < self._dense_bytes:
            return False  # on any engine, which spares resolving most of a market
        kind = self.kind(offer.device)
        return kind is not None and self._may_qualify(offer, kind, budget)

    def may_be_measured(self, offer: Offer) -> bool:
        """False where, on the engine that it starts with, any placement would be extrapolated."""
        try:
            setup = self.predictor.resolver.resolve(self.request(offer))
        except InputError:
            return False
        placements = (False, True) if setup.shape.experts and self.ram_allowed_gb(offer) else (False,)
        keys = (run_key_of(setup, offloaded, setup.work.batch) for offloaded in placements)
        return any(self.predictor.artifact.runs.nearest(key).level != "extrapolated" for key in keys)

    def least_amount(self, offer: Offer) -> float:
        return outlay(self.ask, offer.device, offer.units, offer.price).amount if offer.price else 0

    def _may_qualify(self, offer: Offer, kind: Kind, budget: float | None) -> bool:
        """False only where a prediction would say so too."""
        if budget is not None and self.least_amount(offer) > budget:
            return False
        room, ram_gb = room_bytes(*offer[:3]), self.ram_allowed_gb(offer)
        if offer.device.vendor == "Apple":
            room = max(room, raised_limit_gb(offer.memory_gb) * GIB)
        for needs in kind.least_needs:
            if needs.may_fit(room, ram_gb) and self._may_be_fast_enough(offer, kind, needs, room):
                return self.within_power(offer)
        return False

    def _may_be_fast_enough(self, offer: Offer, kind: Kind, needs: Needs, room: float) -> bool:
        """Speculation, and RAM faster than a CPU's rating, can pass the bound on speed."""
        floor = self.ask.min_decode_tps
        if not floor or self._speculates or offer.device.kind == "cpu" or offer.machine:
            return True
        if needs.most_offloaded_tps(room, kind.setup.host.bandwidth_gbs) < floor:
            return False
        shards = offer.units if kind.may_shard else 1
        return needs.most_decode_tps(offer.device, shards, self.setup.host.bandwidth_gbs) >= floor

    def ram_allowed_gb(self, offer: Offer) -> float:
        """Nearly any card runs an offload, so the lists apart keep to those that hold the whole model."""
        if offer.device.kind != "discrete":
            return 0
        if offer.machine and self.most_ram_gb and not self.setup.host.ram_gb:
            ram = self.predictor.names.devices(offer.machine).ram
            return (ram and ram.size_gb) or self.most_ram_gb
        on_sale = offer.price is not None and offer.price.on_sale
        usual = on_sale and (offer.units <= _MOST_OFFLOADING_CARDS or self.ask.device_count)
        return self.most_ram_gb if usual or self.named else 0

    def power_w(self, offer: Offer) -> float | None:
        rated_w, cap_w = rated_power_w(offer.device), self.ask.power_limit_w
        each_w = min(rated_w, cap_w) if rated_w and cap_w else rated_w or cap_w
        return each_w and each_w * offer.units

    def within_power(self, offer: Offer) -> bool:
        most_w = self.ask.max_power_w
        return most_w is None or 0 < (self.power_w(offer) or 0) <= most_w
