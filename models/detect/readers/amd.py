"""rocm-smi, amd-smi, rocminfo, and amdgpu's files in sysfs."""

import re
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, key_of, size_mib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import bus_in, target_in

Rows = Iterator[tuple[Hashable, Gpu]]

_ROW = r"GPU\[(\d{1,3})\]\s*+:\s*+([^:]{1,60}):(.*)"
_TABLE_CARD = re.compile(r"\| *+([\da-f]{4}:[\da-f:]{5}\.\d) ++\.*+([^|]{2,60})\|")
_TABLE_MEMORY = re.compile(r"(\d{1,7})/(\d{1,7}) MB *+\|")
_MEMORY_FILE = re.compile(r"(?:(card\d{1,3}|[\da-f:]{10}\.\d)(?:/device)?/)?mem_info_(vram|gtt)_total")
_ROCM_KEYS = ("cardseries", "devicename", "vramtotalmemoryb", "gfxversion", "cardmodel")


def _rocm_cards(paste: Paste) -> dict[str, Record]:
    cards: dict[str, Record] = {}
    for found in paste.matches(_ROW):
        cards.setdefault(found[1], {})[key_of(found[2])] = found[3].strip()
    card: Record = {}
    for key, value, line in paste.fields:
        if not value and re.fullmatch(r"card\d{1,3}", key):  # from JSON
            card = cards.setdefault(key.removeprefix("card"), {})
        elif not paste.lines[line - 1]:
            card = {}
        else:
            card.setdefault(key, value)
    return cards


def _rocm_smi(paste: Paste) -> Rows:
    for index, card in _rocm_cards(paste).items():
        if any(key in card for key in _ROCM_KEYS):
            # Some versions swap the series and the model, and give a PCI id for one of them.
            named = (card.get(key, "") for key in ("cardseries", "devicename", "cardmodel"))
            gpu = Gpu(
                next((name for name in named if not re.fullmatch(r"|0x\w+|N/A", name)), ""),
                "AMD",
                bytes_mib(card.get("vramtotalmemoryb")),
                shared_mib=bytes_mib(card.get("gtttotalmemoryb")),
                used_mib=bytes_mib(card.get("vramtotalusedmemoryb")),
                target=target_in(card.get("gfxversion", "")),
                bus=bus_in(card.get("pcibus", "")),
            )
            yield index, gpu


def _amd_smi(paste: Paste) -> Rows:
    cards: list[Record] = []
    for key, value, _ in paste.fields:
        if key == "marketname" and "marketname" in paste.first:
            cards.append({key: value})
        elif cards:
            cards[-1].setdefault(key, value)
    for card in cards:
        memory_mib = size_mib(card.get("size") or card.get("totalvram") or card.get("vramsize"))
        target, bus = target_in(card.get("targetgraphicsversion", "")), bus_in(card.get("bdf", ""))
        yield bus or None, Gpu(card["marketname"], "AMD", memory_mib, target=target, bus=bus)


def _amd_smi_table(paste: Paste) -> Rows:
    """A card takes two lines, and a long name loses its start."""
    card = None
    for _, line in paste.numbered():
        if card and (memory := _TABLE_MEMORY.search(line)):
            yield (
                card[1],
                Gpu(card[2], "AMD", whole(memory[2]), used_mib=whole(memory[1]), bus=bus_in(card[1])),
            )
        card = _TABLE_CARD.search(line)


def _rocminfo(paste: Paste) -> Iterator[Report]:
    """An agent's first pool is its memory, and so the processors' pools are the RAM."""
    agents: list[Record] = []
    name = ""
    for key, value, _ in paste.fields:
        if key == "name":
            name = value
        elif key == "marketingname":
            agents.append({"name": name, key: value})
        elif agents:
            agents[-1].setdefault(key, value)
    rows: list[tuple[Hashable, Gpu]] = []
    ram_mib: dict[str | None, float] = {}  # by node
    for agent in agents:
        memory_mib = (whole(agent.get("size"), 2**36) or 0) / 1024
        if target := target_in(agent["name"]):
            gpu = Gpu(agent["marketingname"], "AMD", memory_mib or None, "usable", target=target)
            rows.append((agent.get("node"), gpu))
        elif agent.get("devicetype") == "CPU":
            ram_mib[agent.get("node")] = memory_mib
    yield from listings(Report("rocminfo", Rank.SYSTEM, os="linux"), rows)
    if ram_gib := sum(ram_mib.values()) / 1024:
        yield Report("rocminfo", Rank.SUMMARY, ram_gib=ram_gib, os="linux")


def _sysfs(paste: Paste) -> Rows:
    """After `cat FILE...` the figures follow in the files' order. `grep` and `head` name each file."""
    cards: dict[str, dict[str, float | None]] = {}
    awaited: list[tuple[str, str]] = []
    for _, line in paste.numbered():
        if "mem_info_" in line:
            awaited = _MEMORY_FILE.findall(line)
        if awaited and (figure := re.search(r"(?:^|[:=])\s*(\d{8,13})$", line)):
            card, kind = awaited.pop(0)
            cards.setdefault(card, {})[kind] = bytes_mib(figure[1])
    for card, sizes in cards.items():
        yield card, Gpu("", "AMD", sizes.get("vram"), shared_mib=sizes.get("gtt"), bus=bus_in(card))


def read(paste: Paste) -> Iterator[Report]:
    yield from listings(Report("rocm-smi", Rank.DRIVER, os="linux"), _rocm_smi(paste))
    yield from listings(Report("amd-smi", Rank.DRIVER, os="linux"), _amd_smi(paste))
    yield from listings(Report("amd-smi", Rank.DRIVER, os="linux"), _amd_smi_table(paste))
    yield from _rocminfo(paste)
    yield from listings(Report("sysfs", Rank.DRIVER, os="linux"), _sysfs(paste))
