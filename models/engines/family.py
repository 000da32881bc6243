"""What the pipeline asks of an engine. A family overrides the rules in which it differs."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from tokcast.models.catalogue import Device, ModelShape, Quant
from tokcast.models.engines.releases import Releases
from tokcast.models.engines.shares import least_visible_bytes
from tokcast.models.engines.support import Support
from tokcast.models.request import MAX_BATCH, Request
from tokcast.models.units import MIB

if TYPE_CHECKING:
    from tokcast.models.engines.launch import Launch
    from tokcast.models.resolve.drafters import Draft
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

FAMILIES: dict[str, Family] = {}

_DRIVER_BYTES = {"cuda": 457 * MIB, "rocm": 457 * MIB, "metal": 0, "cpu": 0}  # Ollama's reserve for a GPU
_OTHER_DRIVER_BYTES = 256 * MIB
_LOGIT_COPIES = 5  # f32 copies of a sequence's logits that a sampler holds
_VERIFIED_LOGIT_COPIES = 2  # for each drafted token: its logits, and their probabilities


class Settings(NamedTuple):
    """Its own names for the request fields that tuning may set. It lacks those that are empty."""

    kv_type: str = ""
    flash_attention: str = ""
    ubatch: str = ""
    gpu_layers: str = ""
    cpu_moe_layers: str = ""
    split: str = ""
    backend: str = ""
    speculative_method: str = ""
    eager: str = ""


class Program(NamedTuple):
    """What goes with an engine's name, whichever family's kernels it runs."""

    spelling: str = ""  # matches the start of a name without its punctuation; default: the name itself
    command: Callable[[Launch], list[str]] | None = None
    releases: Releases | None = None
    cache_types: tuple[str, ...] = ()  # default: the family's
    one_cache_type: bool = False  # for K and V
    runs_mlx: bool = False  # it hands MLX quants to MLX
    loads_on_demand: bool = False  # so a first token's time may include loading the model
    title: str = ""  # as its makers write it; default: the name
    moves_cache: bool = True  # where it offloads, a setting keeps the whole cache on the host
    settings: Settings = Settings()
    raises_ubatch: bool = False  # by itself, for a long context, where memory allows


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    family: str
    kernels: str  # engines with the same kernels share fitted efficiencies
    default_quant: str | None  # None: the checkpoint's own
    ubatch: int
    default_split: str = "layer"
    trims_window: bool = True  # sliding-window layers keep only their window
    known: bool = True
    moves_experts: bool = True  # can leave a layer's routed experts on the host, as `--n-cpu-moe` does
    most_sequences: int = MAX_BATCH
    program: Program = field(default=Program(), repr=False)
    own_rules: Family | None = field(default=None, repr=False)  # where it departs from its family
    support: Support = field(default=Support(), repr=False)
    uses_graphs: bool = False  # by default, with a switch that `eager` stands for

    @cached_property
    def rules(self) -> Family:
        return self.own_rules or FAMILIES[self.family]

    @property
    def title(self) -> str:
        return self.program.title or self.name


class Budget(NamedTuple):
    """What one copy of the model may use. Under data parallelism that is one device."""

    card_bytes: tuple[float, ...]
    overhead_bytes: float  # on each card
    least_reserve_bytes: float  # vLLM's extensible cache leaves this free on each card, or more


class Buffer(NamedTuple):
    """One card's compute buffer. It is reused between layers, so it is a peak and not a sum."""

    floor_bytes: float  # the logits, or one feed-forward block
    base_bytes: float
    cell_bytes: float  # attention's masks and scores grow with the context

    def at(self, cells: int) -> float:
        floor_bytes, base_bytes, cell_bytes = self
        attention_bytes = base_bytes + cell_bytes * cells
        return attention_bytes if attention_bytes > floor_bytes else floor_bytes


class DraftMemory(NamedTuple):
    """What speculation takes besides the drafter's weights."""

    cell_bytes: float = 0.0  # the drafter's cache
    sequence_bytes: float = 0.0  # states to roll back to, and the drafted tokens' logits
    buffer_bytes: float = 0.0  # of a drafter that computes in a context of its own
    buffer_cell_bytes: float = 0.0


def sampler_bytes(setup: Setup) -> float:
    """What sampling one sequence takes on one card."""
    return 4.0 * _LOGIT_COPIES * setup.shape.vocab


class Family:
    """The defaults are for an engine that computes in 16 bits, keeps the whole model on its devices and
    grows its cache on demand. A subclass with a new `name` is a new family."""

    name: str
    regime = "other"  # whose calibrated errors its intervals use: local, serving or other

    quant_family = "serving"  # what a bare bit width means: gguf, mlx or serving
    usual_quants: tuple[str, ...] = ("BF16", "FP8", "AWQ-4bit")  # for the buying guide, best first
    quant_ladder: tuple[str, ...] = ("AWQ-4bit", "FP8", "BF16")  # for the checker, smallest first
    cache_types: tuple[str, ...] = ()  # empty: any
    smallest_cache_type = "q4_0"
    eight_bit_cache_type = "q8_0"
    most_ubatch = 4096  # that tuning tries: hardly any measured run has more
    one_cache_type = False  # for K and V

    paged = False  # sequences share a pool of cache pages, and queue when it is full
    interleaves = False  # continuous batching: other requests' prompts share the decode steps
    preallocates = False  # every sequence's whole context is allocated when the model loads
    offloads = False  # layers can run from host memory
    uploads_for_prompt = False  # a card that holds no layer still multiplies long prompts
    embeds_on_host = False
    improves_with_time = True  # whether its speed follows the date of the build
    block_tokens = 256  # the cache grows by this many
    needs_bf16 = False  # a card without the type computes a BF16 checkpoint in F16
    uneven_stages = False  # a pipeline can give a larger card more layers
    offload_margin = True  # it leaves memory free only when it has to offload
    falls_back_to_cpu = False  # by itself, where a card has no room for a layer
    cuts_context = False  # to the trained length, before it allocates the cache
    always_loads_projector = True  # a vision tower is part of the checkpoint
    draft_quant = "BF16"
    draft_vocab_slack = 0  # the tokens by which a draft model's vocabulary may differ
    usual_draft_tokens: ClassVar[Mapping[str, int]] = {
        "mtp": 2,
        "draft": 4,
        "eagle": 3,
        "dflash": 15,
        "ngram": 8,
    }
    rolls_back_state = True  # it can speculate on a model with recurrent layers
    loads_assistant = False  # MTP layers that come as a model of their own
    graph_bytes = 0.0  # the part of each card's overhead that eager mode frees
    past_training = "goes on past it, and its answers fall apart unless the positions are rescaled"

    def __init_subclass__(cls) -> None:
        FAMILIES.setdefault(cls.name, cls())

    # What it runs, and its defaults. A rule that makes a guess appends it to `notes`.

    def loads(self, quant: Quant) -> bool:
        return quant.family not in ("gguf", "mlx", "exl")

    def format_doubt(self, engine: Engine, quant: Quant, date: datetime.date | None) -> str:
        """Why it may not load a quant that it does not refuse outright."""
        if self.loads(quant):
            return ""
        return f"{quant.name} is not a native format of {engine.title}, which may not load it."

    def is_published(self, quant: Quant) -> bool:
        """Whether a buyer can expect to find a model in this quant for it."""
        return True

    def needs_vulkan(self, device: Device) -> bool:
        return False

    def split(
        self, engine: Engine, stated: str | None, shape: ModelShape, count: int, notes: list[str]
    ) -> str:
        return stated or engine.default_split

    def other_splits(self, setup: Setup) -> tuple[str, ...]:
        """Those that its command can start on these devices, for tuning to try."""
        return ()

    def flash_attention(
        self, stated: bool | None, split: str, date: datetime.date | None, small_cache: bool, notes: list[str]
    ) -> bool:
        return stated is not False

    def cache_types_on(self, backend: str) -> tuple[str, ...]:
        return self.cache_types

    def cache_pair(self, k: str, v: str, shape: ModelShape, flash: bool, notes: list[str]) -> tuple[str, str]:
        """The types of K and V that its kernels can run."""
        return k, v

    def usual_ubatch(self, engine: Engine, rig: Rig, date: datetime.date | None) -> int:
        return engine.ubatch

    def draft_methods(self, split: str) -> tuple[str, ...]:
        """Its ways to speculate, as `Draft.method` names them."""
        return ("draft", "ngram")

    def own_defaults(self, request: Request, rig: Rig, context: int, longest: int | None) -> list[str]:
        """Notes on where the engine, left to itself, would not use the predicted `context` or `ubatch`."""
        return []

    # Memory. docs/memory.md has the sources.

    def trims_window(self, date: datetime.date | None) -> bool:
        return True

    def budget(
        self, rig: Rig, backend: str, usable_bytes: list[float], is_stated: bool, date: datetime.date | None
    ) -> Budget:
        """Its part of each device's `usable_bytes`. A limit that the caller stated is not reduced."""
        return Budget(tuple(usable_bytes), self.driver_bytes(backend), 0.0)

    def own_limit(self, setup: Setup, budget: Budget, buffer_bytes: float) -> Budget:
        """The part of a default budget that it lets this set-up use."""
        return budget

    def miscounts_stages(self, date: datetime.date | None) -> bool:
        """Whether a pipeline starts only if every stage has room for the cache of all the layers."""
        return False

    def limit_note(self, setup: Setup) -> str:
        """What `own_limit` did, for an answer that hangs on it."""
        return ""

    def free_at_start_bytes(self, setup: Setup) -> float:
        """What the smallest card has free once the driver has its part."""
        total_bytes = least_visible_bytes(setup.rig)
        return max(total_bytes - self.driver_bytes(setup.backend), total_bytes / 2)

    def driver_bytes(self, backend: str) -> float:
        return _DRIVER_BYTES.get(backend, _OTHER_DRIVER_BYTES)

    def cache_copies(self, setup: Setup) -> float:
        """How many times the devices store each cache entry."""
        return 1.0

    def paging(self, shape: ModelShape, cell_bytes: float) -> tuple[int, float]:
        """The tokens in a block of cache, and the factor by which window layers are padded."""
        return self.block_tokens, 1.0

    def buffers(self, setup: Setup, cards: int) -> list[Buffer]:
        shape, shards = setup.shape, setup.shards if setup.split == "tensor" else 1
        activation_bytes = setup.ubatch * 2.0 * (4 * shape.hidden + 3 * shape.widest_ffn / shards)
        return [Buffer(max(activation_bytes, sampler_bytes(setup)), 0.0, 0.0)] * cards

    def draft_memory(self, setup: Setup, draft: Draft) -> DraftMemory:
        """A recurrent state cannot be trimmed like a cache, so it is kept as of each drafted token."""
        logit_bytes = 4.0 * _VERIFIED_LOGIT_COPIES * setup.shape.vocab * setup.shards
        sequence_bytes = draft.state_bytes + draft.tokens * (setup.shape.state_bytes + logit_bytes)
        return DraftMemory(
            draft.kv_elems_per_token * setup.kv_bytes * self.cache_copies(setup), sequence_bytes
        )

    def pipelining_bytes(self, setup: Setup, cells: int) -> float:
        """What it adds over all cards, where memory is spare, to overlap the stages of a layer split."""
        return 0.0

    def scratch_cell_bytes(self, setup: Setup) -> float:
        """What each card needs for a cell of cache, besides the cache and its buffer."""
        return 0.0

    # Speed.

    def matrix_rates(self, setup: Setup, rated: float, vector: float) -> tuple[float, float]:
        """The FLOP/s that its kernels can use at the quant's own precision, and at 16 bits."""
        return rated, rated
