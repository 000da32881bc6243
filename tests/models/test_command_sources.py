"""A command loads the model that was asked for, or shows a placeholder. It never names another model."""

import re

import command_lines
import pytest

from tokcast.models.catalogue.checkpoints import references

_PLACEHOLDER = re.compile(r"/path/to/|<[\w.+-]+>")
_MODEL_FLAGS = ("-hf", "-hfr", "-m", "--model", "--model-path", "serve", "trtllm-serve")


@pytest.fixture
def answer(predictor):
    def ask(model, engine, **fields):
        device = "M3 Ultra 512GB" if engine == "mlx" else "H200"
        return predictor.predict({"model": model, "engine": engine, "device": device} | fields)

    return ask


def loaded(result):
    if tag := re.search(r"(?:^printf '.*?'|ollama run) '?([^\s';]+)", result.command):
        return tag[1]
    call = command_lines.engine_call(result.command)
    return call.values([flag for flag in _MODEL_FLAGS if flag in call.words][-1])[0]


def says(result, text):
    return any(text in note for note in result.assumptions)


@pytest.mark.parametrize(
    ("model", "engine", "quant", "expected"),
    [
        ("qwq-32b", "vllm", None, "Qwen/QwQ-32B"),
        ("Qwen3-30B-A3B-Instruct-2507", "vllm", None, "Qwen/Qwen3-30B-A3B-Instruct-2507"),
        ("deepseek-r1:14b", "llama.cpp", None, "bartowski/DeepSeek-R1-Distill-Qwen-14B-GGUF:Q4_K_M"),
        ("TheDrummer/Cydonia-24B-v4", "sglang", None, "TheDrummer/Cydonia-24B-v4"),
        ("Qwen/Qwen3-32B-FP8", "vllm", None, "Qwen/Qwen3-32B-FP8"),
        ("qwen3-8b", "llama.cpp", "Q6_K", "unsloth/Qwen3-8B-GGUF:Q6_K"),
        ("gpt-oss-20b", "llama.cpp", None, "ggml-org/gpt-oss-20b-GGUF:MXFP4"),
        ("unsloth/gpt-oss-20b-GGUF", "llama.cpp", None, "unsloth/gpt-oss-20b-GGUF"),
        ("llama-3.1-8b", "mlx", None, "mlx-community/Meta-Llama-3.1-8B-Instruct-4bit"),
        ("qwen3-14b", "ollama", None, "qwen3:14b"),
        ("deepseek-r1:14b", "ollama", None, "deepseek-r1:14b"),
        ("llama3.2:1b", "ollama", None, "llama3.2:1b"),
        ("qwen3:8b-q8_0", "ollama", None, "qwen3:8b-q8_0"),
        ("hf.co/unsloth/Qwen3-4B-GGUF:Q8_0", "ollama", None, "hf.co/unsloth/Qwen3-4B-GGUF:Q8_0"),
        ("mistral-small-3-24b", "llama.cpp", None, "unsloth/Mistral-Small-3.2-24B-Instruct-2506-GGUF:Q4_K_M"),
        # The library spells no quant so.
        ("qwen3:8b-q8", "ollama", None, "hf.co/unsloth/Qwen3-8B-GGUF:Q8_0"),
        ("qwen3:8b-iq4_xs", "ollama", None, "hf.co/unsloth/Qwen3-8B-GGUF:IQ4_XS"),
        ("someone/qwen3:8b-iq4_xs", "ollama", None, "someone/qwen3:8b-iq4_xs"),
        # Keys of LM Studio and OpenRouter, and repositories that look like them.
        ("google/gemma-3-12b", "vllm", None, "google/gemma-3-12b-it"),
        ("meta/llama-3.1-8b", "vllm", None, "meta-llama/Llama-3.1-8B-Instruct"),
        ("ibm/granite-4-h-tiny", "vllm", None, "ibm-granite/granite-4.0-h-tiny"),
        ("deepseek/deepseek-r1-0528-qwen3-8b", "vllm", None, "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B"),
        ("qwen/qwen3-8b", "vllm", None, "Qwen/Qwen3-8B"),
        ("google/gemma-2-9b", "vllm", None, "google/gemma-2-9b"),
        ("unsloth/gemma-3-12b-it", "vllm", None, "unsloth/gemma-3-12b-it"),
        # What was named holds another quant.
        ("qwen3:8b", "ollama", "Q8_0", "hf.co/unsloth/Qwen3-8B-GGUF:Q8_0"),
        ("Qwen3-8B-Q4_K_M.gguf", "llama.cpp", "Q8_0", "unsloth/Qwen3-8B-GGUF:Q8_0"),
        ("Qwen3-8B-Q4_K_M.gguf", "llama.cpp", "q4_k_m", "Qwen3-8B-Q4_K_M.gguf"),
        # Paths.
        ("file:///my%20models/Qwen3-8B-Q6_K.gguf", "llama.cpp", None, "/my models/Qwen3-8B-Q6_K.gguf"),
        ("$HOME/Qwen3-8B-Q4_K_M.gguf", "llama.cpp", None, "~/Qwen3-8B-Q4_K_M.gguf"),
        ("~/models/Qwen3-8B-Q4_K_M.gguf", "koboldcpp", None, "~/models/Qwen3-8B-Q4_K_M.gguf"),
        ("/m/Qwen3-32B-BF16-00002-of-00002.gguf", "llama.cpp", None, "/m/Qwen3-32B-BF16-00001-of-00002.gguf"),
        ("/srv/models/Qwen3-8B", "vllm", None, "/srv/models/Qwen3-8B"),
    ],
)
def test_the_model_that_is_loaded(answer, model, engine, quant, expected):
    assert loaded(answer(model, engine, quant=quant)) == expected


@pytest.mark.parametrize(
    ("model", "engine", "quant"),
    [
        ("Qwen/Qwen3-8B", "vllm", "AWQ"),
        ("Qwen/Qwen3-32B", "trtllm", "FP8"),
        ("qwen3-8b", "vllm", "Q4_K_M"),
        ("qwen3-8b", "mlx", "MLX-3bit"),
        ("qwen3-8b", "llama.cpp", "IQ1_S"),
        ("TheDrummer/Cydonia-24B-v4", "llama.cpp", None),
        ("meta-llama/Llama-3.1-8B", "llama.cpp", None),  # the reference is to the tuned model
        ("Qwen3-8B-abliterated", "ollama", None),
        ("Qwen3-8B-abliterated", "vllm", None),
    ],
)
def test_what_is_not_known_is_a_placeholder_that_says_so(answer, model, engine, quant):
    result = answer(model, engine, quant=quant, engine_version="0.11" if quant == "Q4_K_M" else None)
    assert _PLACEHOLDER.match(loaded(result)) and says(result, f"{loaded(result)} is a placeholder")


@pytest.mark.parametrize(
    ("model", "engine", "quant", "expected"),
    [
        ("mlx-community/Qwen3-8B-4bit", "mlx", "8bit", "Qwen3-8B-MLX-8bit"),
        ("llama-2-7b-chat.ggmlv3.q4_0.bin", "llama.cpp", None, "llama-2-7b-chat-Q4_0.gguf"),
        ("Qwen3 8B heretic Q8_0 GGUF", "llama.cpp", None, "Qwen3-8B-heretic-Q8_0.gguf"),
    ],
)
def test_a_placeholder_names_one_quant(answer, model, engine, quant, expected):
    assert loaded(answer(model, engine, quant=quant)) == f"/path/to/{expected}"


def test_a_placeholder_says_which_release_a_tag_is(answer):
    assert says(answer("devstral", "llama.cpp"), "quantisations of mistralai/Devstral-Small-2505")


def test_an_unlisted_tag_comes_with_what_to_try_next(answer):
    assert says(answer("qwen3:8b-q6_K", "ollama"), "If there is none, use hf.co/unsloth/Qwen3-8B-GGUF:Q6_K")
    assert not says(answer("qwen3:8b", "ollama"), "not checked")


def test_a_branch_is_loaded_or_warned_of(answer):
    page = "https://huggingface.co/TheBloke/Llama-2-13B-chat-GPTQ/tree/"
    for engine in ("vllm", "sglang"):
        assert "-GPTQ --revision gptq-8bit-128g " in answer(f"{page}gptq-8bit-128g", engine).command
        assert "--revision" not in answer(f"{page}main", engine).command
    result = answer("https://huggingface.co/acme/Qwen3-8B-GGUF/tree/old", "llama.cpp")
    assert any("main branch" in warning for warning in result.warnings)


def test_fp8_is_made_from_the_makers_weights_where_they_can_be_loaded(answer):
    for engine in ("vllm", "sglang"):
        assert " Qwen/Qwen3-32B --quantization fp8 " in answer("Qwen/Qwen3-32B", engine, quant="FP8").command
    # SGLang holds all the weights at 16 bits first, and these would not fit.
    assert _PLACEHOLDER.match(loaded(answer("Qwen/Qwen3-32B", "sglang", quant="FP8", device="RTX 6000 Ada")))


def test_only_the_makers_own_code_is_trusted(answer):
    flag = "--trust-remote-code"
    assert flag in answer("nemotron-3-nano", "vllm").command
    assert flag not in answer("qwen3-8b", "vllm").command
    other = answer("someone/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "vllm")
    assert flag not in other.command and says(other, flag)


def test_a_gated_repository_says_what_to_do_first(answer):
    assert says(answer("llama-3.1-8b", "vllm"), "HF_TOKEN")
    assert not says(answer("llama-3.1-8b", "llama.cpp"), "HF_TOKEN")


def test_a_repository_that_cannot_be_used_is_not_dropped_silently(answer):
    for repository, engine in [
        ("mlx-community/Qwen3-8B-bf16", "llama.cpp"),
        ("unsloth/Qwen3-8B-GGUF", "vllm"),
    ]:
        assert says(answer(repository, engine), f"does not use {repository}")


@pytest.mark.parametrize("engine", ["llama.cpp", "ollama", "vllm", "mlx"])
def test_every_known_model_gets_one_of_its_own_references_or_a_placeholder(answer, engine):
    named = 0
    for name, reference in references().items():
        result, own = answer(name, engine), reference.checkpoint
        if result.command is None or _PLACEHOLDER.match(model := loaded(result)):
            continue
        quant = result.resolved.quant
        allowed = {own.hf_repo, own.mlx_repo, own.ollama_tag, f"{name.lower()}:latest"}
        allowed |= {f"{own.gguf_repo}:{quant}", f"hf.co/{own.gguf_repo}:{quant}"}
        if name.startswith("gpt-oss"):  # llama-server's own presets
            allowed.add(f"ggml-org/{name}-GGUF:MXFP4")
        assert model in allowed, name
        named += 1
    assert named > 50
