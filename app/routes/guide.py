"""The buying guide: what to buy, what will run, curves, and how many users."""

from fastapi import APIRouter, Request, Response

from tokcast.app.responses import answer_body, answer_query, describe
from tokcast.app.snapshot import Snapshot
from tokcast.models.guide import shapes
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.shapes import CapacityRequest, RecommendRequest, RunnableRequest, SweepRequest
from tokcast.models.guide.sweep import sweep

router = APIRouter(tags=["guide"])

_BUYER = {"model": "Qwen3.6-35B-A3B", "context": 32768, "budget": 900, "min_decode_tps": 40}
_MACHINE = {"device": "RTX 3090", "min_decode_tps": 30, "limit": 10}
_CURVE = {"model": "Qwen3.6-27B", "device": "RTX 5090", "over": "depth"}
_SERVER = {"model": "Llama 3.1 8B", "device": "H100", "engine": "vllm", "min_decode_tps": 20}


def _recommend(snapshot: Snapshot, ask: RecommendRequest) -> shapes.Recommendation:
    return recommend(snapshot.predictor, snapshot.prices, ask)


def _runnable(snapshot: Snapshot, ask: RunnableRequest) -> shapes.Runnable:
    return runnable(snapshot.predictor, ask)


def _sweep(snapshot: Snapshot, ask: SweepRequest) -> shapes.Sweep:
    return sweep(snapshot.predictor, snapshot.prices, ask)


def _capacity(snapshot: Snapshot, ask: CapacityRequest) -> shapes.Capacity:
    return capacity(snapshot.predictor, ask)


@router.get("/recommend", **describe(query=RecommendRequest, reply=shapes.Recommendation, example=_BUYER))
async def get_recommend(request: Request) -> Response:
    """Hardware that runs a model within a budget and above speed floors."""
    return await answer_query(request, RecommendRequest, _recommend, long=True)


@router.post("/recommend", **describe(body=RecommendRequest, reply=shapes.Recommendation, example=_BUYER))
async def post_recommend(request: Request) -> Response:
    """The same, for a long list of `prices` or an `hf_config`."""
    return await answer_body(request, RecommendRequest, _recommend, long=True)


@router.get("/runnable", **describe(query=RunnableRequest, reply=shapes.Runnable, example=_MACHINE))
async def get_runnable(request: Request) -> Response:
    """The models that a machine runs, each at the best quant that fits and meets the floors."""
    return await answer_query(request, RunnableRequest, _runnable, long=True)


@router.get("/sweep", **describe(query=SweepRequest, reply=shapes.Sweep, example=_CURVE))
async def get_sweep(request: Request) -> Response:
    """Predictions along one field. A value that cannot be answered has an `error` in its place."""
    return await answer_query(request, SweepRequest, _sweep, long=True)


@router.post("/sweep", **describe(body=SweepRequest, reply=shapes.Sweep, example=_CURVE))
async def post_sweep(request: Request) -> Response:
    """The same, for a long list of `prices` or an `hf_config`."""
    return await answer_body(request, SweepRequest, _sweep, long=True)


@router.get("/capacity", **describe(query=CapacityRequest, reply=shapes.Capacity, example=_SERVER))
async def get_capacity(request: Request) -> Response:
    """The most concurrent users at a given speed for each, and whether memory or speed sets the limit."""
    return await answer_query(request, CapacityRequest, _capacity, long=True)


@router.post("/capacity", **describe(body=CapacityRequest, reply=shapes.Capacity, example=_SERVER))
async def post_capacity(request: Request) -> Response:
    """The same, for an `hf_config`."""
    return await answer_body(request, CapacityRequest, _capacity, long=True)
