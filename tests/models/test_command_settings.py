"""Commands are read back: each predicted setting is in the command, or an assumption says that it is not."""

import math
import re

import command_lines
import pytest
from command_lines import calls, engine_call

_REQUESTS = 250
_CARD_GB = {"Arc B580": 12, "RTX 3060 12GB": 12, "RTX 4090": 24, "RX 7900 XTX": 24, "RTX 5090": 32}
_NO_DRAFTER = re.compile("No way is known|does not switch on")


def said(answer, pattern):
    return any(re.search(pattern, note) for note in answer.assumptions if "command" in note)


def slots(answer):
    resolved = answer.resolved
    copies = resolved.device_count if resolved.split == "data" else 1
    most = answer.fit.max_batch if resolved.engine in ("vllm", "sglang", "tensorrt-llm") else 256 * copies
    return math.ceil(min(resolved.batch, most) / copies)


def leaves_gpu_out(fields, resolved):
    """A card that holds no layer still reads the prompt."""
    has_card = re.search("RTX|RX |Arc|[HV]100", fields["device"]) and fields.get("backend") != "cpu"
    outgrows_card = fields.get("usable_memory_gb", 0) > _CARD_GB.get(fields["device"], math.inf)
    return resolved.backend == "cpu" and (outgrows_card or not has_card)


def llama_server(fields, answer, call):
    resolved, fit = answer.resolved, answer.fit
    assert call.number("-np") == slots(answer)
    assert 0 <= call.number("-c") / call.number("-np") - resolved.context < 256
    assert (call.number("-ngl"), call.number("--n-cpu-moe", 0)) == (fit.gpu_layers, fit.cpu_moe_layers)
    assert (call.get("-fa") == "on") == resolved.flash_attention
    k_type, _, v_type = resolved.kv_type.partition("/")
    cache = (call.get("-ctk", "f16"), call.get("-ctv", "f16"))
    assert cache == (k_type, v_type or k_type) or ("fp8" in resolved.kv_type and said(answer, "FP8 cache"))
    assert call.number("-ub", 512) == resolved.ubatch <= call.number("-b", 2048)
    assert call.number("-t") == fields.get("threads")
    assert (call.get("-dev") == "none" or call.get("-op") == "-1,0") == leaves_gpu_out(fields, resolved)
    if resolved.device_count > 1 and resolved.backend != "cpu":
        sharded = "graph" if resolved.engine == "ik_llama.cpp" else resolved.split
        modes = {"tensor": sharded, "row": sharded, "data": "none"}
        assert call.get("-sm", "layer") == modes.get(resolved.split, "layer")
        assert "--rpc" in call.words or resolved.split != "rpc"
    if shares := call.get("-ts"):
        assert sum(map(int, shares.split(","))) == fit.gpu_layers
    fetches_projector = "-hf" in call.words and "--no-mmproj" not in call.words
    assert (fetches_projector or "--mmproj" in call.words) == resolved.vision
    if {"-hfd", "-md"} & set(call.words):
        assert (call.number("-ngld") == 0) == (resolved.backend == "cpu")
    if call.get("--spec-type", "").startswith("draft"):
        one_layer = call.get("--spec-type") == "draft-eagle3" or "-ngld" not in call.words
        assert (call.get("-ctkd", "f16"), call.get("-ctvd", "f16")) == (
            ("f16", "f16") if one_layer else cache
        )
    return {"--spec-type", "-md", "-mtp"} & set(call.words)


def koboldcpp(fields, answer, call):
    resolved, fit = answer.resolved, answer.fit
    assert 0 <= call.number("--contextsize") - resolved.context < 256
    assert (call.number("--gpulayers"), call.number("--moecpu", 0)) == (fit.gpu_layers, fit.cpu_moe_layers)
    assert ("--flashattention" if resolved.flash_attention else "--noflashattention") in call.words
    cache = ("f16", "q8_0", "q4_0")[int(call.number("--quantkv", 0))]
    assert cache == resolved.kv_type or said(answer, f"in place of {resolved.kv_type}")
    assert call.number("--blasbatchsize", 512) == resolved.ubatch or said(answer, "ubatch")
    assert call.number("--threads") == fields.get("threads")
    assert ("--usecpu" in call.words) == leaves_gpu_out(fields, resolved)
    if resolved.backend != "cpu":
        assert ("--usevulkan" in call.words) == (resolved.backend in ("vulkan", "sycl"))
    assert ("--mmproj" in call.words) == resolved.vision
    assert slots(answer) == 1 or said(answer, "one request at a time")
    return "--draftmodel" in call.words


def ollama(fields, answer, call):
    resolved, variables = answer.resolved, call.variables
    parameters = {key: int(value) for key, value in re.findall(r"PARAMETER (\w+) (\d+)", answer.command)}
    if context := variables.get("OLLAMA_CONTEXT_LENGTH", parameters.get("num_ctx")):
        assert int(context) == resolved.context
    else:  # Ollama's own, which it cuts to the trained length
        total_gb = resolved.device_memory_gb * resolved.device_count
        own = 4096 if total_gb < 23 else 32_768 if total_gb < 47 else 262_144
        assert resolved.context == own or own > resolved.context == answer.fit.max_context
    assert int(variables.get("OLLAMA_NUM_PARALLEL", 1)) == slots(answer)
    assert int(variables.get("OLLAMA_FLASH_ATTENTION", 1)) == resolved.flash_attention
    assert variables.get("OLLAMA_KV_CACHE_TYPE", "f16") == resolved.kv_type
    assert (parameters.get("num_gpu") == 0) == (resolved.backend == "cpu")
    assert ("OLLAMA_IGPU_ENABLE" in variables) == ("780m" in resolved.device and resolved.backend != "cpu")
    assert parameters.get("num_batch") == (resolved.ubatch if "ubatch" in fields else None)
    assert parameters.get("num_thread") == fields.get("threads")
    if "gpu_layers" in fields:
        assert parameters["num_gpu"] == answer.fit.gpu_layers
    (run,) = (each for each in calls(answer.command) if each.words[:2] == ["ollama", "run"])
    assert run.variables.get("OLLAMA_HOST") == variables.get("OLLAMA_HOST")
    return False


def mlx(fields, answer, call):
    resolved = answer.resolved
    assert call.number("--decode-concurrency") == math.ceil(
        resolved.batch / (resolved.device_count if resolved.split == "data" else 1)
    )
    assert call.number("--prefill-step-size", 2048) == resolved.ubatch
    bits = {"f16": None, "bf16": None, "q8_0": 8, "fp8": 8, "q6_0": 6, "q5_1": 5, "q4_0": 4, "fp4": 4}
    assert call.number("--kv-bits") == bits.get(resolved.kv_type, call.number("--kv-bits"))
    assert ("--kv-bits" in call.words) == (call.get("--quantized-kv-start") == "0")
    assert (call.words[0] == "mlx.launch") == (resolved.device_count > 1 and resolved.split != "data")
    return "--draft-model" in call.words


_SERVING_FLAGS = {
    "vllm": "--max-model-len --max-num-seqs --max-num-batched-tokens "
    "--tensor-parallel-size --pipeline-parallel-size --data-parallel-size",
    "sglang": "--context-length --max-running-requests --chunked-prefill-size --tp-size --pp-size --dp-size",
    "tensorrt-llm": "--max_seq_len --max_batch_size --max_num_tokens --tp_size --pp_size none",
}


def serving(fields, answer, call):
    resolved, fit = answer.resolved, answer.fit
    flags = _SERVING_FLAGS[resolved.engine].split()
    length, sequences, step, tensor, pipeline, data = (call.number(flag, 1) for flag in flags)
    assert (
        length == resolved.context if "context" in fields else resolved.context <= length <= fit.max_context
    )
    assert sequences == slots(answer)
    assert step in (resolved.ubatch, max(resolved.ubatch, sequences)) or said(
        answer, "whole pages|whole video|every sequence's drafts"
    )
    if resolved.backend != "cpu":
        assert tensor * pipeline * data == resolved.device_count or said(
            answer, "one of the . copies|copies:"
        )
        assert (tensor > 1) == (resolved.split == "tensor" and resolved.device_count > 1)
    cache = re.search(r"(?:--kv-cache-dtype|dtype:) [a-z]*([48])", answer.command)
    bits = {"fp8": "8", "fp4": "4"}.get(resolved.kv_type)
    assert (cache and cache[1]) == bits or said(answer, "4-bit cache only on NVIDIA")
    assert resolved.flash_attention or said(answer, "attention kernel")
    no_graphs = re.search(
        "--enforce-eager|--disable-decode-cuda-graph|cuda_graph_config: null", answer.command
    )
    assert bool(no_graphs) == fields.get("eager", False)
    if resolved.engine == "tensorrt-llm":
        assert length <= step or "--enable_chunked_prefill" in call.words
        return "speculative_config" in answer.command
    if re.search("H100|Spark", fields["device"]) and resolved.split != "data":
        each = 1 if "Spark" in fields["device"] else 8
        assert call.number("--nnodes", 1) == math.ceil(resolved.device_count / each)
    if dtype := call.get("--dtype"):
        assert {"F16": "float16", "BF16": "bfloat16", "F32": "float32"}.get(resolved.quant, dtype) == dtype
    assert "V100" not in fields["device"] or dtype in ("float16", "float32")
    assert "--quantization" not in call.words or resolved.quant == "FP8"
    if resolved.engine == "sglang":
        assert 0 < call.number("--mem-fraction-static") < 1
    elif "usable_memory_gb" in fields and resolved.device_memory_gb and resolved.backend != "cpu":
        stated = min(fields["usable_memory_gb"] / resolved.device_memory_gb, 1)
        assert call.number("--gpu-memory-utilization") == pytest.approx(stated, rel=0.08, abs=0.01)
    assert not (resolved.vision and {"--language-model-only", "--disable-multimodal"} & set(call.words))
    return {"--speculative-config", "--speculative-algorithm"} & set(call.words)


_READERS = {"koboldcpp": koboldcpp, "ollama": ollama, "mlx": mlx} | dict.fromkeys(_SERVING_FLAGS, serving)


@pytest.mark.parametrize("engine", command_lines.ENGINES)
def test_every_setting_is_in_the_command_or_in_an_assumption(predictor, engine):
    answered = list(command_lines.answers(predictor, command_lines.requests(engine, _REQUESTS)))
    assert len(answered) > _REQUESTS / 4
    for fields, answer in answered:
        command, resolved = answer.command, answer.resolved
        try:
            speculates = _READERS.get(resolved.engine, llama_server)(fields, answer, engine_call(command))
            assert bool(speculates) == (
                resolved.speculative and not any(map(_NO_DRAFTER.search, answer.warnings))
            )
            if "power_limit_w" in fields:
                assert re.match(r"sudo \S+ \S+ 250; ", command) or said(answer, "not set the power limit")
            for placeholder in re.findall(r"/path/to/[\w.+-]+|<[\w.+-]+>", command):
                assert said(answer, f"{re.escape(placeholder)}.* is a placeholder")
        except AssertionError as error:
            error.add_note(f"{fields}\n{command}")
            raise
