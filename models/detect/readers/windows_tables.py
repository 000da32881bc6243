"""Records from the tables of wmic and of PowerShell's Format-Table and ConvertTo-Csv."""

import csv
import re
from collections.abc import Iterator
from itertools import pairwise

from tokcast.models.detect.paste import Paste, Record, key_of
from tokcast.models.names.text import word_set
from tokcast.models.work import checkpoint

_BYTES = word_set("adapterram capacity totalphysicalmemory hardwareinformationqwmemorysize")
_FIGURES = _BYTES | word_set(
    "speed configuredclockspeed smbiosmemorytype memorytype datawidth totalwidth formfactor "
    "numberofcores numberoflogicalprocessors maxclockspeed"
)
_TELLING = _BYTES | word_set("numberofcores driverversion videoprocessor pnpdeviceid")
_MOST_ROWS = 256  # more than any machine has of one part
_WORD = re.compile(r"[A-Z][A-Za-z.]{2,40}")


def _by_position(row: str, header: str) -> list[str]:
    """A figure is aligned right, and may begin before its heading does."""
    row, header = row.expandtabs(), header.expandtabs()
    cuts = [0]
    for heading in list(re.finditer(r"\S+", header))[1:]:
        cut = heading.start()
        while cuts[-1] < cut < len(row) and row[cut - 1] != " " != row[cut]:
            cut -= 1
        cuts.append(cut)
    return [row[start:end].strip() for start, end in pairwise([*cuts, len(row) + cuts[-1]])]


def _by_words(row: str, keys: list[str]) -> Record:
    """For a table whose spaces a forum has run together: the columns are taken from both ends."""
    words, keys, record = row.split(), list(keys), Record()
    for end in (0, -1):
        while len(keys) > 1 and words and (keys[end] in _FIGURES or keys[end] == "driverversion"):
            key = keys.pop(end)
            if re.fullmatch(r"-?[\d.]+", words[end]):
                record[key] = words.pop(end)
    sizes = [at for at, word in enumerate(words) if re.fullmatch(r"\d{9,}", word)]
    if sizes and (sized := [key for key in keys if key in _BYTES]):
        before, after = " ".join(words[: sizes[0]]), " ".join(words[sizes[0] + 1 :])
        return record | {keys[-1]: after} | {keys[0]: before} | {sized[0]: words[sizes[0]]}
    return record | {keys[0]: " ".join(words)}


def _record(row: str, header: str, keys: list[str]) -> Record:
    if "," in header:
        return dict(zip(keys, next(csv.reader([row.strip()])), strict=False))
    is_aligned = "  " in header or "  " in row or len(keys) == 1
    record = dict(zip(keys, row.split("\t") if "\t" in header else _by_position(row, header), strict=False))
    figures = (value for key, value in record.items() if key in _FIGURES)
    is_sound = (is_aligned or "\t" in header) and all(re.fullmatch(r"-?[\d ]*|", value) for value in figures)
    return record if is_sound else _by_words(row, keys)


def _keys(line: str) -> list[str]:
    words = re.findall(r'[^\s,"]+', line)
    keys = [key_of(word) for word in words] if all(map(_WORD.fullmatch, words)) else []
    return keys if _TELLING.intersection(keys) and len(keys) < 100 else []


def tables(paste: Paste) -> Iterator[list[Record]]:
    header, keys, records, last = "", list[str](), list[Record](), 0
    for at, _ in paste.numbered():
        row = paste.long_lines[at][:4000]
        is_over = bool(records and at > last + 1) or bool(re.match(r"(?:PS )?[A-Z]:\\", row))
        if (new_keys := _keys(row)) or is_over:
            yield records
            header, keys, records = row, new_keys, []
        elif keys and row.strip("- ") and len(records) < _MOST_ROWS:
            checkpoint()
            records.append(_record(row, header, keys))
        last = at
    yield records
