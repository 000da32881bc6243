"""The HTTP service."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from tokcast import __version__
from tokcast.app import routes
from tokcast.app.context import Context
from tokcast.app.problems import install_handlers
from tokcast.app.settings import Settings
from tokcast.app.snapshot import LiveSnapshot


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    live = LiveSnapshot(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(live.start)
        try:
            yield
        finally:
            await run_in_threadpool(live.stop)

    app = FastAPI(title="tokcast", version=__version__, lifespan=lifespan)
    app.state.context = Context(settings, live)
    install_handlers(app)
    for module in pkgutil.iter_modules(routes.__path__):
        if router := getattr(import_module(f"{routes.__name__}.{module.name}"), "router", None):
            app.include_router(router)
    return app
