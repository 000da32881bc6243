"""Workbooks, built here from their XML."""

import io
import random
import zipfile
from xml.sax.saxutils import escape

import pytest

from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements

ROWS = [["My runs"], [], ["Model", "GPU", "Decode tok/s", "ID"], ["Qwen3 8B", "RTX 4090", 127.5, 17]]
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def archive(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(name, text)
    return data.getvalue()


def xlsx_of(sheets, strings=""):
    """`sheets` has the XML inside each worksheet."""
    listed = "".join(
        f'<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>' for at, name in enumerate(sheets, 1)
    )
    links = "".join(
        f'<Relationship Id="r{at}" Type="{OFFICE}/worksheet" Target="worksheets/s{at}.xml"/>'
        for at in range(1, len(sheets) + 1)
    )
    book = f'<Relationship Id="b" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
    return archive(
        {
            "_rels/.rels": f"<Relationships>{book}</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/sharedStrings.xml": strings or "<sst/>",
        }
        | {
            f"xl/worksheets/s{at}.xml": f"<worksheet>{xml}</worksheet>"
            for at, xml in enumerate(sheets.values(), 1)
        }
    )


def xlsx(sheets, after=""):
    def cell(name, value):
        if isinstance(value, str):
            return f'<c r="{name}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{name}"><v>{value}</v></c>'

    def data(rows):
        cells = (
            "".join(cell(f"{chr(66 + at)}{n}", each) for at, each in enumerate(row))
            for n, row in enumerate(rows, 1)
        )
        return "".join(f'<row r="{n}">{row}</row>' for n, row in enumerate(cells, 1))

    return xlsx_of({name: f"<sheetData>{data(rows)}</sheetData>{after}" for name, rows in sheets.items()})


def ods_of(tables):
    content = "".join(f'<table:table table:name="{name}">{xml}</table:table>' for name, xml in tables.items())
    return archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{content}</office:document-content>",
        }
    )


def ods_cell(value, more=""):
    if isinstance(value, str):
        start = f'<table:table-cell office:value-type="string"{more}>'
        return f"{start}<text:p>{escape(value)}</text:p></table:table-cell>"
    return f'<table:table-cell office:value-type="float" office:value="{value}"{more}/>'


def ods(sheets):
    blank = (
        '<table:table-cell table:number-columns-repeated="1000"/>'  # as LibreOffice pads a formatted sheet
    )
    end = f'<table:table-row table:number-rows-repeated="1048000">{blank}</table:table-row>'

    def data(rows):
        return "".join(
            f"<table:table-row>{''.join(map(ods_cell, row))}{blank}</table:table-row>" for row in rows
        )

    return ods_of({name: data(rows) + end for name, rows in sheets.items()})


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
    "inflating": (lambda: cells(" " * 10**7), "once unpacked"),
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
