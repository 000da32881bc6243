import csv
import random
from dataclasses import replace

import pytest

from tokcast.models.catalogue import DATA_DIR
from tokcast.models.errors import InputError
from tokcast.models.guide import runnable as module
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import RunnableRequest
from tokcast.models.predictor import Predictor

LADDER = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q3_K_M"]


@pytest.fixture
def ask(predictor):
    return lambda **fields: runnable(predictor, RunnableRequest.parse(fields))


@pytest.mark.parametrize(
    "fields",
    [
        {"device": "RTX 3090", "min_decode_tps": 35, "context": 16384},
        {"device": "RTX 4060", "offload": False, "min_decode_tps": 0, "context": 4096},
        {"device": "M4 Pro 48GB", "min_prefill_tps": 300, "min_decode_tps": 5, "context": 4096},
    ],
)
def test_a_stated_floor_and_context_get_the_most_bits_that_meet_them(ask, predictor, fields):
    options = ask(**fields, q="qwen3").options
    assert len(options) > 5

    def suits(answer):
        fast = answer.decode_tps and answer.decode_tps.value >= fields.get("min_decode_tps", 0)
        return fast and answer.prefill_tps.value >= fields.get("min_prefill_tps", 0)

    for option in options:
        assert predictor.predict(option.request) == option.prediction and suits(option.prediction)
        better = LADDER[: LADDER.index(option.request["quant"])]
        for answer in (predictor.predict(option.request | {"quant": quant}) for quant in better):
            assert not (answer.fit.verdict in ("fits", "tight") and suits(answer))


@pytest.mark.parametrize(
    "fields",
    [
        {"device": "RTX 3060 12GB + RTX 3090", "ram_gb": 32},
        {"device": "2x 4090", "engine": "vllm"},
        {"device": "M4 Max 64GB", "usable_memory_gb": 58, "engine": "mlx"},
        {"device": "Ryzen 9 7950X"},
        {"device": "RTX 4070", "min_decode_tps": 70},
    ],
)
def test_pruning_changes_no_answer(ask, monkeypatch, fields):
    pruned = ask(**fields, q="qwen3")
    monkeypatch.setattr(module._Machine, "_may_fit", lambda *_: True)
    monkeypatch.setattr(module._Machine, "_may_be_fast_enough", lambda *_: True)
    monkeypatch.setattr(module, "cannot_beat", lambda *_: False)
    assert pruned.options and ask(**fields, q="qwen3") == pruned


def test_a_machine_of_unstated_size_is_one_machine(ask):
    answer = ask(device="m4-max-40c", sort="size")
    assert {option.prediction.resolved.device_memory_gb for option in answer.options} == {48}
    assert any("48 is assumed" in note for note in answer.assumptions)
    sizes = [option.prediction.resolved.params_b for option in answer.options]
    assert sizes == sorted(sizes, reverse=True)


def test_offload_keeps_to_the_ram(ask):
    def models(**fields):
        return {o.request["model"]: o for o in ask(device="RTX 3090", q="gpt-oss", **fields).options}

    assert models(ram="64GB DDR5")["gpt-oss-120b"].host_ram_gb in (48, 64)
    assert set(models(ram="16GB DDR5")) == set(models(offload=False)) == {"gpt-oss-20b"}


def test_limit_sort_and_a_stated_quant(ask):
    answer = ask(device="RTX 3090", quant="Q4_0", sort="speed", limit=5)
    speeds = [option.prediction.decode_tps.value for option in answer.options]
    assert len(speeds) == 5 < answer.total and speeds == sorted(speeds, reverse=True)
    assert {option.prediction.resolved.quant for option in answer.options} == {"Q4_0"}


def test_a_model_is_not_offered_past_its_trained_context(ask, predictor):
    for option in ask(device="RTX 5090", context=65536, q="llama").options:
        assert predictor.catalogue.models[option.request["model"]].max_context >= 65536


@pytest.mark.parametrize(
    "fields",
    [{}, {"device": "RTX 9999"}, {"device": "3090", "model": "qwen3-8b"}, {"device": "3090", "use": "poems"}],
)
def test_bad_input(ask, fields):
    with pytest.raises(InputError, match=r"^(device|model|use): "):
        ask(**fields)


MACHINES = [
    *("RTX 4060", "RTX 3060 12GB", "RTX 5060 Ti 16GB", "RTX 3090", "RTX 5090", "2x RTX 3090"),
    *("M4 16GB", "M4 Pro 48GB", "Strix Halo 128GB", "M2 Ultra 192GB", "Core i7-1360P, 32GB DDR5"),
]
USES = ["chat", "code", "reasoning", "vision"]


def by_model(answer):
    return {option.request["model"]: option for option in answer.options}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("device", MACHINES)
def test_the_first_three_are_current_and_usable(ask, predictor, device, use):
    with (DATA_DIR / "model_releases.csv").open() as file:
        released = {row["model"]: row["released"] for row in csv.DictReader(file)}
    answer = ask(device=device, use=use, limit=3)
    assert len({option.family for option in answer.options}) == 3
    assert answer.options[0].quality and answer.options[0].name in answer.summary
    for option in answer.options:
        model = option.request["model"]
        assert option.lead and option.why and "reap" not in model and released[model] >= "2025-08"
        assert option.prediction.decode_tps.value >= answer.usable_decode_tps >= 8
        assert (option.host_ram_gb or 0) <= 16
        assert predictor.predict(option.request) == option.prediction


def test_an_rtx_3090_leads_with_the_best_that_it_runs_well(ask):
    answer = ask(device="RTX 3090")
    models, options = list(by_model(answer)), by_model(answer)
    assert models[:3] == ["qwen3.8-27b", "gemma-4-31b", "muse-glimmer-30b"]
    assert "qwen3.6-27b" in models[:6] and options["qwen3.6-27b"].why == "Qwen3.8-27B supersedes it."
    for buried in ("minimax-m2-reap-172b", "mixtral-8x22b", "dots.llm1"):
        assert models.index(buried) > 40 and not options[buried].lead
    assert "under the 8 tok/s" in options["mixtral-8x22b"].why
    assert any("taken to be 8 tok/s" in note for note in answer.assumptions)
    assert "LiveBench (CC-BY-SA-4.0" in answer.credits[0]


def test_the_order_holds_together_on_any_machine(ask):
    dice = random.Random(14)
    for _ in range(6):
        fields = {"device": dice.choice(MACHINES), "use": dice.choice(USES)}
        fields |= dice.choice([{}, {"context": 32768}, {"min_decode_tps": 25}, {"batch": 4}])
        answer = ask(**fields)
        leads = [option for option in answer.options if option.lead]
        assert leads == answer.options[: len(leads)] and 1 <= len(leads) <= 5
        assert len({option.family for option in leads}) == len(leads)
        scores = [option.quality.score for option in leads if option.quality]
        assert scores == sorted(scores, reverse=True)
        assert all(option.why.endswith(".") and option.name for option in answer.options)
        assert by_model(ask(**fields, sort="size")) == by_model(answer)


def test_a_quant_gives_up_bits_for_speed_and_for_room(ask):
    def quant(device, model, **fields):
        return by_model(ask(device=device, q=model, **fields))[model].request["quant"]

    assert quant("RTX 5090", "qwen3.8-27b") == "Q8_0"
    assert quant("Strix Halo 128GB", "qwen3.8-27b") in ("Q4_K_M", "IQ4_XS")
    assert quant("Strix Halo 128GB", "qwen3.8-27b", min_decode_tps=3) == "Q8_0"
    assert quant("RTX 3090", "gemma-4-31b", context=4096) == "Q5_K_M"
    assert quant("RTX 3090", "gemma-4-31b", use="code") == "Q4_K_M"


def test_a_lead_counts_only_on_ram_that_was_stated(ask):
    assumed, stated = (ask(device="RTX 3090", q="gpt-oss", **more) for more in ({}, {"ram_gb": 64}))
    assert [option.request["model"] for option in assumed.options if option.lead] == ["gpt-oss-20b"]
    assert "GB of RAM, gpt-oss-120b" in assumed.summary and "`ram`" in assumed.warnings[0]
    assert [option.request["model"] for option in stated.options if option.lead] == ["gpt-oss-120b"]
    laptop = ask(device="Core i7-1360P", limit=3)
    assert all(option.prediction.fit.required_gib <= 12 for option in laptop.options)
    assert "64 GB" not in laptop.summary


@pytest.mark.parametrize(
    ("device", "said"),
    [
        ("RTX 4060", "The best that needs no host RAM is Qwen3.5-9B"),
        ("M4 Pro 48GB", "For speed, Qwen3.6-35B-A3B"),
        ("M4 32GB", "Qwen3.8-27B (scoring 94) is better, but runs at only"),
    ],
)
def test_the_summary_names_what_one_of_each_family_hides(ask, device, said):
    assert said in ask(device=device, limit=1).summary


def test_vision_keeps_to_models_that_see_and_counts_the_projector(ask):
    options = by_model(ask(device="RTX 5090", use="vision"))
    assert "gemma-4-31b" in options and not {"gpt-oss-20b", "qwen3-32b"} & set(options)
    for option in options.values():
        assert option.request["vision"] and option.prediction.resolved.vision
        assert option.quality is None or option.quality.basis == "estimate"


def test_a_new_model_without_a_score_follows_the_leads(ask):
    answer = ask(device="Strix Halo 128GB", limit=6)
    new = next(option for option in answer.options if not option.lead)
    assert (new.request["model"], new.quality, new.new) == ("qwen3.8-flash-next", None, True)
    assert new.name in answer.summary


def test_an_operators_model_is_unscored_and_near_the_top(predictor):
    models = predictor.catalogue.models
    added = [
        replace(models["qwen3-0.6b"], id="acme-1b", hf_id="acme/Acme-1B"),
        replace(models["qwen3-8b"], id="acme-embed-8b", hf_id=""),
        replace(models["qwen3.6-27b"], hf_id="acme/Another-27B"),  # no longer the model that was scored
    ]
    own = Predictor(predictor.artifact, predictor.catalogue.extended(models=added))
    options = by_model(runnable(own, RunnableRequest.parse({"device": "RTX 3090"})))
    assert list(options)[3:5] == ["qwen3.6-27b", "acme-1b"] and list(options).index("acme-embed-8b") > 200
    assert all(options[shape.id].quality is None and not options[shape.id].lead for shape in added)


def test_models_that_are_not_current_never_lead(ask):
    for q in ("reap", "llama 3", "starcoder"):
        answer = ask(device="RTX 3090", q=q)
        assert answer.options and not any(option.lead for option in answer.options)
        first = next(option for option in answer.options if option.name in answer.summary)
        assert answer.summary.endswith(first.why)


def test_a_superseded_model_that_is_asked_for_gets_its_speed(ask):
    summary = ask(device="RTX 3090", q="qwen3.6-27b").summary
    assert "the best of these" in summary and "runs at about" in summary and "supersedes it" in summary


@pytest.mark.parametrize(
    ("device", "ram_gb"), [("Raspberry Pi 5", 8), ("Intel N100", 16), ("Ryzen 7 5800X", 64)]
)
def test_a_guess_at_a_processors_ram_suits_it_and_is_no_part_of_its_name(ask, device, ram_gb):
    answer = ask(device=device, limit=1)
    assert answer.device_name == device and answer.options[0].request["ram_gb"] == ram_gb
    assert [f"{ram_gb} GB" in warning for warning in answer.warnings] == [True]


def test_unstated_ram_is_a_warning_only_where_it_bears_on_the_leads(ask):
    large, small = (ask(device=device, limit=1) for device in ("RTX 3090", "RTX 4060"))
    assert large.warnings == [] and small.warnings[0] in large.assumptions


def test_an_older_model_that_scores_higher_is_owned_up_to(ask):
    summary = ask(device="Raspberry Pi 5", limit=1).summary
    assert "the best current model" in summary and "The older Qwen3-1.7B" in summary


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"q": "zzz"}, 'The catalogue has no model that matches "zzz".'),
        ({"q": "gpt-oss", "use": "vision"}, 'No model that matches "gpt-oss" is known to take images.'),
        ({"q": "gpt-oss", "context": 500_000}, "was trained for a context of 500,000 tokens."),
        ({"q": "kimi-k2.6"}, 'No model that matches "kimi-k2.6" fits the RTX 3090.'),
        ({"min_decode_tps": 9000}, "No model fits the RTX 3090 and decodes at 9,000 tok/s."),
    ],
)
def test_an_empty_answer_gives_its_cause(ask, fields, reason):
    answer = ask(device="RTX 3090", **fields)
    assert not answer.options and answer.reason.endswith(reason) and answer.summary == answer.reason
