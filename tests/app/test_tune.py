"""Tuning over HTTP, at a terminal and in Python."""

import json
import shlex
import subprocess
import sys

import tokcast

ASK = {"model": "Qwen3.6-27B", "device": "RTX 3090", "context": 131_072}
FLAGS = ("Qwen3.6-27B", "--device", "RTX 3090", "--context", 131_072)


def flat(text):
    return " ".join(text.split())


def test_every_surface_gives_the_same_answer(reader, cli):
    reply = reader.get("/tune", params=ASK).json()
    assert reply == reader.post("/tune", json=ASK).json() == tokcast.to_dict(tokcast.tune(**ASK))
    assert reply == json.loads(cli("tune", *FLAGS, "--json").out)
    assert reply["steps"][0].keys() >= {"change", "gain", "cost"}
    for name in ("baseline", "best"):
        assert reader.post("/predict", json=reply[name]["request"]).json() == reply[name]["prediction"]


def test_own_runs_go_in_a_query_and_come_back_in_the_request(reader):
    runs = [{"model": "llama-3.1-8b", "measured": {"decode_tps": 100}}]
    best = reader.get("/tune", params=ASK | {"own_runs": json.dumps(runs)}).json()["best"]
    assert best["request"]["own_runs"] == runs and best["prediction"]["own_runs"]["used"] == 1
    assert reader.post("/predict", json=best["request"]).json() == best["prediction"]


def test_bad_input_names_its_field(reader, cli):
    refused = reader.get("/tune", params=ASK | {"goal": "joy"})
    assert refused.status_code == 422 and refused.json()["errors"][0]["field"] == "goal"
    status, _, error = cli("tune", *FLAGS, "--kv-type", "f16", "--lowest-kv-type", "q4_0")
    assert status == 2 and "--kv-type is stated" in error


def test_the_report_has_each_change_its_cost_and_the_command(cli):
    answer, out = tokcast.tune(ASK), cli("tune", *FLAGS).out
    assert answer.best.prediction.command in out.splitlines() and "At start" in out
    for step in answer.steps:
        assert f"{step.summary} Cost: {step.cost}" in flat(out)
    assert all(len(line) <= 80 for line in out.splitlines() if not line.startswith("llama-server"))


def test_a_further_step_prints_flags_that_reach_it(cli):
    ask = ("llama-3.3-70b", "--device", "2x 3090", "--context", 32_768)
    flags = next(line for line in cli("tune", *ask).out.splitlines() if "Ask again with" in line)
    again = json.loads(cli("tune", *ask, *shlex.split(flags.partition("with")[2]), "--json").out)
    assert "-ctk q8_0 -ctv q8_0 -sm tensor" in again["best"]["prediction"]["command"]


def test_an_engine_without_a_command_gets_the_names_of_its_settings(cli):
    assert "K and V Cache Quantization Type" in flat(cli("tune", *FLAGS, "--engine", "LM Studio").out)


def test_no_device_means_this_machine(cli, this_machine):
    this_machine("NVIDIA GeForce RTX 3090, 24576 MiB")
    out = cli("tune", "Qwen3.6-27B", "--context", 131_072).out
    assert out.startswith("No device was given") and "--kv-type q8_0" in out


def test_a_prediction_ends_with_a_hint_and_shows_the_start_of_its_context(cli):
    out, start = cli("predict", *FLAGS).out, tokcast.predict(ASK, depth=0).decode_tps.value
    assert f"Decode, context empty {start:.1f} tok/s" in flat(out)
    assert out.index("Run it with") < out.index("It can be faster") < out.index("Add --kv-type q8_0")
    assert json.loads(cli("predict", *FLAGS, "--json").out) == tokcast.predict(ASK).to_dict()

    too_large = cli(
        "predict", "llama-3.1-8b", "--device", "4090", "--engine", "vllm", "--context", 65_536
    ).out
    assert "It can fit" in too_large and "Add --kv-type fp8" in too_large
    plain = cli("predict", "llama-3.1-8b", "--device", "RTX 4090").out
    assert "It can" not in plain and "context empty" not in plain


def test_a_prediction_without_a_hint_loads_nothing_heavy():
    script = (
        "import sys; from tokcast.app.cli import run; "
        "run(['predict', 'llama-3.1-8b', '--device', 'RTX 4090', '--json']); "
        "assert 'tokcast.models.tune' not in sys.modules; "
        "run(['predict', 'llama-3.1-8b', '--device', 'RTX 4090']); "
        "assert 'tokcast.models.tune.hints' in sys.modules; "
        "assert not {'numpy', 'tokcast.models.guide.shapes'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
