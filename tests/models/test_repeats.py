"""A long description is cut to what is read, and still gives the same answer."""

import json
import pickle
import random
from pathlib import Path

import pytest

from tokcast import InputError, Request, predict
from tokcast.models.field_values import json_size
from tokcast.models.repeats import FREE_BYTES, check_repeats, repeatable, shortened

CONFIGS = json.loads((Path(__file__).parent / "hf_configs.json").read_text())
SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
LLAMA = CONFIGS["llama-3.1-8b"]
MACHINE = {"device": "8x H200", "vision": True}


def padded(value, rng):
    """With a long, unread key in each object that may have one."""
    if not isinstance(value, dict) or any(key.isdigit() for key in value):
        return value
    return {key: padded(inner, rng) for key, inner in value.items()} | {f"k{rng.random()}": [0] * 5_000}


def cut(**description):
    whole = Request.parse(MACHINE | description)
    short = shortened(whole)
    assert predict(json.loads(json.dumps(short.stated()))) == predict(whole)
    return json_size(short.hf_config or short.gguf_metadata)


@pytest.mark.parametrize("name", CONFIGS)
def test_each_architecture_loses_only_what_is_not_read(name):
    assert cut(hf_config=padded(CONFIGS[name], random.Random(name))) <= json_size(CONFIGS[name])


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="The published config.json samples are absent.")
def test_published_configs():
    sizes = [
        cut(hf_config=json.loads(path.read_text()) | {"unread": "x" * 99_000})
        for path in SAMPLES.glob("hf-config*/*.json")
    ]
    assert max(sizes) < 16_000 and sum(size > FREE_BYTES for size in sizes) <= 2 < len(sizes)


def header(rng):
    layers, experts = rng.randint(4, 40), rng.choice([0, 16])
    keys = {"general.architecture": "qwen3moe" if experts else "qwen3", "general.name": "Zorb"}
    sizes = {"block_count": layers, "embedding_length": 2048, "feed_forward_length": 6144}
    sizes |= {"attention.head_count": 16, "attention.head_count_kv": 8, "rope.freq_base": 10**6}
    sizes |= (
        {"expert_count": experts, "expert_used_count": 2, "expert_feed_forward_length": 768}
        if experts
        else {}
    )
    keys |= {f"{keys['general.architecture']}.{key}": value for key, value in sizes.items()}
    keys |= {"general.tags": ["tag"] * 2_000, "tokenizer.ggml.tokens": ["t"] * 5_000}
    block = {"attn_q": [2048, 2048], "attn_output": [2048, 2048], "attn_norm": [2048]}
    for matrix in ("down", "up", "gate"):
        block[f"ffn_{matrix}_exps" if experts else f"ffn_{matrix}"] = [2048, 2048, experts or 1]
    present = layers if rng.random() < 0.8 else layers // 2  # one shard of two
    shapes = {f"blk.{at}.{name}.weight": shape for at in range(present) for name, shape in block.items()}
    others = rng.sample(["output.weight", "v.blk.0.attn_q.weight", "mm.0.weight"], rng.randint(0, 3))
    shapes |= dict.fromkeys(["token_embd.weight", *others], (2048, 5_000))
    kinds = rng.choice([["Q4_K", "Q6_K", "F32"], [12, 14, 0], ["Q4_K", "of a fork"]])
    tensors = [{"name": name, "shape": shape, "type": rng.choice(kinds)} for name, shape in shapes.items()]
    if rng.random() < 0.5:
        return {"model_info": keys, "tensors": tensors, "details": {"quantization_level": "Q4_K_M"}}
    return {"metadata": keys | {"general.file_type": 15}, "tensorInfos": tensors}


@pytest.mark.parametrize("seed", range(30))
def test_a_header_loses_most_of_its_tensors(seed):
    assert cut(gguf_metadata=header(random.Random(seed))) < FREE_BYTES


def test_a_short_config_is_kept_as_it_was_given():
    config = LLAMA | {"bos_token_id": 1}
    assert shortened(Request(hf_config=config)).hf_config == config


def test_what_cannot_be_cut_is_refused_by_name():
    read = LLAMA | {"rope_scaling": {"type": "x" * 70_000}}
    with pytest.raises(InputError, match=r"hf_config: .* may take 65,536 bytes"):
        repeatable(Request(hf_config=read))
    with pytest.raises(InputError, match="`hidden_size` is missing"):
        repeatable(Request(hf_config={"notes": "x" * 70_000}))


def test_copies_are_counted():
    request = Request(hf_config=LLAMA | {"rope_scaling": {"type": "x" * 50_000}})
    check_repeats(request, 20)
    check_repeats(Request(hf_config=LLAMA), 10_000)
    with pytest.raises(InputError, match=r"hf_config: .* at most 20 at a time"):
        check_repeats(request, 21)


def test_a_used_request_can_be_sent_to_another_process(predictor):
    request = shortened(Request(hf_config=LLAMA | {"notes": "x" * 9_000}, device="4090"))
    answer = predictor.predict(request)
    assert predictor.predict(pickle.loads(pickle.dumps(request))) == answer
