"""What an answer has to show, before any format is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tokcast.app.publish.charts import Chart
from tokcast.models.answer import Prediction

Datum = str | float | bool | None


@dataclass(frozen=True)
class Cell:
    """A reader sees `text` under `heading`, and CSV gets `data`. Without a heading it is for CSV alone."""

    heading: str = ""
    text: str = ""
    data: Mapping[str, Datum] = field(default_factory=dict)  # by CSV header, which holds the unit
    unit: str = ""
    is_figure: bool = True
    spare: int = 0  # a narrow terminal drops the column with the highest first, and never one with 0
    legend: str = ""  # explains the column, or a mark in this cell; each line is given once
    link: str | None = None
    brief: str | None = None  # in place of `text` at a terminal
    brief_legend: str = ""  # what `brief` stands for


@dataclass(frozen=True)
class Row:
    """Every row of a table has the same cells, in the same order."""

    name: str
    cells: Sequence[Cell]
    cautions: Sequence[str] = ()
    is_pick: bool = False
    why: str = ""  # for the few rows that an article would speak of
    prediction: Prediction | None = None  # whose nearest measurements are credited


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]

    def columns(self) -> list[int]:
        """The places of the cells that a reader sees. An empty column is left out."""
        cells = self.rows[0].cells if self.rows else ()
        return [
            place
            for place, cell in enumerate(cells)
            if cell.heading and any(row.cells[place].text not in ("", "-") for row in self.rows)
        ]

    def legend(self, columns: Sequence[int], is_brief: bool = False) -> list[str]:
        cells = (row.cells[place] for place in columns for row in self.rows)
        told = dict.fromkeys(f"{cell.legend}\n{cell.brief_legend * is_brief}" for cell in cells)
        return list(dict.fromkeys(line for text in told for line in text.splitlines() if line))

    def cautions(self, said: Sequence[str] = ()) -> list[tuple[list[str], str]]:
        """Each caution once, with the names of the rows that it is about."""
        about: dict[str, dict[str, None]] = {}
        for row in self.rows:
            for line in row.cautions:
                about.setdefault(line, {})[row.name] = None
        known = set(said)
        return [(list(names), line) for line, names in about.items() if line not in known]


@dataclass(frozen=True)
class Report:
    """The first table and the first chart are the ones to show where none is named."""

    title: str  # the question
    taken: Sequence[str]  # how its names were understood; blank ones are skipped
    headline: str  # the answer
    tables: Mapping[str, Table]
    charts: Mapping[str, Chart]
    warnings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    credits: Sequence[str] = ()  # of prices and scores; those of the speeds come from the rows
