import random

import pytest

from tokcast.models.memory.search import first_true

SEVENTY_B = {"model": "llama-3.3-70b", "quant": "Q4_K_M"}


@pytest.fixture
def fit(predictor):
    return lambda fields=None, **more: predictor.predict(fields, **more).fit


def test_embeddings_stay_on_the_host_and_a_tied_head_is_a_second_copy(predictor):
    for model, copies_gib in (("llama-3.1-8b", 0), ("gemma-3-12b", 262_208 * 3840 * 2 / 2**30)):
        answer = predictor.predict(model=model, quant="F16", device="RTX 5090")
        file_gib = answer.resolved.model_bytes / 2**30
        assert answer.fit.weights_gib + answer.fit.host_gib == pytest.approx(file_gib + copies_gib, abs=1e-3)
        assert answer.fit.host_gib > 0.9


def test_the_head_goes_first_and_layers_take_their_cache_with_them(fit):
    whole, half = (fit(model="llama-3.1-8b", device="RTX 4090", gpu_layers=count) for count in (99, 17))
    assert (whole.verdict, whole.gpu_layers, half.verdict) == ("fits", 33, "offload")
    assert half.kv_cache_gib == whole.kv_cache_gib / 2
    assert half.required_gib + half.host_gib == pytest.approx(whole.required_gib + whole.host_gib, abs=1e-4)


def test_experts_leave_before_layers_and_leave_the_cache_alone(fit):
    whole, roomy, cramped = (
        fit(model="qwen3-30b-a3b", device=device, context=40_960)
        for device in ("RTX 5090", "RTX 4070", "GTX 1650")
    )
    assert (roomy.gpu_layers, roomy.kv_cache_gib) == (49, whole.kv_cache_gib)
    assert 0 < roomy.cpu_moe_layers < 48
    assert cramped.cpu_moe_layers == 48 and cramped.gpu_layers < 49


def test_an_offload_keeps_a_margin_and_no_more(fit):
    chosen = fit(SEVENTY_B, device="RTX 4090")
    assert 1 <= chosen.available_gib - chosen.required_gib < 1.55  # a layer is half a GiB


def test_an_offload_gives_up_its_margin_before_giving_up(fit):
    usual = fit(SEVENTY_B, device="RTX 4090")
    squeezed = fit(SEVENTY_B, device="RTX 4090", ram_gb=21.4)
    assert squeezed.verdict == "offload" and squeezed.gpu_layers > usual.gpu_layers
    assert fit(SEVENTY_B, device="RTX 4090", ram_gb=16).verdict == "no"


def test_a_forced_placement_overflows_while_the_machine_could_hold_it(predictor, fit):
    over = predictor.predict(model="qwen3-32b", device="RTX 4090", context=40_960, gpu_layers=-1)
    assert (over.fit.verdict, over.fit.max_batch) == ("overflow", 0)
    assert over.decode_tps and over.fit.required_gib > over.fit.available_gib
    assert fit(SEVENTY_B, device="RTX 4090", gpu_layers=-1).verdict == "overflow"
    assert fit(SEVENTY_B, device="RTX 4090", gpu_layers=-1, ram_gb=16).verdict == "no"
    assert fit(SEVENTY_B, device="RTX 4090", gpu_layers=10, ram_gb=16).verdict == "no"


def test_an_ignored_field_does_not_force_a_placement(fit):
    assert fit(SEVENTY_B, device="RTX 4090", cpu_moe_layers=5) == fit(SEVENTY_B, device="RTX 4090")


def test_memory_that_no_whole_layer_fits_in_is_of_no_use(predictor):
    """Each of the 36 layers is 1.6 GiB, so a card with room for 4.9 holds four, and eight hold 32."""
    answer = predictor.predict(model="gpt-oss-120b", device="8x RTX 3090", usable_memory_gb=8.4)
    assert answer.fit.verdict == "offload"
    assert any("whole layers do not pack" in note for note in answer.assumptions)


def test_pipelining_takes_only_the_memory_that_is_spare(fit):
    fields = {
        "model": "nemotron-3-nano-30b-a3b",
        "quant": "Q8_0",
        "device": "2x RTX 3090",
        "context": 262_144,
    }
    roomy, squeezed = fit(fields), fit(fields, usable_memory_gb=18)
    assert (roomy.verdict, squeezed.verdict) == ("fits", "tight")
    assert 1 <= squeezed.compute_gib < roomy.compute_gib - 0.5


def test_unified_memory_is_the_smallest_size_sold_that_fits(predictor):
    def size_gb(**fields):
        return predictor.predict(SEVENTY_B | fields, device="M4 Max").resolved.device_memory_gb

    assert [size_gb(quant="Q2_K"), size_gb(), size_gb(context=131_072), size_gb(quant="F16")] == [
        48,
        64,
        128,
        128,
    ]


def test_old_builds_give_window_layers_the_whole_context(fit):
    fields = {"model": "gemma-3-1b", "device": "RTX 4090", "context": 4096}
    assert fit(fields, engine_version="b5050").kv_cache_gib * 1024 == pytest.approx(26 * 4, abs=0.01)
    assert fit(fields).kv_cache_gib * 1024 == pytest.approx(4 * 4 + 22 * 1, abs=0.01)


@pytest.mark.parametrize(
    ("model", "count", "copies"), [("llama-3.3-70b", 8, 1), ("qwen3-235b-a22b", 8, 2), ("deepseek-v3", 8, 8)]
)
def test_tensor_parallelism_replicates_what_it_cannot_divide(fit, model, count, copies):
    fields = {"model": model, "device": "B200", "device_count": count, "engine": "vllm", "context": 8192}
    assert fit(fields).kv_cache_gib == pytest.approx(
        copies * fit(fields, split="pipeline").kv_cache_gib, abs=1e-4
    )


def test_data_parallelism_is_whole_copies(fit):
    fields = {"model": "llama-3.1-8b", "device": "RTX 4090", "engine": "vllm", "context": 8192}
    one, four = fit(fields), fit(fields, device_count=4, split="data")
    assert (four.max_batch, four.max_context) == (4 * one.max_batch, one.max_context)
    assert four.required_gib == pytest.approx(4 * one.required_gib, abs=1e-4)


@pytest.mark.parametrize(
    ("fields", "share"),
    [
        ({"engine_version": "0.11.0"}, 0.90),
        ({"engine_version": "0.26.0"}, 0.92),
        ({"engine": "tensorrt-llm"}, 0.92),
    ],
)
def test_a_serving_engine_takes_its_share_of_the_card(fit, fields, share):
    budget_gib = fit({"model": "llama-3.1-8b", "device": "RTX 4090", "engine": "vllm"} | fields).available_gib
    assert budget_gib == pytest.approx(share * 23.52)


def test_a_serving_engine_queues_what_it_cannot_hold_and_needs_one_full_context(predictor, fit):
    fields = {"model": "llama-3.1-8b", "device": "RTX 4090", "engine": "vllm"}
    answer = predictor.predict(fields, context=16_384, batch=50)
    assert (answer.fit.verdict, answer.fit.max_batch) == ("tight", 3)
    assert answer.decode_total_tps.value == pytest.approx(3 * answer.decode_tps.value)
    assert fit(fields, context=131_072, prompt_tokens=10).verdict == "no"


def test_the_search_finds_the_edge_from_any_guess():
    rng = random.Random(5)
    for _ in range(500):
        high = rng.randrange(40)
        edge = rng.randint(1, high + 1)
        assert first_true(edge.__le__, 1, high, rng.randint(-5, 50)) == edge
