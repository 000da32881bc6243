"""What owners paste, from tools of many kinds and ages."""

import tomllib
from pathlib import Path

import pytest

from tokcast.models.errors import InputError

CASES = tomllib.loads((Path(__file__).parents[2] / "fixtures/hardware_outputs.toml").read_text("utf-8"))


@pytest.mark.parametrize("name", CASES)
def test_the_machine_is_right_or_a_warning_says_why_not(read, predictor, name):
    case = CASES[name]
    found = read(case["text"])
    assert {field: found.request.get(field) for field in case["request"]} == case["request"]
    if "warning" in case:
        assert case["warning"] in " ".join(found.warnings)
    else:
        assert found.warnings == []
    assert predictor.predict({"model": "qwen3-0.6b"} | found.request).decode_tps


def test_a_card_in_an_unknown_form_is_named_beside_those_that_were_read(read):
    found = read("GPU 0: NVIDIA GeForce RTX 4090 (UUID: GPU-1)\nThe other slot has a Tesla P40.")
    assert found.request == {"device": "NVIDIA GeForce RTX 4090"}
    assert ['"Tesla P40"' in warning for warning in found.warnings] == [True]
    with pytest.raises(InputError, match="RTX 4090"):
        read("[0] NVIDIA GeForce RTX 4090 | 35 C, 0 % | 3 / 24564 MB |")


def test_dxdiag_says_that_it_cannot_count_like_cards(read):
    card = "Card name: NVIDIA GeForce RTX 3090\nDedicated Memory: 24326 MB\n"
    assert ["`device_count`" in " ".join(read(card * count).assumptions) for count in (1, 2)] == [False, True]
