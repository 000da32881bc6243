"""The many ways in which people name a spreadsheet's columns."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from tokcast.training.data.record import COLUMNS
from tokcast.training.readers.fields import GIB_UNITS, MS_UNITS

# Beside the record's own fields: `speed`, `throughput` and `memory`, whose meaning depends on the rest of the
# row; `batch_size`, which may be llama.cpp's -b; `tpot_ms`, `model_gb`, `power_w`, `n_batch` and
# `graphs`, the opposite of `eager`; `test`; `prefill_and_decode`, two rates in one cell; and the times that
# a rate can be checked against.
_RATES = {
    "decode_tps": "decode|decoding|generation|gen|tg|eval|output|out|response|text generation"
    "|token generation|decode tg|tg decode|per user|per stream|per request|per sequence|decode per user"
    "|output per user|inference|s tg",
    "prefill_tps": "prefill|pp|prefill pp|pp prefill|prompt|prompt eval|prompt processing|input|in"
    "|prompt evaluation|s pp",
    "decode_total_tps": "total|aggregate|decode total|total decode|aggregate decode|batch|total output"
    "|total generation",
    "e2e_total_tps": "e2e|end to end|e2e total",
    "acceptance_rate": "acceptance|accept|draft acceptance|draft accept|mtp acceptance",
    "prefill_and_decode": "pp tg|prefill decode|prompt generation|prompt gen",
    "speed": "",
}
_OTHERS = {
    "decode_tps": "decode|generation|gen|tg|decode tg|tg decode|text generation|token generation",
    "prefill_tps": "prefill|pp|prefill pp|pp prefill|prompt processing|prompt eval",
    "ttft_ms": "ttft|time to first token|first token|first token latency|time to 1st token",
    "prefill_s": "prefill time|prompt time|prompt eval time|prompt eval duration|prompt processing time"
    "|pp time"
    "|processing time|t pp|prefill duration",
    "decode_s": "decode time|generation time|gen time|eval time|eval duration|tg time|t tg|decode duration"
    "|generation duration|output time",
    "run_s": "time|duration|elapsed|elapsed time|time taken|seconds|secs",
    "total_s": "total time|total duration|wall time|e2e time|latency|e2e latency|total latency",
    "tpot_ms": "tpot|time per output token|itl|inter token latency|per token|per tok",
    "peak_vram_gib": "peak vram|peak memory|peak mem|vram used|vram usage|vram use|memory used"
    "|memory usage|used vram|max vram|vram peak|gpu memory used",
    "memory": "vram|memory|mem",
    "device_memory_gb": "gpu memory|gpu vram|device mem|device memory|total vram|vram size|unified memory",
    "model": "model|model name|llm|family|model family|model id|hf id|model file|file|gguf|modell|modelo"
    "|modele",
    "quant": "quant|quantization|quantisation|precision|quant type|quant level|dtype|quantisierung",
    "params_b": "params|parameters|params b|parameters b",
    "model_gb": "size|model size|file size",
    "device": "device|gpu|gpu name|gpu model|gpu type|hardware|card|graphics card|video card|accelerator|chip"
    "|device name|grafikkarte",
    "device_count": "gpu count|num gpus|number of gpus|no of gpus|n gpus|cards|device count|num gpu",
    "cpu": "cpu|processor|cpu model",
    "ram": "ram|system ram|system memory",
    "threads": "threads|n threads|cpu threads",
    "engine": "engine|runtime|framework|software|inference engine|server",
    "engine_version": "version|build|engine version",
    "backend": "backend|api",
    "context": "context|ctx|context length|context size|context window|ctx size|ctx len|n ctx|num ctx"
    "|ctx alloc|max context|kontext|context tokens",
    "depth": "depth|n depth|context depth|cached tokens|n kv",
    "prompt_tokens": "prompt|prompt tokens|prompt length|prompt len|prompt size|input|input tokens"
    "|input length|input len|n prompt|isl|prefill tokens|tokens in|prompt eval count|pp tokens",
    "output_tokens": "output|output tokens|output length|output len|generated tokens|gen tokens"
    "|tokens generated|n gen|osl|completion tokens|new tokens|tokens out|tokens|eval count|tg tokens"
    "|decode tokens|generation tokens|response tokens",
    "batch": "concurrency|users|concurrent users|concurrent requests|parallel|parallel requests|streams"
    "|sequences",
    "batch_size": "batch|batch size|batchsize|bs",
    "n_batch": "n batch",
    "ubatch": "ubatch|n ubatch|ub",
    "kv_type": "kv|kv type|kv cache|kv cache type|kv quant|cache type|kv cache dtype",
    "flash_attention": "fa|flash attn|flash attention",
    "gpu_layers": "ngl|gpu layers|n gpu layers|layers on gpu|offloaded layers",
    "cpu_moe_layers": "ncmoe|n cpu moe",
    "speculative": "speculative decoding|spec decoding|mtp",
    "speculative_method": "spec method|spec type|speculation|speculation method|draft method"
    "|speculative algorithm",
    "draft_tokens": "draft max|draft n max|spec draft n max|n max|draft length|num draft tokens|spec tokens"
    "|speculative tokens|num speculative tokens|mtp tokens",
    "draft_model": "drafter|model draft|speculative model",
    "acceptance_rate": "acceptance|accept|draft acceptance|mtp acceptance",
    "accepted_length": "accept length|acceptance length|accept len",
    "eager": "enforce eager|eager mode",
    "graphs": "cuda graphs|cuda graph",
    "power_limit_w": "power limit|power cap|pl",
    "power_w": "power|power draw|watts",
    "date": "date|timestamp|tested|test date|datum",
    "contributor": "user|author|submitter|tester|submitted by",
    "note": "note|notes|comment|comments|remarks",
    "external_id": "id|run id|submission id|result id|entry id|benchmark id|record id|uuid",
    "test": "test|benchmark|phase|metric",
    "repeats": "runs|repetitions|reps",
}
_FIELD_OF = {
    is_rate: {spelling: field for field, spellings in table.items() for spelling in spellings.split("|")}
    for is_rate, table in ((True, _RATES), (False, _OTHERS))
}
_RATE = re.compile(
    r"\b(?:(?<!first )(?<!per )(?:tokens?|toks?|tk|t) (?:per )?(?:s|sec|second)|tps|speed|rate|throughput)\b"
)
_TEST = re.compile(r"\b(pp|tg) ?(\d{1,7})\b")
_FILLER = {"avg", "average", "mean", "median", "p50", "w"}
_UNITS = MS_UNITS | GIB_UNITS
_TIMES = ("ttft_ms", "tpot_ms", "prefill_s", "decode_s", "run_s", "total_s")
_PHASE_TIMES = {"prefill_tps": "prefill_s", "decode_tps": "decode_s"}
_SIZES = ("peak_vram_gib", "memory", "device_memory_gb", "model_gb", "ram")


@dataclass(frozen=True)
class Column:
    field: str
    scale: float | None = None  # from the unit in the header to the field's
    tokens: int | None = None  # the 128 of `tg128`
    is_bare: bool = False  # it names a phase and no rate, so it may hold counts or times instead


@lru_cache(maxsize=4096)
def column(header: str) -> Column | None:
    """What a column holds, or None if its name is not known."""
    text = unicodedata.normalize("NFKD", header[:100].replace("#", " num ").replace("ms/tok", "ms per tok"))
    words = re.findall("[a-z0-9]+", text.encode("ascii", "ignore").decode().lower())
    exact = "_".join(words)
    if exact in COLUMNS and exact != "batch":
        return Column(exact, 1.0)
    text = " ".join(words)
    test = _TEST.search(text)
    text, rates = _RATE.subn(" ", _TEST.sub(r"\1", text))
    words = [word for word in text.split() if word not in _FILLER]
    unit = next((word for word in words if word in _UNITS and (word, rates) != ("s", 1)), None)
    if words in (["seconds"], ["secs"]) and not rates:
        return Column("run_s", _UNITS["s"])
    if unit and unit != words[0]:
        words = [word for word in words if word != "in"]  # "TTFT in ms"
    name = " ".join(dict.fromkeys(word for word in words if word != unit))
    field = _FIELD_OF[bool(rates)].get(name)
    if field == "speed" and "throughput" in exact:
        field = "throughput"
    if unit in MS_UNITS and not rates:
        field = _PHASE_TIMES.get(field or "", field)
    if field is None or (unit and field not in (_TIMES if unit in MS_UNITS else _SIZES)):
        return None
    is_bare = field in _PHASE_TIMES and not (rates or test)
    return Column(field, _UNITS[unit] if unit else None, int(test[2]) if test else None, is_bare)
