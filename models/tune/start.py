"""The speed at the start of a context that an answer takes as full."""

from tokcast.models.answer import Speed
from tokcast.models.explain import Forecast
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request


def start_decode_tps(predictor: Predictor, request: Request, forecast: Forecast) -> Speed | None:
    """With the same allocation and placement. None where the request says how deep it is."""
    work = forecast.case.setup.work
    if not (work.fills_context and work.depth and forecast.decode_tps):
        return None
    return predictor.forecast(request.replace(depth=0)).decode_tps
