"""Finds the fastest settings of many requests at once, in three batches of forecasts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import product

from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.tune.options import OpenSettings
from tokcast.models.tune.precision import Limits
from tokcast.models.tune.shapes import Goal, Measure
from tokcast.models.tune.support import Support
from tokcast.models.tune.trials import Option, Options, Trial, fields_of
from tokcast.models.work import checkpoint

Forecaster = Callable[[Sequence[Request]], list[Forecast | InputError]]

NOTHING: Options = frozenset()
NO_LIMITS = Limits()
LEAST_GAIN = 1.05  # two timings of one set-up differ by about this much
# What a trial's speed is marked down by when trials are ranked.
_FOR_EACH_CHANGE, _FOR_BOLDNESS, _FOR_CRAMPED = 0.99, 0.97, 0.9
_OTHER_PHASE: dict[Measure, Measure] = {"decode": "prefill", "prefill": "decode"}


class Search:
    """One request's trials, by their options. `best` is the baseline until the search has run."""

    def __init__(
        self,
        predictor: Predictor,
        request: Request,
        forecast: Forecast,
        limits: Limits = NO_LIMITS,
        forecast_many: Forecaster | None = None,
    ) -> None:
        """Raises `InputError`."""
        self.predictor, self.forecast_many = predictor, forecast_many or predictor.forecast_many
        self.base = self.best = Trial(NOTHING, request, forecast)
        self.trials: dict[Options, Trial | None] = {NOTHING: self.base}  # None: not an answer to the question
        self._reaches: dict[tuple[Options, Options, Measure], float] = {}
        own = [run.forecast for runs in self._own.values() for run in runs]
        self.open = OpenSettings(predictor, self.base, Support(predictor.catalogue, forecast, own), limits)
        self.options = self._options()

    def _options(self) -> list[Option]:
        return self.open.all()

    @cached_property
    def _own(self) -> dict[str, list[Trial]]:
        """The own runs that were used, by the phase that they timed."""
        timed: dict[str, list[Trial]] = {"decode": [], "prefill": []}
        if results := self.base.forecast.own_runs:
            runs = self.base.setup.request.own_runs or ()
            for run, forecast, result in zip(runs, self.forecast_many(runs), results.runs, strict=True):
                if isinstance(forecast, Forecast) and result.used and not result.set_aside:
                    for phase in timed:
                        if getattr(result, f"{phase}_ratio"):
                            timed[phase].append(Trial(NOTHING, run, forecast))
        return timed

    def grid(self) -> list[Options]:
        """Every combination of the options that may be applied."""
        axes: dict[str, list[Option | None]] = defaultdict(lambda: [None])
        for option in self.options:
            if not (option.objection or option.is_offer):
                axes[option.axis].append(option)
        return [frozenset(filter(None, chosen)) for chosen in product(*axes.values())]

    def add(self, options: Options, request: Request, forecast: Forecast | InputError) -> None:
        trial = Trial(options, request, forecast) if isinstance(forecast, Forecast) else None
        self.trials[options] = trial if trial and self._is_same_question(trial) else None

    def _is_same_question(self, trial: Trial) -> bool:
        """A default that follows from a changed field must not swap the engine or enlarge the machine."""
        old, new = self.base.setup, trial.setup
        is_larger = new.rig.memory_gb[0] > old.rig.memory_gb[0]
        if is_larger or new.engine is not old.engine or new.work != old.work:
            return False
        if trial.needs_new_build and new.software_date:
            return False
        before, after = self.base.forecast.own_runs, trial.forecast.own_runs
        if before and after and after.used != before.used:
            return False
        return old.draft is not None or new.draft is None or new.draft.can_start

    def tried(self, wanted: Iterable[Options]) -> list[Trial]:
        """Those of them that run, forecast now if they have not been."""
        wanted = list(dict.fromkeys(wanted))
        try_all(self.forecast_many, [(self, wanted)])
        return [trial for options in wanted if (trial := self.trials[options]) and trial.runs]

    def reach(self, before: Trial, after: Trial, measure: Measure) -> float:
        from tokcast.models.tune.doubt import reach  # numpy, which most hints never need

        if (key := (before.options, after.options, measure)) not in self._reaches:
            checkpoint()
            self._reaches[key] = reach(before, after, measure, self._own)
        return self._reaches[key]

    def is_clear(self, before: Trial, after: Trial, measure: Measure, least: float = LEAST_GAIN) -> bool:
        """Whether the gain is worth having, and the whole of its 80% interval is a gain."""
        if not before.runs:
            return after.runs
        gain = after.gain(before, measure)
        return gain >= least and gain > self.reach(before, after, measure)

    def is_sound(self, before: Trial, after: Trial, measure: Measure) -> bool:
        """Whether an owner would take the trade, however sure its gain is."""
        if not after.runs or after.sequences < before.sequences:
            return False
        for option in after.options - before.options:
            if (option.axis == "split" and not after.is_whole) or (option.only_to == "run" and before.runs):
                return False
            if option.only_to == "hold" and not after.makes_fit(before):
                return False
            if option.axis == "placement" and before.runs and after.is_cramped:
                return False
        if not (before.runs and (other := _OTHER_PHASE.get(measure))):
            return True
        return after.gain(before, "turn") >= 1 or after.gain(before, measure) * after.gain(before, other) >= 1

    def merit(self, trial: Trial, measure: Measure) -> float:
        boldness = sum(option.boldness for option in trial.options)
        marked_down = _FOR_EACH_CHANGE ** len(trial.options) * _FOR_BOLDNESS**boldness
        return trial.speed(measure) * marked_down * (_FOR_CRAMPED if trial.is_cramped else 1)

    def pick(
        self, before: Trial, among: Iterable[Trial | None], measure: Measure, least: float = LEAST_GAIN
    ) -> Trial | None:
        """The fastest that is clearly better than `before`."""
        sound = [trial for trial in among if trial and self.is_sound(before, trial, measure)]
        ranked = sorted(sound, key=lambda trial: -self.merit(trial, measure))
        return next((trial for trial in ranked if self.is_clear(before, trial, measure, least)), None)

    def choose(self, grid: Sequence[Options], goal: Goal) -> Trial:
        """The fastest of the grid in which every change earns its place."""
        base = self.base
        sound = [trial for key in grid if (trial := self.trials[key]) and self.is_sound(base, trial, goal)]
        for trial in sorted(sound, key=lambda trial: -self.merit(trial, goal)):
            rivals = [(option, self.trials[trial.options - {option}]) for option in trial.options]
            running = [(option, rival) for option, rival in rivals if rival and rival.runs]
            # The cheap tests first.
            is_idle = any(o.only_to == "run" or trial.gain(rival, goal) < LEAST_GAIN for o, rival in running)
            if is_idle or trial.needs_new_build:
                continue
            if trial.options and all(self.is_clear(r, trial, goal) for r in (base, *(r for _, r in running))):
                return trial
        return base

    def placements(self, trial: Trial) -> list[Options]:
        return [trial.options | {option} for option in self.open.placements(trial)]


def try_all(forecast_many: Forecaster, wanted: Sequence[tuple[Search, Sequence[Options]]]) -> None:
    """One batch, of whatever each search has not yet tried."""
    new = [(search, options) for search, each in wanted for options in each if options not in search.trials]
    requests = [search.base.request.replace(**fields_of(options)) for search, options in new]
    for (search, options), request, forecast in zip(new, requests, forecast_many(requests), strict=True):
        search.add(options, request, forecast)


def fastest(
    predictor: Predictor, requests: Sequence[Request], goal: Goal = "turn", limits: Limits = NO_LIMITS
) -> list[Search | InputError]:
    """For each request in order, its search, whose `best` has the tuned `request` and its `forecast`.

    A bad request gives its error in its place. Nothing is explained or put into words.
    """
    results: list[Search | InputError] = []
    for request, forecast in zip(requests, predictor.forecast_many(requests), strict=True):
        if isinstance(forecast, InputError):
            results.append(forecast)
            continue
        try:
            results.append(Search(predictor, request, forecast, limits))
        except InputError as error:
            results.append(error.with_traceback(None))
    searches = [result for result in results if isinstance(result, Search)]

    grids = [(search, search.grid()) for search in searches]
    try_all(predictor.forecast_many, grids)
    for search, grid in grids:
        search.best = search.choose(grid, goal)

    placements = [(search, search.placements(search.best)) for search in searches]
    try_all(predictor.forecast_many, placements)
    for search, wanted in placements:
        search.best = search.pick(search.best, map(search.trials.get, wanted), goal) or search.best
    return results
