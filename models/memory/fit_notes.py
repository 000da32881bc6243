"""What an answer says about its fit: what was assumed, what it needs, and what would fit instead."""

import math
from dataclasses import replace
from typing import Any

from tokcast.models.answer import Caveat, Fit
from tokcast.models.catalogue import Device
from tokcast.models.catalogue.usable_memory import os_reserve_gb, usable_bytes
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.names.device_words import is_integrated
from tokcast.models.names.text import worded
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

_FEWEST_BPW = 1.6  # the smallest quants that are published
_COMMON_RAM_GB = 16  # an answer that takes more for granted warns of it
_SMALL_UBATCH = 512

PIPELINED = (
    "Tensor parallelism would not fit, because it gives every card an equal part. A pipeline is assumed "
    "instead, with more layers on the larger cards."
)


def in_gib(size_bytes: float) -> str:
    """Rounded up, so that the figure is enough."""
    return f"{math.ceil(size_bytes / GIB * 10) / 10:,.1f} GiB"


def sizes_sold(device: Device, sizes_gb: tuple[float, ...]) -> str:
    """The start of a sentence. A product may come in only some of its chip's sizes."""
    sizes = worded(sizes_gb)
    if is_integrated(device):
        return f"The {device.name} shares the machine's RAM, which is usually {sizes} GB"
    subject = f"The {device.name}" if sizes_gb == device.memory_gb else "This machine"
    return f"{subject} is sold with {sizes} GB"


def assumed_size(setup: Setup, has_room: bool, sold_gb: tuple[float, ...] = ()) -> str:
    device, size_gb = setup.rig.lead, setup.rig.memory_gb[0]
    which = "smallest that fits" if has_room else "largest"
    return f"{sizes_sold(device, sold_gb or device.memory_gb)}: {size_gb:g} GB, the {which}, is assumed."


def about_size(asked: Setup, sized: Setup, fit: Fit, has_room: bool) -> list[str]:
    """A size that was left open. It is a warning where the smallest likely one would not do."""
    least_gb, size_gb = asked.rig.memory_gb[0], sized.rig.memory_gb[0]
    if math.isinf(least_gb):
        note = f"The RAM's size is unstated: {size_gb:,.0f} GB, which is enough, is assumed."
        return [Caveat(note) if size_gb > _COMMON_RAM_GB else note]
    if not asked.larger_rigs:
        return []
    note = assumed_size(sized, has_room, (least_gb, *asked.larger_rigs))
    return [Caveat(note) if size_gb > least_gb and fit.verdict != "no" else note]


def queueing(setup: Setup, limit: str, running: int) -> str:
    return Caveat(
        f"{limit} {running:,} of the {setup.work.batch:,g} sequences, and the rest queue. "
        f"Speeds are for the {running:,} that run."
    )


def short_of_ram(needed_bytes: float, ram_gb: float) -> str:
    return (
        f"Offloading would need {in_gib(needed_bytes)} of RAM besides the system's own, "
        f"and the machine has {ram_gb:g} GB."
    )


def no_offload(setup: Setup) -> list[str]:
    if setup.backend == "cpu":
        return []
    if setup.engine.rules.offloads:
        parts = ["the output head", "buffers"]
        parts += ["vision projector"] if setup.projector_bytes else []
        parts += ["draft"] if setup.draft and setup.draft.takes_memory and setup.draft.weight_bytes else []
        return [f"The device cannot hold even {worded(parts, 'and')}. `gpu_layers=0` runs on the CPU."]
    return [
        f"Offloading is not predicted for {setup.engine.title}: llama.cpp can run part of a model on the CPU."
    ]


def _short_bytes(layout: Layout, cells: int, sequences: int) -> float:
    """Enough more memory to fit. Each card but one can be left with a gap too small for a layer."""
    memory = layout.memory
    gaps = memory.cards - 1 if layout.whole_layers or memory.stage_rooms_bytes else 0
    gap_bytes = gaps * layout.largest_block_bytes(cells, sequences)
    checked_bytes = layout.setup.stages * (memory.sequence_bytes(cells) - memory.checked_room_bytes)
    return max(gap_bytes - layout.spare_bytes(cells, sequences), checked_bytes, 1.0)


def _problem(layout: Layout, cells: int, sequences: int) -> str:
    memory, spare_bytes = layout.memory, layout.spare_bytes(cells, sequences)
    if spare_bytes >= 0 and memory.checked_layers:
        return "is within the devices' total memory, but fails the engine's check as it starts"
    if spare_bytes >= 0:
        return "is within the devices' total memory, but its whole layers do not pack onto them"
    where = "each device's" if memory.replicas > 1 else "the"
    return f"is {in_gib(-spare_bytes)} over {where} usable {memory.available_bytes / GIB:,.1f} GiB"


def overfull(layout: Layout, cells: int, sequences: int) -> str:
    setup = layout.setup
    spills = "spills into shared memory, and runs many times slower"
    if setup.backend == "cpu" or setup.rig.lead.kind != "discrete":
        outcome = "It fails, or the system swaps and it runs many times slower"
    elif setup.os == "windows":
        outcome = f"On Windows it {spills}, unless the driver is set to let it fail"
    else:
        outcome = f"It fails to load, or on Windows {spills}"
    return (
        f"This forced placement {_problem(layout, cells, sequences)}. {outcome}. "
        "The speeds are what it would reach if it fitted."
    )


def unforced(setup: Setup) -> list[str]:
    if setup.backend == "cpu" or not setup.engine.rules.offloads:
        return []
    forced = [name for name in ("gpu_layers", "cpu_moe_layers") if getattr(setup.overrides, name) is not None]
    return [f"Leave out `{'` and `'.join(forced)}` to have a placement chosen."]


def _equal_parts_bytes(layout: Layout) -> float:
    """The most that a serving engine could be told to take."""
    setup, rig = layout.setup, layout.setup.rig
    cards = zip(rig.devices, rig.memory_gb, strict=True)
    return layout.memory.cards * min(usable_bytes(*card, setup.os) for card in cards)


def fits_with(layout: Layout, cells: int, sequences: int, **changes: Any) -> bool:
    setup = replace(layout.setup, **changes)
    return Layout(setup, MemoryModel(setup), layout.gpu_layers, layout.cpu_moe_layers).fits(cells, sequences)


def _other_settings(layout: Layout, cells: int, sequences: int) -> list[str]:
    setup, ways = layout.setup, []
    # Only where a step's size is what takes the memory: it slows the prompt.
    grows = layout.memory.withheld_bytes or layout.buffers[0].cell_bytes
    if grows and setup.ubatch > _SMALL_UBATCH and fits_with(layout, cells, sequences, ubatch=_SMALL_UBATCH):
        ways.append(f"a ubatch of {_SMALL_UBATCH}")
    if setup.draft and fits_with(layout, cells, sequences, draft=None):
        ways.append("no draft")
    if setup.engine.uses_graphs and not setup.eager and fits_with(layout, cells, sequences, eager=True):
        ways.append("eager=true, which is slower")
    optional = setup.projector_bytes and not setup.engine.rules.always_loads_projector
    if optional and fits_with(layout, cells, sequences, projector_bytes=0.0):
        ways.append("no vision projector")
    unequal = setup.engine.rules.uneven_stages and setup.rig.has_unequal_memory
    if unequal and setup.sharded and fits_with(layout, cells, sequences, split="pipeline", tensor_size=None):
        ways.append("split=pipeline, which uses all of each card")
    return ways


def what_would_fit(layout: Layout, cells: int, sequences: int) -> str:
    """Changes to the request, any one of which is enough."""
    setup, memory = layout.setup, layout.memory
    short_bytes, ways = _short_bytes(layout, cells, sequences), []
    if context := layout.max_context(sequences, cells):
        ways.append(f"a context of {context:,} or less")
    if sequences > 1 and (fewer := layout.max_sequences(cells, sequences)):
        ways.append(f"a batch of {fewer * memory.replicas:,} or less")
    file_bpw = 8 * setup.weights.file_bytes / (setup.shape.params_b * 1e9)
    bpw = math.floor(10 * file_bpw * (1 - short_bytes / layout.weight_bytes)) / 10
    fixed_size = setup.shape.family == "gpt-oss"  # its experts are MXFP4 under every label
    cramped = layout.whole_layers and layout.smallest_card_room_bytes(cells) < 0
    if bpw >= _FEWEST_BPW and not (fixed_size or cramped):
        ways.append(f"a quant of {bpw} bits a weight or less")
    ways += _other_settings(layout, cells, sequences)

    needed_bytes, installed_gb = memory.available_bytes + short_bytes, setup.rig.memory_gb[0]
    within_ram = needed_bytes <= (installed_gb - os_reserve_gb(installed_gb, setup.os)) * GIB
    if setup.backend == "metal" and setup.rig.lead.kind == "unified" and memory.cards == 1 and within_ram:
        ways.append(f"iogpu.wired_limit_mb raised to {in_gib(needed_bytes)} (say so with `usable_memory_gb`)")
    elif memory.paged and not setup.overrides.usable_memory_gb and needed_bytes <= _equal_parts_bytes(layout):
        each = in_gib(needed_bytes / memory.cards)
        ways.append(f"the memory utilization raised to {each} a device (say so with `usable_memory_gb`)")
    elif cramped and setup.rig.mixed:
        ways.append("a larger device in place of the smallest")
    else:
        ways.append(f"{in_gib(needed_bytes)} of usable memory")
    subject = "This placement" if layout.offloaded else "The whole model with its cache"
    return f"{subject} {_problem(layout, cells, sequences)}. It would fit with {', or '.join(ways)}."


def about_placement(layout: Layout, fit: Fit) -> list[str]:
    """What a placement that runs takes for granted."""
    if fit.verdict == "no":
        return []
    setup, notes = layout.setup, []
    rig, host, on_cpu = setup.rig, setup.host, setup.backend == "cpu"
    shares_ram = rig.lead.kind == "unified" and not on_cpu
    if layout.offloaded:
        notes.append(_offload(layout, fit, shares_ram))
    speed_stated = on_cpu and rig.lead.kind != "discrete" and setup.overrides.bandwidth_gbs
    if (on_cpu or layout.offloaded) and not (shares_ram or speed_stated):
        whose = {"typical": "a typical desktop's", "cpu": "the usual"}.get(host.bandwidth_basis)
        if whose:
            notes.append(f"The RAM's speed is unstated: {whose} {host.bandwidth_gbs:.4g} GB/s is assumed.")
    if shares_ram and rig.lead.vendor != "Apple" and not setup.overrides.usable_memory_gb:
        notes += _raised_limit(setup, fit)
    if setup.shape.swa_kv_elems_per_token:
        notes += _window(layout)
    return notes


def _offload(layout: Layout, fit: Fit, shares_ram: bool) -> str:
    setup = layout.setup
    layers, ram_gb = setup.shape.layers, setup.host.ram_gb
    parts = [f"{layers - layout.blocks} of the {layers} layers"] if layout.layer_share < 1 else []
    if layout.cpu_moe_layers > layers - layout.blocks:
        parts.append(f"the experts of {layout.cpu_moe_layers} of the {layers} layers")
    note = f"The CPU runs {', and '.join(parts)}."
    if shares_ram:
        return note
    note += f" That needs {in_gib(fit.host_gib * GIB)} of host RAM"
    if ram_gb is None:
        is_common = fit.host_gib <= _COMMON_RAM_GB - os_reserve_gb(_COMMON_RAM_GB, setup.os)
        note += ", which is assumed."
        return note if is_common else Caveat(note)
    return f"{note}, so embedding tables are read from disk." if fit.host_gib > ram_gb else f"{note}."


def _raised_limit(setup: Setup, fit: Fit) -> list[str]:
    if setup.rig.lead.vendor != "AMD" or fit.required_gib <= sum(setup.rig.memory_gb) / 2:
        return []
    windows = "Variable Graphics Memory on Windows, which stops at three quarters of the RAM"
    how = windows if setup.os == "windows" else f"ttm.pages_limit on Linux, or {windows}"
    return [f"This needs more GPU memory than the default: raise {how}."]


def _window(layout: Layout) -> list[str]:
    """Engines differ in whether they trim sliding-window layers, so say which it is where it matters."""
    setup, memory = layout.setup, layout.memory
    cells = memory.cells(setup.work.context)
    if cells <= 2 * setup.shape.swa_window + setup.ubatch:
        return []
    if not setup.trims_window:
        return [f"This {setup.engine.title} is taken to keep the whole context in sliding-window layers."]
    if not memory.paged:
        return []
    untrimmed_bytes = cells * (memory.full_cell_bytes + memory.window_cell_bytes)
    return [
        f"{setup.engine.title} is taken to free the pages that leave a sliding window. Where it cannot, as "
        f"with a hybrid cache manager switched off, a full context takes {in_gib(untrimmed_bytes)}."
    ]
