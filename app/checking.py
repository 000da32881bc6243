"""A benchmark file's runs, checked: what `tokcast check`, `/check/file` and Python share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokcast.models.check import CheckResult, check_many, unverifiable
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import OwnRun, Request
from tokcast.training.readers import MAX_FILE_BYTES, Notice, Reading, read_measurements

_CHUNK = 100  # bounds the alternative predictions that are held at once


@dataclass
class CheckedRun(CheckResult):
    """`measurement` is the run as read: posting it to `/check`, with any `own_runs`, gives the rest.

    `line` is the run's first line in the file, or its row in a sheet.
    """

    measurement: dict[str, Any]
    line: int | None = None


@dataclass
class CheckedFile:
    """One result for each run. `notices` has the rows that gave none, and the reader's guesses."""

    format: str
    results: list[CheckedRun]
    notices: list[Notice]


def read_path(path: str | os.PathLike[str], fill: dict[str, Any]) -> Reading:
    with Path(path).open("rb") as file:
        return read_measurements(file.read(MAX_FILE_BYTES + 1), fill)  # enough to refuse a larger file


def fill_of(fields: Request) -> dict[str, Any]:
    """What may fill a file's gaps. Own runs are a baseline to check against, and no part of a run."""
    return fields.replace(own_runs=None).stated()


def check_reading(
    predictor: Predictor, reading: Reading, own_runs: tuple[OwnRun, ...] | None = None
) -> CheckedFile:
    """A run whose fields contradict each other is `unverifiable`, so that it keeps its place."""
    results = []
    lines = iter(reading.lines)  # a reading that a program built may have none
    for start in range(0, len(reading.measurements), _CHUNK):
        requests = [record.check_request() for record in reading.measurements[start : start + _CHUNK]]
        asked = [request.replace(own_runs=own_runs) for request in requests] if own_runs else requests
        for request, answer in zip(requests, check_many(predictor, asked), strict=True):
            result = unverifiable(request, answer.problems) if isinstance(answer, InputError) else answer
            results.append(CheckedRun(**vars(result), measurement=request.stated(), line=next(lines, None)))
    return CheckedFile(reading.format, results, reading.notices)
