"""A printed rate against the count and the time beside it."""

import json
import random

import pytest

from tokcast.training.readers import read_measurements
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.timing import agrees, printed

# The file, the text to edit, what it becomes, and the figure as its count and time give it.
EDITS = [
    ("ollama_verbose", "10.00 tokens/s", "100.00 tokens/s", {"decode_tps": 10}),
    ("ollama_verbose", "40.00 tokens/s", "4.00 tokens/s", {"prefill_tps": 40}),
    ("ollama-cached.txt", "105.26", "1052.60", {"decode_tps": 105.26}),
    ("ollama-cached.txt", "4444.44", "8888.88", {"prefill_tps": 4444.44}),
    ("server_log", "25.00 tokens", "28.00 tokens", {"decode_tps": 25}),
    ("server_log", "2000.00 tokens", "4000.00 tokens", {"prefill_tps": 2000}),
    ("server_reply", '"predicted_n"', '"predicted_per_second": 200.0, "predicted_n"', {"decode_tps": 100}),
    ("bench_json", '"avg_ts": 9000.5', '"avg_ns": 113777778, "avg_ts": 9000.5', {"prefill_tps": 4500}),
    ("batched", "100.00", "200.00", {"decode_tps": 12.5, "decode_total_tps": 100}),
    ("batched", "1200.00", "2400.00", {"prefill_tps": 1200}),
    ("benchy", "2000.00 ± 1.00 | 2000.00", "9000.00 ± 1.00 | 9000.00", {"prefill_tps": 2000}),
    ("sweep-bench.txt", "145.45", "165.45", {"decode_tps": 145.45}),
    ("sweep-bench.jsonl", "200.000000", "400.000000", {"prefill_tps": 200}),
    ("vllm_text", "320.00", "640.00", {"e2e_total_tps": 320}),
    ("vllm_json", '"output_throughput": 320', '"output_throughput": 640', {"e2e_total_tps": 320}),
    ("sglang", '"output_throughput": 320', '"output_throughput": 640', {"e2e_total_tps": 320}),
    ("aiperf.csv", "320.00", "640.00", {"e2e_total_tps": 320}),
    ("aiperf-console.txt", "320.00", "640.00", {"e2e_total_tps": 320}),
    ("guidellm.txt", "800.1", "1600.1", {"e2e_total_tps": 785}),
    ("guidellm.json", "790.0", "1580.0", {"e2e_total_tps": 785}),
    ("koboldcpp.txt", "100.00T/s", "200.00T/s", {"decode_tps": 100}),
    ("koboldcpp.txt", "(100.00T/s", "(200.00T/s", {"decode_tps": 100}),
    ("koboldcpp.csv", "3236.80", "6473.60", {"prefill_tps": 3236.8}),
    ("koboldcpp-console.log", "50.00T/s", "500.00T/s", {"decode_tps": 50}),
    ("lmstudio-reply.json", "150.0", "300.0", {"decode_tps": 150}),
    ("omlx.txt", "20.2", "40.4", {"decode_tps": 20.16}),
    ("omlx.txt", "160.0", "320.0", {"prefill_tps": 160}),
    ("omlx-batches.txt", "51.2", "102.4", {"decode_tps": 12.8, "decode_total_tps": 51.2}),
    ("tabbyapi.log", "100.0", "200.0", {"decode_tps": 100}),
    ("tabbyapi.log", "at 4000.0", "at 400.0", {"prefill_tps": 4000}),
    ("tabbyapi-forms.log", "125.0", "250.0", {"decode_tps": 125}),
    ("mlx", "generation_tps=120", "generation_tps=240", {"decode_tps": 30, "decode_total_tps": 120}),
    ("localscore", '"gen_tps": 30', '"avg_time_ms": 1316.7, "gen_tps": 90', {"decode_tps": 30}),
    (
        "localmaxxing",
        '"batchSize": 16',
        '"engineTimingsRaw": {"predicted_n": 400, "predicted_ms": 5000}',
        {"decode_tps": 80},
    ),
]


def recomputed(text):
    runs = read_measurements(text.encode()).measurements
    return [run.check_request().recomputed.stated() for run in runs if "recomputed" in run.details]


@pytest.mark.parametrize(("name", "old", "new", "figures"), EDITS)
def test_an_edited_rate_is_recomputed(files, name, old, new, figures):
    assert old in files[name]
    assert recomputed(files[name].replace(old, new)) == [pytest.approx(figures, rel=1e-3)]


def test_the_edited_rate_stays_the_claim(files):
    text = files["ollama_verbose"].replace("10.00 tokens/s", "100.00 tokens/s")
    assert read_measurements(text.encode()).measurements[0].measured.decode_tps == 100


@pytest.mark.parametrize(
    ("cell", "slack"), [("1.000", 0.0005), ("1,25", 0.005), ("1,234.5", 0.05), ("2", 0.5), ("1.23E+09", 5e6)]
)
def test_a_number_is_as_exact_as_its_last_digit(cell, slack):
    assert printed(Fields({"t": cell}, 1), "t").slack == pytest.approx(slack)


def test_rounding_never_looks_like_an_edit():
    rng = random.Random(12)
    for _ in range(2_000):
        tokens, time_s = rng.randint(2, 5_000), 10 ** rng.uniform(-2, 3)
        rate = (tokens - rng.randint(0, 1)) / time_s
        row = Fields({"rate": f"{rate:.{rng.randint(0, 3)}f}", "time": f"{time_s:.{rng.randint(0, 3)}f}"}, 1)
        shown_rate, shown_time = printed(row, "rate"), printed(row, "time")
        assert not (shown_rate and shown_time) or agrees(shown_rate, tokens, shown_time), row.values


def test_uneven_repeats_do_not_look_like_an_edit():
    times_s = [1, 1, 1, 1, 3]
    row = {"n_prompt": 0, "n_gen": 128, "avg_ns": 1_400_000_000, "stddev_ns": 894_427_191, "stddev_ts": 38.16}
    assert not recomputed(json.dumps(row | {"avg_ts": sum(128 / time_s for time_s in times_s) / 5}))
