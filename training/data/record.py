"""The one measurement record that readers, the corpus, the database and training share."""

import datetime
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from tokcast.models.check.verdict import CheckRequest
from tokcast.models.errors import InputError
from tokcast.models.field_values import shared_fields
from tokcast.models.request import Measured, Name, Request, Strict

Flag = Literal["suspect", "saturated", "vm_slice", "noisy", "cached_prompt", "placement_unknown"]
ExternalId = Annotated[Name, Field(coerce_numbers_to_str=True)]


class CheckDetails(Strict):
    """The fields of a `/check` body that a record keeps in its `details`."""

    recomputed: Measured | None = None
    kv_offload: bool | None = None

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> Self:
        """Details are free-form, so a value of another shape is passed over."""
        on_host, recomputed = details.get("no_kv_offload"), None
        if "recomputed" in details:
            with suppress(InputError):
                recomputed = Measured.parse(details["recomputed"])
        return cls(recomputed=recomputed, kv_offload=not on_host if isinstance(on_host, bool) else None)

    def as_details(self) -> dict[str, Any]:
        details = self.stated()
        if "kv_offload" in details:
            details["no_kv_offload"] = not details.pop("kv_offload")
        return details


class Measurement(Strict):
    """A run: its set-up, what it measured, and where it came from.

    Flags: `suspect` cannot be what it says; `saturated` had requests queueing or an open loop; `vm_slice` had
    part of a shared processor; `noisy` has repeats that disagree; `cached_prompt` reused a prefix, so its
    prefill figures are not a cold prompt's; `placement_unknown` does not say whether it was all on the GPU.

    The checker reads the details of `CheckDetails`. The detail `guessed` says what a reader had to guess
    about which figure is which.
    """

    setup: Request
    measured: Measured
    row_id: str | None = None
    source: str | None = Field(None, description="The corpus source or the file format.")
    contributor: str | None = Field(None, description="Who measured it. Scores hold out whole contributors.")
    machine: str | None = Field(None, description="One rig, as far as the source tells.")
    date: datetime.date | None = None
    origin: str | None = Field(None, description="Where in the source the run is.")
    repeats: int | None = Field(None, ge=1)
    flags: tuple[Flag, ...] = ()
    note: str | None = None
    details: dict[str, Any] = Field(
        default_factory=dict, description="Whatever else the source reports: noise, drafts, power, buffers."
    )
    external_id: ExternalId | None = Field(None, description="The sender's own id for the row.")

    @field_validator("setup")
    @classmethod
    def _stands_alone(cls, setup: Request) -> Request:
        if setup.own_runs:
            raise ValueError("a record is one run, so it cannot hold `own_runs`")
        return setup

    def check_request(self) -> CheckRequest:
        """The flat `/check` body."""
        body = {**shared_fields(self.setup), "measured": self.measured.stated()}
        if self.external_id:
            body["external_id"] = self.external_id
        if self.details:
            body |= CheckDetails.of(self.details).stated()
        return CheckRequest.parse(body)

    def as_own_run(self) -> dict[str, Any]:
        """An entry of `own_runs`. It has no flags, so a cached prompt's figures are left out."""
        cached = dict.fromkeys(("prefill_tps", "ttft_ms")) if "cached_prompt" in self.flags else {}
        measured = self.measured.replace(**cached).stated()
        return {**self.setup.stated(), "measured": measured, **CheckDetails.of(self.details).stated()}

    def to_row(self) -> dict[str, str]:
        """The filled cells of a flat CSV row, under `COLUMNS`."""
        values = self.stated()
        values |= values.pop("setup") | values.pop("measured")
        values["flags"] = "|".join(self.flags)
        cells = {name: value if isinstance(value, str) else _cell(value) for name, value in values.items()}
        return {name: cell for name, cell in cells.items() if cell}

    @classmethod
    def from_row(cls, row: Mapping[str, str]) -> Self:
        """The inverse of `to_row`."""
        values: dict[str, Any] = {name: cell for name, cell in row.items() if cell}
        for name in ("details", "hf_config", "gguf_metadata"):
            if name in values:
                try:
                    values[name] = json.loads(values[name])
                except (ValueError, RecursionError):
                    raise InputError(name, "This cell should hold JSON.") from None
        if "flags" in values:
            values["flags"] = values["flags"].split("|")
        setup = {name: values.pop(name) for name in _SETUP_COLUMNS if name in values}
        measured = {name: values.pop(name) for name in _MEASURED_COLUMNS if name in values}
        return cls.parse({**values, "setup": setup, "measured": measured})


def _cell(value: object) -> str:
    if value == {}:
        return ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).removesuffix(".0")


_SETUP_COLUMNS = tuple(name for name in Request.model_fields if name != "own_runs")
_MEASURED_COLUMNS = tuple(Measured.model_fields)
COLUMNS = (
    *("row_id", "source", "contributor", "machine", "date"),
    *_SETUP_COLUMNS,
    *_MEASURED_COLUMNS,
    *("repeats", "flags", "origin", "note", "details", "external_id"),
)
