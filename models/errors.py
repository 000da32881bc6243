"""Errors that name their cause, shared by every surface."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    field: str
    message: str
    suggestions: tuple[str, ...] = ()

    def __str__(self) -> str:
        separator = "; " if any("," in each for each in self.suggestions) else ", "
        hint = f" Did you mean: {separator.join(self.suggestions)}?" if self.suggestions else ""
        return f"{self.field}: {self.message}{hint}" if self.field else f"{self.message}{hint}"


class InputError(ValueError):
    """The caller's input cannot be answered. `problems` says which fields and why."""

    def __init__(
        self, field: str, message: str, suggestions: Iterable[str] = (), more: Sequence[Problem] = ()
    ) -> None:
        self.problems = (Problem(field, message, tuple(suggestions)), *more)
        super().__init__(field, message, self.problems[0].suggestions, more)

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))


class UnknownNameError(InputError):
    """A model, device or quant is missing or not in the catalogue: `unverifiable` to the checker."""


def within(field: str, error: InputError) -> InputError:
    """The error of a nested request, as a fault of the `field` that holds it."""
    first, *more = (
        Problem(f"{field}.{each.field}".removesuffix(".body").rstrip("."), each.message, each.suggestions)
        for each in error.problems
    )
    return InputError(first.field, first.message, first.suggestions, more)


class ArtifactError(ValueError):
    """A stored predictor is corrupt or in a format newer than this release."""
