"""One module for each family of tools. Each finds its own lines, so one text may hold several outputs."""

from tokcast.models.detect.facts import Report
from tokcast.models.detect.paste import Paste
from tokcast.models.detect.readers import (
    amd,
    apple,
    dmi,
    engines,
    intel,
    inventories,
    linux,
    nvidia,
    pci,
    summaries,
    unread,
    windows,
)
from tokcast.models.errors import InputError

MOST_REPORTS = 64
_READERS = (nvidia, amd, intel, apple, windows, engines, linux, dmi, summaries, pci, inventories)


def read_reports(text: str) -> list[Report]:
    """For the output of a tool that was asked in a known way."""
    return _reports(Paste(text))


def read_paste(text: str) -> list[Report]:
    """For anyone's text, which may also show GPUs in ways that no reader knows."""
    paste = Paste(text)
    reports = _reports(paste)
    return [*reports, Report("the text", notes=tuple(unread.notes(paste, reports)))]


def _reports(paste: Paste) -> list[Report]:
    """Without repeats, such as `watch nvidia-smi` prints."""
    reports: dict[object, Report] = {}
    for reader in _READERS:
        for report in reader.read(paste):
            cards = tuple((gpu.name, gpu.memory_mib, gpu.cores) for gpu in report.gpus)
            reports.setdefault((report.tool, report.rank, cards) if cards else report, report)
            if len(reports) > MOST_REPORTS:
                raise InputError("file", "This describes many machines. Give one machine's output.")
    return list(reports.values())
