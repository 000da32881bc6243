"""Progress of the long commands, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tokcast.app.cli.output import console, note, safe

if TYPE_CHECKING:
    from tokcast.training.fit.train import Progress


@contextmanager
def showing_progress() -> Iterator["Progress"]:
    """A bar on a terminal, and a line for each step in a log."""
    if not sys.stderr.isatty():
        yield lambda doing, share: note(f"[{share:4.0%}] {doing}")
        return
    from rich import progress

    columns = (progress.SpinnerColumn(), progress.BarColumn(20), progress.TimeElapsedColumn())
    with progress.Progress(
        *columns, "{task.description}", console=console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda doing, share: bar.update(task, description=safe(doing), completed=share)
