"""Whole commands, and the flags that each engine needs before it starts."""

import re

import pytest
from command_lines import engine_call

LLAMA = {"model": "llama-3.1-8b", "device": "RTX 4090"}
LLAMA_SERVER = "llama-server -hf unsloth/Llama-3.1-8B-Instruct-GGUF:Q4_K_M --no-mmproj"


@pytest.fixture
def answer(predictor):
    return lambda **fields: predictor.predict(LLAMA | fields)


@pytest.fixture
def command(answer):
    return lambda **fields: answer(**fields).command


@pytest.fixture
def call(command):
    return lambda **fields: engine_call(command(**fields))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, f"{LLAMA_SERVER} -c 4096 -np 1 -ngl 33 -fa on"),
        (
            {"context": 1000, "batch": 2.5, "kv_type": "Q8_0"},
            f"{LLAMA_SERVER} -c 3072 -np 3 -ngl 33 -fa on -ctk q8_0 -ctv q8_0",
        ),
        (
            {"device_count": 2, "split": "data", "batch": 6},
            f"{LLAMA_SERVER} -c 12288 -np 3 -ngl 33 -fa on -sm none",
        ),
        (
            {"model": "someone/Llama-3.1-8B-GGUF", "quant": "Q6_K"},
            "llama-server -hf someone/Llama-3.1-8B-GGUF:Q6_K --no-mmproj -c 4096 -np 1 -ngl 33 -fa on",
        ),
        (
            {"engine": "ollama", "context": 8192, "kv_type": "q4_0"},
            "OLLAMA_HOST=127.0.0.1:11435 OLLAMA_NOPRUNE=1 OLLAMA_CONTEXT_LENGTH=8192 "
            "OLLAMA_FLASH_ATTENTION=1 OLLAMA_KV_CACHE_TYPE=q4_0 ollama serve >/dev/null 2>&1 & sleep 3; "
            "OLLAMA_HOST=127.0.0.1:11435 ollama run llama3.1:8b; kill $!",
        ),
        (
            {"engine": "vllm", "model": "Qwen3-8B", "device_count": 2, "batch": 16, "kv_type": "fp8"},
            "vllm serve Qwen/Qwen3-8B --max-model-len 4096 --tensor-parallel-size 2 "
            "--max-num-seqs 16 --max-num-batched-tokens 2048 --kv-cache-dtype fp8",
        ),
        (
            {"model": "someone/Qwen3-8B-AWQ", "context": 8192, "usable_memory_gb": 12},
            "vllm serve someone/Qwen3-8B-AWQ --max-model-len 8192 --max-num-seqs 1 "
            "--max-num-batched-tokens 2048 --gpu-memory-utilization 0.51",
        ),
        (
            {"model": "mlx-community/Qwen3-8B-4bit", "device": "M4 Pro"},
            "mlx_lm.server --model mlx-community/Qwen3-8B-4bit --decode-concurrency 1",
        ),
        ({"engine": "transformers"}, None),
        ({"engine": "my engine"}, None),
    ],
)
def test_commands(command, fields, expected):
    assert command(**fields) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"engine": "vllm", "device": "P40"},
        {"engine": "trtllm", "device": "RX 7900 XTX"},
        {"engine": "trtllm", "device": "M4 Max"},
        {"engine": "mlx"},
        {"engine": "llama.cpp", "quant": "AWQ"},
        {"model": "llama-3.1-405b", "ram_gb": 32},
    ],
)
def test_what_cannot_run_gets_no_command(answer, fields):
    result = answer(**fields)
    assert (result.fit.verdict, result.command) == ("no", None)


def test_a_forced_overflow_gets_a_command_only_where_it_would_start(answer):
    linux, windows = (
        answer(device="RTX 3050 6GB", quant="Q6_K", gpu_layers=999, os=os) for os in ("linux", "windows")
    )
    assert linux.fit.verdict == windows.fit.verdict == "overflow"
    assert linux.command is None and "-ngl 33" in windows.command


def test_cards_get_a_split_only_where_the_default_would_overfill_one(command):
    assert "-ts" not in command(device="RTX 4090 + RTX 3060")
    # The first card takes the layers whose experts have left, so it takes many more.
    first, last = re.search(r"-ts (\d+),(\d+)", command(model="gpt-oss-120b", device="2x RTX 3090")).groups()
    assert (int(first) + int(last), int(last)) == (37, 13 + 1)  # 13 blocks of 1.6 GiB, and the head


@pytest.mark.parametrize(
    ("engine", "device", "flag"),
    [
        ("llama.cpp", "RTX 5090", "-hfd unsloth/Qwen3-0.6B-GGUF:Q8_0"),
        ("ik_llama.cpp", "RTX 5090", "-md /path/to/qwen3-0.6b-Q8_0.gguf"),
        ("koboldcpp", "RTX 5090", "--draftmodel /path/to/qwen3-0.6b-Q8_0.gguf"),
        ("vllm", "H200", '"model":"Qwen/Qwen3-0.6B"'),
        ("sglang", "H200", "--speculative-draft-model-path Qwen/Qwen3-0.6B"),
        ("trtllm", "H200", "speculative_model_dir: Qwen/Qwen3-0.6B"),
        ("mlx", "M4 Max 64GB", "--draft-model mlx-community/Qwen3-0.6B-4bit"),
    ],
)
def test_speculation_has_its_flag_and_its_memory(answer, engine, device, flag):
    plain, fast = (
        answer(model="qwen3-32b", engine=engine, device=device, speculative=on) for on in (False, True)
    )
    assert flag in fast.command and flag not in plain.command
    assert fast.fit.draft_gib > 0.3 and fast.fit.required_gib > plain.fit.required_gib + 0.3


def test_a_projector_is_loaded_only_when_it_is_counted(answer):
    text, vision = (answer(model="gemma-3-27b", vision=on) for on in (None, True))
    assert "--no-mmproj" in text.command and text.fit.projector_gib == 0
    assert "-hf " in vision.command and "mmproj" not in vision.command and vision.fit.projector_gib > 0.5
    assert "--mmproj /path/to/" in answer(model="~/gemma-3-27b-it-Q4_K_M.gguf", vision=True).command
    assert "--language-model-only" in answer(model="gemma-3-4b", engine="vllm").command


@pytest.mark.parametrize(
    ("build", "fields", "flags"),
    [
        (
            "b5649",
            {"device": "RTX 3060 12GB", "model": "gpt-oss-20b", "cpu_moe_layers": 2},
            r"-ot 'blk\.(0|1)\.",
        ),
        ("b8646", {"model": "qwen3-14b", "speculative": True}, "-ngld 999 --draft-max 4"),
        ("b8646", {"device_count": 2, "split": "tensor"}, "-sm row"),
        ("b9222", {"device_count": 2, "split": "tensor"}, "-sm tensor"),
    ],
)
def test_an_older_llama_cpp_gets_its_own_spelling(command, build, fields, flags):
    assert flags in command(engine="llama.cpp", engine_version=build, **fields)


def test_ik_llama_cpp_has_its_own_flags(call):
    made = call(engine="ik_llama.cpp", device_count=2, split="tensor")
    assert "-hf" not in made.words and made.get("-sm") == "graph"
    assert made.get("-hfr") == "unsloth/Llama-3.1-8B-Instruct-GGUF" and made.get("-hff").startswith("<")
    given = call(engine="ik_llama.cpp", model="unsloth/Qwen3-8B-GGUF/Qwen3-8B-Q6_K.gguf")
    assert (given.get("-hfr"), given.get("-hff")) == ("unsloth/Qwen3-8B-GGUF", "Qwen3-8B-Q6_K.gguf")


def test_llamafile_takes_llama_cpps_flags_from_0_10(command):
    assert " -fa on -ctk q8_0 -ctv q8_0" in command(engine="llamafile", kv_type="q8_0")
    assert " -fa on -ctk" in command(engine="llamafile", kv_type="q8_0", engine_version="0.10.1")
    assert " -fa -ctk" in command(engine="llamafile", kv_type="q8_0", engine_version="0.9.3")


def test_koboldcpp_keeps_the_settings(call):
    fields = {"context": 16_384, "kv_type": "q8_0", "ubatch": 2048, "threads": 6, "cpu_moe_layers": 10}
    made = call(engine="koboldcpp", model="qwen3-30b-a3b", **fields)
    flags = ("--contextsize", "--quantkv", "--blasbatchsize", "--threads", "--moecpu", "--gpulayers")
    assert [made.number(flag) for flag in flags] == [16_384, 1, 2048, 6, 10, 49]


@pytest.mark.parametrize(
    ("device", "fields"),
    [
        ("RTX 3060 12GB", {}),
        ("RTX 3060 12GB", {"os": "windows"}),
        ("MacBook Air M2 16GB", {}),
        ("RTX 4090", {"context": 32_768}),
        ("2x RTX 4090", {"model": "llama3.3:70b", "context": 131_072}),
    ],
)
def test_with_ollamas_own_defaults_the_command_only_runs_the_tag(command, device, fields):
    fields = {"model": "qwen3:8b", "device": device, "engine": "ollama"} | fields
    assert command(**fields) == f"ollama run {fields['model']}"


@pytest.mark.parametrize(
    ("device", "context"), [("RTX 3060 12GB", 8192), ("RTX 4090", 4096), ("M4 Max 128GB", 4096)]
)
def test_another_context_needs_no_other_ollama_server(command, device, context):
    assert command(model="qwen3:8b", device=device, engine="ollama", context=context) == (
        f"printf 'FROM %s\\nPARAMETER num_ctx {context}\\n' qwen3:8b > tokcast.Modelfile && "
        "ollama create qwen3:8b-tokcast -f tokcast.Modelfile && ollama run qwen3:8b-tokcast"
    )


def test_ollama_is_told_to_use_an_integrated_gpu(call):
    assert call(engine="ollama", device="Radeon 780M").variables["OLLAMA_IGPU_ENABLE"] == "1"
    for device in ("Strix Halo", "M4 Pro", "RTX 4090"):
        assert "OLLAMA_IGPU_ENABLE" not in call(engine="ollama", device=device).variables


@pytest.mark.parametrize("model", ["gpt-oss-20b", "gemma-3-12b"])
def test_mlx_never_quantises_a_rotating_cache(command, model):
    mac = {"engine": "mlx", "device": "M4 Max 64GB", "kv_type": "q8_0"}
    assert "--kv-bits" not in command(model=model, **mac)
    assert re.match(r"mlx_lm\.server .* --kv-bits 8 --quantized-kv-start 0", command(**mac))


def test_tensorrt_llm_takes_a_prompt_longer_than_its_step(command):
    assert "--enable_chunked_prefill" in command(engine="trtllm", device="H100", prompt_tokens=9000)


def test_vllm_on_a_v100_computes_in_f16(call):
    assert call(engine="vllm", device="V100 32GB").get("--dtype") == "float16"


def test_vllm_crosses_nodes(call):
    made = call(engine="vllm", model="llama-3.1-405b", device="32x H100")
    sizes = [made.number(flag) for flag in ("--tensor-parallel-size", "--pipeline-parallel-size", "--nnodes")]
    assert sizes == [8, 4, 4]


def test_vllm_deals_more_layers_to_the_larger_card(call):
    fields = {"model": "Qwen3-Coder-30B", "quant": "FP8", "split": "pipeline", "context": 32_768}
    made = call(engine="vllm", device="RTX 5070 Ti + RTX 5090 D", **fields)
    assert made.variables == {"VLLM_PP_LAYER_PARTITION": "16,32", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


@pytest.mark.parametrize(
    ("engine", "device", "step"),
    [
        ("vllm", "A100 80GB", 2048),
        ("vllm", "DGX Spark", 2048),
        ("vllm", "B200", 16_384),
        ("sglang", "L40S", 4096),
    ],
)
def test_the_step_is_the_engines_default_for_the_card(call, engine, device, step):
    flag = "--max-num-batched-tokens" if engine == "vllm" else "--chunked-prefill-size"
    assert call(engine=engine, device=device).number(flag) == step


def test_steps_that_an_engine_would_refuse(call):
    assert call(engine="sglang", device="H100", ubatch=1000).number("--chunked-prefill-size") == 1024
    assert "--max-num-batched-tokens" not in call(engine="vllm", model="gemma-4-e2b", vision=True).words


def test_sglang_gets_its_share_of_the_card(call):
    made = call(engine="sglang", model="qwen3-4b", context=32_768)
    assert made.number("--mem-fraction-static") == pytest.approx(0.71, abs=0.02)


@pytest.mark.parametrize(
    ("engine", "device", "kv_type", "flags"),
    [
        ("sglang", "B200", "fp4", "--kv-cache-dtype nvfp4 --mem"),
        ("sglang", "H100", "q4_0", "--kv-cache-dtype fp4_mx_block16 --attention-backend triton"),
        ("sglang", "MI300X", "fp4", "--kv-cache-dtype fp8_e4m3"),
        ("vllm", "H100", "fp4", "--kv-cache-dtype nvfp4"),
        ("vllm", "MI300X", "fp4", "--kv-cache-dtype int4_per_token_head"),
        ("vllm", "V100 32GB", "fp8", "--kv-cache-dtype int8_per_token_head"),
    ],
)
def test_a_small_cache_is_one_that_the_card_has_kernels_for(command, engine, device, kv_type, flags):
    assert flags in command(engine=engine, device=device, kv_type=kv_type)
