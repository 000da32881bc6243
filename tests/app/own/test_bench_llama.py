"""`tokcast bench` against a stand-in for llama-bench. Its speeds are made up."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest
import tiny_models
from servers import TOKCAST

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

CARD = {"backends": "CUDA", "gpu_info": "NVIDIA GeForce RTX 3090", "cpu_info": "AMD Ryzen 9 7950X"}
HANGS = "sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait"


def report(**changes):
    shared = CARD | {"model_filename": "x.gguf", "model_type": "llama ?B all F32", "n_gpu_layers": 99}
    tests = [{"n_prompt": 512, "n_gen": 0, "avg_ts": 90_000}, {"n_prompt": 0, "n_gen": 128, "avg_ts": 2500}]
    return f"echo '{json.dumps([shared | test | changes for test in tests])}'"


@pytest.fixture
def llama_bench(tmp_path, monkeypatch):
    """Puts a script on PATH, and a model in the current folder. Gives the options of its last run."""
    tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}")

    def options():
        words = (tmp_path / "words").read_text().splitlines()
        return dict(zip(words[::2], [*words[1::2], ""], strict=False))

    def install(script=None, usage="--progress"):
        start = f'#!/bin/sh\n[ "$1" = --help ] && echo " {usage}" && exit\nprintf "%s\\n" "$@" > words\n'
        (program := tmp_path / "bin" / "llama-bench").write_text(start + (script or report()))
        program.chmod(0o755)
        return options

    return install


def left_running(tmp_path):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids, deadline = list(map(int, (tmp_path / "pids").read_text().split())), time.monotonic() + 30
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return [pid for pid in pids if is_alive(pid)]


def test_a_model_that_the_catalogue_lacks_is_measured_judged_and_saved(llama_bench, cli, ask, stored):
    llama_bench(f"echo 'llama-bench: benchmark 2/2: generation run 1/3' >&2; {report()}")
    status, out, err = cli("bench", "tiny.gguf")
    assert status == 0 and "Timing decode, 1 of 3" in err
    assert (
        "this is for this machine: " in out
        and "Decode is " in out
        and "Saved as this machine's own run" in out
    )
    (saved,) = ask("runs")
    assert saved["run"]["setup"]["hf_config"]["num_hidden_layers"] == 4
    assert (saved["run"]["measured"]["decode_tps"], saved["run"]["measured"]["prefill_tps"]) == (2500, 90_000)
    assert b"tiny.gguf" not in b"".join(stored().values())
    assert ask("predict", "qwen3-8b")["own_runs"]["used"] == 1


def test_json_has_the_check_and_the_id(llama_bench, ask, stored):
    llama_bench()
    assert ask("bench", "tiny.gguf", "--no-save")["saved"] is None and stored() == {}
    answer = ask("bench", "tiny.gguf")
    assert list(stored()) == [f"{answer['saved']}.json"] and answer["standing"] and answer["pace"]
    assert (
        ask("bench", "tiny.gguf")["standing"] == answer["standing"]
    )  # against other machines, and not itself


def test_settings_become_its_options(llama_bench, ask):
    options = llama_bench(usage="an old build")
    ask("bench", "tiny.gguf")
    assert list(options()) == ["-m", "-p", "-n", "-r", "-fa", "-ngl", "-o"]
    llama_bench()
    flags = "--kv-type q8_0/q4_0 --ubatch 4096 --depth 900 --threads 3 --gpu-layers 2 --prompt-tokens 9"
    ask("bench", "tiny.gguf", *flags.split(), "--repeats", 7)
    wanted = shlex.split("-ctk q8_0 -ctv q4_0 -ub 4096 -b 4096 -d 900 -t 3 -ngl 2 -r 7 -p 9 -fa 1")
    assert options().items() >= set(zip(wanted[::2], wanted[1::2], strict=True)) and "--progress" in options()
    ask("bench", "tiny.gguf", "--backend", "cpu", "--no-flash-attention")
    assert options().items() >= {("-ngl", "0"), ("-dev", "none"), ("-fa", "0")}


def test_it_is_placed_as_predicted(machine, llama_bench, ask, say, tmp_path):
    options, small = llama_bench(), ("--usable-memory-gb", 0.466, "--cpu-moe-layers", 2)
    tiny_models.latent_experts(tmp_path / "experts.gguf")
    machine("RTX 3090", "RTX 3090")
    ask("bench", "experts.gguf", *small)
    command = ask("predict", "experts.gguf", *small)["command"]
    assert f"--n-cpu-moe {options()['-ncmoe']} -ts {options()['-ts'].replace('/', ',')}" in command
    status, said = say("bench", "tiny.gguf", "--depth", 16_000_000, "--ram", "1GB", "--device-memory-gb", 1)
    assert status == 2 and "was not run" in said and "--gpu-layers" in said


def test_a_build_that_leaves_the_card_idle_is_named_and_moves_only_the_cpu(llama_bench, say, ask):
    llama_bench(report(backends="BLAS", gpu_info="", stddev_ts=900))
    said = say("bench", "tiny.gguf")[1]
    assert (
        "ran on the CPU alone, and left the NVIDIA GeForce RTX 3090 unused" in said
        and "repeats differ" in said
    )
    assert ask("predict", "qwen3-8b")["own_runs"]["decode_ratio"] == 1


def test_a_run_on_a_gpu_that_was_not_detected_is_not_taken_for_the_processors(machine, llama_bench, ask):
    machine()
    llama_bench(report(backends="Vulkan", gpu_info="Unheard-of Accelerator"))
    answer = ask("bench", "tiny.gguf")
    assert answer["saved"] is None and "It ran on a GPU, and none was found" in answer["notes"][-1]
    llama_bench()
    assert ask("bench", "tiny.gguf")["prediction"]["resolved"]["device"] == "rtx-3090"


def test_a_busy_machine_is_named(llama_bench, say, monkeypatch):
    llama_bench()
    assert "Other programs" not in say("bench", "tiny.gguf")[1]
    monkeypatch.setattr("psutil.cpu_percent", lambda interval: 80.0)
    assert "Other programs were using 80% of the processor" in say("bench", "tiny.gguf")[1]


def test_a_speed_is_given_where_the_hardware_is_unknown(this_machine, llama_bench, say, stored):
    this_machine("MemTotal: 65000000 kB")
    llama_bench(report(gpu_info="Unheard-of Accelerator"))
    status, said = say("bench", "tiny.gguf")
    assert status == 0 and "2,500" in said and "The run was not saved." in said and stored() == {}
    assert "give a command --own-runs saved" in say("bench", "tiny.gguf", "--device", "RTX 3090")[1]


@pytest.fixture
def stores(tmp_path):
    home, digest = tmp_path / "home", "sha256:" + "ab" * 32
    paths = {
        "hub": home / ".cache/huggingface/hub/models--a--b/snapshots/1/Qwen3-8B-Q4_K_M.gguf",
        "studio": home / ".lmstudio/models/a/b/Qwen3-8B-Q8_0.gguf",
        "cache": home / ".cache/llama.cpp/bartowski_Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf",
        "ollama": tmp_path / "ollama/blobs" / digest.replace(":", "-"),
        "projector": home / "models/mmproj-gemma3-4b.gguf",
        "broken": home / "models/broken.gguf",
    }
    for age, path in enumerate(paths.values()):
        path.parent.mkdir(parents=True, exist_ok=True)
        tiny_models.grouped_query(path, speaks=True)
        os.utime(path, (4e9 + age, 4e9 + age))
    paths["broken"].write_bytes(paths["broken"].read_bytes()[:100_000])
    (manifests := tmp_path / "ollama/manifests/registry.ollama.ai/library/gemma3").mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": digest}
    (manifests / "4b").write_text(json.dumps({"layers": [layer]}))
    (manifests / "damaged").write_text("{")
    return paths


@pytest.mark.parametrize(
    ("words", "where"),
    [
        (["qwen3-8b", "--quant", "q8_0"], "studio"),
        (["Qwen3-8B-Q4_K_M.gguf"], "hub"),
        (["llama3.1:8b"], "cache"),
        (["gemma3:4b"], "ollama"),
        (["gemma-3-4b"], "ollama"),
        ([], "ollama"),
    ],
)
def test_a_name_is_looked_up_in_the_local_stores(llama_bench, stores, ask, words, where):
    options = llama_bench()
    notes = ask("bench", *words)["notes"]
    assert options()["-m"] == str(stores[where]) and str(stores[where]) in notes[0]


def test_any_part_of_a_split_file_and_a_comma_in_its_path(llama_bench, ask, tmp_path):
    options = llama_bench(f'ls "$(dirname "$2")" > beside; {report()}')
    (tmp_path / "a,b").mkdir()
    tiny_models.grouped_query(tmp_path / "a,b" / "c,d.gguf", shard_tensors=20)
    ask("bench", "a,b/c,d-00002-of-00002.gguf")
    assert options()["-m"].endswith("/c_d-00001-of-00002.gguf") and "," not in options()["-m"]
    assert len((tmp_path / "beside").read_text().split()) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["qwen3-8b"], '2 files here go by "qwen3-8b". Name one. Did you mean: Qwen3-8B-Q8_0.gguf'),
        (["qwen3-8b", "--quant", "Q6_K"], "was not found in"),
        (["unsloth/Unheard-Of-GGUF"], "tokcast downloads nothing"),
        (["./none.gguf"], 'There is no file "./none.gguf".'),
        (["bin/llama-bench"], "is not a GGUF file"),
        (["broken"], "is not whole"),
        (["tiny.gguf", "--engine", "ollama"], "give its address with --server"),
        (["tiny.gguf", "--context", "8192"], "Give --depth."),
        (["tiny.gguf", "--prompt-tokens", "0", "--output-tokens", "0"], "nothing to time"),
        (["tiny.gguf", "--device", "RTX 9999"], "is not a device"),
        (["tiny.gguf", "--repeats", "0"], "--repeats"),
    ],
)
def test_what_cannot_be_run_is_refused_first(llama_bench, stores, say, tmp_path, words, message):
    llama_bench()
    status, said = say("bench", *words)
    assert status == 2 and message in said and not (tmp_path / "words").exists()


def test_without_llama_bench_it_points_to_servers(llama_bench, say, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    status, said = say("bench", "tiny.gguf")
    assert status == 2 and "llama-bench is not on PATH" in said and "--server" in said


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "echo 'main: error: failed to load model' >&2; echo bye >&2; exit 1",
            'said: "main: error: failed to',
        ),
        (f"{report()}; kill -KILL $$", "ended by signal 9 (Killed), as when memory runs out"),
        ("echo '['", "The output of llama-bench cannot be read."),
        (report(n_prompt=0, n_gen=128), "did not report the tests that it was asked for"),
    ],
    ids=range(4),
)
def test_a_failure_is_one_clear_error_and_saves_nothing(llama_bench, cli, stored, script, message):
    llama_bench(script)
    status, out, err = cli("bench", "tiny.gguf")
    assert (status, out, stored()) == (2, "", {}) and message in err.splitlines()[-1]


def test_a_timeout_ends_the_tool_and_its_children(llama_bench, say, stored, tmp_path):
    llama_bench(f"(while :; do echo chatter >&2; sleep 0.1; done) & {HANGS}")
    status, said = say("bench", "tiny.gguf", "--timeout", 2)
    assert status == 2 and "did not finish a step in 2 s. Raise --timeout" in said
    assert (left_running(tmp_path), stored()) == ([], {})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_stopping_the_command_ends_the_tool(llama_bench, stored, tmp_path, name):
    llama_bench(HANGS)
    words, number = [*TOKCAST, "bench", "tiny.gguf", "--device", "RTX 3090"], getattr(signal, name)
    # A test run in the background inherits ignored signals.
    process = subprocess.Popen(
        words, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    while not (tmp_path / "pids").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)
    assert process.communicate(timeout=60)[1].endswith(b"Stopped. Nothing was saved.\n")
    assert (process.returncode, left_running(tmp_path), stored()) == (130, [], {})
