import pytest

from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.shapes import CapacityRequest

H100 = {"model": "llama-3.1-8b", "device": "h100-sxm", "engine": "vllm"}


@pytest.fixture
def ask(predictor):
    return lambda **fields: capacity(predictor, CapacityRequest.parse(fields))


@pytest.mark.parametrize(
    "fields",
    [
        {**H100, "min_decode_tps": 50},
        {**H100, "context": 65536, "min_decode_tps": 2},
        {**H100, "device_count": 2, "split": "data", "min_decode_tps": 60},
        {"model": "qwen3-8b", "device": "RTX 4090", "min_decode_tps": 5},
        {"model": "qwen3-8b", "device": "m4-max-40c", "min_decode_tps": 15},
        {"model": "llama-3.2-1b", "device": "Ryzen 9 7950X", "min_decode_tps": 10},
    ],
)
def test_the_count_is_the_last_that_keeps_to_the_speed(ask, predictor, fields):
    answer, floor = ask(**fields), fields["min_decode_tps"]
    assert predictor.predict(answer.request) == answer.prediction

    def served(users, end="value"):
        at = predictor.predict(answer.request | {"batch": users})
        held = at.fit.verdict in ("fits", "tight") and at.fit.max_batch >= users
        return held and getattr(at.decode_tps, end) >= floor

    assert answer.users_low <= answer.users <= answer.users_high <= answer.memory_users
    assert served(answer.users) and not served(answer.users + 1)
    assert not answer.users_low or served(answer.users_low, "low")
    assert not served(answer.users_low + 1, "low")
    assert answer.users in [point.value for point in answer.points]


def test_what_sets_the_limit(ask):
    assert ask(**H100, min_decode_tps=60).limited_by == "speed"
    long = ask(**H100, context=65536, min_decode_tps=2)
    assert (long.limited_by, long.users) == ("memory", long.prediction.fit.max_batch)


def test_nobody_is_served(ask):
    slow, large = ask(**H100, min_decode_tps=9000), ask(**H100 | {"model": "llama-3.1-405b"})
    assert (slow.users, slow.limited_by) == (0, "speed") and slow.memory_users > 100
    assert (large.users, large.limited_by, large.prediction.fit.verdict) == (0, "memory", "no")


def test_a_machine_does_not_grow_with_its_users(ask):
    answer = ask(model="qwen3-8b", device="m4-max-40c", context=32768, min_decode_tps=0.01)
    assert answer.prediction.resolved.device_memory_gb == 48
    assert any("48 GB" in note for note in answer.assumptions)
