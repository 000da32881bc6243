"""The commands of vLLM, SGLang and TensorRT-LLM."""

from __future__ import annotations

import datetime
import json
import math
from typing import TYPE_CHECKING

from tokcast.models.answer import Caveat
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.shares import cache_fraction, least_visible_bytes, static_fraction, utilization
from tokcast.models.engines.sources import UNQUANTISED
from tokcast.models.engines.support import capability
from tokcast.models.units import GIB, round_up

if TYPE_CHECKING:
    from tokcast.models.resolve.setup import Setup

_SERVED_CONTEXT = 4096
_LOADING_SHARE = 0.9  # of a card, for weights that are being converted
_DTYPES = {"BF16": "bfloat16", "F16": "float16", "F32": "float32"}
_VLLM_QUANTISES_BY_LAYER_SINCE = datetime.date(2026, 5, 1)  # approximate; 0.35 does
_VLLM_TURBO_CACHES = {"turbo3": "turboquant_3bit_nc", "turbo4": "turboquant_4bit_nc"}
_SGLANG_LARGEST_PAGE = 128
_VLLM_DRAFTERS = {"draft": "draft_model", "eagle": "eagle3"}
_SGLANG_DRAFTERS = {
    "mtp": "NEXTN",
    "draft": "STANDALONE",
    "eagle": "EAGLE3",
    "dflash": "DFLASH",
    "ngram": "NGRAM",
}
_SGLANG_GRAPH_FLAGS_SINCE = datetime.date(2026, 11, 1)  # 1.0 refuses --disable-cuda-graph
_TENSORRT_DRAFTERS = {"mtp": "MTP", "draft": "DraftTarget", "eagle": "Eagle", "ngram": "NGram"}
_SGLANG_PORT = 20_000  # for its nodes to meet on; any free one will do
_TENSORRT_OPTIONS = "tokcast.yaml"


def _served_length(launch: Launch) -> int:
    """An unstated context is only what the workload needs, which is too short to serve with."""
    setup = launch.setup
    return setup.overrides.context or max(setup.work.context, min(_SERVED_CONTEXT, launch.fit.max_context))


def _past_training(setup: Setup) -> bool:
    return setup.work.context > (setup.trained_context or math.inf)


def _has_room_for_16_bits(launch: Launch) -> bool:
    rig, fit = launch.setup.rig, launch.fit
    room_bytes = _LOADING_SHARE * least_visible_bytes(rig) * rig.count
    return (2 * fit.weights_gib + fit.overhead_gib) * GIB <= room_bytes


def _weights(launch: Launch, quantises_by_layer: bool) -> tuple[str, list[str]]:
    """The model, and the flags that turn its stored weights into the predicted ones. An engine that does not
    quantise each layer as it arrives holds all of them at 16 bits first."""
    setup = launch.setup
    makes_fp8 = setup.backend != "cpu" and (quantises_by_layer or _has_room_for_16_bits(launch))
    made_on_load = (*UNQUANTISED, "FP8") if makes_fp8 else UNQUANTISED
    model, held = launch.safetensors(made_on_load, branch_flag="--revision")
    quant = setup.weights.quant.name
    # Left to themselves, they run F32 weights in 16 bits.
    dtype = setup.compute_dtype or (_DTYPES.get(quant) if held != quant or quant == "F32" else None)
    words = [f"--dtype {dtype}"] if dtype else []
    if quant == "FP8" and held != quant:
        launch.notes.append(
            f"The command quantises {held} weights to FP8 as they load. An FP8 copy is half the download."
        )
        words.append("--quantization fp8")
    return model, words + launch.own_code(model, "--trust-remote-code")


def _parallel(setup: Setup, tensor: str, pipeline: str, data: str | None) -> list[str]:
    sizes = (
        (tensor, setup.shards),
        (pipeline, setup.stages),
        (data, math.ceil(setup.replicas / setup.nodes)),
    )
    return [f"{flag} {size}" for flag, size in sizes if flag and size > 1]


def _nodes(launch: Launch, address_flag: str, others: str) -> list[str]:
    nodes = launch.setup.nodes
    if nodes == 1:
        return []
    if launch.setup.split == "data":
        launch.notes.append(f"The command starts one machine's copies: run it on each of the {nodes}.")
        return []
    launch.notes.append(
        f"The command is for the first of {nodes} machines. Set HEAD_ADDRESS to its address, and run it on "
        f"each other one with its own --node-rank{others}."
    )
    return [f"--nnodes {nodes} --node-rank 0 {address_flag}"]


def _unsaid(launch: Launch) -> None:
    setup = launch.setup
    if not setup.flash_attention:
        launch.notes.append(f"{setup.engine.title} chooses its own attention kernel: the command does not.")
    if setup.overrides.threads and setup.backend == "cpu":
        launch.notes.append(f"The command does not hold the engine to {setup.overrides.threads} threads.")


def vllm(launch: Launch) -> list[str]:
    setup, fit, shell = launch.setup, launch.fit, launch.shell
    variables: dict[str, object] = {}
    if launch.card_layers:
        variables["VLLM_PP_LAYER_PARTITION"] = ",".join(map(str, launch.card_layers))
        if setup.backend == "cuda":
            variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # otherwise the fastest card comes first
        launch.notes.append(
            "In the command, VLLM_PP_LAYER_PARTITION lists the cards as they are named here. If the driver "
            "lists them otherwise, reorder it to match."
        )
    if _past_training(setup):
        variables["VLLM_ALLOW_LONG_MAX_MODEL_LEN"] = 1
    if setup.backend == "cpu":
        launch.notes.append("The command needs the CPU build of vLLM.")
        pool_gib = fit.kv_cache_gib + fit.recurrent_gib
        spare_gib = fit.available_gib - fit.required_gib
        variables["VLLM_CPU_KVCACHE_SPACE"] = max(
            math.ceil(pool_gib), math.floor(pool_gib + spare_gib / 2), 1
        )
    model, conversion = _weights(launch, not launch.is_before(_VLLM_QUANTISES_BY_LAYER_SINCE))
    words = [*shell.environment(variables), f"vllm serve {model}", *conversion]
    words.append(f"--max-model-len {_served_length(launch)}")
    words += _parallel(setup, "--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size")
    words += _nodes(launch, f"--master-addr {shell.variable('HEAD_ADDRESS')}", " and --headless")
    words += [f"--max-num-seqs {launch.slots}", *_vllm_step(launch), *_vllm_cache(launch)]
    if share := utilization(setup, fit):
        words.append(f"--gpu-memory-utilization {share:.3g}")
    if setup.checkpoint.projector_bytes and not setup.projector_bytes:
        words.append("--language-model-only")
    words += ["--enforce-eager"] * setup.eager
    _unsaid(launch)
    return words + _vllm_speculation(launch)


def _narrow_cache(launch: Launch, eight_bits: str, four_bits: str) -> str:
    setup = launch.setup
    name = eight_bits if setup.kv_bytes >= 1 else four_bits
    if setup.kv_type not in name:
        launch.notes.append(f"The command asks for a cache of {name} in place of {setup.kv_type}.")
    return name


def _step_tokens(launch: Launch) -> int:
    """A step has to hold each sequence's token and its drafts. vLLM's drafters take one slot more."""
    step = max(launch.setup.ubatch, launch.slots)
    if launch.draft and (needed := launch.slots * (launch.draft.tokens + 2)) > step:
        launch.notes.append(f"The command's step is {needed:,} tokens, to hold every sequence's drafts.")
        return needed
    return step


def _vllm_step(launch: Launch) -> list[str]:
    """It refuses a step that is smaller than its batch, or than one of Gemma 4's images or videos."""
    setup = launch.setup
    if setup.projector_bytes and setup.shape.family == "gemma4" and not setup.overrides.ubatch:
        launch.notes.append("The command leaves the step to vLLM, which raises it until a whole video fits.")
        return []
    return [f"--max-num-batched-tokens {_step_tokens(launch)}"]


def _vllm_cache(launch: Launch) -> list[str]:
    """Before Ampere it has only Triton's attention, which reads neither FP8 nor NVFP4 there."""
    setup = launch.setup
    if setup.kv_bytes >= 2:
        return []
    is_cuda = setup.backend == "cuda"
    before_ampere = is_cuda and any((capability(device) or 8) < 8 for device in setup.rig.devices)
    eight_bits = "int8_per_token_head" if before_ampere else "fp8"
    four_bits = "nvfp4" if is_cuda and not before_ampere else "int4_per_token_head"
    name = _VLLM_TURBO_CACHES.get(setup.kv_type) or _narrow_cache(launch, eight_bits, four_bits)
    return [f"--kv-cache-dtype {name}"]


def _vllm_speculation(launch: Launch) -> list[str]:
    draft, shell = launch.draft, launch.shell
    if draft is None:
        return launch.no_speculation()
    method = _VLLM_DRAFTERS.get(draft.method, draft.method)
    config: dict[str, object] = {"method": method, "num_speculative_tokens": draft.tokens}
    if draft.model:
        config["model"] = launch.draft_repository(draft, quote=False)
    if not shell.passes_double_quotes:
        return [f"--speculative-config.{key} {value}" for key, value in config.items()]
    return [f"--speculative-config {shell.quote(json.dumps(config, separators=(',', ':')))}"]


def sglang(launch: Launch) -> list[str]:
    setup, shell = launch.setup, launch.shell
    variables: dict[str, object] = {}
    if _past_training(setup):
        variables["SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"] = 1
    if setup.backend == "cpu":
        variables["SGLANG_USE_CPU_ENGINE"] = 1
    model, conversion = _weights(launch, False)
    words = [*shell.environment(variables), f"python -m sglang.launch_server --model-path {model}"]
    words += [*conversion, f"--context-length {_served_length(launch)}"]
    words += ["--device cpu"] * (setup.backend == "cpu")
    words += _parallel(setup, "--tp-size", "--pp-size", "--dp-size")
    words += _nodes(launch, f"--dist-init-addr {shell.variable('HEAD_ADDRESS')}:{_SGLANG_PORT}", "")
    chunk = round_up(setup.ubatch, _SGLANG_LARGEST_PAGE)
    if chunk != setup.ubatch:
        launch.notes.append(f"SGLang needs whole pages in a step, so the command's is {chunk:,} tokens.")
    words += [f"--max-running-requests {launch.slots} --chunked-prefill-size {chunk}", *_sglang_cache(launch)]
    words.append(f"--mem-fraction-static {static_fraction(setup, launch.fit):.3g}")
    if setup.eager and launch.is_before(_SGLANG_GRAPH_FLAGS_SINCE):
        words.append("--disable-cuda-graph")
    elif setup.eager:
        words.append("--disable-decode-cuda-graph --disable-prefill-cuda-graph")
    _unsaid(launch)
    return words + _sglang_speculation(launch)


def _sglang_cache(launch: Launch) -> list[str]:
    """The rules for four bits are those of srt/arg_groups/kv_cache_hook.py."""
    setup = launch.setup
    if setup.kv_bytes >= 2:
        return []
    if setup.kv_bytes < 1 and setup.backend != "cuda":  # a fork's type, which `cache_type` lets through
        launch.notes.append(
            Caveat("SGLang has a 4-bit cache only on NVIDIA's cards: the command's FP8 is twice the size.")
        )
        return ["--kv-cache-dtype fp8_e4m3"]
    is_latent, draft = setup.shape.mla_kv_rank, launch.draft
    drafts = draft and draft.model and draft.method != "eagle"
    four_bits = "nvfp4" if setup.rig.lead.fp4 and not (is_latent or drafts) else "fp4_mx_block16"
    name = _narrow_cache(launch, "fp8_e4m3", four_bits)
    if name != "fp4_mx_block16":
        return [f"--kv-cache-dtype {name}"]
    # Its usual attention kernels refuse this type.
    return [f"--kv-cache-dtype {name} --attention-backend {'flashinfer' if is_latent else 'triton'}"]


def _sglang_speculation(launch: Launch) -> list[str]:
    draft = launch.draft
    if draft is None or (draft.method == "dflash" and launch.setup.backend == "cpu"):
        return launch.no_speculation()
    words = [f"--speculative-algorithm {_SGLANG_DRAFTERS[draft.method]}"]
    if draft.model:
        words.append(f"--speculative-draft-model-path {launch.draft_repository(draft)}")
    words.append(f"--speculative-num-steps {1 if draft.method == 'dflash' else draft.tokens}")
    # One chain of guesses, and not a tree. Its count of tokens includes the one already sampled.
    breadth = "--speculative-ngram-max-bfs-breadth" if draft.method == "ngram" else "--speculative-eagle-topk"
    return [*words, f"{breadth} 1 --speculative-num-draft-tokens {draft.tokens + 1}"]


def tensorrt(launch: Launch) -> list[str]:
    setup, length = launch.setup, _served_length(launch)
    step = _step_tokens(launch)
    model = launch.repository
    words = [f"trtllm-serve {model} --max_seq_len {length}", *launch.own_code(model, "--trust_remote_code")]
    words.append(f"--max_batch_size {launch.slots} --max_num_tokens {step}")
    words += ["--enable_chunked_prefill"] * (length > step)  # or it rejects a prompt longer than a step
    words += _parallel(setup, "--tp_size", "--pp_size", None)
    if setup.replicas > 1:
        launch.one_copy("give each its own CUDA_VISIBLE_DEVICES and --port")
    elif setup.nodes > 1:
        launch.notes.append(f"Start the command on all {setup.nodes} machines with trtllm-llmapi-launch.")
    _unsaid(launch)
    if not (options := _tensorrt_options(launch)):
        return words
    launch.notes.append(f"The command writes {_TENSORRT_OPTIONS}, for the settings that have no flag.")
    lines = " ".join(launch.shell.quote(f"{key}: {value}") for key, value in options.items())
    write = rf"printf '%s\n' {lines} > {_TENSORRT_OPTIONS} &&"
    return [write, *words, f"--extra_llm_api_options {_TENSORRT_OPTIONS}"]


def _tensorrt_options(launch: Launch) -> dict[str, str]:
    setup, fit, draft = launch.setup, launch.fit, launch.draft
    cache = [f"dtype: {_narrow_cache(launch, 'fp8', 'nvfp4')}"] if setup.kv_bytes < 2 else []
    if utilization(setup, fit):
        cache.append(f"free_gpu_memory_fraction: {cache_fraction(setup, fit):.3g}")
    options = {"kv_cache_config": f"{{{', '.join(cache)}}}"} if cache else {}
    if setup.eager:
        options["cuda_graph_config"] = "null"
    if draft is None:
        launch.no_speculation()
        return options
    length = "num_nextn_predict_layers" if draft.method == "mtp" else "max_draft_len"
    config = f"decoding_type: {_TENSORRT_DRAFTERS[draft.method]}, {length}: {draft.tokens}"
    if draft.model:
        config += f", speculative_model_dir: {launch.draft_repository(draft, quote=False)}"
    return options | {"speculative_config": f"{{{config}}}"}
