import re
import shlex

import pytest

LLAMA = {"model": "llama-3.1-8b", "device": "RTX 4090"}
LLAMA_SERVER = "llama-server -m llama-3.1-8b-Q4_K_M.gguf"


@pytest.fixture
def command(predictor):
    return lambda **fields: predictor.predict(LLAMA | fields).command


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
            "llama-server -hf someone/Llama-3.1-8B-GGUF:Q6_K -c 4096 -np 1 -ngl 33 -fa on",
        ),
        (
            {"engine": "ollama", "context": 8192, "kv_type": "q4_0"},
            "OLLAMA_CONTEXT_LENGTH=8192 OLLAMA_NUM_PARALLEL=1 OLLAMA_FLASH_ATTENTION=1 "
            "OLLAMA_KV_CACHE_TYPE=q4_0 ollama serve",
        ),
        (
            {"engine": "vllm", "model": "Qwen3-8B", "device_count": 2, "batch": 16, "kv_type": "fp8"},
            "vllm serve Qwen/Qwen3-8B --max-model-len 4096 --tensor-parallel-size 2 "
            "--max-num-seqs 16 --kv-cache-dtype fp8",
        ),
        (
            {"model": "someone/Qwen3-8B-AWQ", "context": 8192, "usable_memory_gb": 12},
            "vllm serve someone/Qwen3-8B-AWQ --max-model-len 8192 --max-num-seqs 1 "
            "--gpu-memory-utilization 0.51",
        ),
        (
            {"model": "mlx-community/Qwen3-8B-4bit", "device": "M4 Pro"},
            "mlx_lm.server --model mlx-community/Qwen3-8B-4bit",
        ),
        ({"engine": "transformers"}, None),
        ({"engine": "my engine"}, None),
    ],
)
def test_commands(command, fields, expected):
    assert command(**fields) == expected


def test_a_name_is_used_only_if_it_holds_the_predicted_quant(command):
    assert "serve qwen3-8b-AWQ-4bit " in command(model="Qwen/Qwen3-8B", quant="AWQ")
    assert "-m qwen3-8b-Q8_0.gguf " in command(model="Qwen3-8B-Q4_K_M.gguf", quant="Q8_0")
    assert "-m Qwen3-8B-Q4_K_M.gguf " in command(model="Qwen3-8B-Q4_K_M.gguf", quant="q4_k_m")


def test_cards_get_a_split_only_where_the_default_would_overfill_one(command):
    assert "-ts" not in command(device="RTX 4090 + RTX 3060")
    # The first card takes the layers whose experts have left, so it takes many more.
    first, last = re.search(r"-ts (\d+),(\d+)", command(model="gpt-oss-120b", device="2x RTX 3090")).groups()
    assert (int(first) + int(last), int(last)) == (37, 13 + 1)  # 13 blocks of 1.6 GiB, and the head


@pytest.mark.parametrize("engine", ["llama.cpp", "llamafile", "koboldcpp", "vllm", "sglang", "trtllm", "mlx"])
@pytest.mark.parametrize(
    "name",
    [
        "a b.gguf",
        "$(date).gguf",
        "it's; `id`.gguf",
        "--help.gguf",
        "a\x1b[2J\n.gguf",
        "a/b&c",
        "-a/b",
        "é|ü > x",
    ],
)
def test_a_name_stays_one_plain_argument(command, engine, name):
    plain, odd = (command(model=model, params_b=3, engine=engine) for model in ("zz.gguf", name))
    changed = [
        word for word, usual in zip(shlex.split(odd), shlex.split(plain), strict=True) if word != usual
    ]
    assert odd.isprintable() and odd == shlex.join(shlex.split(odd))
    assert len(changed) == 1 and not changed[0].startswith("-")
