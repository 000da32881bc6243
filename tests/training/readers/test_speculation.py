"""Speculation and eager mode, from commands, logs, results and tables."""

import json
import random

import pytest

import tokcast
from tokcast.models.resolve.draft import SPECULATION_FIELDS
from tokcast.training.readers import read_measurements
from tokcast.training.readers.command import Command

FIELDS = ("speculative", *SPECULATION_FIELDS, "eager")
ON = {"speculative": True}
OFF = {"speculative": False}


def drafts(method, tokens=None, model=None):
    fields = {"speculative_method": method, "draft_tokens": tokens, "draft_model": model}
    return ON | {name: value for name, value in fields.items() if value}


def decoding(text):
    setups = (each.setup.stated() for each in read_measurements(text.encode()).measurements)
    return [{name: setup[name] for name in FIELDS if name in setup} for setup in setups]


def column(header, *cells):
    return f"Model;Decode tok/s;{header}\n" + "".join(f"qwen3-8b;50.5;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--spec-type draft-mtp --spec-draft-n-max 3", drafts("mtp", 3)),
        ("--spec-type draft-mtp -md /m/head.gguf", drafts("mtp")),
        ("-md C:\\m\\Qwen3-0.6B-Q8_0.gguf --draft-max=8", drafts("draft", 8, "Qwen3-0.6B-Q8_0.gguf")),
        ("-md models/Qwen3-8B-EAGLE3.gguf", drafts("eagle")),
        ("-md $DRAFT --draft-max $N", drafts("draft")),
        ("-mtp --draft-max 2", drafts("mtp", 2)),
        ("--spec-type ngram-mod,draft-mtp", ON),
        ("--spec-type draft-mtp --spec-draft-n-max 9999", drafts("mtp")),
        ("--spec-type draft-mtp --spec-draft-n-max 0", {}),
        ("--spec-type none --draft-max 16", {}),
        ("--draft-max 16", {}),
        (
            """--speculative-config '{"method": "qwen3_next_mtp", "num_speculative_tokens": 2}'""",
            drafts("mtp", 2),
        ),
        ('--speculative-config "{\\"method\\":\\"eagle3\\",\\"model\\":\\"a/b\\"}"', drafts("eagle")),
        ("""--speculative_config='{"model":"Qwen/Qwen3-0.6B"}'""", drafts("draft", model="Qwen/Qwen3-0.6B")),
        (
            "--speculative-config.method dflash --speculative-config.num_speculative_tokens 7",
            drafts("dflash", 7),
        ),
        ("""--speculative-config '{"method": "medusa", "model": "a/b"}'""", ON),
        ('--speculative-config "$SPEC"', ON),
        ("--speculative-model [ngram] --num-speculative-tokens 5", drafts("ngram", 5)),
        ("--speculative-algorithm EAGLE --speculative-num-draft-tokens 4", drafts("mtp", 3)),
        ("--speculative-algo NEXTN --speculative-num-steps 2", drafts("mtp", 2)),
        ("--speculative-algorithm EAGLE --speculative-draft-model-path a/b", drafts("eagle")),
        (
            "--speculative-algorithm STANDALONE --speculative-draft-model-path /m/b/",
            drafts("draft", model="b"),
        ),
        ("--enforce-eager Qwen/Qwen3-8B", {"eager": True}),
        ("--disable-cuda-graph", {"eager": True}),
        ("--no-enforce-eager --disable-cuda-graph-padding --enforce-eager=False", {}),
    ],
)
def test_a_command(options, expected):
    assert Command(["serve", *options.split()]).decoding() == expected


@pytest.mark.parametrize("engine", ["llama.cpp", "vllm", "sglang"])
@pytest.mark.parametrize("method", ["mtp", "draft", "eagle", "dflash", "ngram"])
def test_our_own_commands_read_back(engine, method):
    asked = drafts(method, 5) | ({} if engine == "llama.cpp" else {"eager": True})
    model = "qwen3.6-27b" if method == "mtp" else "qwen3-32b"
    command = tokcast.predict(model=model, device="RTX PRO 6000", engine=engine, **asked).command
    assert Command(command.split()).decoding().items() >= asked.items()


def test_a_pasted_command_holds_until_the_next(files):
    first = """$ vllm serve m \\\n  --enforce-eager \\\n  --speculative-config '{"method": "mtp"}'\n"""
    text = first + files["vllm_text"] * 2 + "$ vllm serve m\n" + files["vllm_text"]
    assert decoding(text) == [drafts("mtp") | {"eager": True}] * 2 + [{}]


def test_an_mlx_command(files):
    command = "$ mlx_lm.generate --model a/big --draft-model a/small --num-draft-tokens 4\n"
    plain = "$ mlx_lm.benchmark --model a/big\nTiming with"
    text = command + files["mlx"].replace("Timing with", plain)
    assert decoding(text) == [drafts("draft", 4, "a/small"), {}]
    assert read_measurements(text.encode()).measurements[0].setup.model == "a/big"


def test_a_server_log_has_the_method_and_its_command_the_length(files):
    log = files["server_log"].replace(
        "slot launch", "adding speculative implementation 'draft-mtp'\nslot launch", 1
    )
    text = "llama-server -m a.gguf --spec-type draft-mtp --draft-max 2\n" + log + files["server_log"]
    counted = {"accepted_length": 2, "acceptance_rate": 0.5}
    assert decoding(text) == [drafts("mtp", 2) | counted, drafts("mtp", 2), ON | counted, {}]


def test_a_server_log_names_its_draft_model(files):
    log = files["server_log"].replace(
        "slot launch", "srv: loading draft model '/m/tiny.gguf'\nslot launch", 1
    )
    assert decoding(log)[1] == drafts("draft", model="tiny.gguf")


def test_vllm_prints_and_saves_its_acceptance(files):
    printed = "Acceptance rate (%): 0.90\nAcceptance length: 1.03\nDrafts: 1000\nDraft tokens: 2990\n"
    saved = {"acceptance_rate": 0.9, "acceptance_length": 1.03, "num_drafts": 1000, "draft_tokens": 2990}
    result = {"completed": 4, "output_throughput": 90} | {f"spec_decode_{k}": v for k, v in saved.items()}
    expected = [ON | {"acceptance_rate": 0.009, "accepted_length": 1.03, "draft_tokens": 3}]
    assert decoding(files["vllm_text"].replace("Median TTFT", printed + "Median TTFT")) == expected
    assert decoding(json.dumps(result)) == expected


def test_sglang_saves_its_settings(files):
    result = json.loads(files["sglang"])
    result["server_info"] |= {
        "speculative_algorithm": "EAGLE",
        "speculative_draft_model_path": "Qwen/Qwen3-8B",
        "speculative_num_draft_tokens": 4,
        "disable_cuda_graph": True,
    }
    assert decoding(json.dumps(result)) == [drafts("mtp", 3) | {"eager": True}]


def test_localmaxxing_flags_give_way_to_the_command(files):
    flags = {"specMethod": "DFlash", "specNumTokens": 15, "specAcceptanceRate": 40}
    command = {"commandSnippet": "llama-server --spec-type draft-mtp --draft-max 2"}
    rows = [json.loads(files["localmaxxing"]) | {"engineFlags": each} for each in (flags, flags | command)]
    rate = {"acceptance_rate": 0.4}
    assert decoding(json.dumps(rows)) == [drafts("dflash", 15) | rate, drafts("mtp", 2) | rate]


@pytest.mark.parametrize(
    ("header", "cells", "rates"),
    [
        ("Acceptance rate", ["72%", "0,5", "0.9 %"], [0.72, 0.5, 0.009]),
        ("accept rate", ["72", "1", "0", "-"], [0.72, 0.01, None, None]),
        ("Draft acceptance (%)", ["0.8"], [0.008]),
        ("acceptance_rate", ["0.72", "1", "0.5-0.9", "720"], [0.72, 1, None, None]),
    ],
)
def test_an_acceptance_column(header, cells, rates):
    assert decoding(column(header, *cells)) == [
        ON | {"acceptance_rate": rate} if rate else {} for rate in rates
    ]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("MTP", ["off", "on", "1"], [OFF, drafts("mtp"), drafts("mtp")]),
        ("MTP", ["0", "1", "3"], [OFF, drafts("mtp", 1), drafts("mtp", 3)]),
        ("Speculative", ["yes", "EAGLE-3", "no"], [ON, drafts("eagle"), OFF]),
        ("Spec type", ["none", "draft-mtp", "n-gram"], [OFF, drafts("mtp"), drafts("ngram")]),
        ("Draft max", ["0", "4"], [OFF, ON | {"draft_tokens": 4}]),
        ("Draft model", ["none", "Qwen3 0.6B"], [{}, drafts("draft", model="Qwen3 0.6B")]),
        ("Draft model;Spec type", ["none;mtp", "tiny;off"], [drafts("mtp"), OFF]),
        ("Speculative;Draft tokens;Draft model", ["no;3;tiny"], [OFF]),
        ("CUDA graphs", ["off", "on", "piecewise"], [{"eager": True}, {"eager": False}, {}]),
        ("Enforce eager", ["yes"], [{"eager": True}]),
    ],
)
def test_a_sweep_in_a_table(header, cells, expected):
    assert decoding(column(header, *cells)) == expected


def test_an_unclear_cell_is_kept_and_reported():
    reading = read_measurements(column("Draft tokens", "lots").encode())
    assert reading.measurements[0].details == {"stated_draft_tokens": "lots"}
    assert '"lots" is unclear' in str(reading.notices[0])


def test_no_cell_on_drafts_costs_its_row():
    rng = random.Random(0)
    headers = ["Spec type", "Draft tokens", "Draft model", "Acceptance rate", "Accept length", "eager"]
    cells = ["", "0", "-3", "2.5", "1,234", "1e999", "101%", "999", "nan", "yes", "off", "mtp", "/", "\u00b2"]
    cells += ["x" * 900, "see notes", "0.5", "3"]
    rows = [";".join(rng.choices(cells, k=len(headers))) for _ in range(400)]
    runs = read_measurements(column(";".join(headers), *rows).encode()).measurements
    assert [run.measured.decode_tps for run in runs] == [50.5] * len(rows)


def test_an_empty_export_from_before_these_columns_still_reads():
    assert read_measurements(b"row_id,model,decode_tps,flags,details\n").measurements == []
