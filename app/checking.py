"""A benchmark file's runs, checked: what `tokcast check`, `/check/file` and Python share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokcast.models.check import CheckResult, check_many, unverifiable
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.training.readers import MAX_FILE_BYTES, Notice, Reading, read_measurements

_CHUNK = 100  # bounds the alternative predictions that are held at once


@dataclass
class CheckedRun(CheckResult):
    """`measurement` is the run as read: posting it to `/check` gives the rest."""

    measurement: dict[str, Any]


@dataclass
class CheckedFile:
    """One result for each run. `notices` has the rows that gave none, and the reader's guesses."""

    format: str
    results: list[CheckedRun]
    notices: list[Notice]


def read_path(path: str | os.PathLike[str], fill: dict[str, Any]) -> Reading:
    with Path(path).open("rb") as file:
        return read_measurements(file.read(MAX_FILE_BYTES + 1), fill)  # enough to refuse a larger file


def check_reading(predictor: Predictor, reading: Reading) -> CheckedFile:
    """A run whose fields contradict each other is `unverifiable`, so that it keeps its place."""
    results = []
    for start in range(0, len(reading.measurements), _CHUNK):
        requests = [record.check_request() for record in reading.measurements[start : start + _CHUNK]]
        for request, answer in zip(requests, check_many(predictor, requests), strict=True):
            result = unverifiable(request, answer.problems) if isinstance(answer, InputError) else answer
            results.append(CheckedRun(**vars(result), measurement=request.stated()))
    return CheckedFile(reading.format, results, reading.notices)
