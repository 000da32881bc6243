"""A benchmark file's runs, checked: what `tokcast check`, `/check/file` and Python share."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokcast.models.check import CheckRequest, CheckResult, check_many, unverifiable
from tokcast.models.errors import InputError
from tokcast.models.field_values import DESCRIPTIONS, shared_fields
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed, shortened
from tokcast.models.request import OwnRun, Request
from tokcast.training.readers import MAX_FILE_BYTES, Notice, Reading, read_measurements

_CHUNK = 100  # bounds the alternative predictions that are held at once


@dataclass
class CheckedRun(CheckResult):
    """`measurement` is the run as read: posting it to `/check`, with any `own_runs`, gives the rest.

    A long config has only the keys that are read, and a notice says if even those are left out. `line` is
    the run's first line in the file, or its row in a sheet.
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
    return shared_fields(fields.replace(own_runs=None))


def _unrepeatable(reading: Reading) -> dict[int, str]:
    """The fields of the descriptions, by their `id`, that too many runs share for each result to hold."""
    uses: Counter[int] = Counter()
    found = {}
    for record in reading.measurements:
        for field in DESCRIPTIONS:
            if (given := getattr(record.setup, field)) is not None:
                uses[id(given)] += 1
                found[id(given)] = field, record.setup
    return {
        key: field
        for key, (field, setup) in found.items()
        if repeats_allowed(shortened(setup), uses[key]) < uses[key]
    }


def _as_read(request: CheckRequest, setup: Request, left_out: dict[int, str]) -> dict[str, Any]:
    dropped = [field for field in DESCRIPTIONS if id(getattr(setup, field)) in left_out]
    return shortened(request.replace(**dict.fromkeys(dropped))).stated()


def check_reading(
    predictor: Predictor, reading: Reading, own_runs: tuple[OwnRun, ...] | None = None
) -> CheckedFile:
    """A run whose fields contradict each other is `unverifiable`, so that it keeps its place."""
    results, left_out = [], _unrepeatable(reading)
    lines = iter(reading.lines)  # a reading that a program built may have none
    for start in range(0, len(reading.measurements), _CHUNK):
        records = reading.measurements[start : start + _CHUNK]
        requests = [record.check_request() for record in records]
        asked = [request.replace(own_runs=own_runs) for request in requests] if own_runs else requests
        for record, request, answer in zip(records, requests, check_many(predictor, asked), strict=True):
            result = unverifiable(request, answer.problems) if isinstance(answer, InputError) else answer
            measurement = _as_read(request, record.setup, left_out)
            results.append(CheckedRun(**vars(result), measurement=measurement, line=next(lines, None)))
    notices = [
        Notice(None, "assumed", f"`{field}` is used, but is too long to repeat in each run's `measurement`.")
        for field in dict.fromkeys(left_out.values())
    ]
    return CheckedFile(reading.format, results, [*notices, *reading.notices])
