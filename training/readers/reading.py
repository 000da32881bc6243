"""What reading a file gives, and the collector through which every format's rows become measurements."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.work import checkpoint
from tokcast.training.data.record import Measurement
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.given_names import GivenNames
from tokcast.training.readers.run import NOISY_VARIATION as NOISY_VARIATION
from tokcast.training.readers.run import LeftOutError as LeftOutError
from tokcast.training.readers.run import NoticeKind as NoticeKind
from tokcast.training.readers.run import Run as Run
from tokcast.training.readers.text import clean, quoted, too_many_rows

_Row = TypeVar("_Row", bound=Fields)


_MAX_NOTICES = 10_000
_PAYLOAD_CHARS_PER_ROW = 6_400  # on average: each row's payload repeats its header
_NEARBY_LINES = 30  # how far apart the lines of one result may stand


@dataclass(frozen=True)
class Notice:
    """A row that gave no measurement, or a guess that was made."""

    line: int | None
    kind: NoticeKind
    message: str

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"


@dataclass
class Reading:
    """`payloads` and `lines` hold each measurement's own text and first line, in step with `measurements`."""

    format: str
    measurements: list[Measurement]
    payloads: list[str]
    notices: list[Notice]
    lines: list[int] = field(default_factory=list)
    sheets: list[str | None] = field(default_factory=list)  # each one's, in a workbook of several


@dataclass
class Found:
    """A row that was read, and waits for what the text around it says."""

    line: int
    format: str
    run: Run
    payload: str


class Collector:
    """Takes a file's rows. One that fails becomes a notice, and the rest are read.

    A reader gives the line numbers of the document that it was handed. What is kept has the file's own.
    """

    def __init__(self, fill: Mapping[str, Any], max_rows: int, names: Names | None = None) -> None:
        self.format = ""
        self.may_be_empty = False
        self.seen: dict[tuple[object, ...], float] = {}  # for a format that compares a row with earlier ones
        self.fill = fill
        self._given_names = GivenNames(names)
        self._is_recognised = False
        self.found: list[Found] = []
        self.read_by: dict[int, str] = {}  # the format of each line that is accounted for
        self.header_of: dict[int, int] = {}  # for the line of each table row, that of its header
        self.last_line_of: dict[int, int] = {}  # for the first line of each result
        self._max_rows, self._rows, self._payload_chars = max_rows, 0, 0
        self._lines: Sequence[str] = ()
        self._numbers: Sequence[int] = ()
        self._formats: dict[str, None] = {}
        self._finished: list[tuple[int, Measurement, str]] = []
        self._sheets: list[str | None] = []
        self._notices: list[Notice] = []
        self._reported: list[Notice] = []

    @property
    def recognised(self) -> bool:
        """Whether a format was found in the current document."""
        return self._is_recognised

    @property
    def has_format(self) -> bool:
        return bool(self._formats)

    @property
    def has_unread(self) -> bool:
        return any(notice.kind != "assumed" for notice in self._reported)

    def open(self, lines: Sequence[str] = (), numbers: Sequence[int] = (), recognised: bool = False) -> None:
        """Start on a document. `numbers` has the file's number for each of its lines, if they differ."""
        self._lines, self._numbers, self._is_recognised, self.seen = lines, numbers, recognised, {}

    def trial(self) -> Callable[[], None]:
        """A function that takes back all that is read from now on."""
        counts, read_by = (self._rows, self._payload_chars), dict(self.read_by)
        found, notices = len(self.found), len(self._notices)

        def take_back() -> None:
            (self._rows, self._payload_chars), self.read_by = counts, read_by
            del self.found[found:], self._notices[notices:]

        return take_back

    def expect(self, rows: int) -> None:
        """Note that the current format is present, and refuse a file that is too long before reading it."""
        self._formats[self.format] = None
        self._is_recognised = True
        if self._rows + rows > self._max_rows:
            raise too_many_rows(self._max_rows)

    def used(self, *lines: int) -> None:
        """Note lines that the current format has read, or knows to repeat what it has read."""
        for line in lines:
            self.read_by.setdefault(self._in_file(line), self.format)

    def notice(self, line: int | None, kind: NoticeKind, message: str) -> None:
        """An assumption is reported once, at the first row that it applies to."""
        if line is not None and kind != "assumed":
            self.used(line)
        self._notices.append(Notice(line and self._in_file(line), kind, clean(message)))

    @contextmanager
    def run(self, row: Fields, payload: str | None = None) -> Iterator[Run]:
        """Read one row in a `with` block."""
        checkpoint()
        self.expect(1)
        self._rows += 1
        self._account_for(row, payload)
        run = Run()
        with self._reporting(row.line):
            try:
                yield run
            finally:
                row.check()  # a malformed row explains any other error in it
            text = row.payload if payload is None else payload
            self._payload_chars += len(text)
            self.found.append(Found(self._in_file(row.line), self.format, run, text))
        if self._payload_chars > _PAYLOAD_CHARS_PER_ROW * max(self._max_rows, _MAX_NOTICES):
            message = "The header or the description that the file's rows share is too long. Shorten it."
            raise InputError("file", message)

    def read_rows(self, rows: Sequence[_Row], read_row: Callable[[_Row, Run], None]) -> None:
        self.expect(len(rows))
        for row in rows:
            with self.run(row) as run:
                read_row(row, run)

    def finish(self, sheet: str | None = None) -> None:
        """Turn the rows of a text, or of one of a workbook's several sheets, into measurements."""
        self.open()
        self.found.sort(key=lambda found: found.line)
        self.found.reverse()
        assumed: set[str] = set()
        while self.found:
            checkpoint()
            found = self.found.pop()
            with self._reporting(found.line):
                if sheet and "origin" not in found.run.stated:
                    found.run.set(origin=f"{sheet}, row {found.line}")
                record = found.run.finish(found.format, self.fill, self._given_names)
                self._finished.append((found.line, record, found.payload))
                for message in found.run.assumptions:
                    if message not in assumed:
                        self.notice(found.line, "assumed", message)
                assumed.update(found.run.assumptions)
        self._sheets += [sheet] * (len(self._finished) - len(self._sheets))
        assumed = set()
        for notice in sorted(self._notices, key=lambda notice: notice.line or 0):
            if notice.kind != "assumed" or notice.message not in assumed:
                assumed.add(notice.message)
                message = f"Sheet {quoted(sheet)}: {notice.message}" if sheet else notice.message
                self._reported.append(Notice(notice.line, notice.kind, message))
        self._notices, self.read_by, self.header_of, self.last_line_of = [], {}, {}, {}

    def reading(self) -> Reading:
        self.finish()
        notices, name = self._reported, "+".join(self._formats)
        if len(notices) > (most := max(self._max_rows, _MAX_NOTICES)):
            rest = f"{len(notices) - most:,} more notices, from this line on, are not listed."
            is_lost = any(notice.kind == "unreadable" for notice in notices[most:])
            notices[most:] = [Notice(notices[most].line, "unreadable" if is_lost else "skipped", rest)]
        if not self._finished and not (self.may_be_empty and not notices):
            reasons = [str(notice) for notice in notices if notice.kind != "assumed"]
            if len(reasons) > 3:
                reasons[3:] = [f"And {len(reasons) - 3:,} more."]
            lead = (
                f"This looks like the {name} format, but holds no measurement."
                if name
                else "No run was read."
            )
            raise InputError("file", " ".join([lead, *reasons]))
        measurements, payloads = [item[1] for item in self._finished], [item[2] for item in self._finished]
        return Reading(
            name, measurements, payloads, notices, [item[0] for item in self._finished], self._sheets
        )

    def _in_file(self, line: int) -> int:
        return self._numbers[min(line, len(self._numbers)) - 1] if self._numbers else line

    def _account_for(self, row: Fields, payload: str | None) -> None:
        self.used(*row.header_lines, *row.lines)
        if row.header_lines:
            self.header_of[self._in_file(row.line)] = self._in_file(row.header_lines[0])
        line = row.line
        for piece in filter(None, map(str.strip, payload.split("\n"))) if payload and self._lines else ():
            nearby = self._lines[line - 1 : line + _NEARBY_LINES]
            if (step := next((at for at, text in enumerate(nearby) if piece in text), None)) is not None:
                self.used(line + step)
                line += step + 1
        self.last_line_of[self._in_file(row.line)] = self._in_file(max(line - 1, *row.lines))

    @contextmanager
    def _reporting(self, line: int) -> Iterator[None]:
        try:
            yield
        except LeftOutError as left_out:
            self.notice(line, left_out.kind, left_out.message)
        except InputError as error:
            self.notice(line, "unreadable", str(error))
        except ArithmeticError:
            self.notice(line, "unreadable", "The row's numbers are out of range.")


def with_context(row: Fields, **context: Fields) -> str:
    """The payload of a row that depends on other parts of its file."""
    parts = {name: part.values for name, part in context.items()}
    return json.dumps({**parts, "result": row.values}, separators=(",", ":"))
