"""Workbooks: their sheets, their rows, and what they may cost."""

import io
import random
import zipfile

import pytest
from workbooks import archive, ods, ods_cell, ods_of, xlsx, xlsx_of

from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements

ROWS = [["My runs"], [], ["Model", "GPU", "Decode tok/s", "ID"], ["Qwen3 8B", "RTX 4090", 127.5, 17]]


@pytest.mark.parametrize("book", [xlsx, ods])
def test_every_sheet_is_read_with_its_row_numbers(book):
    second = [
        ["Model", "tok/s", "Note"],
        ["phi-4", 30.000000000000004, "two\nlines, too"],
        ["phi-4", "fast", "x"],
    ]
    reading = read_measurements(book({"Runs": ROWS, "Empty": [], "RTX 3060": second}))
    found = [(run.setup.device, run.measured.decode_tps, run.origin) for run in reading.measurements]
    assert found == [("RTX 4090", 127.5, "Runs, row 4"), ("RTX 3060", 30, "RTX 3060, row 2")]
    assert reading.sheets == ["Runs", "RTX 3060"]
    assert (reading.lines, reading.measurements[0].external_id) == ([4, 2], "17")
    assert [(n.line, n.kind, n.message[:16]) for n in reading.notices] == [
        (2, "assumed", 'Sheet "RTX 3060"'),
        (3, "unreadable", 'Sheet "RTX 3060"'),
    ]


def test_a_merged_cell_names_each_of_its_rows():
    rows = [["Model", "GPU", "tok/s"], ["phi-4", "RTX 3060", 30], ["", "RTX 3090", 70]]
    reading = read_measurements(xlsx({"a": rows}, '<mergeCells><mergeCell ref="B2:B3"/></mergeCells>'))
    assert [run.setup.model for run in reading.measurements] == ["phi-4", "phi-4"]


def test_a_tools_output_in_one_column(files):
    lines = [[line] for line in files["bench_md"].splitlines()]
    assert (
        read_measurements(xlsx({"a": lines})).measurements
        == read_measurements(files["bench_md"].encode()).measurements
    )


def cells(xml, strings=""):
    return xlsx_of({"a": f"<sheetData><row>{xml}</row></sheetData>"}, strings)


def repeated(cell, rows):
    return ods_of({"a": f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'})


COSTLY = {
    "far corner": (lambda: cells('<c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c>'), "too many cells"),
    "repeated cells": (
        lambda: repeated(ods_cell(1, ' table:number-columns-repeated="9000"'), 9000),
        "many cells",
    ),
    "repeated text": (lambda: repeated(ods_cell("x" * 10**5), 10**4), "too much text"),
    "spaces": (
        lambda: repeated(ods_cell("x").replace("x<", '<text:s text:c="2000000000"/><'), 1),
        "much text",
    ),
    "shared string": (
        lambda: cells('<c t="s"><v>0</v></c>' * 5000, f"<sst><si><t>{'x' * 10**5}</t></si></sst>"),
        "too much text",
    ),
    "claimed strings": (lambda: cells("", '<sst uniqueCount="4000000000"/>'), "too much text"),
    "inflating": (lambda: cells(" " * (5 * 10**7)), "once unpacked"),
    "entities": (lambda: cells("", '<!DOCTYPE a [<!ENTITY b "c">]><sst/>'), "damaged"),
    "no workbook": (lambda: archive({"runs.csv": "a,b"}), "no .xlsx or .ods"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_workbook_that_costs_more_than_its_size_is_refused(name):
    make, cause = COSTLY[name]
    with pytest.raises(InputError, match=cause):
        read_measurements(make())


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_damaged_workbook_gives_runs_or_a_clear_error(book):
    rng, whole = random.Random(5), book({"a": ROWS})
    with zipfile.ZipFile(io.BytesIO(whole)) as file:
        parts = {name: file.read(name).decode() for name in file.namelist()}
    for _ in range(300):
        name = rng.choice(sorted(parts))
        pieces = parts[name].split('"')
        pieces[rng.randrange(len(pieces))] = rng.choice(["", "0", "-1", "A0", "ZZZZZZ9", "s", "9" * 25, "<"])
        at = rng.randrange(4, len(whole))
        for data in (archive(parts | {name: '"'.join(pieces)}), whole[:at] + b"\xff" + whole[at + 1 :]):
            try:
                assert read_measurements(data).measurements
            except InputError as error:
                assert error.problems[0].field == "file"


def test_the_service_checks_a_workbook_with_the_model_given_beside_it(reader):
    book = xlsx({"a": [["Model", "GPU", "tok/s"], ["mytune.gguf", "RTX 3090", 100]]})
    (result,) = reader.post("/check/file?model=qwen3-8b", content=book).json()["results"]
    assert (result["verdict"], result["line"], result["measurement"]["model"]) == ("plausible", 2, "qwen3-8b")
