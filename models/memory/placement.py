"""Where weights, cache and state go: on the devices if they fit, else the fastest offload."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokcast.models.answer import Caveat, Fit, FitVerdict
from tokcast.models.catalogue.usable_memory import os_reserve_gb
from tokcast.models.engines.family import sampler_bytes
from tokcast.models.errors import InputError
from tokcast.models.memory import fit_notes, limit_notes
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.memory.search import count_within, first_true
from tokcast.models.request import MAX_BATCH, MAX_TOKENS
from tokcast.models.resolve.hardware import MOST_DESKTOP_GB, with_memory
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB
from tokcast.models.work import checkpoint

_TIGHT_SPARE_SHARE = 0.05
_OFFLOAD_MARGIN_BYTES, _OFFLOAD_MARGIN_SHARE = GIB, 0.06  # llama.cpp's --fit leaves 1 GiB; small cards, less
_LEAST_RAM_GB = 16
_SPILL_SHARE = 0.5  # Windows lends its GPUs up to half of the RAM


@dataclass(frozen=True, slots=True)
class Placement:
    """Shares are of what stays on the devices."""

    fit: Fit
    layer_share: float  # of the layers, with their cache
    expert_share: float  # of the routed experts
    batch: float  # sequences that run at once
    assumptions: tuple[str, ...] = ()
    resized: Setup | None = None  # the set-up with the memory size or split chosen for it, if left open
    spills: bool = False  # it overflows by its weights alone, whatever the context


def place(setup: Setup) -> Placement:
    placed, draft = _place(setup), setup.draft
    if not (setup.observed and draft and draft.takes_memory):
        return placed
    if placed.fit.verdict == "fits" and placed.batch == setup.work.batch and not placed.resized:
        return placed
    # The run happened, so where the draft's estimated memory would have changed it, the estimate is wrong.
    uncounted = replace(setup, draft=draft._replace(takes_memory=False))
    bare = _place(uncounted)
    if _outcome(bare, setup) == _outcome(placed, setup):
        return placed
    note = "The draft's estimated memory would not have let the run go as reported, so it is not counted."
    return replace(bare, resized=bare.resized or uncounted, assumptions=(*bare.assumptions, note))


def _outcome(placed: Placement, setup: Setup) -> tuple[object, ...]:
    verdict = "fits" if placed.fit.verdict == "tight" else placed.fit.verdict
    return verdict, placed.layer_share, placed.expert_share, placed.batch, (placed.resized or setup).split


def _place(setup: Setup) -> Placement:
    checkpoint()
    notes: list[str] = []
    forced = _forced_layers(setup, notes)
    asked, has_room = _sized(setup, forced)
    size_note_at = len(notes)
    if asked.memory.paged:
        asked = _pipelined_if_needed(asked, notes)
        layout, fit, batch = _place_paged(asked, notes)
    else:
        layout, fit, batch = _place_slots(asked, forced is not None, notes)
    if setup.refusal and not setup.observed:
        reason = setup.refusal.text
        fit, notes = replace(fit, verdict="no", max_context=0, max_batch=0, reason=reason), [Caveat(reason)]
    else:
        notes[size_note_at:size_note_at] = fit_notes.about_size(setup, layout.setup, fit, has_room)
        notes += limit_notes.about_limits(asked, fit, 1 if asked.memory.paged else _sequences(asked))
        notes += fit_notes.about_placement(layout, fit)
    resized = None if layout.setup is setup else layout.setup
    spills = fit.verdict == "overflow" and not _weights_fit(layout)
    return Placement(fit, layout.layer_share, layout.expert_share, batch, tuple(notes), resized, spills)


def holds_whole(setup: Setup) -> bool:
    """A quick proof that `place` would say `fits` or `tight`. False proves nothing."""
    layout = _as_asked(setup, _forced_layers(setup, []))
    return not layout.offloaded and _has_room(layout)


def _sized(setup: Setup, forced: tuple[int, int] | None) -> tuple[Layout, bool]:
    """The layout asked for. Where the memory's size is open, it is the smallest that has room, if any has."""
    if math.isinf(setup.rig.memory_gb[0]):
        return _as_asked(_resized(setup, _enough_ram_gb(setup)), forced), True
    layout, has_room = _as_asked(setup, forced), True
    if setup.larger_rigs:
        larger_sizes_gb = iter(setup.larger_rigs)
        while not (has_room := _has_room(layout)) and (size_gb := next(larger_sizes_gb, None)):
            layout = _as_asked(_resized(setup, size_gb), forced)
    return layout, has_room


def _pipelined_if_needed(asked: Layout, notes: list[str]) -> Layout:
    """Unless the split was stated, unlike cards form a pipeline where equal parts would not start."""
    setup = asked.setup
    if setup.overrides.split or not setup.sharded or setup.nodes > 1 or not setup.rig.has_unequal_memory:
        return asked
    cells = asked.memory.cells(setup.work.context)
    if asked.fits(cells, 1):
        return asked
    staged = _as_asked(replace(setup, split="pipeline", tensor_size=None), None)
    if not staged.setup.has_uneven_stages or staged.spare_bytes(cells, 1) <= asked.spare_bytes(cells, 1):
        return asked
    notes.append(Caveat(fit_notes.PIPELINED))
    return staged


def _resized(setup: Setup, size_gb: float) -> Setup:
    return replace(setup, rig=with_memory(setup.rig, size_gb, setup.overrides.fp16_tflops))


def _as_asked(setup: Setup, forced: tuple[int, int] | None) -> Layout:
    gpu_layers, cpu_moe_layers = forced or (setup.shape.layers + 1, 0)
    return Layout(setup, MemoryModel(setup), gpu_layers, cpu_moe_layers)


def _forced_layers(setup: Setup, notes: list[str]) -> tuple[int, int] | None:
    """The caller's `-ngl` and `--n-cpu-moe`, or None where the choice is ours."""
    shape, all_layers = setup.shape, setup.shape.layers + 1
    gpu_layers, cpu_moe_layers = setup.overrides.gpu_layers, setup.overrides.cpu_moe_layers
    if setup.backend == "cpu":
        if gpu_layers or cpu_moe_layers:
            notes.append("Everything runs on the CPU, so `gpu_layers` and `cpu_moe_layers` are ignored.")
        return (all_layers, 0) if gpu_layers == 0 else None
    if cpu_moe_layers is not None and not shape.experts:
        if cpu_moe_layers:
            notes.append(f"{shape.id} has no experts, so `cpu_moe_layers` is ignored.")
        cpu_moe_layers = None
    if gpu_layers is None and cpu_moe_layers is None:
        return None
    gpu_layers = all_layers if gpu_layers is None or gpu_layers < 0 else min(gpu_layers, all_layers)
    if (gpu_layers < all_layers or cpu_moe_layers) and not setup.engine.rules.offloads:
        field = "cpu_moe_layers" if cpu_moe_layers else "gpu_layers"
        message = f"{setup.engine.title} does not place layers in host memory."
        raise InputError(field, message, ["engine=llama.cpp"])
    return gpu_layers, min(cpu_moe_layers or 0, shape.layers)


def _enough_ram_gb(setup: Setup) -> int:
    """The least power of two that leaves room to spare."""
    layout = _as_asked(setup, None)
    memory, cells = layout.memory, layout.memory.cells(setup.work.context)
    each_bytes = memory.sequence_bytes(cells) + memory.paged * sampler_bytes(setup)
    needed_bytes = layout.weight_bytes + memory.extra_bytes + layout.compute_bytes(cells)
    needed_bytes += _sequences(layout) * each_bytes
    needed_gib = needed_bytes / GIB / (1 - _TIGHT_SPARE_SHARE) + os_reserve_gb(math.inf, setup.os)
    return 1 << math.ceil(math.log2(max(needed_gib, _LEAST_RAM_GB, setup.overrides.usable_memory_gb or 0)))


def _sequences(layout: Layout) -> int:
    """How many the batch gives one copy of the model."""
    setup = layout.setup
    return min(math.ceil(setup.work.batch / layout.memory.replicas), setup.engine.most_sequences)


def _has_room(layout: Layout) -> bool:
    """Whether more memory would change nothing about how this runs."""
    cells, sequences = layout.memory.cells(layout.setup.work.context), _sequences(layout)
    if layout.memory.paged:
        return _most_paged(layout, cells) >= sequences
    short_of_ram = layout.offloaded and _ram_shortage(layout, cells, sequences, True)
    return layout.fits(cells, sequences) and not short_of_ram


def _place_slots(asked: Layout, forced: bool, notes: list[str]) -> tuple[Layout, Fit, float]:
    """Every sequence has its whole context set aside."""
    setup, memory = asked.setup, asked.memory
    sequences, cells = _sequences(asked), memory.cells(setup.work.context)
    batch = min(setup.work.batch, sequences * memory.replicas)
    if batch < setup.work.batch:
        notes.append(fit_notes.queueing(setup, f"{setup.engine.title} runs at most", int(batch)))
    layout, verdict = _choose(asked, forced, cells, sequences, notes)

    compute_bytes, spare_bytes = layout.compute_bytes(cells), layout.spare_bytes(cells, sequences)
    if _pipelines(layout):
        # llama.cpp loads without these copies when they do not fit, so they take only what is spare.
        copies_bytes = min(setup.engine.rules.pipelining_bytes(setup, cells), max(spare_bytes, 0))
        compute_bytes, spare_bytes = compute_bytes + copies_bytes, spare_bytes - copies_bytes
    if verdict == "fits":
        verdict = _fits_or_tight(memory, spare_bytes)

    limit = setup.trained_context or MAX_TOKENS
    max_context = asked.max_context(sequences, limit)
    if not max_context and layout is not asked:
        max_context = layout.max_context(sequences, limit)
    max_batch = memory.replicas * layout.max_sequences(cells, setup.engine.most_sequences)
    kv_bytes = sequences * memory.kv_bytes(cells)
    fit = _fit(layout, verdict, cells, sequences, kv_bytes, compute_bytes, max_context, max_batch)
    return layout, fit, batch


def _choose(
    asked: Layout, forced: bool, cells: int, sequences: int, notes: list[str]
) -> tuple[Layout, FitVerdict]:
    """`asked` if it fits or is forced, and otherwise the best offload that the host has room for."""
    if asked.fits(cells, sequences):
        if not asked.offloaded:
            return asked, "fits"
        shortage = _ram_shortage(asked, cells, sequences, forced)
        notes += shortage
        return asked, "no" if shortage else "offload"
    if forced and (_weights_fit(asked) or _could_spill(asked, cells, sequences)):
        shortage = _ram_shortage(asked, 0, 0, forced) if asked.offloaded else []
        notes += shortage or [Caveat(fit_notes.overfull(asked, cells, sequences))]
        notes += [fit_notes.what_would_fit(asked, cells, sequences), *fit_notes.unforced(asked.setup)]
        return asked, "no" if shortage else "overflow"

    notes.append(fit_notes.what_would_fit(asked, cells, sequences))
    if forced:
        notes += fit_notes.unforced(asked.setup)
        return asked, "no"
    shortage = []
    for offload in _offloads(asked, cells, sequences):
        if not (shortage := _ram_shortage(offload, cells, sequences, forced)):
            return offload, "offload"
    notes += shortage or fit_notes.no_offload(asked.setup)
    return asked, "no"


def _offloads(whole: Layout, cells: int, sequences: int) -> Iterator[Layout]:
    """Those that the devices hold, in the order in which to try them on the host."""
    setup, rules = whole.setup, whole.setup.engine.rules
    if not rules.offloads or setup.backend == "cpu":
        return
    margin_bytes = min(_OFFLOAD_MARGIN_BYTES, _OFFLOAD_MARGIN_SHARE * min(whole.memory.card_bytes))
    if rules.offload_margin and (roomy := _least_offload(whole, cells, sequences, margin_bytes)):
        yield roomy
    if least := _least_offload(whole, cells, sequences, 0.0):
        yield least
    elif rules.falls_back_to_cpu:
        head_only = Layout(setup, MemoryModel(setup, bare=True), 1, 0)
        if head_only.fits(cells, sequences):
            yield head_only


def _weights_fit(layout: Layout) -> bool:
    """With every platform limit lifted, unless the caller gave the limit."""
    setup, memory = layout.setup, layout.memory
    if setup.overrides.usable_memory_gb:
        return layout.weight_bytes <= memory.available_bytes
    sizes_gb = setup.rig.memory_gb
    return layout.weight_bytes <= (min(sizes_gb) if memory.replicas > 1 else sum(sizes_gb)) * GIB


def _could_spill(layout: Layout, cells: int, sequences: int) -> bool:
    """Whether a driver could lend the cards what they lack. Past that, nothing starts on any system."""
    setup = layout.setup
    if setup.backend == "cpu" or setup.rig.lead.kind != "discrete":
        return False
    lent_bytes = _SPILL_SHARE * (setup.host.ram_gb or MOST_DESKTOP_GB) * GIB
    return -layout.spare_bytes(cells, sequences) * layout.memory.replicas <= lent_bytes


def _least_offload(whole: Layout, cells: int, sequences: int, margin_bytes: float) -> Layout | None:
    """Experts leave first, because a token reads few of them; then whole layers."""
    setup, layers = whole.setup, whole.setup.shape.layers
    expert_steps = layers if setup.shape.experts and setup.engine.moves_experts else 0

    def after(steps: int) -> Layout:
        gpu_layers = layers + 1 - max(steps - expert_steps, 0)
        return Layout(setup, whole.memory, gpu_layers, min(steps, expert_steps))

    short_bytes = margin_bytes * whole.memory.cards - whole.spare_bytes(cells, sequences)
    guess, most = whole.steps_to_free(short_bytes, cells, sequences, expert_steps), expert_steps + layers
    least = first_true(lambda steps: after(steps).fits(cells, sequences, margin_bytes), 1, most, guess)
    return after(least) if least <= most else None


def _ram_shortage(layout: Layout, cells: int, sequences: int, forced: bool) -> list[str]:
    """Why the host cannot hold an offload, if it cannot. Embedding tables may stay mapped on disk."""
    setup, memory = layout.setup, layout.memory
    cache_bytes = sequences * memory.sequence_bytes(cells) * (1 - layout.layer_share)
    needed_bytes = layout.host_block_bytes + cache_bytes * memory.replicas
    ram_gb = setup.host.ram_gb
    if setup.rig.lead.kind == "unified":  # the GPU's part comes out of the same RAM
        needed_bytes += (memory.available_bytes - layout.spare_bytes(cells, sequences)) * memory.replicas
        ram_gb = sum(setup.rig.memory_gb)
    # A forced placement may squeeze the system; one that we choose leaves it its room.
    if ram_gb is None or needed_bytes <= (ram_gb - (0 if forced else os_reserve_gb(ram_gb, setup.os))) * GIB:
        return []
    return [fit_notes.short_of_ram(needed_bytes, ram_gb)]


def _pipelines(layout: Layout) -> bool:
    setup = layout.setup
    local = setup.split != "rpc" and setup.rig.lead.kind == "discrete"
    return layout.whole_layers and local and not layout.offloaded


def _most_paged(layout: Layout, cells: int) -> int:
    """The engine starts if one full context fits, and then runs as many sequences as it has pages for."""
    if not layout.fits(cells, 1):
        return 0
    setup, memory = layout.setup, layout.memory
    room_bytes, limit = layout.cache_room_bytes(cells), MAX_BATCH // memory.replicas
    each_bytes = memory.decoding_kv_bytes(memory.cells(setup.work.used_tokens)) + memory.state_bytes
    # The peak is a prompt's activations or the whole batch's logits, whichever is larger.
    each_sampled_bytes = each_bytes + memory.cards * sampler_bytes(setup)
    most_sampled = count_within(room_bytes + layout.compute_bytes(cells), each_sampled_bytes, limit)
    return max(min(count_within(room_bytes, each_bytes, limit), most_sampled), 1)


def _place_paged(layout: Layout, notes: list[str]) -> tuple[Layout, Fit, float]:
    setup, memory = layout.setup, layout.memory
    work, replicas, cells = setup.work, memory.replicas, memory.cells(setup.work.context)
    most = _most_paged(layout, cells)
    sequences = max(min(_sequences(layout), most), 1)
    activation_bytes = layout.compute_bytes(cells)
    compute_bytes = max(activation_bytes, sequences * memory.cards * sampler_bytes(setup))
    room_bytes = layout.cache_room_bytes(cells) + activation_bytes - compute_bytes
    kv_room_bytes = room_bytes - sequences * memory.state_bytes
    # One sequence can grow to the whole context, and takes the pages of others to do it.
    longest_kv_bytes = min(memory.kv_bytes(cells), kv_room_bytes if most else math.inf)
    kv_bytes = max(sequences * memory.decoding_kv_bytes(memory.cells(work.used_tokens)), longest_kv_bytes)

    verdict: FitVerdict
    if not most:
        verdict = "no"
        notes.append(fit_notes.what_would_fit(layout, cells, 1))
    elif most * replicas < work.batch:
        verdict, kv_bytes = "tight", kv_room_bytes
        notes.append(fit_notes.queueing(setup, "The cache holds", most * replicas))
    else:
        verdict = _fits_or_tight(memory, kv_room_bytes - kv_bytes)
    max_context = layout.max_context(1, setup.trained_context or MAX_TOKENS)
    fit = _fit(layout, verdict, cells, sequences, kv_bytes, compute_bytes, max_context, most * replicas)
    return layout, fit, min(work.batch, max(most * replicas, 1))


def _fits_or_tight(memory: MemoryModel, spare_bytes: float) -> FitVerdict:
    return "fits" if spare_bytes >= _TIGHT_SPARE_SHARE * memory.available_bytes else "tight"


def _fit(
    layout: Layout,
    verdict: FitVerdict,
    cells: int,
    sequences: int,
    kv_bytes: float,
    compute_bytes: float,
    max_context: int,
    max_batch: int,
) -> Fit:
    """Sum one copy's sizes over the replicas. Replicas share the host's mapping of the file."""
    memory, share = layout.memory, layout.layer_share
    state_bytes, overhead_bytes = sequences * memory.state_bytes, memory.overhead_bytes(cells)
    required_bytes = layout.weight_bytes + (kv_bytes + state_bytes) * share + compute_bytes + overhead_bytes
    required_bytes += memory.extra_bytes
    draft_kv_bytes, draft_state_bytes = (
        kv_bytes * memory.draft_share(cells),
        sequences * memory.draft.sequence_bytes,
    )
    draft_scratch_bytes = cells * memory.draft.buffer_cell_bytes
    draft_bytes = memory.draft_bytes + draft_scratch_bytes + (draft_kv_bytes + draft_state_bytes) * share
    host_bytes = layout.host_block_bytes + layout.host_lookup_bytes
    host_bytes += layout.setup.projector_bytes - memory.projector_bytes
    host_bytes += (kv_bytes + state_bytes) * (1 - share) * memory.replicas
    on_cpu, copies = layout.setup.backend == "cpu", memory.replicas
    required_gib = _gib(required_bytes * copies)
    return Fit(
        verdict=verdict,
        required_gib=required_gib,
        available_gib=_gib(memory.available_bytes * copies),
        weights_gib=_gib(layout.weight_bytes * copies),
        kv_cache_gib=_gib((kv_bytes - draft_kv_bytes) * share * copies),
        recurrent_gib=_gib((state_bytes - draft_state_bytes) * share * copies),
        compute_gib=_gib(compute_bytes * copies),
        overhead_gib=_gib((overhead_bytes - draft_scratch_bytes) * copies),
        host_gib=required_gib if on_cpu else _gib(host_bytes),
        max_context=max_context,
        max_batch=max_batch,
        gpu_layers=0 if on_cpu else layout.gpu_layers,
        cpu_moe_layers=layout.cpu_moe_layers,
        projector_gib=_gib(memory.projector_bytes * copies),
        draft_gib=_gib(draft_bytes * copies),
    )


def _gib(size_bytes: float) -> float:
    """To five decimals, several times faster than `round`."""
    return int(size_bytes * (1e5 / GIB) + 0.5) / 1e5
