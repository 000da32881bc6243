import random

import orjson
import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide.prices import Price, best_price, shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.screen import Screen
from tokcast.models.guide.search import Search
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.request import Request

MOE = {"model": "qwen3.6-35b-a3b", "context": 32768}
CHOICES = {
    "context": [2048, 16384, 65536],
    "budget": [400, 900, 2500, 12000],
    "min_decode_tps": [5, 20, 45, 120],
    "min_prefill_tps": [300, 2000],
    "sort": ["speed", "value", "turn", "prefill"],
    "segment": ["all", "all", "datacenter"],
    "vendor": ["NVIDIA", "amd,intel"],
    "max_power_w": [200, 600],
    "condition": ["new", "used"],
    "batch": [4],
    "ram": ["32GB DDR4-3200", "256GB DDR5-5600 8ch"],
    "pc_price": [600],
    "ram_price_per_gb": [9.5],
    "kv_type": ["q8_0"],
    "prompt_tokens": [1800],
}
FORMATS = [
    {},
    {},
    {"quant": "Q8_0"},
    {"engine": "vllm", "quant": "AWQ"},
    {"quant": "MLX-4bit"},
    {"split": "row"},
]
MODELS = ["llama-3.2-1b", "qwen3-8b", "gemma-3-27b", "qwen3.6-35b-a3b", "llama-3.3-70b", "gpt-oss-120b"]

SORTS = {
    "price": lambda option: option.price.amount,
    "speed": lambda option: -option.prediction.decode_tps.low,
    "value": lambda option: (
        -option.prediction.decode_tps.low / option.system.amount / (1.5 if option.system.missing else 1)
    ),
    "turn": lambda option: option.turn_s.high,
    "prefill": lambda option: -option.prediction.prefill_tps.low,
}


def drawn(seed):
    rng = random.Random(seed)
    fields = {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.25}
    return {"model": MODELS[seed % len(MODELS)], "limit": 1000, **rng.choice(FORMATS), **fields}


@pytest.fixture
def ask(predictor):
    def answer(book=None, **fields):
        return recommend(predictor, book or shipped_prices(), RecommendRequest.parse(fields))

    return answer


def everything(answer):
    others = [item.option for item in answer.picks + answer.misses]
    return answer.options + answer.launch_priced + answer.unpriced + others


@pytest.mark.parametrize("seed", range(30))
def test_options_keep_to_the_constraints_and_match_predict(ask, predictor, seed):
    fields = drawn(seed)
    answer = ask(**fields)
    for option in everything(answer):
        assert predictor.predict(orjson.loads(orjson.dumps(option.request))) == option.prediction
    assert not (answer.options and answer.misses)
    assert all(option.price.on_sale for option in answer.options)
    assert not any(option.price.on_sale for option in answer.launch_priced)
    assert all(option.price is None and option.tps_per_1000 is None for option in answer.unpriced)

    for option in answer.options + answer.launch_priced + answer.unpriced:
        prediction, price = option.prediction, option.price
        assert prediction.fit.max_batch >= fields.get("batch", 1)
        for floor, speed in (
            ("min_decode_tps", prediction.decode_tps),
            ("min_prefill_tps", prediction.prefill_tps),
        ):
            assert speed.value >= fields.get(floor, 0)
            assert (floor in option.marginal) == (speed.low < fields.get(floor, 0))
        assert "max_power_w" not in fields or option.power_w <= fields["max_power_w"]
        assert option.vendor.lower() in fields.get("vendor", option.vendor).lower()
        assert fields.get("segment", "all") in ("all", option.segment)
        assert (option.host_ram_gb is not None) == (prediction.fit.verdict == "offload")
        assert not option.host_ram_gb or option.host_ram_gb > prediction.fit.host_gib
        if price:
            assert 0 < price.amount <= fields.get("budget", price.amount)
            assert price.condition == fields.get("condition", price.condition)
            total = price.unit_amount * prediction.resolved.device_count
            total += fields.get("pc_price", 0) * (price.what == "card")
            total += fields.get("ram_price_per_gb", 0) * (option.host_ram_gb or 0)
            assert price.amount == pytest.approx(total)
            left_out = " ".join(option.not_included)
            assert ("RAM" in left_out) == bool(option.host_ram_gb and "ram_price_per_gb" not in fields)
            assert left_out.startswith(("a ", "the ")) == (price.what == "card" and "pc_price" not in fields)

    points = [(option.price.amount, option.prediction.decode_tps.value) for option in answer.options]
    assert answer.options == sorted(answer.options, key=SORTS[fields.get("sort", "price")])
    for option, (amount, tps) in zip(answer.options, points, strict=True):
        beaten = any(a <= amount and t >= tps and (a, t) != (amount, tps) for a, t in points)
        assert option.unbeaten != beaten


@pytest.mark.parametrize("seed", range(100, 118))
def test_pruning_changes_no_answer(ask, monkeypatch, seed):
    pruned = ask(**drawn(seed))
    monkeypatch.setattr(Screen, "_may_qualify", lambda *_: True)
    monkeypatch.setattr(Search, "_certain_steps", lambda _, offers: offers[:1])
    assert ask(**drawn(seed)) == pruned


@pytest.mark.parametrize(
    ("model", "floor"), [("qwen3-8b", 60), ("qwen3.6-35b-a3b", 50), ("llama-3.3-70b", 8)]
)
def test_every_priced_device_that_holds_the_model_is_found(ask, predictor, model, floor):
    book, cheapest = shipped_prices(), {}
    for device_id, memory_gb in {(p.device, p.memory_gb) for p in book.prices if p.kind == "street"}:
        device = predictor.catalogue.devices[device_id]
        price = best_price(book.quotes(device, memory_gb, "USD"))
        for count in (1, 2, 4) if device.kind == "discrete" and memory_gb >= 16 else (1,):
            size = {"device": device_id, "device_count": count, "device_memory_gb": memory_gb}
            answer = predictor.predict(Request(model=model, **size))
            if answer.fit.verdict in ("fits", "tight"):
                if answer.decode_tps.value >= floor:
                    cheapest[device_id] = min(cheapest.get(device_id, 1e9), price.amount * count)
                break
    options = ask(model=model, min_decode_tps=floor, segment="all", twins=True, limit=1000).options
    found = {(option.request["device"], option.price.amount) for option in options}
    assert len(cheapest) > 5 and set(cheapest.items()) <= found


def test_a_whole_catalogue_takes_few_predictions(ask, predictor, monkeypatch):
    batches, forecast_many = [], predictor.forecast_many
    monkeypatch.setattr(
        predictor, "forecast_many", lambda rows: batches.append(len(rows)) or forecast_many(rows)
    )
    assert ask(**MOE, segment="all").total > 30
    assert len(batches) <= 9 and sum(batches) <= 160


def test_the_default_view_is_what_a_person_buys(ask):
    answer = ask(**MOE, limit=1000, other_limit=100)
    assert {option.segment for option in everything(answer)} == {"consumer", "workstation"}
    assert not [option for option in everything(answer) if "modified" in option.name]
    assert {option.price.count for option in answer.options} == {1, 2}
    assert {option.price.what for option in answer.options} == {"card", "machine"}
    assert any(option.host_ram_gb for option in answer.options)
    assert "p100-pcie-16gb" in [option.request["device"] for option in ask(**MOE, segment="all").options]


def test_twins_are_named_and_never_on_the_frontier(ask):
    folded, full = ask(**MOE, limit=1000), ask(**MOE, limit=1000, twins=True)
    hidden = {name for option in folded.options for name in option.twins}
    assert hidden and hidden <= {option.name for option in full.options if not option.unbeaten}
    sizes = {option.request.get("device_memory_gb") for option in full.options if "395" in option.name}
    assert sizes == {64, 128}


def test_picks_come_from_all_options_and_not_only_those_listed(ask):
    few, every = ask(**MOE, min_decode_tps=40, limit=1), ask(**MOE, min_decode_tps=40, limit=1000)
    picks = {reason: pick.option for pick in few.picks for reason in pick.reasons}
    assert (len(few.options), few.total) == (1, len(every.options))
    sound = [option for option in every.options if not option.reservations]
    assert few.picks == every.picks and picks["cheapest"] == sound[0] != every.options[0]
    assert picks["safe"] == next(option for option in sound if not option.marginal)
    assert picks["fastest"] == min(sound, key=SORTS["speed"])
    assert picks["value"] == min(sound, key=SORTS["value"])


@pytest.mark.parametrize(
    ("fields", "relaxed"),
    [
        ({**MOE, "budget": 100}, "budget"),
        ({**MOE, "min_decode_tps": 5000}, "min_decode_tps"),
        ({**MOE, "max_power_w": 20}, "max_power_w"),
        ({**MOE, "budget": 500, "offload": False}, "offload"),
        ({**MOE, "budget": 500, "vendor": "Apple"}, "vendor"),
        ({"model": "llama-3.3-70b", "budget": 500}, "segment"),
        ({"model": "qwen3-235b-a22b", "budget": 900}, "ram_gb"),
        ({"model": "qwen3-14b", "quant": "BF16", "budget": 400}, "quant"),
        ({"model": "qwen3-8b", "context": 131072, "kv_type": "f16", "budget": 400}, "context"),
        ({**MOE, "budget": 1, "min_decode_tps": 5000}, "budget"),
    ],
)
def test_doing_what_a_miss_says_makes_it_an_option(ask, fields, relaxed):
    answer = ask(**fields)
    assert answer.options == [] and relaxed in [r.field for miss in answer.misses for r in miss.relax]
    for miss in answer.misses:
        changes = {relax.field: relax.value for relax in miss.relax}
        again = ask(**fields | changes, limit=1000, twins=True)
        assert miss.option.name in [option.name for option in again.options]


def test_a_model_that_nothing_runs_says_so(ask):
    answer = ask(params_b=15000)
    assert everything(answer) == [] and "GiB of memory" in answer.reason


def test_currencies_are_never_mixed(ask):
    answer = ask(**MOE, currency="eur")
    assert answer.options == answer.launch_priced == [] and answer.unpriced
    assert "none is converted" in answer.reason

    answer = ask(**MOE, currency="EUR", prices="3090=700; 4090=1500 GBP", budget=1000)
    assert [(o.name, o.price.amount, o.price.currency) for o in answer.options] == [("RTX 3090", 700, "EUR")]
    assert any("GBP are not used" in note for note in answer.assumptions)


def test_own_prices_override_and_bring_any_device_in(ask):
    own = [Price("p40", 24, 150, date="2026-12", url="https://shop.example/p40"), Price("rtx-3090", 24, 800)]
    book = shipped_prices().extended(own)
    prices = {
        o.name: o.price for o in ask(book, **MOE, budget=900, prices="3090=850 used", limit=100).options
    }
    assert (prices["Tesla P40"].url, prices["Tesla P40"].origin) == ("https://shop.example/p40", "operator")
    assert (prices["RTX 3090"].amount, prices["RTX 3090"].label) == (850, "used card, street price, undated")


def test_named_devices_are_each_listed_by_their_kind_of_price(ask):
    answer = ask(**MOE, devices="2x 3090, 3090, RTX 4070 Super, Strix Halo 96GB")
    assert [option.name for option in answer.options] == ["RTX 3090", "2x RTX 3090"]
    assert [option.name for option in answer.launch_priced] == ["RTX 4070 SUPER"]
    assert [option.name for option in answer.unpriced] == ["Ryzen AI Max+ 395 96 GB"]


def test_the_buyers_ram_describes_a_pc_and_not_a_mac(ask):
    for option in ask(**MOE, ram="32GB DDR4", limit=1000).options:
        assert ("ram" in option.request) == (option.price.what == "card")


def test_an_engine_is_offered_only_devices_that_it_supports(ask):
    assert {o.vendor for o in everything(ask(model="qwen3-8b", quant="MLX-4bit"))} == {"Apple"}
    served = everything(ask(model="qwen3-8b", engine="vllm", segment="all", limit=1000))
    assert not [o for o in served if o.vendor == "Apple" or o.request["device"] in ("p40", "m40-24gb")]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"model": "no such model"}, "model"),
        ({**MOE, "device": "3090"}, "device"),
        ({**MOE, "devices": "RTX 9999"}, "devices"),
        ({**MOE, "devices": "3090 + 4090"}, "devices"),
        ({**MOE, "vendor": "nvida"}, "vendor"),
        ({**MOE, "segment": "gaming"}, "segment"),
        ({**MOE, "currency": "$"}, "currency"),
        ({**MOE, "budget": -1}, "budget"),
        ({**MOE, "prompt_tokens": 0, "min_prefill_tps": 5}, "min_prefill_tps"),
    ],
)
def test_bad_input_names_its_field(ask, fields, field):
    with pytest.raises(InputError) as raised:
        ask(**fields)
    assert raised.value.problems[0].field == field
