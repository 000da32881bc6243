import json
import random
import socket

import pytest

import tokcast
from tokcast.app.cli import COMMANDS
from tokcast.app.cli.output import duration, figure
from tokcast.models.request import Request

ASK = ("predict", "llama-2-7b", "--device", "RTX 4090")
CONFIG = {
    "model_type": "llama",
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 12,
    "num_attention_heads": 16,
    "vocab_size": 32000,
}


def test_version(cli):
    assert cli("--version") == (0, f"tokcast {tokcast.__version__}\n", "")


def test_no_arguments_list_the_commands(cli):
    status, out, _ = cli()
    assert status == 0 and all(f"  {name} " in out for name in COMMANDS)


def test_every_request_field_is_a_flag(cli):
    help_text = cli("predict", "--help").out
    assert all(f"--{name.replace('_', '-')}" in help_text for name in Request.model_fields)


def test_the_table_gives_the_answer(cli, predictor):
    answer = predictor.predict(model="llama-2-7b", device="RTX 4090")
    status, out, err = cli(*ASK)
    assert (status, err) == (0, "")
    assert f"Fits: needs {answer.fit.required_gib:.1f} GiB" in out
    assert f"{figure(answer.decode_tps.value)} tok/s" in out
    assert answer.command in out.splitlines()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("qwen3-30b-a3b --gpu 3060 --context 32768", "experts of"),
        ("llama-3.3-70b --gpu h100 --device-count 2 --engine vllm --batch 32", "Decode, in all"),
        ("llama-3.3-70b --gpu 4090+3090 --prompt-tokens 0", "3090"),
        ("deepseek-v3 --gpu m1-pro-16c", "Does not fit"),
        ("--params-b 14 --bandwidth-gbs 500 --device-memory-gb 16", "Decode"),
    ],
)
def test_the_table_reads_at_80_columns(cli, arguments, words):
    status, out, _ = cli("predict", *arguments.split())
    assert status == 0 and words in out and "…" not in out
    assert max(map(len, out.partition("Run it with")[0].splitlines())) <= 80


def test_a_model_that_does_not_fit_is_never_shown_to_need_less_than_there_is(cli):
    verdict = next(
        x for x in cli("predict", "deepseek-v3", "--gpu", "m1-pro-16c").out.splitlines() if "fit" in x
    )
    sizes = [float(word.replace(",", "")) for word in verdict.split() if word[0].isdigit()]
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize(("flag", "value"), [("--flash-attention", True), ("--no-flash-attention", False)])
def test_booleans(cli, flag, value):
    assert json.loads(cli(*ASK, flag, "--json").out)["resolved"]["flash_attention"] is value


def test_a_config_is_the_model_or_a_flag(cli, predictor, tmp_path):
    (path := tmp_path / "tiny.json").write_text(json.dumps(CONFIG), encoding="utf-8-sig")
    expected = predictor.predict(model="tiny", hf_config=CONFIG, device="4090").to_dict()
    for arguments in ([path], ["tiny", "--hf-config", path], ["tiny", "--hf-config", json.dumps(CONFIG)]):
        assert json.loads(cli("predict", *arguments, "--gpu", "4090", "--json").out) == expected


def test_a_files_size_is_dropped_when_another_quant_is_asked_for(cli, monkeypatch):
    described = {"model": "llama-2-7b", "quant": "Q8_0", "model_bytes": 7_000_000_000}
    monkeypatch.setattr("tokcast.models.catalogue.model_files.describe_model", lambda *_: dict(described))

    def size(*flags):
        return json.loads(cli(*ASK, "--json", *flags).out)["resolved"]["model_bytes"]

    assert size() == size("--quant", "q8_0") == 7_000_000_000
    assert size("--quant", "Q4_0") < 4_000_000_000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("predict", "llama-2-7b", "--device", "RTX 4091"), "Did you mean"),
        (("predict", "llama-2-7b", "--device", "RTX 4091"), "device:"),
        (("predict", "--device", "4090"), "model:"),
        (("predict", "missing.json", "--device", "4090"), "no file"),
        (("predict", "a\nb\udcff", "--device", "4090"), "model:"),
        ((*ASK, "--bpw", "nan"), "bpw:"),
        ((*ASK, "--context", "-5"), "context:"),
        ((*ASK, "--context", "4096", "--depth", "9000"), "depth:"),
        ((*ASK, "--gpu", "3090"), "more than once"),
        ((*ASK, "--contxt", "5"), "--context"),
        ((*ASK, "--context"), "--context"),
        ((*ASK, "--hf-config", "missing.json"), "hf_config:"),
        (("perdict",), "predict"),
        (("serve", "--port", "70000"), "--port"),
    ],
)
def test_an_error_is_one_line(cli, arguments, words):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert err.startswith("error: ") and words in err and err.count("\n") == 1


def test_a_port_in_use_is_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("serve", "--port", taken.getsockname()[1])
    assert status == 2 and "Cannot listen" in err and err.count("\n") == 1


def test_a_name_stays_text(cli):
    out = cli("predict", "[red]x\x1b[2J:smile:", "--params-b", "7", "--gpu", "4090").out
    assert "[red]x" in out and ":smile:" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("number", "text"),
    [(12345.6, "12,300"), (185.4, "185"), (99.96, "100"), (47.31, "47.3"), (0.0625, "0.0625")],
)
def test_figures(number, text):
    assert figure(number) == text


def test_a_figure_is_within_half_a_percent():
    rng = random.Random(0)
    for number in (10 ** rng.uniform(-6, 9) for _ in range(2_000)):
        assert float(figure(number).replace(",", "")) == pytest.approx(number, rel=0.005)


@pytest.mark.parametrize(
    ("ms", "text"), [(39.2, "39 ms"), (999.7, "1.0 s"), (74_695, "75 s"), (2e5, "3.3 min")]
)
def test_durations(ms, text):
    assert duration(ms) == text
