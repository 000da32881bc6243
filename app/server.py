"""Run the service under uvicorn."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE

from tokcast.app.cli.output import error_line
from tokcast.app.logs import log_config
from tokcast.app.settings import Settings
from tokcast.models.errors import ArtifactError, InputError

if TYPE_CHECKING:
    from fastapi import FastAPI

# Longer than the 60 s after which common load balancers drop an idle connection, so that they close first.
_KEEP_ALIVE_S = 75
# The event loop waits this long for the interpreter, at each read and write, while a batch runs in a thread.
_SWITCH_INTERVAL_S = 0.001
# A batch allocates about this many objects, and nearly all are freed without the collector.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def worker_app() -> "FastAPI":
    """The app, with the interpreter tuned for a process that does nothing else."""
    from tokcast.app.main import create_app

    try:
        app = create_app()
    except (InputError, ArtifactError) as error:
        if multiprocessing.parent_process() is None:
            raise
        error_line(str(error))
        sys.exit(STARTUP_FAILURE)  # on any other status, the supervisor would start this worker for ever
    lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def tuned_lifespan(app: "FastAPI") -> AsyncIterator[Any]:
        async with lifespan(app) as state:
            gc.collect()
            gc.freeze()  # modules and the catalogue live for ever: no collection need walk them
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            yield state

    app.router.lifespan_context = tuned_lifespan
    return app


def _check_address(host: str, port: int) -> None:
    """uvicorn would find out only after loading the predictor and migrating the database."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError, ValueError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError("", f"Cannot listen on {host} port {port}: {reason}.") from None


def run_server(host: str, port: int, workers: int) -> None:
    settings = Settings()
    _check_address(host, port)
    # uvicorn finishes the requests in progress and then raises the signal again. That is a clean exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as cleanup:
        if workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            folder = tempfile.TemporaryDirectory(prefix="tokcast-metrics-", ignore_cleanup_errors=True)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = cleanup.enter_context(folder)
        uvicorn.run(
            f"{__name__}:{worker_app.__name__}",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http="tokcast.app.protocol:BoundedProtocol",
            ws="none",
            log_config=log_config(settings),
            access_log=False,
            proxy_headers=False,  # the app reads them, from the configured proxies only
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=settings.shutdown_grace_s,
            timeout_worker_healthcheck=60,  # a busy machine can take a while to start a worker
        )
