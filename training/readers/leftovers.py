"""What no tool's reader took: every line of it that holds a speed is read as a claim, or reported."""

import re
from collections.abc import Sequence

from tokcast.models.sniffing import delimiters
from tokcast.models.work import checkpoint
from tokcast.training.readers import claims
from tokcast.training.readers.blocks import opens_output
from tokcast.training.readers.mentions import names_in
from tokcast.training.readers.prose import (
    MAX_LINE_CHARS,
    goes_on,
    holds_speed,
    is_printed,
    names_rate,
    sentences_in,
)
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.speeds import repeated_runs
from tokcast.training.readers.tables import is_figure
from tokcast.training.readers.text import SOFT_BREAK, quoted

_JSON_MEMBER = re.compile(r'\s*"\w{1,60}":')
_ENTRY = re.compile(r" *+\| ?([^|\d]{1,40})\|([^|]{1,100})\| *+")
_BARE_NUMBER = re.compile(r"~?\d{1,6}(?:[.,]\d{1,6})?")
_MAX_COMPARED = 200  # runs that a summary is held against
_MAX_CLAIMED_CHARS = 100_000  # in lines that hold a speed; a longer text is a log


def read_leftovers(lines: Sequence[str], out: Collector, has_json: bool) -> None:
    """`has_json` says that damaged JSON has been reported already."""
    filled = [number for number, line in enumerate(lines[:100], 1) if line.strip()]
    if len(filled) == 1 and len(lines) <= 100 and not out.read_by and out.fill:
        number = filled[0]
        if _BARE_NUMBER.fullmatch(typed := lines[number - 1].strip()):
            out.notice(number, "assumed", f"{quoted(typed)} is taken as the decode speed, in tok/s.")
            claims.read_prose([(number, f"{typed} tok/s")], out, needs_names=False)
            return
    runs = [found.run for found in out.found[:_MAX_COMPARED]]
    is_beside_output = bool(out.read_by)
    stretches: list[list[tuple[int, str]]] = [[]]
    table, claimed_chars, chat = _UnknownTable(), 0, _chat_lines(lines, out)
    for number, text in enumerate(_unbroken(lines, out), 1):
        if number in out.read_by:
            table = _UnknownTable()
            stretches += [[]] if stretches[-1] else []
            continue
        for line in text.split(SOFT_BREAK):
            if not line.strip() or (has_json and _JSON_MEMBER.match(line)):
                continue
            checkpoint()
            if not table.is_open and (entry := _ENTRY.fullmatch(line)) and not _is_header(entry):
                line = f"{entry[1].strip()}: {entry[2].strip()}"
            has_speed = holds_speed(line)
            claimed_chars += len(line) if has_speed else 0
            if number in chat:
                if has_speed:
                    out.notice(number, "skipped", f"{quoted(line)} is part of a chat with the model.")
            elif table.takes(line):
                out.notice(number, "unreadable", table.reason)
            elif not has_speed:
                stretches[-1] += [] if is_printed(line) else [(number, line)]
            elif is_printed(line) or len(line) > MAX_LINE_CHARS or claimed_chars > _MAX_CLAIMED_CHARS:
                out.notice(number, "unreadable", f"{quoted(line)} holds a speed in a form that is not known.")
            else:
                news = (sentence for sentence in sentences_in(line) if not _is_summary(sentence, runs))
                stretches[-1].append((number, " ".join(news)))
    for stretch in stretches:
        claims.read_prose(stretch, out, is_beside_output)


def _chat_lines(lines: Sequence[str], out: Collector) -> set[int]:
    """From each prompt that someone typed, down to the timings of its answer."""
    chat: set[int] = set()
    turn = None
    for number, line in enumerate(lines, 1):
        if number in out.read_by:
            chat.update(range(turn or number, number))
            turn = None
        elif line.startswith(">>> "):
            turn = None if line.startswith((">>> /", ">>> Send a message")) else number
        elif turn and opens_output(line):
            turn = None
    return chat


def _unbroken(lines: Sequence[str], out: Collector) -> list[str]:
    """With each sentence on its first line."""
    whole, first = list(lines), 0
    for index in range(1, len(lines)):
        is_free = index not in out.read_by and index + 1 not in out.read_by
        if is_free and len(whole[first]) < MAX_LINE_CHARS / 2 and goes_on(whole[first], lines[index]):
            whole[first], whole[index] = f"{whole[first]} {lines[index]}", ""
        else:
            first = index
    return whole


def _is_header(entry: re.Match[str]) -> bool:
    """Otherwise, two cells are a label and its value, as in a table on its side."""
    return names_rate(entry[2]) and not holds_speed(entry[2])


def _is_summary(line: str, runs: Sequence[Run]) -> bool:
    """A line that names what the runs lack may be another's claim, with the same figure by chance."""
    repeated = repeated_runs(line, runs) if runs else []
    named = {name.kind for name in names_in(line)} - {"quant"} if repeated else set()
    return bool(repeated) and all(named <= (run.defaults | run.stated).keys() for run in repeated)


class _UnknownTable:
    """Follows a table that no reader knows. Under a header that names a rate, bare numbers are speeds."""

    def __init__(self) -> None:
        self.reason = ""
        self._delimiter: re.Pattern[str] | None = None
        self._width = 0

    @property
    def is_open(self) -> bool:
        return self._delimiter is not None

    def takes(self, line: str) -> bool:
        line = line[:MAX_LINE_CHARS].strip()
        if self._delimiter:
            cells = self._delimiter.split(line)
            if self._width > 1 and len(cells) >= max(2, self._width - 1) and any(map(is_figure, cells)):
                return True
            if self._width == 1 and sum(map(is_figure, words := line.split())) > max(1, len(words) / 2):
                return True  # single spaces are all that is left of its columns
            if any(map(str.isalnum, line)) and (len(cells) < self._width or self._width == 1):
                self._delimiter = None
        if names_rate(line) and not (holds_speed(line) or line.endswith((":", ".", "?", "!"))):
            delimiter = re.compile(next(map(re.escape, delimiters(line)), "  +"))
            self._delimiter, self._width = delimiter, len(delimiter.split(line))
            self.reason = (
                f"The row was not read: the columns of {quoted(line)} are not known. "
                'Name them as in "model", "gpu" and "decode tok/s".'
            )
        return False
