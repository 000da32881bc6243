"""The one to buy: what may win, how the budget moves it, and what the answer says of it."""

import random
from itertools import pairwise

import pytest

from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.guide.tuning import tuned_many
from tokcast.models.request import Request

MODELS = [
    *("llama-3.1-8b", "qwen3-14b", "gpt-oss-20b", "qwen3.6-27b", "qwen3.6-35b-a3b", "gemma-3-27b"),
    *("llama-3.3-70b", "gpt-oss-120b", "qwen3-235b-a22b"),
]
CHOICES = {
    "context": [32768, 65536],
    "prompt_tokens": [4000, 16000],
    "min_decode_tps": [10, 25, 60],
    "whole_system": [True],
    "pc_price": [700],
    "segment": ["all"],
    "vendor": ["AMD,Intel", "Apple"],
    "condition": ["new"],
}


@pytest.fixture
def ask(predictor):
    def answer(model, **fields):
        question = RecommendRequest.parse({"model": model, "limit": 1000, "other_limit": 0} | fields)
        return recommend(predictor, shipped_prices(), question)

    return answer


def is_proven(option):
    price = option.price
    return option.prediction.evidence.level != "extrapolated" and price.in_stock and not price.doubt


def pace(option, measure):
    wait, speed = option.turn_s, option.prediction.decode_tps
    return (1 / wait.high, 1 / wait.value) if measure == "turn" else (speed.low, speed.value)


@pytest.mark.parametrize("seed", range(18))
def test_a_larger_budget_never_buys_worse_and_nothing_unproven_wins(ask, predictor, seed):
    rng = random.Random(seed)
    fields = {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.22}
    budgets = [round(rng.uniform(low, high)) for low, high in pairwise((300, 900, 2200, 4000, 8000, 25000))]
    answers = [ask(MODELS[seed % len(MODELS)], budget=budget, **fields) for budget in budgets]
    seen = {}
    for budget, answer in zip(budgets, answers, strict=True):
        assert answer.headline.endswith(".")
        assert all(option.reservations for option in answer.options if not is_proven(option))
        if any(not option.reservations for option in answer.options):
            assert answer.picks[0].reasons[0] == "best"
            assert not any(pick.option.reservations for pick in answer.picks)
        elif answer.options:
            assert "nothing is a sound buy" in answer.headline and len(answer.picks) <= 1
        for pick in answer.picks:
            option = pick.option
            assert option.price.in_stock and option.price.amount <= budget and option.engine in pick.why
            assert predictor.predict(option.request) == option.prediction
        for option in answer.options:
            assert seen.setdefault(option.name, option.prediction) == option.prediction

    has_lead = [
        bool(answer.picks) for answer in answers if not answer.picks or not answer.picks[0].option.tags
    ]
    assert has_lead == sorted(has_lead)
    leads = [pace(answer.picks[0].option, answer.measure) for answer in answers if answer.picks]
    for (low, median), (next_low, next_median) in pairwise(leads):
        assert next_low >= low and next_median >= median


@pytest.mark.parametrize(
    ("budget", "name"),
    [
        (500, "RTX 3060 12GB"),
        (1000, "2x RTX 3060 12GB"),
        (2500, "RTX 3090"),
        (5000, "RTX 3090"),
        (None, "RTX 3090"),
    ],
)
def test_an_unmeasured_arc_never_leads(ask, budget, name):
    answer = ask("qwen3.6-35b-a3b", context=65536, min_decode_tps=20, budget=budget)
    best, arc = answer.picks[0], answer.options[0]
    assert best.option.name == name and name in answer.headline and not best.option.marginal
    assert "llama.cpp on CUDA" in best.why and best.why.endswith(best.defence) and "The catch" in best.defence
    assert (arc.name, arc.backend) == ("Arc A770 16GB", "SYCL") and "Not measured" in arc.tags


@pytest.mark.parametrize(("budget", "guesses"), [(350, []), (400, ["RX 6700 XT"])])
def test_a_budget_that_reaches_nothing_sound_hears_what_does(ask, budget, guesses):
    """A guess may lack a measurement, but not a price to trust, as the Arc does."""
    answer = ask("qwen3.6-35b-a3b", context=65536, min_decode_tps=20, budget=budget)
    assert answer.options and answer.reason is None
    assert [(pick.title, pick.option.name) for pick in answer.picks] == [
        ("The best guess", n) for n in guesses
    ]
    assert "nothing is a sound buy" in answer.headline and "RTX 3060 12GB at $445" in answer.headline


def test_an_only_option_that_is_unmeasured_is_the_guess(ask):
    answer = ask("glm-5.3-flash", context=32768, budget=10000)
    assert [pick.option for pick in answer.picks] == answer.options and "At $9,499, it may" in answer.headline


def test_no_guess_is_given_that_a_larger_budget_would_take_away(ask):
    fields = {"context": 65536, "min_decode_tps": 20}
    has_pick = [bool(ask("nanbeige4.2-3b", budget=budget, **fields).picks) for budget in (400, 750, 2000)]
    assert has_pick == sorted(has_pick) and has_pick[-1]


def test_twice_the_cards_price_has_to_buy_something(ask):
    """Beside 64 GB of RAM and a PC, an RTX 5070 is little dearer, and it is hardly faster."""
    best = ask("gpt-oss-120b", budget=1000).picks[0]
    assert best.option.name == "RTX 3060 12GB" and "as good a buy" not in best.defence


def test_a_surer_rival_with_a_lower_median_is_named(ask):
    answer = ask("llama-3.1-8b", budget=450)
    assert "RTX 3060 12GB at $445 is as good a buy" in answer.picks[0].defence
    assert answer.picks[1].title.endswith("fastest at the slow end of its range")


def test_a_faster_card_that_is_passed_over_hears_its_drawback(ask):
    defence = ask("gpt-oss-20b").picks[0].defence
    assert "The RTX 5070 at $900 would give" in defence and "but it has room for a context of only" in defence


def test_a_far_cheaper_option_that_seems_as_fast_is_explained(ask):
    defence = ask("llama-3.3-70b", engine="vllm", quant="awq", min_decode_tps=50).picks[0].defence
    assert "would be as fast, but that rests on no close measurement" in defence


def test_a_pick_for_unquantized_weights_says_so_unless_they_were_asked_for(ask):
    fields = {"engine": "vllm", "budget": 10000}
    assert "That is for BF16 weights" in ask("qwen3-32b", **fields).headline
    assert "BF16" not in ask("qwen3-32b", quant="BF16", **fields).headline


def test_where_nothing_is_sound_at_any_price_the_pick_is_called_a_guess(ask):
    answer = ask("qwen3.6-35b-a3b", context=65536, devices="A770 16GB, RX 6700 XT")
    (pick,) = answer.picks
    assert pick.title == "The best guess" and pick.option.reservations[0][1:] in pick.why


def test_a_guess_rests_on_a_measurement_once_the_budget_reaches_one(ask):
    fields = {"pc_price": 700, "vendor": "AMD", "device_count": 3}
    small, large = (ask("gemma-2-9b", budget=budget, **fields) for budget in (3600, 12000))
    assert large.picks[0].option.tags == ["Immature software"]
    assert all(pace(each.option, "decode") <= pace(large.picks[0].option, "decode") for each in small.picks)


def test_four_arcs_win_nothing_and_a_slow_pick_is_called_slow(ask):
    answer = ask("llama-3.3-70b", budget=2500)
    arcs, best = answer.options[0], answer.picks[0].option
    assert arcs.name == "4x Arc A770 16GB" and "Immature software" in arcs.tags
    assert all(pick.option.price.what == "machine" for pick in answer.picks)
    assert best.prediction.decode_tps.value < 8 and "It writes at under 8 tok/s" in answer.headline
    assert answer.picks[0].title.startswith("The best on offer")


@pytest.mark.parametrize("budget", [5000, 10000, None])
def test_a_70b_gets_two_3090s_and_hears_what_they_need(ask, budget):
    best = ask("llama-3.3-70b", budget=budget).picks[0]
    assert (best.option.name, best.option.tuned) == ("2x RTX 3090", ["a tensor split"])
    assert "(19 tok/s without)" in best.why and "power supply" in best.defence


def test_a_machine_that_is_out_of_stock_is_listed_and_does_not_lead(ask):
    answer = ask("qwen3.6-27b", budget=2500, context=65536, pc_price=700)
    assert any("Out of stock" in option.tags for option in answer.options)
    assert answer.picks and all(pick.option.price.in_stock for pick in answer.picks)


def test_a_doubtful_price_wins_nothing_until_the_buyer_gives_it(ask):
    doubted = ask("qwen3-8b", budget=500)
    (card,) = (option for option in doubted.options if option.name == "RTX 4070")
    assert card.tags == ["Doubtful price"] and card not in [pick.option for pick in doubted.picks]
    own = ask("qwen3-8b", budget=500, prices="RTX 4070=485 used")
    assert [pick.option.name for pick in own.picks if "fastest" in pick.reasons] == ["RTX 4070"]


def test_a_mac_on_sale_at_its_launch_price_is_ranked(ask):
    best = ask("llama-3.3-70b", budget=3500).picks[0].option
    assert (best.name, best.price.kind, best.backend) == ("M5 Max 40-core 64 GB", "launch", "Metal")


def test_four_cards_do_not_lead_on_a_price_that_leaves_out_their_workstation(ask):
    answer = ask("llama-3.3-70b", budget=3300)
    best = answer.picks[0]
    assert "4x RTX 5060 Ti 16GB" in [option.name for option in answer.options if not option.reservations]
    assert best.option.price.count == 1 and best.option.prediction.decode_tps.value > 8
    assert "workstation" in best.defence


def test_a_card_is_weighed_with_its_pc(ask):
    """The card is the cheaper only until its PC is counted, which a buyer who has one can waive."""
    fields = {"devices": "RTX 3060 12GB, M6 16GB", "budget": 1000}
    picks = {reason: pick.option for pick in ask("qwen3-8b", **fields).picks for reason in pick.reasons}
    assert picks["cheapest"].price.amount == 445 < 899 < picks["cheapest"].system.amount
    assert picks["cheapest_system"].vendor == "Apple" and picks["cheapest_system"].running.load_w
    assert [option.vendor for option in ask("qwen3-8b", whole_system=True, **fields).options] == ["Apple"]
    assert [pick.option.vendor for pick in ask("qwen3-8b", pc_price=0, **fields).picks] == ["NVIDIA"]


def test_a_smaller_cache_makes_a_card_qualify_unless_the_cache_is_stated(ask):
    fields = {"context": 131072, "devices": "3090", "device_count": 1, "min_decode_tps": 20}
    (option,) = ask("qwen3.6-27b", **fields).options
    assert (option.request["kv_type"], option.tuned) == ("q8_0", ["an 8-bit KV cache"])
    assert option.prediction.fit.verdict != "offload" and 24 < option.prediction.decode_tps.value < 31
    assert ask("qwen3.6-27b", kv_type="f16", **fields).options == []


def test_a_long_prompt_is_tuned_for_and_judged_by_the_turn(ask):
    fields = {"prompt_tokens": 16000, "devices": "3090", "device_count": 1, "ram_gb": 64}
    answer = ask("gpt-oss-120b", min_prefill_tps=800, **fields)
    (option,) = answer.options
    assert option.request["ubatch"] == 4096 and option.prediction.prefill_tps.value > 1000
    assert answer.measure == "turn" and "a whole reply in" in answer.headline
    prompt_s, output_s = option.prediction.ttft_ms.value / 1e3, 128 / option.prediction.decode_tps.value
    assert option.turn_s.value == pytest.approx(prompt_s + output_s, rel=1e-3)
    assert ask("gpt-oss-120b", ubatch=512, **fields).options[0].prediction.prefill_tps.value < 300


def test_tuning_gives_way_to_a_floor(ask):
    """A longer step moves experts off the card, which costs decode."""
    fields = {"prompt_tokens": 16000, "devices": "2x 3090"}
    (tuned,) = ask("gpt-oss-120b", **fields).options
    floor = 1.05 * tuned.prediction.decode_tps.value
    (held,) = ask("gpt-oss-120b", min_decode_tps=floor, **fields).options
    assert held.prediction.resolved.ubatch < tuned.prediction.resolved.ubatch


def test_a_long_prompt_can_change_the_pick(ask):
    fields = {"devices": "M5 Max 128GB, GB10 128GB", "budget": 7000}
    assert ask("llama-3.3-70b", **fields).picks[0].option.vendor == "Apple"
    assert ask("llama-3.3-70b", prompt_tokens=30000, **fields).picks[0].option.vendor == "NVIDIA"


def test_another_engine_is_chosen_only_where_it_was_left_open(ask):
    mac = {"devices": "M5 Pro 16-core 64GB"}
    (option,) = ask("llama-3.3-70b", **mac).options
    assert (option.engine, option.tuned) == ("MLX", ["MLX with MLX-4bit weights"])
    for stated in ({"quant": "Q4_K_M"}, {"engine": "llama.cpp"}, {"flash_attention": True}):
        assert ask("llama-3.3-70b", **mac, **stated).options[0].engine == "llama.cpp"
    assert ask("Llama-3.3-70B-Instruct-Q4_K_M.gguf", **mac).options[0].engine == "llama.cpp"
    assert ask("qwen3-32b", batch=16, devices="4090").picks[0].option.engine == "vLLM"


def test_no_purchase_rests_on_speculation_or_a_loss_of_quality(predictor):
    devices = ("RTX 3090", "RTX 5070 Ti", "2x RTX 3060 12GB", "M4 Max 36GB")
    requests = [Request(model="qwen3.6-27b", quant="Q4_K_M", context=98304, device=each) for each in devices]
    found = [each.forecast.resolved for each in tuned_many(predictor, requests)]
    assert {(each.speculative, each.quant) for each in found} == {(False, "Q4_K_M")}
    assert {each.kv_type for each in found} == {"f16", "q8_0"}


def test_a_card_with_hardly_any_room_for_context_does_not_lead(ask):
    best = ask("qwen3.8-27b", budget=5000, whole_system=True).picks[0].option
    assert best.prediction.fit.max_context >= 16384


def test_a_context_past_the_trained_one_is_warned_of_in_the_headline(ask):
    answer = ask("gemma-2-27b", context=65536)
    assert answer.picks and answer.headline.startswith(answer.caveat) and "8,192" in answer.caveat
    assert ask("gemma-2-27b", context=8192).caveat is None
