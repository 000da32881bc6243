"""A table with a column for each card, model or quant, turned into one with a row for each run."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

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
_MAX_HEADER_WORDS = 12


@lru_cache(maxsize=1024)
def heading(title: str) -> tuple[dict[str, str], str] | None:
    """The request fields that a column's title names, and the rest of the title."""
    if len(title) > 100 or len(title.split()) > _MAX_HEADER_WORDS:
        return None
    names = names_in(title)
    fields = {name.kind: str(name.value) for name in names}
    rest = masked(title, names).replace(MASK, " ")
    is_known = column(rest) or len(re.findall(r"[^\W\d]{2,}", rest)) < 2
    return (fields, rest) if fields and len(fields) == len(names) and is_known else None


def is_grid(names: Sequence[str]) -> bool:
    headings = [name for name in names if not column(name) and heading(name)]
    is_sure = len(headings) > 1 or any(map(names_rate, headings))
    return is_sure and not any("=" in name for name in names) and len(headings) < len(names)


def stacked(grid: Table, title: str) -> Iterator[tuple[Table | None, int]]:
    """A table of one row for each cell that holds a speed, with the cell's line. None, if no word says so."""
    headings = {
        at: found for at, name in enumerate(grid.titles) if not column(name) and (found := heading(name))
    }
    keys = [at for at in range(len(grid.names)) if at not in headings]
    above = f"{title} {' '.join(grid.titles[at] for at in keys if not _is_key(grid.names[at]))}"
    for line, text, cells in grid.records:
        labels = {at: cells[at] for at in keys if at < len(cells)}
        known = {grid.names[at]: cell for at, cell in labels.items() if _is_key(grid.names[at])}
        about = " ".join(cell for at, cell in labels.items() if grid.names[at] not in known)
        named = {name.kind: str(name.value) for name in names_in(about[:300])}
        for at, (fields, rest) in headings.items():
            if at < len(cells) and is_figure(cells[at]):
                figure = _figure([cells[at], rest, about, above])
                if figure == "" or (figure is None and "model" not in named | known | fields):
                    continue
                row = named | known | fields | {figure or "": cells[at]}
                record = (line, text, list(row.values()))
                table = Table(grid.line, grid.header_text, list(row), grid.delimiter, [record])
                yield table if figure else None, line


def _is_key(name: str) -> bool:
    return (found := column(name)) is not None and found.field != "test" and not names_rate(name)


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
