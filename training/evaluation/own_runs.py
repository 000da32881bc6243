"""Scores held-out rows again, each given a few runs that its machine made on other models."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tokcast.models.predictor import Predictor
from tokcast.models.request import OwnRun
from tokcast.models.resolve.observed import observed
from tokcast.training.data.dataset import Row
from tokcast.training.evaluation.scoring import Score, score_of
from tokcast.training.evaluation.slices import slices_of

OWN_RUNS = 3
_MOST_ROWS = 24  # scored for one machine in one slice
_SUBSETS = ("recent_decode", "recent_prefill")


def _model(row: Row) -> str:
    assert row.case
    return row.case.traits.model


def _own_run(row: Row) -> OwnRun:
    return OwnRun.parse(row.measurement.as_own_run())


def _with_own_runs(rows: list[Row], dice: random.Random) -> Iterator[Row]:
    """One machine's rows in one slice. Nothing here looks at a speed."""
    asked = dice.sample(rows, min(len(rows), _MOST_ROWS))
    for model in sorted(set(map(_model, asked))):
        if others := [row for row in rows if _model(row) != model]:
            runs = tuple(map(_own_run, dice.sample(others, min(len(others), OWN_RUNS))))
            for row in (row for row in asked if _model(row) == model):
                setup = row.measurement.setup.replace(own_runs=runs)
                yield row._replace(measurement=row.measurement.replace(setup=setup))


def score_with_own_runs(predictor: Predictor, rows: Sequence[Row], seed: int = 0) -> list[Score]:
    """A machine that ran only one model shape in a slice has no score there."""
    machines: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        for name in slices_of(row).keys() - _SUBSETS:
            machines[name, row.machine].append(row)
    asked: dict[str, list[Row]] = defaultdict(list)
    for (name, machine), own in sorted(machines.items(), key=lambda item: item[0]):
        asked[name] += _with_own_runs(own, random.Random(f"{seed} {name} {machine}"))
    return [score for name in asked for score in _scores(predictor, name, asked[name])]


def _scores(predictor: Predictor, name: str, rows: list[Row]) -> list[Score]:
    answers = predictor.forecast_many([observed(row.measurement.setup) for row in rows])
    return [score_of(row, name, answer) for row, answer in zip(rows, answers, strict=True)]
