"""A command line that starts the engine at the predicted placement."""

import math
import re
import shlex

from tokcast.models.answer import Fit
from tokcast.models.setup import Setup
from tokcast.models.units import round_up

_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.+-]", re.ASCII)


def command_line(setup: Setup, fit: Fit) -> str | None:
    """None where nothing fits, or the engine is not started from a shell."""
    build = _BUILDERS.get(setup.engine.name)
    return build(setup, fit) if build and fit.verdict != "no" else None


def _as_named(setup: Setup, pattern: str, otherwise: str) -> str:
    """The caller's own name for the model where the engine can load it by that name."""
    name = setup.request.model or ""
    usable = name.isprintable() and not name.startswith("-") and re.fullmatch(pattern, name)
    return shlex.quote(name) if usable else _UNSAFE_IN_FILE_NAME.sub("_", otherwise).lstrip("-")


def _repository(setup: Setup) -> str:
    shape, quant = setup.shape, setup.weights.quant.name
    if shape.hf_id and quant == shape.native_quant and "/" not in (setup.request.model or ""):
        return shlex.quote(shape.hf_id)
    return _as_named(setup, r"[\w.-]+/[\w.-]+", f"{shape.id}-{quant}")


def _llama_server(setup: Setup, fit: Fit) -> str:
    slots = math.ceil(setup.work.batch)
    file = _as_named(setup, r".+\.gguf", f"{setup.shape.id}-{setup.weights.quant.name}.gguf")
    context = round_up(setup.work.context, 256) * slots  # -c is the total over slots
    flash = "on" if setup.flash_attention else "off"
    words = [f"llama-server -m {file} -c {context} -np {slots} -ngl {fit.gpu_layers} -fa {flash}"]
    if fit.cpu_moe_layers:
        words.append(f"--n-cpu-moe {fit.cpu_moe_layers}")
    if setup.kv_type != "f16":
        k_type, _, v_type = setup.kv_type.replace("fp8", "q8_0").partition("/")
        # A quantised V cache needs flash attention.
        words.append(f"-ctk {k_type} -ctv {v_type or k_type}" if setup.flash_attention else f"-ctk {k_type}")
    if setup.ubatch != 512:
        words.append(f"-ub {setup.ubatch} -b {max(setup.ubatch, 2048)}")
    if setup.split in ("row", "tensor"):
        words.append(f"-sm {setup.split}")
    if setup.request.threads:
        words.append(f"-t {setup.request.threads}")
    return " ".join(words)


def _ollama(setup: Setup, fit: Fit) -> str:
    words = [f"OLLAMA_CONTEXT_LENGTH={setup.work.context} OLLAMA_NUM_PARALLEL={math.ceil(setup.work.batch)}"]
    words.append(f"OLLAMA_FLASH_ATTENTION={int(setup.flash_attention)}")
    if setup.kv_type in ("q8_0", "q4_0"):
        words.append(f"OLLAMA_KV_CACHE_TYPE={setup.kv_type}")
    return " ".join([*words, "ollama serve"])


def _parallel(setup: Setup, flags: tuple[str, str, str]) -> list[str]:
    flag = {"pipeline": flags[1], "layer": flags[1], "data": flags[2]}.get(setup.split, flags[0])
    return [f"{flag} {setup.rig.count}"] if setup.rig.count > 1 else []


def _vllm(setup: Setup, fit: Fit) -> str:
    words = [f"vllm serve {_repository(setup)} --max-model-len {setup.work.context}"]
    words += _parallel(setup, ("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size"))
    if setup.work.batch > 1:
        words.append(f"--max-num-seqs {min(math.ceil(setup.work.batch), fit.max_batch)}")
    if setup.kv_bytes < 2:
        words.append("--kv-cache-dtype fp8")
    if setup.request.usable_memory_gb or setup.rig.lead.kind == "unified":
        words.append(f"--gpu-memory-utilization {min(fit.available_gib / sum(setup.rig.memory_gb), 1):.2f}")
    if setup.request.ubatch:
        words.append(f"--max-num-batched-tokens {setup.ubatch}")
    return " ".join(words)


def _sglang(setup: Setup, fit: Fit) -> str:
    words = [f"python -m sglang.launch_server --model-path {_repository(setup)}"]
    words += [
        f"--context-length {setup.work.context}",
        *_parallel(setup, ("--tp-size", "--pp-size", "--dp-size")),
    ]
    if setup.kv_bytes < 2:
        words.append("--kv-cache-dtype fp8_e4m3")
    return " ".join(words)


def _tensorrt(setup: Setup, fit: Fit) -> str:
    words = [f"trtllm-serve {_repository(setup)} --max_seq_len {setup.work.context}"]
    return " ".join(
        words + (_parallel(setup, ("--tp_size", "--pp_size", "")) if setup.split != "data" else [])
    )


def _mlx(setup: Setup, fit: Fit) -> str:
    return f"mlx_lm.server --model {_repository(setup)}"


_BUILDERS = {
    "llama.cpp": _llama_server,
    "ik_llama.cpp": _llama_server,
    "ollama": _ollama,
    "vllm": _vllm,
    "sglang": _sglang,
    "tensorrt-llm": _tensorrt,
    "mlx": _mlx,
}
