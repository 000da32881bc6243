"""What tuning advises an owner, and what it holds back."""

import copy
from dataclasses import replace

import pytest

from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.speed.evidence import RunIndex
from tokcast.models.speed.intervals import Intervals
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.search import fastest
from tokcast.models.tune.tune import tune

LONG_CONTEXT = {"model": "Qwen3.6-27B", "device": "RTX 3090", "context": 131_072}
BIG_EXPERTS = {"model": "gpt-oss-120b", "device": "RTX 3090", "ram": "64GB"}
TWO_CARDS = {"model": "llama-3.3-70b", "device": "2x 3090"}
HYBRID = {"model": "qwen3.6-27b", "device": "RTX 5090"}


@pytest.fixture
def tuned(predictor):
    return lambda fields, **more: tune(predictor, TuneRequest.parse(fields | more))


def changes(steps):
    return {name: value for step in steps for name, value in step.change.items()}


def reasons(answer):
    return " ".join(each.reason for each in answer.left_out)


def test_an_8_bit_cache_brings_a_long_context_onto_the_card(tuned):
    answer = tuned(LONG_CONTEXT)
    first, before, after = answer.steps[0], answer.baseline.prediction, answer.best.prediction
    assert (first.change, first.makes_fit, first.lowers_quality) == ({"kv_type": "q8_0"}, True, False)
    assert 1 < first.gain_low < first.gain < first.gain_high and "8 bits" in first.cost
    assert before.fit.verdict == "offload" and after.fit.verdict == "fits"
    assert after.decode_tps.value > 26 and "-ctk q8_0 -ctv q8_0" in after.command
    assert [hint.change for hint in answer.hints] == [first.change]

    plain = tuned(LONG_CONTEXT, speculative=False)
    assert changes(plain.steps) == first.change
    assert plain.best.prediction.decode_tps.value > 2 * before.decode_tps.value


@pytest.mark.parametrize("goal", ["prefill", "turn"])
def test_a_larger_step_reads_a_long_prompt_past_offloaded_experts(tuned, goal):
    answer = tuned(BIG_EXPERTS, prompt_tokens=16_384, goal=goal)
    before, after = answer.baseline.prediction, answer.best.prediction
    assert changes(answer.steps) == {"ubatch": 4096} and "-ub 4096 -b 4096" in after.command
    assert after.prefill_tps.value > max(1100, 5 * before.prefill_tps.value)
    assert "system RAM" in answer.steps[0].cost and "Decode is" in answer.steps[0].cost


def test_the_usual_short_prompt_does_not_hide_that_step(tuned, predictor):
    answer = tuned(BIG_EXPERTS)
    (hint,) = answer.hints
    assert answer.steps == [] and answer.further == [hint]
    assert (hint.change, hint.workload, hint.measure) == (
        {"ubatch": 4096},
        {"prompt_tokens": 3968},
        "prefill",
    )
    before, after = (
        predictor.predict(BIG_EXPERTS | hint.workload | c).prefill_tps for c in ({}, hint.change)
    )
    assert hint.gain == pytest.approx(after.value / before.value, abs=1e-3)
    assert tuned(BIG_EXPERTS, prompt_tokens=512).hints == []


def test_the_goal_decides_a_trade(tuned):
    assert tuned(BIG_EXPERTS, prompt_tokens=16_384, goal="decode").steps == []
    for_prompts = tuned(HYBRID, goal="prefill")
    assert for_prompts.steps == [] and changes(for_prompts.further)["speculative_method"] == "mtp"


def test_a_set_up_with_nothing_to_gain_is_left_alone(tuned):
    answer = tuned({"model": "llama-3.1-8b", "device": "RTX 4090"})
    assert (answer.steps, answer.further, answer.hints, answer.gain) == ([], [], [], 1)
    assert answer.best == answer.baseline and answer.best.start_decode_tps is None


def test_a_full_context_gives_its_speed_at_the_start_too(tuned, predictor):
    answer = tuned(LONG_CONTEXT)
    for each in (answer.baseline, answer.best):
        assert each.start_decode_tps == predictor.predict(each.request, depth=0).decode_tps
        assert each.start_decode_tps.value > 1.3 * each.prediction.decode_tps.value
    assert tuned(LONG_CONTEXT, depth=100_000).baseline.start_decode_tps is None


@pytest.mark.parametrize(
    ("fields", "change", "flag"),
    [
        (
            {"model": "llama-3.1-8b", "device": "RTX 4090", "engine": "vllm", "context": 65_536},
            {"kv_type": "fp8"},
            "--kv-cache-dtype fp8",
        ),
        (
            {"model": "qwen3-32b", "device": "M4 Pro 24GB", "engine": "mlx"},
            {"usable_memory_gb": 20},
            "sudo sysctl iogpu.wired_limit_mb=20480",
        ),
        (
            {"model": "qwen3-8b", "device": "i5-8400", "ram": "8GB", "context": 16_384},
            {"kv_type": "q8_0"},
            "-ctk",
        ),
        (BIG_EXPERTS | {"gpu_layers": 99}, {"cpu_moe_layers": 24}, "-ngl 37 -fa on --n-cpu-moe 24"),
    ],
)
def test_a_change_makes_a_model_run(tuned, fields, change, flag):
    answer = tuned(fields)
    (step,) = answer.steps
    assert answer.baseline.prediction.fit.verdict in ("no", "overflow")
    assert (step.change, step.makes_fit, step.gain, answer.gain) == (change, True, None, None)
    assert flag in answer.best.prediction.command and answer.hints == [step]


def test_what_cannot_fit_says_why_and_what_would(tuned):
    answer = tuned({"model": "qwen3-32b", "device": "RTX 4090", "engine": "vllm"})
    assert answer.steps == [] and "a further step does" in answer.summary
    assert [step.change for step in answer.further] == [{"quant": "AWQ-4bit"}]
    assert any("over the usable" in note for note in answer.assumptions)
    refused = tuned({"model": "qwen3-8b", "device": "RTX 4090", "engine": "mlx"})
    assert refused.summary == refused.baseline.prediction.fit.reason and not refused.further


def test_a_smaller_quant_or_cache_is_only_offered_with_its_cost(tuned):
    answer = tuned({"model": "qwen3-32b", "device": "RTX 3090", "context": 40_960})
    assert answer.best.prediction.resolved.quant == "Q4_K_M" and answer.best.request["kv_type"] == "q8_0"
    offers = {value: step for step in answer.further for value in step.change.values()}
    assert offers["q4_0"].lowers_quality and offers["q4_0"].makes_fit
    assert "3.6% to perplexity, against 2.4% for Q4_K_M" in offers["IQ4_XS"].cost
    assert not any(step.lowers_quality for step in (*answer.steps, *answer.hints))


def test_a_model_that_fits_is_not_offered_three_bits(tuned):
    answer = tuned({"model": "qwen3-14b", "device": "RTX 4090", "quant": "Q8_0"})
    assert [step.change["quant"] for step in answer.further][-1] == "Q4_K_M"
    assert tuned({"model": "qwen3-14b", "device": "RTX 4090"}).further == []


def test_asking_allows_them(tuned):
    fields = {"model": "qwen3-32b", "device": "RTX 3090", "context": 40_960}
    assert tuned(fields, lowest_kv_type="q4").best.request["kv_type"] == "q4_0"
    answer = tuned({"model": "gemma-3-27b", "device": "RTX 5060 Ti 16GB"}, lowest_quant="IQ4_XS")
    assert answer.best.prediction.resolved.quant == "IQ4_XS" and answer.steps[0].lowers_quality


@pytest.mark.parametrize(
    ("more", "field", "words"),
    [
        ({"lowest_quant": "Q3_K_M", "quant": "Q8_0"}, "lowest_quant", "is kept"),
        ({"lowest_quant": "Q3_K_M", "model": "Qwen3-8B-Q8_0.gguf"}, "lowest_quant", "is kept"),
        ({"lowest_quant": "Q3_K_M", "model": "qwen3:8b"}, "lowest_quant", "is kept"),
        ({"lowest_quant": "AWQ"}, "lowest_quant", "not a format of llama.cpp"),
        ({"lowest_quant": "zzz"}, "lowest_quant", "not a known quant"),
        ({"lowest_kv_type": "q4_0", "kv_type": "f16"}, "lowest_kv_type", "is kept"),
        ({"lowest_kv_type": "zzz"}, "lowest_kv_type", "Unknown cache type"),
        ({"goal": "prefill", "prompt_tokens": 0}, "goal", "without a prompt"),
        ({"goal": "joy"}, "goal", "'turn', 'decode' or 'prefill'"),
        ({"device": "RTX 9999"}, "device", "RTX 9999"),
    ],
)
def test_bad_input_names_its_field(tuned, more, field, words):
    with pytest.raises(InputError) as raised:
        tuned({"model": "qwen3-8b", "device": "RTX 3090"} | more)
    assert raised.value.problems[0].field == field and words in raised.value.problems[0].message


def test_a_stated_setting_is_kept_even_where_it_is_the_default(tuned):
    answer = tuned(LONG_CONTEXT, kv_type="f16", ubatch=512, speculative=False)
    assert set(changes(answer.steps)) == {"gpu_layers"}
    assert answer.best.prediction.fit.available_gib - answer.best.prediction.fit.required_gib >= 0.5
    assert "GiB free" in answer.steps[0].cost


def test_a_change_does_not_buy_a_larger_machine(tuned):
    """The size is open, and MTP would make the next one the smallest that fits."""
    fields = {"model": "qwen3.6-27b", "device": "Strix Halo", "context": 131_072, "depth": 0}
    answer = tuned(fields)
    assert tuned(fields, speculative_method="mtp").baseline.prediction.resolved.device_memory_gb > 32
    assert answer.baseline.prediction.resolved.device_memory_gb == 32
    assert answer.best.prediction.resolved.device_memory_gb == 32
    # Room for it comes from the cache instead, and the two are one step.
    assert [{*step.change} for step in answer.steps] == [{"kv_type", "speculative_method", "draft_tokens"}]


def test_like_cards_share_each_layer_and_never_by_rows(tuned):
    answer = tuned(TWO_CARDS)
    assert changes(answer.steps) == {"split": "tensor"} and "experimental" in answer.steps[0].cost
    old = tuned(TWO_CARDS, engine_version="b7000")
    assert old.steps == [] and "deprecated" in reasons(old)


def test_a_tensor_split_with_a_small_cache_is_only_offered(tuned):
    answer = tuned(TWO_CARDS, context=32_768)
    assert changes(answer.steps) == {"kv_type": "q8_0"}
    assert answer.further[0].change == {"split": "tensor"} and "b9222 refuses" in answer.further[0].cost


def test_a_slow_second_card_is_left_idle(tuned):
    assert changes(tuned({"model": "qwen3-14b", "device": "3090 + P40"}).steps) == {"split": "none"}
    assert tuned({"model": "qwen3-14b", "device": "P40 + 3090"}).steps == []


def test_a_gain_within_its_doubt_is_left_out(tuned, predictor):
    fields = {"model": "qwen3-8b", "device": "RTX 4090", "context": 32_768}
    before, after = (predictor.predict(fields, kv_type=name).decode_tps.value for name in ("f16", "q8_0"))
    answer = tuned(fields)
    assert after > 1.08 * before
    assert answer.steps == [] and "8-bit KV cache may or may not help" in reasons(answer)


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        ({"model": "llama-3.3-70b", "device": "RTX PRO 6000"}, "draft"),
        (HYBRID | {"device": "M4 Max 64GB"}, "mtp"),
    ],
)
def test_a_drafter_that_hardly_anyone_measured_there_is_left_out(tuned, fields, method):
    answer = tuned(fields)
    assert not answer.best.prediction.resolved.speculative and not answer.hints
    (left,) = (each for each in answer.left_out if each.change.get("speculative_method") == method)
    assert "too few runs" in left.reason


def test_the_rules_follow_what_the_predictor_was_fitted_on(predictor, tuned):
    artifact = predictor.artifact
    plain = [row for row in artifact.runs.stored["runs"] if row[-1] != "mtp"]
    without_mtp = Predictor(replace(artifact, runs=RunIndex({**artifact.runs.stored, "runs": plain})))
    assert changes(tuned(HYBRID).steps)["speculative_method"] == "mtp"
    assert tune(without_mtp, TuneRequest.parse(HYBRID)).steps == []

    halo = {"model": "qwen3.6-35b-a3b", "device": "Strix Halo 128GB"}
    stored = copy.deepcopy(artifact.intervals.stored)
    stored["support"]["architecture ggml vulkan RDNA 3.5"] = 2
    thin = Predictor(replace(artifact, intervals=Intervals(stored)))
    assert "Vulkan backend might help, but too few" in reasons(tune(thin, TuneRequest.parse(halo)))
    assert "too few contributors" not in reasons(tuned(halo))


def test_mtp_is_applied_only_with_weights_that_are_known_to_hold_it(tuned):
    answer = tuned(HYBRID)
    assert "-hf unsloth/Qwen3.6-27B-MTP-GGUF:Q4_K_M" in answer.best.prediction.command
    assert "another download" in answer.steps[0].cost
    assert tuned(HYBRID, model="~/Qwen3.6-27B-MTP-Q4_K_M.gguf").best.prediction.resolved.speculative
    for model in ("~/Qwen3.6-27B-Q4_K_M.gguf", "unsloth/Qwen3.6-27B-GGUF", "qwen3.5-27b"):
        unsure = tuned(HYBRID, model=model)
        assert unsure.steps == [] and "many copies leave out" in unsure.further[0].cost


@pytest.mark.parametrize(
    ("engine", "setting"),
    [("ollama", "OLLAMA_KV_CACHE_TYPE"), ("lmstudio", "K and V Cache Quantization Type")],
)
def test_a_packaged_engine_gets_only_its_own_settings(tuned, engine, setting):
    answer = tuned(LONG_CONTEXT, engine=engine)
    assert answer.steps[0].settings == [setting] and set(changes(answer.steps)) <= {"kv_type", "gpu_layers"}
    assert tuned(TWO_CARDS, engine=engine).steps == []
    assert ("ubatch" in changes(tuned(BIG_EXPERTS, engine=engine, prompt_tokens=8192).steps)) == (
        engine == "ollama"
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"device": "RTX 3090", "engine": "exllama"},
        {"device": "RTX 3090", "engine": "my-own-engine"},
        {"device": "M4 Max 64GB", "engine": "ollama", "quant": "MLX-4bit"},
    ],
)
def test_an_engine_whose_settings_are_not_known_says_so(tuned, fields):
    answer = tuned(fields, model="qwen3-32b", context=32_768)
    assert answer.steps == [] and "are on record" in answer.warnings[0]


def test_more_room_for_a_queue_is_offered_and_not_passed_off_as_speed(tuned):
    fields = {"model": "llama-3.1-8b", "device": "H100", "engine": "vllm", "batch": 256, "depth": 8000}
    answer = tuned(fields, prompt_tokens=64, output_tokens=2000)
    offer = answer.further[0]
    assert answer.steps == [] and (offer.change, offer.measure) == ({"kv_type": "fp8"}, "throughput")
    assert "slower for each sequence" in offer.cost


def _run(backend, decode_tps):
    run = {"model": "qwen3-30b-a3b", "prompt_tokens": 512, "measured": {"decode_tps": decode_tps}}
    return run | {"backend": backend} if backend else run


def test_own_runs_settle_which_backend_is_faster(tuned, predictor):
    fields = {"model": "qwen3-30b-a3b", "device": "RX 7900 XTX", "goal": "decode"}
    usual = predictor.predict(model="qwen3-30b-a3b", device="RX 7900 XTX").decode_tps.value
    assert tuned(fields).steps == []
    answer = tuned(fields, own_runs=[_run("rocm", usual), _run("vulkan", 1.3 * usual)])
    assert changes(answer.steps) == {"backend": "vulkan"} and answer.best.prediction.own_runs.used == 2
    assert predictor.predict(answer.best.request) == answer.best.prediction

    # A run that leaves its backend out would inherit the tuned one, and vouch for it.
    unsure = tuned(fields, own_runs=[_run(None, usual), _run("vulkan", 1.3 * usual)])
    assert "backend" not in unsure.best.request


def test_an_own_run_with_a_drafter_vouches_for_it(tuned, predictor):
    fields = {"model": "llama-3.3-70b", "device": "RTX PRO 6000"}
    usual = predictor.predict(fields).decode_tps.value
    drafted = {
        "model": "llama-3.3-70b",
        "speculative_method": "draft",
        "measured": {"decode_tps": 1.7 * usual},
    }
    answer = tuned(fields, own_runs=[drafted])
    assert (
        changes(answer.steps)["speculative_method"] == "draft" and "-hfd " in answer.best.prediction.command
    )


def test_many_requests_take_three_batches(predictor, monkeypatch):
    asks = [LONG_CONTEXT, {"model": "no such model", "device": "RTX 3090"}, TWO_CARDS, HYBRID]
    alone = [fastest(predictor, [Request.parse(ask)])[0] for ask in asks]
    batches, forecast_many = [], predictor.forecast_many
    monkeypatch.setattr(predictor, "forecast_many", lambda many: batches.append(many) or forecast_many(many))
    together = fastest(predictor, list(map(Request.parse, asks)))
    assert len(batches) == 3 and sum(map(len, batches)) < 100
    assert isinstance(together.pop(1), InputError) and isinstance(alone.pop(1), InputError)
    assert [each.best.request for each in together] == [each.best.request for each in alone]


@pytest.mark.parametrize(
    ("model", "device", "enough"),
    [
        ("qwen3-8b", "RTX 3060 12GB + RTX 4090", "the NVIDIA GeForce RTX 4090 alone"),
        ("llama-3.3-70b", "2x RTX 3090 + Tesla P40", "the 2x NVIDIA GeForce RTX 3090 alone"),
        ("qwen3-8b", "RTX 4090 + RTX 3060 12GB", None),  # a step does it
        ("llama-3.3-70b", "Tesla P40 + RTX 3090", None),  # it needs both
    ],
)
def test_a_slow_card_that_no_setting_can_leave_out_is_pointed_at(tuned, model, device, enough):
    warnings = tuned({"model": model, "device": device}).warnings
    assert [enough in warning for warning in warnings] == [True] if enough else not warnings


def test_an_unsure_change_still_says_that_it_makes_the_model_fit(tuned):
    answer = tuned({"model": "llama-3.3-70b", "device": "M4 Max 64GB", "context": 32_768})
    assert "8-bit KV cache makes it fit wholly on the GPU, but may or may not help" in reasons(answer)


def test_the_faster_speed_of_an_overflowing_baseline_is_disowned(tuned):
    answer = tuned({"model": "qwen3-30b-a3b", "device": "RTX 3060 12GB", "gpu_layers": 99})
    assert answer.baseline.prediction.decode_tps.value > answer.best.prediction.decode_tps.value
    assert answer.gain is None and "overflows" in answer.warnings[0]
