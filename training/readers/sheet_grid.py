"""A table with a column for each card, model or setting, turned into one with a row for each run."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tokcast.training.readers.claim_settings import settings_in
from tokcast.training.readers.headers import column
from tokcast.training.readers.mentions import MASK, masked, names_in
from tokcast.training.readers.prose import names_rate
from tokcast.training.readers.tables import Table, is_figure

_PREFILL = re.compile(r"\b(?:pp ?\d{0,7}|prefill|prompt (?:processing|eval\w{0,7}))\b", re.IGNORECASE)
_DECODE = re.compile(r"\b(?:tg ?\d{0,7}|decod\w{1,3}|gen(?:eration)?)\b", re.IGNORECASE)
_SPEED_WORD = re.compile(r"\b(?:speeds?|throughput|(?:pp|tg)\d{2,7})\b", re.IGNORECASE)
_OTHER_MEASURE = re.compile(
    r"[$\u20ac\xa3%]|\b(?:ms|ttft|latency|price|cost|usd|eur|watts?|power|vram|memory|ppl|perplexity|time)\b",
    re.I,
)
_SPEEDS = ("decode_tps", "decode_total_tps", "e2e_total_tps", "prefill_tps", "speed", "throughput")
_MAX_HEADER_WORDS = 12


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
    if len(headings) == len(names) or any(
        "=" in name or is_figure(name) for name in set(names) - set(headings)
    ):
        return False
    kinds = [kind for fields in headings.values() for kind in fields]
    has_rivals = len(set(kinds)) < len(kinds) and not any(map(_is_speed, names[1:]))
    return has_rivals or any(map(names_rate, headings))


def stacked(grid: Table, title: str) -> Iterator[tuple[Table | None, int]]:
    """A table of one row for each cell that holds a speed, with the cell's line. None, if that is unclear."""
    speeds = [at for at, name in enumerate(grid.names) if at and _is_speed(name)]
    headings = {
        at: found for at, name in enumerate(grid.titles) if not column(name) and (found := heading(name))
    }
    keys = [at for at in range(len(grid.names)) if at not in headings and at not in speeds]
    known_keys = {
        at for at in keys if (each := column(grid.names[at])) and each.field not in ("test", *_SPEEDS)
    }
    above = " ".join([title, *(grid.titles[at] for at in keys[:1] if at not in known_keys)])
    unknown = [at for at in keys[1:] if names_rate(grid.names[at])]

    def one_row(values: dict[str, str], line: int, text: str) -> Table:
        record = (line, text, list(values.values()))
        return Table(grid.line, grid.header_text, list(values), grid.delimiter, [record])

    for line, text, cells in grid.records:
        figures = {at for at, cell in enumerate(cells) if is_figure(cell)}
        about = " ".join(cells[at] for at in keys if at < len(cells) and at not in known_keys)[:300]
        row = {name.kind: str(name.value) for name in names_in(about)}
        row |= {grid.names[at]: cells[at] for at in sorted(known_keys) if at < len(cells)}
        if len(cells) > len(grid.names) and "".join(cells[len(grid.names) :]).strip():
            yield None, line
            continue
        if not figures.isdisjoint(speeds):
            yield (
                one_row(row | {grid.names[at]: cells[at] for at in speeds if at in figures}, line, text),
                line,
            )
        if not figures.isdisjoint(unknown):
            yield None, line
        for at, (fields, rest) in headings.items():
            figure = _figure([cells[at], rest, about, above]) if at in figures else ""
            if figure:
                yield one_row(row | fields | {figure: cells[at]}, line, text), line
            elif figure is None and "model" in row | fields:
                yield None, line


def _is_speed(name: str) -> bool:
    return (found := column(name)) is not None and found.field in _SPEEDS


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
        return None
    for text in texts:
        phases = [phase[0].lower() for pattern in (_PREFILL, _DECODE) if (phase := pattern.search(text))]
        if phases:
            return f"{phases[0]} tok/s" if len(phases) == 1 else None
    return "tok/s"
