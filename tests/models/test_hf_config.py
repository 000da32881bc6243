import json
import random
from dataclasses import asdict
from pathlib import Path

import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.catalogue.hf_config import shape_from_hf_config
from tokcast.models.errors import InputError
from tokcast.models.names import Names

# Minimal configs in each architecture's own vocabulary, by the catalogue id that they describe.
CONFIGS = json.loads((Path(__file__).parent / "hf_configs.json").read_text())
SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "hf-config"
LLAMA = CONFIGS["llama-3.1-8b"]
DIMENSIONS = (
    *("layers", "hidden", "heads", "kv_heads", "head_dim", "vocab", "tied_embeddings", "dense_layers"),
    *("experts", "experts_active", "expert_ffn", "shared_expert_ffn", "full_attn_layers", "swa_layers"),
    *("swa_window", "kv_elems_per_token", "swa_kv_elems_per_token", "kv_shared_layers", "mla_kv_rank"),
    *("recurrent_layers", "recurrent_state_elems_per_layer", "sparse_attn_tokens"),
)


def assert_matches_the_catalogue(config, model_id):
    shape, row = shape_from_hf_config(config, model_id), shipped_catalogue().models[model_id]
    assert {key: getattr(shape, key) for key in DIMENSIONS} == {key: getattr(row, key) for key in DIMENSIONS}
    for key in ("params_b", "active_params_b", "routed_expert_params_b"):
        assert getattr(shape, key) == pytest.approx(getattr(row, key), rel=0.005), (model_id, key)
    assert (shape.id, shape.basis) == (model_id, "config")


@pytest.mark.parametrize("model_id", CONFIGS)
def test_architectures(model_id):
    assert_matches_the_catalogue(CONFIGS[model_id], model_id)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="The published config.json samples are absent.")
def test_published_configs():
    paths = sorted(SAMPLES.glob("*.json"))
    assert paths
    for path in paths:
        assert_matches_the_catalogue(json.loads(path.read_text()), path.stem)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="The published config.json samples are absent.")
def test_configs_that_transformers_saved_again_give_the_same_shapes():
    paths = sorted(SAMPLES.with_name("hf-config-resaved").glob("*.json"))
    assert len(paths) > 20
    for path in paths:
        again, original = (json.loads(each.read_text()) for each in (path, SAMPLES / path.name))
        assert asdict(shape_from_hf_config(again)) == asdict(shape_from_hf_config(original)), path.name


def test_a_layer_may_have_dimensions_of_its_own():
    config = {**LLAMA, "per_layer_config": {"05": {"num_key_value_heads": 2, "head_dim": 256}}}
    assert shape_from_hf_config(config).kv_elems_per_token == 2 * (31 * 8 * 128 + 2 * 256)
    with pytest.raises(InputError, match="layer's number"):
        shape_from_hf_config({**LLAMA, "per_layer_config": {"last": {}}})


def test_an_ngram_table_is_counted_and_not_read_for_each_token():
    shape = shape_from_hf_config(CONFIGS["qwen3.8-flash-next"])
    assert (round(shape.params_b), round(shape.per_layer_embedding_params_b)) == (177, 51)
    assert shape.active_params_b < 8


def test_gpt2():
    config = {
        "model_type": "gpt2",
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "vocab_size": 50257,
        "n_ctx": 1024,
    }
    shape = shape_from_hf_config(config)
    assert (shape.params_b, shape.max_context) == (pytest.approx(0.124, rel=0.01), 1024)


def test_yarn_stretches_the_context():
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 65_536}
    assert shape_from_hf_config(LLAMA | {"rope_scaling": rope}).max_context == 262_144


def compressed(activations=None, **weights):
    group = {"weights": weights, "input_activations": activations}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


@pytest.mark.parametrize(
    ("quantization", "name"),
    [
        ({"quant_method": "awq", "bits": 4}, "AWQ-4bit"),
        ({"quant_method": "gptq", "bits": 8}, "W8A16"),
        ({"quant_method": "gptq", "bits": 3}, "GPTQ-3bit"),
        ({"quant_method": "fp8"}, "FP8"),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "NVFP4"),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "BNB-NF4"),
        ({"quant_method": "exl3", "bits": 3.1}, "EXL3-3.1bpw"),
        ({"group_size": 32, "bits": 4}, "MLX-4bit-g32"),
        (compressed(num_bits=4, type="int"), "INT4"),
        (compressed(num_bits=4, type="float", group_size=16), "NVFP4"),
        (compressed({"num_bits": 8}, num_bits=8, type="int"), "W8A8"),
    ],
)
def test_a_quantised_checkpoint_keeps_its_count(quantization, name):
    shape = shape_from_hf_config(LLAMA | {"quantization_config": quantization})
    assert shape.params_b == shape_from_hf_config(LLAMA).params_b
    assert shape.native_quant == Names(shipped_catalogue()).quant(name).quant.name == name


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hidden_size": None}, "`hidden_size` is missing"),
        ({"intermediate_size": None}, "`intermediate_size` is missing"),
        ({"hidden_size": "4096"}, "`hidden_size` must be a whole number"),
        ({"num_hidden_layers": 10**9}, "`num_hidden_layers`"),
        ({"num_hidden_layers": True}, "`num_hidden_layers`"),
        ({"vocab_size": float("nan")}, "`vocab_size`"),
        ({"num_key_value_heads": 64}, "`num_key_value_heads`"),
        ({"num_experts": 8, "num_experts_per_tok": 9}, "`num_experts_per_tok`"),
        ({"layer_types": ["warp_attention"] * 32}, "`layer_types`"),
        ({"hidden_size": 2**24}, "parameters"),
        ({"is_encoder_decoder": True}, "decoder-only"),
    ],
)
def test_faults_are_named(change, cause):
    with pytest.raises(InputError, match=cause) as caught:
        shape_from_hf_config(LLAMA | change)
    assert caught.value.problems[0].field == "hf_config"


def test_any_json_gives_a_sound_shape_or_an_input_error():
    generator = random.Random(0)
    keys = sorted({key for config in CONFIGS.values() for key in config})
    keys += ["block_configs", "compress_ratios", "quantization_config", "rope_scaling", "linear_attn_config"]
    keys += ["attn_type_list", "index_head_dim", "o_groups", "sliding_window_pattern", "num_loops"]
    values = [None, 0, 1, 2, 7, -1, 0.5, 10**400, float("inf"), True, "", "x", "mamba", "nemotron_h", [], {}]
    values += [[0] * 64, [4] * 64, [[]] * 64, [{}] * 64, {"bits": []}, {"bits": 4, "group_size": {}}, 2**24]
    answered = 0
    for _ in range(4000):
        config = generator.choice(list(CONFIGS.values())).copy()
        for _ in range(generator.randint(1, 3)):
            config[generator.choice(generator.choice((keys, list(config))))] = generator.choice(values)
        try:
            shape = shape_from_hf_config(config)
        except InputError as error:
            assert error.problems[0].field == "hf_config"
            continue
        answered += 1
        assert 0 < shape.active_params_b <= shape.params_b <= 20_000, config
        assert shape.kv_heads <= shape.heads, config
        assert shape.kv_elems_per_token or shape.swa_kv_elems_per_token or shape.recurrent_layers, config
    assert answered > 500
