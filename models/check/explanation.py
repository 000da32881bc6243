"""A guess at what happened, in a form that can be predicted and weighed."""

from typing import Any, NamedTuple

from tokcast.models.check.bands import Slowdown
from tokcast.models.check.figures import Figures
from tokcast.models.check.verdict import CauseCode

SLACK = 1.5  # an explanation is one example of its kind, so it need only come this near the tails


class Explanation(NamedTuple):
    """What really ran (`changes` to the request) and what it really measured (`corrected` figures).

    `prior` is a stated judgement, not a measured one: the rough share of odd submissions that go wrong in
    this way. A corrected figure of None is one that says nothing if the explanation holds. `slowdown` is
    for a fault that no request field describes.
    """

    code: CauseCode
    prior: float
    question: str
    changes: dict[str, Any] | None = None
    corrected: dict[str, float | None] | None = None
    slowdown: Slowdown | None = None

    @property
    def slack(self) -> float:
        """Engines, and their builds, differ most in how a batch scales."""
        return 2 * SLACK if self.code == "batch_total" else SLACK

    def figures(self, reported: Figures) -> Figures:
        if not self.corrected:
            return reported
        return {name: figure for name, figure in (reported | self.corrected).items() if figure is not None}
