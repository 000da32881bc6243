"""Win32_VideoController, Win32_PhysicalMemory and Win32_Processor in any layout, the registry, and dxdiag."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Module, Rank, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, size_gib, size_mib, whole
from tokcast.models.detect.readers.dmi import MOST_MTS, without_repeats
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.readers.windows_tables import tables
from tokcast.models.detect.words import CPU_NAME, cpu_name, is_no_gpu, vendor_of
from tokcast.models.names.text import word_set

_GENERATIONS = {21: "DDR2", 24: "DDR3", 26: "DDR4", 29: "LPDDR3", 30: "LPDDR4", 34: "DDR5", 35: "LPDDR5"}
_CAPPED_MIB = 4000  # AdapterRAM has 32 bits
_VIDEO_KEYS = {"adapterram", "driverversion", "videoprocessor", "adaptercompatibility", "pnpdeviceid"}
_ABSENT = ("22", "45")  # Device Manager's codes for disabled and for unplugged
_REGISTRY_SIZE = "hardwareinformationqwmemorysize"
# The records of one query have the same of these, and two queries may list the same parts.
_PROPERTIES = frozenset(_VIDEO_KEYS) | word_set(
    "name caption description capacity speed configuredclockspeed banklabel devicelocator numberofcores "
    "totalphysicalmemory driverdesc"
)
_LEAST_MIB = 256
_MOST_CORES = 1024


def _name(record: Record) -> str:
    return next(filter(None, map(record.get, ("name", "caption", "description", "videoprocessor"))), "")


def _controllers(records: list[Record]) -> Iterator[Report]:
    rows: list[tuple[Hashable, Gpu]] = []
    for record in records:
        name = _name(record)
        if vendor_of(name) and not CPU_NAME.match(name) and "marketingname" not in record:
            memory_mib = bytes_mib(record.get("adapterram"))
            is_capped = (memory_mib or 0) > _CAPPED_MIB or record.get("adapterram", "").startswith("-")
            is_present = record.get("configmanagererrorcode") not in _ABSENT
            if is_present and (
                record.keys() & _VIDEO_KEYS or re.search("(?i)geforce|radeon|graphics|rtx", name)
            ):
                gpu = Gpu(name, "", None if is_capped else memory_mib, "capped" if is_capped else "doubtful")
                rows.append((record.get("pnpdeviceid") or record.get("deviceid") or None, gpu))
    is_windows = any(
        record.keys() & _VIDEO_KEYS and (vendor_of(_name(record)) or is_no_gpu(_name(record)))
        for record in records
    )
    report = Report("Windows", os="windows" if is_windows else "", lists_every_gpu=is_windows)
    yield from listings(report, rows) or [report] * is_windows


def _module(record: Record) -> Module | None:
    size_mib = bytes_mib(record.get("capacity"))
    if not size_mib or size_mib < _LEAST_MIB:
        return None
    kind = whole(record.get("smbiosmemorytype")) or whole(record.get("memorytype")) or 0
    speed_mts, rated_mts = (whole(record.get(key), MOST_MTS) for key in ("configuredclockspeed", "speed"))
    slot = f"{record.get('banklabel', '')} {record.get('devicelocator', '')}"
    width_bits = whole(record.get("datawidth"))
    return Module(size_mib / 1024, _GENERATIONS.get(kind, ""), speed_mts, rated_mts, width_bits, slot)


def _processor(records: list[Record]) -> Cpu | None:
    sockets = [record for record in records if "numberofcores" in record and _name(record)]
    if not sockets:
        return None
    cores, threads = (
        sum(whole(record.get(key), _MOST_CORES) or 0 for record in sockets) or None
        for key in ("numberofcores", "numberoflogicalprocessors")
    )
    return Cpu(cpu_name(_name(sockets[0])), len(sockets), cores, threads)


def _from_one_query(records: list[Record]) -> Iterator[Report]:
    yield from _controllers(records)
    modules, cpu = without_repeats(map(_module, records)), _processor(records)
    ram_mib = next(filter(None, (bytes_mib(record.get("totalphysicalmemory")) for record in records)), None)
    ram_gib = ram_mib / 1024 if ram_mib and ram_mib >= _LEAST_MIB else None  # systeminfo has a unit
    if modules or cpu or ram_gib:
        yield Report("Windows", Rank.DRIVER, cpu=cpu, modules=modules, ram_gib=ram_gib, os="windows")
    # The registry has each card's whole size, but keeps cards that were taken out.
    sized = (record for record in records if record.get("driverdesc") and record.get(_REGISTRY_SIZE))
    rows = ((None, Gpu(record["driverdesc"], "", bytes_mib(record[_REGISTRY_SIZE]))) for record in sized)
    yield from listings(Report("the registry", Rank.DRIVER, os="windows", only_adds_detail=True), rows)


def _dxdiag(paste: Paste) -> Iterator[Report]:
    """It lists a card once for each of its monitors."""
    cards: list[Record] = []
    for key, value, _ in paste.fields:
        if key == "cardname":
            cards.append({key: value})
        elif cards:
            cards[-1].setdefault(key, value)
    gpus = dict.fromkeys(Gpu(card["cardname"], "", size_mib(card.get("dedicatedmemory"))) for card in cards)
    memory = next(paste.matches(r"\bMemory: (\d+ ?MB) RAM"), None) if cards else None
    report = Report("dxdiag", ram_gib=size_gib(memory[1]) if memory else None, os="windows")
    yield from listings(report, ((None, gpu) for gpu in gpus))


def read(paste: Paste) -> Iterator[Report]:
    queries: dict[frozenset[str], list[Record]] = defaultdict(list)
    for record in paste.records:
        if asked := _PROPERTIES.intersection(record):
            is_full_listing = "creationclassname" in record  # whose empty properties a paste may have lost
            queries[frozenset([record["creationclassname"]]) if is_full_listing else asked].append(record)
    for records in (*queries.values(), *tables(paste)):
        yield from _from_one_query(records)
    yield from _dxdiag(paste)
    if ram_gib := size_gib(paste.value("totalphysicalmemory", "installedram", "installedphysicalmemoryram")):
        yield Report("systeminfo", ram_gib=ram_gib, os="windows")
