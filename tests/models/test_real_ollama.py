"""The printed command makes the real Ollama load a local file with its settings. Nothing is pulled."""

import os
import re
import shutil
import subprocess

import pytest
import tiny_models
from servers import free_port, require

pytestmark = pytest.mark.slow

_LISTENING = "until grep -qs Listening server.log; do sleep 0.1; done;"


def command_for(predictor, folder, **fields):
    config = tiny_models.grouped_query(folder / "it's tiny.gguf", speaks=True)
    model = {"hf_config": config, "model_path": "~/it's tiny.gguf", "quant": "F32"}
    return predictor.predict(model | fields, device="Ryzen 9 7950X", engine="ollama").command


def loads(line, folder, **variables):
    """The settings of each load. With no input, `ollama run` loads the model and ends."""
    require(shutil.which("ollama"), "ollama is not on PATH")
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLLAMA_NO_CLOUD": "1", **variables}
    words = ["bash", "-c", f"{line}; wait"]  # until the server has stopped
    subprocess.run(words, cwd=folder, env=env, input=b"", capture_output=True, check=True, timeout=300)
    log = (folder / "server.log").read_text()
    require("(version 0.24." in log, "the settings are read from the log of Ollama 0.24, and this is another")
    return re.findall(r"Operation:commit.*", log)


def test_the_settings_of_its_own_server_take_effect(predictor, tmp_path):
    command = command_for(predictor, tmp_path, context=3000, batch=2, kv_type="q8_0", ubatch=128, threads=1)
    # Only the port, the log's place and the wait differ: on a busy machine, the server can be slow to start.
    command = command.replace(":11435", f":{free_port()}").replace(">/dev/null", ">server.log")
    (load,) = loads(command.replace("sleep 3;", _LISTENING), tmp_path)
    assert (
        "Parallel:2 BatchSize:128 FlashAttention:Enabled KvSize:6000 KvCacheType:q8_0 NumThreads:1 " in load
    )


def test_a_running_server_takes_the_context_for_a_file_and_for_a_tag(predictor, tmp_path):
    from_file = command_for(predictor, tmp_path, context=3000)
    from_tag = predictor.predict(model="qwen3:0.6b", device="RTX 4090", engine="ollama", context=2000).command
    as_tag = f"ollama cp {from_file.split()[-1]} qwen3:0.6b"  # the tiny model, so that nothing is pulled
    line = f"ollama serve >server.log 2>&1 & {_LISTENING} {from_file} && {as_tag} && {from_tag}; kill $!"
    first, second = loads(line, tmp_path, OLLAMA_HOST=f"127.0.0.1:{free_port()}")
    assert re.search("Parallel:1 .* KvSize:3000 ", first) and re.search("Parallel:1 .* KvSize:2000 ", second)
