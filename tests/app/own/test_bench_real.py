"""`tokcast bench` against the real llama-bench, llama-server and Ollama. No speed is asserted."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import own_loop
import pytest
import tiny_models
from servers import free_port, require

from tokcast.app.bench.connection import KEY_VARIABLE

pytestmark = pytest.mark.slow

_START_TIMEOUT_S = 120


@pytest.fixture(autouse=True)
def processor_alone(machine):
    machine()


@contextmanager
def started(words, port, ready_path, **variables):
    require(shutil.which(words[0]), f"{words[0]} is not on PATH")
    env = {name: os.environ[name] for name in ("PATH", "HOME")} | variables
    process = subprocess.Popen(
        list(map(str, words)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    try:
        deadline, status = time.monotonic() + _START_TIMEOUT_S, 0
        while status != 200:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
            with suppress(httpx.TransportError):
                status = httpx.get(f"http://127.0.0.1:{port}{ready_path}", trust_env=False).status_code
        yield env
    finally:
        process.terminate()
        process.wait()


def test_one_benched_model_moves_the_prediction_for_another(tmp_path):
    require(shutil.which("llama-bench"), "llama-bench is not on PATH")
    own_loop.write_models(tmp_path)
    replies = own_loop.one_round(tmp_path, threads=1, prompt_tokens=128, output_tokens=16, repeats=1)
    for path in tmp_path.glob("*.gguf"):
        path.unlink()
    before, benched, after = (replies[name] for name in ("before", "benched", "after"))
    assert benched["saved"] and replies["measured"]["saved"] is None
    assert benched["measurement"]["device"] == replies["machine"]["request"]["device"]
    assert benched["measurement"]["quant"] == "Q8_0" and before["own_runs"] is None
    assert "saved run" in after["assumptions"][0]
    for phase in own_loop.PHASES:
        print(phase, "error before and after:", own_loop.errors(replies, phase))
        # A busy machine can be so slow that its run is set aside, and then nothing moves.
        moved, ratio = after[phase]["value"] / before[phase]["value"], benched["metrics"][phase]["ratio"]
        if 0.4 < ratio < 0.8 or 1.25 < ratio < 2:
            assert moved != 1 and (moved > 1) == (ratio > 1)


def test_llama_bench_takes_every_option_and_its_refusal_is_passed_on(ask, say, tmp_path):
    require(shutil.which("llama-bench"), "llama-bench is not on PATH")
    tiny_models.grouped_query(path := tmp_path / "it's, tiny.gguf", speaks=True)
    settings = {
        "kv_type": "q8_0",
        "ubatch": 64,
        "depth": 100,
        "threads": 1,
        "prompt_tokens": 32,
        "backend": "cpu",
    }
    flags = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)]
    run = ask("bench", path, *flags, "--output-tokens", 8)["measurement"]
    assert run.items() >= (settings | {"decode_depth": 100, "flash_attention": True}).items()
    path.write_bytes(path.read_bytes().replace(b"blk.2.ffn_up", b"blk.2.ffn_no"))
    status, said = say("bench", path, "--threads", 1)
    assert status == 2 and "failed to load model" in said


def test_llama_server(ask, say, tmp_path, monkeypatch):
    config, port = tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True), free_port()
    words = [
        "llama-server",
        "-m",
        tmp_path / "tiny.gguf",
        "--port",
        port,
        "-t",
        1,
        "-c",
        2048,
        "--api-key",
        "k-1",
    ]
    bench = ("bench", "--server", f"127.0.0.1:{port}", "--threads", 1)
    with started(words, port, "/health"):
        assert "wants a key" in say(*bench)[1]
        monkeypatch.setenv(KEY_VARIABLE, "k-1")
        run = ask(*bench)["measurement"]
        assert "exceeds the available context size" in say(*bench, "--prompt-tokens", 4000)[1]
    assert run.items() >= {"engine": "llama.cpp", "quant": "F32", "context": 2048, "depth": 0}.items()
    assert run["hf_config"]["num_hidden_layers"] == config["num_hidden_layers"]
    assert run["measured"].keys() == {"decode_tps", "prefill_tps"}
    assert run["output_tokens"] == 128 and run["prompt_tokens"] == pytest.approx(512, rel=0.15)
    assert len(ask("runs")) == 1


def test_ollama_and_its_store(ask, tmp_path):
    tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True)
    (tmp_path / "Modelfile").write_text("FROM ./tiny.gguf\n")
    (tmp_path / "home").mkdir()
    address = f"127.0.0.1:{(port := free_port())}"
    variables = {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": os.environ["OLLAMA_MODELS"]}
    with started(["ollama", "serve"], port, "/api/version", **variables) as env:
        subprocess.run(["ollama", "create", "small:1"], env=env, capture_output=True, check=True)
        answer = ask("bench", "--server", address, "--threads", 1, "--context", 3000)
    run = answer["measurement"]
    assert run.items() >= {"model": "small:1", "engine": "ollama", "backend": "cpu", "context": 3000}.items()
    assert answer["prediction"]["resolved"]["model_bytes"] == pytest.approx(3_281_408, rel=0.01)
    assert run["measured"].keys() == {"decode_tps", "prefill_tps"} and answer["saved"]
    if shutil.which("llama-bench"):
        assert ask("bench", "small:1", "--threads", 1, "--repeats", 1)["measurement"]["model"] == "small:1"
