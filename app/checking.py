"""A benchmark file's runs, checked: what `tokcast check`, `/check/file` and Python share."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokcast.models.check import CheckRequest, CheckResult, check_many, unverifiable
from tokcast.models.errors import InputError
from tokcast.models.field_values import DESCRIPTIONS, shared_fields
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeats_allowed, shortened
from tokcast.models.request import OwnRun, Request
from tokcast.training.readers import MAX_FILE_BYTES, Notice, Reading, read_measurements

_CHUNK = 50  # bounds the alternative predictions that are held at once


@dataclass
class CheckedRun(CheckResult):
    """`measurement` is the run as read: posting it to `/check`, with any `own_runs`, gives the rest.

    A long config has only the keys that are read, and a notice says if even those are left out. `line` is
    the run's first line in the file, or its row in a sheet.
    """

    measurement: dict[str, Any]
    line: int | None = None
    sheet: str | None = None  # in a workbook of several


@dataclass
class CheckedFile:
    """One result for each run. `notices` has the rows that gave none, and the reader's guesses."""

    format: str
    results: list[CheckedRun]
    notices: list[Notice]


def read_path(path: str | os.PathLike[str], fill: dict[str, Any], names: Names | None = None) -> Reading:
    with Path(path).open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)  # enough to refuse a larger file
    return read_measurements(data, fill, names=names)


def fill_of(fields: Request) -> dict[str, Any]:
    """What may fill a file's gaps. Own runs are a baseline to check against, and no part of a run."""
    return shared_fields(fields.replace(own_runs=None))


def check_in_chunks(predictor: Predictor, requests: Sequence[CheckRequest]) -> list[CheckResult | InputError]:
    chunks = (requests[start : start + _CHUNK] for start in range(0, len(requests), _CHUNK))
    return [answer for chunk in chunks for answer in check_many(predictor, chunk)]


def _unrepeatable(requests: Sequence[CheckRequest]) -> dict[int, str]:
    """The fields of the descriptions, by their `id`, that too many runs share for each result to hold."""
    uses: Counter[int] = Counter()
    found = {}
    for request in requests:
        for field in DESCRIPTIONS:
            if (given := getattr(request, field)) is not None:
                uses[id(given)] += 1
                found[id(given)] = field, request
    return {
        key: field
        for key, (field, request) in found.items()
        if repeats_allowed(shortened(request), uses[key]) < uses[key]
    }


def _as_read(request: CheckRequest, left_out: dict[int, str]) -> dict[str, Any]:
    dropped = [field for field in DESCRIPTIONS if id(getattr(request, field)) in left_out]
    return shortened(request.replace(**dict.fromkeys(dropped))).stated()


def check_reading(
    predictor: Predictor, reading: Reading, own_runs: tuple[OwnRun, ...] | None = None
) -> CheckedFile:
    """A run whose fields contradict each other is `unverifiable`, so that it keeps its place."""
    lines, sheets = iter(reading.lines), iter(reading.sheets)  # a program's own reading may have neither
    requests = [record.check_request() for record in reading.measurements]
    results, left_out = [], _unrepeatable(requests)
    asked = [request.replace(own_runs=own_runs) for request in requests] if own_runs else requests
    for request, answer in zip(requests, check_in_chunks(predictor, asked), strict=True):
        result = unverifiable(request, answer.problems) if isinstance(answer, InputError) else answer
        measurement, line, sheet = _as_read(request, left_out), next(lines, None), next(sheets, None)
        results.append(CheckedRun(**vars(result), measurement=measurement, line=line, sheet=sheet))
    notices = [
        Notice(None, "assumed", f"`{field}` is used, but is too long to repeat in each run's `measurement`.")
        for field in dict.fromkeys(left_out.values())
    ]
    return CheckedFile(reading.format, results, [*notices, *reading.notices])
