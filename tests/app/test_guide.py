import json
import shlex

import pytest

BUYER = {"model": "Qwen3.6-35B-A3B", "context": 32768, "budget": 900, "min_decode_tps": 40}
QUESTIONS = {
    "recommend": BUYER | {"vendor": "nvidia,intel", "prices": "3090=750 used https://shop.example/a?b=1"},
    "runnable": {"device": "RTX 3090", "min_decode_tps": 30, "q": "gemma"},
    "tiers": {"budgets": "1500,3000", "q": "gemma", "use": "code"},
    "sweep": {"model": "Qwen3.6-27B", "over": "device", "values": "2x 3090,M4 Max,RTX 9999"},
    "capacity": {"model": "Llama 3.1 8B", "device": "H100", "engine": "vllm"},
}


def flags(fields):
    return [word for name, value in fields.items() for word in (f"--{name.replace('_', '-')}", value)]


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_surface_gives_the_same_answer(reader, cli, name):
    reply = reader.get(f"/{name}", params=QUESTIONS[name])
    assert reply.status_code == 200
    assert json.loads(cli(name, *flags(QUESTIONS[name]), "--json").out) == reply.json()
    assert reader.post(f"/{name}", json=QUESTIONS[name]).json() == reply.json()
    again = reader.get(f"/{name}", params=QUESTIONS[name], headers={"if-none-match": reply.headers["etag"]})
    assert again.status_code == 304


def test_posting_an_options_request_gives_its_prediction(reader):
    config = {"model_type": "llama", "hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}
    config |= {"num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 128256}
    for question in (BUYER, {"hf_config": config, "as_of": "2026-01-05"}):
        options = reader.post("/recommend", json=question).json()["options"]
        assert options
        for option in options:
            assert reader.post("/predict", json=option["request"]).json() == option["prediction"]


def test_values_may_be_repeated(reader):
    points = reader.get("/sweep?model=qwen3-8b&device=3090&over=batch&values=1,2&values=8").json()["points"]
    assert [point["value"] for point in points] == [1, 2, 8]


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/recommend?model=qwen3-8b&gpu=3090", "device"),
        ("/recommend?model=qwen3-8b&prices=3090%3D700+javascript:alert(1)", "prices"),
        ("/runnable", "device"),
        ("/sweep?device=3090", "model"),
        ("/capacity?model=qwen3-8b&device=3090&min_decode_tps=0", "min_decode_tps"),
    ],
)
def test_bad_input_is_a_problem_document(reader, path, field):
    reply = reader.get(path)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        (
            "recommend Qwen3.6-35B-A3B --budget 900 --context 32768 --min-decode-tps 20",
            ["Cheapest", "street price, 2026-", "Not in the price: a PC", "GB of host RAM", "launch price"],
        ),
        ("recommend gpt-oss-120b --devices 3090 --pc-price 700 --ram-price-per-gb 9", ["$700 PC", " RAM; "]),
        ("recommend llama-3.3-70b --budget 100", ["Raise the budget to $"]),
        ("recommend qwen3-8b --currency EUR", ["With no known price in EUR", "none is converted"]),
        ("runnable --device 3090", ["RTX 3090 runs", "GB RAM", "more: see them with --limit"]),
        ("runnable --device 3090 --min-decode-tps 99999", ["runs 0 of"]),
        ("recommend gpt-oss-120b --prompt-tokens 16000 --batch 2 --all", ["Turn", "leaves out queueing"]),
        ("recommend gpt-oss-120b --own 'RTX 3090, 32GB DDR4'", ["As it is: ", "Cost"]),
        ("tiers --budgets 50,2500,2501", ["Nothing", "Same as $2,500", "street price, 2026-", "CC-BY-SA"]),
        ("tiers --budgets 2500 --no-whole-system --all", ["given a PC", "Score ", "Power ", "Parts "]),
        ("sweep qwen3-32b --over device --values '2x 3090,M2 8GB,[red]x'", ["used cards", "- [red]x: "]),
        ("sweep qwen3-8b --device 3090 --values x", ["No value worked"]),
        ("sweep qwen3-8b --device 3090 --over batch", ["In all"]),
        ("capacity qwen3-8b --device H100 --engine vllm --min-decode-tps 60", ["Speed sets", "low end"]),
        ("capacity llama-3.1-405b --device H100 --engine vllm", ["0 users", "do not fit"]),
    ],
)
def test_reports_fit_the_terminal(cli, line, phrases):
    status, out, _ = cli(*shlex.split(line))
    assert status == 0 and "…" not in out
    assert [phrase for phrase in phrases if phrase not in " ".join(out.split())] == []
    commands = ("llama-server", "vllm serve", "mlx_lm", "sudo sysctl")
    assert [row for row in out.splitlines() if len(row) > 80 and not row.strip().startswith(commands)] == []


def test_a_price_file_for_one_answer(cli, tmp_path):
    file = tmp_path / "prices.csv"
    file.write_text("GPU;Price;Date;Link\nRTX 3060;199,50 €;1.12.2026;https://shop.example/a\n", "utf-16")
    status, out, err = cli("recommend", "qwen3-8b", "--currency", "EUR", "--prices-file", file)
    assert status == 0 and "199.50 EUR: card, street price, 2026-12-01" in out
    assert "https://shop.example/a" in out and "rtx-3060-12gb" in err

    file.write_text("GPU;Price;Date\nRTX 3060;ask;1.12.2026\n")
    status, _, err = cli("recommend", "qwen3-8b", "--prices-file", file)
    assert status == 2 and "line 2, price" in err


def test_a_whole_machine_stays_whole_in_a_query_and_a_flag(reader, cli):
    machines = ["RTX 3090, Ryzen 9 5950X, 32GB DDR4, Windows 11", "M4 Max, 128GB"]
    fields = {"model": "gpt-oss-120b", "over": "device", "values": ", ".join(machines)}
    posted = reader.post("/sweep", json=fields).json()
    assert [point["value"] for point in posted["points"]] == machines
    assert reader.get("/sweep", params=fields).json() == posted
    flags = ["--over", "device", "--values", fields["values"], "--json"]
    assert json.loads(cli("sweep", "gpt-oss-120b", *flags).out) == posted
    bought = reader.get("/recommend", params={"model": "qwen3-8b", "devices": machines[0]}).json()
    assert bought["options"][0]["prediction"]["resolved"]["ram_gb"] == 32
