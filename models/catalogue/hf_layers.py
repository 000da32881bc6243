"""What each layer of a config.json's model is made of."""

from dataclasses import dataclass
from typing import Literal

from tokcast.models.catalogue.hf_fields import MAX_LAYERS, Config, as_section, refuse
from tokcast.models.units import round_up

Mixer = Literal["full", "sliding", "recurrent", "both", "none"]

_KINDS: dict[str, Mixer] = {
    **dict.fromkeys(("full_attention", "attention", "global", "deepseek_sparse_attention", "*"), "full"),
    **dict.fromkeys(
        ("indexed_attention", "compressed_sparse_attention", "heavily_compressed_attention"), "full"
    ),
    **dict.fromkeys(("sliding_attention", "chunked_attention", "local"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "mamba2", "conv", "recurrent", "M"), "recurrent"),
    **dict.fromkeys(("mlp", "moe", "-", "E"), "none"),
    "hybrid": "both",
}
ATTENTION_FREE = ("mamba", "mamba2", "falcon_mamba", "rwkv", "rwkv6", "rwkv7")


@dataclass(frozen=True, slots=True)
class Layer:
    mixer: Mixer
    kv_heads: int
    ffn: int  # the width of its dense feed-forward block; 0 for none
    has_experts: bool
    head_dim: int = 0  # where it differs from the other layers'

    @property
    def attends(self) -> bool:
        return self.mixer in ("full", "sliding", "both")


def layers_of(config: Config, hidden: int, heads: int) -> list[Layer]:
    if config.has("block_configs"):
        return _searched_layers(config, hidden, heads)
    names = list(config.text("hybrid_override_pattern")) or config.items("layer_types")
    count = config.size("num_hidden_layers", len(names) or None, MAX_LAYERS)
    if names and (len(names) < count or not all(isinstance(name, str) and name in _KINDS for name in names)):
        known = ", ".join(name for name in _KINDS if len(name) > 1)
        refuse(f"`layer_types` must name each of the {count} layers as one of: {known}.")
    mixers = [_KINDS[name] for name in names[:count]] or _mixers_by_rule(config, count)
    window, context = config.count("sliding_window"), config.count("max_position_embeddings")
    # llama.cpp ignores a window that is on every layer, as in Mistral 7B and Phi-3.
    if not window or 0 < context <= window or set(mixers) == {"sliding"}:
        mixers = ["full" if mixer == "sliding" else mixer for mixer in mixers]

    widths = _ffn_widths(config, count, hidden)
    if config.model_type == "nemotron_h":  # each layer is only one of Mamba, attention and feed-forward
        sparse = [name in ("moe", "E") for name in names[:count]] or [False] * count
        widths = [width if mixer == "none" else 0 for width, mixer in zip(widths, mixers, strict=True)]
    else:
        sparse = _expert_layers(config, count)
    rows = zip(mixers, _kv_heads(config, count, heads), widths, sparse, strict=True)
    layers = [Layer(mixer, kv, 0 if is_moe else width, is_moe) for mixer, kv, width, is_moe in rows]
    for at, own in config.by_layer("per_layer_config", count):
        layer = layers[at]
        kv_heads = own.count("num_key_value_heads") or layer.kv_heads
        width = 0 if layer.has_experts else own.count("intermediate_size") or layer.ffn
        layers[at] = Layer(layer.mixer, kv_heads, width, layer.has_experts, own.count("head_dim"))
    return layers


def _mixers_by_rule(config: Config, count: int) -> list[Mixer]:
    def full_where(is_full: list[bool], otherwise: Mixer) -> list[Mixer]:
        return ["full" if full else otherwise for full in is_full]

    indexes = range(count)
    if config.model_type in ATTENTION_FREE:
        return ["recurrent"] * count
    if config.model_type == "falcon_h1":
        return ["both"] * count
    if config.has("linear_attn_config"):  # counted from 1
        listed = set(config.section("linear_attn_config").numbers("full_attn_layers"))
        return full_where([at + 1 in listed for at in indexes], "recurrent")
    for key in ("full_attn_idxs", "attn_layer_indices"):
        if config.has(key):
            listed = set(config.numbers(key))
            return full_where([at in listed for at in indexes], "recurrent")
    if config.has("attn_type_list"):
        return full_where([kind == 1 for kind in config.per_layer("attn_type_list", count)], "recurrent")
    if config.has("hybrid_layer_pattern"):
        return full_where([kind == 0 for kind in config.per_layer("hybrid_layer_pattern", count)], "sliding")
    if config.has("compress_ratios"):
        return full_where([ratio > 0 for ratio in config.per_layer("compress_ratios", count)], "sliding")
    if period := config.count("attn_layer_period"):
        return full_where([at % period == config.count("attn_layer_offset") for at in indexes], "recurrent")
    if period := config.count("full_attention_interval"):
        return full_where([(at + 1) % period == 0 for at in indexes], "recurrent")
    if isinstance(config.raw("sliding_window_pattern"), str):  # such as LLLG
        pattern = config.text("sliding_window_pattern") or "G"
        return full_where([pattern[at % len(pattern)] == "G" for at in indexes], "sliding")
    if period := config.count("sliding_window_pattern"):
        return full_where([(at + 1) % period == 0 for at in indexes], "sliding")
    if config.flag("use_sliding_window"):
        return full_where([at < config.count("max_window_layers") for at in indexes], "sliding")
    return ["full"] * count


def _kv_heads(config: Config, count: int, heads: int) -> list[int]:
    if config.flag("multi_query") and not config.flag("new_decoder_architecture"):
        return [1] * count
    if config.has("num_key_value_heads_per_layer"):
        return config.per_layer("num_key_value_heads_per_layer", count)
    return config.per_layer("num_key_value_heads", count, config.count("num_attention_groups") or heads)


def _ffn_widths(config: Config, count: int, hidden: int) -> list[int]:
    if "mamba" in config.model_type and config.model_type in ATTENTION_FREE:
        return [0] * count
    if config.model_type == "granitemoehybrid" and config.has("shared_expert_intermediate_size"):
        return config.per_layer("shared_expert_intermediate_size", count)
    key = "intermediate_size_mlp" if config.has("intermediate_size_mlp") else "intermediate_size"
    if not config.has(key) and not config.has("num_experts") and config.flag("gated_mlp", True):
        refuse("`intermediate_size` is missing.")
    widths = config.per_layer(key, count, round(config.factor("expansion_ratio", 4) * hidden))
    if config.model_type == "qwen":  # the first Qwen counts its gate and up projections together
        return [width // 2 for width in widths]
    if config.flag("block_auto_adjust_ff_dim", config.model_type == "lfm2"):
        step, factor = config.size("block_multiple_of", 256), config.factor("block_ffn_dim_multiplier", 1)
        return [round_up(int(2 * width // 3 * factor), step) for width in widths]
    if config.flag("use_double_wide_mlp"):
        first_shared = count - config.count("num_kv_shared_layers")
        return [width * (2 if at >= first_shared else 1) for at, width in enumerate(widths)]
    return widths


def _expert_layers(config: Config, count: int) -> list[bool]:
    indexes = range(count)
    if max(config.per_layer("num_experts", count)) < 2 or not config.flag("enable_moe_block", True):
        return [False] * count
    if len(kinds := config.items("mlp_layer_types")) >= count:
        return [kind != "dense" for kind in kinds[:count]]
    if isinstance(config.raw("moe_layer_freq"), list):
        return [bool(flag) for flag in config.per_layer("moe_layer_freq", count)]
    if listed := config.text("moe_layers_enum").replace(" ", ""):
        return [f",{at}," in f",{listed}," for at in indexes]
    if period := config.count("expert_layer_period"):
        return [at % period == config.count("expert_layer_offset") for at in indexes]
    step = config.count("interleave_moe_layer_step") or config.count("decoder_sparse_step") or 1
    first, dense = config.count("first_k_dense_replace"), set(config.numbers("mlp_only_layers"))
    frequency = config.count("moe_layer_freq") or 1
    return [
        at >= first and at not in dense and (at + 1) % step == 0 and at % frequency == 0 for at in indexes
    ]


def _searched_layers(config: Config, hidden: int, heads: int) -> list[Layer]:
    """Architecture search (DeciLM, Nemotron-NAS) gives each block its own attention and width."""
    blocks = config.items("block_configs")
    if not 1 <= len(blocks) <= MAX_LAYERS:
        refuse(f"`block_configs` must have from 1 to {MAX_LAYERS} items.")
    layers = []
    for item in blocks:
        block = as_section("block_configs", item)
        attention, ffn = block.section("attention"), block.section("ffn")
        attends = not attention.flag("no_op") and not attention.flag("replace_with_linear")
        width = ffn.count("intermediate_size")
        width = width or round_up(int(2 * ffn.factor("ffn_mult", 0) * hidden / 3), 256)
        mixer: Mixer = "full" if attends else "none"
        kv_heads = heads // attention.size("n_heads_in_group", 1) if attends else 0
        layers.append(Layer(mixer, kv_heads, 0 if ffn.flag("no_op") else width, False))
    return layers
