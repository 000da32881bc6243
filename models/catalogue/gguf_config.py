"""Rewrites GGUF metadata as the config.json that describes the same model."""

from collections.abc import Mapping
from typing import Any

from tokcast.models.catalogue.hf_fields import MAX_LAYERS, Config

# llama.cpp's architectures that Hugging Face names differently.
_MODEL_TYPES = {
    "qwen2moe": "qwen2_moe",
    "qwen3moe": "qwen3_moe",
    "qwen3next": "qwen3_next",
    "qwen35": "qwen3_5",
    "qwen35moe": "qwen3_5_moe",
    "deepseek2": "deepseek_v3",
    "nemotron_h_moe": "nemotron_h",
    "granitehybrid": "granitemoehybrid",
    "lfm2moe": "lfm2_moe",
    "gptneox": "gpt_neox",
    "phi2": "phi",
    "starcoder": "gpt_bigcode",
    "command-r": "cohere",
}
KEYS = {
    "embedding_length": "hidden_size",
    "context_length": "max_position_embeddings",
    "feed_forward_length": "intermediate_size",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.value_length": "v_head_dim",
    "attention.sliding_window": "sliding_window",
    "attention.shared_kv_layers": "num_kv_shared_layers",
    "attention.q_lora_rank": "q_lora_rank",
    "attention.kv_lora_rank": "kv_lora_rank",
    "attention.indexer.head_count": "index_n_heads",
    "attention.indexer.key_length": "index_head_dim",
    "attention.indexer.top_k": "index_topk",
    "embedding_length_per_layer_input": "hidden_size_per_layer_input",
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
    "expert_shared_count": "n_shared_experts",
    "expert_shared_feed_forward_length": "shared_expert_intermediate_size",
    "leading_dense_block_count": "first_k_dense_replace",
    "interleave_moe_layer_step": "interleave_moe_layer_step",
    "moe_latent_size": "moe_latent_size",
    "full_attention_interval": "full_attention_interval",
    "shortconv.l_cache": "conv_L_cache",
    "wkv.head_size": "head_size",
}
_LLAMA4_CHUNK = 8192  # built into llama.cpp


def config_from_gguf(metadata: Mapping[str, Any], tensors: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    """Tensor names settle what the metadata leaves unsaid: tying, gating and which layers have experts."""
    architecture = Config(metadata).text("general.architecture")
    prefix = f"{architecture}."
    own = Config({key.removeprefix(prefix): metadata[key] for key in metadata if key.startswith(prefix)})
    layers = own.size("block_count", high=MAX_LAYERS) - own.count("nextn_predict_layers")
    config: dict[str, Any] = {name: own.raw(key) for key, name in KEYS.items() if own.raw(key)}
    config |= {
        "model_type": _MODEL_TYPES.get(architecture, architecture),
        "num_hidden_layers": layers,
        "num_attention_heads": max(own.per_layer("attention.head_count", layers), default=0),
        "vocab_size": _vocab(metadata, own, tensors),
        "multi_query": False,  # the KV heads are stated
        "block_auto_adjust_ff_dim": False,  # and so is the real width
    }
    if "token_embd.weight" in tensors:
        config["tie_word_embeddings"] = "output.weight" not in tensors
    if down := next((name for name in tensors if ".ffn_down" in name and name.endswith(".weight")), None):
        up = tensors.get(down.replace("down", "up"), ())
        is_fused = up[1:2] != tensors[down][:1]  # Phi-3 and GLM-4 keep the gate inside `up`
        config["gated_mlp"] = is_fused or down.replace("down", "gate") in tensors
    if any("ffn_down_exps" in name for name in tensors):
        has_experts = [f"blk.{at}.ffn_down_exps.weight" in tensors for at in range(layers)]
        config["mlp_layer_types"] = ["sparse" if sparse else "dense" for sparse in has_experts]
    config |= _attention(own, architecture) | _recurrence(own, architecture, config)
    if layer_types := _layer_types(own, architecture, layers, config):
        config["layer_types"] = layer_types
    return config


def _vocab(metadata: Mapping[str, Any], own: Config, tensors: Mapping[str, tuple[int, ...]]) -> int | None:
    tokens, table = metadata.get("tokenizer.ggml.tokens"), tensors.get("token_embd.weight", ())
    listed = len(tokens) if isinstance(tokens, range | list) else tokens if isinstance(tokens, int) else 0
    return own.count("vocab_size") or listed or (table[1] if len(table) == 2 else None)


def _attention(own: Config, architecture: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if own.count("attention.kv_lora_rank"):
        rope_dim = own.count("rope.dimension_count")
        key_dim = own.count("attention.key_length_mla") or own.size("attention.key_length")
        value_dim = own.count("attention.value_length_mla") or own.size("attention.value_length")
        fields.update(qk_rope_head_dim=rope_dim, qk_nope_head_dim=key_dim - rope_dim, v_head_dim=value_dim)
    if swa_dim := own.count("attention.key_length_swa"):
        fields |= {"swa_head_dim": swa_dim, "v_head_dim": None}
    if isinstance(period := own.raw("attention.sliding_window_pattern"), int):
        fields["sliding_window_pattern"] = period
    elif architecture in ("olmo2", "exaone4"):  # with a window, these are OLMo 3 and the 32B model
        fields["sliding_window_pattern"] = 4
    if architecture == "llama4" and not own.has("attention.sliding_window"):
        fields["sliding_window"] = _LLAMA4_CHUNK
    if architecture == "gemma4" and own.count("expert_count"):
        fields["enable_moe_block"] = True
    return fields


def _recurrence(own: Config, architecture: str, config: Mapping[str, Any]) -> dict[str, Any]:
    if head_dim := own.count("kda.head_dim"):
        return {"linear_attn_config": {"head_dim": head_dim, "num_heads": config["num_attention_heads"]}}
    if not own.has("ssm.inner_size"):
        return {}
    inner, state, kernel = own.size("ssm.inner_size"), own.size("ssm.state_size"), own.size("ssm.conv_kernel")
    heads, groups = own.size("ssm.time_step_rank"), own.count("ssm.group_count")
    if architecture.startswith("qwen"):  # Gated DeltaNet, stored under Mamba's keys
        return {
            "linear_num_value_heads": heads,
            "linear_value_head_dim": inner // heads,
            "linear_num_key_heads": groups,
            "linear_key_head_dim": state,
            "linear_conv_kernel_dim": kernel,
            "full_attention_interval": own.size("full_attention_interval", 4),
        }
    fields = {"mamba_d_ssm": inner, "mamba_d_state": state, "mamba_d_conv": kernel}
    if not groups:
        return fields | {"mamba_dt_rank": heads}
    return fields | {"mamba_n_heads": heads, "mamba_d_head": inner // heads, "mamba_n_groups": groups}


def _layer_types(own: Config, architecture: str, layers: int, config: Mapping[str, Any]) -> list[str] | None:
    if isinstance(pattern := own.raw("attention.sliding_window_pattern"), list):
        return ["sliding_attention" if is_sliding else "full_attention" for is_sliding in pattern[:layers]]
    if not isinstance(own.raw("attention.head_count_kv"), list):
        return None
    is_hybrid = own.has("ssm.inner_size") or own.has("shortconv.l_cache") or "linear_attn_config" in config
    feed_forward = "moe" if own.count("expert_count") else "mlp"
    heads = own.per_layer("attention.head_count_kv", layers)
    kinds = []
    for kv_heads, width in zip(heads, own.per_layer("feed_forward_length", layers), strict=True):
        is_only_ffn = not is_hybrid or (width and architecture.startswith("nemotron_h"))
        kinds.append("attention" if kv_heads else feed_forward if is_only_ffn else "recurrent")
    return kinds if set(kinds) != {"attention"} else None
