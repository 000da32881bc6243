"""How many users one server takes at a given speed for each, and what stops it taking more."""

from collections.abc import Callable, Iterable
from typing import Literal

from tokcast.models.answer import Speed
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.guide.shapes import Capacity, CapacityRequest
from tokcast.models.guide.sweep import points_at
from tokcast.models.guide.terms import holds_batch
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable
from tokcast.models.request import MAX_BATCH, Request

_PROBES_PER_ROUND = 16


class _Server:
    """Predictions by number of users. More users never speed one up, so a boundary can be bisected."""

    def __init__(self, predictor: Predictor, request: Request) -> None:
        self.predictor, self.alone = predictor, predictor.predict(request)
        # The predictor would move to a larger memory size as users are added.
        if predictor.resolver.resolve(request).larger_rigs or self.alone.resolved.backend == "cpu":
            is_cpu = self.alone.resolved.backend == "cpu"
            size = {"ram_gb" if is_cpu else "device_memory_gb": self.alone.resolved.device_memory_gb}
            request = request.replace(**size)
        self.request = request
        self._known: dict[int, Forecast] = {}

    def at(self, counts: Iterable[int]) -> list[Forecast]:
        counts = list(counts)
        new = [users for users in counts if users not in self._known]
        answers = self.predictor.forecast_many([self.request.replace(batch=float(users)) for users in new])
        for users, answer in zip(new, answers, strict=True):
            if isinstance(answer, InputError):
                raise answer
            self._known[users] = answer
        return [self._known[users] for users in counts]

    def holds(self, prediction: Forecast) -> bool:
        """A model that fits for one user is not pushed into host RAM for more, nor are whole layers."""
        fit, alone = prediction.fit, self.alone.fit
        spills_more = alone.verdict != "offload" or fit.gpu_layers < alone.gpu_layers
        return holds_batch(prediction) and not (fit.verdict == "offload" and spills_more)

    def most_users(self, limit: int, suits: Callable[[Forecast], bool]) -> int:
        good, bad = 0, limit + 1
        while bad - good > 1:
            step = max((bad - good) // _PROBES_PER_ROUND, 1)
            counts = range(good + step, bad, step)
            for users, prediction in zip(counts, self.at(counts), strict=True):
                if not suits(prediction):
                    bad = users
                    break
                good = users
        return good


def capacity(predictor: Predictor, ask: CapacityRequest) -> Capacity:
    """Raises `InputError`."""
    server, floor_tps = _Server(predictor, repeatable(ask.request())), ask.min_decode_tps
    memory_users = server.most_users(MAX_BATCH, server.holds)

    def served(speed_of: Callable[[Speed], float]) -> int:
        return server.most_users(
            memory_users, lambda answer: bool(answer.decode_tps and speed_of(answer.decode_tps) >= floor_tps)
        )

    users = served(lambda speed: speed.value)
    shown = max(users, 1)
    (forecast,) = server.at([shown])
    prediction = forecast.explain()
    most = min(max(memory_users, 1), 4 * shown)
    counts = sorted({shown, most, *(2**power for power in range(most.bit_length()))})

    work = prediction.resolved
    each = f"{work.prompt_tokens:,} tokens in and {work.output_tokens:,} out"
    each += f", after {work.depth:,} already in the context" if work.depth else ""
    notes = [f"Each user has a request running at all times: {each}."]
    if "min_decode_tps" not in ask.model_fields_set:
        notes.append(f"No speed was given: each user gets at least {floor_tps:g} tok/s.")
    if memory_users == forecast.case.setup.engine.most_sequences < MAX_BATCH:
        notes.append(f"Memory is counted up to the {memory_users} sequences that one llama.cpp server runs.")
    limit: Literal["memory", "speed"] = "memory" if users == memory_users else "speed"
    size_notes = _size_notes(server)
    return Capacity(
        users=users,
        users_low=min(served(lambda speed: speed.low), users),
        users_high=max(served(lambda speed: speed.high), users),
        limited_by="engine" if prediction.fit.reason else limit,
        memory_users=memory_users,
        min_decode_tps=floor_tps,
        request=server.request.replace(batch=float(shown)).stated(),
        prediction=prediction,
        points=points_at(predictor, server.request, "batch", counts),
        assumptions=list(dict.fromkeys([*notes, *prediction.assumptions, *size_notes])),
        warnings=[*prediction.warnings, *(note for note in size_notes if note in server.alone.warnings)],
    )


def _size_notes(server: _Server) -> list[str]:
    """What the predictor assumed about memory before the size was written into the request."""
    pinned = server.at([1])[0].explain().assumptions
    return [note for note in server.alone.assumptions if note not in pinned]
