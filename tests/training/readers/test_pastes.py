"""Pastes as people write them: each block keeps its own machine, and every speed is read or reported."""

# Tools print long lines, and the fixtures keep them whole.
# ruff: noqa: E501

import random
from pathlib import Path

import pytest

import tokcast
from tokcast.app.store.intake import FileFields, read_file
from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements

SAMPLES = Path(__file__).parents[4] / "shared" / "samples"


def bench(*rows, backend="CUDA", label="llama 7B Q4_0", size="3.56 GiB", params="6.74 B"):
    head = "| model                          |       size |     params | backend    | ngl |            test |                  t/s |\n| ------------------------------ | ---------: | ---------: | ---------- | --: | --------------: | -------------------: |\n"
    return head + "".join(
        f"| {label:30} | {size:>10} | {params:>10} | {backend:10} |  99 | {test:>15} | {f'{rate:.2f} ± 0.30':>20} |\n"
        for test, rate in rows
    )


def banner(card):
    return f"ggml_cuda_init: found 1 CUDA devices:\n  Device 0: NVIDIA GeForce {card}, compute capability 8.6, VMM: yes\n"


def ollama(tokens, rate):
    return f"total duration:       {tokens / rate + 0.2:.2f}s\nload duration:        40ms\nprompt eval count:    30 token(s)\nprompt eval duration: 100ms\nprompt eval rate:     300.00 tokens/s\neval count:           {tokens} token(s)\neval duration:        {tokens / rate:.3f}s\neval rate:            {rate:.2f} tokens/s\n"


def quote(text, mark="> "):
    return "".join(mark + line for line in text.splitlines(keepends=True))


BUILD = "\nbuild: 2aa45ef9e (7423)\n"
L7 = "llama-2-7b"

# Each paste, its runs as (model, device, decode, prefill), and how many of its lines cannot be read.
PASTES = {
    "a reply that quotes the first post": (
        quote(banner("RTX 3090") + bench(("tg128", 160)) + BUILD)
        + "\nNice! Here's my M3 Max 36GB for comparison\n\n```\n"
        + bench(("tg128", 58), backend="Metal")
        + "```\n",
        [(L7, "rtx-3090", 160, None), (L7, "m3-max-30c", 58, None)],
        0,
    ),
    "a GitHub thread": (
        "alice commented on Mar 3\nRX 7900 XTX, Arch, Mesa 25.1\n\n"
        + bench(("pp512", 3200), ("tg128", 140), backend="Vulkan")
        + BUILD
        + "\n1 reply\nbob commented on Mar 4\nArc B580 on Windows 11\n\n"
        + bench(("tg128", 70), backend="Vulkan")
        + BUILD,
        [(L7, "rx-7900-xtx", None, 3200), (L7, "rx-7900-xtx", 140, None), (L7, "arc-b580", 70, None)],
        0,
    ),
    "a second run of the same card": (
        banner("RTX 3090")
        + bench(("tg128", 160))
        + BUILD
        + "\nAnd with a 250 W power limit:\n\n"
        + bench(("tg128", 149))
        + BUILD,
        [(L7, "rtx-3090", 160, None), (L7, "rtx-3090", 149, None)],
        0,
    ),
    "Ollama with the set-up in words": (
        "Just got a used 3090 and tried gemma3:27b. Is this normal?\n\n"
        + ollama(400, 32)
        + "\nThanks in advance!",
        [("gemma-3-27b", "rtx-3090", 32, 300)],
        0,
    ),
    "two machines under Ollama": (
        "Desktop (RTX 4070):\n$ ollama run llama3.1:8b --verbose\n"
        + ollama(400, 80)
        + "\nMacBook Air M2:\n$ ollama run llama3.1:8b --verbose\n"
        + ollama(400, 16),
        [("llama-3.1-8b", "rtx-4070", 80, 300), ("llama-3.1-8b", "m2-10c", 16, 300)],
        0,
    ),
    "an Ollama chat that talks of cards": (
        "$ ollama run qwen3:8b --verbose\n>>> what is a good gpu\nThe RTX 4090 is a good choice for most people.\n\n"
        + ollama(400, 50)
        + ">>> and cheaper?\nTry a used RTX 3060.\n\n"
        + ollama(200, 40),
        [("qwen3-8b", None, 50, 300), ("qwen3-8b", None, 40, 300)],
        0,
    ),
    "Reddit's table": (
        "All on my 4060 Ti 16GB:\n\n|Model|Quant|Speed|\n|:-|:-|:-|\n|**Qwen3 14B**|Q4\\_K\\_M|27.5 t/s|\n|**Gemma 3 12B**|Q6\\_K|24 t/s|\n",
        [("qwen3-14b", "rtx-4060-ti-16gb", 27.5, None), ("gemma-3-12b", "rtx-4060-ti-16gb", 24, None)],
        0,
    ),
    "BBCode": (
        "[b]My results[/b]\n[table]\n[tr][th]GPU[/th][th]Model[/th][th]tok/s[/th][/tr]\n[tr][td]RTX 3080[/td][td]Mistral 7B[/td][td]105[/td][/tr]\n[/table]",
        [("mistral-7b-v0.3", "rtx-3080-10gb", 105, None)],
        0,
    ),
    "HTML": (
        "<table><thead><tr><th>Model</th><th>GPU</th><th>Generation (tok/s)</th></tr></thead><tbody><tr><td>Qwen3&nbsp;8B</td><td>RTX 5090</td><td><b>190</b></td></tr><tr><td>Qwen3 32B</td><td>RTX 5090</td><td>61</td></tr></tbody></table>",
        [("qwen3-8b", "rtx-5090", 190, None), ("qwen3-32b", "rtx-5090", 61, None)],
        0,
    ),
    "a terminal's box": (
        "┏━━━━━━━━━━━┳━━━━━━━━━━┳━━━━━━━━┳━━━━━━━━┓\n┃ Model     ┃ Device   ┃ PP t/s ┃ TG t/s ┃\n┡━━━━━━━━━━━╇━━━━━━━━━━╇━━━━━━━━╇━━━━━━━━┩\n│ qwen3:8b  │ RTX 3060 │ 1700.5 │   55.1 │\n├───────────┼──────────┼────────┼────────┤\n│ qwen3:14b │ RTX 3060 │  950.0 │   31.0 │\n└───────────┴──────────┴────────┴────────┘\n",
        [("qwen3-8b", "rtx-3060-12gb", 55.1, 1700.5), ("qwen3-14b", "rtx-3060-12gb", 31, 950)],
        0,
    ),
    "pandas": (
        "       model       gpu  prompt_tps  gen_tps\n0   qwen3-8b  RTX 4090      9100.2    127.5\n1  qwen3-32b  RTX 4090      2400.0     39.1\n",
        [("qwen3-8b", "rtx-4090", 127.5, 9100.2), ("qwen3-32b", "rtx-4090", 39.1, 2400)],
        0,
    ),
    "a column for each card": (
        "Generation speed in tokens/s, all Q4_K_M\n\n| Model | 3090 | 4090 | M2 Ultra |\n|---|---|---|---|\n| Llama 3 8B | 111.7 | 127.7 | 76.3 |\n| Llama 3 70B | OOM | OOM | 12.1 |\n",
        [
            ("llama-3-8b", "rtx-3090", 111.7, None),
            ("llama-3-8b", "rtx-4090", 127.7, None),
            ("llama-3-8b", "m2-ultra-76c", 76.3, None),
            ("llama-3-70b", "m2-ultra-76c", 12.1, None),
        ],
        0,
    ),
    "a column for each model": (
        "GPU\tLlama 3.1 8B (t/s)\tQwen3 32B (t/s)\nRTX 3090\t112\t33\nRTX 5090\t200\t61\n",
        [
            ("llama-3.1-8b", "rtx-3090", 112, None),
            ("qwen3-32b", "rtx-3090", 33, None),
            ("llama-3.1-8b", "rtx-5090", 200, None),
            ("qwen3-32b", "rtx-5090", 61, None),
        ],
        0,
    ),
    "a size column": (
        "Family,Size,Quant,GPU,Eval rate\nQwen3,14B,Q4_K_M,RTX 3090,62\nGemma 3,27B,Q4_K_M,RTX 3090,36\n",
        [("qwen3-14b", "rtx-3090", 62, None), ("gemma-3-27b", "rtx-3090", 36, None)],
        0,
    ),
    "a rendered table copied from a browser": (
        "Radeon RX 6800 here.\nmodel \tsize \tparams \tbackend \tngl \ttest \tt/s\nllama 7B Q4_0 \t3.56 GiB \t6.74 B \tROCm \t99 \tpp512 \t1500.00 ± 2.00\nllama 7B Q4_0 \t3.56 GiB \t6.74 B \tROCm \t99 \ttg128 \t80.00 ± 0.10\n\nbuild: 2aa45ef9e (7423)",
        [(L7, "rx-6800", None, 1500), (L7, "rx-6800", 80, None)],
        0,
    ),
    "a table on one line": (
        "3080 Ti: " + " ".join(bench(("pp512", 5000), ("tg128", 150)).split()),
        [(L7, "rtx-3080-ti", None, 5000), (L7, "rtx-3080-ti", 150, None)],
        0,
    ),
    "a terminal of 80 columns": (
        banner("RTX 3090")
        + "".join(
            f"{line[:80]}\n{line[80:]}\n" for line in bench(("pp512", 5100), ("tg128", 160)).splitlines()
        ),
        [(L7, "rtx-3090", None, 5100), (L7, "rtx-3090", 160, None)],
        0,
    ),
    "rows with no header": (
        "my 4080:\n" + bench(("pp512", 8000), ("tg128", 140)).split("\n", 2)[2],
        [(L7, "rtx-4080", None, 8000), (L7, "rtx-4080", 140, None)],
        0,
    ),
    "a list of specs": (
        "**Specs**\n* CPU: Ryzen 7 7700X\n* RAM: 64GB DDR5\n* GPU: RTX 4070 Ti Super\n\nRunning Qwen3-30B-A3B Q4_K_M in llama.cpp I get 42 tok/s.",
        [("qwen3-30b-a3b", "rtx-4070-ti-super", 42, None)],
        0,
    ),
    "a Hacker News comment": (
        "I run gpt-oss-120b on a Framework Desktop (Ryzen AI Max+ 395, 128GB) and see about 50 tokens/s output, with prompt processing around 700 tokens/s. It's fine for chat.",
        [("gpt-oss-120b", "ryzen-ai-max-395", 50, 700)],
        0,
    ),
    "a chat": (
        "[21:04] kev: anyone tried glm 4.5 air on a mac\n[21:05] sam: yeah 4bit mlx on m4 max 128gb, like 45tps\n[21:05] kev: nice",
        [("glm-4.5-air", "m4-max-40c", 45, None)],
        0,
    ),
    "a list of models": (
        "Numbers from my Mac mini M4 Pro 48GB (LM Studio, MLX 4bit)\n\nQwen3 8B - 48 tok/s\nQwen3 30B A3B - 75 tok/s\nGemma 3 27B - 14.5 tok/s",
        [
            ("qwen3-8b", "m4-pro-20c", 48, None),
            ("qwen3-30b-a3b", "m4-pro-20c", 75, None),
            ("gemma-3-27b", "m4-pro-20c", 14.5, None),
        ],
        0,
    ),
    "a claim beside a table": (
        banner("RTX 3090")
        + bench(("tg128", 160))
        + BUILD
        + "\nSo 160 t/s. FWIW my old GTX 1080 Ti did 62 t/s with Llama 2 7B.",
        [(L7, "rtx-3090", 160, None), (L7, "gtx-1080-ti", 62, None)],
        0,
    ),
    "a tool that is not known": (
        banner("RTX 3090")
        + bench(("tg128", 160))
        + BUILD
        + "\nand in ooba:\n12:00:01-123456 INFO Output generated in 4.10 seconds (48.78 tokens/s, 200 tokens, context 60, seed 1)\n",
        [(L7, "rtx-3090", 160, None)],
        1,
    ),
    "two tables of different shapes": (
        "Model,GPU,tok/s\nQwen3 8B,RTX 3090,110\n\nAnd the Macs:\n\n| Chip | LLM | Prefill | Decode |\n|---|---|---|---|\n| M1 Max | Qwen3 8B | 410.5 | 38.2 |\n\nItem,Price,Year\nRTX 3090,700,2020\n",
        [("qwen3-8b", "rtx-3090", 110, None), ("qwen3-8b", "m1-max-32c", 38.2, 410.5)],
        0,
    ),
    "counts and times with no rate": (
        "model;gpu;output tokens;generation time (s)\nQwen3 8B;RTX 3060;500;10,0\n",
        [("qwen3-8b", "rtx-3060-12gb", 50, None)],
        0,
    ),
    "German": (
        "Mit meiner RTX 4070 schaffe ich bei Qwen3 14B (Q4_K_M) ca. 42,5 Token/s.",
        [("qwen3-14b", "rtx-4070", 42.5, None)],
        0,
    ),
    "a table on its side": (
        "| | |\n|---|---|\n| GPU | RTX 4090 |\n| Model | Qwen3 32B Q4_K_M |\n| Prompt processing | 2400 t/s |\n| Generation | 39 t/s |\n",
        [("qwen3-32b", "rtx-4090", 39, 2400)],
        0,
    ),
    "both speeds in one cell": (
        "| GPU | Model | PP/TG (t/s) |\n|--|--|--|\n| RTX 3090 | Qwen3 32B | 1150 / 33 |\n",
        [("qwen3-32b", "rtx-3090", 33, 1150)],
        0,
    ),
    "headings for cards": (
        "## RTX 3090\n\n| Model | tok/s |\n|--|--|\n| Qwen3 8B | 110 |\n\n## RTX 3060\n\n| Model | tok/s |\n|--|--|\n| Qwen3 8B | 52 |\n",
        [("qwen3-8b", "rtx-3090", 110, None), ("qwen3-8b", "rtx-3060-12gb", 52, None)],
        0,
    ),
}

FAST, SLOW, CARD = bench(("tg128", 160)), bench(("tg128", 60)), banner("RTX 3090")
SHEET = "Model,GPU,Decode tok/s\nQwen3 8B,RTX 4090,127.5\nGemma 3 12B,RTX 3060 12GB,33.25\n"


def read(text, **fill):
    return read_measurements(text.encode(), fill)


def devices(reading):
    return [
        run.setup.device and run.setup.device.removeprefix("NVIDIA GeForce ") for run in reading.measurements
    ]


def speeds(reading):
    return [run.measured.decode_tps for run in reading.measurements]


def unread(reading):
    return [notice.line for notice in reading.notices if notice.kind == "unreadable"]


@pytest.mark.parametrize("name", PASTES)
def test_forum_pastes(predictor, name):
    text, expected, unreadable = PASTES[name]
    reading, names = read(text), predictor.names
    found = [
        (
            names.model(run.setup.model).shape.id,
            run.setup.device and names.devices(run.setup.device).units[0].device.id,
            run.measured.decode_tps,
            run.measured.prefill_tps,
        )
        for run in reading.measurements
    ]
    assert (found, len(unread(reading))) == (expected, unreadable)


@pytest.mark.parametrize(
    ("between", "device", "remark"),
    [
        ("And my friend on an RTX 3060:", "RTX 3060", "taken from the text on line 9"),
        ("## RX 6800", "RX 6800", "taken from the text on line 9"),
        ("Here is another result:", None, None),
        ("Bob wrote:", None, None),
        ("Second Machine", None, None),
        ("---", None, None),
        ("Und hier sind noch andere Zahlen dazu", None, None),
        ("I wish I had an RTX 5090.", None, None),
        ("Mine has an RTX 3060 or an RTX 3070, I forget.", None, None),
        ("Same card, with -fa 1:", "RTX 3090", "same set-up"),
        ("Llama 2 7B again:", "RTX 3090", "taken from the results above"),
        ("", "RTX 3090", "taken from the results above"),
    ],
)
def test_a_later_table_has_its_own_card_or_none(between, device, remark):
    reading = read(f"{CARD}{FAST}{BUILD}\n{between}\n{SLOW}")
    assert devices(reading) == ["RTX 3090", device]
    assert remark is None or any(remark in notice.message for notice in reading.notices)


def test_a_later_post_has_not_the_build_of_an_earlier_one():
    reading = read(f"My 4090:\n{banner('RTX 4090')}{FAST}{BUILD}\nAnd my friend on an RTX 3060:\n{SLOW}")
    assert [run.setup.engine_version for run in reading.measurements] == ["b7423", None]


def test_an_earlier_table_has_not_the_card_of_a_later_one():
    assert devices(read(f"{FAST}\n{CARD}{SLOW}")) == [None, "RTX 3090"]
    assert devices(read(f"{FAST}\nThat is my 4090.\n\nAnd my friend got:\n{SLOW}")) == ["4090", None]


def test_a_table_on_another_backend_or_build_is_another_machine():
    assert devices(read(CARD + FAST + BUILD + bench(("tg128", 60), backend="Metal"))) == ["RTX 3090", None]
    assert devices(read(CARD + FAST + BUILD + SLOW + "build: abcdef012 (5000)")) == ["RTX 3090", None]


def test_a_header_serves_its_own_tables():
    assert devices(read(f"{CARD}{FAST}\n{SLOW}")) == ["RTX 3090"] * 2
    assert devices(read(f"My M4 Max:\n{FAST}{BUILD}{SLOW}{BUILD}")) == ["M4 Max"] * 2


def test_rows_that_go_on_under_prose_keep_the_header_but_not_the_card():
    reading = read(f"{CARD}{FAST}\nAnd my friend got this:\n{SLOW.splitlines()[-1]}")
    assert (devices(reading), reading.lines) == (["RTX 3090", None], [5, 8])


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_server_log_lends_nothing_to_llama_bench(files, gap):
    for text, index in ((files["server_log"] + gap + FAST, -1), (FAST + gap + files["server_log"], 0)):
        setup = read(text).measurements[index].setup
        assert (setup.model, setup.device, setup.engine_version) == ("llama 7B Q4_0", None, None)


def test_a_given_device_overrides_prose_and_says_so():
    reading = read(f"My friend's RTX 3060:\n{SLOW}", device="RTX 4090")
    assert devices(reading) == ["RTX 4090"]
    assert any('names "RTX 3060"' in notice.message for notice in reading.notices)


@pytest.mark.parametrize(
    "tool", ["mlx", "bench_md", "bench_csv", "bench_json", "ollama_verbose", "corpus_csv"]
)
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_table_beside_a_tool_is_read(files, tool, gap):
    own = speeds(read(files[tool]))
    output = files[tool].rstrip() + "\n"
    for text, expected in (
        (SHEET + gap + output, [127.5, 33.25, *own]),
        (output + gap + SHEET, [*own, 127.5, 33.25]),
    ):
        assert (speeds(reading := read(text)), unread(reading)) == (expected, [])


@pytest.mark.parametrize(
    "line",
    [
        "INFO 01-01 12:00:00 Avg generation throughput: 45.2 tokens/s, Running: 8 reqs",
        '{"speed": {"tokens_per_second": 45.2}}',
        "Mine is a bit faster, 170 t/s.",
        "foo | tg128 | 12.50 | bar",
    ],
)
def test_a_speed_that_is_not_read_is_reported(line):
    assert unread(read(f"{CARD}{FAST}{BUILD}\n{line}\n")) == [9]


def test_each_row_of_an_unknown_table_of_speeds_is_reported():
    assert unread(read(f"{FAST}\nthing,warp (tok/s)\nfoo,12\nbar,13\n")) == [6, 7]


def test_a_summary_and_other_numbers_are_no_noise():
    reading = read(
        f"DDR5 at 6000 MT/s, PCIe 16 GT/s.\n{CARD}{FAST}\nSo about 160 t/s. Bandwidth is 936 GB/s."
    )
    assert (speeds(reading), unread(reading)) == ([160], [])


@pytest.mark.parametrize(
    "encodings",
    [("utf-8", "utf-16"), ("utf-8", "utf-16-le"), ("utf-16", "utf-8"), ("utf-8-sig", "utf-16", "cp1252")],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_text_appended_in_another_encoding(encodings, end):
    parts = [
        (CARD + bench(("tg128", 100 + at))).replace("\n", end).encode(each)
        for at, each in enumerate(encodings)
    ]
    assert speeds(read_measurements(b"".join(parts))) == [100, 101, 102][: len(encodings)]


def test_utf16_with_long_stretches_of_other_scripts_stays_whole():
    note = "\u4e0a\u4e0b\u6587\u957f\u5ea6\u6d4b\u8bd5\u7ed3\u679c\u4e0a\u4f20\u5b8c\u6210" + "\u2550" * 20
    (run,) = read_measurements(f"model,tok/s,note\r\nphi-4,40,{note}\r\n".encode("utf-16")).measurements
    assert run.note == note


@pytest.mark.parametrize("width", range(30, 118))
def test_a_table_wrapped_at_any_width(width):
    table = bench(("pp512", 11990), ("tg128", 186.2))
    wrapped = (line[at : at + width] for line in table.splitlines() for at in range(0, len(line), width))
    assert read("\n".join(wrapped)).measurements == read(table).measurements


MANGLED = {
    "bold": lambda text: text.replace("160.00", "**160.00**"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "quoted": quote,
    "quoted twice": lambda text: quote(text, "> > "),
    "escaped": lambda text: (
        "<pre><code>" + quote(text, "&gt; ").replace("\xb1", "&plusmn;") + "</code></pre>"
    ),
    "line breaks as tags": lambda text: text.replace("\n", "<br>"),
    "BBCode": lambda text: f"[quote=bob][code]{text}[/code][/quote]",
    "box": lambda text: text.replace("|", "\u2502").replace("--", "\u2500\u2500"),
    "spaces for bars": lambda text: text.replace("|", " "),
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "indented": lambda text: quote(text, "    "),
}


@pytest.mark.parametrize("mangled", MANGLED)
def test_how_a_forum_mangles_a_table_does_not_matter(mangled):
    assert read(MANGLED[mangled](CARD + FAST + BUILD)).measurements == read(CARD + FAST + BUILD).measurements


def test_json_that_is_quoted_or_indented_with_no_break_spaces(files):
    for text in (quote(files["bench_json"]), files["bench_json"].replace("\n ", "\n\xa0")):
        assert read(text).measurements == read(files["bench_json"]).measurements


def test_a_given_name_replaces_only_one_that_is_not_known():
    table = "Model,GPU,tok/s\nmytune-Q8_0.gguf,Graphics Device,90\nphi-4,RTX 3060,30\n"
    reading = read(table, model="qwen3-8b", device="2x 3090")
    setups = [(run.setup.model, run.setup.quant, run.setup.device) for run in reading.measurements]
    assert setups == [("qwen3-8b", "Q8_0", "2x 3090"), ("phi-4", None, "RTX 3060")]
    assert ["is not known, so the given" in notice.message for notice in reading.notices] == [True, True]
    body = '{"model": "mine", "device": "RTX 3090", "measured": {"decode_tps": 4}}'
    assert read(body, model="qwen3-8b").measurements[0].setup.model == "qwen3-8b"


@pytest.mark.parametrize(
    ("label", "given", "used"),
    [
        ("foo ?B Q4_0", "mistral 7b", "mistral 7b"),
        ("llama 7B Q4_0", "mistral 7b", "mistral 7b"),
        ("foo ?B Q4_0", "qwen3-32b", "foo ?B Q4_0"),
    ],
)
def test_a_given_model_must_have_the_parameters_that_llama_bench_counted(label, given, used):
    assert (
        read(bench(("tg128", 60), label=label, params="7.25 B"), model=given).measurements[0].setup.model
        == used
    )


def test_an_unknown_file_is_taken_as_its_label_if_that_has_experts():
    table = bench(("tg128", 60), label="qwen3moe ?B Q4_0", size="16.18 GiB", params="30.53 B")
    assert read(f"llama-bench -m my-tune.gguf\n{table}").measurements[0].setup.model == "qwen3moe ?B Q4_0"


PROSE = [
    "And here is what my friend got:",
    "Thanks for sharing! Mine is below.",
    "user42 commented 3 days ago",
    "I ran another one, for what it is worth, and it looks fine to me.\n\nSee below.",
    "lorem ipsum dolor sit amet",
]


def without_os(runs):
    """A shell prompt far under a post's results may be taken for the next post's."""
    return [run.replace(setup=run.setup.replace(os=None)) for run in runs]


def joins_give_the_union(texts, seed, count):
    rng, alone = random.Random(seed), {}
    for _ in range(count):
        names = rng.choices(sorted(texts), k=rng.choice((2, 3)))
        for name in names:
            alone[name] = alone.get(name) or read(texts[name])
        joined = texts[names[0]]
        for name in names[1:]:
            gap = rng.choice(("\n", "\n\n"))
            joined += gap + rng.choice(PROSE) + gap + texts[name]
        reading = read(joined)
        expected = [run for name in names for run in alone[name].measurements]
        assert without_os(reading.measurements) == without_os(expected), names
        assert len(unread(reading)) == sum(len(unread(alone[name])) for name in names), names


def test_any_outputs_joined_by_prose_give_the_union_of_their_runs(files):
    joins_give_the_union(files | {"bare table": SLOW, "own table": SHEET}, seed=1, count=400)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not here")
def test_real_outputs_joined_by_prose_give_the_union_of_their_runs(files):
    texts = dict(files)
    for path in sorted(SAMPLES.glob("*/*")):
        if path.name not in ("ORIGIN.txt", "FIELDS.md") and not path.parent.name.startswith(
            ("hardware", "hf-")
        ):
            texts[f"{path.parent.name}/{path.name}"] = path.read_text(encoding="utf-8")
    joins_give_the_union(texts, seed=2, count=100)


def test_rows_cannot_each_repeat_a_huge_header():
    with pytest.raises(InputError, match="too long"):
        read("model,tok/s," + "x" * 7_900 + "\n" + "a,1\n" * 9_000)


def test_a_given_model_is_used_by_python_and_submissions():
    table = b"Model,GPU,tok/s\nmytune.gguf,RTX 3090,100\n"
    (result,) = tokcast.check_file(table, model="qwen3-8b").results
    assert (result.verdict, result.measurement["model"]) == ("plausible", "qwen3-8b")
    assert read_file(table, FileFields(model="qwen3-8b")).measurements[0].setup.model == "qwen3-8b"


def test_titles_inside_a_table_name_the_rows_under_them():
    reading = read("Model,Quant,tok/s\nRTX 3090\nphi-4,Q8_0,50\n\nRTX 3060\nphi-4,Q4_0,30\n")
    assert (devices(reading), speeds(reading)) == (["RTX 3090", "RTX 3060"], [50, 30])


def test_a_remark_on_someone_else_does_not_name_the_table_above():
    assert devices(read(f"{FAST}\nMy friend has a 3060 and is jealous.")) == [None]


def test_a_tag_that_is_not_closed_is_text():
    assert read("model,tok/s\n<b id=x>,50").measurements[0].setup.model == "<b id=x>"
