"""`tokcast check --mine`, `tokcast runs`, and the runs in later commands. The speeds are made up."""

import json
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tokcast
from tokcast.app.saved_runs import files, runs_folder
from tokcast.app.saved_runs.machine import this_computer
from tokcast.models.request import MAX_OWN_RUNS
from tokcast.training.data.record import Measurement

FIXTURE = Path(__file__).parents[2] / "fixtures" / "saved-runs-1"
QUESTION = ("predict", "qwen3-14b")
TABLE = """\
ggml_cuda_init: found 1 CUDA devices:
  Device 0: NVIDIA GeForce RTX 3090, compute capability 8.6, VMM: yes
| model | size | params | backend | ngl | test | t/s |
| --- | ---: | ---: | --- | --: | ---: | ---: |
| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CUDA | 99 | pp512 | 4000.00 ± 10.00 |
| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CUDA | 99 | tg128 | 120.00 ± 0.50 |
"""


@pytest.fixture
def mine(say):
    def save(*more, model="qwen3-8b", tps=90):
        return say("check", "--mine", "--model", model, "--quant", "Q4_K_M", "--decode-tps", tps, *more)

    return save


def record(model="qwen3-8b", tps=90.0, **setup):
    setup = {"model": model, "quant": "Q4_K_M", "device": "RTX 3090", "engine": "llama.cpp"} | setup
    return Measurement.parse({"setup": setup, "measured": {"decode_tps": tps}})


def reasons(ask):
    return [each["reason"] for each in ask("runs")]


def test_later_commands_use_a_saved_run_and_say_so(mine, ask, say):
    typical = ask(*QUESTION)
    assert not runs_folder().exists()
    status, said = mine()
    assert status == 0 and "Commands that name no device now use it." in said
    own = ask(*QUESTION)
    assert own["decode_tps"]["value"] < 0.9 * typical["decode_tps"]["value"]
    assert own["warnings"] == typical["warnings"]
    for command in (QUESTION, ("runnable", "--q", "qwen3-8b"), ("sweep", "qwen3-8b", "--over", "quant")):
        assert "It uses your saved run, which --no-own-runs leaves out." in say(*command)[1]
    assert ask("tune", "qwen3-8b")["best"]["prediction"]["own_runs"]["used"] == 1
    assert ask(*QUESTION, "--no-own-runs") == typical


def test_a_named_device_and_given_runs_leave_the_saved_ones_out(mine, ask, say):
    assert "No run has been saved." in say(*QUESTION, "--own-runs", "saved")[1]
    mine()
    assert ask(*QUESTION, "--device", "RTX 3090")["own_runs"] is None
    assert ask(*QUESTION, "--device", "RTX 3090", "--own-runs", "saved")["own_runs"]["used"] == 1
    given = json.dumps([{"model": "gemma-3-4b", "measured": {"decode_tps": 150}}])
    assert [run["model"] for run in ask(*QUESTION, "--own-runs", given)["own_runs"]["runs"]] == ["gemma-3-4b"]
    assert say(*QUESTION, "--own-runs", given, "--no-own-runs")[0] == 2
    assert say("sweep", "qwen3-8b", "--over", "device", "--values", "3090,4090")[0] == 0


def test_neither_the_server_nor_the_library_reads_the_store(mine, client):
    mine()
    fields = {"model": "qwen3-14b", "device": "RTX 3090"}
    assert client.get("/predict", params=fields).json()["own_runs"] is None
    assert tokcast.predict(**fields).own_runs is None
    script = "import sys, tokcast.app.main, tokcast.app.api; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "tokcast.app.main" in loaded and "saved_runs" not in loaded and "tokcast.app.bench" not in loaded


def test_exported_runs_give_a_server_the_same_answer(mine, ask, cli, client):
    mine()
    body = ask("detect")["request"] | {
        "model": "qwen3-14b",
        "own_runs": json.loads(cli("runs", "export").out),
    }
    assert client.post("/predict", json=body).json()["decode_tps"] == ask(*QUESTION)["decode_tps"]


def test_a_pasted_table_is_one_run_however_often_it_is_saved(say, ask, tmp_path):
    (tmp_path / "bench.txt").write_text(TABLE)
    assert [say("check", "--mine", "bench.txt")[0] for _ in range(2)] == [0, 0]
    (saved,) = ask("runs")
    assert saved["run"]["measured"]["decode_tps"] == 120 and saved["run"]["measured"]["prefill_tps"] == 4000
    setup = saved["run"]["setup"]
    assert (setup["prompt_tokens"], setup["decode_depth"], setup["backend"]) == (512, 0, "cuda")
    assert "7950X" in setup["cpu"]
    joined, apart = ask(*QUESTION), ask(*QUESTION, "--own-runs", "bench.txt")
    for phase in ("decode_tps", "prefill_tps"):
        assert joined[phase]["value"] == pytest.approx(apart[phase]["value"], rel=0.02)


@pytest.mark.parametrize(
    ("sentence", "why"),
    [
        (
            "90 tok/s with Qwen3 8B on an RTX 4090",
            'measured on "RTX 4090", which was not found in this machine',
        ),
        ("90 tok/s with Qwen3 8B on 2x RTX 3090", "which was not found in this machine"),
        ("9 tok/s with Qwen3 8B on a Ryzen 5 5600X", "which was not found in this machine"),
        ("9000 tok/s with Qwen3 32B", "It cannot be what it says"),
    ],
)
def test_a_run_that_cannot_be_this_machines_is_not_saved(say, stored, sentence, why):
    status, said = say("check", "--mine", sentence)
    assert status == 1 and "The run was not saved." in said and why in said
    assert stored() == {}


def test_the_sound_runs_of_a_file_are_saved_and_json_stays_json(cli, ask, tmp_path):
    rows = ["qwen3-8b,Q4_K_M,90", "no-such-thing,Q4_K_M,90", "gemma-3-4b,Q4_K_M,130"]
    (tmp_path / "runs.csv").write_text("\n".join(["model,quant,decode_tps", *rows]))
    status, out, err = cli("check", "--mine", "runs.csv", "--json")
    assert (status, len(json.loads(out)), len(ask("runs"))) == (1, 3, 2)
    assert "1 run was not saved. Its model or its device is not known." in err


def test_too_many_runs_at_once_are_refused(say, stored, tmp_path):
    (tmp_path / "runs.csv").write_text("model,quant,decode_tps\n" + "qwen3-8b,Q4_K_M,120\n" * 201)
    status, said = say("check", "--mine", "runs.csv")
    assert (status, stored()) == (2, {}) and "201 runs, so none was saved" in said


def test_some_of_the_cards_and_the_processor_are_this_machine(machine, say, ask):
    machine("RTX 3090", "RTX 3090")
    for speed, part in ((100, "an RTX 3090"), (95, "2x 3090"), (11, "a Ryzen 9 7950X")):
        assert say("check", "--mine", f"{speed} tok/s with Qwen3 8B Q4_K_M on {part}")[0] == 0
    setups = [each["run"]["setup"] for each in ask("runs")]
    checked = [tokcast.predict(**setup).resolved for setup in setups]
    assert [(each.backend, each.device_count) for each in checked][1:] == [("cuda", 2), ("cuda", 1)]
    assert checked[0].backend == "cpu" and ask(*QUESTION)["own_runs"]["used"] == 3


def test_the_newest_run_of_a_set_up_counts(mine, ask):
    mine(tps=60)
    slow = ask(*QUESTION)["decode_tps"]["value"]
    assert "which had 60.0 tok/s of decode" in mine(tps=125)[1]
    answer = ask(*QUESTION)
    assert answer["decode_tps"]["value"] > 1.5 * slow and len(answer["own_runs"]["runs"]) == 1
    assert reasons(ask) == [None, f"The newer run {ask('runs')[0]['id']} has the same set-up."]


def test_a_figure_that_is_set_aside_is_kept_but_neither_warns_nor_displaces(mine, ask, say):
    warnings, prompt = ask(*QUESTION)["warnings"], ("--prompt-tokens", 512)
    mine(*prompt, "--prefill-tps", 3000, tps=100)
    assert "Later commands will not use it. Decode at 5 tok/s is set aside" in mine(*prompt, tps=5)[1]
    assert "Decode at 6 tok/s is set aside" in mine(*prompt, "--prefill-tps", 4000, tps=6)[1]
    assert ask(*QUESTION)["warnings"] == warnings
    exported = [run["measured"] for run in json.loads(say("runs", "export")[1].rpartition("]")[0] + "]")]
    assert exported == [{"prefill_tps": 4000}, {"decode_tps": 100}]
    assert [each["used"] for each in ask("runs")] == [True, False, True]


def test_a_warning_names_the_run_by_its_id(mine, ask):
    for model, tps in (("qwen3-8b", 120), ("qwen3-14b", 72), ("qwen3-32b", 35), ("llama-3.1-8b", 55)):
        mine(model=model, tps=tps)
    assert any(f"(id {ask('runs')[0]['id']}): Decode at 55" in line for line in ask(*QUESTION)["warnings"])


def test_a_new_card_retires_the_old_ones_runs_but_not_the_processors(machine, mine, ask, say):
    mine()
    mine("--backend", "cpu", tps=11)
    machine("RTX 4090")
    assert "It uses 1 of your 2 saved runs" in say(*QUESTION)[1]
    assert reasons(ask)[0] is None and "RTX 3090 is not named as part of this machine" in reasons(ask)[1]
    machine("RTX 3090", cpu="AMD Ryzen 5 5600X 6-Core Processor")
    assert "None of the 2 saved runs is used" in say(*QUESTION)[1]
    assert ask(*QUESTION)["own_runs"] is None


def test_a_cards_runs_are_not_used_where_no_card_is_left(machine, mine, ask):
    mine()
    machine()
    assert "Later commands will not use it." in mine("--device", "RTX 4090", tps=130)[1]
    assert all("was not found in this machine" in reason for reason in reasons(ask))
    assert ask(*QUESTION)["own_runs"] is None


@pytest.mark.parametrize(
    ("details", "why"),
    [({"no_kv_offload": True}, "cache was in host RAM"), ({"recomputed": {"decode_tps": 45}}, "token count")],
)
def test_a_run_that_says_nothing_of_the_machine_is_set_aside(ask, say, tmp_path, details, why):
    (tmp_path / "run.json").write_text(record().replace(details=details).model_dump_json(exclude_none=True))
    given = ask(*QUESTION, "--own-runs", "run.json")["own_runs"]
    assert given["used"] == 0 and why in given["runs"][0]["set_aside"][0]
    assert why in say("check", "--mine", "run.json")[1].partition("Later commands will not use it.")[2]
    assert ask(*QUESTION)["own_runs"] is None


def test_computers_that_share_a_home_keep_to_their_own_runs(ask, say, monkeypatch):
    here = files.Computer(id="a", name="left", os="linux")
    for module in ("saved_runs", "runs"):
        monkeypatch.setattr(f"tokcast.app.cli.{module}.this_computer", lambda: here)
    others = [{"id": "b", "name": "right"}, {"os": "windows"}, {"id": "c"}, {"name": "renamed"}]
    for index, changes in enumerate(others):
        files.save(record(depth=4**index * 100), here.replace(**changes))
    assert reasons(ask) == [
        None,
        None,
        "It was saved under Windows.",
        "It was saved on another computer, right.",
    ]
    assert ask(*QUESTION)["own_runs"]["used"] == 2
    assert "Removed 3 runs. This keeps 1 that another computer saved" in say("runs", "remove", "--all")[1]


def test_a_what_if_does_not_rewrite_the_runs_but_a_better_fact_does(mine, ask):
    def ratio(*more):
        return ask(*QUESTION, *more)["own_runs"]["runs"][0]["decode_ratio"]

    mine()
    for what_if in (("--power-limit-w", 150), ("--backend", "vulkan"), ("--device-memory-gb", 4)):
        assert ratio(*what_if) == pytest.approx(ratio(), rel=0.01)
    mine("--backend", "cpu", tps=11)
    assert ratio("--threads", 2) == pytest.approx(ratio(), rel=0.01)
    assert ratio("--ram", "64GB DDR5-8000 2ch") < 0.9 * ratio()


def test_ram_that_was_described_only_for_the_run_is_the_same_ram(mine, ask):
    mine("--backend", "cpu", "--ram", "64GB DDR5-8000 2ch", tps=16)
    answer = ask("predict", "qwen3-8b", "--backend", "cpu")
    assert answer["own_runs"]["decode_ratio"] > 1.1
    assert answer["decode_tps"]["value"] == pytest.approx(16, rel=0.1)


def test_the_build_that_was_measured_last_is_taken_as_installed(mine, ask):
    def versions(*more):
        return [
            run.get("engine_version") for run in ask("tune", "qwen3-8b", *more)["best"]["request"]["own_runs"]
        ]

    mine("--engine-version", "b4753", model="gemma-3-4b", tps=130)
    mine("--engine-version", "b6865")
    assert versions() == [None, "b4753"]
    assert versions("--engine-version", "b13000") == ["b6865", "b4753"]
    mine("--engine-version", "b6865", "--as-of", "2025-11-01")
    assert versions() == ["b6865", "b4753"]


def test_past_twenty_runs_each_model_and_the_one_asked_about_come_first(ask, say, predictor):
    def save(model, **setup):
        tps = predictor.predict(record(model, **setup).setup).decode_tps.value
        files.save(record(model, tps, **setup), this_computer())

    save("qwen3-14b", ubatch=128)
    save("qwen3-14b")
    save("gemma-3-4b")
    for ubatch in range(100, 125):
        save("qwen3-8b", ubatch=ubatch)
    models = [run["model"] for run in ask(*QUESTION)["own_runs"]["runs"]]
    assert models == ["qwen3-8b"] * (MAX_OWN_RUNS - 3) + ["gemma-3-4b", "qwen3-14b", "qwen3-14b"]
    assert "It uses 20 of your 28 saved runs" in say(*QUESTION)[1]


def test_runs_that_this_release_cannot_resolve_cost_no_answer(ask):
    files.save(record("a-model-that-was-withdrawn"), this_computer())
    files.save(record(), this_computer())
    assert ask(*QUESTION)["own_runs"]["used"] == 1
    assert "does not name one model" in reasons(ask)[1]


def test_format_1_still_opens(ask, monkeypatch):
    shutil.copytree(FIXTURE, runs_folder())
    monkeypatch.setattr("tokcast.app.cli.saved_runs.this_computer", files.Computer)
    runs, unreadable = files.read_all()
    assert (len(runs), unreadable) == (3, [])
    for run in runs:
        assert run.run.stated() == json.loads((FIXTURE / f"{run.id}.json").read_text())["run"]
    assert ask(*QUESTION)["own_runs"]["used"] == 3


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b'{"format_version": 2, "more": true}', "is in format version 2, which needs a newer tokcast"),
        (b'{"format_version": 1, "run": {"set', "is damaged (it is not whole JSON)"),
        (b'{"format_version": 1}', "is damaged (saved_at: Field required)"),
        (b"[" * 100_000, "is damaged"),
        (b"\xff\xfe\0", "is damaged"),
        (b"", "is damaged"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_costs_a_note_and_is_left(mine, ask, say, stored, content, why):
    mine()
    ((name, _),) = stored().items()
    (runs_folder() / name).write_bytes(content)
    assert mine()[0] == 0  # the same run, which would have the same name
    answer = ask(*QUESTION)
    assert answer["own_runs"]["used"] == 1 and any(why in line for line in answer["warnings"])
    assert why in say("runs")[1]
    say("runs", "remove", "--all")
    assert stored() == {name: content}
    assert say("runs", "remove", name[:5])[0] == 0 and stored() == {}


def test_no_damage_to_a_file_stops_an_answer(mine, cli, stored):
    mine("--prefill-tps", 3000, "--prompt-tokens", 512)
    ((name, data),) = stored().items()
    draw, values = random.Random(0), [None, -1, 0, 1e300, "", "x" * 400, "\ud800", [], {}, True, "0001-01-01"]
    for _ in range(30):
        document = json.loads(data)
        run = document["run"]
        part = draw.choice([document, document["computer"], run, run["setup"], run["setup"], run["measured"]])
        part[draw.choice(sorted(part))] = draw.choice(values)
        (runs_folder() / name).write_text(json.dumps(document))
        assert [cli(*words).status for words in (QUESTION, ("runs",), ("runs", "--json"))] == [0] * 3, (
            document
        )


def test_a_store_that_cannot_be_written_or_read_says_so(mine, ask):
    runs_folder().write_text("a file")
    status, said = mine()
    assert status == 2 and "Nothing was saved in" in said and "TOKCAST_RUNS_DIR" in said
    assert any("cannot be read" in line for line in ask(*QUESTION)["warnings"])


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_fails_leaves_the_store_as_it_was(mine, stored, monkeypatch, fault):
    def fail(_):
        raise fault

    mine()
    before = stored()
    monkeypatch.setattr(os, "fsync", fail)
    assert mine()[0] in (2, 130) and mine(tps=95)[0] in (2, 130)
    assert stored() == before


def test_writers_and_readers_at_once_lose_nothing():
    def save(number):
        files.save(record(tps=50.0 + number % 40), this_computer())
        return files.read_all()[1]

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(save, range(80)))
    assert sorted(each.run.measured.decode_tps for each in files.read_all()[0]) == list(range(50, 90))


def test_removing_takes_only_what_is_named(mine, ask, say, stored):
    assert "No run has been saved." in say("runs")[1]
    mine()
    mine(model="gemma-3-4b", tps=130)
    (outside := runs_folder().parent / "other.json").write_text("{}")
    first, second = (each["id"] for each in ask("runs", "list"))
    for wrong in ([], [first, "nothing"], ["../other"], [""], [first, "--all"]):
        assert say("runs", "remove", *wrong)[0] == 2
    assert len(stored()) == 2 and outside.exists()
    assert ask("runs", "remove", first) == {"removed": [first]}
    assert list(stored()) == [f"{second}.json"]
