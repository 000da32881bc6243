"""vLLM and its like: they take a share of each device, page their cache and batch continuously."""

from __future__ import annotations

import datetime
import math
from typing import TYPE_CHECKING, Any

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.engines import serving_commands
from tokcast.models.engines.family import Budget, Engine, Family, Program
from tokcast.models.engines.releases import Releases
from tokcast.models.errors import InputError
from tokcast.models.units import GIB, MIB, round_up

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

_GRAPH_BYTES = 512 * MIB  # CUDA graphs, and allocations outside torch

_UTILIZATION, _OLD_VLLM_UTILIZATION = 0.92, 0.90
_OLD_VLLM_UNTIL = datetime.date(2026, 1, 1)  # logs of 0.12 still show 0.90
_VLLM_EXTENSIBLE_SINCE = datetime.date(2026, 12, 1)  # first seen in 0.35


class Serving(Family):
    name = regime = "serving"
    cache_types = ("f16", "bf16", "fp8", "fp4")
    smallest_cache_type = "fp8"
    paged = interleaves = one_cache_type = True
    block_tokens = 16

    def runs_on(self, setup: Setup, device: Device) -> bool:
        return super().runs_on(setup, device) and device.vendor != "Apple" and device.has_matrix_units

    def split(
        self, engine: Engine, stated: str | None, shape: ModelShape, count: int, notes: list[str]
    ) -> str:
        split = stated or engine.default_split
        if split == "row":
            notes.append(f"{engine.name} has no row split: tensor parallelism is its nearest.")
            split = "tensor"
        kv_heads = max(shape.kv_heads, 1)
        uneven_kv = not shape.mla_kv_rank and kv_heads % count and count % kv_heads
        if split != "tensor" or not (shape.heads and (shape.heads % count or uneven_kv)):
            return split
        reason = f"{shape.heads} attention heads and {kv_heads} KV heads do not divide among {count} devices"
        if stated:
            raise InputError("split", f"Tensor parallelism cannot work here: {reason}.", ["pipeline"])
        notes.append(f"Pipeline parallelism is used instead of tensor parallelism, because {reason}.")
        return "pipeline"

    def usual_ubatch(self, engine: Engine, rig: Rig) -> int:
        """vLLM's server takes 8,192 tokens per step on devices of 70 GB or more, and 2,048 on the others."""
        return 2048 if rig.memory_gb[0] < 70 else engine.ubatch

    def budget(
        self, rig: Rig, backend: str, usable_bytes: list[float], is_stated: bool, date: datetime.date | None
    ) -> Budget:
        card_bytes, reserve_bytes = min(usable_bytes), 0.0  # every rank gets an equal part
        if not is_stated:
            card_bytes, reserve_bytes = self._default_take(rig, backend, card_bytes, date)
        return Budget((card_bytes,) * rig.count, _GRAPH_BYTES, reserve_bytes)

    def _default_take(
        self, rig: Rig, backend: str, usable_bytes: float, date: datetime.date | None
    ) -> tuple[float, float]:
        """What it takes of the smallest card, and the least that it leaves free of that."""
        return min(usable_bytes, _UTILIZATION * _least_visible_bytes(rig)), 0.0

    def cache_copies(self, setup: Setup) -> float:
        shape, count = setup.shape, setup.rig.count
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


class _Vllm(Serving):
    def _default_take(
        self, rig: Rig, backend: str, usable_bytes: float, date: datetime.date | None
    ) -> tuple[float, float]:
        if date and date < _OLD_VLLM_UNTIL:
            return min(usable_bytes, _OLD_VLLM_UTILIZATION * _least_visible_bytes(rig)), 0.0
        extensible = (date is None or date >= _VLLM_EXTENSIBLE_SINCE) and backend in ("cuda", "rocm")
        if not (extensible and rig.lead.kind == "discrete"):
            return super()._default_take(rig, backend, usable_bytes, date)
        free_bytes = max(usable_bytes - self.driver_bytes(backend), usable_bytes / 2)
        return free_bytes, (3 if backend == "rocm" else 1) * GIB

    def paging(self, shape: ModelShape, cell_bytes: float) -> tuple[int, float]:
        full, window, block_tokens = shape.full_attn_layers, shape.swa_layers, self.block_tokens
        if full and shape.state_bytes and cell_bytes:  # an attention page must hold one layer's state
            page_tokens = shape.state_bytes / shape.recurrent_layers / (cell_bytes / full)
            block_tokens = round_up(math.ceil(page_tokens), block_tokens)
        # Layers are paged in groups of equal size, and the last group is padded.
        return block_tokens, round_up(window, full) / window if window > full > 0 else 1.0


def _least_visible_bytes(rig: Rig) -> float:
    return min(map(visible_bytes, rig.devices, rig.memory_gb))


def _engine(name: str, program: Program, **own: Any) -> Engine:
    return Engine(name, "serving", name, None, 8192, "tensor", program=program, **own)


_VLLM_RELEASES = Releases(
    "2=2023-10-01 4=2024-04-15 6=2024-10-15 8=2025-04-01 9=2025-06-10 11=2025-10-20 12=2025-12-03 "
    "17=2026-03-11 20=2026-04-29 26=2026-07-25 35=2026-12-10"
)
_SGLANG_RELEASES = Releases("2=2024-08-01 4=2025-04-30 5=2025-12-01")
_TENSORRT_RELEASES = Releases("9=2024-04-15 15=2024-12-01 21=2025-08-01")

ENGINES = (
    _engine("vllm", Program(command=serving_commands.vllm, releases=_VLLM_RELEASES), own_rules=_Vllm()),
    _engine("sglang", Program(command=serving_commands.sglang, releases=_SGLANG_RELEASES)),
    _engine(
        "tensorrt-llm",
        Program("tensorrt|trt", serving_commands.tensorrt, _TENSORRT_RELEASES, vendors=("NVIDIA",)),
    ),
    _engine("tgis", Program(), trims_window=False),
)
