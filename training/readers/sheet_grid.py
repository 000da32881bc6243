"""A table with a column for each card, model or setting, turned into one with a row for each run."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tokcast.training.readers.claim_settings import settings_in
from tokcast.training.readers.headers import column
from tokcast.training.readers.mentions import MASK, masked, names_in
from tokcast.training.readers.prose import names_rate
from tokcast.training.readers.tables import Table, is_blank, is_figure

_PREFILL = re.compile(r"\b(?:pp ?\d{0,7}|prefill|prompt (?:processing|eval\w{0,7}))\b", re.IGNORECASE)
_DECODE = re.compile(r"\b(?:tg ?\d{0,7}|decod\w{1,3}|gen(?:eration)?)\b", re.IGNORECASE)
_SPEED_WORD = re.compile(r"\b(?:speeds?|throughput|(?:pp|tg)\d{2,7})\b", re.IGNORECASE)
_OTHER_MEASURE = re.compile(
    r"[$\u20ac\xa3%]|\b(?:ms|ttft|latency|price|cost|usd|eur|watts?|power|vram|memory|ppl|perplexity|time)\b",
    re.I,
)
_FRACTION = re.compile(r"\d{1,4}[.,]\d\d?")
_SPEEDS = ("decode_tps", "decode_total_tps", "e2e_total_tps", "prefill_tps", "speed", "throughput")
_MAX_HEADER_WORDS = 12
UNLABELLED = "generation speed"  # the column for a figure that nothing describes


@lru_cache(maxsize=1024)
def heading(title: str) -> tuple[dict[str, str], str] | None:
    """The request fields that a column's title names, and the rest of the title."""
    if len(title) > 100 or len(title.split()) > _MAX_HEADER_WORDS:
        return None
    names = settings_in(title)
    names += names_in(masked(title, names))
    fields = {name.kind.replace("full_context", "depth"): str(name.value) for name in names}
    rest = masked(title, names).replace(MASK, " ")
    is_known = column(rest) or len(re.findall(r"[^\W\d]{2,}", rest)) < 2
    return (fields, rest) if fields and len(fields) == len(names) and is_known else None


def is_grid(names: Sequence[str]) -> bool:
    """A row of results names a model and a card too, but not two of one kind."""
    headings = {name: found[0] for name in names if not column(name) and (found := heading(name))}
    others = set(names) - set(headings)
    if any("=" in name or is_figure(name) for name in others) or len(names) < 2:
        return False
    kinds = [kind for fields in headings.values() for kind in fields]
    has_rivals = len(set(kinds)) < len(kinds) and bool(others) and not any(map(_is_speed, names[1:]))
    return has_rivals or any(map(names_rate, headings)) or bool(_compared_builds(names))


def _compared_builds(titles: Sequence[str]) -> dict[int, tuple[dict[str, str], str]]:
    """llama.cpp's comparison of two builds has `t/s master`, `t/s my-branch` and `Speedup`."""
    if "speedup" not in map(str.lower, titles):
        return {}
    rates = ((at, title) for at, title in enumerate(titles) if title.startswith("t/s ") and not column(title))
    return {at: ({"note": title.removeprefix("t/s ")}, "t/s") for at, title in rates}


class Grid:
    """`title` is the line above the table, which may say what its figures are."""

    def __init__(self, table: Table, title: str) -> None:
        self._table, names = table, table.names
        self._speeds = [at for at, name in enumerate(names) if at and _is_speed(name)]
        self._headings = _compared_builds(table.titles) | {
            at: found for at, name in enumerate(table.titles) if not column(name) and (found := heading(name))
        }
        keys = [at for at in range(len(names)) if at not in self._headings and at not in self._speeds]
        self._known = [
            at for at in keys if (each := column(names[at])) and each.field not in ("test", *_SPEEDS)
        ]
        self._labels = [at for at in keys if at not in self._known]
        self._unknown_speeds = [at for at in self._labels if at and names_rate(names[at])]
        # Counts and prices are whole numbers, and a measured speed seldom is.
        self._looks_timed = any(
            _FRACTION.fullmatch(cell.strip()) for _, _, row in table.records for cell in row[1:]
        )
        self._title = f"{title} {table.titles[0]}" if 0 in self._labels else title

    def runs(self, line: int, text: str, row: list[str]) -> Iterator[Table | None]:
        """A table of one row for each of a row's speeds. None, for a figure whose meaning is unclear."""
        names = self._table.names
        if "".join(row[len(names) :]).strip():
            yield None
            return
        cells = [*row, *[""] * len(names)]
        label = " ".join(cells[at] for at in self._labels)[:300]
        shared = {name.kind: str(name.value) for name in names_in(label)}
        shared |= {names[at]: cells[at] for at in self._known}
        if speeds := {names[at]: cells[at] for at in self._speeds if not is_blank(cells[at])}:
            yield self._one_row(shared | speeds, line, text)
        if any(is_figure(cells[at]) for at in self._unknown_speeds):
            yield None
        for at, (fields, rest) in self._headings.items():
            figure = "" if is_blank(cells[at]) else _figure([cells[at], rest, label, self._title])
            if figure == UNLABELLED and not (self._looks_timed and _crosses(shared, fields)):
                figure = None
            if figure:
                yield self._one_row(shared | fields | {figure: cells[at]}, line, text)
            elif figure is None and is_figure(cells[at]) and "model" in shared | fields:
                yield None

    def _one_row(self, values: dict[str, str], line: int, text: str) -> Table:
        table = self._table
        return Table(
            table.line, table.header_text, list(values), table.delimiter, [(line, text, [*values.values()])]
        )


def _is_speed(name: str) -> bool:
    return (found := column(name)) is not None and found.field in _SPEEDS


def _crosses(row: dict[str, str], heading: dict[str, str]) -> bool:
    """Whether a cell lies where a model meets a device, which is how people tabulate little but speed."""
    in_row = {found.field for name in row if (found := column(name))}
    return ("device" in heading and "model" in in_row) or ("model" in heading and "device" in in_row)


def _figure(texts: Sequence[str]) -> str | None:
    """A column's name for a cell: empty if it is no speed, and None if that is unclear.

    `texts` are the cell and what describes it, the nearest first.
    """
    for text in texts:
        if names_rate(text) or _SPEED_WORD.search(text):
            break
        if _OTHER_MEASURE.search(text):
            return ""
    else:
        return UNLABELLED
    for text in texts:
        phases = [phase[0].lower() for pattern in (_PREFILL, _DECODE) if (phase := pattern.search(text))]
        if phases:
            return f"{phases[0]} tok/s" if len(phases) == 1 else None
    return "tok/s"
