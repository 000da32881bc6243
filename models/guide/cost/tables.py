"""The shipped tables of parts, power readings and rentals."""

import csv
from functools import cache

from tokcast.models.catalogue import DATA_DIR


@cache
def table(name: str) -> tuple[dict[str, str], ...]:
    with (DATA_DIR / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return tuple(csv.DictReader(file))
