"""What a described machine does to an answer."""

import pytest

from tokcast.models.names.ram import parse_ram, ram_text
from tokcast.models.request import Request
from tokcast.models.resolve.host import host_fields


def test_a_card_in_a_described_host_is_answered_as_with_separate_fields(predictor):
    whole = predictor.predict(model="gpt-oss-120b", device="RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000")
    apart = predictor.predict(model="gpt-oss-120b", device="4090", cpu="7950X", ram="64GB DDR5-6000")
    assert (whole.resolved, whole.fit, whole.decode_tps) == (apart.resolved, apart.fit, apart.decode_tps)
    assert (whole.fit.verdict, whole.resolved.ram_bandwidth_gbs) == ("offload", 96)


def test_the_ram_in_a_name_limits_the_offload(predictor):
    assert predictor.predict(model="gpt-oss-120b", device="RTX 3090 with 32GB DDR5").fit.verdict == "no"
    assert predictor.predict(model="gpt-oss-120b", device="RTX 3090 with 64GB DDR5").fit.verdict == "offload"


@pytest.mark.parametrize(
    ("fields", "machine"),
    [
        (
            {"device": "dual 3090, 7950X, 64GB RAM"},
            "2x NVIDIA GeForce RTX 3090 with 24 GB each, AMD Ryzen 9 7950X, 64 GB of RAM",
        ),
        ({"device": "4090 + 3060 12GB"}, "NVIDIA GeForce RTX 4090 with 24 GB + NVIDIA GeForce RTX 3060 12GB"),
        ({"device": "Mac mini M4 16GB/256GB"}, "Apple M4 (10-core GPU) with 16 GB of shared memory"),
        (
            {"device": "MacBook Pro M4 Max", "ram": "36GB"},
            "Apple M4 Max (32-core GPU) with 36 GB of shared memory",
        ),
        ({"device": "2x EPYC 9654 768GB"}, "2x AMD EPYC 9654, CPU only, 768 GB of RAM"),
        ({"device": "RTX 4090", "ram": "32"}, "NVIDIA GeForce RTX 4090 with 24 GB, 32 GB of RAM"),
    ],
)
def test_an_answer_says_what_machine_it_is_for(predictor, fields, machine):
    answer = predictor.predict(model="qwen3-8b", **fields)
    assert (answer.resolved.machine, answer.warnings) == (machine, [])


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"device": "MacBook Air M2", "ram": "64GB"}, "is sold with 8, 16 or 24 GB, not 64"),
        ({"device": "DGX Spark", "ram": "32GB"}, "128 GB, not 32"),
        ({"device": "MacBook Pro M4 Pro", "ram_gb": 64}, "is sold with 24 or 48 GB, not 64"),
        ({"device": "RTX 4090", "device_memory_gb": 32}, "is sold with 24 GB, not 32"),
        ({"device": "Mac mini M4 16GB", "ram": "64GB"}, "16 GB is used, not 64"),
        ({"device": "RTX 4090, 32GB RAM", "ram": "64GB"}, "taken to be 64 GB"),
        ({"device": "RTX 4090, 7950X", "cpu": "i5-12400"}, "`cpu` is used"),
        ({"device": "RTX 4070", "cpu": "i9-14900HX"}, "NVIDIA GeForce RTX 4070 Laptop?"),
        ({"device": "RTX 4090", "cpu": "M4 Max"}, "takes a graphics card"),
        ({"device": "RTX 4090", "cpu": "Ryzen 5 3600", "ram": "64GB DDR5"}, "does not take DDR5"),
        ({"device": "RTX 4090", "ram": "plenty"}, "was not understood"),
        ({"device": "RTX 4090, 7950X", "ram": "768GB"}, "cannot hold 768 GB"),
    ],
)
def test_a_machine_is_never_invented_silently(predictor, fields, warning):
    (found,) = predictor.predict(model="qwen3-8b", **fields).warnings
    assert warning in found


def test_more_ram_than_a_desktop_holds_is_a_servers(predictor):
    answer = predictor.predict(model="deepseek-v3", device="RTX 3090", ram="768 GB at 5600 MHz")
    assert answer.resolved.ram_bandwidth_gbs == 12 * 5600 * 8 / 1000
    assert any("server with 12 memory channels" in note for note in answer.assumptions)


@pytest.mark.parametrize(
    ("model", "device", "warning"),
    [
        ("qwen3-14b", "RTX 4060 Ti", "with 8 GB, where part of it runs on the CPU"),
        ("qwen3-4b", "RTX 4060 Ti", None),
        ("qwen3-14b", "RTX 4060 Ti 16GB", None),
        ("llama-3.3-70b", "A100", "with 40 GB"),
    ],
)
def test_a_guessed_variant_is_a_warning_only_where_it_decides_the_verdict(predictor, model, device, warning):
    found = predictor.predict(model=model, device=device).warnings
    assert [warning in each for each in found] == ([True] if warning else [])


@pytest.mark.parametrize(
    "fields",
    [
        {"device": "RTX 3090, 2x EPYC 7742, 8x 64GB DDR4-3200, Windows 11"},
        {"device": "RTX 3090 with 96GB DDR5"},
        {"device": "RTX 3090, 128GB RAM", "ram": "DDR4-3600 quad channel"},
        {"device": "g5.16xlarge"},
    ],
)
def test_the_host_of_a_name_can_be_carried_to_another_device(predictor, fields):
    request = Request(model="gpt-oss-120b", **fields)
    setup = predictor.resolver.resolve(request)
    moved = Request.parse(request.stated() | host_fields(setup) | {"device": setup.rig.lead.id})
    assert predictor.predict(moved).resolved == predictor.predict(request).resolved


@pytest.mark.parametrize("text", ["64GB", "2x32GB DDR5-6000", "768 GB 12ch 4800 MT/s", "LPDDR5X", "4 sticks"])
def test_described_ram_reads_back(text):
    assert parse_ram(ram_text(parse_ram(text))) == parse_ram(text)
