"""How many tokens a speculative step drafts, and how many it yields."""

import math

from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.resolve.observed import Observed

_MOST_TOKENS = 255
_ROUNDING = 0.1  # of the accepted length: both figures may be rounded, or from other prompts


def draft_length(request: Request, usual_tokens: int, notes: list[str]) -> tuple[int, float | None]:
    """The second is None where the caller gave neither an accepted length nor a rate."""
    tokens, accepted, rate = request.draft_tokens, request.accepted_length, request.acceptance_rate
    if accepted is None:
        tokens = tokens or usual_tokens
        return tokens, None if rate is None else 1 + tokens * rate
    least = math.ceil(accepted - 1)
    if tokens and tokens < least:
        message = (
            f"A step yields at most its {tokens} `draft_tokens` and one more, so this cannot be {accepted:g}."
        )
        raise InputError("accepted_length", message)
    if rate is None:
        return tokens or max(usual_tokens, least), accepted
    if tokens is None:
        drafted = (accepted - 1) / max(rate, 1e-9)
        if 1 <= drafted <= _MOST_TOKENS:
            return max(round(drafted), least), accepted
        tokens = max(usual_tokens, least)
    _compare(request, tokens, accepted, rate, notes)
    return tokens, accepted


def _compare(request: Request, tokens: int, accepted: float, rate: float, notes: list[str]) -> None:
    implied = 1 + tokens * rate
    if abs(implied - accepted) <= _ROUNDING * accepted:
        return
    clash = (
        f"With {tokens} drafted a step, a rate of {rate:g} yields {implied:.3g} tokens, but "
        f"`accepted_length` is {accepted:g}."
    )
    # An engine may stop drafting early, and a run's own counts then give both figures.
    if implied < accepted or not isinstance(request, Observed):
        raise InputError("acceptance_rate", f"{clash} Give only one of the two.")
    notes.append(f"{clash} That is used, as the engine may have cut its drafts short.")
