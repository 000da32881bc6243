"""What an owner hears about a slow machine. The named reports are GitHub issues."""

import random
from typing import get_args

import pytest

from tokcast.models.check import CheckRequest, check, check_many
from tokcast.models.check.fixes import fix_for
from tokcast.models.check.verdict import CauseCode
from tokcast.models.request import Request

SMALL = {"model": "llama-3.1-8b", "quant": "Q4_K_M"}
ON_4090 = SMALL | {"device": "RTX 4090", "prompt_tokens": 512}


@pytest.fixture
def at(predictor):
    """The check of a run whose decode is some multiple of its prediction."""

    def checked(setup, times, **more):
        tps = predictor.predict(setup).decode_tps.value * times
        return check(predictor, setup, measured={"decode_tps": tps}, **more)

    return checked


def codes(result):
    return [cause.code for cause in result.causes]


def advice(result):
    return " ".join(f"{cause.message} {cause.fix}" for cause in result.causes)


class TestStanding:
    def test_the_percentile_agrees_with_the_interval(self, predictor):
        answer = predictor.predict(ON_4090)
        for end, share in (("low", 10), ("value", 50), ("high", 90)):
            measured = {name: getattr(getattr(answer, name), end) for name in ("decode_tps", "prefill_tps")}
            metrics = check(predictor, ON_4090, measured=measured).metrics
            assert [metric.percentile for metric in metrics.values()] == pytest.approx([share] * 2, abs=0.2)

    def test_a_longer_wait_has_a_lower_percentile(self, predictor):
        ttft_ms = predictor.predict(ON_4090).ttft_ms.high
        result = check(predictor, ON_4090, measured={"ttft_ms": ttft_ms})
        assert result.metrics["ttft_ms"].percentile == pytest.approx(10, abs=0.2)

    def test_half_speed_is_believed_and_called_slow(self, at):
        result = at(ON_4090, 0.5)
        assert (result.verdict, result.pace) == ("plausible", "slow")
        assert result.metrics["decode_tps"].percentile < 10
        assert result.standing.startswith("Decode is slow: ") and "slow" in result.message

    @pytest.mark.parametrize(("times", "pace"), [(0.95, "normal"), (1.05, "normal"), (1.3, "fast")])
    def test_a_run_that_is_neither_flagged_nor_slow_has_no_causes(self, at, times, pace):
        result = at(ON_4090, times)
        assert (result.verdict, result.pace, result.causes) == ("plausible", pace, [])

    def test_the_words_agree_with_the_figures_inside_a_wide_interval(self, predictor):
        setup = ON_4090 | {"model": "gpt-oss-120b", "device": "RTX 3090"}
        prefill = predictor.predict(setup).prefill_tps
        assert prefill.high > 1.4 * prefill.value
        result = check(predictor, setup, measured={"prefill_tps": 1.4 * prefill.value})
        assert "1.4 times the predicted" in result.message and "as predicted" not in result.message

    def test_the_rate_of_a_short_prompt_does_not_make_a_machine_slow(self, predictor):
        measured = {"decode_tps": predictor.predict(ON_4090).decode_tps.value, "prefill_tps": 300}
        assert check(predictor, ON_4090, prompt_tokens=12, measured=measured).pace == "normal"

    def test_own_runs_set_the_pace_and_not_the_percentile(self, predictor, at):
        tps = predictor.predict(ON_4090).decode_tps.value
        own_runs = [SMALL | {"measured": {"decode_tps": tps * 1.3}}] * 3
        result = at(ON_4090, 0.9, own_runs=own_runs)
        assert result.pace == "slow" and "own runs" in result.standing
        assert result.metrics["decode_tps"].percentile == at(ON_4090, 0.9).metrics["decode_tps"].percentile

    def test_on_any_machine_half_speed_is_slow_and_the_percentile_rises_with_speed(self, predictor):
        dice, catalogue = random.Random(12), predictor.catalogue
        devices = [device.id for device in catalogue.devices.values() if device.bandwidth_gbs]
        setups = [
            {"model": dice.choice(list(catalogue.models)), "device": dice.choice(devices)} for _ in range(80)
        ]
        answers = predictor.predict_many([Request.parse(setup) for setup in setups])
        running = [(s, a) for s, a in zip(setups, answers, strict=True) if getattr(a, "decode_tps", None)]
        assert len(running) > 30
        for setup, answer in running:
            claims = [answer.decode_tps.value * times for times in (0.35, 0.5, 0.8, 1, 1.2)]
            results = check_many(
                predictor, [CheckRequest.parse(setup | {"measured": {"decode_tps": c}}) for c in claims]
            )
            shares = [result.metrics["decode_tps"].percentile for result in results]
            assert shares == sorted(shares) and 0 <= shares[0] < shares[-1] <= 100, setup
            assert results[1].pace == "slow" and results[1].causes, setup
            assert all(cause.fix for result in results for cause in result.causes)


class TestReportedFaults:
    def test_a_rare_variant_is_a_question_and_no_excuse(self, predictor):
        result = check(
            predictor, model="qwen3:14b", device="RTX 3060", engine="ollama", measured={"decode_tps": 8}
        )
        assert result.verdict == "suspicious"
        assert "far too slow for the NVIDIA GeForce RTX 3060 12GB" in result.message
        assert "3060 8GB" in result.causes[0].message

    def test_an_unstated_prompt_does_not_excuse_a_crawl(self, predictor):
        measured = {"e2e_total_tps": 0.05, "ttft_ms": 3000}
        assert (
            check(predictor, model="Qwen3 8B", device="RTX 4090", measured=measured).verdict == "suspicious"
        )

    def test_one_figure_is_not_excused_by_a_prompt_that_another_rules_out(self, predictor):
        setup = SMALL | {"model": "llama-2-13b", "device": "RTX 4090"}
        long_prompt = predictor.predict(setup, prompt_tokens=3500, output_tokens=16)
        measured = {"e2e_total_tps": 12, "ttft_ms": long_prompt.ttft_ms.value}
        assert check(predictor, setup, measured=measured).verdict == "plausible"
        assert check(predictor, setup, measured=measured | {"ttft_ms": 60}).verdict == "suspicious"

    def test_a_spill_into_shared_memory(self, predictor):  # llama.cpp#15952
        setup = {"model": "qwen3-30b-a3b", "quant": "Q3_K_M", "device": "RTX 5070", "gpu_layers": 99}
        result = check(predictor, setup, os="windows", measured={"decode_tps": 11, "prefill_tps": 380})
        assert (result.verdict, result.pace, codes(result)[0]) == ("suspicious", "slow", "shared_memory")

    def test_a_quant_that_cannot_fit_is_no_cause_and_an_old_build_is(self, predictor):
        result = check(predictor, model="Qwen3 30B MoE", device="RTX 4090", measured={"decode_tps": 20})
        assert "old_build" in codes(result)[:2] and "F16" not in advice(result)

    def test_eager_mode(self, predictor):  # vllm#17469
        setup = {"model": "Qwen3-30B-A3B", "device": "4x A10", "engine": "vllm"}
        result = check(predictor, setup, measured={"decode_tps": 20})
        assert codes(result)[0] == "eager_mode" and "--enforce-eager" in result.causes[0].fix
        assert not {"power_limit", "cpu_fallback"} & set(codes(result))

    def test_the_cache_in_host_ram(self, predictor):  # koboldcpp#1780
        setup = {"model": "llama-3.3-70b", "quant": "Q4_K_M", "device": "2x 5090", "engine": "koboldcpp"}
        result = check(predictor, setup, gpu_layers=99, measured={"decode_tps": 5})
        assert codes(result)[0] == "host_cache" and "--lowvram" in result.causes[0].fix
        assert "some layers" not in advice(result)
        stated = check(predictor, setup, gpu_layers=99, kv_offload=False, measured={"decode_tps": 5})
        assert (stated.verdict, stated.pace, codes(stated)[0]) == ("plausible", "slow", "host_cache")
        assert stated.reservations

    def test_two_sockets_at_the_speed_of_one(self, predictor):  # llama.cpp#11744
        setup = {"model": "llama-3.3-70b", "quant": "F16", "device": "2x EPYC 9175F"}
        usual, healthy = (check(predictor, setup, measured={"decode_tps": tps}) for tps in (2.4, 4.3))
        assert (usual.pace, codes(usual)[0]) == ("slow", "numa") and "as predicted" not in usual.message
        assert (healthy.verdict, healthy.causes) == ("plausible", [])

    @pytest.mark.parametrize(
        "setup",
        [
            SMALL | {"device": "Ryzen 7 7700X"},
            SMALL | {"device": "Radeon 780M"},
            {"model": "gpt-oss-120b", "device": "RTX 3090, 64GB DDR5-6000"},
        ],
    )
    def test_a_run_from_ram_at_half_speed_may_have_one_channel(self, at, setup):
        result = at(setup, 0.55)
        assert "slow_ram" in codes(result)[:2] and "one channel" in advice(result)
        assert ("threads" in codes(result)) == ("780M" not in setup["device"])

    def test_a_fifth_less_may_be_xmp(self, at):
        assert "XMP or EXPO off" in at(SMALL | {"device": "7700X, 32GB DDR5-6400"}, 0.72).causes[0].message

    def test_more_threads_than_cores(self, at):
        result = at(SMALL | {"device": "7700X, 32GB DDR5-4800 2ch", "threads": 32}, 0.5)
        assert result.causes[0].message == "Were 32 threads too many?"

    def test_a_crawl_on_a_mac_may_be_swapping(self, at):
        assert codes(at({"model": "qwen3-14b", "device": "M3 Pro 18GB"}, 0.08))[0] == "swap"

    def test_a_normal_decode_rules_out_what_would_slow_it_too(self, predictor):
        answer = predictor.predict(ON_4090)
        measured = {"decode_tps": answer.decode_tps.value, "prefill_tps": answer.prefill_tps.value / 3}
        found = set(codes(check(predictor, ON_4090, measured=measured)))
        assert "prefill_settings" in found and not found & {"cpu_fallback", "host_cache", "power_limit"}

    def test_a_variant_keeps_the_memory_that_was_named(self, predictor):
        setup = {"model": "qwen3-32b", "quant": "Q8_0", "device": "M2 Max 32GB", "engine": "lmstudio"}
        assert check(predictor, setup, measured={"decode_tps": 10}).verdict == "impossible"

    def test_a_long_conversation(self, predictor):
        setup = SMALL | {"device": "M2 Ultra"}
        measured = {"decode_tps": predictor.predict(setup, depth=32_000).decode_tps.value}
        assert "long_context" in codes(check(predictor, setup, measured=measured))
        assert "long_context" not in codes(check(predictor, setup, depth=0, measured=measured))


@pytest.mark.parametrize(
    ("setup", "never"),
    [
        ({"device": "RTX 4090"}, {"slow_ram", "threads", "numa", "eager_mode", "shared_memory"}),
        ({"device": "RTX 3060 Ti, Ubuntu"}, {"shared_memory"}),
        ({"device": "RTX 4090", "engine": "ollama"}, {"host_cache"}),
        ({"device": "RTX 4090, Ryzen 9 7950X"}, {"wrong_device"}),
        ({"device": "M2 Pro"}, {"slow_ram", "numa", "shared_memory", "host_cache", "eager_mode"}),
        ({"device": "M2 Pro", "engine": "mlx", "quant": "MLX-4bit"}, {"cpu_fallback", "threads"}),
        ({"device": "Strix Halo"}, {"slow_ram", "shared_memory", "host_cache"}),
        ({"device": "7700X"}, {"cpu_fallback", "numa", "shared_memory", "host_cache", "wrong_device"}),
        ({"device": "7700X", "ram": "16GB DDR5-4800 1ch", "threads": 4}, {"slow_ram", "threads"}),
        (
            {"device": "H100", "engine": "vllm", "quant": "FP8", "eager": False},
            {"eager_mode", "cpu_fallback"},
        ),
    ],
)
def test_no_cause_is_offered_that_cannot_be(at, setup, never):
    offered = {
        code for times in (0.03, 0.1, 0.2, 0.35, 0.5, 0.65) for code in codes(at(SMALL | setup, times))
    }
    assert offered and not offered & never


def test_every_cause_has_a_fix(predictor):
    setup = predictor.resolver.resolve(Request.parse(ON_4090))
    fixes = {fix_for(code, setup) for code in get_args(CauseCode)}
    assert len(fixes) == len(get_args(CauseCode))
    assert all(fix.startswith(("Look", "Watch")) and ". " in fix for fix in fixes)
