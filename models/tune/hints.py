"""The part of tuning that goes with a plain prediction."""

from collections.abc import Sequence

from tokcast.models.errors import InputError
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.tune import offers, wording
from tokcast.models.tune.search import Search
from tokcast.models.tune.shapes import Step


def hints(predictor: Predictor, request: Request, forecast: Forecast) -> list[Step]:
    """`Tuning.hints` alone. Its few forecasts are made singly, so that numpy loads only to judge a gain."""

    def singly(requests: Sequence[Request]) -> list[Forecast | InputError]:
        return [each for one in requests for each in predictor.forecast_many([one])]

    search = Search(predictor, request, forecast, forecast_many=singly)
    return [wording.step(move, search.base) for move in offers.hints(search)]
