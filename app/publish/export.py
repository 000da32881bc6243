"""An answer's table or chart as a dated document with its credits."""

import datetime
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from tokcast import __version__
from tokcast.app.publish.charts import Bars, Chart, Rule
from tokcast.app.publish.markdown import markdown
from tokcast.app.publish.page import Page
from tokcast.app.publish.report import Report, Table
from tokcast.app.publish.steps import EVERY_OPTION, leaves_rows_open
from tokcast.app.publish.svg import svg
from tokcast.app.publish.svg.plot import MOST_POINTS
from tokcast.app.publish.words import clipped, engine_title, for_readers, joined, plain
from tokcast.models.errors import InputError
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.predictor import Predictor
from tokcast.models.request import Name, Request, Strict, bounded, lowered

Format = Literal["json", "markdown", "csv", "svg"]
Part = TypeVar("Part")
Asked = TypeVar("Asked", bound=Request)

MEDIA_TYPES = {"markdown": "text/markdown", "csv": "text/csv", "svg": "image/svg+xml"}
_SUFFIXES = {"markdown": "md", "csv": "csv", "svg": "svg"}
_MOST_SOURCES = 4
_MOST_CREDIT_CHARS = 1000


def _spelled(value: object) -> object:
    return "markdown" if lowered(value) == "md" else lowered(value)


class Export(Strict):
    """How to write an answer out. These are no part of the question."""

    format: Annotated[Format, BeforeValidator(_spelled)] = Field(
        "json",
        description="`markdown` or `csv` for a table, or `svg` for a chart, with its date and credits.",
    )
    table: Annotated[Name | None, BeforeValidator(lowered)] = Field(
        None, description="Which of the answer's tables to export. Default: the main one."
    )
    chart: Annotated[Name | None, BeforeValidator(lowered)] = Field(
        None, description="Which of the answer's charts to export. Default: the main one."
    )
    line_tps: float | None = bounded(1e-3, 1e6, "Draw a line at this speed on an exported chart.")

    @model_validator(mode="after")
    def _suits_the_format(self) -> Self:
        if self.table and self.format not in ("markdown", "csv"):
            raise InputError("table", "This needs `format=markdown` or `format=csv`.")
        for name in ("chart", "line_tps"):
            if getattr(self, name) and self.format != "svg":
                raise InputError(name, "This needs `format=svg`.")
        return self


@dataclass(frozen=True)
class Document:
    text: str
    media_type: str
    file_name: str


def widened(ask: Asked, export: Export) -> Asked:
    """The question to answer for an export. A chart of prices and the steps are of the whole market."""
    if not isinstance(ask, RecommendRequest):
        return ask
    is_article = export.format == "markdown" and not export.table
    if export.table == "steps" or (is_article and leaves_rows_open(ask)):
        return ask.replace(limit=EVERY_OPTION)
    is_market = export.format == "svg" and export.chart in (None, "price")
    return ask.replace(limit=MOST_POINTS - 1) if is_market and "limit" not in ask.model_fields_set else ask


def _chosen(kind: str, name: str | None, parts: Mapping[str, Part]) -> tuple[str, Part]:
    name = name or next(iter(parts))
    if name not in parts:
        raise InputError(kind, f"This answer has no such {kind}. It has {joined([*parts], len(parts))}.")
    return name, parts[name]


def _with_line(chart: Chart, line_tps: float) -> Chart:
    if not (chart.axis if isinstance(chart, Bars) else chart.y).title.endswith("tok/s"):
        raise InputError("line_tps", "This chart has no axis of speed to draw it on.")
    rule = Rule(line_tps, f"{plain(line_tps)} tok/s")
    return replace(chart, rule=rule) if isinstance(chart, Bars) else replace(chart, y_rule=rule)


def _speed_credits(table: Table, predictor: Predictor, date: datetime.date) -> list[str]:
    """The nearest measurements are named, those that the most rows rest on first."""
    from tokcast.training.data.corpus_files import sources

    # These licences ask to be named with the credit.
    licences = {each.credit: each.licence for each in sources().values() if each.licence.startswith("CC")}
    runs = (run for row in table.rows if row.prediction for run in row.prediction.evidence.runs)
    credited = Counter(run.credit for run in runs).most_common()
    names = [f"{name} ({licences[name]})" if name in licences else name for name, _ in credited]
    made = f"Predicted by tokcast {__version__} on {date.isoformat()}, with predictor {predictor.version}"
    lines = [f"{made}, which is fitted to {predictor.artifact.rows:,} public measurements."]
    if names:
        more = f"; and {len(names) - _MOST_SOURCES} more" * (len(names) > _MOST_SOURCES)
        nearest = "; ".join(names[:_MOST_SOURCES]) + more
        lines.append(f"Nearest measurements: {nearest}. tokcast's Accuracy page credits every source.")
    return lines


def _workload(table: Table) -> str:
    setups = [row.prediction.resolved for row in table.rows if row.prediction]
    if len({(each.prompt_tokens, each.output_tokens, each.depth) for each in setups}) != 1:
        return ""
    work = setups[0]
    engine = f", with {engine_title(work.engine)}" * (len({each.engine for each in setups}) == 1)
    after = f", after {work.depth:,} already in the context" * bool(work.depth)
    return f"Each request is {work.prompt_tokens:,} tokens in and {work.output_tokens:,} out{after}{engine}."


def _page(
    report: Report, table: Table, fields: Collection[str], made: tuple[Predictor, datetime.date]
) -> Page:
    def told(lines: Collection[str]) -> list[str]:
        return list(dict.fromkeys(for_readers(line, fields) for line in lines))

    warnings = [line for line in report.warnings if line not in report.headline]
    said = [*report.warnings, *(line for row in table.rows for line in row.cautions)]
    return Page(
        title=report.title,
        headline=for_readers(report.headline, fields),
        table=replace(table, rows=[replace(row, cautions=told(row.cautions)) for row in table.rows]),
        workload=_workload(table),
        warnings=told(warnings),
        cautions=told([f"{joined(names)}: {line}" for names, line in table.cautions(report.warnings)]),
        assumptions=told(
            [line for line in (*report.taken, *report.assumptions) if line and line not in said]
        ),
        credits=[
            *_speed_credits(table, *made),
            *(clipped(line, _MOST_CREDIT_CHARS) for line in dict.fromkeys(report.credits)),
        ],
        date=made[1],
        predictor_version=made[0].version,
    )


def exported(
    command: str, report: Report, ask: Request, export: Export, predictor: Predictor, date: datetime.date
) -> Document:
    """Raises `InputError` for a table or a chart that the answer lacks."""
    fields = {*Request.model_fields, *type(ask).model_fields}
    if export.format == "svg":
        name, chart = _chosen("chart", export.chart, report.charts)
        page = _page(report, report.tables[chart.table], fields, (predictor, date))
        page = replace(page, headline=chart.headline or page.headline)
        text = svg(page, _with_line(chart, export.line_tps) if export.line_tps else chart)
    else:
        name, table = _chosen("table", export.table, report.tables)
        page = _page(report, table, fields, (predictor, date))
        if export.format == "csv":
            from tokcast.app.publish.sheet import sheet

            text = sheet(page)
        else:
            text = markdown(page)
    words = dict.fromkeys(["tokcast", command, name, date.isoformat()])
    return Document(text, MEDIA_TYPES[export.format], f"{'-'.join(words)}.{_SUFFIXES[export.format]}")
