import pytest

from tokcast.models.check import check

RUN = {
    "model": "qwen3-8b",
    "quant": "Q4_K_M",
    "device": "rtx-4090",
    "prompt_tokens": 1024,
    "output_tokens": 128,
}


@pytest.fixture
def causes(predictor):
    def found(setup, **measured):
        result = check(predictor, setup, measured=measured)
        assert all("?" in cause.message for cause in result.causes)
        return {cause.code: cause.message for cause in result.causes}

    return found


@pytest.fixture
def rates(predictor):
    def of(**changes):
        answer = predictor.predict(RUN | changes)
        return {"decode_tps": answer.decode_tps.value, "prefill_tps": answer.prefill_tps.value}

    return of


def first(found, count=1):
    return list(found)[:count]


def test_fast_decode_with_ordinary_prefill_suggests_speculation(causes, rates):
    honest = rates()
    found = causes(RUN, **honest | {"decode_tps": honest["decode_tps"] * 2.2})
    assert first(found) == ["speculative_decoding"]
    assert "speculative_decoding" not in causes(
        RUN | {"speculative": True}, decode_tps=honest["decode_tps"] * 6
    )


@pytest.mark.parametrize("declared", [{"batch": 16}, {}])
def test_a_batch_total_given_as_decode(predictor, causes, declared):
    total = predictor.predict(RUN, batch=16).decode_total_tps.value
    assert "batch_total" in first(causes(RUN | declared, decode_tps=total), 1 if declared else 2)


def test_one_sequence_given_as_the_total(causes, rates):
    found = causes(RUN | {"batch": 16}, decode_total_tps=rates(batch=16)["decode_tps"])
    assert "one sequence" in found["batch_total"]


def test_swapped_columns(causes, rates):
    decode, prefill = rates().values()
    assert first(causes(RUN, decode_tps=prefill, prefill_tps=decode)) == ["swapped_metrics"]
    assert "swapped_metrics" in first(causes(RUN, decode_tps=prefill), 2)
    assert "swapped_metrics" in first(causes(RUN, prefill_tps=decode), 2)


def test_a_cached_prompt(causes, rates):
    honest = rates()
    found = causes(RUN, **honest | {"prefill_tps": honest["prefill_tps"] * 25})
    assert first(found) == ["prompt_cache"]
    assert "of its 1,024 tokens" in found["prompt_cache"]


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda tps: 1000 / tps, "milliseconds a token"),
        (lambda tps: 1 / tps, "seconds a token"),
        (lambda tps: tps * 60, "a minute"),
        (lambda tps: tps / 1e9, "nanoseconds"),
    ],
)
def test_decode_in_another_unit(causes, rates, slip, words):
    honest = rates()
    found = causes(RUN, **honest | {"decode_tps": slip(honest["decode_tps"])})
    assert "unit_error" in first(found, 2)
    assert words in found["unit_error"]


def test_time_and_memory_in_other_units(predictor, causes):
    assert "in seconds" in causes(RUN, ttft_ms=predictor.predict(RUN).ttft_ms.value / 1e3)["unit_error"]
    assert "MiB" in causes(RUN, peak_vram_gib=6100)["unit_error"]


@pytest.mark.parametrize("layers", [0, 18])
def test_layers_left_on_the_cpu(causes, rates, layers):
    assert first(causes(RUN, **rates(gpu_layers=layers))) == ["cpu_fallback"]


def test_a_smaller_model_passed_off_as_a_larger(causes, rates):
    assert first(causes(RUN | {"model": "qwen3-32b"}, **rates())) == ["wrong_model_or_quant"]


def test_a_laptop_part_reported_as_the_desktop_one(causes, rates):
    found = causes(RUN | {"device": "rtx-4070"}, **rates(device="rtx-4070-laptop"))
    assert "4070 Laptop" in found["wrong_device"]


def test_a_model_too_large_for_one_card_suggests_more_of_them(predictor, causes):
    setup = {"model": "llama-3.1-70b", "quant": "AWQ-4bit", "device": "rtx-3090", "engine": "vllm"}
    found = causes(setup, decode_tps=predictor.predict(setup, device_count=2).decode_tps.value)
    assert first(found) == ["wrong_device"]
    assert "device_count" in found["wrong_device"]


def test_two_faults_each_get_a_cause(causes, rates):
    decode, prefill = rates().values()
    assert {"speculative_decoding", "prompt_cache"} <= set(
        causes(RUN, decode_tps=decode * 2.2, prefill_tps=prefill * 30)
    )


def test_no_cause_is_offered_where_none_fits(causes):
    assert causes(RUN, decode_tps=3e13) == {}
