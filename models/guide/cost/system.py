"""The whole system around an offer: what it costs, and how much of that counts against a budget."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.guide.cost import parts
from tokcast.models.guide.prices import Price
from tokcast.models.guide.shapes.cost import Costed, Part, SystemCost
from tokcast.models.guide.terms import rig_name
from tokcast.models.resolve.hardware import TYPICAL_RAM_GBS

# RAM for up to so much VRAM. A judgement: the weights only pass through it.
_ORDINARY_RAM_GB = ((16, 16), (32, 64), (64, math.inf))
_MODULE = re.compile(
    r"\b(SXM\d?|OAM)\b|^(g?b[123]00|gh200|mi250|mi3\d\dx|gaudi|h20-|max-1550)", re.IGNORECASE
)


class Outlay(NamedTuple):
    """What counts against a budget: the devices, and the PC and the RAM where the request counts them."""

    amount: float
    pc_amount: float | None
    ram_amount: float | None
    estimated: bool


class _Need(NamedTuple):
    name: str
    amount: float | None  # None where it has no price in the request's currency
    estimate: bool


def _host(device: Device, count: int, ram_gb: float, ram_gbs: float | None) -> parts.Host:
    if device.segment == "datacenter":
        return parts.SERVER
    is_large = count > parts.DESKTOP.cards or "server" in parts.ram_type(ram_gb, ram_gbs)
    return parts.WORKSTATION if is_large else parts.DESKTOP


def _pc(ask: Costed, device: Device, count: int, host: parts.Host) -> _Need:
    if ask.pc_price is not None:
        return _Need("PC", ask.pc_price, False)
    return _estimated_pc(device, count, host, ask.currency, ask.power_limit_w)


@lru_cache(maxsize=4096)
def _estimated_pc(
    device: Device, count: int, host: parts.Host, currency: str, power_limit_w: float | None
) -> _Need:
    if device.segment == "laptop":
        return _Need("the laptop around it", None, True)
    if _MODULE.search(f"{device.id} {device.name}"):
        return _Need("a server that takes these modules", None, True)
    if currency != "USD":
        return _Need(f"a {host.name}", None, True)
    size_w = parts.supply_w(parts.cards_w(device, count, power_limit_w))
    usd = host.usd * math.ceil(count / host.cards) + size_w * parts.SUPPLY_USD_PER_W
    return _Need(f"{host.name} with {parts.supply_name(size_w)}", parts.rough(usd), True)


def _ram(ask: Costed, size_gb: float, kind: parts.RamType) -> _Need:
    if ask.ram_price_per_gb is not None:
        return _Need(f"{size_gb:g} GB of RAM", round(size_gb * ask.ram_price_per_gb, 2), False)
    return _estimated_ram(size_gb, kind, ask.currency)


@lru_cache(maxsize=256)
def _estimated_ram(size_gb: float, kind: parts.RamType, currency: str) -> _Need:
    if currency != "USD":
        return _Need(f"{size_gb:g} GB of RAM", None, True)
    return _Need(f"{size_gb:g} GB of {kind} RAM", parts.rough(size_gb * parts.RAM_USD_PER_GB[kind]), True)


def _needs(
    ask: Costed, device: Device, count: int, price: Price, host_ram_gb: int | None, ram_gbs: float | None
) -> tuple[_Need | None, _Need | None]:
    """The PC and the RAM. A machine's price, like a stated `pc_price`, includes the ordinary RAM."""
    offload_gb = host_ram_gb or 0
    gbs = (ram_gbs or TYPICAL_RAM_GBS) if offload_gb else None
    host = _host(device, count, offload_gb, gbs)
    if price.what == "machine":
        is_priced = offload_gb and ask.ram_price_per_gb is not None
        return None, _ram(ask, offload_gb, "DDR5") if is_priced else None
    size_gb = offload_gb
    if ask.pc_price is None and device.segment != "laptop":
        vram_gb = price.memory_gb * count
        size_gb = max(size_gb, next(gb for gb, most_vram_gb in _ORDINARY_RAM_GB if vram_gb <= most_vram_gb))
    kind = parts.ram_type(size_gb, gbs, registered=host is not parts.DESKTOP and ask.pc_price is None)
    return _pc(ask, device, count, host), _ram(ask, size_gb, kind) if size_gb else None


def outlay(
    ask: Costed,
    device: Device,
    count: int,
    price: Price,
    host_ram_gb: int | None = None,
    ram_gbs: float | None = None,
) -> Outlay:
    """`host_ram_gb` and `ram_gbs` are what an offload needs. Without them it is the least that it can be."""
    pc = ram = None
    if ask.whole_system or ask.pc_price is not None or ask.ram_price_per_gb is not None:
        pc, ram = _needs(ask, device, count, price, host_ram_gb, ram_gbs)
    if not ask.whole_system:  # only what the caller priced, and of RAM only an offload's
        pc = pc if ask.pc_price is not None else None
        is_priced = host_ram_gb and ask.ram_price_per_gb is not None
        ram = _ram(ask, host_ram_gb or 0, "DDR5") if is_priced else None
    pc_amount, ram_amount = pc.amount if pc else None, ram.amount if ram else None
    amount = round(price.amount * count + (pc_amount or 0) + (ram_amount or 0), 2)
    estimated = any(need and need.estimate and need.amount for need in (pc, ram))
    return Outlay(amount, pc_amount, ram_amount, estimated)


def system_cost(
    ask: Costed,
    device: Device,
    count: int,
    price: Price,
    host_ram_gb: int | None = None,
    ram_gbs: float | None = None,
) -> SystemCost:
    """The same whatever `whole_system` says. Where that is set, its amount is the `outlay`."""
    needs = [need for need in _needs(ask, device, count, price, host_ram_gb, ram_gbs) if need]
    listed = [Part(rig_name(device, price.memory_gb, count), round(price.amount * count, 2), False)]
    listed += [Part(need.name, need.amount, need.estimate) for need in needs if need.amount is not None]
    return SystemCost(
        amount=round(sum(part.amount for part in listed), 2),
        currency=price.currency,
        parts=listed,
        estimated=any(part.estimate for part in listed),
        missing=[need.name for need in needs if need.amount is None],
    )


def added_ram(ask: Costed, size_gb: float, ram_gbs: float | None = None, total_gb: float = 0) -> Part | None:
    """`size_gb` of RAM for a PC whose RAM runs at `ram_gbs` and will hold `total_gb`. None with no price."""
    need = _ram(ask, size_gb, parts.ram_type(max(size_gb, total_gb), ram_gbs or TYPICAL_RAM_GBS))
    return None if need.amount is None else Part(need.name, need.amount, need.estimate)


def larger_supply_w(before_w: float, after_w: float) -> int | None:
    """The supply that cards rated at `after_w` need, unless one that suits `before_w` would do."""
    size_w = parts.supply_w(after_w)
    return size_w if size_w > parts.supply_w(before_w) else None


def power_supply(ask: Costed, size_w: int) -> Part | None:
    """None in a currency other than US dollars."""
    usd = parts.rough(size_w * parts.SUPPLY_USD_PER_W)
    return Part(parts.supply_name(size_w), usd, True) if ask.currency == "USD" else None
