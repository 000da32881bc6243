"""The commands of llama.cpp and the engines built on it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tokcast.models.engines.launch import Launch, file_safe
from tokcast.models.units import round_up

if TYPE_CHECKING:
    pass

_GGUF_REPOSITORY = re.compile(r"(?:hf\.co/)?(\w[\w.-]*/[\w.-]*gguf[\w.-]*)(?::[\w.-]+)?", re.ASCII | re.I)


def _cache_flags(launch: Launch) -> list[str]:
    kv_type = launch.setup.kv_type
    if kv_type == "f16":
        return []
    if "fp8" in kv_type:
        launch.notes.append("Few builds have an FP8 cache, so the command asks for q8_0, which is 6% larger.")
    k_type, _, v_type = kv_type.replace("fp8", "q8_0").partition("/")
    return [f"-ctk {k_type} -ctv {v_type or k_type}"]


def _split_flags(launch: Launch) -> list[str]:
    setup, _, _, card_layers, notes = launch
    rig, split = setup.rig, setup.split
    if split == "data":
        notes.append(f"The command starts one of the {rig.count} copies: give each its own -mg and --port.")
    if split == "data" or (setup.overrides.split == "none" and setup.backend != "cpu"):
        return ["-sm none"]
    flags = [f"-sm {split}"] if split in ("row", "tensor") else []
    if split == "rpc" or (rig.count > 1 and rig.lead.kind == "unified"):
        notes.append("Set RPC_SERVERS to the other machines' host:port, separated by commas.")
        flags.append('--rpc "$RPC_SERVERS"')
    if card_layers:
        flags.append(f"-ts {','.join(map(str, card_layers))}")
        if rig.mixed:
            notes.append("-ts lists the devices as they are named here: the engine's order may differ.")
    return flags


def _slot_flags(launch: Launch) -> str:
    context = round_up(launch.setup.work.context, 256) * launch.slots  # -c is the total over slots
    return f"-c {context} -np {launch.slots} -ngl {launch.fit.gpu_layers}"


def llama_server(launch: Launch) -> list[str]:
    setup, name = launch.setup, launch.own_name
    if "/" in name and not name.lower().endswith(".gguf") and (found := _GGUF_REPOSITORY.fullmatch(name)):
        source = f"-hf {found[1]}:{file_safe(setup.weights.quant.name)}"
    else:
        source = f"-m {launch.gguf_file}"
    words = [f"llama-server {source} {_slot_flags(launch)} -fa {'on' if setup.flash_attention else 'off'}"]
    if launch.fit.cpu_moe_layers:
        words.append(f"--n-cpu-moe {launch.fit.cpu_moe_layers}")
    words += _cache_flags(launch)
    if setup.ubatch != 512:
        words.append(f"-ub {setup.ubatch} -b {max(setup.ubatch, 2048)}")
    words += _split_flags(launch)
    if setup.overrides.threads:
        words.append(f"-t {setup.overrides.threads}")
    return words


def ik_llama(launch: Launch) -> list[str]:
    return llama_server(launch)


def llamafile(launch: Launch) -> list[str]:
    words = [f"llamafile --server -m {launch.gguf_file} {_slot_flags(launch)}"]
    return words + ["-fa"] * launch.setup.flash_attention + _cache_flags(launch)


def koboldcpp(launch: Launch) -> list[str]:
    setup, fit = launch.setup, launch.fit
    words = [f"koboldcpp --model {launch.gguf_file} --contextsize {round_up(setup.work.context, 256)}"]
    words.append(f"--gpulayers {fit.gpu_layers}")
    if fit.cpu_moe_layers:
        words.append(f"--moecpu {fit.cpu_moe_layers}")
    if setup.kv_bytes < 2:
        words.append(f"--quantkv {1 if setup.kv_bytes >= 1 else 2}")  # 1 is q8_0, and 2 is q4_0
    if launch.card_layers:
        words.append(f"--tensor_split {' '.join(map(str, launch.card_layers))}")
    return words


def ollama(launch: Launch) -> list[str]:
    """Ollama places the layers itself, when it loads a model."""
    setup, fit, slots, _, notes = launch
    words = [f"OLLAMA_CONTEXT_LENGTH={setup.work.context} OLLAMA_NUM_PARALLEL={slots}"]
    words.append(f"OLLAMA_FLASH_ATTENTION={int(setup.flash_attention)}")
    if setup.kv_type in ("q8_0", "q4_0"):
        words.append(f"OLLAMA_KV_CACHE_TYPE={setup.kv_type}")
    if setup.overrides.gpu_layers not in (None, -1):
        notes.append(f"The command does not force the layers: set num_gpu={fit.gpu_layers} on the model.")
    return [*words, "ollama serve"]
