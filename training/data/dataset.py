"""Measurements as the fit sees them: resolved by the serving code, with an observation per timed figure."""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.catalogue import Catalogue
from tokcast.models.errors import InputError
from tokcast.models.memory.placement import place
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.observed import observed
from tokcast.models.resolve.resolver import Resolver
from tokcast.models.speed.cases import Case, build_case
from tokcast.models.speed.ceiling import least_prefill_s, least_token_s, most_accepted_length
from tokcast.models.speed.correction import REGIMES, feature_row
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.timed import DECODE as DECODE
from tokcast.models.speed.timed import PREFILL as PREFILL
from tokcast.models.speed.timed import WHOLE_RUN as WHOLE_RUN
from tokcast.models.speed.timed import log_seconds as log_seconds
from tokcast.models.speed.timed import timed_seconds
from tokcast.training.data.record import Measurement

Array = NDArray[np.float64]

SUBMITTED = "submissions"  # the `source` of accepted submissions, whose `origin` names the key that sent them


class Row(NamedTuple):
    """A measurement with its case, or the rule that keeps it out of the fit and the scores."""

    measurement: Measurement
    case: Case | None
    excluded: str | None
    seconds: dict[int, float]  # by kind of observation

    @property
    def contributor(self) -> str:
        return self.measurement.contributor or "unnamed"

    @property
    def machine(self) -> str:
        return f"{self.contributor} {self.measurement.machine} {self.measurement.setup.device}"


def _case(measurement: Measurement, resolver: Resolver, newest: datetime.date) -> Case:
    """An offload that only an engine's usual margin calls for gives way to the memory that the run took."""
    request = observed(measurement.setup)
    setup = resolver.resolve(request)
    placement, peak_gib = place(setup), measurement.measured.peak_vram_gib
    is_stated = request.gpu_layers is not None or request.cpu_moe_layers is not None
    if peak_gib and placement.fit.verdict == "offload" and not is_stated:
        forced = resolver.resolve(request.replace(gpu_layers=-1))
        whole = place(forced)
        if whole.fit.verdict in ("fits", "tight") and peak_gib >= whole.fit.weights_gib:
            setup, placement = forced, whole
    return build_case(setup, placement, newest)


def _row(measurement: Measurement, resolver: Resolver, newest: datetime.date) -> Row:
    """None of these rules looks at a prediction."""
    try:
        case = _case(measurement, resolver, newest)
    except InputError:
        return Row(measurement, None, "unresolved", {})
    has_prompt = bool(measurement.setup.prompt_tokens) and "cached_prompt" not in measurement.flags
    seconds, q = timed_seconds(measurement.measured, case, has_prompt), case.quantities
    if PREFILL in seconds and seconds[PREFILL] < least_prefill_s(q, q.prompt_tokens):
        return Row(measurement, case, "past the ceiling", seconds)
    least_s = least_token_s(q) / most_accepted_length(case.setup.draft)
    rules = {
        "suspect": "suspect" in measurement.flags,
        "saturated": "saturated" in measurement.flags,
        "past the ceiling": seconds.get(DECODE, np.inf) < least_s and case.holds_weights,
        "no speed": not seconds,
        "speculative": case.setup.speculative,  # it is fitted apart, so that it cannot move plain decode
    }
    return Row(measurement, case, next((rule for rule, applies in rules.items() if applies), None), seconds)


def newest_software(measurements: Sequence[Measurement]) -> datetime.date:
    """The date that stands for current software. Submissions cannot move it, having dates of their own."""
    shipped = [
        m for m in measurements if m.source != SUBMITTED and not is_speculative(m.setup)
    ] or measurements
    dates = sorted(m.setup.as_of for m in shipped if m.setup.as_of)
    return dates[len(dates) * 97 // 100] if dates else datetime.date.today()


def resolve_rows(
    measurements: Sequence[Measurement], catalogue: Catalogue, newest: datetime.date | None = None
) -> tuple[list[Row], datetime.date]:
    """`newest` is for runs that join a fit which already has its date."""
    resolver = Resolver(catalogue)
    newest = newest or newest_software(measurements)
    return [_row(measurement, resolver, newest) for measurement in measurements], newest


def trainable(row: Row) -> bool:
    """A run that we would not place as it really ran teaches nothing about speed. It is still scored."""
    if row.excluded or row.case is None or not row.case.holds_weights:
        return False
    stated = row.measurement.setup
    return not row.case.traits.offload or bool(stated.gpu_layers or stated.cpu_moe_layers)


class CaseTable(NamedTuple):
    """Cases as arrays, a row each."""

    quantities: Array
    scales: Array
    features: Array
    regimes: NDArray[np.intp]


def tabulate(cases: Sequence[Case]) -> CaseTable:
    return CaseTable(
        np.array([case.quantities for case in cases], dtype=np.float64),
        np.array([case.scales for case in cases], dtype=np.float64),
        np.array([feature_row(c.setup, c.traits, c.scales, c.quantities) for c in cases], dtype=np.float64),
        np.array([REGIMES.index(case.regime) for case in cases]),
    )


@dataclass
class Observations:
    """Arrays with an element for each timed figure of some rows."""

    rows: list[Row]
    cases: list[Case]
    kinds: NDArray[np.intp]
    log_seconds: Array
    table: CaseTable

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Observations":
        found = [
            (row, row.case.prefill_case if kind == PREFILL else row.case, kind, seconds)
            for row in rows
            if row.case
            for kind, seconds in row.seconds.items()
        ]
        if not found:
            raise InputError("measurements", "None of the measurements has a speed that can be trained on.")
        each_row, cases, kinds, seconds = zip(*found, strict=True)
        return cls(list(each_row), list(cases), np.array(kinds), np.log(seconds), tabulate(cases))

    def where(self, keep: NDArray[np.bool_]) -> "Observations":
        indexes = np.flatnonzero(keep)
        return Observations(
            [self.rows[index] for index in indexes],
            [self.cases[index] for index in indexes],
            self.kinds[keep],
            self.log_seconds[keep],
            CaseTable._make(column[keep] for column in self.table),
        )

    def group_sizes(self, labels: Sequence[object]) -> Array:
        """For each observation, how many of its phase share its label."""
        keys = list(zip(labels, (self.kinds == PREFILL).tolist(), strict=True))
        counts = Counter(keys)
        return np.array([counts[key] for key in keys], dtype=np.float64)

    def predicted_log_seconds(self, factors: Array) -> Array:
        result = np.empty(len(self.kinds))
        for kind in (DECODE, PREFILL, WHOLE_RUN):
            chosen = self.kinds == kind
            q = Quantities(*self.table.quantities[chosen].T.copy())
            result[chosen] = log_seconds(kind, q, Factors(*factors[chosen].T.copy()))
        return result
