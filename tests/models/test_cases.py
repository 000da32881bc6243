"""Inputs on which other calculators have given wrong answers."""

import pytest

from tokcast.models.errors import InputError

RUNS_ON_DEVICE = ("fits", "tight")


def long_context_kv_gib(predictor, model, **fields):
    return predictor.predict(fields, model=model, device="8x H200", context=131_072).fit.kv_cache_gib


def test_window_layers_keep_only_their_window(predictor):
    assert long_context_kv_gib(predictor, "Gemma 3 27B") == pytest.approx(10.6, abs=0.05)


def test_latent_attention_keeps_the_compressed_cache(predictor):
    assert long_context_kv_gib(predictor, "DeepSeek-V3") == pytest.approx(8.6, abs=0.05)


def test_the_saving_of_window_layers_depends_on_the_engine(predictor):
    assert long_context_kv_gib(predictor, "gpt-oss-120b") == pytest.approx(4.5, abs=0.05)
    assert long_context_kv_gib(predictor, "gpt-oss-120b", engine="ik_llama.cpp") == pytest.approx(9)
    served = predictor.predict(model="gpt-oss-120b", device="H200", engine="vllm", context=131_072)
    assert 4.6 < served.fit.kv_cache_gib < 5
    assert any("sliding window" in note and "9.0 GiB" in note for note in served.assumptions)


@pytest.mark.parametrize("quant", ["F16", "Q4_K_M", "Q8_0", "MXFP4"])
def test_a_label_does_not_resize_native_four_bit_experts(predictor, quant):
    answer = predictor.predict(model="gpt-oss-20b", quant=quant, device="RTX 4090")
    assert 10.5 < answer.resolved.model_bytes / 2**30 < 13


@pytest.mark.parametrize("device", ["RTX 4060 Laptop GPU", "RTX 4070 Laptop GPU", "RTX 5070 Laptop GPU"])
def test_an_unstated_context_is_not_the_models_longest(predictor, device):
    answer = predictor.predict(model="Qwen3.5-9B", quant="Q4_K_M", device=device)
    assert (answer.resolved.device_memory_gb, answer.resolved.context) == (8, 4096)
    assert answer.fit.verdict == "fits"


def test_a_small_active_set_decodes_fast_however_it_is_named(predictor):
    answer = predictor.predict(model="Qwen3-30B-A3B", quant="Q4_K_M", device="RTX 3090")
    assert answer.decode_tps.value > 120
    assert predictor.predict(model="Qwen3-30B-A3B-Q4_K_M.gguf", gpu="3090").decode_tps == answer.decode_tps


def test_experts_in_ram_decode_at_the_speed_of_ram(predictor):
    """The owner reported about 15 tok/s, where 80 had been promised."""
    answer = predictor.predict(model="Qwen3-Next-80B-A3B", device="RX 6900 XT")
    assert answer.fit.verdict == "offload"
    assert 15 / 2 < answer.decode_tps.value < 15 * 2


def test_a_model_three_times_the_card_runs_with_its_experts_in_ram(predictor):
    slow, fast = (
        predictor.predict(model="gpt-oss-120b", device="RTX 3090", ram=ram)
        for ram in ("64GB DDR4-2400 2ch", "64GB DDR5-6400 2ch")
    )
    assert slow.fit.verdict == "offload"
    assert 24 <= slow.fit.cpu_moe_layers <= 27
    assert f"--n-cpu-moe {slow.fit.cpu_moe_layers}" in slow.command
    assert slow.bottleneck == "host_memory"
    assert fast.decode_tps.value > 1.4 * slow.decode_tps.value


def test_a_laptop_part_is_not_its_desktop_namesake(predictor):
    laptop, desktop = (
        predictor.predict(model="Qwen3-4B", device=name).resolved
        for name in ("RTX 5070 Laptop GPU", "RTX 5070")
    )
    assert desktop.bandwidth_gbs == 672
    assert (laptop.device, laptop.bandwidth_gbs) == ("rtx-5070-laptop", 384)


@pytest.mark.parametrize(
    ("name", "usual", "other"),
    [
        ("RTX 3060", "rtx-3060-12gb", "rtx-3060-8gb"),
        ("H100", "h100-sxm", "h100-pcie"),
        ("M3 Max", "m3-max-40c", "m3-max-30c"),
        ("RTX 4060 Ti", "rtx-4060-ti-16gb", "rtx-4060-ti-8gb"),
    ],
)
def test_an_ambiguous_device_is_quoted_with_its_alternatives(predictor, name, usual, other):
    answer = predictor.predict(model="Qwen3-4B", device=name)
    assert answer.resolved.device == usual
    assert any(f'"{name}"' in note and other in note for note in answer.assumptions)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("Strix Halo", "ryzen-ai-max-395"),
        ("Radeon 8060S", "ryzen-ai-max-395"),
        ("gfx1151", "ryzen-ai-max-395"),
        ("DGX Spark", "gb10"),
        ("M3 Max 30-core", "m3-max-30c"),
    ],
)
def test_code_names_and_product_names_resolve(predictor, name, device):
    assert predictor.predict(model="Qwen3-4B", device=name).resolved.device == device


def test_an_unknown_gpu_is_refused_until_it_is_described(predictor):
    with pytest.raises(InputError) as refusal:
        predictor.predict(model="Qwen3-4B", device="RTX 7090")
    (problem,) = refusal.value.problems
    assert problem.field == "device" and problem.suggestions
    assert "bandwidth_gbs" in problem.message and "device_memory_gb" in problem.message
    described = predictor.predict(
        model="Qwen3-4B", device="RTX 7090", bandwidth_gbs=2500, device_memory_gb=48
    )
    assert described.decode_tps.ceiling > 500
    assert any('"RTX 7090"' in note for note in described.assumptions)


def test_an_official_name_is_the_official_model(predictor):
    answer = predictor.predict(model="Qwen3.6-35B-A3B", quant="Q4_K_M", device="RTX 5090")
    assert (answer.resolved.model, answer.assumptions) == ("qwen3.6-35b-a3b", [])


@pytest.mark.parametrize("quant", ["NVFP4", "MXFP8"])
def test_a_packed_repository_keeps_its_parameter_count(predictor, quant):
    resolved = predictor.predict(model=f"someone/Qwen3.8-27B-{quant}", device="RTX PRO 6000").resolved
    assert (resolved.quant, round(resolved.params_b)) == (quant, 27)


@pytest.mark.parametrize(
    ("quant", "least_bpw", "most_bpw"),
    [
        ("FP8", 8, 9.5),
        ("NVFP4", 4.5, 6.5),
        ("IQ4_XS", 4.25, 4.6),
        ("UD-Q4_K_XL", 4.6, 5.3),
        ("Q4_K_S", 4.5, 4.8),
        ("AWQ", 4.1, 6),
        ("EXL2 4.65bpw", 4.65, 5.8),
    ],
)
def test_common_quants_are_accepted(predictor, quant, least_bpw, most_bpw):
    answer = predictor.predict(model="Llama 3.1 8B", quant=quant, device="RTX 5090")
    assert answer.fit.verdict == "fits"
    assert least_bpw <= answer.resolved.bpw <= most_bpw


@pytest.mark.parametrize(
    "fields", [{}, {"engine": "mlx"}, {"ram_gb": 16}, {"gpu_layers": 20}, {"gpu_layers": 0}]
)
@pytest.mark.parametrize("model", ["Qwen3-30B-A3B", "Qwen3-32B"])
def test_unified_memory_is_counted_once(predictor, model, fields):
    answer = predictor.predict(fields, model=model, model_bytes=17 * 2**30, device="M1 Pro 16GB")
    assert (answer.fit.verdict, answer.decode_tps, answer.command) == ("no", None, None)


def test_a_mac_has_a_wired_limit_that_can_be_raised(predictor):
    fields = {"model": "Qwen3-32B", "quant": "Q6_K", "device": "M1 Max 32GB"}
    default, raised = predictor.predict(fields), predictor.predict(fields, usable_memory_gb=28)
    assert 21 <= default.fit.available_gib <= 25
    assert default.fit.verdict not in RUNS_ON_DEVICE
    assert any("iogpu.wired_limit_mb" in note for note in default.assumptions)
    assert (raised.fit.available_gib, raised.fit.verdict) == (28, "fits")


def test_strix_halo_is_not_held_to_its_carve_out(predictor):
    fit = predictor.predict(model="gpt-oss-120b", device="Ryzen AI Max+ 395", device_memory_gb=128).fit
    assert 96 <= fit.available_gib < 128
    assert fit.verdict == "fits"


@pytest.mark.parametrize("model", ["Gemma 3 27B", "Qwen3.6-27B"])
def test_a_full_long_context_decodes_slower(predictor, model):
    short, long = (predictor.predict(model=model, device="RTX 5090", context=size) for size in (512, 65_536))
    assert long.fit.verdict in RUNS_ON_DEVICE
    assert long.decode_tps.value < 0.95 * short.decode_tps.value
