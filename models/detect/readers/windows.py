"""Win32_VideoController, Win32_PhysicalMemory and Win32_Processor in any layout, the registry, and dxdiag."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Module, Rank, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, size_gib, size_mib, whole
from tokcast.models.detect.readers.dmi import MOST_MTS, without_repeats
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.readers.windows_tables import tables
from tokcast.models.detect.words import CPU_NAME, cpu_name, is_no_gpu, vendor_of
from tokcast.models.names.text import word_set
from tokcast.models.work import checkpoint

_GENERATIONS = {21: "DDR2", 24: "DDR3", 26: "DDR4", 29: "LPDDR3", 30: "LPDDR4", 34: "DDR5", 35: "LPDDR5"}
_CAPPED_MIB = 4000  # AdapterRAM has 32 bits
_VIDEO_KEYS = word_set("adapterram driverversion videoprocessor adaptercompatibility pnpdeviceid")
_ABSENT = ("22", "45")  # Device Manager's codes for disabled and for unplugged
_REGISTRY_SIZE = "hardwareinformationqwmemorysize"
_MODULE_STEP_MIB = 256
_MOST_CORES = 1024
_ONCE_A_MONITOR = (
    "dxdiag lists a card once for each monitor, so like entries count as one. If there are more cards, "
    "give `device_count`."
)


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
    mib = bytes_mib(record.get("capacity"))
    if not mib or mib % _MODULE_STEP_MIB:
        return None
    kind = whole(record.get("smbiosmemorytype")) or whole(record.get("memorytype")) or 0
    speed_mts, rated_mts = (whole(record.get(key), MOST_MTS) for key in ("configuredclockspeed", "speed"))
    slot = f"{record.get('banklabel', '')} {record.get('devicelocator', '')}"
    width_bits = whole(record.get("datawidth"))
    return Module(mib / 1024, _GENERATIONS.get(kind, ""), speed_mts, rated_mts, width_bits, slot)


def _memory(records: list[Record]) -> Iterator[Report]:
    if modules := without_repeats(map(_module, records)):
        yield Report("Windows", Rank.DRIVER, modules=modules, os="windows")


def _processors(records: list[Record]) -> Iterator[Report]:
    if sockets := [record for record in records if "numberofcores" in record and _name(record)]:
        cores, threads = (
            sum(whole(record.get(key), _MOST_CORES) or 0 for record in sockets) or None
            for key in ("numberofcores", "numberoflogicalprocessors")
        )
        cpu = Cpu(cpu_name(_name(sockets[0])), len(sockets), cores, threads)
        yield Report("Windows", Rank.DRIVER, cpu=cpu, os="windows")


def _registry(records: list[Record]) -> Iterator[Report]:
    """It has each card's whole size, but keeps cards that were taken out."""
    sized = (record for record in records if record.get("driverdesc") and record.get(_REGISTRY_SIZE))
    rows = ((None, Gpu(record["driverdesc"], "", bytes_mib(record[_REGISTRY_SIZE]))) for record in sized)
    yield from listings(Report("the registry", Rank.DRIVER, os="windows", only_adds_detail=True), rows)


def _computer(records: list[Record]) -> Iterator[Report]:
    """systeminfo gives the same with a unit."""
    for record in records[:1]:
        text = record.get("totalphysicalmemory", "")
        if ram_mib := size_mib(text) or bytes_mib(text):
            yield Report("Windows", ram_gib=ram_mib / 1024, os="windows")


# Each class's reader, and the properties that it reads. rocminfo has `Name` too, beside `Marketing Name`.
_CLASSES = {
    _controllers: _VIDEO_KEYS
    | word_set("name caption description deviceid configmanagererrorcode marketingname"),
    _memory: word_set(
        "capacity speed configuredclockspeed banklabel devicelocator smbiosmemorytype memorytype datawidth"
    ),
    _processors: word_set("name numberofcores numberoflogicalprocessors"),
    _registry: word_set(f"driverdesc {_REGISTRY_SIZE}"),
    _computer: word_set("totalphysicalmemory"),
}


def _dxdiag(paste: Paste) -> Iterator[Report]:
    cards: list[Record] = []
    for key, value, _ in paste.fields:
        if key == "cardname":
            cards.append({key: value})
        elif cards:
            cards[-1].setdefault(key, value)
    gpus = dict.fromkeys(Gpu(card["cardname"], "", size_mib(card.get("dedicatedmemory"))) for card in cards)
    memory = next(paste.matches(r"\bMemory: (\d+ ?MB) RAM"), None) if cards else None
    notes = (_ONCE_A_MONITOR,) if len(gpus) < len(cards) else ()
    report = Report("dxdiag", ram_gib=size_gib(memory[1]) if memory else None, os="windows", notes=notes)
    yield from listings(report, ((None, gpu) for gpu in gpus))


def _lists(paste: Paste, keys: frozenset[str]) -> Iterable[list[Record]]:
    """The records of one query have the same properties, and two queries may list the same parts."""
    queries: dict[frozenset[str], list[Record]] = defaultdict(list)
    is_every_property = "creationclassname" in paste.first  # whose empty ones a paste may have lost
    for record in paste.records(keys):
        queries[frozenset(() if is_every_property else record)].append(record)
    return queries.values()


def read(paste: Paste) -> Iterator[Report]:
    tabled = list(tables(paste))
    for reader, keys in _CLASSES.items():
        for records in (*_lists(paste, keys), *filter(None, tabled)):
            checkpoint()
            yield from reader(records)
    yield from _dxdiag(paste)
