"""Which runs are accepted without a review."""

import datetime

from tokcast.models.check import CheckResult
from tokcast.training.data.record import Flag, Measurement

_FURTHEST_ZONE = datetime.timedelta(hours=14)
# These change how the fit takes a run, and the checker does not see them.
_REVIEWED_FLAGS: tuple[Flag, ...] = ("suspect", "vm_slice")
_MOST_QUOTED_CHARS = 300


def reasons_to_wait(record: Measurement, result: CheckResult, received_at: datetime.datetime) -> list[str]:
    """Sentences for the sender and the reviewer. A run with none is accepted."""
    reasons = [*result.reservations] if result.verdict == "plausible" else [f"The run is {result.verdict}."]
    latest = (received_at + _FURTHEST_ZONE).date()
    dates = {"as_of": record.setup.as_of, "date": record.date}
    ahead = {day: name for name, day in dates.items() if day and day > latest}
    reasons += [f"Its `{name}`, {day}, was in the future when it was sent." for day, name in ahead.items()]
    if guess := record.details.get("guessed"):
        reasons.append(f"Its figures were read by a guess. {str(guess)[:_MOST_QUOTED_CHARS]}")
    reasons += [f"It is flagged `{flag}`." for flag in _REVIEWED_FLAGS if flag in record.flags]
    return reasons
