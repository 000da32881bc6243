"""When each model came out."""

import csv
import datetime
from functools import cache

from tokcast.models.catalogue import DATA_DIR


def year_before(date: datetime.date) -> str:
    """As a month, such as 2025-08."""
    return f"{date - datetime.timedelta(days=365):%Y-%m}"


@cache
def released_after(month: str) -> frozenset[str]:
    """Catalogue ids. A model with no known month is not among them."""
    with (DATA_DIR / "model_releases.csv").open(encoding="utf-8", newline="") as file:
        return frozenset(row["model"] for row in csv.DictReader(file) if row["released"] > month)
