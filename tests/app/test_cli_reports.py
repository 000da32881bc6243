"""Terminal reports name flags, and put what qualifies a verdict beside it."""

import re

import pytest

from tokcast.app.cli.flags import with_flags
from tokcast.models.guide.shapes import RecommendRequest

PC = "RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000"


def report(cli, *arguments):
    """The output, with its wrapping undone."""
    status, out, err = cli(*arguments)
    assert status == 0, err
    return " ".join(out.split())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Give `params_b` or `hf_config`.", "Give --params-b or --hf-config."),
        ("`segment=all` brings them in.", "--segment all brings them in."),
        ("Try kv_type=q8_0.", "Try --kv-type q8_0."),
        ("`vision=true` or `vision=false`", "--vision or --no-vision"),
        ("`ram=64GB DDR5`", "--ram '64GB DDR5'"),
        ("`usable_memory_gb` raises that.", "tokcast predict --usable-memory-gb raises that."),
        ('"x `ram` ram=3" is unknown.', '"x `ram` ram=3" is unknown.'),
        (
            "`ollama show`, `hidden_size`, OLLAMA_IGPU_ENABLE=1",
            "`ollama show`, `hidden_size`, OLLAMA_IGPU_ENABLE=1",
        ),
    ],
)
def test_a_field_becomes_its_flag(text, wanted):
    assert with_flags(text, RecommendRequest) == wanted


@pytest.mark.parametrize("command", ["predict", "capacity", "recommend"])
def test_an_error_names_flags(cli, command):
    status, _, err = cli(command, "frobnicator", *["--device", "4090"] * (command != "recommend"))
    assert (status, "--params-b" in err, "`" in err) == (2, True, False)


def test_a_price_files_columns_are_not_flags(cli, tmp_path):
    sheet = tmp_path / "prices.csv"
    sheet.write_text("a,b\n1,2\n")
    assert "`device`" in cli("recommend", "qwen3-8b", "--prices-file", sheet).err


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "qwen3-8b"),
        ("capacity", "qwen3-8b"),
        ("sweep", "qwen3-8b", "--over", "depth", "--values", "0,512"),
        ("runnable", "--q", "qwen3-8b"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_report_opens_with_the_machine_as_it_was_understood(cli, arguments):
    assert re.search("RTX 4090.*24 ?GB.*7950X.*64 ?GB", report(cli, *arguments, "--device", PC)[:250])


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "--device", "4090"),
        ("capacity", "--device", "4090"),
        ("sweep", "--over", "device", "--values", "4090,3090"),
        ("recommend", "--devices", "4090,3090"),
    ],
    ids=lambda arguments: arguments[0],
)
class TestEachReport:
    def test_names_the_model_as_asked(self, cli, arguments):
        text = report(cli, arguments[0], "deepseek-r1:14b", *arguments[1:])
        assert text.startswith("deepseek-r1:14b ")
        assert "has the shape of qwen2.5-14b" in text[:200]

    def test_gives_a_warning_once_and_before_the_assumptions(self, cli, arguments):
        text = report(cli, arguments[0], "gemma-2-9b", *arguments[1:], "--context", "16384")
        assert text.count("past the 8,192") == 1
        assert text.index("Warning:") < text.index("past the 8,192") < text.index("Assumptions")
        assert "`" not in text


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "qwen3-8b", "--device", "P40"),
        ("capacity", "qwen3-8b", "--device", "P40"),
        ("runnable", "--device", "P40"),
        ("sweep", "qwen3-8b", "--over", "device", "--values", "P40,4090"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_an_engine_that_cannot_run_there_gives_its_reason_and_not_memory(cli, arguments):
    text = report(cli, *arguments, "--engine", "vllm")
    assert text.count("compute capability 7.0") == 1
    assert not re.search("(?i)not fit|Memory sets", text)


@pytest.mark.parametrize("name", ["qwen3:8b-q8_0", "Qwen3-8B-Q8_0.gguf", "qwen3-8b Q8_0"])
def test_a_name_that_shows_its_shape_and_quant_gets_neither_again(cli, name):
    title, second, *_ = cli("predict", name, "--device", "4090").out.splitlines()
    assert title.startswith(f"{name} on ")
    assert "shape" not in second


def test_an_overflow_keeps_its_speeds_and_says_what_they_mean(cli):
    text = report(cli, "predict", "qwen3-8b", "--device", "GTX 1650", "--gpu-layers", "999")
    assert re.search(r"Overflows: needs .*if it fitted.* Decode [\d.]+ tok/s", text)
    assert "Room for" not in text


def test_a_check_names_flags_and_keeps_warnings_apart(cli, tmp_path):
    sheet = tmp_path / "runs.csv"
    sheet.write_text("model,device,context,decode_tps\ngemma-2-9b,RTX 4090,16384,80\nqwen3-8b,,4096,60\n")
    text = report(cli, "check", sheet)
    assert "Give --device." in text
    assert re.search("Warnings: - #1: .*8,192.* Assumed:", text)
    assert "`" not in text
