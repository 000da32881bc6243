"""Scores held-out rows through the public predictor, beside the baselines."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tokcast.models.answer import Speed
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.resolve.observed import observed
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.training.data.dataset import PREFILL, Row
from tokcast.training.data.folds import machine_of
from tokcast.training.evaluation.bootstrap import Resamples, published
from tokcast.training.evaluation.figures import Sample
from tokcast.training.evaluation.slices import PLAIN_LABELS, SLICES, measured_tps, slices_of

_NO_SPEED = Speed(math.nan, math.nan, math.nan, math.nan)
_PEERS_SLICES = ("local_decode", "recent_decode")


class Score(NamedTuple):
    """One measured figure and what was predicted for it. A run called "does not fit" has NaN."""

    slice: str
    row_id: str
    contributor: str
    device: str
    depth: int
    batch: float
    measured_tps: float
    predicted_tps: float
    low_tps: float
    high_tps: float
    roofline_tps: float
    naive_tps: float
    priors_tps: float = math.nan  # the roofline with nothing fitted


def _speed(answer: Forecast | InputError, kind: int) -> Speed:
    if isinstance(answer, InputError):
        return _NO_SPEED
    return (answer.prefill_tps if kind == PREFILL else answer.decode_tps) or _NO_SPEED


def _naive_tps(row: Row, kind: int) -> float:
    """The rules of thumb: bandwidth over active bytes, and FP16 rate over two FLOPs a weight."""
    if row.case is None:
        return math.nan
    setup, q = row.case.setup, row.case.quantities
    shape = setup.shape
    if kind == PREFILL:
        return float(q.half_flops_per_s * q.shards / (2e9 * shape.active_params_b))
    return float(
        q.bytes_per_s * q.shards / (setup.weights.file_bytes * shape.active_params_b / shape.params_b)
    )


def score_of(row: Row, name: str, answer: Forecast | InputError) -> Score:
    """The row's figure in one of its slices, without the baselines."""
    assert row.case
    kind, work = slices_of(row)[name], row.case.setup.work
    speed, depth = _speed(answer, kind), work.depth if kind == PREFILL else work.decode_depth
    where = (name, row.measurement.row_id or "", *machine_of(row), depth, work.batch)
    return Score(*where, measured_tps(row, kind), speed.value, speed.low, speed.high, math.nan, math.nan)


def score_rows(predictor: Predictor, rows: Sequence[Row]) -> list[Score]:
    scored = [row for row in rows if slices_of(row)]
    requests = [observed(row.measurement.setup) for row in scored]
    unfitted = replace(predictor.artifact, efficiencies=Efficiencies([]), stored_version="priors")
    earlier = [
        Predictor(each, predictor.catalogue, corrected=False) for each in (predictor.artifact, unfitted)
    ]
    answers = [stage.forecast_many(requests) for stage in (predictor, *earlier)]
    scores = []
    for row, full, *alone in zip(scored, *answers, strict=True):
        for name, kind in slices_of(row).items():
            roofline_tps, priors_tps = (_speed(answer, kind).value for answer in alone)
            naive_tps = _naive_tps(row, kind)
            score = score_of(row, name, full)
            scores.append(
                score._replace(roofline_tps=roofline_tps, naive_tps=naive_tps, priors_tps=priors_tps)
            )
    return scores


def by_slice(runs: Sequence[Sequence[Score]]) -> Iterator[tuple[str, list[list[Score]], Resamples]]:
    """Each slice that every run has, with each run's scores in it and the resamples that they share."""
    for name in SLICES:
        each = [[score for score in run if score.slice == name] for run in runs]
        if each and all(each):
            yield name, each, Resamples(score.contributor for scores in each for score in scores)


def paired(before: Sequence[Score], after: Sequence[Score]) -> tuple[list[Score], list[Score]]:
    """The scores of the figures that both have, in one order."""
    earlier = {(score.slice, score.row_id): score for score in before}
    shared = [score for score in after if (score.slice, score.row_id) in earlier]
    return [earlier[score.slice, score.row_id] for score in shared], shared


def _names(name: str) -> dict[str, Any]:
    return {"id": name, "label": SLICES[name], "plain_label": PLAIN_LABELS[name]}


def summarise(
    runs: Sequence[Sequence[Score]], peers: Mapping[str, Mapping[str, float]]
) -> list[dict[str, Any]]:
    """Figures by slice: the mean over runs, which are the same rows under different fold seeds."""
    summary = []
    for name, each, resamples in by_slice(runs):
        figures: list[dict[str, Any]] = []
        for scores in each:
            sample = Sample(scores, resamples)
            tools = sample.peers(peers if name in _PEERS_SLICES else {})
            others = {"baselines": sample.stages() | tools, "constant_interval": sample.constant_interval()}
            figures.append(sample.counts() | sample.figures() | others)
        by_seed = {
            f"{key}_by_seed": [round(float(figure[key][0]), 4) for figure in figures]
            for key in ("error", "weighted_error")
        }
        summary.append(_names(name) | published(figures) | by_seed)
    return summary


def summarise_own_runs(
    plain: Sequence[Sequence[Score]], informed: Sequence[Sequence[Score]]
) -> list[dict[str, Any]]:
    """Figures by slice before and after a machine's own runs, on the rows that had any."""
    pairs = [paired(*sides) for sides in zip(plain, informed, strict=True)]
    summary = []
    for name, each, resamples in by_slice([side for pair in pairs for side in pair]):
        figures = []
        for sides in zip(each[::2], each[1::2], strict=True):
            without, given = (Sample(scores, resamples) for scores in sides)
            before, after = without.figures(), given.figures()
            change = after["weighted_error"] - before["weighted_error"]
            figures.append(given.counts() | {"before": before, "after": after, "change": change})
        summary.append(_names(name) | published(figures))
    return summary


def write_scores(scores: Sequence[Score], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([Score._fields, *scores])
