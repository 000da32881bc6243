"""The plans to choose from: one machine with its other sizes and a lighter quant, or several machines."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_DOWN, Context
from itertools import chain
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.traffic import machines, notes, software
from tokcast.models.guide.traffic.plans import Demand, Plan, grown, may_gain, plans_for
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request

_NEAREST_MISSES = 5
_LEAST_USUAL_SHARE = 0.1  # of saturation; a floor that nobody asked for is lowered if it allows less


class Choices(NamedTuple):
    subject: Plan  # the machine as given, or the winner of a comparison
    options: list[Plan]  # the best is first
    demand: Demand  # as it was planned for
    notes: Sequence[str] = ()

    @property
    def advised(self) -> Plan:
        return self.options[0] if self.options[0].replicas and not self.subject.replicas else self.subject


def _ranked(plans: Sequence[Plan]) -> list[Plan]:
    return sorted(plans, key=lambda plan: plan.rank)


def _two_digits_down(number: float) -> float:
    return float(Context(prec=2, rounding=ROUND_DOWN).create_decimal(number))


def _within_reach(demand: Demand, plans: Sequence[Plan]) -> Demand:
    """If the usual floor would leave them all nearly idle, it is lowered to let one be half loaded."""
    replicas, floor_tps = [plan.replica for plan in plans if plan.replica.runs], demand.min_decode_tps
    if demand.floor_is_stated or not (floor_tps and replicas):
        return demand
    if any(each.safe_rate(None, floor_tps) >= _LEAST_USUAL_SHARE * each.cautious_rate for each in replicas):
        return demand
    half_tps = 0.99 * max(each.at_share(0.5).decode_tps for each in replicas)
    return demand._replace(min_decode_tps=min(_two_digits_down(half_tps), floor_tps))


def _plan(crowd: Crowd, demand: Demand) -> Plan:
    return grown([iter([crowd])], demand)[0][0]


def _replanned(plans: Sequence[Plan], demand: Demand) -> list[Plan]:
    return plans_for([plan.replica for plan in plans], demand)


def _other_sizes(predictor: Predictor, own: Plan, demand: Demand) -> list[Plan]:
    """The smaller ones, and the larger ones while a doubling could need fewer devices."""
    crowd, size = own.replica.crowd, own.replica.devices
    (smaller,) = grown([machines.other_sizes(predictor, crowd, most=size - 1)], demand)
    is_a_doubling = size.bit_count() == own.replica.copies == 1
    steps, larger = [*smaller, own] if is_a_doubling else smaller, list[Plan]()
    ladder = machines.other_sizes(predictor, crowd, most=own.devices, least=size)
    while may_gain([*steps, *larger]) and (sized := next(ladder, None)):
        larger.append(_plan(sized, demand))
    return smaller + larger


def _lighter(predictor: Predictor, plan: Plan, demand: Demand) -> Plan | None:
    """The most precise usual quant that takes fewer devices than `plan`.

    Half its cards then hold as large a cache, so that size is tried first. Without a plan, every size is.
    """
    if plan.devices == 1:
        return None
    half = plan.replica.devices // 2
    for crowd in software.at_lighter_quants(predictor, plan.replica.crowd, must=not plan.replicas):
        if plan.replicas:
            sized = chain(machines.other_sizes(predictor, crowd, most=half, least=half), [crowd])
            tried: Iterable[Plan] = (_plan(each, demand) for each in sized)
        else:
            ladders = [iter([crowd]), machines.other_sizes(predictor, crowd)]
            tried = _ranked(list(chain(*grown(ladders, demand))))
        if found := next((each for each in tried if each.devices < plan.devices), None):
            return found
    return None


def one_machine(predictor: Predictor, request: Request, demand: Demand, price: float | None) -> Choices:
    """The floor is judged on the machine as given, or on the others if it does not run the model."""
    said: list[str] = []
    crowd = software.served_on(predictor, request, said)
    if price is not None:
        demand = demand._replace(device_price=price / crowd.alone.resolved.device_count)
    plans = [_plan(crowd, demand)]
    demand = _within_reach(demand, plans)
    plans = _replanned(plans, demand)
    plans += _other_sizes(predictor, plans[0], demand)
    is_heavy = software.crowds_a_card(crowd.alone.case.setup)
    if is_heavy and (lighter := _lighter(predictor, _ranked(plans)[0], demand)):
        plans.append(lighter)
    if not plans[0].replica.runs:
        demand = _within_reach(demand, plans)
        plans = _replanned(plans, demand)
    return Choices(plans[0], _ranked(plans), demand, said)


def _crowd_of(predictor: Predictor, request: Request, text: str, is_named: bool) -> Crowd | InputError:
    """A rentable device that vLLM cannot use is not given another engine, which would mean another quant."""
    asked = request.replace(device=text)
    try:
        served = software.on_serving_engine(predictor, asked, even_if_refused=not is_named)
        return Crowd(predictor, served or asked)
    except InputError as error:
        if is_named:
            raise
        return error


def _best_sizes(predictor: Predictor, crowds: list[Crowd], demand: Demand) -> list[Plan]:
    """A stated count is kept, and a bare device is tried at each size."""
    ladders = [
        iter([crowd])
        if crowd.request.device_count or crowd.alone.resolved.device_count > 1
        else chain([crowd], machines.other_sizes(predictor, crowd))
        for crowd in crowds
    ]
    return [_ranked(plans)[0] for plans in grown(ladders, demand)]


def comparison(
    predictor: Predictor, request: Request, demand: Demand, named: list[str], rentable: list[str]
) -> Choices:
    """Every named machine is listed. Of the rentable ones, those that meet the targets, else the nearest."""
    tried = [_crowd_of(predictor, request, text, text in named) for text in dict.fromkeys(named + rentable)]
    crowds = [each for each in tried if isinstance(each, Crowd)]
    if not crowds:
        raise next(each for each in tried if isinstance(each, InputError))

    best = _best_sizes(predictor, crowds, demand)
    if (lowered := _within_reach(demand, best)) != demand:
        demand, best = lowered, _best_sizes(predictor, crowds, lowered)

    kept = best[: len(named)]
    names = {plan.replica.name for plan in kept}
    added = [plan for plan in _ranked(best[len(named) :]) if plan.replica.name not in names]
    meeting = [plan for plan in added if plan.replicas]
    options = _ranked(kept + (meeting or added[:_NEAREST_MISSES]))
    said = [notes.rentable(len(rentable), len(added) - len(meeting))] if rentable else []
    # Devices are compared at one quant, so that their costs are for the same quality.
    if lighter := _lighter(predictor, options[0], demand):
        said.append(notes.compare_lighter(lighter))
    return Choices(options[0], options, demand, said)
