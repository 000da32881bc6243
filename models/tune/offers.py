"""What to say beyond the fastest settings: the way there, hints, further steps, and what was left out."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from tokcast.models.explain import Forecast
from tokcast.models.tune.search import LEAST_GAIN, Search
from tokcast.models.tune.shapes import Goal, Measure
from tokcast.models.tune.trials import Option, Options, Trial, swapped

NOTABLE_GAIN = 1.2
_LONG_PROMPT_TOKENS = 16_384
_LEAST_USUAL_BITS = 4  # below this, a smaller quant is offered only to a model that does not fit whole
_MEASURES: tuple[Measure, ...] = ("turn", "decode", "prefill")


class Move(NamedTuple):
    """From one trial to another."""

    search: Search  # of another workload, for a longer prompt
    before: Trial
    after: Trial
    measure: Measure

    @property
    def added(self) -> Options:
        return self.after.options - self.before.options

    @property
    def lowers_quality(self) -> bool:
        return any(option.lowers_quality for option in self.added)


def way_to_best(search: Search, goal: Goal) -> list[Move]:
    """The largest gain first. Changes that gain only together are one move, and placement is the last."""
    moves, here = list[Move](), search.base
    placed = frozenset(o for o in search.best.options if o.axis == "placement" and not o.only_to)
    while left := [o for o in search.options if o in search.best.options - here.options]:
        for size in range(1, len(left) + 1):
            trials = [search.trials[here.options | set(group)] for group in combinations(left, size)]
            if after := search.pick(here, trials, goal):
                break
        else:  # the rest is sure only along with the earlier moves
            after = search.trials[search.best.options - placed] or search.best
            here = moves.pop().before if moves else here
        moves.append(Move(search, here, after, goal))
        here = after
    return moves + [Move(search, here, search.best, goal)] * bool(placed)


def _usable(search: Search, axes: Sequence[str] = ()) -> list[Option]:
    """Those that cost no quality to speak of."""
    options = (option for option in search.options if not (option.objection or option.lowers_quality))
    return [option for option in options if not axes or option.axis in axes]


def _notable(search: Search, before: Trial, trials: Sequence[Trial]) -> Move | None:
    """The best of them, if it is worth 20% of anything or makes the model fit, and no turn is longer."""
    quick = [trial for trial in trials if not before.runs or trial.gain(before, "turn") >= 1]
    for measure in _MEASURES:
        if after := search.pick(before, quick, measure, NOTABLE_GAIN):
            return Move(search, before, after, measure)
    if after := search.pick(before, [trial for trial in quick if trial.makes_fit(before)], "turn"):
        return Move(search, before, after, "turn")
    roomier = [trial for trial in trials if trial.sequences > before.sequences]
    after = search.pick(before, roomier, "throughput", NOTABLE_GAIN)
    return Move(search, before, after, "throughput") if after else None


def _single_changes(search: Search, before: Trial) -> list[Move]:
    """One for each setting that is still open, the largest first."""
    options, taken = _usable(search), {option.axis for option in before.options}
    axes = dict.fromkeys(option.axis for option in options if option.axis not in taken)
    rivals = [[swapped(before.options, o) for o in options if o.axis == axis] for axis in axes]
    moves = [_notable(search, before, search.tried(each)) for each in (*rivals, search.placements(before))]
    return sorted(filter(None, moves), key=lambda move: -search.merit(move.after, "turn"))


def _for_long_prompts(search: Search, before: Trial) -> Iterator[Move]:
    """The usual prompt is one step long, which hides what a larger step does for a pasted document."""
    request, work = search.base.request, before.setup.work
    tokens = min(work.context - (request.depth or 0) - work.output_tokens, _LONG_PROMPT_TOKENS)
    is_stated = request.prompt_tokens is not None or request.decode_depth is not None or request.ubatch
    if is_stated or not before.runs or tokens < 2 * before.setup.ubatch:
        return
    unplaced = search.trials[swapped(before.options)] or before
    longer = unplaced.request.replace(prompt_tokens=tokens)
    (forecast,) = search.forecast_many([longer])
    if isinstance(forecast, Forecast):
        other = Search(search.predictor, longer, forecast, forecast_many=search.forecast_many)
        trials = other.tried(frozenset([o]) for o in _usable(other, ["ubatch"]) if not o.only_to)
        # What it costs in decode is paid on every turn, so the gain has to be notable after that.
        quick = [
            t for t in trials if t.gain(other.base, "prefill") * t.gain(other.base, "decode") >= NOTABLE_GAIN
        ]
        if other.base.runs and (after := other.pick(other.base, quick, "prefill", NOTABLE_GAIN)):
            yield Move(other, other.base, after, "prefill")


def hints(search: Search) -> list[Move]:
    """Single changes from the baseline. One that makes it fit stands alone, as it alters all the others."""
    base = search.base
    moves = _single_changes(search, base)
    if fitting := [move for move in moves if move.after.makes_fit(base)]:
        return fitting[:1]
    if base.runs:
        return [*moves, *_for_long_prompts(search, base)]
    # It takes several, and they count as one.
    trials = search.tried(each for each in search.grid() if not any(o.lowers_quality for o in each))
    fewest = min((len(trial.options) for trial in trials), default=0)
    return list(filter(None, [_notable(search, base, [t for t in trials if len(t.options) == fewest])]))


def _for_room(search: Search, option: Option, goal: Goal) -> Move | None:
    """From the best settings. It takes the 8-bit cache with it, if only the two together fit."""
    best = search.best
    # What only bought room before is given back, where it can be.
    freed = frozenset(each for each in best.options if not each.only_to)
    starts = [swapped(start, option) for start in (freed, best.options)]
    plain = search.tried(starts)
    fitting = [trial for trial in plain if trial.makes_fit(best)]
    if not (fitting or best.is_whole or option.axis == "cache"):
        helped = (swapped(start, cache) for start in starts for cache in _usable(search, ["cache"]))
        fitting = [trial for trial in search.tried(helped) if trial.makes_fit(best)]
    after = search.pick(best, fitting, goal)
    if after is None and option.axis == "quant":
        after = search.pick(best, plain, goal, NOTABLE_GAIN)
    return Move(search, best, after, goal) if after else None


def _smaller_quants(search: Search, goal: Goal) -> list[Move]:
    """The gentlest that is worth having, the gentlest that fits whole, and the usual four bits."""
    best, quants = search.best, search.predictor.catalogue.quants
    moves: list[Move] = []
    bits_now = best.setup.weights.quant.nominal_bits or 16
    for option in (option for option in search.options if option.axis == "quant" and option.is_offer):
        bits = quants[option.fields["quant"]].nominal_bits or 16
        is_whole = best.is_whole or any(move.after.is_whole for move in moves)
        if is_whole and (bits < _LEAST_USUAL_BITS or bits_now <= _LEAST_USUAL_BITS):
            break
        move = _for_room(search, option, goal)
        if move and (not moves or bits == _LEAST_USUAL_BITS < bits_now or move.after.is_whole > is_whole):
            moves.append(move)
            bits_now = bits
    return moves


def further(search: Search, goal: Goal) -> list[Move]:
    """What else could be done from the best settings, at a cost or to another end."""
    best = search.best
    moves = [*_single_changes(search, best), *_for_long_prompts(search, best)]
    offered = {option for move in moves for option in move.added}
    room = [o for o in search.options if o.is_offer and o.axis in ("limit", "cache") and o not in offered]
    moves += [move for option in room if not best.is_whole and (move := _for_room(search, option, goal))]
    return sorted([*moves, *_smaller_quants(search, goal)], key=lambda move: move.lowers_quality)


def left_out(search: Search, goal: Goal, offered: Sequence[Move]) -> list[Move]:
    """For each setting that is not advised, the value that would seem to help most."""
    best, found = search.best, dict[tuple[str, str], Move]()
    advised = {option.axis for option in best.options.union(*(move.added for move in offered))}
    others = [o for o in search.options if not (o.lowers_quality or o.only_to or o.axis in advised)]
    trials = search.tried(swapped(best.options, option) for option in others) if best.runs else []
    for trial in sorted(trials, key=lambda trial: trial.speed(goal)):
        (option,) = trial.options - best.options
        seems_faster = trial.gain(best, goal) >= LEAST_GAIN and search.is_sound(best, trial, goal)
        if seems_faster and (option.objection or not search.is_clear(best, trial, goal)):
            found[option.axis, option.objection] = Move(search, best, trial, goal)
    return list(found.values())
