"""What reading a file gives, and the collector through which every format's rows become measurements."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request
from tokcast.models.work import checkpoint
from tokcast.training.data.record import Flag, Measurement
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.given_names import replacements
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.text import clean, quoted, too_many_rows

NoticeKind = Literal["warm_up", "unreadable", "skipped", "assumed"]
_Row = TypeVar("_Row", bound=Fields)

NOISY_VARIATION = 0.1  # deviation over mean; two contributors with one set-up differ by about 6%

_MAX_NOTICES = 10_000
_PAYLOAD_CHARS_PER_ROW = 6_400  # on average: each row's payload repeats its header
_NEARBY_LINES = 30  # how far apart the lines of one result may stand
_LEAST_SIZES = {"params_b": 0.001, "model_bytes": 10**5}  # a request takes no less; test models are smaller
_SETUP = frozenset(Request.model_fields)
_MEASURED = frozenset(Measured.model_fields)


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


class LeftOutError(Exception):
    """Raised while reading a row that is sound, but is no measurement."""

    def __init__(self, kind: NoticeKind, message: str) -> None:
        self.kind, self.message = kind, message


class Run:
    """A measurement in the making. What the file states beats the caller's `fill`, which beats a default."""

    def __init__(self) -> None:
        self.stated: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self.details: dict[str, Any] = {}
        self.flags: list[Flag] = []
        self.assumptions: list[str] = []
        self.decodes_without_prompt = False  # llama-bench's way: generation starts at `depth`
        self.record: Measurement | None = None  # set by tokcast's own formats, which need no interpreting
        self._default_remarks: dict[str, str] = {}

    def set(self, /, **fields: Any) -> None:
        """State request fields, measured figures, `date`, `repeats` and so on. None changes nothing."""
        self.stated |= {name: value for name, value in fields.items() if value is not None}

    def default(self, remark: str | None = None, /, **fields: Any) -> None:
        """Fields to use if neither the file nor the caller gives them. The remark is then reported."""
        self.defaults |= fields
        self._default_remarks |= dict.fromkeys(fields, remark) if remark else {}

    def keep(self, /, **details: Any) -> None:
        self.details |= details

    def flag(self, flag: Flag, applies: object = True) -> None:
        if applies and flag not in self.flags:
            self.flags.append(flag)

    def assume(self, message: str) -> None:
        self.assumptions.append(message)

    def guess(self, message: str) -> None:
        """An assumption on what a figure is. The store holds such a run for review."""
        self.assume(message)
        self.details.setdefault("guessed", message)

    def spread(self, mean: float | None, deviation: float | None) -> None:
        """Keep the standard deviation of a rate's repeats."""
        if mean and deviation:
            self.keep(stddev_tps=deviation)
            self.flag("noisy", deviation > NOISY_VARIATION * mean)

    def batch_rate(self, total_tps: float | None, batch: float) -> None:
        """State a decode rate that counts the tokens of every sequence."""
        self.set(batch=batch, decode_tps=total_tps and total_tps / batch)
        self.set(decode_total_tps=total_tps if batch > 1 else None)

    def drafts(self, drafted: int | None, accepted: int | None, generated: int | None) -> None:
        """Each step yields one token of the model's own, so the steps are the tokens that no draft gave."""
        if drafted:
            self.set(speculative=True)
            self.keep(draft_tokens=drafted, draft_accepted=accepted)
            if accepted is not None and 0 <= accepted <= drafted:
                self.set(acceptance_rate=round(accepted / drafted, 4))
            if generated and accepted is not None and 0 <= accepted < generated:
                self.set(accepted_length=round(generated / (generated - accepted), 3))

    def finish(self, source: str, fill: Mapping[str, Any]) -> Measurement:
        if self.record:
            setup = self.record.setup
            stated = {name: value for name, value in setup if value is not None} if fill else {}
            missing = _missing(fill, stated) | self._replace_unknown_names(stated, fill)
            record = self.record.replace(setup=setup.replace(**missing)) if missing else self.record
        else:
            record = self._build(source, fill)
        if all(value is None for _, value in record.measured):
            raise InputError("", "The row has no speed, time or memory figure.")
        return record

    def _replace_unknown_names(self, stated: Mapping[str, Any], fill: Mapping[str, Any]) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for name, fields, remark in replacements(stated, fill, self.details.get("architecture_label")):
            changes |= fields
            self.keep(**{f"stated_{name}": stated[name]})
            self.assume(remark)
        return changes

    def _build(self, source: str, fill: Mapping[str, Any]) -> Measurement:
        given = _missing(fill, self.stated) | self.stated | self._replace_unknown_names(self.stated, fill)
        self.assumptions += [remark for name, remark in self._default_remarks.items() if name not in given]
        # The software is no newer than the run.
        values: dict[str, Any] = {"as_of": given.get("date")} | self.defaults | given
        if self.decodes_without_prompt:
            values.setdefault("decode_depth", values.get("depth", 0))
        for name, least in _LEAST_SIZES.items():
            if values.get(name, least) < least:
                self.keep(**{f"stated_{name}": values.pop(name)})
        setup = Request.parse({name: value for name, value in values.items() if name in _SETUP})
        if context := setup.context:
            depth = setup.depth or 0  # a context without a depth would be taken as full
            start = max(setup.decode_depth or 0, depth + (setup.prompt_tokens or 0))
            setup = setup.replace(depth=depth)
            if context < start + (setup.output_tokens or 0):
                self.keep(stated_context=context)
                self.assume(
                    "A context too small for the run's own tokens is not its allocation, and was set aside."
                )
                setup = setup.replace(context=None)
        figures = {name: value for name, value in values.items() if name in _MEASURED and value}
        rest = {name: value for name, value in values.items() if name not in _SETUP and name not in _MEASURED}
        about = {"source": source, **rest, "flags": self.flags, "details": _storable(self.details)}
        return Measurement.parse({**about, "setup": setup, "measured": Measured.parse(figures)})


def _missing(fill: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `fill` that the file leaves out. A name can state a quant, or a number of devices."""
    missing = {name: value for name, value in fill.items() if name not in stated}
    if "quant" in missing and quant_in(stated.get("model")):
        del missing["quant"]
    if " + " in stated.get("device", ""):
        missing.pop("device_count", None)
    return missing


def _storable(value: Any) -> Any:
    """Without blanks, and without what strict JSON or a database would refuse."""
    if isinstance(value, dict):
        items = ((clean(name), _storable(item)) for name, item in value.items())
        return {name: item for name, item in items if item not in (None, "", [], {})}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, float | int) and not (abs(value) < 2**63 and math.isfinite(value)):
        return None
    return clean(value) if isinstance(value, str) else value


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

    def __init__(self, fill: Mapping[str, Any], max_rows: int) -> None:
        self.format = ""
        self.may_be_empty = False
        self.seen: dict[tuple[object, ...], float] = {}  # for a format that compares a row with earlier ones
        self.fill = fill
        self.recognised = False  # whether a format was found in the current document
        self.found: list[Found] = []
        self.read_by: dict[int, str] = {}  # the format of each line that is accounted for
        self.header_of: dict[int, int] = {}  # for the line of each table row, that of its header
        self.last_line_of: dict[int, int] = {}  # for the first line of each result
        self._max_rows, self._rows, self._payload_chars = max_rows, 0, 0
        self._lines: Sequence[str] = ()
        self._numbers: Sequence[int] = ()
        self._formats: dict[str, None] = {}
        self._finished: list[tuple[int, Measurement, str]] = []
        self._notices: list[Notice] = []
        self._reported: list[Notice] = []

    @property
    def has_format(self) -> bool:
        return bool(self._formats)

    @property
    def has_unread(self) -> bool:
        return any(notice.kind != "assumed" for notice in self._reported)

    def open(self, lines: Sequence[str] = (), numbers: Sequence[int] = (), recognised: bool = False) -> None:
        """Start on a document. `numbers` has the file's number for each of its lines, if they differ."""
        self._lines, self._numbers, self.recognised, self.seen = lines, numbers, recognised, {}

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
        self.recognised = True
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
                self._finished.append((found.line, found.run.finish(found.format, self.fill), found.payload))
                for message in found.run.assumptions:
                    if message not in assumed:
                        self.notice(found.line, "assumed", message)
                assumed.update(found.run.assumptions)
        assumed = set()
        for notice in sorted(self._notices, key=lambda notice: notice.line or 0):
            if notice.kind != "assumed" or notice.message not in assumed:
                assumed.add(notice.message)
                message = f"Sheet {quoted(sheet)}: {notice.message}" if sheet else notice.message
                self._reported.append(Notice(notice.line, notice.kind, message))
        self._notices, self.read_by, self.header_of, self.last_line_of = [], {}, {}, {}

    def reading(self) -> Reading:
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
        return Reading(name, measurements, payloads, notices, [item[0] for item in self._finished])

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
