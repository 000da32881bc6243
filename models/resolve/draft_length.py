"""How many tokens a speculative step drafts, and how many it yields."""

import math

from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.resolve.observed import Observed

_MOST_TOKENS = 255
_ROUNDING = 0.1  # of the accepted length: both figures may be rounded, or from other prompts


def draft_length(request: Request, usual_tokens: int, notes: list[str]) -> tuple[int, float | None]:
    """The second is None where the caller gave neither an accepted length nor a rate."""
    stated, accepted, rate = request.draft_tokens, request.accepted_length, request.acceptance_rate
    if accepted is None:
        tokens = stated or usual_tokens
        return tokens, None if rate is None else 1 + tokens * rate
    least = math.ceil(accepted - 1)
    if stated is None and rate and 1 <= (drafted := (accepted - 1) / rate) <= _MOST_TOKENS:
        return max(round(drafted), least), accepted
    tokens = max(stated or usual_tokens, least)
    if stated and stated < least:
        clash = f"A step yields at most its {stated} `draft_tokens` and one more, not {accepted:g}."
        _refuse(request, "accepted_length", clash, notes)
    elif rate is not None and abs(1 + tokens * rate - accepted) > _ROUNDING * accepted:
        yields = f"With {tokens} drafted a step, a rate of {rate:g} yields {1 + tokens * rate:.3g}"
        _refuse(request, "acceptance_rate", f"{yields}, but `accepted_length` is {accepted:g}.", notes)
    return tokens, accepted


def _refuse(request: Request, field: str, clash: str, notes: list[str]) -> None:
    """A run's own counts can clash, as when the engine cuts its drafts short or adds a lookup's."""
    if not isinstance(request, Observed):
        raise InputError(field, f"{clash} Correct one of them, or leave it out.")
    notes.append(f"{clash} The accepted length is used.")
