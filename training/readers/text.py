"""A file's lines, and its values as printable text."""

import re
import unicodedata
from functools import cached_property

from tokcast.models.errors import InputError
from tokcast.models.sniffing import ESCAPES
from tokcast.models.sniffing import decode as decode

SOFT_BREAK = "\x1e"  # parts the lines that one line of a file holds; decoding removes any that the file has

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Document:
    """A file's text. `lines[0]` is line 1."""

    def __init__(self, text: str, max_rows: int) -> None:
        self.text, self.max_rows = text, max_rows

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def has_any(self, *words: str) -> bool:
        """In any case of letters. On a long log this is many times quicker than a pattern."""
        return any(word in self._lowered for word in words)

    @cached_property
    def _lowered(self) -> str:
        return self.text.lower()


def too_many_rows(max_rows: int) -> InputError:
    return InputError("file", f"The file has more than {max_rows:,} rows. Split it.")


def clean(text: str) -> str:
    """A value as one line of printable text."""
    if not (text.isascii() and text.isprintable()):
        text = _UNPRINTABLE.sub(" ", ESCAPES.sub("", unicodedata.normalize("NFC", text)))
    return " ".join(text.split())


def quoted(value: object) -> str:
    """A short, printable copy of a value, for a message."""
    text = clean(str(value)[:200])
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'
