"""`tokcast capacity` with a request rate."""

import pytest

SERVER = ("llama-3.3-70b", "--quant", "FP8", "--device", "2x H100", "--request-rate", "40")


def report(cli, *arguments):
    status, out, err = cli(*arguments)
    assert status == 0, err
    return " ".join(out.split())


def test_the_decision_comes_with_its_sizes_its_curve_and_its_command(cli):
    text = report(cli, "capacity", *SERVER, "--max-ttft-ms", "2000")
    wanted = [
        "For 40 requests a second, run",
        "Parallel sizes",
        "It saturates at",
        "as planned",
        "vllm serve",
    ]
    assert sorted(wanted, key=text.index) == wanted
    assert "no bound" in text and "--prompt-tokens" in text and "`" not in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("llama-3.1-8b", "--devices", "L4,M4 Max,A100"), "Devices, each at its best size"),
        (("llama-3.1-8b", "--device", "L4", "--max-ttft-ms", "1"), "where the target is 1 ms"),
        (("llama-3.1-405b", "--device", "L4"), "does not run this model"),
    ],
)
def test_other_outcomes(cli, arguments, words):
    assert words in report(cli, "capacity", *arguments, "--request-rate", "1")


def test_the_terminal_and_an_article_have_the_same_tables(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    text = report(cli, "capacity", *SERVER)
    for table in ("load", "devices"):
        article = cli("capacity", *SERVER, "--format", "markdown", "--table", table).out
        heads, _, *rows = (line.split("|")[1:-1] for line in article.splitlines() if line.startswith("|"))
        first, last = (heads.index(name) for name in (" p99 ", " Decode (tok/s) "))
        figures = [" ".join(" ".join(row[first : last + 1]).split()) for row in rows]
        assert figures and all(each in text for each in figures if "-" not in each)


def test_a_batch_s_first_token_is_marked_as_without_queueing(cli):
    question = ("predict", "llama-3.1-8b", "--device", "H100", "--engine", "vllm")
    assert "leaves out queueing" in report(cli, *question, "--batch", "8")
    assert "queueing" not in report(cli, *question)
