"""The names in `tokcast.__all__`."""

import ast
import inspect
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import tokcast

RUN = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "RTX 4090"}
TABLE = b"model,quant,decode tok/s\nllama-3.1-8b,Q4_K_M,148.2\n"
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "vocab_size": 1000,
}
QUESTIONS = {
    "predict": {"device": "RTX 4090"},
    "check": {"device": "RTX 4090", "measured": {"decode_tps": 140}},
    "recommend": {"budget": 900, "limit": 2},
    "sweep": {"device": "RTX 4090", "over": "depth", "values": [0, 512]},
    "capacity": {"device": "RTX 4090"},
    "tune": {"device": "RTX 4090"},
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "zorb").mkdir()
    (tmp_path / "zorb" / "config.json").write_text(json.dumps(CONFIG))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("A download was tried."))
    return Path("zorb")


@pytest.fixture
def gguf_file(folder):
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter("zorb-Q8_0.gguf", "llama")
    writer.add_block_count(2)
    writer.add_embedding_length(256)
    writer.add_feed_forward_length(512)
    writer.add_head_count(4)
    writer.add_tensor("token_embd.weight", np.zeros((1000, 256), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("zorb-Q8_0.gguf")


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_call_gives_the_body_of_its_route(reader, name):
    fields, call = {"model": "qwen3-8b", **QUESTIONS[name]}, getattr(tokcast, name)
    body = reader.post(f"/{name}", json=fields).json()
    assert tokcast.to_dict(call(**fields)) == body
    assert tokcast.to_dict(call(fields | {"model": "llama-2-7b"}, model="qwen3-8b")) == body


def test_runnable_gives_the_body_of_its_route(reader):
    fields = {"device": "RTX 3090", "q": "qwen3", "limit": 2}
    assert tokcast.to_dict(tokcast.runnable(**fields)) == reader.get("/runnable", params=fields).json()


def test_tiers_gives_the_body_of_its_route(reader):
    body = reader.get("/tiers", params={"budgets": "1,000,2,500", "vendor": "Apple"}).json()
    assert [tier["budget"] for tier in body["tiers"]] == [1000, 2500]
    assert tokcast.to_dict(tokcast.tiers(budgets=(1000, 2500.0), vendor="Apple")) == body
    assert reader.post("/tiers", json={"budgets": [2500, "1k"], "vendor": "Apple"}).json() == body


def test_a_file_is_a_path_or_bytes(reader, tmp_path):
    (path := tmp_path / "runs.csv").write_bytes(TABLE)
    fill = {"device": "RTX 4090", "quant": "Q8_0"}
    body = reader.post("/check/file", params=fill, content=TABLE).json()
    for source in (TABLE, path, str(path)):
        assert tokcast.to_dict(tokcast.check_file(source, **fill)) == body
        (run,) = tokcast.to_dict(tokcast.read_measurements(source, fill))["measurements"]
        assert (run["setup"]["device"], run["setup"]["quant"]) == ("RTX 4090", "Q4_K_M")
    with pytest.raises(FileNotFoundError):
        tokcast.read_measurements(tmp_path / "absent.csv")


def test_a_request_object_is_taken(predictor):
    request = tokcast.Request(**RUN)
    assert tokcast.predict(request) == predictor.predict(RUN)
    assert tokcast.predict(request, depth=900) == predictor.predict(RUN, depth=900)
    assert tokcast.capacity(request) == tokcast.capacity(RUN)
    (run,) = tokcast.read_measurements(TABLE, device="RTX 4090").measurements
    assert tokcast.predict(run.check_request()) == predictor.predict(run.setup)


@pytest.mark.parametrize("form", [str, Path])
def test_a_local_model_is_read_as_at_the_command_line(cli, folder, gguf_file, form):
    for path in (gguf_file, folder, folder / "config.json"):
        printed = json.loads(cli("predict", path, "--device", "RTX 4090", "--json").out)
        assert tokcast.predict(model=form(path), device="RTX 4090", quant=None).to_dict() == printed


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_call_takes_a_local_model(folder, name):
    call, fields = getattr(tokcast, name), QUESTIONS[name]
    described = call(fields, model="zorb", hf_config=CONFIG, model_path=str(folder))
    assert call(fields, model=folder) == described


def test_a_local_model_fills_a_file(folder):
    (run,) = tokcast.check_file(b"gpu,decode tok/s\nRTX 4090,900\n", model=folder).results
    assert run.measurement["hf_config"] == CONFIG


def test_a_file_is_read_even_if_its_name_is_a_known_model(gguf_file):
    named = gguf_file.rename("Qwen3-8B-Q4_K_M.gguf")
    assert tokcast.predict(model=str(named), device="4090") == tokcast.predict(model=named, device="4090")
    assert tokcast.predict(model=str(named), device="4090").resolved.params_b < 1


def test_a_known_name_stays_a_name_beside_a_folder_of_that_name(predictor, folder):
    named = folder.rename("Qwen3-8B")
    assert tokcast.predict(model=str(named), device="4090") == predictor.predict(
        model=str(named), device="4090"
    )
    assert tokcast.predict(model=named, device="4090").resolved.params_b < 1


@pytest.mark.parametrize("name", ["acme/absent", "acme/empty", "zorb\N{SNOWMAN}.gguf"])
def test_a_missing_model_is_an_error_and_no_download(folder, name):
    Path("acme/empty").mkdir(parents=True)
    with pytest.raises(tokcast.UnknownNameError):
        tokcast.predict(model=name, device="4090")
    with pytest.raises(tokcast.InputError, match="neither a file nor a folder"):
        tokcast.predict(model=Path(name), device="4090")


def test_the_predictor_and_the_server_open_no_path(predictor, reader, folder):
    fields = {"model": str(folder.absolute()), "device": "4090"}
    assert tokcast.predict(fields).fit.verdict == "fits"
    assert reader.post("/predict", json=fields).status_code == 422
    for model in (fields["model"], folder):
        with pytest.raises(tokcast.InputError):
            predictor.predict(fields, model=model)


def test_each_name_is_what_type_checkers_are_told_and_is_documented():
    imports = (
        node for node in ast.walk(ast.parse(inspect.getsource(tokcast))) if type(node) is ast.ImportFrom
    )
    homes = {alias.name: node.module for node in imports for alias in node.names}
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    for name in tokcast.__all__:
        assert getattr(tokcast, name) is getattr(import_module(homes[name]), name)
        assert f"`{name}`" in page or f"tokcast.{name}" in page
    assert not hasattr(tokcast, "shipped_predictor")


def test_only_what_is_needed_is_imported():
    script = f"""
import sys, tokcast
assert not {{"numpy", "pydantic"}} & set(sys.modules)
tokcast.predict({RUN})
assert "tokcast.training.readers" not in sys.modules
tokcast.check_file({TABLE}), tokcast.sweep({RUN}), tokcast.tiers(vendor="Apple")
assert not {{"fastapi", "starlette", "sqlalchemy", "typer", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
