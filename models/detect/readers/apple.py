"""system_profiler, as text or JSON, and sysctl."""

import re
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, Record, bytes_mib, size_gib, size_mib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import CPU_NAME, cpu_name, vendor_of

_JSON_KEYS = {"sppcimodel": "chipsetmodel", "sppcicores": "totalnumberofcores", "spdisplaysvram": "vramtotal"}
_MOST_CORES = 512


def _displays(paste: Paste) -> Iterator[tuple[Hashable, Gpu]]:
    """The text has `Total Number of Cores` for the processor too."""
    listed = (record for record in paste.records(_JSON_KEYS) if "sppcimodel" in record)
    gpus = [{name: record.get(key, "") for key, name in _JSON_KEYS.items()} for record in listed]
    gpu: Record = {}
    for key, value, _ in paste.fields:
        if key in ("chipsetmodel", "chip", "processorname"):
            gpu = {}
            gpus += [gpu] * (key == "chipsetmodel")
        gpu.setdefault(key, value)
    for gpu in gpus:
        is_apple = vendor_of(name := gpu["chipsetmodel"]) == "Apple"
        cores = whole(gpu.get("totalnumberofcores"), _MOST_CORES) if is_apple else None
        yield name if is_apple else None, Gpu(name, "", size_mib(gpu.get("vramtotal")), cores=cores)


def _cpu_cores(paste: Paste) -> int | None:
    counts = (value for key, value, _ in paste.fields if key == "totalnumberofcores" and "(" in value)
    stated = paste.value("hwphysicalcpu", "machdepcpucorecount", "numberprocessors") or next(counts, "")
    return whole(stated.removeprefix("proc"), _MOST_CORES)


def _memsize_gib(paste: Paste) -> float:
    """`sysctl -n` prints the figure alone."""
    bare = paste.matches(r"^\s*+(\d{10,13})$") if paste.has(r"sysctl -n.* hw\.memsize") else ()
    return (bytes_mib(paste.value("hwmemsize") or next((found[1] for found in bare), "")) or 0) / 1024


def read(paste: Paste) -> Iterator[Report]:
    yield from listings(
        Report("system_profiler", Rank.DRIVER, os="macos", lists_every_gpu=True), _displays(paste)
    )
    is_overview = bool(re.match("i?Mac", paste.value("modelname", "machinename", "modelidentifier")))
    # Under Rosetta, sysctl names no chip.
    names = [paste.value(key) for key in ("chiptype", "chip", "machdepcpubrandstring")]
    name = next((name for name in names if CPU_NAME.match(name)), "")
    is_overview |= name == paste.value("chip") != ""
    memory = paste.value("physicalmemory", *["memory"] * is_overview)
    ram_gib = _memsize_gib(paste) or size_gib(memory.rpartition("/")[2])
    if name or (ram_gib and (is_overview or paste.has(r"hw\.memsize"))):
        cpu = Cpu(cpu_name(name), None, _cpu_cores(paste), whole(paste.value("hwncpu"), _MOST_CORES))
        tool = "sysctl" if paste.value("machdepcpubrandstring", "hwmemsize") else "system_profiler"
        yield Report(tool, Rank.DRIVER, cpu=cpu if name else None, ram_gib=ram_gib, os="macos")
    if limit_mib := whole(paste.value("iogpuwiredlimitmb"), 2**22):
        yield Report("sysctl", gpus=(Gpu("", "Apple", limit_mib, "usable"),), os="macos")
