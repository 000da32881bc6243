"""fastfetch, neofetch, `nvidia-smi -L` and the like, which write `GPU: name`; and names on a line alone."""

import re
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Cpu, Gpu, Rank, Report
from tokcast.models.detect.paste import Paste, size_gib, size_mib, whole
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import CPU_NAME, board_in, cpu_name, vendor_of
from tokcast.models.systems import system_in

Row = tuple[Hashable, Gpu]

# A logo may stand to the left of each line.
_GPU = r"GPU ?(\d{1,3})? ?: ++(\S.*)"
_CPU = r"CPU ?: ++(?:(\d) ?x )?(\S.*)"
_MEMORY = r"(?:Memory|RAM) ?: ++[\d.,]+ ?[KMGT]?i?B? / ([\d.,]+ ?[MGT]i?B)"
_DETAILS = re.compile(r" \(\d+\)| @ | \([\d.,]+ ?[MGT]i?B[,) ]| \[(?:Discrete|Integrated)\]| {2}|\t")
_NAMED_LINE = re.compile(
    r"(?:(?:NVIDIA )?(?:GeForce|Quadro|Tesla|TITAN|GRID)|NVIDIA (?:RTX|CMP|G?[ABHLT]\d+)"
    r"|(?:AMD )?(?:Radeon|Instinct)|Intel\(R\) (?:Arc|Iris|U?HD Graphics))(?:(?!\d{7})[\w ()-]){0,60}"
)
_QUERY_CELL = re.compile(
    r"[\d.]+(?: (?:MiB|W|%|MHz))?|\[?(?:N/A|Not Supported)\]?|GPU-\S+|[\da-fA-F:.]+|P\d+"
    r"|Enabled|Disabled|Default|WDDM|TCC|[\d/]{10} [\d:.]+"
)


def _labelled(paste: Paste) -> Iterator[Row]:
    for found in paste.matches(_GPU):
        name = _DETAILS.split(found[2])[0]
        if (vendor := vendor_of(name)) and not re.match(r"\w+: ", name):  # as inxi's sensors have it
            details = found[2][len(name) :]
            sizes = re.findall(r"[\d.,]+ ?[MGT]i?B", details)
            cores = re.match(r" \((\d{1,3})\)", details) if vendor == "Apple" else None
            gpu = Gpu(
                re.sub(r"^(\w+)(?: ATI)? [\da-f:]{5,10}\.\d", r"\1", name),
                vendor,
                size_mib(sizes[-1]) if sizes else None,
                is_integrated=True if "[Integrated]" in details else None,
                cores=whole(cores[1]) if cores else None,
            )
            yield found[1], gpu


def _unlabelled(paste: Paste) -> Iterator[Report]:
    """Lines that are a GPU's name, perhaps with the other cells of `--format=csv,noheader`."""
    runs: list[list[Row]] = []
    last, may_have_total = -2, True
    for at, line in paste.numbered():
        if "--query-gpu" in line:
            may_have_total = "memory.total" in line
        cells = [cell.strip(' \t"') for cell in line.split(",")]
        names = [cell for cell in cells if not _QUERY_CELL.fullmatch(cell)]
        if len(names) != 1 or not _NAMED_LINE.fullmatch(names[0]) or "  " in names[0]:
            continue
        sizes = [
            size_mib(cell) or whole(cell, 2**20) or 0 for cell in cells if re.fullmatch(r"\d+( MiB)?", cell)
        ]
        memory_mib = max(sizes) if may_have_total and max(sizes, default=0) >= 1024 else None
        runs += [[]] if at > last + 1 else []
        runs[-1].append((None, Gpu(names[0], "", memory_mib, "doubtful")))
        last = at
    for rows in runs:
        yield from listings(Report("the list of GPUs", Rank.MENTION), rows)


def _processor(paste: Paste) -> Cpu | None:
    for found in paste.matches(_CPU):
        if CPU_NAME.match(found[2]) or re.search(r"\(\d+\) @ ", found[2]):
            count = re.search(r"\((\d{1,4})\)", found[2])
            return Cpu(cpu_name(found[2]), whole(found[1]), threads=whole(count[1]) if count else None)
    return None


def read(paste: Paste) -> Iterator[Report]:
    cpu = _processor(paste)
    memory = next(paste.matches(_MEMORY), None)
    is_summary = bool(cpu or memory)
    tool = "fastfetch" if is_summary else "the list of GPUs"
    yield from listings(Report(tool, Rank.SUMMARY, lists_every_gpu=is_summary), _labelled(paste))
    yield from _unlabelled(paste)
    if is_summary:
        system = " ".join(found[1] for found in paste.matches(r"(?:OS|Kernel) ?: +(.+)"))
        host = " ".join(found[1] for found in paste.matches(r"Host ?: +(.+)"))
        yield Report(
            tool,
            Rank.SUMMARY,
            cpu=cpu,
            ram_gib=size_gib(memory[1]) if memory else None,
            board=board_in(host),
            os=system_in(system) or "",
            is_laptop=paste.has(r"Battery(?: \(.{0,40}\))? ?: +\d"),
            is_virtual=bool(re.search(r"KVM|QEMU|VMware|VirtualBox|Virtual Machine", host)),
            is_wsl=bool(re.search(r"WSL|Subsystem for Linux", system + host)),
        )
    for _, line in paste.numbered():
        # As `sysctl -n`, `wmic cpu get name` and dxdiag print it, or lscpu in an unlisted language.
        value = re.split(r"[:=]", line, maxsplit=1)[-1].strip(' \t"')
        if CPU_NAME.match(value):
            yield Report("the processor's name", Rank.MENTION, cpu=Cpu(cpu_name(value)))
            break
