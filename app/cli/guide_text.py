"""The pieces that the guide's terminal reports share."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic import BaseModel
from rich.console import Console

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.output import console, figure, safe, table
from tokcast.app.cli.report import print_command as print_command
from tokcast.models.answer import Prediction, Speed
from tokcast.models.guide.shapes import Cost, Floors, RecommendRequest

LEGEND = "Speeds are in tok/s, and 80% of runs fall in the range."
MARGINAL = "?: the low end of the range misses your floor."

_LONGEST_LINE = 100
_LEAST_NAME_CHARS = 12  # with less room than this left, a cell that may not wrap would be cut short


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


def shared_warnings(predictions: Sequence[Prediction]) -> list[str]:
    """Those that hold for every one of them."""
    first = predictions[0].warnings if predictions else []
    return [line for line in first if all(line in other.warnings for other in predictions)]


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


def priced_as(price: Cost) -> str:
    what = price.what + "s" * (price.count > 1)
    words = " ".join(filter(None, (price.condition, what, price.date or "undated")))
    return words + "!" * (not price.in_stock)


def tps(number: float) -> str:
    return figure(number, 3 if number >= 99.5 else 2)


def speed(estimate: Speed | None) -> str:
    return tps(estimate.value) if estimate else "-"


def span(estimate: Speed | None) -> str:
    return f"{tps(estimate.low)}-{tps(estimate.high)}" if estimate else "-"


def speeds(prediction: Prediction, marginal: Collection[str] = (), total: bool = False) -> dict[str, str]:
    """`marginal` names the floors that a range's low end misses. `total` adds the whole batch's speed."""
    return {
        "Decode": speed(prediction.decode_tps) + "?" * ("min_decode_tps" in marginal),
        "Range": span(prediction.decode_tps),
        "In all": speed(prediction.decode_total_tps) if total else "",
        "Prefill": speed(prediction.prefill_tps) + "?" * ("min_prefill_tps" in marginal),
    }


def floor_words(ask: Floors) -> list[str]:
    floors = (("decode", ask.min_decode_tps), ("prefill", ask.min_prefill_tps))
    return [f"{floor:,g} tok/s of {phase} or more" for phase, floor in floors if floor]
