"""How import, listing and training grow with the number of measurements.

The larger corpus is the shipped one repeated under other contributors' names. It exists only in a temporary
folder and only to be timed: the predictor fitted to it is thrown away unscored.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import orjson

from benchmarks.processes import TOKCAST, Call, command_s, environment, serving
from benchmarks.report import Figure
from tokcast.training.corpus_files import shipped_corpus
from tokcast.training.export import write_measurements
from tokcast.training.record import Measurement

# "About linearly" allows half as much again.
_MOST_OVER_LINEAR = 1.5
_PAGE_ROWS = 50


def _repeated(corpus: Sequence[Measurement], times: int) -> Iterator[Measurement]:
    for copy in range(times):
        for row in corpus:
            names = {name: f"{getattr(row, name)}#{copy}" for name in ("row_id", "contributor", "machine")}
            yield row.replace(**names)


def _processor_s(command: Sequence[str], env: Mapping[str, str]) -> float:
    """Processor time, which other load on the machine changes little. Windows reports only wall time."""
    before = os.times()
    wall_s = command_s(command, env)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system or wall_s
    )


def _last_page_s(folder: Path, env: Mapping[str, str]) -> tuple[int, float]:
    """How many submissions are stored, and the time to list the last page of them."""
    create = (*TOKCAST, "keys", "create", "benchmark", "--scope", "admin")
    key = subprocess.run(create, env=env, capture_output=True, text=True, check=True).stdout.strip()
    with serving((*TOKCAST, "serve"), env, folder / "server.log", "/healthz") as server:
        total = orjson.loads(server.ask(Call("/submissions", key=key))[1])["total"]
        last = Call(f"/submissions?limit={_PAGE_ROWS}&offset={total - _PAGE_ROWS}", key=key)
        return total, statistics.median(server.time_s(last) for _ in range(21))


def _measure(folder: Path, corpus: Sequence[Measurement], times: int) -> dict[str, float]:
    folder.mkdir()
    env, path = environment(folder), folder / "corpus.jsonl"
    with path.open("w", encoding="utf-8") as file:
        write_measurements(_repeated(corpus, times), "jsonl", file)
    times_s = {"`tokcast import`": _processor_s((*TOKCAST, "import", str(path)), env)}
    stored, times_s["`GET /submissions`, the last page"] = _last_page_s(folder, env)
    times_s["`tokcast export`"] = _processor_s((*TOKCAST, "export", str(folder / "export.jsonl")), env)
    train = (*TOKCAST, "train", "--corpus", str(path), "--output", str(folder / "predictor"))
    times_s["`tokcast train --corpus`"] = _processor_s(train, env)
    print(f"{times}x: {stored:,} runs stored; {times_s}", file=sys.stderr)
    return times_s


def measure_scale(folder: Path, times: int) -> Iterator[Figure]:
    corpus = shipped_corpus()
    once, many = _measure(folder / "once", corpus, 1), _measure(folder / "many", corpus, times)
    for label, once_s in once.items():
        yield Figure(f"{label}, the corpus", once_s, "s", None, None)
        growth = many[label] / once_s
        yield Figure(
            f"{label}, {times} times the corpus", many[label], "s", growth, _MOST_OVER_LINEAR * times
        )
