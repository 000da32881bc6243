"""One machine's forecasts by the number of users, and searches for the most that it takes."""

from collections.abc import Callable, Iterable
from functools import cached_property

from tokcast.models.answer import Caveat, Speed
from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.guide.terms import holds_batch
from tokcast.models.memory.search import first_true
from tokcast.models.predictor import Predictor
from tokcast.models.request import MAX_BATCH, Request

_MOST_GUESSES = 6


class Crowd:
    """More users never speed one up, so a boundary can be bisected. Raises `InputError`."""

    def __init__(self, predictor: Predictor, request: Request) -> None:
        self.predictor, self.alone = predictor, predictor.forecast(request)
        self._known: dict[int, Forecast] = {}
        # The predictor would move to a larger memory size as users are added.
        is_cpu = self.alone.resolved.backend == "cpu"
        if is_cpu or self.alone.case.setup.larger_rigs:
            size = {"ram_gb" if is_cpu else "device_memory_gb": self.alone.resolved.device_memory_gb}
            request = request.replace(**size)
        else:
            self._known[1] = self.alone
        self.request = request

    def at(self, users: int) -> Forecast:
        return self._known.get(users) or self.at_each([users])[0]

    def at_each(self, counts: Iterable[int]) -> list[Forecast]:
        counts = list(counts)
        new = [users for users in counts if users not in self._known]
        answers = self.predictor.forecast_many([self.request.replace(batch=float(users)) for users in new])
        for users, answer in zip(new, answers, strict=True):
            if isinstance(answer, InputError):
                raise answer
            self._known[users] = answer
        return [self._known[users] for users in counts]

    def _holds(self, users: int) -> bool:
        """A model that fits for one user is not pushed into host RAM for more, nor are whole layers."""
        forecast, alone = self.at(users), self.alone.fit
        spills_more = alone.verdict != "offload" or forecast.fit.gpu_layers < alone.gpu_layers
        return holds_batch(forecast) and not (forecast.fit.verdict == "offload" and spills_more)

    def held_of(self, most: int) -> int:
        return first_true(lambda users: not self._holds(users), 1, most, self.at(1).fit.max_batch + 1) - 1

    @cached_property
    def most_held(self) -> int:
        """The users that memory holds, at any speed."""
        return self.held_of(MAX_BATCH)

    def most_served(self, floor_tps: float, speed_of: Callable[[Speed], float]) -> int:
        """A token's time is nearly linear in the users, so the forecasts on either side point to it."""

        def token_s(users: int) -> float:
            speed = self.at(users).decode_tps
            return 1 / speed_of(speed) if speed else float("inf")

        def misses(users: int) -> bool:
            speed = self.at(users).decode_tps
            return not speed or speed_of(speed) < floor_tps

        if not self.most_held or misses(1):
            return 0
        if not misses(self.most_held):
            return self.most_held
        bad = min(users for users in self._known if misses(users))
        good = guess = max(users for users in self._known if users < bad)
        for _ in range(_MOST_GUESSES):
            share = (1 / floor_tps - token_s(good)) / (token_s(bad) - token_s(good) or 1)
            guess = min(max(good + round(share * (bad - good)), good + 1), bad)
            good, bad = (good, guess) if misses(guess) else (guess, bad)
        return first_true(misses, good + 1, bad, guess) - 1

    def size_notes(self) -> list[str]:
        """What the predictor assumed about memory before the size was written into the request."""
        if self.at(1) is self.alone:
            return []
        pinned, alone = self.at(1).explain().assumptions, self.alone.explain()
        return [
            Caveat(note) if note in alone.warnings else note
            for note in alone.assumptions
            if note not in pinned
        ]
