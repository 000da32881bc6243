import math
import random
from itertools import pairwise

import orjson
import pytest

from tokcast.models.errors import InputError
from tokcast.models.explain import LEAVES_OUT_QUEUEING
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.cost.rentals import rentals
from tokcast.models.guide.shapes import CapacityRequest
from tokcast.models.guide.traffic.replica import USUAL_UTILIZATION, USUAL_WAIT_S

CHAT = {"model": "llama-3.1-8b", "prompt_tokens": 1000, "output_tokens": 250}
H100 = {**CHAT, "device": "h100-sxm", "engine": "vllm"}
LARGE = {**H100, "model": "llama-3.3-70b"}


@pytest.fixture
def ask(predictor):
    return lambda **fields: capacity(predictor, CapacityRequest.parse(fields))


def any_question(seed):
    draw = random.Random(seed)
    choices = {
        "model": ["llama-3.1-8b", "qwen3-30b-a3b", "gemma-3-12b", "qwen3.6-27b", "gpt-oss-20b", "qwen3-0.6b"],
        "device": ["H100", "2x A100 80GB", "L40S", "RTX 5090", "m3-ultra-80c", "MI300X", "Ryzen 9 7950X"],
        "engine": [None, None, "sglang", "llama.cpp", "ollama", "tensorrt-llm"],
        "prompt_tokens": [0, 30, 500, 4000, 20_000],
        "output_tokens": [1, 20, 300, 2000],
        "depth": [None, None, 3000],
        "max_sequences": [None, None, 1, 3, 48, 5000],
        "max_ttft_ms": [None, 300, 3000, 60_000],
        "min_decode_tps": [None, 1, 10, 40],
        "speculative": [None, None, None, True],
    }
    fields = {name: draw.choice(values) for name, values in choices.items()}
    return {name: value for name, value in fields.items() if value is not None} | {
        "request_rate": 10 ** draw.uniform(-2, 2)
    }


def meets(point, load, most):
    if point.may_saturate:
        return False
    is_quick = point.ttft_p99_ms.high <= (load.max_ttft_ms or 1e3 * USUAL_WAIT_S)
    is_quick |= not load.max_ttft_ms and point.request_rate <= USUAL_UTILIZATION * most.low
    return is_quick and point.decode_tps.low >= (load.min_decode_tps or 0)


@pytest.mark.parametrize("seed", range(60))
def test_any_answer_holds_together(ask, predictor, seed):
    fields = any_question(seed)
    answer = ask(**fields)
    load = answer.load
    assert (answer.replicas, answer.cost_per_million_tokens) == (load.replicas, load.cost_per_million_tokens)
    assert load.deployment in load.options and load.summary.endswith(".")
    assert not load.options[0].replicas or len(load.summary) < 400
    for point in (load, *load.curve):
        ranges = point.ttft_p50_ms, point.ttft_p99_ms, point.decode_tps
        assert all(each is None for each in ranges) == point.saturated
        assert all(0 < each.low <= each.value <= each.high < math.inf for each in ranges if each)
    for name, sign in (("ttft_p50_ms", 1), ("ttft_p99_ms", 1), ("decode_tps", -1)):
        for end in ("low", "value", "high"):
            figures = [sign * getattr(getattr(point, name), end) for point in load.curve]
            assert figures == sorted(figures)
    for option in load.options:
        assert predictor.predict(option.request) == option.prediction
        assert bool(option.replicas) != bool(option.reason)
        if option.replicas:
            assert meets(option.each, load, option.max_request_rate)
            assert 1 <= option.expected_replicas <= option.replicas
    if load.replicas and load.replicas > 1:
        share = ask(**fields | {"request_rate": load.request_rate / load.replicas}).load
        assert share.replicas == 1 and share.max_request_rate == load.max_request_rate
        fewer = ask(**fields | {"request_rate": 1.001 * load.request_rate / (load.replicas - 1)}).load
        assert not meets(fewer, load, load.max_request_rate)


@pytest.mark.parametrize(
    "fields",
    [H100, {**H100, "speculative": True}, {**CHAT, "device": "RTX 4090", "engine": "llama.cpp"}],
)
def test_an_idle_server_is_as_predict_says(ask, predictor, fields):
    load, alone = ask(**fields, request_rate=1e-5).load, predictor.predict(fields)
    for end in ("value", "low", "high"):
        assert getattr(load.ttft_p50_ms, end) == pytest.approx(getattr(alone.ttft_ms, end), rel=0.01)
        assert getattr(load.decode_tps, end) == pytest.approx(getattr(alone.decode_tps, end), rel=0.01)


def test_a_full_server_completes_what_the_predictor_times_for_that_batch(ask, predictor):
    most = ask(**H100, request_rate=1, max_sequences=64).load.max_request_rate.value
    whole_run_tps = predictor.forecast(CapacityRequest.parse(H100).request(batch=64.0)).speeds.e2e_total_tps
    assert most * CHAT["output_tokens"] == pytest.approx(whole_run_tps, rel=0.05)


def test_own_runs_move_the_answer_and_narrow_it(ask, predictor):
    typical = predictor.predict(H100)
    measured = {"decode_tps": 0.7 * typical.decode_tps.value, "ttft_ms": 1.4 * typical.ttft_ms.value}
    before = ask(**H100, request_rate=1).load
    after = ask(**H100, request_rate=1, own_runs=[{**CHAT, "measured": measured}]).load
    assert after.max_request_rate.value < before.max_request_rate.value
    assert after.decode_tps.high / after.decode_tps.low < before.decode_tps.high / before.decode_tps.low


def test_without_a_rate_there_is_no_load(ask):
    plain, priced = ask(**H100), ask(**H100, price_per_hour=3)
    assert (plain.load, plain.replicas, plain.cost_per_million_tokens) == (None, None, None)
    assert priced.warnings == ["`price_per_hour` is ignored without a `request_rate`."]
    assert ask(**H100, request_rate=2).users == plain.users == priced.users


def test_past_saturation_there_is_no_latency_but_a_plan(ask):
    most = ask(**H100, request_rate=1).load.max_request_rate
    load = ask(**H100, request_rate=1.01 * most.value).load
    assert load.saturated and (load.ttft_p50_ms, load.ttft_p99_ms, load.decode_tps) == (None, None, None)
    assert load.replicas > 1 and "one saturates at about" in load.summary
    near = ask(**H100, request_rate=(most.low + most.value) / 2).load
    assert near.may_saturate and not near.saturated and near.ttft_p99_ms.high > 60_000


def test_what_limits_the_rate(ask):
    def limit(**fields):
        own = ask(**H100 | fields, request_rate=1).load.deployment
        return own.limited_by, own.max_sequences

    assert limit(max_sequences=8) == ("max_sequences", 8)
    assert limit(device="RTX 4090", prompt_tokens=4000)[0] == "cache"
    assert limit(prompt_tokens=6000, output_tokens=4)[0] == "prefill"
    assert limit(model="qwen3-0.6b", prompt_tokens=200, output_tokens=50)[1] == 1024
    assert limit(device="A100 80GB", prompt_tokens=100)[1] == 256
    assert [limit(engine=name)[1] for name in ("llama.cpp", "ollama")] == [4, 1]


def test_a_shared_prefix_is_stored_and_read_once(ask):
    shared = ask(**H100, request_rate=1, depth=20_000)
    own = ask(**H100, request_rate=1, depth=20_000, shared_prefix_tokens=0).load
    cold = ask(**H100 | {"prompt_tokens": 21_000}, request_rate=0.1).load
    load, slots = shared.load, shared.load.deployment.max_sequences
    assert slots > 10 * own.deployment.max_sequences and f"--max-num-seqs {slots} " in load.deployment.command
    assert load.max_request_rate.value > own.max_request_rate.value > cold.max_request_rate.value
    assert (
        load.decode_tps.value > own.decode_tps.value and load.ttft_p50_ms.value < cold.ttft_p50_ms.value / 5
    )
    assert any("`shared_prefix_tokens=0`" in note for note in shared.warnings)
    assert ask(**H100, request_rate=1, shared_prefix_tokens=20_000).load == load
    filled = ask(model="llama-3.1-8b", device="H100", context=20_000, request_rate=1).load.deployment
    assert filled.max_sequences == filled.prediction.fit.max_batch


def test_data_parallel_copies_share_the_rate(ask):
    one, two = (
        ask(**H100, request_rate=4).load,
        ask(**H100, device_count=2, split="data", request_rate=8).load,
    )
    assert two.max_request_rate.value == pytest.approx(2 * one.max_request_rate.value, rel=0.1)
    assert two.ttft_p50_ms.value == pytest.approx(one.ttft_p50_ms.value, rel=0.1)


def test_the_cost_of_a_million_tokens(ask):
    load = ask(**LARGE, device_count=4, request_rate=10, price_per_hour=12).load
    own = load.deployment
    assert load.cost_per_million_tokens == pytest.approx(
        load.replicas * 12 / (10 * 250 * 3600) * 1e6, rel=1e-4
    )
    assert own.cost_per_million_total_tokens == pytest.approx(own.cost_per_million_tokens / 5, rel=1e-4)
    assert {option.price.amount / option.parallel_size for option in load.options} == {3}
    assert "$" not in load.summary and not load.credits


def test_without_a_price_it_is_a_dated_on_demand_offer(ask):
    load = ask(**H100, request_rate=1).load
    offer = next(each for each in rentals()["h100-sxm"] if each.kind == "on-demand")
    assert (load.deployment.price.amount, load.deployment.price.date) == (offer.usd_per_gpu_hour, offer.date)
    assert offer.date in load.summary and load.credits
    mac = ask(**CHAT, device="M4 Max", request_rate=0.01)
    assert mac.replicas == 1 and mac.cost_per_million_tokens is None
    assert any("`price_per_hour`" in note for note in mac.assumptions)


def test_a_model_too_large_for_one_card_gets_a_parallel_size(ask):
    load = ask(**LARGE, quant="BF16", request_rate=5).load
    best = load.options[0]
    assert (load.max_request_rate, load.replicas, load.curve) == (None, None, [])
    assert best.parallel_size > 1 and f"--tensor-parallel-size {best.parallel_size}" in best.command
    assert "does not run this model." in load.summary and best.name in load.summary
    assert {option.prediction.resolved.quant for option in load.options} == {"BF16"}


@pytest.mark.parametrize(
    ("device", "quant"), [("RTX 4090", "AWQ-4bit"), ("H100", "FP8"), ("4x A100 80GB", "AWQ-4bit")]
)
def test_with_no_quant_a_large_model_is_also_planned_at_a_lighter_one(ask, device, quant):
    question = {**CHAT, "model": "llama-3.3-70b", "request_rate": 5, "min_decode_tps": 15}
    answer = ask(**question, device=device)
    best, *others = answer.load.options
    assert best.prediction.resolved.quant == quant and f"at {quant}" in answer.load.summary
    assert best.cost_per_hour < min(each.cost_per_hour for each in others if each.replicas)
    assert any(quant in note and "quality" in note for note in answer.warnings)
    assert ask(**question, device=best.name, quant=quant).replicas == best.replicas


def test_devices_are_compared_at_one_quant_with_a_word_on_a_lighter_one(ask):
    answer = ask(**CHAT | {"model": "llama-3.3-70b"}, devices="H100, H200", request_rate=5)
    assert {option.prediction.resolved.quant for option in answer.load.options} == {"BF16"}
    assert any("`quant=FP8`" in note and "an hour" in note for note in answer.warnings)


def test_the_advised_plan_brings_its_own_warnings(ask):
    answer = ask(model="kimi-k2", device="H100", request_rate=1)
    assert any(note.startswith("16x H100") and "nodes" in note for note in answer.warnings)


@pytest.mark.parametrize("rate", [0.001, 50])
@pytest.mark.parametrize(
    ("fields", "engine", "quant"),
    [
        ({}, "vllm", "BF16"),
        ({"model": "qwen3-32b"}, "vllm", "AWQ-4bit"),
        ({"model": "gpt-oss-120b"}, "llama.cpp", "MXFP4"),
        ({"model": "llama3.1:8b"}, "llama.cpp", "Q4_K_M"),
        ({"quant": "Q8_0"}, "llama.cpp", "Q8_0"),
        ({"model": "llama-3.1-405b"}, "vllm", "BF16"),
    ],
)
def test_an_open_engine_is_chosen_whatever_the_rate(ask, fields, engine, quant, rate):
    resolved = ask(**CHAT | fields, device="RTX 4090", request_rate=rate).prediction.resolved
    assert resolved.engine == engine and resolved.quant.startswith(quant)


@pytest.mark.parametrize(
    ("run", "engine"),
    [({}, "vllm"), ({"engine": "sglang"}, "sglang"), ({"quant": "Q4_K_M"}, "llama.cpp")],
)
def test_own_runs_keep_the_engine_that_was_measured(ask, run, engine):
    runs = [{**CHAT, **run, "measured": {"decode_tps": 140}}]
    assert ask(**CHAT, device="H100", request_rate=1, own_runs=runs).prediction.resolved.engine == engine


def test_with_no_target_a_plan_still_leaves_room_for_its_queue(ask):
    answer = ask(**H100, request_rate=100, max_sequences=1)
    own = answer.load.deployment
    assert own.safe_request_rate == pytest.approx(USUAL_UTILIZATION * own.max_request_rate.low, rel=1e-3)
    assert any("`max_ttft_ms`" in note for note in answer.warnings)


def test_a_cost_that_is_mostly_idle_time_says_so(ask):
    def is_said(rate):
        return any("spare capacity" in note for note in ask(**H100, request_rate=rate).warnings)

    assert is_said(0.01) and not is_said(20)


@pytest.mark.parametrize("seed", range(12))
def test_a_lower_cap_never_raises_saturation_and_a_shared_prefix_never_lowers_it(ask, seed):
    fields = any_question(seed) | {"engine": "vllm", "device": "2x A100 80GB", "depth": 3000}
    rates = [ask(**fields | {"max_sequences": cap}).load.max_request_rate.value for cap in (1, 4, 64, 1024)]
    unshared = ask(**fields | {"max_sequences": 1024}, shared_prefix_tokens=0).load.max_request_rate.value
    assert all(low <= 1.01 * high for low, high in [*pairwise(rates), (unshared, rates[-1])])


@pytest.mark.parametrize(
    ("target", "words"), [({"max_ttft_ms": 5}, "target is 5 ms"), ({"min_decode_tps": 900}, "target is 900")]
)
def test_an_impossible_target_says_why(ask, target, words):
    load = ask(**H100, request_rate=1, **target).load
    assert load.replicas is load.cost_per_million_tokens is None and load.ttft_p50_ms
    assert words in load.deployment.reason and load.deployment.reason in load.summary


def test_only_a_speed_that_nobody_asked_for_is_lowered(ask):
    slow = {**CHAT, "device": "Ryzen 9 7950X", "request_rate": 0.001}
    answer = ask(**slow)
    own = answer.load.deployment
    assert answer.replicas == 1 and answer.load.min_decode_tps < 20
    assert own.safe_request_rate >= own.max_request_rate.low / 2
    assert any("hard to reach" in note for note in answer.warnings)
    assert ask(**slow, min_decode_tps=20).replicas is None


def test_no_device_compares_the_rentable_ones(ask):
    answer = ask(**CHAT, request_rate=20, max_ttft_ms=1000)
    options = answer.load.options
    costs = [option.cost_per_million_tokens for option in options]
    assert len(options) > 15 and costs == sorted(costs) and answer.load.compared == "devices"
    assert {option.price.kind for option in options} == {"on-demand"}
    assert answer.load.deployment is options[0] and options[0].name in answer.load.summary
    again = ask(
        **{k: v for k, v in options[0].request.items() if k != "batch"}, request_rate=20, max_ttft_ms=1000
    )
    assert again.load.deployment == options[0]
    assert len(orjson.dumps(answer)) < 400_000


@pytest.mark.parametrize(
    "fields", [{"devices": "H100, 2x L4; M3 Ultra"}, {"device": "H100 vs 2x L4 vs M3 Ultra"}]
)
def test_named_machines_are_all_listed(ask, fields):
    options = ask(**CHAT, **fields, request_rate=2, min_decode_tps=5).load.options
    assert len(options) == 3 and "2x L4" in [option.name for option in options]
    assert options[-1].name.startswith("M3 Ultra") and options[-1].cost_per_million_tokens is None


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"devices": "H100,A100"}, "request_rate"),
        ({"device": "H100", "request_rate": 0}, "request_rate"),
        ({"devices": "H100,Voodoo 9", "request_rate": 1}, "devices"),
        ({"devices": "Voodoo 9", "request_rate": 1}, "devices"),
        ({"devices": [f"{count}x H100" for count in range(1, 30)], "request_rate": 1}, "devices"),
        (
            {"device": "H100", "depth": 10, "shared_prefix_tokens": 11, "request_rate": 1},
            "shared_prefix_tokens",
        ),
        ({"own_runs": [{**CHAT, "measured": {"decode_tps": 90}}], "request_rate": 1}, "own_runs"),
        ({"model": "no such model zz", "request_rate": 1}, "model"),
    ],
)
def test_a_bad_question_names_its_field(ask, fields, field):
    with pytest.raises(InputError) as raised:
        ask(**CHAT | fields)
    assert raised.value.problems[0].field == field


def test_a_first_token_above_a_batch_of_one_says_that_it_leaves_out_queueing(predictor):
    assert LEAVES_OUT_QUEUEING in predictor.predict(H100, batch=2).assumptions
    assert LEAVES_OUT_QUEUEING not in predictor.predict(H100).assumptions
