"""vLLM and its like: they take a share of each device, page their cache and batch continuously."""

from __future__ import annotations

import datetime
import math
from typing import TYPE_CHECKING, Any

from tokcast.models.catalogue import Device, ModelShape
from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.engines.family import Budget, Engine, Family, Program
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.releases import Releases
from tokcast.models.errors import InputError
from tokcast.models.units import GIB, MIB, round_up

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

_GRAPH_BYTES = 512 * MIB  # CUDA graphs, and allocations outside torch
_SERVED_CONTEXT = 4096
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


def _served_length(launch: Launch) -> int:
    """An unstated context is only what the workload needs, which is too short to serve with."""
    setup = launch.setup
    return setup.overrides.context or max(setup.work.context, min(_SERVED_CONTEXT, launch.fit.max_context))


def _past_training(setup: Setup) -> bool:
    return setup.work.context > (setup.trained_context or math.inf)


def _parallel(setup: Setup, tensor: str, pipeline: str, data: str | None) -> list[str]:
    flag = {"tensor": tensor, "data": data}.get(setup.split, pipeline)
    return [f"{flag} {setup.rig.count}"] if flag and setup.rig.count > 1 else []


def _memory_share(launch: Launch, flag: str) -> list[str]:
    """Only where the engine's default would take another amount than the one predicted."""
    setup, rig = launch.setup, launch.setup.rig
    if setup.backend == "cpu" or not (setup.overrides.usable_memory_gb or rig.lead.kind == "unified"):
        return []
    share = launch.fit.available_gib * GIB / (_least_visible_bytes(rig) * rig.count)
    return [f"{flag} {min(max(share, 0.01), 1):.2f}"]


def _vllm(launch: Launch) -> list[str]:
    setup = launch.setup
    words = ["VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"] * _past_training(setup)
    words.append(f"vllm serve {launch.repository} --max-model-len {_served_length(launch)}")
    words += _parallel(setup, "--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size")
    words.append(f"--max-num-seqs {launch.slots}")
    if setup.kv_bytes < 2:
        words.append(f"--kv-cache-dtype {'nvfp4' if setup.kv_type == 'fp4' else setup.kv_type}")
    if setup.overrides.ubatch:
        words.append(f"--max-num-batched-tokens {setup.ubatch}")
    return words + _memory_share(launch, "--gpu-memory-utilization")


def _sglang(launch: Launch) -> list[str]:
    setup = launch.setup
    words = ["SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1"] * _past_training(setup)
    words.append(f"python -m sglang.launch_server --model-path {launch.repository}")
    words.append(f"--context-length {_served_length(launch)}")
    words += _parallel(setup, "--tp-size", "--pp-size", "--dp-size")
    words.append(f"--max-running-requests {launch.slots}")
    if setup.kv_bytes < 2:
        words.append(f"--kv-cache-dtype {'fp8_e4m3' if setup.kv_bytes >= 1 else 'fp4_e2m1'}")
    if setup.overrides.ubatch:
        words.append(f"--chunked-prefill-size {setup.ubatch}")
    return words + _memory_share(launch, "--mem-fraction-static")


def _tensorrt(launch: Launch) -> list[str]:
    words = [f"trtllm-serve {launch.repository} --max_seq_len {_served_length(launch)}"]
    words.append(f"--max_batch_size {launch.slots}")
    if launch.setup.kv_bytes < 2:
        launch.notes.append(
            "The command leaves the cache type to the checkpoint or the engine's options file."
        )
    return words + _parallel(launch.setup, "--tp_size", "--pp_size", None)


def _engine(name: str, program: Program, **own: Any) -> Engine:
    return Engine(name, "serving", name, None, 8192, "tensor", program=program, **own)


_VLLM_RELEASES = Releases(
    "2=2023-10-01 4=2024-04-15 6=2024-10-15 8=2025-04-01 9=2025-06-10 11=2025-10-20 12=2025-12-03 "
    "17=2026-03-11 20=2026-04-29 26=2026-07-25 35=2026-12-10"
)
_SGLANG_RELEASES = Releases("2=2024-08-01 4=2025-04-30 5=2025-12-01")
_TENSORRT_RELEASES = Releases("9=2024-04-15 15=2024-12-01 21=2025-08-01")

ENGINES = (
    _engine("vllm", Program(command=_vllm, releases=_VLLM_RELEASES), own_rules=_Vllm()),
    _engine("sglang", Program(command=_sglang, releases=_SGLANG_RELEASES)),
    _engine("tensorrt-llm", Program("tensorrt|trt", _tensorrt, _TENSORRT_RELEASES, vendors=("NVIDIA",))),
    _engine("tgis", Program(), trims_window=False),
)
