"""Speculation, eager mode and a GPU that holds no layer, as the shipped predictor times them."""

import random
from itertools import pairwise

import pytest
from frozen import stored_predictor

DENSE = {"model": "qwen3.8-27b", "quant": "Q4_K_M", "device": "rtx-5090"}
MTP = {"speculative_method": "mtp", "draft_tokens": 3}


def decode(predictor, fields, **more):
    return predictor.predict(fields | more).decode_tps.value


def gain(predictor, fields, **speculation):
    return decode(predictor, fields, **MTP | speculation) / decode(predictor, fields)


def test_mtp_on_a_dense_model_gains_what_its_owners_report(predictor):
    """The pairs of qwen38-mtp gain 1.3 to 2.3 times on this card."""
    assert 1.4 < gain(predictor, DENSE) < 2.3


def test_the_gain_is_smaller_where_verifying_costs_more(predictor):
    rate = {"acceptance_rate": 0.7}
    dense = gain(predictor, DENSE, **rate)
    assert gain(predictor, DENSE | {"model": "qwen3.6-35b-a3b"}, **rate) < dense
    assert gain(predictor, DENSE | {"device": "M3 Ultra"}, **rate) < dense
    served = {"model": "qwen3.8-27b", "quant": "FP8", "device": "H200", "engine": "vllm"}
    assert gain(predictor, served | {"batch": 128}, **rate) < gain(predictor, served, **rate)


def test_a_larger_draft_model_costs_more(predictor):
    asked = {"model": "qwen3-32b", "device": "rtx-pro-6000", "acceptance_rate": 0.6}
    small, large = (decode(predictor, asked, draft_model=name) for name in ("qwen3-0.6b", "qwen3-8b"))
    assert large < 0.8 * small


def test_drafts_that_are_rarely_accepted_slow_decode_and_the_answer_says_so(predictor):
    answer = predictor.predict(DENSE | MTP | {"draft_tokens": 12, "acceptance_rate": 0.02})
    assert answer.decode_tps.value < decode(predictor, DENSE)
    assert any("not expected to help" in warning for warning in answer.warnings)
    assert not predictor.predict(DENSE | MTP).warnings


def test_the_best_draft_length_is_neither_the_shortest_nor_the_longest(predictor):
    speeds = [decode(predictor, DENSE | MTP, draft_tokens=tokens) for tokens in range(1, 33)]
    assert 2 <= 1 + speeds.index(max(speeds)) <= 8


def test_the_answer_states_the_gain_and_the_acceptance_that_it_assumed(predictor):
    (note,) = (note for note in predictor.predict(DENSE | MTP).assumptions if "times plain decode" in note)
    assert f"{gain(predictor, DENSE):.2f} times" in note
    rate = int(note.partition("% of the drafted")[0].split()[-1]) / 100
    assert gain(predictor, DENSE, acceptance_rate=rate) == pytest.approx(gain(predictor, DENSE), rel=0.08)


def test_lookup_promises_little_on_ordinary_text(predictor):
    assert 1 < gain(predictor, DENSE, speculative_method="ngram", draft_tokens=8) < 1.2


def test_saying_more_about_speculation_never_widens_the_interval(predictor):
    said = [{"speculative": True}, MTP, MTP | {"acceptance_rate": 0.7}]
    speeds = [predictor.predict(DENSE | each).decode_tps for each in said]
    for less, more in pairwise(speeds):
        assert more.high / more.low <= less.high / less.low * 1.001


@pytest.mark.parametrize("seed", range(40))
def test_more_acceptance_is_faster_and_never_beats_its_own_yield(predictor, seed):
    dice = random.Random(seed)
    asked = {
        "model": dice.choice(
            ["qwen3.8-27b", "qwen3.6-35b-a3b", "llama-3.1-8b", "gemma-4-31b", "gpt-oss-20b"]
        ),
        "device": dice.choice(["rtx-pro-6000", "4x 3090", "H200", "M3 Ultra", "Strix Halo 128GB", "MI300X"]),
        "depth": dice.choice([0, 8000]),
        "batch": dice.choice([1, 1, 4]),
    }
    tokens = dice.choice([1, 2, 5, 15])
    draft = {
        "speculative_method": dice.choice(["mtp", "draft", "eagle", "dflash", "ngram"]),
        "draft_tokens": tokens,
    }
    gains = {rate: gain(predictor, asked, **draft, acceptance_rate=rate) for rate in (0, 0.3, 0.7, 1)}
    assert all(a < b for a, b in pairwise(gains.values()))
    assert all(found < 1 + tokens * rate for rate, found in gains.items())


def test_eager_mode_slows_a_small_model_far_more_than_a_large_one(predictor):
    def slowdown(model, device):
        asked = {"model": model, "device": device, "engine": "vllm", "quant": "BF16"}
        return decode(predictor, asked) / decode(predictor, asked, eager=True)

    assert 1 < slowdown("qwen3-32b", "A100 80GB") < 1.6 < 2.5 < slowdown("qwen2.5-0.5b", "rtx-4090")
    assert decode(predictor, DENSE, eager=True) == decode(predictor, DENSE)


NO_LAYERS = {"model": "qwen3-14b", "device": "RTX 3060 12GB", "gpu_layers": 0}


def test_a_card_with_no_layers_still_processes_a_long_prompt(predictor):
    beside, alone = (predictor.predict(NO_LAYERS | more) for more in ({}, {"backend": "cpu"}))
    assert beside.decode_tps == alone.decode_tps
    assert 3 * alone.prefill_tps.value < beside.prefill_tps.value
    assert beside.prefill_tps.value < predictor.predict(NO_LAYERS | {"gpu_layers": -1}).prefill_tps.value
    assert [any("still processes" in note for note in a.assumptions) for a in (beside, alone)] == [
        True,
        False,
    ]


def test_a_predictor_of_format_1_keeps_its_flat_gain_and_its_cpu_prompt():
    old = stored_predictor()
    assert gain(old, DENSE, acceptance_rate=2 / 3) == pytest.approx(3**0.7, rel=1e-3)
    assert (
        old.predict(NO_LAYERS).prefill_tps.value
        == old.predict(NO_LAYERS | {"backend": "cpu"}).prefill_tps.value
    )


def test_a_speculative_answer_cites_speculative_runs_and_a_plain_one_does_not(predictor):
    drafted, plain = (predictor.predict(DENSE | more).evidence for more in (MTP, {}))
    assert {run.speculative_method for run in drafted.runs} == {"mtp"}
    assert {run.speculative_method for run in plain.runs} == {None}
    assert predictor.predict(DENSE | {"speculative_method": "ngram"}).evidence.level != "measured"
