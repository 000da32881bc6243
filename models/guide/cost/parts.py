"""Estimates in US dollars for RAM, power supplies and hosts, derived from `data/parts.csv`.

docs/prices.md sets out each derivation, and a test repeats it from the file.
"""

import math
from typing import Literal, NamedTuple

from tokcast.models.catalogue import Device

PARTS_DATE = "2026-09"  # of the desktop RAM, which moves most

RamType = Literal["DDR4", "DDR5", "DDR4 server", "DDR5 server"]
# The latest retail kit of each desktop type, and resellers' medians for registered modules.
RAM_USD_PER_GB: dict[RamType, float] = {"DDR4": 7.0, "DDR5": 16.9, "DDR4 server": 9.2, "DDR5 server": 41.0}
SUPPLY_USD_PER_W = 0.22  # $750 for two of 1,700 W

DESKTOP_RAM_GB = 256  # four slots of 64 GB
_MOST_DDR4_GBS, _MOST_DESKTOP_GBS, _MOST_DDR4_SERVER_GBS = 60, 140, 205  # two, two and eight channels
_LARGE_SUPPLIES_W = (1000, 1200, 1600)
_SUPPLIES_W = (650, 750, 850, *_LARGE_SUPPLIES_W)
_REST_OF_PC_W = 150  # the processor, the board and drives
_HEADROOM = 1.25  # the usual allowance for a card's spikes
_UNRATED_CARD_W = 300


class Host(NamedTuple):
    """A computer without its cards, RAM and power supply."""

    name: str
    usd: float
    cards: int


DESKTOP = Host("PC", 350, 2)  # a $1,100 build, less its card, RAM and supply at the prices that it used
WORKSTATION = Host("workstation", 1220, 4)  # the mean of two EPYC builds for four cards
SERVER = Host("server", 1770, 4)  # the dearer of them, which was a price paid


def ram_type(size_gb: float, ram_gbs: float | None, registered: bool = False) -> RamType:
    """What RAM must be to give `ram_gbs`. With none, its speed does not matter, and the cheapest will do."""
    gbs = ram_gbs or 0
    if registered or size_gb > DESKTOP_RAM_GB or gbs > _MOST_DESKTOP_GBS:
        return "DDR5 server" if gbs > _MOST_DDR4_SERVER_GBS else "DDR4 server"
    return "DDR5" if gbs > _MOST_DDR4_GBS else "DDR4"


def cards_w(device: Device, count: int, power_limit_w: float | None = None) -> float:
    rated_w = device.tdp_w or _UNRATED_CARD_W
    return min(rated_w, power_limit_w or rated_w) * count


def supply_w(rated_w: float) -> int:
    """The usual size of power supply for a PC whose cards are rated at so much. Past 1,600 W, several."""
    needed_w = (rated_w + _REST_OF_PC_W) * _HEADROOM
    count = math.ceil(needed_w / _SUPPLIES_W[-1])
    sizes = _SUPPLIES_W if count == 1 else _LARGE_SUPPLIES_W
    return count * next(size for size in sizes if size * count >= needed_w)


def supply_name(size_w: int) -> str:
    if size_w > _SUPPLIES_W[-1]:
        return f"{size_w:,} W of power supplies"
    return f"{'an' if str(size_w)[0] == '8' else 'a'} {size_w:,} W power supply"


def rough(usd: float) -> float:
    """An estimate should not look exact."""
    return float(round(usd, -1))
