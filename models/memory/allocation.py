"""Bytes that an engine allocates besides the weights: cache, recurrent state, buffers and overhead."""

import datetime
import math
from functools import lru_cache

from tokcast.models.catalogue.usable_memory import os_reserve_gb, usable_bytes
from tokcast.models.engines.family import Budget, Engine
from tokcast.models.resolve.hardware import Rig
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB, round_up


@lru_cache(maxsize=4096)
def budget(
    rig: Rig, engine: Engine, backend: str, split: str, stated_gb: float | None, date: datetime.date | None
) -> Budget:
    """`stated_gb` is the caller's figure for each device, which replaces every default."""
    if backend == "cpu":
        ram_gb = rig.memory_gb[0]
        return Budget(((stated_gb or ram_gb - os_reserve_gb(ram_gb)) * GIB,), 0.0, 0.0)
    if stated_gb:
        sizes_bytes = [min(stated_gb, size_gb) * GIB for size_gb in rig.memory_gb]
    else:
        sizes_bytes = list(map(usable_bytes, rig.devices, rig.memory_gb))
    whole = engine.rules.budget(rig, backend, sizes_bytes, bool(stated_gb), date)
    return whole._replace(card_bytes=(min(whole.card_bytes),)) if split == "data" else whole


class MemoryModel:
    """The allocations of one copy of the model, as functions of the cells that a sequence holds."""

    def __init__(self, setup: Setup) -> None:
        shape, engine, rules = setup.shape, setup.engine, setup.engine.rules
        self.paged = rules.paged
        self.replicas = setup.replicas
        stated_gb = setup.overrides.usable_memory_gb
        self.card_bytes, self.card_overhead_bytes, reserve_bytes = budget(
            setup.rig, engine, setup.backend, setup.split, stated_gb, setup.software_date
        )
        self.cards, self.available_bytes = len(self.card_bytes), sum(self.card_bytes)
        self.buffers = rules.buffers(setup, self.cards)
        if reserve_bytes:
            self.card_overhead_bytes += max(reserve_bytes, 0.75 * self.buffers[0].floor_bytes)
        self.scratch_cell_bytes = rules.scratch_cell_bytes(setup)

        element_bytes = setup.kv_bytes * rules.cache_copies(setup)
        self.state_bytes = shape.state_bytes
        self.full_cell_bytes = shape.kv_elems_per_token * element_bytes
        self.block_tokens, padding = rules.paging(shape, self.full_cell_bytes)
        self.window_cell_bytes = shape.swa_kv_elems_per_token * element_bytes * padding

        # A window layer holds its window and the ubatch being read. A paged one frees the ubatch afterwards.
        self.window_cells = self.decoding_window_cells = math.inf
        if self.window_cell_bytes and setup.trims_window:
            margin = setup.ubatch if rules.preallocates or rules.paged else 1
            self.window_cells = round_up(shape.window_tokens + margin, self.block_tokens)
            self.decoding_window_cells = round_up(shape.window_tokens + 1, self.block_tokens)

    def cells(self, tokens: int) -> int:
        return round_up(tokens, self.block_tokens)

    def kv_bytes(self, cells: int) -> float:
        """One sequence's cache, at its largest."""
        window_cells = self.window_cells if self.window_cells < cells else cells
        return cells * self.full_cell_bytes + window_cells * self.window_cell_bytes

    def sequence_bytes(self, cells: int) -> float:
        """The same with its recurrent state."""
        return self.kv_bytes(cells) + self.state_bytes

    def decoding_kv_bytes(self, cells: int) -> float:
        """The pages that a sequence keeps once its prompt is read."""
        return cells * self.full_cell_bytes + min(cells, self.decoding_window_cells) * self.window_cell_bytes

    def overhead_bytes(self, cells: int) -> float:
        return self.cards * (self.card_overhead_bytes + self.scratch_cell_bytes * cells)
