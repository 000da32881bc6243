"""Small .xlsx and .ods workbooks, built from their XML."""

import io
import zipfile
from xml.sax.saxutils import escape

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
