"""A spreadsheet's columns on speculative decoding, where a sweep's plain run is often a row of zeros."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.resolve.draft import SPECULATION_FIELDS
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.headers import Column
from tokcast.training.readers.reading import Run
from tokcast.training.readers.sheet_meaning import set_aside
from tokcast.training.readers.speculation import drafting, is_off, method_named, number, share, valid
from tokcast.training.readers.tables import Table

SPECULATION_COLUMNS = {"speculative", *SPECULATION_FIELDS}


class SpeculationColumns:
    def __init__(self, table: Table, columns: Mapping[int, Column]) -> None:
        def passes_one(field: str, most: float) -> bool:
            indexes = [index for index, found in columns.items() if found.field == field]
            cells = (row[index] for _, _, row in table.records for index in indexes if index < len(row))
            return any(1 < (number(cell.replace(",", ".")) or 0) <= most for cell in cells)

        self._in_percent = passes_one("acceptance_rate", 100)
        self._switch_counts_tokens = passes_one("speculative", 255)

    def read_cell(self, cell: Fields, name: str, field: str, run: Run) -> None:
        if (text := cell.text(name)) is None:
            return
        fields = self._fields(cell, name, field, text)
        if None not in fields.values():
            # A column that says "off" outweighs the settings beside it.
            run.set(**fields | ({"speculative": False} if run.stated.get("speculative") is False else {}))
        elif field == "speculative":
            cell.flag(name)  # raises: the speed cannot be judged without knowing
        else:
            set_aside(run, name, field, text)

    def _fields(self, cell: Fields, name: str, field: str, text: str) -> dict[str, Any]:
        """A value of None means that the cell is unclear."""
        if field == "acceptance_rate":
            rate = share(text, self._in_percent or "%" in name)
            return {} if is_off(text) and rate is None else {field: rate}
        if field == "accepted_length":
            with suppress(InputError):
                return {field: valid(field, length)} if (length := cell.number(name)) else {}
            return {field: None}
        if is_off(text):  # MTP needs no draft model
            return {} if field == "draft_model" else {"speculative": False}
        if field == "draft_tokens":
            return {field: valid(field, number(text))}
        switch = None
        with suppress(InputError):
            switch = cell.flag(name)
        if switch is False:
            return {} if field == "draft_model" else {"speculative": False}
        if field == "draft_model":
            return {"speculative": True} if switch else drafting(None, text)
        method = method_named(text) or method_named(name)  # a column may be named "MTP"
        if field == "speculative" and self._switch_counts_tokens and text.isdigit():
            stated = {"speculative": True, "draft_tokens": valid("draft_tokens", number(text))}
        else:
            stated = {"speculative": switch or bool(method_named(text)) or None}
        return stated | ({"speculative_method": method} if method else {})

    @staticmethod
    def settle(run: Run) -> None:
        """Nothing accepted and nothing else said is a plain run, and a plain run has no drafter."""
        stated = run.stated
        given = [field for field in SPECULATION_FIELDS if field in stated]
        if given == ["acceptance_rate"] and not (stated["acceptance_rate"] or stated.get("speculative")):
            del stated["acceptance_rate"]
        elif stated.get("speculative") is False:
            run.keep(**{f"stated_{field}": stated.pop(field) for field in given})
        elif given:
            run.set(speculative=True)
