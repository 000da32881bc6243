"""The settings that a guide quotes a machine at: tuning's, where they can matter, and a better engine.

A purchase rests on nothing that costs quality, on no speculative decoding, whose gain depends on the text,
and on no placement that takes the engine's own margin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.guide.judgement import evidence_level, reservations
from tokcast.models.guide.shapes import Floors
from tokcast.models.guide.terms import holds_batch, holds_whole, meets_floors, turn_s
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.setup import Setup
from tokcast.models.tune import search as tuning
from tokcast.models.tune.shapes import Measure
from tokcast.models.tune.trials import Axis, Option, Options, Trial
from tokcast.models.tune.wording import title

# About the usual doubt of each gain, which /tune works out for one machine and is too slow for a market.
_LEAST_GAIN, _LEAST_SPLIT_GAIN = 1.1, 1.2
MOST_REFINING_GAIN = 2  # to decode, from a halved cache and a longer step; 1.65 is the most seen
_NOTABLE_CACHE_SHARE = 0.05  # of the memory in use
# Each of these describes one file, or is a setting that another engine would read differently.
_BIND_THE_ENGINE = (
    *("engine", "engine_version", "backend", "quant", "bpw", "model_bytes", "model_path", "gguf_metadata"),
    *("kv_type", "flash_attention", "ubatch", "split", "gpu_layers", "cpu_moe_layers", "threads", "own_runs"),
)

Test = Callable[[Forecast], bool]


class Tuned(NamedTuple):
    request: Request
    forecast: Forecast
    changes: tuple[str, ...] = ()  # in words
    is_squeezed: bool = False  # it took a change to make room
    untuned_tps: float | None = None  # the decode speed without the changes, where it would run as well


def stays_on_devices(forecast: Forecast) -> bool:
    """The whole batch runs, with nothing but experts in a PC's RAM."""
    fit, setup = forecast.fit, forecast.case.setup
    only_experts = fit.gpu_layers > setup.shape.layers and setup.rig.lead.kind == "discrete"
    return holds_batch(forecast) and (fit.verdict != "offload" or only_experts)


def other_engine(setup: Setup) -> dict[str, Any]:
    """The fields that choose the engine that such a machine's owners prefer, if it was left open."""
    request, checkpoint, device = setup.request, setup.checkpoint, setup.rig.lead
    is_mac = setup.backend == "metal" and device.vendor == "Apple" and setup.rig.count == 1
    serves = setup.backend == "cuda" and setup.work.batch > 1 and setup.os == "linux" and not setup.rig.mixed
    if not (is_mac or serves) or setup.engine.name != "llama.cpp" or is_speculative(request):
        return {}
    name = (request.model or "").lower()
    names_a_file = setup.quant_in_name or checkpoint.path or checkpoint.given_file or "gguf" in name
    if names_a_file or ":" in name or any(getattr(request, field) is not None for field in _BIND_THE_ENGINE):
        return {}
    if is_mac:
        return {"engine": "mlx"}
    return {"engine": "vllm"} | ({} if setup.shape.native_quant == "MXFP4" else {"quant": "AWQ-4bit"})


def _axes(forecast: Forecast) -> set[Axis]:
    """The settings that can matter here. For most machines there is none."""
    setup, fit, axes = forecast.case.setup, forecast.fit, set[Axis]()
    if fit.reason:
        return axes
    is_whole, has_large_cache = (
        holds_whole(forecast),
        fit.kv_cache_gib > _NOTABLE_CACHE_SHARE * fit.required_gib,
    )
    if not stays_on_devices(forecast):
        axes |= {"eager"} if setup.engine.uses_graphs else {"limit"} if setup.backend == "metal" else set()
    if has_large_cache and (setup.engine.rules.paged or not is_whole):
        axes.add("cache")
    # A longer step pays where it spares reading every expert again.
    if setup.shape.experts and setup.work.prompt_tokens > setup.ubatch:
        axes.add("ubatch")
    rules = setup.engine.rules
    # A paged engine changes its split to make room. Others do so for speed, which is counted only for cards
    # that are known to work together.
    may_split = setup.rig.count > 1 and rules.other_splits(setup)
    if may_split and (not is_whole if rules.paged else is_whole and not reservations(forecast)):
        axes.add("split")
    if not setup.flash_attention:
        axes.add("flash")
    return axes


def _in_words(option: Option, before: Trial, after: Trial) -> str:
    """A noun, to follow "using"."""
    if option.axis == "limit":
        return f"a GPU memory limit of {option.fields['usable_memory_gb']:g} GB"
    return "no CUDA graphs" if option.axis == "eager" else title(option, before, after).removeprefix("using ")


class _Search(tuning.Search):
    def __init__(self, predictor: Predictor, start: Tuned, axes: set[Axis]) -> None:
        self._axes = axes
        super().__init__(predictor, start.request, start.forecast)
        self.whole_grid = self.grid()

    def _options(self) -> list[Option]:
        """A buyer may raise a Mac's memory limit, but should not count on what a shorter step frees."""
        options = self.open.on(self._axes)
        options = [option for option in options if not (option.axis == "ubatch" and option.only_to)]
        return [replace(option, is_offer=False) if option.axis == "limit" else option for option in options]

    def is_clear(self, before: Trial, after: Trial, measure: Measure, least: float = _LEAST_GAIN) -> bool:
        splits = any(option.axis == "split" for option in after.options - before.options)
        return not before.runs or after.gain(before, measure) >= (_LEAST_SPLIT_GAIN if splits else least)

    def merit(self, trial: Trial, measure: Measure) -> float:
        """One change has only the baseline to beat, which needs no look at the memory."""
        return super().merit(trial, measure) if len(self.options) > 1 else trial.speed(measure)

    def tuned(self, trial: Trial) -> Tuned:
        base = self.base
        changes = tuple(_in_words(option, base, trial) for option in self.options if option in trial.options)
        is_squeezed = bool(changes) and not holds_whole(base.forecast)
        untuned_tps = base.speed("decode") if changes and not is_squeezed else None
        return Tuned(trial.request, trial.forecast, changes, is_squeezed, untuned_tps)

    def in_order(self) -> list[Tuned]:
        """The best, and then the others that start as they are, the fastest first."""
        best = self.choose([options for options in self.whole_grid if options in self.trials], "turn")
        others = [
            trial
            for trial in map(self.trials.get, self.whole_grid)
            if trial and trial is not best and trial.runs and not trial.needs_new_build
            if trial.is_whole or not any(option.only_to or option.axis == "split" for option in trial.options)
        ]
        if len(others) > 1:
            others.sort(key=lambda trial: -self.merit(trial, "turn"))
        return [self.tuned(trial) for trial in (best, *others)]


def _is_better_engine(other: Forecast, usual: Forecast) -> bool:
    """At the cautious end and at the median, or as fast where only it has been measured."""
    if not (other.decode_tps and usual.decode_tps):
        return False
    least = 1.0 if evidence_level(usual) == "extrapolated" else _LEAST_GAIN
    before, after = turn_s(usual), turn_s(other)
    is_quicker = before.high >= least * after.high and before.value >= after.value
    return is_quicker and other.decode_tps.low >= usual.decode_tps.low


class _Ways:
    """Those of running one request on one engine, as far as they have been tried."""

    def __init__(self, predictor: Predictor, start: Tuned) -> None:
        self._predictor, self._start, self._axes = predictor, start, _axes(start.forecast)
        # These make no room that is lacking and save no RAM, so they only refine a way that works.
        self._refinements = {"ubatch", "cache"} if holds_whole(start.forecast) else {"ubatch"}
        self._search: _Search | None = None
        self._in_order: list[Tuned] | None = [start]
        self.is_tuned = not self._axes

    def forecasts(self) -> list[Forecast]:
        trials = self._search.trials.values() if self._search else [self._start]
        return [trial.forecast for trial in trials if trial]

    def to_try(self, refines: bool) -> list[tuple[_Search, list[Options]]]:
        """For `try_all`, which has to follow."""
        if self.is_tuned or not (refines or self._axes - self._refinements):
            return []
        self._search = self._search or _Search(self._predictor, self._start, self._axes)
        self._in_order, self.is_tuned, grid = None, refines, self._search.whole_grid
        if not refines:
            grid = [each for each in grid if not any(option.axis in self._refinements for option in each)]
        return [(self._search, grid)]

    def in_order(self) -> list[Tuned]:
        if self._in_order is None:
            has_choice = self._search and len(self._search.trials) > 1
            self._in_order = self._search.in_order() if self._search and has_choice else [self._start]
        return self._in_order


@dataclass(slots=True)
class Settings:
    """The ways to run one request, on its own engine and on another. `tune` tries them out."""

    usual: _Ways
    other: _Ways | None = None

    @property
    def is_tuned(self) -> bool:
        return self.usual.is_tuned and (not self.other or self.other.is_tuned)

    def choose(self, *tests: Test) -> Tuned:
        """The first way that passes all the tests, or else as many of the leading ones as any does."""
        own, others = self.usual.in_order(), self.other.in_order() if self.other else []
        if len(own) == 1 and not others:
            return own[0]
        for count in range(len(tests), 0, -1):
            usual, other = (
                next((way for way in ways if all(test(way.forecast) for test in tests[:count])), None)
                for ways in (own, others)
            )
            is_known = other and evidence_level(other.forecast) != "extrapolated"
            if other and is_known and (not usual or _is_better_engine(other.forecast, usual.forecast)):
                setup = other.forecast.case.setup
                change = f"{setup.engine.title} with {setup.weights.quant.name} weights"
                return other._replace(changes=(change, *other.changes), untuned_tps=None)
            if usual:
                return usual
        return own[0]


def settings_many(predictor: Predictor, requests: Sequence[Request]) -> list[Settings | InputError]:
    """In order, not yet tuned, from at most two batches. A bad request gives its error in its place."""
    found: list[Settings | InputError] = []
    others: list[tuple[Settings, Request]] = []
    for request, forecast in zip(requests, predictor.forecast_many(requests), strict=True):
        if isinstance(forecast, InputError):
            found.append(forecast)
            continue
        found.append(settings := Settings(_Ways(predictor, Tuned(request, forecast))))
        if fields := other_engine(forecast.case.setup):
            others.append((settings, request.replace(**fields)))
    forecasts = predictor.forecast_many([request for _, request in others])
    for (settings, request), forecast in zip(others, forecasts, strict=True):
        if isinstance(forecast, Forecast) and not forecast.fit.reason:
            settings.other = _Ways(predictor, Tuned(request, forecast))
    return found


def tune(predictor: Predictor, wanted: Sequence[tuple[Settings, Test]]) -> None:
    """In at most two batches. Refinements are tried only once some way passes the test that goes with it."""
    for _ in ("as they start", "after the rough changes"):
        grids = []
        for settings, is_promising in wanted:
            if not settings.is_tuned:
                engines = [ways for ways in (settings.usual, settings.other) if ways]
                refines = any(is_promising(forecast) for ways in engines for forecast in ways.forecasts())
                grids += [grid for ways in engines for grid in ways.to_try(refines)]
        tuning.try_all(predictor.forecast_many, grids)


def tuned_many(
    predictor: Predictor, requests: Sequence[Request], floors: Floors | None = None
) -> list[Tuned | InputError]:
    """Each request at the settings that a guide would quote. Stated fields are kept."""
    tests = [holds_batch, stays_on_devices, lambda forecast: not floors or meets_floors(floors, forecast)]
    found = settings_many(predictor, requests)
    tune(predictor, [(each, lambda _: True) for each in found if isinstance(each, Settings)])
    return [each if isinstance(each, InputError) else each.choose(*tests) for each in found]
