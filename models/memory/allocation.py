"""Bytes that an engine allocates besides the weights: cache, recurrent state, buffers and overhead."""

import datetime
import math
from functools import lru_cache

from tokcast.models.catalogue.usable_memory import os_reserve_gb, usable_bytes
from tokcast.models.engines.family import Budget, DraftMemory, Engine
from tokcast.models.memory.search import best_layers, layer_room_bytes, layers_by_size
from tokcast.models.resolve.hardware import Rig
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB, round_up

_NO_DRAFT = DraftMemory()


@lru_cache(maxsize=4096)
def budget(
    rig: Rig,
    engine: Engine,
    backend: str,
    split: str,
    stated_gb: float | None,
    date: datetime.date | None,
    os: str = "linux",
    uneven_stages: bool = False,
) -> Budget:
    """`stated_gb` is the caller's figure for each device, which replaces every default."""
    if backend == "cpu":
        ram_gb = rig.memory_gb[0]
        return Budget(((stated_gb or ram_gb - os_reserve_gb(ram_gb, os)) * GIB,), 0.0, 0.0)
    if stated_gb:
        sizes_bytes = [min(stated_gb, size_gb) * GIB for size_gb in rig.memory_gb]
    else:
        sizes_bytes = [usable_bytes(*card, os) for card in zip(rig.devices, rig.memory_gb, strict=True)]
    whole = engine.rules.budget(rig, backend, sizes_bytes, bool(stated_gb), date)
    if split == "data":
        return whole._replace(card_bytes=(min(whole.card_bytes),))
    if engine.rules.paged and not uneven_stages:  # every rank gets an equal part
        return whole._replace(card_bytes=(min(whole.card_bytes),) * rig.count)
    return whole


class MemoryModel:
    """The allocations of one copy of the model, as functions of the cells that a sequence holds."""

    def __init__(self, setup: Setup, bare: bool = False) -> None:
        """`bare` is an engine's last resort: it keeps no margin, and leaves a projector on the host."""
        shape, engine, rules = setup.shape, setup.engine, setup.engine.rules
        self.paged = rules.paged
        self.replicas = setup.replicas
        stated_gb = setup.overrides.usable_memory_gb
        uneven = setup.has_uneven_stages
        limits = budget(
            setup.rig, engine, setup.backend, setup.split, stated_gb, setup.software_date, setup.os, uneven
        )
        if setup.eager:
            limits = limits._replace(overhead_bytes=max(limits.overhead_bytes - rules.graph_bytes, 0.0))
        self.cards = len(limits.card_bytes)
        self.buffers = rules.buffers(setup, self.cards)
        self.withheld_bytes = sum(limits.card_bytes)  # by the engine's own choice
        if not (stated_gb or bare) and setup.backend != "cpu":
            limits = rules.own_limit(setup, limits, self.buffers[0].floor_bytes)
        self.card_bytes, self.card_overhead_bytes, reserve_bytes = limits
        self.available_bytes = sum(self.card_bytes)
        self.withheld_bytes -= self.available_bytes
        if reserve_bytes:
            self.card_overhead_bytes += max(reserve_bytes, 0.75 * self.buffers[0].floor_bytes)
        self.scratch_cell_bytes = rules.scratch_cell_bytes(setup)

        element_bytes = setup.kv_bytes * rules.cache_copies(setup)
        self.state_bytes = shape.state_bytes
        self.full_cell_bytes = shape.kv_elems_per_token * element_bytes
        self.block_tokens, padding = rules.paging(shape, self.full_cell_bytes)
        self.window_cell_bytes = shape.swa_kv_elems_per_token * element_bytes * padding

        # A vision tower and a draft stay on the first card. The draft's cache grows with the model's.
        self.projector_bytes = 0.0 if bare else setup.projector_bytes
        self.draft_bytes, self.draft = 0.0, _NO_DRAFT
        if setup.draft and setup.draft.takes_memory:
            self._add_draft(setup.draft.weight_bytes, rules.draft_memory(setup, setup.draft), setup.shards)
        self.extra_bytes = self.projector_bytes + self.draft_bytes

        self.stage_rooms_bytes = self._fill_stages(setup) if uneven else []
        # What one sequence's cache must fit in at start-up, where that is less than the pool.
        self.checked_layers: list[int] = []
        self.checked_room_bytes = math.inf
        if rules.miscounts_stages(setup.software_date) and setup.stages > 1 and not setup.observed:
            self.checked_layers, self.checked_room_bytes = self._fullest_stage(setup)

        # A window layer holds its window and the ubatch being read. A paged one frees the ubatch afterwards.
        self.window_cells = self.decoding_window_cells = math.inf
        if self.window_cell_bytes and setup.trims_window:
            margin = setup.ubatch if rules.preallocates or rules.paged else 1
            self.window_cells = round_up(shape.window_tokens + margin, self.block_tokens)
            self.decoding_window_cells = round_up(shape.window_tokens + 1, self.block_tokens)

    def _add_draft(self, weight_bytes: float, draft: DraftMemory, shards: int) -> None:
        """Each card that shares the drafter's layers has its buffer."""
        self.draft = draft._replace(buffer_cell_bytes=draft.buffer_cell_bytes * shards)
        self.draft_bytes = weight_bytes + draft.buffer_bytes * shards
        self.full_cell_bytes += draft.cell_bytes
        self.state_bytes += draft.sequence_bytes
        self.scratch_cell_bytes += self.draft.buffer_cell_bytes / self.cards

    def _stage_rooms(self, setup: Setup) -> list[float]:
        """What each stage has for its layers' weights and cache."""
        fixed_bytes, shards = self.card_overhead_bytes + self.buffers[0].floor_bytes, setup.shards
        rooms_bytes = [shards * (card_bytes - fixed_bytes) for card_bytes in self.card_bytes[::shards]]
        rooms_bytes[0] -= setup.weights.lookup_bytes + self.projector_bytes
        rooms_bytes[-1] -= setup.weights.head_bytes + self.draft_bytes
        return rooms_bytes

    def _fullest_stage(self, setup: Setup) -> tuple[list[int], float]:
        """Each stage's layers, and the least that their weights leave any stage."""
        rooms_bytes, layers = self._stage_rooms(setup), setup.shape.layers
        layer_bytes = (setup.weights.layer_bytes + setup.weights.expert_bytes) / layers
        counts = layers_by_size(self.card_bytes[:: setup.shards], layers)
        if setup.has_uneven_stages and not (
            all(counts) and layer_room_bytes(rooms_bytes, counts) > layer_bytes
        ):
            counts = best_layers(rooms_bytes, layers)
        return counts, min(
            room - count * layer_bytes for room, count in zip(rooms_bytes, counts, strict=True)
        )

    def _fill_stages(self, setup: Setup) -> list[float]:
        """Each stage's room for layers. What whole layers cannot use of it is not available."""
        rooms_bytes, layers = self._stage_rooms(setup), setup.shape.layers
        used_bytes = layers * max(layer_room_bytes(rooms_bytes, best_layers(rooms_bytes, layers)), 0.0)
        self.available_bytes -= sum([max(room, 0.0) for room in rooms_bytes]) - used_bytes
        return rooms_bytes

    def cells(self, tokens: int) -> int:
        return round_up(tokens, self.block_tokens)

    def kv_bytes(self, cells: int) -> float:
        """One sequence's cache, at its largest."""
        window_cells = self.window_cells if self.window_cells < cells else cells
        return cells * self.full_cell_bytes + window_cells * self.window_cell_bytes

    def sequence_bytes(self, cells: int) -> float:
        """The same with its recurrent state."""
        return self.kv_bytes(cells) + self.state_bytes

    def draft_share(self, cells: int) -> float:
        """The part of `kv_bytes` that is the draft's."""
        return cells * self.draft.cell_bytes / self.kv_bytes(cells) if self.draft.cell_bytes else 0.0

    def decoding_kv_bytes(self, cells: int) -> float:
        """The pages that a sequence keeps once its prompt is read."""
        return cells * self.full_cell_bytes + min(cells, self.decoding_window_cells) * self.window_cell_bytes

    def overhead_bytes(self, cells: int) -> float:
        return self.cards * (self.card_overhead_bytes + self.scratch_cell_bytes * cells)
