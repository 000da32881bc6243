"""A model's shape from its Hugging Face config.json, which may come from anyone."""

from typing import Any, NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.hf_fields import Config, refuse
from tokcast.models.catalogue.hf_layers import ATTENTION_FREE, Layer, layers_of
from tokcast.models.catalogue.hf_mixers import Attention, Recurrence, attention, recurrence, sparse_extras

_PARAMS_RANGE = (1e5, 2e13)
_MAX_HEADS = 4096
_MAX_CONTEXT = 2**31
_NO_ATTENTION = Attention(0, 0, 0, 0)
# The catalogue's family, by how the model type starts. Any other type is its own family.
_FAMILIES = {
    **{"deepseek_v4": "deepseek-v4", "qwen3_5": "qwen3.5", "qwen3_next": "qwen3-next"},
    **{"granitemoehybrid": "granite-h", "falcon_mamba": "mamba"},
    **dict.fromkeys(("mistral", "mixtral", "ministral"), "mistral"),
    **{name: name for name in ("deepseek", "qwen3", "qwen2", "granite")},
    **{name: name for name in ("phi", "glm", "kimi", "minimax", "cohere", "olmo", "lfm2", "mamba", "mimo")},
}
_MTP_KEYS = ("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules")
_DTYPES = {"float16": "F16", "float32": "F32"}


class _Experts(NamedTuple):
    total: int = 0
    active: int = 0
    ffn: int = 0
    shared_ffn: int = 0
    routed_params: int = 0  # in one layer
    other_params: int = 0  # router, shared expert and latent projections


def shape_from_hf_config(config: dict[str, Any], name: str | None = None) -> ModelShape:
    """The text decoder's shape. Vision towers and MTP layers are left out, as in the catalogue."""
    fields = Config.of_decoder(config)
    if fields.flag("is_encoder_decoder") or fields.model_type.endswith(("bert", "berta")):
        refuse("This is not a decoder-only language model.")
    hidden, vocab = fields.size("hidden_size"), fields.size("vocab_size")
    heads = 0 if fields.model_type in ATTENTION_FREE else fields.size("num_attention_heads", high=_MAX_HEADS)
    layers = layers_of(fields, hidden, heads)
    if not heads and any(layer.attends for layer in layers):
        refuse(f"A {fields.model_type} model cannot have attention layers.")

    kinds = {layer: attention(fields, layer, hidden, max(heads, 1)) for layer in set(layers) if layer.attends}
    full = [kinds[layer] for layer in layers if layer.mixer in ("full", "both")]
    sliding = [kinds[layer] for layer in layers if layer.mixer == "sliding"]
    shared_layers = fields.count("num_kv_shared_layers", len(layers) - 1)
    owners = [layer for layer in layers[: len(layers) - shared_layers] if layer.attends]
    kv_elems = sum(kinds[layer].kv_elems for layer in owners if layer.mixer != "sliding")
    swa_kv_elems = sum(kinds[layer].kv_elems for layer in owners if layer.mixer == "sliding")
    sparse_params, sparse_elems = sparse_extras(fields, layers, hidden)
    is_compressed = fields.has("compress_ratios")
    if is_compressed:  # every layer keeps a window, and only the compressed entries grow with the context
        kv_elems, swa_kv_elems = 0, kv_elems + swa_kv_elems
    recurrent_layers = sum(layer.mixer in ("recurrent", "both") for layer in layers)
    recurrent = recurrence(fields, hidden, max(heads, 1)) if recurrent_layers else Recurrence(0, 0)
    if not (full or sliding or recurrent_layers):
        refuse("No layer has attention or a recurrent block.")

    matrices = 3 if fields.flag("gated_mlp", True) else 2
    expert_layers = sum(layer.has_experts for layer in layers)
    experts = _experts(fields, layers, hidden, matrices) if expert_layers else _Experts()
    routed = expert_layers * experts.routed_params
    is_tied = fields.flag("tie_word_embeddings")
    per_layer_width = len(layers) * fields.count("hidden_size_per_layer_input")
    per_layer_embedding = per_layer_width * fields.size("vocab_size_per_layer_input", vocab)
    per_layer_embedding += _ngram_table(fields, hidden)
    params = (
        vocab * hidden * (1 if is_tied else 2)
        + sum(block.params for block in full + sliding)
        + sparse_params
        + recurrent_layers * recurrent.params
        + matrices * hidden * sum(layer.ffn for layer in layers)
        + routed
        + expert_layers * experts.other_params
        + per_layer_embedding
        + 3 * per_layer_width * hidden
        + 2 * (fields.size("altup_num_inputs", 1) - 1) * hidden**2  # Gemma 3n's parallel streams
        + _stream_mixers(fields, len(layers), hidden)
    )
    if not _PARAMS_RANGE[0] <= params <= _PARAMS_RANGE[1]:
        refuse(f"These dimensions give {params:.3g} parameters, which no language model has.")
    idle = routed * (1 - experts.active / experts.total) if routed else 0

    main, windowed = (full or sliding or [_NO_ATTENTION])[0], (sliding or [_NO_ATTENTION])[0]
    widths = [layer.ffn for layer in layers if layer.ffn]
    passes = fields.count("num_loops", 64) or fields.count("total_ut_steps", 64) or 1
    is_latent = bool(fields.count("kv_lora_rank"))
    return ModelShape(
        id=name or "hf_config",
        family=_family(fields.model_type),
        params_b=params / 1e9,
        active_params_b=(params - idle - per_layer_embedding) / 1e9,
        layers=len(layers),
        hidden=hidden,
        heads=heads,
        kv_heads=main.kv_heads,
        head_dim=main.head_dim,
        ffn=round(sum(widths) / len(widths)) if widths else 0,
        vocab=vocab,
        tied_embeddings=is_tied,
        max_context=_max_context(fields),
        experts=experts.total,
        experts_active=experts.active,
        expert_ffn=experts.ffn,
        shared_expert_ffn=experts.shared_ffn,
        dense_layers=len(layers) - expert_layers,
        routed_expert_params_b=routed / 1e9,
        full_attn_layers=len(full),
        kv_elems_per_token=passes * (kv_elems + sparse_elems),
        swa_layers=len(sliding),
        swa_window=fields.count("sliding_window") if swa_kv_elems or sliding else 0,
        swa_kv_heads=windowed.kv_heads,
        swa_head_dim=windowed.head_dim,
        swa_kv_elems_per_token=passes * swa_kv_elems,
        kv_shared_layers=shared_layers,
        mla_kv_rank=fields.count("kv_lora_rank"),
        mla_rope_dim=fields.count("qk_rope_head_dim") if is_latent else 0,
        recurrent_layers=recurrent_layers,
        recurrent_state_elems_per_layer=recurrent.state_elems,
        per_layer_embedding_params_b=per_layer_embedding / 1e9,
        sparse_attn_tokens=0 if is_compressed else fields.count("index_topk"),
        layer_passes=passes,
        native_quant=_native_quant(fields),
        source="config.json",
        basis="config",
    )


def has_mtp(config: dict[str, Any]) -> bool:
    """Whether the checkpoint has layers that draft the tokens after the next."""
    fields = Config.of_decoder(config)
    return any(fields.raw(key) for key in _MTP_KEYS)


def _stream_mixers(config: Config, layers: int, hidden: int) -> int:
    """Hyper-connections: two low-rank matrices before each block of a layer, and once before the head."""
    return (2 * layers + 1) * 2 * config.count("hc_count") * hidden * config.count("hc_lowrank")


def _ngram_table(config: Config, hidden: int) -> int:
    """Each hashed head has its own rows, and the heads share the width between them."""
    tables = len(config.numbers("ple_layer_ids"))
    return (
        tables
        * config.size("ngram_vocab_size_base", 20_000_000, 2**32)
        * config.size("ple_embed_dim", hidden)
    )


def _experts(config: Config, layers: list[Layer], hidden: int, matrices: int) -> _Experts:
    def largest(key: str) -> int:
        return max(config.per_layer(key, len(layers)))

    count, active = largest("num_experts"), largest("num_experts_per_tok")
    if not 1 <= active <= count:
        refuse("`num_experts_per_tok` must be from 1 to the number of experts.")
    ffn = largest("moe_intermediate_size") or largest("intermediate_size")
    if not ffn:
        refuse("`moe_intermediate_size` is missing.")
    shared_ffn = largest("shared_expert_intermediate_size") or largest("n_shared_experts") * ffn
    if config.flag("enable_moe_block"):  # Gemma 4 keeps its dense block beside the experts
        shared_ffn = largest("intermediate_size")
    latent = config.count("moe_latent_size") or config.count("routed_expert_hidden_size")
    routed = count * matrices * (latent or hidden) * ffn
    other = hidden * (count + matrices * shared_ffn + 2 * latent)
    return _Experts(count, active, ffn, shared_ffn, routed, other)


def _family(model_type: str) -> str:
    known = (family for start, family in _FAMILIES.items() if model_type.startswith(start))
    return next(known, model_type.replace("_", "-")[:64])


def _max_context(config: Config) -> int | None:
    """YaRN may stretch the context past `max_position_embeddings`."""
    context = config.count("max_position_embeddings", _MAX_CONTEXT)
    rope = config.section("rope_scaling")
    if "yarn" in (rope.raw("type"), rope.raw("rope_type")):
        stretched = rope.factor("factor", 1) * rope.count("original_max_position_embeddings")
        context = max(context, round(stretched))
    return context or None


def _native_quant(config: Config) -> str:
    """The checkpoint's own format, as a name that `Names.quant` accepts."""
    quant = config.section("quantization_config" if config.has("quantization_config") else "quantization")
    method = f"{quant.text('quant_method')} {quant.text('quant_algo')} {quant.text('mode')}".lower()
    weights = quant.section("config_groups").first_section()
    bits = quant.factor("bits", 0) or quant.count("w_bit") or weights.section("weights").count("num_bits")
    is_float = weights.section("weights").text("type") == "float"
    has_fp4_experts = "fp4" in (config.text("expert_dtype"), quant.text("expert_dtype"))
    if "nvfp4" in method or (is_float and bits == 4 and weights.section("weights").count("group_size") == 16):
        return "NVFP4"
    if "mxfp4" in method or has_fp4_experts or (is_float and bits == 4):
        return "MXFP4"
    if "fp8" in method or is_float:
        return "MXFP8" if "mxfp8" in method else "FP8"
    if "bitsandbytes" in method:
        return "BNB-INT8" if quant.flag("load_in_8bit") else "BNB-NF4"
    if "bitnet" in method:
        return "I2_S"
    if "exl" in method and 1 <= bits <= 8:
        return f"EXL{3 if 'exl3' in method else 2}-{round(float(bits), 2)}bpw"
    if method.strip() in ("", "affine") and bits in (2, 3, 4, 5, 6, 8):  # MLX names no method
        group = quant.raw("group_size")
        return f"MLX-{bits:g}bit" + (f"-g{group:g}" if group in (32, 128) else "")
    if bits == 8:
        return "W8A8" if weights.has("input_activations") else "W8A16"
    for word, label in (("awq", "AWQ"), ("gptq", "GPTQ"), ("round", "AutoRound")):
        if word in method:
            return f"{label}-{bits if bits in (2, 3) else 4:g}bit"
    if bits == 4:
        return "INT4"
    return _DTYPES.get(config.text("torch_dtype") or config.text("dtype"), "BF16")
