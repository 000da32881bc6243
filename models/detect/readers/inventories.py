"""lshw, whole or `-short`, and inxi. Both name a GPU as lspci does."""

import re
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, Record, key_of, size_gib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import bus_in, cpu_name, vendor_of

_LSHW_NODE = re.compile(r"\s*+\*-([a-z]++)")
_LSHW_ROW = r"^\s*+(/0\S*+|pci@\S++|cpu@\d++) ++(?:\S++ ++)?(display|processor|memory) ++(\S.*)"
_INXI_SECTION = re.compile(r"\s*+(System|Machine|CPU|Graphics|Audio|Network|Bluetooth|Drives|RAID|USB):")
_INXI_DEVICE = re.compile(r"\b((?:Device|Card)(?:-\d{1,3})?): ++(.+?)(?= [\w-]+:|$)")
_INXI_CPU = r"(?i)(?:\b(\d)x )?\b(?:\d{1,3}|dual|quad)[ -]core (?:\(.{1,20}\) )?model: (.+?)(?= [\w-]+:|$)"
_INXI_RAM = r"\b(?:Memory|RAM): (?:total: )?([\d.]+ [MGT]iB) (?:available|used|note):"


def _short_nodes(paste: Paste) -> Iterator[tuple[str, Record]]:
    for place, kind, text in (found.groups() for found in paste.matches(_LSHW_ROW)):
        record = dict.fromkeys(("product", "description", "size"), text) | {"businfo": place}
        yield kind.replace("processor", "cpu"), record


def _lshw_nodes(paste: Paste) -> list[tuple[str, Record]]:
    """Each part's class and fields."""
    nodes: list[tuple[str, Record]] = []
    for _, line in paste.numbered():
        if found := _LSHW_NODE.match(line):
            nodes.append((found[1], {}))
        elif nodes:
            key, _, value = line.partition(":")
            nodes[-1][1].setdefault(key_of(key), value.strip())
    return nodes or list(_short_nodes(paste))


def _lshw(paste: Paste) -> Iterator[Report]:
    rows: list[tuple[Hashable, Gpu]] = []
    sockets: list[str] = []
    ram_gib = None
    for kind, node in _lshw_nodes(paste):
        product = node.get("product", "")
        if kind == "display" and (vendor := vendor_of(f"{node.get('vendor', '')} {product}")):
            bus = bus_in(node.get("businfo", ""))
            rows.append((bus or None, Gpu(f"{vendor} {product}", vendor, bus=bus)))
        elif kind == "cpu" and vendor_of(product):  # an empty socket is listed too
            sockets.append(cpu_name(product))
        elif kind == "memory" and "system memory" in node.get("description", "").lower():
            ram_gib = ram_gib or size_gib(node.get("size"))
    yield from listings(Report("lshw", Rank.BUS, os="linux"), rows)
    if sockets or ram_gib:
        cpu = Cpu(sockets[0], len(sockets)) if sockets else None
        yield Report("lshw", Rank.SUMMARY, cpu=cpu, ram_gib=ram_gib, os="linux")


def _inxi_gpus(paste: Paste) -> Iterator[tuple[Hashable, Gpu]]:
    """Sound and network cards are numbered in the same way."""
    section = ""
    for _, line in paste.numbered():
        section = found[1] if (found := _INXI_SECTION.match(line)) else section
        if section == "Graphics" and (found := _INXI_DEVICE.search(line)) and vendor_of(found[2]):
            yield found[1], Gpu(found[2].replace("Advanced Micro Devices [AMD/ATI]", "AMD"))


def _inxi(paste: Paste) -> Iterator[Report]:
    yield from listings(Report("inxi", Rank.BUS, os="linux", lists_every_gpu=True), _inxi_gpus(paste))
    if found := next(paste.matches(_INXI_CPU), None):
        yield Report("inxi", Rank.SUMMARY, cpu=Cpu(cpu_name(found[2]), whole(found[1])), os="linux")
    if found := next(paste.matches(_INXI_RAM), None):
        yield Report("inxi", Rank.SUMMARY, ram_gib=size_gib(found[1]), os="linux")


def read(paste: Paste) -> Iterator[Report]:
    yield from _lshw(paste)
    yield from _inxi(paste)
