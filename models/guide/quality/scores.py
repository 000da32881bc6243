"""Public benchmark scores as they were published, from `data/quality/`, and whom to credit for them."""

import csv
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tokcast.models.catalogue import DATA_DIR

_FILES = ("scores.csv", "livebench.csv")  # LiveBench's rows are kept apart, because they are share-alike
_EDGE = 0.02  # a share of right answers is kept this far from 0 and 1, where its logit has no bound


@dataclass(frozen=True)
class Benchmark:
    name: str
    is_percent: bool
    bearing: Mapping[str, float]  # on each use, from 0 to 1: a judgement
    credit: str  # who made the independent runs


class Scale(NamedTuple):
    """Scores that compare with each other as they stand: one release, and one kind of reporter."""

    benchmark: str
    release: str
    is_vendors: bool


class Subject(NamedTuple):
    """What was scored. A sibling is another checkpoint with the catalogue entry's shape."""

    model: str
    sibling: str = ""
    thinking_off: bool = False


@dataclass(frozen=True)
class Score:
    subject: Subject
    scale: Scale
    published: float
    month: str
    licence: str
    copied_from: str  # a GitHub project

    @property
    def value(self) -> float:
        """A percentage as its logit, since a point near either end is harder to gain."""
        if not benchmarks()[self.scale.benchmark].is_percent:
            return self.published
        share = min(max(self.published / 100, _EDGE), 1 - _EDGE)
        return math.log(share / (1 - share))


def rows_of(name: str) -> list[dict[str, str]]:
    with (DATA_DIR / "quality" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def benchmarks() -> dict[str, Benchmark]:
    return {
        row["benchmark"]: Benchmark(
            row["name"],
            row["unit"] == "percent",
            {use: float(row[use]) for use in ("chat", "code", "reasoning")},
            row["credit"],
        )
        for row in rows_of("benchmarks.csv")
    }


@cache
def published_scores() -> tuple[Score, ...]:
    rows = [row for name in _FILES for row in rows_of(name)]
    keys = [
        (row["model"], row["sibling"], row["benchmark"], row["release"], row["reported_by"]) for row in rows
    ]
    # A plain row beside a thinking row of the same scale is that model with its thinking off.
    thinking = {key for key, row in zip(keys, rows, strict=True) if row["variant"] == "thinking"}
    return tuple(_score(row, key in thinking) for key, row in zip(keys, rows, strict=True))


def _score(row: dict[str, str], has_thinking_row: bool) -> Score:
    is_off = row["variant"] == "non-thinking" or (has_thinking_row and row["variant"] != "thinking")
    return Score(
        Subject(row["model"], row["sibling"], is_off),
        Scale(row["benchmark"], row["release"], row["reported_by"] == "vendor"),
        float(row["score"]),
        row["date"][:7],
        row["licence"],
        row["source"].split(":")[0].split("@")[0],
    )


@cache
def scores_month() -> str:
    """That of the newest score, such as 2026-11. Models are called new or old as of then, not as of today."""
    return max(score.month for score in published_scores())


@cache
def score_credits() -> tuple[str, ...]:
    """What a page that prints the scores has to print with them."""
    months: dict[tuple[bool, str, str], str] = defaultdict(str)
    for score in published_scores():
        is_vendors = score.scale.is_vendors
        who = score.copied_from if is_vendors else benchmarks()[score.scale.benchmark].credit
        key = (is_vendors, who, score.licence)
        months[key] = max(months[key], score.month)

    def named(of_vendors: bool) -> str:
        entries = sorted(months.items(), key=lambda entry: entry[1], reverse=True)
        return ", ".join(
            f"{who} ({licence}, {month})"
            for (vendors, who, licence), month in entries
            if vendors == of_vendors
        )

    return (
        f"Quality scores: {named(False)}; vendors' figures as collected by {named(True)}. "
        "tokcast links them onto one scale, which is shared under CC-BY-SA-4.0.",
    )
