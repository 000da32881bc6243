"""The answer of /tune."""

from collections.abc import Sequence

from tokcast.models.answer import Caveat, Duration
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.guide.terms import warnings_among
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable
from tokcast.models.request import Request
from tokcast.models.speed.bounds import five_digits
from tokcast.models.tune import offers, wording
from tokcast.models.tune.options import settings_of
from tokcast.models.tune.precision import Limits
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.search import Search, fastest
from tokcast.models.tune.shapes import Goal, Step, Tuned, Tuning
from tokcast.models.tune.start import start_decode_tps
from tokcast.models.tune.trials import Trial

_SLOWER_SHARE = 0.8  # of the fastest card's bandwidth


def _turn_ms(forecast: Forecast) -> Duration | None:
    """The ends of the interval take both phases at their own, as a slow machine is slow at both."""
    if (decode := forecast.decode_tps) is None:
        return None
    prompt, tokens = forecast.speeds.ttft_ms or Duration(0, 0, 0), max(forecast.resolved.output_tokens, 1)
    parts = ((prompt.value, decode.value), (prompt.low, decode.high), (prompt.high, decode.low))
    return Duration(*(five_digits(prompt_ms + 1e3 * tokens / tps) for prompt_ms, tps in parts))


def _tuned(predictor: Predictor, request: Request) -> Tuned:
    """Forecast alone, as /predict does it: a batch's arithmetic can differ in the last digit."""
    forecast = predictor.forecast(request)
    start = start_decode_tps(predictor, request, forecast)
    return Tuned(request.stated(), forecast.explain(), _turn_ms(forecast), start)


def _summary(search: Search, goal: Goal, further: Sequence[offers.Move]) -> str:
    base, best = search.base, search.best
    count, what = len(best.options), wording.MEASURE_TITLES[goal]
    changes = "one change" if count == 1 else f"{count} changes"
    if reason := base.forecast.fit.reason:
        return reason
    if not best.runs:
        return f"No open setting makes it fit{', but a further step does' * bool(further)}."
    if best is base and any(move.search is not search for move in further):
        usual = f"a prompt of {base.setup.work.prompt_tokens:,} tokens"
        return f"No open setting clearly speeds up {what} for {usual}, but one does for a long prompt."
    if best is base:
        return f"No open setting clearly speeds up {what}."
    if not base.runs:
        return f"It fits with {changes}, and {wording.effect(base, best, goal)}."
    gain = wording.times(best.gain(base, goal))
    return f"{what.capitalize()} is {gain} with {changes}: {wording.effect(base, best, goal)}."


def _slower_cards(best: Trial) -> list[str]:
    """`split=none` keeps only the first card, and no setting leaves out any other."""
    rig = best.setup.rig
    if not (rig.mixed and best.is_whole):
        return []
    lead = max(rig.devices, key=lambda device: device.bandwidth_gbs or 0)
    sizes_gb = [gb for device, gb in zip(rig.devices, rig.memory_gb, strict=True) if device == lead]
    has_slower = any(_SLOWER_SHARE * (lead.bandwidth_gbs or 0) > (d.bandwidth_gbs or 0) for d in rig.devices)
    if not has_slower or best.forecast.fit.required_gib > sum(sizes_gb):
        return []
    cards = f"{len(sizes_gb)}x {lead.name}" if len(sizes_gb) > 1 else lead.name
    advice = "To see what that gains, leave the others out of `device`."
    return [Caveat(f"The slower cards hold it back, and it may fit on the {cards} alone. {advice}")]


def _assumptions(search: Search, goal: Goal) -> list[str]:
    setup, notes = search.base.setup, list[str]()
    work, engine = setup.work, setup.engine
    if not search.best.runs:
        placement = search.base.forecast.case.placement
        notes += [note for note in placement.assumptions if note != placement.fit.reason]
    elif goal == "turn":
        turn = f"reading {work.prompt_tokens:,} tokens and writing {work.output_tokens:,}"
        notes.append(f"A reply is timed as {turn}. Give `prompt_tokens` and `output_tokens` if yours differ.")
    if search.best.runs and search.base.forecast.fit.verdict == "overflow":
        notes.append(
            Caveat("As asked it overflows the memory, so it would not reach the speeds shown for that.")
        )
    if not any(settings_of(setup)):
        on = " on MLX" * (engine.family == "mlx" and engine.name != "mlx")
        notes.append(Caveat(f"No settings of {engine.title}{on} are on record, so none was tried."))
    return notes + _slower_cards(search.best)


def _steps(moves: Sequence[offers.Move], origin: Trial) -> list[Step]:
    return [wording.step(move, origin) for move in moves]


def tune(predictor: Predictor, ask: TuneRequest) -> Tuning:
    """Raises `InputError`."""
    request, goal = repeatable(ask.request()), ask.goal
    (search,) = fastest(predictor, [request], goal, Limits(ask.lowest_quant, ask.lowest_kv_type))
    if isinstance(search, InputError):
        raise search
    base, best = search.base, search.best
    if goal == "prefill" and not base.setup.work.prompt_tokens:
        raise InputError("goal", "There is no prefill speed without a prompt.")
    further, baseline = offers.further(search, goal), _tuned(predictor, request)
    notes = _assumptions(search, goal)
    return Tuning(
        goal=goal,
        summary=_summary(search, goal, further),
        gain=round(best.gain(base, goal), 3) if base.runs else None,
        baseline=baseline,
        best=baseline if best is base else _tuned(predictor, best.request),
        steps=[wording.step(move) for move in offers.way_to_best(search, goal)],
        further=_steps(further, best),
        hints=_steps(offers.hints(search), base),
        left_out=list(map(wording.why_left_out, offers.left_out(search, goal, further))),
        assumptions=list(map(str, notes)),
        warnings=warnings_among(notes),
    )
