"""Random-weight models that the engines really load: GGUF files, each with the config.json of the same
shape, and Hugging Face folders."""

import json
import struct

import gguf
import numpy as np

HIDDEN, FFN, VOCAB, HEADS, KV_HEADS, HEAD_DIM, TRAINED_CONTEXT = 128, 256, 256, 4, 2, 64, 32_768
_CONFIG = {
    "hidden_size": HIDDEN,
    "intermediate_size": FFN,
    "vocab_size": VOCAB,
    "max_position_embeddings": TRAINED_CONTEXT,
}
_HEADS_CONFIG = {"num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "head_dim": HEAD_DIM}
_HEADS_KEYS = {
    "attention.head_count": HEADS,
    "attention.head_count_kv": KV_HEADS,
    "attention.key_length": HEAD_DIM,
    "attention.value_length": HEAD_DIM,
}
# Tensor shapes are (outputs, inputs).
_ATTENTION = {
    "attn_norm.weight": (HIDDEN,),
    "attn_q.weight": (HEADS * HEAD_DIM, HIDDEN),
    "attn_k.weight": (KV_HEADS * HEAD_DIM, HIDDEN),
    "attn_v.weight": (KV_HEADS * HEAD_DIM, HIDDEN),
    "attn_output.weight": (HIDDEN, HEADS * HEAD_DIM),
}
_FEED_FORWARD = {
    "ffn_norm.weight": (HIDDEN,),
    "ffn_gate.weight": (FFN, HIDDEN),
    "ffn_up.weight": (FFN, HIDDEN),
    "ffn_down.weight": (HIDDEN, FFN),
}


def _add_tokenizer(writer):
    """A token for each ASCII byte, so that any English prompt can be read and any reply is text."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(128)), "\u2581"]
    types = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 128]
    tokens += [f"w{index}" for index in range(VOCAB - len(tokens))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * VOCAB)
    writer.add_token_types(types + [gguf.TokenType.NORMAL] * (VOCAB - len(types)))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def _finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _write(path, architecture, layers, keys, block, speaks=False, shard_tensors=0):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=shard_tensors)
    random = np.random.default_rng(0)
    common = {"block_count": layers, "context_length": TRAINED_CONTEXT, "embedding_length": HIDDEN}
    for key, value in (common | {"feed_forward_length": FFN, "vocab_size": VOCAB} | keys).items():
        writer.add_uint32(f"{architecture}.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    if speaks:
        _add_tokenizer(writer)
        writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    else:
        writer.add_tokenizer_model("none")
    shapes = {"token_embd.weight": (VOCAB, HIDDEN), "output_norm.weight": (HIDDEN,)}
    shapes |= {f"blk.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    for name, shape in shapes.items():
        writer.add_tensor(name, random.normal(0, 0.02, shape).astype(np.float32))
    _finish(writer)
    return _CONFIG | {"num_hidden_layers": layers, "tie_word_embeddings": True}


def grouped_query(path, speaks=False, shard_tensors=0):
    """It `speaks` with a tokenizer. `shard_tensors` splits it into files such as NAME-00001-of-00003.gguf."""
    config = _write(path, "llama", 4, _HEADS_KEYS, _ATTENTION | _FEED_FORWARD, speaks, shard_tensors)
    return config | _HEADS_CONFIG | {"model_type": "llama"}


def timeable(path, hidden, layers):
    """A Llama in Q8_0 with the proportions of a real one, and weights that no processor's cache holds."""
    ffn, vocab, heads, kind = 3 * hidden, 32_000, hidden // HEAD_DIM, gguf.GGMLQuantizationType.Q8_0
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    keys = {"block_count": layers, "context_length": TRAINED_CONTEXT, "embedding_length": hidden}
    keys |= {"feed_forward_length": ffn, "vocab_size": vocab}
    for key, value in (keys | {"attention.head_count": heads, "attention.head_count_kv": heads // 4}).items():
        writer.add_uint32(f"llama.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    shapes = {"attn_q": (hidden, hidden), "attn_output": (hidden, hidden), "ffn_down": (hidden, ffn)}
    shapes |= dict.fromkeys(("attn_k", "attn_v"), (hidden // 4, hidden))
    shapes |= dict.fromkeys(("ffn_gate", "ffn_up"), (ffn, hidden))
    weights = {  # each layer has the same ones, at its own place in the file
        name: gguf.quantize(0.02 * random.standard_normal(shape, np.float32), kind)
        for name, shape in (shapes | {"token_embd": (vocab, hidden)}).items()
    }
    writer.add_tensor("token_embd.weight", weights.pop("token_embd"), raw_dtype=kind)
    writer.add_tensor("output_norm.weight", np.ones(hidden, np.float32))
    for layer in range(layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(hidden, np.float32))
        for name, tensor in weights.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", tensor, raw_dtype=kind)
    _finish(writer)


def sliding_window(path):
    """Gemma 3: five window layers to each full one."""
    norms = {"attn_q_norm.weight": (HEAD_DIM,), "attn_k_norm.weight": (HEAD_DIM,)}
    norms |= {"post_attention_norm.weight": (HIDDEN,), "post_ffw_norm.weight": (HIDDEN,)}
    keys = _HEADS_KEYS | {"attention.sliding_window": 600}
    config = _write(path, "gemma3", 7, keys, _ATTENTION | _FEED_FORWARD | norms)
    return config | _HEADS_CONFIG | {"model_type": "gemma3_text", "sliding_window": 600}


def latent_experts(path):
    """DeepSeek: latent attention, and routed experts in every layer."""
    kv_rank, q_rank, rope, plain, experts = 96, 64, 32, 32, 4
    keys = {
        "attention.head_count": HEADS,
        "attention.head_count_kv": 1,
        "attention.key_length": kv_rank + rope,
        "attention.value_length": kv_rank,
        "attention.key_length_mla": plain + rope,
        "attention.value_length_mla": plain,
        "attention.q_lora_rank": q_rank,
        "attention.kv_lora_rank": kv_rank,
        "rope.dimension_count": rope,
        "leading_dense_block_count": 0,
        "expert_count": experts,
        "expert_used_count": 2,
        "expert_shared_count": 1,
        "expert_feed_forward_length": FFN,
    }
    block = {
        "attn_norm.weight": (HIDDEN,),
        "attn_q_a.weight": (q_rank, HIDDEN),
        "attn_q_a_norm.weight": (q_rank,),
        "attn_q_b.weight": (HEADS * (plain + rope), q_rank),
        "attn_kv_a_mqa.weight": (kv_rank + rope, HIDDEN),
        "attn_kv_a_norm.weight": (kv_rank,),
        "attn_k_b.weight": (HEADS, kv_rank, plain),
        "attn_v_b.weight": (HEADS, plain, kv_rank),
        "attn_output.weight": (HIDDEN, HEADS * plain),
        "ffn_norm.weight": (HIDDEN,),
        "ffn_gate_inp.weight": (experts, HIDDEN),
    }
    for name in ("gate", "up", "down"):
        shape = _FEED_FORWARD[f"ffn_{name}.weight"]
        block |= {f"ffn_{name}_exps.weight": (experts, *shape), f"ffn_{name}_shexp.weight": shape}
    return _write(path, "deepseek2", 4, keys, block) | {
        "model_type": "deepseek_v3",
        "num_attention_heads": HEADS,
        "q_lora_rank": q_rank,
        "kv_lora_rank": kv_rank,
        "qk_rope_head_dim": rope,
        "qk_nope_head_dim": plain,
        "v_head_dim": plain,
        "first_k_dense_replace": 0,
        "n_routed_experts": experts,
        "num_experts_per_tok": 2,
        "n_shared_experts": 1,
        "moe_intermediate_size": FFN,
    }


def recurrent(path):
    """Mamba: a state for each sequence, and no cache."""
    inner, state, kernel, rank = 2 * HIDDEN, 128, 4, 8
    keys = {"ssm.inner_size": inner, "ssm.state_size": state, "ssm.conv_kernel": kernel}
    block = {
        "attn_norm.weight": (HIDDEN,),
        "ssm_in.weight": (2 * inner, HIDDEN),
        "ssm_conv1d.weight": (inner, kernel),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (rank + 2 * state, inner),
        "ssm_dt.weight": (inner, rank),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, state),
        "ssm_d": (inner,),
        "ssm_out.weight": (HIDDEN, inner),
    }
    config = _write(path, "mamba", 8, keys | {"ssm.time_step_rank": rank, "attention.head_count": 0}, block)
    return config | {
        "model_type": "mamba",
        "state_size": state,
        "conv_kernel": kernel,
        "time_step_rank": rank,
    }


def _write_safetensors(path, shapes):
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(0, 0.02, shape).astype("<f2").tobytes()
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def checkpoint_folder(folder, sliding=False):
    """A Llama, or a Gemma 3 if `sliding`, in F16. Its tokens are the words w0, w1 and so on."""
    layers = 6
    config = _CONFIG | _HEADS_CONFIG | {"num_hidden_layers": layers, "tie_word_embeddings": True}
    config |= {"model_type": "llama", "rms_norm_eps": 1e-5, "torch_dtype": "float16"}
    block = {
        "input_layernorm": (HIDDEN,),
        "post_attention_layernorm": (HIDDEN,),
        "self_attn.o_proj": _ATTENTION["attn_output.weight"],
        **{f"self_attn.{part}_proj": _ATTENTION[f"attn_{part}.weight"] for part in "qkv"},
        **{f"mlp.{part}_proj": _FEED_FORWARD[f"ffn_{part}.weight"] for part in ("gate", "up", "down")},
    }
    if sliding:
        config |= {"model_type": "gemma3_text", "sliding_window": 600}
        block |= {f"self_attn.{part}_norm": (HEAD_DIM,) for part in "qk"}
        block |= {f"{place}_feedforward_layernorm": (HIDDEN,) for place in ("pre", "post")}
    shapes = {"model.embed_tokens.weight": (VOCAB, HIDDEN), "model.norm.weight": (HIDDEN,)}
    for layer in range(layers):
        shapes |= {f"model.layers.{layer}.{name}.weight": shape for name, shape in block.items()}
    words = {"type": "WordLevel", "vocab": {f"w{index}": index for index in range(VOCAB)}, "unk_token": "w0"}
    files = {
        "config.json": config,
        "tokenizer.json": {"added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words},
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "w0"},
    }
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    _write_safetensors(folder / "model.safetensors", shapes)
    return config
