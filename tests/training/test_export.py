import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokcast.models.errors import InputError
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.export import write_measurements
from tokcast.training.data.record import Measurement
from tokcast.training.readers import read_measurements

FORMATS = ("json", "jsonl", "csv")

awkward = st.text(
    st.sampled_from([*"=+-@'\"\\;,|` \t\r\n\0\x1b\x85\u2028\ufeff\uff1d{[e\u0301é1"]), min_size=1
)
texts = awkward | st.text(min_size=1)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
records = st.builds(
    lambda name, text, details, rate, context: Measurement.parse(
        {
            "setup": {"model": f"{name[:50]}m", "gpu_layers": -1, "context": context, "speculative": False},
            "measured": {"decode_tps": rate},
            **{
                "row_id": text,
                "note": text,
                "details": details,
                "flags": ["noisy", "suspect"],
                "date": "2026-01-02",
            },
        }
    ),
    texts,
    texts,
    st.dictionaries(texts, scalars | st.lists(scalars, max_size=2), max_size=2),
    st.floats(1e-9, 1e15),
    st.none() | st.integers(1, 2**24),
)


def exported(measurements, format):
    out = io.StringIO()
    write_measurements(iter(measurements), format, out)
    return out.getvalue()


@pytest.mark.parametrize("format", FORMATS)
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(records, min_size=1, max_size=3))
def test_an_export_reads_back_equal(format, measurements):
    reading = read_measurements(exported(measurements, format).encode())
    assert (reading.format, reading.measurements, reading.notices) == ("tokcast", measurements, [])


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(records)
def test_no_cell_starts_a_formula_under_either_delimiter(measurement):
    text = exported([measurement], "csv")
    for delimiter in ",;":
        for row in csv.reader(io.StringIO(text), delimiter=delimiter):
            assert not [cell for cell in row if re.match(r"\s*[=+\-@\uff1d]|[\t\r]", cell)]


def test_corpus_rows_read_back_equal():
    measurements = shipped_corpus()[::25]
    for format in FORMATS:
        assert read_measurements(exported(measurements, format).encode()).measurements == measurements


def test_a_cell_may_be_large_or_hold_another_format():
    details = {"log": "eval count: 5 token(s)\n" * 10_000, "row": {"avg_ts": 1, "n_prompt": 1, "n_gen": 0}}
    measurement = Measurement.parse({"setup": {}, "measured": {"ttft_ms": 5}, "details": details})
    for format in FORMATS:
        assert read_measurements(exported([measurement], format).encode()).measurements == [measurement]


@pytest.mark.parametrize("format", ["json", "csv"])
def test_an_empty_export_reads_back_empty(format):
    assert read_measurements(exported([], format).encode()).measurements == []


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="jsonl"):
        exported([], "xml")
