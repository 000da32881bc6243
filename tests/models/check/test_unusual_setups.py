"""Runs past the memory, on unsupported engines, and on machines that were named whole."""

import pytest

from tokcast.models.check import check
from tokcast.models.check.other_setups import other_setups, setups_that_fit
from tokcast.models.request import Request

FORCED_70B = {"model": "llama-3.3-70b", "quant": "Q4_K_M", "device": "RTX 3090", "gpu_layers": 99}


@pytest.mark.parametrize(
    ("setup", "measured"),
    [
        (FORCED_70B, {"decode_tps": 1.2}),
        (
            {"model": "qwen3-30b-a3b", "quant": "Q3_K_M", "device": "RTX 5070", "gpu_layers": 99},
            {"decode_tps": 11, "prefill_tps": 380},
        ),
    ],
)
def test_a_slow_run_past_the_memory_probably_spilled(predictor, setup, measured):
    result = check(predictor, setup, measured=measured)
    assert (result.verdict, result.prediction.fit.verdict) == ("suspicious", "overflow")
    assert "spilled into shared memory" in result.message


@pytest.mark.parametrize("measured", [{"decode_tps": 18}, {"decode_tps": 8}, {"peak_vram_gib": 20}])
def test_the_speeds_of_an_overflow_do_not_vouch_for_a_run(predictor, measured):
    assert check(predictor, FORCED_70B, measured=measured).verdict == "impossible"


def test_a_cache_that_overflows_is_mentioned_and_not_held_against_the_run(predictor):
    setup = {"model": "qwen3-32b", "device": "RTX 4090", "gpu_layers": 99, "context": 40_000, "depth": 0}
    result = check(predictor, setup, measured={"decode_tps": 40})
    assert result.verdict == "plausible" and "overflows the memory" in result.message


@pytest.mark.parametrize(
    ("engine", "device", "verdict"), [("vllm", "P40", "suspicious"), ("tensorrt-llm", "M4 Max", "impossible")]
)
def test_an_unsupported_engine_is_impossible_only_where_no_port_exists(predictor, engine, device, verdict):
    setup = {"model": "qwen3-8b", "engine": engine, "device": device}
    result = check(predictor, setup, measured={"decode_tps": 15})
    assert (result.verdict, result.prediction) == (verdict, predictor.predict(setup))
    assert result.prediction.fit.reason.startswith(result.message.split(". ")[0])


def test_no_cause_is_a_quant_that_the_engine_cannot_run_there(predictor):
    setup = {"model": "qwen3-8b", "quant": "F16", "engine": "vllm"}
    for device, is_offered in (("A100 40GB", True), ("V100 32GB", False)):
        tps = 2.6 * predictor.predict(setup, device=device).decode_tps.value
        causes = check(
            predictor, setup, device=device, speculative=False, measured={"decode_tps": tps}
        ).causes
        assert any("AWQ" in cause.message for cause in causes) == is_offered


def test_every_alternative_keeps_the_host_that_was_named(predictor):
    machine = "RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000, Windows 11"
    request = Request.parse({"model": "gpt-oss-120b", "device": machine})
    (estimate,) = predictor.estimate_many([request])
    alternatives = [each for ratio in (0.3, 3) for each in other_setups(predictor, estimate, {}, ratio)]
    alternatives = [each for each in alternatives if each.changes]
    assert sum("device" in each.changes for each in alternatives) >= 2
    for each in alternatives:
        setup = predictor.resolver.resolve(request.replace(**each.changes))
        host = setup.host
        assert (host.cpu.id, host.ram_gb, host.bandwidth_gbs, setup.os) == (
            "cpu-ryzen-9-7950x",
            64,
            96,
            "windows",
        )
    (more_memory,) = [each for each in setups_that_fit(predictor, estimate) if "more memory" in each.question]
    host = predictor.resolver.resolve(request.replace(**more_memory.changes)).host
    assert (host.cpu.id, host.ram_gb) == ("cpu-ryzen-9-7950x", None)
