"""What each engine runs on, and under which system."""

import random

import pytest

from tokcast.models.check import CheckRequest, check_many
from tokcast.models.engines import ENGINES
from tokcast.models.errors import InputError
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.request import Request
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import resolve_rows, trainable

QWEN = {"model": "qwen3-8b"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"engine": "vllm", "device": "P40"}, "compute capability 7.0"),
        ({"engine": "vllm", "device": "GTX 1080 Ti"}, "Pascal"),
        ({"engine": "vllm", "device": "RTX 3090 + P40"}, "P40"),
        ({"engine": "vllm", "device": "MI50 32GB"}, "not built for"),
        ({"engine": "vllm", "device": "M4 Max"}, "not on the Apple"),
        ({"engine": "vllm", "device": "RTX 3090 + RX 7900 XTX"}, "together"),
        ({"engine": "vllm", "device": "RTX 3090 + RX 7900 XTX", "backend": "cuda"}, "together"),
        ({"engine": "vllm", "device": "RTX 4090", "backend": "vulkan"}, "no Vulkan backend"),
        ({"engine": "vllm", "device": "V100 32GB", "quant": "AWQ"}, "compute capability 7.5"),
        ({"engine": "vllm", "device": "T4", "model": "gemma-3-4b"}, "lacks BF16"),
        ({"engine": "sglang", "device": "V100 32GB"}, "compute capability 7.5"),
        ({"engine": "tensorrt-llm", "device": "RX 7900 XTX"}, "runs on NVIDIA GPUs"),
        ({"engine": "tensorrt-llm", "device": "M4 Max"}, "runs on NVIDIA GPUs"),
        ({"engine": "tensorrt-llm", "device": "Ryzen 9 7950X"}, "needs a GPU"),
        ({"engine": "mlx", "device": "RTX 4090"}, "port to NVIDIA GPUs is not predicted"),
        ({"engine": "mlx", "device": "M4 Max", "quant": "Q4_K_M"}, "cannot load Q4_K_M"),
        ({"engine": "exllama", "device": "M4 Max"}, "not on the Apple"),
        ({"engine": "ollama", "device": "RTX 4090", "quant": "AWQ"}, "vLLM supports AWQ"),
        ({"engine": "lmstudio", "device": "RTX 4090", "quant": "MLX-4bit"}, "LM Studio cannot load"),
        ({"engine": "vlm", "device": "P40"}, "compute capability 7.0"),
        ({"engine": "ollama", "device": "K80"}, "compute capability 5.0"),
        ({"device": "MI50 32GB", "quant": "AWQ"}, "llama.cpp works there"),
    ],
)
def test_an_unsupported_pair_is_no_with_the_reason(predictor, fields, words):
    answer = predictor.predict(QWEN | fields)
    assert answer.fit.verdict == "no" and words in answer.fit.reason
    assert answer.fit.reason in answer.warnings
    assert (answer.decode_tps, answer.command, answer.fit.max_context) == (None, None, 0)
    assert not any("would fit" in note for note in answer.assumptions)


@pytest.mark.parametrize(
    "fields",
    [
        {"engine": "vllm", "device": "T4", "quant": "AWQ"},
        {"engine": "vllm", "device": "RX 7900 XTX"},
        {"engine": "vllm", "device": "EPYC 9654"},
        {"engine": "tensorrt-llm", "device": "H100"},
        {"engine": "lmstudio", "device": "M4 Max", "quant": "MLX-4bit"},
        {"engine": "homebrew", "device": "P40"},
        {"engine": "vllm", "bandwidth_gbs": 900, "device_memory_gb": 48},
        {"device": "P40", "quant": "BF16"},
        {"device": "RTX 3090 + RX 7900 XTX"},
    ],
)
def test_a_supported_or_unknown_pair_is_answered(predictor, fields):
    answer = predictor.predict(QWEN | fields)
    assert answer.fit.reason is None and answer.decode_tps


def test_too_little_memory_is_not_the_engines_fault(predictor):
    fit = predictor.predict(model="llama-3.3-70b", device="RTX 4090", engine="vllm").fit
    assert (fit.verdict, fit.reason) == ("no", None)


@pytest.mark.parametrize(
    ("typed", "engine"),
    [("olama", "ollama"), ("sglnag", "sglang"), ("mlc", "mlc"), ("xllm", "xllm"), ("vllm-mlx", "vllm-mlx")],
)
def test_a_slip_is_corrected_and_another_engine_is_not_and_both_are_warnings(predictor, typed, engine):
    answer = predictor.predict(QWEN, device="RTX 5090", engine=typed)
    assert answer.resolved.engine == engine and f'Engine "{typed}"' in answer.warnings[0]


@pytest.mark.parametrize(
    ("model", "fields", "expected"),
    [
        ("mlx-community/Qwen3-8B-bf16", {}, ("mlx", "mlx")),
        ("mlx-community/gpt-oss-20b-MXFP4-Q8", {}, ("mlx", "mlx")),
        ("lmstudio-community/Qwen3-8B-MLX-bf16", {"engine": "lmstudio"}, ("lmstudio", "mlx")),
        ("mlx-community/Qwen3-8B-bf16", {"quant": "Q4_K_M"}, ("llama.cpp", "ggml")),
        ("Qwen/Qwen3-8B", {"quant": "BF16"}, ("llama.cpp", "ggml")),
    ],
)
def test_an_mlx_repository_runs_on_mlx(predictor, model, fields, expected):
    engine = predictor.resolver.resolve(Request(model=model, device="M4 Max 64GB", **fields)).engine
    assert (engine.name, engine.family) == expected


def test_another_engine_stands_in_and_says_so(predictor):
    answer = predictor.predict(QWEN, device="P100", quant="GPTQ")
    assert answer.resolved.engine == "exllama" and "ExLlama is used" in " ".join(answer.assumptions)


def test_vllm_computes_in_f16_on_a_v100(predictor):
    answer = predictor.predict(QWEN, device="V100 32GB", engine="vllm")
    assert answer.resolved.quant == "F16" and "--dtype float16" in answer.command


def test_32_cards_cross_nodes(predictor):
    fields = {"model": "llama-3.1-405b", "device": "32x H100", "engine": "vllm"}
    usual, forced = predictor.predict(fields), predictor.predict(fields, split="tensor")
    assert "cross 4 nodes" in usual.warnings[0] and "4 pipeline stages" in usual.warnings[0]
    assert "cross 4 nodes" in forced.warnings[0] and "InfiniBand" in forced.warnings[0]
    assert not predictor.predict(fields, device="8x B200").warnings


@pytest.mark.parametrize(
    ("device", "os"),
    [
        ("M4 Max", "windows"),
        ("M4 Max", "linux"),
        ("RTX 4090", "macos"),
        ("Ryzen 9 7950X", "macos"),
        ("Strix Halo", "macos"),
        ("DGX Spark", "windows"),
        ("Jetson AGX Orin", "windows"),
        ("MI300X", "windows"),
        ("GH200 96GB", "windows"),
    ],
)
def test_a_system_that_cannot_use_the_machine_is_an_error(predictor, device, os):
    with pytest.raises(InputError, match=r"^os: .* cannot use the ") as caught:
        predictor.predict(QWEN, device=device, os=os)
    (usual,) = caught.value.problems[0].suggestions
    assert predictor.predict(QWEN, device=device, os=usual).decode_tps


@pytest.mark.parametrize(
    ("fields", "backend", "words"),
    [
        ({"device": "M2 Max 64GB", "os": "linux"}, "vulkan", "Asahi"),
        ({"device": "RTX 4090", "os": "windows", "engine": "vllm"}, "cuda", "WSL 2"),
        ({"device": "Radeon 780M", "engine": "ollama"}, "vulkan", "OLLAMA_IGPU_ENABLE=1"),
    ],
)
def test_a_roundabout_way_to_run_is_a_warning(predictor, fields, backend, words):
    answer = predictor.predict(QWEN | fields)
    assert answer.resolved.backend == backend and words in " ".join(answer.warnings)


@pytest.mark.parametrize("device", ["Strix Halo 128GB", "M4 Pro 48GB", "DGX Spark", "RX 7900 XTX"])
def test_ollama_uses_these_without_being_told(predictor, device):
    answer = predictor.predict(QWEN, device=device, engine="ollama")
    assert "OLLAMA_IGPU_ENABLE" not in " ".join([*answer.assumptions, answer.command])


def test_the_checker_and_the_guide_agree_with_every_prediction(predictor):
    dice, catalogue = random.Random(3), predictor.catalogue
    devices = [d.id for d in catalogue.devices.values() if d.bandwidth_gbs and d.memory_gb]
    quants = [None, None, "Q4_K_M", "AWQ-4bit", "FP8", "BF16", "MLX-4bit", "EXL3-4.0bpw", "BNB-NF4"]
    asks = [
        {"model": "qwen3-0.6b", "device": dice.choice(devices), "quant": dice.choice(quants)}
        | {"engine": dice.choice([None, *ENGINES]), "os": dice.choice([None, None, "windows", "linux"])}
        for _ in range(400)
    ]
    answers = predictor.predict_many([Request.parse(fields) for fields in asks])
    checks = check_many(predictor, [CheckRequest.parse(f | {"measured": {"decode_tps": 50}}) for f in asks])
    refused = 0
    for fields, answer, checked in zip(asks, answers, checks, strict=True):
        if isinstance(answer, InputError):
            assert answer.problems[0].field == "os" and str(checked) == str(answer), fields
            continue
        assert checked.prediction.fit == answer.fit, fields
        if reason := answer.fit.reason:
            refused += 1
            assert answer.fit.verdict == "no" and checked.verdict in ("suspicious", "impossible"), fields
            named = {name: value for name, value in fields.items() if name != "device"}
            ask = RecommendRequest.parse(named | {"devices": fields["device"]})
            found = recommend(predictor, shipped_prices(), ask)
            assert (found.options + found.launch_priced + found.unpriced, found.reason) == ([], reason), (
                fields
            )
    assert 100 < refused < 300


def test_no_measured_run_is_lost_to_the_rule(predictor):
    kinds = {(m.setup.engine, m.setup.backend, m.setup.device, m.setup.quant): m for m in shipped_corpus()}
    rows, _ = resolve_rows(list(kinds.values()), predictor.catalogue)
    refused = [row for row in rows if row.case and row.case.setup.refusal]
    assert all(map(trainable, refused))
    # One run is labelled as an MLX quant on vLLM. More would mean that the rule is wrong.
    assert [row.case.setup.weights.quant.family for row in refused] == ["mlx"]


@pytest.mark.parametrize(
    ("quant", "version", "words"),
    [
        ("Q4_K_M", None, ["vllm-gguf-plugin"]),
        ("Q4_K_M", "0.11", ["not a native format"]),
        ("BNB-NF4", None, ["no longer loads bitsandbytes"]),
        ("BNB-NF4", "0.26", []),
    ],
)
def test_a_format_that_left_vllm_has_one_warning(predictor, quant, version, words):
    answer = predictor.predict(
        model="qwen3-8b", device="3090", engine="vllm", quant=quant, engine_version=version
    )
    assert len(answer.warnings) == len(words) and all(each in answer.warnings[0] for each in words)


def test_ollama_leaves_an_intel_macs_card_unused(predictor):
    fields = {"model": "qwen3-8b", "device": "RX 6900 XT", "os": "macos"}
    assert "only Apple's own GPUs" in predictor.predict(fields, engine="ollama").fit.reason
    assert (
        predictor.predict(fields).decode_tps
        and predictor.predict(fields, engine="ollama", gpu_layers=0).decode_tps
    )


@pytest.mark.parametrize(
    ("device", "os", "backend"),
    [("M1 Max", "linux", "metal"), ("RX 6900 XT", "windows", "metal"), ("RX 6900 XT", "macos", "rocm")],
)
def test_a_backend_that_the_stated_system_lacks_is_an_error(predictor, device, os, backend):
    fields = {"model": "qwen3-8b", "device": device, "backend": backend}
    assert predictor.predict(fields).decode_tps
    with pytest.raises(InputError, match=f"has no {backend} backend"):
        predictor.predict(fields, os=os)
