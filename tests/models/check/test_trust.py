"""What a leaderboard relies on: a short fast tail, figures that agree, and reservations."""

import pytest

from tokcast.models.check import FLAGGED, check

NAMED = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "rtx-4090"}
RUN = NAMED | {"prompt_tokens": 512, "output_tokens": 128}
SERVED = RUN | {"quant": "BF16", "device": "h100-sxm", "engine": "vllm", "batch": 32, "output_tokens": 512}


def as_predicted(predictor, setup, times=1.0):
    return check(predictor, setup, measured={"decode_tps": predictor.predict(setup).decode_tps.value * times})


@pytest.mark.parametrize("setup", [RUN, RUN | {"model": "qwen3-30b-a3b"}, RUN | {"device": "7950X"}, SERVED])
def test_a_doubled_speed_is_flagged(predictor, setup):
    honest = as_predicted(predictor, setup)
    assert (honest.verdict, honest.reservations) == ("plausible", [])
    assert as_predicted(predictor, setup, 2).verdict in FLAGGED


def test_a_rate_must_be_its_count_over_its_time(predictor):
    tps = predictor.predict(RUN).decode_tps.value
    edited = check(predictor, RUN, measured={"decode_tps": tps}, recomputed={"decode_tps": tps / 10})
    assert (edited.verdict, edited.standing) == ("suspicious", None)
    assert edited.message.startswith("The figures disagree")
    assert [cause.code for cause in edited.causes] == ["edited_figure"]
    rounded = check(predictor, RUN, measured={"decode_tps": tps}, recomputed={"decode_tps": tps * 1.02})
    assert rounded.verdict == "plausible"


def test_an_edited_own_run_is_set_aside(predictor):
    own_run = RUN | {"measured": {"decode_tps": 180}, "recomputed": {"decode_tps": 120}}
    assert predictor.predict(RUN, own_runs=[own_run]).own_runs.used == 0


def test_each_request_s_rate_must_add_up_to_the_server_s(predictor):
    each = predictor.predict(SERVED).decode_tps.value
    measured = {"ttft_ms": 200, "e2e_total_tps": 32 * 512 / (0.2 + 512 / (0.6 * each))}
    assert check(predictor, SERVED, measured=measured | {"decode_tps": 0.6 * each}).verdict == "plausible"
    doubled = check(predictor, SERVED, measured=measured | {"decode_tps": 1.2 * each})
    assert doubled.verdict == "suspicious" and "end to end" in doubled.message


def test_a_date_in_the_future_buys_no_wider_range(predictor):
    now, later = (
        check(predictor, RUN, as_of=day, measured={"decode_tps": 150}) for day in (None, "2099-01-01")
    )
    assert later.metrics == now.metrics
    assert "`as_of` is ignored" in later.prediction.assumptions[-1]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bandwidth_gbs": 5000, "fp16_tflops": 5000}, "`bandwidth_gbs` and `fp16_tflops`"),
        ({"model": "my own", "params_b": 17}, "stated size"),
        ({"bpw": 1.5}, "far from the usual"),
        ({"engine": "unheard-of"}, "engine"),
        ({"power_limit_w": 30}, "30 W"),
        ({"own_runs": [NAMED | {"measured": {"decode_tps": 200}}]}, "`own_runs`"),
    ],
)
def test_a_run_that_sets_its_own_yardstick_passes_with_a_reservation(predictor, changes, words):
    result = as_predicted(predictor, RUN | changes)
    assert result.verdict == "plausible"
    assert words in " ".join(result.reservations)


@pytest.mark.parametrize(
    ("setup", "measured", "words"),
    [
        (RUN, {"peak_vram_gib": 6}, "No speed was judged"),
        (NAMED, {"ttft_ms": 3000}, "No speed was judged"),
        (SERVED, {"ttft_ms": 600_000}, "under load"),
        (NAMED | {"context": 131_072}, {"decode_tps": 160}, "passes only allowing for"),
        (
            NAMED | {"model": "qwen3-32b", "quant": None, "engine": "vllm"},
            {"decode_tps": 40},
            "fits in memory only",
        ),
    ],
)
def test_so_does_one_that_could_not_really_be_judged(predictor, setup, measured, words):
    result = check(predictor, setup, measured=measured)
    assert result.verdict == "plausible"
    assert words in " ".join(result.reservations)


@pytest.mark.parametrize(
    "setup", [RUN, RUN | {"device": "RTX 9999"}, RUN | {"engine": "vllm", "device": "P40"}]
)
def test_the_sender_s_own_id_comes_back(predictor, setup):
    assert check(predictor, setup, external_id=41, measured={"decode_tps": 30}).external_id == "41"
