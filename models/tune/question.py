"""What /tune takes. It is apart from the reply, because a prediction's hints need not wait to build it."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tokcast.models.guide.shapes import Question
from tokcast.models.request import Name, lowered
from tokcast.models.tune.shapes import Goal


class TuneRequest(Question):
    """A request, what to make fastest, and how much quality that may cost."""

    goal: Annotated[Goal, BeforeValidator(lowered)] = Field(
        "turn", description="What to make fastest: turn (the prompt, then the output), decode or prefill."
    )
    lowest_quant: Name | None = Field(
        None, description="Allow smaller weights, down to this quant. Default: the quant is kept."
    )
    lowest_kv_type: Name | None = Field(
        None, description="Allow a cache as small as this type, such as q4_0. Default: 8 bits."
    )
