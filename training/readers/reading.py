"""What reading a file gives, and the collector through which every format's rows become measurements."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request
from tokcast.training.data.record import Flag, Measurement
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.text import clean, too_many_rows

NoticeKind = Literal["warm_up", "unreadable", "skipped", "assumed"]
_Row = TypeVar("_Row", bound=Fields)

NOISY_VARIATION = 0.1  # deviation over mean; two contributors with one set-up differ by about 6%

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
            missing = _missing(fill, setup.stated()) if fill else None
            record = self.record.replace(setup=setup.replace(**missing)) if missing else self.record
        else:
            record = self._build(source, fill)
        if all(value is None for _, value in record.measured):
            raise InputError("", "The row has no speed, time or memory figure.")
        return record

    def _build(self, source: str, fill: Mapping[str, Any]) -> Measurement:
        given = _missing(fill, self.stated) | self.stated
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


class Collector:
    """Takes a file's rows. One that fails becomes a notice, and the rest are read."""

    def __init__(self, fill: Mapping[str, Any], max_rows: int) -> None:
        self.format = ""
        self.may_be_empty = False
        self.seen: dict[tuple[object, ...], float] = {}  # for a format that compares a row with earlier ones
        self._fill, self._max_rows, self._rows = fill, max_rows, 0
        self._formats: dict[str, None] = {}
        self._found: list[tuple[int, Measurement, str]] = []
        self._notices: list[Notice] = []
        self._assumed: set[str] = set()

    @property
    def recognised(self) -> bool:
        return bool(self._formats)

    def expect(self, rows: int) -> None:
        """Note that the current format is present, and refuse a file that is too long before reading it."""
        self._formats[self.format] = None
        if self._rows + rows > self._max_rows:
            raise too_many_rows(self._max_rows)

    def notice(self, line: int | None, kind: NoticeKind, message: str) -> None:
        """An assumption is reported once, at the first row that it applies to."""
        if kind == "assumed":
            if message in self._assumed:
                return
            self._assumed.add(message)
        self._notices.append(Notice(line, kind, clean(message)))

    @contextmanager
    def run(self, row: Fields, payload: str | None = None) -> Iterator[Run]:
        """Read one row in a `with` block."""
        self.expect(1)
        self._rows += 1
        run = Run()
        try:
            try:
                yield run
            finally:
                row.check()  # a malformed row explains any other error in it
            measurement = run.finish(self.format, self._fill)
        except LeftOutError as left_out:
            self.notice(row.line, left_out.kind, left_out.message)
        except InputError as error:
            self.notice(row.line, "unreadable", str(error))
        except ArithmeticError:
            self.notice(row.line, "unreadable", "The row's numbers are out of range.")
        else:
            self._found.append((row.line, measurement, row.payload if payload is None else payload))
            for message in run.assumptions:
                self.notice(row.line, "assumed", message)

    def read_rows(self, rows: Sequence[_Row], read_row: Callable[[_Row, Run], None]) -> None:
        self.expect(len(rows))
        for row in rows:
            with self.run(row) as run:
                read_row(row, run)

    def reading(self) -> Reading:
        found = sorted(self._found, key=lambda item: item[0])
        notices = sorted(self._notices, key=lambda notice: notice.line or 0)
        name = "+".join(self._formats)
        if not found and not (self.may_be_empty and not notices):
            reasons = [str(notice) for notice in notices if notice.kind != "assumed"]
            if len(reasons) > 3:
                reasons[3:] = [f"And {len(reasons) - 3:,} more."]
            message = f"This looks like the {name} format, but holds no measurement. {' '.join(reasons)}"
            raise InputError("file", message.strip())
        measurements, payloads = [item[1] for item in found], [item[2] for item in found]
        return Reading(name, measurements, payloads, notices, [item[0] for item in found])


def with_context(row: Fields, **context: Fields) -> str:
    """The payload of a row that depends on other parts of its file."""
    parts = {name: part.values for name, part in context.items()}
    return json.dumps({**parts, "result": row.values}, separators=(",", ":"))
