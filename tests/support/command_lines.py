"""Seeded requests that reach every branch of the commands, and a reader of the lines that they print."""

import random
import re
import shlex
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.tune.search import fastest

ENGINES = ("llama.cpp", "ik_llama.cpp", "llamafile", "koboldcpp", "ollama", "vllm", "sglang", "trtllm", "mlx")
PROGRAMS = ("llama-server", "llamafile", "koboldcpp", "ollama", "vllm", "python", "trtllm-serve")
PROGRAMS += ("mlx_lm.server", "mlx.launch")

_MODELS = (
    *("llama-3.1-8b", "llama-3.2-1b", "llama-2-7b", "Llama 3.3 70B", "qwen3-8b", "Qwen/Qwen3-32B", "qwq-32b"),
    *("qwen3:30b-a3b", "gpt-oss-20b", "gpt-oss-120b", "gemma-3-12b", "qwen3.5-9b", "glm-4.5-air"),
    *("gemma-4-e4b", "deepseek-v2-lite", "nemotron-3-nano", "hf.co/acme/Qwen3-8B/tree/step-2"),
    *("unsloth/Qwen3-14B-GGUF", "unsloth/Qwen3-8B-GGUF/Qwen3-8B-Q4_K_M.gguf", "~/my models/Qwen3-4B.gguf"),
)
_CARDS = ("RTX 4090", "RTX 5090", "2x RTX 3090", "4x RTX 3090", "RTX 5070 Ti + RTX 5090", "RX 7900 XTX")
_CARDS += ("H100", "V100", "DGX Spark", "2x DGX Spark", "Ryzen 9 7950X", "2x EPYC 9654")
_MACS = ("M4 Max 64GB", "M3 Ultra 256GB", "2x M3 Ultra 256GB", "M4 24GB")
_GGML = {
    "device": (1, (*_CARDS, *_MACS[1:], "RTX 3060 12GB", "Arc B580", "Radeon 780M", "Strix Halo")),
    "quant": (0.4, ("Q4_K_M", "Q8_0", "Q6_K", "UD-Q4_K_XL", "IQ1_S", "F16", "BF16")),
    "gpu_layers": (0.15, (0, -1, 10, 999)),
    "cpu_moe_layers": (0.1, (0, 8)),
    "backend": (0.1, ("vulkan", "cpu")),
}
_SERVING = {
    "device": (1, (*_CARDS, "8x H200", "32x H100", "B200", "MI300X", "Xeon 8480+")),
    "quant": (0.6, ("FP8", "FP8", "AWQ", "F16", "BF16", "F32", "NVFP4")),
}
_MLX = {"device": (1, _MACS), "quant": (0.4, ("MLX-4bit", "MLX-8bit", "MLX-4bit-g32", "BF16"))}
# Each field's chance of being stated, and its values.
_FIELDS = {
    "model": (1, _MODELS),
    "context": (0.5, (1000, 8192, 16_000, 50_000)),
    "batch": (0.3, (2, 3.5, 16, 300)),
    "kv_type": (0.35, ("q8_0", "q4_0", "fp8", "fp4", "q8_0/q4_0", "bf16", "q5_1", "q6_0")),
    "flash_attention": (0.2, (True, False)),
    "ubatch": (0.2, (128, 1000, 4096)),
    "split": (0.3, ("none", "layer", "tensor", "pipeline", "pipeline", "row", "data", "rpc")),
    "threads": (0.2, (6,)),
    "usable_memory_gb": (0.15, (20, 22, 58)),
    "power_limit_w": (0.1, (250,)),
    "vision": (0.2, (True, False)),
    "speculative": (0.3, (True,)),
}
# Half of the speculative requests say more. A drafter's own name implies its method.
_DRAFTS = (
    *({"speculative_method": method} for method in ("mtp", "mtp", "draft", "eagle", "dflash", "ngram")),
    *({"draft_model": name} for name in ("qwen3-0.6b", "Llama 3.2 1B", "~/my models/Qwen3-0.6B-Q8_0.gguf")),
    *({"draft_model": name} for name in ("acme/Qwen3-8B-EAGLE3", "/models/Qwen3-8B-DFlash")),
)
_LENGTHS = ({}, {}, {"draft_tokens": 1}, {"draft_tokens": 7, "acceptance_rate": 0.6}, {"accepted_length": 6})


def requests(engine, count, seed=0):
    chance, drafting = random.Random(f"{engine} {seed}"), random.Random(f"drafts {seed}")
    own = _MLX if engine == "mlx" else _SERVING if engine in ("vllm", "sglang", "trtllm") else _GGML
    for _ in range(count):
        fields = (_FIELDS | own).items()
        ask = {"engine": engine} | {k: chance.choice(v) for k, (odds, v) in fields if chance.random() < odds}
        if "speculative" in ask and drafting.random() < 0.5:
            ask |= drafting.choice(_DRAFTS) | drafting.choice(_LENGTHS)
        yield ask | {"eager": True} if drafting.random() < 0.15 else ask


def answers(predictor, asks):
    """Each request that gets a command, with its answer."""
    for fields in asks:
        try:
            answer = predictor.predict(fields)
        except InputError:
            continue
        if answer.command:
            yield fields, answer


def tuned(predictor, asks):
    """Those that tuning changes, as it changes them. Each gets a long prompt too, for larger steps."""
    longer = [ask | {"prompt_tokens": 8000} for ask in asks if "context" not in ask]
    for search in fastest(predictor, list(map(Request.parse, [*asks, *longer]))):
        if not isinstance(search, InputError) and search.best.options:
            yield search.best.request.stated()


class Call(NamedTuple):
    """One program of a command line."""

    variables: dict
    words: list

    def values(self, flag):
        """The words between a flag and the next one, or None if it is absent."""
        if flag not in self.words:
            return None
        after = self.words[self.words.index(flag) + 1 :]
        return after[: next((i for i, word in enumerate(after) if is_flag(word)), None)]

    def get(self, flag, default=None):
        values = self.values(flag)
        return default if values is None else " ".join(values)

    def number(self, flag, default=None):
        return float(value) if (value := self.get(flag)) else default


def is_flag(word):
    return bool(re.match(r"--?[a-z]", word))


def calls(line):
    """The programs of a POSIX line, or of the one that a `wsl` line carries."""
    if inside := re.search(r"wsl -e bash -lic '(.*)'$", line):
        line = inside[1].replace("''", "'")
    lexer = shlex.shlex(line.replace(" >/dev/null 2>&1", ""), posix=True, punctuation_chars=";&")
    lexer.whitespace_split, lexer.commenters = True, ""
    found = [Call({}, [])]
    for word in lexer:
        if word in (";", "&", "&&"):
            found.append(Call({}, []))
        elif not found[-1].words and (variable := re.fullmatch(r"([A-Z_]+)=(.*)", word)):
            found[-1].variables[variable[1]] = variable[2]
        else:
            found[-1].words.append(word)
    return found


def engine_call(line):
    """The first call of the engine itself."""
    return next(call for call in calls(line) if call.words[0] in PROGRAMS)
