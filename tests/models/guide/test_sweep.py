import random

import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide.machines import listed_machines
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.shapes import SweepRequest
from tokcast.models.guide.sweep import sweep

BASE = {"model": "qwen3.6-35b-a3b", "device": "RTX 3090"}


@pytest.fixture
def ask(predictor):
    return lambda **fields: sweep(predictor, shipped_prices(), SweepRequest.parse(BASE | fields))


@pytest.mark.parametrize("context", [None, 8192])
@pytest.mark.parametrize(
    "over", ["depth", "batch", "quant", "cpu_moe_layers", "device", "context", "prompt_tokens"]
)
def test_default_values_are_all_answered_as_predict_does(ask, predictor, over, context):
    points = ask(over=over, context=context).points
    assert len({point.value for point in points}) == len(points) >= 4
    for point in points:
        assert point.request[over] == point.value
        assert predictor.predict(point.request) == point.prediction


def test_depths_run_from_empty_to_the_stated_context(ask):
    points = ask(context=32768).points
    assert (points[0].value, points[-1].value) == (0, 32768 - 512 - 128)
    assert {point.prediction.resolved.context for point in points} == {32768}


@pytest.mark.parametrize("values", ["0, 4096,32k", ["0", "4096,32K"], [0, 4096, 32768]])
def test_values_in_every_spelling(ask, values):
    assert [point.value for point in ask(values=values).points] == [0, 4096, 32768]


def test_a_bad_point_does_not_sink_the_rest(ask):
    good, *bad = ask(context=8192, values="1024,deep,-5,99999,1.5").points
    assert good.prediction.decode_tps and good.error is None
    assert [(point.prediction, point.error.errors[0].field) for point in bad] == [(None, "depth")] * 4

    unknown, small, large = ask(over="device", values="RTX 9999,M2 8GB,5090").points
    assert unknown.error.errors[0].suggestions
    assert small.prediction.fit.verdict == "no" and large.prediction.decode_tps


def test_devices_carry_their_names_and_prices(ask):
    pair, mixed, unpriced = ask(
        over="device", values="2x 3090,3090 + 4090,h200-nvl", prices="3090=700"
    ).points
    assert (pair.name, pair.price.amount, pair.price.origin) == ("2x RTX 3090", 1400, "page")
    assert mixed.price is unpriced.price is None and "4090" in mixed.name


def test_a_files_size_does_not_carry_over_to_other_quants(ask):
    answer = ask(over="quant", values="Q4_K_M,Q8_0", model_bytes=21 * 10**9)
    small, large = (point.prediction.resolved.model_bytes for point in answer.points)
    assert large > 1.5 * small and "`model_bytes` is ignored" in answer.assumptions[0]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"model": "no such model", "values": "0,1"}, "model"),
        ({"model": "no such model", "over": "device", "values": "3090"}, "model"),
        ({"model": "no such model", "values": "deep,1"}, "model"),
        ({"device": None}, "device"),
        ({"over": "colour"}, "over"),
        ({"over": "cpu_moe_layers", "model": "qwen3-8b"}, "over"),
        ({"values": ",".join(["1"] * 101)}, "values"),
    ],
)
def test_a_fault_in_the_request_is_an_error(ask, fields, field):
    with pytest.raises(InputError, match=f"^{field}: "):
        ask(**fields)


@pytest.mark.parametrize(
    ("text", "machines"),
    [
        ("3090 vs 5090", ["3090", "5090"]),
        ("3090vs5090 VS. M4 Max or Strix Halo", ["3090", "5090", "M4 Max", "Strix Halo"]),
        ("5090, M4 Max and Strix Halo", ["5090", "M4 Max", "Strix Halo"]),
        ("5090, M4 Max, and Strix Halo", ["5090", "M4 Max", "Strix Halo"]),
        ("compare 3090 and 4090 & 5090", ["3090", "4090", "5090"]),
        ("A100/H100 | 3090 4090", ["A100", "H100", "3090", "4090"]),
        ("1. RTX 3090\n2. M4 Max", ["RTX 3090", "M4 Max"]),
        ("Titan V 12GB v 3090", ["Titan V 12GB", "3090"]),
        ("RTX 5091 and 4090 ti", ["RTX 5091", "4090 ti"]),
        ("3090 and abacus", ["3090", "abacus"]),
        ("RTX 3090, 64GB DDR5 and M4 Max", ["RTX 3090, 64GB DDR5", "M4 Max"]),
        ("M4 Max and Ryzen 9 7950X", ["M4 Max", "Ryzen 9 7950X"]),
        ("3090, 5090 and Ryzen 9 7950X", ["3090", "5090", "Ryzen 9 7950X"]),
        ("M4 Max 64GB and 128GB", ["M4 Max 64GB", "M4 Max 128GB"]),
        ("RTX 4060 Ti 8GB or 16GB", ["RTX 4060 Ti 8GB", "RTX 4060 Ti 16GB"]),
        ("M4 Pro vs Max", ["M4 Pro", "M4 Max"]),
        ("3090 + 3060 and 5090", ["3090 + 3060", "5090"]),
        ("3090 and 3060 vs 5090", ["3090 and 3060", "5090"]),
        ("3090 and 3060, 5090", ["3090 and 3060", "5090"]),
    ],
)
def test_a_comparison_is_read_as_people_list_machines(ask, text, machines):
    assert [point.value for point in ask(over="device", values=text).points] == machines


ONE_MACHINE = [
    "3090 + 3060",
    "M4 Max + Strix Halo",
    "3090 with 3060",
    "3090 and 3060 together",
    "3090 and 3060 with 64GB DDR5",
    "RTX 3090 and 64GB RAM",
    "RTX 3090 24GB and 64GB",
    "RTX 3090 and Ryzen 9 7950X",
    "RTX 3090 w/ 64GB",
    "RTX 3090 / i9-13900K / 64GB / Windows 11",
    "M4 Max with 16-core CPU and 40-core GPU",
    "Mac mini M4 24/512",
    "Jetson AGX Orin",
]


@pytest.mark.parametrize("text", ONE_MACHINE)
def test_one_machine_stays_whole(predictor, text):
    assert listed_machines([text], predictor.names) == [text]


def test_any_machines_survive_any_separator(predictor):
    rng = random.Random(0)
    for _ in range(100):
        machines = rng.sample([*ONE_MACHINE, "5090", "2x 3090", "Strix Halo 128GB"], rng.randint(2, 5))
        text = rng.choice([" vs ", " vs. ", " versus ", " or ", "; ", "\n"]).join(machines)
        assert listed_machines([text], predictor.names) == machines


def test_two_cards_that_could_share_a_pc_are_not_parted_silently(ask):
    (warning,) = ask(over="device", values="4090 and 5090").warnings
    assert '"4090 + 5090"' in warning
    assert ask(over="device", values="5090 and M4 Max").warnings == []
