"""Bytes that an engine allocates besides the weights: cache, recurrent state, buffers and overhead."""

import math
from typing import NamedTuple

from tokcast.models.memory.budget import budget
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import round_up

_LOGIT_COPIES = 5  # f32 copies of a sequence's logits that a serving engine's sampler holds
_USUAL_WINDOW = 128  # where a shape has window layers but no window


class Buffer(NamedTuple):
    """One card's compute buffer. It is reused between layers, so it is a peak and not a sum."""

    floor_bytes: float  # the logits, or one feed-forward block
    base_bytes: float
    cell_bytes: float  # attention's masks and scores grow with the context

    def at(self, cells: int) -> float:
        floor_bytes, base_bytes, cell_bytes = self
        attention_bytes = base_bytes + cell_bytes * cells
        return attention_bytes if attention_bytes > floor_bytes else floor_bytes


def cache_copies(setup: Setup) -> float:
    """How many times tensor parallelism stores each cache entry."""
    shape, count = setup.shape, setup.rig.count
    if setup.split != "tensor" or setup.engine.family != "serving":
        return 1.0
    return float(count) if shape.mla_kv_rank else max(1.0, count / max(shape.kv_heads, 1))


class MemoryModel:
    """The allocations of one copy of the model, as functions of the cells that a sequence holds."""

    def __init__(self, setup: Setup) -> None:
        shape, engine = setup.shape, setup.engine
        self.paged = engine.family == "serving"
        self.replicas = setup.rig.count if setup.split == "data" else 1
        self.card_bytes, overhead_bytes, reserve_bytes = budget(
            setup.rig, engine, setup.backend, setup.split, setup.request.usable_memory_gb, setup.software_date
        )
        self.cards = len(self.card_bytes)
        self.available_bytes = sum(self.card_bytes)
        self.state_bytes = 4.0 * shape.recurrent_layers * shape.recurrent_state_elems_per_layer
        self._size_cache(setup)

        self.scratch_cell_bytes = 0.0
        if engine.family == "ggml":
            self.buffers = _ggml_buffers(setup, self.cards)
            if setup.kv_bytes < 2 and setup.flash_attention and setup.backend in ("cuda", "rocm"):
                # These kernels expand one layer's quantised cache to f16, on each card.
                self.scratch_cell_bytes = 2.0 * shape.kv_elems_per_token / max(shape.full_attn_layers, 1)
        else:
            peak_bytes = _activation_peak_bytes(setup)
            self.buffers = [Buffer(peak_bytes, 0.0, 0.0)] * self.cards
            if reserve_bytes:
                overhead_bytes += max(reserve_bytes, 0.75 * peak_bytes)
        self.card_overhead_bytes = overhead_bytes

    def _size_cache(self, setup: Setup) -> None:
        shape, family = setup.shape, setup.engine.family
        element_bytes = setup.kv_bytes * cache_copies(setup)
        self.full_cell_bytes = shape.kv_elems_per_token * element_bytes
        self.window_cell_bytes = shape.swa_kv_elems_per_token * element_bytes
        self.block_tokens = 16 if self.paged else 256
        if setup.engine.kernels == "vllm" and shape.full_attn_layers:
            full, window = shape.full_attn_layers, shape.swa_layers
            if window > full:  # layers are paged in groups of equal size, and the last group is padded
                self.window_cell_bytes *= round_up(window, full) / window
            if self.state_bytes and self.full_cell_bytes:  # an attention page must hold one layer's state
                page_tokens = self.state_bytes / shape.recurrent_layers / (self.full_cell_bytes / full)
                self.block_tokens = round_up(math.ceil(page_tokens), 16)

        # A window layer holds its window and the ubatch being read. A paged one frees the ubatch afterwards.
        self.window_cells = self.decoding_window_cells = math.inf
        if setup.trims_window:
            window = shape.swa_window or _USUAL_WINDOW
            margin = setup.ubatch if family in ("ggml", "serving") else 1
            self.window_cells = round_up(window + margin, self.block_tokens)
            self.decoding_window_cells = round_up(window + 1, self.block_tokens)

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


def _ffn_width(setup: Setup) -> int:
    """Feed-forward elements that a token passes through in the widest layer."""
    shape = setup.shape
    return max(shape.ffn, shape.expert_ffn * shape.experts_active + shape.shared_expert_ffn)


def _attends(setup: Setup) -> bool:
    return bool(setup.shape.kv_elems_per_token or setup.shape.swa_kv_elems_per_token)


def _ggml_buffers(setup: Setup, cards: int) -> list[Buffer]:
    """Graph tensors are f32. The first card converts the mask to f16, and the last one holds the logits."""
    shape, ubatch = setup.shape, setup.ubatch
    layer_bytes = ubatch * 4.0 * (3 * _ffn_width(setup) + 4 * shape.hidden)
    head_bytes = max(ubatch * 4.0 * (shape.vocab + shape.hidden), layer_bytes)
    base_bytes = ubatch * 16.0 * shape.hidden
    first, later = (6, 2) if setup.flash_attention else (4 * (shape.heads + 1),) * 2
    rows = ubatch * _attends(setup)
    if cards == 1 or setup.split == "tensor":
        return [Buffer(head_bytes, base_bytes, rows * first)] * cards
    return [
        Buffer(layer_bytes, base_bytes, rows * first),
        *[Buffer(layer_bytes, base_bytes, rows * later)] * (cards - 2),
        Buffer(head_bytes, base_bytes, rows * later),
    ]


def pipelining_bytes(setup: Setup, cells: int) -> float:
    """What llama.cpp adds, over all cards, to keep four ubatches in flight: their masks and inputs."""
    cards = setup.rig.count
    cell_bytes = 8 * cards + 4 if setup.flash_attention else 12 * cards
    return setup.ubatch * (cell_bytes * cells * _attends(setup) + 16.0 * setup.shape.hidden * cards)


def _activation_peak_bytes(setup: Setup) -> float:
    """One card's peak in an engine that computes in 16 bits and keeps no attention scores."""
    shape = setup.shape
    shards = setup.rig.count if setup.split == "tensor" else 1
    activation_bytes = setup.ubatch * 2.0 * (4 * shape.hidden + 3 * _ffn_width(setup) / shards)
    return max(activation_bytes, sampler_bytes(setup))


def sampler_bytes(setup: Setup) -> float:
    """What sampling one sequence takes on one card."""
    return 4.0 * _LOGIT_COPIES * setup.shape.vocab
