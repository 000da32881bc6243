"""Engine names, their defaults, and the cache types that each one has."""

import pytest

from tokcast.models.engines import ENGINES, find_engine
from tokcast.models.errors import InputError

LLAMA = {"model": "llama-3.1-8b", "device": "RTX 4090"}


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        *((name, name) for name in ENGINES),
        ("llama-cpp-python", "llama.cpp"),
        ("LLaMA Server", "llama.cpp"),
        ("ik-llama", "ik_llama.cpp"),
        ("LM Studio", "lmstudio"),
        ("Kobold", "koboldcpp"),
        ("mlx_lm", "mlx"),
        ("vLLM 0.11", "vllm"),
        ("TRT-LLM", "tensorrt-llm"),
        ("ExLlamaV3", "exllama"),
        ("TabbyAPI", "exllama"),
    ],
)
def test_spellings(spelling, name):
    assert find_engine(spelling).name == name


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("llama.cpp", "cuda", "Q4_K_M")),
        ({"quant": "AWQ"}, ("vllm", "cuda", "AWQ-4bit")),
        ({"quant": "EXL2 4.65bpw"}, ("exllama", "cuda", "EXL2-4.65bpw")),
        ({"engine": "sglang"}, ("sglang", "cuda", "BF16")),
        ({"device": "H100", "quant": "BF16"}, ("vllm", "cuda", "BF16")),
        ({"device": "M3 Max", "engine": "mlx"}, ("mlx", "metal", "MLX-4bit")),
        ({"device": "M3 Max", "quant": "4bit"}, ("mlx", "metal", "MLX-4bit")),
        ({"device": "RX 7900 XTX"}, ("llama.cpp", "rocm", "Q4_K_M")),
        ({"device": "RX 7900 XTX + RTX 3090"}, ("llama.cpp", "vulkan", "Q4_K_M")),
        ({"device": "Ryzen 9 7950X"}, ("llama.cpp", "cpu", "Q4_K_M")),
        ({"gpu_layers": 0}, ("llama.cpp", "cpu", "Q4_K_M")),
        ({"engine": "homebrew"}, ("homebrew", "cuda", "Q4_K_M")),
    ],
)
def test_defaults_suit_the_quant_and_the_device(predictor, fields, expected):
    resolved = predictor.predict(LLAMA | fields).resolved
    assert (resolved.engine, resolved.backend, resolved.quant) == expected


@pytest.mark.parametrize(
    ("fields", "name", "element_bytes"),
    [
        ({"kv_type": "auto"}, "f16", 2),
        ({"kv_type": "Float32"}, "f32", 4),
        ({"kv_type": "8-bit"}, "q8_0", 34 / 32),
        ({"kv_type": "f8_e4m3"}, "fp8", 1),
        ({"kv_type": "q8_0 / Q4_0"}, "q8_0/q4_0", 26 / 32),
        ({"kv_type": "turbo3"}, "turbo3", 3.25 / 8),
        ({"kv_type": "q8_0", "flash_attention": False}, "q8_0/f16", 49 / 32),
        ({"kv_type": "q8_0", "engine_version": "b4753"}, "q8_0", 34 / 32),
        ({"kv_type": "q8_0", "flash_attention": False, "engine": "ollama"}, "f16", 2),
        ({"kv_type": "q5_0", "engine": "ollama"}, "q4_0", 18 / 32),
        ({"kv_type": "q8_0", "engine": "vllm"}, "fp8", 1),
        ({"kv_type": "fp8_e5m2", "engine": "vllm"}, "fp8", 1),
        ({"kv_type": "fp8/f16", "engine": "vllm"}, "f16", 2),
    ],
)
def test_cache_types(predictor, fields, name, element_bytes):
    answer = predictor.predict(LLAMA | fields, context=8192)  # 2^29 elements
    assert (answer.resolved.kv_type, answer.fit.kv_cache_gib) == (
        name,
        pytest.approx(element_bytes / 2, abs=1e-5),
    )


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"kv_type": "q9"}, "kv_type"),
        ({"kv_type": "q8_0/"}, "kv_type"),
        ({"backend": "metal"}, "backend"),
        ({"engine": "vllm", "gpu_layers": 10}, "gpu_layers"),
        ({"engine": "vllm", "model": "qwen3-30b-a3b", "cpu_moe_layers": 10}, "cpu_moe_layers"),
        ({"engine": "vllm", "device_count": 3, "split": "tensor"}, "split"),
        ({"usable_memory_gb": 25}, "usable_memory_gb"),
        ({"device": "2x 3090", "device_count": 3}, "device_count"),
        ({"model_bytes": 4_900_000}, "model_bytes"),
        ({"params_b": 8, "active_params_b": 9}, "active_params_b"),
        ({"quant": "home-made"}, "quant"),
    ],
)
def test_an_impossible_setup_names_its_field(predictor, fields, field):
    with pytest.raises(InputError, match=f"^{field}: "):
        predictor.predict(LLAMA | fields)
