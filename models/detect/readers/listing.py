"""From a tool's rows to its reports."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from tokcast.models.detect.facts import Gpu, Report
from tokcast.models.detect.words import is_no_gpu, plain, target_in, vendor_of
from tokcast.models.errors import InputError
from tokcast.models.request import MAX_DEVICES
from tokcast.models.work import checkpoint


def listings(report: Report, rows: Iterable[tuple[Hashable, Gpu]]) -> list[Report]:
    """Each row has its index in the tool's list, or None. A repeated index starts another run of the tool."""
    runs: list[dict[Hashable, Gpu]] = []
    for index, gpu in rows:
        checkpoint()
        if is_no_gpu(gpu.name):
            continue
        if not runs or index in runs[-1]:
            runs.append({})
        name = plain(gpu.name)
        named = replace(
            gpu, name=name, vendor=gpu.vendor or vendor_of(name), target=gpu.target or target_in(name)
        )
        runs[-1][object() if index is None else index] = named
        if len(runs[-1]) > MAX_DEVICES:
            raise InputError("file", f"This lists more than {MAX_DEVICES} GPUs. Give one machine's output.")
    return [replace(report, gpus=tuple(run.values())) for run in runs]
