"""Terminal reports name flags, and put what qualifies a verdict beside it."""

import json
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


def answer_of(cli, *arguments):
    return json.loads(cli(*arguments, "--json").out)


def test_a_recommendation_has_one_answer_first_and_the_rest_on_request(cli):
    asked = ("recommend", "qwen3.6-27b", "--budget", 2500, "--context", 32768)
    answer, text, whole = (
        answer_of(cli, *asked, "--limit", 1000),
        report(cli, *asked),
        report(cli, *asked, "--all"),
    )
    pick = answer["picks"][0]
    option = pick["option"]
    running = option["running"]
    parts = [answer["headline"], pick["defence"], option["price"]["label"], f"on {option['backend']}"]
    parts += [
        running["summary"],
        running["rental"]["summary"],
        option["prediction"]["command"],
        "Set-up",
        "--all adds",
    ]
    places = [text.index(part) for part in parts]
    assert places[0] == min(places) and places[-4:] == sorted(places)[-4:]
    assert text.count("llama-server") == 1 and len(text) < len(whole) / 2
    reservations = [line for each in answer["options"] for line in each["reservations"]]
    assert reservations and all(line in whole for line in [*reservations, *answer["credits"]])


def test_a_listed_option_shows_its_catch(cli):
    asked = ("recommend", "qwen3.6-27b", "--devices", "3090, 2x Arc A770 16GB")
    (tags,) = (option["tags"] for option in answer_of(cli, *asked)["options"] if option["tags"])
    lines = cli(*asked).out.splitlines()
    assert all(f"{number}: {tag}." in report(cli, *asked) for number, tag in enumerate(tags, 1))
    assert next(line for line in lines if line.startswith("2x Arc")).split()[-1].startswith("1")


def test_an_empty_answer_opens_with_its_reason(cli):
    asked = ("recommend", "llama-3.3-70b", "--budget", 100, "--min-decode-tps", 50)
    answer, text = answer_of(cli, *asked), report(cli, *asked)
    assert text.count(answer["reason"]) == 1 and text.index(answer["reason"]) < 200
    assert answer["misses"] and all(miss["option"]["name"] in text for miss in answer["misses"])


def test_the_best_models_come_with_their_reasons_and_their_basis(cli):
    asked = ("runnable", "--device", "RTX 3090")
    answer, text = answer_of(cli, *asked), report(cli, *asked)
    leads = [option for option in answer["options"] if option["lead"]]
    places = [
        text.index(part) for part in (answer["summary"], *(lead["why"] for lead in leads), "Decode Range")
    ]
    assert leads and places == sorted(places)
    last, whole = answer["options"][-1]["name"], report(cli, *asked, "--all")
    assert last not in text and all(
        part in whole for part in (last.split()[0], "unscored", "(v): only its vendor")
    )


def test_a_row_that_shows_its_ram_is_not_also_warned_of_it(cli):
    asked = ("sweep", "gpt-oss-120b", "--over", "device", "--values", "3090,5090")
    assert "which is assumed" in answer_of(cli, *asked)["points"][0]["prediction"]["warnings"][0]
    assert "GB RAM" in report(cli, *asked) and "which is assumed" not in report(cli, *asked)


@pytest.mark.parametrize("columns", [40, 60, 200])
def test_a_table_keeps_its_figures_at_any_width(cli, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    asked = ("recommend", "gpt-oss-120b", "--devices", "3090, 2x RTX 5060 Ti 16GB, M3 Ultra 96GB")
    lines = [line for line in cli(*asked).out.splitlines() if not re.search("llama-server|mlx_lm", line)]
    assert max(map(len, lines)) <= min(columns, 100) and "…" not in "".join(lines)
    table = " ".join(lines).partition("At today's prices")[2]
    for option in answer_of(cli, *asked)["options"]:
        assert f"${round(option['price']['amount']):,}" in table
