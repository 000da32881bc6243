"""What the guide's questions share."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from tokcast.models.request import MAX_NAME_CHARS, Request, bounded

MAX_LISTED = 100  # values of a sweep, or names in a filter
MAX_PRICES_CHARS = 50_000
ASSUMED_RAM_GB = 64  # the most host RAM that an offload may need where the request states none


def _as_list(value: object) -> object:
    """One text stands for a list. Whoever reads the list splits it at commas."""
    values = [value] if isinstance(value, str | int | float) else value
    if not isinstance(values, list):
        return values
    return [str(v) if isinstance(v, int | float) else v for v in values]


def _upper(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


_Item = Annotated[str, StringConstraints(max_length=MAX_LISTED * MAX_NAME_CHARS)]
Listed = Annotated[Annotated[list[_Item], Field(max_length=MAX_LISTED)] | None, BeforeValidator(_as_list)]
Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$"), BeforeValidator(_upper)]


def listed(items: list[str] | None) -> list[str]:
    """The items of a list that was given comma-separated, repeated or both."""
    return [part.strip() for item in items or () for part in re.split("[,\n]", item) if part.strip()]


_REQUEST_FIELDS = frozenset(Request.model_fields)


class Question(Request):
    """A request with more fields. A subclass drops a field by declaring it as a class variable."""

    def request(self, **changes: Any) -> Request:
        """The part that /predict takes. The changes are not validated."""
        fields = {name: value for name, value in self.__dict__.items() if name in _REQUEST_FIELDS}
        return Request.model_construct(**fields | changes)


class Floors(Question):
    min_decode_tps: float | None = bounded(0, 1e6, "The least decode speed of each sequence.")
    min_prefill_tps: float | None = bounded(0, 1e8, "The least prefill speed.")
    offload: bool | None = Field(
        None,
        description=f"Allow experts in host RAM, up to `ram_gb` or else {ASSUMED_RAM_GB} GB. Default: yes.",
    )
