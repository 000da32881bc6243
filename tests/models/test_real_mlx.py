"""The printed command makes the real mlx_lm.server answer from a local folder. On Linux it uses the CPU."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
import tiny_models
from servers import free_port, require

pytestmark = pytest.mark.slow

_TIMEOUT_S = 120


def generated_tokens(command, folder):
    """Paste a command into bash, with `folder` as the home, and ask its server for eight tokens."""
    port, log_path = free_port(), folder / "server.log"
    # Compiled kernels would need a C++ compiler on Linux.
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "HF_HUB_OFFLINE": "1", "MLX_DISABLE_COMPILE": "1"}
    body = {"prompt": "w5 w6 w7", "max_tokens": 8, "logit_bias": {"0": -100}}  # never the last token
    with log_path.open("wb") as log:  # bash replaces itself with a lone command, so this is the server
        line = ["bash", "-c", f"{command} --port {port}"]
        process = subprocess.Popen(line, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _TIMEOUT_S
        with httpx.Client(trust_env=False, timeout=_TIMEOUT_S) as client:
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.ConnectError):
                    reply = client.post(f"http://127.0.0.1:{port}/v1/completions", json=body)
                    assert reply.status_code == 200, reply.text
                    return reply.json()["usage"]["completion_tokens"]
                time.sleep(0.1)
        raise AssertionError(f"{command}\n{log_path.read_text(errors='replace')[-3000:]}")
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("sliding", "fields", "flags"),
    [
        (False, {"kv_type": "q8_0", "ubatch": 128}, ["--kv-bits 8", "--prefill-step-size 128"]),
        (True, {"kv_type": "q8_0", "batch": 2}, ["--decode-concurrency 2"]),
    ],
)
def test_the_server_answers_from_a_local_folder(predictor, tmp_path, sliding, fields, flags):
    require(shutil.which("mlx_lm.server"), "mlx_lm.server is not on PATH")
    config = tiny_models.checkpoint_folder(tmp_path / "it's tiny", sliding)
    command = predictor.predict(
        fields, hf_config=config, model_path="~/it's tiny", quant="F16", device="M4 Pro", engine="mlx"
    ).command
    assert all(flag in command for flag in flags)
    assert ("--kv-bits" in command) != sliding  # a rotating cache cannot be quantised
    assert generated_tokens(command, tmp_path) == 8
