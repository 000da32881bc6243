"""Today's date, and the age of a price in calendar months."""

import datetime
import os

from tokcast.models.errors import InputError

STALE_MONTHS = 3  # a judgement: the shipped street prices of one device differ by a quarter within three
LAUNCH_HOLDS_MONTHS = 6  # a judgement: makers change their list prices more seldom
_MID_YEAR = 7


def today() -> datetime.date:
    """`TOKCAST_TODAY` fixes it, so that an answer can be reproduced."""
    if not (fixed := os.environ.get("TOKCAST_TODAY")):
        return datetime.datetime.now(datetime.UTC).date()
    try:
        return datetime.date.fromisoformat(fixed)
    except ValueError:
        raise InputError("TOKCAST_TODAY", "This should be a date, such as 2026-12-15.") from None


def month_of(date: str) -> int:
    """Months since the year 0. A bare year stands for its middle."""
    return int(date[:4]) * 12 + int(date[5:7] or _MID_YEAR)


def age_months(date: str | None) -> int | None:
    """It changes only on the first of a month, so a reply can be cached until then."""
    return max(month_of(today().isoformat()) - month_of(date), 0) if date else None


def age_in_words(months: int) -> str:
    if months >= 24:
        return f"{months // 12} years old"
    return f"{months} month{'s' * (months > 1)} old" if months else "this month"
