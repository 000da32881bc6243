"""A model's quality in a table and on an axis."""

from tokcast.app.publish.charts import Axis
from tokcast.app.publish.report import Cell, Datum
from tokcast.app.publish.words import plain
from tokcast.models.guide.shapes import Quality, Use

PURPOSES = {"chat": "chat", "code": "code", "reasoning": "reasoning", "vision": "images"}

_BASES = {"independent": "independent", "vendor": "vendor's", "estimate": "estimate"}
_LEGEND = "Score: public benchmarks at this quant, where the best open model has 100."


def score(number: float) -> str:
    return f"{number:.0f}"


def score_axis(use: Use) -> Axis:
    return Axis(f"Score for {PURPOSES[use]}, where the best open model has 100", score, plain)


def basis(quality: Quality | None, is_new: bool = False) -> str:
    return _BASES[quality.basis] if quality else "new, unscored" if is_new else "unscored"


def scored(quality: Quality | None, is_new: bool = False) -> str:
    """`score 95`, `score 80 (estimate)` or `unscored`."""
    if not quality:
        return basis(None, is_new)
    return f"score {score(quality.score)}" + f" ({basis(quality)})" * (quality.basis != "independent")


def quality_cell(quality: Quality | None, is_blank: bool = False) -> Cell:
    """`is_blank` is for a row with no model."""
    data: dict[str, Datum] = {
        "quality_score": round(quality.score, 1) if quality else None,
        "quality_basis": quality.basis if quality else None if is_blank else "unscored",
        "quality_source": quality.source if quality else None,
        "quality_date": quality.date if quality else None,
    }
    if not quality:
        return Cell("Score", "" if is_blank else "unscored", data)
    mark = {"vendor": "v", "estimate": "e"}.get(quality.basis, "")
    legend = {"v": "(v): only its vendor's figures.", "e": "(e): an estimate."}.get(mark, "")
    text = f"({mark}) " * bool(mark) + score(quality.score)
    return Cell("Score", text, data, legend=f"{_LEGEND}\n{legend}")
