"""A measurement in the making."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request
from tokcast.training.data.record import Flag, Measurement
from tokcast.training.readers.given_names import GivenNames
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.text import clean

NoticeKind = Literal["warm_up", "unreadable", "skipped", "assumed"]

NOISY_VARIATION = 0.1  # deviation over mean; two contributors with one set-up differ by about 6%

_LEAST_SIZES = {"params_b": 0.001, "model_bytes": 10**5}  # a request takes no less; test models are smaller
_SETUP = frozenset(Request.model_fields)
_MEASURED = frozenset(Measured.model_fields)


class LeftOutError(Exception):
    """Raised while reading a row that is sound, but is no measurement."""

    def __init__(self, kind: NoticeKind, message: str) -> None:
        self.kind, self.message = kind, message


class Run:
    """What the file states beats the caller's `fill`, which beats a default."""

    def __init__(self) -> None:
        self.stated: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self.details: dict[str, Any] = {}
        self.flags: list[Flag] = []
        self.assumptions: list[str] = []
        self.decodes_without_prompt = False  # llama-bench's way: generation starts at `depth`
        self.record: Measurement | None = None  # set by tokcast's own formats, which need no interpreting
        self._default_remarks: dict[str, str] = {}

    def set(self, /, **fields: Any) -> None:
        """State request fields, measured figures, `date`, `repeats` and so on. None changes nothing."""
        self.stated |= {name: value for name, value in fields.items() if value is not None}

    def default(self, remark: str | None = None, /, **fields: Any) -> None:
        """Fields to use if neither the file nor the caller gives them. The remark is then reported."""
        self.defaults |= fields
        self._default_remarks |= dict.fromkeys(fields, remark) if remark else {}

    def keep(self, /, **details: Any) -> None:
        self.details |= details

    def flag(self, flag: Flag, applies: object = True) -> None:
        if applies and flag not in self.flags:
            self.flags.append(flag)

    def assume(self, message: str) -> None:
        self.assumptions.append(message)

    def guess(self, message: str) -> None:
        """An assumption on what a figure is. The store holds such a run for review."""
        self.assume(message)
        self.details.setdefault("guessed", message)

    def spread(self, mean: float | None, deviation: float | None) -> None:
        """Keep the standard deviation of a rate's repeats."""
        if mean and deviation:
            self.keep(stddev_tps=deviation)
            self.flag("noisy", deviation > NOISY_VARIATION * mean)

    def batch_rate(self, total_tps: float | None, batch: float) -> None:
        """State a decode rate that counts the tokens of every sequence."""
        self.set(batch=batch, decode_tps=total_tps and total_tps / batch)
        self.set(decode_total_tps=total_tps if batch > 1 else None)

    def drafts(self, drafted: int | None, accepted: int | None, generated: int | None) -> None:
        """Each step yields one token of the model's own, so the steps are the tokens that no draft gave."""
        if drafted:
            self.set(speculative=True)
            self.keep(draft_tokens=drafted, draft_accepted=accepted)
            if accepted is not None and 0 <= accepted <= drafted:
                self.set(acceptance_rate=round(accepted / drafted, 4))
            if generated and accepted is not None and 0 <= accepted < generated:
                self.set(accepted_length=round(generated / (generated - accepted), 3))

    def finish(self, source: str, fill: Mapping[str, Any], names: GivenNames | None = None) -> Measurement:
        names = names or GivenNames()
        if self.record:
            setup = self.record.setup
            stated = {name: value for name, value in setup if value is not None} if fill else {}
            missing = _missing(fill, stated) | self._replace_unknown_names(stated, fill, names)
            record = self.record.replace(setup=setup.replace(**missing)) if missing else self.record
        else:
            record = self._build(source, fill, names)
        if all(value is None for _, value in record.measured):
            raise InputError("", "The row has no speed, time or memory figure.")
        return record

    def _replace_unknown_names(
        self, stated: Mapping[str, Any], fill: Mapping[str, Any], names: GivenNames
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for name, fields, remark in names.replacements(stated, fill, self.details.get("architecture_label")):
            changes |= fields
            self.keep(**{f"stated_{name}": stated[name]})
            self.assume(remark)
        return changes

    def _build(self, source: str, fill: Mapping[str, Any], names: GivenNames) -> Measurement:
        given = (
            _missing(fill, self.stated) | self.stated | self._replace_unknown_names(self.stated, fill, names)
        )
        self.assumptions += [remark for name, remark in self._default_remarks.items() if name not in given]
        # The software is no newer than the run.
        values: dict[str, Any] = {"as_of": given.get("date")} | self.defaults | given
        if self.decodes_without_prompt:
            values.setdefault("decode_depth", values.get("depth", 0))
        for name, least in _LEAST_SIZES.items():
            if values.get(name, least) < least:
                self.keep(**{f"stated_{name}": values.pop(name)})
        setup = Request.parse({name: value for name, value in values.items() if name in _SETUP})
        if context := setup.context:
            depth = setup.depth or 0  # a context without a depth would be taken as full
            start = max(setup.decode_depth or 0, depth + (setup.prompt_tokens or 0))
            setup = setup.replace(depth=depth)
            if context < start + (setup.output_tokens or 0):
                self.keep(stated_context=context)
                self.assume(
                    "A context too small for the run's own tokens is not its allocation, and was set aside."
                )
                setup = setup.replace(context=None)
        figures = {name: value for name, value in values.items() if name in _MEASURED and value}
        rest = {name: value for name, value in values.items() if name not in _SETUP and name not in _MEASURED}
        about = {"source": source, **rest, "flags": self.flags, "details": _storable(self.details)}
        return Measurement.parse({**about, "setup": setup, "measured": Measured.parse(figures)})


def _missing(fill: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The part of `fill` that the file leaves out. A name can state a quant, or a number of devices."""
    missing = {name: value for name, value in fill.items() if name not in stated}
    if "quant" in missing and quant_in(stated.get("model")):
        del missing["quant"]
    if " + " in stated.get("device", ""):
        missing.pop("device_count", None)
    return missing


def _storable(value: Any) -> Any:
    """Without blanks, and without what strict JSON or a database would refuse."""
    if isinstance(value, dict):
        items = ((clean(name), _storable(item)) for name, item in value.items())
        return {name: item for name, item in items if item not in (None, "", [], {})}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, float | int) and not (abs(value) < 2**63 and math.isfinite(value)):
        return None
    return clean(value) if isinstance(value, str) else value
