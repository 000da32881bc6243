"""The guide with whole machines, unsupported engines and forced placements."""

import random

import pytest

from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.machines import listed_machines
from tokcast.models.guide.price_text import parse_prices
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import CapacityRequest, RecommendRequest, RunnableRequest, SweepRequest
from tokcast.models.guide.sweep import sweep

PC = "RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000"
PC_HOST = ("cpu-ryzen-9-7950x", 64, 96)


def host_of(prediction):
    return prediction.resolved.cpu, prediction.resolved.ram_gb, prediction.resolved.ram_bandwidth_gbs


@pytest.fixture
def buy(predictor):
    return lambda **fields: recommend(predictor, shipped_prices(), RecommendRequest.parse(fields))


@pytest.fixture
def compare(predictor):
    return lambda **fields: sweep(
        predictor, shipped_prices(), SweepRequest.parse(fields | {"over": "device"})
    )


@pytest.mark.parametrize(
    "machines",
    [
        [PC],
        [PC, "3090", "M4 Max, 64GB, 1TB"],
        ["Ryzen 9 7950X, 64GB DDR5, RTX 4090", "RTX 3090, 32GB DDR4, Windows 11"],
        ["3090", "Ryzen 9 7950X", "5090"],
        ["3090", "abacus", "RTX 5091 24GB", "4090"],
    ],
)
def test_a_comma_parts_machines_unless_it_adds_ram_storage_or_a_system(predictor, machines):
    for given in ([", ".join(machines)], ["; ".join(machines)], machines):
        assert listed_machines(given, predictor.names) == machines


def test_a_comparison_puts_bare_cards_into_the_host_that_was_named(compare):
    values = "3090, Strix Halo 128GB, 3090 with 96GB DDR4-3200"
    card, mini, own = compare(model="gpt-oss-120b", device=PC, values=values).points
    assert host_of(card.prediction) == PC_HOST
    assert mini.prediction.resolved.device_memory_gb == 128
    assert host_of(own.prediction) == (None, 96, 51.2)


def test_a_comparison_keeps_the_system_that_was_named(compare):
    card, mac = compare(model="qwen3-8b", device="RTX 4090, Windows 11", values="3090, M4 Max").points
    assert (card.prediction.resolved.os, mac.prediction.resolved.os) == ("windows", "macos")


def test_a_named_offer_keeps_its_host(buy):
    answer = buy(model="gpt-oss-120b", devices=f"{PC}, 3090 with 32GB DDR5", device_count=1)
    assert [host_of(option.prediction) for option in answer.options] == [PC_HOST]


def test_a_named_product_is_offered_only_in_its_own_sizes(buy):
    for devices, is_found in (("MacBook Pro M4 Pro", False), ("Mac mini M4 Pro", True)):
        answer = buy(model="llama-3.3-70b", quant="Q5_K_M", devices=devices)
        assert bool(answer.options + answer.launch_priced + answer.unpriced) == is_found


def test_a_price_for_a_whole_computer_is_not_a_cards(predictor):
    prices = parse_prices(
        f"{PC}=3000; RTX 4090=1800; Radeon 780M with 32GB DDR5=500", "USD", predictor.names, []
    )
    assert [(price.what, price.memory_gb) for price in prices] == [
        ("machine", 24),
        ("card", 24),
        ("machine", 32),
    ]


def test_every_request_in_a_reply_gives_its_prediction(predictor, buy, compare):
    dice = random.Random(2)
    cards = ["RTX 3090", "2x RTX 3060 12GB", "RX 7900 XTX", "RTX 5060 Ti 16GB"]
    hosts = ["Ryzen 9 7950X, 64GB DDR5-6000", "96GB DDR4", "128GB RAM, Windows 11", "EPYC 9654, 384GB DDR5"]
    seen = 0
    for _ in range(12):
        machine, model = (
            f"{dice.choice(cards)}, {dice.choice(hosts)}",
            dice.choice(["qwen3-30b-a3b", "glm-4.5-air"]),
        )
        host = predictor.predict(model=model, device=machine).resolved
        served = capacity(predictor, CapacityRequest.parse({"model": model, "device": machine}))
        replies = [
            served,
            *served.points,
            *buy(model=model, devices=machine).options,
            *compare(model=model, device=machine, values="RTX 4090, RTX 5070").points,
            *runnable(predictor, RunnableRequest.parse({"device": machine, "q": "gpt-oss"})).options,
        ]
        for reply in replies:
            assert predictor.predict(reply.request) == reply.prediction, reply.request
            kept = reply.prediction.resolved
            assert (kept.cpu, kept.ram_gb, kept.os) == (host.cpu, host.ram_gb, host.os), reply.request
        seen += len(replies)
    assert seen > 80


@pytest.mark.parametrize(("os", "is_apple"), [("macos", True), ("windows", False), ("linux", False)])
def test_a_buyer_is_offered_what_their_system_runs_on(buy, os, is_apple):
    answer = buy(model="qwen3-8b", os=os, limit=100)
    offered = answer.options + answer.launch_priced + answer.unpriced
    assert answer.options and {option.vendor == "Apple" for option in offered} == {is_apple}


def test_a_buyer_hears_why_an_engine_rules_devices_out(buy):
    some = buy(model="qwen3-8b", engine="vllm", devices="P40, 3090")
    assert some.options and some.reason is None and "P40" in some.warnings[0]
    none = buy(model="qwen3-8b", engine="tensorrt-llm", vendor="AMD")
    assert "runs on NVIDIA GPUs" in none.reason and "NVIDIA" in [
        r.value for miss in none.misses for r in miss.relax
    ]


def test_runnable_leaves_out_only_the_quants_that_a_card_lacks(predictor):
    answer = runnable(
        predictor, RunnableRequest.parse({"device": "V100 32GB", "engine": "vllm", "q": "qwen3"})
    )
    quants = {option.prediction.resolved.quant for option in answer.options}
    assert answer.reason is None and quants == {"F16", "GPTQ-4bit"}
    assert any(note.startswith("Not tried: FP8") for note in answer.assumptions)


def test_an_overflow_is_neither_runnable_nor_serves_anyone(predictor):
    forced = {"device": "RTX 3060 12GB", "gpu_layers": 999}
    options = runnable(predictor, RunnableRequest.parse(forced | {"q": "qwen3"})).options
    assert options and {option.prediction.fit.verdict for option in options} <= {"fits", "tight"}
    served = capacity(predictor, CapacityRequest.parse(forced | {"model": "qwen3-32b", "min_decode_tps": 1}))
    assert (served.users, served.limited_by, served.prediction.fit.verdict) == (0, "memory", "overflow")


def test_an_assumed_size_is_a_warning(predictor):
    listed = runnable(predictor, RunnableRequest.parse({"device": "MacBook Pro M4 Pro", "q": "qwen3"}))
    assert "sold with 24 or 48 GB: 24 is assumed" in listed.warnings[0]
    served = capacity(predictor, CapacityRequest.parse({"model": "qwen3-32b", "device": "Mac mini M4"}))
    assert "32 GB, the smallest that fits" in served.warnings[0]


def test_the_reason_for_no_offer_is_about_the_machines_of_the_system_asked_for(buy):
    assert "not on the Apple" in buy(model="qwen3-8b", engine="vllm", os="macos").reason


def test_a_rig_that_is_not_on_sale_is_not_said_to_lack_memory(buy):
    answer = buy(model="qwen3-8b", devices="2x DGX Spark")
    assert "can be bought" in answer.warnings[0] and "GiB of memory" not in str(answer.assumptions)
