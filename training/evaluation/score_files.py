"""Every fold's scores as one CSV file, from which the figures can be worked out again without a fit."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.training.evaluation.scoring import Score

REPORT_FILE, FOLDS_FILE = "accuracy.json", "folds.csv"


class FoldKey(NamedTuple):
    scheme: str
    seed: int
    fold: int


FoldScores = dict[FoldKey, list[Score]]


def by_seed(folds: FoldScores, scheme: str) -> dict[int, list[Score]]:
    """One scheme's folds, joined."""
    joined: dict[int, list[Score]] = defaultdict(list)
    for key, scores in folds.items():
        if key.scheme == scheme:
            joined[key.seed] += scores
    return dict(joined)


def write_folds(folds: FoldScores, path: Path) -> None:
    rows = ((*key, *score) for key, scores in folds.items() for score in scores)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([(*FoldKey._fields, *Score._fields), *rows])


def read_folds(path: Path) -> FoldScores:
    folds: FoldScores = defaultdict(list)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                key = FoldKey(row["scheme"], int(row["seed"]), int(row["fold"]))
                folds[key].append(
                    Score._make(kind(row[name]) for name, kind in Score.__annotations__.items())
                )
    except OSError as error:
        raise InputError("scores", f"{path} cannot be read: {error.strerror}.") from None
    except (csv.Error, KeyError, TypeError, ValueError) as error:
        message = f"{path} does not hold the scores that `tokcast evaluate --output` writes ({error!r})."
        raise InputError("scores", message) from None
    return dict(folds)
