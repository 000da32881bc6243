import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide import runnable as module
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import RunnableRequest

LADDER = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q3_K_M"]


@pytest.fixture
def ask(predictor):
    return lambda **fields: runnable(predictor, RunnableRequest.parse(fields))


@pytest.mark.parametrize(
    "fields",
    [
        {"device": "RTX 3090", "min_decode_tps": 35, "context": 16384},
        {"device": "RTX 4060", "ram": "32GB DDR5"},
        {"device": "M4 Pro 48GB", "min_prefill_tps": 300},
    ],
)
def test_each_model_is_at_its_best_quant(ask, predictor, fields):
    options = ask(**fields, q="qwen3").options
    assert len(options) > 5

    def suits(answer):
        fast = answer.decode_tps and answer.decode_tps.value >= fields.get("min_decode_tps", 0)
        return fast and answer.prefill_tps.value >= fields.get("min_prefill_tps", 0)

    for option in options:
        assert predictor.predict(option.request) == option.prediction and suits(option.prediction)
        better = LADDER if option.host_ram_gb else LADDER[: LADDER.index(option.request["quant"])]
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
    assert pruned.options and ask(**fields, q="qwen3") == pruned


def test_a_machine_of_unstated_size_is_one_machine(ask):
    answer = ask(device="m4-max-40c")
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


@pytest.mark.parametrize("fields", [{}, {"device": "RTX 9999"}, {"device": "3090", "model": "qwen3-8b"}])
def test_bad_input(ask, fields):
    with pytest.raises(InputError, match=r"^(device|model): "):
        ask(**fields)
