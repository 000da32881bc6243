"""nvidia-smi: its table, `--query-gpu` as CSV with or without the header, and `-q`."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.detect.facts import Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, size_mib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import bus_in
from tokcast.models.request import MAX_DEVICES

Rows = Iterator[tuple[Hashable, Gpu]]

# On Windows a process's row also ends in N/A, but no bus id follows.
_CARD_ROW = re.compile(
    r"(?:^|\|)\s*+(\d{1,3}) ++(\w[^|]{1,60}?) ++(?:On|Off|WDDM|TCC|MCDM|N/A)\*? *+"
    r"\| *+(\S++) ++(?:On|Off|N/A)"
)
# Old drivers leave the maker out. `--query-compute-apps` has a column `name` too, which holds paths.
_NAME = re.compile(
    r"(?:NVIDIA|GeForce|Quadro|Tesla|TITAN|GRID|RTX|Orin|Graphics Device|[A-Z]{1,2}\d)[\w .()/-]*"
)
_MEMORY = re.compile(r"(\d{1,7}) ?MiB */ *(\d{1,7}) ?MiB")
_POWER_CAP = re.compile(r"/ *(\d{1,4}) ?W\b")
_MIG_ROW = re.compile(r"\| *(\d{1,2})(?: +\d{1,2}){3} *\|")
_COLUMN = re.compile(r'["\s]*+(?:gpu_)?([a-z][\w.]*+)(?: \[\w+\])?["\s]*+')
_FAILED = r"NVIDIA-SMI has failed|Failed to initialize NVML"
_MOST_GAP_LINES = 4
_MOST_WATTS = 5000


def _table(paste: Paste) -> Rows:
    rows: list[tuple[str, Gpu]] = []
    awaits_usage = False
    for _, line in paste.numbered():
        if "|" not in line:
            continue
        memory = _MEMORY.search(line)
        if found := _CARD_ROW.search(line):
            rows.append((found[1], Gpu(found[2], "NVIDIA", bus=bus_in(found[3]))))
            awaits_usage = True
        elif memory and (found := _MIG_ROW.search(line)):
            for at, (index, gpu) in enumerate(rows[:MAX_DEVICES]):
                if index == found[1] and not gpu.is_share:
                    share = replace(gpu, memory_mib=whole(memory[2]), used_mib=None, is_share=True)
                    rows[at] = index, share
        elif awaits_usage and ((cap := _POWER_CAP.search(line)) or memory):
            used_mib, memory_mib = map(whole, memory.groups()) if memory else (None, None)
            cap_w = whole(cap[1], _MOST_WATTS) if cap else None
            index, gpu = rows[-1]
            rows[-1] = index, replace(gpu, memory_mib=memory_mib, used_mib=used_mib, power_limit_w=cap_w)
            awaits_usage = False
    yield from rows


def _from_columns(row: dict[str, str]) -> Gpu:
    def mib(column: str) -> float | None:
        return size_mib(row.get(column)) or whole(row.get(column), 2**24)

    def watts(*columns: str) -> int | None:
        return next(filter(None, (whole(row.get(column), _MOST_WATTS) for column in columns)), None)

    return Gpu(
        row.get("name", ""),
        "NVIDIA",
        mib("memory.total"),
        used_mib=mib("memory.used"),
        power_limit_w=watts("enforced.power.limit", "power.limit"),
        default_power_w=watts("power.default_limit"),
        bus=bus_in(row.get("pci.bus_id", "")),
        uuid=row.get("uuid", ""),
    )


def _header(line: str) -> tuple[list[str], str] | None:
    """A spreadsheet may have saved it with another delimiter."""
    if "memory.total" not in line and not re.match(r'\W{0,4}(?:index|name|timestamp)"? ?[,;\t]', line):
        return None
    if "--" in line:  # the command that asked for them
        return None
    delimiter = max(",;\t|", key=line.count)
    cells = [_COLUMN.fullmatch(cell.lower()) for cell in line.split(delimiter)]
    columns = [cell[1] if cell else "" for cell in cells]
    is_query = any(re.match(r"(memory|power|pci|pcie)\.|driver_version|compute_cap|uuid", c) for c in columns)
    return (columns, delimiter) if is_query or columns == ["index", "name"] else None


def _rows_under_headers(paste: Paste) -> Iterator[tuple[list[dict[str, str]], int]]:
    """Each table's rows, and how many of its lines hold a size and are no row."""
    columns: list[str] = []
    delimiter, rows, unread, last = "", list[dict[str, str]](), 0, 0
    for at, _ in paste.numbered():
        line = paste.long_lines[at]
        if header := _header(line):
            yield rows, unread
            (columns, delimiter), rows, unread, last = header, [], 0, at
        elif columns and at <= last + _MOST_GAP_LINES:
            cells = [cell.strip(' \t"*') for cell in line.split(delimiter)]
            row = dict(zip(columns, cells, strict=False))
            if len(cells) >= len(columns) and _NAME.fullmatch(row.get("name", "NVIDIA")):
                rows.append(row)
                last = at
            elif len(cells) > 1 and " MiB" in line:
                unread, last = unread + 1, at
    yield rows, unread


def _csv(paste: Paste) -> Iterator[Report]:
    for rows, unread in _rows_under_headers(paste):
        is_windows = any(row.get("driver_model.current") in ("WDDM", "TCC", "MCDM") for row in rows)
        report = Report("nvidia-smi", Rank.DRIVER, os="windows" if is_windows else "")
        # With `--loop` the same cards are listed again and again.
        indexed = ((row.get("index") or row.get("pci.bus_id") or None, _from_columns(row)) for row in rows)
        yield from listings(report, ((index, gpu) for index, gpu in indexed if gpu.name or gpu.memory_mib))
        if unread:
            note = f"{unread} of nvidia-smi's rows could not be read, so a GPU may be missing."
            yield Report("nvidia-smi", notes=(Caveat(note),))


def _query(paste: Paste) -> Rows:
    """`-q` has a dozen figures named `Total`, and only the one under the frame buffer is the memory."""
    if "productbrand" not in paste.first and not paste.has("FB Memory Usage"):
        return
    rows: list[dict[str, str]] = []
    keys = {"busid": "pci.bus_id", "defaultpowerlimit": "power.default_limit"}
    keys |= dict.fromkeys(("currentpowerlimit", "powerlimit"), "power.limit")
    for key, value, line in paste.fields:
        if key == "productname":
            rows.append({"name": value})
        elif rows and key == "total" and "FB Memory" in paste.lines[line - 1]:
            rows[-1].setdefault("memory.total", value)
        elif rows and key in keys:
            rows[-1].setdefault(keys[key], value)
    yield from ((row.get("pci.bus_id"), _from_columns(row)) for row in rows)


def read(paste: Paste) -> Iterator[Report]:
    os = "windows" if paste.has(r"Driver-Model|TCC/WDDM") else "linux" if paste.has("Persistence-M") else ""
    report = Report("nvidia-smi", Rank.DRIVER, os=os)
    yield from listings(report, _table(paste))
    yield from _csv(paste)
    yield from listings(report, _query(paste))
    if paste.has(_FAILED):
        yield Report("nvidia-smi", notes=(Caveat("nvidia-smi could not reach NVIDIA's driver."),))
