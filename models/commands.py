"""A command line that starts the engine at the predicted placement."""

import math
import re
import shlex
from collections.abc import Callable

from tokcast.models.answer import Fit
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.budget import visible_bytes
from tokcast.models.memory.layout import Layout
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.workload import DEFAULT_CONTEXT
from tokcast.models.units import GIB, round_up

_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.+-]", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_GGUF_REPOSITORY = re.compile(r"(?:hf\.co/)?(\w[\w.-]*/[\w.-]*gguf[\w.-]*)(?::[\w.-]+)?", re.ASCII | re.I)


def command_line(setup: Setup, fit: Fit) -> str | None:
    """None where nothing fits, or the engine is not started from a shell. May add to the assumptions."""
    build = _BUILDERS.get(setup.engine.name) if setup.engine.known else None
    return " ".join(build(setup, fit)) if build and fit.verdict != "no" else None


def _own_name(setup: Setup) -> str:
    """The caller's name for the model, unless it would read as a flag or names another quant."""
    name, named, stated = setup.request.model or "", setup.quant_in_name, setup.request.quant
    differs = named and stated and named.lower() not in (stated.lower(), setup.weights.quant.name.lower())
    return name if name.isprintable() and not name.startswith("-") and not differs else ""


def _placeholder(setup: Setup) -> str:
    """A name for weights that the user has yet to download."""
    return _UNSAFE_IN_FILE_NAME.sub("_", f"{setup.shape.id}-{setup.weights.quant.name}").lstrip("-")


def _gguf_file(setup: Setup) -> str:
    name = _own_name(setup)
    return shlex.quote(name) if name.lower().endswith(".gguf") else f"{_placeholder(setup)}.gguf"


def _repository(setup: Setup) -> str:
    """A repository holds one quant, so it is named only where that is the one predicted."""
    shape, name = setup.shape, _own_name(setup)
    native = setup.weights.quant.name == shape.native_quant
    if _REPOSITORY.fullmatch(name) and (setup.quant_in_name or native):
        return name
    return shape.hf_id if native and _REPOSITORY.fullmatch(shape.hf_id) else _placeholder(setup)


def _slots(setup: Setup, fit: Fit) -> int:
    """Sequences on one copy of the model."""
    replicas = setup.rig.count if setup.split == "data" else 1
    most = fit.max_batch if setup.engine.family == "serving" else setup.engine.most_sequences * replicas
    return math.ceil(min(setup.work.batch, most) / replicas)


def _cache_flags(setup: Setup) -> list[str]:
    if setup.kv_type == "f16":
        return []
    if "fp8" in setup.kv_type:
        setup.assumptions.append(
            "Few builds have an FP8 cache, so the command asks for q8_0, which is 6% larger."
        )
    k_type, _, v_type = setup.kv_type.replace("fp8", "q8_0").partition("/")
    return [f"-ctk {k_type} -ctv {v_type or k_type}"]


def _card_layers(setup: Setup, fit: Fit) -> list[int] | None:
    """Layers for each card, where the engine's own split would overfill one."""
    if setup.rig.count == 1:
        return None
    layout = Layout(setup, MemoryModel(setup), fit.gpu_layers, fit.cpu_moe_layers)
    cells, slots = layout.memory.cells(setup.work.context), _slots(setup, fit)
    if not layout.whole_layers or layout.default_split_fits(cells, slots):
        return None
    return layout.card_layers(cells, slots)


def _split_flags(setup: Setup, fit: Fit) -> list[str]:
    rig, split = setup.rig, setup.split
    if split == "data":
        setup.assumptions.append(
            f"The command starts one of the {rig.count} copies: give each its own -mg and --port."
        )
    if split == "data" or (setup.request.split == "none" and setup.backend != "cpu"):
        return ["-sm none"]
    flags = [f"-sm {split}"] if split in ("row", "tensor") else []
    if split == "rpc" or (rig.count > 1 and rig.lead.kind == "unified"):
        setup.assumptions.append("Set RPC_SERVERS to the other machines' host:port, separated by commas.")
        flags.append('--rpc "$RPC_SERVERS"')
    if counts := _card_layers(setup, fit):
        flags.append(f"-ts {','.join(map(str, counts))}")
        if rig.mixed:
            setup.assumptions.append(
                "-ts lists the devices as they are named here: the engine's order may differ."
            )
    return flags


def _llama_server(setup: Setup, fit: Fit) -> list[str]:
    name, slots = _own_name(setup), _slots(setup, fit)
    source = f"-m {_gguf_file(setup)}"
    if (
        "/" in name
        and not name.lower().endswith(".gguf")
        and (repository := _GGUF_REPOSITORY.fullmatch(name))
    ):
        source = f"-hf {repository[1]}:{_UNSAFE_IN_FILE_NAME.sub('_', setup.weights.quant.name)}"
    context = round_up(setup.work.context, 256) * slots  # -c is the total over slots
    flash = "on" if setup.flash_attention else "off"
    words = [f"llama-server {source} -c {context} -np {slots} -ngl {fit.gpu_layers} -fa {flash}"]
    if fit.cpu_moe_layers:
        words.append(f"--n-cpu-moe {fit.cpu_moe_layers}")
    words += _cache_flags(setup)
    if setup.ubatch != 512:
        words.append(f"-ub {setup.ubatch} -b {max(setup.ubatch, 2048)}")
    words += _split_flags(setup, fit)
    if setup.request.threads:
        words.append(f"-t {setup.request.threads}")
    return words


def _llamafile(setup: Setup, fit: Fit) -> list[str]:
    slots = _slots(setup, fit)
    context = round_up(setup.work.context, 256) * slots
    words = [f"llamafile --server -m {_gguf_file(setup)} -c {context} -np {slots} -ngl {fit.gpu_layers}"]
    return words + ["-fa"] * setup.flash_attention + _cache_flags(setup)


def _koboldcpp(setup: Setup, fit: Fit) -> list[str]:
    words = [f"koboldcpp --model {_gguf_file(setup)} --contextsize {round_up(setup.work.context, 256)}"]
    words.append(f"--gpulayers {fit.gpu_layers}")
    if fit.cpu_moe_layers:
        words.append(f"--moecpu {fit.cpu_moe_layers}")
    if setup.kv_bytes < 2:
        words.append(f"--quantkv {1 if setup.kv_bytes >= 1 else 2}")  # 1 is q8_0, and 2 is q4_0
    if counts := _card_layers(setup, fit):
        words.append(f"--tensor_split {' '.join(map(str, counts))}")
    return words


def _ollama(setup: Setup, fit: Fit) -> list[str]:
    """Ollama places the layers itself, when it loads a model."""
    words = [f"OLLAMA_CONTEXT_LENGTH={setup.work.context} OLLAMA_NUM_PARALLEL={_slots(setup, fit)}"]
    words.append(f"OLLAMA_FLASH_ATTENTION={int(setup.flash_attention)}")
    if setup.kv_type in ("q8_0", "q4_0"):
        words.append(f"OLLAMA_KV_CACHE_TYPE={setup.kv_type}")
    if setup.request.gpu_layers not in (None, -1):
        setup.assumptions.append(
            f"The command does not force the layers: set num_gpu={fit.gpu_layers} on the model."
        )
    return [*words, "ollama serve"]


def _served_length(setup: Setup, fit: Fit) -> int:
    """An unstated context is only what the workload needs, which is too short to serve with."""
    return setup.request.context or max(setup.work.context, min(DEFAULT_CONTEXT, fit.max_context))


def _past_training(setup: Setup) -> bool:
    return setup.work.context > (setup.trained_context or math.inf)


def _parallel(setup: Setup, tensor: str, pipeline: str, data: str | None) -> list[str]:
    flag = {"tensor": tensor, "data": data}.get(setup.split, pipeline)
    return [f"{flag} {setup.rig.count}"] if flag and setup.rig.count > 1 else []


def _memory_share(setup: Setup, fit: Fit, flag: str) -> list[str]:
    """Only where the engine's default would take another amount than the one predicted."""
    rig = setup.rig
    if setup.backend == "cpu" or not (setup.request.usable_memory_gb or rig.lead.kind == "unified"):
        return []
    total_bytes = min(map(visible_bytes, rig.devices, rig.memory_gb)) * rig.count
    return [f"{flag} {min(max(fit.available_gib * GIB / total_bytes, 0.01), 1):.2f}"]


def _vllm(setup: Setup, fit: Fit) -> list[str]:
    words = ["VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"] * _past_training(setup)
    words.append(f"vllm serve {_repository(setup)} --max-model-len {_served_length(setup, fit)}")
    words += _parallel(setup, "--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size")
    words.append(f"--max-num-seqs {_slots(setup, fit)}")
    if setup.kv_bytes < 2:
        words.append(f"--kv-cache-dtype {'nvfp4' if setup.kv_type == 'fp4' else setup.kv_type}")
    if setup.request.ubatch:
        words.append(f"--max-num-batched-tokens {setup.ubatch}")
    return words + _memory_share(setup, fit, "--gpu-memory-utilization")


def _sglang(setup: Setup, fit: Fit) -> list[str]:
    words = ["SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1"] * _past_training(setup)
    words.append(f"python -m sglang.launch_server --model-path {_repository(setup)}")
    words.append(f"--context-length {_served_length(setup, fit)}")
    words += _parallel(setup, "--tp-size", "--pp-size", "--dp-size")
    words.append(f"--max-running-requests {_slots(setup, fit)}")
    if setup.kv_bytes < 2:
        words.append(f"--kv-cache-dtype {'fp8_e4m3' if setup.kv_bytes >= 1 else 'fp4_e2m1'}")
    if setup.request.ubatch:
        words.append(f"--chunked-prefill-size {setup.ubatch}")
    return words + _memory_share(setup, fit, "--mem-fraction-static")


def _tensorrt(setup: Setup, fit: Fit) -> list[str]:
    words = [f"trtllm-serve {_repository(setup)} --max_seq_len {_served_length(setup, fit)}"]
    words.append(f"--max_batch_size {_slots(setup, fit)}")
    if setup.kv_bytes < 2:
        setup.assumptions.append(
            "The command leaves the cache type to the checkpoint or the engine's options file."
        )
    return words + _parallel(setup, "--tp_size", "--pp_size", None)


def _mlx(setup: Setup, fit: Fit) -> list[str]:
    if setup.kv_bytes >= 2:
        return [f"mlx_lm.server --model {_repository(setup)}"]
    # The generator can quantise the cache, and does so from the start only when told to.
    bits = 8 if setup.kv_bytes >= 1 else 6 if setup.kv_bytes > 0.75 else 4
    return [f"mlx_lm.generate --model {_repository(setup)} --kv-bits {bits} --quantized-kv-start 0"]


_BUILDERS: dict[str, Callable[[Setup, Fit], list[str]]] = {
    "llama.cpp": _llama_server,
    "ik_llama.cpp": _llama_server,
    "llamafile": _llamafile,
    "koboldcpp": _koboldcpp,
    "ollama": _ollama,
    "vllm": _vllm,
    "sglang": _sglang,
    "tensorrt-llm": _tensorrt,
    "mlx": _mlx,
}
