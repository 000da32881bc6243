import random
import re

import pytest

from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest


@pytest.fixture
def buy(predictor):
    return lambda **fields: recommend(predictor, shipped_prices(), RecommendRequest.parse(fields))


def test_the_nearest_option_may_use_another_engine(buy):
    answer = buy(model="Llama 3.3 70B", budget=100, min_decode_tps=50)
    assert answer.reason.startswith("Nothing with a current price runs Llama 3.3 70B at 50 tok/s for $100")
    assert answer.headline == answer.reason and "vLLM" in answer.reason
    nearest = answer.misses[0]
    assert {each.field for each in nearest.relax} == {"budget", "engine", "quant"}
    assert nearest.option.price.amount <= 8120 and nearest.option.prediction.decode_tps.value >= 50
    assert max(miss.option.price.amount for miss in answer.misses) < 3 * nearest.option.price.amount


def test_four_3090s_under_vllm_are_found(buy):
    option = buy(model="Llama 3.3 70B", budget=100, min_decode_tps=50, devices="RTX 3090").misses[0].option
    assert (option.name, option.engine, option.price.amount) == ("4x RTX 3090", "vLLM", 8120)
    assert option.prediction.decode_tps.value == pytest.approx(52, abs=3)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "qwen3-8b", "budget": 1}, "for $1 or less: the cheapest sound choice is"),
        ({"model": "llama-3.1-8b", "budget": 200}, "No mainstream hardware with a current price runs"),
        ({"model": "deepseek-r1", "budget": 10000}, "with up to 64 GB of host RAM for $10,000"),
        ({"model": "qwen3.6-27b", "budget": 500}, "as asked: the cheapest sound choice is the RX 9060 XT"),
        ({"model": "qwen3-8b", "min_decode_tps": 5000}, "at 5,000 tok/s: the fastest is"),
        ({"model": "qwen3-8b", "currency": "EUR"}, "No price is in EUR"),
        (
            {"model": "llama-3.3-70b", "vendor": "amd", "max_power_w": 50},
            "from AMD with a current price runs Llama 3.3 70B within 50 W",
        ),
        (
            {"model": "qwen3-8b", "vendor": "Apple", "segment": "datacenter"},
            "matches your `vendor` and `segment`",
        ),
        ({"model": "qwen3-8b", "devices": "RTX 3080 Ti"}, "no current price in USD"),
        ({"model": "llama-3.1-405b", "quant": "BF16"}, "runs Llama 3.1 405B in BF16 as asked: the nearest"),
        ({"params_b": 4000}, "GiB of memory"),
        ({"model": "qwen3-8b", "engine": "mlx", "vendor": "AMD"}, "MLX"),
    ],
)
def test_the_reason_names_the_real_cause(buy, fields, words):
    answer = buy(**fields)
    assert answer.options == [] and words in answer.reason


@pytest.mark.parametrize("seed", range(10))
def test_an_empty_answer_has_one_sentence_and_misses_that_can_be_had(buy, predictor, seed):
    rng = random.Random(seed)
    fields = {
        "model": rng.choice(["qwen3.6-27b", "llama-3.3-70b", "gpt-oss-120b", "qwen3-235b-a22b"]),
        "budget": rng.choice([50, 300]),
        "min_decode_tps": rng.choice([None, 45, 90]),
        "context": rng.choice([None, 32768]),
        **rng.choice([{}, {}, {"engine": "vllm"}, {"quant": "Q8_0"}, {"condition": "new"}]),
    }
    answer = buy(**fields)
    assert not answer.options and answer.reason.endswith(".") and not re.search(r"\. [A-Z]", answer.reason)
    assert answer.misses
    for miss in answer.misses:
        assert predictor.predict(miss.option.request) == miss.option.prediction
        relaxed = buy(**fields | {each.field: each.value for each in miss.relax}, limit=1000, twins=True)
        assert miss.option.name in [option.name for option in relaxed.options]


def test_the_nearest_to_a_laptop_is_no_servers_card(buy):
    answer = buy(model="gemma-3-12b", segment="laptop", budget=2500)
    assert [miss.option.segment for miss in answer.misses] == ["consumer"]
