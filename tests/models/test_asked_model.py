"""The answer is about the model that was asked for, at its own quant and size."""

import pytest

from tokcast import InputError, predict

CONFIG = {"num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 128_256}
CONFIG |= {"num_attention_heads": 32, "num_key_value_heads": 8}
HEADER = {"general.architecture": "llama", "general.file_type": 15, "llama.vocab_size": 128_256}
HEADER |= {"llama.block_count": 32, "llama.embedding_length": 4096, "llama.feed_forward_length": 14336}
HEADER |= {"llama.attention.head_count": 32, "llama.attention.head_count_kv": 8}


def ask(model, device="RTX 4090", **fields):
    return predict(model=model, device=device, **fields)


@pytest.mark.parametrize(("typed", "meant"), [("glm-4.7-flsh", "glm-4.7-flash"), ("phi-4-mni", "phi-4-mini")])
def test_a_slip_is_corrected_beside_the_verdict(typed, meant):
    answer = ask(typed)
    assert answer.resolved.model == meant
    assert any(typed in warning and meant in warning for warning in answer.warnings)


def test_a_correction_leaves_a_path_and_a_fine_tunes_repository_alone():
    assert "/models/phi-4-mni.gguf" in ask("/models/phi-4-mni.gguf").command
    assert "/mnt/Old 500 GB/Qwen3-8B.gguf" in ask("/mnt/Old 500 GB/Qwen3-8B.gguf").command
    for repository in ("acme/Qwen3-8B-RL", "acme/Qwen3-30B-A3B-Codex"):
        assert repository in ask(repository, "H100", engine="vllm").command


def test_a_version_is_not_its_flash_sibling():
    resolved = ask("zai-org/GLM-5.3").resolved
    assert resolved.model == "glm-5.3"
    assert resolved.model_bytes / 2**30 == pytest.approx(416, rel=0.01)
    for unknown in ("zai-org/GLM-5.4", "DeepSeek-V4.1", "MiMo-V2.6", "Step-3.7"):
        with pytest.raises(InputError):
            ask(unknown)


@pytest.mark.parametrize(
    ("name", "params_b", "quant"),
    [("devstral", 24, "Q4_K_M"), ("deepseek-coder-v2:latest", 16, "Q4_0"), ("llama3.2:1b", 1, "Q8_0")],
)
def test_an_ollama_name_has_the_librarys_size_and_quant(name, params_b, quant):
    resolved = ask(name).resolved
    assert (round(resolved.params_b), resolved.quant) == (params_b, quant)


def test_an_answer_has_the_name_asked_and_the_shape_that_it_shares():
    answer = ask("deepseek-r1:14b")
    assert (answer.resolved.model_name, answer.resolved.model) == ("deepseek-r1:14b", "qwen2.5-14b")
    assert '"deepseek-r1:14b" has the shape of qwen2.5-14b.' in answer.assumptions


def test_one_shards_size_is_not_the_models():
    answer = ask("Qwen3-30B-A3B-BF16-00002-of-00002.gguf", model_bytes=11_400_000_000)
    assert answer.resolved.bpw == pytest.approx(16)
    assert any("one of the 2 files" in warning for warning in answer.warnings)


@pytest.mark.parametrize(
    ("model", "fields", "is_questioned"),
    [
        ("qwen3-8b BF16", {"model_bytes": 3_000_000_000}, True),
        ("qwen3-8b Q4_K_M", {"model_bytes": 16_000_000_000}, True),
        ("qwen3-8b Q8_0", {"bpw": 4.5}, True),
        ("Qwen3-8B Q4_K_M 16GB", {}, True),
        ("Qwen3-8B Q4_K_M (5.03 GB)", {}, False),
        ("Qwen3-8B-Q4_K_M.gguf", {"model_bytes": 5_030_000_000}, False),
        ("Qwen3-30B-A3B-BF16-00001-of-00002.gguf", {"model_bytes": 61_000_000_000}, False),
    ],
)
def test_a_size_that_contradicts_the_quant_is_questioned(model, fields, is_questioned):
    assert any(" GB" in warning for warning in ask(model, "H200", **fields).warnings) == is_questioned


def test_a_shard_as_large_as_the_hub_allows_is_not_the_model():
    answer = ask("Llama-3.3-70B-Instruct-Q6_K-00001-of-00002.gguf", model_bytes=49_900_000_000)
    assert answer.resolved.model_bytes > 57e9


@pytest.mark.parametrize(
    ("fields", "quant"),
    [
        ({"model_path": "/m/Qwen3-14B-Q6_K.gguf"}, "Q6_K"),
        ({"model": "acme/Zorb-9B-Q8_0.gguf", "params_b": 9}, "Q8_0"),
        ({"model": "acme/Zorb-9B-AWQ", "params_b": 9}, "AWQ-4bit"),
        ({"model": "acme/Zorb-7B-GGUF:Q8_0", "hf_config": CONFIG}, "Q8_0"),
        ({"model": None, "model_path": "/m/x-UD-Q4_K_XL.gguf", "gguf_metadata": HEADER}, "UD-Q4_K_XL"),
        ({"model": "mistral-nemo", "engine": "koboldcpp"}, "Q4_K_M"),
        ({"model": "mistral-nemo", "engine": "ollama"}, "Q4_0"),
        ({"model": "moonshotai/Kimi-K2-Thinking", "engine": "vllm", "device": "8x H200"}, "INT4"),
        ({"model": "hf.co/turboderp/Qwen3-14B-exl3/tree/4.0bpw"}, "EXL3-4.0bpw"),
        ({"model": "hf.co/bartowski/Qwen2.5-14B-Instruct-exl2/tree/6_5"}, "EXL2-6.5bpw"),
        ({"model": "llama-server --hf-repo unsloth/Qwen3-14B-GGUF --hf-file Qwen3-14B-Q6_K.gguf"}, "Q6_K"),
        (
            {
                "hf_config": CONFIG | {"quantization": {"bits": 8}},
                "model": None,
                "engine": "mlx",
                "device": "M4",
            },
            "MLX-8bit",
        ),
    ],
)
def test_whatever_tells_the_quant_is_used(fields, quant):
    answer = predict(**{"model": "qwen3-14b", "device": "H200"} | fields)
    assert (answer.resolved.quant, answer.warnings) == (quant, [])


@pytest.mark.parametrize(
    ("fields", "doubt"),
    [
        ({"model_path": "/m/Llama-3.3-70B-Q4_K_M.gguf"}, "seems to hold llama-3.3-70b"),
        ({"model_path": "/m/Qwen3-8B-Q8_0.gguf", "quant": "Q4_K_M"}, "seems to hold Q8_0"),
        ({"model_path": "/m/x.gguf", "gguf_metadata": HEADER, "quant": "Q8_0"}, "seems to hold Q4_K_M"),
        ({"model": "Llama-3.1-8B-Q8_0.gguf", "gguf_metadata": HEADER}, "its header says Q4_K_M"),
        ({"model": "qwen3:32b", "gguf_metadata": HEADER}, "names a model of 32"),
        ({"model": "Qwen/Qwen3-32B", "hf_config": CONFIG}, "names a model of 32"),
        ({"model": "Qwen3-30B-A3B-Instruct-2611"}, '"2611"'),
        ({"model_bytes": 6_700_000_000}, "perhaps Q6_K"),
        ({"model_bytes": 9_400_000_000, "engine": "vllm"}, "perhaps FP8"),
        ({"model_bytes": 5_030_000_000}, None),
        ({"model": "acme/gpt-oss-20b-v2"}, '"2"'),
        ({"model_path": "/m/Qwen3-8B-BF16", "quant": "FP8", "engine": "vllm"}, None),
        ({"model_path": "/m/my-tune.gguf", "quant": "Q8_0"}, None),
        ({"model": "Phi-4-mini-instruct-heretic-v2"}, None),
        ({"model": "Josiefied-Qwen3-8B-abliterated-v1"}, None),
        ({"model": "nvidia/Llama-3_3-Nemotron-Super-49B-v1_5"}, None),
        ({"model": "c4ai-command-r-08-2024-Q4_K_M.gguf"}, None),
    ],
)
def test_fields_that_name_different_things_are_a_warning(fields, doubt):
    warnings = predict(**{"model": "qwen3-8b", "device": "H200"} | fields).warnings
    assert [doubt in warning for warning in warnings] == [True] if doubt else not warnings


@pytest.mark.parametrize(
    ("keys", "cause"), [({"general.type": "adapter"}, "LoRA"), ({"llama.pooling_type": 3}, "embedding")]
)
def test_a_header_of_what_generates_no_text_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        ask(None, gguf_metadata=HEADER | keys)


def test_a_second_quant_is_reported():
    assert any("Q8_0" in note for note in ask("Qwen3-8B-Q8_0.gguf", quant="Q4_K_M").assumptions)
    assert any("Q8_0" in warning for warning in ask("qwen3-8b Q4_K_M Q8_0").warnings)


@pytest.mark.parametrize("name", ["llama3.2", "Llama 4", "Kimi-K2.7", "Qwen3 8B 32B"])
def test_a_guess_at_the_size_stands_beside_the_verdict_unless_ollama_settles_it(name):
    assert any(name in warning for warning in ask(name).warnings) == (name != "llama3.2")


@pytest.mark.parametrize(
    ("device", "engine", "quant"),
    [("RTX 4090", None, "Q4_K_M"), ("M4 Max", None, "MLX-4bit"), ("RTX 4090", "vllm", "INT4")],
)
def test_a_bare_bit_width_is_mlx_only_on_a_mac(device, engine, quant):
    assert ask("Qwen3 8B 4bit", device, engine=engine).resolved.quant == quant
    assert ask("qwen3-8b", device, engine=engine, quant="4bit").resolved.quant == quant


@pytest.mark.parametrize(
    ("model", "tower_gb"),
    [("gemma-3-27b", 0.85), ("gemma3:4b", 0.85), ("acme/gemma-3-12b-it-heretic", 0.85), ("gemma-3-1b", 0)],
)
def test_a_vision_towers_size_is_known(predictor, model, tower_gb):
    assert predictor.names.model(model).checkpoint.projector_bytes / 1e9 == pytest.approx(tower_gb, abs=0.05)


def test_a_pasted_command_gives_its_model_and_says_that_the_rest_is_left():
    answer = ask("llama-server -hf unsloth/Qwen3-14B-GGUF:Q6_K -c 32768")
    assert "-hf unsloth/Qwen3-14B-GGUF:Q6_K" in answer.command
    assert any("none of its settings" in note for note in answer.assumptions)


def test_lm_studios_key_is_not_served_as_a_repository():
    assert "Qwen/Qwen3-Coder-30B-A3B-Instruct" in ask("qwen/qwen3-coder-30b", "H200", engine="vllm").command


@pytest.mark.parametrize(
    ("name", "cause", "suggested"),
    [
        ("nomic-embed-text", "embedding", None),
        ("mmproj-F16.gguf", "vision projector", None),
        ("Qwen3-32B-EAGLE3", "drafts", None),
        ("gpt-oss:120b-cloud", "servers", "gpt-oss-120b"),
        ("qwen3:8b-q9_0", "not a known quant", "qwen3:8b-Q8_0"),
        ("gpt-oss-120b-v2", "does not name", "gpt-oss-120b"),
        ("https://huggingface.co/datasets/allenai/olmo-2-7b-mix", "datasets", None),
        ("gemma3:27", "does not name", "gemma3:27b"),
        ("qwen3:7b", "does not name", "qwen3:8b"),
        ("meta-llama/Llama-3.2-11B-Vision-Instruct", "does not name", "llama3.2-vision:11b"),
    ],
)
def test_a_refusal_says_why(name, cause, suggested):
    with pytest.raises(InputError, match=cause) as caught:
        ask(name)
    assert suggested is None or caught.value.problems[0].suggestions[0] == suggested
