"""`python -m benchmarks.costs`: the most that one keyless request costs a worker, by route. Linux only."""

import os
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.dearest import dearest_calls
from benchmarks.processes import TOKCAST, Call, Server, environment, serving
from tokcast.app.cli.output import figure

MEMORY_CAP_BYTES = 10**9  # of address space, which is stricter than a cap on resident memory
_PLAIN = Call("/predict?model=llama-3.1-8b&device=RTX+4090")
_PROBE_EVERY_S = 0.1


@dataclass(frozen=True)
class Cost:
    """`predictions` are the statuses of the plain requests that were made meanwhile.

    `wait_s` is the most processor time that the worker spent while one of them waited.
    """

    status: int
    reply_bytes: int
    peak_mb: float
    cpu_s: float
    predictions: list[int]
    wait_s: float


@contextmanager
def capped_server(**settings: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        env = environment(Path(name)) | {"OPENBLAS_NUM_THREADS": "1"} | settings
        with serving((*TOKCAST, "serve"), env, Path(name) / "log", "/healthz") as server:
            resource.prlimit(server.pid, resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
            yield server


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def ask_apart(server: Server, call: Call) -> tuple[int, bytes]:
    """On a connection of its own."""
    with closing(HTTPConnection(server.connection.host, server.connection.port, timeout=900)) as own:
        return Server(server.pid, own).ask(call)


def cost_of(server: Server, call: Call) -> Cost:
    """The processor time is the whole worker's, with the few plain requests."""
    started_s, predictions, wait_s = _cpu_s(server.pid), list[int](), 0.0
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(ask_apart, server, call)
        while not (predictions and reply.done()):
            asked_s = _cpu_s(server.pid)
            predictions.append(server.ask(_PLAIN)[0])
            wait_s = max(wait_s, _cpu_s(server.pid) - asked_s)
            time.sleep(_PROBE_EVERY_S)
        status, body = reply.result()
    return Cost(
        status, len(body), server.peak_memory_mb() or 0, _cpu_s(server.pid) - started_s, predictions, wait_s
    )


def main(
    routes: Annotated[list[str] | None, typer.Argument(help="Such as 'POST /check'. Default: all.")] = None,
    each: Annotated[
        bool, typer.Option(help="Print every request's cost, and not each route's most.")
    ] = False,
) -> None:
    """Print the table of docs/operations.md. Each route has a new worker, under a 1 GB cap."""
    print("| Route | Reply | Worker's peak memory | Processor time | Longest wait of `/predict` |")
    print("|---|---:|---:|---:|---:|")
    for route, calls in dearest_calls().items():
        if routes and route not in routes:
            continue
        with capped_server() as server:
            costs = []
            for what, call in calls:
                costs.append(cost := cost_of(server, call))
                if each:
                    print(_row(f"`{route}`, {what}: {cost.status}", [cost]), flush=True)
        if not each:
            print(_row(f"`{route}`", costs), flush=True)


def _row(label: str, costs: list[Cost]) -> str:
    reply_kb = max(cost.reply_bytes for cost in costs) / 1e3
    reply = f"{figure(reply_kb, 2)} kB" if reply_kb < 1e3 else f"{figure(reply_kb / 1e3, 2)} MB"
    peak_mb, cpu_s = max(cost.peak_mb for cost in costs), max(cost.cpu_s for cost in costs)
    wait_s = max(cost.wait_s for cost in costs)
    return f"| {label} | {reply} | {peak_mb:.0f} MB | {cpu_s:.2f} s | {wait_s:.2f} s |"


if __name__ == "__main__":
    typer.run(main)
