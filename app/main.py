"""The HTTP service."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from typing import Any, get_type_hints

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import BaseRoute, Mount, Route
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tokcast import __version__
from tokcast.app import routes
from tokcast.app.context import Context
from tokcast.app.limits import Limits
from tokcast.app.metrics import Metrics
from tokcast.app.middleware import Envelope
from tokcast.app.openapi import finish, operation_id
from tokcast.app.problems import install_handlers
from tokcast.app.settings import Settings
from tokcast.app.snapshot import LiveSnapshot
from tokcast.models.predictor import Predictor

_DESCRIPTION = """\
Decode speed, prefill speed and memory fit of a language model on a device, predicted from real measurements.

Errors are RFC 9457 problem documents. Enumerations may gain values, and replies may gain fields.
"""
# One prediction is under this: it takes two packets either way, and compressing it would cost more time.
_LEAST_GZIP_BYTES = 4096
_GZIP_LEVEL = 3
_TRIED_FIRST = ("predict", "check", "health")


def routers() -> list[APIRouter]:
    names = dict.fromkeys([*_TRIED_FIRST, *(module.name for module in pkgutil.iter_modules(routes.__path__))])
    return [import_module(f"{routes.__name__}.{name}").router for name in names]


def _shortcuts(declared: list[BaseRoute]) -> list[Route]:
    """Plain Starlette routes for the endpoints that take only the request and return a finished response.

    FastAPI's own routes stay behind them, to describe them. Its dependency solver has nothing to do for
    these, and docs/performance.md has what skipping it saves.
    """
    return [
        Route(route.path, route.endpoint, methods=route.methods, include_in_schema=False)
        for route in declared
        if isinstance(route, APIRoute)
        and not route.dependencies
        and not route.param_convertors
        and list(get_type_hints(route.endpoint, include_extras=True).values()) == [Request, Response]
    ]


def _warm(predictor: Predictor) -> None:
    """Build the indexes that the first callers would otherwise wait for."""
    predictor.predict(model="Llama 3.1 8B", device="4090", quant="q4km")
    for search in (predictor.names.search_devices, predictor.names.search_models):
        search("a")


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    live = LiveSnapshot(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(live.start)
        try:
            _warm(live.snapshot.predictor)
            yield
        finally:
            await run_in_threadpool(live.stop)

    app = FastAPIOffline(
        title="tokcast",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=operation_id,
    )
    app.state.context = Context(settings, live)
    app.state.metrics = Metrics(live)

    own_routes = list(app.routes)
    for router in routers():
        app.include_router(router)
        own_routes += router.routes
    app.router.routes[:0] = _shortcuts(own_routes)
    install_handlers(app, [route for route in own_routes if isinstance(route, Route)])
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        return finish(generate())

    app.openapi = openapi  # type: ignore[method-assign]

    # The last one added runs first.
    app.add_middleware(GZipMiddleware, minimum_size=_LEAST_GZIP_BYTES, compresslevel=_GZIP_LEVEL)
    app.add_middleware(Limits, settings)
    paths = frozenset(route.path for route in own_routes if isinstance(route, Route | Mount))
    app.add_middleware(Envelope, app.state.metrics, paths)
    if settings.trusted_proxies:
        app.add_middleware(ProxyHeadersMiddleware, list(settings.trusted_proxies))
    return app
