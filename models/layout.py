"""What one choice of `-ngl` and `--n-cpu-moe` puts on each card and on the host."""

from bisect import bisect_left

from tokcast.models.memory import Buffer, MemoryModel
from tokcast.models.setup import Setup
from tokcast.models.units import GIB, MIB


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
        self.weight_bytes = block_bytes + weights.head_bytes
        if self.offloaded or _embeds_on_host(setup):
            self.host_lookup_bytes = weights.lookup_bytes
        else:
            self.weight_bytes += weights.lookup_bytes - weights.head_bytes * shape.tied_embeddings

        self.buffers = memory.buffers
        if self.expert_share < 1:
            # A prompt's host experts are copied to the first card, one of a layer's three matrices at a time.
            first, *others = memory.buffers
            upload_bytes = first.base_bytes + self._block_expert_bytes / 3
            self.buffers = [Buffer(first.floor_bytes, upload_bytes, first.cell_bytes), *others]
        self.whole_layers = memory.cards > 1 and not memory.paged and setup.split not in ("tensor", "row")
        self._room_bytes = memory.available_bytes - self.weight_bytes

    def compute_bytes(self, cells: int) -> float:
        buffers = self.buffers
        return buffers[0].at(cells) if len(buffers) == 1 else sum([buffer.at(cells) for buffer in buffers])

    def cache_room_bytes(self, cells: int) -> float:
        """What is left for cache and state, over all cards."""
        return self._room_bytes - self.memory.overhead_bytes(cells) - self.compute_bytes(cells)

    def sequence_bytes(self, cells: int) -> float:
        """Cache and state of one sequence, on the cards and the host together."""
        return self.memory.kv_bytes(cells) + self.memory.state_bytes

    def spare_bytes(self, cells: int, sequences: int) -> float:
        return self.cache_room_bytes(cells) - sequences * self.sequence_bytes(cells) * self.layer_share

    def fits(self, cells: int, sequences: int, card_margin_bytes: float = 0.0) -> bool:
        if self.whole_layers:
            return self._packed(cells, sequences, card_margin_bytes) is not None
        return self.spare_bytes(cells, sequences) >= card_margin_bytes * self.memory.cards

    def largest_block_bytes(self, cells: int, sequences: int) -> float:
        return self._lean_block_bytes(cells, sequences) + self._block_expert_bytes

    def max_context(self, sequences: int, limit: int) -> int:
        block = self.memory.block_tokens
        most_blocks = -(-limit // block)
        if self.fits(most_blocks * block, sequences):
            return limit
        if not self.fits(block, sequences):
            return 0
        sizes = range(block, most_blocks * block, block)
        return block * bisect_left(sizes, True, key=lambda cells: not self.fits(cells, sequences))

    def max_sequences(self, cells: int, limit: int) -> int:
        room_bytes, each_bytes = self.cache_room_bytes(cells), self.sequence_bytes(cells) * self.layer_share
        most = count_within(room_bytes, each_bytes, limit)
        if not self.whole_layers or self.fits(cells, most):
            return most
        return bisect_left(range(1, most), True, key=lambda sequences: not self.fits(cells, sequences))

    def card_layers(self, cells: int, sequences: int) -> list[int] | None:
        """Layers for each card, the head included, as `-ts` takes them. None where nothing packs."""
        # The widest margin that packs spreads the spare memory about evenly.
        margin_bytes = max(self.spare_bytes(cells, sequences), 0) / self.memory.cards
        while (counts := self._packed(cells, sequences, margin_bytes)) is None and margin_bytes:
            margin_bytes = min(0.75 * margin_bytes, 64 * GIB) if margin_bytes > 32 * MIB else 0
        return counts

    def _lean_block_bytes(self, cells: int, sequences: int) -> float:
        """A block with its cache and without routed experts."""
        setup = self.setup
        return (setup.weights.layer_bytes + sequences * self.sequence_bytes(cells)) / setup.shape.layers

    def _packed(self, cells: int, sequences: int, margin_bytes: float) -> list[int] | None:
        """Cards hold consecutive whole blocks, so filling them from the head backwards is the best way."""
        memory = self.memory
        lean_bytes = self._lean_block_bytes(cells, sequences)
        full_bytes = lean_bytes + self._block_expert_bytes
        full_left, lean_left = self._expert_blocks, self.blocks - self._expert_blocks
        fixed_bytes = memory.overhead_bytes(cells) / memory.cards + margin_bytes
        head_bytes = self.weight_bytes - self.setup.weights.layer_bytes * self.layer_share
        head_bytes -= self._block_expert_bytes * full_left

        counts = []
        for card_bytes, buffer in zip(memory.card_bytes[::-1], self.buffers[::-1], strict=True):
            room_bytes = card_bytes - fixed_bytes - buffer.at(cells) - head_bytes
            if room_bytes < 0 and room_bytes + margin_bytes * (not head_bytes) < 0:
                return None
            full = count_within(room_bytes, full_bytes, full_left)
            full_left -= full
            lean = 0 if full_left else count_within(room_bytes - full * full_bytes, lean_bytes, lean_left)
            lean_left -= lean
            counts.append(full + lean + (head_bytes > 0))
            head_bytes = 0.0
        return None if full_left or lean_left else counts[::-1]


def count_within(room_bytes: float, each_bytes: float, limit: int) -> int:
    if room_bytes < 0:
        return 0
    return limit if room_bytes >= each_bytes * limit else int(room_bytes / each_bytes)


def _embeds_on_host(setup: Setup) -> bool:
    """Metal maps the whole file, and on a CPU the host is the device, so there nothing is stored twice."""
    if setup.backend == "cpu" or (setup.backend == "metal" and setup.rig.lead.kind == "unified"):
        return False
    return setup.engine.family == "ggml" or setup.engine.kernels == "exllama"
