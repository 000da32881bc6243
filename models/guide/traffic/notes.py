"""The assumptions behind an answer about traffic."""

from tokcast.models.answer import Caveat
from tokcast.models.guide.price_ages import STALE_MONTHS, age_months
from tokcast.models.guide.shapes import CapacityRequest, Load
from tokcast.models.guide.traffic.machines import OLDEST_RENTED_YEAR, SERVING_ENGINE
from tokcast.models.guide.traffic.replica import Replica
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

RENTALS_CREDIT = "Rental prices: toolshedlabs-hash/gpu-price-feed (MIT)."
_MOST_OF_CARD = 0.75  # past this, the weights leave a card little room for a cache
_NOTABLE_ROOM = 2  # times the engine's cap


def too_large_to_serve(setup: Setup) -> str:
    return (
        f"The model's own weights do not fit, so this is for {setup.engine.title}, which is made for a few "
        f"users. For more, try `engine={SERVING_ENGINE}` with a quant such as FP8 or AWQ-4bit."
    )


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
        notes.append(f"No engine was given: with a request rate, {title} is used where it runs the model.")
    weights, cards_gb = replica.setup.weights, replica.setup.rig.memory_gb
    is_unasked = not (ask.quant or replica.setup.quant_in_name) and (weights.quant.nominal_bits or 0) >= 16
    if is_unasked and weights.file_bytes > _MOST_OF_CARD * cards_gb[0] * GIB:
        advice = "Try `quant=FP8` or `quant=AWQ-4bit`, which would need fewer devices."
        notes.append(Caveat(f"No quant was given, so the weights have 16 bits. {advice}"))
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
    if not replica.setup.engine.rules.interleaves:
        notes.append(f"No run of {title} under load was measured: its batching is taken to be like vLLM's.")
    return notes


def _targets(ask: CapacityRequest, load: Load) -> list[str]:
    notes = ["The cautious end has decode and prefill both at the slow end of their 80% intervals."]
    plan = load.deployment if load.replicas else load.options[0]
    if plan.expected_replicas and plan.expected_replicas != plan.replicas:
        advice = "" if ask.own_runs else " Measure one and give `own_runs`, which narrows the interval."
        fewer = f"{plan.expected_replicas:,} would do in place of {plan.replicas:,}"
        notes.append(Caveat(f"If the replicas run as expected, {fewer}.{advice}"))
    if ask.output_tokens in (0, 1):
        notes.append("A reply of one token has no decode, so the plan has no floor on its speed.")
    elif load.min_decode_tps is None:
        usual = f"the usual {ask.min_decode_tps:g} tok/s"
        notes.append(Caveat(f"No speed was given, and {usual} is hard to reach here: the plan has no floor."))
    elif "min_decode_tps" not in ask.model_fields_set:
        notes.append(f"No speed was given: each user gets at least {ask.min_decode_tps:g} tok/s.")
    if ask.max_ttft_ms is None:
        notes.append("No `max_ttft_ms` was given, so the plan sets no limit on the wait for a first token.")
    return notes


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


def assumptions(ask: CapacityRequest, load: Load, replica: Replica, shared_tokens: int) -> list[str]:
    return [
        *_traffic(ask, replica, shared_tokens),
        *_server(ask, replica),
        *_targets(ask, load),
        *_prices(load),
    ]
