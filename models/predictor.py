"""The one predictor behind every surface."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from tokcast.models.answer import Bottleneck, Duration, Evidence, Prediction, Resolved, Speed
from tokcast.models.artifact import SHIPPED_DIR, Artifact
from tokcast.models.catalogue import Catalogue, shipped_catalogue
from tokcast.models.commands import command_line
from tokcast.models.errors import InputError
from tokcast.models.memory.placement import place
from tokcast.models.request import Request
from tokcast.models.resolve.setup import Resolver, Setup
from tokcast.models.speed.cases import Case, build_case
from tokcast.models.speed.intervals import widening
from tokcast.models.speed.roofline import DecodeTerms
from tokcast.models.speed.timing import Timing, time_cases

_MOST_ACCEPTED_TOKENS = 16
# A stated assumption: after drafting and verifying, the speed-up is the accepted length to this power.
_ACCEPTED_LENGTH_EXPONENT = 0.7
_MOST_OF_CEILING = 0.98
_NO_EVIDENCE = Evidence("extrapolated", ())


@dataclass(slots=True)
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
        return [e if isinstance(e, InputError) else e.prediction for e in self.estimate_many(requests)]

    def estimate_many(self, requests: Sequence[Request]) -> list[Estimate | InputError]:
        results: list[Estimate | InputError] = []
        running: list[Estimate] = []
        for request in requests:
            try:
                setup = self.resolver.resolve(request)
                case = build_case(setup, place(setup), self.artifact.newest_software)
            except InputError as error:
                results.append(error.with_traceback(None))
                continue
            estimate = Estimate(self._without_speeds(case), case)
            results.append(estimate)
            if case.placement.fit.verdict != "no":
                running.append(estimate)
        if running:
            timings = time_cases(self.artifact, [estimate.case for estimate in running], self.corrected)
            for estimate, timing in zip(running, timings, strict=True):
                self._add_speeds(estimate, timing)
        return results

    def quantile_ratio(self, estimate: Estimate, phase: str, level: float) -> float:
        """Measured over predicted speed at one of `intervals.LEVELS`, for "decode" or "prefill"."""
        quantile = self.artifact.intervals.quantiles[phase][estimate.case.regime][level]
        if phase == "prefill":
            return math.exp(quantile * estimate.prefill_spread)
        log_ratio = quantile * estimate.decode_spread
        if width := estimate.speculative_log_width:
            usual = self.artifact.intervals.quantiles[phase][estimate.case.regime][
                0.9 if level > 0.5 else 0.1
            ]
            log_ratio = math.copysign(math.hypot(log_ratio, width * quantile / usual), quantile)
        return math.exp(log_ratio)

    def _without_speeds(self, case: Case) -> Prediction:
        setup, fit = case.setup, case.placement.fit
        return Prediction(
            _resolved(setup),
            fit,
            None,
            None,
            None,
            None,
            None,
            None,
            _NO_EVIDENCE,
            setup.assumptions,
            command_line(setup, fit),
            self.version,
        )

    def _speculate(self, estimate: Estimate) -> tuple[float, float]:
        """What speculation multiplies the speed and the ceiling by. It never enters the plain fit."""
        setup, intervals = estimate.case.setup, self.artifact.intervals
        accepted = setup.request.accepted_length
        speedup = accepted**_ACCEPTED_LENGTH_EXPONENT if accepted else intervals.speculative_speedup
        # A batch already uses the compute that speculation lives on.
        speedup **= 1 / (1 + math.log(estimate.case.placement.batch) / 4)
        estimate.speculative_log_width = intervals.speculative_log_width
        setup.assumptions.append(
            f"Speculative decoding is taken as {speedup:.2f} times plain decode, with a wide interval: "
            "the gain depends on the draft and on the text."
        )
        return speedup, accepted or _MOST_ACCEPTED_TOKENS

    def _add_speeds(self, estimate: Estimate, timing: Timing) -> None:
        case, answer = estimate.case, estimate.prediction
        work, batch, ratio = case.setup.work, case.placement.batch, self.quantile_ratio
        wider = widening(case.setup)
        estimate.decode_spread, estimate.prefill_spread = (
            timing.decode_spread * wider,
            timing.prefill_spread * wider,
        )

        speedup, headroom = self._speculate(estimate) if answer.resolved.speculative else (1.0, 1.0)
        low, high = ratio(estimate, "decode", 0.1), ratio(estimate, "decode", 0.9)
        each = answer.decode_tps = _speed(
            speedup / timing.token_s, low, high, headroom / timing.least_token_s
        )
        answer.decode_total_tps = each
        if batch != 1:
            totals = [round(tps * batch, 12) for tps in (each.value, each.low, each.high, each.ceiling)]
            answer.decode_total_tps = Speed(*totals)
        estimate.e2e_total_tps = speedup * batch * max(work.output_tokens, 1) / timing.whole_run_s
        term_s = timing.term_s
        answer.bottleneck = cast(Bottleneck, DecodeTerms._fields[term_s.index(max(term_s))])
        answer.evidence = self.artifact.runs.nearest(case.run_key())

        low, high = ratio(estimate, "prefill", 0.1), ratio(estimate, "prefill", 0.9)
        if tokens := work.prompt_tokens:
            rate = answer.prefill_tps = _speed(
                tokens / timing.prompt_s, low, high, tokens / timing.least_prompt_s
            )
            answer.ttft_ms = _duration(tokens / rate.value, rate.low / rate.value, rate.high / rate.value)
            answer.cold_ttft_ms = answer.ttft_ms
        if work.depth:
            cold_s = max(timing.cold_prompt_s, answer.ttft_ms.value / 1e3 if answer.ttft_ms else 0)
            answer.cold_ttft_ms = _duration(cold_s, low, high)


def _five_digits(number: float) -> float:
    return float(f"{number:.5g}")


def _speed(tps: float, low_ratio: float, high_ratio: float, ceiling_tps: float) -> Speed:
    tps = min(tps, _MOST_OF_CEILING * ceiling_tps)
    return Speed(*map(_five_digits, (tps, tps * low_ratio, min(tps * high_ratio, ceiling_tps), ceiling_tps)))


def _duration(seconds: float, low_ratio: float, high_ratio: float) -> Duration:
    ms = seconds * 1e3
    return Duration(_five_digits(ms), _five_digits(ms / high_ratio), _five_digits(ms / low_ratio))


def _resolved(setup: Setup) -> Resolved:
    shape, weights, rig, work, request = setup.shape, setup.weights, setup.rig, setup.work, setup.request
    uses_host = setup.backend == "cpu" or rig.lead.kind == "discrete"
    speculative = bool(request.accepted_length) if request.speculative is None else request.speculative
    return Resolved(
        shape.id,
        shape.params_b,
        shape.active_params_b,
        weights.quant.name,
        round(weights.file_bytes * 8 / (shape.params_b * 1e9), 3),
        round(weights.file_bytes),
        rig.id,
        rig.name,
        rig.count,
        None if rig.mixed and setup.backend != "cpu" else rig.memory_gb[0],
        round(rig.bandwidth_gbs, 1),
        round(setup.host.bandwidth_gbs, 1) if uses_host else None,
        setup.engine.name,
        setup.backend,
        setup.split,
        work.context,
        work.depth,
        work.prompt_tokens,
        work.output_tokens,
        int(work.batch) if work.batch == int(work.batch) else work.batch,
        setup.kv_type,
        setup.flash_attention,
        setup.ubatch,
        speculative,
    )


@cache
def shipped_predictor() -> Predictor:
    return Predictor.load()


def predict(request: Request | Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
    """Answer with the predictor that ships in the package."""
    return shipped_predictor().predict(request, **fields)
