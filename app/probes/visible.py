"""Leaves out the GPUs that the environment hides from an engine."""

import os
from collections.abc import Sequence
from dataclasses import replace

from tokcast.models.answer import Caveat
from tokcast.models.detect.facts import Gpu, Report

# ROCm applies its own list first, and HIP's to what is left.
_VARIABLES = (
    ("NVIDIA", "CUDA_VISIBLE_DEVICES"),
    ("AMD", "ROCR_VISIBLE_DEVICES"),
    ("AMD", "HIP_VISIBLE_DEVICES"),
)


def _chosen(gpus: Sequence[Gpu], setting: str) -> list[Gpu] | None:
    """The list ends at its first wrong entry, as CUDA's does. None if it has ids that cannot be followed."""
    places: list[int] = []
    for entry in map(str.strip, setting.strip("\"'").split(",")):
        if entry.startswith("MIG-"):
            return [gpu for gpu in gpus if gpu.is_share][:1] or None
        if entry.startswith("GPU-") and not all(gpu.uuid for gpu in gpus):
            return None
        is_id = entry.startswith("GPU-")
        named = [
            at for at, gpu in enumerate(gpus) if (gpu.uuid.startswith(entry) if is_id else entry == str(at))
        ]
        if len(named) != 1:
            break
        places += named
    return [gpus[at] for at in dict.fromkeys(places)]


def _note(variable: str, gpus: Sequence[Gpu], chosen: Sequence[Gpu]) -> str:
    if not chosen:
        return Caveat(f"{variable} hides every {gpus[0].vendor} GPU.")
    note = f"{variable} leaves {len(chosen)} of the {len(gpus)} {gpus[0].vendor} GPUs."
    is_in_order = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or "GPU-" in os.environ[variable]
    if gpus[0].vendor == "NVIDIA" and len({gpu.name for gpu in gpus}) > 1 and not is_in_order:
        return Caveat(f"{note} They are numbered as in nvidia-smi, and CUDA may put the fastest first.")
    return note


def visible_only(reports: list[Report]) -> list[Report]:
    for vendor, variable in _VARIABLES:
        listing = (
            each for each in sorted(reports, key=lambda report: report.rank) if not each.only_adds_detail
        )
        lead = next((each for each in listing if any(gpu.vendor == vendor for gpu in each.gpus)), None)
        if lead is None or variable not in os.environ:
            continue
        gpus = [gpu for gpu in lead.gpus if gpu.vendor == vendor]
        chosen = _chosen(gpus, os.environ[variable])
        if chosen is None:
            reports = [
                *reports,
                Report(variable, notes=(Caveat(f"{variable} is set, and is not followed."),)),
            ]
        elif len(chosen) < len(gpus):
            # The other tools would bring the hidden GPUs back.
            reports = [
                replace(each, gpus=(*(g for g in each.gpus if g.vendor != vendor), *chosen * (each is lead)))
                for each in reports
            ]
            reports.append(Report(variable, notes=(_note(variable, gpus, chosen),)))
    return reports
