"""Speeds that are claimed in a sentence, or typed."""

import random
import re

import pytest

from tokcast.app.checking import check_reading
from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements


def read(text, **fill):
    return read_measurements(text.encode(), fill)


def runs(text, **fill):
    return [run.setup.stated() | run.measured.stated() for run in read(text, **fill).measurements]


def test_an_impossible_claim(predictor):
    reading = read("I get 500 tok/s on Llama 3.1 70B Q4_K_M with a single RTX 3090")
    (result,) = check_reading(predictor, reading).results
    assert (reading.format, result.verdict) == ("claim", "impossible")
    assert "read as: model Llama 3.1 70B, quant Q4_K_M, device single RTX 3090" in reading.notices[0].message


@pytest.mark.parametrize(
    ("text", "decode_tps"),
    [
        *(
            (text, 45)
            for text in ("45 tok/s", "45tps", "~45 T/s", "45 tokens per second", "Tokens/s: 45", "45")
        ),
        ("40-50 tk/s", 45),
        ("between 40 and 50 tokens a second", 45),
        ("45,5 t/s", 45.5),
        ("1,200 tok/s", 1200),
        ("1.2k tok/sec", 1200),
        ("45.2 \xb1 0.3 t/s", 45.2),
        ("25 ms/token", 40),
    ],
)
def test_a_typed_speed_takes_the_fields_beside_it(text, decode_tps):
    given = {"model": "qwen3-8b", "device": "RTX 3060"}
    assert runs(text, **given) == [given | {"decode_tps": decode_tps}]


@pytest.mark.parametrize(
    "text",
    [
        "pp 3200 t/s, tg 150 t/s",
        "pp 3200 t/s tg 150 t/s",
        "3200 t/s pp 150 t/s tg",
        "150 t/s tg, 3200 t/s pp",
        "3,200 tok/s prompt processing and 150 tok/s generation",
        "prefill is about 3.2k t/s, and I get 150 t/s",
        "150 tokens/s output, with prompt processing around 3200 tokens/s",
        "150 t/s (prompt eval 3200 t/s)",
        "3200 t/s prefill 150 t/s",
        "3200pp 150tg",
        "It reads at pp 3200 t/s and gives me about\n150 tokens per second.",
        "pp: 3200, tg: 150",
        "3200 pp / 150 tg",
        "pp/tg 3200/150 t/s",
        "Prompt: 3200 t/s\nGeneration: 150 t/s",
    ],
)
def test_prefill_and_decode_are_one_run(text):
    assert runs(text) == [{"decode_tps": 150, "prefill_tps": 3200}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("~35 t/s with qwen3:14b on my 3060 12GB using Ollama.", {"device": "3060 12GB", "engine": "ollama"}),
        (
            "70B llama 3.3 4-bit MLX gives 14 tok/s",
            {"model": "llama 3.3 70B", "quant": "4-bit", "engine": "mlx"},
        ),
        ("A 70B model gets 18 t/s on two RTX 3090s", {"params_b": 70, "device": "two RTX 3090s"}),
        (
            "Cydonia 24B: 25 t/s, 16k ctx, q8_0 KV cache",
            {"model": "Cydonia 24B", "kv_type": "q8_0", "depth": 0},
        ),
        ("My laptop has a 4060 and gets 40 t/s", {"device": "4060 Laptop"}),
        ("Llama 3 - 45 t/s on a 5090", {"model": "Llama 3", "decode_tps": 45}),
        ("22 t/s at 32k context", {"context": 32768, "depth": 32128}),
        (
            "30 t/s with a 4096 token prompt, TTFT 2.5s",
            {"prompt_tokens": 4096, "ttft_ms": 2500, "decode_tps": 30},
        ),
        ("gpt-oss 20b at 4090 t/s prefill on a 3090", {"prefill_tps": 4090, "device": "3090"}),
        ("4000 tok/s total with 64 concurrent requests", {"decode_total_tps": 4000, "batch": 64}),
        (
            "12 t/s on an EPYC 9654 with 768GB DDR5, CPU only",
            {"device": "EPYC 9654, 768GB DDR5", "backend": "cpu"},
        ),
        (
            "45 t/s on a 3090+3060 with MTP, -ngl 40",
            {"device": "3090 + 3060", "speculative": True, "gpu_layers": 40},
        ),
        ("pp512 = 2100, tg128 = 75.5", {"prompt_tokens": 512, "output_tokens": 128, "decode_depth": 0}),
    ],
)
def test_what_a_sentence_says(text, expected):
    (run,) = runs(text)
    assert {name: run.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Phi-4 does 30 tps on my 3060 and 45 tps on my 3080.",
            [("Phi-4", "3060", 30), ("Phi-4", "3080", 45)],
        ),
        ("On a 4090, Phi-4 gets 90 t/s and QwQ 38 t/s.", [("Phi-4", "4090", 90), ("QwQ", "4090", 38)]),
        ("I get 8 t/s but expected 30 t/s. Phi-4, RTX 3060.", [("Phi-4", "RTX 3060", 8)]),
        ("Phi-4 on my 3090: 70 t/s. My friend gets 90 t/s.", [("Phi-4", "3090", 70), ("Phi-4", None, 90)]),
        ("3090:\n- Phi-4: 70 t/s\n\n4090:\n- Phi-4: 90 t/s", [("Phi-4", "3090", 70), ("Phi-4", "4090", 90)]),
    ],
)
def test_each_claim_of_a_post_has_its_own_names(text, expected):
    assert [(run.get("model"), run.get("device"), run["decode_tps"]) for run in runs(text)] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("I have a 3060 and a 3090 and get 100 t/s", "which device"),
        ("Went from 20 to 25 t/s with Qwen3 32B", "several figures"),
        ("Qwen3 8B gets 100 and 130 t/s on a 3090 and a 4090", "several figures"),
        ("I get 30 t/s on my 3090 but my friend gets 60 t/s", "how its runs differ"),
        ("About 1 200 t/s", "several figures"),
        ("Anywhere from, say, 10-40 t/s", "too wide"),
        ("4000 tok/s at batch 64", "per user"),
        ("Flash attention made it 5 t/s faster", "difference"),
        ("Can I get 50 tok/s from Qwen3 32B on a 5080?", "not a measured speed"),
    ],
)
def test_an_unsure_sentence_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=f"line 1: .*{cause}"):
        read(text)


def test_any_phrasing_gives_the_same_run(predictor):
    rng = random.Random(3)
    models = {"Llama 3.1 8B": "llama-3.1-8b", "qwen3:14b": "qwen3-14b", "gpt-oss-20b": "gpt-oss-20b"}
    models |= {"Qwen3 30B A3B": "qwen3-30b-a3b", "google/gemma-3-27b-it": "gemma-3-27b", "Phi-4": "phi-4"}
    devices = {"RTX 4070 Ti Super": "rtx-4070-ti-super", "7900 XTX": "rx-7900-xtx", "Tesla P40": "p40"}
    devices |= {"M2 Ultra Mac Studio": "m2-ultra-76c", "5090": "rtx-5090", "DGX Spark": "gb10"}
    for _ in range(200):
        model, device, speed = rng.choice(list(models)), rng.choice(list(devices)), rng.randint(2, 6000) / 2
        parts = [
            rng.choice(("{}", "with {}", "running {} Q8_0")).format(model),
            rng.choice(("on my {}", "on a {}", "({})")).format(device),
            rng.choice(("I get {:g} tok/s", "~{:g}t/s", "about {:g} tokens per second")).format(speed),
        ]
        rng.shuffle(parts)
        (run,) = runs(text := rng.choice((" ", ", ")).join(parts))
        assert predictor.names.model(run["model"]).shape.id == models[model], text
        assert predictor.names.devices(run["device"]).units[0].device.id == devices[device], text
        assert run["decode_tps"] == speed, text


def test_any_jumble_gives_runs_or_a_clear_error():
    rng = random.Random(4)
    words = re.split(
        " ",
        "45 0 1e9 3090 RTX 2x + - / ~ , . : ( ) t/s tps ms/token pp tg pp/tg 70B a3b llama Q4 bit k at "
        "0k context "
        "batch total each and to between TTFT s GB mac of pair \n \u0663 \u0130 \xb2 1,2,3 9999999999999 0B",
    )
    for _ in range(1500):
        text = rng.choice((" ", " ", "")).join(rng.choices(words, k=rng.randint(2, 12))) + " 5 t/s"
        try:
            assert read(text).measurements
        except InputError as error:
            assert error.problems[0].field == "file"
