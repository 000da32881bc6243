"""What a workbook would cost to open, found from its XML first.

A few hundred bytes can describe billions of cells, and the library that reads them allocates them all.
"""

import io
import re
import zipfile
import zlib
from xml.parsers import expat

from tokcast.models.errors import InputError
from tokcast.models.work import checkpoint

_MAX_PARTS = 2_000
_MAX_CELLS = 2_000_000
_MAX_XML_BYTES = 48 * 2**20
_GROWTH = 100  # cells or characters for each byte of the file
_XML_GROWTH = 400  # an .ods sheet of like rows packs to a 250th of its XML
_FREE = 200_000  # of each, for a file of any size
_CHUNK_BYTES = 2**16
_CELL = re.compile(r"([A-Za-z]{0,9})(\d{0,12})")
_BOOKS = ("xl/workbook.xml", "content.xml")


class Allowance:
    def __init__(self, file_bytes: int, max_chars: int) -> None:
        in_proportion = _FREE + _GROWTH * file_bytes
        self._cells, self._chars = min(in_proportion, _MAX_CELLS), min(in_proportion, max_chars)
        self._xml_bytes = min(_FREE + _XML_GROWTH * file_bytes, _MAX_XML_BYTES)

    def take_cells(self, cells: int) -> None:
        self._cells -= cells
        _require(self._cells, "spans too many cells. Delete any that stand far from its table")

    def take_chars(self, chars: int) -> None:
        self._chars -= chars
        _require(self._chars, "holds too much text. Split it")

    def take_xml(self, size_bytes: int) -> None:
        self._xml_bytes -= size_bytes
        _require(self._xml_bytes, "is too large once unpacked. Split it")


def _require(left: int, fault: str) -> None:
    if left < 0:
        raise InputError("file", f"The workbook {fault}, or save the sheet as CSV.")


def checked_copy(data: bytes, allowance: Allowance) -> io.BytesIO:
    """An archive of just the parts that were measured, so that nothing else can be opened."""
    copy, meter = io.BytesIO(), _Meter(allowance)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
            names = [
                name
                for name in dict.fromkeys(source.namelist())
                if name.endswith((".xml", ".rels", "mimetype"))
            ]
            if not any(name in names for name in _BOOKS):
                raise InputError(
                    "file",
                    "This zip archive is no .xlsx or .ods workbook. Unpack it, or save the sheet as CSV.",
                )
            _require(_MAX_PARTS - len(names), "has too many parts. Split it")
            for name in names:
                if source.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile  # other methods unpack with no bound on each step
                parser = meter.parser()
                with source.open(name) as part, target.open(name, "w") as copied:
                    while chunk := part.read(_CHUNK_BYTES):
                        checkpoint()
                        allowance.take_xml(len(chunk))
                        copied.write(chunk)
                        if not name.endswith("mimetype"):
                            parser.Parse(chunk)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        expat.ExpatError,
        EOFError,
        RuntimeError,
        ValueError,
        LookupError,
    ):
        raise InputError("file", "The workbook is damaged or locked. Save it again, or as CSV.") from None
    meter.settle()
    copy.seek(0)
    return copy


class _Meter:
    """Counts the cells from each sheet's corner to its farthest value, and the text that they hold."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._shared_chars: list[int] = []
        self._uses: dict[int, int] = {}  # of each shared string
        self._start_sheet()

    def parser(self) -> expat.XMLParserType:
        self._start_sheet()
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._open, self._close
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._add_text, self._refuse
        return parser

    def settle(self) -> None:
        lengths, longest = self._shared_chars, max(self._shared_chars, default=0)
        for index, uses in self._uses.items():
            self._allowance.take_chars(uses * (lengths[index] if index < len(lengths) else longest))

    def _start_sheet(self) -> None:
        self._row = self._column = self._height = self._width = self._chars = 0
        self._row_repeats = self._repeats = 1
        self._has_value = self._is_shared = False
        self._index = ""

    def _refuse(self, *_: object) -> None:
        raise ValueError("a workbook has no document type")

    def _open(self, tag: str, given: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        attributes = {name.rpartition(":")[2]: value for name, value in given.items()}
        if len(attributes) < len(given) and tag in ("c", "row", "s", "sst", "table-row"):
            raise ValueError("an attribute is given twice")
        if tag in ("c", "table-cell", "covered-table-cell"):
            self._open_cell(given, attributes)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "table-row":
            self._row_repeats = _largest(given, "number-rows-repeated")
            self._row, self._column = self._row + self._row_repeats, 0
        elif tag == "table":
            self._start_sheet()
        elif tag == "si":
            self._chars = 0
        elif tag == "s":  # a run of spaces
            self._chars += _largest(given, "c")
            self._allowance.take_chars(_largest(given, "c"))
        elif tag == "sst":  # room is set aside for as many strings as it says
            _require(_MAX_CELLS - _largest(given, "uniqueCount"), "holds too much text. Split it")
        elif tag in ("v", "is", "f", "p"):
            self._has_value = True

    def _open_cell(self, given: dict[str, str], attributes: dict[str, str]) -> None:
        self._repeats = _largest(given, "number-columns-repeated")
        self._column += self._repeats
        if "r" in attributes:
            if not (place := _CELL.fullmatch(attributes["r"])):
                raise ValueError("no cell has this name")
            letters = enumerate(reversed(place[1].upper()))
            self._column = sum((ord(letter) - 64) * 26**power for power, letter in letters) or self._column
            self._row = max(self._row, int(place[2] or 0))
        values = [value for name, value in attributes.items() if name.endswith(("value", "formula"))]
        self._has_value, self._chars = bool(values) or "value-type" in attributes, sum(map(len, values))
        self._is_shared, self._index = attributes.get("t") == "s", ""

    def _add_text(self, text: str) -> None:
        self._chars += len(text)
        if self._is_shared:
            self._index = (self._index + text.strip())[:20]

    def _close(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self._shared_chars.append(self._chars)
        elif tag in ("c", "table-cell", "covered-table-cell") and self._has_value:
            height, width = max(self._height, self._row), max(self._width, self._column)
            self._allowance.take_cells(height * width - self._height * self._width)
            self._height, self._width = height, width
            self._allowance.take_chars(self._chars * self._repeats * self._row_repeats)
            if self._is_shared:
                index = int(self._index) if self._index.isdecimal() else _MAX_CELLS
                self._uses[index] = self._uses.get(index, 0) + 1


def _largest(attributes: dict[str, str], name: str) -> int:
    """Of a count under any prefix, and at least 1."""
    return max([1, *(int(value) for key, value in attributes.items() if key.rpartition(":")[2] == name)])
