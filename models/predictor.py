"""The one predictor behind every surface: resolve, place, time, bound, explain."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tokcast._released import takes_released_fields
from tokcast.models.answer import Prediction
from tokcast.models.artifact import SHIPPED_DIR, Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast, Predicted, explained, resolved
from tokcast.models.memory.placement import place
from tokcast.models.request import Request
from tokcast.models.resolve.resolver import Resolver
from tokcast.models.speed.bounds import Speeds, bound
from tokcast.models.speed.cases import Case, build_case
from tokcast.models.speed.timing import time_cases

if TYPE_CHECKING:
    from tokcast.models.own_runs import Conditioner

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_NO_SPEEDS = Speeds()


@takes_released_fields
@dataclass(frozen=True)
class Estimate:
    """A prediction, with what the checker and the evaluation need beyond it."""

    forecast: Predicted
    case: Case
    e2e_total_tps: float | None = None  # the batch's output tokens over wall time, prefill included
    decode_spread: float = 0.0
    prefill_spread: float = 0.0
    speculative_log_width: float = 0.0

    @cached_property
    def prediction(self) -> Prediction:
        return explained(self.forecast)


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

    def forecast(self, request: Request) -> Forecast:
        """The figures of `predict`, before they are explained. Raises `InputError`."""
        (result,) = self.forecast_many([request])
        if isinstance(result, InputError):
            raise result
        return result

    def predict_many(self, requests: Sequence[Request]) -> list[Prediction | InputError]:
        """Answers in order. A bad request gives its error in its place."""
        return _each(Forecast.explain, self.forecast_many(requests))

    def forecast_many(self, requests: Sequence[Request]) -> list[Forecast | InputError]:
        """The same, before the answers are explained."""
        if not requests:
            return []
        artifact, newest = self.artifact, self.artifact.newest_software
        uploads_prompts = artifact.format_version > 1
        setups = _each(self.resolver.resolve, requests)
        placed = _each(lambda setup: (setup, place(setup)), setups)
        cases = _each(lambda pair: build_case(*pair, newest, uploads_prompts), placed)
        running = [case for case in cases if isinstance(case, Case) and case.runs]
        timings = time_cases(artifact, running, self.corrected)
        speeds = iter([bound(*pair, artifact.intervals) for pair in zip(running, timings, strict=True)])

        def forecast(case: Case) -> Forecast:
            return Forecast(resolved(case.setup), case, next(speeds) if case.runs else _NO_SPEEDS, artifact)

        forecasts = _each(forecast, cases)
        own = {i: f for i, f in enumerate(forecasts) if requests[i].own_runs and isinstance(f, Forecast)}
        if own:
            for index, result in zip(own, self._conditioner.apply(list(own.values())), strict=True):
                forecasts[index] = result
        return forecasts

    @cached_property
    def _conditioner(self) -> "Conditioner":
        from tokcast.models.own_runs import Conditioner  # only own runs need numpy for a single answer

        return Conditioner(self.artifact, self.names, self.forecast_many, self.corrected)

    def estimate_many(self, requests: Sequence[Request]) -> list[Estimate | InputError]:
        forecasts = self.forecast_many(requests)
        return _each(lambda f: Estimate(f, f.case, f.speeds.e2e_total_tps, *f.speeds.spreads), forecasts)

    def quantile_ratio(self, estimate: Estimate, phase: str, level: float) -> float:
        """Measured over predicted speed at one of `intervals.LEVELS`, for "decode" or "prefill"."""
        return self.quantile_ratios(estimate, phase, [level])[0]

    def quantile_ratios(self, estimate: Estimate, phase: str, levels: Sequence[float]) -> list[float]:
        intervals, case = self.artifact.intervals, estimate.case
        group = (case.prefill_case if phase == "prefill" else case).group
        spread = estimate.prefill_spread if phase == "prefill" else estimate.decode_spread
        log_width = 0.0 if phase == "prefill" else estimate.speculative_log_width
        return intervals.predict_interval(phase, group, spread, levels, log_width)


def _each(stage: Callable[[_In], _Out], items: Iterable[_In | InputError]) -> list[_Out | InputError]:
    """One stage over a batch. An error takes its item's place, and passes through the later stages."""
    results: list[_Out | InputError] = []
    for item in items:
        try:
            results.append(item if isinstance(item, InputError) else stage(item))
        except InputError as error:
            results.append(error.with_traceback(None))
    return results


@cache
def shipped_predictor() -> Predictor:
    return Predictor.load()


def predict(request: Request | Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
    """Answer with the predictor that ships in the package."""
    return shipped_predictor().predict(request, **fields)
