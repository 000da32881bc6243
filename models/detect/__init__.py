"""A machine from the output of hardware tools. Nothing here looks at the machine that it runs on."""

from tokcast.models.detect.detection import Detection, describe
from tokcast.models.detect.readers import read_paste
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.sniffing import decode

__all__ = ["MAX_OUTPUT_BYTES", "Detection", "detect"]

MAX_OUTPUT_BYTES = 2**20
_WANTED = "the output of a tool such as nvidia-smi, rocm-smi, lscpu, system_profiler or Get-CimInstance"


def detect(data: bytes, names: Names) -> Detection:
    """`data` is what one or more tools printed, in any encoding."""
    if len(data) > MAX_OUTPUT_BYTES:
        raise InputError(
            "file", f"The text may take {MAX_OUTPUT_BYTES:,} bytes. Give only the part about the hardware."
        )
    reports = read_paste(decode(data, "the tool's output")[0])
    if not any(each.gpus or each.cpu or each.modules or each.ram_gib or each.board for each in reports):
        failures = [note for report in reports for note in report.notes]
        advice = f"Give {_WANTED}. A machine in your own words goes in `device`."
        raise InputError("file", " ".join(["This names no GPU, processor or RAM.", *failures, advice]))
    return describe(reports, names)
