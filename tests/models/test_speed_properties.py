"""What always holds for speeds, over the whole catalogue, for set-ups that stay on the device."""

import math
import random
from itertools import pairwise

import pytest

from tokcast.models.engines import ENGINES
from tokcast.models.request import Request

ROUNDING = 1e-4  # answers have five digits


def on_device(answer, fields):
    return answer.fit.verdict in ("fits", "tight") and answer.fit.max_batch >= fields.get("batch", 1)


@pytest.fixture(scope="module")
def setups(predictor):
    """Every device with a model that may fit it, and every model on large devices."""
    rng, catalogue = random.Random(11), predictor.catalogue
    models = list(catalogue.models.values())
    devices = [d for d in catalogue.devices.values() if d.bandwidth_gbs and (d.memory_gb or d.kind == "cpu")]
    found = []
    for device in devices:
        memory_gb = max(device.memory_gb or [256])
        model = rng.choice([m for m in models if m.params_b < max(memory_gb / 2, 0.4)])
        found.append({"model": model.id, "device": device.id, "device_memory_gb": memory_gb})
    for model in models:
        device = rng.choice(["b200", "mi300x", "h200-sxm", "rtx-pro-6000"])
        count = min(2 ** max(math.ceil(math.log2(model.params_b / 60)), rng.choice([0, 1])), 64)
        found.append({"model": model.id, "device": device, "device_count": count})
    for fields in found:
        fields |= {
            "engine": rng.choice(["llama.cpp"] * 8 + ["vllm"] * 4 + list(ENGINES)),
            "quant": rng.choice(["Q4_K_M", "IQ2_XS", "Q8_0", "FP8", "AWQ", None]),
            "batch": rng.choice([1, 1, 4]),
            "depth": rng.choice([0, 900]),
            "prompt_tokens": rng.choice([0, 16, 512, 3000]),
            "kv_type": rng.choice([None, None, "q8_0"]),
            "as_of": rng.choice([None, None, "2024-06-01"]),
            "speculative": rng.choice([None] * 5 + [True]),
            "eager": rng.choice([None] * 3 + [True]),
        }
    return found


def ask(predictor, questions):
    return predictor.predict_many([Request.parse(fields) for fields in questions])


@pytest.fixture(scope="module")
def answers(predictor, setups):
    return ask(predictor, setups)


def decode_steps(predictor, setups, changes):
    """Pairs of decode speeds for each step along `changes`, a function of the set-up's position."""
    columns = list(
        zip(*([fields | change for change in changes(i)] for i, fields in enumerate(setups)), strict=True)
    )
    results = [list(zip(column, ask(predictor, column), strict=True)) for column in columns]
    steps = [
        (before[1].decode_tps.value, after[1].decode_tps.value, after[0])
        for earlier, later in pairwise(results)
        for before, after in zip(earlier, later, strict=True)
        if on_device(before[1], before[0]) and on_device(after[1], after[0])
    ]
    assert len(steps) > len(setups) / 4
    return steps


def assert_never_faster(steps):
    assert not [step for step in steps if step[1] > step[0] * (1 + ROUNDING)]
    assert sum(after < before for before, after, _ in steps) > 0.9 * len(steps)


def test_intervals_are_ordered_finite_and_under_the_ceiling(answers):
    running = [answer for answer in answers if answer.fit.verdict != "no"]
    supported = [answer for answer in answers if not answer.fit.reason]
    assert len(running) > 0.8 * len(supported) > 0.5 * len(answers)
    for answer in running:
        for speed in filter(None, (answer.decode_tps, answer.decode_total_tps, answer.prefill_tps)):
            assert 0 < speed.low <= speed.value <= speed.high <= speed.ceiling < math.inf
        for wait in filter(None, (answer.ttft_ms, answer.cold_ttft_ms)):
            assert 0 < wait.low <= wait.value <= wait.high < math.inf
        assert (answer.prefill_tps is None) == (answer.resolved.prompt_tokens == 0)
        if answer.ttft_ms:
            assert answer.cold_ttft_ms.value >= answer.ttft_ms.value


def test_more_depth_never_speeds_up_decode(predictor, setups):
    depths = [{"depth": depth} for depth in (0, 700, 5000, 40_000)]
    assert_never_faster(decode_steps(predictor, setups, lambda _: depths))


def test_more_batch_never_speeds_up_one_sequence(predictor, setups):
    batches = [{"batch": batch} for batch in (1, 2, 3, 16, 100)]
    assert_never_faster(decode_steps(predictor, setups, lambda _: batches))


def test_less_bandwidth_never_speeds_up_decode(predictor, setups, answers):
    def bandwidths(index):
        gbs = predictor.catalogue.devices[setups[index]["device"]].bandwidth_gbs
        return [{"bandwidth_gbs": gbs * 3}, {"bandwidth_gbs": gbs * 1.05}, {}, {"bandwidth_gbs": gbs / 2}]

    assert_never_faster(decode_steps(predictor, setups, bandwidths))


def test_more_bytes_never_speed_up_decode(predictor, setups, answers):
    def sizes(index):
        size = answers[index].resolved.model_bytes
        return [{"model_bytes": round(size * share)} for share in (0.7, 1, 1.05, 1.4)]

    assert_never_faster(decode_steps(predictor, setups, sizes))


def test_a_second_card_adds_room_and_not_single_stream_speed(predictor, setups):
    devices = predictor.catalogue.devices
    cards = [
        fields | {"batch": 1, "split": "layer"}
        for fields in setups
        if devices[fields["device"]].kind == "discrete"
    ]
    assert_never_faster(decode_steps(predictor, cards, lambda _: [{"device_count": n} for n in (1, 2, 4)]))
    one, two = (ask(predictor, [fields | {"device_count": n} for fields in cards]) for n in (1, 2))
    assert all(b.fit.available_gib > a.fit.available_gib for a, b in zip(one, two, strict=True))


def test_speculation_raises_the_ceiling_by_the_accepted_length_and_only_when_stated(predictor, setups):
    plain = [fields | {"speculative": None} for fields in setups[::5]]
    variants = (
        {},
        {"speculative": False},
        {"speculative": True},
        {"speculative": True, "accepted_length": 3},
    )
    for base, off, on, three in zip(*(ask(predictor, [f | v for f in plain]) for v in variants), strict=True):
        assert off.decode_tps == base.decode_tps
        assert on.prefill_tps == base.prefill_tps
        if base.decode_tps:
            assert on.decode_tps.ceiling == pytest.approx(16 * base.decode_tps.ceiling, rel=1e-3)
            assert three.decode_tps.ceiling == pytest.approx(3 * base.decode_tps.ceiling, rel=1e-3)
            assert three.decode_tps.value < 3 * base.decode_tps.value
            assert on.decode_tps.value / on.decode_tps.low > base.decode_tps.value / base.decode_tps.low


def test_one_question_gets_the_answer_that_it_gets_in_a_batch(predictor, setups, answers):
    for fields, answer in zip(setups, answers, strict=True):
        assert predictor.predict(fields) == answer


def test_a_lower_power_cap_never_speeds_anything_up(predictor):
    caps = [
        predictor.predict(model="qwen3-8b", device="rtx-4090", power_limit_w=w) for w in (450, 350, 250, 150)
    ]
    for more, less in pairwise(caps):
        assert less.decode_tps.value < more.decode_tps.value
        assert less.prefill_tps.value < more.prefill_tps.value


@pytest.mark.parametrize(
    "unseen",
    [
        {"device": None, "bandwidth_gbs": 936, "device_memory_gb": 24},
        {"model": None, "params_b": 8},
        {"engine": "some-new-engine"},
    ],
)
def test_the_interval_is_wider_for_what_nobody_has_measured(predictor, unseen):
    known = {"model": "llama-2-7b", "device": "rtx-3090", "quant": "Q4_0"}
    seen, new = predictor.predict(known), predictor.predict(known | unseen)
    assert new.decode_tps.value / new.decode_tps.low > seen.decode_tps.value / seen.decode_tps.low
    assert seen.evidence.level == "measured"
