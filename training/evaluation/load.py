"""Scores answers under load against measured servers, each from a fit that lacks its contributor.

    python -m tokcast.training.evaluation.load [FOLDER]

FOLDER keeps the three fits, which take a minute, for the next run. It prints the tables of docs/capacity.md.
"""

import csv
import math
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokcast.models.artifact import Artifact
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import Range
from tokcast.models.guide.traffic.replica import Replica, tabulate
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.observed import observed
from tokcast.training.data.corpus_files import CORPUS_DIR, shipped_corpus
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.report import Table
from tokcast.training.fit.train import train

Cells = Mapping[str, str]

SWEEP, QUEUED = "Saturation rate, rate sweeps", "Saturation rate, corpus runs that queued"
MEDIAN, TAIL, DECODE = "Median first token", "99th-percentile first token", "Decode speed"
_OVERLOAD = 1.25  # a sweep has reached saturation once it offers this much more than it completes
_LIGHT_LOAD = 0.6
# One source sent ShareGPT and gave no lengths. This is the mean of the corpus's rtx4090-vllm-sharegpt.
_SHAREGPT_PROMPT_TOKENS = 231
_FIELDS = {"model": "model_id", "quant": "quant_id", "device": "device_id", "as_of": "date"}
_FIELDS |= {name: name for name in ("device_count", "split", "kv_type", "engine", "engine_version")}


class Score(NamedTuple):
    figure: str
    source: str
    contributor: str
    measured: float
    predicted: Range | None  # None: no figure was given, which counts as the worst miss

    @property
    def ratio(self) -> float:
        return self.predicted.value / self.measured if self.predicted else math.inf

    @property
    def is_covered(self) -> bool:
        return self.predicted is not None and self.predicted.low <= self.measured <= self.predicted.high


def sweeps() -> list[list[Cells]]:
    """The rows of each set-up and request shape, one for each offered rate."""
    found: dict[tuple[str, ...], list[Cells]] = defaultdict(list)
    with (CORPUS_DIR / "load" / "sweeps.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            found[tuple(row[name] for name in ("contributor", "prompt_tokens", *_FIELDS.values()))].append(
                row
            )
    return list(found.values())


def _replica(predictor: Predictor, request: Request, cap: int | None) -> Replica:
    replica = Replica(Crowd(predictor, observed(request)), cap, 0)
    tabulate([replica])
    return replica


def _request(row: Cells, fullest: Cells) -> Request:
    fields: dict[str, Any] = {name: row[column] for name, column in _FIELDS.items() if row[column]}
    output = row["output_tokens"] or round(float(fullest["output_tps"]) / float(fullest["achieved_rps"]))
    fields |= {"prompt_tokens": row["prompt_tokens"] or _SHAREGPT_PROMPT_TOKENS, "output_tokens": output}
    return Request.parse(fields | ({"eager": True} if "enforce-eager" in row["note"] else {}))


def _swept(predictor: Predictor, row: Cells, fullest: Cells) -> Replica:
    return _replica(predictor, _request(row, fullest), int(row["max_concurrency"] or 0) or None)


def score_sweep(predictor: Predictor, rows: Sequence[Cells]) -> Iterator[Score]:
    """Latency is scored below 60% of the measured saturation, and only in a sweep that found it."""
    completed = [row for row in rows if row["achieved_rps"]]
    fullest = max(completed, key=lambda row: float(row["achieved_rps"]))
    most, names = float(fullest["achieved_rps"]), (fullest["source"], fullest["contributor"])
    if max(float(row["request_rate"]) for row in completed) < _OVERLOAD * most:
        return
    yield Score(SWEEP, *names, most, _swept(predictor, fullest, fullest).max_rate)
    for row in rows:
        if (rate := float(row["request_rate"])) >= _LIGHT_LOAD * most:
            continue
        replica = _swept(predictor, row, fullest)
        point = replica.points([rate])[0] if replica.runs else None
        p50_ms, p99_ms, tps = (
            (point.ttft_p50_ms, point.ttft_p99_ms, point.decode_tps) if point else [None] * 3
        )
        if row["ttft_p50_ms"]:
            yield Score(MEDIAN, *names, float(row["ttft_p50_ms"]), p50_ms)
        if row["ttft_p99_ms"]:
            yield Score(TAIL, *names, float(row["ttft_p99_ms"]), p99_ms)
        if row["tpot_p50_ms"]:
            yield Score(DECODE, *names, 1e3 / float(row["tpot_p50_ms"]), tps)


def score_queued(predictor: Predictor, run: Measurement) -> Score:
    """Its clients kept the server full, so it shows the saturation rate with their number as a cap."""
    setup = run.setup
    copies = (setup.device_count or 1) if setup.split == "data" else 1
    cap = math.ceil((setup.batch or 1) / copies)
    if stated := re.search(r"max-num-seqs (\d+)", run.note or ""):
        cap = min(cap, int(stated[1]))
    replica = _replica(predictor, setup.replace(batch=None), cap)
    measured = (run.measured.e2e_total_tps or 0) / (setup.output_tokens or 1)
    return Score(QUEUED, run.source or "", run.contributor or "", measured, replica.max_rate)


def _without(contributors: Sequence[str], corpus: Sequence[Measurement], folder: Path) -> Predictor:
    """It borrows the shipped calibration, which sets the intervals and no expected figure of a server."""
    if not folder.exists():
        seen = [run for run in corpus if run.contributor not in contributors]
        train(seen, calibration_from=Artifact.load()).save(folder)
    return Predictor.load(folder)


def held_out_scores(folder: Path) -> list[Score]:
    """The queued runs' contributors are most of the serving data, so half of them are left out at a time."""
    corpus, swept = shipped_corpus(), sweeps()
    predictor = _without([rows[0]["contributor"] for rows in swept], corpus, folder / "0")
    scores = [score for rows in swept for score in score_sweep(predictor, rows)]
    queued = [run for run in corpus if "saturated" in run.flags and run.measured.e2e_total_tps]
    contributors = sorted({run.contributor or "" for run in queued})
    for half in (0, 1):
        held = contributors[half::2]
        predictor = _without(held, corpus, folder / str(half + 1))
        scores += [score_queued(predictor, run) for run in queued if run.contributor in held]
    return scores


def median_error(scores: Iterable[Score]) -> float:
    return statistics.median(abs(score.ratio - 1) for score in scores)


def _row(label: str, scores: Sequence[Score]) -> list[str]:
    counts = str(len(scores)), str(len({score.contributor for score in scores}))
    ratio, covered = statistics.median(s.ratio for s in scores), sum(s.is_covered for s in scores)
    return [label, *counts, f"{median_error(scores):.0%}", f"{ratio:.2f}", f"{covered} of {len(scores)}"]


def tables(scores: Sequence[Score]) -> list[Table]:
    headers = ["Points", "Contributors", "Median error", "Predicted / measured", "In the interval"]
    whole, parts = [], []
    for figure in (SWEEP, QUEUED, MEDIAN, TAIL, DECODE):
        chosen = [score for score in scores if score.figure == figure]
        whole.append(_row(figure, chosen))
        for source in sorted({score.source for score in chosen}):
            parts.append(_row(f"{figure}: `{source}`", [s for s in chosen if s.source == source]))
    return [Table("Under load", ["Figure", *headers], whole), Table("By source", ["Figure", *headers], parts)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in tables(held_out_scores(Path([*sys.argv[1:], scratch][0]))):
            print(f"### {table.title}\n\n{table.markdown()}\n")
