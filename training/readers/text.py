"""Bytes to plain lines: encodings, line ends and terminal escapes, for every format."""

import codecs
import re
import unicodedata
from functools import cached_property

from tokcast.models.errors import InputError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark starts the same way
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel 97 workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"GGUF": "a model, not a benchmark's output",
    b"%PDF": "a PDF. Give the benchmark's own output",
    b"\x89PNG": "a picture. Give the benchmark's output as text",
    b"\xff\xd8\xff": "a picture. Give the benchmark's output as text",
}
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]?|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[ -/]*+[0-~]?)"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff]"
)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Document:
    """A file's text. `lines[0]` is line 1."""

    def __init__(self, text: str, max_rows: int) -> None:
        self.text, self.max_rows = text, max_rows

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


def too_many_rows(max_rows: int) -> InputError:
    return InputError("file", f"The file has more than {max_rows:,} rows. Split it.")


def decode(data: bytes) -> tuple[str, str | None]:
    """The text with `\\n` line ends and no escapes, and a remark where the encoding was a guess."""
    for magic, what in _BINARY.items():
        if data.startswith(magic):
            raise InputError("file", f"This file is {what}.")
    encoding, remark = _encoding(data), None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        # A log cut inside a character is still UTF-8. A legacy file has no valid multi-byte character at all.
        if encoding == "utf-8" and data.decode(encoding, "ignore").isascii():
            encoding, remark = "cp1252", "The file is not UTF-8, and was read as Windows-1252."
        else:
            remark = f"Bytes that are not valid {encoding.upper()} were replaced, from byte {error.start} on."
        text = data.decode(encoding, "replace")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return _ESCAPES.sub("", text), remark


def _encoding(data: bytes) -> str:
    for mark, encoding in _BOMS:
        if data.startswith(mark):
            return encoding
    # Mostly-ASCII UTF-16 without a mark has a zero in every other byte.
    head = data[:2000]
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[start::2].count(0) > len(head) / 4:
            return encoding
    return "utf-8"


def clean(text: str) -> str:
    """A value as one line of printable text."""
    if not (text.isascii() and text.isprintable()):
        text = _UNPRINTABLE.sub(" ", _ESCAPES.sub("", unicodedata.normalize("NFC", text)))
    return " ".join(text.split())


def quoted(value: object) -> str:
    """A short, printable copy of a value, for a message."""
    text = clean(str(value)[:200])
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'
