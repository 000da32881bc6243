"""Runs that people reported: by their figures, and from the files that hold them where those are present."""

from pathlib import Path

import pytest

from tokcast.models.check import check
from tokcast.training.readers import read_measurements

PRIMARY = Path(__file__).parents[4] / "shared" / "samples" / "primary"

# From the LocalMaxxing leaderboard.
SPECULATIVE = {
    **{"model": "Qwen/Qwen3.5-9B", "quant": "MQ4", "device": "RX 7900 XTX", "engine": "hipfire"},
    **{"prompt_tokens": 27, "output_tokens": 256, "speculative": True, "measured": {"decode_tps": 576.85}},
}
# From Llamabench.
CAPPED = {
    **{"model": "bielik-11b", "quant": "Q4_K_M", "device": "RTX 4070", "power_limit_w": 100},
    **{"prompt_tokens": 130, "output_tokens": 128, "measured": {"decode_tps": 30.04, "prefill_tps": 1373.55}},
}
ON_CPU = {
    **{"model": "gpt-oss-20b", "quant": "Q4_K_M", "device": "MI50 32GB", "gpu_layers": 0},
    **{"prompt_tokens": 197, "output_tokens": 128, "measured": {"decode_tps": 13.99, "prefill_tps": 364.9}},
}


def from_file(name, wanted):
    if not (PRIMARY / name).exists():
        pytest.skip("The sample files are not part of the project.")
    runs = [m.check_request().stated() for m in read_measurements((PRIMARY / name).read_bytes()).measurements]
    found = [run for run in runs if wanted(run)]
    assert found
    return found


def codes(result):
    return [cause.code for cause in result.causes]


@pytest.mark.parametrize("source", ["figures", "short", "file"])
def test_576_tokens_a_second_is_impossible_only_as_plain_decode(predictor, source):
    if source == "file":
        runs = from_file(
            "localmaxxing-leaderboard.json", lambda run: 575 < run["measured"].get("decode_tps", 0) < 577
        )
    elif source == "short":
        named = {"model": "qwen3.5-9b", "quant": "Q4_K_M", "device": "RX 7900 XTX"}
        runs = [named | {"speculative": True, "measured": {"decode_tps": 576}}]
    else:
        runs = [SPECULATIVE]
    for run in runs:
        assert check(predictor, run).verdict == "plausible"
        plain = check(predictor, run, speculative=None, accepted_length=None)
        assert plain.verdict == "impossible"
        assert codes(plain)[0] == "speculative_decoding"


@pytest.mark.parametrize("source", ["figures", "file"])
def test_runs_with_no_layer_on_the_gpu_are_found_out_when_claimed_for_it(predictor, source):
    runs = [ON_CPU]
    if source == "file":
        runs = from_file("llamabench-table.txt", lambda run: run.get("gpu_layers") == 0 and "device" in run)
    for run in runs:
        assert check(predictor, run).prediction.resolved.backend == "cpu"
        assert check(predictor, run).verdict != "impossible"
        for claimed in (None, -1):
            result = check(predictor, run, gpu_layers=claimed, backend=None)
            assert "cpu_fallback" in codes(result)[:2], run


@pytest.mark.parametrize("source", ["figures", "file"])
def test_a_card_capped_at_100_w_falls_below_the_interval_without_its_cap(predictor, source):
    runs = [CAPPED]
    if source == "file":
        runs = from_file("llamabench-table.txt", lambda run: run.get("power_limit_w") == 100)
    for run in runs:
        assert check(predictor, run).verdict == "plausible"
        result = check(predictor, run, power_limit_w=None)
        assert result.metrics["decode_tps"].measured < result.metrics["decode_tps"].low
        assert "power_limit" in codes(result)
