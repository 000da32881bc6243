"""`tokcast detect`, `POST /detect`, and commands that name no device."""

import io
import json
import shlex
import subprocess
import sys

import pytest
from hardware_outputs import MAC, RYZEN, WORKSTATION, dmidecode, free, lscpu, smi_table

import tokcast
from tokcast.app import probes

STATEMENT = "No device was given, so this is for this machine: 2x NVIDIA GeForce RTX 3090, AMD Ryzen 9 7950X"
QUESTIONS = [
    ("predict", "qwen3-8b"),
    ("runnable", "--q", "qwen3-8b"),
    ("sweep", "qwen3-8b", "--values", "0,1024"),
    ("capacity", "qwen3-8b"),
]


@pytest.fixture
def no_probing(monkeypatch):
    monkeypatch.setattr(probes, "gather", lambda _: pytest.fail("This machine was read."))


def resolved(cli, *flags):
    outcome = cli("predict", "qwen3-4b", "--json", *flags)
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["resolved"]


@pytest.mark.parametrize("command", QUESTIONS, ids=lambda command: command[0])
def test_no_device_means_this_machine_and_says_so(cli, this_machine, command):
    this_machine(WORKSTATION)
    assert " ".join(cli(*command).out.split()).startswith(STATEMENT)
    answer = json.loads(cli(*command, "--json").out)
    assert answer["assumptions"][0].startswith(STATEMENT) and '"device_count": 2' in json.dumps(answer)


def test_a_typed_speed_with_no_device_is_this_machines(cli, this_machine):
    this_machine(WORKSTATION)
    outcome = cli("check", "--model", "qwen3-8b", "--decode-tps", "110", "--json")
    assert outcome.err.startswith(STATEMENT)
    assert json.loads(outcome.out)[0]["prediction"]["resolved"]["device"] == "rtx-3090"


def test_a_guess_about_this_machine_is_a_warning(cli, this_machine):
    this_machine("deviceName = NVIDIA GeForce RTX 5060 Ti")
    assert "Warning: Nothing shows the card's memory size" in cli("runnable", "--q", "qwen3-8b").out


def test_what_is_stated_wins(cli, this_machine):
    this_machine(WORKSTATION)
    answer = resolved(cli, "--ram", "128GB", "--device-count", "1", "--os", "windows", "--cpu", "i9-14900K")
    assert [answer[name] for name in ("ram_gb", "device_count", "os", "cpu")] == [
        128,
        1,
        "windows",
        "cpu-core-i9-14900k",
    ]
    assert "Linux, but with your --ram." in " ".join(cli("predict", "qwen3-4b", "--ram", "32").out.split())
    assert resolved(cli, "--gpu-layers", "0")["backend"] == "cpu"
    this_machine(MAC + "iogpu.wired_limit_mb: 30720")
    assert resolved(cli, "--ram", "24")["device_memory_gb"] == 24
    this_machine(lscpu("Hygon C86 7285", 32, family=24) + free("62Gi"))
    assert resolved(cli, "--ram", "16GB")["device_memory_gb"] == 16
    assert resolved(cli, "--cpu", "Ryzen 7950X")["device"] == "cpu-ryzen-9-7950x"
    this_machine(RYZEN)
    assert resolved(cli, "--cpu", "i9-14900K")["device"] == "cpu-core-i9-14900k"


@pytest.mark.parametrize(
    "command",
    [
        "predict qwen3-8b --device 4090",
        "predict qwen3-8b --bandwidth-gbs 500 --device-memory-gb 16",
        "predict qwen3-8b --cpu 7950X --backend cpu",
        "sweep qwen3-8b --over device --values 4090,3090",
        "recommend qwen3-8b --devices 4090",
        "check 'I get 25 tok/s with Qwen3 8B'",
    ],
)
def test_other_questions_are_not_about_this_machine(cli, no_probing, command):
    outcome = cli(*shlex.split(command))
    assert outcome.status == 0 and "this machine:" not in outcome.out


def test_a_machine_that_cannot_be_told_asks_for_its_device(cli, this_machine):
    this_machine(smi_table(("NVIDIA GeForce ...", 8192, 101)) + RYZEN)
    outcome = cli("predict", "qwen3-8b")
    assert outcome.status == 2 and "could not be identified" in outcome.err and "cuts the name" in outcome.err


def test_neither_the_server_nor_the_library_reads_its_own_hardware(reader, no_probing):
    assert reader.get("/predict?model=qwen3-8b").status_code == 422
    assert reader.get("/runnable").status_code == 422
    assert reader.post("/detect").status_code == 422
    assert reader.get("/detect").status_code == 405
    with pytest.raises(tokcast.InputError, match="device"):
        tokcast.predict(model="qwen3-8b")


@pytest.mark.slow
def test_the_server_and_a_question_with_a_device_do_not_load_the_probes():
    code = (
        "import sys; from tokcast.app.cli import run; from tokcast.app.main import create_app;"
        "run(['predict', 'qwen3-8b', '--device', '4090']); assert 'tokcast.models.detect' not in sys.modules;"
        "create_app(); assert not {'tokcast.app.probes', 'psutil', 'pynvml'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_pastes_request_goes_to_any_route_that_takes_a_device(reader):
    reply = reader.post("/detect", content=WORKSTATION.encode("utf-16")).json()
    assert reply == reader.post("/detect", files={"file": WORKSTATION}).json()
    assert reply["assumptions"] and reply["request"]["ram"] == "64GB DDR5-6000 2ch"
    ask = reply["request"] | {"model": "qwen3-8b"}
    assert reader.post("/predict", json=ask).json()["resolved"]["ram_bandwidth_gbs"] == 96
    assert (
        reader.post("/check", json=ask | {"measured": {"decode_tps": 110}}).json()["verdict"] == "plausible"
    )
    assert reader.get("/runnable", params=reply["request"] | {"q": "qwen3-8b"}).json()["options"]
    assert [reader.post(route, json=ask).status_code for route in ("/sweep", "/capacity")] == [200, 200]


def test_the_command_reads_files_of_any_encoding_and_standard_input(
    cli, reader, tmp_path, monkeypatch, no_probing
):
    (tmp_path / "cpu.txt").write_text(RYZEN, "utf-16")
    modules = dmidecode(("DIMM_A1", ""))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(modules.encode())))
    printed = json.loads(cli("detect", tmp_path / "cpu.txt", "-", "--json").out)
    assert printed == reader.post("/detect", content=f"{RYZEN}\n{modules}").json()
    assert "No such file" in cli("detect", tmp_path / "absent").err


def test_the_printed_flags_ask_the_same_question_elsewhere(cli, this_machine):
    this_machine(WORKSTATION)
    lines = cli("detect").out.splitlines()
    assert "GPU  2x NVIDIA GeForce RTX 3090, 24.0 GiB" in lines
    (flags,) = (line for line in lines if line.startswith("--device"))
    assert resolved(cli, *shlex.split(flags)) == resolved(cli)


def test_the_real_machine_is_answered(cli):
    detected = json.loads(cli("detect", "--json").out)
    assert detected["found"]["ram"]["size_gb"] > 0
    assert resolved(cli)["machine"]
