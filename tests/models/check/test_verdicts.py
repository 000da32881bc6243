"""Claims are set relative to the prediction, so retraining does not move these tests."""

import pytest

from tokcast.models.check import CheckRequest, check, check_many
from tokcast.models.errors import InputError

NAMED = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "rtx-4090"}
RUN = NAMED | {"prompt_tokens": 512, "output_tokens": 128}
SERVED = RUN | {"quant": "BF16", "device": "h100-sxm", "engine": "vllm", "batch": 32, "prompt_tokens": 2048}


@pytest.fixture
def judged(predictor):
    return lambda setup, **measured: check(predictor, setup, measured=measured)


def test_the_prediction_itself_is_plausible(predictor, judged):
    answer = predictor.predict(RUN)
    result = judged(
        RUN,
        decode_tps=answer.decode_tps.value,
        decode_total_tps=answer.decode_tps.value,
        prefill_tps=answer.prefill_tps.value,
        ttft_ms=answer.ttft_ms.value,
        peak_vram_gib=answer.fit.required_gib,
    )
    assert (result.verdict, result.causes, result.prediction) == ("plausible", [], answer)
    assert [metric.ratio for metric in result.metrics.values()] == pytest.approx([1] * 5, rel=1e-3)
    ttft = result.metrics["ttft_ms"]
    assert (ttft.low, ttft.high) == pytest.approx((answer.ttft_ms.low, answer.ttft_ms.high), rel=1e-3)


def test_decode_goes_from_suspicious_through_plausible_to_impossible(predictor, judged):
    setup = RUN | {"model": "qwen3-30b-a3b"}
    speed = predictor.predict(setup).decode_tps
    claims = (
        speed.value / 5,
        speed.low * 0.95,
        speed.high * 1.05,
        speed.ceiling * 0.99,
        speed.ceiling * 1.01,
    )
    verdicts = [judged(setup, decode_tps=claim).verdict for claim in claims]
    assert verdicts == ["suspicious", "plausible", "plausible", "suspicious", "impossible"]


def test_one_bad_figure_flags_the_run_and_is_named(predictor, judged):
    answer = predictor.predict(RUN)
    result = judged(RUN, decode_tps=answer.decode_tps.value, prefill_tps=answer.prefill_tps.ceiling * 2)
    assert [metric.verdict for metric in result.metrics.values()] == ["plausible", "impossible"]
    assert result.verdict == "impossible"
    assert result.message.startswith("Prefill")


@pytest.mark.parametrize(
    ("setup", "named"),
    [
        ({"model": "llama-3.1-8b"}, ["`device`"]),
        ({"device": "rtx-4090"}, ["`model`"]),
        ({}, ["`model`", "`device`"]),
        (NAMED | {"device": "RTX 9999"}, ["RTX 9999", "bandwidth_gbs"]),
        (NAMED | {"model": "zzyzx", "device": "Zork GPU"}, ["zzyzx", "params_b", "Zork GPU"]),
        (NAMED | {"quant": "zzz"}, ["zzz", "bpw"]),
    ],
)
def test_an_unknown_set_up_is_unverifiable_and_says_what_would_supply_it(judged, setup, named):
    result = judged(setup, decode_tps=50)
    assert (result.verdict, result.prediction) == ("unverifiable", None)
    assert result.metrics["decode_tps"].measured == 50
    assert all(word in result.message for word in named)


def test_bad_requests_keep_their_place_in_a_batch(predictor):
    bodies = [
        NAMED | {"measured": {}},
        NAMED | {"measured": {"decode_tps": 1e5}},
        NAMED | {"context": 100, "prompt_tokens": 500, "measured": {"decode_tps": 100}},
        {"measured": {}},
    ]
    empty, fast, clash, nothing = check_many(predictor, [CheckRequest.parse(body) for body in bodies])
    assert [error.problems[0].field for error in (empty, clash, nothing)] == [
        "measured",
        "prompt_tokens",
        "measured",
    ]
    assert fast.verdict == "impossible"
    with pytest.raises(InputError, match="decode_tps"):
        check(predictor, bodies[0])


class TestFiguresAgainstEachOther:
    def test_a_total_must_be_the_batch_times_each(self, predictor, judged):
        setup = RUN | {"batch": 8}
        each = predictor.predict(setup).decode_tps.value
        assert judged(setup, decode_tps=each, decode_total_tps=8 * each).verdict == "plausible"
        result = judged(setup, decode_tps=0.8 * each, decode_total_tps=1.2 * 8 * each)
        assert result.verdict == "suspicious"
        assert "a batch of 8" in result.message.lower()

    def test_an_unstated_batch_follows_from_the_two_rates(self, predictor, judged):
        each = predictor.predict(RUN, batch=8).decode_tps.value
        result = judged(RUN, decode_tps=each, decode_total_tps=8 * each)
        assert (result.verdict, result.prediction.resolved.batch) == ("plausible", 8)
        assert "makes it 8" in result.prediction.assumptions[-1]

    def test_the_whole_run_cannot_beat_its_decode(self, predictor, judged):
        each = predictor.predict(RUN).decode_tps.value
        assert "includes prefill" in judged(RUN, decode_tps=0.7 * each, e2e_total_tps=each).message

    def test_the_first_token_cannot_come_before_the_prompt_is_read(self, predictor, judged):
        answer = predictor.predict(RUN)
        result = judged(RUN, prefill_tps=answer.prefill_tps.value / 2.5, ttft_ms=answer.ttft_ms.value)
        assert result.verdict == "suspicious"
        assert "512 prompt tokens" in result.message

    def test_under_load_ttft_holds_queueing_and_totals_hold_prefill(self, predictor, judged):
        each = predictor.predict(SERVED).decode_tps.value
        assert (
            judged(SERVED, decode_tps=each, decode_total_tps=16 * each, ttft_ms=60e3).verdict == "plausible"
        )
        assert judged(SERVED | {"batch": 1}, ttft_ms=60e3).verdict == "suspicious"

    def test_ollama_may_have_loaded_the_model_first(self, judged):
        assert judged(RUN | {"engine": "ollama"}, ttft_ms=9000).verdict == "plausible"
        assert judged(RUN, ttft_ms=9000).verdict == "suspicious"

    def test_a_short_prompt_mostly_shows_overhead(self, judged):
        assert judged(RUN | {"prompt_tokens": 12}, prefill_tps=60).verdict == "plausible"
        assert judged(RUN, prefill_tps=60).verdict == "suspicious"

    def test_a_prompt_of_no_tokens_does_not_excuse_prefill(self, judged):
        setup = RUN | {"prompt_tokens": 0}
        assert [judged(setup, prefill_tps=tps).verdict for tps in (5e3, 5e6)] == ["plausible", "impossible"]
        result = judged(setup | {"context": 128}, prefill_tps=5000)
        assert result.verdict == "unverifiable"
        assert "no room for a prompt" in result.message


class TestMemory:
    @pytest.mark.parametrize(
        ("peak_gib", "verdict"),
        [(1, "suspicious"), (6, "plausible"), (23, "plausible"), (25.5, "plausible"), (30, "impossible")],
    )
    def test_peak_use_lies_between_the_weights_and_the_card(self, judged, peak_gib, verdict):
        assert judged(RUN, peak_vram_gib=peak_gib).verdict == verdict

    def test_a_serving_engine_reveals_nothing_short_of_the_card(self, judged):
        verdicts = [judged(SERVED, peak_vram_gib=gib).verdict for gib in (2, 74, 200)]
        assert verdicts == ["unverifiable", "unverifiable", "impossible"]

    @pytest.mark.parametrize(
        "setup",
        [
            {"model": "llama-3.1-70b", "quant": "Q4_K_M", "device": "M1 Pro 16GB"},
            {"model": "llama-3.1-70b", "quant": "BF16", "device": "rtx-4090", "engine": "vllm"},
            {"model": "llama-3.1-70b", "quant": "Q8_0", "device": "rtx-4090", "ram_gb": 16},
        ],
    )
    def test_a_model_past_the_declared_memory_is_impossible(self, judged, setup):
        result = judged(setup, decode_tps=2)
        assert result.verdict == "impossible"
        assert "does not fit" in result.message


class TestWhatWasNotDeclared:
    def test_a_context_alone_does_not_say_how_full_it_was(self, predictor, judged):
        setup = NAMED | {"context": 131072}
        shallow = predictor.predict(setup, depth=0).decode_tps.value
        assert judged(setup, decode_tps=shallow).verdict == "plausible"
        assert judged(setup | {"depth": 130000}, decode_tps=shallow).verdict != "plausible"

    @pytest.mark.parametrize("tokens", [10, 20_000])
    def test_ttft_is_not_held_to_the_default_prompt(self, predictor, judged, tokens):
        ttft_ms = predictor.predict(NAMED, prompt_tokens=tokens).ttft_ms.value
        assert judged(NAMED, ttft_ms=ttft_ms).verdict == "plausible"

    def test_a_guessed_quant_does_not_set_the_ceiling(self, predictor, judged):
        claim = predictor.predict(RUN).decode_tps.ceiling * 1.2
        result = judged(RUN | {"quant": None}, decode_tps=claim)
        assert result.verdict == "suspicious"
        assert result.metrics["decode_tps"].ceiling > claim
        assert judged(RUN, decode_tps=claim).verdict == "impossible"
        assert (
            judged(RUN | {"quant": None, "model": "llama3.1:8b-instruct-q4_K_M"}, decode_tps=claim).verdict
            == "impossible"
        )

    def test_a_guessed_quant_does_not_make_a_model_too_large(self, predictor, judged):
        setup = {"model": "qwen3-32b", "device": "rtx-4090", "engine": "vllm"}
        result = judged(setup, decode_tps=predictor.predict(setup, quant="AWQ-4bit").decode_tps.value)
        assert (result.verdict, result.prediction.fit.verdict) == ("plausible", "no")
        assert "`quant` is not stated" in result.message

    def test_any_variant_that_the_name_allows_is_believed(self, predictor, judged):
        setup = RUN | {"quant": "F16", "device": "H100", "engine": "llama.cpp"}
        taken = predictor.predict(setup).resolved.device
        claim = predictor.predict(setup).decode_tps.ceiling * 1.05
        assert judged(setup | {"device": taken}, decode_tps=claim).verdict == "impossible"
        assert judged(setup, decode_tps=claim).verdict != "impossible"

    def test_a_mac_may_have_its_wired_limit_raised(self, predictor, judged):
        setup = {"model": "qwen3-32b", "quant": "MLX-6bit", "device": "M1 Max 32GB"}
        claim = predictor.predict(setup, usable_memory_gb=29).decode_tps.value
        assert judged(setup, decode_tps=claim).verdict == "plausible"
        assert judged(setup | {"usable_memory_gb": 21}, decode_tps=claim).verdict == "impossible"

    def test_unstated_ram_may_be_a_server_s(self, predictor, judged):
        setup = RUN | {"model": "llama-3.1-70b", "gpu_layers": 10}
        claim = predictor.predict(setup).decode_tps.ceiling * 1.5
        assert judged(setup, decode_tps=claim).verdict == "suspicious"
        assert judged(setup | {"ram": "64GB DDR4-3200 2ch"}, decode_tps=claim).verdict == "impossible"

    def test_our_offload_is_not_held_against_a_run_that_fitted(self, predictor, judged):
        setup = {"model": "qwen3-32b", "quant": "Q4_K_M", "device": "rtx-3090", "context": 32768, "depth": 0}
        assert predictor.predict(setup).fit.verdict == "offload"
        claim = predictor.predict(setup, kv_type="q4_0").decode_tps.value
        assert judged(setup, decode_tps=claim).verdict == "plausible"

    def test_a_model_known_by_size_may_have_experts(self, predictor, judged):
        setup = {"params_b": 30, "quant": "Q4_K_M", "device": "rtx-4090"}
        result = judged(setup, decode_tps=predictor.predict(setup, active_params_b=3).decode_tps.value)
        assert result.verdict == "suspicious"
        assert "active_params_b" in result.causes[0].message
