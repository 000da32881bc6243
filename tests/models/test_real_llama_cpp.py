"""The predicted command starts the real llama-server, which then allocates the predicted cache."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import command_lines
import httpx
import pytest
import tiny_models
from servers import TOKCAST, free_port, require

import tokcast

pytestmark = pytest.mark.slow

_START_TIMEOUT_S = 120
_CHOICES = ("-fa", "-ctk", "-ctv", "-sm", "-dev", "--numa", "--spec-type")


@pytest.fixture(autouse=True)
def llama_server():
    require(shutil.which("llama-server"), "llama-server is not on PATH")


def _environment(home):
    env = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    return env | {"HOME": str(home), "LLAMA_OFFLINE": "1"}


@contextmanager
def started(command, folder):
    """Paste a command into bash, with `folder` as the home. Gives the server's client and start-up log."""
    port, log_path = free_port(), folder / "server.log"
    env = _environment(folder) | {"LLAMA_ARG_PORT": str(port), "LLAMA_LOG_VERBOSITY": "9"}
    with log_path.open("wb") as log:  # bash replaces itself with a lone command, so this is the server
        process = subprocess.Popen(["bash", "-c", command], cwd=folder, env=env, stdout=log, stderr=log)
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
        ({"device": "2x EPYC 9654"}, ["--numa distribute"]),
        ({"device": "RTX 3090", "kv_type": "fp8"}, ["-ctk q8_0"]),
        ({"device": "Ryzen 9 7950X", "split": "none"}, ["-ngl 0", "-dev none"]),
    ],
)
def test_the_engine_accepts_the_placement_flags(predictor, tmp_path, fields, flags):
    config = tiny_models.latent_experts(tmp_path / "tiny.gguf")
    answer = predictor.predict(fields, model="tiny.gguf", hf_config=config, quant="F32", threads=1)
    assert all(flag in answer.command for flag in flags)
    with started(answer.command, tmp_path) as (client, _):
        assert client.get("/props").json()["model_path"] == "tiny.gguf"


def reply(client, **options):
    body = {"prompt": "Hello", "n_predict": 24, "ignore_eos": True, "temperature": 0} | options
    return client.post("/completion", json=body, timeout=_START_TIMEOUT_S).raise_for_status().json()


@pytest.mark.parametrize(
    ("shard_tensors", "typed", "loaded"),
    [
        (0, "it's tiny.gguf", "it's tiny.gguf"),
        (15, "it's tiny-00001-of-00003.gguf", "it's tiny-00001-of-00003.gguf"),
        (15, "it's tiny-00003-of-00003.gguf", "it's tiny-00001-of-00003.gguf"),
        (15, "", "it's tiny-00001-of-00003.gguf"),
    ],
)
def test_the_command_line_prints_a_command_that_serves_a_local_file(tmp_path, shard_tensors, typed, loaded):
    (folder := tmp_path / "my models").mkdir()
    tiny_models.grouped_query(folder / "it's tiny.gguf", speaks=True, shard_tensors=shard_tensors)
    predict = [*TOKCAST, "predict", f"~/my models/{typed}", "--device", "Ryzen 9 7950X", "--threads", "1"]
    printed = subprocess.run(predict, env=_environment(tmp_path), capture_output=True, text=True, check=True)
    (command,) = (line for line in printed.stdout.splitlines() if line.startswith("llama-server "))
    with started(command, tmp_path) as (client, _):
        assert client.get("/props").json()["model_path"] == str(folder / loaded)
        assert reply(client)["timings"]["predicted_n"] == 24


def test_a_tuned_command_starts_with_the_predicted_cache(tmp_path):
    """The card is given so little room that even this model's f16 cache does not fit."""
    config = tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True)
    fields = {"model": "tiny.gguf", "hf_config": config, "quant": "F32", "device": "RTX 4090", "threads": 1}
    answer = tokcast.tune(fields, context=32_768, batch=8, usable_memory_gb=0.9)
    best = answer.best.prediction
    assert answer.steps[0].makes_fit and "-ctk q8_0" in best.command
    with started(best.command, tmp_path) as (client, log):
        assert reply(client)["timings"]["predicted_n"] == 24
    assert logged_mib(log, "KV") == pytest.approx(best.fit.kv_cache_gib * 1024, abs=0.02)


def test_the_engine_really_speculates(predictor, tmp_path):
    config = tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True)
    fields = {"model": "tiny.gguf", "hf_config": config, "quant": "F32", "device": "RTX 4090", "threads": 1}
    text = "abcdefghijklmnopqrstuv" * 3  # a grammar makes the random model repeat its prompt
    with started(predictor.predict(fields, speculative=True).command, tmp_path) as (client, _):
        assert reply(client, prompt=text, grammar=f'root ::= "{text}"')["timings"]["draft_n_accepted"] > 0


def test_the_engine_drafts_with_a_second_model(predictor, tmp_path):
    tiny_models.grouped_query(tmp_path / "tiny.gguf", speaks=True)
    fields = {"model": "qwen3-14b", "model_path": "tiny.gguf", "device": "RTX 4090", "kv_type": "q8_0"}
    command = predictor.predict(fields, threads=1, speculative=True).command
    with started(re.sub(r"-hfd \S+", "-md tiny.gguf", command), tmp_path) as (client, log):
        assert reply(client)["timings"]["predicted_n"] == 24
    assert "draft-simple" in log and "K (f16)" not in log


def test_the_engine_drafts_as_many_tokens_as_stated_with_the_named_file(predictor, tmp_path):
    for name in ("tiny.gguf", "Qwen3-0.6B.gguf"):
        tiny_models.grouped_query(tmp_path / name, speaks=True)
    fields = {"model": "qwen3-14b", "model_path": "tiny.gguf", "device": "RTX 4090", "threads": 1}
    command = predictor.predict(fields, draft_model="./Qwen3-0.6B.gguf", draft_tokens=5).command
    # A random model is never sure enough of a token to draft it.
    with started(f"{command} --spec-draft-p-min 0", tmp_path) as (client, log):
        timings = reply(client)["timings"]
    steps = timings["predicted_n"] - timings["draft_n_accepted"] - 1
    assert "Qwen3-0.6B.gguf" in log and 4 * (steps - 1) < timings["draft_n"] <= 5 * (steps + 1)


def test_the_engine_parses_every_flag_and_value_that_is_printed(predictor, tmp_path):
    """It reads its arguments in order, and --version ends it before it loads or fetches anything.
    To try an older build, put it first on PATH and set TOKCAST_TEST_LLAMA_BUILD to its number."""
    build = os.environ.get("TOKCAST_TEST_LLAMA_BUILD")

    def parses(words):
        done = subprocess.run([*words, "--version"], env=_environment(tmp_path), capture_output=True)
        return done.returncode == 0

    assert not parses(["llama-server", "-sm", "graph"]) and not parses(["llama-server", "--no-such-flag"])
    local_vision = {"model": "gemma-3-12b-it-Q4_K_M.gguf", "device": "RTX 4090", "vision": True}
    asks = [local_vision, *command_lines.requests("llama.cpp", 1000)]
    asks += list(command_lines.tuned(predictor, [ask | {"engine_version": build} for ask in asks[:200]]))
    seen = set()
    for _, answer in command_lines.answers(predictor, [ask | {"engine_version": build} for ask in asks]):
        call = command_lines.engine_call(answer.command)
        flags = filter(command_lines.is_flag, call.words)
        kinds = {(flag, call.get(flag) if flag in _CHOICES else None) for flag in flags}
        # Only a build with RPC has that flag, and the tests' own build is older than DFlash.
        is_absent = "--rpc" in call.words or ("draft-dflash" in call.words and not build)
        if not is_absent and kinds - seen:
            assert parses(call.words), answer.command
            seen |= kinds
    assert {"-hf", "-hff", "-hfd", "--no-mmproj", "--mmproj", "-ts"} <= {flag for flag, _ in seen}
    methods = ("draft-mtp", "draft-simple", "draft-eagle3", "ngram-simple")
    assert build or {("--spec-type", name) for name in methods} <= seen
