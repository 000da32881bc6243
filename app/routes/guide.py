"""The buying guide: what to buy, what will run, what each budget buys, curves, and how many users."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from tokcast.app.publish.capacity import describe_capacity
from tokcast.app.publish.recommend import describe_recommendation
from tokcast.app.publish.report import Report
from tokcast.app.publish.runnable import describe_runnable
from tokcast.app.publish.sweep import describe_sweep
from tokcast.app.publish.tiers import describe_tiers
from tokcast.app.responses import Asked, Result, answer_or_export, describe
from tokcast.app.snapshot import Snapshot
from tokcast.models.guide import shapes
from tokcast.models.guide.capacity import capacity
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.runnable import runnable
from tokcast.models.guide.sweep import sweep
from tokcast.models.guide.tiers import tiers

router = APIRouter(tags=["guide"])


def _add(
    name: str,
    schema: type[Asked],
    reply: type[Result],
    answer: Callable[[Snapshot, Asked], Result],
    report: Callable[[Result, Asked], Report],
    about: str,
    example: Mapping[str, Any],
) -> None:
    """A question as a GET and as a POST."""

    async def endpoint(request: Request) -> Response:
        return await answer_or_export(request, name, schema, answer, report)

    in_query = describe(query=schema, reply=reply, example=example, exports=True)
    in_body = describe(body=schema, reply=reply, example=example, exports=True)
    same = "The same, for fields that are too long for a query."
    router.get(f"/{name}", name=f"get_{name}", description=about, **in_query)(endpoint)
    router.post(f"/{name}", name=f"post_{name}", description=same, **in_body)(endpoint)


_add(
    "recommend",
    shapes.RecommendRequest,
    shapes.Recommendation,
    lambda snapshot, ask: recommend(snapshot.predictor, snapshot.prices, ask),
    describe_recommendation,
    "The hardware to buy for a model, within a budget and above speed floors, or the upgrades over `own`.",
    {"model": "Qwen3.6-35B-A3B", "context": 32768, "budget": 900, "min_decode_tps": 40},
)
_add(
    "runnable",
    shapes.RunnableRequest,
    shapes.Runnable,
    lambda snapshot, ask: runnable(snapshot.predictor, ask),
    describe_runnable,
    "The models that a machine runs, the best at a usable speed first.",
    {"device": "RTX 3090", "min_decode_tps": 30, "limit": 10},
)
_add(
    "tiers",
    shapes.TiersRequest,
    shapes.Tiers,
    lambda snapshot, ask: tiers(snapshot.predictor, snapshot.prices, ask),
    describe_tiers,
    "The best model and machine that each budget buys.",
    {"budgets": "1000,2500,5000,10000", "use": "code"},
)
_add(
    "sweep",
    shapes.SweepRequest,
    shapes.Sweep,
    lambda snapshot, ask: sweep(snapshot.predictor, snapshot.prices, ask),
    describe_sweep,
    "Predictions along one field. A value that cannot be answered has an `error` in its place.",
    {"model": "Qwen3.6-27B", "device": "RTX 5090", "over": "depth"},
)
_add(
    "capacity",
    shapes.CapacityRequest,
    shapes.Capacity,
    lambda snapshot, ask: capacity(snapshot.predictor, ask),
    describe_capacity,
    "The most concurrent users at a given speed for each. With `request_rate`, also the wait under that "
    "load, the replicas that it takes and the cost of a million tokens.",
    {"model": "Llama 3.1 8B", "device": "H100", "engine": "vllm", "min_decode_tps": 20},
)
