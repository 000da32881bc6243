"""The firmware's list of memory modules, from dmidecode or, without root, from udev."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tokcast.models.detect.facts import Module, Rank, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, size_gib, whole
from tokcast.models.names.text import word_set

MOST_MTS = 20_000
_KEYS = word_set(
    "size type speed locator banklocator formfactor datawidth configuredmemoryspeed configuredclockspeed"
)
_GENERATION = re.compile(r"(?:LP)?DDR[2-6]")
_NOT_RAM = re.compile(r"flash|rom$|non-volatile|gddr|hbm", re.IGNORECASE)
_UDEV = r"MEMORY_DEVICE_(\d{1,3})_(\w{1,30})=(.*)"


def _module(record: Record, gib: float | None) -> Module | None:
    def figure(*keys: str) -> int | None:
        return next(filter(None, (whole(record.get(key), MOST_MTS) for key in keys)), None)

    if not gib or gib < 0.25 or _NOT_RAM.search(record.get("type", "")):
        return None
    generation = _GENERATION.match(record.get("type", ""))
    return Module(
        gib,
        generation[0] if generation else "",
        figure("configuredmemoryspeed", "configuredclockspeed", "configuredspeedmts"),
        figure("speed", "speedmts"),
        figure("datawidth"),
        f"{record.get('banklocator', '')} {record.get('locator', '')}",
    )


def without_repeats(modules: Iterable[Module | None]) -> tuple[Module, ...]:
    """The same list may be pasted twice. Some boards give every slot one name, so one slot proves nothing."""
    found = tuple(filter(None, modules))
    slots = len({module.slot for module in found})
    return found[:slots] if slots > 1 and found == found[:slots] * (len(found) // slots) else found


def _is_module(record: Record) -> bool:
    return bool(
        record.keys() & {"locator", "formfactor", "configuredmemoryspeed", "configuredclockspeed"}
        or _GENERATION.match(record.get("type", ""))
        or "MT/s" in record.get("speed", "")
    )


def read(paste: Paste) -> Iterator[Report]:
    records = (record for record in paste.records(_KEYS) if "size" in record and _is_module(record))
    if modules := without_repeats(_module(record, size_gib(record["size"])) for record in records):
        yield Report("dmidecode", Rank.DRIVER, modules=modules, os="linux")
    devices: dict[str, Record] = defaultdict(dict)
    for found in paste.matches(_UDEV):
        devices[found[1]][found[2].replace("_", "").lower()] = found[3].strip()
    sized = (_module(each, (bytes_mib(each.get("size")) or 0) / 1024) for each in devices.values())
    if modules := tuple(filter(None, sized)):
        yield Report("udev", Rank.DRIVER, modules=modules, os="linux")
