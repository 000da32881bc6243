"""The printed command makes the real Ollama load a local file with its settings. Nothing is pulled."""

import os
import re
import shutil
import subprocess

import pytest
import tiny_models
from servers import free_port, require

pytestmark = pytest.mark.slow


def test_the_settings_take_effect(predictor, tmp_path):
    require(shutil.which("ollama"), "ollama is not on PATH")
    config = tiny_models.grouped_query(tmp_path / "it's tiny.gguf", speaks=True)
    fields = {"context": 3000, "batch": 2, "kv_type": "q8_0", "ubatch": 128, "threads": 1}
    command = predictor.predict(
        fields,
        hf_config=config,
        model_path="~/it's tiny.gguf",
        quant="F32",
        device="Ryzen 9 7950X",
        engine="ollama",
    ).command
    # Only the port, the log's place and the wait differ: on a busy machine, the server can be slow to start.
    command = command.replace(":11435", f":{free_port()}").replace(">/dev/null", ">server.log")
    command = command.replace("sleep 3;", "until grep -qs Listening server.log; do sleep 0.1; done;")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1"}
    # With no input, `ollama run` loads the model and ends. `wait` returns once the server has stopped.
    line = ["bash", "-c", f"{command}; wait"]
    subprocess.run(line, cwd=tmp_path, env=env, input=b"", capture_output=True, check=True, timeout=300)
    log = (tmp_path / "server.log").read_text()
    require("(version 0.24." in log, "the settings are read from the log of Ollama 0.24, and this is another")
    (load,) = re.findall(r"Operation:commit.*", log)
    assert (
        "Parallel:2 BatchSize:128 FlashAttention:Enabled KvSize:6000 KvCacheType:q8_0 NumThreads:1 " in load
    )
