"""`python -m benchmarks`, from the repository's root."""

import os
import platform
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.latency import measure_cold_start, measure_latency
from benchmarks.report import Figure, markdown
from benchmarks.scale import measure_scale


def main(
    rounds: Annotated[int, typer.Option(min=1, help="Times that each kind of call takes its turn.")] = 15,
    seed: Annotated[int, typer.Option(help="Draws the questions.")] = 0,
    llmfit: Annotated[str | None, typer.Option(help="The llmfit program, to run side by side.")] = None,
    scale: Annotated[
        int | None,
        typer.Option(min=2, help="Instead, time import and training at this many times the corpus."),
    ] = None,
) -> None:
    """Print a table of latencies, start-up time and memory. Exits 1 if a target is missed."""
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if scale:
            figures += measure_scale(folder, scale)
        else:
            figures += measure_latency(folder, rounds, seed, llmfit)
            figures += measure_cold_start(folder / "none", rounds)
    print(f"Python {platform.python_version()} on {platform.system()}, {os.cpu_count()} cores\n")
    if not scale and hasattr(os, "getloadavg") and os.getloadavg()[0] > (os.cpu_count() or 1):
        print("The machine was busy, which distorts the ratios either way.\n")
    print(markdown(figures))
    raise typer.Exit(any(one.missed for one in figures))


if __name__ == "__main__":
    typer.run(main)
