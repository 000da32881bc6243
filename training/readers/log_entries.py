"""Finds a log's entries, also where a console has wrapped them over several lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tokcast.training.readers.fields import Fields
from tokcast.training.readers.reading import Collector
from tokcast.training.readers.text import Document

# A bullet, a dash or a middle dot, also as a word processor or a console's code page has changed it.
SEPARATOR = r"(?:[^\x00-\x7f]{1,3}|[^\w\s(])"

# What Docker Compose, journald and loggers put before each line, a continued one too.
_PREFIX = re.compile(
    r"^(?:[\w.-]{1,60} {1,20}\| |\w{3} [ \d]\d [\d:]{8} \S{1,64} \S{1,64}\[\d{1,9}\]: )", re.MULTILINE
)
_NUMBER = r"(?<![\w.,-])-?\d(?:[.,]?\d){0,20}+"
_NAMED = re.compile(r"<(\w+)#>")


def entry_pattern(template: str) -> re.Pattern[str]:
    """A pattern in which `<name#>` is a number, and a space is any gap, a line break too, or none."""
    pattern = _NAMED.sub(lambda field: f"(?P<{field[1]}>{_NUMBER})", template.replace(" ", r"\s{0,200}+"))
    return re.compile(pattern, re.IGNORECASE)


class Entry(NamedTuple):
    fields: Fields
    text: str


def find_entries(document: Document, pattern: re.Pattern[str], out: Collector) -> list[Entry]:
    """Each match, with its groups as fields. Its lines count as read."""
    entries = []
    for lines, match in _matches(_PREFIX.sub("", document.text), pattern):
        values = {name: value for name, value in match.groupdict().items() if value is not None}
        entries.append(Entry(Fields(values, lines.start), " ".join(match[0].split())))
        out.expect(len(entries))
        out.used(*lines)
    return entries


def _matches(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[range, re.Match[str]]]:
    line, position = 1, 0
    for match in pattern.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        yield range(line, line + match[0].rstrip().count("\n") + 1), match
