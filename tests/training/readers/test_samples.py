"""Other people's real files, which are not part of the repository."""

from pathlib import Path

import pytest

from tokcast.training.readers import read_measurements

SAMPLES = Path(__file__).parents[4] / "shared" / "samples"
COUNTS = {
    "aiperf-json": 1,
    "aiperf-json-0.13": 1,
    "llama-batched-bench": 224,
    "llama-bench-csv": 4,
    "llama-bench-json": 4,
    "llama-bench-jsonl": 63,
    "llama-bench-md": 10,
    "llama-benchy": 6,
    "llama-server-log": 24,
    "llmfit-submission": 4,
    "localmaxxing-leaderboard": 3,
    "localmaxxing-submit": 2,
    "localscore-json": 9,
    "mlx-lm": 2,
    "ollama-api": 2,
    "ollama-verbose": 6,
    "primary": 240,
    "sglang-bench-serving-jsonl": 1,
    "vllm-bench-serve-json": 2,
    "vllm-bench-serve-text": 2,
}

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not here")


def primary(name):
    return read_measurements((SAMPLES / "primary" / name).read_bytes())


@pytest.mark.parametrize("folder", COUNTS)
def test_every_run_is_read(folder):
    paths = [path for path in (SAMPLES / folder).iterdir() if path.name not in ("ORIGIN.txt", "FIELDS.md")]
    readings = [read_measurements(path.read_bytes()) for path in paths]
    assert sum(len(reading.measurements) for reading in readings) == COUNTS[folder]
    assert {notice.kind for reading in readings for notice in reading.notices} <= {"assumed", "warm_up"}
    assert not [run for reading in readings for run in reading.measurements if "recomputed" in run.details]


def test_both_layouts_of_aiperf_give_one_run():
    old, new = (
        read_measurements((SAMPLES / folder / "rtx5090x2-c8.json").read_bytes()).measurements
        for folder in ("aiperf-json", "aiperf-json-0.13")
    )
    assert old == new


def test_localmaxxing():
    runs = primary("localmaxxing-leaderboard.json").measurements
    assert (runs[0].setup.split, runs[0].setup.model_bytes, runs[0].setup.bpw) == ("data", 18700048128, 4.16)
    assert (runs[2].setup.params_b, runs[2].setup.context, runs[2].setup.depth) == (0.23, 4096, 0)
    assert (runs[2].measured.decode_total_tps, runs[2].measured.decode_tps) == (4816.072, 4816.072 / 128)
    assert [run.measured.decode_tps for run in runs if run.setup.speculative] == [576.85, 575.25, 575.24]
    assert all(run.setup.device for run in runs)


def test_hanzo():
    runs = primary("hanzo-engine-board.txt").measurements
    assert all((run.setup.device is None) == (run.setup.backend == "metal") for run in runs)
    assert all(len(run.measured.stated()) == 1 for run in runs)
    assert sum("noisy" in run.flags for run in runs) == 10


def test_probe():
    setup = primary("llama-server-probe.json").measurements[0].setup
    assert (setup.device, setup.context, setup.batch, setup.accepted_length) == ("gfx1151", 16384, 1, 4.333)
    assert (setup.speculative_method, setup.draft_tokens, setup.acceptance_rate) == ("mtp", 6, 0.5935)
    assert setup.draft_model is None


def test_llamabench():
    runs = primary("llamabench-table.txt").measurements
    assert sum(run.setup.gpu_layers == 0 for run in runs) == 8
    assert [run.setup.power_limit_w for run in runs if run.measured.decode_tps == 30.04] == [100]
    assert not any(run.setup.power_limit_w for run in runs if "peak_w" in str(run.details))
    assert runs[3].setup.device == "NVIDIA GeForce RTX 4070 + AMD Instinct MI50 32GB"
    assert all("compute" in run.details["memory_mib"] for run in runs)


def test_ollama_runs():
    reading = primary("ollama-runs.txt")
    assert [notice.kind for notice in reading.notices] == ["warm_up"] * 10
    first = reading.measurements[0]
    assert (first.setup.device, first.setup.gpu_layers, first.measured.ttft_ms) == (None, 0, 11293.5)
    assert first.measured.decode_tps == pytest.approx(6.199, abs=1e-3)
