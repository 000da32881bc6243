"""vLLM and its like: they take a share of each device, page their cache and batch continuously."""

from __future__ import annotations

import datetime
import math
from typing import TYPE_CHECKING, Any

from tokcast.models.catalogue import ModelShape, Quant
from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.engines import serving_commands
from tokcast.models.engines.family import Budget, Engine, Family, Program, Settings
from tokcast.models.engines.releases import Releases
from tokcast.models.engines.shares import least_visible_bytes
from tokcast.models.engines.support import Support, capability, format_of
from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.units import GIB, MIB, round_up

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

_OVERHEAD_BYTES = 512 * MIB  # CUDA graphs, and allocations outside torch

STAGED_SPLITS = ("pipeline", "layer", "rpc")

_UTILIZATION, _OLD_VLLM_UTILIZATION = 0.92, 0.90
_OLD_VLLM_UNTIL = datetime.date(2026, 4, 27)  # the package of 0.19.1 has 0.90, and that of 0.20 has 0.92
# 0.14 to 0.16, whose `get_kv_cache_configs` checks the least memory of any worker against every layer.
_MISCOUNTS_SINCE, _MISCOUNTS_UNTIL = datetime.date(2026, 1, 10), datetime.date(2026, 3, 6)
_GGUF_PLUGIN_SINCE = datetime.date(2026, 7, 1)  # after 0.23, and by 0.26
_NO_BITSANDBYTES_SINCE = datetime.date(2026, 8, 15)  # after 0.26, and by 0.28
_VLLM_EXTENSIBLE_SINCE = datetime.date(2026, 12, 1)  # first seen in 0.35
# When each exception to a large card's step of 8,192 tokens came.
_A100_STEP_SINCE = datetime.date(2025, 5, 15)  # about 0.9, from memory; 0.11 has it
_LARGE_STEP_SINCE = datetime.date(2026, 9, 1)  # after 0.26, and by 0.30
_GB10_STEP_SINCE = datetime.date(2026, 11, 1)  # after 0.30, and by 0.35


def divides_heads(shape: ModelShape, count: int) -> bool:
    """Whether tensor parallelism can share a layer among this many devices."""
    kv_heads = max(shape.kv_heads, 1)
    uneven_kv = not shape.mla_kv_rank and kv_heads % count and count % kv_heads
    return not (shape.heads and (shape.heads % count or uneven_kv))


class Serving(Family):
    name = regime = "serving"
    cache_types = ("f16", "bf16", "fp8", "fp4")
    smallest_cache_type = eight_bit_cache_type = "fp8"
    most_ubatch = 16_384
    paged = interleaves = one_cache_type = needs_bf16 = True
    block_tokens = 16
    graph_bytes = 0.75 * _OVERHEAD_BYTES  # assumed
    past_training = (
        "starts only if told to allow that, and its answers fall apart unless the positions are rescaled"
    )

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("mtp", "draft", "eagle", "ngram")

    def split(
        self, engine: Engine, stated: str | None, shape: ModelShape, count: int, notes: list[str]
    ) -> str:
        split = stated or engine.default_split
        if split == "row":
            notes.append(f"{engine.title} has no row split: tensor parallelism is its nearest.")
            split = "tensor"
        if split != "tensor" or divides_heads(shape, count):
            return split
        kv_heads = max(shape.kv_heads, 1)
        reason = f"{shape.heads} attention heads and {kv_heads} KV heads do not divide among {count} devices"
        if stated:
            raise InputError("split", f"Tensor parallelism cannot work here: {reason}.", ["pipeline"])
        notes.append(f"Pipeline parallelism is used instead of tensor parallelism, because {reason}.")
        return "pipeline"

    def other_splits(self, setup: Setup) -> tuple[str, ...]:
        return ("pipeline", "data") if setup.work.batch > 1 and setup.nodes == 1 else ("pipeline",)

    def usual_ubatch(self, engine: Engine, rig: Rig, date: datetime.date | None) -> int:
        return 2048 if rig.memory_gb[0] < 70 else engine.ubatch

    def budget(
        self, rig: Rig, backend: str, usable_bytes: list[float], is_stated: bool, date: datetime.date | None
    ) -> Budget:
        if is_stated:
            return Budget(tuple(usable_bytes), _OVERHEAD_BYTES, 0.0)
        cards = zip(usable_bytes, map(visible_bytes, rig.devices, rig.memory_gb), strict=True)
        taken_bytes, reserves_bytes = zip(
            *[self._default_take(rig, backend, *card, date) for card in cards], strict=True
        )
        return Budget(taken_bytes, _OVERHEAD_BYTES, reserves_bytes[0])

    def _default_take(
        self, rig: Rig, backend: str, usable_bytes: float, total_bytes: float, date: datetime.date | None
    ) -> tuple[float, float]:
        """What it takes of one card, and the least that it leaves free of that."""
        return min(usable_bytes, _UTILIZATION * total_bytes), 0.0

    def cache_copies(self, setup: Setup) -> float:
        shape, count = setup.shape, setup.shards
        if setup.split != "tensor":
            return 1.0
        return float(count) if shape.mla_kv_rank else max(1.0, count / max(shape.kv_heads, 1))

    def matrix_rates(self, setup: Setup, rated: float, vector: float) -> tuple[float, float]:
        lead, weights = setup.rig.lead, setup.weights
        geforce = lead.vendor == "NVIDIA" and lead.segment in ("consumer", "laptop")
        half = rated / 2 if geforce else rated  # GeForce cards accumulate in 32 bits at half rate
        if weights.kind in ("fp4", "mxfp4") and lead.fp4:
            return 4 * rated, half
        eight_bit = weights.kind == "w8a8" and (lead.fp8 or weights.quant.name == "W8A8")
        return 2 * half if eight_bit else half, half


class _Tgis(Serving):
    needs_bf16 = False  # its published runs on a T4 are labelled BF16


class _Vllm(Serving):
    uneven_stages = True  # with VLLM_PP_LAYER_PARTITION
    always_loads_projector = False  # --language-model-only
    loads_assistant = True

    def draft_methods(self, split: str) -> tuple[str, ...]:
        """Few architectures can pass the hidden states that EAGLE-3 and DFlash read along a pipeline."""
        return ("mtp", "draft", "ngram") + ("eagle", "dflash") * (split not in STAGED_SPLITS)

    def format_doubt(self, engine: Engine, quant: Quant, date: datetime.date | None) -> str:
        date = date or datetime.date.max
        if quant.family == "gguf" and date >= _GGUF_PLUGIN_SINCE:
            return "vLLM reads GGUF files only with the vllm-gguf-plugin package, and may not load this one."
        if format_of(quant) == "bnb" and date >= _NO_BITSANDBYTES_SINCE:
            return "vLLM's own package no longer loads bitsandbytes weights. Version 0.26 does."
        return super().format_doubt(engine, quant, date)

    def miscounts_stages(self, date: datetime.date | None) -> bool:
        return date is not None and _MISCOUNTS_SINCE <= date < _MISCOUNTS_UNTIL

    def usual_ubatch(self, engine: Engine, rig: Rig, date: datetime.date | None) -> int:
        """The server's default, from `get_batch_defaults` in engine/arg_utils.py."""
        lead, total_gib = rig.lead, least_visible_bytes(rig) / GIB
        date = date or datetime.date.max
        is_a100 = "a100" in lead.id and date >= _A100_STEP_SINCE
        is_gb10 = lead.kind == "unified" and "GB20x" in lead.architecture and date >= _GB10_STEP_SINCE
        if math.isinf(total_gib) or lead.kind == "cpu" or total_gib < 70 or is_a100 or is_gb10:
            return 2048
        return 16_384 if total_gib >= 160 and date >= _LARGE_STEP_SINCE else 8192

    def own_defaults(self, request: Request, rig: Rig, context: int, longest: int | None) -> list[str]:
        if request.engine_version or request.as_of or 7.0 not in map(capability, rig.devices):
            return []
        return ["vLLM's current package is built with CUDA 13, which leaves out Volta: use a CUDA 12 build."]

    def _default_take(
        self, rig: Rig, backend: str, usable_bytes: float, total_bytes: float, date: datetime.date | None
    ) -> tuple[float, float]:
        if date and date < _OLD_VLLM_UNTIL:
            return min(usable_bytes, _OLD_VLLM_UTILIZATION * total_bytes), 0.0
        extensible = (date is None or date >= _VLLM_EXTENSIBLE_SINCE) and backend in ("cuda", "rocm")
        if not (extensible and rig.lead.kind == "discrete"):
            return super()._default_take(rig, backend, usable_bytes, total_bytes, date)
        free_bytes = max(usable_bytes - self.driver_bytes(backend), usable_bytes / 2)
        return free_bytes, (3 if backend == "rocm" else 1) * GIB

    def paging(self, shape: ModelShape, cell_bytes: float) -> tuple[int, float]:
        full, window, block_tokens = shape.full_attn_layers, shape.swa_layers, self.block_tokens
        if full and shape.state_bytes and cell_bytes:  # an attention page must hold one layer's state
            page_tokens = shape.state_bytes / shape.recurrent_layers / (cell_bytes / full)
            block_tokens = round_up(math.ceil(page_tokens), block_tokens)
        # Layers are paged in groups of equal size, and the last group is padded.
        return block_tokens, round_up(window, full) / window if window > full > 0 else 1.0


def serving_engine(
    name: str, program: Program, support: Support, rules: Serving | None, **own: Any
) -> Engine:
    return Engine(
        name, "serving", name, None, 8192, "tensor", program=program, own_rules=rules, support=support, **own
    )


# vLLM's, from its quantisation methods and platforms in 0.35. The architectures are from memory.
SERVING_SUPPORT = Support(
    vendors=("NVIDIA", "AMD", "Intel"),
    backends=("cuda", "rocm", "sycl", "cpu"),
    least_capability=7.0,
    lacks=("GCN", "RDNA 1", "RDNA 2", "Generation", "Xe-LPG"),
    in_wsl=True,
    unread=("mlx", "exl", "exl3", "mq"),
    format_capability=(("awq", 7.5), ("int", 7.5), ("fp8", 7.5), ("nvfp4", 7.5), ("mxfp4", 8.0)),
)
_VLLM_SUPPORT = SERVING_SUPPORT._replace(bf16_families=("gemma2", "gemma3"))
# From memory, and not verified.
_TENSORRT_SUPPORT = SERVING_SUPPORT._replace(
    vendors=("NVIDIA",),
    backends=("cuda",),
    least_capability=8.0,
    unread=(*SERVING_SUPPORT.unread, "gguf", "bnb"),
    format_capability=(("fp8", 8.9), ("mxfp4", 9.0), ("nvfp4", 9.0)),
)

# These dates are approximate: most are those of a version's first run in the corpus.
_VLLM_RELEASES = Releases(
    "0.2=2023-10-01 0.4=2024-04-15 0.6=2024-10-15 0.8=2025-04-01 0.9=2025-06-10 0.11=2025-10-20 "
    "0.12=2025-12-03 0.17=2026-03-11 0.20=2026-04-29 0.26=2026-07-25 0.30=2026-09-22 0.35=2026-12-10"
)
_TENSORRT_RELEASES = Releases("0.9=2024-04-15 0.15=2024-12-01 0.21=2025-08-01")
# vllm-mlx, vllm-metal and vllm-gfx906 are other projects, for machines that vLLM lacks.
_VLLM = Program(
    "vllm(?!mlx|metal|gfx)",
    serving_commands.vllm,
    _VLLM_RELEASES,
    title="vLLM",
    settings=Settings(
        kv_type="--kv-cache-dtype",
        ubatch="--max-num-batched-tokens",
        split="--data-parallel-size or --pipeline-parallel-size",
        speculative_method="--speculative-config",
        eager="--enforce-eager",
    ),
)
_TENSORRT = Program(
    "tensorrt|trt",
    serving_commands.tensorrt,
    _TENSORRT_RELEASES,
    title="TensorRT-LLM",
    settings=Settings(kv_type="kv_cache_config", ubatch="--max_num_tokens", eager="cuda_graph_config"),
)

ENGINES = (
    serving_engine("vllm", _VLLM, _VLLM_SUPPORT, _Vllm(), uses_graphs=True),
    serving_engine("tensorrt-llm", _TENSORRT, _TENSORRT_SUPPORT, None, uses_graphs=True),
    serving_engine("tgis", Program(title="TGIS"), SERVING_SUPPORT, _Tgis(), trims_window=False),
)
