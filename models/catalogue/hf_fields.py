"""Checked access to a config.json, whose architectures name one dimension in many ways."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from tokcast.models.errors import InputError

MAX_LAYERS = 1024
MAX_DIMENSION = 2**24

_NESTED = ("text_config", "llm_config", "language_config", "thinker_config")
_MAX_NESTING = 3
_SPELLINGS = {
    "hidden_size": ("d_model", "n_embd", "n_embed", "dim", "model_dim"),
    "num_hidden_layers": ("n_layer", "n_layers", "num_layers", "num_transformer_layers"),
    "num_attention_heads": ("n_head", "n_heads", "num_heads"),
    "num_key_value_heads": ("num_kv_heads", "n_head_kv", "n_kv_heads", "kv_n_heads", "multi_query_group_num"),
    "head_dim": ("attention_head_dim", "kv_channels"),
    "intermediate_size": ("ffn_hidden_size", "ffn_dim", "n_inner", "hidden_dim", "block_ff_dim"),
    "vocab_size": ("padded_vocab_size",),
    "max_position_embeddings": ("n_positions", "max_seq_len", "seq_length", "max_sequence_length", "n_ctx"),
    "num_experts": ("num_local_experts", "n_routed_experts", "moe_num_experts"),
    "num_experts_per_tok": (
        *("experts_per_token", "num_experts_per_token", "top_k_experts", "moe_top_k", "moe_topk", "moe_k"),
    ),
    "moe_intermediate_size": ("expert_intermediate_size",),
    "n_shared_experts": ("num_shared_experts", "num_shared_expert", "moe_num_shared_experts"),
    "shared_expert_intermediate_size": (
        *("moe_shared_expert_intermediate_size", "shared_intermediate_size", "share_expert_dim"),
    ),
    "first_k_dense_replace": ("num_dense_layers", "moe_layer_start_index"),
    "index_topk": ("indexer_budget",),
    "rope_scaling": ("rope_parameters",),
    "sliding_window": ("sliding_window_size", "attention_chunk_size"),
    "sliding_window_pattern": ("_sliding_window_pattern", "global_attn_every_n_layers"),
    "layer_types": ("layers_block_type",),
    "tie_word_embeddings": ("tie_embedding", "tie_embeddings"),
    "mamba_d_state": ("ssm_state_size", "mamba_state_dim", "state_size"),
    "mamba_d_conv": ("conv_kernel",),
    "mamba_expand": ("expand",),
    "mamba_n_heads": ("mamba_num_heads",),
    "mamba_d_head": ("mamba_head_dim",),
    "mamba_n_groups": ("n_groups", "mamba_num_groups"),
    "mamba_dt_rank": ("time_step_rank",),
}

# What each model class assumes, or has built in, where its config.json is silent.
_TIED = {"tie_word_embeddings": True}
_UNGATED = {"gated_mlp": False}
_MULTI_QUERY = {"multi_query": True}
_GEMMA = {**_TIED, "head_dim": 256}
_GATED_ATTENTION = {"attn_output_gate": True}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "gemma": _GEMMA,
    "gemma2": {**_GEMMA, "sliding_window_pattern": 2, "sliding_window": 4096},
    "gemma3": {
        **_GEMMA,
        **{"sliding_window_pattern": 6, "sliding_window": 4096, "max_position_embeddings": 131_072},
        **{"num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 262_208},
    },
    "gemma3n": {**_GEMMA, "sliding_window_pattern": 5, "altup_num_inputs": 4},
    "gemma4": {**_GEMMA, "sliding_window_pattern": 6},
    "cohere": _TIED,
    "cohere2": {**_TIED, "sliding_window_pattern": 4},
    "gpt_oss": {"sliding_window_pattern": 2},
    "olmo3": {"sliding_window_pattern": 4},
    "llama4": {"sliding_window_pattern": 4, "n_shared_experts": 1},
    **dict.fromkeys(("qwen3_next", "qwen3_5", "qwen3_5_moe", "afmoe"), _GATED_ATTENTION),
    "qwen4_exp": _GATED_ATTENTION | {"hc_count": 4, "hc_lowrank": 320},
    **dict.fromkeys(("lfm2", "lfm2_moe", "smollm3", "ernie4_5", "ernie4_5_moe", "mamba"), _TIED),
    **dict.fromkeys(("gpt2", "gpt_neo", "opt", "bloom", "mpt", "starcoder2"), _TIED | _UNGATED),
    **dict.fromkeys(("falcon", "gpt_bigcode"), _TIED | _UNGATED | _MULTI_QUERY),
    **dict.fromkeys(("gpt_neox", "gptj", "codegen", "phi", "nemotron", "nemotron_h"), _UNGATED),
    **dict.fromkeys(("arcee", "apertus", "persimmon", "rwkv", "rwkv6", "rwkv7"), _UNGATED),
}
# LLaVA-style wrappers leave out whatever equals the 7B model's value.
_SEVEN_B = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 32_000}
_NESTED_DEFAULTS = {
    "llama": {**_SEVEN_B, "intermediate_size": 11_008},
    "mistral": {**_SEVEN_B, "intermediate_size": 14_336, "num_key_value_heads": 8},
}

_read_keys: ContextVar[set[str] | None] = ContextVar("read_keys", default=None)


@contextmanager
def noting_keys() -> Iterator[set[str]]:
    """Collects every key, at any depth, whose value a `Config` gives out meanwhile."""
    keys: set[str] = set()
    token = _read_keys.set(keys)
    try:
        yield keys
    finally:
        _read_keys.reset(token)


def refuse(message: str) -> NoReturn:
    raise InputError("hf_config", message)


class Config:
    """Each getter returns a value of the right type and range, or raises `InputError`."""

    def __init__(self, values: Mapping[str, Any], model_type: str = "") -> None:
        self._values = values
        self.model_type = model_type

    @classmethod
    def of_decoder(cls, config: object) -> "Config":
        """The text decoder's fields, out of any multimodal wrapper, over its class's defaults."""
        if not isinstance(config, Mapping):
            refuse("Must be a JSON object.")
        inner, inherited, is_nested = cls(config), {}, False
        for _ in range(_MAX_NESTING):
            for key in ("tie_word_embeddings", "torch_dtype", "dtype", "quantization_config", "quantization"):
                if inner.has(key):
                    inherited[key] = inner.raw(key)
            model_type = inner.text("model_type") or inner.model_type
            key = next(filter(inner.has, _NESTED), "")
            if not key:
                break
            inner, is_nested = cls(inner.section(key)._values, model_type), True
        if model_type == "deepseek_v3" and cls(config).text("model_type").startswith("kimi"):
            model_type = "kimi_k2"  # transformers saves Kimi's decoder under the class that runs it
        model_type = model_type.lower().replace("-", "_").removesuffix("_text")
        values = {**inner.section("attn_config")._values, **inner.section("ffn_config")._values}
        merged = cls({**values, **inner._values})
        defaults = {**_DEFAULTS.get(model_type, {}), **inherited}
        if is_nested:
            defaults |= _NESTED_DEFAULTS.get(model_type, {})
        if merged.has("compress_rates"):  # transformers names each layer's kind, in place of its ratio
            rates = merged.section("compress_rates")
            defaults["compress_ratios"] = [rates.count(str(kind)) for kind in merged.items("layer_types")]
        missing = {key: value for key, value in defaults.items() if not merged.has(key)}
        return cls({**merged._values, **missing}, model_type)

    def raw(self, key: str, default: Any = None) -> Any:
        for spelling in (key, *_SPELLINGS.get(key, ())):
            if (value := self._values.get(spelling)) is not None:
                if (noted := _read_keys.get()) is not None:
                    noted.add(spelling)
                return value
        return default

    def has(self, key: str) -> bool:
        return self.raw(key) is not None

    def size(self, key: str, default: int | None = None, high: int = MAX_DIMENSION) -> int:
        """A positive whole number, which is required unless there is a default."""
        if (value := self.raw(key, default)) is None:
            refuse(f"`{key}` is missing.")
        return _whole(key, value, 1, high)

    def count(self, key: str, high: int = MAX_DIMENSION) -> int:
        """A whole number, 0 where it is missing."""
        return _whole(key, self.raw(key), 0, high) if self.has(key) else 0

    def factor(self, key: str, default: float) -> float:
        value = self.raw(key, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1000:
            refuse(f"`{key}` must be a number from 0 to 1,000.")
        return float(value)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.raw(key, default)
        if value not in (True, False):
            refuse(f"`{key}` must be true or false.")
        return bool(value)

    def text(self, key: str) -> str:
        value = self.raw(key, "")
        if not isinstance(value, str) or len(value) > MAX_LAYERS:
            refuse(f"`{key}` must be a short text.")
        return value

    def section(self, key: str) -> "Config":
        return as_section(key, self.raw(key, {}))

    def items(self, key: str) -> list[Any]:
        value = self.raw(key, [])
        if not isinstance(value, list) or len(value) > 2 * MAX_LAYERS:
            refuse(f"`{key}` must be a list with at most one item for each layer.")
        return value

    def numbers(self, key: str) -> list[int]:
        return [_whole(key, item, 0, MAX_DIMENSION) for item in self.items(key)]

    def per_layer(self, key: str, layers: int, default: int = 0) -> list[int]:
        """A field that is one number, or a list with one for each layer (and perhaps for MTP layers)."""
        if not isinstance(self.raw(key), list):
            return [self.count(key) if self.has(key) else default] * layers
        if len(values := self.numbers(key)) < layers:
            refuse(f"`{key}` must have one item for each of the {layers} layers.")
        return values[:layers]

    def by_layer(self, key: str, layers: int) -> list[tuple[int, "Config"]]:
        """An object with a section for some of the layers, under their numbers."""
        sections = self.section(key)._values
        if not all(re.fullmatch(r"[0-9]{1,4}", str(at)) for at in sections):
            refuse(f"`{key}` must have a layer's number for each key.")
        return [(int(at), as_section(key, own)) for at, own in sections.items() if int(at) < layers]

    def first_section(self) -> "Config":
        return as_section("config_groups", next(iter(self._values.values()), {}))


def as_section(key: str, value: object) -> Config:
    if not isinstance(value, Mapping):
        refuse(f"`{key}` must be a JSON object.")
    return Config(value)


def _whole(key: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high or value % 1:
        refuse(f"`{key}` must be a whole number from {low} to {high:,}.")
    return int(value)
