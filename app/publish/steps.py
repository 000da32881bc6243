"""What more money buys: the few options that an article or a terminal sets beside the pick."""

import math

from tokcast.models.guide.shapes import Option, Recommendation, RecommendRequest

EVERY_OPTION = 1000  # as a `limit`
LEAST_STEPS = 3  # fewer make no table

_MOST_STEPS = 8
_LEAST_GAIN = 1.1  # a smaller one is lost in the intervals


def leaves_rows_open(ask: RecommendRequest) -> bool:
    """Then the report chooses them, and needs every option to choose from."""
    return not ask.model_fields_set & {"limit", "sort", "devices", "prices"}


def steps(answer: Recommendation) -> list[Option]:
    """The picks, and a spread of the sound options that nothing cheaper beats at the cautious end."""
    options = sorted(answer.options, key=lambda option: option.price.amount if option.price else math.inf)
    picked, rising, best = [pick.option.request for pick in answer.picks], [], 0.0
    for option in options:
        decode, turn = option.prediction.decode_tps, option.turn_s
        pace = 1 / turn.high if turn and answer.measure == "turn" else decode.low if decode else 0
        if pace > best * _LEAST_GAIN and not option.reservations:
            best = pace
            if option.request not in picked:
                rising.append(option.request)
    room = max(_MOST_STEPS - len(picked), 1)
    shown = picked + rising[:: math.ceil(len(rising) / room) or 1]
    return [option for option in options if option.request in shown]
