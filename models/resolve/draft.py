"""What drafts the tokens, where speculation is on."""

from typing import Literal, NamedTuple


class Draft(NamedTuple):
    method: Literal["mtp", "draft", "ngram"]
    tokens: int  # drafted in a step
    weight_bytes: float = 0.0
    model: str = ""  # the catalogue id of a draft model
