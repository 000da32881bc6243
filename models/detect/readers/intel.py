"""sycl-ls, xpu-smi, and the table that llama.cpp's SYCL build prints."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import cpu_name

# The platform, and then the device, whose name ends where its version starts.
_SYCL_LS = r"^\s*+\[(\w{1,30}):(gpu|cpu)\W{1,2}(?:\w{1,30}:)?(\d{1,3})\] [^,]{1,80}, (.+)"
_VERSION = re.compile(r" (?:OpenCL )?\d+\.\d| \[(?!0x)")
_LLAMA_ROW = r"\| *+\[(\w{1,30}):gpu:(\d{1,3})\]\| *+([^|]{2,80})\|.*\| *+(\d{1,7})M\|"
_XPU_ROW = r"\| *+(\d{1,3}) *+\| Device Name: ([^|]{2,100})"


def read(paste: Paste) -> Iterator[Report]:
    """A card is listed once for each of SYCL's backends."""
    lists: dict[tuple[str, str], list[tuple[Hashable, Gpu]]] = defaultdict(list)
    for backend, kind, index, text in (found.groups() for found in paste.matches(_SYCL_LS)):
        name = _VERSION.split(text)[0]
        if kind == "cpu":
            yield Report("sycl-ls", Rank.MENTION, cpu=Cpu(cpu_name(name)))
        else:
            lists["sycl-ls", backend].append((index, Gpu(name)))
    for backend, index, name, megabytes in (found.groups() for found in paste.matches(_LLAMA_ROW)):
        memory_mib = (whole(megabytes) or 0) * 1e6 / 2**20 or None
        lists["llama.cpp", backend].append((index, Gpu(name, "", memory_mib, "usable")))
    lists["xpu-smi", ""] = [(found[1], Gpu(found[2])) for found in paste.matches(_XPU_ROW)]
    for (tool, _), rows in lists.items():
        yield from listings(Report(tool), rows)
