"""Speed and memory fit of one set-up, or of many."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter
from fastapi import Request as HttpRequest
from starlette.responses import Response

from tokcast.app.problems import Failure
from tokcast.app.responses import answer_batch, answer_body, answer_query, describe
from tokcast.app.snapshot import Snapshot
from tokcast.models.answer import Prediction
from tokcast.models.request import Request

router = APIRouter(tags=["predict"])

_EXAMPLE = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "RTX 4090"}
_BATCH_EXAMPLE: list[dict[str, Any]] = [
    _EXAMPLE,
    {"model": "qwen3:30b-a3b", "device": "M4 Max 64GB", "context": 32768},
    {"model": "gpt-oss-120b", "device": "RTX 3090", "ram": "64GB DDR5-6000 2ch"},
]


@dataclass
class Predictions:
    """One result for each request, in order."""

    results: list[Prediction | Failure]


def _predict(snapshot: Snapshot, request: Request) -> Prediction:
    return snapshot.predictor.predict(request)


@router.get("/predict", **describe(query=Request, reply=Prediction, example=_EXAMPLE))
async def predict_by_query(request: HttpRequest) -> Response:
    """Decode speed, prefill speed and memory fit of a model on a device. The reply can be cached."""
    return await answer_query(request, Request, _predict)


@router.post("/predict", **describe(body=Request, reply=Prediction, example=_EXAMPLE))
async def predict(request: HttpRequest) -> Response:
    """Decode speed, prefill speed and memory fit of a model on a device."""
    return await answer_body(request, Request, _predict)


@router.post(
    "/predict/batch", **describe(batch=Request, reply=Predictions, example={"requests": _BATCH_EXAMPLE})
)
async def predict_batch(request: HttpRequest) -> Response:
    """Up to 1,000 predictions. A bad item gives `{"error": ...}` in its place, and the rest are answered."""
    return await answer_batch(request, Request, lambda snapshot, many: snapshot.predictor.predict_many(many))
