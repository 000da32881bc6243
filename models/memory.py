"""Bytes that an engine allocates: cache, recurrent state, compute buffers and overhead."""

import datetime
import math

from tokcast.models.hardware import os_reserve_gb, usable_bytes
from tokcast.models.setup import Setup
from tokcast.models.units import GIB, MIB, round_up

_DRIVER_BYTES = {"cuda": 457 * MIB, "rocm": 457 * MIB, "metal": 0, "cpu": 0}  # Ollama's reserve for a GPU
_OTHER_DRIVER_BYTES = 256 * MIB
_VLLM_UTILIZATION = 0.92
_VLLM_EXTENSIBLE_SINCE = datetime.date(2026, 12, 1)  # first seen in 0.35
_VLLM_GRAPH_BYTES = 512 * MIB  # CUDA graphs and allocations outside torch
_VLLM_SAMPLED_SEQUENCES = 256


def cache_copies(setup: Setup) -> float:
    """How many times tensor parallelism stores each cache entry."""
    shape, count = setup.shape, setup.rig.count
    if setup.split != "tensor" or setup.engine.family != "serving":
        return 1.0
    return float(count) if shape.mla_kv_rank else max(1.0, count / max(shape.kv_heads, 1))


class MemoryModel:
    """One set-up's allocations as functions of context and batch, summed over its devices."""

    def __init__(self, setup: Setup) -> None:
        shape, engine, rig = setup.shape, setup.engine, setup.rig
        self.setup = setup
        self.paged = engine.family == "serving"
        self.block_tokens = 16 if self.paged else 256
        self.replicas = rig.count if setup.split == "data" else 1

        element_bytes = setup.kv_bytes * cache_copies(setup)
        self._full_token_bytes = shape.kv_elems_per_token * element_bytes
        self._window_token_bytes = shape.swa_kv_elems_per_token * element_bytes
        margin = setup.ubatch if engine.family == "ggml" else self.block_tokens
        window = shape.swa_window or 128
        self._window_cells = round_up(window + margin, self.block_tokens) if engine.trims_window else math.inf
        self.state_bytes = 4.0 * shape.recurrent_layers * shape.recurrent_state_elems_per_layer

        self._size_compute_buffer()
        self._size_budget()

    def _size_compute_buffer(self) -> None:
        """The buffer is `max(floor, base + per_cell * cells)`, a peak and not a sum."""
        setup = self.setup
        shape, ubatch, count = setup.shape, setup.ubatch, setup.rig.count
        if setup.engine.family == "ggml":
            scale = ubatch * (1.3 * count if count > 1 else 1)
            self._compute_floor = scale * 4.0 * (shape.vocab + shape.hidden)
            self._compute_base = scale * 16.0 * shape.hidden
            self._compute_per_cell = scale * (6.0 if setup.flash_attention else 4.0 * (shape.heads + 1))
            if not (shape.kv_elems_per_token or shape.swa_kv_elems_per_token):
                self._compute_per_cell = 0.0
            return
        width = shape.ffn or shape.expert_ffn * shape.experts_active + shape.shared_expert_ffn
        shards = count if setup.split == "tensor" else 1
        activations = ubatch * 2.0 * (4 * shape.hidden + 3 * width / shards)
        logits = (_VLLM_SAMPLED_SEQUENCES * 20.0 if self.paged else 4.0) * shape.vocab
        self._compute_floor = count * max(activations, logits)
        self._compute_base = self._compute_per_cell = 0.0

    def _size_budget(self) -> None:
        setup = self.setup
        rig, backend, stated_gb = setup.rig, setup.backend, setup.request.usable_memory_gb
        self.overhead_bytes: float = rig.count * _DRIVER_BYTES.get(backend, _OTHER_DRIVER_BYTES)
        if backend == "cpu":
            ram_gb = rig.memory_gb[0]
            self.available_bytes = (stated_gb or ram_gb - os_reserve_gb(ram_gb)) * GIB
            return
        if stated_gb:
            self.available_bytes = stated_gb * GIB * rig.count
        else:
            sizes = list(map(usable_bytes, rig.devices, rig.memory_gb))
            even = setup.split in ("tensor", "data") and (self.paged or setup.split == "data")
            self.available_bytes = min(sizes) * rig.count if even else sum(sizes)
        if not self.paged:
            return
        self.overhead_bytes = rig.count * _VLLM_GRAPH_BYTES
        if stated_gb:
            return
        current = setup.software_date is None or setup.software_date >= _VLLM_EXTENSIBLE_SINCE
        if (
            setup.engine.name == "vllm"
            and current
            and backend in ("cuda", "rocm")
            and rig.lead.kind == "discrete"
        ):
            floor_bytes = (3 if backend == "rocm" else 1) * GIB * rig.count
            self.overhead_bytes += max(floor_bytes, 0.75 * self._compute_floor)
        elif rig.lead.kind == "discrete":
            self.available_bytes *= _VLLM_UTILIZATION / 0.99

    def sequence_kv_bytes(self, tokens: int) -> float:
        cells = round_up(tokens, self.block_tokens)
        return cells * self._full_token_bytes + min(cells, self._window_cells) * self._window_token_bytes

    def compute_bytes(self, context: int) -> float:
        cells = round_up(context, self.block_tokens)
        return max(self._compute_floor, self._compute_base + self._compute_per_cell * cells)
