"""Frozen answers, which show exactly what a change to the code moves.

    python tests/support/frozen.py            list the answers that differ
    python tests/support/frozen.py --write    freeze them again, after a deliberate change

They come from release 1's stored predictor, so that retraining the shipped one moves none of them.
"""

import json
import lzma
import math
import os
import random
import sys
from functools import cache
from pathlib import Path

import orjson

from tokcast.models.artifact import Artifact
from tokcast.models.check import check
from tokcast.models.errors import InputError
from tokcast.models.guide import shapes
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.sweep import sweep
from tokcast.models.predictor import Predictor

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS = FIXTURES / "answers.jsonl.xz"
TODAY = "2026-12-15"  # as in conftest.py

CALLS = {
    "predict": Predictor.predict,
    "check": check,
    "recommend": lambda p, ask: recommend(p, shipped_prices(), shapes.RecommendRequest.parse(ask)),
    "runnable": lambda p, ask: runnable(p, shapes.RunnableRequest.parse(ask)),
    "sweep": lambda p, ask: sweep(p, shipped_prices(), shapes.SweepRequest.parse(ask)),
    "capacity": lambda p, ask: capacity(p, shapes.CapacityRequest.parse(ask)),
}

_MODELS = (
    *("llama-3.1-8b", "llama-2-7b", "Llama 3.3 70B", "qwen3:30b-a3b", "gpt-oss-120b", "gpt-oss-20b"),
    *("gemma-3-27b", "deepseek-v3", "qwen3.6-35b-a3b", "qwen3.5-9b", "Qwen/Qwen3-8B-AWQ", "smollm-135m"),
    *("unsloth/Qwen3-32B-GGUF:Q5_K_M", "Qwen3-14B-Q6_K.gguf", "mlx-community/gemma-3-12b-it-4bit"),
)
_DEVICES = (
    *("RTX 4090", "rtx-3090", "2x 3090", "4x 3090", "RTX 3060", "rtx-5090", "3090 + 3060 12GB", "Arc B580"),
    *("RX 7900 XTX", "4090 + 7900 XTX", "M4 Max", "M3 Ultra", "M1 8GB", "2x M3 Ultra", "gb10", "H100"),
    *("8x H200", "3x A100", "MI300X", "Strix Halo", "Radeon 780M", "Ryzen 9 7950X", "2x EPYC 9654", "P40"),
)
_ENGINES = (
    *("llama.cpp", "ollama", "LM Studio", "koboldcpp", "ik_llama.cpp", "llamafile", "mlx", "vllm", "vllm"),
    *("sglang", "trt-llm", "tgis", "tabbyAPI", "transformers", "hipfire", "zorb"),
)
_QUANTS = (
    *("Q4_K_M", "Q4_K_M", "Q8_0", "Q4_0", "IQ2_XXS", "UD-Q4_K_XL", "F16", "BF16", "FP8", "AWQ", "NVFP4"),
    *("MXFP4", "MLX-4bit", "4bit", "Q4", "EXL3-4.0bpw", "MQ4", "BNB-NF4", "W8A8", "nonsense"),
)
# Each field's chance of being stated, and its values.
_FIELDS = {
    "engine": (0.6, _ENGINES),
    "quant": (0.6, _QUANTS),
    "context": (0.3, (100, 2048, 8192, 32768, 131072)),
    "depth": (0.25, (0, 1000, 16000, 100000)),
    "prompt_tokens": (0.2, (0, 16, 2048, 9000)),
    "output_tokens": (0.1, (0, 1, 1024)),
    "decode_depth": (0.04, (0, 3000)),
    "batch": (0.25, (2, 3.5, 16, 64, 512)),
    "kv_type": (0.2, ("q8_0", "q4_0", "fp8", "q8_0/q4_0", "bf16", "fp4", "q6_0", "turbo3", "x")),
    "flash_attention": (0.12, (True, False)),
    "ubatch": (0.08, (16, 256, 4096)),
    "split": (0.12, ("none", "layer", "tensor", "pipeline", "row", "data", "rpc")),
    "gpu_layers": (0.1, (0, 0, -1, 10, 30, 999)),
    "cpu_moe_layers": (0.07, (0, 8, 99)),
    "backend": (0.08, ("cuda", "rocm", "vulkan", "metal", "sycl", "cpu")),
    "device_count": (0.06, (1, 2, 4)),
    "device_memory_gb": (0.06, (8, 23.5, 64, 128)),
    "usable_memory_gb": (0.05, (6, 20, 100)),
    "power_limit_w": (0.06, (100, 250)),
    "bandwidth_gbs": (0.04, (200, 1100)),
    "fp16_tflops": (0.04, (5, 200)),
    "cpu": (0.08, ("Ryzen 7 5800X", "EPYC 9654", "i9-13900K", "unheard of")),
    "ram": (0.12, ("64GB DDR5-6000 2ch", "32GB DDR4", "512GB DDR5-4800 12ch", "lots")),
    "ram_gb": (0.08, (8, 32, 192)),
    "ram_bandwidth_gbs": (0.03, (40, 400)),
    "threads": (0.05, (4, 32)),
    "engine_version": (0.08, ("b2824", "b5000", "b9222", "0.6.3", "0.12.1", "0.35.0", "4.51.3", "main")),
    "as_of": (0.06, ("2024-06-01", "2025-09-01", "2026-06-01", "2029-01-01")),
    "speculative": (0.06, (True, True, False)),
    "accepted_length": (0.03, (2, 5)),
    "bpw": (0.04, (2.5, 4.8)),
    "model_bytes": (0.03, (5 * 10**9, 4 * 10**10)),
    "params_b": (0.04, (7, 30, 400)),
    "active_params_b": (0.02, (3, 40)),
}


@cache
def stored_predictor():
    files = json.loads(lzma.decompress((FIXTURES / "release-1" / "predictor.json.xz").read_bytes()))
    return Predictor(Artifact.from_files(files))


def answer(call, ask):
    try:
        reply = CALLS[call](stored_predictor(), ask)
    except InputError as error:
        reply = {"error": type(error).__name__, "problems": error.problems}
    return orjson.loads(orjson.dumps(reply))


def _draw(dice, catalogue, only=None, without=()):
    ask = {
        "model": dice.choice(_MODELS if dice.random() < 0.6 else list(catalogue.models)),
        "device": dice.choice(_DEVICES if dice.random() < 0.7 else list(catalogue.devices)),
    }
    often = dice.choice((0.4, 1, 1))
    for name, (chance, values) in _FIELDS.items():
        if dice.random() < chance * often and name in (only or _FIELDS):
            ask[name] = dice.choice(values)
    if "bandwidth_gbs" in ask and dice.random() < 0.5:
        ask |= {"device": "a new card", "device_memory_gb": 32}
    return {name: value for name, value in ask.items() if name not in without}


def _measured(dice, ask):
    """Figures around the prediction, only to ask the checker about."""
    predicted, figures = answer("predict", ask), {}
    for name in ("decode_tps", "decode_total_tps", "prefill_tps", "ttft_ms"):
        if dice.random() < (0.9 if name == "decode_tps" else 0.3):
            usual = (predicted.get(name) or {"value": 50})["value"]
            figures[name] = round(usual * dice.choice((1, 1, 0.9, 1.3, 0.4, 0.1, 2.5, 8)), 4)
    return figures | ({"peak_vram_gib": dice.choice((2, 20))} if dice.random() < 0.2 else {})


def questions():
    dice, catalogue = random.Random(9), stored_predictor().catalogue
    light = ("engine", "quant", "context", "batch", "kv_type", "ram")
    yield from (("predict", _draw(dice, catalogue)) for _ in range(4000))
    for _ in range(500):
        ask = _draw(dice, catalogue)
        yield "check", ask | {"measured": _measured(dice, ask)}
    for _ in range(40):
        limits = {"budget": dice.choice((None, 200, 900, 5000)), "min_decode_tps": dice.choice((None, 40))}
        limits |= {"segment": dice.choice((None, "all")), "limit": 3, "other_limit": 2}
        yield "recommend", _draw(dice, catalogue, light, ["device"]) | limits
        over = dice.choice(("depth", "batch", "quant", "cpu_moe_layers", "device", "context"))
        yield "sweep", _draw(dice, catalogue, light) | {"over": over}
    for _ in range(20):
        yield "runnable", _draw(dice, catalogue, light, ["model"]) | {"limit": 4, "min_decode_tps": 10}
        yield "capacity", _draw(dice, catalogue, light, ["batch"])


def differences(now, then, path=""):
    """Answers have five digits, and another processor may round the last one the other way."""
    if isinstance(now, dict) and isinstance(then, dict):
        for name in then:
            yield from differences(now.get(name), then[name], f"{path}.{name}")
    elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif now != then and not (type(now) is type(then) is float and math.isclose(now, then, rel_tol=2e-4)):
        yield f"{path}: {then!r} became {now!r}"[:400]


def frozen():
    return [json.loads(line) for line in lzma.decompress(ANSWERS.read_bytes()).splitlines()]


def moved(rows):
    return [
        f"{call} {ask}\n    {difference}"
        for call, ask, then in rows
        if (difference := next(differences(answer(call, ask), then), None))
    ]


if __name__ == "__main__":
    os.environ["TOKCAST_TODAY"] = TODAY
    if sys.argv[1:] == ["--write"]:
        lines = [orjson.dumps([call, ask, answer(call, ask)]) for call, ask in questions()]
        ANSWERS.write_bytes(lzma.compress(b"\n".join(lines), preset=9 | lzma.PRESET_EXTREME))
    else:
        found = moved(rows := frozen())
        print(*found[:20], f"{len(found):,} of {len(rows):,} answers differ.", sep="\n")
        sys.exit(bool(found))
