"""The predicted command starts the real llama-server, which then allocates the predicted cache."""

import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
import tiny_models
from servers import free_port, require

pytestmark = pytest.mark.slow

_START_TIMEOUT_S = 120


@pytest.fixture(autouse=True)
def llama_server():
    require(shutil.which("llama-server"), "llama-server is not on PATH")


@contextmanager
def started(command, folder):
    """Run a command as a shell would split it. Gives the server's client and its start-up log."""
    port, log_path = free_port(), folder / "server.log"
    arguments = [*shlex.split(command), "--host", "127.0.0.1", "--port", str(port), "-v"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with log_path.open("wb") as log:
        process = subprocess.Popen(arguments, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            deadline = time.monotonic() + _START_TIMEOUT_S
            while not _is_ready(client, log_path):
                alive = process.poll() is None and time.monotonic() < deadline
                assert alive, f"{command}\n{log_path.read_text(errors='replace')[-3000:]}"
                time.sleep(0.05)
            yield client, log_path.read_text(errors="replace")
    finally:
        process.kill()
        process.wait()


def _is_ready(client, log_path):
    """The log is written by another thread, so it can trail the server."""
    with suppress(httpx.TransportError):
        return client.get("/health").status_code == 200 and b"all slots are idle" in log_path.read_bytes()
    return False


def logged_mib(log, kind):
    """llama.cpp sizes its buffers in trial runs first, so only the last context counts."""
    last_context = log.rpartition("constructing llama_context")[2]
    return sum(map(float, re.findall(rf"{kind} buffer size = +([\d.]+) MiB", last_context)))


@pytest.mark.parametrize(
    ("write", "fields"),
    [
        (tiny_models.grouped_query, {}),
        (tiny_models.grouped_query, {"context": 1000, "batch": 3, "kv_type": "Q8_0"}),
        (tiny_models.grouped_query, {"context": 9000, "kv_type": "q5_1/q4_0", "ubatch": 4096}),
        (tiny_models.grouped_query, {"context": 8192, "kv_type": "q4_0", "flash_attention": False}),
        (tiny_models.grouped_query, {"context": 300, "batch": 5, "kv_type": "float32"}),
        (tiny_models.grouped_query, {"context": 256, "batch": 1000, "kv_type": "bfloat16"}),
        (tiny_models.sliding_window, {"context": 700}),
        (tiny_models.sliding_window, {"context": 32_768}),
        (tiny_models.sliding_window, {"context": 5000, "batch": 4, "kv_type": "iq4_nl"}),
        (tiny_models.sliding_window, {"context": 16_384, "batch": 2, "ubatch": 2048, "kv_type": "q8_0"}),
        (tiny_models.sliding_window, {"context": 8192, "ubatch": 64, "flash_attention": False}),
        (tiny_models.latent_experts, {"context": 16_384, "batch": 2}),
        (tiny_models.latent_experts, {"context": 8192, "kv_type": "q8_0/q4_0"}),
        (tiny_models.latent_experts, {"context": 8192, "kv_type": "q8_0", "flash_attention": False}),
        (tiny_models.recurrent, {"context": 512}),
        (tiny_models.recurrent, {"context": 32_768, "batch": 6}),
    ],
)
def test_the_engine_allocates_the_predicted_cache_and_state(predictor, tmp_path, write, fields):
    name = "it's $HOME; a model.gguf"
    config = write(tmp_path / name)
    answer = predictor.predict(
        fields, model=name, hf_config=config, quant="F32", device="RTX 4090", threads=1
    )
    with started(answer.command, tmp_path) as (client, log):
        slots = client.get("/slots").json()
    assert logged_mib(log, "KV") == pytest.approx(answer.fit.kv_cache_gib * 1024, abs=0.02)
    assert logged_mib(log, "RS") == pytest.approx(answer.fit.recurrent_gib * 1024, abs=0.02)
    assert logged_mib(log, "KV") + logged_mib(log, "RS") > 1
    assert len(slots) == min(answer.resolved.batch, answer.fit.max_batch)
    assert all(0 <= slot["n_ctx"] - answer.resolved.context < 256 for slot in slots)


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        (  # cards that even this model nearly fills, so that they need a split
            {"device": "2x RTX 3090", "usable_memory_gb": 0.466, "cpu_moe_layers": 2},
            ["--n-cpu-moe 2", "-ts "],
        ),
        ({"device": "2x RTX 3090", "split": "row", "gpu_layers": 3}, ["-sm row", "-ngl 3"]),
        ({"device": "RTX 3090", "kv_type": "fp8"}, ["-ctk q8_0"]),
        ({"device": "Ryzen 9 7950X", "split": "none"}, ["-ngl 0"]),
    ],
)
def test_the_engine_accepts_the_placement_flags(predictor, tmp_path, fields, flags):
    config = tiny_models.latent_experts(tmp_path / "tiny.gguf")
    answer = predictor.predict(fields, model="tiny.gguf", hf_config=config, quant="F32", threads=1)
    assert all(flag in answer.command for flag in flags)
    with started(answer.command, tmp_path) as (client, _):
        assert client.get("/props").json()["model_path"] == "tiny.gguf"
