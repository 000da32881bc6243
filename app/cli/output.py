"""What commands print: JSON for programs, and safe, rounded text for people."""

import math
import re
import sys
from typing import TYPE_CHECKING

import orjson

from tokcast.app.json_body import json_body

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from tokcast.models.answer import Duration, Speed

# Control characters, text-direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    """One line that a terminal shows and does not obey."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def console(stderr: bool = False) -> "Console":
    """Markup is off, so users' text stays text. Style with `rich.text.Text` or `style=`."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(*headers: str, right: tuple[str, ...] = ()) -> "Table":
    """A plain table whose cells wrap and are never cut short. `right` names the columns of figures."""
    from rich import box
    from rich.table import Table

    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        made.add_column(header, justify="right" if header in right else "left", overflow="fold")
    return made


def print_bytes(content: bytes) -> None:
    """As they are, whatever the terminal's encoding and line ends."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_json(content: object) -> None:
    """The HTTP shapes."""
    print_bytes(json_body(content, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def note(message: str) -> None:
    """A line on standard error."""
    print(safe(message), file=sys.stderr)


def error_line(message: str) -> None:
    note(f"error: {message}")


def figure(number: float | None, digits: int = 3) -> str:
    """`digits` significant digits, with no exponent: 12,300, 185, 47.3, 0.625. A dash for no number."""
    if number is None:
        return "-"
    if number == 0 or not math.isfinite(number):
        return f"{number:g}"
    rounded = float(f"{number:.{digits}g}")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{rounded:,.{decimals}f}"


def gib(size_gib: float) -> str:
    return f"{size_gib:,.{2 if size_gib < 1 else 1}f} GiB"


def duration(ms: float | None) -> str:
    if ms is None:
        return "-"
    if ms < 999.5:
        return f"{figure(ms, 2 if ms < 99.5 else 3)} ms"
    if ms < 120e3:
        return f"{figure(ms / 1e3, 2)} s"
    return f"{figure(ms / 60e3, 2)} min" if ms < 7200e3 else f"{figure(ms / 3600e3, 2)} h"


def interval(estimate: "Speed | Duration | None") -> str:
    """The 80% interval, without its unit."""
    return f"{figure(estimate.low)} to {figure(estimate.high)}" if estimate else "-"
