"""Finds the JSON objects in a text: one document, JSON Lines, or either among other lines.

The outer two levels are walked here, so that each row has a line number, and a damaged or cut-off row
costs only itself.
"""

import json
import re
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.field_values import MAX_NESTING, too_deep
from tokcast.models.work import checkpoint
from tokcast.training.readers.fields import Fields, Located

_START = re.compile(r'\{\s*+"|\[\s*+\{')
_NEXT_ROW = re.compile(r'^[ \t]*+(?=\{)|\}[ \t,]*+(?=\{")', re.MULTILINE)
_GAP = re.compile(r"[\s,]*+")
_LOG_LINE = re.compile(r'(?![{"])(?:(?!":)[^\n])++\n')  # llama-bench prints them between a list's items
_KEY = re.compile(r'("(?:[^"\\\n]|\\.)*+")\s*+:\s*+')
_DEEP_ARRAYS = re.compile(rf"\[(?:\s*+\[){{{MAX_NESTING}}}")
_DECODER = json.JSONDecoder()
_CUT_OFF = "the file ends inside a list"
# Each of the standard decoder's errors counts the lines before it, so their total cost is capped.
_MAX_RESCANNED_CHARS = 10**9


class _DamageError(Exception):
    def __init__(self, position: int, reason: str) -> None:
        self.position, self.reason = position, reason


def _nesting_error() -> InputError:
    return InputError("file", f"The JSON is nested more than {MAX_NESTING} levels deep.")


def check_nesting(value: object, above: int = 0) -> None:
    if too_deep(value, above):
        raise _nesting_error()


class JsonScan:
    """`objects` has the top-level objects and the items of top-level arrays. `damage` has (line, reason)."""

    def __init__(self, text: str, max_values: int) -> None:
        self.objects: list[Fields] = []
        self.damage: list[tuple[int, str]] = []
        self._text = text
        self._spans: list[tuple[int, int]] = []
        self._values_left = self._max_values = max_values
        self._rescanned = 0
        self._counted = (0, 1)
        if _DEEP_ARRAYS.search(text):
            raise _nesting_error()
        # One value is decoded in a single call, whatever its size.
        if text.count("{") + text.count("[") > 2 * max_values and _START.search(text):
            raise InputError(
                "file", f"The file has more than {2 * max_values:,} JSON objects and lists. Split it."
            )
        position = 0
        try:
            while start := _START.search(text, position):
                position = self._top(start.start())
        except RecursionError:
            raise _nesting_error() from None

    def remainder(self) -> str:
        """The text around the JSON, on the same line numbers."""
        pieces, position = [], 0
        for start, end in self._spans:
            pieces += [self._text[position:start], "\n" * self._text.count("\n", start, end)]
            position = end
        return "".join(pieces) + self._text[position:]

    def _top(self, start: int) -> int:
        checkpoint()
        line = self._line(start)
        try:
            value, end = self._whole_line(start) or self._value(start, 0)
        except _DamageError as error:
            return self._skip(start, error)
        items = value if isinstance(value, list) else [value]
        self.objects += [Fields(item if isinstance(item, dict) else {"": item}, line) for item in items]
        self._spans.append((start, end))
        return end

    def _whole_line(self, start: int) -> tuple[Any, int] | None:
        """The fast path, for JSON Lines."""
        if start and self._text[start - 1] != "\n":
            return None
        end = self._text.find("\n", start)
        line = self._text[start : end if end >= 0 else None]
        self._count()
        try:
            value, length = _DECODER.raw_decode(line)
        except ValueError:
            return None
        check_nesting(value)
        return value, start + length

    def _value(self, start: int, depth: int) -> tuple[Any, int]:
        self._count()
        if depth == 0 and self._text.startswith("{", start):
            return self._object(start)
        if depth <= 1 and self._text.startswith("[", start):
            return self._array(start, depth)
        try:
            value, end = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            self._rescan(error.pos, error.lineno)
            raise _DamageError(error.pos, error.msg.removesuffix(" at").lower()) from None
        except ValueError:
            raise _DamageError(start, "a number is too long") from None
        check_nesting(value, depth)
        return value, end

    def _object(self, start: int) -> tuple[Any, int]:
        members: dict[str, Any] = {}
        position = self._after_gap(start + 1)
        while not self._text.startswith("}", position):
            key = _KEY.match(self._text, position)
            if not key:
                if position == len(self._text) and members and self.damage and self.damage[-1][1] == _CUT_OFF:
                    return members, position
                raise _DamageError(position, "expecting a key in double quotes")
            members[key[1][1:-1]], end = self._value(key.end(), 1)
            position = self._after_gap(end)
        return members, position + 1

    def _array(self, start: int, depth: int) -> tuple[Any, int]:
        items: list[Any] = []
        position = self._after_gap(start + 1)
        while not self._text.startswith("]", position):
            if position == len(self._text):
                self.damage.append((self._line(position), _CUT_OFF))
                return items, position
            if depth == 0 and (log_line := _LOG_LINE.match(self._text, position)):
                self._count()
                position = self._after_gap(log_line.end())
                continue
            line = self._line(position)
            is_object = self._text.startswith("{", position)
            try:
                if depth == 0 and not is_object:
                    raise _DamageError(position, "expecting an object")
                item, end = self._value(position, 2)
            except _DamageError as error:
                # Only a list of rows can be picked up again further on.
                if depth and not is_object:
                    raise
                end = self._skip(position, error)
            else:
                if isinstance(item, dict):
                    item = Located(item)
                    item.line = line
                items.append(item)
            position = self._after_gap(end)
        return items, position + 1

    def _skip(self, start: int, error: _DamageError) -> int:
        """Report the damage, and give the place where the next row seems to start."""
        self._count()
        line = self._line(start)
        at = line + self._text.count("\n", start, min(error.position, len(self._text) - 1))
        self.damage.append((line, error.reason if at == line else f"{error.reason} on line {at}"))
        row = _NEXT_ROW.search(self._text, start + 1)
        # What was parsed in vain may be parsed again from the next row.
        self._rescan(100 * max(0, error.position - row.end()) if row else 0, line)
        return row.end() if row else len(self._text)

    def _rescan(self, chars: int, line: int) -> None:
        self._rescanned += chars
        if self._rescanned > _MAX_RESCANNED_CHARS:
            raise InputError("file", f"Too much of the JSON is damaged, as on line {line}.") from None

    def _after_gap(self, position: int) -> int:
        gap = _GAP.match(self._text, position)
        return gap.end() if gap else position

    def _count(self) -> None:
        self._values_left -= 1
        if self._values_left < 0:
            message = f"The file has more than {self._max_values:,} JSON values at its top levels."
            raise InputError("file", message)

    def _line(self, position: int) -> int:
        last, line = self._counted
        line += self._text.count("\n", last, position) - self._text.count("\n", position, last)
        self._counted = (position, line)
        return line
