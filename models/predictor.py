"""The one predictor behind every surface: resolve, place, time, bound, explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tokcast.models.answer import Evidence, Prediction
from tokcast.models.artifact import SHIPPED_DIR, Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.explain import command, resolved
from tokcast.models.memory.placement import place
from tokcast.models.request import Request
from tokcast.models.resolve.resolver import Resolver
from tokcast.models.speed.bounds import Speeds, bound
from tokcast.models.speed.cases import Case, build_case
from tokcast.models.speed.timing import time_cases

_NO_EVIDENCE = Evidence("extrapolated", ())
_NO_SPEEDS = Speeds()


class Forecast(NamedTuple):
    """Every figure of an answer, before it is explained."""

    case: Case
    speeds: Speeds


@dataclass(frozen=True, slots=True)
class Estimate:
    """A prediction, with what the checker and the evaluation need beyond it."""

    prediction: Prediction
    case: Case
    e2e_total_tps: float | None = None  # the batch's output tokens over wall time, prefill included
    decode_spread: float = 0.0
    prefill_spread: float = 0.0
    speculative_log_width: float = 0.0


class Predictor:
    """Answers requests from a trained artifact and a catalogue. Safe to share between threads."""

    def __init__(
        self, artifact: Artifact, catalogue: Catalogue | None = None, corrected: bool = True
    ) -> None:
        """`corrected=False` leaves out the trees, and gives the fitted roofline alone."""
        self.artifact, self.corrected = artifact, corrected
        self.catalogue = catalogue or shipped_catalogue()
        self.resolver = Resolver(self.catalogue)
        self.names = self.resolver.names
        self.version = artifact.version

    @classmethod
    def load(cls, folder: Path = SHIPPED_DIR, catalogue: Catalogue | None = None) -> "Predictor":
        return cls(Artifact.load(folder), catalogue)

    def predict(self, request: Request | Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
        """Answer a `Request`, a mapping or keyword fields. Raises `InputError`."""
        if not isinstance(request, Request):
            request = Request.parse({**(request or {}), **fields})
        elif fields:
            request = Request.parse({**request.stated(), **fields})
        (result,) = self.predict_many([request])
        if isinstance(result, InputError):
            raise result
        return result

    def predict_many(self, requests: Sequence[Request]) -> list[Prediction | InputError]:
        """Answers in order. A bad request gives its error in its place."""
        return [f if isinstance(f, InputError) else self.explain(f) for f in self.forecast_many(requests)]

    def forecast_many(self, requests: Sequence[Request]) -> list[Forecast | InputError]:
        """Every stage but the last. A search asks about many set-ups, and explains the few it shows."""
        cases = list(map(self._resolve_and_place, requests))
        running = [case for case in cases if isinstance(case, Case) and case.placement.fit.verdict != "no"]
        timings = iter(time_cases(self.artifact, running, self.corrected))

        def speeds(case: Case) -> Speeds:
            runs = case.placement.fit.verdict != "no"
            return bound(case, next(timings), self.artifact.intervals) if runs else _NO_SPEEDS

        return [case if isinstance(case, InputError) else Forecast(case, speeds(case)) for case in cases]

    def _resolve_and_place(self, request: Request) -> Case | InputError:
        try:
            setup = self.resolver.resolve(request)
            return build_case(setup, place(setup), self.artifact.newest_software)
        except InputError as error:
            return error.with_traceback(None)

    def explain(self, forecast: Forecast) -> Prediction:
        """The figures with their assumptions, the nearest measured runs and a command."""
        case, speeds = forecast
        setup, placement = case.setup, case.placement
        command_line, command_notes = command(setup, placement.fit)
        return Prediction(
            resolved=resolved(setup),
            fit=placement.fit,
            decode_tps=speeds.decode_tps,
            decode_total_tps=speeds.decode_total_tps,
            prefill_tps=speeds.prefill_tps,
            ttft_ms=speeds.ttft_ms,
            cold_ttft_ms=speeds.cold_ttft_ms,
            bottleneck=speeds.bottleneck,
            evidence=self.artifact.runs.nearest(case.run_key()) if speeds.decode_tps else _NO_EVIDENCE,
            assumptions=[*setup.assumptions, *placement.assumptions, *command_notes, *speeds.assumptions],
            command=command_line,
            predictor_version=self.version,
        )

    def estimate_many(self, requests: Sequence[Request]) -> list[Estimate | InputError]:
        return [f if isinstance(f, InputError) else self._estimate(f) for f in self.forecast_many(requests)]

    def _estimate(self, forecast: Forecast) -> Estimate:
        case, speeds = forecast
        spreads = (speeds.decode_spread, speeds.prefill_spread, speeds.speculative_log_width)
        return Estimate(self.explain(forecast), case, speeds.e2e_total_tps, *spreads)

    def quantile_ratio(self, estimate: Estimate, phase: str, level: float) -> float:
        """Measured over predicted speed at one of `intervals.LEVELS`, for "decode" or "prefill"."""
        spread, log_width = estimate.prefill_spread, 0.0
        if phase == "decode":
            spread, log_width = estimate.decode_spread, estimate.speculative_log_width
        return self.artifact.intervals.predict_interval(
            phase, estimate.case.regime, spread, [level], log_width
        )[0]


@cache
def shipped_predictor() -> Predictor:
    return Predictor.load()


def predict(request: Request | Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
    """Answer with the predictor that ships in the package."""
    return shipped_predictor().predict(request, **fields)
