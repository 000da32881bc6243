"""What one choice of `-ngl` and `--n-cpu-moe` puts on each card and on the host."""

import math
from functools import cached_property
from itertools import accumulate, groupby, pairwise

from tokcast.models.engines.family import Buffer
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.search import count_within, first_true
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import MIB


class Layout:
    """One copy of the model. Blocks count as equal, apart from whether their experts are on the card."""

    def __init__(self, setup: Setup, memory: MemoryModel, gpu_layers: int, cpu_moe_layers: int) -> None:
        shape, weights = setup.shape, setup.weights
        self.setup, self.memory = setup, memory
        self.gpu_layers, self.cpu_moe_layers = gpu_layers, cpu_moe_layers
        self.blocks = gpu_layers - 1  # the head goes first, then the last blocks
        self.layer_share = self.blocks / shape.layers
        # Expert models start with their dense layers, except hybrids that interleave many.
        leading_dense = shape.dense_layers if shape.dense_layers * 4 <= shape.layers else 0
        self._expert_blocks = min(shape.layers - max(cpu_moe_layers, leading_dense), self.blocks)
        self.expert_share = self._expert_blocks / (shape.layers - leading_dense)
        self._block_expert_bytes = weights.expert_bytes / (shape.layers - leading_dense)
        self.offloaded = self.layer_share < 1 or self.expert_share < 1

        block_bytes = weights.layer_bytes * self.layer_share + weights.expert_bytes * self.expert_share
        self.host_block_bytes = weights.layer_bytes + weights.expert_bytes - block_bytes
        self.host_lookup_bytes = 0.0
        self._table_bytes = weights.head_bytes
        if self.offloaded or _embeds_on_host(setup):
            self.host_lookup_bytes = weights.lookup_bytes
        else:
            self._table_bytes += weights.lookup_bytes - weights.head_bytes * shape.tied_embeddings
        self.weight_bytes = block_bytes + self._table_bytes

        self.buffers = memory.buffers
        if self.expert_share < 1:
            # A prompt's host experts are copied to the first card, one of a layer's three matrices at a time.
            first, *others = memory.buffers
            upload_bytes = first.base_bytes + self._block_expert_bytes / 3
            self.buffers = [Buffer(first.floor_bytes, upload_bytes, first.cell_bytes), *others]
        self.whole_layers = memory.cards > 1 and not memory.paged and not setup.sharded
        overhead_bytes = memory.cards * memory.card_overhead_bytes
        self._room_bytes = memory.available_bytes - overhead_bytes - self.weight_bytes - memory.extra_bytes

    def compute_bytes(self, cells: int) -> float:
        buffers = self.buffers
        return buffers[0].at(cells) if len(buffers) == 1 else sum([buffer.at(cells) for buffer in buffers])

    def cache_room_bytes(self, cells: int) -> float:
        """What is left for cache and state, over all cards."""
        memory = self.memory
        return self._room_bytes - memory.cards * memory.scratch_cell_bytes * cells - self.compute_bytes(cells)

    def spare_bytes(self, cells: int, sequences: int) -> float:
        cache_bytes = sequences * self.memory.sequence_bytes(cells)
        return self.cache_room_bytes(cells) - cache_bytes * self.layer_share

    def fits(self, cells: int, sequences: int, card_margin_bytes: float = 0.0) -> bool:
        if self.whole_layers:
            return self._packed(cells, sequences, card_margin_bytes) is not None
        if self.memory.checked_layers and self.memory.sequence_bytes(cells) > self.memory.checked_room_bytes:
            return False
        return self.spare_bytes(cells, sequences) >= card_margin_bytes * self.memory.cards

    def largest_block_bytes(self, cells: int, sequences: int) -> float:
        return self._dense_block_bytes(cells, sequences) + self._block_expert_bytes

    def max_context(self, sequences: int, limit: int) -> int:
        block = self.memory.block_tokens
        pooled_blocks = max(int(self._most_cells(sequences) // block), 0)
        if self.memory.cards == 1:
            return min(pooled_blocks * block, limit)
        blocks, guess = -(-limit // block), pooled_blocks + 1
        too_many = first_true(lambda count: not self.fits(count * block, sequences), 1, blocks, guess)
        return min((too_many - 1) * block, limit)

    def _most_cells(self, sequences: int) -> float:
        """Where the spare memory runs out if it is one pool. The need is piecewise linear in the cells."""
        memory, copies = self.memory, sequences * self.layer_share
        room_bytes = self._room_bytes - copies * memory.state_bytes
        full_bytes = copies * memory.full_cell_bytes + memory.cards * memory.scratch_cell_bytes + 1e-9
        window_bytes = copies * memory.window_cell_bytes
        floor_bytes, base_bytes, cell_bytes = map(sum, zip(*self.buffers, strict=True))
        most, growing_bytes = math.inf, full_bytes + cell_bytes
        for left, each in ((room_bytes - floor_bytes, full_bytes), (room_bytes - base_bytes, growing_bytes)):
            cells = left / (each + window_bytes)
            if cells > memory.window_cells:
                cells = (left - memory.window_cells * window_bytes) / each
            most = min(most, cells)
        return most

    def max_sequences(self, cells: int, limit: int) -> int:
        each_bytes = self.memory.sequence_bytes(cells) * self.layer_share
        most = count_within(self.cache_room_bytes(cells), each_bytes, limit)
        if not self.whole_layers:
            return most
        return first_true(lambda sequences: not self.fits(cells, sequences), 1, most, most) - 1

    def steps_to_free(self, short_bytes: float, cells: int, sequences: int, expert_steps: int) -> int:
        """About how many blocks' experts, and then whole blocks, have to leave to free this much."""
        expert_bytes = self.setup.weights.expert_bytes
        if expert_steps and short_bytes < expert_bytes:
            return math.ceil(expert_steps * short_bytes / expert_bytes)
        if expert_steps:
            block_bytes = self._dense_block_bytes(cells, sequences)
            return expert_steps + math.ceil((short_bytes - expert_bytes) / block_bytes)
        return math.ceil(short_bytes / self.largest_block_bytes(cells, sequences))

    def smallest_card_room_bytes(self, cells: int) -> float:
        """The least that any card has left for blocks."""
        return min(self._card_rooms_bytes(cells))

    def default_split_fits(self, cells: int, sequences: int) -> bool:
        """llama.cpp deals layers out in proportion to free memory, whatever they weigh."""
        memory, block_bytes = self.memory, self.largest_block_bytes(cells, sequences)
        shares = (total / memory.available_bytes for total in accumulate(memory.card_bytes, initial=0.0))
        ends = [min(math.ceil(share * self.gpu_layers), self.blocks) for share in shares]
        cards = zip(pairwise(ends), self._card_rooms_bytes(cells), strict=True)
        return all((end - start + 1) * block_bytes <= room for (start, end), room in cards)  # one to spare

    def card_layers(self, cells: int, sequences: int) -> list[int] | None:
        """Layers for each card, the head included, as `-ts` takes them. None where nothing packs."""
        # The widest margin that packs spreads the spare memory about evenly.
        margin_bytes = max(self.spare_bytes(cells, sequences), 0) / self.memory.cards
        while (counts := self._packed(cells, sequences, margin_bytes)) is None and margin_bytes:
            margin_bytes = 0.75 * margin_bytes if margin_bytes > 32 * MIB else 0
        return counts

    def _dense_block_bytes(self, cells: int, sequences: int) -> float:
        """A block with its cache and without routed experts."""
        cache_bytes = sequences * self.memory.sequence_bytes(cells)
        return (self.setup.weights.layer_bytes + cache_bytes) / self.setup.shape.layers

    @cached_property
    def _like_cards(self) -> list[tuple[tuple[float, Buffer], int]]:
        """Each run of equal cards, and its length. A search asks for their room many times."""
        cards = zip(self.memory.card_bytes, self.buffers, strict=True)
        return [(card, len(list(run))) for card, run in groupby(cards)]

    def _card_rooms_bytes(self, cells: int) -> list[float]:
        """What each card has for blocks. The last one also holds the head."""
        memory = self.memory
        overhead_bytes = memory.overhead_bytes(cells) / memory.cards
        rooms_bytes: list[float] = []
        for (card_bytes, buffer), count in self._like_cards:
            rooms_bytes += [card_bytes - overhead_bytes - buffer.at(cells)] * count
        rooms_bytes[0] -= memory.extra_bytes
        rooms_bytes[-1] -= self._table_bytes
        return rooms_bytes

    def _packed(self, cells: int, sequences: int, margin_bytes: float) -> list[int] | None:
        """Cards hold consecutive whole blocks, so filling them from the head backwards is the best way."""
        dense_bytes = self._dense_block_bytes(cells, sequences)
        full_bytes = dense_bytes + self._block_expert_bytes
        full_left, dense_left = self._expert_blocks, self.blocks - self._expert_blocks
        rooms_bytes = self._card_rooms_bytes(cells)
        if min(rooms_bytes) < 0:
            return None
        counts = [0] * len(rooms_bytes)
        for card in range(len(counts) - 1, -1, -1):
            if not (full_left or dense_left):
                break
            room_bytes = rooms_bytes[card] - margin_bytes
            if room_bytes < (full_bytes if full_left else dense_bytes):
                continue
            full = count_within(room_bytes, full_bytes, full_left)
            full_left -= full
            dense = 0 if full_left else count_within(room_bytes - full * full_bytes, dense_bytes, dense_left)
            dense_left -= dense
            counts[card] = full + dense
        counts[-1] += 1
        return None if full_left or dense_left else counts


def _embeds_on_host(setup: Setup) -> bool:
    """Metal maps the whole file, and on a CPU the host is the device, so there nothing is stored twice."""
    if setup.backend == "cpu" or (setup.backend == "metal" and setup.rig.lead.kind == "unified"):
        return False
    return setup.engine.rules.embeds_on_host
