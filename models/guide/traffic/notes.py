"""The assumptions behind an answer about traffic."""

import math

from tokcast.models.answer import Caveat
from tokcast.models.guide.price_ages import STALE_MONTHS, age_months
from tokcast.models.guide.shapes import CapacityRequest, Deployment, Load
from tokcast.models.guide.traffic.machines import OLDEST_RENTED_YEAR
from tokcast.models.guide.traffic.plans import Plan
from tokcast.models.guide.traffic.replica import USUAL_UTILIZATION, USUAL_WAIT_S, Replica
from tokcast.models.guide.traffic.wording import fleet, money, per_second, rounded, wait

RENTALS_CREDIT = "Rental prices: toolshedlabs-hash/gpu-price-feed (MIT)."
_NOTABLE_ROOM = 2  # times the engine's cap
_MOSTLY_IDLE = 0.25  # of the safe rate


def compare_lighter(plan: Plan) -> str:
    quant = plan.replica.setup.weights.quant.name
    cost = f", for {money(plan.cost_per_hour, 'USD')} an hour" if plan.cost_per_hour else ""
    would_do = f"At {quant}, {fleet(plan.replicas, plan.replica.name)} would do{cost}"
    return Caveat(f"No quant was given. {would_do}. Give `quant={quant}` to compare the devices at that.")


def rentable(count: int, missing: int) -> str:
    left_out = f", of which {missing} cannot run the model or meet the targets" if missing else ""
    return (
        f"{count} devices of {OLDEST_RENTED_YEAR} or later with an on-demand offer were compared{left_out}. "
        "An offer does not say how many cards are in stock, or how they are linked."
    )


def _traffic(ask: CapacityRequest, replica: Replica, shared_tokens: int) -> list[str]:
    work = replica.setup.work
    lengths = f"{work.prompt_tokens:,} tokens in and {work.output_tokens:,} out"
    notes = [
        f"Requests arrive at random and are spread at random over the replicas. Each has {lengths}. "
        "Bursts and uneven lengths make the longest waits longer."
    ]
    if ask.prompt_tokens is None or ask.output_tokens is None:
        notes.append(
            Caveat(
                f"Requests are taken to have {lengths}: give `prompt_tokens` and `output_tokens` for yours."
            )
        )
    if shared_tokens:
        kept = "stored and read once" if replica.shared_tokens else "which each slot keeps its own copy of"
        note = f"All requests share a cached prefix of {shared_tokens:,} tokens, {kept}."
        if ask.shared_prefix_tokens is None and replica.shared_tokens:
            note = Caveat(f"{note} If `depth` is each user's own history, give `shared_prefix_tokens=0`.")
        notes.append(note)
    if (own_tokens := work.depth - shared_tokens) > 0:
        notes.append(
            f"Each request finds {own_tokens:,} tokens of its own still cached. If the cache would have "
            "dropped them, count them in `prompt_tokens`."
        )
    return notes


def _server(ask: CapacityRequest, replica: Replica) -> list[str]:
    title, notes = replica.setup.engine.title, list[str]()
    if ask.engine is None and replica.crowd.request.engine:
        when = "own runs" if ask.own_runs else "a request rate"
        notes.append(f"No engine was given: with {when}, {title} is used where it runs the model.")
    if not replica.runs:
        return notes
    runs = f"runs {replica.slots:,} request{'s' * (replica.slots > 1)} at once"
    who = f"Each of its {replica.copies} copies" if replica.copies > 1 else "A replica"
    if replica.held < replica.cap:
        note = f"{who} {runs}, which is all that its cache holds at their full length."
        notes.append(Caveat(note) if ask.max_sequences and ask.max_sequences > replica.held else note)
    elif ask.max_sequences is None:
        note = f"{title} {runs} unless it is told otherwise."
        held = 0 if replica.setup.engine.rules.paged else replica.crowd.most_held // replica.copies
        if held >= _NOTABLE_ROOM * replica.cap:
            note = Caveat(f"{note} Memory holds {held:,}: try a larger `max_sequences`.")
        notes.append(note)
    elif ask.max_sequences > replica.cap:
        notes.append(Caveat(f"{title} {runs} at most, whatever `max_sequences` is."))
    if replica.full.fit.cpu_moe_layers > replica.alone.fit.cpu_moe_layers:
        notes.append(
            Caveat("The slots push experts into host memory. A lower `max_sequences` may be faster.")
        )
    if not replica.setup.engine.rules.interleaves:
        notes.append(f"No run of {title} under load was measured: its batching is taken to be like vLLM's.")
    return notes


def _other_plan(load: Load, advised: Deployment) -> list[str]:
    """The rest of the reply is about the machine as given, so it lacks what bears on the others."""
    own, best = load.deployment.prediction, load.options[0].prediction
    notes: list[str] = []
    if load.compared == "sizes" and best.resolved.quant != own.resolved.quant:
        lighter = f"{best.resolved.quant} was tried beside {own.resolved.quant}"
        notes.append(
            Caveat(f"No quant was given, so {lighter}. It loses some quality: test it on your own task.")
        )
    if advised is not load.deployment:
        notes += [
            Caveat(f"{advised.name}: {w}") for w in advised.prediction.warnings if w not in own.warnings
        ]
    return notes


def _floor(ask: CapacityRequest, load: Load, plan: Plan) -> list[str]:
    floor_tps = load.min_decode_tps
    if floor_tps is None:
        return ["A reply of one token has no decode, so the plan has no floor on its speed."]
    if "min_decode_tps" in ask.model_fields_set:
        return []
    if floor_tps < ask.min_decode_tps:
        usual = f"the usual {ask.min_decode_tps:g} tok/s is hard to reach here"
        return [Caveat(f"No speed was given, and {usual}: each user gets at least {rounded(floor_tps)}.")]
    note = f"No speed was given: each user gets at least {floor_tps:g} tok/s."
    if plan.replicas:
        fewest = math.ceil(load.request_rate / plan.replica.safe_rate(load.max_ttft_ms, None))
        if 2 * fewest < plan.replicas:
            fewer = f"a lower one would take as few as {fewest:,}"
            return [Caveat(f"{note} That floor sets the replicas, and {fewer}. `min_decode_tps` sets it.")]
    return [note]


def _targets(ask: CapacityRequest, advised: Deployment) -> list[str]:
    notes = ["The cautious end has decode and prefill both at the slow end of their 80% intervals."]
    if advised.expected_replicas and advised.expected_replicas != advised.replicas:
        advice = "" if ask.own_runs else " Measure one and give `own_runs`, which narrows the interval."
        fewer = f"{advised.expected_replicas:,} would do in place of {advised.replicas:,}"
        notes.append(Caveat(f"If the replicas run as expected, {fewer}.{advice}"))
    if ask.max_ttft_ms is None:
        notes.append(
            f"With no target for the first token, a replica is loaded past {USUAL_UTILIZATION:.0%} of its "
            f"cautious saturation only while 99% come within {USUAL_WAIT_S} s. `max_ttft_ms` sets one."
        )
        p99_ms = advised.each.ttft_p99_ms if advised.each else None
        if p99_ms and p99_ms.high > 1e3 * USUAL_WAIT_S:
            longest = f"1% of requests wait over {wait(p99_ms.high, 2)} for a first token"
            notes.append(Caveat(f"At the cautious end, {longest}. Give `max_ttft_ms` to plan for less."))
    return notes


def _idle_time(load: Load, advised: Deployment) -> list[str]:
    cost, most = advised.cost_per_million_tokens, advised.safe_request_rate
    if not (cost and most and advised.price) or load.request_rate >= _MOSTLY_IDLE * most:
        return []
    busy = money(cost * load.request_rate / most, advised.price.currency)
    fully = f"At the {per_second(most, 2)} that it could take, a million output tokens would cost {busy}."
    return [Caveat(f"The cost is mostly for spare capacity. {fully}")]


def _prices(load: Load) -> list[str]:
    prices = [option.price for option in load.options if option.price and option.replicas]
    if not prices:
        hint = "No rental offer is known for this machine: give `price_per_hour` for a cost."
        return [hint] if load.compared == "sizes" and load.options[0].replicas else []
    notes = [
        "A cost is for every replica running all day at this rate, with none to spare for a failure. The "
        "cost of a million output tokens includes reading their prompts."
    ]
    if prices[0].kind == "stated" and len(load.options) > 1:
        notes.append("`price_per_hour` is for the machine as given, and other sizes cost in proportion.")
    if any(option.replicas and not option.price for option in load.options):
        notes.append(
            Caveat("Machines with no known rental offer have no cost, and are ranked after the others.")
        )
    if prices[0].kind == "marketplace":
        notes.append(Caveat("The price is one host's on a marketplace, and may not be there for you."))
    if (months := age_months(prices[0].date) or 0) >= STALE_MONTHS:
        notes.append(Caveat(f"The rental price is {months} months old: check it, or give `price_per_hour`."))
    return notes


def assumptions(ask: CapacityRequest, load: Load, plan: Plan, shared_tokens: int) -> list[str]:
    """`plan` is the one that the summary advises, or else that of the machine as given."""
    advised = load.options[0] if plan.replicas and not load.replicas else load.deployment
    return [
        *_traffic(ask, plan.replica, shared_tokens),
        *_other_plan(load, advised),
        *_server(ask, plan.replica),
        *_floor(ask, load, plan),
        *_targets(ask, advised),
        *_prices(load),
        *_idle_time(load, advised),
    ]
