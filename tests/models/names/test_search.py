import pytest


def test_an_empty_query_lists_everything_with_the_common_first(names):
    catalogue = names.catalogue
    assert len(names.search_devices("")) == len(catalogue.devices)
    assert len(names.search_models(" ")) == len(catalogue.models)
    assert len(names.search_quants("")) == len(catalogue.quants)
    assert names.search_devices("")[0].kind == "discrete"
    assert names.search_devices("")[-1].kind == "cpu"
    assert names.search_quants("")[0].name == "Q4_K_M"


@pytest.mark.parametrize(
    ("query", "first"),
    [("409", "rtx-4090"), ("3060", "rtx-3060-12gb"), ("strix", "ryzen-ai-max-395"), ("m4 ma", "m4-max-40c")],
)
def test_devices_while_typing(names, query, first):
    assert names.search_devices(query)[0].id == first


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Qwen3.6-35", "qwen3.6-35b-a3b"),
        ("llama 3.1", "llama-3.1-8b"),
        ("deepseek-r1:14b", "qwen2.5-14b"),
        ("mixtrall 8x7b", "mixtral-8x7b"),
    ],
)
def test_models_while_typing(names, query, first):
    assert names.search_models(query)[0].id == first


def test_results_are_narrow_and_distinct(names):
    found = [quant.name for quant in names.search_quants("mlx")]
    assert len(found) == len(set(found)) > 5
    assert "Q4_K_M" not in found
    assert names.search_models("zzzzzz") == names.search_devices("%%%") == []
