"""Probes for a load balancer, and metrics for Prometheus."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request
from starlette.responses import PlainTextResponse, Response

from tokcast import __version__
from tokcast.app.context import context_of
from tokcast.app.metrics import MEDIA_TYPE
from tokcast.app.responses import json_response

router = APIRouter(tags=["operations"])

_NO_STORE = {"cache-control": "no-store"}


@dataclass
class Health:
    status: Literal["ok"]


@dataclass
class Readiness:
    """`degraded` answers everything but the routes that need the database."""

    status: Literal["ok", "degraded"]
    database: Literal["ok", "unavailable"]
    version: str
    predictor_version: str
    snapshot: str


@router.get("/healthz", response_model=Health)
async def healthz(request: Request) -> Response:
    """The process is alive. This does no work."""
    return json_response(Health("ok"), headers=_NO_STORE)


@router.get("/readyz", response_model=Readiness)
async def readyz(request: Request) -> Response:
    """A predictor is loaded.

    Still 200 while the database is down: replicas share it, so a failed probe would take every one of them
    out of service, though each can predict and check.
    """
    live = context_of(request).live
    snapshot, database_ok = live.snapshot, live.database_ok
    readiness = Readiness(
        "ok" if database_ok else "degraded",
        "ok" if database_ok else "unavailable",
        __version__,
        snapshot.predictor.version,
        snapshot.tag,
    )
    return json_response(readiness, headers=_NO_STORE)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    return Response(request.app.state.metrics.exposition(), headers=_NO_STORE, media_type=MEDIA_TYPE)
