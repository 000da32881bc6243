"""When nothing qualifies: the options that come nearest, and what each asks the buyer to give up."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tokcast.models.engines import ENGINES
from tokcast.models.errors import InputError
from tokcast.models.guide.judgement import NOT_MEASURED
from tokcast.models.guide.options import option
from tokcast.models.guide.prices import money
from tokcast.models.guide.search import Search, Tried
from tokcast.models.guide.shapes import Miss, RecommendRequest, Relax, listed
from tokcast.models.guide.terms import floors, usual_quants

Nearness = Callable[[Tried], float]

_SERVER_RAM_GB = 1024
_SHORT_CONTEXT = 8192
_MOST_MISSES = 6
_NOTABLY_NEARER, _MUCH_NEARER = 0.1, 1 / 3
_FAR = 2 / 3  # three times the price is no near miss
_USUAL_BITS = 4
_ENGINES = {"llama.cpp": "Q4_K_M", "vllm": "AWQ-4bit", "mlx": "MLX-4bit"}


class Near(NamedTuple):
    item: Tried
    relax: list[Relax]

    @property
    def fields(self) -> frozenset[str]:
        """What has to give. Another engine brings its own format of weights."""
        names = frozenset(each.field for each in self.relax)
        return names - {"quant"} if "engine" in names else names

    def shown(self, ask: RecommendRequest) -> Miss:
        return Miss(self.relax, option(self.item, ask))


def _cheapest(item: Tried) -> float:
    return item.amount


def _fastest(item: Tried) -> float:
    return -item.decode_tps


def _constraints(search: Search) -> Iterator[tuple[dict[str, Any], Nearness]]:
    """A way to lift each constraint in force, and which of the options that then qualify is nearest."""
    ask = search.ask
    lifted: dict[str, Nearness] = {
        "budget": _cheapest,
        "min_decode_tps": _fastest,
        "min_prefill_tps": lambda item: -item.prefill_tps,
        "max_power_w": lambda item: item.power_w or math.inf,
        "vendor": _cheapest,
        "condition": _cheapest,
        "device_count": _cheapest,
    }
    yield from (({name: None}, key) for name, key in lifted.items() if getattr(ask, name) is not None)
    if search.setup.shape.experts and ask.offload is False:
        yield {"offload": None}, _cheapest
    elif search.setup.shape.experts and search.setup.weights.file_bytes / 1e9 > search.most_ram_gb:
        yield {"ram_gb": _SERVER_RAM_GB}, lambda item: item.host_ram_gb or 0
    segments = [name.lower() for name in listed(ask.segment)]
    if not search.named and "all" not in segments:
        # Whoever asked for a laptop is nearer to a desktop than to a retired server's card.
        yield {"segment": None if segments and "consumer" not in segments else ["all"]}, _cheapest


def _other_engines(search: Search) -> Iterator[dict[str, Any]]:
    """The main engine of each other family, with weights of about four bits."""
    ask, setup = search.ask, search.setup
    if ask.bpw or ask.model_bytes or ask.gguf_metadata or ask.model_path:
        return
    is_small = (setup.weights.quant.nominal_bits or 0) <= _USUAL_BITS
    for name, quant in _ENGINES.items():
        if ENGINES[name].rules is not setup.engine.rules and (is_small or not ask.quant):
            yield {"engine": name, "quant": "MXFP4" if setup.shape.native_quant == "MXFP4" else quant}


def _smaller_quants(search: Search) -> Iterator[dict[str, Any]]:
    """The next usual quant with fewer whole bits."""
    ask, setup, quants = search.ask, search.setup, search.predictor.catalogue.quants
    bits = min(setup.weights.quant.nominal_bits or 0, 5)
    smaller = (name for name in usual_quants(setup.engine) if (quants[name].nominal_bits or 0) < bits)
    size_is_fixed = ask.bpw or ask.model_bytes or setup.shape.native_quant == "MXFP4"
    if not size_is_fixed and (name := next(smaller, None)):
        yield {"quant": name}


def _relaxations(search: Search, item: Tried, changes: dict[str, Any]) -> list[Relax]:
    ask, device, found = search.ask, item.offer.device, []
    if ask.budget is not None and item.amount > ask.budget:
        enough = money(math.ceil(item.amount), ask.currency)
        found.append(Relax("budget", item.amount, f"Raise the budget to {enough}."))
    for name, floor, speed in floors(ask, item.forecast):
        if speed and speed.value < floor:
            tps = math.floor(speed.value) if speed.value >= 10 else math.floor(speed.value * 10) / 10
            found.append(Relax(name, tps, f"Accept {tps:,} tok/s of {name.split('_')[1]}."))
    if ask.max_power_w and not item.power_w:
        found.append(Relax("max_power_w", None, "Accept a machine whose power is not known."))
    elif ask.max_power_w and item.power_w and item.power_w > ask.max_power_w:
        found.append(Relax("max_power_w", item.power_w, f"Allow {item.power_w:,.0f} W."))
    if (vendors := listed(ask.vendor)) and device.vendor.lower() not in map(str.lower, vendors):
        found.append(Relax("vendor", device.vendor, f"Consider {device.vendor}."))
    if ask.condition and (price := item.offer.price) and price.condition != ask.condition:
        found.append(Relax("condition", None, f"Consider buying {price.condition or 'either way'}."))
    if ask.device_count not in (None, item.offer.units):
        found.append(Relax("device_count", item.offer.units, f"Use {item.offer.units} of them."))
    if item.host_ram_gb and ask.offload is False:
        found.append(Relax("offload", True, "Allow experts in host RAM."))
    elif item.host_ram_gb and item.host_ram_gb > math.ceil(search.most_ram_gb):
        found.append(Relax("ram_gb", item.host_ram_gb, f"Fit {item.host_ram_gb:,} GB of host RAM."))
    if "segment" in changes and not _is_in_scope(search, item):
        age = " of any age" * bool(changes["segment"])
        found.append(Relax("segment", "all", f"Consider {device.segment} parts{age}."))
    if "engine" in changes:
        setup = item.forecast.case.setup
        found.append(Relax("engine", changes["engine"], f"Use {setup.engine.title}."))
        found.append(Relax("quant", changes["quant"], f"Use its {changes['quant']} weights."))
    elif "quant" in changes:
        found.append(Relax("quant", changes["quant"], f"Use the smaller quant {changes['quant']}."))
    if "context" in changes:
        found.append(Relax("context", changes["context"], f"Use a context of {changes['context']:,}."))
    return found


def _is_in_scope(search: Search, item: Tried) -> bool:
    ask = search.ask.replace(vendor=None, condition=None, device_count=None)
    ladders = Search(search.predictor, search.book, ask).ladders
    return any(ladder.device is item.offer.device for ladder in ladders)


def _is_nearer(item: Tried, than: Tried, nearness: Nearness, share: float) -> bool:
    return nearness(item) < nearness(than) - share * abs(nearness(than))


def _choice(in_order: Sequence[Tried], nearness: Nearness) -> Tried | None:
    """The nearest sound one, unless one that only lacks a measurement is much nearer."""
    sound = next((item for item in in_order if item.is_sound), None)
    unproven = next((item for item in in_order if item.reservations == [NOT_MEASURED]), None)
    if sound and not (unproven and _is_nearer(unproven, sound, nearness, _MUCH_NEARER)):
        return sound
    return unproven or next(iter(in_order), None)


def _nearest(search: Search, changes: dict[str, Any], nearness: Nearness) -> Near | None:
    def qualifying(**more: Any) -> list[Tried]:
        trial = Search(search.predictor, search.book, search.ask.replace(**changes | more), search.memo)
        return trial.find()["street"]

    try:
        item = _choice(sorted(qualifying(), key=nearness), nearness)
    except InputError:  # the change does not suit the rest of the request
        return None
    if item and "ram_gb" in changes:
        # The option's request should state the RAM that it needs, not the amount that the trial allowed.
        needs_more = (item.host_ram_gb or 0) > math.ceil(search.most_ram_gb)
        again = qualifying(ram_gb=item.host_ram_gb if needs_more else search.ask.ram_gb)
        item = next((other for other in again if other.offer == item.offer), item)
    relax = _relaxations(search, item, changes) if item else []
    return Near(item, relax) if item and relax else None


def _over_software(search: Search, changes: dict[str, Any], nearness: Nearness) -> list[Near]:
    """The nearest as asked, and any that another engine or a smaller quant brings notably nearer."""

    def is_nearer(near: Near, than: Near | None) -> bool:
        share = _NOTABLY_NEARER if near.item.is_sound else _MUCH_NEARER
        return than is None or _is_nearer(near.item, than.item, nearness, share)

    best = as_asked = _nearest(search, changes, nearness) if changes else None
    found = [as_asked] if as_asked else []
    for software in _other_engines(search):
        if (near := _nearest(search, changes | software, nearness)) and is_nearer(near, best):
            found = [near, *(each for each in found if not _is_nearer(near.item, each.item, nearness, _FAR))]
            best = near
    for software in _smaller_quants(search):
        if (near := _nearest(search, changes | software, nearness)) and is_nearer(near, best):
            found.append(near)
    return found


def nearest(search: Search) -> list[Near]:
    """One for each change that is enough, starting with a change of software alone.

    Those at a doubtful price, or with another fault than a want of measurements, come last.
    Where no single constraint is to blame, the cheapest and the fastest at all.
    """
    constraints = list(_constraints(search))
    found = _over_software(search, {}, _cheapest)
    for changes, nearness in constraints:
        is_a_limit = not changes.keys().isdisjoint(("budget", "min_decode_tps", "min_prefill_tps"))
        if is_a_limit and not any(near.fields <= {"engine"} for near in found):
            found += _over_software(search, changes, nearness)
        else:
            found += filter(None, [_nearest(search, changes, nearness)])
    if search.setup.work.fills_context and search.setup.work.context >= 2 * _SHORT_CONTEXT:
        found += filter(None, [_nearest(search, {"context": _SHORT_CONTEXT}, _cheapest)])
    if found and all("budget" in near.fields for near in found):
        # The speed asked for may cost many times the budget, so also show the least that runs the model.
        slower = dict.fromkeys(("budget", "min_decode_tps", "min_prefill_tps"))
        found += filter(None, [_nearest(search, slower, _cheapest)])
    if not found and len(constraints) > 1:
        everything = {name: value for changes, _ in constraints for name, value in changes.items()}
        found = [near for key in (_cheapest, _fastest) if (near := _nearest(search, everything, key))]
    distinct: dict[object, Near] = {}
    for near in sorted(found, key=lambda near: near.item.reservations not in ([], [NOT_MEASURED])):
        distinct.setdefault((near.item.name, near.fields), near)
    return list(distinct.values())[:_MOST_MISSES]


def nearest_misses(search: Search) -> list[Miss]:
    return [near.shown(search.ask) for near in nearest(search)]
