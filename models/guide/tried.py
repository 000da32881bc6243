"""An offer that runs the model: its figures, what it costs, and what stands against it."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

from tokcast._released import takes_released_fields
from tokcast.models.answer import Prediction, Speed
from tokcast.models.explain import Forecast, explained
from tokcast.models.guide import judgement
from tokcast.models.guide.cost.system import system_cost
from tokcast.models.guide.market import Offer
from tokcast.models.guide.shapes import Costed, SystemCost, Wait
from tokcast.models.guide.terms import has_long_prompt, rig_name, turn_s
from tokcast.models.request import Request

_WITH_UNPRICED_PC = 1.5  # a judgement, only to weigh a card against a whole machine


@takes_released_fields
@dataclass(eq=False)
class Tried:
    """`amount` is everything that counts against the budget. The rest is worked out when it is wanted."""

    offer: Offer
    request: Request
    forecast: Forecast
    decode_tps: float
    prefill_tps: float
    power_w: float | None
    host_ram_gb: int | None
    pc_amount: float | None
    ram_amount: float | None
    amount: float
    tuned: tuple[str, ...] = ()  # the settings that were changed, in words
    is_squeezed: bool = False  # it took one of them to make room
    is_estimate: bool = False  # `amount` includes one
    costing: Costed | None = None
    untuned_tps: float | None = None  # of decode, where it has room without the changes

    @cached_property
    def prediction(self) -> Prediction:
        """Only an offer that is shown needs its assumptions and its command."""
        return explained(self.forecast)

    @cached_property
    def name(self) -> str:
        return rig_name(*self.offer[:3])

    @property
    def decode(self) -> Speed:
        return cast(Speed, self.forecast.decode_tps)

    @cached_property
    def turn_s(self) -> Wait:
        return turn_s(self.forecast)

    @cached_property
    def pace(self) -> tuple[float, float]:
        """At the cautious end and at the median: tokens a second, or turns a second for a long prompt."""
        if has_long_prompt(self.forecast):
            return 1 / self.turn_s.high, 1 / self.turn_s.value
        return self.decode.low, self.decode.value

    @cached_property
    def system(self) -> SystemCost | None:
        device, _, count, price, _ = self.offer
        if not (price and self.costing):
            return None
        ram_gbs = self.forecast.resolved.ram_bandwidth_gbs
        return system_cost(self.costing, device, count, price, self.host_ram_gb, ram_gbs)

    @cached_property
    def system_amount(self) -> float:
        """What it is weighed at, whatever the budget counts. To show, use `system`."""
        system = self.system
        return system.amount * (_WITH_UNPRICED_PC if system.missing else 1) if system else self.amount

    @cached_property
    def reservations(self) -> list[judgement.Reservation]:
        price = self.offer.price
        return judgement.reservations(self.forecast, price.doubt if price else None, price)

    @property
    def is_sound(self) -> bool:
        return not self.reservations

    @cached_property
    def drawbacks(self) -> list[judgement.Drawback]:
        return judgement.drawbacks(self.forecast, self.offer.price)

    @cached_property
    def merit(self) -> float:
        return judgement.discounted(self.forecast, self.turn_s, self.drawbacks)
