"""Where weights, cache and state go: on the devices if they fit, else the fastest offload."""

import math
from dataclasses import dataclass, replace

from tokcast.models.answer import Fit, FitVerdict
from tokcast.models.errors import InputError
from tokcast.models.hardware import build_rig, os_reserve_gb
from tokcast.models.memory import MemoryModel
from tokcast.models.request import MAX_BATCH, MAX_TOKENS
from tokcast.models.setup import Setup
from tokcast.models.units import GIB

_TIGHT_SHARE = 0.95


@dataclass(slots=True)
class Placement:
    """Shares are of what stays on the devices."""

    fit: Fit
    layer_share: float  # of the layers, with their cache
    expert_share: float  # of the routed experts
    batch: float  # sequences that run at once


class _Layout:
    """Bytes on the devices and the host for a choice of `-ngl` and `--n-cpu-moe`."""

    def __init__(self, setup: Setup, memory: MemoryModel, gpu_layers: int, cpu_moe_layers: int) -> None:
        shape, weights = setup.shape, setup.weights
        self.memory, self.gpu_layers, self.cpu_moe_layers = memory, gpu_layers, cpu_moe_layers
        blocks = max(gpu_layers - 1, 0)  # the head goes first, then the last blocks
        self.layer_share = blocks / shape.layers
        # Expert models start with their dense layers, except hybrids that interleave many.
        leading_dense = shape.dense_layers if shape.dense_layers * 4 <= shape.layers else 0
        first_on_device = max(cpu_moe_layers, shape.layers - blocks, leading_dense)
        self.expert_share = (shape.layers - first_on_device) / (shape.layers - leading_dense)

        on_device = weights.layer_bytes * self.layer_share + weights.expert_bytes * self.expert_share
        self.host_weight_bytes = weights.layer_bytes + weights.expert_bytes - on_device
        on_device += weights.head_bytes
        untied_lookup_bytes = weights.lookup_bytes - weights.head_bytes * shape.tied_embeddings
        if setup.rig.lead.kind != "discrete" or setup.backend == "cpu":
            on_device += untied_lookup_bytes  # one pool of memory, so nothing is stored twice
        elif setup.engine.family == "ggml" or setup.engine.name == "exllama":
            self.host_weight_bytes += weights.lookup_bytes
        else:
            on_device += untied_lookup_bytes
        self.weight_bytes = on_device * memory.replicas
        self.room_bytes = memory.available_bytes - memory.overhead_bytes - self.weight_bytes

    def spare_bytes(self, context: int, sequences: int) -> float:
        memory = self.memory
        sequence_bytes = memory.sequence_kv_bytes(context) + memory.state_bytes
        return self.room_bytes - memory.compute_bytes(context) - sequences * sequence_bytes * self.layer_share

    def max_context(self, sequences: int, limit: int) -> int:
        if self.spare_bytes(limit, sequences) >= 0:
            return limit
        block = self.memory.block_tokens
        if self.spare_bytes(1, sequences) < 0:
            return 0
        fits, too_big = 1, -(-limit // block)
        while too_big - fits > 1:
            middle = (fits + too_big) // 2
            if self.spare_bytes(middle * block, sequences) >= 0:
                fits = middle
            else:
                too_big = middle
        return fits * block


def place(setup: Setup) -> Placement:
    """Place a set-up. Where its memory size is open, `setup.rig` becomes the smallest sold that fits."""
    notes_before = len(setup.assumptions)
    placement = _place(setup)
    if not setup.larger_rigs:
        return placement
    request = setup.request
    for size_gb in setup.larger_rigs:
        fit = placement.fit
        if (
            fit.verdict != "no"
            and fit.required_gib <= fit.available_gib
            and fit.max_batch >= setup.work.batch
        ):
            if fit.verdict != "offload" or request.gpu_layers or request.cpu_moe_layers:
                break
        del setup.assumptions[notes_before:]
        sizes = (size_gb,) * setup.rig.count
        bandwidth_gbs = request.bandwidth_gbs or (None if setup.rig.mixed else setup.rig.bandwidth_gbs)
        setup.rig = build_rig(setup.rig.devices, sizes, bandwidth_gbs, request.fp16_tflops)
        placement = _place(setup)
    lead, size_gb = setup.rig.lead, setup.rig.memory_gb[0]
    which = "smallest that fits" if placement.fit.verdict in ("fits", "tight") else "largest"
    sold = ", ".join(f"{size:g}" for size in lead.memory_gb)
    setup.assumptions.append(
        f"The {lead.name} is sold with {sold} GB: {size_gb:g} GB, the {which}, is assumed."
    )
    return placement


def _place(setup: Setup) -> Placement:
    memory = MemoryModel(setup)
    request, shape = setup.request, setup.shape
    all_layers = shape.layers + 1
    gpu_layers = all_layers if request.gpu_layers in (None, -1) else min(request.gpu_layers or 0, all_layers)
    cpu_moe_layers = min(request.cpu_moe_layers or 0, shape.layers)
    if cpu_moe_layers and not shape.experts:
        setup.assumptions.append(f"{shape.id} has no experts, so cpu_moe_layers is ignored.")
        cpu_moe_layers = 0
    if setup.backend == "cpu":
        gpu_layers, cpu_moe_layers = all_layers, 0  # the host is the device
    elif (gpu_layers < all_layers or cpu_moe_layers) and setup.engine.family != "ggml":
        field = "cpu_moe_layers" if cpu_moe_layers else "gpu_layers"
        raise InputError(
            field, f"{setup.engine.name} does not place layers in host memory.", ["engine=llama.cpp"]
        )

    layout = _Layout(setup, memory, gpu_layers, cpu_moe_layers)
    if memory.paged:
        return _place_paged(setup, layout)
    forced = setup.backend != "cpu" and (request.gpu_layers is not None or request.cpu_moe_layers is not None)
    sequences = max(math.ceil(setup.work.batch), memory.replicas)
    limit = setup.trained_context or MAX_TOKENS
    max_context = layout.max_context(sequences, limit)
    spare_bytes = layout.spare_bytes(setup.work.context, sequences)

    verdict: FitVerdict
    if spare_bytes >= 0:
        verdict = _roomy_or_tight(memory, spare_bytes)
    elif forced and layout.weight_bytes <= _most_bytes(setup, memory):
        verdict = "tight"
        setup.assumptions.append(
            f"This forced placement is {-spare_bytes / GIB:.1f} GiB over the usable memory by our count, so it "
            "may fail to load or may spill."
        )
    elif not forced and (offload := _best_offload(setup, memory, sequences)):
        verdict, layout = "offload", offload
        max_context = max_context or layout.max_context(sequences, limit)
    else:
        verdict = "no"
    if verdict == "fits" and (layout.gpu_layers < all_layers or layout.cpu_moe_layers):
        verdict = "offload"
    elif (
        verdict == "tight" and spare_bytes >= 0 and (layout.gpu_layers < all_layers or layout.cpu_moe_layers)
    ):
        verdict = "offload"

    kv_bytes = memory.sequence_kv_bytes(setup.work.context)
    sequence_bytes = kv_bytes + memory.state_bytes
    host_bytes = layout.host_weight_bytes + sequences * sequence_bytes * (1 - layout.layer_share)
    room_bytes = layout.room_bytes - memory.compute_bytes(setup.work.context)
    max_batch = _count(room_bytes, sequence_bytes * layout.layer_share)
    fit = _fit(setup, layout, verdict, sequences * kv_bytes, sequences, host_bytes, max_context, max_batch)
    _explain(setup, fit, layout, forced, -spare_bytes)
    return Placement(fit, layout.layer_share, layout.expert_share, setup.work.batch)


def _place_paged(setup: Setup, layout: _Layout) -> Placement:
    """The engine starts if one full context fits, and then runs as many sequences as it has pages for."""
    memory, work = layout.memory, setup.work
    room_bytes = layout.room_bytes - memory.compute_bytes(work.context)
    spare_bytes = layout.spare_bytes(work.context, memory.replicas)
    kv_bytes = memory.sequence_kv_bytes(work.used_tokens)
    max_batch = _count(room_bytes, kv_bytes + memory.state_bytes) if spare_bytes >= 0 else 0
    sequences = max(min(math.ceil(work.batch), max_batch), 1)
    cache_bytes = max(sequences * kv_bytes, memory.replicas * memory.sequence_kv_bytes(work.context))

    verdict: FitVerdict = "no"
    if 0 < max_batch < work.batch:
        verdict, cache_bytes = "tight", room_bytes - sequences * memory.state_bytes
        setup.assumptions.append(
            f"The cache holds {max_batch:,} such sequences, so the rest of the {work.batch:g} queue. Speeds are "
            f"for the {max_batch:,} that run."
        )
    elif max_batch:
        verdict = _roomy_or_tight(memory, room_bytes - cache_bytes - sequences * memory.state_bytes)
    max_context = layout.max_context(memory.replicas, setup.trained_context or MAX_TOKENS)
    fit = _fit(setup, layout, verdict, cache_bytes, sequences, 0.0, max_context, max_batch)
    _explain(setup, fit, layout, False, -spare_bytes)
    return Placement(fit, 1.0, 1.0, min(work.batch, max(max_batch, 1)))


def _roomy_or_tight(memory: MemoryModel, spare_bytes: float) -> FitVerdict:
    return "fits" if spare_bytes >= (1 - _TIGHT_SHARE) * memory.available_bytes else "tight"


def _count(room_bytes: float, each_bytes: float) -> int:
    if room_bytes < 0:
        return 0
    return MAX_BATCH if room_bytes >= each_bytes * MAX_BATCH else int(room_bytes / each_bytes)


def _most_bytes(setup: Setup, memory: MemoryModel) -> float:
    """What the devices could hold with every platform limit lifted."""
    return memory.available_bytes if setup.request.usable_memory_gb else sum(setup.rig.memory_gb) * GIB


def _best_offload(setup: Setup, memory: MemoryModel, sequences: int) -> _Layout | None:
    """Experts leave first, because a token reads few of them; then whole layers."""
    shape, context = setup.shape, setup.work.context
    if setup.engine.family != "ggml" or setup.backend == "cpu" or setup.split == "data":
        return None
    margin_bytes = min(GIB * setup.rig.count, 0.06 * memory.available_bytes)  # llama.cpp's --fit leaves 1 GiB
    moe_steps = shape.layers if shape.experts else 0

    def layout(step: int) -> _Layout:
        return _Layout(setup, memory, shape.layers + 1 - max(step - moe_steps, 0), min(step, moe_steps))

    too_few, enough = 0, moe_steps + shape.layers
    best = layout(enough)
    if best.spare_bytes(context, sequences) < 0:
        return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        candidate = layout(middle)
        if candidate.spare_bytes(context, sequences) >= margin_bytes:
            enough, best = middle, candidate
        else:
            too_few = middle
    return best


def _fit(
    setup: Setup,
    layout: _Layout,
    verdict: FitVerdict,
    kv_bytes: float,
    sequences: int,
    host_bytes: float,
    max_context: int,
    max_batch: int,
) -> Fit:
    memory = layout.memory
    parts = (
        layout.weight_bytes,
        kv_bytes * layout.layer_share,
        sequences * memory.state_bytes * layout.layer_share,
        memory.compute_bytes(setup.work.context),
        memory.overhead_bytes,
    )
    required_bytes, available_bytes = sum(parts), memory.available_bytes
    on_cpu = setup.backend == "cpu"
    if math.isinf(available_bytes):
        ram_gb = max(16, 2 ** math.ceil(math.log2(required_bytes / GIB / _TIGHT_SHARE + 3)))
        setup.assumptions.append(f"The RAM's size is unstated: {ram_gb} GB, which is enough, is assumed.")
        setup.rig = replace(setup.rig, memory_gb=(ram_gb,))
        return _place(setup).fit
    weights, kv, state, compute, overhead = [round(part / GIB, 5) for part in parts]
    return Fit(
        verdict,
        round(required_bytes / GIB, 5),
        round(available_bytes / GIB, 5),
        weights,
        kv,
        state,
        compute,
        overhead,
        round((required_bytes if on_cpu else host_bytes) / GIB, 5),
        max_context,
        max_batch,
        0 if on_cpu else layout.gpu_layers,
        layout.cpu_moe_layers,
    )


def _explain(setup: Setup, fit: Fit, layout: _Layout, forced: bool, short_bytes: float) -> None:
    """Check the host's room, and say what an offload needs or what would fit."""
    notes, rig, host = setup.assumptions, setup.rig, setup.host
    shared = rig.lead.kind == "unified" and setup.backend != "cpu"
    offloaded = layout.layer_share < 1 or layout.expert_share < 1
    if offloaded and fit.verdict != "no":
        ram_gb = sum(rig.memory_gb) if shared else host.ram_gb
        needed_gib = fit.host_gib + (fit.required_gib if shared else 0)
        # A forced placement may lean on the page cache; one that we choose leaves the system its room.
        if ram_gb is not None and needed_gib > ram_gb - (0 if forced else os_reserve_gb(ram_gb)):
            notes.append(
                f"Offloading would need {needed_gib:.1f} GiB of RAM, and the machine has {ram_gb:g} GB."
            )
            fit.verdict = "no"
        elif not shared:
            size = f"It needs {fit.host_gib:.1f} GiB of host RAM" + ("" if ram_gb else ", which is assumed")
            notes.append(f"Part of the model runs on the CPU. {size}.")
    if (
        fit.verdict != "no"
        and (offloaded or setup.backend == "cpu")
        and not (shared or setup.request.bandwidth_gbs)
    ):
        if host.bandwidth_basis == "typical":
            notes.append(
                f"The RAM's speed is unstated: a typical desktop's {host.bandwidth_gbs:g} GB/s is assumed."
            )
        elif host.bandwidth_basis == "cpu":
            notes.append(f"The RAM's speed is unstated: the usual {host.bandwidth_gbs:.4g} GB/s is assumed.")

    if fit.verdict == "no" or (fit.verdict == "offload" and not forced):
        if short_bytes > 0:
            notes.append(_what_would_fit(setup, fit, short_bytes))
    elif shared and rig.lead.vendor == "AMD" and fit.required_gib > sum(rig.memory_gb) / 2:
        notes.append(
            "This needs more GPU memory than the default: raise ttm.pages_limit on Linux, or Variable Graphics "
            "Memory on Windows, which stops at three quarters of the RAM."
        )


def _what_would_fit(setup: Setup, fit: Fit, short_bytes: float) -> str:
    whole = _Layout(setup, MemoryModel(setup), setup.shape.layers + 1, 0)
    ways = []
    if context := whole.max_context(math.ceil(setup.work.batch), setup.work.context):
        ways.append(f"a context of {context:,} or less")
    bpw = setup.weights.bpw * (1 - short_bytes / whole.weight_bytes)
    if bpw >= 1.5:
        ways.append(f"a quant of {math.floor(bpw * 10) / 10} bits a weight or less")
    needed_gib = fit.available_gib + short_bytes / GIB
    installed_gb = sum(setup.rig.memory_gb)
    if setup.rig.lead.vendor == "Apple" and needed_gib < installed_gb - os_reserve_gb(installed_gb):
        ways.append(f"raising iogpu.wired_limit_mb to {needed_gib:.1f} GiB (say so with `usable_memory_gb`)")
    else:
        ways.append(f"{needed_gib:.1f} GiB of usable memory")
    return f"It is {short_bytes / GIB:.1f} GiB too large for the device's memory. It would fit with {', or '.join(ways)}."
