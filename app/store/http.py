"""What the keyed routes share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from tokcast.app.context import context_of
from tokcast.app.problems import HttpProblem
from tokcast.app.responses import json_response
from tokcast.app.store.errors import ConflictError, NotFoundError
from tokcast.app.store.store import Store
from tokcast.models.errors import ArtifactError

PRIVATE = {"cache-control": "no-store"}
KEYED_REPLIES: dict[int | str, dict[str, Any]] = {
    401: {"description": "The key is missing, unknown or revoked."},
    503: {"description": "The database is unavailable."},
}
FILE_CONTENT = {
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "properties": {"file": {"type": "string", "format": "binary"}},
            "required": ["file"],
        }
    },
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}


@contextmanager
def store_problems() -> Iterator[None]:
    """Gives the store's refusals their statuses."""
    try:
        yield
    except (NotFoundError, ConflictError) as error:
        status = 404 if isinstance(error, NotFoundError) else 409
        raise HttpProblem(status, error.problems[0].message, error.problems[0].field) from None
    except ArtifactError as error:
        raise HttpProblem(409, str(error), "version") from None


async def from_store(
    request: Request, work: Callable[[Store], object], status: int = 200, reloads: bool = False
) -> Response:
    """`reloads` has this worker answer from the change at once. Others follow at their next refresh."""
    context = context_of(request)

    def answer() -> Response:
        with store_problems():
            content = work(context.store)
        if reloads:
            context.live.refresh()
        return json_response(content, status, PRIVATE)

    return await run_in_threadpool(answer)
