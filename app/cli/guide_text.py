"""The pieces that the guide's terminal reports share."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic import BaseModel
from rich.cells import cell_len
from rich.console import Console

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.output import console, safe, table
from tokcast.app.cli.report import print_command as print_command
from tokcast.app.publish.cells import LEGEND as LEGEND
from tokcast.app.publish.costs import priced_as as priced_as
from tokcast.app.publish.question import floor_words as floor_words
from tokcast.app.publish.report import Cell, Report, Table
from tokcast.app.publish.words import joined
from tokcast.app.publish.words import span as span
from tokcast.app.publish.words import speed as speed
from tokcast.app.publish.words import tps as tps
from tokcast.models.answer import Prediction
from tokcast.models.guide.shapes import RecommendRequest

_LONGEST_LINE = 100
_LEAST_NAME_CHARS = 12  # with less room than this left, a cell that may not wrap would be cut short
_GAP_CHARS = 2
_UNWRAPPED_CHARS, _WRAPPED_CHARS = 22, 16  # the room that a name keeps from a lesser column, and a greater


@contextmanager
def page() -> Iterator[Console]:
    """A console whose lines are printed without the padding that tables leave at their ends."""
    out = console()
    with out.capture() as captured:
        yield out
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def paragraph(out: Console, text: str, first: str = "", style: str = "") -> None:
    """Wrapped, with later lines hanging under the end of `first`."""
    width, indent = max(min(out.width, _LONGEST_LINE), 20), " " * len(first)
    wrapper = textwrap.TextWrapper(width, first, indent, break_on_hyphens=False, break_long_words=False)
    out.print(wrapper.fill(safe(text)), style=style, soft_wrap=True)


def heading(out: Console, text: str) -> None:
    out.print()
    paragraph(out, text, style="bold")


def as_flags(text: str, schema: type[BaseModel] = RecommendRequest) -> str:
    return with_flags(text, schema)


def print_warnings(out: Console, warnings: Iterable[str], schema: type[BaseModel], indent: str = "") -> None:
    for warning in dict.fromkeys(warnings):
        paragraph(out, with_flags(warning, schema), f"{indent}Warning: ", style="yellow")


def print_assumptions(
    out: Console,
    assumptions: Iterable[str],
    schema: type[BaseModel] = RecommendRequest,
    said: Collection[str | None] = (),
) -> None:
    """`said` is what the report has higher up."""
    for index, assumption in enumerate(line for line in dict.fromkeys(assumptions) if line not in said):
        if not index:
            heading(out, "Assumptions")
        paragraph(out, with_flags(assumption, schema), "- ")


def print_rows(out: Console, rows: Sequence[Mapping[str, str]], text: Collection[str]) -> None:
    """Columns not in `text` hold figures. The first wraps before the others; empty ones are left out."""
    headers = [header for header in rows[0] if any(row.get(header) for row in rows)]
    made = table(*headers, right=tuple(header for header in headers if header not in text))
    others_width = sum(
        max(len(header), *(len(row.get(header, "")) for row in rows)) + 2 for header in headers[1:]
    )
    for column in made.columns:
        column.no_wrap = column is not made.columns[0] and out.width >= others_width + _LEAST_NAME_CHARS
    for row in rows:
        made.add_row(*(safe(row.get(header, "")) for header in headers))
    out.print(made)


def speeds(prediction: Prediction, total: bool = False) -> dict[str, str]:
    """`total` adds the whole batch's speed."""
    return {
        "Decode": speed(prediction.decode_tps),
        "Range": span(prediction.decode_tps),
        "In all": speed(prediction.decode_total_tps) if total else "",
        "Prefill": speed(prediction.prefill_tps),
    }


def _shown(cell: Cell) -> str:
    return safe(cell.text if cell.brief is None else cell.brief)


def _across(widths: Iterable[int]) -> int:
    return sum(width + _GAP_CHARS for width in widths) - _GAP_CHARS


def _fitting(described: Table, room: int) -> dict[int, int]:
    """The width of each column to print. Spare ones go before a name wraps far, and no word is split."""
    first, widths, least = described.rows[0].cells, {}, {}
    for place in described.columns():
        if texts := [text for row in described.rows if (text := _shown(row.cells[place]))]:
            texts.append(first[place].heading)
            widths[place] = max(map(cell_len, texts))
            longest_word = max(cell_len(word) for text in texts for word in text.split(" "))
            is_rigid = first[place].is_figure or widths[place] <= _LEAST_NAME_CHARS
            least[place] = (
                widths[place] if is_rigid else max(min(longest_word, _UNWRAPPED_CHARS), _LEAST_NAME_CHARS)
            )
    for place in sorted((each for each in widths if first[each].spare), key=lambda each: -first[each].spare):
        most_chars = _UNWRAPPED_CHARS if first[place].spare > 1 else _WRAPPED_CHARS
        if _across(min(width, most_chars) for width in widths.values()) > room:
            del widths[place]
    widths = {place: min(width, max(room, least[place])) for place, width in widths.items()}
    while _across(widths.values()) > room and (
        loose := [each for each in widths if widths[each] > least[each]]
    ):
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def print_table(out: Console, described: Table, has_legend: bool = True) -> list[str]:
    """Where the columns have no room, each row is a paragraph. Returns the legend of what was printed."""
    if not described.rows:
        return []
    room, first = min(out.width, _LONGEST_LINE), described.rows[0].cells
    widths = _fitting(described, room)
    if _across(widths.values()) <= room:
        figures = tuple(first[place].heading for place in widths if first[place].is_figure)
        made = table(*(first[place].heading for place in widths), right=figures)
        for column, width in zip(made.columns, widths.values(), strict=True):
            column.max_width = width
        for row in described.rows:
            made.add_row(*(_shown(row.cells[place]) for place in widths), style="bold" if row.is_pick else "")
        out.print(made)
    else:
        for row in described.rows:
            name, *others = (row.cells[place] for place in widths)
            told = "; ".join(f"{cell.heading} {_shown(cell)}" for cell in others if _shown(cell))
            paragraph(out, f"{_shown(name)}: {told}", "- ")
    legend = described.legend(list(widths), is_brief=True)
    if has_legend:
        print_legend(out, legend)
    return legend


def print_legend(out: Console, lines: Iterable[str]) -> None:
    if legend := " ".join(dict.fromkeys(filter(None, lines))):
        out.print()
        paragraph(out, legend, style="dim")


def print_opening(out: Console, report: Report, schema: type[BaseModel], *more: str) -> None:
    """The question as it was understood, the answer, and the warnings that the answer does not hold."""
    for line in filter(None, (report.title, *report.taken, *more)):
        paragraph(out, line)
    heading(out, with_flags(report.headline, schema))
    print_warnings(out, (line for line in report.warnings if line not in report.headline), schema)


def print_cautions(out: Console, described: Table, schema: type[BaseModel], said: Sequence[str]) -> list[str]:
    """Under a table, each with the rows that it is about. Returns them."""
    cautions = described.cautions(said)
    if cautions:
        out.print()
    print_warnings(out, (f"{joined(names)}: {line}" for names, line in cautions), schema)
    return [line for _, line in cautions]


def print_credits(out: Console, credits: Sequence[str]) -> None:
    if credits:
        out.print()
        paragraph(out, " ".join(credits), style="dim")
