import random

import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest

MACHINES = [
    *("RTX 3060 12GB, 16GB DDR4", "RTX 3090", "2x 3090, 64GB DDR5-6000", "RX 7900 XTX, 7950X, 96GB, Windows"),
    *("RTX 4070 laptop", "MacBook Air M2", "M4 Max 64GB", "Ryzen 5 5600, 16GB DDR4", "3090 + 3060", "P40"),
    *("Strix Halo 128GB", "2x EPYC 7763, 512GB DDR4 8ch", "Arc A770 8GB", "RTX 4060 Ti 16GB, 2x16GB DDR4"),
]
MODELS = ["qwen3-8b", "qwen3.6-27b", "qwen3.6-35b-a3b", "llama-3.3-70b", "gpt-oss-120b"]
CHOICES = {
    "context": [16384, 32768],
    "prompt_tokens": [8000],
    "min_decode_tps": [10, 40],
    "vendor": ["NVIDIA", "AMD"],
    "condition": ["new"],
    "max_power_w": [400],
}


@pytest.fixture
def buy(predictor):
    return lambda **fields: recommend(predictor, shipped_prices(), RecommendRequest.parse(fields))


def best_of(answer):
    return next((each for each in answer.upgrades if each.best), None)


def of_kind(answer, kind):
    return next(each for each in answer.upgrades if each.kind == kind)


def test_a_second_card_is_priced_as_one_card_and_a_power_supply(buy):
    answer = buy(model="llama-3.3-70b", own="RTX 3090, 64GB DDR4", budget=3000)
    best, price = best_of(answer), answer.picks[0].option.price
    assert (best.kind, best.name) == ("second_card", "Add a second RTX 3090")
    assert (price.count, price.unit_amount, price.amount) == (1, 2030, best.amount)
    assert 2030 < best.amount < 2400 and "power supply" in best.buys[1] and best.estimated
    assert best.prediction.resolved.device_count == 2 and best.gain.decode > 5
    assert "Add a second RTX 3090" in answer.headline and answer.picks[0].option.request == best.request


def test_more_ram_is_the_advice_where_it_makes_the_model_run(buy):
    answer = buy(model="gpt-oss-120b", own="RTX 3090, 32GB DDR4")
    best = best_of(answer)
    assert not answer.own.runs and "with 32 GB of RAM, has too little memory" in answer.headline
    assert (best.kind, best.name, best.gain) == ("ram", "Go to 64 GB of RAM", None)
    assert best.amount == pytest.approx(32 * 7, abs=10) and best.prediction.resolved.ram_gb == 64
    assert answer.picks[0].option.price.amount == best.amount
    own_price = buy(model="gpt-oss-120b", own="RTX 3090, 32GB DDR4", ram_price_per_gb=3)
    assert (of_kind(own_price, "ram").amount, of_kind(own_price, "ram").estimated) == (96, False)


def test_a_machine_that_is_good_enough_is_kept_and_told_what_would_not_help(buy):
    answer = buy(model="qwen3.6-27b", own="RTX 3090", budget=2500)
    assert "Keep it" in answer.headline and answer.picks == [] and best_of(answer) is None
    ram = of_kind(answer, "ram")
    assert ram.gain.decode == 1 and "no faster" in ram.why


def test_a_small_gain_does_not_beat_a_cheap_second_card(buy):
    best = best_of(buy(model="qwen3.6-27b", own="RTX 3060 12GB, 32GB DDR4", budget=1500))
    assert (best.name, best.amount) == ("Add a second RTX 3060 12GB", 445)


def test_a_dear_upgrade_names_the_cheap_one_too(buy):
    answer = buy(model="gpt-oss-120b", own="RTX 3090, 32GB DDR5", budget=6000)
    assert best_of(answer).amount > 2000 and "For less, go to 64 GB of RAM" in answer.headline


def test_a_crawl_is_neither_kept_nor_bought(buy):
    answer = buy(model="qwen3-235b-a22b", own="2x 3090, 64GB DDR4", budget=2500)
    assert best_of(answer) is None and of_kind(answer, "ram").prediction.decode_tps.value < 8
    assert "Keep it" not in buy(model="llama-3.3-70b", own="RTX 3090", budget=100).headline


@pytest.mark.parametrize("own", ["MacBook Air M2 16GB", "RTX 4070 laptop"])
def test_a_card_needs_a_new_pc_where_the_machine_takes_none(buy, own):
    answer = buy(model="qwen3.6-27b", own=own, budget=3000)
    assert {each.kind for each in answer.upgrades} <= {"machine", "ram"}
    card = next(each for each in answer.upgrades if "RTX 3090" in each.name)
    assert card.name.endswith("in a new PC") and card.amount > 2030 + 500


def test_cards_are_tried_in_the_readers_own_pc(buy):
    answer = buy(model="qwen3.6-35b-a3b", own="RTX 3060 12GB, Ryzen 5 3600, 32GB DDR4-2666, Windows")
    hosts = {
        (each.prediction.resolved.ram_bandwidth_gbs, each.request["os"])
        for each in (*answer.upgrades, *answer.options)
        if each.prediction.fit.verdict == "offload"
    }
    assert hosts == {(answer.own.prediction.resolved.ram_bandwidth_gbs, "windows")}


def test_what_was_assumed_of_the_machine_is_said(buy):
    assert any("32 GB of RAM" in note for note in buy(model="gpt-oss-120b", own="3090").warnings)
    assert any("taken to have 8" in note for note in buy(model="qwen3-8b", own="MacBook Air M2").warnings)
    assert any("vLLM" in note for note in buy(model="qwen3-8b", own="M4 Max 64GB", engine="vllm").warnings)


def test_an_upgrade_with_no_price_is_listed_and_not_advised(buy):
    answer = buy(model="gpt-oss-120b", own="RTX 3090, 32GB", prices="RTX 3060 12GB=200 EUR")
    ram = of_kind(answer, "ram")
    assert (ram.amount, ram.best) == (None, False) and ram.reservations


def test_an_unknown_machine_is_an_error_of_its_own_field(buy):
    with pytest.raises(InputError) as raised:
        buy(model="qwen3-8b", own="RTX 5091")
    (problem,) = raised.value.problems
    assert problem.field == "own" and problem.suggestions and "bandwidth_gbs" not in problem.message


@pytest.mark.parametrize("seed", range(len(MACHINES)))
def test_upgrades_keep_their_promises(buy, predictor, seed):
    rng = random.Random(seed)
    fields = {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.2}
    fields |= {"model": rng.choice(MODELS), "own": MACHINES[seed]}
    slowest_turn_s = slowest_tps = None
    for budget in (300, 2500, 12000):
        answer = buy(**fields, budget=budget)
        for each in (answer.own, *answer.upgrades):
            assert predictor.predict(each.request) == each.prediction
        assert all((each.amount or 0) <= budget for each in answer.upgrades)
        assert sum(each.best for each in answer.upgrades) == len(answer.picks) <= 1
        best = best_of(answer)
        assert best or slowest_tps is None, "more money took the advice away"
        if best:
            tps = best.prediction.decode_tps.value
            assert not best.reservations and tps >= fields.get("min_decode_tps", 8)
            assert slowest_tps is None or tps >= slowest_tps or best.turn_s <= slowest_turn_s
            slowest_tps, slowest_turn_s = tps, best.turn_s
            if answer.own.runs:
                before = answer.own.prediction.decode_tps.value
                assert best.gain.decode == pytest.approx(tps / before, abs=0.006)
                assert max(best.gain.decode, best.gain.turn) > 1


def test_a_board_has_little_ram_and_takes_no_more(buy):
    answer = buy(model="llama-3.1-8b", own="Raspberry Pi 5")
    assert (answer.own.name, answer.own.request["ram_gb"]) == ("Raspberry Pi 5", 8)
    assert {each.kind for each in answer.upgrades} == {"machine"} and "8 GB of RAM" in answer.warnings[0]


def test_a_budget_that_reaches_no_upgrade_is_not_told_of_their_value(buy):
    headline = buy(model="gemma-3-27b", own="RX 7800 XT", budget=200).headline
    assert "no sound upgrade within $200 is clearly faster" in headline


def test_with_no_budget_the_rows_stay_within_reach_of_the_advice(buy):
    answer = buy(model="qwen3-8b", own="M1 Pro 16GB", engine="vllm")
    assert len(answer.upgrades) > 1 and max(each.amount for each in answer.upgrades) < 10_000


def test_the_assumptions_are_those_of_the_upgrades(buy):
    answer = buy(model="qwen3.6-35b-a3b", own="i7-1165G7 laptop with 16GB RAM")
    assert "ram" in {each.kind for each in answer.upgrades} and answer.warnings == []
    assert sum("from a few US prices" in note for note in answer.assumptions) == 1
    notes = " ".join(buy(model="gpt-oss-120b", own="RTX 3090, 64GB", budget=500).assumptions)
    assert "not in its price" not in notes and "launch price" not in notes


def test_the_headline_names_the_setting_that_the_readers_speed_needs(buy):
    answer = buy(model="qwen3.6-27b", own="RTX 3090", context=131072)
    assert "using an 8-bit KV cache. Keep it" in answer.headline
    assert 24 < answer.own.prediction.decode_tps.value < 31
