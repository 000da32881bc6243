"""What every way of measuring is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.training.data.record import Measurement


class BenchError(InputError):
    """The measurement could not be made."""

    def __init__(self, message: str, suggestions: list[str] | None = None) -> None:
        super().__init__("", message, suggestions or ())


@dataclass(frozen=True)
class Job:
    """`settings` are as the user stated them. `timeout_s` is for one step: a load, or one repeat."""

    settings: Request
    repeats: int
    timeout_s: float
    progress: Callable[[str, float], None]

    @property
    def prompt_tokens(self) -> int:
        return 512 if self.settings.prompt_tokens is None else self.settings.prompt_tokens

    @property
    def output_tokens(self) -> int:
        return 128 if self.settings.output_tokens is None else self.settings.output_tokens

    def too_slow(self, what: str) -> BenchError:
        advice = "Raise --timeout, or lower `prompt_tokens` and `output_tokens`."
        return BenchError(f"{what} did not finish a step in {self.timeout_s:g} s. {advice}")


@dataclass
class Outcome:
    """The run names no more of the hardware than its tool did. `doubt` says why it should not be saved."""

    run: Measurement
    notes: list[str] = field(default_factory=list)
    doubt: str | None = None
