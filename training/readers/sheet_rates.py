"""Which of a table's columns are speeds, and whether the counts and times beside them agree."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import RATE_UNITS, Fields
from tokcast.training.readers.headers import Column
from tokcast.training.readers.reading import Run
from tokcast.training.readers.tables import Row, Table
from tokcast.training.readers.timing import Printed, compare, printed, printed_rate

TIME_COLUMNS = ("prefill_s", "decode_s", "run_s", "total_s")

_COUNT_OF = {"decode_tps": "output_tokens", "prefill_tps": "prompt_tokens"}
_TIME_OF = {"decode_tps": "decode_s", "prefill_tps": "prefill_s"}
_SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "us": 1e-6, "ns": 1e-9}
_SAMPLE_ROWS = 200
_SAME_RATE = 0.02
_LEAST_LENGTH = 32


def _cells(table: Table, index: int) -> list[str]:
    rows = table.records[:_SAMPLE_ROWS]
    return [cell for _, _, cells in rows if index < len(cells) and (cell := cells[index].strip("* ").lower())]


def _are_lengths(cells: Sequence[str]) -> bool:
    """Benchmarks read and write 128, 512 or 4,096 tokens."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    return 0 < len(numbers) == len(cells) and all(n >= _LEAST_LENGTH and n.bit_count() == 1 for n in numbers)


def settle_bare_columns(table: Table, columns: Mapping[int, Column]) -> dict[int, Column]:
    """`PP` or `Decode`, with no unit, may be a speed, a count of tokens or a time. So may `Prompt`."""
    settled = dict(columns)
    bare = {index: found for index, found in columns.items() if found.is_bare}
    fields = {found.field for found in columns.values() if not found.is_bare}
    prompts = [index for index in columns if table.names[index] in ("prompt", "input")]
    are_counts = _are_counts(table, bare, prompts, fields)
    for index, found in bare.items():
        cells = _cells(table, index)
        if cells and all(re.fullmatch(r"[\d.,]++ ?(?:m?s|secs?)", cell) for cell in cells):
            settled[index] = Column(_TIME_OF[found.field])
        elif any(cell.endswith((" tok", "tokens")) for cell in cells) or (
            are_counts and _are_whole(cells) and _COUNT_OF[found.field] not in fields
        ):
            settled[index] = Column(_COUNT_OF[found.field])
        elif found.field in fields:
            del settled[index]
    for figure, count in _COUNT_OF.items():
        for index in (index for index, found in columns.items() if found.field == count):
            cells = _cells(table, index)
            has_unit = cells and all(cell.endswith(("/s", "tps", "/sec")) for cell in cells)
            has_fractions = any(re.fullmatch(r"\d++\.\d\d?", cell) for cell in cells)
            if has_unit or (index in prompts and bare and has_fractions):
                settled[index] = Column(figure)
    return settled


def _are_counts(table: Table, bare: Mapping[int, Column], prompts: list[int], fields: set[str]) -> bool:
    """They are if another column has a phase's rate or time, or if they hold only the usual lengths."""
    for index, found in bare.items():
        rivals = {found.field, _TIME_OF[found.field]}
        rivals |= {"speed", "throughput"} if found.field == "decode_tps" else set()
        if rivals & fields and _are_whole(_cells(table, index)):
            return True
    indexes = [*bare, *prompts]
    is_telling = len(indexes) > 1 or any(table.names[index] in ("pp", "tg") for index in bare)
    return is_telling and all(_are_lengths(_cells(table, index)) for index in indexes)


def _are_whole(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"\d++(?:,\d{3})*+k?", cell) for cell in cells)


class Timings:
    """A table's columns of times."""

    def __init__(self, table: Table, columns: Mapping[int, Column]) -> None:
        self._table, self._columns = table, columns
        self._name = {found.field: table.names[index] for index, found in columns.items()}
        self._scale = {found.field: found.scale for found in columns.values()}
        self._has_times = not self._name.keys().isdisjoint(TIME_COLUMNS)

    def column_by_arithmetic(self, figure: str) -> int | None:
        """An unknown column that is the count over the time in every row is that speed."""
        if not self._has_times or _COUNT_OF[figure] not in self._name:
            return None
        rows = [row for row, _ in zip(self._table.rows(), range(_SAMPLE_ROWS), strict=False)]
        for index, name in enumerate(self._table.names):
            if index not in self._columns and rows and all(self._is_rate(row, name, figure) for row in rows):
                return index
        return None

    def read(self, row: Fields, run: Run) -> None:
        """Compare each rate with its count and time. Without a rate, those give it."""
        for figure in _COUNT_OF if self._has_times else ():
            tokens = run.stated.get(_COUNT_OF[figure]) or run.defaults.get(_COUNT_OF[figure])
            times = self._times(row, figure, run.stated.get("ttft_ms"))
            if not (tokens and times):
                continue
            names = (figure, "speed", "throughput") if figure == "decode_tps" else (figure,)
            if name := next((self._name[each] for each in names if each in self._name), None):
                self._compare(run, figure, printed_rate(row, name), tokens, times)
            elif run.stated.get("batch", 1) == 1 and tokens > 1 and figure not in run.stated:
                run.set(**{figure: tokens / times[0].value})
                if _TIME_OF[figure] not in self._name:
                    run.guess("The decode speed is taken as the tokens over the run's time.")
                if len(times) > 1:
                    run.guess("A time with no unit is taken as seconds.")

    @staticmethod
    def _compare(run: Run, figure: str, rate: Printed | None, tokens: int, times: list[Printed]) -> None:
        """A batch's count may be each sequence's or all of theirs, and a bare time seconds or "
        "milliseconds."""
        if rate and run.stated.get("batch", 1) == 1:
            nearest = min(times, key=lambda time: max(share := rate.value * time.value / tokens, 1 / share))
            compare(run, figure, rate, tokens, nearest)

    def _is_rate(self, row: Row, name: str, figure: str) -> bool:
        with suppress(InputError):
            rate, tokens = row.number(name, RATE_UNITS), row.count(self._name[_COUNT_OF[figure]])
            times = self._times(row, figure, None) if rate and tokens else []
            return any(abs(tokens / time.value / rate - 1) < _SAME_RATE for time in times if rate and tokens)
        return False

    def _times(self, row: Fields, figure: str, ttft_ms: float | None) -> list[Printed]:
        """What a phase's time may be. A whole run's time is decode's only where the wait before it is "
        "known."""
        field, wait_s = _TIME_OF[figure], 0.0
        if field not in self._name and figure == "decode_tps":
            has_prompt = not self._name.keys().isdisjoint(("prompt_tokens", "prefill_tps", "prefill_s"))
            field = "total_s" if "total_s" in self._name else "run_s"
            if not ttft_ms and (field == "total_s" or has_prompt):
                return []
            wait_s = (ttft_ms or 0) / 1000 if field == "total_s" else 0.0
        if field not in self._name:
            return []
        scales = [scale / 1000] if (scale := self._scale[field]) else [1.0, 1e-3]
        with suppress(InputError):
            times = dict.fromkeys(printed(row, self._name[field], each, _SECONDS) for each in scales)
            # A bare "time" may or may not include the wait.
            slack_s = 0.05 * wait_s if wait_s or field != "run_s" else (ttft_ms or 0) / 1000
            return [Printed(t.value - wait_s, t.slack + slack_s) for t in times if t and t.value > wait_s]
        return []
