"""What holds for every format: encodings, filling, damage and limits."""

import json
import random
import re

import pytest

from tokcast.models.errors import InputError
from tokcast.training.readers import MAX_FILE_BYTES, MAX_ROWS, read_measurements

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "console code page": lambda text: text.encode().decode("cp437").encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "colours": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()).encode(),
    "log lines": lambda text: f"[12:00:01] starting, please wait\n\n{text}\nDone.\n".encode(),
    "fenced": lambda text: f"```\n{text}\n```\n".encode(),
}
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    "1,5",
    "\ud800\0",
    [],
    [None],
    {},
    {"": []},
]


def figures(data):
    return [(m.setup, m.measured) for m in read_measurements(data).measurements]


def read_or_refuse(data):
    """Any outcome but sound records or a clear error fails."""
    try:
        reading = read_measurements(data)
    except InputError as error:
        assert error.problems[0].field == "file" and len(error.problems[0].message) > 10
        return
    assert len(reading.measurements) == len(reading.payloads) > 0
    for measurement, payload in zip(reading.measurements, reading.payloads, strict=True):
        assert measurement.check_request().measured.stated()
        json.dumps([measurement.stated(), payload], allow_nan=False, ensure_ascii=False).encode()
        setup = measurement.setup
        if setup.context and reading.format != "tokcast":
            assert setup.context >= setup.depth + (setup.prompt_tokens or 0) + (setup.output_tokens or 0)
    assert all(notice.message.isprintable() for notice in reading.notices)


@pytest.mark.parametrize("saved", SAVED)
def test_how_a_file_was_saved_does_not_matter(each_file, saved):
    assert figures(SAVED[saved](each_file)) == figures(each_file.encode())


def test_a_cut_file_gives_records_or_a_clear_error(each_file):
    data = each_file.encode()
    for length in range(0, len(data), 11):
        read_or_refuse(data[:length])


def test_a_mutated_file_gives_records_or_a_clear_error(each_file):
    rng = random.Random(1)
    pieces = re.findall(r"[\w.]+|\W", each_file)
    odd = [
        "",
        "0",
        "-1",
        "1e999",
        "9" * 30,
        "nan",
        '"',
        "|",
        "\t",
        "\n",
        ",",
        "{",
        "]",
        "null",
        "\u0663",
        "\xb2",
        ".",
    ]
    for _ in range(120):
        changed = list(pieces)
        for _ in range(rng.randint(1, 4)):
            changed[rng.randrange(len(pieces))] = rng.choice(odd if rng.random() < 0.7 else pieces)
        read_or_refuse("".join(changed).encode())


def replaced(value, by):
    """Copies of a JSON value with one part replaced."""
    yield by
    if isinstance(value, dict):
        yield from (value | {key: part} for key in value for part in replaced(value[key], by))
    elif isinstance(value, list) and value:
        yield from ([part, *value[1:]] for part in replaced(value[0], by))


def test_any_value_anywhere_in_json_gives_records_or_a_clear_error(files):
    bodies = [json.JSONDecoder().raw_decode(text)[0] for text in files.values() if text[0] in "[{"]
    for body in bodies:
        for odd in ODD_VALUES:
            for changed in replaced(body, odd):
                read_or_refuse(json.dumps(changed).encode())


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("bench_jsonl", '"avg_ts": 9000.5', '"avg_ts": oops', 1),
        ("bench_jsonl", "140.25", "-3", 2),
        ("bench_json", '"avg_ts": 9000.5', '"avg_ts" 9000.5', 2),
        ("bench_json", "140.25", '"fast"', 22),
        ("bench_csv", '"9000.5",', "", 2),
        ("bench_md", "4000.00 ±", "err", 6),
        ("batched", "| 16.00 | 4.256 | 75.19 |", "| 1", 6),
        ("llamabench", "TG = 30.00", "TG = ??", 2),
        ("sheet", "120.5", "120,5", 2),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_are_read(files, name, old, new, line):
    reading = read_measurements(files[name].replace(old, new, 1).encode())
    assert len(reading.measurements) == len(figures(files[name].encode())) - 1
    assert [notice.line for notice in reading.notices if notice.kind == "unreadable"] == [line]


@pytest.mark.parametrize("name", ["bench_json", "hanzo"])
def test_an_interrupted_list_keeps_its_finished_rows(files, name):
    reading = read_measurements(files[name][:-60].encode())
    assert len(reading.measurements) == 1
    assert {notice.kind for notice in reading.notices} == {"unreadable"}


def test_fill_gives_only_what_the_file_leaves_out(files):
    fill = {"gpu": "RTX 3060", "model": "other", "quant": "Q8_0", "context": 2048, "threads": None}
    setup = read_measurements(files["ollama_stream"].encode(), fill).measurements[0].setup
    assert (setup.device, setup.model, setup.quant) == ("RTX 3060", "qwen3:8b", "Q8_0")
    assert (setup.context, setup.depth) == (2048, 0)
    tagged = files["ollama_stream"].replace("qwen3:8b", "qwen3:8b-q4_K_M")
    assert read_measurements(tagged.encode(), fill).measurements[0].setup.quant is None


def test_fill_replaces_a_guess_and_its_notice(files):
    assert "vLLM is assumed" in read_measurements(files["vllm_text"].encode()).notices[0].message
    reading = read_measurements(files["vllm_text"].encode(), {"engine": "sglang"})
    assert (reading.measurements[0].setup.engine, reading.notices) == ("sglang", [])


def test_a_bad_fill_names_its_field(files):
    with pytest.raises(InputError, match="device_count"):
        read_measurements(files["mlx"].encode(), {"device_count": 0})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"PK\x03\x04rest", "as CSV"),
        (b"Dear diary", "No benchmark results"),
        (b'{"tokSOut": 5,\n"hfId": }', "damaged: expecting value on line 2"),
        (b'{"format_version": 99, "measurements": []}', "format version"),
        (b"x" * (MAX_FILE_BYTES + 1), "larger than"),
        (b"x\n" * 600_000, "lines"),
        (b"[" * 100_000, "nested"),
        (b'{"a":' * 100_000, "nested"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "nested"),
        (b"model,tok/s\n" + b"a,1\n" * (MAX_ROWS + 1), "10,000 rows"),
        (b'{"measured":{"decode_tps":1}}\n' * (MAX_ROWS + 1), "10,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_measurements(data)


def test_the_caller_sets_the_limits(files):
    data = files["sheet"].encode()
    assert len(read_measurements(data, max_bytes=len(data), max_rows=2).measurements) == 2
    for limit in ({"max_bytes": len(data) - 1}, {"max_rows": 1}):
        with pytest.raises(InputError, match=r"limit|rows"):
            read_measurements(data, **limit)
