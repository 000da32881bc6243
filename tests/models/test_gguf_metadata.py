"""A model described by its GGUF header, in each form in which programs give one."""

import json
import random

import pytest

from tokcast import InputError, predict

HEADER = {
    **{"general.architecture": "qwen3", "general.name": "Zorb 8B", "general.file_type": 7},
    **{"qwen3.block_count": 36, "qwen3.embedding_length": 4096, "qwen3.feed_forward_length": 12288},
    **{"qwen3.attention.head_count": 32, "qwen3.attention.head_count_kv": 8, "qwen3.context_length": 40960},
    "qwen3.attention.key_length": 128,
}
BLOCK = {"attn_q": (4096, 4096), "attn_k": (4096, 1024), "attn_v": (4096, 1024), "attn_output": (4096, 4096)}
BLOCK |= {"ffn_gate": (4096, 12288), "ffn_up": (4096, 12288), "ffn_down": (12288, 4096)}
SHAPES = {f"blk.{at}.{name}.weight": shape for at in range(36) for name, shape in BLOCK.items()}
SHAPES |= dict.fromkeys(("token_embd.weight", "output.weight"), (4096, 151936))
TENSORS = [{"name": name, "shape": list(shape), "type": "Q8_0"} for name, shape in SHAPES.items()]
FORMS = {
    "flat": HEADER,
    "as text": {key: str(value) for key, value in HEADER.items()},
    "with tokens": HEADER | {"tokenizer.ggml.tokens": ["t"] * 151936},
    "ollama": {"model_info": HEADER | {"tokenizer.ggml.tokens": None}, "tensors": TENSORS},
    "gguf-dump": {"metadata": {key: {"type": "X", "value": value} for key, value in HEADER.items()}},
    "huggingface.js": {"metadata": HEADER, "tensorInfos": [each | {"type": 8} for each in TENSORS]},
}


def ask(header, **fields):
    return predict(gguf_metadata=header, **{"device": "RTX 4090", "context": 32768, **fields})


@pytest.mark.parametrize("form", FORMS)
def test_a_header_gives_the_answer_of_its_catalogue_twin(form):
    answer, twin = ask(FORMS[form]), predict(model="qwen3-8b Q8_0", device="RTX 4090", context=32768)
    assert (answer.resolved.model_name, answer.resolved.quant) == ("Zorb 8B", "Q8_0")
    assert answer.resolved.model_bytes == pytest.approx(twin.resolved.model_bytes, rel=0.005)
    assert answer.decode_tps.value == pytest.approx(twin.decode_tps.value, rel=0.02)
    assert "Qwen" not in answer.command  # a shape does not say whose weights these are


def test_tensors_give_the_size_and_the_vision_tower():
    tensors = [each | {"type": "Q4_0" if "ffn" in each["name"] else "Q8_0"} for each in TENSORS]
    tower = {"name": "v.blk.0.attn_q.weight", "shape": [2**15, 2**14], "type": "F16"}
    answer = ask({"model_info": HEADER, "tensors": [*tensors, tower]}, vision=True)
    bits = sum(rows * columns * (4.5 if "ffn" in name else 8.5) for name, (rows, columns) in SHAPES.items())
    assert answer.resolved.model_bytes == pytest.approx(bits / 8)
    assert any("projector" in note and "at 1.0 GiB" in note for note in answer.assumptions)


def test_a_count_alone_is_the_named_model_or_a_warning():
    summary = {"gguf": {"total": 30_532_122_624, "architecture": "qwen3moe", "context_length": 40960}}
    assert ask(summary, model="unsloth/Qwen3-30B-A3B-GGUF").resolved.active_params_b < 4
    assert any("no dimensions" in warning for warning in ask(summary, model="Zorb").warnings)


def test_http_and_the_command_line_agree_with_python(reader, cli, tmp_path):
    fields, path = {"device": "RTX 4090", "context": 32768}, tmp_path / "header.json"
    path.write_text(json.dumps(HEADER))
    replies = [
        reader.post("/predict", json=fields | {"gguf_metadata": HEADER}).json(),
        reader.get("/predict", params=fields | {"gguf_metadata": json.dumps(HEADER)}).json(),
        json.loads(
            cli("predict", "--gguf-metadata", path, "--device=RTX 4090", "--context=32768", "--json").out
        ),
    ]
    assert replies == [ask(HEADER).to_dict()] * 3


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({}, "general.architecture"),
        ({"general.architecture": "clip", "clip.vision.block_count": 27}, "dimensions"),
        (HEADER | {"qwen3.block_count": "many"}, "block_count"),
        (HEADER | {"qwen3.embedding_length": -1}, "qwen3.embedding_length"),
        (HEADER | {"qwen3.attention.head_count_kv": 64}, "qwen3.attention.head_count_kv"),
        ({str(key): 1 for key in range(5000)}, "at most"),
    ],
    ids=range(6),
)
def test_faults_are_named_in_the_headers_own_keys(header, cause):
    with pytest.raises(InputError, match=cause) as caught:
        ask(header)
    assert caught.value.problems[0].field == "gguf_metadata"


def test_a_config_beside_it_is_an_error():
    with pytest.raises(InputError, match="only one"):
        ask(HEADER, hf_config={"model_type": "llama"})


def test_any_json_gives_an_answer_or_an_input_error():
    generator, answered = random.Random(0), 0
    junk = [
        None,
        True,
        -1,
        0,
        3,
        2**70,
        1e300,
        0.5,
        "",
        "x",
        "7",
        [],
        [1],
        [[]],
        {},
        {"value": []},
        {1: {2: 3}},
    ]
    junk += [{1: {"type": 1}}, float("nan"), ["a"] * 36, [0] * 36]
    more = ["general.parameter_count", "split.tensors.count", "tokenizer.ggml.tokens", "total"]
    more += [
        f"qwen3.{key}" for key in ("expert_count", "vocab_size", "nextn_predict_layers", "ssm.inner_size")
    ]
    more += ["qwen3.attention.sliding_window_pattern", "qwen3.attention.kv_lora_rank"]
    for _ in range(1500):
        keys = generator.sample([*HEADER, *more], generator.randint(1, 2))
        tensor = TENSORS[0] | {generator.choice(("name", "shape", "type")): generator.choice(junk)}
        header = {
            "metadata": HEADER | {key: generator.choice(junk) for key in keys},
            "tensors": generator.choice([[tensor, *TENSORS[1:]], *junk]),
            "details": generator.choice(junk),
        }
        try:
            answered += ask(header).resolved.model_bytes > 0
        except InputError as error:
            assert error.problems[0].field in ("gguf_metadata", "quant"), header["metadata"]
    assert 100 < answered < 1400
