"""An engine that cannot run on a machine gets the same answer on every surface."""

import json

import pytest

import tokcast

MODEL = {"model": "qwen3-8b"}


@pytest.mark.parametrize(
    ("engine", "device"), [("vllm", "P40"), ("tensorrt-llm", "RX 7900 XTX"), ("tensorrt-llm", "M4 Max 64GB")]
)
def test_every_surface_gives_the_reason(reader, cli, engine, device):
    machine = {"engine": engine, "device": device}
    fields = MODEL | machine
    reason = tokcast.predict(**fields).fit.reason
    assert reason

    def get(route, **query):
        return reader.get(route, params=query).raise_for_status().json()

    def post(route, body):
        return reader.post(route, json=body).raise_for_status().json()

    served = get("/capacity", **fields)
    predictions = [
        get("/predict", **fields),
        post("/predict/batch", {"requests": [fields]})["results"][0],
        get("/sweep", **MODEL, engine=engine, over="device", values=device)["points"][0]["prediction"],
        post("/check", fields | {"measured": {"decode_tps": 20}})["prediction"],
        served["prediction"],
        json.loads(cli("predict", "qwen3-8b", "--device", device, "--engine", engine, "--json").out),
    ]
    for prediction in predictions:
        assert (prediction["fit"]["verdict"], prediction["fit"]["reason"]) == ("no", reason)
        assert prediction["decode_tps"] is prediction["command"] is None
    assert (served["users"], served["limited_by"]) == (0, "engine")
    for reply in (get("/runnable", **machine), get("/recommend", **MODEL, engine=engine, devices=device)):
        assert (reply["options"], reply["reason"]) == ([], reason)
    assert reason in reader.get("/badge.svg", params=fields).text
    assert reason in " ".join(cli("predict", "qwen3-8b", "--device", device, "--engine", engine).out.split())
