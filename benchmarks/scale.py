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
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.export import write_measurements
from tokcast.training.data.record import Measurement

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


def _last_page_s(folder: Path, env: Mapping[str, str]) -> float:
    """The last page is the slowest: the database counts every row, and skips nearly all."""
    create = (*TOKCAST, "keys", "create", "benchmark", "--scope", "admin")
    key = subprocess.run(create, env=env, capture_output=True, text=True, check=True).stdout.strip()
    with serving((*TOKCAST, "serve"), env, folder / "server.log", "/healthz") as server:
        total = orjson.loads(server.ask(Call("/submissions", key=key))[1])["total"]
        last = Call(f"/submissions?limit={_PAGE_ROWS}&offset={total - _PAGE_ROWS}", key=key)
        return statistics.median(server.time_s(last) for _ in range(21))


def _steps(folder: Path, corpus: Sequence[Measurement], times: int) -> Iterator[tuple[str, float]]:
    folder.mkdir()
    env, path = environment(folder), folder / "corpus.jsonl"
    with path.open("w", encoding="utf-8") as file:
        write_measurements(_repeated(corpus, times), "jsonl", file)
    yield "`tokcast import`", _processor_s((*TOKCAST, "import", str(path)), env)
    yield "`GET /submissions`, the last page", _last_page_s(folder, env)
    yield "`tokcast export`", _processor_s((*TOKCAST, "export", str(folder / "export.jsonl")), env)
    train = (*TOKCAST, "train", "--corpus", str(path), "--output", str(folder / "predictor"))
    yield "`tokcast train --corpus`", _processor_s(train, env)


def measure_scale(folder: Path, times: int) -> Iterator[Figure]:
    """Each step runs at both sizes before the next begins, and is reported as it ends."""
    corpus = shipped_corpus()
    steps = zip(_steps(folder / "once", corpus, 1), _steps(folder / "many", corpus, times), strict=True)
    for (label, once_s), (_, many_s) in steps:
        print(f"{label}: {once_s:.3g} s, then {many_s:.4g} s", file=sys.stderr)
        yield Figure(f"{label}, the corpus", once_s, "s", None, None)
        most = _MOST_OVER_LINEAR * times
        yield Figure(f"{label}, {times} times the corpus", many_s, "s", many_s / once_s, most)
