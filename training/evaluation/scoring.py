"""Scores held-out rows through the public predictor, beside the baselines."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokcast.models.answer import Speed
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.resolve.observed import observed
from tokcast.training.data.dataset import PREFILL, Row
from tokcast.training.evaluation.slices import SLICES, equal_weights, errors, measured_tps, slices_of

_NO_SPEED = Speed(math.nan, math.nan, math.nan, math.nan)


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


def score_rows(predictor: Predictor, rows: Sequence[Row]) -> list[Score]:
    scored = [row for row in rows if slices_of(row)]
    requests = [observed(row.measurement.setup) for row in scored]
    roofline = Predictor(predictor.artifact, predictor.catalogue, corrected=False)
    scores = []
    for row, full, alone in zip(
        scored, predictor.forecast_many(requests), roofline.forecast_many(requests), strict=True
    ):
        assert row.case
        setup = row.case.setup
        for name, kind in slices_of(row).items():
            speed = _speed(full, kind)
            depth = setup.work.depth if kind == PREFILL else setup.work.decode_depth
            where = (row.measurement.row_id or "", row.contributor, setup.rig.id, depth, setup.work.batch)
            speeds = (speed.value, speed.low, speed.high, _speed(alone, kind).value, _naive_tps(row, kind))
            scores.append(Score(name, *where, measured_tps(row, kind), *speeds))
    return scores


def _errors(scores: Sequence[Score], predicted_tps: Sequence[float]) -> dict[str, float]:
    weights = equal_weights([(score.contributor, score.device) for score in scores])
    return errors(np.array(predicted_tps), np.array([score.measured_tps for score in scores]), weights)


def _figures(scores: Sequence[Score], peers: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
    measured, predicted, low, high, roofline, naive = np.array([score[-6:] for score in scores]).T
    log_ratios = np.log(predicted / measured)
    covered = (low <= measured) & (measured <= high)
    weights = equal_weights([(score.contributor, score.device) for score in scores])
    baselines = {"naive": _errors(scores, naive), "roofline": _errors(scores, roofline)}
    for tool, estimates in peers.items():
        if shared := [s for s in scores if s.slice == "local_decode" and s.row_id in estimates]:
            ours = _errors(shared, [score.predicted_tps for score in shared])
            baselines[tool] = {
                **_errors(shared, [estimates[score.row_id] for score in shared]),
                **{f"our_{name}": error for name, error in ours.items()},
                "rows": len(shared),
            }
    return {
        "rows": len(scores),
        "contributors": len({score.contributor for score in scores}),
        "called_no_fit": int(np.isnan(predicted).sum()),
        **_errors(scores, predicted),
        "within_1_5x": float(np.mean(np.abs(log_ratios) <= math.log(1.5))),
        "bias": float(np.expm1(np.nanmedian(log_ratios))),
        "coverage": float(covered.mean()),
        "weighted_coverage": float(covered @ weights / weights.sum()),
        "width": float(np.nanmedian(high / low)),
        "baselines": baselines,
    }


def _mean(figures: Sequence[Any]) -> Any:
    if isinstance(figures[0], dict):
        return {key: _mean([each[key] for each in figures]) for key in figures[0]}
    mean = sum(figures) / len(figures)
    return round(mean) if isinstance(figures[0], int) else round(mean, 4)


def summarise(
    runs: Sequence[Sequence[Score]], peers: Mapping[str, Mapping[str, float]]
) -> list[dict[str, Any]]:
    """Figures by slice: the mean over runs, which are the same rows under different fold seeds."""
    summary = []
    for name, label in SLICES.items():
        each = [[score for score in run if score.slice == name] for run in runs]
        if all(each):
            figures = [_figures(scores, peers) for scores in each]
            by_seed = [round(figure["error"], 4) for figure in figures]
            summary.append({"id": name, "label": label, **_mean(figures), "error_by_seed": by_seed})
    return summary


def write_scores(scores: Sequence[Score], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([Score._fields, *scores])
