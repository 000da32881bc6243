import random
import re
from itertools import pairwise

import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide import quality
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import MAX_BUDGETS, RecommendRequest, RunnableRequest, TiersRequest
from tokcast.models.guide.tiers import steps, tiers
from tokcast.models.guide.tiers.budgets import read_budgets
from tokcast.models.work import watcher

SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 9))]
CHOICES = {
    "use": ["chat", "code", "reasoning", "vision"],
    "whole_system": [True, True, False],
    "context": [None, None, 8192, 65_536],
    "min_decode_tps": [None, None, 5, 40],
    "prompt_tokens": [None, None, None, 6000],
    "vendor": [None, None, "NVIDIA", "Apple", "AMD"],
    "condition": [None, None, "new"],
}
MACHINE = ("device", "device_count", "device_memory_gb")


@pytest.fixture(scope="module")
def table(predictor):
    return lambda **fields: tiers(predictor, shipped_prices(), TiersRequest.parse(fields))


@pytest.fixture(scope="module")
def usual(table):
    return table()


def question(seed):
    rng = random.Random(seed)
    fields = {name: value for name, values in CHOICES.items() if (value := rng.choice(values)) is not None}
    return fields, sorted({round(10 ** rng.uniform(2.5, 4.6)) for _ in range(MAX_BUDGETS)})


def bought(answer):
    return [tier for tier in answer.tiers if tier.request]


def machine(request):
    return {name: request[name] for name in MACHINE if name in request}


def test_the_usual_table_is_one_to_print(usual):
    assert [tier.budget for tier in bought(usual)] == [1000, 2500, 5000, 10_000]
    assert usual.whole_system and usual.currency == "USD" and not usual.warnings
    assert usual.tiers[-1].quality.score > usual.tiers[0].quality.score + 3
    assert set(quality.credits()) < set(usual.credits)
    assert "The $5,000 and $10,000 tiers leave money unspent" in usual.summary
    for tier in usual.tiers:
        assert tier.price.amount == tier.system.amount <= tier.budget
        assert tier.price.what == "machine" or (tier.price.pc_amount and tier.price.estimated)
        assert tier.prediction.decode_tps.low >= 8 and tier.prediction.fit.max_context >= 16_384
        assert tier.running.cost_per_month > 0 and tier.prediction.command
        assert tier.model_name in usual.summary and f"${tier.budget:,.0f}" in tier.why
        assert tier.same_as or all(word in tier.why for word in (tier.name, tier.engine, tier.backend))


@pytest.mark.parametrize("seed", SEEDS)
def test_tiers_are_sound_and_more_money_never_buys_worse(table, predictor, seed):
    fields, budgets = question(seed)
    answer = table(budgets=budgets, **fields)
    rows = bought(answer)
    assert [tier.budget for tier in answer.tiers] == budgets
    assert rows and answer.tiers[-len(rows) :] == rows
    floor_tps = fields.get("min_decode_tps", quality.USABLE_TPS[fields["use"]])
    for tier in rows:
        assert tier.prediction == predictor.predict(tier.request)
        assert tier.price.amount <= tier.budget and tier.prediction.decode_tps.value >= floor_tps
        assert tier.prediction.evidence.level != "extrapolated" and not tier.reservations
        assert tier.price.in_stock and tier.price.on_sale and not tier.price.doubt
        resolved = tier.prediction.resolved
        assert tier.quality == quality.quality_of(resolved.model, resolved.quant, fields["use"])
        assert quality.candidate(predictor.catalogue.models[resolved.model], fields["use"]).is_current
    for lower, higher in pairwise(rows):
        assert higher.quality.score >= lower.quality.score
        assert (higher.same_as is not None) == (higher.request == lower.request)
        if higher.model_name == lower.model_name and higher.quality.score < lower.quality.score + 1:
            is_no_slower = higher.prediction.decode_tps.value >= lower.prediction.decode_tps.value
            assert is_no_slower or higher.turn_s.value <= lower.turn_s.value

    few = random.Random(seed).sample(budgets, 2)
    by_budget = {tier.budget: (tier.request, tier.price) for tier in answer.tiers}
    assert all(by_budget[t.budget] == (t.request, t.price) for t in table(budgets=few, **fields).tiers)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_other_guides_agree(table, predictor, seed):
    fields, budgets = question(seed)
    use = fields["use"]
    for tier in bought(table(budgets=budgets[::4], **fields)):
        asked = {"min_decode_tps": quality.USABLE_TPS[use]} | fields | {"budget": tier.budget}
        kept = ("model", "quant", "engine", "context", "depth", "vision", "ram_bandwidth_gbs")
        asked |= {name: tier.request[name] for name in kept if name in tier.request}
        del asked["use"]
        pick = recommend(predictor, shipped_prices(), RecommendRequest.parse(asked)).picks[0]
        assert (pick.option.name, pick.option.price) == (tier.name, tier.price)

        on_it = {name: value for name, value in fields.items() if name in RunnableRequest.model_fields}
        on_it |= machine(tier.request) | {"ram_gb": tier.host_ram_gb, "engine": tier.request.get("engine")}
        leads = runnable(predictor, RunnableRequest.parse(on_it | {"limit": 1})).options
        is_better = leads[0].name != tier.model_name and leads[0].quality.score > tier.quality.score
        assert not is_better or leads[0].name in " ".join(tier.notes)


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"use": "code", "whole_system": False}, {"min_decode_tps": 50}])
def test_pruning_loses_no_tier(table, monkeypatch, fields):
    budgets = [450, 900, 1000, 1150, 1400, 1700, 2200, 3000, 5000, 8000, 12_000, 40_000]
    pruned = [tier.request for tier in table(budgets=budgets, **fields).tiers]
    monkeypatch.setattr(steps, "outclasses", lambda *_: False)
    monkeypatch.setattr(steps, "_MOST_OFFERS", 10**9)
    monkeypatch.setattr(steps.Survey, "_may_do", lambda *_: True)
    assert [tier.request for tier in table(budgets=budgets, **fields).tiers] == pruned


def test_the_usual_table_takes_few_predictions(table, predictor, monkeypatch):
    counts, forecast_many = [], predictor.forecast_many
    monkeypatch.setattr(
        predictor, "forecast_many", lambda asked: counts.append(len(asked)) or forecast_many(asked)
    )
    table()
    assert 0 < sum(counts) < 500


def test_the_work_can_be_stopped(table):
    def stop():
        raise TimeoutError

    token = watcher.set(stop)
    try:
        with pytest.raises(TimeoutError):
            table()
    finally:
        watcher.reset(token)


def test_a_budget_that_buys_nothing_keeps_its_row_and_names_the_least(table):
    answer = table(budgets="0; 500")
    row = answer.tiers[1]
    assert (row.request, row.price, row.prediction, row.quality, row.name) == (None,) * 5
    assert f"${row.next_amount:,.0f}" in row.why and "If you have a PC" in row.why
    assert answer.summary == row.why
    short, enough = table(budgets=[row.next_amount - 0.01, row.next_amount]).tiers
    assert short.request is None and enough.price.amount == row.next_amount


def test_a_budget_that_buys_nothing_better_says_so(table):
    lower, higher = table(budgets="4000,5000", devices="RTX 3090", device_count=1).tiers
    assert (lower.same_as, higher.same_as) == (None, 4000) and higher.request == lower.request
    assert higher.why.startswith("$5,000 buys the same as $4,000")


def test_a_reader_with_a_pc_pays_for_the_card_alone(table, usual):
    answer = table(budgets="500,1000", whole_system=False)
    for tier in answer.tiers:
        assert tier.price.amount == tier.price.count * tier.price.unit_amount < tier.system.amount
        assert (tier.host_ram_gb or 0) <= 16
    assert answer.tiers[1].quality.score > usual.tiers[0].quality.score
    assert any("16 GB of RAM" in note for note in answer.assumptions)


def test_slower_ram_brings_a_better_model_within_a_small_budget(table, usual):
    tier = usual.tiers[0]
    assert tier.host_ram_gb and any("DDR4" in part.name for part in tier.system.parts)
    assert table(budgets=1000, ram="DDR5-6000").tiers[0].quality.score < tier.quality.score


def test_own_prices_set_the_currency_and_are_ranked(table):
    prices = "RTX 3090=700 €; RTX 5090=2.500 €"
    answer = table(budgets="1.200,3.000", prices=prices, pc_price=500, electricity_price="0,30")
    assert answer.currency == "EUR"
    assert [(tier.name, tier.price.amount) for tier in answer.tiers] == [
        ("RTX 3090", 1200),
        ("RTX 5090", 3000),
    ]
    assert answer.tiers[0].running.electricity_price == 0.3
    assert table(budgets="1.500 €").currency == "EUR"


@pytest.mark.slow
def test_filters_and_workloads_hold(table, predictor):
    assert all(tier.name[0] == "M" for tier in bought(table(vendor="Apple")))
    assert all(tier.power_w <= 200 for tier in bought(table(max_power_w=200)))
    assert all("Gemma" in tier.model_name for tier in bought(table(q="gemma")))
    assert {tier.prediction.resolved.quant for tier in bought(table(quant="Q8_0"))} == {"Q8_0"}
    assert all(tier.prediction.fit.projector_gib for tier in bought(table(use="vision", vendor="NVIDIA")))
    long = bought(table(context=200_000, vendor="NVIDIA"))
    assert long and all(tier.prediction.resolved.depth > 190_000 for tier in long)
    assert all(predictor.catalogue.models[tier.request["model"]].max_context >= 200_000 for tier in long)


def test_an_old_family_is_ranked_when_it_is_asked_for(table):
    answer = table(q="llama 3.1", budgets=2500)
    assert answer.tiers[0].model_name.startswith("Llama") and "No current model" in answer.warnings[0]


def test_a_named_device_with_no_price_is_not_dropped_in_silence(table):
    answer = table(devices="RTX 3090, H100", budgets="1000,90000")
    assert answer.tiers[1].name == "RTX 3090" and "H100" in answer.warnings[0]
    assert answer.summary.endswith("Nothing qualifies within $1,000.")


def test_with_nothing_sound_a_tier_is_a_marked_guess(table):
    answer = table(devices="4x Arc B580", budgets=10_000, q="qwen3.8-27b")
    assert answer.tiers[0].reservations and "best guess" in answer.warnings[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"currency": "EUR"}, "No price is in EUR"),
        ({"q": "zzzz"}, "no model that matches"),
        ({"q": "gpt-oss", "use": "vision"}, "take images"),
        ({"q": "gemma", "context": 2_000_000}, "trained for a context of 2,000,000"),
        ({"vendor": "Apple", "condition": "used"}, "a used price"),
        ({"max_power_w": 1}, "1 W or less"),
        ({"engine": "mlx", "vendor": "NVIDIA"}, "runs on Apple"),
        ({"min_decode_tps": 5000}, r"at 5,000 tok/s.*gives at most \d+ tok/s"),
    ],
)
def test_an_empty_table_gives_its_cause(table, fields, cause):
    answer = table(**fields)
    assert len(answer.tiers) == 4 and not bought(answer)
    assert re.search(cause, answer.summary) and {tier.why for tier in answer.tiers} == {answer.summary}


@pytest.mark.parametrize(
    ("text", "currency", "amounts"),
    [
        ("1000,2500,5000", "USD", [1000, 2500, 5000]),
        ("1,000", "USD", [1000]),
        ("1,000,2,500,10,000", "USD", [1000, 2500, 10_000]),
        ("500,1,000", "USD", [500, 1000]),
        ("300,500,750", "USD", [300, 500, 750]),
        ("50,100,200", "USD", [50, 100, 200]),
        ("100,000", "USD", [100_000]),
        ("1,000,000", "USD", [1_000_000]),
        ("$1,000 $2,500; 5k and 7.5k", "USD", [1000, 2500, 5000, 7500]),
        ("2500 1000 2500", "USD", [1000, 2500]),
        ("1,299.99,2,500", "USD", [1299.99, 2500]),
        ("[1000, 2500]", "USD", [1000, 2500]),
        ("1.000,2.500", "EUR", [1000, 2500]),
        ("1.299,00 €, 2 500 €, 3.000,-", "EUR", [1299, 2500, 3000]),
        ("999,99", "EUR", [999.99]),
        ("2,5k", "EUR", [2500]),
        ("1,50,000", "INR", [150_000]),
        ("150,000,300,000", "JPY", [150_000, 300_000]),
    ],
)
def test_budgets_are_read_as_people_write_them(text, currency, amounts):
    assert read_budgets([text], currency, []) == amounts


def test_any_round_budgets_survive_any_usual_writing():
    rng = random.Random(0)
    for _ in range(500):
        amounts = sorted({50 * rng.randint(2, 1900) for _ in range(rng.randint(1, 6))})
        form = rng.choice(["{}", "{:,}", "${:,}", "{:,.2f}", "{} USD"])
        text = rng.choice([",", ", ", ";", " ", "\n"]).join(map(form.format, amounts))
        assert read_budgets([text], "USD", []) == amounts, text


def test_a_doubtful_comma_is_reported():
    notes = []
    assert read_budgets(["12,500"], "USD", notes) == [12_500]
    assert "were read as $12,500" in notes[0]


@pytest.mark.parametrize(
    "budgets",
    [
        "cheap",
        "-5",
        "1000-2000",
        "1e99",
        "nan",
        ",",
        "1000,000",
        "700 €",
        [float("inf")],
        list(range(13)),
        "9" * 400,
    ],
)
def test_bad_budgets_are_refused(table, budgets):
    with pytest.raises(InputError) as caught:
        table(budgets=budgets, currency="USD")
    assert caught.value.problems[0].field.startswith("budgets")
