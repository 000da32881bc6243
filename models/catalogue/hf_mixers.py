"""Weights and cache of one attention or recurrent block. Norms and biases are too small to count."""

import math
from typing import NamedTuple

from tokcast.models.catalogue.hf_fields import Config, refuse
from tokcast.models.catalogue.hf_layers import Layer


class Attention(NamedTuple):
    params: int
    kv_heads: int
    head_dim: int
    kv_elems: int  # cached for each token


class Recurrence(NamedTuple):
    params: int
    state_elems: int  # for each sequence


def attention(config: Config, layer: Layer, hidden: int, heads: int) -> Attention:
    if config.count("kv_lora_rank"):
        return _latent_attention(config, hidden, heads)
    key_dim = config.count("head_dim") or hidden // heads
    kv_heads, shares_projection = layer.kv_heads, False
    if layer.mixer == "sliding":
        kv_heads = config.count("swa_num_key_value_heads") or kv_heads
        key_dim = config.count("swa_head_dim") or key_dim
    else:
        key_dim = config.count("global_head_dim") or key_dim
        kv_heads = config.count("num_global_key_value_heads") or kv_heads
        shares_projection = config.flag("attention_k_eq_v")  # engines still cache both
    key_dim = layer.head_dim or key_dim
    if not 1 <= kv_heads <= heads:
        refuse("`num_key_value_heads` must be from 1 to `num_attention_heads`.")
    if not key_dim:
        refuse("`num_attention_heads` cannot be more than `hidden_size`.")
    value_dim = config.count("v_head_dim") or key_dim
    if groups := config.count("o_groups"):  # DeepSeek-V4: low-rank Q and O, and one vector as K and V
        query = config.size("q_lora_rank") * (hidden + heads * key_dim)
        output = config.size("o_lora_rank") * (heads * key_dim + groups * hidden)
        return Attention(query + hidden * key_dim + output, kv_heads, key_dim, kv_heads * key_dim)
    query = heads * key_dim * (2 if config.flag("attn_output_gate") else 1)
    kv_elems = kv_heads * (key_dim + value_dim)
    projected = kv_heads * key_dim if shares_projection else kv_elems
    return Attention(hidden * (query + projected + heads * value_dim), kv_heads, key_dim, kv_elems)


def _latent_attention(config: Config, hidden: int, heads: int) -> Attention:
    rank, rope_dim = config.size("kv_lora_rank"), config.count("qk_rope_head_dim")
    plain_dim = config.size("qk_nope_head_dim")
    value_dim, query_rank = config.size("v_head_dim", plain_dim), config.count("q_lora_rank")
    query_width = heads * (plain_dim + rope_dim)
    params = query_rank * (hidden + query_width) if query_rank else hidden * query_width
    params += hidden * (rank + rope_dim) + rank * heads * (plain_dim + value_dim)
    params += heads * value_dim * hidden * (2 if config.flag("mla_use_output_gate") else 1)
    return Attention(params, heads, plain_dim + rope_dim, rank + rope_dim)


def sparse_extras(config: Config, layers: list[Layer], hidden: int) -> tuple[int, int]:
    """Parameters and cached elements per token, over all layers, of indexers and compressed caches."""
    index_dim, index_heads = config.count("index_head_dim"), config.count("index_n_heads")
    indexer = config.count("q_lora_rank") * index_heads * index_dim + hidden * index_heads
    if not config.has("compress_ratios"):
        owners = sum(layer.attends for layer in layers) - config.items("indexer_types").count("shared")
        return max(owners, 0) * (indexer + hidden * index_dim), max(owners, 0) * index_dim
    params, elems = 0, 0.0
    for ratio in filter(None, config.per_layer("compress_ratios", len(layers))):
        is_indexed = ratio == 4  # these layers also compress overlapping spans, with twice the weights
        width = config.size("head_dim") + index_dim * is_indexed
        params += 2 * hidden * width * (1 + is_indexed) + indexer * is_indexed
        elems += width / ratio
    return params, math.ceil(elems)


def recurrence(config: Config, hidden: int, heads: int) -> Recurrence:
    if config.has("linear_num_value_heads"):  # Gated DeltaNet
        value_heads, key_dim = config.size("linear_num_value_heads"), config.size("linear_key_head_dim")
        keys = config.size("linear_num_key_heads") * key_dim
        values = value_heads * config.size("linear_value_head_dim")
        convolved = (config.size("linear_conv_kernel_dim", 4) - 1) * (2 * keys + values)
        return Recurrence(hidden * (2 * keys + 3 * values + 2 * value_heads), convolved + key_dim * values)
    if config.has("linear_attn_config"):  # Kimi Delta Attention
        linear = config.section("linear_attn_config")
        head_dim = linear.size("head_dim")
        width = linear.size("num_heads") * head_dim
        low_rank = head_dim * (hidden + width)
        gate = hidden * width if linear.flag("use_full_rank_gate") else low_rank
        convolved = 3 * (linear.size("short_conv_kernel_size", 4) - 1) * width
        return Recurrence(4 * hidden * width + low_rank + gate, convolved + head_dim * width)
    if config.has("conv_L_cache"):  # LFM2's short convolution
        return Recurrence(4 * hidden**2, (config.size("conv_L_cache") - 1) * hidden)
    if config.has("attn_type_list"):  # lightning attention
        head_dim = config.size("head_dim", max(1, hidden // heads))
        return Recurrence(5 * hidden * heads * head_dim, heads * head_dim**2)
    if config.model_type.startswith("rwkv"):
        matrices = {"rwkv": 5, "rwkv6": 6}.get(config.model_type, 4)
        return Recurrence(matrices * hidden**2, hidden * (config.size("head_size", 64) + 2))
    return _mamba(config, hidden)


def _mamba(config: Config, hidden: int) -> Recurrence:
    state, taps = config.size("mamba_d_state"), config.size("mamba_d_conv", 4) - 1
    inner = config.count("mamba_d_ssm") or round(config.factor("mamba_expand", 2) * hidden)
    if config.model_type in ("mamba", "falcon_mamba"):  # these have no other block, and ignore `expand`
        inner = config.count("intermediate_size") or inner
    heads = config.count("mamba_n_heads") or (config.model_type == "mamba2" and config.size("num_heads"))
    if not heads:  # the first Mamba
        is_automatic = config.raw("mamba_dt_rank") in (None, "auto")
        step_rank = math.ceil(hidden / 16) if is_automatic else config.size("mamba_dt_rank")
        return Recurrence(inner * (3 * hidden + 2 * step_rank + 3 * state + taps), (taps + state) * inner)
    if config.model_type == "nemotron_h":
        inner = heads * config.size("mamba_d_head")
    convolved = inner + 2 * config.size("mamba_n_groups", 1) * state
    return Recurrence(hidden * (2 * inner + convolved + heads), taps * convolved + state * inner)
