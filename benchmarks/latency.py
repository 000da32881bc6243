"""Latency of each route beside the bare route's."""

import itertools
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import orjson

from benchmarks.processes import TOKCAST, Call, Server, command_s, environment, exported, serving
from benchmarks.questions import Questions
from benchmarks.report import Figure
from tokcast.models.catalogue import shipped_catalogue

BATCH_ROWS = 1_000
_CALLS_PER_ROUND = 100
_FIRST_RELEASE = "95a34be"
_BARE = (sys.executable, "-m", "uvicorn", "benchmarks.bare:app", "--no-access-log")
_KEEP_ALIVE = ("--timeout-keep-alive", "600")


@dataclass
class Series:
    """One kind of call. `most` is its target, in bare requests."""

    label: str
    server: Server
    calls: Callable[[], list[Call]]
    most: float | None = None
    rows: int = 1
    round_medians_s: list[float] = field(default_factory=list)

    def run_round(self) -> None:
        self.round_medians_s.append(statistics.median(map(self.server.time_s, self.calls())) / self.rows)

    @property
    def median_s(self) -> float:
        return statistics.median(self.round_medians_s)

    def over(self, other: "Series") -> float:
        """Each round is compared with the same round of the other, so that a change in load cancels."""
        pairs = zip(self.round_medians_s, other.round_medians_s, strict=True)
        return statistics.median(own_s / other_s for own_s, other_s in pairs)


def _our_series(server: Server, questions: Questions) -> list[Series]:
    def posts(typed: bool = False) -> list[Call]:
        return [Call("/predict", orjson.dumps(q)) for q in questions.predictions(_CALLS_PER_ROUND, typed)]

    def gets() -> list[Call]:
        return [Call(f"/predict?{urlencode(q)}") for q in questions.predictions(_CALLS_PER_ROUND)]

    def batches() -> list[Call]:
        return [Call("/predict/batch", orjson.dumps({"requests": questions.predictions(BATCH_ROWS)}))]

    def recommendations() -> list[Call]:
        return [Call(f"/recommend?{urlencode(questions.recommendation())}") for _ in range(3)]

    def tiers() -> list[Call]:
        return [Call(f"/tiers?{urlencode(questions.tiers())}")]

    def traffic(count: int, compares: bool) -> list[Call]:
        return [Call(f"/capacity?{urlencode(questions.traffic(compares))}") for _ in range(count)]

    return [
        Series("A row of `/predict/batch`, 1,000 rows", server, batches, 0.4, BATCH_ROWS),
        Series("`POST /predict`", server, posts, 2.5),
        Series("`GET /predict`", server, gets),
        Series("`POST /predict`, names instead of ids", server, lambda: posts(typed=True)),
        Series("`/recommend`, whole catalogue", server, recommendations, 40),
        Series("`/tiers`, four budgets", server, tiers, 2_500),
        Series("`/capacity` at a request rate, one device", server, lambda: traffic(8, False), 50),
        Series("The same, comparing every rentable device", server, lambda: traffic(1, True), 2_500),
    ]


def _llmfit_series(server: Server) -> Series:
    """Asked about the catalogue's models that it also knows, each time at another context."""

    def plan(model: str, context: int) -> Call:
        return Call("/api/v1/plan", orjson.dumps({"model": model, "quant": "Q4_K_M", "context": context}))

    ours = (model.hf_id for model in shipped_catalogue().models.values() if model.hf_id)
    known = [model for model in ours if server.ask(plan(model, 512))[0] == 200]
    calls = map(plan, itertools.cycle(known), itertools.count(640))
    return Series(
        "llmfit's `POST /api/v1/plan`", server, lambda: list(itertools.islice(calls, _CALLS_PER_ROUND))
    )


def measure_latency(folder: Path, rounds: int, seed: int, llmfit: str | None) -> Iterator[Figure]:
    env = environment(folder)
    with ExitStack() as running:

        def start(name: str, command: tuple[str, ...], probe: str = "/healthz") -> Server:
            return running.enter_context(serving(command, env, folder / f"{name}.log", probe))

        ours = start("tokcast", (*TOKCAST, "serve"))
        empty = [Call("/healthz")] * _CALLS_PER_ROUND
        bare = Series("Bare FastAPI route", start("bare", (*_BARE, *_KEEP_ALIVE)), lambda: empty)
        batch, *others = _our_series(ours, Questions(seed))
        peer = None
        if llmfit:
            command = (shutil.which(llmfit) or llmfit, "serve", "--host", "127.0.0.1")
            peer = _llmfit_series(start("llmfit", command, "/health"))
        series = [bare, *others, batch, *filter(None, [peer])]
        for _ in range(rounds + 1):
            for one in series:
                one.run_round()
        for one in series:
            del one.round_medians_s[0]  # the first round warms up
            yield Figure(one.label, one.median_s * 1e3, "ms", one.over(bare), one.most)
        if peer:
            yield Figure("A batch row over an llmfit answer", None, "", batch.over(peer), 1)
        if peak_mb := ours.peak_memory_mb():
            yield Figure("A worker's peak memory, after all of these", peak_mb, "MB", None, 300)


def measure_cold_start(folder: Path, rounds: int) -> Iterator[Figure]:
    """`folder` holds no database, as on the machine of someone who only predicts."""
    env = environment(folder)
    predict = (*TOKCAST, "predict", "llama-2-7b", "--quant", "Q4_0", "--device", "RTX 4090")
    release = exported(_FIRST_RELEASE)
    sides = [env, env | {"PYTHONPATH": str(release)}] if release else [env]
    # They take turns, after a round that writes their bytecode.
    _, *rounds_s = ([command_s(predict, side) for side in sides] for _ in range(rounds + 1))
    own_s, *release_s = map(statistics.median, zip(*rounds_s, strict=True))
    yield Figure("`tokcast predict`, in a new process", own_s, "s", None, None)
    if release:
        ratio = statistics.median(now_s / then_s for now_s, then_s in rounds_s)
        yield Figure(f"The same at {_FIRST_RELEASE}, and today's time over it", release_s[0], "s", ratio, 0.6)
