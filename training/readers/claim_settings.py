"""What a sentence says of a run beside its names and speeds: the engine, the context, the batch and so on."""

import re
from collections.abc import Callable

from tokcast.training.readers.labels import backend_name, engine_name
from tokcast.training.readers.mentions import Mention, masked

_COUNT = r"(?<![\w.,])(\d{1,3}(?:,\d{3})+|\d{1,7}|\d{1,4}(?:\.\d)?k)(?![\w]|[.,]\d)"
_TOKENS = r"(?:[ -]tok(?:en)?s?)?"
_IS = r"(?: (?:length|size|window))?(?: (?:of|is|at|set to|to))?[ :=]{1,3}~?"
_CONTEXT = r"(?:context|ctx)"
_CACHE_TYPE = r"(?<![\w-])(q[4-8](?:_[01])?|fp8|fp?16)"
_WITHOUT = r"\b(no |without |w/o )?"


def _count(match: re.Match[str]) -> int:
    digits = next(filter(None, match.groups())).lower().replace(",", "")
    return round(float(digits[:-1]) * 1024) if digits.endswith("k") else int(digits)


def _cache_type(match: re.Match[str]) -> str:
    name = (match[1] or match[2]).lower()
    return f"{name}_0" if len(name) == 2 else name


def _switch(match: re.Match[str]) -> bool:
    return not any(match.groups())


def _milliseconds(match: re.Match[str]) -> float:
    number, unit = filter(None, match.groups())
    return float(number) * (1 if unit.lower() == "ms" else 1000)


_TIME = r"(?<![\w.])(\d{1,6}(?:\.\d{1,4})?) ?(ms|s|secs?|seconds?)\b"
_TTFT = r"(?:ttft|(?:time )?to (?:the )?first token)"
_READERS: dict[str, tuple[str, Callable[[re.Match[str]], object]]] = {
    "engine": (
        r"(?<![\w/.-])(?:ik[_-]llama(?:\.cpp)?|llama[. -]?cpp|llama-(?:server|cli|bench)|llamafile|ollama"
        r"|lm ?studio"
        r"|kobold(?:\.?cpp)?|vllm|sglang|(?:tensorrt|trt)-?llm|exllama(?:v[23])?|tabbyapi"
        r"|mlx(?:[-_]lm)?)(?![\w/-])",
        lambda match: engine_name(re.sub("(?i)^kobold$", "koboldcpp", match[0])),
    ),
    "engine_version": (r"\b(?:build )?(b\d{4,5})\b", lambda match: match[1].lower()),
    "backend": (
        r"\b(?:vulkan|rocm|sycl|cpu[ -]only|only (?:the )?cpu|no gpu)\b",
        lambda m: backend_name(m[0]) or "cpu",
    ),
    "ttft_ms": (rf"{_TTFT}{_IS}(?:about |around )?{_TIME}|{_TIME} {_TTFT}", _milliseconds),
    "kv_type": (
        rf"{_CACHE_TYPE} (?:kv(?:[ -]cache)?|cache)\b|\b(?:kv(?:[ -]cache)?|-ctk){_IS}{_CACHE_TYPE}",
        _cache_type,
    ),
    "depth": (
        rf"{_COUNT}{_TOKENS} (?:deep|depth|(?:already )?in (?:the )?{_CONTEXT}"
        rf"|(?:of )?{_CONTEXT} (?:filled|used|full))\b"
        rf"|\b(?:full|filled) {_COUNT}{_TOKENS} {_CONTEXT}|(?:\bdepth|(?<!\S)-d){_IS}{_COUNT}"
        rf"|@ ?d(\d{{1,7}})",
        _count,
    ),
    "full_context": (rf"(?:\bat|@) ~?{_COUNT}{_TOKENS} (?:of )?{_CONTEXT}\b", _count),
    "context": (
        rf"{_COUNT}{_TOKENS} (?:of )?{_CONTEXT}\b|(?:\b(?:num_|n_)?{_CONTEXT}|(?<!\S)-c){_IS}{_COUNT}",
        _count,
    ),
    "prompt_tokens": (
        rf"{_COUNT}[ -]tok(?:en)?s? (?:long )?(?:prompt|input)|\b(?:an?|with) {_COUNT} prompt\b(?! (?:proc"
        r"|eval))"
        rf"|\bprompt(?: of|:)? {_COUNT} tokens\b",
        _count,
    ),
    "batch": (
        rf"{_COUNT} (?:(?:concurrent|parallel|simultaneous)(?: \w{{4,9}}s)?|users|streams)\b"
        rf"|\bconcurrency{_IS}{_COUNT}"
        r"|\b(?:batch(?: size)?|bs)(?: of)?[ :=]{1,2}(\d\d?)\b",
        _count,
    ),
    "gpu_layers": (
        rf"(?<!\w)-?ngl{_IS}{_COUNT}|{_COUNT}(?:(?:/| of )\d{{1,3}})? (?:gpu layers"
        r"|layers (?:offloaded )?(?:on|to) (?:the )?gpu"
        r"|layers offloaded(?! to))",
        _count,
    ),
    "cpu_moe_layers": (rf"(?<!\w)-{{0,2}}(?:n-cpu-moe|ncmoe){_IS}{_COUNT}", _count),
    "threads": (rf"{_COUNT} threads\b", _count),
    "power_limit_w": (
        r"\b(?:limit(?:ed)?|capped)(?: (?:to|at|of))? (\d{2,4}) ?w(?:atts)?\b"
        r"|\b(\d{2,4}) ?w (?:power )?(?:limit|cap)\b",
        _count,
    ),
    "flash_attention": (
        rf"{_WITHOUT}(?:flash[ -]?att(?:ention|n)|fa)\b(?:[ =](?:(off|0|disabled)|on|1|enabled)\b)?",
        _switch,
    ),
    "speculative": (
        rf"{_WITHOUT}(?<![\w-])(?:spec(?:ulative)?[ -]decod(?:ing|e)|mtp|eagle-?3?|dflash"
        r"|draft model)(?![\w-])(?: (?:(off|disabled)|on|enabled)\b(?! \w))?",
        _switch,
    ),
}
_PATTERNS = {kind: (re.compile(pattern, re.IGNORECASE), read) for kind, (pattern, read) in _READERS.items()}


def settings_in(text: str) -> list[Mention]:
    found: list[Mention] = []
    for kind, (pattern, read) in _PATTERNS.items():
        if new := [Mention(*match.span(), kind, read(match)) for match in pattern.finditer(text)]:
            found += new
            text = masked(text, new)
    return found
