"""How many users one server takes at a given speed for each, and what stops it taking more."""

from typing import Literal

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.explain import LEAVES_OUT_QUEUEING
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import Capacity, CapacityRequest, Point
from tokcast.models.guide.sweep import points_at
from tokcast.models.guide.terms import host_ram_gb, warnings_among
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable
from tokcast.models.request import MAX_BATCH

_NEED_A_RATE = ("max_sequences", "max_ttft_ms", "price_per_hour", "shared_prefix_tokens")


def capacity(predictor: Predictor, ask: CapacityRequest) -> Capacity:
    """With a `request_rate`, also the wait under that load and how to serve it. Raises `InputError`."""
    if ask.request_rate is None:
        if ask.devices:
            raise InputError("request_rate", "Devices are compared by their cost at a rate: please give one.")
        unused = (name for name in _NEED_A_RATE if getattr(ask, name) is not None)
        notes: list[str] = [Caveat(f"`{name}` is ignored without a `request_rate`.") for name in unused]
        return _users(Crowd(predictor, repeatable(ask.request())), ask, notes)

    from tokcast.models.guide.traffic.load import under_load  # it needs numpy, which is slow to import

    load, crowd, notes = under_load(predictor, ask, ask.request_rate)
    answer = _users(crowd, ask, notes)
    if answer.users > load.deployment.max_sequences * crowd.alone.case.setup.replicas:
        answer.assumptions.append("`users` leaves out the server's cap on running requests.")
    answer.load, answer.replicas = load, load.replicas
    answer.cost_per_million_tokens = load.cost_per_million_tokens
    return answer


def _point(crowd: Crowd, users: int) -> Point:
    prediction, request = crowd.at(users).explain(), crowd.request.replace(batch=float(users))
    return Point(users, request.stated(), prediction, host_ram_gb=host_ram_gb(prediction))


def _users(crowd: Crowd, ask: CapacityRequest, said: list[str]) -> Capacity:
    floor_tps, memory_users = ask.min_decode_tps, crowd.most_held
    users = crowd.most_served(floor_tps, lambda speed: speed.value)
    shown = max(users, 1)
    forecast = crowd.at(shown)
    prediction = forecast.explain()
    users_low = min(crowd.most_served(floor_tps, lambda speed: speed.low), users)
    users_high = max(crowd.most_served(floor_tps, lambda speed: speed.high), users)

    notes = []
    if ask.request_rate:  # the load has the curve
        points = [_point(crowd, count) for count in sorted({1, users_low, users, users_high} - {0})]
    else:
        most = min(max(memory_users, 1), 4 * shown)
        counts = sorted({shown, most, *(2**power for power in range(most.bit_length()))})
        points = points_at(crowd.predictor, crowd.request, "batch", counts)
        work = prediction.resolved
        each = f"{work.prompt_tokens:,} tokens in and {work.output_tokens:,} out"
        each += f", after {work.depth:,} already in the context" if work.depth else ""
        notes.append(f"Each user has a request running at all times: {each}.")
        if "min_decode_tps" not in ask.model_fields_set:
            notes.append(f"No speed was given: each user gets at least {floor_tps:g} tok/s.")
        if memory_users == forecast.case.setup.engine.most_sequences < MAX_BATCH:
            notes.append(
                f"Memory is counted up to the {memory_users} sequences that one llama.cpp server runs."
            )
    limit: Literal["memory", "speed"] = "memory" if users == memory_users else "speed"
    size_notes = crowd.size_notes()
    assumed = [note for note in prediction.assumptions if note != LEAVES_OUT_QUEUEING]
    return Capacity(
        users=users,
        users_low=users_low,
        users_high=users_high,
        limited_by="engine" if prediction.fit.reason else limit,
        memory_users=memory_users,
        min_decode_tps=floor_tps,
        request=crowd.request.replace(batch=float(shown)).stated(),
        prediction=prediction,
        points=points,
        assumptions=list(dict.fromkeys(map(str, [*said, *notes, *assumed, *size_notes]))),
        warnings=[*warnings_among(said), *prediction.warnings, *warnings_among(size_notes)],
    )
