# Tools print long lines, and the fixtures keep them whole.
# ruff: noqa: E501

import datetime

import pytest

from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements
from tokcast.training.readers.fields import parse_date, parse_number
from tokcast.training.readers.headers import column


def read(text):
    return read_measurements(text.encode())


def flat(text):
    (measurement,) = read(text).measurements
    return measurement.setup.stated() | measurement.measured.stated()


@pytest.mark.parametrize(
    ("field", "headers"),
    [
        (
            "decode_tps",
            ["Decode tok/s", "TG (t/s)", "tg128", "Generation speed", "eval rate", "DECODE_TPS", "Decode"],
        ),
        (
            "decode_tps",
            ["Output tokens per second", "Avg. gen tok/sec", "Decode speed (tokens/s)", "decode_tok_s"],
        ),
        ("prefill_tps", ["PP512 t/s", "Prompt processing (tok/s)", "prompt eval rate", "Prefill"]),
        ("speed", ["tok/s", "Tokens per second", "TPS", "Speed"]),
        ("prompt_tokens", ["Prompt tokens", "Input length", "Prompt"]),
        ("ttft_ms", ["TTFT (ms)", "Time to first token [s]", "TTFT in ms"]),
        ("device", ["GPU", "Graphics card", "Hardware"]),
        ("device_count", ["# GPUs", "GPU count"]),
        ("peak_vram_gib", ["Peak VRAM (MiB)", "VRAM used"]),
        ("prefill_s", ["Prefill (ms)", "T_PP s", "prompt eval duration"]),
        ("decode_s", ["Decode time (s)", "Generation time"]),
        ("external_id", ["ID", "Run ID", "submission_id", "external_id"]),
        (None, ["Price", "Tokens (ms)", "GPU ID"]),
    ],
)
def test_header_spellings(field, headers):
    assert [getattr(column(header), "field", None) for header in headers] == [field] * len(headers)


@pytest.mark.parametrize(
    "text",
    [
        "Model;GPU;Decode;Prefill;Context\nphi-4;RTX 4090;47,5;1.234,5;8.192",
        "My results\n\n\tMODEL\tGPU\tDECODE\tPREFILL\tCTX\n\n\tphi-4\tRTX 4090\t47,5\t1\xa0234,5\t8k\n\t\t\t\t\t",
        'sep=,\nmodel, gpu, decode, prefill, context\nphi-4, RTX 4090, 47.5 tok/s, "1,234.5", "8,192"',
        "model,gpu,decode,prefill,context\n,,tok/s,tok/s,tokens\nphi-4,RTX 4090,4.75E+01,1234.5,8192.0\nTotal,,1,2,3",
        "| Model | GPU | Decode | Prefill | Context |\n|-|-|-|-|-|\n| phi-4 | RTX 4090 | **47.5** | 1234.5 | 8192 |",
        "Model | GPU | Decode | Prefill | Context\n--- | --- | --- | --- | ---\nphi-4 | RTX 4090 | 47.5 | 1234.5 | 8192",
    ],
)
def test_one_run_in_many_layouts(text):
    expected = {"model": "phi-4", "device": "RTX 4090", "decode_tps": 47.5, "prefill_tps": 1234.5}
    assert flat(text) == expected | {"context": 8192, "depth": 0}


def test_other_cells_settle_an_ambiguous_number():
    assert flat("model;decode;prefill\na;47,5;1.234")["prefill_tps"] == 1234
    assert flat("model;decode;prefill\na;47.5;1.234")["prefill_tps"] == 1.234


def test_an_ambiguous_number_is_not_guessed():
    with pytest.raises(InputError, match=r'line 2: prefill: "1,234" may hold a thousands separator'):
        read("model;decode;prefill\na;47;1,234")


@pytest.mark.parametrize("text", ["1.2.3", "12,34,5", "40-50", "fast", "5 ms", "1e999", "#DIV/0!"])
def test_what_is_not_a_number(text):
    with pytest.raises(InputError, match="not a number"):
        parse_number("decode", text)


def test_dates():
    day = datetime.date(2026, 1, 31)
    spellings = [
        "2026-01-31 10:00",
        "31.01.2026",
        "1/31/2026",
        "31 Jan 2026",
        "46053",
        "20260131-101500",
        1769860000,
    ]
    assert [parse_date(text) for text in spellings] == [day] * len(spellings)
    assert parse_date("01/02/2026") is None


def test_batch_size_is_concurrency_except_beside_llama_cpp():
    assert flat("model,engine,batch size,throughput\na,vLLM,256,900")["decode_total_tps"] == 900
    local = flat("model,engine,batch size,throughput\na,llamacpp,512,90")
    assert (local.get("batch"), local["decode_tps"], local["engine"]) == (None, 90, "llama.cpp")


def test_a_memory_column_is_size_or_use():
    assert flat("gpu,vram,tok/s\nRTX 3060,12 GB,40")["device_memory_gb"] == 12
    assert flat("gpu,vram,tok/s\nRTX 3060,5.5,40")["peak_vram_gib"] == 5.5


def test_llama_bench_names_bring_its_workload():
    run = flat("gpu,pp512,tg128,depth\nRTX 3060,1500,40,1024")
    assert (run["prompt_tokens"], run["output_tokens"], run["decode_depth"]) == (512, 128, 1024)


def test_nothing_is_left_out_silently():
    reading = read(
        'model,tok/s,price,note\na,5,9,"two\nlines"\nSmall ones\nb,n/a,1,\nc,7,2,"open\nd,8,3,average'
    )
    assert [m.setup.model for m in reading.measurements] == ["a", "c", "d"]
    assert [(n.line, n.kind) for n in reading.notices] == [(1, "skipped"), (4, "skipped"), (5, "unreadable")]


def test_a_column_of_remarks_on_the_system_or_vision_costs_no_row():
    rows = ["Ubuntu 22.04,no", "Windows 11 Pro,yes", "macOS 15.2,", "Win11 + WSL2,n/a", "FreeBSD,some"]
    found = read("Model,Decode tok/s,OS,Vision\n" + "".join(f"qwen3-8b,50,{row}\n" for row in rows))
    stated = [(each.setup.os, each.setup.vision) for each in found.measurements]
    assert stated == [("linux", False), ("windows", True), ("macos", None), ("linux", None), (None, None)]
    assert found.measurements[-1].details == {"stated_os": "FreeBSD", "stated_vision": "some"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model,PP,TG\na,2100,75", {"prefill_tps": 2100, "decode_tps": 75}),
        ("model,PP,TG,TG t/s\na,500,100,90", {"prefill_tps": None, "output_tokens": 100, "decode_tps": 90}),
        (
            "model,Prefill,Decode,tok/s\na,512,128,90",
            {"prompt_tokens": 512, "output_tokens": 128, "decode_tps": 90},
        ),
        ("model,TG,T_TG s\na,100,2.5", {"output_tokens": 100, "decode_tps": 40}),
        ("model,Prompt,Generation\na,2100.5,75.1", {"prefill_tps": 2100.5, "decode_tps": 75.1}),
        ("model,Prompt,tok/s\na,900 t/s,40", {"prefill_tps": 900}),
        ("model,Tokens,Time (s),Result\na,500,5.0,100.2", {"output_tokens": 500, "decode_tps": 100.2}),
        ("model,Test,Speed\na,pp512,900", {"prompt_tokens": 512, "prefill_tps": 900, "decode_tps": None}),
    ],
)
def test_a_column_is_a_speed_only_if_something_says_so(text, expected):
    run = flat(text)
    assert {name: run.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "model,PP,TG\na,512,128",
        "model,Prompt,Generation\na,512,256",
        "Model,RTX 3090,RTX 4090\nphi-4,700,1600",
    ],
)
def test_counts_and_prices_are_not_speeds(text):
    with pytest.raises(InputError, match="tok/s"):
        read(text)


@pytest.mark.parametrize(
    ("header", "time"),
    [("Time (s)", "5.0"), ("Decode (ms)", "5000"), ("Duration", "5000"), ("Gen time", "5 s")],
)
def test_a_rate_is_compared_with_its_count_and_time(header, time):
    rows = "".join(f"a,500,{time},{rate}\n" for rate in (100.4, 1000))
    honest, edited = read(f"Model,Output tokens,{header},tok/s\n{rows}").measurements
    assert (honest.details.get("recomputed"), edited.details["recomputed"]) == (None, {"decode_tps": 100})


def test_a_total_time_is_compared_only_where_the_wait_is_known():
    assert not read("Model,Tokens,Total time (s),tok/s\na,500,9,100").measurements[0].details
    rows = read("Model,Tokens,Total time (s),TTFT (s),tok/s\na,500,9.0,4,100\na,500,9.0,4,200").measurements
    assert [run.details.get("recomputed") for run in rows] == [None, {"decode_tps": 100}]


def test_a_row_keeps_the_sites_own_id_as_text():
    assert read("Run ID,Model,tok/s\n007,phi-4,40").measurements[0].external_id == "007"


def test_a_size_in_billions_is_part_of_the_model():
    runs = read("Model,Size,tok/s\nQwen3 14B,14B,60\nQwen3,30B-A3B,60\nphi-4,8.4 GB,60\n-,7B,60").measurements
    assert [(run.setup.model, run.setup.params_b) for run in runs] == [
        ("Qwen3 14B", None),
        ("Qwen3 30B-A3B", None),
        ("phi-4", None),
        (None, 7),
    ]


def test_columns_aligned_by_spaces_may_have_gaps():
    text = (
        "Model      GPU       Quant   Decode tok/s\nQwen3 8B   RTX 4090          127.5\n\nThat took 2  hours"
    )
    assert flat(text) == {"model": "Qwen3 8B", "device": "RTX 4090", "decode_tps": 127.5}


@pytest.mark.parametrize(
    "text",
    [
        "Model;RTX 3090 (tok/s);RTX 4090 (tok/s)\nphi-4;70,5;90",
        "Model,RTX 3090,RTX 4090\n,tok/s,tok/s\nphi-4,70.5,90",
        "Model,RTX 3090,RTX 4090\nphi-4,70.5 t/s,90 t/s",
        "Model,Metric,RTX 3090,RTX 4090\nphi-4,tg128,70.5,90\nphi-4,Price $,700,1600",
        "Decode tok/s,RTX 3090,RTX 4090\nphi-4,70.5,90",
    ],
)
def test_a_column_for_each_card(text):
    runs = [(run.setup.model, run.setup.device, run.measured.decode_tps) for run in read(text).measurements]
    assert runs == [("phi-4", "RTX 3090", 70.5), ("phi-4", "RTX 4090", 90)]


def test_a_column_for_each_setting():
    reading = read("Model,Decode tok/s,Decode tok/s (MTP),tok/s (some other way)\nphi-4,90,185,3")
    assert [(run.setup.speculative, run.measured.decode_tps) for run in reading.measurements] == [
        (None, 90),
        (True, 185),
    ]
    assert [(notice.line, notice.kind) for notice in reading.notices] == [(2, "unreadable")]


def test_a_row_of_names_is_no_header():
    reading = read(
        "Model,Quant,GPU,tok/s\nphi-4,Q8_0,RTX 3060,OOM\n\nphi-4,F16,RTX 3060,crashed\nphi-4,Q4_0,RTX 3060,30"
    )
    assert (reading.lines, [notice.line for notice in reading.notices]) == ([5], [2, 4])


def test_a_grids_totals_and_odd_cells_are_reported():
    reading = read("Model,RTX 3090 (t/s),RTX 4090 (t/s)\nphi-4,#DIV/0!,90\nQwQ,OOM,38\nAverage,1,64")
    assert [run.measured.decode_tps for run in reading.measurements] == [90, 38]
    assert [(notice.line, notice.kind) for notice in reading.notices] == [(2, "unreadable"), (4, "skipped")]


def test_a_bare_grid_of_models_and_cards_is_a_stated_guess():
    grid = "| Model | RTX 3090 | RTX 4090 |\n|---|---|---|\n| phi-4 | 71.5 | 90 |\n"
    reading = read(grid)
    assert [(run.setup.device, run.measured.decode_tps) for run in reading.measurements] == [
        ("RTX 3090", 71.5),
        ("RTX 4090", 90),
    ]
    assert all("taken as decode" in run.details["guessed"] for run in reading.measurements)
    for other in (f"VRAM in use\n{grid}", grid.replace("RTX 3090", "Q8_0").replace("RTX 4090", "Q4_0")):
        with pytest.raises(InputError):
            read(other)


def test_a_table_under_a_long_log_is_found():
    log = "".join(f"loading model part {number}, from disk, to gpu\n" for number in range(8000))
    assert read(f"{log}model,tok/s\nphi-4,40").lines == [8002]
