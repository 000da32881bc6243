"""The fastest settings for a model on a machine."""

from fastapi import APIRouter, Request, Response

from tokcast.app.responses import answer_body, answer_query, describe
from tokcast.app.snapshot import Snapshot
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.shapes import Tuning
from tokcast.models.tune.tune import tune

router = APIRouter(tags=["predict"])

_EXAMPLE = {"model": "Qwen3.6-27B", "device": "RTX 3090", "context": 131072}


def _tune(snapshot: Snapshot, ask: TuneRequest) -> Tuning:
    return tune(snapshot.predictor, ask)


@router.get("/tune", **describe(query=TuneRequest, reply=Tuning, example=_EXAMPLE))
async def get_tune(request: Request) -> Response:
    """The fastest values of the settings that a request leaves open, each with its gain and its cost."""
    return await answer_query(request, TuneRequest, _tune, long=True)


@router.post("/tune", **describe(body=TuneRequest, reply=Tuning, example=_EXAMPLE))
async def post_tune(request: Request) -> Response:
    """The same, for `own_runs` or an `hf_config`."""
    return await answer_body(request, TuneRequest, _tune, long=True)
