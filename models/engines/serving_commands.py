"""The commands of vLLM, SGLang and TensorRT-LLM."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tokcast.models.catalogue.usable_memory import visible_bytes
from tokcast.models.engines.launch import Launch
from tokcast.models.units import GIB

if TYPE_CHECKING:
    from tokcast.models.resolve.setup import Setup

_SERVED_CONTEXT = 4096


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
    share = launch.fit.available_gib * GIB / (min(map(visible_bytes, rig.devices, rig.memory_gb)) * rig.count)
    return [f"{flag} {min(max(share, 0.01), 1):.2f}"]


def vllm(launch: Launch) -> list[str]:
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


def sglang(launch: Launch) -> list[str]:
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


def tensorrt(launch: Launch) -> list[str]:
    words = [f"trtllm-serve {launch.repository} --max_seq_len {_served_length(launch)}"]
    words.append(f"--max_batch_size {launch.slots}")
    if launch.setup.kv_bytes < 2:
        launch.notes.append(
            "The command leaves the cache type to the checkpoint or the engine's options file."
        )
    return words + _parallel(launch.setup, "--tp_size", "--pp_size", None)
