"""No guess is silent, and no stated field is dropped without a word."""

import pytest

PLAIN = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "RTX 4090"}


def test_a_plain_request_needs_none(predictor):
    assert predictor.predict(PLAIN).assumptions == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"quant": None}, "No quant was given"),
        ({"quant": "home-made", "bpw": 6.5}, '"home-made" is not known: it is taken as Q6_K'),
        ({"quant": "AWQ", "engine": "llama.cpp"}, "cannot load AWQ-4bit"),
        ({"quant": "Q4_K_M", "engine": "vllm"}, "vllm-gguf-plugin"),
        ({"device_count": 2, "engine": "ollama", "split": "tensor"}, "has no tensor split"),
        ({"model_bytes": 5 * 10**9, "bpw": 8}, "`bpw` is ignored"),
        ({"model": None, "params_b": 11}, "typical model of 11B"),
        ({"params_b": 8}, "stated parameters are ignored"),
        ({"active_params_b": 2}, "stated parameters are ignored"),
        ({"device": None, "bandwidth_gbs": 900, "device_memory_gb": 24}, "compute rate is a guess"),
        ({"device": "M2 Ultra"}, "the smallest that fits"),
        ({"device": "M2 Ultra", "usable_memory_gb": 100}, "taken to have 128 GB"),
        ({"device": "M2 Ultra", "gpu_layers": 0}, "192 GB, the most sold"),
        ({"device": "M2 Ultra 64GB", "ram_gb": 128}, "64 GB is used, not 128"),
        ({"device": "M2 Ultra", "cpu": "7950X"}, 'CPU "7950X" is ignored'),
        ({"device": "Ryzen 9 7950X"}, "16 GB, which is enough"),
        ({"device": "Ryzen 9 7950X"}, "RAM's speed is unstated"),
        ({"device": "Ryzen 9 7950X", "gpu_layers": 20}, "`cpu_moe_layers` are ignored"),
        ({"device": "Ryzen 9 7950X", "backend": "cuda"}, "backend=cuda is ignored"),
        ({"gpu_layers": 0, "bandwidth_gbs": 2000}, "`fp16_tflops` are ignored"),
        ({"gpu_layers": 20}, "of host RAM, which is assumed"),
        ({"cpu_moe_layers": 4}, "`cpu_moe_layers` is ignored"),
        ({"cpu": "abacus"}, '"abacus" is not in the catalogue'),
        ({"ram": "plenty"}, '"plenty" was not understood'),
        ({"ram": "32GB", "ram_gb": 64}, 'the size in "32GB" is ignored'),
        ({"split": "tensor"}, "split=tensor is ignored"),
        ({"device_count": 2, "split": "none"}, "only the first of the 2"),
        ({"device_count": 2, "split": "tensor", "flash_attention": False}, "needs flash attention"),
        ({"device_count": 3, "engine": "vllm"}, "Pipeline parallelism is used"),
        ({"device": "RTX 5090 + RTX 4090", "engine": "vllm"}, "counts as the smallest"),
        ({"engine": "homebrew"}, '"homebrew" is not known'),
        ({"engine": "ollama"}, "Ollama's own is 32,768"),
        ({"engine": "ollama", "context": 65_536}, "raises it to 2,048"),
        ({"engine_version": "latest"}, '"latest" cannot be dated'),
        ({"engine_version": "b4753", "as_of": "2026-06-01"}, "`as_of` is ignored"),
        ({"context": 8192}, "taken as full"),
        ({"context": 300}, "240 prompt and 60 output"),
        ({"context": 140_000}, "past the 131,072 tokens"),
        ({"batch": 300, "context": 256}, "runs at most 256 of the 300"),
        ({"kv_type": "q8_0", "flash_attention": False}, "V stays f16"),
        ({"kv_type": "q8_0", "model": "phi-2"}, "cannot be quantised"),
        ({"kv_type": "q8_0", "engine": "vllm"}, 'vLLM has no "q8_0" cache'),
        ({"kv_type": "turbo4"}, "from a fork"),
        ({"kv_type": "fp8"}, "the command asks for q8_0"),
        ({"quant": "BF16", "engine": "sglang", "context": 53_000}, "memory utilization raised to"),
        ({"quant": "F32", "engine": "transformers"}, "Offloading is not predicted"),
        ({"usable_memory_gb": 0.8}, "`gpu_layers=0` runs on the CPU"),
        ({"speculative": True}, "taken to come from llama-3.2-1b"),
        ({"speculative": False, "accepted_length": 3}, "`accepted_length` is ignored"),
    ],
)
def test_it_is_said_once(predictor, fields, words):
    assumptions = predictor.predict(PLAIN | fields).assumptions
    assert sum(words in note for note in assumptions) == 1, assumptions
