"""The buying guide: what to buy, what will run, what each budget buys, curves, and how many users."""

from fastapi import APIRouter, Request, Response

from tokcast.app.publish.capacity import describe_capacity
from tokcast.app.publish.recommend import describe_recommendation
from tokcast.app.publish.runnable import describe_runnable
from tokcast.app.publish.sweep import describe_sweep
from tokcast.app.publish.tiers import describe_tiers
from tokcast.app.responses import GuideRoute
from tokcast.models.guide import shapes
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.sweep import sweep
from tokcast.models.guide.tiers import tiers

router = APIRouter(tags=["guide"])

_RECOMMEND = GuideRoute(
    shapes.RecommendRequest,
    shapes.Recommendation,
    lambda snapshot, ask: recommend(snapshot.predictor, snapshot.prices, ask),
    describe_recommendation,
    {"model": "Qwen3.6-35B-A3B", "context": 32768, "budget": 900, "min_decode_tps": 40},
)
_RUNNABLE = GuideRoute(
    shapes.RunnableRequest,
    shapes.Runnable,
    lambda snapshot, ask: runnable(snapshot.predictor, ask),
    describe_runnable,
    {"device": "RTX 3090", "min_decode_tps": 30, "limit": 10},
)
_TIERS = GuideRoute(
    shapes.TiersRequest,
    shapes.Tiers,
    lambda snapshot, ask: tiers(snapshot.predictor, snapshot.prices, ask),
    describe_tiers,
    {"budgets": ["1000", "2500", "5000", "10000"], "use": "code"},
)
_SWEEP = GuideRoute(
    shapes.SweepRequest,
    shapes.Sweep,
    lambda snapshot, ask: sweep(snapshot.predictor, snapshot.prices, ask),
    describe_sweep,
    {"model": "Qwen3.6-27B", "device": "RTX 5090", "over": "depth"},
)
_CAPACITY = GuideRoute(
    shapes.CapacityRequest,
    shapes.Capacity,
    lambda snapshot, ask: capacity(snapshot.predictor, ask),
    lambda answer, _: describe_capacity(answer),
    {"model": "Llama 3.1 8B", "device": "H100", "engine": "vllm", "min_decode_tps": 20},
)


@router.get("/recommend", **_RECOMMEND.in_query())
async def get_recommend(request: Request) -> Response:
    """The hardware to buy for a model, within a budget and above speed floors, or upgrades over `own`."""
    return await _RECOMMEND.respond(request)


@router.post("/recommend", **_RECOMMEND.in_body())
async def post_recommend(request: Request) -> Response:
    """The same, for a long list of `prices` or an `hf_config`."""
    return await _RECOMMEND.respond(request)


@router.get("/runnable", **_RUNNABLE.in_query())
async def get_runnable(request: Request) -> Response:
    """The models that a machine runs, the best at a usable speed first."""
    return await _RUNNABLE.respond(request)


@router.post("/runnable", **_RUNNABLE.in_body())
async def post_runnable(request: Request) -> Response:
    """The same, for a long list of `own_runs`."""
    return await _RUNNABLE.respond(request)


@router.get("/tiers", **_TIERS.in_query())
async def get_tiers(request: Request) -> Response:
    """The best model and machine that each budget buys."""
    return await _TIERS.respond(request)


@router.post("/tiers", **_TIERS.in_body())
async def post_tiers(request: Request) -> Response:
    """The same, for a long list of `prices`."""
    return await _TIERS.respond(request)


@router.get("/sweep", **_SWEEP.in_query())
async def get_sweep(request: Request) -> Response:
    """Predictions along one field. A value that cannot be answered has an `error` in its place."""
    return await _SWEEP.respond(request)


@router.post("/sweep", **_SWEEP.in_body())
async def post_sweep(request: Request) -> Response:
    """The same, for a long list of `prices` or an `hf_config`."""
    return await _SWEEP.respond(request)


@router.get("/capacity", **_CAPACITY.in_query())
async def get_capacity(request: Request) -> Response:
    """The most concurrent users at a given speed for each, and whether memory or speed sets the limit.

    With `request_rate`, also the wait under that load, the replicas needed and the cost of a million tokens.
    """
    return await _CAPACITY.respond(request)


@router.post("/capacity", **_CAPACITY.in_body())
async def post_capacity(request: Request) -> Response:
    """The same, for an `hf_config`."""
    return await _CAPACITY.respond(request)
