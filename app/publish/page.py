"""One table or chart with all that is printed around it."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from tokcast.app.publish.report import Table


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    table: Table
    workload: str  # what all the speeds are for; blank if the rows differ
    warnings: Sequence[str]
    cautions: Sequence[str]  # of single rows, each led by their names
    assumptions: Sequence[str]
    credits: Sequence[str]
    date: datetime.date
    predictor_version: str
